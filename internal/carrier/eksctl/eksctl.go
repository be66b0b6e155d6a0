// Package eksctl reads a ClusterConfig. The file holds no user data, so for each node group the package writes what
// eksctl would, from the file's own texts, and reports what eksctl refuses or drops.
package eksctl

import (
	"cmp"
	"strings"

	"github.com/nodeboot/nodeboot/internal/carrier"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/program/kubelet"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
	"github.com/nodeboot/nodeboot/target"
)

const (
	name = "eksctl"

	extraConfig = "kubeletExtraConfig"
	preCommands = "preBootstrapCommands"
	override    = "overrideBootstrapCommand"
	maxPods     = "maxPodsPerNode"
)

// group is one entry of nodeGroups or managedNodeGroups.
type group struct {
	*carrier.Group
	// cluster is the whole file. What eksctl refuses is taken out of fields, so that it causes no second finding.
	cluster, fields *value.Value
	managed         bool
	os              target.OS
	labels          *value.Value
	taints          []kubelet.Taint
	// nodeConfig is what eksctl keeps of an override on AL2023.
	nodeConfig text.Text
	// overridden is set where the override takes the place of the script that passes the group's settings on.
	overridden bool
}

// Read gives the node groups of each ClusterConfig. For any other file it gives nil.
func Read(src text.Text) *carrier.File {
	if s := src.String(); !text.Mentions(s, "eksctl.io/") || !strings.Contains(s, "ClusterConfig") {
		return nil
	}
	docs, file := carrier.Manifests(src, "ClusterConfig")
	for _, doc := range docs {
		if doc.Get("kind").Str() != "ClusterConfig" || !strings.HasPrefix(doc.Get("apiVersion").Str(), "eksctl.io/") {
			continue
		}
		file = cmp.Or(file, &carrier.File{})
		doc = carrier.Substituted(doc, helperScript+helperVariables, preCommands, override)
		found := groups(doc)
		checkCluster(doc, found, &file.Findings)
		file.Groups = append(file.Groups, found...)
	}
	return file
}

func groups(cluster *value.Value) []*carrier.Group {
	var all []*carrier.Group
	first := map[string]text.Origin{}
	for _, list := range []string{"nodeGroups", "managedNodeGroups"} {
		for _, fields := range cluster.Get(list).Items() {
			if fields.Kind() != value.Map {
				continue
			}
			g := read(cluster, fields, list != "nodeGroups")
			if at, taken := first[g.Name]; taken {
				carrier.Refuse(&g.Findings, name, g.At, "a second node group of this name (%s)", at.Mention()).
					Fixf("give each group its own name, across nodeGroups and managedNodeGroups")
			} else if fields.Get("name").Str() != "" {
				first[g.Name] = g.At
			}
			all = append(all, g)
		}
	}
	return all
}

func read(cluster, fields *value.Value, managed bool) *carrier.Group {
	g := &group{cluster: cluster, fields: fields, managed: managed, Group: &carrier.Group{
		Name: cmp.Or(text.Show(fields.Get("name").Str()), "unnamed"), At: fields.Get("name").Where().Or(fields.Origin),
	}}
	g.Source.Eksctl = fields
	g.checkFields()
	g.setTarget()
	g.checkCombinations()
	g.setScheduling()
	image := g.fields.Get("ami").Str() + " " + g.fields.Get("releaseVersion").Str()
	g.Rollout = carrier.Rollout{By: carrier.Immutable, Image: strings.TrimSpace(image)}
	g.Spec, g.Judge = g.spec, g.judge
	if off := fields.Get("disablePodIMDS"); off.IsTrue() {
		g.Metadata.Tokens, g.Metadata.HopLimit = text.At(off.Where(), "required"), text.At(off.Where(), "1")
	}
	switch template := fields.Get("launchTemplate"); {
	case template.IsSet():
		g.Target.OS, g.Target.Launch = "", ""
		g.HideTemplate(template.Where())
	case g.os == "":
		g.Hide(g.At, "give amiFamily as eksctl spells it", "eksctl writes the user data for an AMI family that is not known")
	case g.os == target.AL2023:
		g.UserData = g.al2023()
	case g.os == target.Bottlerocket:
		g.UserData = g.bottlerocket()
	case g.os == target.Windows:
		g.UserData = g.windows()
	case g.os == target.AL2 && managed:
		g.UserData = g.managedAL2()
	default:
		g.UserData = g.cloudConfig()
	}
	return g.Group
}

func (g *group) judge(n *node.Node) {
	if g.overridden {
		g.notPassedOn(n)
	}
	g.checkClusterName(n)
	network := g.cluster.Get("kubernetesNetworkConfig")
	carrier.Network{ServiceRange: network.Get("serviceIPv4CIDR").Str()}.Check(n, g.At)
	checkOldFiles(n)
}

// customAMI reports whether the group names an AMI, rather than a way to find one.
func (g *group) customAMI() bool {
	ami := g.fields.Get("ami").Str()
	return ami != "" && !text.OneOf(ami, "auto auto-ssm static")
}

func (g *group) clusterVersion() target.Version {
	return carrier.Version(g.cluster.Get("metadata", "version").Str())
}

func (g *group) setTarget() {
	g.os = carrier.Family(cmp.Or(g.fields.Get("amiFamily").Str(), "AmazonLinux2023"))
	g.Target = target.Target{OS: g.os, Launch: target.SelfManaged, Kubernetes: g.clusterVersion()}
	switch {
	// EKS has no AMI type for Ubuntu, so eksctl puts an AMI ID in the launch template.
	case g.managed && (g.customAMI() || g.os == target.Ubuntu):
		g.Target.Launch = target.ManagedCustomAMI
	case g.managed:
		g.Target.Launch = target.Managed
		g.Target = carrier.Pinned(g.Target, g.fields.Get("releaseVersion").Str())
	}
	// An image of one's own may be older than its cluster.
	if g.customAMI() && g.os == target.AL2 && g.Target.Kubernetes > lastAL2 {
		g.Target.Kubernetes = 0
	}
	types := value.NewList(g.At, g.fields.Get("instanceType")).Append(g.fields.Get("instanceTypes").Items()...).
		Append(g.fields.Get("instancesDistribution", "instanceTypes").Items()...)
	for _, item := range types.Items() {
		if item.Known() && item.Str() != "" && item.Str() != "mixed" {
			g.InstanceTypes = append(g.InstanceTypes, item.Str())
		}
	}
	// eksctl picks an image that fits the instance types, and Windows has none for Arm.
	arch := carrier.ImageArch(g.fields.Get("ami").Str())
	if g.os == target.Windows {
		arch = carrier.AMD64
	}
	g.CheckArch(arch, g.At, "the image")
}

// setScheduling reads the labels and taints. A managed group's go to the EKS API.
func (g *group) setScheduling() {
	g.labels = value.NewMap(g.At)
	for key, label := range g.fields.Get("labels").Fields() {
		g.labels.Put(key, value.InPlaceOf(label, value.NewString(label.Text())))
	}
	carrier.CheckLabels(g.labels, &g.Findings)
	g.labels.Put("alpha.eksctl.io/cluster-name", value.NewString(own(g.clusterName().String())))
	g.labels.Put("alpha.eksctl.io/nodegroup-name", value.NewString(own(g.fields.Get("name").Str())))
	list := g.fields.Get("taints")
	if list.Kind() == value.Map {
		list = value.NewList(list.Origin)
		for key, rest := range g.fields.Get("taints").Sorted() {
			taint := kubelet.Taint{Key: text.At(rest.Where(), key), Effect: rest.Text()}
			if val, effect, ok := rest.Text().Cut(":"); ok {
				taint.Value, taint.Effect = val, effect
			}
			list.Append(taint.Map())
		}
	}
	g.taints = carrier.CheckTaints(list, nil, &g.Findings)
	if g.managed {
		g.Additions = carrier.Additions{By: "EKS", Labels: g.labels, Taints: g.taints}
	}
}

func own(s string) text.Text { return text.By(name, s) }

// lookedUp stands for what eksctl takes from the live cluster.
func lookedUp(what string) text.Text { return text.Hole(text.Program(name), "the cluster's "+what) }

func (g *group) clusterName() text.Text {
	if given := g.cluster.Get("metadata", "name"); given.Str() != "" {
		return given.Text()
	}
	return lookedUp("name")
}

func (g *group) clusterDNS() text.Text {
	if given := g.fields.Get("clusterDNS"); given.Str() != "" {
		return given.Text()
	}
	return lookedUp("DNS address")
}

// podLimit gives maxPodsPerNode, for which 0 is not set.
func (g *group) podLimit() *value.Value {
	if limit := g.fields.Get(maxPods); limit.IsScalar() && limit.Str() != "0" {
		return limit
	}
	return nil
}

func (g *group) labelList() text.Text {
	var pairs []text.Text
	for key, label := range g.labels.Sorted() {
		pairs = append(pairs, text.Concat(text.At(label.Where(), key+"="), label.Text()))
	}
	return text.Join(pairs, ",")
}

func (g *group) taintList() text.Text {
	var all []text.Text
	for _, taint := range g.taints {
		all = append(all, text.Concat(taint.Key, own("="), taint.Value, own(":"), taint.Effect))
	}
	return text.Join(all, ",")
}

func (g *group) commands() []text.Text { return g.fields.Get(preCommands).Texts() }
