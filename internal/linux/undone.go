package linux

import (
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/internal/program/shell"
	"github.com/nodeboot/nodeboot/internal/program/systemd"
	"github.com/nodeboot/nodeboot/internal/text"
)

// A command may end a service, or take its links away, behind systemd's back. The model does not follow what comes of
// that, so the inventory no longer vouches for the unit. The marks are files, so that they fork with a script's branches.
const (
	mayBeStopped  = stateDir + "/may-be-stopped/"
	mayBeDisabled = stateDir + "/may-be-disabled/"
)

// watchUnits marks the units that a command of the user's may stop or disable.
func (m *Machine) watchUnits(c *shell.Call) {
	watched := text.OneOf(c.Name, "systemctl kill pkill killall rm unlink mv find")
	if !watched || !c.At.IsUser() || !m.spend((len(m.started)+len(m.enabled))*len(c.Args)) {
		return
	}
	for _, unit := range slices.Sorted(maps.Keys(m.started)) {
		if m.mayStop(c, unit) {
			m.FS.Write(mayBeStopped+unit, text.Text{}, m.stock)
		}
	}
	for _, unit := range m.enabled {
		if m.mayDisable(c, unit) {
			m.FS.Write(mayBeDisabled+unit, text.Text{}, m.stock)
		}
	}
}

// unmark is for a unit that is started, or enabled, anew.
func (m *Machine) unmark(mark, unit string) {
	if m.FS.Knows(mark + unit) {
		m.FS.Remove(mark+unit, m.stock)
	}
}

// unlessMarked turns Yes into Maybe for a unit that has a mark.
func (m *Machine) unlessMarked(state shell.Answer, mark, unit string) shell.Answer {
	if state == shell.Yes && m.FS.Stat(mark+unit).Exists != shell.No {
		return shell.Maybe
	}
	return state
}

func (m *Machine) mayStop(c *shell.Call, unit string) bool {
	if c.Name == "systemctl" {
		// apply follows the stop of a unit that is named exactly.
		verb, names := mayApplyTo(c, unit)
		return text.OneOf(verb, "isolate rescue emergency") ||
			names && (text.OneOf(verb, "kill freeze") || verb == "stop" && !slices.Contains(unitNames(c), unit))
	}
	if !strings.Contains(c.Name, "kill") || slices.Contains(c.Strings(), "-0") {
		return false
	}
	known := strings.TrimSuffix(unit, ".service")
	if argv := m.Systemd.Unit(unit).Argv; len(argv) > 0 {
		known += " " + path.Base(argv[0].String())
	}
	// A process is picked by a part of its name, in a pattern or in a command such as $(pidof agent).
	operands := text.Show(strings.Join(c.Options("", "").Words(), " "))
	words := strings.FieldsFunc(operands, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	return slices.ContainsFunc(words, func(word string) bool { return len(word) > 2 && strings.Contains(known, word) }) ||
		c.Name != "kill" && slices.ContainsFunc(c.Strings(), text.HasHole)
}

// unitNames gives the units, or patterns for them, after the verb of a call of systemctl.
func unitNames(c *shell.Call) (names []string) {
	words := systemctlOptions(c).Words()
	for _, word := range words[min(1, len(words)):] {
		names = append(names, systemd.UnitName(word))
	}
	return names
}

// mayApplyTo gives the verb of a call of systemctl, and whether a unit may be among those that it names.
func mayApplyTo(c *shell.Call, unit string) (verb string, names bool) {
	o := systemctlOptions(c)
	if len(o.Operands) == 0 || o.Has("user", "root") {
		return "", false
	}
	return o.Operands[0].String(), slices.ContainsFunc(unitNames(c), func(pattern string) bool { return mayMatch(pattern, unit) })
}

// mayMatch is path.Match for a pattern in which unknown text may be any.
func mayMatch(pattern, name string) bool {
	matches, _ := path.Match(text.FillHoles(pattern, func(string) string { return "*" }), name) // A faulty one matches nothing.
	return matches
}

func (m *Machine) mayDisable(c *shell.Call, unit string) bool {
	targets := c.Options("", "").Words()
	switch {
	case c.Name == "systemctl":
		verb, names := mayApplyTo(c, unit)
		return verb == "preset-all" || names && (verb == "preset" || verb == "disable" && !slices.Contains(unitNames(c), unit))
	case c.Name == "mv":
		targets = targets[:max(0, len(targets)-1)]
	case c.Name == "find" && !shell.Mentions(strings.Join(c.Strings(), " "), "-delete", "-exec rm", "-exec unlink"),
		strings.Contains(c.Name, "kill"):
		return false
	}
	return slices.ContainsFunc(targets, func(word string) bool {
		name := c.Abs(word)
		return strings.HasPrefix(name, "/etc/systemd") && slices.ContainsFunc(m.neededFiles(unit), func(file string) bool {
			return mayCover(name, file) && (c.Name != "find" || mayFind(c.Strings(), file))
		})
	})
}

// neededFiles lists what an enabled unit may depend on: its file, and the links to it.
func (m *Machine) neededFiles(unit string) (files []string) {
	for _, name := range systemd.FileNames(unit) {
		files = append(files, path.Join(systemd.AdminDir, name))
	}
	for _, dir := range m.linkDirs(unit) {
		files = append(files, path.Join(dir, unit))
	}
	return files
}

// mayCover is mayMatch for a file, or a directory above it.
func mayCover(pattern, file string) bool {
	for ; file != "/"; file = path.Dir(file) {
		if mayMatch(pattern, file) {
			return true
		}
	}
	return false
}

// findsByName is the words of a find that removes what has one name, and nothing else.
var findsByName = lazyregexp.New(`^(?:/\S+ )+(?:-(?:type|m..depth) \w+ )*-name ([^\s[]+) (?:-type \w )?` +
	`(?:-delete|-exec rm (?:-\w+ )?\{\} [;+])$`)

// mayFind reports whether find's words may remove a file, or a directory above it.
func mayFind(words []string, file string) bool {
	match := findsByName().FindStringSubmatch(strings.Join(words, " "))
	matches := func(name string) bool { return mayMatch(match[1], name) }
	return match == nil || slices.ContainsFunc(strings.Split(file[1:], "/"), matches)
}

// linkDirs lists where systemctl enable links a unit. A package's unit, whose file is not known, has the usual place.
func (m *Machine) linkDirs(unit string) []string {
	dirs := []string{usualLinkDir}
	for _, key := range [][2]string{{"WantedBy", ".wants"}, {"RequiredBy", ".requires"}} {
		for _, by := range text.Join(m.Systemd.Settings(unit).Values("Install", key[0]), " ").Fields() {
			dirs = append(dirs, path.Join(systemd.AdminDir, by.String()+key[1]))
		}
	}
	if kind := path.Ext(unit); text.OneOf(kind, ".timer .socket .path") {
		dirs = append(dirs, systemd.AdminDir+"/"+kind[1:]+"s.target.wants")
	}
	return dirs
}

const usualLinkDir = systemd.AdminDir + "/multi-user.target.wants"
