// Package explain lists what a Node holds, in plain values.
package explain

import (
	"math"
	"slices"
	"strconv"

	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/rules"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
)

// View has the fields of a nodeboot.Explanation that come from the Node's settings, which documents them.
type View struct {
	Cluster, Labels, Sysctls, Uncertain map[string]string
	Taints, Packages, Unknown           []string
	Kubelet, Containerd                 map[string]any
	LocalDisks                          string
	Environment                         map[string]map[string]string
	Origins                             map[string]text.Origin
	Settings                            []Setting
	Files                               []node.File

	node *node.Node
	// configs is the known part of the Node's Tree for kubelet and containerd.
	configs *value.Value
	// covered holds where the values that are listed were written.
	covered map[text.Origin]bool
}

// Setting is one value and what became of it.
type Setting struct {
	Path, Name, Value, Fate, Why string
	At                           text.Origin
}

// The fates of a setting.
const (
	InForce   = "in-force"
	Unknown   = "unknown"
	Uncertain = "uncertain"
	Lost      = "lost"
)

// Of lists the settings of a Node. Fields are those of the spec that it was rendered from, if any.
func Of(n *node.Node, fields *value.Value) *View {
	x := &View{
		Cluster: map[string]string{}, Labels: map[string]string{}, Uncertain: map[string]string{}, Origins: map[string]text.Origin{},
		Taints: []string{}, Unknown: []string{}, node: n, configs: value.NewMap(text.Origin{}), covered: map[text.Origin]bool{},
	}
	x.settings()
	x.declared()
	x.machine()
	x.remaining(fields)
	x.options(fields)
	x.Kubelet, _ = finite(x.configs.Ensure(text.Origin{}, "kubelet", "config").Native()).(map[string]any)
	x.Containerd, _ = finite(x.configs.Ensure(text.Origin{}, "containerd", "config").Native()).(map[string]any)
	return x
}

func (x *View) settings() {
	tree := x.node.Tree()
	tree.Delete("settings") // Of the OS's own document, only what shows nowhere else is listed.
	for section, v := range tree.Fields() {
		for path, leaf := range v.Leaves(value.Path{section}) {
			if len(path) > 1 || leaf.Kind() != value.List {
				x.setting(path, leaf)
				continue
			}
			// Each taint and package has its own origin. The known ones come first, so that their indexes hold.
			known := slices.DeleteFunc(slices.Clone(leaf.Items()), func(item *value.Value) bool { return !item.Known() })
			unknown := slices.DeleteFunc(slices.Clone(leaf.Items()), (*value.Value).Known)
			for i, item := range slices.Concat(known, unknown) {
				x.setting(path.To(strconv.Itoa(i)), item)
			}
		}
	}
	for _, loss := range rules.Losses(x.node) {
		x.list(loss.Path, loss.Lost, Lost, loss.Cause.Why)
	}
}

func (x *View) setting(path value.Path, v *value.Value) {
	pointer := path.Pointer()
	switch {
	case !v.Known() || text.HasHole(path.String()):
		x.Unknown = append(x.Unknown, pointer)
		x.list(path, v, Unknown, "")
		return
	case v.Doubt != "":
		x.Uncertain[pointer] = v.Doubt
		x.list(path, v, Uncertain, v.Doubt)
	case path[len(path)-1] != "registerWithTaints": // Each taint is listed by itself.
		x.list(path, v, InForce, "")
	}
	x.Origins[pointer] = rules.Written(v)
	x.store(path, v)
}

func (x *View) list(path value.Path, v *value.Value, fate, why string) {
	x.cover(v)
	name := rules.Name(path)
	if len(path) == 2 && (path[0] == "taints" || path[0] == "packages") {
		name = path[0][:len(path[0])-1]
	}
	x.Settings = append(x.Settings, Setting{
		Path: path.Pointer(), Name: name, Value: v.String(), At: rules.Written(v), Fate: fate, Why: why,
	})
}

// store puts a known value into the field that its path names.
func (x *View) store(path value.Path, v *value.Value) {
	shown, key := v.Str(), path[len(path)-1]
	switch path[0] {
	case "cluster":
		x.Cluster[key] = shown
	case "labels":
		x.Labels[key] = shown
	case "taints":
		x.Taints = append(x.Taints, shown)
	case "packages":
		x.Packages = append(x.Packages, shown)
	case "localDisks":
		x.LocalDisks = shown
	case "sysctls":
		x.Sysctls = with(x.Sysctls, key, shown)
	case "environment":
		if len(path) == 3 {
			x.Environment = with(x.Environment, path[1], with(x.Environment[path[1]], key, shown))
		}
	case "kubelet", "containerd":
		x.configs.PutAt(v.Origin, path, v)
	}
}

func with[V any](m map[string]V, key string, v V) map[string]V {
	if m == nil {
		m = map[string]V{}
	}
	m[key] = v
	return m
}

// finite spells out the numbers that JSON lacks.
func finite(data any) any {
	switch data := data.(type) {
	case float64:
		if math.IsInf(data, 0) || math.IsNaN(data) {
			return strconv.FormatFloat(data, 'g', -1, 64)
		}
	case []any:
		for i, item := range data {
			data[i] = finite(item)
		}
	case map[string]any:
		for key := range data {
			data[key] = finite(data[key])
		}
	}
	return data
}
