package shell

import (
	"cmp"
	"path"
	"strings"

	"github.com/nodeboot/nodeboot/internal/text"
)

// mktemp gives a name that differs for each call. Its random part is a hole.
func (s *Shell) mktemp(c *Call) Status {
	o, exact := exactOptions(c.Args, "d,directory u,dry-run q,quiet t p= tmpdir? suffix=")
	template := append(o.Words(), "tmp.XXX")[0]
	at := strings.LastIndex(template, "XXX")
	dir := cmp.Or(o.ValueOr("", "p", "tmpdir"), s.env()["TMPDIR"].String(), "/tmp")
	inDir := len(o.Operands) == 0 || o.Has("t", "p", "tmpdir")
	plainTemplate := at >= 0 && !strings.ContainsAny(template[at+len("XXX"):], "X/")
	twoDirs := inDir && strings.Contains(template, "/") || o.Has("t") && o.Has("p", "tmpdir")
	if !exact || len(o.Operands) > 1 || !plainTemplate || twoDirs {
		return s.unmodelled(c)
	}
	random := s.m.fresh(text.Hole(c.At, "random name"))
	spelt := strings.TrimRight(template[:at], "X") + random.String() + template[at+len("XXX"):] + o.ValueOr("", "suffix")
	if inDir {
		spelt = strings.TrimSuffix(dir, "/") + "/" + spelt
	}
	name := s.abs(spelt)
	status := sure(answer(parent(name) == "/tmp" || s.m.FS.Stat(parent(name)).Exists == Yes).or(Maybe))
	switch {
	case o.Has("u"):
	case !s.writable(name, c.Name, c.At):
		return Failure
	case o.Has("d"):
		s.m.FS.Complete(name)
	default:
		s.m.FS.Write(name, text.At(c.At, ""), c.At)
		s.m.FS.Chmod(name, 0o600)
	}
	c.Print(text.At(c.At, spelt+"\n"))
	return status
}

func (s *Shell) basename(c *Call) Status {
	o, exact := exactOptions(c.Args, "+ a,multiple s,suffix=")
	names, suffix := o.Operands, o.ValueOr("", "s")
	if len(o.Given) == 0 && len(names) == 2 {
		names, suffix = names[:1], names[1].String()
	}
	if !exact || len(names) == 0 || len(o.Given) == 0 && len(names) > 1 {
		return s.unmodelled(c)
	}
	if text.HasHole(strings.Join(c.Strings(), "")) {
		return s.unknownCommand(c)
	}
	for _, name := range names {
		part := name.String()
		if part != "" {
			part = path.Base(part)
		}
		c.Print(text.At(name.Origin(), cmp.Or(strings.TrimSuffix(part, suffix), part)+"\n"))
	}
	return Success
}

// dirname only cuts, so it also works on a URL.
func (s *Shell) dirname(c *Call) Status {
	o, exact := exactOptions(c.Args, "")
	if !exact || len(o.Operands) == 0 {
		return s.unmodelled(c)
	}
	if text.HasHole(strings.Join(c.Strings(), "")) {
		return s.unknownCommand(c)
	}
	for _, name := range o.Operands {
		dir, _ := path.Split(strings.TrimRight(name.String(), "/"))
		if dir = strings.TrimRight(dir, "/"); dir == "" && path.IsAbs(name.String()) {
			dir = "/"
		}
		c.Print(text.At(name.Origin(), cmp.Or(dir, ".")+"\n"))
	}
	return Success
}
