package text

import (
	"slices"
	"strings"
)

// Concat joins texts end to end.
//
//go:noinline
func Concat(parts ...Text) Text { return Join(parts, "") }

// Join is strings.Join.
func Join(parts []Text, sep string) Text {
	var b Builder
	if len(parts) > 1 {
		size, spans := 0, 0
		for _, part := range parts {
			size, spans = size+len(part.s)+len(sep), spans+len(part.spans)+min(len(sep), 1)
		}
		b.s.Grow(size)
		b.spans = make([]span, 0, spans)
	}
	for i, part := range parts {
		if i > 0 {
			b.AddString(sep)
		}
		b.Add(part)
	}
	return b.Text()
}

// Builder assembles a Text in linear time. The zero value is ready.
type Builder struct {
	// only is the text while it has one part, which so need not be copied.
	only  Text
	s     strings.Builder
	spans []span
}

// Add appends texts. An empty one counts only as the origin of an empty result.
func (b *Builder) Add(parts ...Text) {
	for _, part := range parts {
		switch {
		case b.Len() == 0 && (part.s != "" || b.only.spans == nil):
			b.only = part
		case part.s != "":
			b.copy(b.only)
			b.only = Text{}
			b.copy(part)
		}
	}
}

// AddString appends text from nowhere.
func (b *Builder) AddString(s string) { b.Add(Plain(s)) }

// AddAt is Add of At, which spares a long text an allocation for each piece.
func (b *Builder) AddAt(origin Origin, s string) {
	switch {
	case b.s.Len() == 0:
		b.Add(At(origin, s))
	case s != "":
		b.copy(Text{s: s, spans: []span{{origin: origin, pinned: true}}})
	}
}

func (b *Builder) copy(part Text) {
	// Left to append, a long text would grow by a quarter each time, and so be copied five times over.
	if b.s.Grow(len(part.s)); len(b.spans) == cap(b.spans) {
		b.spans = slices.Grow(b.spans, max(4, 2*len(b.spans)))
	}
	for k := range part.spans {
		sp := part.span(k)
		sp.at += b.s.Len()
		if n := len(b.spans) - 1; n < 0 || b.spans[n].pinned != sp.pinned || b.spans[n].originAt(sp.at) != sp.origin {
			b.spans = append(b.spans, sp)
		}
	}
	b.s.WriteString(part.s)
}

// Len counts the bytes so far.
func (b *Builder) Len() int { return len(b.only.s) + b.s.Len() }

// Text returns what was added. The Builder may be added to afterwards.
func (b *Builder) Text() Text {
	if b.s.Len() == 0 {
		return b.only
	}
	return Text{s: b.s.String(), spans: slices.Clip(b.spans)}
}
