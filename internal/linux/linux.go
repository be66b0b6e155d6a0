// Package linux is the machine that the Linux families share. It joins cloud-init, systemd and the shell, and models the
// commands that user data commonly runs. It knows no distribution. A distro describes its Image and adds handlers:
//
//	m := linux.New(n, image)
//	m.Seed(…); m.Handle(…); m.Systemd.Service(…)
//	m.RunUserData(userData)
//	if !joined && !m.Blame("bootstrap.sh") { … }
//	m.Finish()
package linux

import (
	"strings"

	"github.com/nodeboot/nodeboot/internal/ami"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/program/cloudinit"
	"github.com/nodeboot/nodeboot/internal/program/containerd"
	"github.com/nodeboot/nodeboot/internal/program/shell"
	"github.com/nodeboot/nodeboot/internal/program/systemd"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/userdata"
)

// Image describes a machine image.
type Image struct {
	// Name is for messages: "AL2023".
	Name string
	// AnchorSuffix and MayRunStaticPods are as in node.ImageTraits.
	AnchorSuffix     string
	MayRunStaticPods bool
	// Facts say which cloud-init and systemd the image has, and what it ships and lacks.
	Facts ami.Image
	userdata.Traits
	// Bash is the version of bash.
	Bash shell.Versions
	// Dash is set where /bin/sh is not bash.
	Dash bool
	// IMDSv1 is set where the instance metadata answers without a token by default.
	IMDSv1 bool
	// LateRuntime is set where containerd is known to be down until the scripts have ended, unless they start it.
	LateRuntime bool
	// PackagesOff is set where the image's build takes the package module out of cloud-init's list.
	PackagesOff bool
	// Outlined starts the paths of files that the model has in substance but not to the letter.
	Outlined []string
	// Running lists the units that are up before any script.
	Running []string
}

// Machine is an instance during its first boot.
type Machine struct {
	Node    *node.Node
	FS      *shell.FS
	Systemd *systemd.Manager
	// Claim, if set, sees the reader's events first. One for which it returns true is the distro's to report.
	Claim func(shell.Event) bool
	// OnSystemctl, if set, hears of each verb that a script applies to a unit, before it takes effect.
	OnSystemctl func(verb, unit string, call *shell.Call)
	// OnSnapSet, if set, is given the KEY=VALUE words of each "snap set".
	OnSnapSet func(snap string, options []text.Text, call *shell.Call)

	image Image
	stock text.Origin
	sh    *shell.Machine

	userData  text.Text
	cloudInit *cloudinit.CloudInit
	kernel    kernel
	disks     disks
	record    record

	running        *process // the innermost script, or nil
	lost           []lostText
	provided       []string                             // the names of what was installed, by any means
	truncated      map[string]*finding.Finding          // by the file that a command has emptied
	finders        []func(content string) shell.Handler // of the scripts that are known by their bytes
	afterKubelet   []func()
	atEnd          []func()
	kubeletStarted bool
	started        map[string]int // when each unit was last started
	enabled        []string       // the units that systemctl has enabled
	cpuPolicy      text.Text      // that of kubelet's last start
	work           int
}

// stateDir holds the model's own state. Kept as files, it forks and joins with a script's undecided branches.
const stateDir = "/proc/nodeboot"

// New returns a machine that has not booted. What it finds goes to n.
func New(n *node.Node, image Image) *Machine {
	m := &Machine{
		Node: n, FS: &shell.FS{}, image: image, stock: text.Program(image.Name),
		truncated: map[string]*finding.Finding{}, started: map[string]int{}, kernel: kernel{tuned: map[string]string{}},
		record: record{
			effects: map[stepEffect]bool{}, own: map[*node.Script]func(*node.Step) bool{},
			hidden: map[string]bool{}, setBy: map[string]*node.Script{}, topics: map[string]bool{},
			actedOn: map[string]text.Origin{},
		},
	}
	m.sh = &shell.Machine{FS: m.FS, OnCall: m.onCall, OnEvent: m.onEvent, Bash: image.Bash, Dash: image.Dash}
	const usualHandlers = 64
	m.sh.Handlers, m.sh.Known = make(map[string]shell.Handler, usualHandlers), m.standIn
	m.FS.Complete(stateDir)
	m.FS.Complete(containerd.HostsDir) // No image comes with a registry's settings.
	m.Systemd, m.cloudInit = systemd.New(m.systemdHost()), cloudinit.New(m.cloudInitHost())
	for name := range image.Facts.All(ami.MissingFiles) {
		m.FS.Remove(name, m.stock)
	}
	for names, handler := range map[string]shell.Handler{
		"systemctl":                     m.systemctl,
		"service":                       m.service,
		"snap":                          m.snap,
		"curl":                          m.curl,
		"wget":                          m.wget,
		"imds":                          m.imds,
		"ec2-metadata ec2metadata":      m.ec2Metadata,
		"yum dnf apt apt-get":           m.packageManager,
		"rpm dpkg amazon-linux-extras":  m.installer,
		"sysctl":                        m.sysctl,
		"swapon swapoff":                m.swap,
		"mount":                         m.mount,
		"reboot shutdown poweroff halt": m.shutdown,
		"hostname hostnamectl":          m.hostname,
		"chpasswd":                      m.chpasswd,
		"sha256sum":                     m.sha256sum,
		"cloud-init-per":                m.cloudInitPer,
	} {
		for name := range strings.FieldsSeq(names) {
			m.Handle(name, handler)
		}
	}
	for name := range image.Facts.All(ami.MissingCommands) {
		m.Handle(name, m.missingCommand)
	}
	return m
}

// Handle sets what a command does. The name is bare, or an absolute path.
func (m *Machine) Handle(name string, handler shell.Handler) { m.sh.Handlers[name] = handler }

// Known sets a handler to run in place of any script file that has exactly these bytes. It gets the script's own
// arguments, however the script was started.
func (m *Machine) Known(script string, handler shell.Handler) {
	m.Recognise(func(content string) shell.Handler {
		if content != script {
			return nil
		}
		return handler
	})
}

// Recognise is Known for any number of scripts. For one that it does not know, find gives nil.
func (m *Machine) Recognise(find func(content string) shell.Handler) {
	m.finders = append(m.finders, find)
}

func (m *Machine) standIn(content string) shell.Handler {
	for _, find := range m.finders {
		if handler := find(content); handler != nil {
			return handler
		}
	}
	return nil
}

// Seed writes a file as the image or one of its programs does. Scripts see it, and Node.Files leaves it out.
// The content keeps its origins.
func (m *Machine) Seed(name string, content text.Text) {
	m.FS.Write(name, content, m.stock)
	if strings.Contains(name, "/systemd/") {
		m.Systemd.Reload() // every program that writes units also has them read
	}
}

// Exec runs a command as a program of the node would, through the same handlers as a script's commands.
func (m *Machine) Exec(env map[string]text.Text, words ...text.Text) shell.Status {
	return m.runLine(shell.QuoteAll(words), shell.Process{Env: env})
}

func (m *Machine) runLine(line text.Text, p shell.Process) shell.Status {
	p.After = m.noteFiles
	return m.sh.Run(line, p).Status
}

// AfterKubelet queues work for when kubelet is up. Finish does it, if kubelet was started.
func (m *Machine) AfterKubelet(work func()) { m.afterKubelet = append(m.afterKubelet, work) }

// AtEnd queues a check for when all has run, whether or not kubelet was started.
func (m *Machine) AtEnd(check func()) { m.atEnd = append(m.atEnd, check) }

// Finish ends the boot: it judges the unit files, and fills the Node's files, environment, sysctls, steps and
// trace. Call it last, once Node.Kubelet is set.
func (m *Machine) Finish() {
	if m.kubeletStarted {
		for i := 0; i < len(m.afterKubelet); i++ { //nolint:intrange // the work may queue more
			m.afterKubelet[i]()
		}
	}
	for _, check := range m.atEnd {
		check()
	}
	files := m.userFiles()
	m.Systemd.CheckFiles(files, func(after int) bool { return m.Node.Reboots() || m.Node.UnreadSince(after) })
	m.checkLateMounts()
	m.checkReaders(files)
	m.recordTrace(files)
	m.Systemd.RecordEnvironment(m.Node.Environment, files, len(m.record.own) == 0)
	m.recordFiles(files)
	m.recordSteps()
	m.Node.Inventory = m.inventory
}

// maxWork bounds the bytes that handlers parse and the entries that they search, since a loop can call them without
// end. A real boot takes well under a hundredth of it.
const maxWork = 4 << 20

// spend counts work, and reports whether it may be done. After the first refusal the boot is unknown.
func (m *Machine) spend(work int) bool {
	m.work += work
	if m.work > maxWork && m.once("work") {
		m.Node.Exhausted = true
		m.onGaveUp(shell.Event{At: m.runningSource().Origin().Or(m.userData.Origin()), Detail: "it does too much to follow"})
	}
	return m.work <= maxWork
}

// spendText is t, or nothing once there is no work left to read it.
func (m *Machine) spendText(t text.Text) text.Text {
	const perFile = 64
	if !m.spend(perFile + t.Len()) {
		return text.Text{}
	}
	return t
}

// report adds a finding, unless it is in what a launcher wrote, which the user cannot fix.
func (m *Machine) report(rule *finding.Rule, at text.Origin, format string, args ...any) *finding.Finding {
	if !at.IsUser() {
		return finding.New(rule, at, format, args...)
	}
	return m.Node.Findings.Add(rule, at, format, args...)
}

// under reports whether name is dir or lies in it.
func under(name, dir string) bool {
	return name == dir || strings.HasPrefix(name, strings.TrimSuffix(dir, "/")+"/")
}

var binDirs = []string{"/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin", "/snap/bin"}
