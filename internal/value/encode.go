package value

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/nodeboot/nodeboot/internal/text"
)

// The encoders are nodeboot's own because rendered bytes must never change, and must keep their origins.
// Their output is ASCII, with keys in the order of the tree: see SortKeys.

// SortKeys returns a copy of v in which every map has its keys in order.
func SortKeys(v *Value) *Value {
	if v == nil {
		return nil
	}
	sorted := *v
	sorted.keys, sorted.items, sorted.index = nil, nil, nil
	for _, item := range v.Items() {
		sorted.Append(SortKeys(item))
	}
	for key, field := range v.Sorted() {
		sorted.Put(key, SortKeys(field))
	}
	return &sorted
}

// EncodeJSON writes v on one line, or with the given indentation if that is not empty. It adds no final line break.
func EncodeJSON(v *Value, indent string) text.Text {
	var b text.Builder
	encodeJSON(&b, v, indent, "\n")
	return b.Text()
}

func encodeJSON(b *text.Builder, v *Value, indent, newline string) {
	if v.Kind() < List {
		if v.Kind() == String && isPlainASCII(v.text.String()) {
			b.AddAt(v.text.Origin(), `"`)
			b.Add(v.text)
			b.AddAt(punctuationOf(v), `"`)
		} else {
			b.Add(scalarText(v, jsonEscape))
		}
		return
	}
	brackets, colon, own := "[]", ": ", punctuationOf(v)
	if v.kind == Map {
		brackets = "{}"
	}
	if indent == "" {
		newline, colon = "", ":"
	}
	b.AddAt(v.Origin, brackets[:1])
	deeper := newline + indent
	for i := range v.Len() {
		if i > 0 {
			b.AddAt(own, ",")
		}
		b.AddAt(own, deeper)
		member := v.member(i)
		if v.kind == Map && isPlainASCII(v.keys[i]) {
			b.AddAt(member.Where(), `"`)
			b.AddAt(member.Where(), v.keys[i])
			b.AddAt(own, `"`)
			b.AddAt(own, colon)
		} else if v.kind == Map {
			b.Add(quote(text.At(member.Where(), v.keys[i]), jsonEscape), text.Plain(colon))
		}
		encodeJSON(b, member, indent, deeper)
	}
	if v.Len() > 0 {
		b.AddAt(own, newline)
	}
	b.AddAt(own, brackets[1:])
}

// punctuationOf gives a program's value its own origin throughout, which makes a page of defaults one span.
// No user wrote any.
func punctuationOf(v *Value) text.Origin {
	if v.Origin.IsUser() {
		return text.Origin{}
	}
	return v.Origin
}

// String shows v to people on one line: a string as it is, and anything else as JSON.
func (v *Value) String() string {
	if v.Kind() == String && v.Str() != "" && !strings.ContainsFunc(v.Str(), func(r rune) bool { return r < ' ' }) {
		return text.Show(v.Str())
	}
	return text.Show(EncodeJSON(v, "").String())
}

// scalarText spells a scalar in the way that JSON, YAML and TOML share.
func scalarText(v *Value, escape func(rune) string) text.Text {
	switch v.Kind() {
	case Absent:
		return text.Plain("null")
	case String:
		return quote(v.text, escape)
	case Bool:
		return text.At(v.Origin, strconv.FormatBool(v.IsTrue()))
	case Int:
		return text.At(v.Origin, strconv.FormatInt(v.number, 10))
	case Float:
		if !math.IsInf(v.float, 0) && !math.IsNaN(v.float) {
			return text.At(v.Origin, strconv.FormatFloat(v.float, 'f', -1, 64))
		}
	}
	return text.At(v.Origin, "null")
}

// quote puts t in double quotes. Escape spells the characters outside printable ASCII.
func quote(t text.Text, escape func(rune) string) text.Text {
	var b text.Builder
	b.Add(text.At(t.Origin(), `"`))
	s, done := t.String(), 0
	for i, r := range s {
		var escaped string
		switch {
		case r == '"' || r == '\\':
			escaped = `\` + string(r)
		case r == '\n':
			escaped = `\n`
		case r == '\t':
			escaped = `\t`
		case isUnprintable(r):
			escaped = escape(r)
		default:
			continue
		}
		b.Add(t.Slice(done, i), text.At(t.OriginAt(i), escaped))
		_, size := utf8.DecodeRuneInString(s[i:])
		done = i + size
	}
	b.Add(t.From(done), text.Plain(`"`))
	return b.Text()
}

func isUnprintable(r rune) bool { return r < ' ' || r > '~' }

func jsonEscape(r rune) string {
	if r > 0xffff {
		high, low := utf16.EncodeRune(r)
		return fmt.Sprintf(`\u%04x\u%04x`, high, low)
	}
	return wideEscape(r)
}

// wideEscape is the form of YAML and TOML, which take no surrogates.
func wideEscape(r rune) string {
	if r > 0xffff {
		return fmt.Sprintf(`\U%08x`, r)
	}
	return fmt.Sprintf(`\u%04x`, r)
}

// isPlainASCII reports a string that needs no escape.
func isPlainASCII(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\\' })
}
