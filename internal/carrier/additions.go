package carrier

import (
	"strings"

	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/program/kubelet"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
	"github.com/nodeboot/nodeboot/target"
)

// Additions are the user's settings that reach the node through the launcher's own part of the user data. A distro
// boots that part with unknown values, and these are laid over the result.
type Additions struct {
	// By names the launcher. Wins is set where its part comes last.
	By   string
	Wins bool
	// Labels is a map, and Taints come from CheckTaints.
	Labels *value.Value
	Taints []kubelet.Taint
	// Kubelet is a configuration. With WholeMaps each of its maps replaces the node's, as a flag does.
	Kubelet   *value.Value
	WholeMaps bool
	// LocalDisks is as in a Node.
	LocalDisks *value.Value
}

var configPath = value.Path{"kubelet", "config"}

func (a Additions) apply(n *node.Node) {
	if !n.Target.Launch.Merges() {
		return
	}
	cause := value.Cause{Why: a.By + " sets it too, and has the last word", Rule: value.Overridden, Fix: "set it in one place only"}
	for key, label := range a.Labels.Fields() {
		if label.IsScalar() && (a.Wins || !n.Kubelet.Labels.Get(key).Where().IsUser()) {
			own := value.InPlaceOf(label, value.NewString(label.Text()))
			n.Losses.Set(n.Kubelet.Labels, value.Path{"labels"}, value.Path{key}, own, cause)
		}
	}
	flagged := userFlags(n)
	if !flagged["registerWithTaints"] {
		a.addTaints(n)
	}
	if a.LocalDisks != nil {
		n.Losses.Replace(value.Path{"localDisks"}, n.LocalDisks, a.LocalDisks, a.LocalDisks.Where(), cause)
		n.LocalDisks = a.LocalDisks
	}
	// Bottlerocket validates the merged settings, so its boot has taken these in already.
	isMerged := n.Target.OS == target.Bottlerocket && n.Settings.Len() > 0
	if a.Kubelet.Len() == 0 || n.Kubelet.Config.Kind() != value.Map || isMerged {
		return
	}
	before := faults(n)
	for key, setting := range a.Kubelet.Fields() {
		old := n.Kubelet.Config.Get(key)
		switch {
		case flagged[key]:
			n.Losses.Replace(configPath.To(key), setting, old, old.Where(),
				value.Cause{Why: "a flag in the user data outranks it", Rule: value.Overridden, Fix: "remove the flag"})
		case a.WholeMaps:
			n.Losses.Set(n.Kubelet.Config, configPath, value.Path{key}, setting.Clone(), cause)
		default:
			n.Kubelet.Config.Put(key, n.Losses.Merge(old, setting, configPath.To(key), value.NullStays, cause))
		}
	}
	for _, f := range faults(n).All {
		if before.Like(f) == nil {
			n.Findings.Append(f)
		}
	}
}

// faults gives what kubelet makes of the node's configuration as it stands.
func faults(n *node.Node) *finding.List {
	var found finding.List
	kubelet.Start(kubelet.Input{
		Version: n.Target.Kubernetes, Windows: n.Target.OS == target.Windows, Config: n.Kubelet.Config, Partial: n.Kubelet.Partial,
	}, &found, nil)
	return &found
}

// userFlags gives the fields of kubelet's configuration that the user data sets by flag.
func userFlags(n *node.Node) map[string]bool {
	fields := map[string]bool{}
	for _, flag := range kubelet.ParseFlags(n.Kubelet.Flags) {
		if len(flag.Field) > 0 {
			fields[flag.Field[0]] = flag.Words[0].Origin().IsUser()
		}
	}
	return fields
}

func (a Additions) addTaints(n *node.Node) {
	has := map[string]bool{}
	for _, taint := range n.Kubelet.Taints.Items() {
		has[taint.Str()] = true
	}
	for _, taint := range a.Taints {
		if spelt := taint.Text(); !has[spelt.String()] {
			has[spelt.String()] = true
			n.Kubelet.Taints.Append(value.NewString(spelt))
			if field := n.Kubelet.Config.Get("registerWithTaints"); field.Kind() == value.List {
				field.Append(taint.Map())
			}
		}
	}
}

// CheckLabels reports the labels of a map that no node can register with, and takes them out.
func CheckLabels(labels *value.Value, found *finding.List) {
	for key, label := range labels.Fields() {
		if !kubelet.CheckLabel(text.At(label.Where(), key), label.Text(), found) {
			labels.Delete(key)
		}
	}
}

// CheckTaints reports the faulty items of a list of taints, and returns the others. Effect, if given, turns the
// file's spelling of an effect into kubelet's.
func CheckTaints(list *value.Value, effect func(text.Text, *finding.List) text.Text, found *finding.List) []kubelet.Taint {
	var taints []kubelet.Taint
	for _, item := range list.Items() {
		if item.Kind() != value.Map {
			continue
		}
		taint := kubelet.Taint{Key: item.Get("key").Text(), Value: item.Get("value").Text(), Effect: item.Get("effect").Text()}
		if taint.Key.Len() == 0 {
			taint.Key = text.At(item.Origin, "")
		}
		if effect != nil {
			taint.Effect = effect(taint.Effect, found)
		}
		if kubelet.CheckTaint(taint, found) {
			taints = append(taints, taint)
		}
	}
	return taints
}

var apiEffects = map[string]string{
	"NoSchedule": "NO_SCHEDULE", "PreferNoSchedule": "PREFER_NO_SCHEDULE", "NoExecute": "NO_EXECUTE",
}

// apiEffect reads an effect as the EKS API spells it.
func apiEffect(written text.Text, found *finding.List) text.Text {
	effect, ok := kubelet.Effect(written.String())
	if !ok {
		return written
	}
	if s := written.String(); s != strings.ToUpper(s) || !strings.Contains(s, "NO_") {
		Refuse(found, "EKS", written.Origin(), "the taint effect %s", written).
			Fixf("write NO_SCHEDULE, PREFER_NO_SCHEDULE or NO_EXECUTE").Editing(finding.Replace.On(written, apiEffects[effect]))
	}
	return text.At(written.Origin(), effect)
}
