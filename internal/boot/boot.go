// Package boot runs the steps that every command shares: it renders a spec, and boots user data into a Node.
package boot

import (
	"cmp"
	"slices"

	"github.com/nodeboot/nodeboot/internal/distro"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/rules"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/userdata"
	"github.com/nodeboot/nodeboot/target"
)

// MaxBoot is the size of user data above which only the size is reported: 64 times what EC2 takes.
const MaxBoot = 1 << 20

var noSuchTarget = finding.DefineFatal("no-such-target", finding.Input, "nodeboot",
	"The OS cannot be launched in this way",
	"Ubuntu has no AMI type in managed node groups and no family in Karpenter, so no launcher adds its bootstrap. "+
		"It is launched by AMI ID, and its user data joins the node by itself.")

// Boot works out what a node becomes. UserData is as its launcher receives it, without transport base64.
// What the target does not state is inferred.
func Boot(stated target.Target, userData text.Text, finish ...func(*node.Node)) *node.Node {
	return WithHints(stated, userData, Hints{Finish: finish})
}

// WithHints is Boot for user data that a file holds.
func WithHints(stated target.Target, userData text.Text, hints Hints) *node.Node {
	return OnTypes(stated, nil, userData, hints)
}

// OnTypes is WithHints for each of a group's instance types. The first settles what the target leaves open.
func OnTypes(stated target.Target, instanceTypes []string, userData text.Text, hints Hints) *node.Node {
	in := userdata.NewInput(userData)
	in.Beside = hints.Beside
	var inferred target.Target
	return ForEachType(stated, instanceTypes, func(t target.Target) *node.Node {
		n := infer(t.Or(inferred), in, hints)
		rules.Size(n.Target.Launch, in, &n.Findings)
		inferred = n.Target
		return n
	})
}

func boot(t target.Target, userData *userdata.Input, finish ...func(*node.Node)) *node.Node {
	n := node.New(t)
	if userData.KnownLen() <= MaxBoot && exists(t, text.Origin{}, &n.Findings) {
		distro.For(t.OS).Boot(n, userData)
		for _, add := range finish {
			add(n)
		}
		rules.Apply(n, userData)
		// Programs read the same text more than once in a boot, and boots are compared by their number of faults.
		n.Findings.All = n.Findings.Distinct()
	}
	return n
}

func exists(t target.Target, at text.Origin, found *finding.List) bool {
	if slices.Contains(distro.For(t.OS).Launches, t.Launch) {
		return true
	}
	found.Add(noSuchTarget, at, "there is no launch mode %s for %s", t.Launch, t.OS).
		Fixf("use %s for a managed node group, and %s otherwise, also for Karpenter's Custom family", target.ManagedCustomAMI,
			target.SelfManaged)
	return false
}

// ForEachType boots once for each instance type, or once without one. It returns the first Node, with the
// findings of all.
func ForEachType(t target.Target, instanceTypes []string, boot func(target.Target) *node.Node) *node.Node {
	if t.InstanceType != "" || len(instanceTypes) == 0 {
		return boot(t)
	}
	var first *node.Node
	for _, name := range instanceTypes[:min(len(instanceTypes), maxInstanceTypes)] {
		t.InstanceType = name
		n := boot(t)
		if first = cmp.Or(first, n); n != first {
			first.Findings.Take(&n.Findings)
			first.OtherTypes = append(first.OtherTypes, n)
		}
	}
	return first
}

// maxInstanceTypes is what an Auto Scaling group takes.
const maxInstanceTypes = 40
