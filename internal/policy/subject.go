package policy

import (
	"cmp"
	"slices"

	"github.com/nodeboot/nodeboot/internal/explain"
	"github.com/nodeboot/nodeboot/internal/instance"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/option"
	"github.com/nodeboot/nodeboot/internal/program/kubelet"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
	"github.com/nodeboot/nodeboot/target"
)

// subject is a node as policies see it: explain's JSON, with origins and with what is unknown kept in.
type subject struct {
	tree, defaults *value.Value
	// Each of these says why the node may have more than the tree, or is empty. Gap is about a part of the user data
	// that is not known, code about a program that nodeboot cannot read, and the others about kubelet's own input.
	gap, code, config, flags string
}

func newSubject(n *node.Node, fields *value.Value, gap string) *subject {
	s := &subject{tree: explain.Inventory(n), defaults: value.NewMap(text.Origin{}), gap: gap}
	own := text.Program("nodeboot")
	put := func(data any, path ...string) { s.tree.PutAt(own, path, value.Of(own, data)) }
	put(targetOf(n), "target")
	put(string(n.Verdict()), "joins")
	if n.Verdict() == node.Undecided {
		put(value.NewUnknown(own, "more than the user data"), "joins")
	}
	put(n.Doubts, "doubts")
	put(n.Cluster, "cluster")
	put(asStrings(n.Kubelet.Labels), "labels")
	put(n.Kubelet.Taints, "taints")
	put(n.Kubelet.Config, "kubelet", "config")
	put(n.Kubelet.Flags, "kubelet", "flags")
	put(n.Containerd, "containerd", "config")
	put(allocatable(n), "allocatable")
	put(n.LocalDisks, "localDisks")
	put(asStrings(n.Environment), "environment")
	put(asStrings(n.Sysctls), "sysctls")
	put(n.Packages, "packages")
	put(n.Permissions, "permissions")
	put(n.Settings, "osSettings")
	s.addLists(n, explain.Of(n, fields))
	s.defaults.PutAt(own, value.Path{"kubelet", "config"}, kubelet.Defaults(n.Kubelet, n.Target.Kubernetes))

	if code := s.tree.Get("unread", "0"); code != nil {
		s.code = "nodeboot cannot read " + code.Str() + " (" + code.Origin.String() + "), which may set it"
	}
	windows := n.Target.OS == target.Windows
	switch {
	case n.Fails() && n.Kubelet.Config.Len() == 0:
		s.flags = "the boot fails before kubelet starts"
	case n.Target.OS == target.Ubuntu:
		s.flags = "nodeboot does not know all that Ubuntu's image gives kubelet"
	case n.Kubelet.Partial && !windows, slices.ContainsFunc(kubelet.ParseFlags(n.Kubelet.Flags), (*kubelet.Flag).Opaque):
		s.flags = "a part of kubelet's files or command line is not known, and may set it"
	case n.Kubelet.Config.Len() == 0 && !windows:
		s.flags = "the user data does not start kubelet"
	}
	if s.config = s.flags; windows {
		s.config = "AWS does not publish what Windows nodes have by default"
	}
	return s
}

// targetOf leaves unknown what was only assumed. The user data itself shows the OS.
func targetOf(n *node.Node) *value.Value {
	own := text.Program("nodeboot")
	all := value.NewMap(own)
	for _, o := range option.All {
		switch used := o.Get(n.Target); {
		case text.OneOf(o.Key, "launch kubernetes instanceType amiRelease") && o.Get(n.Stated) == "",
			o.Key == option.OS.Key && used == "":
			all.Put(o.Key, value.NewUnknown(own, "--"+o.Flag+", which nothing states"))
		case used != "":
			all.Put(o.Key, value.Of(own, used))
		}
	}
	return all
}

func allocatable(n *node.Node) map[string]any {
	machine, _ := instance.Lookup(n.Target.InstanceType)
	room := kubelet.Allocatable(n.Kubelet, machine)
	all := map[string]any{"cpu": room.CPU, "pods": room.Pods, "approximateMemory": room.ApproximateMemory}
	for key, amount := range all {
		if amount == "" || amount == 0 {
			all[key] = value.NewUnknown(text.Origin{}, "the instance type, or a setting that is not known")
		}
	}
	return all
}

// asStrings copies a tree of maps, with each number and boolean as it is written.
func asStrings(v *value.Value) *value.Value {
	if v.Kind() != value.Map {
		s := value.InPlaceOf(v, value.NewString(v.Text()))
		s.Origin, s.Doubt = v.Origin, v.Doubt
		return s
	}
	all := value.NewMap(v.Origin)
	for key, field := range v.Fields() {
		all.Put(key, asStrings(field))
	}
	return all
}

func (s *subject) addLists(n *node.Node, view *explain.View) {
	add := func(list string, at text.Origin, fields map[string]any) {
		s.tree.Get(list).Append(value.Of(at, fields))
	}
	for _, list := range []string{"access", "files", "settings", "steps"} {
		s.tree.Put(list, value.NewList(text.Origin{}))
	}
	for _, a := range n.Access() {
		add("access", text.Origin{}, map[string]any{"action": a.Action, "resource": a.Resource, "for": a.For, "if": a.If})
	}
	for _, file := range view.Files {
		add("files", file.Origin, map[string]any{"path": file.Path, "mode": cmp.Or(file.Mode, "0644")})
	}
	for _, setting := range view.Settings {
		fields := map[string]any{
			"path": setting.Path, "name": setting.Name, "value": setting.Value, "fate": setting.Fate, "why": setting.Why,
		}
		if setting.Fate == explain.Unknown {
			fields["value"] = value.NewUnknown(setting.At, setting.Value)
		}
		add("settings", setting.At, fields)
	}
	for _, step := range n.Steps {
		effects := []string{}
		for _, effect := range step.Effects {
			effects = append(effects, string(effect.Kind)+" "+effect.Subject)
		}
		add("steps", step.Source.Origin(), map[string]any{
			"stage": step.Stage, "source": text.Show(step.Source.String()), "summary": step.Summary, "effects": effects,
		})
	}
}

// mayAdd says why the list or map at a path may hold more than is known, or gives "".
func (s *subject) mayAdd(path value.Path) string {
	if len(path) == 0 { // It may lack a proxy or local disks.
		return cmp.Or(s.gap, s.code)
	}
	switch section, depth := path[0], len(path); {
	case section == "kubelet" && depth > 1 && path[1] == "config":
		return cmp.Or(s.gap, s.config, s.code)
	case section == "kubelet" && depth > 1, text.OneOf(section, "labels taints cluster"):
		return cmp.Or(s.gap, s.flags, s.code)
	case text.OneOf(section, "containerd osSettings environment") && path.String() != "containerd",
		text.OneOf(section, "sysctls packages files units commands mirrors settings") && depth == 1:
		return cmp.Or(s.gap, s.code)
	case text.OneOf(section, "hooks steps permissions access unread doubts") && depth == 1:
		return s.gap
	}
	return ""
}

// mayReplace says why a value that the user did not write may be another on the node, or gives "".
func (e *evaluation) mayReplace(path value.Path) string {
	code := ""
	if e.doubtsDefaults {
		code = e.code
	}
	switch path[0] {
	case "kubelet", "allocatable":
		return cmp.Or(e.gap, e.config, code)
	case "containerd", "osSettings", "units", "metadata", "joins":
		return cmp.Or(e.gap, code)
	}
	return ""
}
