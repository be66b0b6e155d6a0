package karpenter

import (
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/carrier"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/program/kubelet"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
	"github.com/nodeboot/nodeboot/target"
)

// everyFamily are the fields of spec.kubelet that Karpenter can pass to any family. Only AL2023 takes others.
var everyFamily = []string{
	"clusterDNS", "cpuCFSQuota", "evictionHard", "evictionMaxPodGracePeriod", "evictionSoft", "evictionSoftGracePeriod",
	"imageGCHighThresholdPercent", "imageGCLowThresholdPercent", "kubeReserved", "maxPods", "podsPerCore", "systemReserved",
}

// additions gives what Karpenter writes into its own part of the user data.
func additions(g *carrier.Group, class, pool, settings *value.Value) carrier.Additions {
	os, found := g.Target.OS, &g.Findings
	a := carrier.Additions{By: name, Wins: true, WholeMaps: os != target.AL2023, Kubelet: kubeletSettings(g, settings)}
	template := pool.Get("spec", "template")
	a.Labels = value.NewMap(text.Origin{})
	for key, label := range template.Get("metadata", "labels").Fields() {
		// Karpenter keeps these from kubelet, and sets them itself once the node has registered.
		domain, _, _ := strings.Cut("."+key, "/")
		if !strings.HasSuffix(domain, ".kubernetes.io") && !strings.HasSuffix(domain, ".k8s.io") {
			a.Labels.Put(key, label)
		}
	}
	carrier.CheckLabels(a.Labels, found)
	a.Labels.Put(poolGroup+"nodepool", pool.Get("metadata", "name")).Put(classGroup+"ec2nodeclass", class.Get("metadata", "name"))
	for _, key := range []string{"taints", "startupTaints"} {
		a.Taints = append(a.Taints, carrier.CheckTaints(template.Get("spec", key), nil, found)...)
	}
	if policy := class.Get("spec", "instanceStorePolicy"); policy.Str() == "RAID0" && os != target.Windows {
		a.LocalDisks = value.NewString(text.At(policy.Origin, "raid0"))
	}
	return a
}

func kubeletSettings(g *carrier.Group, written *value.Value) *value.Value {
	settings, os := written.Clone(), g.Target.OS
	checkKubelet(settings, &g.Findings)
	// Releases up to 1.14 have a schema, and what happens to other fields depends on the client. Later ones refuse them.
	drop := func(key, why, fix string) {
		if meant := finding.Closest(key, everyFamily); meant != "" && meant != key {
			fix = "did you mean " + meant + "?"
		}
		edits := settings.Rename(key, finding.Meant(key, everyFamily))
		loss := carrier.Drop(name, "kubelet.config."+key, settings.Delete(key), why+", and drops it or refuses the EC2NodeClass", fix)
		loss.Edits = edits
		g.Dropped = append(g.Dropped, loss)
	}
	oneValue := os != "" && os != target.AL2023 && g.Target.Launch == target.Karpenter
	for key, setting := range settings.Fields() {
		switch other := !slices.Contains(everyFamily, key) && !text.HasHole(key); {
		case key == "registerWithTaints":
			drop(key, "Karpenter sets the taints itself", "put them in the NodePool's spec.template.spec.taints")
		case other && os != "" && os != target.AL2023:
			drop(key, "Karpenter cannot pass it to "+string(os), "set it in userData")
		case other && !kubelet.IsField(key):
			drop(key, "Karpenter knows no such field", "remove it")
		case other:
			g.Findings.Add(carrier.Unchecked, setting.Where(), "up to release 1.14 Karpenter's spec.kubelet has no field %s", key).
				So("it is dropped there, or the EC2NodeClass is refused").Fixf("for those releases, set it in a NodeConfig in userData")
		case key == "podsPerCore" && os == target.Bottlerocket && oneValue:
			drop(key, "Karpenter cannot pass it to "+string(os), "set maxPods")
		case key == "clusterDNS" && setting.Len() > 1 && oneValue:
			settings.Put(key, value.InPlaceOf(setting, value.NewList(setting.Origin, setting.Get("0"))))
			g.Dropped = append(g.Dropped, carrier.Drop(name, "kubelet.config."+key,
				value.NewList(setting.Get("1").Origin, setting.Items()[1:]...),
				"Karpenter passes only the first address to "+string(os)+", or refuses the EC2NodeClass", "give one address"))
		case key == "maxPods" && setting.Kind() == value.String:
			settings.Put(key, computed(setting))
		case key == "kubeReserved" || key == "systemReserved":
			for resource, amount := range setting.Fields() {
				if strings.ContainsAny(amount.Str(), "()*/?_") || strings.Contains(amount.Str(), "vcpus") {
					setting.Put(resource, computed(amount))
				}
			}
		}
	}
	return settings
}

// notPassedOn logs the settings of spec.kubelet that the user data of the Custom family does not repeat.
func notPassedOn(n *node.Node, settings *value.Value) {
	if !showsKubelet(n) {
		return
	}
	for path, setting := range settings.Leaves(nil) {
		final := n.Kubelet.Config.Get(path...)
		// What the image works out by itself may come to the same, but for the pod limit, which follows the instance type.
		settled := final.Known() || path.String() == "maxPods" && !final.Origin.IsUser()
		if len(path) > 0 && setting.Known() && settled && !kubelet.Same(path, setting, final) {
			n.Losses.Replace(value.Path{"kubelet", "config"}.To(path...), setting, nil, text.Program(name), value.Cause{
				Why:  "for the Custom family Karpenter only plans by spec.kubelet, and passes none of it to the node",
				Rule: value.Overridden, Fix: "set the same in userData",
			})
		}
	}
}

// computed stands for an expression that Karpenter evaluates for each instance type.
func computed(expression *value.Value) *value.Value {
	return value.InPlaceOf(expression, value.NewUnknown(expression.Origin, expression.Str()))
}

// droppedKubelet gives the kubelet settings of a v1 NodePool as losses.
func droppedKubelet(pool *value.Value) (dropped []value.Loss) {
	for _, spec := range []*value.Value{pool.Get("spec", "template", "spec"), pool.Get("spec")} {
		// The second is the name that a Provisioner had for them.
		for _, key := range []string{"kubelet", "kubeletConfiguration"} {
			if spec.Get(key).IsSet() && pool.Get("apiVersion").Str() == poolGroup+"v1" {
				dropped = append(dropped, carrier.Drop(name, key, spec.Get(key),
					"a "+poolGroup+"v1 NodePool has no such field, so the API server drops it or refuses the NodePool",
					"move the settings to spec.kubelet of the EC2NodeClass"))
			}
		}
	}
	return dropped
}

// misnamed gives the user data and kubelet settings of a class that stand under a key which it does not have.
func misnamed(class *value.Value) (dropped []value.Loss) {
	drop := func(key string, field *value.Value, meant string, edits ...finding.Edit) {
		loss := carrier.Drop(name, key, field,
			"an EC2NodeClass has no such field here, so the API server drops it or refuses the class", "write spec."+meant)
		loss.NameOnly, loss.Edits = true, edits
		dropped = append(dropped, loss)
	}
	for key, field := range class.Get("spec").Fields() {
		meant := finding.Closest(key, []string{"userData", "kubelet", "instanceStorePolicy", "amiFamily"})
		if strings.HasPrefix(key, "kubelet") {
			meant = "kubelet"
		}
		if meant != "" && meant != key && field.IsSet() && !text.HasHole(key) {
			drop(key, field, meant, class.Get("spec").Rename(key, finding.Meant(key, []string{meant}))...)
		}
	}
	// Too little or too much indentation puts it beside spec, or into the field above.
	for _, holder := range []*value.Value{class, class.Get("spec", "metadataOptions")} {
		if field := holder.Get("userData"); field.IsSet() {
			drop("userData", field, "userData")
		}
	}
	return dropped
}

// required gives the values that a pool allows for a label, or nil where it lists none.
func required(pool *value.Value, label string) *value.Value {
	for _, requirement := range pool.Get("spec", "template", "spec", "requirements").Items() {
		if requirement.Get("key").Str() == label && requirement.Get("operator").Str() == "In" {
			return requirement.Get("values")
		}
	}
	return nil
}

func instanceTypes(pool *value.Value) []string {
	var names []string
	for _, item := range required(pool, typeLabel).Items() {
		if item.Known() && item.Str() != "" {
			names = append(names, item.Str())
		}
	}
	return names
}

// checkArch reports a pool that can launch nothing. Karpenter skips the instance types that no image fits, so a
// pool with one that does fit is sound.
func checkArch(terms, pool *value.Value, found *finding.List) {
	images := sharedArch(terms, func(term *value.Value) carrier.Arch {
		return carrier.ImageArch(term.Get("name").Str() + term.Get("ssmParameter").Str())
	})
	arches, types := required(pool, "kubernetes.io/arch"), required(pool, typeLabel)
	report := func(list *value.Value, arch carrier.Arch) bool {
		if images == "" || arch == images || arch != carrier.AMD64 && arch != carrier.ARM64 {
			return false
		}
		found.Add(carrier.WrongArch, list.Where(),
			"the NodePool allows only %s, and its EC2NodeClass selects only images for %s", arch, images).
			Stops(finding.Launch, name).
			Fixf("add an image for %s to amiSelectorTerms, or use an alias, which has both", arch)
		return true
	}
	if !report(arches, sharedArch(arches, func(item *value.Value) carrier.Arch { return carrier.Arch(item.Str()) })) {
		report(types, sharedArch(types, func(item *value.Value) carrier.Arch { return carrier.TypeArch(item.Str()) }))
	}
}

// sharedArch gives the architecture that every item of a list has, if there is one.
func sharedArch(list *value.Value, archOf func(*value.Value) carrier.Arch) carrier.Arch {
	first := archOf(list.Get("0"))
	if slices.ContainsFunc(list.Items(), func(item *value.Value) bool { return archOf(item) != first }) {
		return ""
	}
	return first
}
