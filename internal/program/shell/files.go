package shell

import (
	"path"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/text"
)

func (s *Shell) cat(c *Call) Status {
	o, exact := exactOptions(c.Args, "u")
	isOutput := func(file Arg) bool {
		to := s.fds[1].file
		return to != "" && s.m.FS.resolve(to) == s.m.FS.resolve(s.abs(file.String()))
	}
	if !exact || slices.ContainsFunc(o.Operands, isOutput) && len(o.Operands) > 1 {
		return s.unmodelled(c)
	}
	// cat refuses to read its own output, unless that is empty.
	if slices.ContainsFunc(o.Operands, isOutput) && s.m.FS.Stat(s.fds[1].file).Content.Len() > 0 {
		return mergeStatus(Failure, nonEmpty(s.m.FS.Stat(s.fds[1].file).Content).not().status())
	}
	content, status := s.input(c, o.Operands)
	c.Print(content)
	return status
}

func (s *Shell) tee(c *Call) Status {
	o, exact := exactOptions(c.Args, "a,append i,ignore-interrupts p")
	names := pluck(o.Words(), func(name string) string { return s.m.FS.resolve(s.abs(name)) })
	if !exact || len(sortedSet(names)) < len(o.Operands) {
		return s.unmodelled(c)
	}
	content, status := s.readAll(), Success
	for _, file := range o.Operands {
		out, ok := s.create(file.Text, o.Has("a"), c.Name, c.At)
		if !ok {
			status = Failure
		}
		s.write(out, content)
	}
	if c.Name == "tee" || len(o.Operands) == 0 {
		c.Print(content)
	}
	return status
}

func (s *Shell) makeDir(name string, at text.Origin) {
	if len(name) < maxPath && s.m.spend(pathCost(name)) {
		s.m.FS.Mkdir(name, at)
	}
}

func (s *Shell) remove(name string, at text.Origin) {
	before := s.m.FS.visited
	s.m.FS.Remove(name, at)
	s.m.spend(itemCost * (s.m.FS.visited - before + 4))
}

// eachOperand does the same to each file, and goes on after a failure as the tools do.
func (s *Shell) eachOperand(files []Arg, do func(file Arg, name string) Status) Status {
	status := answer(len(files) > 0).status()
	for _, file := range files {
		if file.Len() == 0 || s.m.spent != "" {
			status = Failure
		} else {
			status = worse(status, do(file, s.abs(file.String())))
		}
	}
	return status
}

// isSpeltAsDir reports whether a path ends in a way that only a directory's can.
func isSpeltAsDir(name string) bool {
	return strings.HasSuffix(name, "/") || path.Base(name) == "." || path.Base(name) == ".."
}

func (s *Shell) missing(c *Call, name string) Status {
	s.report(Event{Kind: MissingFile, At: c.At, Name: c.Name, Path: name})
	return Failure
}

func (s *Shell) rm(c *Call) Status {
	o, exact := exactOptions(c.Args, "f,force r,R,recursive v,verbose preserve-root one-file-system")
	onlySpeltAsDir := func(word string) bool {
		return isSpeltAsDir(word) && (!s.m.FS.isDir(s.abs(word)) && s.m.FS.Stat(s.abs(word)).Exists == Yes ||
			s.m.FS.inode(s.m.FS.entry(s.abs(word))).link != "")
	}
	if !exact || c.Name == "unlink" && len(c.Args) != 1 || slices.ContainsFunc(o.Words(), onlySpeltAsDir) {
		return s.unmodelled(c)
	}
	c.chatter(o)
	if o.Has("f") {
		if o.Operands = slices.DeleteFunc(o.Operands, func(file Arg) bool { return file.Len() == 0 }); len(o.Operands) == 0 {
			return Success
		}
	}
	return s.eachOperand(o.Operands, func(file Arg, name string) Status {
		n := s.m.FS.inode(s.m.FS.entry(name))
		for _, other := range s.candidates(file) {
			if o.Has("r") || !s.m.FS.isDir(other) {
				s.mayHarm(c, other, removes)
			}
		}
		switch {
		case n.Exists == No && o.Has("f"):
			return Success
		case n.Exists == No:
			return s.missing(c, name)
		case name == "/" || strings.Trim(path.Base(file.String()), ".") == "" || n.Mode.IsDir() && !o.Has("r"):
			return sure(n.Exists.not())
		case file.Known() && !file.Loose || n.Exists == Yes:
			s.remove(name, c.At)
		}
		return sure(n.Exists.or(answer(o.Has("f") && file.Known())))
	})
}

func (s *Shell) rmdir(c *Call) Status {
	o, exact := exactOptions(c.Args, "")
	for _, dir := range o.Words() {
		for ; !exact && strings.Trim(dir, "./") != "" && s.m.spend(len(dir)); dir = path.Dir(dir) { // as with -p
			s.m.FS.amend(s.m.FS.entry(s.abs(dir)), func(n *inode) { n.Exists = n.Exists.and(Maybe) })
		}
	}
	if !exact || slices.ContainsFunc(o.Operands, func(dir Arg) bool { return !dir.Known() || path.Base(dir.String()) == "." }) {
		return s.unmodelled(c)
	}
	return s.eachOperand(o.Operands, func(_ Arg, name string) Status { return s.removeEmpty(c, name) })
}

// isEmptyDir is No for a file too.
func (f *FS) isEmptyDir(name string) Answer {
	n := f.inode(name)
	switch {
	case n.Exists == No, n.Exists == Yes && !n.Mode.IsDir() && !n.opened,
		slices.ContainsFunc(f.names(name), func(child string) bool { return f.inode(child).Exists == Yes }):
		return No
	case n.Exists == Yes && f.closed(name) && len(f.names(name)) == 0:
		return Yes
	}
	return Maybe
}

func (s *Shell) removeEmpty(c *Call, name string) Status {
	empty := s.m.FS.isEmptyDir(s.m.FS.entry(name))
	switch empty {
	case Yes:
		s.remove(name, c.At)
	case Maybe:
		s.m.FS.amend(s.m.FS.entry(name), func(n *inode) { n.Exists = Maybe })
	default:
	}
	return sure(empty)
}

func (s *Shell) touch(c *Call) Status {
	o, exact := exactOptions(c.Args, "c,no-create a m")
	if !exact {
		return s.unmodelled(c)
	}
	return s.eachOperand(o.Operands, func(file Arg, name string) Status {
		n := s.m.FS.inode(s.m.FS.resolve(name))
		switch {
		case n.Exists == Yes || o.Has("c") || file.String() == "-" || n.Mode.IsDir():
			return Success
		case n.Exists == No && isSpeltAsDir(file.String()) || !s.writable(name, c.Name, c.At):
			return Failure
		case n.Written() && n.content.text().Len() > 0:
			s.m.FS.Write(name, derived(n.content.text().TrimSpace(), "nothing or all", c.At), c.At)
		default:
			s.m.FS.write(n, n.content, c.At)
		}
		return Success
	})
}

func (s *Shell) mkdir(c *Call) Status {
	o, exact := exactOptions(c.Args, "p,parents m,mode= v,verbose Z")
	if !exact {
		return s.unmodelled(c)
	}
	c.chatter(o)
	return s.eachOperand(o.Operands, func(dir Arg, name string) Status {
		n := s.m.FS.inode(s.m.FS.entry(name))
		switch {
		case !o.Has("p") && (n.Exists == Yes || n.Exists == No && !s.writable(name, c.Name, c.At)):
			return Failure
		case s.m.FS.underFile(name) || s.m.FS.surelyFile(name) || n.link != "" && s.m.FS.absent(name):
			return Failure
		}
		if s.makeDir(name, c.At); o.Has("m") && n.Exists != Yes {
			s.setMode(s.m.FS.resolve(name), o.ValueOr("", "m"))
		}
		if !dir.Known() && s.m.FS.closed(s.cwd) {
			return Assumed
		}
		return sure(n.Exists.not().or(answer(o.Has("p") || n.At.IsZero() && !n.opened)))
	})
}
