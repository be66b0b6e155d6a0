package shell

import (
	"maps"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/text"
)

// jump is a way of leaving a statement. The further it goes, the greater it is.
type jump uint8

const (
	onward jump = iota
	continuing
	breaking
	returning
	abandoning // an expansion failed: bash drops the rest of the top-level line
	exiting
)

type flow struct {
	jump   jump
	levels int    // of loops
	result Result // of exiting
	// unmodelled is set where known text does what the reader has no model of, so that no caller can go on either.
	unmodelled bool
}

func (s *Shell) live() bool { return s.flow.jump == onward && s.m.spent == "" }

func (s *Shell) exit(stop Stop, status Status, at text.Origin, what string) {
	if s.flow.jump == onward {
		s.status = status
		s.flow = flow{jump: exiting, result: Result{Stop: stop, At: at, What: what}}
	}
}

// stopFollowing ends the reading of this process, and says why.
func (s *Shell) stopFollowing(why string) {
	if s.live() {
		s.report(Event{Kind: GaveUp, At: s.m.innermost, Detail: why})
		s.exit(Unfollowed, Unknown, s.m.innermost, why)
		s.flow.unmodelled = true
	}
}

// abandon is what bash does when an expansion or an assignment fails: it drops the rest of the top-level command.
func (s *Shell) abandon(at text.Origin, what string) {
	switch {
	case !s.live():
	case s.option(posix|dash) == Yes:
		s.exit(ErrExit, Failure, at, what)
	default:
		s.status, s.vague, s.flow = Failure, false, flow{jump: abandoning}
	}
}

// refuse reports an expansion or an assignment that bash refuses. Under set -e that ends the script, tested or not.
func (s *Shell) refuse(what text.Text, why string) {
	if s.live() && s.errexit {
		s.report(Event{Kind: Refused, At: what.Origin().Or(s.m.innermost), Name: what.String(), Detail: why})
		s.exit(ErrExit, Failure, s.m.innermost, what.String())
	}
	s.refuseNumber(what, why)
}

// refuseNumber is refuse for arithmetic, which set -e passes over.
func (s *Shell) refuseNumber(what text.Text, why string) {
	if s.live() {
		s.report(Event{Kind: Refused, At: what.Origin().Or(s.m.innermost), Name: what.String(), Detail: why})
		s.abandon(s.m.innermost, what.String())
	}
}

// changes is what a stretch of the script did.
type changes struct {
	files map[string]*inode
	pipes map[string]*pipe
	vars  map[string]*variable
	funcs map[string]*function
}

// outcome is how one way through a branching ended.
type outcome struct {
	changes
	settings
	flow flow
}

// pending holds the ways that jumped ahead (break, return) while the others go on. It keeps a layer of the
// journals open, until the place that they jumped to merges them back in.
type pending struct {
	outcomes []*outcome
	branch   Branch
}

func (s *Shell) begin() {
	s.m.FS.nodes.begin()
	s.m.pipes.begin()
	s.vars.begin()
	s.funcs.begin()
}

// rollback takes back the top layer, and makes it part of each outcome that was reached on top of it.
func (s *Shell) rollback(outcomes []*outcome) {
	under := changes{s.m.FS.nodes.rollback(), s.m.pipes.rollback(), s.vars.rollback(), s.funcs.rollback()}
	for _, o := range outcomes {
		if !s.m.spend(itemCost * (1 + len(under.files) + len(under.pipes) + len(under.vars) + len(under.funcs)) / 2) {
			return
		}
		o.changes = changes{
			overlay(under.files, o.files), overlay(under.pipes, o.pipes), overlay(under.vars, o.vars), overlay(under.funcs, o.funcs),
		}
	}
}

func overlay[V any](under, over map[string]V) map[string]V {
	if len(under) == 0 {
		return over
	}
	both := maps.Clone(under)
	maps.Copy(both, over)
	return both
}

// collect returns the present outcome first, and then those that have been pending since mark.
func (s *Shell) collect(mark int) []*outcome {
	outcomes := []*outcome{{settings: s.settings, flow: s.flow}}
	for len(s.pending) > mark {
		top := s.pending[len(s.pending)-1]
		s.pending = s.pending[:len(s.pending)-1]
		s.rollback(outcomes)
		outcomes, s.m.FS.branch = append(outcomes, top.outcomes...), top.branch
	}
	return outcomes
}

// land is the place that jumps go to. Arrive turns those that end here into going onward.
func (s *Shell) land(mark int, arrive func(*flow)) {
	if len(s.pending) == mark {
		arrive(&s.flow)
		return
	}
	s.arrive(s.collect(mark), arrive)
}

func (s *Shell) arrive(outcomes []*outcome, arrive func(*flow)) {
	for _, o := range outcomes {
		arrive(&o.flow)
	}
	s.settle(outcomes, s.m.next())
}

// fork follows each way of an undecided branching.
func (s *Shell) fork(ways ...func()) {
	id, outer, before := s.m.next(), s.m.FS.branch, s.settings
	var all []*outcome
	for i, way := range ways {
		s.settings, s.flow = before, flow{}
		if !s.m.spend(itemCost * (1 + len(outer))) {
			return
		}
		if i == len(ways)-1 && !slices.ContainsFunc(all, s.matters) {
			s.leaveAside(all)
			way() // the only way on
			return
		}
		mark := len(s.pending)
		s.m.FS.branch = append(slices.Clip(outer), Way{id, i})
		s.begin()
		way()
		outcomes := s.collect(mark)
		s.rollback(outcomes)
		all, s.m.FS.branch = append(all, outcomes...), outer
	}
	s.settle(all, id)
}

// matters reports whether a way is more than a failure path, or a guard such as `[ -f done ] && exit 0`.
func (s *Shell) matters(o *outcome) bool {
	switch {
	case o.flow.jump == returning:
		return !o.status.Failed() || !o.errexit || s.around.Tested()
	case o.flow.jump < abandoning, o.flow.jump == abandoning && !s.inSubshell:
		return true
	case s.substituting && (!o.status.Failed() || !s.failureEnds): // The script goes on with what was printed so far.
		return true
	case o.status.Failed():
		return false
	case o.flow.result.Stop == Unfollowed:
		return true
	}
	for name, n := range o.files {
		if n != nil && !n.Mode.IsDir() && !strings.HasPrefix(name, "/var/log/") && !strings.HasSuffix(name, ".log") {
			return true
		}
	}
	// What a subshell printed before it left is its result.
	return s.fds[1].captured && o.pipes[s.fds[1].pipe] != nil
}

// leaveAside drops the outcomes that do not matter. They still keep the shell's exit status from being certain.
func (s *Shell) leaveAside(outcomes []*outcome) []*outcome {
	return slices.DeleteFunc(outcomes, func(o *outcome) bool {
		if s.matters(o) {
			return false
		}
		s.mayFail, s.maySucceed = s.mayFail || o.status != Success, s.maySucceed || !o.status.Failed()
		return true
	})
}

// settle goes on with what the outcomes that jump the least agree on. The others become pending.
func (s *Shell) settle(outcomes []*outcome, id int) {
	if slices.ContainsFunc(outcomes, s.matters) {
		outcomes = s.leaveAside(outcomes)
	}
	nearest := slices.MinFunc(outcomes, func(a, b *outcome) int { return int(a.flow.jump) - int(b.flow.jump) }).flow
	var here, ahead []*outcome
	for _, o := range outcomes {
		if o.flow.jump == nearest.jump && o.flow.levels == nearest.levels {
			here = append(here, o)
		} else {
			ahead = append(ahead, o)
		}
	}
	if len(ahead) > 0 && s.m.spend(itemCost*len(s.m.FS.branch)) {
		s.pending = append(s.pending, pending{ahead, s.m.FS.branch})
		s.m.FS.branch = append(slices.Clip(s.m.FS.branch), Way{id, -1})
		s.begin()
	}
	s.flow, s.settings = nearest, here[0].settings
	s.m.startMerge()
	for _, o := range here[1:] {
		s.mergeSettings(o.settings)
	}
	if s.m.spent == "" {
		s.m.FS.nodes.join(pluck(here, func(o *outcome) map[string]*inode { return o.files }), s.m.mergeFiles)
		s.m.pipes.join(pluck(here, func(o *outcome) map[string]*pipe { return o.pipes }), s.m.mergePipes)
		s.vars.join(pluck(here, func(o *outcome) map[string]*variable { return o.vars }), s.mergeVariables)
		s.funcs.join(pluck(here, func(o *outcome) map[string]*function { return o.funcs }), mergeFunctions)
	}
}

// assume sets the status that a way of a branching stands for.
func (s *Shell) assume(success bool) { s.status, s.vague = answer(success).status(), !success }

// decide runs one of two ways by the present status, or both.
func (s *Shell) decide(success, failure func(), failureFirst bool) {
	yes := func() { s.assume(true); success() }
	no := func() { s.assume(false); failure() }
	switch {
	case !s.live():
	case s.status == Success:
		success()
	case s.status.Failed():
		failure()
	case failureFirst:
		s.fork(no, yes)
	default:
		s.fork(yes, no)
	}
}
