package load

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/boot"
	"github.com/nodeboot/nodeboot/internal/carrier"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/policy"
	"github.com/nodeboot/nodeboot/internal/rules"
	"github.com/nodeboot/nodeboot/internal/specfile"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/userdata"
	"github.com/nodeboot/nodeboot/target"
)

// Booted is a node group, booted.
type Booted struct {
	// Group has the variant that was taken as Carried.
	Group
	UserData text.Text
	// Doc is set for a spec. Unsound says that it has errors of its own, so that the Node is not what it asks for.
	Doc     *specfile.Doc
	Unsound bool
	*node.Node
	// Verdicts are those of ApplyPolicies, by the policy's name.
	Verdicts map[string]policy.Verdict

	// others are the variants that were not taken, where there are policies to judge them.
	others []*Booted
}

// keepDefaults is the assumption of a group's first variant.
const keepDefaults = "the parameters keep their defaults"

// Boot boots the group under the best case of what is open. It may be called more than once.
func (g Group) Boot() *Booted {
	b := g.boot()
	b.Findings.Secrets.Merge(g.masks)
	g.options.protect(&b.Findings, g.drawsOn, b.read())
	return b
}

// read lists the files that a spec has named.
func (b *Booted) read() []string {
	if b.Doc == nil {
		return nil
	}
	return b.Doc.Read
}

// IsOutside reports text from a file outside the repository.
func (g Group) IsOutside(at text.Origin) bool { return g.options.IsOutside(at.File()) }

func (g Group) boot() *Booted {
	switch {
	case g.isSpec:
		var found finding.List
		doc := specfile.Load(g.content, specfile.Options{FS: g.options.FS, Target: g.Stated}, &found)
		b := Render(doc, g.At, &found, boot.GzipIfNeeded)
		b.Group = g
		return b
	case g.Carried == nil:
		return &Booted{Group: g, UserData: g.content, Node: boot.WithHints(g.Stated, g.content, boot.Hints{LikelyVersion: g.likely})}
	}
	variants := append([]*carrier.Group{g.Carried}, g.Carried.Variants...)
	readings := make([]boot.Reading, len(variants))
	for i, variant := range variants {
		when := cmp.Or(variant.When, keepDefaults)
		readings[i] = boot.Reading{When: when, Unlikely: variant.Unlikely && i > 0, Node: g.bootCarried(variant)}
	}
	best := boot.Best(readings)
	b := &Booted{Group: g, UserData: variants[best].UserData, Node: readings[best].Node}
	for i, variant := range variants {
		if i != best && len(g.policies) > 0 {
			b.others = append(b.others, &Booted{Group: Group{Carried: variant}, UserData: variant.UserData, Node: readings[i].Node})
		}
	}
	for _, branch := range g.Carried.Branches {
		boot.Reading{When: branch.When, Node: g.bootCarried(branch)}.NoteIn(b.Node)
	}
	// The variants stay, so that the group's files are all listed.
	taken := *variants[best]
	taken.Variants, taken.Dormant, b.Carried = slices.Delete(variants, best, best+1), g.Carried.Dormant, &taken
	taken.Deployments = g.Carried.Deployments
	if coverage, reason := b.Coverage(); coverage == Partial && taken.Partial != "" && !b.Findings.Has(carrier.Unchecked) {
		b.Findings.Add(carrier.Unchecked, g.At, "only a part of the group is checked: %s",
			strings.TrimSuffix(reason, "; "+taken.Remedy)).
			Fixf("%s", taken.Remedy)
	}
	if taken.Dormant {
		for _, f := range b.Findings.All {
			boot.Suppose(f, "the group is switched on")
		}
	}
	return b
}

func (g Group) bootCarried(c *carrier.Group) (n *node.Node) {
	stated := g.Stated.Or(c.Target)
	if c.UnderKarpenter && stated.Launch == target.Karpenter {
		stated.Launch = cmp.Or(c.Target.Launch, stated.Launch) // To say so does not take back the class's family.
	}
	if c.Hidden != "" {
		n = node.New(stated)
		n.Doubts, n.Kubelet.Partial = []string{c.Hidden}, true
		c.Finish(n)
		rules.Lost(n)
	} else {
		hints := boot.Hints{
			ClusterVersion: c.ClusterVersion, LikelyVersion: cmp.Or(c.NearbyVersion, g.likely), InTemplate: c.InTemplate,
			UnderKarpenter: c.UnderKarpenter, Beside: c.Beside(), Finish: []func(*node.Node){c.Finish},
		}
		n = boot.OnTypes(stated, c.InstanceTypes, c.UserData, hints)
		offerOwnBootstrap(n, c)
	}
	// Groups share findings, and a boot changes its own.
	for _, f := range c.Findings.All {
		n.Findings.Append(new(*f))
	}
	n.Findings.Secrets.Merge(c.Findings.Secrets)
	return n
}

// offerOwnBootstrap adds to the fix of each error that an image which joins by itself would not have. A carrier
// names the AMI, but cannot say what is in it.
func offerOwnBootstrap(n *node.Node, c *carrier.Group) {
	t := n.Target
	if t.Bootstrap != "" || !t.NeedsBootstrap() || !n.Fails() || n.Exhausted {
		return
	}
	t.Bootstrap = target.ByAMI
	if boot.WithHints(t, c.UserData, boot.Hints{Beside: c.Beside()}).Fails() {
		return
	}
	for _, failure := range n.Failures() {
		if !failure.Cause.Names(node.OwnBootstrap) {
			failure.Cause.Advise("for an image that joins by itself, give %s", node.OwnBootstrap)
		}
	}
}

// withoutAdditions boots the group again without what a node group, NodePool or EC2NodeClass has its launcher add.
// That stays where it is when the user data is replaced.
func (b *Booted) withoutAdditions() *Booted {
	if b.Carried == nil {
		return b
	}
	g, bare := b.Group, *b.Carried
	bare.Additions, bare.Variants = carrier.Additions{}, nil
	g.Carried, g.Stated = &bare, b.Node.Stated.Or(g.Stated)
	return g.Boot()
}

// Resolve puts the findings into words.
func (b *Booted) Resolve() []diag.Finding { return b.own().Resolve(b.At) }

// Refusal is Resolve for an input that cannot be used.
func (b *Booted) Refusal() Refusal { return b.own().Refusal(b.At) }

// own gives the findings, marked as the group's.
func (b *Booted) own() *finding.List {
	for _, f := range b.Findings.All {
		f.Group, f.GroupAt = b.Name, b.At
	}
	return &b.Findings
}

// Coverage says how much of a group's user data was read.
type Coverage string

// The degrees of coverage.
const (
	Full    Coverage = "full"
	Partial Coverage = "partial"
	None    Coverage = "none"
)

// Coverage gives the degree, and unless it is Full the reason with its remedy.
func (b *Booted) Coverage() (Coverage, string) {
	coverage, reason := b.coverage()
	if err := b.Unshown(); err != nil && reason != "" {
		reason = err.Error()
	}
	return coverage, reason
}

func (b *Booted) coverage() (Coverage, string) {
	switch c := b.Carried; {
	case c != nil && c.Hidden != "":
		return None, c.Hidden + "; " + c.Remedy
	case b.isSpec && b.Doc == nil:
		return None, "the spec cannot be loaded; fix its errors"
	case c != nil && c.Partial != "":
		return Partial, c.Partial + "; " + c.Remedy
	case b.Exhausted || b.UserData.KnownLen() > boot.MaxBoot:
		return Partial, "a limit cut the reading of the user data short; make it smaller, or its loops shorter"
	}
	if !b.UserData.Known() || userdata.IsGzip(b.UserData.String()) {
		if stretches := userdata.Stretches(b.UserData); len(stretches) > 0 {
			return Partial, stretches[0].String() + " stands for whole lines; check the user data once it is filled in"
		}
	}
	return Full, ""
}

// Assumed lists the fields of the target that nothing stated.
func (b *Booted) Assumed() []string {
	assumed := []string{}
	stated, used := b.Node.Stated, b.Target
	if stated.OS != used.OS {
		assumed = append(assumed, "os")
	}
	if stated.Launch != used.Launch {
		assumed = append(assumed, "launch")
	}
	if stated.Kubernetes != used.Kubernetes {
		assumed = append(assumed, "kubernetes")
	}
	return assumed
}

// isFragment reports a file that is no whole node group by itself, and so counts only through a spec that reads it.
func (b *Booted) isFragment() bool {
	return b.mentionOnly || b.Carried == nil && (b.Findings.Has(specfile.Missing) || b.Findings.Has(boot.Assumed))
}

// Check boots every group of a tree. A repository has too many for their Nodes to be kept, so it keeps only what
// describe makes of each. Read lists the files that specs name.
func Check[G any](ctx context.Context, tree *Tree, describe func(*Booted) G) (groups []G, findings []diag.Finding,
	read []string,
) {
	type checked struct {
		description G
		file        string
		findings    finding.List
		read        []string
		isFragment  bool
	}
	all := make([]checked, len(tree.Groups))
	Each(len(all), func(i int) {
		if ctx.Err() != nil {
			return
		}
		b := tree.Groups[i].Boot()
		b.ApplyPolicies()
		all[i] = checked{description: describe(b), file: b.At.File(), findings: *b.own(), isFragment: b.isFragment()}
		all[i].read = b.read()
	})
	if ctx.Err() != nil {
		return nil, nil, nil
	}
	isRead := map[string]bool{}
	for _, c := range all {
		read = append(read, c.read...)
		for _, name := range c.read {
			isRead[name] = true
		}
	}
	slices.SortStableFunc(all, func(a, b checked) int { return cmp.Compare(a.file, b.file) })
	// Groups that share their user data share its faults, and each is reported for the first.
	found := finding.List{Wording: tree.wording}
	for _, c := range all {
		if !c.isFragment || !isRead[c.file] {
			groups = append(groups, c.description)
			found.Take(&c.findings)
		}
	}
	found.Take(&tree.Findings)
	found.Remove(tree.Ignores)
	return groups, found.Resolve(text.Origin{}), read
}
