package linux

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/ami"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/program/shell"
	"github.com/nodeboot/nodeboot/internal/program/systemd"
	"github.com/nodeboot/nodeboot/internal/text"
)

var bootDeadlock = finding.DefineFatal("boot-deadlock", finding.UserData, "cloud-init",
	"A script waits for something that waits for the script",
	"User data scripts run inside `cloud-final.service`. A unit that is ordered after it cannot start until they "+
		"have all ended, so a script that waits for such a unit, or for a kubelet that has yet to be started, never ends.")

func (m *Machine) systemdHost() systemd.Host {
	return systemd.Host{
		FS: m.FS, StateDir: stateDir,
		Image: m.image.Name, Version: m.image.Facts.Major("systemd"), Running: m.image.Running,
		Missing: maps.Collect(m.image.Facts.All(ami.MissingUnits)),
		Report:  m.report, Lose: m.loseText, Suspect: m.suspect, CannotRead: m.cannotRead, Fails: m.Node.Fails,
		Spend: m.spend, SpendText: m.spendText, Run: m.runLine, MayHave: m.mayHave, Exec: m.execUnit,
		Loops:   m.sh.HasWhileLoop,
		OnStart: func(unit string) { m.Effect(node.Starts, unit) },
		OnStop:  func(unit string) { m.Effect(node.Stops, unit) },
	}
}

func (m *Machine) execUnit(u *systemd.Unit, start func() shell.Status) shell.Status {
	m.checkKubeconfig(u.Argv)
	m.mountUnit(u)
	if u.Name == "kubelet.service" {
		m.checkCPUPolicy(u)
	}
	m.unmark(mayBeStopped, u.Name)
	status := start()
	m.started[u.Name] = m.FS.Now()
	if !m.kubeletStarted && (u.Name == "kubelet.service" || strings.HasPrefix(u.Name, "snap.kubelet")) {
		m.kubeletStarted, m.kernel.atKubelet = true, m.FS.Now()
	}
	return status
}

func systemctlOptions(c *shell.Call) shell.Options {
	return c.Options("ptnos", "property type lines output signal state job-mode kill-who kill-whom")
}

func (m *Machine) systemctl(c *shell.Call) shell.Status {
	o := systemctlOptions(c)
	if len(o.Operands) == 0 || o.Has("user", "root") {
		return c.Default()
	}
	verb, words := o.Operands[0].String(), o.Operands[1:]
	switch verb {
	case "daemon-reload", "daemon-reexec":
		m.Systemd.Reload()
		return shell.Success
	case "set-environment", "import-environment", "unset-environment":
		m.managerEnvironment(c, verb, words)
		return shell.Success
	case "reboot", "poweroff", "halt", "kexec":
		return m.goDown(c, text.OneOf(verb, "poweroff halt"), false)
	case "is-active", "is-enabled", "is-failed", "is-system-running", "status", "cat":
		c.Print(c.Hole())
		if m.runtimeIsDown(c) {
			m.checkRuntimeGuard(c)
			return shell.Failure
		}
		return shell.Unknown
	}
	if !text.OneOf(verb, "start stop restart reload try-restart condrestart reload-or-restart enable reenable disable mask "+
		"unmask") {
		return c.Default()
	}
	status := shell.Assumed
	for _, unit := range words {
		if result := m.apply(c, verb, unit.String()); result.Failed() {
			status = result
		}
	}
	return status
}

func (m *Machine) managerEnvironment(c *shell.Call, verb string, words []shell.Arg) {
	for _, word := range words {
		name, val, set := word.Cut("=")
		if verb == "import-environment" {
			val, set = c.Env()[name.String()]
		}
		if unset := verb == "unset-environment"; set || unset {
			m.Systemd.SetEnvironment(name.String(), val, !unset, c.At)
		}
	}
}

// service runs `service UNIT VERB`.
func (m *Machine) service(c *shell.Call) shell.Status {
	if words := c.Options("", "").Operands; len(words) == 2 &&
		text.OneOf(words[1].String(), "start stop restart reload condrestart") {
		return m.apply(c, words[1].String(), words[0].String())
	}
	c.Print(c.Hole())
	return shell.Unknown
}

// snap maps a snap's services to their units. A snap's one service is called daemon on these images.
func (m *Machine) snap(c *shell.Call) shell.Status {
	words := c.Options("", "channel revision").Operands
	if len(words) > 2 && words[0].String() == "set" && m.OnSnapSet != nil {
		m.OnSnapSet(words[1].String(), c.Texts()[len(c.Args)-len(words)+2:], c)
	}
	if len(words) < 2 || !text.OneOf(words[0].String(), "start stop restart install") {
		return c.Default()
	}
	verb := words[0].String()
	for _, name := range words[1:] {
		if verb == "install" {
			m.provide(name.String())
			continue
		}
		m.apply(c, verb, "snap."+strings.TrimSuffix(name.String(), ".daemon")+".daemon")
	}
	return shell.Assumed
}

// apply does a verb of systemctl to one unit.
func (m *Machine) apply(c *shell.Call, verb, unit string) shell.Status {
	name := systemd.UnitName(unit)
	if text.HasHole(unit) {
		m.Systemd.Reload()
		m.cannotRead(c.At, "a unit whose name is not known")
		return shell.Assumed
	}
	if verb == "mask" && m.outranksMask(name) {
		return m.maskInVain(c, name)
	}
	if m.OnSystemctl != nil {
		m.OnSystemctl(verb, name, c)
	}
	if fix, lacking := m.Systemd.Lacks(name); lacking && !text.OneOf(verb, "mask unmask") {
		// Stopping what is not there does no harm, unless it ends the script.
		if failureMatters(c) && (c.ErrExit || !text.OneOf(verb, "stop disable")) && m.once("unit "+name) {
			m.report(CommandFails, c.At, "%s has no %s, so this fails", m.image.Name, name).About(finding.Unit, name).Fixf("%s", fix)
		}
		return unitNotFound
	}
	m.noteVerb(c, verb, name)
	// The unit stays active after the boot, so a plain start does nothing.
	if name == "systemd-sysctl.service" && strings.HasSuffix(verb, "restart") {
		m.tuneAll(c, true)
	}
	now := c.Options("", "").Has("now")
	switch verb {
	case "start":
		return m.ask(c, name, m.Systemd.Start)
	case "restart", "reload-or-restart":
		return m.ask(c, name, m.Systemd.Restart)
	case "try-restart", "condrestart":
		if m.Systemd.Active(name) != shell.No {
			return m.ask(c, name, m.Systemd.Restart)
		}
	case "enable", "reenable":
		m.Systemd.Enable(name, c.At)
		m.Effect(node.Enables, name)
		m.unmark(mayBeDisabled, name)
		if !slices.Contains(m.enabled, name) {
			m.enabled = append(m.enabled, name)
		}
		if now {
			return m.ask(c, name, m.Systemd.Start)
		}
	case "disable":
		m.Systemd.Disable(name)
	case "mask", "unmask":
		m.Systemd.Mask(name, verb == "mask")
	}
	if verb == "stop" || now && text.OneOf(verb, "disable mask") {
		m.Systemd.Stop(name)
	}
	return shell.Assumed
}

// outranksMask reports whether a unit's file is where systemctl would put the link that masks it.
func (m *Machine) outranksMask(unit string) bool {
	name := path.Join(systemd.AdminDir, unit)
	file := m.FS.Stat(name)
	stock := !m.FS.Knows(name) && m.image.Facts.Text(ami.Units, unit) == systemd.AdminDir
	return file.Path == name && (stock || file.Exists == shell.Yes)
}

func (m *Machine) maskInVain(c *shell.Call, unit string) shell.Status {
	how, status := "systemctl refuses to mask %s, since the unit's own file is in %s", shell.Failure
	if c.Options("", "").Has("runtime") {
		how, status = "this masks %s in /run, but the unit's own file in %s outranks that", shell.Assumed
	}
	if failureMatters(c) {
		m.report(CommandFails, c.At, how, unit, systemd.AdminDir).So("the unit can still start").About(finding.Unit, unit).
			Fixf("hold it back with a drop-in that has ConditionPathExists= or ExecStartPre=")
	}
	return status
}

// unitNotFound is systemctl's status for a unit that does not exist.
const unitNotFound shell.Status = 5

// ask starts a unit for a script, which waits for it unless it says otherwise.
func (m *Machine) ask(c *shell.Call, name string, start func(string, text.Origin) shell.Status) shell.Status {
	waits := !c.Background && !c.Options("", "").Has("no-block")
	hangs := waits && c.Certain() && c.Blocks()
	if m.running != nil && m.running.script.Hook && m.Systemd.AfterRunningOneshot(name) {
		if hangs {
			f := m.report(bootDeadlock, c.At, "%s starts only once the hooks have ended", name).
				So("this waits until the hook times out").About(finding.Unit, name).
				Fixf("remove it: the unit is started after the hooks, with what they have changed")
			if !m.running.blocks {
				f.As(diag.Warning)
			}
		}
		return shell.Assumed
	}
	order, later := m.waitsForScripts(name)
	if !later {
		if status := start(name, c.At); waits {
			return status
		}
		return shell.Assumed
	}
	// Within a unit's own commands, the script that waits is the one that started that unit.
	if hangs && !m.Systemd.Starting() {
		m.report(bootDeadlock, c.At, "%s is ordered after cloud-final.service (%s), which is running this script",
			name, order.Mention()).So("systemctl waits forever").About(finding.Unit, name).Fixf("add --no-block")
	}
	m.Systemd.Queue(name, c.At)
	return shell.Assumed
}

// waitsForScripts returns the line that orders a unit after the scripts that are running.
func (m *Machine) waitsForScripts(unit string) (text.Origin, bool) {
	at, ordered := m.Systemd.AfterCloudFinal(unit)
	return at, ordered && m.cloudInit.InFinal
}

// mayHave reports whether the user data may have added a program that the image lacks.
func (m *Machine) mayHave(name string) bool {
	mayBring := func(p string) bool {
		return text.HasHole(p) || strings.Contains(p, strings.TrimSuffix(name, "d")) || len(p) > 2 && strings.Contains(name, p)
	}
	isIn := func(dir string) bool { return m.FS.Stat(path.Join(dir, name)).Written() }
	return !m.Node.FullyRead() || !m.spend(len(m.provided)) || slices.ContainsFunc(m.provided, mayBring) ||
		slices.ContainsFunc(binDirs, isIn)
}

func (m *Machine) shutdown(c *shell.Call) shell.Status {
	o := c.Options("", "")
	if o.Has("c", "k", "help", "show") {
		return shell.Assumed
	}
	off := c.Name != "reboot" && !o.Has("r", "reboot")
	when := o.Operands
	return m.goDown(c, off, c.Name == "shutdown" && (len(when) == 0 || !text.OneOf(when[0].String(), "now +0 0")))
}

func (m *Machine) goDown(c *shell.Call, off, delayed bool) shell.Status {
	s := node.Shutdown{Command: node.CommandOf(c), PowerOff: off}
	s.Immediate = m.inForeground(c) && !delayed
	if m.EveryBoot() {
		s.EveryBoot = m.running.script.Name
	}
	s.Interrupts = s.Immediate && !off && m.cloudInit.InFinal && !m.EveryBoot()
	m.record.interrupted = m.record.interrupted || s.Interrupts
	m.Node.Shutdowns = append(m.Node.Shutdowns, s)
	return shell.Assumed
}
