package linux

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/program/containerd"
	"github.com/nodeboot/nodeboot/internal/program/shell"
	"github.com/nodeboot/nodeboot/internal/program/systemd"
	"github.com/nodeboot/nodeboot/internal/text"
)

// inventory takes stock of a finished boot.
func (m *Machine) inventory() node.Inventory {
	// Reading the units again may report or spend something, and the Node is final.
	defer func(final node.Node, work int) { *m.Node, m.work = final, work }(*m.Node, m.work)
	all := node.Inventory{Unread: slices.Clone(m.Node.Unread), HostsFiles: m.FS.Files(containerd.HostsDir)}
	var daemons []string
	all.Hooks, all.Commands = scripts(m.Node.Steps)
	var conflicts []string
	for _, unit := range m.userUnits() {
		u := m.Systemd.Unit(unit.Name)
		unit.Command = text.Join(u.Argv, " ")
		if m.Systemd.LacksCommand(u) {
			unit.Started = shell.No
		}
		if unit.Started != shell.No {
			conflicts = append(conflicts, u.Conflicts()...)
		}
		all.Units = append(all.Units, unit)
		if u.IsDaemon() {
			daemons = append(daemons, u.Argv[0].String())
		}
	}
	for i, unit := range all.Units {
		if unit.Started == shell.Yes && (slices.Contains(conflicts, unit.Name) || m.Systemd.MayBeHeldBack(unit.Name)) {
			all.Units[i].Started = shell.Maybe
		}
	}
	// A vendor's program under /opt is no more a setup script than one under /usr/bin.
	all.Unread = slices.DeleteFunc(all.Unread, func(code node.UnreadCode) bool {
		isProgram := path.IsAbs(code.What) && path.Ext(code.What) == "" && !m.FS.Stat(code.What).Written()
		return isProgram && (len(m.provided) > 0 || slices.Contains(daemons, code.What))
	})
	return all
}

// scripts gives the user's commands, and each script that has any but the bootstrap call.
func scripts(steps []node.Step) (hooks []node.Hook, commands []node.HookCommand) {
	index := map[*node.Script]int{}
	for _, step := range steps {
		if step.Script == nil || step.Skipped != "" || !step.Source.Origin().IsUser() {
			continue
		}
		name := step.Script.Name
		if step.Script.Hook {
			name = name[strings.LastIndex(name, " ")+1:]
		}
		for _, c := range step.Commands {
			if c.At.IsUser() {
				commands = append(commands, node.HookCommand{Command: c, Hook: name})
			}
		}
		if step.Script.Hook || step.Does(node.Bootstraps) {
			continue
		}
		if _, listed := index[step.Script]; !listed {
			index[step.Script] = len(hooks)
			hooks = append(hooks, node.Hook{
				Name: name, At: step.Script.Source.Origin(), AfterKubelet: step.AfterKubelet, EveryBoot: step.Script.EveryBoot,
				BlocksJoin: shell.No,
			})
		}
		if step.Blocking {
			hooks[index[step.Script]].BlocksJoin = shell.Yes
		}
	}
	return hooks, commands
}

// userUnits lists, by name, the units that the user data has a file, a drop-in or a command for.
func (m *Machine) userUnits() []node.Unit {
	places, own := map[string]text.Origin{}, map[string]bool{}
	for _, file := range m.Node.Written {
		if name, isDropIn := systemd.UnitOf(file.Path); name != "" && !own[name] {
			places[name], own[name] = file.At, !isDropIn
		}
	}
	maps.Copy(places, m.record.actedOn)
	var units []node.Unit
	for _, name := range slices.Sorted(maps.Keys(places)) {
		if strings.HasPrefix(name, "nodeboot-") {
			continue
		}
		_, stated := m.record.actedOn[name]
		// A unit of the image or of a package may be enabled and running before the user data says anything.
		answer := func(state shell.Answer, undo string) shell.Answer {
			if state == shell.No && !own[name] && !m.record.topics[undo+" "+name] {
				return shell.Maybe
			}
			return state
		}
		unit := node.Unit{
			Name: name, At: places[name], Stated: stated,
			Enabled: m.unlessMarked(answer(m.Systemd.Enabled(name), "disable"), mayBeDisabled, name),
			Started: m.unlessMarked(answer(m.Systemd.Started(name), "stop"), mayBeStopped, name),
		}
		if link := path.Join(usualLinkDir, name); m.FS.Stat(link).Written() {
			unit.Enabled = m.FS.Stat(link).Exists
		}
		switch masked := m.Systemd.Masked(name); {
		case masked == shell.Yes:
			unit.Enabled = shell.No
		case masked == shell.Maybe && unit.Enabled == shell.Yes:
			unit.Enabled = shell.Maybe
		}
		units = append(units, unit)
	}
	return units
}

// noteVerb records for the inventory that a verb of systemctl was applied to a unit.
func (m *Machine) noteVerb(c *shell.Call, verb, unit string) {
	if !c.At.IsUser() {
		return
	}
	m.record.actedOn[unit] = c.At
	if c.Certain() {
		m.once(verb + " " + unit)
		if c.Options("", "").Has("now") && text.OneOf(verb, "disable mask") {
			m.once("stop " + unit)
		}
	}
}
