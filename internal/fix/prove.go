package fix

import (
	"context"
	"fmt"
	"slices"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/compare"
	"github.com/nodeboot/nodeboot/internal/edit"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/load"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/rules"
	"github.com/nodeboot/nodeboot/internal/text"
)

// maxDepth is how many faults may each hide the next.
const maxDepth = 12

// trial is the making of some fixes, and of those for the faults that they uncover.
type trial struct {
	before, after *state
	fixes         []*proposal
	uncovered     []*proposal
	// objections say why the fixes are not proved.
	objections []objection
}

type objection struct {
	// group is nil where any of the fixes may be to blame.
	group *group
	why   string
}

func (r *run) try(ctx context.Context, before *state, fixes []*proposal) (*trial, error) {
	t := &trial{before: before, after: before, fixes: fixes}
	for next, depth := fixes, 0; len(next) > 0 && depth < maxDepth; depth++ {
		t.keepApart(next)
		files, err := t.after.files.With(editsOf(next)...)
		if err == nil {
			t.after, err = r.read(ctx, files)
		}
		if err != nil {
			t.objections = []objection{{why: err.Error()}}
			return t, ctx.Err()
		}
		if depth > 0 {
			t.uncovered = append(t.uncovered, next...)
		}
		surplus := map[*group][]*finding.Finding{}
		for _, g := range t.after.groups {
			surplus[g] = t.surplus(g)
		}
		next = compatible(r.proposals(t.after, func(f fault) bool { return slices.Contains(surplus[f.group], f.Finding) }))
		next = slices.DeleteFunc(next, func(p *proposal) bool { return !slices.ContainsFunc(p.faults, isPicked) })
	}
	for _, g := range before.groups {
		if t.after.byKey[g.Key] == nil {
			t.objections = append(t.objections, objection{g, g.Label() + " would no longer be found"})
		}
	}
	for _, g := range t.after.groups {
		if why := t.judge(g); why != "" {
			t.objections = append(t.objections, objection{g, why})
		}
	}
	return t, nil
}

// keepApart objects where a group that is being fixed shares the text of another fix, since what that one does to it
// could not be told from what its own do.
func (t *trial) keepApart(next []*proposal) {
	for _, g := range t.after.groups {
		if t.isFixed(g) && slices.ContainsFunc(next, func(p *proposal) bool { return p.intrudes(g) }) {
			why := "the edit uncovers a fault in text that " + g.Label() + " shares without it"
			t.objections = append(t.objections, objection{g, why})
		}
	}
}

func (t *trial) isFixed(g *group) bool {
	return slices.ContainsFunc(t.fixes, func(p *proposal) bool { return p.isFor(g) })
}

// curedLines gives the lines of the faults that a twin has lost, of the kinds that are being fixed. Only these show that
// an edit is for it, since its origins point at the first root's files.
func (t *trial) curedLines(old, now *group) map[line]bool {
	if !old.Twin {
		return nil
	}
	lines := map[line]bool{}
	for _, f := range old.findings {
		isAlike := func(other *finding.Finding) bool { return kindOf(other) == kindOf(f) }
		fixesAlike := func(p *proposal) bool {
			return slices.ContainsFunc(p.faults, func(other fault) bool { return isAlike(other.Finding) })
		}
		if slices.ContainsFunc(t.fixes, fixesAlike) && !slices.ContainsFunc(now.findings, isAlike) {
			lines[lineOf(f.At)] = true
		}
	}
	return lines
}

func lineOf(at text.Origin) line { return line{at.Place().File, at.Place().Line} }

// surplus gives the findings that a group has beyond those that were to remain. Among several of one kind, those
// that are beyond cannot be told from the others, and the first count.
func (t *trial) surplus(g *group) (surplus []*finding.Finding) {
	remain := map[kind]int{}
	if old := t.before.byKey[g.Key]; old != nil {
		for _, f := range old.findings {
			remain[kindOf(f)]++
		}
	}
	fixed := map[kind]bool{}
	for _, p := range t.fixes {
		for _, f := range p.faults {
			// A twin may have the fault in a file of its own, which shows once it differs from the first root.
			if f.group.Key == g.Key && !f.group.Twin {
				remain[kindOf(f.Finding)]--
				fixed[kindOf(f.Finding)] = true
			}
		}
	}
	for _, f := range slices.Backward(g.findings) {
		if remain[kindOf(f)]--; remain[kindOf(f)] < 0 && (fixed[kindOf(f)] || counts(f)) {
			surplus = append(surplus, f)
		}
	}
	slices.Reverse(surplus)
	return surplus
}

// counts reports a finding that no fix may bring. A note may come with a setting that takes effect, but not one that
// tells of a failure under some condition, or of text that can no longer be read.
func counts(f *finding.Finding) bool {
	return f.Severity != diag.Note || f.Rule.Severity == diag.Error ||
		text.OneOf(f.Rule.Name, "nodeconfig-unchecked deploy-unknown")
}

// judge says what is wrong with a group after the fixes, or gives "".
func (t *trial) judge(g *group) string {
	old := t.before.byKey[g.Key]
	if surplus := t.surplus(g); len(surplus) > 0 {
		f := g.resolve(surplus[0])
		return fmt.Sprintf("after the edit, check would report: %s [%s]", f.Message, f.Rule)
	}
	touched := slices.ContainsFunc(t.fixes, func(p *proposal) bool { return p.touches(g) })
	switch {
	case old == nil || old.userData == g.userData && (!touched || g.isLoose()):
		return ""
	case g.isLoose():
		return "after the edit, a file could not be read"
	case g.verdict == node.StaysOut && old.verdict != node.StaysOut:
		return "after the edit, " + g.Label() + " would not join"
	case g.coverage != old.coverage && (old.coverage == load.Full || g.coverage == load.None):
		return "after the edit, less of " + g.Label() + " could be read"
	}
	cured := t.curedLines(old, g)
	isFixed := t.isFixed(g) || len(cured) > 0
	if !isFixed && old.userData != g.userData && g.coverage == load.None {
		return g.Label() + " shares the text, and cannot be read"
	}
	for _, c := range compare.Nodes(old.Boot().Node, g.Boot().Node) {
		switch {
		case !isFixed:
			return fmt.Sprintf("%s shares the text without the fault, and its %s would change", g.Label(), c.Name())
		case t.displaces(c) && !cured[lineOf(rules.Written(c.From))] && (c.Path[0] != "cluster" || old.verdict != node.StaysOut):
			return fmt.Sprintf("the edit would also change %s, which is set at %s", c.Name(), rules.Written(c.From))
		}
	}
	return ""
}

// displaces reports a change to a setting that the user wrote on a line which no fix has edited.
func (t *trial) displaces(c compare.Change) bool {
	at := rules.Written(c.From)
	if !at.IsUser() || !c.From.IsScalar() || !text.OneOf(c.Path[0], "cluster labels kubelet containerd environment sysctls") {
		return false
	}
	if c.To != nil && rules.Written(c.To).IsUser() && !c.From.Known() {
		return false // The model puts something unknown in place of a refused value.
	}
	file, offset, _ := at.InFile()
	return !slices.ContainsFunc(editsOf(t.fixes), func(e edit.Edit) bool {
		from, _ := edit.LineAt(e.File.String(), e.From)
		_, to := edit.LineAt(e.File.String(), e.To)
		return e.File.String() == file.String() && from <= offset && offset < to
	})
}

// suspects gives the fixes that an objection may be about.
func (t *trial) suspects(o objection) []*proposal {
	for _, blames := range []func(*proposal) bool{
		func(p *proposal) bool { return o.group != nil && p.touches(o.group) },
		func(*proposal) bool { return true },
	} {
		if some := slices.DeleteFunc(slices.Clone(t.fixes), func(p *proposal) bool { return !blames(p) }); len(some) > 0 {
			return some
		}
	}
	return nil
}
