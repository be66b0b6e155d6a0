package shell

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/nodeboot/nodeboot/internal/text"
)

// wrappers run the rest of their arguments as a command.
var wrappers = map[string]struct {
	short, long string // the options that take a value
	declines    string // those with which the operands are not the command
	operands    int    // how many come before the command
}{
	"sudo": {
		short: "ugpCDhRTU", long: "user group prompt close-from chdir host chroot command-timeout other-user",
		declines: "l list e edit R chroot",
	},
	"env":     {short: "uCS", long: "unset chdir split-string", declines: "S split-string"},
	"time":    {short: "fo", long: "format output"},
	"timeout": {short: "sk", long: "signal kill-after", operands: 1},
	"nice":    {short: "n", long: "adjustment"},
	"ionice":  {short: "cn", long: "class classdata", declines: "p pid P pgid u uid"},
	"stdbuf":  {short: "ioe", long: "input output error"},
	"flock":   {short: "wE", long: "wait timeout conflict-exit-code", operands: 1},
	"nohup":   {},
	"setsid":  {},
}

// wrapper runs the command within a call, and reports whether there is one.
func (s *Shell) wrapper(c *Call) (Status, bool) {
	if IsShell(c.Name) {
		return s.interpreter(c)
	}
	w, ok := wrappers[c.Name]
	if !ok {
		return 0, false
	}
	o := c.leadingOptions(w.short, w.long)
	words := o.Operands[min(w.operands, len(o.Operands)):]
	var assignments []Arg
	for len(words) > 0 && (c.Name == "sudo" || c.Name == "env") {
		if name, _, ok := strings.Cut(words[0].String(), "="); !ok || !syntax.ValidName(name) {
			break
		}
		assignments, words = append(assignments, words[0]), words[1:]
	}
	if len(words) == 0 || strings.HasPrefix(words[0].String(), "-") || o.Has(strings.Fields(w.declines)...) {
		return 0, false
	}
	s.subshell(func() {
		s.prepareFor(c, o)
		for _, assignment := range assignments {
			name, value, _ := assignment.Cut("=")
			s.vars.set(name.String(), &variable{items: scalar(value), exported: true})
		}
		inner := c.shifted(words)
		if c.Name == "sudo" {
			inner.Sudo = o
		}
		inner.Timed = c.Timed || c.Name == "timeout"
		inner.Background = c.Background || c.Name == "setsid" && o.Has("f", "fork") || c.Name == "sudo" && o.Has("b", "background")
		s.conclude(s.program(inner))
	})
	return s.passOn(), true
}

// prepareFor sets the environment and the directory in which sudo or env starts its command.
func (s *Shell) prepareFor(c *Call, o Options) {
	var resets bool
	var dir string
	switch c.Name {
	case "sudo":
		resets, dir = !o.Has("E", "preserve-env"), o.ValueOr("", "D", "chdir")
		if user := o.ValueOr("root", "u", "user"); dir == "" && o.Has("i", "login") {
			if dir = "/root"; user != "root" {
				dir = "/" + text.Hole(c.At, "~"+user).String()
			}
		}
	case "env":
		resets, dir = o.Has("i", "ignore-environment"), o.ValueOr("", "C", "chdir")
		for _, name := range o.Values("u", "unset") {
			s.vars.set(name, nil)
		}
	}
	if resets {
		for name := range s.env() {
			s.vars.set(name, nil)
		}
	}
	if text.StartsWithHole(dir) {
		dir = "/" + dir
	}
	if dir != "" {
		s.cwd = s.abs(dir)
	}
}

// interpreter handles bash FILE, bash -c TEXT, and a script on the standard input.
func (s *Shell) interpreter(c *Call) (Status, bool) {
	args, flags, n := c.Args, "", 0
	for ; n < len(args) && (strings.HasPrefix(args[n].String(), "-") || strings.HasPrefix(args[n].String(), "+")); n++ {
		word := args[n].String()
		if word == "--" || word == "-" {
			n++
			break
		}
		if !strings.HasPrefix(word, "--") {
			flags += word
			if strings.HasSuffix(strings.ToLower(word), "o") && n+1 < len(args) {
				n++
			}
		}
	}
	inner := *c
	inner.Interpreter, inner.options, args = c.Name, args[:n], args[n:]
	switch {
	case strings.Contains(flags, "n"):
		return Assumed, true
	case strings.Contains(flags, "c"):
		if len(args) == 0 || opaque(args[0].Text) {
			return 0, false
		}
		if len(args) == 1 {
			return inner.child(args[0].Text, c.Name, nil), true
		}
		return inner.child(args[0].Text, args[1].String(), args[2:]), true
	case len(args) == 0 || strings.Contains(flags, "s"):
		script := s.readAll()
		if opaque(script) {
			s.fds[0] = s.m.newPipe(script)
			return 0, false
		}
		return inner.child(script, c.Name, args), true
	}
	if script, ok := s.m.piped[args[0].String()]; ok {
		return inner.child(script, args[0].String(), args[1:]), true
	}
	file := inner.shifted(args)
	file.Path = s.abs(args[0].String())
	return s.program(file), true
}
