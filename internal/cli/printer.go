package cli

import (
	"bufio"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

// style is the parameter of an ANSI colour sequence.
type style string

const (
	bold   style = "1"
	dim    style = "2"
	red    style = "1;31"
	green  style = "1;32"
	yellow style = "1;33"
	cyan   style = "1;36"
)

// printer writes to one stream. Its first error is kept for flush, so callers need not check each write.
type printer struct {
	*bufio.Writer
	terminal, colour bool
	// width is that of the terminal or of $COLUMNS. Without either it is 0, and lines stay whole for other programs.
	width int
}

func newPrinter(to *os.File) *printer {
	p := &printer{Writer: bufio.NewWriter(to)}
	if fd := int(to.Fd()); term.IsTerminal(fd) {
		p.terminal = true
		p.colour = os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
		p.width, _, _ = term.GetSize(fd)
	}
	if columns, err := strconv.Atoi(os.Getenv("COLUMNS")); err == nil {
		p.width = columns
	}
	return p
}

func (p *printer) flush() error { return cannot("write", "the output", p.Flush()) }

func (p *printer) printf(format string, args ...any) { fmt.Fprintf(p, format, args...) }

func (p *printer) paint(s style, content string) string {
	if !p.colour {
		return content
	}
	return "\x1b[" + string(s) + "m" + content + "\x1b[0m"
}

// json also escapes the control characters that JSON would allow, and that a terminal obeys.
func (p *printer) json(v any) error {
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(v)
	for _, r := range encoded.String() {
		if r >= unicode.MaxASCII && r <= math.MaxUint16 && !unicode.IsGraphic(r) {
			p.printf(`\u%04x`, r)
		} else {
			_, _ = p.WriteRune(r)
		}
	}
	return err
}

func (p *printer) heading(title string) { p.printf("%s\n", p.paint(bold, title)) }

// section starts a titled part of a page.
func (p *printer) section(title string) { p.printf("\n%s\n", p.paint(bold, title)) }

// remark prints content after a label, such as "note".
func (p *printer) remark(colour style, label, content string) {
	p.paragraph(p.paint(colour, label+":")+" ", "  ", content)
}

// remarkAt is a remark about a place. One that leaves the label no room gets a line of its own.
func (p *printer) remarkAt(place string, colour style, label, content string) {
	lead := p.paint(bold, printable(place)+":") + " "
	if p.width > 0 && visibleWidth(lead+label+":") > p.width {
		p.printf("%s\n", strings.TrimSuffix(lead, " "))
		lead = "  "
	}
	p.paragraph(lead+p.paint(colour, label+":")+" ", "  ", content)
}

// paragraph prints content after lead, which may be painted, and folds it under indent.
func (p *printer) paragraph(lead, indent, content string) {
	// A space that ends the lead counts as one between words, so that no line ends in it.
	trimmed := strings.TrimSuffix(lead, " ")
	spaced := trimmed != lead
	p.printf("%s", trimmed)
	column := visibleWidth(trimmed)
	for i, word := range strings.Split(printable(content), " ") {
		size := utf8.RuneCountInString(word)
		if p.width > 0 && column+1+size > p.width && column > len(indent) && (i > 0 || len(indent)+size <= p.width) {
			p.printf("\n%s", indent)
			column = len(indent)
		} else if i > 0 || spaced {
			p.printf(" ")
			column++
		}
		p.printf("%s", word)
		column += size
	}
	p.printf("\n")
}

func visibleWidth(s string) int {
	width := 0
	for i, piece := range strings.Split(s, "\x1b[") {
		if i > 0 {
			_, piece, _ = strings.Cut(piece, "m")
		}
		width += utf8.RuneCountInString(piece)
	}
	return width
}

// printable keeps the user's text from steering the terminal. It keeps one character for each, so columns hold.
func printable(s string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\t' || r == '\n':
			return ' '
		case r < ' ':
			return r + 0x2400 // The picture of that control character.
		case !unicode.IsGraphic(r):
			return utf8.RuneError
		}
		return r
	}, s)
}

// shorten cuts s to a number of characters.
func shorten(s string, most int) string {
	if runes := []rune(s); len(runes) > most {
		return string(runes[:most-1]) + "…"
	}
	return s
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
