package shipped

import (
	"path"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/program/shell"
	"github.com/nodeboot/nodeboot/internal/text"
)

var (
	setupRemoved = finding.Define("rendered-setup-removed", diag.Warning,
		"A script removes the files that rendered user data needs later",
		"A rendered script starts by emptying `/etc/nodeboot`, and its units read that directory on every boot. Of two "+
			"rendered scripts in one user data, the second so undoes the first. Put the fields of both in one spec. The finding "+
			"is an error where kubelet cannot start without the files.")
	outdated = finding.Define("rendered-outdated", diag.Note,
		"An earlier release of nodeboot rendered this, with a fault that has been corrected",
		"The node joins as before. Render the spec again when the group's nodes may be replaced.")
)

// lasting are the files of Dir that units read after the script has ended, and what the node loses with each.
var lasting = [][2]string{
	{"block-imds", "kubelet's unit fails on the missing blockPodIMDS program"},
	{"volumes", "containerd and kubelet fail on the missing program that mounts the volumes"},
	{"hugepages", "after a reboot the node has no huge pages"},
	{"swap", "after a reboot the node has no swap"},
	{"await", "kubelet's unit fails on a missing program"},
	{"override", "after a reboot nodeadm lacks the earlier script's NodeConfig"},
	{joinFile, "the earlier script cannot finish joining the node"},
	{"hooks", "the earlier script's hooks cannot run again, and if one blocks the join, a reboot may keep the node out"},
	{envFile, "services and hooks lose the earlier script's proxy and trust variables"},
}

// settingsOf gives the file that each lasting program reads.
var settingsOf = map[string]string{
	"hooks": settingsFile, "volumes": settingsFile, "hugepages": settingsFile, "swap": settingsFile, "override": "base.json",
}

// check reports what shows only once the scripts have ended.
func (p *Programs) check() {
	for _, file := range lasting {
		if removal, lost := p.removal(file[0]); lost {
			p.reportRemoval(removal, file[1])
			return
		}
	}
	unit := p.m.FS.Stat(path.Join(unitDir, beforeUnit+".service")).Content
	if strings.HasPrefix(unit.String(), shipped(beforeUnit+".service").String()) && p.gated() &&
		!strings.Contains(unit.String(), gateFile) {
		p.m.Node.Findings.Add(outdated, unit.Origin(), "%s reports success even when a hook keeps the node out", beforeUnit).
			So("systemctl --failed does not show the cause").About(finding.Unit, beforeUnit+".service").
			Fixf("render the spec again")
	}
}

// removal finds the command that removed a file of Dir, unless what the file stood for is back.
func (p *Programs) removal(name string) (removal shell.Change, lost bool) {
	removed := func(name string) (shell.Change, bool) {
		history := p.m.FS.History(path.Join(Dir, name))
		i := slices.IndexFunc(history, func(c shell.Change) bool { return c.Removed && c.Before.Len() > 0 && c.Branch.Certain() })
		if i < 0 {
			return shell.Change{}, false
		}
		return history[i], history[i].Before.String() != p.m.FS.Stat(path.Join(Dir, name)).Content.String()
	}
	removal, lost = removed(name)
	// These programs are the same in every script, and their settings are not.
	if settings := settingsOf[name]; settings != "" && removal.Removed {
		_, changed := removed(settings)
		lost = lost || changed
	}
	return removal, lost
}

func (p *Programs) reportRemoval(removal shell.Change, effect string) {
	f := finding.New(setupRemoved, removal.At, "this removes what an earlier script put in %s", Dir).So("%s", effect).
		About(finding.File, Dir).Fixf("leave %s alone", Dir)
	if p.m.FS.Stat(path.Join(Dir, envFile)).Exists == shell.Yes {
		f = finding.New(setupRemoved, removal.At, "this second rendered script removes what the first put in %s", Dir).
			So("%s", effect).About(finding.File, Dir).Fixf("put the fields of both specs in one, and render that")
	}
	// A command of kubelet's unit that has lost its program has findings of its own, which only distract from this one.
	var broken []text.Text
	for _, command := range p.m.Systemd.Settings(p.sys.Kubelet).Values("Service", "ExecStartPre") {
		if strings.Contains(command.String(), removal.Path) {
			broken = append(broken, command)
			f.Stops(finding.Services, p.sys.Kubelet)
		}
	}
	p.m.Node.Findings.Remove(func(other *finding.Finding) bool {
		return slices.ContainsFunc(broken, func(command text.Text) bool {
			return command.Origin().IsUser() && command.Origin().Mention().String() == other.At.Mention().String()
		})
	})
	p.m.Node.Findings.Append(f)
}
