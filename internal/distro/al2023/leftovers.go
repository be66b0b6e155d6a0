package al2023

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/program/containerd"
	"github.com/nodeboot/nodeboot/internal/program/shell"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
	"github.com/nodeboot/nodeboot/target"
)

var (
	ruleLeftover = finding.Define("al2-leftover", diag.Warning,
		"User data for AL2023 relies on something that only AL2 has",
		"On AL2023 `/etc/eks/bootstrap.sh` only prints an error, kubelet's unit has no `KUBELET_EXTRA_ARGS`, and nothing "+
			"reads `kubelet-config.json` or the other files that AL2's script did. It is an error where `bootstrap.sh` is "+
			"all that would join the node. `nodeboot migrate` converts an AL2 script.")
	ruleNeverRead = finding.Define("config-never-read", diag.Warning,
		"A script writes configuration where nothing reads it",
		"nodeadm reads the `.yaml`, `.yml` and `.json` files directly in `/etc/eks/nodeadm.d`. kubelet reads the `.conf` "+
			"files in `config.json.d`, and only if `spec.kubelet.config` is not empty. containerd reads what its "+
			"`imports` names, and nodeadm's `config.toml` names nothing.")
)

const (
	bootstrapScript = "/etc/eks/bootstrap.sh"
	al2Imports      = "/etc/containerd/config.d"
	defaultImports  = "/etc/containerd/conf.d"
	fixConfig       = "put the settings in spec.kubelet.config"
	fixTOML         = "put the TOML in spec.containerd.config"
	stubFails       = "on AL2023 bootstrap.sh only prints an error and exits 1"
	fixFlags        = "put kubelet's flags in spec.kubelet.flags of a NodeConfig"
)

// al2Files are those of AL2's that the image lacks, with what to do instead.
var al2Files = map[string]string{
	"/etc/kubernetes/kubelet/kubelet-config.json":    "that is AL2's file: put the settings in spec.kubelet.config of a NodeConfig",
	"/etc/eks/containerd/containerd-config.toml":     "that is AL2's file: put the TOML in spec.containerd.config of a NodeConfig",
	"/etc/eks/containerd/kubelet-containerd.service": "that is AL2's file: write a drop-in for kubelet.service",
	"/etc/eks/max-pods-calculator.sh":                "that is AL2's script: set spec.kubelet.maxPodsExpression in a NodeConfig",
}

// al2Variables are those through which AL2 took settings, from a file that its unit or its script read.
var al2Variables = []string{"KUBELET_EXTRA_ARGS", "KUBELET_ARGS", "USE_MAX_PODS", "CONTAINER_RUNTIME"}

func (b *boot) bootstrapStub(call *shell.Call) shell.Status {
	if file := b.host.FS.Stat(bootstrapScript); file.At.IsUser() && strings.HasPrefix(file.Content.String(), "#!") {
		b.read[bootstrapScript] = true
		return call.Default() // the user's own
	}
	if b.target.Bootstrap == target.ByAMI {
		return shell.Assumed
	}
	if call.Certain() {
		b.found.Add(ruleLeftover, call.At, stubFails).So("none of its options takes effect").About(finding.Command, "bootstrap.sh").
			Fixf("remove the call, and move its options to the NodeConfig: --kubelet-extra-args becomes spec.kubelet.flags")
	}
	b.bootstrapCall = cmp.Or(b.bootstrapCall, call)
	return shell.Failure
}

// checkKubeletVariables reports arguments in variables that kubelet's command line does not use.
func (b *boot) checkKubeletVariables() {
	unit := b.kubelet.unit
	command := text.Join(unit.Values("Service", "ExecStart"), " ").String()
	if !unit.Runs("kubelet") {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(unit.Env)) {
		arguments := unit.Env[name]
		holdsFlags := strings.HasPrefix(name, "KUBELET_") && strings.HasSuffix(name, "ARGS") && arguments.Len() > 0
		expanded := strings.Contains(command, "$"+name) || strings.Contains(command, "${"+name)
		if holdsFlags && !expanded && arguments.Origin().IsUser() {
			b.found.Add(ruleLeftover, arguments.Origin(), "kubelet's unit on AL2023 expands only $%s", argumentsVariable).
				So("the flags in %s are lost", name).About(finding.Variable, name).Over(arguments).Fixf(fixFlags)
		}
	}
	for _, line := range unit.Values("Service", "Environment") {
		if _, flags, sets := line.Cut(argumentsVariable + "="); sets && len(unit.Values("Service", "EnvironmentFile")) > 0 {
			b.node.Losses.Drop(value.Path{argumentsVariable}, value.Of(line.Origin(), strings.Trim(flags.String(), `"'`)),
				value.Cause{Why: environmentFile + " overrides Environment=", Rule: value.Overridden, Fix: fixFlags})
		}
	}
}

// checkUnreadVariables reports a script that sets one of AL2's variables for the bootstrap.sh that EKS appended.
func (b *boot) checkUnreadVariables() {
	if b.kubelet == nil || b.bootstrapCall != nil {
		return
	}
	for _, name := range al2Variables {
		for _, step := range slices.Backward(b.node.Steps) {
			reads, sets := slices.Contains(step.VariablesRead, name), slices.Contains(step.VariablesSet, name)
			if !reads && !sets {
				continue
			}
			exported, expanded := shell.VariableUse(step.Syntax, name)
			if reads && (!sets || expanded || len(step.FunctionsCalled) > 0) {
				break // The script has its own use for it.
			}
			if exported {
				b.found.Add(ruleLeftover, step.Source.Origin(), "nothing on AL2023 reads the variable %s", name).
					About(finding.Variable, name).Fixf("put the setting in spec.kubelet of a NodeConfig")
				break
			}
		}
	}
}

// checkUnreadFiles reports files that scripts wrote for nodeadm, kubelet or containerd, and that those never read.
func (b *boot) checkUnreadFiles() {
	if b.kubelet == nil {
		return
	}
	used := map[string]bool{}
	for _, step := range b.node.Steps {
		for _, name := range step.Subjects(node.Reads) {
			used[name] = used[name] || !slices.Contains(step.Subjects(node.Writes), name)
		}
	}
	for _, name := range b.kubelet.unit.Values("Service", "EnvironmentFile") {
		b.read[strings.TrimPrefix(name.String(), "-")] = true
	}
	files := slices.Clone(b.node.Files)
	// The Node leaves out temporary files, but a NodeConfig there was meant for nodeadm too.
	for _, file := range b.host.FS.List("/tmp") {
		if file.At.IsUser() {
			files = append(files, node.File{Path: file.Path, Content: file.Content, Origin: file.At})
		}
	}
	for _, file := range files {
		if b.read[file.Path] || text.HasHole(file.Path) || used[file.Path] && al2Files[file.Path] == "" {
			continue
		}
		f := b.whyUnread(file)
		if f == nil {
			continue
		}
		b.found.Append(f.About(finding.File, file.Path))
		// A script for both systems writes AL2's files in a branch that AL2023 does not take.
		certain := func(c shell.Change) bool { return c.At.IsUser() && c.Branch.Certain() }
		if (f.Rule == ruleLeftover || path.Dir(file.Path) == al2Imports) &&
			!slices.ContainsFunc(b.host.FS.History(file.Path), certain) {
			f.Supposing("this runs")
		}
	}
}

// hasArgumentWith reports whether one of a command's expanded arguments contains s.
func hasArgumentWith(c *shell.Call, s string) bool {
	return slices.ContainsFunc(c.Args, func(arg shell.Arg) bool { return strings.Contains(arg.String(), s) })
}

// holdsAL2Variables reports whether a file sets variables for AL2's bootstrap.sh or kubelet. It is false where a command
// patches the file's name into bootstrap.sh, which has a finding of its own.
func (b *boot) holdsAL2Variables(file node.File) bool {
	sets := func(name string) bool { return strings.Contains(file.Content.String(), name+"=") }
	patchesIn := func(c *shell.Call) bool {
		return slices.Contains(c.Strings(), bootstrapScript) && hasArgumentWith(c, file.Path)
	}
	return slices.Contains([]string{"/etc/sysconfig", "/etc/default", "/etc/profile.d", "/etc"}, path.Dir(file.Path)) &&
		slices.ContainsFunc(al2Variables, sets) && !slices.ContainsFunc(b.host.Calls(), patchesIn)
}

// whyUnread gives the finding about a file that nothing has read, or nil if it was not meant as configuration.
func (b *boot) whyUnread(file node.File) *finding.Finding {
	dir := path.Dir(file.Path)
	noEffect := func(cause, fix string) *finding.Finding {
		return finding.New(ruleNeverRead, file.Origin, "%s", cause).So("%s has no effect", file.Path).Fixf("%s", fix)
	}
	isKubeletConfig := strings.HasPrefix(dir, "/etc/kubernetes") && strings.Contains(file.Content.String(), "KubeletConfiguration")
	switch {
	case al2Files[file.Path] != "":
		return finding.New(ruleLeftover, file.Origin, "nothing on AL2023 reads %s", file.Path).Fixf("%s", al2Files[file.Path])
	case slices.Contains([]string{".bak", ".orig", ".backup", ".disabled"}, path.Ext(file.Path)):
	case strings.HasPrefix(file.Path, dropInDir+"/") && !b.image.Has(readsDropIns):
		return finding.New(ruleTooNew, file.Origin, "AMIs before %s do not read %s, and the oldest in use is %s",
			Images.Since(readsDropIns), dropInDir, b.image.Release).
			Fixf("raise the oldest AMI release to %s", Images.Since(readsDropIns))
	case dir == dropInDir && !isConfigName(file.Path):
		return noEffect("nodeadm reads only files with the extension .yaml, .yml or .json", "end its name in .yaml")
	case dir == dropInDir: // nodeadm's second unit did not run, which has its own finding.
	case isNodeConfig(file.Content) && !b.namedElsewhere(file.Path):
		return noEffect("nodeadm reads only the user data and the files directly in "+dropInDir,
			"write it to "+dropInDir+"/NAME.yaml")
	case strings.HasPrefix(file.Path, kubeletDropInDir+"/") && !b.read[kubeletDropInDir]:
		return noEffect("nodeadm gives kubelet --config-dir only if spec.kubelet.config is not empty", fixConfig)
	case strings.HasPrefix(file.Path, kubeletDropInDir+"/"):
		return noEffect("kubelet reads only drop-ins whose names end in .conf", "end its name in .conf")
	case isKubeletConfig && !b.namedElsewhere(file.Path):
		return noEffect("kubelet reads only "+kubeletConfigFile+" and its drop-ins", fixConfig)
	case dir == defaultImports && containerdOn(b.image) == containerd.V2:
		return finding.New(ruleNeverRead, file.Origin, "only some releases of containerd 2 read %s without an imports line", dir).
			As(diag.Note).Fixf(fixTOML)
	case dir == al2Imports || dir == defaultImports:
		return noEffect("nodeadm's config.toml does not import "+dir+" (AL2's imported config.d)", fixTOML)
	case file.Path == "/etc/docker/daemon.json" && len(b.node.Packages) == 0:
		return finding.New(ruleLeftover, file.Origin, "AL2023 has no Docker").So("nothing reads %s", file.Path).
			Fixf("put the settings in spec.containerd.config, and mirrors in %s", containerd.HostsDir)
	case file.Path == bootstrapScript:
		return finding.New(ruleLeftover, file.Origin, "nothing on AL2023 runs bootstrap.sh").So("this change to it has no effect").
			Fixf("put the setting in a NodeConfig")
	case b.holdsAL2Variables(file):
		return finding.New(ruleLeftover, file.Origin, "neither nodeadm nor kubelet's unit on AL2023 reads the variables in %s",
			file.Path).Fixf(fixFlags)
	}
	return nil
}

// namedElsewhere reports whether another of the user's files, or a command, could hand a file to a program.
func (b *boot) namedElsewhere(name string) bool {
	base := path.Base(name)
	return slices.ContainsFunc(b.node.Files, func(other node.File) bool {
		return other.Path != name && strings.Contains(other.Content.String(), base)
	}) || slices.ContainsFunc(b.host.Calls(), func(c *shell.Call) bool {
		return !slices.Contains([]string{"tee", "chmod", "chown"}, c.Name) && hasArgumentWith(c, base)
	})
}

// dropFollowOns removes what cloud-init makes of a NodeConfig that is in a part of the wrong type.
func (b *boot) dropFollowOns() {
	for _, part := range b.envelope.mistyped {
		first, last := part.At.Place(), part.Content.OriginAt(part.Content.Len()-1).Place()
		b.found.Remove(func(f *finding.Finding) bool {
			at := f.At.Place()
			inPart := at.Inner == "" && at.File == first.File && at.Line >= first.Line && at.Line <= last.Line
			return inPart && f.Rule != rulePartType && !f.Fatal()
		})
	}
}
