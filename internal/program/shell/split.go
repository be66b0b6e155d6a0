package shell

import (
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/text"
)

// splitter cuts the pieces of one word into arguments.
type splitter struct {
	s       *Shell
	word    text.Text
	args    []Arg
	current []piece
	cut     bool // the last argument ended at a separator
	literal bool // patterns are not expanded
}

func (s *Shell) ifs() text.Text {
	if ifs, ok := s.Get("IFS"); ok && s.m.spend(ifs.Len()) {
		return ifs
	}
	return text.Plain(" \t\n")
}

// separator is what "$*" joins with.
func (s *Shell) separator() text.Text {
	ifs := s.ifs()
	if !isPlain(ifs.String()) {
		return alike(ifs, "first character")
	}
	return text.Plain(ifs.String()[:min(1, ifs.Len())])
}

// lengthBefore is the offset of the first of some characters in s, or the length of s.
func lengthBefore(s, chars string) int {
	if n := strings.IndexAny(s, chars); n >= 0 {
		return n
	}
	return len(s)
}

func isBlank(b byte) bool { return b == ' ' || b == '\t' || b == '\n' }

func (f *splitter) split(pieces []piece) {
	afterBlank := false // blanks have just ended an argument, so one other separator goes with them
	for i, p := range pieces {
		if p.boundary {
			// Between separators that are not blanks, bash's versions differ on an empty element.
			separator := f.s.separator().String()
			notBlank := !p.quoted && separator != "" && !isBlank(separator[0])
			if notBlank && (len(f.current) == 0 || strings.IndexAny(p.String(), f.s.ifs().String()) == 0) {
				f.flush()
				f.current = []piece{{Text: alike(pieces[i-1].Text, "empty"), loose: true}}
			}
			f.flush()
			f.cut, afterBlank = false, !p.quoted
		}
		switch {
		case p.expanded && !p.quoted && isPlain(f.s.ifs().String()) && !strings.ContainsAny(f.s.ifs().String(), "\r\v\f"):
			afterBlank = f.splitAt(f.s.ifs().String(), p, afterBlank)
		case p.expanded && !p.quoted && p.Len() > 0:
			f.current = append(f.current, piece{Text: f.s.m.fresh(alike(p.Text, "split")), loose: true})
		case p.quoted || p.Len() > 0:
			f.current, afterBlank = append(f.current, p), false
		}
	}
	f.flush()
}

func (f *splitter) splitAt(ifs string, p piece, afterBlank bool) bool {
	str := mask(p.String())
	for at := 0; at < len(str) && f.s.m.spent == ""; {
		n := lengthBefore(str[at:], ifs)
		switch {
		case n > 0:
			part := p.Slice(at, at+n)
			f.current, afterBlank = append(f.current, piece{Text: part, loose: !part.Known()}), false
		case isBlank(str[at]):
			afterBlank = afterBlank || len(f.current) > 0
			f.flush()
		default:
			if !afterBlank {
				f.current = append(f.current, piece{Text: p.Slice(at, at)})
			}
			f.flush()
			afterBlank = false
		}
		at += max(n, 1)
	}
	return afterBlank
}

func (f *splitter) flush() {
	if len(f.current) == 0 || !f.s.m.spend(2*itemCost) {
		return
	}
	if len(f.args) > maxFields {
		f.s.m.giveUp("a command has too many words to follow")
	}
	arg := Arg{Word: f.word, Split: f.cut, Loose: slices.ContainsFunc(f.current, func(p piece) bool { return p.loose })}
	special := slices.ContainsFunc(f.current, func(p piece) bool { return !p.quoted && strings.ContainsAny(p.String(), "*?[(") })
	for i := range f.current {
		f.current[i].boundary = false
	}
	arg.Text = f.s.joined(f.current)
	if special && !f.literal && f.s.option(noglob) != Yes && f.s.isPattern(patternOf(f.current)) {
		f.args = append(f.args, f.s.paths(arg, patternOf(f.current))...)
	} else {
		f.args = append(f.args, arg)
	}
	f.current, f.cut = f.current[:0], true
}
