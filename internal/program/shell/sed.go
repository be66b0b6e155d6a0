package shell

import (
	"errors"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/text"
)

const sedUsage = "n,quiet,silent e,expression= f,file= E,r,regexp-extended i,in-place? u,unbuffered s,separate follow-symlinks"

// sedCall is one run of sed.
type sedCall struct {
	s        *Shell
	c        *Call
	o        Options
	source   text.Text
	commands []*sedCommand
	followed bool
	runs     bool // it runs its input as commands
}

func (s *Shell) sed(c *Call) Status {
	o, exact := exactOptions(c.Args, sedUsage)
	var programs []text.Text
	for _, given := range o.Given {
		switch given.Name {
		case "e":
			programs = append(programs, given.Value)
		case "f":
			program, ok := s.readFile(given.Value, c.Name)
			programs, exact = append(programs, chomp(program)), exact && ok
		}
	}
	files := o.Operands
	exact = exact && !mayBeOptions(files)
	if len(programs) == 0 && len(files) > 0 {
		programs, files = []text.Text{files[0].Text}, files[1:]
	}
	if !exact || len(programs) == 0 || o.Has("s") && !o.Has("i") && len(files) > 1 ||
		strings.ContainsAny(o.ValueOr("", "i"), "*/") {
		return s.unmodelled(c)
	}
	parser := sedParser{m: s.m, source: text.Join(programs, "\n"), extended: o.Has("E")}
	commands, err := parser.commands()
	if len(programs) > 1 && slices.ContainsFunc(commands, (*sedCommand).spansLines) { // An s must end within its -e.
		err = errUnfollowed
	}
	if err != nil && !errors.Is(err, errUnfollowed) && parser.source.Known() {
		return s.toolFailed(c, err.Error(), Failure)
	}
	call := sedCall{s, c, o, parser.source, commands, err == nil && (len(files) < 2 || !hasSedCommand(commands, "q")), parser.runs}
	if err != nil && strings.ContainsAny(mask(parser.source.String()), "wWe") { // It may write files, or run commands.
		s.obscureNamed(c, []string{parser.source.String(), strings.ReplaceAll(parser.source.String(), "w", " ")}, rewrites)
		if s.m.FS.closed(s.cwd) {
			s.m.FS.open(s.cwd)
		}
	}
	status := Success
	if !call.followed {
		status = Assumed
		if parser.source.Known() {
			status = Unknown
		}
	}
	switch {
	case !o.Has("i"):
		return worse(status, call.print(files))
	case len(files) == 0:
		s.inexact = true
		return s.toolFailed(c, "no input files", Failure)
	}
	return worse(status, call.allInPlace(files))
}

// allInPlace goes on after a missing file, but gives up at a directory.
func (call sedCall) allInPlace(files []Arg) Status {
	s := call.s
	isDir := func(file Arg) bool { return file.Len() > 0 && s.m.FS.isDir(s.abs(file.String())) }
	if i := slices.IndexFunc(files, isDir); i >= 0 {
		if rest := files[i+1:]; s.m.FS.Stat(s.abs(files[i].String())).Exists != Yes && len(rest) > 0 {
			s.eachOperand(files[:i], call.inPlace)
			s.perhaps(func() { s.eachOperand(rest, call.inPlace) })
			return Unknown
		}
		files = files[:i+1]
	}
	return s.eachOperand(files, call.inPlace)
}

func (cmd *sedCommand) spansLines() bool {
	return cmd.name == 's' && strings.Contains(cmd.text.String(), "\n")
}

func hasSedCommand(commands []*sedCommand, names string) bool {
	return slices.ContainsFunc(commands, func(cmd *sedCommand) bool { return strings.IndexByte(names, cmd.name) >= 0 })
}

// edit gives the result, and whether a command may have applied to a line.
func (call sedCall) edit(input text.Text) (result text.Text, acted bool) {
	if call.followed {
		run := sedRun{s: call.s, c: call.c, quiet: call.o.Has("n"), out: output{m: call.s.m}}
		if run.all(call.commands, input); !run.lost {
			return run.out.text(), run.acted || !input.Known() || run.quiet
		}
	}
	if call.runs {
		call.s.obscureMentioned(call.c, input.String())
	}
	return line(call.c.derived(input.TrimSpace())), true
}

func (call sedCall) print(files []Arg) Status {
	input, status := call.s.inputLines(call.c, files)
	result, _ := call.edit(input)
	if call.followed && result.Known() && result.String() != input.String() && !call.o.Has("n") &&
		!onlyShows(call.source.String()) {
		call.s.noteUnsaved(call.c, files)
	}
	if len(files) == 0 && (!call.followed || hasSedCommand(call.commands, "q")) {
		call.s.readSome(call.c, input)
	}
	call.c.Print(result)
	if status.Failed() {
		call.s.inexact = slices.ContainsFunc(files, func(file Arg) bool { return call.s.m.FS.isDir(call.s.abs(file.String())) })
		return misuse
	}
	return status
}

func (call sedCall) inPlace(file Arg, name string) Status {
	s, c := call.s, call.c
	for _, other := range s.candidates(file) {
		if n := s.m.FS.inode(other); n.Written() && n.link == "" && s.m.spendOn(n.content.text()) {
			if result, _ := call.edit(n.content.text()); result.String() != n.content.text().String() {
				s.perhaps(func() { s.m.FS.Write(other, result, c.At) })
			}
		}
	}
	if file.Loose && file.Known() { // any number of unknown files
		return Assumed
	}
	input, ok := s.readFile(file.Text, c.Name)
	if !ok || file.String() == "-" || strings.HasPrefix(name, "/dev/") {
		s.inexact = !s.m.FS.absent(name)
		return misuse
	}
	before := s.m.FS.Stat(name)
	if call.o.Has("follow-symlinks") {
		name = before.Path
	}
	result, acted := call.edit(input)
	if !acted {
		s.report(Event{Kind: EditMissed, At: c.At, Name: c.Name, Path: name, Detail: call.source.String()})
	}
	entry := s.m.FS.inode(s.m.FS.entry(name))
	backup := name + call.o.ValueOr("", "i")
	if backup != name && (entry.link != "" || entry.twins != nil || before.Exists != Yes && before.Written()) {
		s.mayHarm(c, backup, rewrites)
	} else if backup != name {
		s.m.FS.detach(backup)
		s.m.FS.Write(backup, input, c.At)
		s.m.FS.Chmod(backup, before.Mode)
	}
	// sed writes a new file, which takes the place of a link.
	if s.m.FS.detach(name); acted && s.m.spendOn(result) {
		s.m.FS.Write(name, result, c.At)
	}
	if before.Exists == Maybe && entry.isKnown() {
		s.m.FS.amend(s.m.FS.resolve(name), func(n *inode) { n.Exists = Maybe })
	}
	return sure(before.Exists)
}
