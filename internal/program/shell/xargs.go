package shell

import (
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/text"
)

// filled puts a value wherever the words have a placeholder.
func filled(words []Arg, placeholder string, value text.Text) []Arg {
	return pluck(words, func(word Arg) Arg {
		var b text.Builder
		for i, part := range word.Text.Split(placeholder) {
			if i > 0 {
				b.Add(value)
			}
			b.Add(part)
		}
		word.Text = b.Text()
		return word
	})
}

// runInner runs a program for find or xargs.
func (s *Shell) runInner(c *Call, words []Arg) Status {
	for _, word := range words {
		s.m.spendOn(word.Text)
	}
	return s.subshell(func() { s.conclude(s.program(c.shifted(words))) }).Status
}

func (s *Shell) xargs(c *Call) Status {
	o, exact := exactOptions(c.Args, "+ r,no-run-if-empty n,max-args= I= t,verbose 0,null")
	size, sized := natural(o.ValueOr("999999", "n"))
	placeholder := o.ValueOr("", "I")
	if !exact || !sized || size == 0 || o.Has("I") && (o.Has("n") || placeholder == "" || len(o.Operands) == 0) {
		input := s.readAll()
		s.obscureItems(c, input)
		s.obscureEffects(c)
		s.unknownOf(c, input)
		return Unknown
	}
	input, command := s.readAll(), o.Operands
	if len(command) == 0 {
		command = []Arg{{Text: text.At(c.At, "echo")}}
	}
	if o.Has("0") || strings.ContainsAny(input.String(), "\"'\\\r\v\f\x00") || !s.m.spend(itemCost/2*input.Len()) ||
		!input.Known() && (len(c.Args) > 0 || !text.OnlyMetadata(input.String())) {
		return s.unknownItems(c, command, placeholder, input)
	}
	var runs [][]Arg
	if o.Has("I") {
		for _, item := range splitAt(input, "\n") {
			if item = item.From(item.Len() - len(strings.TrimLeft(item.String(), " \t"))); item.Len() > 0 {
				runs = append(runs, append(command[:1:1], filled(command[1:], placeholder, item)...))
			}
		}
	} else {
		for items := range slices.Chunk(splitAt(input, " \t\n"), size) {
			runs = append(runs, slices.Concat(command, pluck(items, func(t text.Text) Arg { return Arg{Text: t, Word: t} })))
		}
		if len(runs) == 0 && !o.Has("r") {
			runs = append(runs, command)
		}
	}
	return s.runAll(c, runs)
}

func (s *Shell) runAll(c *Call, runs [][]Arg) (status Status) {
	const someFailed, stops = 123, 126
	for _, words := range runs {
		switch next := s.runInner(c, words); {
		case next >= stops:
			return Unknown
		case next.Failed():
			status = someFailed
		default:
			status = worse(status, next)
		}
	}
	return status
}

// unknownItems is xargs with an input that is not followed.
func (s *Shell) unknownItems(c *Call, command []Arg, placeholder string, input text.Text) Status {
	s.unknownOf(c, input)
	items := Arg{Text: c.derived(input.TrimSpace()), Loose: true}
	if opaque(input) {
		items.Text = input.TrimSpace()
	}
	words := append(slices.Clone(command), items)
	if placeholder != "" {
		words = filled(command, placeholder, items.Text)
	}
	inner := c.shifted(words)
	if text.OneOf(inner.Name, inAnyOrder) && opaque(input) {
		s.perhaps(func() { s.capture(func() { s.program(inner) }) })
	} else if !text.OneOf(inner.Name, readers) {
		s.obscureEffects(inner)
		s.obscureItems(c, input)
	}
	return Assumed
}

// obscureItems makes unknown the files that the input of xargs may name.
func (s *Shell) obscureItems(c *Call, input text.Text) {
	s.obscureMentioned(c, input.String())
	for _, item := range splitAt(input, " \n") {
		for _, name := range s.candidates(Arg{Text: item, Loose: true}) {
			s.mayHarm(c, name, anyHarm)
		}
	}
}

// splitAt gives the runs of text between any of some bytes.
func splitAt(t text.Text, separators string) (fields []text.Text) {
	for str, at := t.String(), 0; at < len(str); at++ {
		n := lengthBefore(str[at:], separators)
		if n > 0 {
			fields = append(fields, t.Slice(at, at+n))
		}
		at += n
	}
	return fields
}
