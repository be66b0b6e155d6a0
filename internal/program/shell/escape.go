package shell

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/nodeboot/nodeboot/internal/text"
)

// escapeStyle says which backslash escapes there are.
type escapeStyle uint8

const (
	ansiEscapes     escapeStyle = iota // printf's format: \101 and \"
	quoteEscapes                       // $'…': those, and \cA
	echoEscapes                        // echo -e: \0101 and \c
	argumentEscapes                    // %b: those, and \101
	dashEscapes                        // dash's echo: those, without \x and \u
)

// escapes decodes backslash escapes. It reports whether \c ended the output.
func escapes(t text.Text, style escapeStyle) (decoded text.Text, stop bool) {
	var b text.Builder
	str, from := t.String(), 0
	for i := 0; i+1 < len(str); i++ {
		if str[i] != '\\' {
			continue
		}
		if str[i+1] == 'c' && style >= echoEscapes {
			b.Add(t.Slice(from, i))
			return b.Text(), true
		}
		value, length, exact := escape(str[i+1:], style)
		if length == 0 {
			continue
		}
		meaning := text.At(t.OriginAt(i), value)
		if !exact {
			meaning = text.Hole(t.OriginAt(i), str[i:i+1+length])
		}
		b.Add(t.Slice(from, i), meaning)
		i += length
		from = i + 1
	}
	b.Add(t.From(from))
	return b.Text(), false
}

// escape reads what follows a backslash. The length is 0 if that is no escape.
func escape(s string, style escapeStyle) (value string, length int, exact bool) {
	digits := func(start, most, base int) (n int64, end int) {
		set := "0123456789abcdefABCDEF"
		if base == 8 {
			set = set[:8]
		}
		for end = start; end < min(len(s), start+most) && strings.IndexByte(set, s[end]) >= 0; {
			end++
		}
		n, _ = strconv.ParseInt(s[start:end], base, 64)
		return n, end
	}
	oneByte := func(n int64, end int) (string, int, bool) { return string([]byte{byte(n & 0xff)}), end, true }
	switch c, k := s[0], strings.IndexByte(`abeEfnrtv\`, s[0]); {
	case style == dashEscapes && strings.IndexByte("eExuU", c) >= 0: // Its versions differ.
		return "", 1, false
	case k >= 0:
		return "\a\b\x1b\x1b\f\n\r\t\v\\"[k : k+1], 1, true
	case style <= quoteEscapes && strings.IndexByte(`"'?`, c) >= 0:
		return s[:1], 1, true
	case style == quoteEscapes && c == 'c':
		return "", min(2, len(s)), false
	case style >= echoEscapes && c == '0':
		return oneByte(digits(1, 3, 8))
	case style != echoEscapes && c >= '0' && c <= '7':
		return oneByte(digits(0, 3, 8))
	case c == 'x' || c == 'u' || c == 'U':
		n, end := digits(1, 2<<strings.IndexByte("xuU", c), 16)
		if end == 1 {
			return "", 0, true
		}
		value, _, _ = oneByte(n, end)
		return value, end, c == 'x' || n < utf8.RuneSelf // The rest depends on the locale.
	}
	return "", 0, true
}

// isPlain reports whether s is known and ASCII, so that the locale does not matter.
func isPlain(s string) bool { return !text.HasHole(s) && isASCII(s) }

func isASCII(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r >= utf8.RuneSelf })
}

func isPrintable(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r > '~' })
}
