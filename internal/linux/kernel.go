package linux

import (
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/program/shell"
	"github.com/nodeboot/nodeboot/internal/program/systemd"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
)

// kernel is the state of the kernel. Sysctls are the files of /proc/sys.
type kernel struct {
	tuned     map[string]string // the name of each sysctl that was set, by path
	atKubelet int               // the time of kubelet's first start
}

const procSys = "/proc/sys/"

func (m *Machine) noteProcSys(name string) {
	rest, ok := strings.CutPrefix(name, procSys)
	if !ok || rest == "vm/drop_caches" {
		return
	}
	m.kernel.tuned[name] = swapSeparators(rest)
	m.Effect(node.Tunes, m.kernel.tuned[name])
}

// swapSeparators turns a sysctl's name into its path, and back.
func swapSeparators(s string) string { return separators.Replace(s) }

var separators = strings.NewReplacer(".", "/", "/", ".")

func sysctlPath(name string) string {
	if i := strings.IndexAny(name, "./"); i >= 0 && name[i] == '.' {
		name = swapSeparators(name)
	}
	return path.Join(procSys, path.Clean("/"+name))
}

type assignment struct{ name, value text.Text }

// sysctlLines returns the assignments of a sysctl.conf.
func sysctlLines(content text.Text) []assignment {
	var lines []assignment
	for line := range content.Lines() {
		name, val, ok := line.TrimSpace().Cut("=")
		if ok && name.Len() > 0 && !strings.ContainsAny(name.String()[:1], "#;") {
			name = name.From(name.Len() - len(strings.TrimPrefix(name.String(), "-")))
			lines = append(lines, assignment{name.TrimSpace(), val.TrimSpace()})
		}
	}
	return lines
}

// tune applies a file for a command. The image's own lines count only where they undo the user's.
func (m *Machine) tune(c *shell.Call, file shell.File) {
	for _, a := range sysctlLines(m.spendText(file.Content)) {
		m.checkSysctl(c, a)
		name := sysctlPath(a.name.String())
		before, stock := m.FS.Stat(name), a.name.Origin() == m.stock
		if !a.name.Origin().IsUser() && !before.Written() || stock && sameWords(before.Content, a.value) {
			continue
		}
		if stock && c.Certain() && before.Exists == shell.Yes {
			m.loseSysctl(m.kernel.tuned[name], before.At, before.Content.TrimSpace(), a.value,
				"sysctl then reads the image's "+file.Path+", which")
		}
		m.FS.Write(name, a.value, a.name.Origin())
		m.noteProcSys(name)
	}
}

func (m *Machine) sysctl(c *shell.Call) shell.Status {
	o := c.Options("", "")
	words := shell.Texts(o.Operands)
	switch {
	case o.Has("system"):
		m.tuneAll(c, false)
	case o.Has("p", "f", "load"):
		if name, _ := o.Value("load"); name.Len() > 0 {
			words = append(words, name)
		}
		if len(words) == 0 {
			words = append(words, text.Plain(sysctlConf))
		}
		for _, name := range words {
			m.FS.Read(c.Abs(name.String())) // for the step to depend on the file
			m.tune(c, m.sysctlFile(c.Abs(name.String())))
		}
	case slices.Contains(o.Words(), "=") && failureMatters(c):
		m.report(CommandFails, c.At, "on its command line sysctl takes no spaces around =").So("it sets nothing").
			About(finding.Command, c.Name).Fixf("write NAME=VALUE as one word")
		return shell.Failure
	default:
		m.tune(c, shell.File{Content: text.Join(words, "\n")})
	}
	c.Print(c.Hole())
	return shell.Assumed
}

func (m *Machine) tuneAll(c *shell.Call, asAtBoot bool) {
	for _, file := range m.sysctlFiles(asAtBoot) {
		m.tune(c, file)
	}
}

func (m *Machine) swap(c *shell.Call) shell.Status {
	o := c.Options("p", "priority")
	inFstab := o.Has("a", "all") && strings.Contains(m.FS.Stat("/etc/fstab").Content.String(), "swap")
	turnsOn := !o.Has("s", "show", "summary") && (len(o.Operands) > 0 || inFstab)
	switch {
	case c.Name == "swapoff":
		m.Node.Swap = text.Origin{}
	case turnsOn && c.Certain() && !m.kubeletStarted:
		m.Node.Swap = c.At
	}
	return c.Default()
}

// recordSysctls records those that were set, and those that are only written to a file for the next boot.
func (m *Machine) recordSysctls() {
	n := m.Node
	for _, name := range slices.Sorted(maps.Keys(m.kernel.tuned)) {
		file := m.FS.Stat(name)
		if !file.At.IsUser() {
			continue
		}
		s := node.Sysctl{Name: m.kernel.tuned[name], Value: file.Content.TrimSpace(), At: file.At}
		v := value.NewString(s.Value)
		v.Key = file.At
		n.Sysctls.Put(s.Name, v)
		if file.Exists == shell.Yes && m.spend(m.FS.Now()/systemd.HistoryShare) {
			history := m.FS.History(name)
			s.AfterKubelet = m.kubeletStarted && history[len(history)-1].Time > m.kernel.atKubelet
			n.Tuned = append(n.Tuned, s)
		}
	}
	m.recordHugePages()
	for _, file := range n.Written {
		if file.Path == sysctlConf || path.Dir(file.Path) == "/etc/sysctl.d" && path.Ext(file.Path) == ".conf" {
			m.recordUnapplied(file)
		}
	}
}

func (m *Machine) recordUnapplied(file shell.File) {
	winners := m.stockAtBoot()
	unapplied := slices.DeleteFunc(sysctlLines(file.Content), func(a assignment) bool {
		return m.undoneAtBoot(a, winners) || m.kernel.tuned[sysctlPath(a.name.String())] != ""
	})
	for _, a := range unapplied {
		v := value.NewString(a.value)
		v.Key, v.Doubt = a.name.Origin(), "it is in force from the next boot only"
		m.Node.Sysctls.Put(a.name.String(), v)
	}
	if len(unapplied) > 0 {
		m.Node.UnappliedSysctls = append(m.Node.UnappliedSysctls, file)
	}
}

// HugePagePool is the file that holds the number of huge pages of a size.
func HugePagePool(kib int64) string {
	return "/sys/kernel/mm/hugepages/hugepages-" + strconv.FormatInt(kib, 10) + "kB/nr_hugepages"
}

// recordHugePages tells kubelet of the huge pages that are set aside before it starts.
func (m *Machine) recordHugePages() {
	pages := &m.Node.Kubelet.HugePages
	for _, pool := range []struct {
		kib   int64
		files []string
	}{
		{64, []string{HugePagePool(64)}},
		{2 << 10, []string{procSys + "vm/nr_hugepages", HugePagePool(2 << 10)}},
		{32 << 10, []string{HugePagePool(32 << 10)}},
		{1 << 20, []string{HugePagePool(1 << 20)}},
	} {
		var last shell.Change
		for _, name := range slices.DeleteFunc(pool.files, func(name string) bool { return !m.FS.Knows(name) }) {
			for _, change := range m.FS.History(name) {
				if change.Time > last.Time && change.Time <= m.kernel.atKubelet {
					last = change
				}
			}
		}
		count, err := strconv.ParseUint(last.After.TrimSpace().String(), 10, 32)
		switch {
		case last.Time == 0:
		case err != nil || !last.Branch.Certain():
			pages.Partial = true
		case count > 0:
			pages.MiB, pages.At = pages.MiB+int64(count)*pool.kib>>10, last.At.Or(pages.At)
		}
	}
}
