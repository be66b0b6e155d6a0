// Package fix makes the edits that findings carry, in the user's own files, and proves each by loading and booting
// everything again. A fix is proved if its finding is gone, no other has come, no setting that was in effect is
// displaced, and no group without the fault changes.
package fix

import (
	"context"
	"slices"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/edit"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/load"
	"github.com/nodeboot/nodeboot/internal/reread"
	"github.com/nodeboot/nodeboot/internal/secret"
)

// Job says what to fix, in the terms of a check.
type Job struct {
	Paths   []string
	Options load.Options
}

// Result is what a job comes to.
type Result struct {
	Files edit.Files
	// Fixed has each finding at the place that it had when it was fixed.
	Fixed []diag.Finding
	// Refused are the fixes that were not proved, at their places in Files.
	Refused []Refusal
	// Changed are the groups that were fixed, or whose user data changes with another's.
	Changed []Pair
}

// Refusal is a finding that has an edit, and why that is not made.
type Refusal struct {
	Finding diag.Finding
	Why     string
}

// Pair is a group before and after the fixes.
type Pair struct{ Before, After *load.Group }

// maxTrials bounds a job's time. Fixes are tried all at once, so only those that are refused cost further trials.
const maxTrials = 200

type run struct {
	reread.Scope
	trials int
	// doubted are the fixes that were part of a failed trial, and refused those that alone were to blame.
	doubted map[string]bool
	refused map[string]string
	singly  bool
}

func newRun(job Job) *run {
	return &run{Scope: reread.NewScope(job.Paths, job.Options), doubted: map[string]bool{}, refused: map[string]string{}}
}

// Apply fixes what can be proved, until a further run would change nothing. It writes no file.
func Apply(ctx context.Context, job Job) (*Result, error) {
	r := newRun(job)
	first, err := r.start(ctx)
	if err != nil {
		return nil, err
	}
	now, result := first, &Result{}
	// What was refused may be proved once another fault is gone.
	for stale := false; r.trials < maxTrials; {
		t, err := r.prove(ctx, now, nil)
		if err != nil {
			return nil, err
		}
		if t == nil && !stale {
			break
		}
		if stale = t != nil && len(r.refused) > 0; t == nil {
			clear(r.refused)
			continue
		}
		now = t.after
		for _, p := range slices.Concat(t.fixes, t.uncovered) {
			result.Fixed = append(result.Fixed, p.resolve()...)
		}
	}
	result.Files, result.Refused, result.Changed = now.files, r.refusals(now), r.changed(first, now)
	return result, nil
}

// changed lists the groups whose user data or findings differ, and one that several roots have alike once.
func (r *run) changed(before, after *state) (pairs []Pair) {
	sameRule := func(a, b *finding.Finding) bool { return a.Rule == b.Rule }
	listed := map[[3]string]bool{}
	for _, g := range after.groups {
		old := before.byKey[g.Key]
		if old == nil || g.isLoose() || old.userData == g.userData && slices.EqualFunc(old.findings, g.findings, sameRule) {
			continue
		}
		if like := [3]string{r.absolute(g.At.File()), g.Name, g.userData}; !listed[like] {
			pairs, listed[like] = append(pairs, Pair{old.Group.Group, g.Group.Group}), true
		}
	}
	return pairs
}

func isPicked(f fault) bool { return f.group.Picked }

// open lists the fixes that are yet to be tried. Each is also for the groups that are not picked and have its fault.
func (r *run) open(now *state, done map[string]bool) []*proposal {
	return slices.DeleteFunc(r.proposals(now, func(fault) bool { return true }), func(p *proposal) bool {
		return done[p.id] || r.refused[p.id] != "" || !slices.ContainsFunc(p.faults, isPicked)
	})
}

// prove gives a trial that succeeds, of fixes that are not done. It gives nil once all are refused.
func (r *run) prove(ctx context.Context, now *state, done map[string]bool) (*trial, error) {
	for open := r.open(now, done); len(open) > 0 && r.trials < maxTrials; open = r.open(now, done) {
		r.trials++
		t, err := r.try(ctx, now, r.pick(now, open))
		if err != nil || len(t.objections) == 0 {
			return t, err
		}
		for _, o := range t.objections {
			r.blame(t.suspects(o), o)
		}
	}
	return nil, nil
}

func (r *run) blame(suspects []*proposal, o objection) {
	if p := suspects[0]; len(suspects) == 1 {
		if r.refused[p.id] == "" {
			r.refused[p.id] = o.why
		}
		return
	}
	// An objection that falls on fixes of different groups can be settled only one fix at a time.
	r.singly = r.singly || r.doubted[suspects[0].id]
	for _, p := range suspects {
		r.doubted[p.id] = true
	}
}

// pick chooses the fixes of the next trial: all that are not in doubt, or else some that have no group in common.
func (r *run) pick(now *state, open []*proposal) (picked []*proposal) {
	if sure := slices.DeleteFunc(slices.Clone(open), func(p *proposal) bool { return r.doubted[p.id] }); len(sure) > 0 {
		return compatible(sure)
	}
	if r.singly {
		return open[:1]
	}
	taken := map[*group]bool{}
	for _, p := range open {
		groups := slices.DeleteFunc(slices.Clone(now.groups), func(g *group) bool { return !p.touches(g) })
		if !slices.ContainsFunc(groups, func(g *group) bool { return taken[g] }) {
			picked = append(picked, p)
			for _, g := range groups {
				taken[g] = true
			}
		}
	}
	return compatible(picked)
}

func (r *run) refusals(now *state) (refusals []Refusal) {
	for _, p := range r.proposals(now, isPicked) {
		why := r.refused[p.id]
		if why == "" {
			why = "so many other fixes were refused that this one was not tried; name fewer paths"
		}
		for _, g := range now.groups {
			secret.Hide(&why, g.secrets)
		}
		for _, f := range p.resolve() {
			refusals = append(refusals, Refusal{f, why})
		}
	}
	return refusals
}

// resolve puts a fix's findings into words, and those that several groups share once.
func (p *proposal) resolve() (findings []diag.Finding) {
	for _, f := range p.faults {
		own := f.group.resolve(f.Finding)
		if !slices.ContainsFunc(findings, func(other diag.Finding) bool { return SamePlace(own, other) }) {
			findings = append(findings, own)
		}
	}
	return findings
}

// SamePlace reports whether two findings are of one rule at one place.
func SamePlace(a, b diag.Finding) bool {
	return a.Rule == b.Rule && a.File == b.File && a.Line == b.Line && a.Column == b.Column
}
