package shell

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/nodeboot/nodeboot/internal/text"
)

var binDirs = []string{"/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"}

// IsShell reports whether a command is bash, sh or dash.
func IsShell(command string) bool { return text.OneOf(path.Base(command), "bash sh dash") }

// shifted is the call of the command that words spell.
func (c *Call) shifted(words []Arg) *Call {
	next := *c
	next.spelling, next.builtin = "", false
	next.command, next.Args, next.Name, next.Path = words[0], words[1:], path.Base(words[0].String()), ""
	if strings.Contains(words[0].String(), "/") {
		next.Path = c.Abs(words[0].String())
	}
	return &next
}

// expandCall expands the words of a simple command. The command word is still among the Args.
func (s *Shell) expandCall(expr *syntax.CallExpr) *Call {
	s.unset, s.captured = nil, ending{}
	c := &Call{Source: s.script.span(expr), At: s.script.origin(expr), sh: s}
	c.Args = s.fields(expr.Args...)
	s.unset = nil
	return c
}

func (s *Shell) simple(c *Call, expr *syntax.CallExpr) {
	if len(c.Args) == 0 {
		defer override(&s.assigning, true)()
		for _, assign := range expr.Assigns {
			if a := s.expandAssignment(assign); !s.assign(a) {
				s.refuse(a.source, readOnly)
			}
		}
		s.inexact = s.captured.vague
		s.conclude(s.captured.status)
		return
	}
	if name := s.spacedAssignment(c, expr); name != "" {
		s.report(Event{Kind: SpacedAssignment, At: c.At, Name: name})
		s.conclude(NotFound)
		return
	}
	if len(expr.Assigns) > 0 {
		// POSIX has them outlast some builtins.
		defer s.assignFor(expr.Assigns)(s.option(posix|dash) == Yes && text.OneOf(c.Args[0].String(), specialBuiltins))
	}
	if !s.live() || !s.m.spend(2*itemCost) {
		return
	}
	c = c.shifted(c.Args)
	c.Branch, c.Structure = s.m.FS.branch, s.structure()
	c.Awaited = s.awaited == syntax.Command(expr)
	c.ErrExit = s.errexit && !c.Tested() && !c.Background
	name := c.command.String()
	if s.option(expandAliases) != No && slices.Contains(s.aliases, expr.Args[0].Lit()) {
		s.stopFollowing("aliases are not modelled")
		return
	}
	if s.funcs.get(name) != nil {
		s.statement.note(&s.statement.FunctionsCalled, name)
		s.callFunction(s.funcs.get(name), c)
		return
	}
	if startsWith(expr.Args[0], "-") {
		cause, why := s.script.brokenLine(s.script.offset(expr.Pos()))
		s.report(Event{Kind: LostContinuation, At: c.At, Cause: cause, Name: c.command.String(), Detail: why})
		s.conclude(NotFound)
		return
	}
	if isTight(c, expr) {
		s.report(Event{Kind: TightBracket, At: c.At})
		s.conclude(misuse)
		return
	}
	s.erred = false
	if s.conclude(s.complaining(c)); s.status.Failed() && c.builtin && s.isSpecialFailure(name) {
		s.failSpecially(expr)
	}
}

// isSpecialFailure reports whether a builtin that has just failed did so in a way that ends a POSIX shell.
func (s *Shell) isSpecialFailure(builtin string) bool {
	return s.erred && text.OneOf(builtin, ". source eval") || builtin == "set" || builtin == "shift" && s.option(dash) == Yes
}

// complaining is dispatch, with what a command that may fail prints as its errors.
func (s *Shell) complaining(c *Call) Status {
	s.inexact = false
	status := s.dispatch(c)
	answers := c.builtin && status <= Failure && text.OneOf(c.Name, "false test [ read eval exit return wait let")
	if status != Success && !answers {
		s.complain()
	}
	return status
}

// dispatch runs a builtin or a program.
func (s *Shell) dispatch(c *Call) Status {
	name := c.command.String()
	builtin := builtins[name]
	if name == "kill" {
		return s.kill(c)
	}
	if builtin == nil {
		return s.program(c)
	}
	c.builtin = true
	s.statement.note(&s.statement.Builtins, name)
	if !s.m.enter() {
		return Unknown
	}
	defer s.m.leave()
	return builtin(s, c)
}

// standard reports whether the command is one that is found by its name alone.
func (c *Call) standard() bool {
	return c.Interpreter == "" && !c.Sourced && (c.Path == "" || slices.Contains(binDirs, parent(c.Path)))
}

// locate searches the PATH for a handler or a known file.
func (s *Shell) locate(c *Call) {
	if c.Path != "" {
		return
	}
	directories := binDirs
	if value, ok := s.Get("PATH"); ok && s.m.spend(16*value.Len()) {
		directories = slices.Concat(strings.Split(value.String(), ":"), directories)
	}
	for _, directory := range directories {
		name := directory + "/" + c.Name
		if n := s.m.FS.nodes.get(name); s.m.Handlers[name] != nil || n != nil && n.Exists != No && !n.Mode.IsDir() {
			c.Path = name
			return
		}
	}
}

func (s *Shell) program(c *Call) Status {
	if !s.m.step() || !s.m.enter() {
		return Unknown
	}
	defer s.m.leave()
	if c.standard() {
		if status, ok := s.wrapper(c); ok {
			return status
		}
	}
	s.locate(c)
	for _, st := range s.m.statements {
		st.Commands = append(st.Commands, c)
	}
	if s.m.OnCall != nil {
		s.m.OnCall(c)
	}
	var handler Handler
	if c.Path != "" {
		handler = s.m.Handlers[c.Path]
		if handler == nil {
			handler = s.m.Handlers[s.m.FS.resolve(c.Path)]
		}
	}
	if handler == nil && c.standard() {
		handler = s.m.Handlers[c.Name]
	}
	if handler == nil {
		handler = s.byDefault
	}
	c.Status = handler(c)
	return c.Status
}

// written reports whether a path is a file with some known content.
func (s *Shell) written(name string) bool {
	if name == "" {
		return false
	}
	file := s.m.FS.Stat(name)
	return s.m.spendOn(file.Content) && file.Exists != No && !file.Mode.IsDir() && !opaque(file.Content)
}

// opaque reports whether nothing of a file's content is known.
func opaque(t text.Text) bool { return text.IsHole(strings.TrimSpace(t.String())) }

func (s *Shell) byDefault(c *Call) Status {
	if tool := tools[c.Name]; tool != nil && c.standard() {
		return tool(s, c)
	}
	word := c.command.String()
	impossible := c.command.Known() && (word == "" || strings.ContainsAny(word, "\r\n =") || word[0] == '-')
	if c.Path != "" && s.m.FS.absent(c.Path) || c.Path == "" && impossible || c.IsCommandLine() {
		s.report(Event{Kind: CommandNotFound, At: c.At, Name: cmp.Or(c.Path, word), Path: c.Path, Detail: word})
		if s.erred = c.Sourced; c.Sourced {
			return Failure
		}
		return NotFound
	}
	if !s.written(c.Path) {
		s.tainted = s.tainted || c.Sourced || isUnknownText(c.command.Word)
		return s.unknownCommand(c)
	}
	content, _ := s.m.FS.Read(c.Path)
	if file := s.m.FS.Stat(c.Path); c.Interpreter == "" && !c.Sourced && file.Mode&0o111 == 0 && file.At.IsUser() {
		const notExecutable = 126
		s.report(Event{Kind: NotExecutable, At: c.At, Name: c.Path, Path: c.Path})
		return notExecutable
	}
	if handler := s.m.standIn(content.String()); handler != nil {
		return handler(c)
	}
	if c.Sourced {
		return s.sourceText(content, c.Args)
	}
	first, _, _ := strings.Cut(content.String(), "\n")
	interpreter, named := strings.CutPrefix(first, "#!")
	if named && c.Interpreter == "" && !slices.ContainsFunc(strings.Fields(interpreter), IsShell) {
		s.obscureMentioned(c, content.String())
		return s.unknownCommand(c)
	}
	return c.child(content, c.command.String(), c.Args)
}

// child follows a script as a process that has the call's streams, environment and directory.
func (c *Call) child(script text.Text, name string, args []Arg) Status {
	s := c.sh
	p := Process{Path: name, Args: Texts(args), Env: s.env(), Dir: s.cwd}
	child := s.m.newShell(p)
	for i, arg := range args {
		child.params[i].Loose = arg.many()
	}
	child.descriptors, child.around, child.tainted = s.descriptors, c.Structure, s.tainted || p.Env["BASH_ENV"].Len() > 0
	child.around.TestedBy, child.around.Awaited = 0, false
	if _, ok := p.Env["SHELLOPTS"]; ok {
		child.errexit, child.nounset = s.errexit, s.nounset
		child.options.take(s.options)
	}
	for name, f := range s.funcs.now {
		if s.m.spend(8) && f != nil && f.exported {
			child.funcs.set(name, f)
		}
	}
	if c.Interpreter != "" { // The #! line is then only a comment.
		child.start(c.Interpreter, c.options)
	} else {
		child.startByShebang(script)
	}
	child.follow(script, p)
	result := child.end(0)
	if s.inexact = child.vague; result.Stop == Unfollowed {
		c.Print(line(c.Hole()))
		s.obscureMentioned(c, script.String())
		return Assumed
	}
	return result.Status
}

func (s *Shell) sourceText(content text.Text, args []Arg) Status {
	mark := len(s.pending)
	if len(args) > 0 {
		outer := s.params
		s.params = args
		defer func() {
			if s.m.startMerge(); slices.Equal(pluck(s.params, Arg.String), pluck(args, Arg.String)) {
				s.params = outer
			} else { // What set gives them may last.
				s.mergeParams(outer)
			}
		}()
	}
	s.returns++
	s.inline(content)
	s.returns--
	s.land(mark, arriveAtCaller)
	s.runTrap(&s.returnTrap)
	return s.passOn()
}

// inline follows text in this shell. If it cannot be read, the script goes on with any variable possibly set.
func (s *Shell) inline(content text.Text) {
	if !Mentions(content.String(), "") {
		s.status = Success
	}
	if s.follow(content, Process{}); s.flow.result.Stop == Unfollowed && !s.flow.unmodelled {
		s.flow, s.status, s.tainted = flow{}, Assumed, true
	}
}

func (m *Machine) standIn(script string) Handler {
	if m.Known == nil {
		return nil
	}
	return m.Known(script)
}
