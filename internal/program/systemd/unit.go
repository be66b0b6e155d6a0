package systemd

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/program/shell"
	"github.com/nodeboot/nodeboot/internal/text"
)

// AdminDir is the directory whose units outrank all others.
const AdminDir = "/etc/systemd/system"

// unitDirs are where systemd looks for units, the winner first.
var unitDirs = []string{
	AdminDir, "/run/systemd/system", "/usr/local/lib/systemd/system", "/usr/lib/systemd/system", "/lib/systemd/system",
}

const unitSuffixes = ".service .socket .timer .target .mount .automount .path .slice .swap .device .scope"

// UnitName adds the suffix that systemctl assumes.
func UnitName(name string) string {
	if name = path.Base(name); text.OneOf(path.Ext(name), unitSuffixes) {
		return name
	}
	return name + ".service"
}

// Settings are the lines of a unit's files, in the order that systemd reads them.
type Settings struct{ directives []directive }

// Unit is a service as systemd would start it now.
type Unit struct {
	Settings
	// Name has its suffix.
	Name string
	// Env has DefaultEnvironment=, set-environment, Environment= and EnvironmentFile= applied, in that order.
	Env map[string]text.Text
	// Argv is the last ExecStart= line, split and expanded. It is empty for a unit whose file the model lacks.
	Argv []text.Text
	// Partial is set where one of its files is unknown, so that Env may lack something.
	Partial bool
	// Certain is set where its first file exists on every branch.
	Certain bool

	found       bool
	readAt      int                  // on the FS's clock
	own         map[string]text.Text // Env, without the manager's
	missingFile *directive           // an EnvironmentFile= that is surely absent
}

// Unit reads a unit's files as they are now. The suffix .service may be left out, here as everywhere.
func (m *Manager) Unit(name string) *Unit { return m.loadUnit(UnitName(name), m.FS.Now()) }

// Settings is Unit without the work of its environment and its command line.
func (m *Manager) Settings(name string) Settings {
	return m.readUnit(UnitName(name), m.FS.Now()).Settings
}

// Runs reports whether the unit starts a program itself, without a wrapper.
func (u *Unit) Runs(program string) bool {
	return len(u.Argv) > 0 && path.Base(u.Argv[0].String()) == program
}

// Values returns the values of a directive that count: those after the last empty one.
//
//go:noinline
func (u Settings) Values(section, key string) []text.Text {
	var values []text.Text
	for _, d := range u.lines(section, key) {
		values = append(values, d.value)
	}
	return values
}

//go:noinline
func (u Settings) lines(section, key string) []directive {
	var lines []directive
	for _, d := range u.directives {
		if !d.is(section, key) {
			continue
		}
		lines = append(lines, d)
		if d.value.Len() == 0 {
			lines = nil
		}
	}
	return lines
}

// setting returns the value of a [Service] directive.
func (u Settings) setting(key string) string {
	if values := u.Values("Service", key); len(values) > 0 {
		return values[len(values)-1].String()
	}
	return ""
}

func (u Settings) oneshot() bool { return u.setting("Type") == "oneshot" }

func (u Settings) commands() text.Text { return text.Join(u.Values("Service", "ExecStart"), "\n") }

// names lists the units that a dependency directive names.
func (u Settings) names(section, key string) []string {
	var names []string
	for _, d := range u.directives {
		if d.is(section, key) {
			names = append(names, strings.Fields(d.value.String())...)
		}
	}
	return names
}

// entries lists a directory while there is work left.
func (m *Manager) entries(dir string) []shell.File {
	const perEntry = 16
	if !m.Spend(1) {
		return nil
	}
	files := m.FS.List(dir)
	m.Spend(perEntry * len(files))
	return files
}

// DropIns lists the .conf files of the directories by name. Of two with one name, the earlier directory's counts.
func (m *Manager) DropIns(dirs ...string) []shell.File {
	byName := map[string]shell.File{}
	for _, dir := range slices.Backward(dirs) {
		for _, file := range append(m.entries(dir), m.FS.Unlisted(dir, ".conf")...) {
			if path.Ext(file.Path) == ".conf" && file.Written() {
				byName[path.Base(file.Path)] = file
			}
		}
	}
	if len(byName) == 0 {
		return nil // the usual case, in which sorting would still allocate
	}
	var files []shell.File
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		files = append(files, byName[name])
	}
	return files
}

// FileNames lists the names that a unit's file may have: its own, and for an instance that of its template.
func FileNames(unit string) []string {
	if template, _, instance := strings.Cut(unit, "@"); instance {
		return []string{unit, template + "@" + path.Ext(unit)}
	}
	return []string{unit}
}

// unitFiles lists a unit's own file, if the model has it, and then its drop-ins.
func (m *Manager) unitFiles(name string) (files []shell.File, found bool) {
	names := FileNames(name)
	var dropInDirs []string
	ofKind := strings.TrimPrefix(path.Ext(name), ".") + ".d"
	for _, dir := range unitDirs {
		if !m.FS.Knows(dir) {
			continue
		}
		for _, name := range names {
			if own := dir + "/" + name; !found && m.FS.Knows(own) && m.FS.Stat(own).Written() {
				files, found = append(files, m.FS.Stat(own)), true
			}
			dropInDirs = append(dropInDirs, dir+"/"+name+".d")
		}
		dropInDirs = append(dropInDirs, dir+"/"+ofKind)
	}
	return append(files, m.DropIns(dropInDirs...)...), found
}

// HistoryShare is how many entries of the FS's history are searched in the time that a byte is parsed.
const HistoryShare = 16

// asOf gives a file's content as it was at a time.
func (m *Manager) asOf(file shell.File, time int) text.Text {
	if time == m.FS.Now() || !m.Spend(m.FS.Now()/HistoryShare) {
		return file.Content
	}
	switch later := m.FS.HistorySince(file.Path, time); {
	case len(later) == 0:
		return file.Content
	case text.IsHole(later[0].Before.String()):
		return text.Text{}
	default:
		return later[0].Before
	}
}

// readUnit reads a unit's files as they were at a time.
func (m *Manager) readUnit(name string, time int) *Unit {
	files, found := m.unitFiles(name)
	u := &Unit{Name: name, found: found, readAt: m.FS.Now()}
	u.Certain = len(files) > 0 && files[0].Exists == shell.Yes
	for _, file := range files {
		content := m.SpendText(m.asOf(file, time))
		u.directives = append(u.directives, parseUnit(content)...)
		u.Partial = u.Partial || text.IsHole(strings.TrimSpace(content.String()))
	}
	return u
}

// loadUnit is readUnit with the environment and the command line. Environment files are always read afresh.
func (m *Manager) loadUnit(name string, time int) *Unit {
	u := m.readUnit(name, time)
	u.own = map[string]text.Text{}
	for _, line := range u.Values("Service", "Environment") {
		m.setEnvironment(u.own, line, name)
	}
	for _, d := range u.lines("Service", "EnvironmentFile") {
		name, optional := strings.CutPrefix(d.value.String(), "-")
		file := m.FS.Stat(name)
		if file.Exists == shell.No && !optional {
			u.missingFile = &d
		}
		u.Partial = u.Partial || text.StartsWithHole(file.Content.String())
		for _, a := range parseEnvFile(m.SpendText(file.Content)) {
			if isName(a.name.String()) {
				u.own[a.name.String()] = a.value
			}
		}
	}
	u.Env = m.defaultEnvironment()
	maps.Copy(u.Env, u.own)
	m.unsetEnvironment(u)
	if lines := u.Values("Service", "ExecStart"); len(lines) > 0 {
		u.Argv, _ = m.expandExec(lines[len(lines)-1], u)
	}
	return u
}

// unsetEnvironment applies UnsetEnvironment=, whose words are NAME or NAME=value. It came with systemd 235.
func (m *Manager) unsetEnvironment(u *Unit) {
	for _, line := range u.Values("Service", "UnsetEnvironment") {
		for _, word := range SplitWords(line) {
			if name, val, exact := strings.Cut(word.String(), "="); m.Version >= 235 && (!exact || u.Env[name].String() == val) {
				delete(u.Env, name)
				delete(u.own, name)
			}
		}
	}
}

// SetEnvironment is systemctl set-environment, or unset-environment.
func (m *Manager) SetEnvironment(name string, val text.Text, on bool, at text.Origin) {
	switch file := path.Join(m.StateDir, "environment", name); {
	case !isName(name):
	case on:
		m.FS.Write(file, val, at)
	default:
		m.FS.Remove(file, at)
	}
}

// defaultEnvironment is what the manager gives every service.
func (m *Manager) defaultEnvironment() map[string]text.Text {
	env := map[string]text.Text{}
	files := m.DropIns("/etc/systemd/system.conf.d", "/run/systemd/system.conf.d", "/usr/lib/systemd/system.conf.d")
	if main := "/etc/systemd/system.conf"; m.FS.Knows(main) {
		files = slices.Insert(files, 0, m.FS.Stat(main))
	}
	for _, file := range files {
		for _, d := range parseUnit(m.SpendText(file.Content)) {
			// Text that is appended to the stock system.conf lands in its only section.
			if d.key == "DefaultEnvironment" && (d.section == "Manager" || text.StartsWithHole(file.Content.String())) {
				m.setEnvironment(env, d.value, "")
			}
		}
	}
	for _, file := range m.entries(path.Join(m.StateDir, "environment")) {
		env[path.Base(file.Path)] = file.Content
	}
	return env
}
