// Package carrier holds what the files around user data have in common: plans, templates and manifests.
// Each format has a package below this one, which finds the file's node groups and works out their targets.
package carrier

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/rules"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/userdata"
	"github.com/nodeboot/nodeboot/internal/value"
	"github.com/nodeboot/nodeboot/target"
)

var (
	// Refused is the rule for what keeps a node group from being deployed at all.
	Refused = finding.DefineFatal("deploy-refused", finding.Launch, "EC2",
		"A node group is refused before any node is launched",
		"EC2, EKS, CloudFormation, eksctl and Karpenter each check what they are given. The finding names the one "+
			"that refuses the node group, and why.")
	// Unchecked is the rule for user data that a file does not show.
	Unchecked = finding.Define("deploy-unknown", diag.Note,
		"Something about a node group is not known until it is deployed",
		"A plan does not show a value that depends on a resource yet to be made, a template does not show its "+
			"parameters, and a node group may use a launch template from elsewhere. nodeboot judges only what it can "+
			"see. Check the state after applying, or the answer of `aws ec2 describe-launch-template-versions`.")
	// Malformed is the rule for a file that its own tool cannot read.
	Malformed = finding.DefineFatal("carrier-syntax", finding.Input, "the file's own tool",
		"A plan, template, manifest or Terraform file is not well-formed",
		"The file looks like one that holds user data, but it cannot be read, so none of its node groups is checked.")
)

// File is what a reader finds.
type File struct {
	Groups []*Group
	// Pools are the NodePools whose EC2NodeClass is not in the file. They have no user data, and count only in a comparison.
	Pools []*Group
	// Findings belong to no one group.
	Findings finding.List
	// Versions are those of the clusters that the file makes.
	Versions []target.Version
	// Variables holds the values of a plan's variables as a JSON object. It is empty for any other file.
	Variables string
	// Written holds each Kubernetes version as the file spells it, where user data may be computed from it.
	Written []text.Text
}

// NoteVersion adds a text to Written, if it is a Kubernetes version.
func (f *File) NoteVersion(written text.Text) {
	if Version(written.String()) != 0 {
		f.Written = append(f.Written, written)
	}
}

// Group is one node group.
type Group struct {
	// Name is unique in its file. Aliases are other names that pick the group.
	Name    string
	Aliases []string
	At      text.Origin
	// Target holds only what is certain. The instance types are beside it.
	Target        target.Target
	InstanceTypes []string
	// Image is the AMI's type, name, SSM path or alias, with any release after a space.
	Image string
	// ClusterVersion is the likely version of an image that does not state its own, and the newest that it may have.
	ClusterVersion target.Version
	// TooOld is the stated version, where Target has the oldest that nodeboot knows in its place.
	TooOld target.Version
	// Network is that of its cluster.
	Network Network
	// NearbyVersion is that of the one cluster beside a group which does not say that it is its own.
	NearbyVersion target.Version
	// UserData is as the launcher receives it, without transport base64.
	UserData text.Text
	// Hidden says why the user data cannot be told. There is then nothing to boot.
	Hidden string
	// Partial says why only a part of the user data is read, and Remedy how to have the hidden or missing part read.
	Partial, Remedy string
	// Defaults, if set, names the parameters or variables whose defaults went into the user data. It may be slow.
	Defaults func() []string
	// Files are those that went into the group without leaving an origin in At or UserData.
	Files []string
	// Unsure is set where only the user data can show that the machines are EKS nodes.
	Unsure bool
	// UnderKarpenter is set where Karpenter launches the nodes, also if it adds nothing, as for its Custom family.
	UnderKarpenter bool
	// InTemplate is set where the user data is a launch template's.
	InTemplate bool

	Source Source

	// Dormant is set for a group that the configuration has switched off.
	Dormant bool
	Rollout Rollout
	// Deployments are the roots that have the group, if it is one of Terraform source.
	Deployments []Deployment

	// Dropped are the user's settings that never get into the user data.
	Dropped   []value.Loss
	Additions Additions
	Metadata  node.MetadataOptions
	// Judge, if set, looks at the booted Node for what only this format can tell.
	Judge    func(*node.Node)
	Findings finding.List

	// Variants are what the group comes to under other values of the file's parameters, and When says which.
	Variants []*Group
	When     string
	// Unlikely is set for a variant that rests on several assumptions. It can excuse a fault, but adds no notes.
	Unlikely bool
	// Branches are variants for allowed values other than a parameter's default. Their faults are notes, but unlike
	// Variants they excuse no fault of the group itself.
	Branches []*Group
	// Spec, if set, gives the same group as a spec, for its own launch mode unless another is stated.
	Spec func(launch target.Launch, found *finding.List) *value.Value
}

// Hide notes that the group's user data cannot be told.
func (g *Group) Hide(at text.Origin, fix, format string, args ...any) {
	g.Hidden, g.Remedy = fmt.Sprintf(format, args...), fix
	g.Findings.Add(Unchecked, at, "%s, so it is not checked", g.Hidden).Fixf("%s", fix)
}

// Refuse reports what a program refuses before any node is launched. The format follows "PROGRAM refuses".
func Refuse(found *finding.List, program string, at text.Origin, format string, args ...any) *finding.Finding {
	return found.Add(Refused, at, program+" refuses "+format, args...).Stops(finding.Launch, program)
}

// Drop gives the loss of a setting that a program leaves out of the user data. Name is the setting's, with dots.
func Drop(program, name string, setting *value.Value, why, fix string) value.Loss {
	return value.Loss{
		Path: strings.Split(name, "."), Lost: setting, By: text.Program(program),
		Cause: value.Cause{Why: why, Rule: value.Overridden, Fix: fix},
	}
}

// Losses reports dropped settings for which no Node is booted.
func Losses(dropped []value.Loss) *finding.List {
	n := node.New(target.Target{})
	n.Losses.Losses = dropped
	rules.Lost(n)
	return &n.Findings
}

// Beside gives what a boot needs to know of the group before it starts.
func (g *Group) Beside() userdata.Beside {
	return userdata.Beside{Image: g.Image, Kubelet: g.Additions.Kubelet, LocalDisks: g.Additions.LocalDisks != nil}
}

// Finish completes a Node that was booted from the group's user data.
func (g *Group) Finish(n *node.Node) {
	n.Losses.Losses = append(n.Losses.Losses, g.Dropped...)
	n.Metadata = g.Metadata
	g.Additions.apply(n)
	g.Network.Check(n, g.At)
	if g.Judge != nil {
		g.Judge(n)
	}
}

// Readings lists the group under each set of values that was tried, itself first. A nil group has none.
func (g *Group) Readings() []*Group {
	if g == nil {
		return nil
	}
	return slices.Concat([]*Group{g}, g.Variants, g.Branches)
}
