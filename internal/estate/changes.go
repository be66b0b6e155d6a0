package estate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/carrier"
	"github.com/nodeboot/nodeboot/internal/compare"
	"github.com/nodeboot/nodeboot/internal/load"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
	"github.com/nodeboot/nodeboot/target"
)

// compare finds the changes of a group that both sides have.
func (r *Result) compare(p *Pair, upgrade target.Target) {
	if p.Coverage != load.None {
		a, b := p.From.Booted, p.To.Booted
		// Each side has taken its best case, and that need not be the same one.
		likeA := func(c *carrier.Group) bool { return a.Carried != nil && c.When == a.Carried.When }
		if i := slices.IndexFunc(b.Carried.Readings(), likeA); i > 0 {
			b = b.Under(b.Carried.Readings()[i])
		}
		p.set(a, b, upgrade)
		if len(p.Changes) == 0 && a.UserData.String() == b.UserData.String() {
			p.tryOtherValues(upgrade)
		}
	}
	if upgrade == (target.Target{}) && p.From.Unshown() == nil && p.To.Unshown() == nil {
		p.Changes = append(groupChanges(p), p.Changes...)
	}
}

func (p *Pair) set(a, b *load.Booted, upgrade target.Target) {
	switch {
	case upgrade != (target.Target{}):
		a, b = alignUpgrade(a, b, upgrade)
	case a.Target != b.Target && !followsCluster(p):
		a, b = load.Align(a, b)
	}
	p.A, p.B, p.Changes = a, b, compare.Nodes(a.Node, b.Node)
	for i, c := range p.Changes {
		// Two unknowns that read alike may well be one, since the identity of some rests on their place in the file.
		if c.From != nil && c.To != nil && !c.From.Known() && c.From.String() == c.To.String() {
			p.Changes[i].Cause = compare.Unknown
		}
	}
}

// followsCluster reports that Karpenter picks the image by a cluster's version that differs between the sides.
func followsCluster(p *Pair) bool {
	from, to := p.From.ClusterVersion(), p.To.ClusterVersion()
	return p.To.Rollout.By == carrier.ByKarpenter && isAlias(p.To.Rollout.Image) && from != 0 && to != 0 && from != to
}

func isAlias(image string) bool { return strings.Contains(image, "@") }

// spell is the same for two readings that give the same node.
func spell(c *carrier.Group) string {
	return text.Show(fmt.Sprint(c.Target, c.InstanceTypes, c.UserData)) + additions(c)
}

// additions spells what the launcher adds for the user, in no particular order.
func additions(c *carrier.Group) string {
	if c == nil {
		return ""
	}
	var all []string
	for _, settings := range []*value.Value{c.Additions.Labels, c.Additions.Kubelet, c.Additions.LocalDisks} {
		for at, leaf := range settings.Leaves(nil) {
			all = append(all, at.String()+"="+leaf.String())
		}
	}
	for _, taint := range c.Additions.Taints {
		all = append(all, taint.Text().String())
	}
	slices.Sort(all)
	return text.Show(strings.Join(all, "\n"))
}

// tryOtherValues looks for a change that shows only under other values of the variables or parameters.
func (p *Pair) tryOtherValues(upgrade target.Target) {
	from, to := p.From.Carried.Readings(), p.To.Carried.Readings()
	if from == nil || to == nil || upgrade != (target.Target{}) {
		return
	}
	lacking := func(own, others []*carrier.Group) (lone, counterpart *carrier.Group) {
		for _, c := range own {
			if c.Hidden == "" && !c.Unlikely && c.Target.OS == others[0].Target.OS &&
				!slices.ContainsFunc(others, func(other *carrier.Group) bool { return spell(other) == spell(c) }) {
				i := slices.IndexFunc(others, func(other *carrier.Group) bool { return other.When == c.When && other.Hidden == "" })
				return c, others[max(i, 0)]
			}
		}
		return nil, nil
	}
	b, a := lacking(to[1:], from)
	lone := b
	if b == nil {
		a, b = lacking(from[1:], to)
		lone = a
	}
	if lone == nil || spell(from[0]) != spell(to[0]) {
		return
	}
	p.set(p.From.Under(a), p.To.Under(b), upgrade)
	p.When = cmp.Or(lone.When, "the variables have other values")
}

// The keys of the changes to a group itself, below /group.
const (
	nameKey     = "name"
	osKey       = "os"
	launchKey   = "launch"
	versionKey  = "kubernetes"
	imageKey    = "image"
	typesKey    = "instanceTypes"
	poolKey     = "requirements"
	templateKey = "launchTemplateVersion"
)

// groupChanges lists what differs beside the user data, and may leave no trace in a Node.
func groupChanges(p *Pair) (changes []compare.Change) {
	add := func(key string, optional bool, of func(*Unit) string) {
		from, to := of(p.From), of(p.To)
		if text.Show(from) == text.Show(to) || !optional && (from == "" || to == "") {
			return
		}
		c := compare.Change{Path: value.Path{compare.Group, key}}
		if from != "" {
			c.From = value.NewString(text.At(p.From.At, from))
		}
		if to != "" {
			c.To = value.NewString(text.At(p.To.At, to))
		}
		// What one side leaves out may be spelt out on the other, and come to the same.
		if key != poolKey && (text.HasHole(from+to) || from == "" || to == "") {
			c.Cause = compare.Unknown
		}
		changes = append(changes, c)
	}
	if isRenamed(p) {
		add(nameKey, false, func(u *Unit) string { return u.Address })
	}
	add(osKey, false, func(u *Unit) string { return string(u.Node.Stated.OS) })
	add(launchKey, false, func(u *Unit) string { return string(u.Node.Stated.Launch) })
	add(versionKey, false, func(u *Unit) string {
		version := u.Node.Stated.Kubernetes
		if followsCluster(p) {
			version = u.ClusterVersion()
		} else if u.Carried != nil && version == target.Oldest {
			version = cmp.Or(u.Carried.TooOld, version)
		}
		spelt, _ := version.MarshalText() // It cannot fail.
		return string(spelt)
	})
	if p.From.Carried == nil || p.To.Carried == nil || p.From.Rollout.By != p.To.Rollout.By && p.Coverage == load.None {
		return changes
	}
	add(imageKey, true, func(u *Unit) string { return u.Rollout.Image })
	add(poolKey, true, func(u *Unit) string { return u.Rollout.Requirements })
	if p.To.Rollout.By != carrier.ByKarpenter {
		add(typesKey, true, func(u *Unit) string { return strings.Join(slices.Sorted(slices.Values(u.Carried.InstanceTypes)), ", ") })
	}
	add(templateKey, false, func(u *Unit) string { return u.Rollout.Pin })
	return changes
}

// isRenamed reports a group that its tool takes for a new one.
func isRenamed(p *Pair) bool {
	sharesName := slices.ContainsFunc(p.From.aliases(), func(name string) bool {
		return strings.Contains(name, "/") && slices.Contains(p.To.aliases(), name)
	})
	return p.From.Address != p.To.Address && p.From.place() == p.To.place() && !sharesName && !isFormer(p.From, p.To)
}
