package shell

import (
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/nodeboot/nodeboot/internal/text"
)

func (s *Shell) subshell(body func()) Result {
	saved, mark := *s, len(s.pending)
	s.vars.begin()
	s.funcs.begin()
	s.mayFail, s.maySucceed, s.inSubshell, s.substituting = false, false, true, false
	s.exitTrap, s.outerLoops, s.loops, s.beforeTrap = nil, s.outerLoops || s.loops > 0, 0, nil
	s.forked, s.inTest = false, false
	s.hideTraps()
	body()
	result := s.end(mark)
	s.vars.rollback()
	s.funcs.rollback()
	if saved.flow.jump == onward {
		saved.ending = ending{result.Status, s.vague}
		if s.flow.unmodelled {
			saved.flow = s.flow
		}
	}
	saved.vars, saved.funcs = s.vars, s.funcs
	*s = saved
	return result
}

// capture runs body in a subshell, and returns what it prints.
func (s *Shell) capture(body func()) text.Text {
	out := s.m.newPipe(text.Text{})
	out.captured = true
	if result := s.subshell(func() { s.fds[1] = out; body() }); result.Stop == Unfollowed {
		s.write(out, text.Hole(result.At, "output that could not be followed"))
	}
	printed := s.m.drain(out)
	s.m.pipes.set(out.pipe, nil)
	return printed
}

// feed is what a command gives to another that runs at the same time.
type feed struct {
	printed text.Text
	writes  int
	inputs  *[]string // the files that it read, if any
}

func (s *Shell) captureFeed(body func()) (f feed) {
	var inputs []string
	outer := s.m.inputs
	defer override(&s.m.inputs, &inputs)()
	f.printed = s.capture(func() {
		put(&s.m.writes, s.fds[1].pipe, &f.writes)
		defer delete(s.m.writes, s.fds[1].pipe)
		body()
	})
	if len(inputs) > 0 && s.m.spend(len(inputs)) {
		if f.inputs = &inputs; outer != nil {
			*outer = append(*outer, inputs...)
		}
	}
	return f
}

// consume runs the last part of a pipeline. It reports whether that may stop reading while there is more to be written.
func (s *Shell) consume(f feed, stmt *syntax.Stmt) (early bool) {
	defer s.restoreDescriptors(s.descriptors, []*syntax.Redirect{{Op: syntax.RdrIn}}, len(s.pending))
	from := s.m.newPipe(f.printed)
	if !s.runsProgram(stmt) { // The script's own commands may write a file between two reads.
		from.inputs, from.opened = f.inputs, s.m.FS.Now()
	}
	s.fds[0] = from
	if s.member(stmt); f.writes < 2 {
		return false
	}
	left := s.m.pipes.get(from.pipe).unread().String()
	return left != "" && left != f.printed.String()
}

func (s *Shell) pipeline(cmd *syntax.BinaryCmd) {
	before := s.ending
	fed := s.captureFeed(func() {
		// The second part is there so that Call.ErrExit is true to the pipeline.
		s.errexit = s.errexit && (s.option(pipefail) == Yes || !s.runsProgram(cmd.X))
		if cmd.Op == syntax.PipeAll {
			s.fds[2] = s.fds[1]
		}
		defer override(&s.piping, true)()
		s.member(cmd.X)
	})
	left := s.ending
	if !s.live() {
		return
	}
	s.ending = before
	inPlace := func() {
		if s.consume(fed, cmd.Y) { // SIGPIPE may end the writer.
			left = ending{mergeStatus(left.status, Failure), true}
		}
	}
	apart := func() { s.subshell(inPlace) }
	switch s.option(lastpipe).and(s.option(monitor).not()).and(answer(!s.piping)) {
	case Yes:
		inPlace()
	case No:
		apart()
	case Maybe:
		s.fork(inPlace, apart)
	}
	switch fails := s.option(pipefail); {
	case fails == No || !s.live() || s.status.Failed() || left.status == Success:
	case fails == Maybe:
		s.status = mergeStatus(s.status, left.status)
	case left.status.Failed():
		s.ending = ending{left.status, left.vague || s.status != Success}
	default:
		s.status = min(s.status, left.status)
	}
}

// member runs one part of a pipeline. The ERR trap and set -e look at the whole, and not at a simple command in it.
func (s *Shell) member(stmt *syntax.Stmt) {
	inner, pipes := stmt.Cmd.(*syntax.BinaryCmd)
	defer override(&s.piping, s.piping && pipes && (inner.Op == syntax.Pipe || inner.Op == syntax.PipeAll))()
	defer override(&s.unchecked, stmt)()
	s.stmt(stmt)
}

// runsProgram reports whether a statement is a simple command that runs none of the script's own.
func (s *Shell) runsProgram(stmt *syntax.Stmt) bool {
	words := literalWords(stmt.Cmd)
	return len(words) > 0 && s.funcs.get(words[0]) == nil && !text.OneOf(words[0], "eval source .")
}

func (s *Shell) substitute(sub *syntax.CmdSubst) text.Text {
	if sub.TempFile || sub.ReplyVar {
		s.stopFollowing("this kind of substitution is not modelled")
	}
	failureEnds := s.errexit && !s.around.Tested() && s.assigning
	printed := s.capture(func() {
		s.errexit = s.errexit && s.option(inheritErrexit) == Yes
		s.substituting, s.failureEnds, s.assigning = true, failureEnds, false
		if len(sub.Stmts) == 1 && sub.Stmts[0].Cmd == nil && len(sub.Stmts[0].Redirs) == 1 {
			if r := sub.Stmts[0].Redirs[0]; r.Op == syntax.RdrIn && r.N == nil { // $(<file)
				s.conclude(s.redirectAll(sub.Stmts[0]))
				s.decide(func() { s.print(s.readAll()) }, func() {}, false)
				return
			}
		}
		s.stmts(sub.Stmts)
	})
	s.captured = s.ending
	if printed.Len() == 0 {
		return text.At(s.script.origin(sub), "")
	}
	printed = withoutPresumedBreaks(printed.ReplaceAll(hidden, ""))
	return printed.Slice(0, len(strings.TrimRight(printed.String(), "\n")))
}

// withoutPresumedBreaks is for output that becomes a word, where a line break may change what a program reads.
func withoutPresumedBreaks(t text.Text) text.Text {
	if t.Known() {
		return t
	}
	var b text.Builder
	var breaks []text.Text // after known text; they count only if more of that follows
	var unknown []text.Text
	for l := range t.Lines() {
		content := chomp(l)
		switch end := content.Len(); {
		case end == 0:
			breaks, unknown = append(breaks, l), append(unknown, l)
		case presumesBreak(l):
			breaks, unknown = append(breaks, content), append(unknown, content)
		default:
			b.Add(slices.Concat(breaks, []text.Text{content})...)
			breaks, unknown = []text.Text{l.From(end)}, nil
		}
	}
	b.Add(slices.DeleteFunc(unknown, func(part text.Text) bool { return part.Known() })...)
	return b.Text()
}

func (s *Shell) processSubstitution(sub *syntax.ProcSubst) text.Text {
	at, before := s.script.origin(sub), s.ending
	name := "/dev/fd/" + strconv.Itoa(firstPiped+s.m.next())
	fed := s.captureFeed(func() {
		if sub.Op == syntax.CmdOut {
			s.fds[0] = s.m.newPipe(line(text.Hole(at, "the script's output")))
		}
		s.stmts(sub.Stmts)
	})
	if s.lastJob = s.m.fresh(text.Hole(at, "$!")); s.live() {
		s.ending = before
	}
	if sub.Op == syntax.CmdOut && fed.printed.Len() > 0 {
		s.printUnknown("what " + s.script.span(sub).String() + " prints")
	}
	put(&s.m.piped, name, fed.printed)
	put(&s.m.pipedFrom, name, fed.inputs)
	return text.At(at, name)
}

// firstPiped is beyond the descriptors that scripts choose for themselves.
const firstPiped = 1000
