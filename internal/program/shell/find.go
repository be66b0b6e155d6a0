package shell

import (
	"path"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/text"
)

// search is a find whose tests must all hold, with at most one action at their end.
type search struct {
	roots              []Arg
	tests              []findTest
	minDepth, maxDepth int
	action             string
	command            []Arg // of -exec
	batched            bool  // -exec ends in +
}

type findTest struct {
	name, value string
	negated     bool
}

// These are the tests that take a value, and those that take none. Only the node can answer most of them.
const (
	findValued = "-name -iname -path -type -mtime -mmin -ctime -cmin -atime -size -newer -perm -user -group -regex -links"
	findPlain  = "-empty -executable -readable -writable -xdev -mount"
)

func parseSearch(args []Arg) (f search, ok bool) {
	f.maxDepth = maxPath
	for len(args) > 0 && !strings.HasPrefix(args[0].String(), "-") && !text.OneOf(args[0].String(), "( !") {
		f.roots, args = append(f.roots, args[0]), args[1:]
	}
	if len(f.roots) == 0 {
		f.roots = PlainArgs([]string{"."})
	}
	words, negated := pluck(args, Arg.String), false
	for i := 0; i < len(words); i++ {
		word, last := words[i], len(words)-1
		switch {
		case word == "!" || word == "-not":
			negated = !negated
			continue
		case text.OneOf(word, findPlain):
			f.tests = append(f.tests, findTest{word, "", negated})
		case text.OneOf(word, findValued) && i < last:
			i++
			f.tests = append(f.tests, findTest{word, words[i], negated})
		case negated:
			return f, false
		case text.OneOf(word, "-mindepth -maxdepth") && i < last:
			i++
			if !f.setDepth(word, words[i]) {
				return f, false
			}
		case word == "-exec" && i+1 < last:
			f.action, f.command, f.batched = word, args[i+1:last], words[last] == "+"
			return f, !slices.Contains(words[i:last], ";") && !slices.Contains(words[i:last], "+") &&
				(words[last] == ";" || f.batched && words[last-1] == "{}")
		default:
			f.action = word
			return f, i == last && text.OneOf(word, "-print -delete")
		}
		negated = false
	}
	return f, !negated
}

func (f *search) setDepth(option, value string) bool {
	n, ok := natural(value)
	if option == "-mindepth" {
		f.minDepth = n
	} else {
		f.maxDepth = n
	}
	return ok
}

func (s *Shell) passes(test findTest, spelt string, n *inode) Answer {
	result := Maybe
	switch {
	case text.HasHole(test.value) || strings.ContainsAny(test.value, "(\\["):
	case test.name == "-name":
		result = s.match(test.value, path.Base(spelt), No, No)
	case test.name == "-iname" && isASCII(test.value+spelt):
		result = s.match(strings.ToLower(test.value), strings.ToLower(path.Base(spelt)), No, No)
	case test.name == "-path":
		result = s.match(test.value, spelt, No, No)
	case test.name == "-type" && text.OneOf(test.value, "f d l") && (!n.opened || n.Mode.IsDir()):
		result = answer((test.value == "d") == n.Mode.IsDir() && (test.value == "l") == (n.link != ""))
	}
	if test.negated {
		return result.not()
	}
	return result
}

// found is a known path that a search may find.
type found struct {
	Arg
	sure bool
}

// matches lists them from the top down, and says whether there can be no others.
func (s *Shell) matches(c *Call, f search) (all []found, complete bool, status Status) {
	complete = true
	for _, root := range f.roots {
		top := s.m.FS.entry(s.abs(root.String()))
		if isSpeltAsDir(root.String()) {
			top = s.m.FS.resolve(top)
		}
		status = worse(status, sure(s.m.FS.inode(top).Exists.and(answer(root.Len() > 0))))
		for _, name := range s.below(top) {
			n, rest := s.m.FS.inode(name), strings.TrimPrefix(name, strings.TrimSuffix(top, "/"))
			spelt, depth := strings.TrimSuffix(root.String(), "/")+rest, strings.Count(rest, "/")
			if name == top {
				spelt, depth = root.String(), 0
			}
			passes := n.Exists.and(answer(depth >= f.minDepth && depth <= f.maxDepth && root.Len() > 0))
			for _, test := range f.tests {
				passes = passes.and(s.passes(test, spelt, n))
			}
			listed := n.Exists == No || !n.opened && (n.Exists == Yes && !n.Mode.IsDir() || s.m.FS.closed(name))
			complete = complete && passes != Maybe && listed
			if passes != No && s.m.FS.nodes.get(name) != nil {
				all = append(all, found{Arg{Text: text.At(c.At, spelt)}, passes == Yes})
			}
		}
	}
	return all, complete, status
}

// inAnyOrder are the commands for which it does not matter in which order, or with which others, they get their files.
const inAnyOrder = "sed rm chmod chown chgrp touch"

func (s *Shell) find(c *Call) Status {
	f, ok := parseSearch(c.Args)
	if !ok || slices.ContainsFunc(f.roots, func(root Arg) bool { return !root.Known() }) {
		return s.unmodelledFind(c, f)
	}
	all, complete, status := s.matches(c, f)
	ordered := complete && len(all) <= 1
	switch {
	case f.action == "-delete":
		for _, each := range slices.Backward(all) {
			status = worse(status, s.when(each.sure, func() Status { return s.deleteFound(c, each.String()) }))
		}
	case f.action == "-exec":
		status = worse(status, s.execFound(c, f, all, ordered))
	case !ordered:
		c.Print(line(c.Hole()))
	case len(all) == 1:
		c.Print(line(all[0].Text))
	}
	return worse(status, sure(answer(complete).or(Maybe)))
}

// when does something for certain, or perhaps.
func (s *Shell) when(certain bool, do func() Status) Status {
	if certain {
		return do()
	}
	s.perhaps(func() { do() })
	return Assumed
}

func (s *Shell) deleteFound(c *Call, spelt string) Status {
	switch name := s.abs(spelt); {
	case spelt == ".":
	case s.m.FS.inode(s.m.FS.entry(name)).Mode.IsDir():
		return s.removeEmpty(c, name)
	default:
		s.remove(name, c.At)
	}
	return Success
}

func (s *Shell) execFound(c *Call, f search, all []found, ordered bool) Status {
	name := path.Base(f.command[0].String())
	isFile := func(each found) bool { return !s.m.FS.isDir(s.abs(each.String())) }
	hasDir := slices.ContainsFunc(all, func(each found) bool { return !isFile(each) })
	// With a directory removed under it, find fails in ways of its own.
	followed := (name != "rm" || !hasDir) &&
		(ordered || text.OneOf(name, inAnyOrder) && slices.ContainsFunc(f.command, func(a Arg) bool { return a.String() == "{}" }))
	if !followed {
		words := slices.Clone(f.command)
		for _, each := range all {
			words = append(words, each.Arg)
		}
		s.obscureEffects(c.shifted(words))
		s.obscureFilled(c, f)
		c.Print(line(c.Hole()))
		return Assumed
	}
	status := Success
	// sed gives up at a directory, which may come before any of the files.
	stops := name == "sed" && f.batched && hasDir && !ordered
	if stops {
		status = Unknown
	}
	run := func() {
		for _, each := range all {
			next := s.when(each.sure && !stops, func() Status { return s.runInner(c, filled(f.command, "{}", each.Text)) })
			if f.batched {
				status = worse(status, min(next, Failure))
			}
		}
	}
	if ordered {
		run()
	} else if s.capture(run).Len() > 0 || name == "sed" && !slices.ContainsFunc(c.Strings(), isInPlace) {
		c.Print(line(c.Hole()))
	}
	return status
}

func isInPlace(word string) bool {
	return strings.HasPrefix(word, "-i") || strings.HasPrefix(word, "--in-place")
}

// obscureFilled is for a command that may make files beside those that it is given, as with {}.bak.
func (s *Shell) obscureFilled(c *Call, f search) {
	if text.OneOf(path.Base(f.command[0].String()), readers) {
		return
	}
	for _, root := range f.roots {
		for _, name := range s.below(s.m.FS.resolve(s.abs(root.String()))) {
			if s.m.FS.isDir(name) && s.m.FS.closed(name) {
				s.m.FS.Obscure(name, "", c.At)
			}
		}
	}
}

func (s *Shell) unmodelledFind(c *Call, f search) Status {
	c.Print(line(c.Hole()))
	words := c.Strings()
	for i, word := range words {
		runs := text.OneOf(word, "-exec -execdir -ok -okdir") && i+1 < len(words) && !text.OneOf(path.Base(words[i+1]), readers)
		if runs || word == "-delete" || strings.HasPrefix(word, "-fprint") || word == "-fls" {
			s.obscureEffects(c)
			for _, root := range f.roots {
				for _, name := range append(s.candidates(root), s.abs(root.String())) {
					s.mayHarm(c, name, anyHarm)
				}
			}
			break
		}
	}
	return Unknown
}
