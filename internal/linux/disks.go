package linux

import (
	"path"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/program/shell"
	"github.com/nodeboot/nodeboot/internal/program/systemd"
	"github.com/nodeboot/nodeboot/internal/text"
)

var kubeconfigHidden = finding.DefineFatal("kubeconfig-hidden", finding.Services, "kubelet",
	"kubelet's kubeconfig is removed, or hidden by a mount",
	"`/var/lib/kubelet` holds the kubeconfig before any script runs. A script that moves the directory to another "+
		"volume has to take its content along, or kubelet cannot find the cluster.")

// disks records what happens to directories whose content the model does not list.
type disks struct {
	formatted bool // some file system was made
	mounts    []mounting
	removals  []Erasure
	copies    []transfer
}

type mounting struct {
	source, dir   string
	at            text.Origin
	bind, certain bool
	kept          bool // the directory's content was copied onto it
	careful       bool // the daemons were stopped for it
	time          int
}

// transfer is a copy or move. An archive's destination is not known.
type transfer struct {
	from, to string
	moved    bool
}

// Erasure is what has taken a directory's content away.
type Erasure struct {
	At text.Origin
	// How is a clause: "a new file system is mounted on /var/lib".
	How string
	// Certain is false in a branch that only the node can decide, and for a volume that may come from a snapshot.
	Certain bool
	// Removed is false where the content is only hidden by a mount.
	Removed bool

	dir  string
	time int
}

// Emptied reports whether what the image has in a directory was removed, or hidden by a mount, and not copied first.
func (m *Machine) Emptied(dir string) (Erasure, bool) {
	if m.Copied(dir) {
		return Erasure{}, false
	}
	var found []Erasure
	for _, r := range m.disks.removals {
		if under(dir, r.dir) {
			found = append(found, r)
		}
	}
	for _, mount := range m.disks.mounts {
		if under(dir, mount.dir) && mount.dir != "/" && mount.source != mount.dir && !mount.kept {
			empty := m.disks.formatted || mount.source == "tmpfs" || mount.bind && len(m.disks.mounts) == 1
			how := "another file system is mounted on " + mount.dir
			found = append(found, Erasure{mount.at, how, mount.certain && empty, false, mount.dir, mount.time})
		}
	}
	if len(found) == 0 {
		return Erasure{}, false
	}
	return found[max(0, slices.IndexFunc(found, func(e Erasure) bool { return e.Certain }))], true
}

// Copied reports whether a directory's content may have been copied to where it is used. A move to a place that nothing
// mentions again is only a backup.
func (m *Machine) Copied(dir string) bool {
	return slices.ContainsFunc(m.disks.copies, func(t transfer) bool {
		if !under(t.from, dir) && !under(dir, t.from) && !text.HasHole(t.from) {
			return false
		}
		related := func(name string) bool { return text.HasHole(name) || under(t.to, name) || under(name, t.to) }
		renamed := t.moved && !text.HasHole(t.to) && path.Dir(t.to) == path.Dir(dir)
		return !renamed || !m.spend(len(m.disks.copies)+len(m.disks.mounts)) ||
			slices.ContainsFunc(m.disks.copies, func(next transfer) bool { return next != t && related(next.from) }) ||
			slices.ContainsFunc(m.disks.mounts, func(mount mounting) bool { return mount.bind && related(mount.source) })
	})
}

// checkKubeconfig reports a kubelet that starts without the file that its command line names.
func (m *Machine) checkKubeconfig(argv []text.Text) {
	const name = "/var/lib/kubelet/kubeconfig"
	needed := slices.ContainsFunc(argv, func(word text.Text) bool { return strings.Contains(word.String(), name) })
	if !needed || !m.Node.FullyRead() || m.Node.Reboots() ||
		!m.spend(len(m.disks.mounts)+len(m.disks.removals)+len(m.disks.copies)) {
		return
	}
	erasure, emptied := m.Emptied(path.Dir(name))
	if !emptied || !erasure.Certain || !m.spend(m.FS.Now()/systemd.HistoryShare) {
		return
	}
	if !slices.ContainsFunc(m.FS.HistorySince(name, erasure.time), func(c shell.Change) bool { return !c.Removed }) {
		m.report(kubeconfigHidden, erasure.At, "%s and nothing restores %s", erasure.How, name).So("kubelet cannot start").
			About(finding.File, name).Fixf("copy the content of %s to the new place first, with cp -a", path.Dir(name))
	}
}

// dirOf is the directory that an argument such as DIR/. or DIR/* stands for.
func dirOf(c *shell.Call, word shell.Arg) string {
	name := c.Abs(word.String())
	if base := path.Base(name); base == "*" || text.IsHole(base) {
		return path.Dir(name)
	}
	return name
}

// watchDirs sees each command, and notes those that act on whole directories.
func (m *Machine) watchDirs(c *shell.Call) {
	d := &m.disks
	if c.Name == "mkfs" || strings.HasPrefix(c.Name, "mkfs.") || c.Name == "mke2fs" {
		d.formatted = true
	}
	if !text.OneOf(c.Name, "rm umount cp mv rsync ln tar cpio") {
		return
	}
	o := c.Options("", "")
	words := o.Operands
	for i, word := range words {
		name := dirOf(c, word)
		removal := Erasure{At: c.At, How: name + " is removed", Certain: c.Certain(), Removed: true, dir: name, time: m.FS.Now()}
		switch {
		case c.Name == "rm":
			if o.Has("r", "R", "recursive") && !text.HasHole(word.String()[:min(word.Len(), len(name))]) && name != "/" {
				d.removals = append(d.removals, removal)
			}
		case c.Name == "umount" && m.spend(len(d.mounts)):
			d.mounts = slices.DeleteFunc(d.mounts, func(mount mounting) bool { return mount.dir == name || mount.source == name })
		case c.Name == "tar" || c.Name == "cpio":
			if o.Has("c", "p", "create") || strings.HasPrefix(c.Args[0].String(), "c") {
				d.copies = append(d.copies, transfer{from: name})
			}
		case i == len(words)-1:
		case c.Name == "ln":
			d.mounts = append(d.mounts, mounting{source: name, dir: "/", bind: true}) // it puts the target to use, and hides nothing
		case c.Name == "mv":
			d.removals = append(d.removals, removal)
			d.copies = append(d.copies, transfer{name, dirOf(c, words[len(words)-1]), true})
		case o.Has("a", "r", "R", "archive", "recursive"):
			d.copies = append(d.copies, transfer{from: name, to: dirOf(c, words[len(words)-1])})
		}
	}
}

func (m *Machine) mounted(mount mounting) {
	mount.time = m.FS.Now()
	m.disks.mounts = append(m.disks.mounts, mount)
	m.Effect(node.Mounts, mount.dir)
}

// MountVolume mounts a volume of a spec. Kept says that it has what the image had in the directory.
func (m *Machine) MountVolume(device, dir string, at text.Origin, kept bool) {
	m.FS.Mkdir(dir, at)
	m.disks.mounts = append(m.disks.mounts,
		mounting{source: device, dir: dir, at: at, certain: true, kept: kept, careful: true, time: m.FS.Now()})
}

func (m *Machine) mount(c *shell.Call) shell.Status {
	o := c.Options("toLU", "types options")
	words := o.Operands
	options := strings.Join(c.Strings(), " ")
	switch all := o.Has("a", "all"); {
	case strings.Contains(options, "remount") || strings.Contains(options, "--make-"):
	case len(words) == 2:
		source := words[0].String()
		if strings.Contains(options, "tmpfs") {
			source = "tmpfs"
		}
		mount := mounting{
			source: source, dir: c.Abs(words[1].String()), at: c.At, bind: strings.Contains(options, "bind"), certain: c.Certain(),
		}
		if !o.Has("m") {
			m.checkMount(c, mount, o.ValueOr("", "t", "types"), options)
		}
		m.mounted(mount)
	case len(words) == 1 && o.Has("L", "U"):
		m.mounted(mounting{dir: c.Abs(words[0].String()), at: c.At, certain: c.Certain()})
	case len(words) == 1 || all:
		for line := range m.spendText(m.FS.Stat("/etc/fstab").Content).Lines() {
			fields := strings.Fields(line.String())
			if len(fields) < 3 || fields[0][0] == '#' || !path.IsAbs(fields[1]) {
				continue
			}
			if all && !strings.Contains(line.String(), "noauto") || !all && slices.Contains(fields[:2], words[0].String()) {
				mount := mounting{
					source: fields[0], dir: path.Clean(fields[1]), at: line.Origin(),
					bind: strings.Contains(line.String(), "bind"), certain: c.Certain(),
				}
				m.checkMount(c, mount, fields[2], line.String())
				m.mounted(mount)
			}
		}
	}
	return c.Default()
}

// mountUnit does what starting a .mount unit does.
func (m *Machine) mountUnit(u *systemd.Unit) {
	what, where := u.Values("Mount", "What"), u.Values("Mount", "Where")
	if path.Ext(u.Name) != ".mount" || len(what) == 0 || len(where) == 0 {
		return
	}
	dir := where[len(where)-1]
	m.mounted(mounting{
		source: what[len(what)-1].String(), dir: path.Clean(dir.String()), at: dir.Origin(),
		bind:    strings.Contains(text.Join(u.Values("Mount", "Options"), ",").String(), "bind"),
		certain: u.Certain,
	})
}
