// Package systemd models the service manager: how it reads units and their drop-ins, what it gives a service, and what
// it starts with what. Its state is kept in files, so that it forks and joins with a script's undecided branches.
package systemd

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/program/shell"
	"github.com/nodeboot/nodeboot/internal/text"
)

var unitFails = finding.Define("unit-fails", diag.Warning,
	"systemd cannot start a unit",
	"systemd refuses a service that has two `ExecStart=` lines or lacks its `EnvironmentFile=`, and does not start "+
		"one whose `ExecStartPre=` fails. A drop-in has to clear `ExecStart=` before it sets another. The finding is "+
		"an error for kubelet and what it depends on.")

// Host is what systemd needs of the machine.
type Host struct {
	FS *shell.FS
	// StateDir is a directory of the FS that only the model writes to.
	StateDir string
	// Image names the machine image in messages, and Version is the major version of its systemd.
	Image   string
	Version int
	// Running lists the units that are up from the start. Missing gives the fix for each unit that the image lacks.
	Running []string
	Missing map[string]string

	Report func(rule *finding.Rule, at text.Origin, format string, args ...any) *finding.Finding
	// Lose records commands that never run. Suspect does so with a finding to report only if the node needed them.
	Lose, Suspect func(why *finding.Finding, lost text.Text)
	CannotRead    func(at text.Origin, what string)
	// Fails reports whether something already keeps the node out.
	Fails func() bool
	// Spend counts work in bytes parsed, and reports whether it may be done. SpendText gives nothing if it may not.
	Spend     func(work int) bool
	SpendText func(text.Text) text.Text

	// Run runs a command line of a unit, and Loops reports whether a script may run forever.
	Run   func(line text.Text, p shell.Process) shell.Status
	Loops func(script string) bool
	// MayHave reports whether the user data may have installed a program.
	MayHave func(program string) bool
	// OnStart is called before a unit's dependencies start.
	OnStart, OnStop func(unit string)
	// Exec has to call start, which does the work of the unit's ExecStart= lines.
	Exec func(u *Unit, start func() shell.Status) shell.Status
}

// Manager is systemd during one boot.
type Manager struct {
	Host
	services map[string]func(*Start) shell.Status
	starting map[string]bool
	last     map[string]started
	wants    map[string][]want // by the unit that pulls them in
	queued   []want
	reloaded int
}

// New returns a manager that has started only the host's running units.
func New(host Host) *Manager {
	m := &Manager{
		Host: host, services: map[string]func(*Start) shell.Status{},
		starting: map[string]bool{}, last: map[string]started{}, wants: map[string][]want{},
	}
	for _, unit := range host.Running {
		m.setState(active, unit, true)
	}
	return m
}

// started is the latest start of a unit: when it was, and from when systemd's copy of its files dates.
type started struct {
	time, loaded int
	at           text.Origin
}

type want struct {
	unit     string
	at       text.Origin
	required bool
}

// startCost is what a start spends: as much as parsing a large unit file.
const startCost = 4 << 10

// Start is one start of a service. Its dependencies and its ExecStartPre= lines have run.
type Start struct {
	*Unit
	// At is what asked for it.
	At text.Origin
	// Default runs its ExecStart= lines as commands.
	Default func() shell.Status
}

// Service sets what happens when a unit starts, in place of its ExecStart= lines.
func (m *Manager) Service(name string, start func(*Start) shell.Status) {
	m.services[UnitName(name)] = start
}

// The states of a unit.
const (
	active  = "active"
	enabled = "enabled"
	masked  = "masked"
)

func (m *Manager) setState(state, unit string, on bool) {
	if name := m.statePath(state, unit); on {
		m.FS.Write(name, text.Plain(state), text.Program(m.Image))
	} else {
		m.FS.Remove(name, text.Program(m.Image))
	}
}

func (m *Manager) state(state, unit string) shell.Answer {
	return m.FS.Stat(m.statePath(state, unit)).Exists
}

func (m *Manager) statePath(state, unit string) string {
	return m.StateDir + "/" + state + "/" + UnitName(unit)
}

// Active says whether a unit is running.
func (m *Manager) Active(unit string) shell.Answer { return m.state(active, unit) }

// Enabled says whether the user data has enabled a unit.
func (m *Manager) Enabled(unit string) shell.Answer { return m.state(enabled, unit) }

// Masked says whether the user data has masked a unit.
func (m *Manager) Masked(unit string) shell.Answer {
	if m.linkedToNull(unit) {
		return shell.Yes
	}
	return m.state(masked, unit)
}

// linkedToNull reports a unit that a script has masked by hand.
func (m *Manager) linkedToNull(unit string) bool {
	return m.FS.Stat(AdminDir+"/"+UnitName(unit)).Path == "/dev/null"
}

// Starting reports whether the commands of a unit are running, as opposed to those of a script.
func (m *Manager) Starting() bool { return len(m.starting) > 0 }

// Reload is systemctl daemon-reload.
func (m *Manager) Reload() { m.reloaded = m.FS.Now() }

// Start is systemctl start: it does nothing to a unit that is running.
func (m *Manager) Start(unit string, at text.Origin) shell.Status {
	if m.Active(unit) == shell.Yes {
		return shell.Success
	}
	return m.Restart(unit, at)
}

// Stop is systemctl stop.
func (m *Manager) Stop(unit string) {
	m.setState(active, unit, false)
	m.OnStop(UnitName(unit))
}

// Restart is systemctl restart. Until a Reload, a running unit restarts with the files that it had.
func (m *Manager) Restart(unit string, at text.Origin) shell.Status {
	name := UnitName(unit)
	if m.starting[name] || !m.Spend(startCost) {
		return shell.Assumed
	}
	if m.Masked(name) == shell.Yes {
		return shell.Failure
	}
	m.starting[name] = true
	defer delete(m.starting, name)

	loaded := m.FS.Now()
	if m.Active(name) == shell.Yes {
		loaded = max(m.reloaded, m.last[name].loaded)
	}
	u := m.loadUnit(name, loaded)
	if m.skipped(u) || !m.Spend(0) {
		return shell.Assumed
	}
	m.OnStart(name)
	if !m.startDependencies(u, at) || !m.prepare(u) {
		return shell.Failure
	}
	// What has just run may have written its environment file.
	if u.readAt != m.FS.Now() {
		u = m.loadUnit(name, loaded)
	}
	if d := u.missingFile; d != nil && d.at.IsUser() {
		m.refuse(u, d.at, "the EnvironmentFile %s does not exist", d.value).Fixf("write the file first, or put - before its path")
		return shell.Failure
	}
	m.last[name] = started{time: m.FS.Now(), loaded: loaded, at: at}
	status := m.Exec(u, func() shell.Status {
		start := &Start{Unit: u, At: at, Default: func() shell.Status { return m.execStart(u) }}
		if service := m.services[name]; service != nil {
			return service(start)
		}
		if !u.found {
			return shell.Assumed
		}
		return start.Default()
	})
	lasts := !u.oneshot() || text.OneOf(u.setting("RemainAfterExit"), "yes true on 1")
	m.setState(active, name, lasts && !status.Failed())
	return status
}

// skipped reports whether a condition surely keeps the unit from starting.
func (m *Manager) skipped(u *Unit) bool {
	return slices.ContainsFunc(u.Values("Unit", "ConditionPathExists"), func(condition text.Text) bool {
		name, negated := strings.CutPrefix(condition.String(), "!")
		exists := m.FS.Stat(name).Exists
		return path.IsAbs(name) && (negated && exists == shell.Yes || !negated && exists == shell.No)
	})
}

func (m *Manager) startDependencies(u *Unit, at text.Origin) bool {
	wants := slices.Clone(m.wants[u.Name])
	for _, key := range []string{"Requires", "BindsTo", "Wants"} {
		for _, name := range u.names("Unit", key) {
			wants = append(wants, want{unit: name, at: at, required: key != "Wants"})
		}
	}
	for _, w := range wants {
		// A oneshot of the image has had its turn in the boot, which its distro models.
		_, ran := m.last[w.unit]
		if ran && m.services[w.unit] != nil && m.Settings(w.unit).oneshot() {
			continue
		}
		followed := path.Ext(w.unit) != ".target" && !text.OneOf(w.unit, cloudUnits)
		if followed && m.Start(w.unit, w.at).Failed() && w.required {
			return false
		}
	}
	return true
}

const cloudUnits = "cloud-final.service cloud-init.target cloud-config.service cloud-init.service"

// refuse reports why a unit does not start. The node needs the services that its distro models.
func (m *Manager) refuse(u *Unit, at text.Origin, format string, args ...any) *finding.Finding {
	f := m.Report(unitFails, at, format, args...).So("%s does not start", u.Name).About(finding.Unit, u.Name)
	if m.services[u.Name] != nil {
		f.Stops(finding.Services, strings.TrimSuffix(u.Name, ".service"))
	}
	m.Lose(f, u.commands())
	return f
}

// prepare does what comes before ExecStart=, and says whether that is reached.
func (m *Manager) prepare(u *Unit) bool {
	if lines := u.lines("Service", "ExecStart"); len(lines) > 1 && !u.oneshot() && u.found && !u.Partial {
		m.refuse(u, lines[1].at.Or(lines[0].at), "systemd refuses a service with a second ExecStart=").
			Fixf("put an empty ExecStart= on the line before this one")
		return false
	}
	for _, d := range u.lines("Service", "ExecStartPre") {
		if m.run(d.value, u).Failed() && d.at.IsUser() && !m.Fails() {
			m.refuse(u, d.at, "this ExecStartPre= fails").Over(d.value).Fixf("fix the command, or put - before it if it may fail")
			return false
		}
	}
	return true
}

// run runs the value of an Exec…= line.
func (m *Manager) run(command text.Text, u *Unit) shell.Status {
	words, mayFail := m.expandExec(command, u)
	if len(words) == 0 {
		return shell.Assumed
	}
	line := shell.QuoteAll(words)
	if mayFail {
		line = text.Concat(line, text.Plain(" || true"))
	}
	return m.Run(line, shell.Process{Env: u.Env, Dir: u.setting("WorkingDirectory")})
}

// execStart reads a unit's commands, unless they are a daemon's loop.
func (m *Manager) execStart(u *Unit) shell.Status {
	if !u.oneshot() && slices.ContainsFunc(u.Argv, func(word text.Text) bool {
		return m.Loops(word.String()) || path.IsAbs(word.String()) && m.Loops(m.FS.Stat(word.String()).Content.String())
	}) {
		m.CannotRead(u.Argv[0].Origin(), u.Name)
		return shell.Assumed
	}
	for _, line := range slices.Concat(u.Values("Service", "ExecStart"), u.Values("Service", "ExecStartPost")) {
		if status := m.run(line, u); status.Failed() && u.oneshot() {
			return status
		}
	}
	return shell.Assumed
}

// Enable makes the links that a unit's [Install] section asks for.
func (m *Manager) Enable(unit string, at text.Origin) {
	m.Reload()
	if m.Enabled(unit) == shell.Yes {
		return
	}
	m.setState(enabled, unit, true)
	u := m.Unit(unit)
	for _, key := range []string{"WantedBy", "RequiredBy"} {
		for _, by := range u.names("Install", key) {
			m.wants[by] = append(m.wants[by], want{u.Name, at, key == "RequiredBy"})
		}
	}
}

// Disable is systemctl disable.
func (m *Manager) Disable(unit string) {
	m.Reload()
	m.setState(enabled, unit, false)
}

// Mask is systemctl mask, or unmask.
func (m *Manager) Mask(unit string, on bool) {
	m.Reload()
	m.setState(masked, unit, on)
	if !on && m.linkedToNull(unit) {
		m.FS.Remove(AdminDir+"/"+UnitName(unit), text.Program(m.Image))
	}
}

// Lacks reports whether a unit is surely not on the node, and what to do about it.
func (m *Manager) Lacks(name string) (fix string, lacking bool) {
	stem := strings.TrimSuffix(name, ".service")
	fix = cmp.Or(m.Missing[name], m.Missing[stem])
	if fix == "" {
		return "", false
	}
	_, found := m.unitFiles(name)
	return fix, !found && !m.MayHave(stem)
}

// AfterCloudFinal returns the line that orders a unit after cloud-init's scripts.
func (m *Manager) AfterCloudFinal(unit string) (at text.Origin, ordered bool) {
	for _, d := range m.Settings(unit).directives {
		after := d.value.String()
		if d.is("Unit", "After") && (text.OneOf("cloud-final.service", after) || text.OneOf("cloud-init.target", after)) {
			return d.at, true
		}
	}
	return text.Origin{}, false
}

// AfterRunningOneshot reports whether a unit is ordered after a oneshot unit whose commands are running.
func (m *Manager) AfterRunningOneshot(unit string) bool {
	return slices.ContainsFunc(m.Settings(unit).names("Unit", "After"),
		func(other string) bool { return m.starting[other] && m.Settings(other).oneshot() })
}

// Queue has StartQueued start a unit.
func (m *Manager) Queue(unit string, at text.Origin) {
	m.queued = append(m.queued, want{unit: UnitName(unit), at: at})
}

// StartQueued starts what had to wait for cloud-final, and announces each start. A unit that is only enabled needs a reboot.
func (m *Manager) StartQueued(reboots bool, announce func(unit, summary string)) {
	for _, w := range m.queued {
		if m.services[w.unit] == nil {
			announce(w.unit, "systemd starts "+w.unit)
			m.Start(w.unit, w.at)
		}
	}
	for _, w := range slices.Concat(m.wants["multi-user.target"], m.wants["default.target"]) {
		switch _, ran := m.last[w.unit]; {
		case ran || m.services[w.unit] != nil || !w.at.IsUser():
		case reboots:
			announce(w.unit, "after the reboot, systemd starts "+w.unit)
			m.Start(w.unit, w.at)
		default:
			m.Suspect(finding.New(unitFails, w.at, "enabling %s does not start it before the next boot", w.unit).
				About(finding.Unit, w.unit).Fixf("use systemctl enable --now --no-block"), m.Settings(w.unit).commands())
		}
	}
}
