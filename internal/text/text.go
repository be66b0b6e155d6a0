// Package text is a string that knows where each of its bytes came from.
//
// User data is text inside text: a flag in YAML in a here-document in a MIME part in a template. Cutting and
// joining Texts keeps every byte's Origin, so a fault found at any depth is reported at the user's own line.
// What is not known until boot or deploy stands in a Text as a hole (see Hole).
package text

import (
	"iter"
	"slices"
	"sort"
	"strings"
	"unicode"
)

// Text is an immutable string with origins. The zero value is empty and comes from nowhere.
type Text struct {
	s string
	// Slices share the spans of their whole. These are the ones that touch s, which starts at base.
	spans []span
	base  int
}

// span gives the origin of the bytes from at up to the next span.
type span struct {
	at     int
	origin Origin
	pinned bool // all the bytes share the origin, rather than following it byte for byte
}

func (sp span) originAt(i int) Origin {
	if sp.pinned {
		return sp.origin
	}
	return Origin{sp.origin.src, sp.origin.off + i - sp.at}
}

// File is the content of a user's file.
func File(name, content string) Text { return whole(&source{data: content, file: name}) }

// OneOfMany is File for a file that is read together with others, so that a mention of a line has to name it.
func OneOfMany(name, content string) Text {
	return whole(&source{data: content, file: name, oneOfMany: true})
}

// By is text that a program wrote, such as the part that EKS adds.
//
//go:noinline
func By(program, content string) Text { return whole(&source{data: content, by: program}) }

// At is text whose every byte stands for one origin: what was computed from the thing written there.
func At(origin Origin, content string) Text {
	return Text{s: content, spans: []span{{origin: origin, pinned: true}}}
}

// Plain is text from nowhere, such as punctuation that a generator adds.
func Plain(content string) Text { return Text{s: content, spans: nowhere} }

var nowhere = []span{{pinned: true}}

func whole(src *source) Text { return Text{s: src.data, spans: []span{{origin: Origin{src: src}}}} }

// span returns the k-th span, counted from the start of t.
func (t Text) span(k int) span {
	sp := t.spans[k]
	if sp.at < t.base {
		return span{0, sp.originAt(t.base), sp.pinned}
	}
	sp.at -= t.base
	return sp
}

// String returns the bytes, with holes as their markers.
func (t Text) String() string { return t.s }

// Len counts the bytes, markers of holes included.
func (t Text) Len() int { return len(t.s) }

// Is reports whether t is an untouched copy of other. Text that was put together again may be the same, and not pass.
func (t Text) Is(other Text) bool {
	return t.s == other.s && t.base == other.base && slices.Equal(t.spans, other.spans)
}

// Origin is that of the first byte that a user wrote, or else that of the first byte with any origin.
func (t Text) Origin() Origin {
	var first Origin
	for k := range t.spans {
		sp := t.span(k)
		if sp.origin.IsUser() {
			return sp.origin
		}
		if first.IsZero() {
			first = sp.origin
		}
	}
	return first
}

// OriginAt is the origin of byte i. An index out of range is moved to the nearest end.
func (t Text) OriginAt(i int) Origin {
	if len(t.spans) == 0 {
		return Origin{}
	}
	i = max(0, min(i, len(t.s)))
	return t.spans[t.spanAt(i)].originAt(t.base + i)
}

func (t Text) spanAt(i int) int {
	if len(t.spans) == 1 {
		return 0
	}
	return sort.Search(len(t.spans), func(k int) bool { return t.spans[k].at > t.base+i }) - 1
}

// Slice is t[from:to]. An empty slice still has an origin.
func (t Text) Slice(from, to int) Text {
	if len(t.spans) == 0 || from == 0 && to == len(t.s) {
		return t
	}
	return Text{t.s[from:to], t.spans[t.spanAt(from) : t.spanAt(max(from, to-1))+1], t.base + from}
}

// From is t[from:].
func (t Text) From(from int) Text { return t.Slice(from, len(t.s)) }

// Cut is strings.Cut.
func (t Text) Cut(sep string) (before, after Text, found bool) {
	i := strings.Index(t.s, sep)
	if i < 0 {
		return t, t.From(len(t.s)), false
	}
	return t.Slice(0, i), t.From(i + len(sep)), true
}

// Split is strings.Split, for a separator that is not empty.
func (t Text) Split(sep string) []Text {
	var parts []Text
	at := 0
	for part := range strings.SplitSeq(t.s, sep) {
		parts = append(parts, t.Slice(at, at+len(part)))
		at += len(part) + len(sep)
	}
	return parts
}

// Lines is strings.Lines: each line keeps its line break.
func (t Text) Lines() iter.Seq[Text] {
	return func(yield func(Text) bool) {
		at := 0
		for line := range strings.Lines(t.s) {
			if !yield(t.Slice(at, at+len(line))) {
				return
			}
			at += len(line)
		}
	}
}

// Fields is strings.Fields.
func (t Text) Fields() []Text {
	var fields []Text
	at := 0
	for field := range strings.FieldsSeq(t.s) {
		at += strings.Index(t.s[at:], field)
		fields = append(fields, t.Slice(at, at+len(field)))
		at += len(field)
	}
	return fields
}

// TrimSpace is strings.TrimSpace.
func (t Text) TrimSpace() Text {
	from := len(t.s) - len(strings.TrimLeftFunc(t.s, unicode.IsSpace))
	return t.Slice(from, from+len(strings.TrimSpace(t.s)))
}

// ReplaceAll is strings.ReplaceAll. Each replacement takes the origin of what it replaces.
func (t Text) ReplaceAll(old, replacement string) Text {
	if !strings.Contains(t.s, old) {
		return t
	}
	var b Builder
	for at := 0; ; {
		i := strings.Index(t.s[at:], old)
		if i < 0 {
			b.Add(t.From(at))
			return b.Text()
		}
		b.Add(t.Slice(at, at+i), At(t.OriginAt(at+i), replacement))
		at += i + len(old)
	}
}

// Weight is about how many bytes of memory a copy of t takes, with its origins. It is for limits on work.
func (t Text) Weight() int {
	const spanSize = 32
	return len(t.s) + spanSize*len(t.spans)
}

// Find returns the index of the byte that came from origin, or -1.
func (t Text) Find(origin Origin) int {
	for k := range t.spans {
		sp, end := t.span(k), len(t.s)
		if k+1 < len(t.spans) {
			end = t.span(k + 1).at
		}
		i := sp.at + origin.off - sp.origin.off
		if origin.src != nil && sp.origin.src == origin.src && i >= sp.at && i < end && (!sp.pinned || i == sp.at) {
			return i
		}
	}
	// Decoded text counts as standing where its encoded form does.
	if origin.src != nil && origin.src.encoding != "" {
		return t.Find(origin.src.outer)
	}
	return -1
}

// Origins goes through the origins of t: one for each stretch that has its own.
func (t Text) Origins() iter.Seq[Origin] {
	return func(yield func(Origin) bool) {
		for k := range t.spans {
			if !yield(t.span(k).origin) {
				return
			}
		}
	}
}
