// Package estate compares two sets of node groups: it pairs them, and says of each what its nodes do differently, which
// findings come and go, and whether the nodes are replaced.
package estate

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"sync"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/carrier"
	"github.com/nodeboot/nodeboot/internal/compare"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/load"
	"github.com/nodeboot/nodeboot/internal/overlay"
	"github.com/nodeboot/nodeboot/internal/rules"
	"github.com/nodeboot/nodeboot/internal/secret"
	"github.com/nodeboot/nodeboot/internal/value"
	"github.com/nodeboot/nodeboot/target"
)

// Source is where one side is read from. Without paths it has no group.
type Source struct {
	Paths []string
	load.Options
}

// Side is one side, read and booted.
type Side struct {
	Source
	// Root gives the caller's names for the files, which may have been read from inside a directory.
	Root   overlay.Sub
	tree   *load.Tree
	groups []*load.Booted
	// loose are the findings of no group.
	loose   finding.List
	digests sync.Map
}

// Result is a comparison. Its texts are yet to be masked, with Secrets.
type Result struct {
	From, To *Side
	Pairs    []*Pair
	// New and Gone are the findings of no group.
	New, Gone []diag.Finding
	Secrets   secret.Set

	// strayVariables maps each variable that differs in a .tfvars file which no group is read with, to that file.
	strayVariables map[string]string
}

// Status says what became of a group.
type Status string

// The statuses.
const (
	Added   Status = "added"
	Removed Status = "removed"
	Changed Status = "changed"
	Same    Status = "same"
	// Unknown is a group of which not all was read, and in whose rest nothing differs.
	Unknown Status = "unknown"
)

// Pair is one group on both sides. A side that lacks it is nil.
type Pair struct {
	Name     string
	From, To *Unit
	Status   Status
	// A and B are the boots that were compared. They are nil unless both sides could be.
	A, B    *load.Booted
	Changes []compare.Change
	// When is the condition under which they differ, if they do not under the values at hand.
	When string
	// Coverage is the lesser of the two, with its Reason. Unless it is full, Edited says whether the group's files differ.
	Coverage load.Coverage
	Reason   string
	Edited   bool

	New, Gone []diag.Finding
	// NewBytes says whether the user data differs. Rollout gives the reason for Replaced.
	NewBytes, Replaced Answer
	Rollout            string
	Upgrade            *Upgrade
}

// Compare compares two sides. With an upgrade, the second is taken to that Kubernetes version or AMI release. The
// files that could not be read are an error beside the result.
func Compare(ctx context.Context, from, to Source, upgrade target.Target) (*Result, error) {
	r := &Result{From: &Side{Source: from}, To: &Side{Source: to}}
	enter(r.From, r.To)
	upgrades := upgrade != target.Target{}
	r.From.Pools, r.To.Pools = !upgrades, !upgrades
	for _, side := range []*Side{r.From, r.To} {
		if err := side.load(ctx); err != nil {
			return nil, err
		}
	}
	if upgrades {
		r.From.tree.TakeDefaultImages()
	}
	r.From.boot(ctx)
	if upgrades && len(to.Paths) > 0 {
		if err := r.upgrade(ctx, upgrade); err != nil {
			return nil, err
		}
	}
	r.To.boot(ctx)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	var errs []error
	for _, side := range []*Side{r.From, r.To} {
		r.Secrets.Merge(side.loose.Secrets)
		for _, b := range side.groups {
			r.Secrets.Merge(b.Findings.Secrets)
		}
		errs = append(errs, side.tree.Errors...)
	}
	r.Pairs, r.strayVariables = r.pair(), r.findStrayVariables()
	load.Each(len(r.Pairs), func(i int) {
		if ctx.Err() == nil {
			r.judge(r.Pairs[i], upgrade)
		}
	})
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	r.Pairs = slices.DeleteFunc(r.Pairs, func(p *Pair) bool { return p.Status == Same && p.To.IsPool && r.FormerFile(p) == "" })
	r.Gone, r.New = unmatched(r.From.faults(&r.From.loose, nil), r.To.faults(&r.To.loose, nil), false)
	slices.SortStableFunc(errs, func(a, b error) int { return cmp.Compare(a.Error(), b.Error()) })
	return r, errors.Join(slices.CompactFunc(errs, func(a, b error) bool { return a.Error() == b.Error() })...)
}

// Same reports that nothing is seen to differ, and that nothing unseen is likely to.
func (r *Result) Same() bool {
	return !slices.ContainsFunc(slices.Concat(r.New, r.Gone), isAlarm) &&
		!slices.ContainsFunc(r.Pairs, func(p *Pair) bool { return p.Status != Same && (p.Status != Unknown || p.Edited) })
}

func isAlarm(f diag.Finding) bool { return f.Severity != diag.Note }

// FormerFile gives the file that a group has moved from, or "".
func (r *Result) FormerFile(p *Pair) string {
	if p.From == nil || p.To == nil || p.From.File() == p.To.File() || r.areNamed() {
		return ""
	}
	return r.From.Root.Name(p.From.File())
}

// enter has two different directories each read from inside, so that their files and groups have the same names.
func enter(sides ...*Side) {
	for _, s := range sides {
		if len(s.Paths) != 1 || slices.Equal(sides[0].Paths, sides[1].Paths) {
			return
		}
		if info, err := fs.Stat(s.FS, s.Paths[0]); err != nil || !info.IsDir() {
			return
		}
	}
	callers := []load.Options{sides[0].Options, sides[1].Options}
	for _, s := range sides {
		dir := s.Paths[0]
		s.Root = overlay.Sub{Base: s.FS, Dir: dir}
		if s.Config != "" {
			s.Config = s.WorkingDir.Relative(dir, s.Config)
		}
		s.FS, s.Paths, s.WorkingDir = s.Root, []string{"."}, overlay.WorkingDir(s.WorkingDir.Absolute(dir))
		// One name now stands for a file on each side.
		s.Outside = func(name string) bool {
			return callers[0].IsOutside(sides[0].Root.Name(name)) || callers[1].IsOutside(sides[1].Root.Name(name))
		}
	}
}

func (s *Side) load(ctx context.Context) (err error) {
	if len(s.Paths) == 0 {
		s.tree = &load.Tree{}
		return nil
	}
	s.tree, err = load.Paths(ctx, s.Paths, s.Options)
	if refusal, ok := errors.AsType[load.Refusal](err); ok {
		s.rename(refusal)
	}
	return err
}

func (s *Side) boot(ctx context.Context) {
	if s.loose = s.tree.Findings; len(s.Paths) > 0 {
		s.groups, _, _ = load.Check(ctx, s.tree, func(b *load.Booted) *load.Booted { return b })
	}
}

// rename gives findings the caller's names for their files.
func (s *Side) rename(findings []diag.Finding) {
	for i := range findings {
		findings[i].File = s.Root.Name(findings[i].File)
	}
}

// judge fills in a pair.
func (r *Result) judge(p *Pair, upgrade target.Target) {
	before, after := r.From.faultsOf(p.From), r.To.faultsOf(p.To)
	p.cover()
	if p.From == nil || p.To == nil {
		p.Gone, p.New = unmatched(before, after, false)
		r.judgeLone(p)
	} else {
		r.compare(p, upgrade)
		p.Gone, p.New = unmatched(before, after, p.From.Target != p.To.Target)
		// A fault that can no longer be seen is not gone.
		if coverage, _ := p.To.Coverage(); coverage == load.None {
			p.Gone = p.Gone[:0]
		}
		p.Edited = p.Coverage != load.Full && r.isEdited(p)
		r.doubtVariables(p)
		p.NewBytes = newBytes(p)
		p.Replaced, p.Rollout = rollout(p)
		p.Status = p.status()
	}
	if upgrade != (target.Target{}) && p.To != nil {
		p.Upgrade = judgeUpgrade(p, upgrade, after)
	}
}

func (p *Pair) status() Status {
	// What a launcher would have worked out is not known, and yet to set it is a change.
	isSet := func(v *value.Value) bool { return v != nil && v.Known() && rules.Written(v).IsUser() }
	isKnown := func(c compare.Change) bool {
		return c.Cause != compare.Unknown || p.NewBytes != Maybe && c.Path[0] != compare.Group && (isSet(c.From) || isSet(c.To))
	}
	switch {
	case slices.ContainsFunc(p.Changes, isKnown) || slices.ContainsFunc(slices.Concat(p.New, p.Gone), isAlarm):
		return Changed
	case p.Coverage != load.Full || p.NewBytes == Maybe || len(p.Changes) > 0:
		p.Edited = p.Edited || p.NewBytes != No && p.A != nil || len(p.Changes) > 0
		return Unknown
	}
	return Same
}

// cover takes the lesser coverage of the two sides.
func (p *Pair) cover() {
	p.Coverage = load.Full
	for _, u := range []*Unit{p.To, p.From} {
		if u == nil {
			continue
		}
		coverage, reason := u.Coverage()
		if err := u.Unshown(); err != nil {
			coverage, reason = load.None, err.Error()
		} else if u.Unsound && coverage != load.None {
			coverage, reason = load.None, "the spec has errors; fix them"
		}
		if coverage != load.Full && p.Coverage != load.None && coverage != p.Coverage {
			p.Coverage, p.Reason = coverage, reason
		}
	}
}

// Unit is a group as it is deployed once. A group of Terraform source stands for each root that has it alike.
type Unit struct {
	*load.Booted
	carrier.Deployment
}

// File names the file that defines the group.
func (u *Unit) File() string { return u.At.Place().File }
