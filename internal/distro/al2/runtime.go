package al2

import (
	"cmp"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/linux"
	"github.com/nodeboot/nodeboot/internal/program/containerd"
	"github.com/nodeboot/nodeboot/internal/program/shell"
	"github.com/nodeboot/nodeboot/internal/program/systemd"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
)

var (
	ruleDocker = finding.Define("docker-unused", diag.Warning,
		"Docker is configured on a node that runs containerd",
		"From 1.24 on kubelet uses containerd, and from 1.25 on the AMI has no Docker. `/etc/docker/daemon.json` and "+
			"`bootstrap.sh`'s Docker options then do nothing. Mirrors go in `/etc/containerd/certs.d`, and log rotation in "+
			"kubelet's configuration.")
	// CgroupDriverLost is a fault that a migration cures, since other images merge containerd's settings.
	CgroupDriverLost = finding.Define("al2-cgroup-driver", diag.Warning,
		"containerd's configuration loses the AMI's SystemdCgroup",
		"`bootstrap.sh` gives kubelet the systemd cgroup driver. A file that replaces containerd's configuration has to "+
			"set `SystemdCgroup = true` for runc, and so does an import that names the CRI plugin, because containerd 1.x "+
			"replaces that plugin's whole table. With two drivers, containers run outside their pod's cgroup.")
)

const fixDockerConfig = "set mirrors in /etc/containerd/certs.d, and log rotation in kubelet's configuration"

// runtimeStart is a start of containerd.
type runtimeStart struct {
	time   int
	env    map[string]text.Text
	config *value.Value // nil if it is not known
	files  []string
	found  finding.List
	losses value.Log
}

func (r *run) setUpRuntime(*shell.Call) bool {
	if r.get(runtime).String() == dockerd && r.target.Kubernetes <= lastWithDockerd {
		r.setUpDocker()
		return true
	}
	ignored := func(o *option) *finding.Finding {
		return r.found.Add(ruleDocker, r.get(o).Origin(), "with containerd as the runtime bootstrap.sh ignores %s", o.flag).
			About(finding.Flag, o.flag)
	}
	if r.get(dockerBridge).String() == "true" && r.get(runtime).Known() {
		ignored(dockerBridge).So("the node has no docker0 bridge").
			Fixf("remove it, and build images with BuildKit or with Docker in a pod")
	}
	if config := r.get(dockerJSON); config.Len() > 0 && !text.IsHole(config.String()) && r.get(runtime).Known() {
		ignored(dockerJSON).So("its settings are lost").Fixf(fixDockerConfig)
	}
	r.editConfig(func(config *value.Value) {
		r.overwrite(config, "cgroupDriver", value.Of(byBootstrap, "systemd"))
		if r.variable("USE_RESERVED_CGROUPS").String() == "true" && !r.ubuntu() {
			r.overwrite(config, "systemReservedCgroup", value.Of(byBootstrap, "/system"))
			r.overwrite(config, "kubeReservedCgroup", value.Of(byBootstrap, "/runtime"))
		}
	})
	if r.ubuntu() {
		r.rewriteContainerd()
		return true
	}
	r.replace(kubeletUnitPath, r.m.FS.Stat(containerdUnitPath).Content, "put the change in a drop-in in "+kubeletDropIns)
	return r.configureContainerd()
}

func (r *run) setUpDocker() {
	config, known := r.known(dockerJSON)
	if known && parseJSON(config).Kind() != value.Map {
		r.passesOn(config.Origin(), "quote it so that it stays one JSON object", "%s is not JSON, and Docker does not start",
			dockerJSON.flag)
	}
	if config.Len() > 0 {
		r.replace(dockerConfigPath, config, "put the change in "+dockerJSON.flag)
	}
	if file := r.get(containerdFile); file.Len() > 0 && !text.IsHole(file.String()) {
		r.found.Add(ruleNoEffect, file.Origin(), "up to 1.23 the runtime is Docker by default").
			So("bootstrap.sh ignores %s", containerdFile.flag).About(finding.Flag, containerdFile.flag).
			Fixf("add %s containerd", runtime.flag)
	}
	r.m.Systemd.Restart("docker", r.call.At)
}

func (r *run) configureContainerd() bool {
	template := r.m.FS.Stat(containerdTemplatePath).Content
	if name := r.get(containerdFile); name.Len() > 0 {
		file := r.m.FS.Stat(r.call.Abs(name.String()))
		if file.Exists == shell.No || strings.Contains(name.String(), "\n") || file.Path == containerdTemplatePath {
			return !r.exit(name.Origin(), "write a file of your own first, and give its path",
				"bootstrap.sh cannot copy what %s names over its own template", containerdFile.flag)
		}
		template = file.Content
		r.account(file.Path)
		r.replace(containerdTemplatePath, template, "put the change in "+file.Path)
	}
	var filled text.Builder
	for i, piece := range template.Split("SANDBOX_IMAGE") {
		if i > 0 {
			filled.Add(r.variable("PAUSE_CONTAINER"))
		}
		filled.Add(piece)
	}
	r.m.Seed(containerdTemplatePath, filled.Text())
	if filled.Text().String() != r.m.FS.Stat(containerd.ConfigPath).Content.String() ||
		r.m.Systemd.Active(containerdName) != shell.Yes {
		r.replace(containerd.ConfigPath, filled.Text(), "edit "+containerdTemplatePath+", which is what it copies")
		r.m.Systemd.Restart(containerdName, r.call.At)
	}
	return true
}

// replace writes a file as bootstrap.sh does, and reports the user's lines that go with the old content.
func (r *run) replace(name string, content text.Text, fix string) {
	old := r.m.FS.Stat(name)
	r.m.Seed(name, content)
	if !old.At.IsUser() || r.unfollowed || !r.certain || text.IsHole(content.String()) {
		return
	}
	kept := map[string]bool{}
	for line := range strings.Lines(content.String()) {
		kept[strings.TrimSpace(line)] = true
	}
	for line := range old.Content.Lines() {
		s := strings.TrimSpace(line.String())
		isSetting := s != "" && s[0] != '#' && !strings.Contains(s, "SANDBOX_IMAGE")
		if isSetting && line.Origin().IsUser() && !kept[s] {
			r.node.Losses.Drop(value.Path{"file"}, value.Of(old.At, name), value.Cause{
				Why: "bootstrap.sh overwrites it after this change", Rule: value.Overridden, Fix: fix,
			})
			return
		}
	}
}

func (b *boot) startContainerd(s *systemd.Start) shell.Status {
	if !b.spend() {
		return shell.Assumed
	}
	started := &runtimeStart{time: b.m.FS.Now(), env: s.Env}
	b.runtime = started
	content := b.m.FS.Stat(containerd.ConfigPath).Content
	if first, _, _ := strings.Cut(content.String(), "\n"); text.IsHole(first) {
		return shell.Assumed // the image's own file, or a download
	}
	// The pause image is unknown, but cannot be what breaks the TOML.
	const what = "containerd's configuration"
	plain := content.ReplaceAll(regionalRegistry.String(), "ecr").ReplaceAll(regionalDomain.String(), "aws")
	if containerd.Parse(plain, what, &started.found) == nil {
		return shell.Assumed
	}
	started.config = containerd.Parse(content, what, &started.found)
	if started.config == nil {
		return shell.Assumed
	}
	read := func(name string) text.Text { return b.m.FS.Stat(name).Content }
	started.files = containerd.Import(started.config, containerd.V1, b.glob, read, &started.losses, &started.found)
	// Ubuntu's release of containerd is not known.
	if !b.ubuntu() && containerd.Start(started.config, containerd.V1, &started.found) {
		b.checkCgroupDriver(started)
	}
	return shell.Assumed
}

// glob leaves out the files whose content is unknown.
func (b *boot) glob(pattern string) []string {
	return slices.DeleteFunc(b.m.FS.Glob(pattern), b.isUnknown)
}

func (b *boot) checkCgroupDriver(started *runtimeStart) {
	plugin := started.config.Get("plugins", containerd.CRI)
	name := cmp.Or(plugin.Get("containerd", "default_runtime_name").Str(), "runc")
	if name != "runc" || plugin.Get("containerd", "runtimes", name, "options", "SystemdCgroup") != nil {
		return
	}
	const lost = "runc's SystemdCgroup = true and the AMI's other CRI settings, while kubelet uses the systemd driver"
	for _, name := range started.files {
		if file := b.m.FS.Stat(name); strings.Contains(file.Content.String(), containerd.CRI) {
			started.found.Add(CgroupDriverLost, file.At, "containerd 1.x lets %s replace the whole CRI table, which drops %s",
				file.Path, lost).About(finding.File, file.Path).
				Fixf("add the settings to %s instead", containerdTemplatePath)
			return
		}
	}
	if at := b.m.FS.Stat(containerd.ConfigPath).Content.Origin(); at.IsUser() {
		started.found.Add(CgroupDriverLost, at, "this replaces containerd's whole configuration, and lacks %s", lost).
			About(finding.File, containerd.ConfigPath).Fixf("start from a copy of %s", containerdTemplatePath)
	}
}

// settleRuntime gives the Node what containerd last started with, and reports what that missed.
func (b *boot) settleRuntime() {
	b.checkDockerConfig()
	if b.runtime == nil || len(b.runs) == 0 {
		return
	}
	if b.node.Reboots() {
		b.startContainerd(&systemd.Start{Unit: b.m.Systemd.Unit(containerdName)})
	}
	started := b.runtime
	b.m.CheckContainerdProxy(started.env)
	b.checkProxied(started.env)
	b.found.Take(&started.found)
	b.node.Losses.Append(started.losses)
	if started.config == nil {
		return
	}
	b.node.Containerd = started.config
	creditImage(started.config)
	b.checkSocket()
	b.m.CheckRegistryFiles(containerd.V1, linux.IdleFile)
	b.checkToolkit()
	b.account(append(started.files, containerdTemplatePath, containerd.ConfigPath)...)
	for _, name := range append(b.glob("/etc/containerd/config.d/*.toml"), containerd.ConfigPath) {
		if change, ok := b.changedAfter(name, started.time, containerdName); ok {
			b.found.Add(ruleTooLate, change.At, "containerd is already running when this changes %s, and nothing restarts it", name).
				About(finding.File, name).Fixf("follow it with systemctl restart containerd")
			return
		}
	}
	if change, ok := b.changedAfter(containerdTemplatePath, b.runs[len(b.runs)-1].time, ""); ok &&
		change.After.String() != b.m.FS.Stat(containerd.ConfigPath).Content.String() {
		b.found.Add(ruleTooLate, change.At, "bootstrap.sh has already copied %s", containerdTemplatePath).
			So("this change never reaches containerd").About(finding.File, containerdTemplatePath).Fixf("make it before the call")
	}
}

// checkToolkit reports NVIDIA's tool editing containerd's file before bootstrap.sh replaces that.
func (b *boot) checkToolkit() {
	calls := b.m.Calls()
	for _, c := range calls[:max(0, slices.Index(calls, b.runs[0].call))] {
		line := strings.Join(c.Strings(), " ")
		edits := c.Name == "nvidia-ctk" && strings.HasPrefix(line, "runtime configure") && strings.Contains(line, containerdName)
		if edits && c.At.IsUser() && !b.ubuntu() && !strings.Contains(line, "config=") && !strings.Contains(line, "config ") &&
			!b.m.FS.Stat(containerdTemplatePath).At.IsUser() && !slices.ContainsFunc(calls, copiesConfig) {
			b.found.Add(linux.IdleFile, c.At, "bootstrap.sh replaces %s after nvidia-ctk has edited it", containerd.ConfigPath).
				So("the runtime is not configured").About(finding.Command, c.Name).Fixf("add --config %s", containerdTemplatePath)
		}
	}
}

func copiesConfig(c *shell.Call) bool {
	return text.OneOf(c.Name, "cp cat bootstrap.sh") && slices.Contains(c.Strings(), containerd.ConfigPath)
}

// creditImage gives the AMI as the origin of the settings that a file of the user's only repeats.
func creditImage(config *value.Value) {
	stock := containerd.Parse(text.By(byAMI.By(), containerdTemplate), containerdTemplatePath, new(finding.List))
	for keys, setting := range stock.Leaves(nil) {
		if value.Equal(setting, config.Get(keys...)) {
			config.PutAt(byAMI, keys, setting)
		}
	}
}

// checkSocket reports a kubelet that is pointed at Docker itself.
func (b *boot) checkSocket() {
	socket := b.node.Kubelet.Config.Get("containerRuntimeEndpoint")
	if strings.HasSuffix(socket.Str(), "/docker.sock") && !b.node.Kubelet.Partial {
		b.found.Add(ruleDocker, socket.Origin, "Docker's socket does not speak CRI").So("kubelet exits").
			About(finding.Setting, "containerRuntimeEndpoint").Stops(finding.Services, "kubelet").
			Fixf("remove it: kubelet's unit names containerd's socket")
	}
}

// checkDockerConfig reports a daemon.json that no Docker reads.
func (b *boot) checkDockerConfig() {
	file := b.m.FS.Stat(dockerConfigPath)
	written := file.At.IsUser() && file.Exists == shell.Yes
	runsContainerd := !b.ubuntu() && len(b.runs) > 0 && b.target.Kubernetes > lastWithDockerd
	mayHaveDocker := b.m.Systemd.Active("docker") != shell.No || b.m.Systemd.Enabled("docker") != shell.No ||
		slices.ContainsFunc(b.node.Packages, func(name text.Text) bool { return strings.Contains(name.String(), "docker") })
	// Where the image lacks Docker, a command that needs it has a finding of its own.
	explained := b.commanded["docker.service"] && b.target.Kubernetes > lastWithDocker || b.warningBeside(file.At) != nil
	if written && runsContainerd && !mayHaveDocker && !explained {
		b.found.Add(ruleDocker, file.At, "from 1.24 on the runtime is containerd").So("nothing reads %s", dockerConfigPath).
			About(finding.File, dockerConfigPath).Fixf(fixDockerConfig)
	}
}
