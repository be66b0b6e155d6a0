// Package al2023 knows Amazon Linux 2023 both ways: it renders a spec as a NodeConfig in MIME, and models what EKS,
// Karpenter, nodeadm and the AMI's units make of any user data.
package al2023

import (
	"path"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/program/containerd"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
	"github.com/nodeboot/nodeboot/target"
)

const fixManagedPods = "give maxPods as a number, or use launch: managed-custom-ami, where EKS adds nothing"

// Refuses says what to do instead if the target can never honour a spec field, and else "".
func Refuses(field string, t target.Target) string {
	top, _, _ := strings.Cut(field, ".")
	switch {
	case field == "dockerBridge":
		return "remove it: AL2023 has no Docker"
	case field == "raw.bootstrapArgs":
		return "use raw.nodeConfig or kubelet.flags: AL2023 has no bootstrap.sh"
	case field == "raw.settings":
		return "use raw.nodeConfig: settings are Bottlerocket's"
	case t.Bootstrap == target.ByAMI && (field == "raw.nodeConfig" ||
		slices.Contains([]string{"cluster", "labels", "taints", "maxPods", "kubelet", "containerd", "localDisks", "swap"}, top)):
		return "set it in the image, or remove bootstrap: ami, under which no NodeConfig is written"
	case t.Launch.Merges() && top == "cluster" && field != "cluster.dns":
		return "remove it: the launcher supplies the cluster's details"
	case t.Launch == target.Managed && top == "maxPods" && field != top:
		return fixManagedPods
	case t.Launch == target.Karpenter:
		return karpenterOwns[map[string]string{"cluster": "clusterDNS", "taints": "registerWithTaints", "maxPods": "maxPods"}[top]]
	}
	return ""
}

// Resembles scores from 0 to 100 how much bare user data looks like AL2023's.
func Resembles(userData string, _ target.OS) int {
	const hasNodeConfig = 95
	if strings.Contains(userData, apiVersion) { // the usual case, which needs no copy in lower case
		return hasNodeConfig
	}
	lower := strings.ToLower(userData)
	has := func(word string) bool { return strings.Contains(lower, word) }
	switch {
	case has("application/node.eks.aws") || has("node.eks.aws/v1"):
		return hasNodeConfig
	case has("kind: nodeconfig") && has("eks"):
		return 80
	case has("nodeadm init") || has(dropInDir) || has(kubeletConfigFile) || has(runUnit):
		return 60
	case strings.HasPrefix(lower, "#!") || strings.HasPrefix(lower, "#cloud-config") || has("multipart/mixed"):
		// Any Linux could run it. Among those, this is the one that new nodes have.
		return 20
	}
	return 0
}

// Configures reports whether a file matters only through the settings that the Node shows.
func Configures(_ *node.Node, name string) bool {
	return path.Dir(name) == path.Clean(dropInDir) || name == environmentFile ||
		strings.HasPrefix(name, "/etc/kubernetes/kubelet/config.json")
}

// commonFields are the parts of a NodeConfig that show in the Node's cluster, kubelet and local disks.
var commonFields = []string{"cluster", "kubelet.config", "kubelet.flags", "instance.localStorage.strategy"}

// Adopt gives the spec fields for the rest of the merged NodeConfig.
func Adopt(n *node.Node) node.SpecFields {
	fields := value.NewMap(text.Origin{})
	for keys, leaf := range n.Settings.Leaves(nil) {
		dotted := keys.String() + "."
		if !leaf.IsSet() || leaf.Kind() == value.Map || !leaf.Origin.IsUser() ||
			slices.ContainsFunc(commonFields, func(field string) bool { return strings.HasPrefix(dotted, field+".") }) {
			continue
		}
		place := value.Path{"raw", "nodeConfig"}.To(keys...)
		switch {
		case keys[0] == containerd.Path[0]:
			place = keys
		case dotted == "kubelet.maxPodsExpression." && n.Target.NeedsBootstrap() &&
			n.Settings.Get("kubelet", "config", "maxPods") == nil:
			place = value.Path{"maxPods", "expression"}
		case strings.HasPrefix(dotted, "instance.environment.default.") && strings.HasSuffix(strings.ToLower(dotted), "_proxy.") &&
			n.Declared.Get("proxy") != nil:
			continue // The proxy field writes these.
		case dotted == "featureGates."+noEC2Gate+"." && !leaf.IsTrue():
			continue // That is the default, to which a proxy with its own authority sets it back.
		}
		fields.PutAt(leaf.Where(), place, leaf.Clone())
	}
	return node.SpecFields{Fields: fields}
}
