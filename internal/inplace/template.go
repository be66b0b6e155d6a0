package inplace

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/nodeboot/nodeboot/internal/compare"
	"github.com/nodeboot/nodeboot/internal/edit"
	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/internal/text"
)

// dialect is how a file marks what is filled in later.
type dialect int

const (
	verbatim  dialect = iota
	terraform         // ${...} and %{...}
	quotedHCL         // the same, and backslash escapes
	helm              // {{ ... }}
)

// references maps the hole that stands for each reference or directive to the way that it is written.
type references map[string]string

// hole gives the stand-in for a reference.
func (r references) hole(at text.Origin, written string) text.Text {
	hole := text.Hole(at, written)
	r[hole.String()] = written
	return hole
}

// holesIn lists the holes of a text, each as it is spelt there.
func holesIn(s string) (holes []string) {
	for {
		before, _, after, found := text.CutHole(s)
		if !found {
			return holes
		}
		holes, s = append(holes, s[len(before):len(s)-len(after)]), after
	}
}

// restored gives a reference its own hole back where it has passed through an expansion such as ${NAME:-}.
func (r references) restored(s string) string {
	for _, hole := range holesIn(s) {
		_, what, _, _ := text.CutHole(hole)
		if own := text.Hole(text.Origin{}, what).String(); r[own] != "" {
			s = strings.Replace(s, hole, own, 1)
		}
	}
	return s
}

// isFixed reports whether all that is unknown in a text is a reference, and so is filled in before boot.
func (r references) isFixed(s string) bool {
	return !slices.ContainsFunc(holesIn(r.restored(s)), func(hole string) bool { return r[hole] == "" || isDirective(r[hole]) })
}

var (
	directive = lazyregexp.New(`^(?:%\{~?|\{\{-?)\s*(if|for|range|with|else|endif|endfor|end)\b`)
	action    = lazyregexp.New(`(?s)\{\{.*?\}\}`)
)

func isDirective(written string) bool { return directive().MatchString(written) }

// spell writes text in a dialect, with each reference as it was written.
func (r references) spell(s string, d dialect) string {
	escape := strings.NewReplacer()
	switch d {
	case terraform:
		escape = strings.NewReplacer("${", "$${", "%{", "%%{")
	case quotedHCL:
		escape = strings.NewReplacer("${", "$${", "%{", "%%{", `\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`)
	}
	var b strings.Builder
	for _, hole := range holesIn(s) {
		before, after, _ := strings.Cut(s, hole)
		if isDirective(r[hole]) {
			before = strings.TrimSuffix(before, directiveComment)
		}
		b.WriteString(escape.Replace(before) + cmp.Or(r[hole], text.Show(hole)))
		s = after
	}
	return b.String() + escape.Replace(s)
}

// directiveComment makes a comment of a directive that has a line to itself.
const directiveComment = "#directive:"

// template is user data, or a part of it, as it is written in a file.
type template struct {
	file     text.Text
	from, to int
	dialect  dialect
	indent   string
	// call is the templatefile call or the template_file that fills in a file of its own.
	call *filling

	// text has a hole for each reference, and lacks the indentation, the escapes and carriage returns.
	text text.Text
	// lineStarts holds the offset in the file of each line of text, and of its end.
	lineStarts []int
	// guarded holds the offsets in text of the directives, with how many are open after each.
	guarded [][2]int
}

// read fills in the text.
func (t *template) read(refs references) *template {
	var b text.Builder
	body, at, depth := t.file.Slice(t.from, t.to), 0, 0
	t.lineStarts = []int{t.from}
	for _, span := range referenceSpans(body.String(), t.dialect) {
		t.addLiteral(&b, at+t.from, span[0]+t.from)
		written := body.String()[span[0]:span[1]]
		if match := directive().FindStringSubmatch(written); match != nil {
			start, end := edit.LineAt(body.String(), span[0])
			if above := strings.TrimRight(body.String()[:start], "\r\n"); !text.Continues(above) &&
				strings.TrimSpace(body.String()[start:end]) == written {
				b.AddString(directiveComment)
			}
			if strings.HasPrefix(match[1], "end") {
				depth--
			} else if match[1] != "else" {
				depth++
			}
			t.guarded = append(t.guarded, [2]int{b.Len(), depth})
		}
		b.Add(refs.hole(body.OriginAt(span[0]), written))
		at = span[1]
	}
	t.addLiteral(&b, at+t.from, t.to)
	if last := b.Text().String(); t.dialect != quotedHCL && last != "" && !strings.HasSuffix(last, "\n") {
		b.AddString("\n")
		t.lineStarts = append(t.lineStarts, t.to)
	}
	t.text = b.Text()
	return t
}

func (t *template) addLiteral(b *text.Builder, from, to int) {
	for line := range t.file.Slice(from, to).Lines() {
		start := from
		from += line.Len()
		if strings.HasSuffix(line.String(), "\n") {
			t.lineStarts = append(t.lineStarts, from)
		}
		if start == t.from || t.file.String()[start-1] == '\n' {
			line = line.From(min(len(t.indent), len(indentOf(line.String()))))
		}
		if line = line.ReplaceAll("\r\n", "\n"); t.dialect == terraform || t.dialect == quotedHCL {
			line = line.ReplaceAll("$${", "${").ReplaceAll("%%{", "%{")
		}
		if t.dialect == quotedHCL {
			unquoted, _ := strconv.Unquote(`"` + line.String() + `"`) // The file has been parsed, and Go has all of HCL's escapes.
			line = line.Align(0, unquoted)
		}
		b.Add(line)
	}
}

func indentOf(line string) string { return line[:len(line)-len(strings.TrimLeft(line, " \t"))] }

// referenceSpans gives the bounds of each outermost reference and directive.
func referenceSpans(body string, d dialect) (spans [][]int) {
	switch d {
	case verbatim:
		return nil
	case helm:
		return action().FindAllStringIndex(body, -1)
	}
	tokens, _ := hclsyntax.LexTemplate([]byte(body), "", hcl.InitialPos) // The group was read from it, so it is well-formed.
	depth, start := 0, 0
	for _, token := range tokens {
		switch token.Type {
		case hclsyntax.TokenTemplateInterp, hclsyntax.TokenTemplateControl:
			if depth++; depth == 1 {
				start = token.Range.Start.Byte
			}
		case hclsyntax.TokenTemplateSeqEnd:
			if depth--; depth == 0 {
				spans = append(spans, []int{start, token.Range.End.Byte})
			}
		}
	}
	return spans
}

// isGuarded reports whether a directive decides about any of a stretch of the text.
func (t *template) isGuarded(from, to int) bool {
	depth := 0
	for _, g := range t.guarded {
		if g[0] < from {
			depth = g[1]
		} else if g[0] < to {
			return true
		}
	}
	return depth > 0
}

// rewrite gives the edits that make the template hold a new text. Lines that stay are not touched.
func (t *template) rewrite(refs references, now string) (edits []edit.Edit) {
	if now == t.text.String() {
		return nil
	}
	if t.dialect == quotedHCL {
		return []edit.Edit{{File: t.file, From: t.from, To: t.to, Text: refs.spell(now, quotedHCL)}}
	}
	lines, shift := slices.Collect(strings.Lines(now)), 0
	for _, e := range compare.Edits(slices.Collect(strings.Lines(t.text.String())), lines) {
		next := edit.Edit{File: t.file}
		if e.Added {
			next.From = t.lineStarts[e.Index-shift]
			next.To, next.Text = next.From, indented(t.indent, refs.spell(lines[e.Index], t.dialect))
			shift++
		} else {
			next.From, next.To = t.lineStarts[e.Index], t.lineStarts[e.Index+1]
			shift--
		}
		if last := len(edits) - 1; last >= 0 && edits[last].To == next.From {
			edits[last].To, edits[last].Text = next.To, edits[last].Text+next.Text
			continue
		}
		if next.From > t.from && t.file.String()[next.From-1] != '\n' {
			next.Text = "\n" + next.Text
		}
		edits = append(edits, next)
	}
	return edits
}

// indented puts an indentation before each line that is not empty.
func indented(indent, lines string) string {
	var b strings.Builder
	for line := range strings.Lines(lines) {
		if line != "\n" {
			b.WriteString(indent)
		}
		b.WriteString(line)
	}
	return b.String()
}
