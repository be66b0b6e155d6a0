package shell

import (
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/text"
)

// firstOpenHole is where the first hole starts that may hold any of some separators, or the length of s.
// An answer of the metadata service holds no white space.
func firstOpenHole(s, separators string) int {
	for rest := s; ; {
		before, _, after, found := text.CutHole(rest)
		if !found {
			return len(s)
		}
		if strings.Trim(separators, " \t\n") != "" || !text.OnlyMetadata(rest[:len(rest)-len(after)]) {
			return len(s) - len(rest) + len(before)
		}
		rest = after
	}
}

// record takes from a stream up to a delimiter, which the result does not hold.
func (s *Shell) record(from stream, delimiter string, raw bool) (t text.Text, complete bool) {
	t = s.m.take(from, func(left string) int {
		for i := 0; i < len(left); i++ {
			if left[i] == '\\' && !raw {
				i++
			} else if complete = left[i] == delimiter[0]; complete {
				return i + 1
			}
		}
		return len(left)
	})
	if complete && t.Len() > 0 {
		t = t.Slice(0, t.Len()-1)
	}
	return t, complete
}

// loseInput makes what is left of a stream unknown.
func (s *Shell) loseInput(from stream, at text.Origin) {
	if from.pipe != "" {
		s.m.pipes.set(from.pipe, &pipe{content: &rope{last: line(s.m.fresh(text.Hole(at, "the rest of the input")))}})
	}
}

func (s *Shell) read(c *Call) Status {
	o := c.leadingOptions("adinNptu", "")
	if !o.Only("a d e i n N p r s t u") {
		return misuse
	}
	delimiter := (o.ValueOr("\n", "d") + hidden)[:1] // an empty one means NUL
	from := s.descriptor(o.ValueOr("0", "u"))
	if from.closed {
		return Failure
	}
	input, complete := s.record(from, delimiter, o.Has("r"))
	status, ifs := answer(complete).status(), s.ifs()
	if !o.Has("r") && delimiter == "\n" {
		input = input.ReplaceAll("\\\n", "")
	}
	oddOptions := o.Has("n", "N", "e") || strings.Trim(o.ValueOr("1", "t"), "0.") == ""
	unknownStream := from.others != nil || !text.OneOf(o.ValueOr("0", "u"), "0 3 4 5 6 7 8 9") && from.pipe == ""
	unknownEnd := text.HasHole(o.ValueOr("", "d")) ||
		strings.Contains(nameBytes, delimiter) && !s.m.pipes.get(from.pipe).unread().Known()
	unknownFields := !ifs.Known() || !o.Has("r") && escapesAny(input.String(), ifs.String()+"\n")
	unfollowed := oddOptions || unknownStream || unknownEnd || unknownFields
	if open := firstOpenHole(input.String(), delimiter); unfollowed || open < input.Len() {
		if status = Unknown; unfollowed {
			open = 0
		}
		input = text.Concat(input.Slice(0, open), s.m.fresh(alike(input.From(open), "read")))
		s.loseInput(from, c.At)
	}
	if input = input.ReplaceAll(hidden, ""); !o.Has("r") {
		input = unescape(input, "")
	}
	if !s.readInto(o, input, ifs.String()) {
		return s.fails()
	}
	return status
}

// escapesAny reports whether a backslash ends s, or comes before any of some bytes.
func escapesAny(s, special string) bool {
	for i := 0; i < len(s); i++ {
		if s[i] == '\\' {
			if i++; i == len(s) || strings.IndexByte(special, s[i]) >= 0 {
				return true
			}
		}
	}
	return false
}

// readInto gives the fields of a line to the variables of read.
func (s *Shell) readInto(o Options, input text.Text, ifs string) bool {
	if array, ok := o.Value("a"); ok {
		f := splitter{s: s, literal: true}
		f.split([]piece{{Text: input, expanded: true}})
		return s.setArray(array, f.args)
	}
	if len(o.Operands) == 0 {
		return s.setNamed(text.Plain("REPLY"), input)
	}
	rest := input
	for i, name := range o.Operands {
		var field text.Text
		before := rest
		field, rest = cutField(rest, ifs, i == len(o.Operands)-1)
		if open := firstOpenHole(field.String(), ifs); open < field.Len() && i < len(o.Operands)-1 {
			field = text.Concat(field.Slice(0, open), derived(before, "$"+name.String(), name.Origin()))
			rest = derived(before, "the rest", name.Origin())
		}
		if !s.m.spendOn(rest) || !s.setNamed(name.Text, field) {
			return false
		}
	}
	return true
}

// cutField takes the next field for read. The last variable gets all that is left.
func cutField(t text.Text, ifs string, last bool) (field, rest text.Text) {
	blank := func(r rune) bool { return r <= ' ' && isBlank(byte(r)) && strings.ContainsRune(ifs, r) }
	str := mask(t.String())
	skip := func(at int) int { return len(str) - len(strings.TrimLeftFunc(str[at:], blank)) }
	from := skip(0)
	str = str[:max(from, len(strings.TrimRightFunc(str, blank)))]
	n := strings.IndexAny(str[from:], ifs)
	if n < 0 {
		return t.Slice(from, len(str)), t.From(t.Len())
	}
	next := skip(from + n)
	if next < len(str) && strings.IndexByte(ifs, str[next]) >= 0 {
		next = skip(next + 1)
	}
	if last && next < len(str) {
		return t.Slice(from, len(str)), t.From(t.Len())
	}
	return t.Slice(from, from+n), t.From(next)
}

func (s *Shell) mapfile(c *Call) Status {
	o := c.leadingOptions("dnOsuCc", "")
	switch {
	case o.Has("d") && s.lacks(c.Name+" -d", bash44), !o.Only("d n O s u C c t"):
		return misuse
	case o.Has("C"):
		return s.stopAt(c)
	}
	name, from, delimiter := text.Plain("MAPFILE"), s.descriptor(o.ValueOr("0", "u")), (o.ValueOr("\n", "d") + hidden)[:1]
	if len(o.Operands) > 0 {
		name = o.Operands[0].Text
	}
	input := s.m.drain(from)
	if !o.Only("t d u") || from.others != nil || strings.Contains(nameBytes, delimiter) && !input.Known() {
		input = c.Hole()
		s.loseInput(from, c.At)
	}
	s.m.spend(itemCost * strings.Count(input.String(), delimiter))
	records := input.Split(delimiter)
	lines := make([]Arg, len(records))
	for i, l := range records {
		if i < len(records)-1 && !o.Has("t") && delimiter != hidden {
			l = text.Concat(l, text.At(c.At, delimiter))
		}
		l, _, _ = l.Cut(hidden)
		lines[i] = Arg{Text: l, Loose: firstOpenHole(l.String(), delimiter) < l.Len()}
	}
	if last := len(lines) - 1; last >= 0 && records[last].Len() == 0 {
		lines = slices.Delete(lines, last, last+1)
	}
	if !s.setArray(name, lines) {
		return s.fails()
	}
	return Success
}
