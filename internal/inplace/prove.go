package inplace

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/carrier"
	"github.com/nodeboot/nodeboot/internal/compare"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/load"
	"github.com/nodeboot/nodeboot/internal/migrate"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/purpose"
	"github.com/nodeboot/nodeboot/internal/rules"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
	"github.com/nodeboot/nodeboot/target"
)

// bootLike boots a group for the version and the launch mode that another was taken to have.
func bootLike(g load.Group, old *load.Booted) *load.Booted {
	g.Stated = g.Stated.Or(target.Target{Kubernetes: old.Target.Kubernetes})
	if g.Carried.Target.Launch == "" {
		g.Stated = g.Stated.Or(target.Target{Launch: old.Target.Launch})
	}
	return g.Boot()
}

// prove boots a group from the edited files, under each value of its variables that was tried before.
func prove(old, now load.Group) (*load.Booted, error) {
	before := usual(old)
	after := bootLike(now.Alone(now.Carried), before)
	if coverage, reason := after.Coverage(); coverage != load.Full {
		return nil, fmt.Errorf("the result could not be read in full: %s", reason)
	}
	if after.Target.OS != target.AL2023 {
		return nil, errors.New("the edits do not reach its image")
	}
	if err := noWorse(before.Node, after.Node); err != nil {
		return nil, err
	}
	for _, variant := range now.Carried.Readings()[1:] {
		if variant.Hidden != "" {
			continue
		}
		i := slices.IndexFunc(old.Carried.Readings(), func(c *carrier.Group) bool { return c.When == variant.When })
		// A reading that is new stands beside the usual one.
		was := old.Alone(old.Carried.Readings()[max(i, 0)]).Boot()
		if err := noWorse(was.Node, bootLike(now.Alone(variant), was).Node); err != nil && was.IsReadable() {
			return nil, fmt.Errorf("if %s, %w", variant.When, err)
		}
	}
	return after, nil
}

// usual boots a group with its variables as they are, whatever other values might excuse.
func usual(g load.Group) *load.Booted {
	if g.Carried == nil {
		return g.Boot()
	}
	return g.Alone(g.Carried).Boot()
}

// noWorse says what a node would lose by the edits.
func noWorse(old, now *node.Node) error {
	for _, f := range now.Findings.Distinct() {
		isOld := slices.ContainsFunc(old.Findings.All, func(was *finding.Finding) bool {
			return was.Rule == f.Rule && was.Subject == f.Subject && was.Severity == f.Severity && was.Fatal() == f.Fatal()
		})
		if f.Severity != diag.Note && !isOld {
			return fmt.Errorf("on AL2023 it would get the %s %s: %s", f.Severity, f.Rule.Name, f)
		}
	}
	if old.Verdict() == node.Joins && now.Verdict() != node.Joins {
		return fmt.Errorf("it would no longer be sure to join: %s", strings.Join(now.Doubts, "; "))
	}
	for _, step := range now.Steps {
		if step.Does(node.AsksWithoutToken) && now.Target.OS == target.AL2023 {
			return fmt.Errorf("%s: AL2023 answers metadata requests only with a token (IMDSv2)", step.Source.Origin())
		}
	}
	for _, c := range changes(old, now) {
		if isLoss(c, old) {
			return fmt.Errorf("%s would go from %s to %s", c.Name(), shown(c.From), shown(c.To))
		}
	}
	return keepsWork(old, now)
}

func shown(v *value.Value) string {
	if v == nil {
		return "nothing"
	}
	return v.String()
}

// isLoss reports a change in what the user has set of the labels, the taints, kubelet, containerd or the cluster.
func isLoss(c compare.Change, old *node.Node) bool {
	wasOwn, isOwn := rules.Written(c.From).IsUser(), rules.Written(c.To).IsUser()
	switch section := c.Path[0]; {
	case section == "cluster":
		return wasOwn && c.To != nil && c.From.Known() && c.To.Known()
	case section == "kubelet" && c.Path[1] != "config":
		return wasOwn && c.To == nil && c.Cause == compare.User && !slices.ContainsFunc(
			[]string{"cloud-provider", "container-runtime", "pod-infra-container-image"},
			func(flag string) bool { return strings.HasSuffix(c.Path.String(), flag) })
	case !text.OneOf(section, "labels taints kubelet containerd localDisks sysctls packages environment"):
		return false
	case c.From == nil:
		return c.Cause == compare.User && !old.Fails() && (isOwn || section == "kubelet")
	case c.To == nil && text.HasHole(c.Path.String()), !c.From.Known() && !c.To.Known():
		return false // Two boots do not spell what they work out alike.
	}
	return wasOwn && c.Cause != compare.Platform
}

// keepsWork fails if a command that does work of its own is not on the new node.
func keepsWork(old, now *node.Node) error {
	var kept strings.Builder
	for _, step := range now.Steps {
		kept.WriteString(step.Source.String() + "\n")
	}
	plain := func(s string) string { return strings.Join(strings.Fields(text.Show(s)), " ") }
	all := plain(kept.String())
	for _, s := range purpose.With(purpose.Classify(old), purpose.Works) {
		isBoundary := strings.HasPrefix(s.Source.String(), "--") // AL2 runs one that is misspelt.
		mayGo := s.Does(node.Bootstraps) || s.Does(node.AsksWithoutToken) || s.Trimmed() || migrate.LoadsEksctl(s) || isBoundary
		if !mayGo && !strings.Contains(all, plain(s.Source.String())) {
			return fmt.Errorf("%s: the statement would not reach the new node", s.Source.Origin())
		}
	}
	return nil
}

// fingerprint spells all of a group that an edit may change.
func fingerprint(g *load.Group) string {
	if g.Carried == nil {
		return g.Boot().UserData.String() // A spec may read a file that is edited.
	}
	var b strings.Builder
	for _, c := range g.Carried.Readings() {
		fmt.Fprintln(&b, c.Target, c.Image, c.Hidden != "", len(c.Dropped), c.UserData.String())
		for _, image := range c.Source.Images {
			fmt.Fprintln(&b, text.Show(image.String()))
		}
	}
	return b.String()
}
