package shipped

import (
	"fmt"
	"path"
	"strings"

	"github.com/nodeboot/nodeboot/internal/linux"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/program/shell"
	"github.com/nodeboot/nodeboot/internal/specfile"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
)

// Each method here mirrors the script of its name.

func field(key string) func(*value.Value) string {
	return func(item *value.Value) string { return item.Get(key).Str() }
}

func (p *Programs) volumes(_ *shell.Call, settings *value.Value) {
	volumes := settings.Get("volumes")
	if value.Equal(volumes, p.m.Node.Declared.Get("volumes")) {
		return // It runs again before each start of containerd and kubelet.
	}
	p.declare(volumes.Clone(), "volumes")
	p.m.Step(Author, "mounts the spec's volumes, or keeps the node out", each(node.Mounts, volumes, field("mount"))...)
	for _, volume := range volumes.Items() {
		dir := volume.Get("mount")
		p.m.MountVolume(volume.Get("device").Str(), dir.Str(), dir.Where(), !volume.Get("reuse").IsTrue())
	}
}

func (p *Programs) swap(_ *shell.Call, settings *value.Value) {
	swap := settings.Get("swap")
	p.declare(swap.Clone(), "swap")
	p.m.Step(Author, "turns on "+swap.Get("size").Str()+" of swap, now and at every boot")
	p.m.Node.Swap = swap.Where()
}

func (p *Programs) hugepages(_ *shell.Call, settings *value.Value) {
	p.declare(settings.Get("hugepages").Clone(), "hugepages")
	p.m.Step(Author, "reserves the spec's huge pages, now and at every boot")
	for size, count := range settings.Get("hugepages").Fields() {
		p.m.FS.Write(linux.HugePagePool(specfile.PageSizes[size]), text.Plain(fmt.Sprint(count.Native())), count.Where())
	}
}

func (p *Programs) modules(_ *shell.Call, settings *value.Value) {
	modules := settings.Get("kernelModules")
	p.declare(modules.Clone(), "kernelModules")
	p.m.Step(Author, "loads the spec's kernel modules, now and at every boot")
	p.write(modulesFile, text.Concat(text.Join(modules.Texts(), "\n"), text.Plain("\n")), modules, "kernelModules")
	for _, module := range modules.Texts() {
		p.m.Exec(nil, text.Plain("modprobe"), module)
	}
}

const modulesFile = "/etc/modules-load.d/nodeboot.conf"

func (p *Programs) ntp(_ *shell.Call, settings *value.Value) {
	p.declare(settings.Get("ntp").Clone(), "ntp")
	p.m.Step(Author, "gives chrony the spec's time servers")
}

func (p *Programs) users(_ *shell.Call, settings *value.Value) {
	p.declare(settings.Get("users").Clone(), "users")
	p.m.Step(Author, "creates the spec's users")
	for _, user := range settings.Get("users").Items() {
		if !user.Get("system").IsTrue() {
			p.m.FS.Mkdir(path.Join("/home", user.Get("name").Str()), user.Where())
		}
	}
}

// unitsOf gives the spec's units, each with the text that it has, and that of its drop-ins.
func (p *Programs) unitsOf(settings *value.Value) *value.Value {
	units, dropIns := p.withBodies(settings.Get("units"), "unit", "content"), 0
	for _, unit := range units.Items() {
		if unit.Get("dropIns") != nil && !p.m.FS.Stat(path.Join(Dir, "unit."+unit.Get("name").Str())).Written() {
			unit.Delete("content")
		}
		for _, dropIn := range unit.Get("dropIns").Items() {
			if dropIn.Kind() == value.Map {
				dropIn.Put("content", value.NewString(p.read(dropInFile(dropIns))))
			}
			dropIns++
		}
	}
	return units
}

func (p *Programs) dropIns(c *shell.Call, settings *value.Value) {
	units := p.unitsOf(settings)
	p.declare(units, "units")
	var effects []node.Effect
	var changed []*value.Value
	for _, unit := range units.Items() {
		if dropIns := unit.Get("dropIns"); dropIns.Len() > 0 {
			effects = append(effects, each(node.Writes, dropIns, func(d *value.Value) string { return dropInPath(unit, d) })...)
			changed = append(changed, unit)
		}
	}
	p.m.Step(Author, "installs the spec's drop-ins, and restarts what runs", effects...)
	for _, unit := range changed {
		for _, dropIn := range unit.Get("dropIns").Items() {
			p.m.Place(dropInPath(unit, dropIn), dropIn.Get("content").Text(), defaultMode, dropIn.Get("name").Where())
		}
	}
	p.m.Systemd.Reload()
	for _, unit := range changed {
		name := unit.Get("name")
		if unit.Get("enable").IsTrue() {
			p.m.Exec(nil, append(plain("systemctl", "enable", "--"), name.Text())...)
		}
		restarts := text.OneOf(path.Ext(name.Str()), ".service .socket .timer .path") &&
			name.Str() != argument(c, 0).String() && !strings.HasPrefix(name.Str(), "cloud-")
		if restarts && p.m.Systemd.Active(name.Str()) == shell.Yes {
			p.m.Systemd.Restart(name.Str(), name.Where())
		}
	}
}

// dropInPath is where the node has a drop-in of an item of a spec's units.
func dropInPath(unit, dropIn *value.Value) string {
	return path.Join(unitDir, unit.Get("name").Str()+".d", dropIn.Get("name").Str())
}
