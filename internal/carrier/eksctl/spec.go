package eksctl

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/carrier"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/specfile"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/userdata"
	"github.com/nodeboot/nodeboot/internal/value"
	"github.com/nodeboot/nodeboot/spec"
	"github.com/nodeboot/nodeboot/target"
)

// defaultVersion is eksctl's, for a file that states none.
const defaultVersion target.Version = 34

// spec gives the group as a spec, or nil. The file has no endpoint or CA, so the node looks them up.
func (g *group) spec(launch target.Launch, found *finding.List) *value.Value {
	if g.Hidden != "" {
		found.Add(specfile.Unsupported, g.At, "%s, so there is nothing to render", g.Hidden).
			Fixf("write a spec: nodeboot init starts one")
		return nil
	}
	tree := value.Of(g.At, map[string]any{"nodeboot": spec.Format, "os": string(g.os), "launch": string(g.Target.Launch)})
	tree.Put("kubernetes", g.version(found))
	if g.Target.MinAMIRelease != "" {
		tree.Put("minAMIRelease", value.Of(g.At, string(g.Target.MinAMIRelease)))
	}
	if len(g.InstanceTypes) > 0 {
		tree.Put("instanceTypes", value.Of(g.At, g.InstanceTypes))
	}
	launch = cmp.Or(launch, g.Target.Launch)
	// A managed group's labels and taints go to the EKS API, and EKS writes them unless the group has its own AMI.
	if launch != target.Managed || g.Target.Launch != target.Managed {
		g.putScheduling(tree)
	}
	if !launch.Merges() {
		at := g.cluster.Get("metadata").Where().Or(g.At)
		tree.Ensure(at, "cluster").Put("name", g.cluster.Get("metadata", "name")).Put("discover", value.NewMap(g.At))
	}
	if dns := g.fields.Get("clusterDNS"); dns.Str() != "" && (!launch.Merges() || !g.Target.Launch.Merges()) {
		tree.Ensure(dns.Origin, "cluster").Put("dns", value.NewList(dns.Origin, dns))
	}
	config := g.extraConfig()
	if g.os == target.AL2023 {
		config.Delete("clusterDNS")
	}
	// eksctl leaves the reserved memory as it is, which the spec's own maxPods would not.
	if limit := g.podLimit(); g.os != target.Windows || !g.managed {
		config.Put("maxPods", limit)
	}
	if config.Len() > 0 {
		tree.Ensure(g.At, "kubelet").Put("config", config)
	}
	if settings := g.settings(); g.os == target.Bottlerocket && settings.Len() > 0 {
		tree.Ensure(g.At, "raw").Put("settings", settings)
	}
	g.putCommands(tree, found)
	for path, leaf := range tree.Leaves(nil) {
		if !leaf.Known() || text.HasHole(path.String()) {
			found.Add(specfile.Unsupported, leaf.Where(), "%.60s has yet to be filled in", leaf).
				Fixf("render the file that envsubst gives")
			return nil
		}
	}
	return tree
}

func (g *group) version(found *finding.List) *value.Value {
	given := g.cluster.Get("metadata", "version")
	if given.IsScalar() && !text.OneOf(given.Str(), "auto latest default") {
		return given
	}
	version := defaultVersion
	if g.os == target.AL2 {
		version = lastAL2
	}
	found.Add(carrier.Unchecked, g.At, "the file states no Kubernetes version, so this is for %s unless %s is given",
		version, diag.Option{Name: "kubernetes"}).
		Fixf("set metadata.version")
	return value.Of(g.At, version.String())
}

func (g *group) putScheduling(tree *value.Value) {
	tree.Put("labels", g.labels)
	// eksctl's helper script reads these at boot, and workloads select by them.
	if g.os == target.Ubuntu || g.os == target.AL2 && !g.managed {
		g.labels.Put("node-lifecycle", value.Of(g.At, map[string]any{"metadata": "instance-life-cycle"}))
		g.labels.Put("alpha.eksctl.io/instance-id", value.Of(g.At, map[string]any{"metadata": "instance-id"}))
	}
	for _, taint := range g.taints {
		tree.Put("taints", cmp.Or(tree.Get("taints"), value.NewList(taint.Key.Origin())).Append(taint.Map()))
	}
}

func (g *group) putCommands(tree *value.Value, found *finding.List) {
	hooks := value.NewList(g.fields.Get(preCommands).Where())
	for i, command := range g.commands() {
		if g.os != target.Windows && (g.os != target.AL2 || !g.managed || !strings.HasPrefix(command.String(), "#!")) {
			command = inBash(command)
		}
		// With eksctl a command that fails does not keep the node out.
		hooks.Append(value.Of(command.Origin(),
			map[string]any{"name": fmt.Sprint("pre-bootstrap-", i+1), "run": command, "onFailure": "continue"}))
	}
	if hooks.Len() > 0 {
		tree.Ensure(hooks.Origin, "hooks").Put("beforeKubelet", hooks)
	}
	switch command := g.fields.Get(override); {
	case !command.IsSet():
	case g.os == target.AL2023:
		part := map[string]any{"contentType": userdata.NodeConfig, "content": g.nodeConfig}
		tree.Ensure(command.Where(), "raw").Put("parts", value.Of(command.Where(), []any{part}))
	default:
		found.Add(specfile.Unsupported, command.Where(), "%s replaces the bootstrap that render would write", override).
			Fixf("remove it, or turn the group into a spec with nodeboot migrate")
	}
}
