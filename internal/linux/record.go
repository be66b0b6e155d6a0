package linux

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/ami"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/program/containerd"
	"github.com/nodeboot/nodeboot/internal/program/shell"
	"github.com/nodeboot/nodeboot/internal/text"
)

// record is the account of the boot, until Finish hands it to the Node.
type record struct {
	steps        []*node.Step
	current      *node.Step
	effects      map[stepEffect]bool
	own          map[*node.Script]func(*node.Step) bool
	hidden       map[string]bool
	placed       []string
	bootstrapped bool
	interrupted  bool // by a reboot
	calls        []*shell.Call
	setBy        map[string]*node.Script // the script that last set each variable
	topics       map[string]bool
	actedOn      map[string]text.Origin // the user's last command for each unit
}

// once is true the first time that it is given a topic, so that one cause is reported once.
func (m *Machine) once(topic string) bool {
	first := !m.record.topics[topic]
	m.record.topics[topic] = true
	return first
}

type stepEffect struct {
	step   *node.Step
	effect node.Effect
}

// Step records the work of a program. Outside a script, later effects are added to it.
func (m *Machine) Step(stage, summary string, effects ...node.Effect) {
	outer := m.record.current
	m.begin(node.Step{Stage: stage, Summary: summary})
	for _, effect := range effects {
		m.Effect(effect.Kind, effect.Subject)
	}
	if m.running != nil {
		m.record.current = outer
	}
}

func (m *Machine) begin(step node.Step) *node.Step {
	step.AfterKubelet, step.AfterBootstrap = m.kubeletStarted, m.record.bootstrapped
	m.record.steps, m.record.current = append(m.record.steps, &step), &step
	if m.record.interrupted {
		m.Node.AfterReboot = append(m.Node.AfterReboot, &step)
	}
	return &step
}

// Effect adds an effect to the step that is running. A distro reports its bootstrap call with node.Bootstraps.
func (m *Machine) Effect(kind node.EffectKind, subject string) {
	r := &m.record
	r.bootstrapped = r.bootstrapped || kind == node.Bootstraps
	key := stepEffect{r.current, node.Effect{Kind: kind, Subject: subject}}
	if r.current == nil || r.effects[key] {
		return
	}
	r.effects[key] = true
	r.current.Effects = append(r.current.Effects, key.effect)
}

// Own says which statements of the running script are nodeboot's. They, and the files that they write, stay out of
// the Node. They are picked when the boot has ended.
func (m *Machine) Own(is func(*node.Step) bool) {
	if m.running != nil {
		m.record.own[m.running.script] = is
	}
}

func (r *record) isOwn(step *node.Step) bool {
	is := r.own[step.Script]
	return is != nil && is(step)
}

// Hide keeps a file out of Node.Files, where the Node shows its content in another way.
func (m *Machine) Hide(name string) { m.record.hidden[name] = true }

// sha256sum records the digests that a script checks.
func (m *Machine) sha256sum(c *shell.Call) shell.Status {
	o := c.Options("", "")
	readsInput := c.HasInput && (len(o.Operands) == 0 || o.Words()[0] == "-")
	if readsInput && o.Has("c", "check") {
		if m.Node.Digests == nil {
			m.Node.Digests = map[text.Origin]text.Text{}
		}
		m.Node.Digests[c.At] = m.spendText(c.Stdin())
	}
	return c.Default()
}

// StatementAt returns the top-level statement that holds a place. A function's definition is too wide to count.
func (m *Machine) StatementAt(at text.Origin) text.Text {
	for _, step := range m.record.steps {
		if len(step.FunctionsDefined) == 0 && m.spend(1) && step.Source.Find(at) >= 0 {
			return step.Source
		}
	}
	return text.Text{}
}

// Calls lists the commands that have run so far, in order.
func (m *Machine) Calls() []*shell.Call { return m.record.calls }

func (m *Machine) noteFiles(st *shell.Statement) {
	for _, name := range st.FilesRead {
		if !under(name, stateDir) && !under(name, "/dev") {
			m.Effect(node.Reads, name)
		}
	}
	for _, name := range st.FilesWritten {
		if !under(name, stateDir) && !under(name, "/dev") && name != containerd.HostsDir {
			m.Effect(node.Writes, name)
			m.noteProcSys(name)
		}
	}
}

// noteStatement fills the running step with what its statement did.
func (m *Machine) noteStatement(st *shell.Statement) {
	step := m.record.current
	step.Statement = node.Statement{Outline: st.Outline}
	for _, name := range st.VariablesSet {
		m.record.setBy[name] = step.Script
		m.Effect(node.Sets, name)
	}
	for _, c := range st.Commands {
		step.Commands = append(step.Commands, node.CommandOf(c))
		m.Effect(node.Runs, c.Name)
	}
	m.noteFiles(st)
}

// userFiles returns the files that the user data wrote and that no program has replaced, by path.
func (m *Machine) userFiles() []shell.File {
	names := slices.Clone(m.record.placed)
	for _, step := range m.record.steps {
		if step.Summary == "" && !m.record.isOwn(step) {
			names = append(names, step.Subjects(node.Writes)...)
		}
	}
	slices.Sort(names)
	var files []shell.File
	for _, name := range slices.Compact(names) {
		if file := m.FS.Stat(name); file.Written() && file.At.IsUser() {
			file.Path = name
			files = append(files, file)
		}
	}
	return files
}

func (m *Machine) recordTrace(files []shell.File) {
	n := m.Node
	n.Image = node.ImageTraits{Name: m.image.Name, AnchorSuffix: m.image.AnchorSuffix, MayRunStaticPods: m.image.MayRunStaticPods}
	n.Image.BakesPause = m.image.Facts.Ships(ami.Behaviours, "bakes-pause")
	n.Image.Containerd = m.image.Facts.Major("containerd")
	n.Written, n.Calls = files, make([]node.Command, len(m.record.calls))
	for i, c := range m.record.calls {
		n.Calls[i] = node.CommandOf(c)
	}
	if m.kubeletStarted {
		n.Services = map[string]node.Service{}
		for _, name := range []string{"kubelet", "containerd"} {
			unit := m.Systemd.Unit(name)
			n.Services[name] = node.Service{Env: unit.Env, Partial: unit.Partial}
		}
	}
	m.recordSysctls()
}

// temporaryDirs are the directories whose files say nothing about what the node becomes.
const temporaryDirs = "/tmp /var/tmp /proc /var/log"

func (m *Machine) recordFiles(files []shell.File) {
	const defaultMode = 0o644
	for _, file := range files {
		inside := func(dir string) bool { return under(file.Path, dir) }
		if m.record.hidden[file.Path] || slices.ContainsFunc(strings.Fields(temporaryDirs), inside) {
			continue
		}
		entry := node.File{Path: file.Path, Content: file.Content, Origin: file.At}
		if file.Mode.Perm() != defaultMode {
			entry.Mode = fmt.Sprintf("%04o", uint32(file.Mode.Perm()))
		}
		m.Node.Files = append(m.Node.Files, entry)
	}
}

func (m *Machine) recordSteps() {
	bootstrapsLater := map[*node.Script]bool{}
	for _, step := range slices.Backward(m.record.steps) {
		if step.Script == nil {
			continue
		}
		step.Blocking = bootstrapsLater[step.Script] && (step.ErrExit || slices.Contains(step.Builtins, "exit"))
		if step.Does(node.Bootstraps) {
			bootstrapsLater[step.Script] = true
		}
	}
	for _, step := range m.record.steps {
		if !m.record.isOwn(step) {
			m.Node.Steps = append(m.Node.Steps, *step)
		}
	}
}
