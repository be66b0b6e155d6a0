package linux

import (
	"path"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/ami"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/program/containerd"
	"github.com/nodeboot/nodeboot/internal/program/shell"
	"github.com/nodeboot/nodeboot/internal/text"
)

// IdleFile is the rule for a file that nothing picks up.
var IdleFile = finding.Define("file-has-no-effect", diag.Warning,
	"A file is written where the node's services do not pick it up",
	"Services do not read `/etc/environment` or `/etc/profile.d`, which are for login sessions, so a proxy that is "+
		"set only there reaches neither containerd nor kubelet. A certificate authority is trusted only once "+
		"`update-ca-trust` or `update-ca-certificates` has run, and kubelet reads static pods only with a `staticPodPath`. "+
		"AL2023 has no cron, rsyslog or dhclient to read their files.")

// checkReaders reports the first file for each program that the image lacks.
func (m *Machine) checkReaders(files []shell.File) {
	for prefix, row := range m.image.Facts.All(ami.UnreadFiles) {
		program, fix, _ := strings.Cut(row, ": ")
		i := slices.IndexFunc(files, func(f shell.File) bool { return f.Exists == shell.Yes && strings.HasPrefix(f.Path, prefix) })
		if i >= 0 && !m.mayHave(program) {
			m.report(IdleFile, files[i].At, "%s has no %s", m.image.Name, program).So("nothing reads %s", files[i].Path).
				About(finding.File, files[i].Path).Fixf("%s", fix)
		}
	}
}

// CheckRegistryFiles reports the user's files among containerd's registries that it cannot use, and those that it does not
// read by the rule unread. It gives each hosts.toml that containerd does read, at the place where the user wrote it.
func (m *Machine) CheckRegistryFiles(release containerd.Release, unread *finding.Rule) (read []shell.File) {
	for _, file := range m.FS.Files(containerd.HostsDir) {
		if file.At.IsUser() {
			containerd.CheckHosts(file.Path, file.Content, &m.Node.Findings)
		} else {
			file.At = file.Content.Origin() // A shipped program has written it from a spec's registries.
		}
		isHosts := path.Base(file.Path) == "hosts.toml"
		if !file.At.IsUser() || text.HasHole(path.Base(file.Path)) || !isHosts && m.isInput(file.Path) {
			continue
		}
		if cause, fix := containerd.HostsFault(m.Node.Containerd, release, file.Path); cause != "" {
			m.report(unread, file.At, "%s", cause).So("%s has no effect", file.Path).About(finding.File, file.Path).Fixf("%s", fix)
		} else if isHosts {
			read = append(read, file)
		}
	}
	return read
}

// isInput reports whether a statement reads a file other than to edit it, as it would a template. One that only prints
// it counts too, since a pipe or a variable may take the text to a place that the model cannot see.
func (m *Machine) isInput(name string) bool {
	return slices.ContainsFunc(m.record.steps, func(step *node.Step) bool {
		return m.record.effects[stepEffect{step, node.Effect{Kind: node.Reads, Subject: name}}] &&
			!m.record.effects[stepEffect{step, node.Effect{Kind: node.Writes, Subject: name}}]
	})
}

// watchDevices reports a command that names an interface or a kernel module which the image does not have.
func (m *Machine) watchDevices(c *shell.Call) {
	kind, what := ami.MissingInterfaces, "interface"
	if c.Name == "modprobe" {
		kind, what = ami.MissingModules, "kernel module"
	} else if !text.OneOf(c.Name, "ip ifconfig ifup ifdown ethtool tc iptables ip6tables resolvectl") {
		return
	}
	for _, arg := range c.Args {
		fix, lacking := m.image.Facts.Lookup(kind, arg.String())
		creates := shell.Mentions(strings.Join(c.Strings(), " "), "netns", "link add", " name ")
		if lacking && !creates && failureMatters(c) && m.once(what+" "+arg.String()) {
			f := m.report(CommandFails, arg.Origin().Or(c.At), "%s has no %s %s", m.image.Name, what, arg).So("%s fails", c.Name).
				About(finding.Command, c.Name).Fixf("%s", fix)
			if strings.HasSuffix(c.Name, "tables") {
				f.So("this rule matches nothing")
			}
		}
	}
}

// checkSysctl reports a name that the kernel does not have. To turn off what is gone does no harm, unless it ends the script.
func (m *Machine) checkSysctl(c *shell.Call, a assignment) {
	name := swapSeparators(strings.TrimPrefix(sysctlPath(a.name.String()), procSys))
	fix, lacking := m.image.Facts.Lookup(ami.MissingSysctls, name)
	top, _, _ := strings.Cut(name, ".")
	if !text.OneOf(top, "abi crypto debug dev fs fscache kernel lnet net sunrpc user vm xen") && !strings.Contains(top, "*") {
		fix, lacking = "write the sysctl's whole name, as in vm.max_map_count", a.name.Known()
	}
	if lacking && failureMatters(c) && (a.value.String() != "0" || c.ErrExit && !c.Options("", "").Has("system", "e", "ignore")) {
		m.report(CommandFails, a.name.Origin(), "the kernel of %s has no sysctl %s", m.image.Name, a.name).So("sysctl fails").
			About(finding.Setting, name).Fixf("%s", fix)
	}
}
