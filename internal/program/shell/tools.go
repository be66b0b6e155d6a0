package shell

import (
	"path"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/text"
)

// modelledTools are the programs that are followed. Each lists the options that it models exactly, and for any other
// leaves its output, its status and the files that it may write unknown.
func modelledTools() map[string]command {
	all := byName(map[string]command{
		"sleep sync":       always(Success),
		"logger":           always(Assumed),
		"cat":              (*Shell).cat,
		"tee sponge":       (*Shell).tee,
		"cp mv install ln": (*Shell).place,
		"rm unlink":        (*Shell).rm,
		"rmdir":            (*Shell).rmdir,
		"touch":            (*Shell).touch,
		"mkdir":            (*Shell).mkdir,
		"chmod":            (*Shell).chmod,
		"chown chgrp":      (*Shell).chown,
		"mktemp":           (*Shell).mktemp,
		"basename":         (*Shell).basename,
		"dirname":          (*Shell).dirname,
		"base64":           (*Shell).base64,
		"gunzip gzip zcat": (*Shell).gunzip,
		"grep egrep fgrep": (*Shell).grep,
		"cut":              (*Shell).cut,
		"paste":            (*Shell).paste,
		"tr":               (*Shell).tr,
		"head tail":        (*Shell).headTail,
		"wc":               (*Shell).wc,
		"awk gawk mawk":    (*Shell).awk,
		"find":             (*Shell).find,
		"xargs":            (*Shell).xargs,
		"envsubst":         (*Shell).envsubst,
		"seq":              (*Shell).seq,
		"sed":              (*Shell).sed,
		"jq":               (*Shell).jq,
	})
	for name, tool := range all {
		all[name] = func(s *Shell, c *Call) Status {
			if !text.OneOf(name, "basename dirname tr") && s.takesDetour(c) {
				return s.unmodelled(c)
			}
			return tool(s, c)
		}
	}
	return all
}

// takesDetour reports whether a path has .. after a link, a file or nothing. The model only drops the element before.
func (s *Shell) takesDetour(c *Call) (found bool) {
	for _, word := range c.Strings() {
		if !strings.Contains(word+"/", "../") || !s.m.spend(pathCost(word)) {
			continue
		}
		elements := strings.Split(word, "/")
		for i, element := range elements {
			dir := s.abs(strings.Join(elements[:i], "/"))
			if n := s.m.FS.Stat(dir); element != ".." || n.Path == dir && n.Exists != No && !n.Written() {
				continue
			}
			if found = true; !text.OneOf(c.Name, readers) {
				s.mayHarm(c, path.Join(s.m.FS.resolve(dir), path.Join(elements[i:]...)), anyHarm)
				s.m.FS.forget(dir)
			}
		}
	}
	return found
}

// unmodelled stands in for a tool that is used in a way that is not followed.
func (s *Shell) unmodelled(c *Call) Status {
	for _, arg := range c.Args {
		if name := s.abs(arg.String()); s.written(name) {
			s.m.FS.touch(name, false)
		}
	}
	s.unknownCommand(c)
	s.readSome(c, s.readAll())
	return Unknown
}

// readSome follows a tool that took all of the standard input in the model, but on a node may leave some.
func (s *Shell) readSome(c *Call, taken text.Text) {
	if taken.Len() > 0 && s.fds[0].pipe != "" {
		s.write(s.fds[0], line(derived(taken.TrimSpace(), "what "+c.Name+" leaves", c.At)))
	}
}

// unknownOf prints a hole for what a tool makes of an input.
func (s *Shell) unknownOf(c *Call, input text.Text) Status {
	c.Print(line(c.derived(input.TrimSpace())))
	return Assumed
}

// chatter prints what a tool says under its option v.
func (c *Call) chatter(o Options) {
	if o.Has("v") {
		c.Print(line(c.Hole()))
	}
}

func (s *Shell) toolFailed(c *Call, why string, status Status) Status {
	s.report(Event{Kind: ToolFailed, At: c.At, Name: c.Name, Detail: why})
	return status
}

// worse is the status of a tool that does two things.
func worse(a, b Status) Status {
	if a.Failed() || b.Failed() {
		return max(a, b)
	}
	return min(a, b)
}

// perhaps does something that may or may not happen.
func (s *Shell) perhaps(effect func()) { s.fork(effect, func() {}) }

// inputs reads the files that a tool is given, or else its standard input. One that cannot be read is left out.
func (s *Shell) inputs(c *Call, files []Arg) (contents []text.Text, status Status) {
	if len(files) == 0 {
		return []text.Text{s.readAll()}, Success
	}
	for _, file := range files {
		content, ok := s.readFile(file.Text, c.Name)
		n := s.m.FS.Stat(s.abs(file.String()))
		switch {
		case !ok || isSpeltAsDir(file.String()) && n.Written():
			status = Failure
			continue
		case s.fds[1].file != "" && s.m.FS.resolve(s.fds[1].file) == n.Path && content.Len() > 0:
			// Some tools refuse to read their own output, and others read what they have added.
			content, status = c.derived(content.TrimSpace()), worse(status, Unknown)
		case n.Exists == Maybe && n.Written():
			content, status = derived(content.TrimSpace(), "nothing or all", content.Origin()), worse(status, Assumed)
		case n.Exists == Maybe && !content.Known():
			status = worse(status, Assumed)
		}
		if text.IsHole(content.String()) {
			content = line(content)
		}
		contents = append(contents, content)
	}
	return contents, status
}

// input is the inputs end to end.
func (s *Shell) input(c *Call, files []Arg) (text.Text, Status) {
	contents, status := s.inputs(c, files)
	out := output{m: s.m}
	out.add(contents...)
	return out.text(), status
}

// inputLines is input for a tool that starts each file on a new line.
func (s *Shell) inputLines(c *Call, files []Arg) (text.Text, Status) {
	contents, status := s.inputs(c, files)
	contents = slices.DeleteFunc(contents, func(t text.Text) bool { return t.Len() == 0 })
	out := output{m: s.m}
	for i, content := range contents {
		if i < len(contents)-1 {
			content = line(chomp(content))
		}
		out.add(content)
	}
	return out.text(), status
}

// lines cuts text into lines that keep their line breaks.
func (s *Shell) lines(t text.Text) []text.Text {
	if !s.m.spend(itemCost * strings.Count(t.String(), "\n")) {
		return nil
	}
	return slices.Collect(t.Lines())
}

// natural reads a number that is only digits.
func natural(s string) (int, bool) {
	const mostDigits = 9
	return index(s), s != "" && len(s) <= mostDigits && strings.Trim(s, "0123456789") == ""
}
