package shell

import (
	"slices"
	"strconv"

	"mvdan.cc/sh/v3/syntax"

	"github.com/nodeboot/nodeboot/internal/text"
)

func (s *Shell) andOr(cmd *syntax.BinaryCmd) {
	guard := And
	if cmd.Op == syntax.OrStmt {
		guard = Or
	}
	s.condition(guard, cmd.X)
	right := func() { within(&s.around.Under, guard, func() { s.stmt(cmd.Y) }) }
	nothing := func() {}
	switch {
	case cmd.Op == syntax.OrStmt:
		s.decide(nothing, right, true)
	case s.status == Assumed:
		s.status = Success
		if right(); s.live() && s.status == Success {
			s.status = Assumed
		}
	default:
		s.decide(right, nothing, false)
	}
}

func (s *Shell) ifClause(cmd *syntax.IfClause) {
	if cmd == nil {
		s.status = Success
		return
	}
	if !s.m.enter() {
		return
	}
	defer s.m.leave()
	if len(cmd.Cond) == 0 {
		s.stmts(cmd.Then)
		return
	}
	s.condition(If, cmd.Cond...)
	within(&s.around.Under, If, func() {
		s.decide(func() { s.stmts(cmd.Then) }, func() { s.ifClause(cmd.Else) }, cmd.Else != nil && exits(cmd.Else.Then))
	})
}

// exits guesses that statements are a failure path. Following that first lets the other way be certain.
func exits(list []*syntax.Stmt) bool {
	return len(list) > 0 && isCallOf(list[len(list)-1].Cmd, "exit", "die", "fail", "fatal")
}

// caseItems is resumed after ;;&, and then keeps the status if no further pattern matches.
func (s *Shell) caseItems(subject text.Text, items []*syntax.CaseItem, resumed bool) {
	var ways []func()
	matched := No
	for i := 0; i < len(items) && matched != Yes && s.live(); i++ {
		matched = No
		for _, pattern := range items[i].Patterns {
			if matched != Yes {
				matched = matched.or(s.matchWord(pattern, subject.String(), s.option(extglob)))
			}
		}
		if matched == No {
			continue
		}
		rest := items[i:]
		ways = append(ways, func() {
			for s.stmts(rest[0].Stmts); len(rest) > 1 && rest[0].Op == syntax.Fallthrough && s.live(); s.stmts(rest[0].Stmts) {
				rest = rest[1:]
			}
			if len(rest) > 1 && rest[0].Op == syntax.Resume && s.m.enter() {
				s.caseItems(subject, rest[1:], true)
				s.m.leave()
			}
		})
	}
	switch {
	case matched == Yes:
	case resumed:
		ways = append(ways, func() {})
	default:
		ways = append(ways, func() { s.status = Success })
	}
	if s.live() {
		within(&s.around.Under, Case, func() { s.fork(ways...) })
	}
}

func arriveAtCaller(f *flow) {
	if f.jump == returning {
		*f = flow{}
	}
}

// arriveAtLoop ends a jump of the given kind that is meant for this loop.
func arriveAtLoop(kind jump) func(*flow) {
	return func(f *flow) {
		switch {
		case f.jump == kind && f.levels == 1:
			*f = flow{}
		case kind == breaking && (f.jump == breaking || f.jump == continuing):
			f.levels--
		}
	}
}

// round runs one round of a loop, to where continue leads.
func (s *Shell) round(body func()) {
	mark := len(s.pending)
	s.loops++
	body()
	s.loops--
	s.land(mark, arriveAtLoop(continuing))
}

func (s *Shell) whileClause(cmd *syntax.WhileClause) {
	probe, file := s.waitsFor(cmd)
	defer override(&s.awaited, probe)()
	if file != "" {
		s.report(Event{Kind: AwaitedFile, At: s.script.origin(cmd), Path: file})
	}
	s.loop(cmd, isConstant(cmd), slices.Concat(cmd.Cond, cmd.Do), func() Status {
		s.condition(While, cmd.Cond...)
		if cmd.Until {
			return not(s.status)
		}
		return s.status
	}, func() { within(&s.around.Under, While, func() { s.stmts(cmd.Do) }) }, func() {})
}

// loop runs body, and then next, while the test succeeds.
func (s *Shell) loop(cmd syntax.Command, endless bool, stmts []*syntax.Stmt, test func() Status, body, next func()) {
	at, r, counted := s.script.origin(cmd), s.repeat(), !endless
	hasNoExit := endless && len(s.exitsOf(stmts...)) == 0
	defer override(&s.waiting, s.waiting || s.sleeps(stmts...))()
	round := func() {
		status, vague := s.status, s.vague
		if r.rounds == 0 {
			status = Success
		}
		leave := func() { s.status, s.vague, s.flow = status, vague, flow{jump: breaking, levels: 1} }
		s.round(func() {
			switch again := test(); {
			case !s.live():
			case again == Success:
				body()
			case again.Failed():
				leave()
			default:
				counted = false
				s.fork(body, leave)
			}
		})
		if s.live() {
			next()
		}
	}
	worthAnotherRound := func() bool { return r.rounds == 0 || !hasNoExit && (counted || !r.mayHaveEnded()) }
	settled := false
	for s.live() && s.m.step() && !settled && r.affordable() && worthAnotherRound() {
		before := s.snapshot()
		if r.rounds == 0 {
			before.status = Success
		}
		r.once(round)
		settled = s.live() && s.unchangedSince(before)
	}
	if hasNoExit && !s.errexit && s.live() {
		s.report(Event{Kind: EndlessLoop, At: at})
	}
	if !settled {
		r.rounds++
		r.sumUp(round)
	}
	if s.live() && !r.mayHaveEnded() && !hasNoExit && s.forgetWatched(round) {
		r.sumUp(round)
	}
	if s.live() && !r.mayHaveEnded() && s.m.background == 0 {
		const why = "the loop does not seem to end"
		s.report(Event{Kind: GaveUp, At: at, Detail: why})
		s.exit(Unfollowed, Unknown, at, why)
	}
	r.end(true)
}

func (s *Shell) forClause(cmd *syntax.ForClause) {
	switch loop := cmd.Loop.(type) {
	case *syntax.CStyleLoop:
		step := func(expr syntax.ArithmExpr) number {
			n := s.arithm(expr)
			if n.fault != "" {
				s.stopFollowing("the arithmetic of this loop fails")
			}
			return n
		}
		step(loop.Init)
		s.loop(cmd, loop.Cond == nil, cmd.Do, func() Status {
			if loop.Cond == nil {
				return Success
			}
			return step(loop.Cond).truth().status()
		}, func() { s.stmts(cmd.Do) }, func() { step(loop.Post) })
	case *syntax.WordIter:
		words := s.params
		if loop.InPos.IsValid() {
			words = s.fields(loop.Items...)
		}
		words = pluck(words, func(word Arg) Arg { return word.widened().unmatched() })
		if v := s.vars.get(loop.Name.Value); cmd.Select || v != nil && (v.nameref || v.readonly) {
			s.stopFollowing("this kind of loop is not modelled")
		}
		s.forEach(loop.Name.Value, words, cmd.Do)
	}
}

func (s *Shell) forEach(name string, words []Arg, body []*syntax.Stmt) {
	r := s.repeat()
	defer override(&s.waiting, s.waiting || s.sleeps(body...))()
	round := func(value text.Text) func() {
		return func() { s.Set(name, value); s.round(func() { s.stmts(body) }) }
	}
	if !slices.ContainsFunc(words, func(word Arg) bool { return !word.Loose }) {
		s.conclude(Success)
	}
	for i := 0; i < len(words) && s.live(); i++ {
		switch word, last := words[i], len(words)-1; {
		case i < last && !r.affordable(): // The last round may be the one that gives up, so it is followed by itself.
			r.sumUp(round(s.m.fresh(text.Hole(word.Origin(), "$"+name))))
			i = last - 1
		case word.Loose:
			r.sumUp(round(word.Text))
		default:
			r.once(round(word.Text))
		}
	}
	r.end(false)
}

func itoa(at text.Origin, n int) text.Text { return text.At(at, strconv.Itoa(n)) }
