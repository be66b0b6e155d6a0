package explain

import (
	"slices"

	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/value"
	"github.com/nodeboot/nodeboot/spec"
)

// declared lists the files, and the fields of a spec that nodeboot's own scripts carry out.
func (x *View) declared() {
	x.Files = slices.Clone(x.node.Files)
	for _, file := range x.node.Declared.Get("files").Items() {
		x.Files = append(x.Files, node.File{Path: file.Get("path").Str(), Mode: node.ModeOf(file), Origin: file.Get("path").Where()})
	}
	item := func(field string, v *value.Value, name, detail string) {
		x.Settings = append(x.Settings, Setting{
			Name: field, Value: v.Get(name).String() + detail, At: v.Get(name).Where(), Fate: InForce,
		})
	}
	for _, list := range [][3]string{{"files", "file", "path"}, {"units", "unit", "name"}, {"trust", "trusted CA", "name"}} {
		for _, v := range x.node.Declared.Get(list[0]).Items() {
			item(list[1], v, list[2], "")
		}
	}
	for side, hooks := range x.node.Declared.Get("hooks").Sorted() {
		for _, hook := range hooks.Items() {
			detail := ""
			if side == "beforeKubelet" && hook.Get("onFailure").Str() != string(spec.Continue) {
				detail = " (its failure keeps the node out)"
			}
			item(side+" hook", hook, "name", detail)
		}
	}
	for _, path := range []value.Path{{"blockPodIMDS"}, {"registries"}, {"cluster", "discover"}} {
		for below, leaf := range x.node.Declared.Get(path...).Leaves(path) {
			if below[len(below)-1] == "content" {
				x.cover(leaf)
				below, leaf = below[:len(below)-1], value.Of(leaf.Origin, "PEM certificates")
			}
			x.list(below, leaf, InForce, "")
			x.Settings[len(x.Settings)-1].Path = ""
		}
	}
}

// machine lists the fields of a spec that set the machine up, where nodeboot's own scripts carry them out.
func (x *View) machine() {
	declared := x.node.Declared
	add := func(name, shown string, v *value.Value) {
		x.cover(v)
		x.Settings = append(x.Settings, Setting{Name: name, Value: shown, At: v.Where(), Fate: InForce})
	}
	options := func(path value.Path, item *value.Value) {
		for key, field := range item.Sorted() {
			if key != "name" && key != "mount" && key != "device" {
				for _, one := range field.AsList().Items() {
					add(path.To(key).String(), one.String(), one)
				}
			}
		}
	}
	for _, volume := range declared.Get("volumes").Items() {
		add("volume", volume.Get("device").Str()+" at "+volume.Get("mount").Str()+" (without it the node stays out)", volume)
		options(value.Path{"volumes", volume.Get("mount").Str()}, volume)
	}
	for _, user := range declared.Get("users").Items() {
		add("user", user.Get("name").Str(), user)
		options(value.Path{"users", user.Get("name").Str()}, user)
	}
	for _, key := range []string{"swap", "hugepages"} {
		options(value.Path{key}, declared.Get(key))
	}
	for _, list := range [][2]string{{"kernelModules", "kernel module"}, {"ntp", "time server"}} {
		for _, item := range declared.Get(list[0]).Items() {
			add(list[1], item.Str(), item)
		}
	}
	for _, unit := range declared.Get("units").Items() {
		for _, dropIn := range unit.Get("dropIns").Items() {
			add("drop-in", unit.Get("name").Str()+".d/"+dropIn.Get("name").Str(), dropIn)
		}
	}
}
