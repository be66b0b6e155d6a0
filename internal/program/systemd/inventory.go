package systemd

import (
	"path"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/program/shell"
	"github.com/nodeboot/nodeboot/internal/text"
)

// UnitOf names the unit that a file defines, or is a drop-in of. It gives "" for any other file.
func UnitOf(file string) (name string, isDropIn bool) {
	if dir, ok := strings.CutSuffix(path.Dir(file), ".d"); ok && path.Ext(file) == ".conf" {
		file, isDropIn = dir, true
	}
	if name = path.Base(file); !slices.Contains(unitDirs, path.Dir(file)) || UnitName(name) != name {
		return "", false
	}
	return name, isDropIn
}

// IsDaemon reports a service whose program is known and goes on running.
func (u *Unit) IsDaemon() bool { return len(u.Argv) > 0 && !u.oneshot() }

// Started says whether a unit is running, or is a oneshot that has run.
func (m *Manager) Started(unit string) shell.Answer {
	if _, ran := m.last[UnitName(unit)]; ran && m.Settings(unit).oneshot() {
		return shell.Yes
	}
	return m.Active(unit)
}

// MayBeHeldBack reports a unit with a drop-in that is not known or that adds a condition.
// nodeboot's own drop-ins are followed exactly, and do not count.
func (m *Manager) MayBeHeldBack(unit string) bool {
	isCondition := func(d directive) bool {
		return d.value.Len() > 0 &&
			(strings.HasPrefix(d.key, "Condition") || strings.HasPrefix(d.key, "Assert") || d.key == "ExecCondition")
	}
	files, _ := m.unitFiles(unit)
	for _, file := range files {
		if _, isDropIn := UnitOf(file.Path); isDropIn && !strings.HasPrefix(path.Base(file.Path), "nodeboot-") &&
			(text.IsHole(strings.TrimSpace(file.Content.String())) || slices.ContainsFunc(parseUnit(file.Content), isCondition)) {
			return true
		}
	}
	return false
}

// Conflicts lists the units that a unit's start stops.
func (u *Unit) Conflicts() []string { return u.names("Unit", "Conflicts") }

// LacksCommand reports a service that the user's own file, or a drop-in that clears ExecStart=, leaves nothing to run.
func (m *Manager) LacksCommand(u *Unit) bool {
	files, found := m.unitFiles(u.Name)
	cleared := slices.ContainsFunc(u.directives, func(d directive) bool { return d.is("Service", "ExecStart") })
	return path.Ext(u.Name) == ".service" && len(u.Argv) == 0 && (cleared || found && files[0].At.IsUser()) &&
		!slices.ContainsFunc(files, func(f shell.File) bool { return !f.Content.Known() || f.Exists != shell.Yes })
}
