package shell

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/nodeboot/nodeboot/internal/text"
)

// A loop is followed round by round while that is cheap. After that, or where nothing says how many rounds there are,
// it is summed up: each further round may run or not, until one more makes nothing unknown that was known.

// repetition is a loop that is being followed.
type repetition struct {
	s                 *Shell
	mark              int // of the pending ways, at its start
	rounds, undecided int
	steps, work       int // what may be spent before it is summed up
}

func (s *Shell) repeat() *repetition {
	const share = 8 // of the budget that is left
	m := s.m
	return &repetition{
		s: s, mark: len(s.pending), steps: m.steps + (maxSteps-m.steps)/share, work: m.work + (maxWork-m.work)/share,
	}
}

// mayHaveEnded reports whether some way has left the loop.
func (r *repetition) mayHaveEnded() bool { return len(r.s.pending) > r.mark }

// affordable reports whether the next round can be followed by itself.
func (r *repetition) affordable() bool {
	return r.rounds < maxRounds && r.undecided < maxUndecidedRounds && r.s.m.steps < r.steps && r.s.m.work < r.work
}

func (r *repetition) once(round func()) {
	round()
	if r.rounds++; r.mayHaveEnded() {
		r.undecided++
	}
}

// sumUp stands for any number of rounds.
func (r *repetition) sumUp(round func()) {
	const mostPasses = 16
	s, earlier := r.s, map[string]string{}
	for pass := 0; s.live(); pass++ {
		if pass == mostPasses {
			s.stopFollowing("the loop changes too much to follow")
			return
		}
		before := s.snapshot()
		s.fork(round, func() {})
		settled := true
		for key, part := range s.changesSince(before) {
			if old, ok := earlier[key]; !ok || old != part {
				earlier[key], settled = part, false
			}
		}
		if settled {
			return
		}
	}
}

// end is where break leads. If the present way would only go round again, the others alone get out.
func (r *repetition) end(circles bool) {
	s := r.s
	if !circles || !s.live() || !r.mayHaveEnded() {
		s.land(r.mark, arriveAtLoop(breaking))
		return
	}
	s.arrive(s.collect(r.mark)[1:], arriveAtLoop(breaking))
}

// snapshot is enough of a shell to tell what a round has changed.
type snapshot struct {
	settings
	vars          map[string]*variable
	funcs         map[string]*function
	pipes         map[string]*pipe
	logged, nodes int
}

func (s *Shell) snapshot() snapshot {
	s.m.spend(8 * (len(s.vars.now) + len(s.funcs.now)))
	pipes := map[string]*pipe{}
	for _, fd := range s.fds {
		pipes[fd.pipe] = s.m.pipes.get(fd.pipe)
	}
	return snapshot{s.settings, maps.Clone(s.vars.now), maps.Clone(s.funcs.now), pipes, len(s.m.FS.log), s.m.FS.nodes.writes}
}

// unchangedSince is cheap where a file or a pipe has grown.
func (s *Shell) unchangedSince(before snapshot) bool {
	for id, old := range before.pipes {
		if s.m.pipes.get(id) != old {
			return false
		}
	}
	return s.m.FS.nodes.writes == before.nodes && len(s.changesSince(before)) == 0
}

// changesSince gives the known part of each thing that has changed.
func (s *Shell) changesSince(before snapshot) map[string]string {
	changed := map[string]string{}
	note := func(key, old, now string) {
		if old != now && s.m.spend(len(now)) {
			changed[key] = knownPart(now)
		}
	}
	note("settings", before.summary(), s.summary())
	for name, v := range s.vars.now {
		if old := before.vars[name]; old != v {
			note("$"+name, old.summary(), v.summary())
		}
	}
	for name, f := range s.funcs.now {
		if before.funcs[name] != f {
			changed[name+"()"] = ""
		}
	}
	for id, old := range before.pipes {
		if p := s.m.pipes.get(id); p != old {
			note("|"+id, "unchanged", p.unread().String())
		}
	}
	if s.m.FS.nodes.writes != before.nodes {
		changed["files"] = ""
	}
	for _, entry := range s.m.FS.log[before.logged:] {
		// A path with a hole is another one in each round.
		if _, done := changed[entry.Path]; !done && !text.HasHole(entry.Path) {
			file := s.m.FS.Stat(entry.Path)
			note(entry.Path, "", fmt.Sprint(file.Exists, file.Content.String()))
		}
	}
	return changed
}

func (s settings) summary() string {
	params := strings.Join(pluck(s.params, Arg.String), " ")
	return fmt.Sprint(s.status.Failed(), s.status == Unknown, s.errexit, s.nounset, s.options, s.tainted, s.cwd, params)
}

func (v *variable) summary() string {
	if v == nil {
		return ""
	}
	values := pluck(v.items, func(it item) string { return it.value.String() })
	return fmt.Sprint(v.attributes, slices.ContainsFunc(v.items, item.doubtful), strings.Join(values, " "))
}

// knownPart is what is known of a text, however many holes stand side by side in it.
func knownPart(s string) string {
	var parts []string
	for {
		before, _, after, found := text.CutHole(s)
		if !found {
			return strings.Join(append(parts, s), hidden)
		}
		if len(parts) == 0 || strings.Trim(before, separators) != "" {
			parts = append(parts, before)
		}
		s = after
	}
}

// sleeps reports whether statements wait, so that another process may do something meanwhile.
func (s *Shell) sleeps(stmts ...*syntax.Stmt) (found bool) {
	walk(stmts, func(n syntax.Node) {
		s.m.spend(4)
		found = found || isCallOf(n, "sleep", "/bin/sleep", "/usr/bin/sleep")
	})
	return found
}

// forgetWatched follows a round, and makes the files that it looks at unknown. It reports whether there were any.
// A loop that nothing in the script can end waits for another process to change one of them.
func (s *Shell) forgetWatched(round func()) bool {
	watched := map[string]bool{}
	restore := override(&s.m.watched, watched)
	s.fork(round, func() {})
	restore()
	for _, name := range slices.Sorted(maps.Keys(watched)) {
		s.forget(name)
	}
	return len(watched) > 0
}

// forget leaves it open whether a file exists, and what it holds.
func (s *Shell) forget(name string) {
	if n := s.m.FS.inode(name); !n.Mode.IsDir() {
		s.m.FS.nodes.set(name, unknownFile(name))
	}
}
