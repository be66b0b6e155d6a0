package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/nodeboot/nodeboot/internal/text"
)

// Eval follows script in this shell, as source does. After a Result that is not Finished the shell has ended.
func (s *Shell) Eval(script text.Text) Result {
	mark := len(s.pending)
	s.returns++
	s.follow(script, Process{})
	s.returns--
	s.finish(mark, returning)
	return s.result()
}

// finish merges in all that is pending, where a process or sourced text ends. Jumps up to reach end here.
func (s *Shell) finish(mark int, reach jump) {
	merging := len(s.pending) > mark
	outcomes := s.collect(mark)
	if merging && slices.ContainsFunc(outcomes, s.matters) {
		outcomes = s.leaveAside(outcomes)
	}
	ending := outcomes[0].flow
	for i, o := range outcomes {
		if o.flow.jump < ending.jump && ending.result.Stop != Unfollowed || o.flow.result.Stop == Unfollowed {
			ending = o.flow
		}
		outcomes[i].flow = flow{}
	}
	if merging {
		s.settle(outcomes, 0)
	}
	s.flow = ending
	if ending.jump <= reach {
		s.flow = flow{}
	}
}

func (s *Shell) result() Result {
	if s.m.spent != "" {
		return Result{Status: Unknown, Stop: Unfollowed, At: s.m.at, What: s.m.spent}
	}
	result := s.flow.result
	result.Status = s.status
	return result
}

func (s *Shell) process(script text.Text, p Process) Result {
	s.startByShebang(script)
	s.follow(script, p)
	return s.end(0)
}

func (s *Shell) startByShebang(script text.Text) {
	if first, _, _ := script.Cut("\n"); strings.HasPrefix(first.String(), "#!") {
		words := first.From(2).Fields()
		if i := slices.IndexFunc(words, func(w text.Text) bool { return IsShell(w.String()) }); i >= 0 {
			s.start(words[i].String(), pluck(words[i+1:], func(w text.Text) Arg { return Arg{Text: w} }))
		}
	}
}

// end closes a process or subshell, and runs its EXIT trap.
func (s *Shell) end(mark int) Result {
	s.finish(mark, abandoning)
	if s.status == Success && s.mayFail {
		s.status = Assumed
	} else if s.status.Failed() && s.maySucceed && s.flow.result.Stop <= Exited {
		s.status = Unknown
	}
	result := s.result()
	if len(s.exitTrap) > 0 && result.Stop != Unfollowed {
		trap := s.exitTrap
		s.flow, s.exitTrap = flow{}, nil
		s.runTrap(&trap)
		s.finish(mark, abandoning)
		if result.Status = s.status; s.flow.result.Stop == Unfollowed {
			result = s.result()
		}
	}
	return result
}

// follow runs a script statement by statement, for the hooks of p.
func (s *Shell) follow(source text.Text, p Process) {
	if s.m.depth == 0 {
		s.m.at = source.Origin()
		s.m.FS.touched = s.m.touched
	}
	if !s.live() || !s.m.enter() {
		return
	}
	defer s.m.leave()
	outer, sc := s.script, s.m.parse(source)
	s.script, sc.firstExit = sc, sc.findFirstExit()
	defer func() { s.script = outer }()
	// Where nobody hears of a Bashism, the script is not followed as if it were bash.
	if s.option(dash) == Yes && p.After == nil {
		if found := sc.firstBashism(sc.stmts); found != nil && found.At.IsUser() {
			s.stopFollowing("sh is dash here, and the script needs bash")
		}
	}
	mark := len(s.pending)
	resume := func() {
		if s.abandoned(mark) {
			s.land(mark, arriveAtNextLine)
		}
	}
	for _, u := range sc.units() {
		if !u.sameLine {
			resume()
		}
		s.unit(u, p)
	}
	resume()
	s.passExits(source.Len())
	if s.live() || s.flow.result.Stop == ErrExit {
		for _, e := range sc.open {
			s.report(e)
		}
	}
	switch {
	case sc.err == "" || !s.live():
	case sc.unsure:
		s.report(Event{Kind: GaveUp, At: sc.errAt, Detail: sc.err})
		s.exit(Unfollowed, Unknown, sc.errAt, sc.err)
	case outer != nil: // source and eval only fail
		s.report(Event{Kind: SyntaxError, At: sc.errAt, Detail: sc.err})
		s.status, s.vague, s.erred = misuse, s.m.since(bash51) != Yes, true
	default:
		s.report(Event{Kind: SyntaxError, At: sc.errAt, Detail: sc.err, Fatal: true})
		status := misuse
		if sc.inTest { // Bash may then keep the status that it had.
			status = mergeStatus(s.status, misuse)
		}
		s.exit(Unparsable, status, sc.errAt, sc.err)
	}
	if sc.err != "" && p.Skipped != nil {
		if rest := sc.unparsed(); rest.Len() > 0 {
			p.Skipped(&Statement{Source: rest, At: rest.Origin(), Outline: Outline{Compound: true}})
		}
	}
}

// abandoned reports whether any way since mark has dropped its top-level command.
func (s *Shell) abandoned(mark int) bool {
	drops := func(o *outcome) bool { return o.flow.jump == abandoning }
	return s.flow.jump == abandoning ||
		slices.ContainsFunc(s.pending[mark:], func(p pending) bool { return slices.ContainsFunc(p.outcomes, drops) })
}

func arriveAtNextLine(f *flow) {
	if f.jump == abandoning {
		*f = flow{}
	}
}

// passExits notes that the script has come as far as an offset.
func (s *Shell) passExits(offset int) {
	s.around.AfterPossibleExit = s.around.AfterPossibleExit || s.script.firstExit < offset
}

// misuse is the status that bash gives for bad syntax.
const misuse Status = 2

func (s *Shell) unit(u unit, p Process) {
	if p.Before == nil && p.After == nil && p.Skipped == nil {
		s.stmts(u.stmts)
		return
	}
	st := &Statement{Source: u.source, At: u.source.Origin()}
	st.Outline = Outline{Comments: u.comments, ErrExit: s.errexit, Syntax: u.stmts}
	st.Compound = len(u.stmts) > 1 || !isSimple(u.stmts[0])
	if s.option(dash) == Yes {
		st.Bashism = s.script.firstBashism(u.stmts)
	}
	if !s.live() {
		if p.Skipped != nil {
			p.Skipped(st)
		}
		return
	}
	if p.Before != nil {
		p.Before(st)
	}
	defer override(&s.statement, st)()
	s.m.statements = append(s.m.statements, st)
	s.stmts(u.stmts)
	s.m.statements = s.m.statements[:len(s.m.statements)-1]
	if p.After != nil {
		p.After(st)
	}
}

func isSimple(stmt *syntax.Stmt) bool {
	switch stmt.Cmd.(type) {
	case nil, *syntax.CallExpr, *syntax.DeclClause:
		return true
	}
	return false
}

func (m *Machine) touched(file string, written bool) {
	if m.watched != nil && !written {
		m.watched[file] = true
	}
	for _, st := range m.statements {
		if touch := (Touch{m.innermost, file, written}); touch.At.IsUser() && !st.touched[touch] {
			put(&st.touched, touch, true)
			st.Touches = append(st.Touches, touch)
		}
		if written {
			st.note(&st.FilesWritten, file)
		} else {
			st.note(&st.FilesRead, file)
		}
	}
}

func (s *Shell) stmts(list []*syntax.Stmt) {
	if len(list) == 0 {
		s.status = Success
	}
	for _, stmt := range list {
		if !s.live() {
			return
		}
		s.stmt(stmt)
	}
}

// condition runs statements whose failure does not trip set -e.
func (s *Shell) condition(by Guard, list ...*syntax.Stmt) {
	within(&s.around.TestedBy, by, func() { s.stmts(list) })
}

func (s *Shell) stmt(stmt *syntax.Stmt) {
	if !s.live() || !s.m.step() || !s.m.enter() {
		return
	}
	defer s.m.leave()
	s.m.at = s.script.origin(stmt)
	defer override(&s.m.innermost, s.m.at)()
	s.passExits(s.script.offset(stmt.Pos()))
	switch {
	case stmt.Background:
		s.startJob(stmt)
	case stmt.Negated:
		within(&s.around.TestedBy, Not, func() { s.redirected(stmt) })
		if s.live() {
			s.status, s.vague = not(s.status), false
		}
	default:
		checked := s.redirected(stmt) && !s.around.Tested() && s.live() && s.unchecked != stmt
		switch {
		case checked && s.status.Failed():
			s.failed(stmt)
		case checked && s.status == Unknown && len(s.errTrap) > 0:
			s.decide(func() {}, func() { s.failed(stmt) }, true)
		case checked && s.status == Unknown && s.errexit:
			s.mayFail = true
		}
	}
}

func not(status Status) Status {
	switch {
	case status == Success:
		return Failure
	case status.Failed():
		return Success
	}
	return Unknown
}

func (s *Shell) failed(stmt *syntax.Stmt) {
	if s.runTrap(&s.errTrap); s.errexit {
		what, _, _ := strings.Cut(s.script.span(stmt).String(), "\n")
		s.exit(ErrExit, s.status, s.script.origin(stmt), strings.TrimRight(what, " \\;"))
	}
}

// redirected runs a statement's command, and reports whether set -e looks at its status.
func (s *Shell) redirected(stmt *syntax.Stmt) (checked bool) {
	call, simple := stmt.Cmd.(*syntax.CallExpr)
	var c *Call
	if simple { // words are expanded before any file is opened
		c = s.expandCall(call)
	}
	command := func() {
		if simple {
			s.simple(c, call)
		}
		checked = call != nil || s.compound(stmt.Cmd)
	}
	s.trace(stmt.Cmd)
	if len(stmt.Redirs) > 0 {
		if !simple || !c.keepsRedirections() {
			defer s.restoreDescriptors(s.descriptors, stmt.Redirs, len(s.pending))
		}
		if simple && len(c.Args) == 0 { // With no command, the variables are set first.
			s.simple(c, call)
			simple = false
		}
		if status := s.redirectFor(c, stmt); status.Failed() {
			return isSimple(stmt) || s.m.since(bash51) == Yes
		} else if status == Unknown {
			s.fork(command, func() { s.conclude(Unknown) })
			return checked
		}
	}
	command()
	return checked
}

func (s *Shell) compound(cmd syntax.Command) (checked bool) {
	switch cmd := cmd.(type) {
	case *syntax.Block:
		s.stmts(cmd.Stmts)
	case *syntax.Subshell:
		s.subshell(func() { s.stmts(cmd.Stmts) })
		return true
	case *syntax.BinaryCmd:
		if cmd.Op == syntax.Pipe || cmd.Op == syntax.PipeAll {
			s.pipeline(cmd)
			return true
		}
		s.andOr(cmd)
	case *syntax.IfClause:
		s.ifClause(cmd)
	case *syntax.CaseClause:
		s.caseItems(s.word(cmd.Word), cmd.Items, false)
	case *syntax.WhileClause:
		s.whileClause(cmd)
	case *syntax.ForClause:
		s.forClause(cmd)
	case *syntax.FuncDecl:
		s.status = Success
		if cmd.Name != nil {
			old := s.funcs.get(cmd.Name.Value)
			s.funcs.set(cmd.Name.Value, &function{body: cmd.Body, script: s.script, exported: old != nil && old.exported})
			s.statement.note(&s.statement.FunctionsDefined, cmd.Name.Value)
		}
	case *syntax.DeclClause:
		status := s.declClause(cmd)
		if s.conclude(status); status != Success {
			s.complain()
		}
		return true
	case *syntax.TestClause:
		s.conclude(s.testClause(cmd.X))
		return true
	case *syntax.ArithmCmd:
		s.conclude(s.arithm(cmd.X).truth().status())
		return true
	case *syntax.LetClause:
		s.conclude(s.let(&Call{Args: pluck(cmd.Exprs, func(expr syntax.ArithmExpr) Arg { return Arg{Text: s.spelled(expr)} })}))
		return true
	case *syntax.TimeClause:
		if cmd.Stmt != nil {
			s.stmt(cmd.Stmt)
		}
		s.complain()
	case nil:
		s.status = Success
	default:
		s.stopFollowing("this kind of command is not modelled")
	}
	return false
}

// conclude sets the status of a command, unless the command has left with another.
func (s *Shell) conclude(status Status) {
	if s.flow.jump == onward {
		s.status, s.vague = status, s.inexact
	}
	s.inexact = false
}
