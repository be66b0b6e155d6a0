package linux

import (
	"path"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/program/containerd"
	"github.com/nodeboot/nodeboot/internal/program/shell"
	"github.com/nodeboot/nodeboot/internal/program/systemd"
	"github.com/nodeboot/nodeboot/internal/text"
)

var unreadCode = finding.Define("unread-code", diag.Note,
	"The node runs code that nodeboot cannot read",
	"A downloaded script, a script that is baked into the image, an `#include`, a Jinja template or a program in "+
		"another language can do anything, joining the node too. nodeboot judges the rest, and says that it does not know.")

// lostText is text that never runs, with the finding that says why.
type lostText struct {
	text text.Text
	why  *finding.Finding
	// unreported is set where the finding is only reported if the node needed the text.
	unreported bool
}

func (m *Machine) loseText(why *finding.Finding, lost text.Text) {
	m.lost = append(m.lost, lostText{text: lost, why: why})
}

// lose records a script that never starts.
func (m *Machine) lose(s Script, why *finding.Finding) {
	m.loseText(why, s.Text)
	m.keepWhole(s).Skipped = why.String()
}

// keepWhole records text that is not read statement by statement as one step.
func (m *Machine) keepWhole(s Script) *node.Step {
	interpreter, _ := shebang(s.Text)
	return m.begin(node.Step{Stage: s.Stage, Source: s.Text, Script: &node.Script{
		Name: s.Stage, Source: s.Text, Interpreter: interpreter.String(), EveryBoot: s.EveryBoot, Unread: true, Hook: s.hook,
	}})
}

// suspect holds a finding back until Blame finds that the node needed the lost text.
func (m *Machine) suspect(f *finding.Finding, lost text.Text) {
	m.lost = append(m.lost, lostText{text: lost, why: f, unreported: true})
}

func (m *Machine) cannotRead(at text.Origin, what string) {
	if at.IsUser() {
		if m.Node.FullyRead() {
			m.FS.Obscure(containerd.HostsDir, what, at)
		}
		m.Node.Unread = append(m.Node.Unread, node.UnreadCode{At: at, What: what, Time: m.FS.Now()})
	}
}

// Blame is for a boot in which nothing joined the node. The words are those by which a script would, such as
// "bootstrap.sh". If text that has one of them was lost, the finding that says why becomes the error. Else, if code
// ran that the model cannot read, that becomes a doubt. Otherwise Blame returns false, and the distro reports.
func (m *Machine) Blame(words ...string) bool {
	// A lost script may join the node by way of another file.
	for _, file := range m.userFiles() {
		if m.spend(len(words)) && shell.Mentions(file.Content.String(), words...) {
			words = append(slices.Clip(words), path.Base(file.Path))
		}
	}
	if cause := m.causeOfLoss(words); cause != nil {
		if !cause.Fatal() {
			cause.Then("nothing else calls %s", words[0]).Stops(finding.UserData, "cloud-init")
		}
		return true
	}
	if m.Node.FullyRead() {
		return false
	}
	code := m.Node.Unread[len(m.Node.Unread)-1]
	m.Node.Doubt("only " + code.What + " (" + code.At.Mention().String() + ") could join the node")
	m.report(unreadCode, code.At, "nothing that nodeboot can read joins the node; %s might", code.What).
		Fixf("check that it calls %s, or put the call in the user data", words[0])
	return true
}

// causeOfLoss returns the finding that says why text with one of the words never runs, or nil.
func (m *Machine) causeOfLoss(words []string) *finding.Finding {
	var unreported *finding.Finding
	for _, lost := range m.lost {
		switch {
		case !lost.why.At.IsUser() || !m.spend(len(words)*lost.text.Len()/systemd.HistoryShare):
		case !shell.Mentions(lost.text.String(), words...):
		case !lost.unreported:
			return lost.why
		case unreported == nil:
			unreported = lost.why
		}
	}
	if unreported == nil || !m.Node.FullyRead() {
		return nil
	}
	return m.Node.Findings.Append(unreported)
}

// runners are the programs whose job is to run code from elsewhere.
const runners = "python python2 python3 perl ruby node pwsh ansible-playbook ansible-pull chef-client chef-solo " +
	"cinc-client puppet salt-call cfn-init systemd-run at make"

// onCall sees each command before it runs.
func (m *Machine) onCall(c *shell.Call) {
	m.record.calls = append(m.record.calls, c)
	m.watchDirs(c)
	m.watchWaits(c)
	m.watchRuntime(c)
	m.watchDevices(c)
	m.watchArrays(c)
	m.watchLocalDisks(c)
	m.watchPresent(c)
	m.watchDownloads(c)
	m.watchUnits(c)
	switch {
	case shell.IsShell(c.Name) && !c.Options("", "").Has("version"):
		// A script whose text is known is followed, and does not come here.
		m.cannotRead(c.At, "the script that "+c.Name+" is given")
	case strings.HasPrefix(c.Name, "python") && len(c.Args) > 1 && c.Args[0].String() == "-m" && c.Args[1].String() == "pip":
		// It only installs, as pip by itself does.
	case text.OneOf(c.Name, runners) && failureMatters(c) && m.lacks(c):
	case text.HasHole(c.Name) || text.OneOf(c.Name, runners):
		m.cannotRead(c.At, c.Name)
	case c.Path != "" && !c.IsCommandLine():
		m.onScriptFile(c, c.Path)
	}
}

// onScriptFile sees a file that is about to be run.
func (m *Machine) onScriptFile(c *shell.Call, name string) {
	file := m.FS.Stat(name)
	stock := !file.Written() && (slices.Contains(binDirs[2:], path.Dir(name)) || under(name, "/opt/aws") ||
		under(name, "/etc/profile.d") || text.OneOf(name, "/etc/environment /etc/os-release /etc/profile /etc/bashrc"))
	modelled := m.sh.Handlers[name] != nil || m.sh.Handlers[path.Base(name)] != nil
	if stock || modelled || file.Exists == shell.No {
		return
	}
	interpreter, _ := shebang(file.Content)
	if program := programOf(interpreter); text.StartsWithHole(file.Content.String()) || program != "" && !shell.IsShell(program) {
		m.cannotRead(c.At, name)
	}
}
