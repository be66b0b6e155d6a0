package nodeboot

import (
	"github.com/nodeboot/nodeboot/internal/explain"
	"github.com/nodeboot/nodeboot/internal/load"
	"github.com/nodeboot/nodeboot/internal/value"
)

// Hook is a hook of a spec, a script of hand-written user data, or one of Bottlerocket's bootstrap containers and commands.
type Hook struct {
	Name string `json:"name"`
	// Stage is beforeKubelet or afterKubelet.
	Stage string `json:"stage"`
	// BlocksJoin says whether its failure keeps the node out. It is nil where that is not known.
	BlocksJoin *bool `json:"blocksJoin,omitempty"`
	EveryBoot  bool  `json:"everyBoot"`
	// Image is that of a container.
	Image  string `json:"image,omitempty"`
	Origin Origin `json:"origin"`
}

// Unit is a systemd unit, a Windows service or a host container that the user data defines or acts on.
type Unit struct {
	// Enabled says whether it starts at every boot, and Started whether the first boot starts it and leaves it so.
	// Each is nil where it is not known.
	Enabled *bool `json:"enabled,omitempty"`
	Started *bool `json:"started,omitempty"`
	// Command is its program with the arguments, or its container's image. It is empty where the user data leaves it
	// to the image or a package.
	Command string `json:"command,omitempty"`
	Origin  Origin `json:"origin"`
}

// Command is one run of a program by the user data. What is unknown in it is spelt as in Kubelet.Flags.
type Command struct {
	// Name has no directory. Args are expanded and without quotes, and Line is both, with spaces between.
	Name string   `json:"name"`
	Args []string `json:"args"`
	Line string   `json:"line"`
	// Hook is the name of the hook or script that runs it.
	Hook string `json:"hook"`
	// Runs is false under a condition that only the node can decide.
	Runs   bool   `json:"runs,omitempty"`
	Origin Origin `json:"origin"`
}

// Proxy is the proxy for HTTPS of containerd, or else of kubelet.
type Proxy struct {
	URL     string   `json:"url"`
	NoProxy []string `json:"noProxy"`
	// Services lists those of containerd and kubelet that use it.
	Services []string `json:"services"`
}

// Metadata says whether pods that are not on the host's network get to the instance metadata. A field that is not
// known is nil or zero.
type Metadata struct {
	// PodsReach is decided by the user data and, where the file shows them, by the instance's metadata options.
	PodsReach *bool `json:"podsReach,omitempty"`
	// BlockedByUserData is set where the user data has a firewall rule for it.
	BlockedByUserData *bool `json:"blockedByUserData,omitempty"`
	HopLimit          int   `json:"hopLimit,omitempty"`
}

// addInventory fills the fields that say the same on every OS.
func (e *Explanation) addInventory(b *load.Booted) {
	all := explain.Inventory(b.Node)
	strs := func(list *value.Value) []string { return each(list.Items(), (*value.Value).Str) }
	e.Hooks, e.Commands, e.Units, e.Mirrors = []Hook{}, []Command{}, map[string]Unit{}, map[string][]string{}
	for _, h := range all.Get("hooks").Items() {
		e.Hooks = append(e.Hooks, Hook{
			h.Get("name").Str(), h.Get("stage").Str(), boolOf(h.Get("blocksJoin")), h.Get("everyBoot").IsTrue(),
			h.Get("image").Str(), originOf(h.Origin),
		})
	}
	for _, c := range all.Get("commands").Items() {
		command := Command{
			c.Get("name").Str(), strs(c.Get("args")), c.Get("line").Str(), c.Get("hook").Str(), c.Get("runs").IsTrue(),
			originOf(c.Origin),
		}
		if b.IsOutside(c.Origin) {
			command.Name, command.Args, command.Line = withheld, []string{}, withheld
		}
		e.Commands = append(e.Commands, command)
	}
	for name, u := range all.Get("units").Fields() {
		unit := Unit{Enabled: boolOf(u.Get("enabled")), Started: boolOf(u.Get("started")), Origin: originOf(u.Origin)}
		if command := u.Get("command"); !b.IsOutside(command.Where()) {
			unit.Command = command.Str()
		}
		e.Units[name] = unit
	}
	if proxy := all.Get("proxy"); proxy != nil {
		e.Proxy = &Proxy{proxy.Get("url").Str(), strs(proxy.Get("noProxy")), strs(proxy.Get("services"))}
	}
	for registry, list := range all.Get("mirrors").Fields() {
		e.Mirrors[registry] = strs(list)
	}
	metadata := all.Get("metadata")
	hops, _ := metadata.Get("hopLimit").Int()
	e.Metadata = Metadata{boolOf(metadata.Get("podsReach")), boolOf(metadata.Get("blockedByUserData")), int(hops)}
	e.Unread = each(all.Get("unread").Items(), func(code *value.Value) string {
		if b.IsOutside(code.Origin) {
			return withheld
		}
		return code.Str()
	})
	e.OSSettings, _ = explain.Known(b.Settings).(map[string]any)
}

func boolOf(v *value.Value) *bool {
	if b, ok := v.Bool(); ok {
		return &b
	}
	return nil
}
