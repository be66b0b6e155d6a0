package explain

import (
	"cmp"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/program/kubelet"
	"github.com/nodeboot/nodeboot/internal/rules"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
)

// listedWhole are the fields of a spec that are its target, or whose items are listed by name or as steps.
var listedWhole = []string{
	"nodeboot", "os", "launch", "kubernetes", "instanceTypes", "files", "units", "trust", "hooks", "volumes", "users",
}

// remaining lists what the user wrote and no setting so far stands for: the flags of kubelet that have no field, and
// the rest of the OS's own document and of the spec.
func (x *View) remaining(fields *value.Value) {
	for _, flag := range kubelet.ParseFlags(x.node.Kubelet.Flags) {
		if flag.Field == nil && flag.Name != "" && flag.Name != "node-labels" {
			x.add(value.Path{"kubelet --" + flag.Name}, value.Of(flag.Words[0].Origin(), cmp.Or(flag.Text.String(), "true")))
		}
	}
	x.rest(nil, x.node.Settings)
	for key, field := range fields.Fields() {
		if key == "raw" {
			field = field.Clone()
			field.Delete("parts")
		}
		if !slices.Contains(listedWhole, key) {
			x.rest(value.Path{key}, field)
		}
	}
}

// options lists the fields of a spec's hooks, files and units, but for their names and their text.
func (x *View) options(fields *value.Value) {
	for _, list := range []value.Path{{"hooks", "beforeKubelet"}, {"hooks", "afterKubelet"}, {"files"}, {"units"}} {
		for _, item := range fields.Get(list...).Items() {
			name := cmp.Or(item.Get("name"), item.Get("path")).Str()
			for key, field := range item.Fields() {
				if !text.OneOf(key, "name path run content file dropIns") {
					x.rest(list.To(name, key), field)
				}
			}
		}
	}
}

func (x *View) rest(path value.Path, v *value.Value) {
	for path, leaf := range v.Leaves(path) {
		if leaf.Kind() != value.List || !x.isCovered(leaf) {
			x.add(path, leaf)
			continue
		}
		for _, item := range leaf.Items() {
			x.add(path, item)
		}
	}
}

func (x *View) add(path value.Path, v *value.Value) {
	s := Setting{Name: path.String(), Value: v.String(), At: rules.Written(v), Fate: InForce}
	repeats := func(other Setting) bool {
		last := other.Name[strings.LastIndexAny(other.Name, " .")+1:]
		// A renderer may have spelt the value anew, and kept only its line.
		isRespelt := other.Value == s.Value && other.At.String() == s.At.String() && slices.Contains(path, last)
		isPartOfLabel := len(path) > 2 && path[0] == "labels" && other.Path == path[:2].Pointer()
		return isRespelt || isPartOfLabel ||
			isNoProxy(last) && slices.ContainsFunc(path, isNoProxy) && slices.Contains(strings.Split(other.Value, ","), s.Value)
	}
	if !s.At.IsUser() || !v.IsSet() || x.isCovered(v) || slices.ContainsFunc(x.Settings, repeats) {
		return
	}
	if !v.Known() {
		s.Fate = Unknown
	}
	x.cover(v)
	// A script of nodeboot's that carries a field out has it without its line.
	x.Settings = slices.DeleteFunc(x.Settings, func(other Setting) bool { return other.Name == s.Name && other.At.IsZero() })
	x.Settings = append(x.Settings, s)
}

// isNoProxy reports the names of the list that is shown whole, as a variable.
func isNoProxy(name string) bool { return text.OneOf(name, "no_proxy no-proxy noProxy") }

func (x *View) cover(v *value.Value) {
	for _, at := range []text.Origin{v.Origin, v.Text().Origin()} {
		if at.IsUser() {
			x.covered[at] = true
		}
	}
	for _, item := range v.Items() {
		x.cover(item)
	}
	for _, field := range v.Fields() {
		x.cover(field)
	}
}

// isCovered reports whether a value that is listed comes from any part of v, as a label does from a flag.
func (x *View) isCovered(v *value.Value) bool {
	for i := range v.Text().Len() {
		if x.covered[v.Text().OriginAt(i)] {
			return true
		}
	}
	for _, field := range v.Fields() {
		if x.isCovered(field) {
			return true
		}
	}
	return x.covered[v.Origin] || slices.ContainsFunc(v.Items(), x.isCovered)
}
