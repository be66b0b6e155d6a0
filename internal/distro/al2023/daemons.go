package al2023

import (
	"path"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/program/containerd"
	"github.com/nodeboot/nodeboot/internal/program/kubelet"
	"github.com/nodeboot/nodeboot/internal/program/shell"
	"github.com/nodeboot/nodeboot/internal/program/systemd"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
)

// start is the latest start of a daemon. Only that one is checked.
type start struct {
	// at is what asked for it, at this time of the file system's clock.
	at     text.Origin
	time   int
	unit   *systemd.Unit
	found  finding.List
	losses value.Log
	// lacksFlags is set where kubelet starts without nodeadm's flags.
	lacksFlags bool
}

func (b *boot) startKubelet(s *systemd.Start) shell.Status {
	b.kubelet = &start{at: s.At, time: b.host.FS.Now(), unit: s.Unit}
	in := kubelet.Input{Version: b.target.Kubernetes, Partial: s.Partial || b.files.by == nil || b.files.by.config.open}
	if s.Runs("kubelet") {
		in.Args = s.Argv[1:]
	} else {
		b.node.Doubt("kubelet's unit runs a program other than kubelet")
		in.Args, in.Partial = systemd.SplitWords(s.Env[argumentsVariable]), true
	}
	load := func(name string) *value.Value {
		content := b.readFile(name)
		if b.stockKubelet.is(content) {
			return b.stockKubelet.config // kubelet.Start does not change it.
		}
		var faults finding.List
		config := kubelet.ParseFile(name, content, &faults)
		b.takeFileFaults(name, &faults)
		return config
	}
	main, dir := kubelet.ConfigPaths(in.Args)
	absent := main.Origin().IsUser() && al2Files[main.String()] != "" && b.host.FS.Stat(main.String()).Exists == shell.No
	if absent {
		b.kubelet.found.Add(ruleLeftover, main.Origin(), "AL2023 has no %s", main).About(finding.File, main.String()).
			So("kubelet exits").Stops(finding.Services, "kubelet").Fixf("%s", al2Files[main.String()])
		in.Partial = true
	} else if main.Len() > 0 {
		in.Config = load(main.String())
	}
	if dir.Len() > 0 {
		b.read[dir.String()] = true
		for _, dropIn := range append(b.host.FS.Files(dir.String()), b.host.FS.Unlisted(dir.String(), ".conf")...) {
			if path.Ext(dropIn.Path) == ".conf" {
				in.DropIns = append(in.DropIns, load(dropIn.Path))
			}
		}
	}
	b.node.Kubelet = kubelet.Start(in, &b.kubelet.found, &b.kubelet.losses)
	b.checkCommandLine(s.Unit)
	b.checkProviders()
	b.reportMissingFile(in.Args, "kubeconfig")
	b.reportMissingFile(in.Args, "image-credential-provider-config")
	b.checkDropInDir(dir)
	if !absent && main.Origin().IsUser() && main.Known() && main.String() != kubeletConfigFile &&
		!b.reportMissingFile(in.Args, "config") {
		b.replacedConfig(main, in.Config)
	}
	return shell.Assumed
}

func (b *boot) readFile(name string) text.Text {
	b.read[name] = true
	content, _ := b.host.FS.Read(name)
	return content
}

// checkDropInDir reports a second --config-dir, which hides the drop-in that holds spec.kubelet.config.
func (b *boot) checkDropInDir(dir text.Text) {
	if !dir.Origin().IsUser() || !dir.Known() || path.Clean(dir.String()) == kubeletDropInDir || b.files.by == nil {
		return
	}
	// A script may have copied or linked nodeadm's drop-in there.
	if b.files.by.config.spec.Get("kubelet", "config").Len() > 0 && b.node.FullyRead() &&
		!slices.ContainsFunc(b.host.Calls(), func(c *shell.Call) bool { return hasArgumentWith(c, kubeletDropInDir) }) {
		b.kubelet.losses.Drop(value.Path{"directory"}, value.Of(dir.Origin(), kubeletDropInDir), value.Cause{
			Why: "this --config-dir replaces nodeadm's, so kubelet loses all of spec.kubelet.config", Rule: value.Overridden,
			Fix: "remove the flag, and write your drop-ins to " + kubeletDropInDir,
		})
	}
}

// checkProviders checks the credential providers' file where a script has written all of it.
func (b *boot) checkProviders() {
	name, given := kubelet.LastFlag(b.node.Kubelet.Flags, "image-credential-provider-config")
	if file := b.host.FS.Stat(name.String()); given && file.At.IsUser() && file.Exists == shell.Yes {
		var faults finding.List
		kubelet.CheckProviders(file.Path, file.Content, file.At, &faults)
		b.takeFileFaults(file.Path, &faults)
	}
}

// takeFileFaults reports what kubelet finds wrong in a file. If an edit has emptied the file, that edit is the error.
func (b *boot) takeFileFaults(name string, faults *finding.List) {
	switch edit := b.host.Truncation(name); {
	case edit == nil || !faults.Fatal() || b.host.FS.Stat(name).Content.TrimSpace().Len() > 0:
		b.kubelet.found.Take(faults)
	case !edit.Fatal():
		edit.Stops(finding.Services, "kubelet").Then("kubelet then exits")
	}
}

// checkCommandLine reports a kubelet that has lost nodeadm's flags.
func (b *boot) checkCommandLine(unit *systemd.Unit) {
	state := b.node.Kubelet
	if _, given := kubelet.LastFlag(state.Flags, "kubeconfig"); given || state.Partial ||
		slices.ContainsFunc(kubelet.ParseFlags(state.Flags), (*kubelet.Flag).Opaque) {
		return
	}
	if b.reportOutpost() {
		return
	}
	at := b.host.FS.Stat(environmentFile).At
	for _, key := range []string{"EnvironmentFile", "ExecStart"} {
		at = text.Concat(unit.Values("Service", key)...).Origin().Or(at)
	}
	b.kubelet.lacksFlags = true
	b.kubelet.found.Add(ruleGeneratedEdit, at, "this leaves kubelet without the flags in $%s, --kubeconfig among them",
		argumentsVariable).About(finding.Variable, argumentsVariable).Stops(finding.Register, "kubelet").
		Fixf("leave %s and kubelet's ExecStart alone, and %s", environmentFile, fixFlags)
}

// reportOutpost reports an Outpost node whose nodeadm leaves --kubeconfig out.
func (b *boot) reportOutpost() bool {
	outpost := b.files.by.config.spec.Get("cluster", "enableOutpost")
	if !outpost.IsTrue() || b.image.Has(outpostKubeconfig) {
		return false
	}
	since := Images.Since(outpostKubeconfig)
	b.kubelet.found.Add(ruleTooNew, outpost.Where(),
		"on an Outpost, nodeadm on AMIs before %s gives kubelet no --kubeconfig, and the oldest in use is %s",
		since, b.image.Release).About(finding.Setting, "spec.cluster.enableOutpost").Stops(finding.Register, "kubelet").
		Fixf("raise the oldest AMI release to %s, or add --kubeconfig=%s to kubelet's flags", since, kubeconfigFile)
	return true
}

// replacedConfig reports a second --config, which takes the place of nodeadm's file.
func (b *boot) replacedConfig(name text.Text, config *value.Value) {
	effect, minor := "kubelet loses the cluster's DNS address, its reservations and its provider ID", false
	switch file := b.host.FS.Stat(name.String()); {
	case file.Exists == shell.Maybe && file.At.IsZero():
		b.node.Doubt("kubelet exits unless the image has " + name.String())
		effect += ", and exits unless the image has the new file"
	case !config.Known() && config.Kind() != value.Map || config.Get("clusterDNS") != nil:
		effect, minor = "the new file has to hold all that kubelet needs", true
	}
	b.kubelet.losses.Drop(value.Path{"file"}, value.Of(name.Origin(), kubeletConfigFile), value.Cause{
		Why: "this --config replaces nodeadm's, so " + effect, Rule: value.Overridden, Minor: minor,
		Fix: "put the settings in spec.kubelet.config, which is merged over nodeadm's",
	})
}

func (b *boot) startContainerd(s *systemd.Start) shell.Status {
	b.containerd = &start{at: s.At, time: b.host.FS.Now(), unit: s.Unit}
	name := containerd.ConfigPath
	for i, word := range s.Argv {
		if (word.String() == "--config" || word.String() == "-c") && i+1 < len(s.Argv) {
			name = s.Argv[i+1].String()
		} else if joined, ok := strings.CutPrefix(word.String(), "--config="); ok {
			name = joined
		}
	}
	fs, found, release := b.host.FS, &b.containerd.found, containerdOn(b.image)
	b.node.Containerd = value.NewUnknown(fs.Stat(name).At, "the content of "+name)
	content := b.readFile(name)
	if text.IsHole(strings.TrimSpace(content.String())) {
		return shell.Assumed
	}
	// nodeadm's own file has no fault, as a test shows.
	if b.stockContainerd.is(content) {
		b.node.Containerd = b.stockContainerd.config.Clone()
	} else if config := containerd.Parse(content, name, found); config != nil {
		containerd.Import(config, release, fs.Glob, b.readFile, &b.containerd.losses, found)
		if version, _ := config.Get("version").Int(); version == 4 && mayReadVersion4(b.image) {
			b.node.Doubt("containerd's configuration is of version 4, which nodeboot does not know")
		} else {
			containerd.Start(config, release, found)
		}
		b.node.Containerd = config
	}
	return shell.Assumed
}

// checkDaemons reports the findings of the last starts, and checks what needs more than one program to see.
func (b *boot) checkDaemons(spec *value.Value) {
	if b.containerd != nil {
		b.settleDaemon(b.host.CheckContainerdProxy, b.containerd)
		b.checkPauseImage()
		b.checkRuntimes()
	}
	if b.kubelet == nil {
		return
	}
	b.settleDaemon(b.host.CheckKubeletProxy, b.kubelet)
	endpoint := b.node.Kubelet.Config.Get("containerRuntimeEndpoint")
	userMayServe := endpoint.Where().IsUser() && (!b.node.FullyRead() || b.namedElsewhere(endpoint.Str()))
	if !userMayServe {
		containerd.CheckSocket(b.node.Containerd, endpoint, b.found)
	}
	checkDNS(spec.Get("cluster", "cidr"), b.node.Kubelet.Config.Get("clusterDNS"), b.found)
	b.checkLauncher()
	b.checkExpression(spec.Get("kubelet", "maxPodsExpression"))
	if !b.kubelet.lacksFlags {
		b.checkKubeletVariables()
	}
	if !b.configured.failed() {
		b.checkEarlyProxy(b.kubelet.unit.Env)
	}
}

func (b *boot) settleDaemon(checkProxy func(env map[string]text.Text), s *start) {
	if !s.unit.Partial {
		checkProxy(s.unit.Env)
	}
	b.found.Take(&s.found)
	b.node.Losses.Append(s.losses)
}
