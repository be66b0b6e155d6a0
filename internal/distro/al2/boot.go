package al2

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/instance"
	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/internal/linux"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/program/containerd"
	"github.com/nodeboot/nodeboot/internal/program/shell"
	"github.com/nodeboot/nodeboot/internal/shipped"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/userdata"
	"github.com/nodeboot/nodeboot/internal/value"
	"github.com/nodeboot/nodeboot/target"
)

var (
	ruleEndOfLife = finding.Define("al2-end-of-life", diag.Note,
		"Amazon Linux 2 is out of support",
		"EKS stopped publishing AL2 AMIs on 2025-11-26, so their nodes get no more fixes, and 1.32 is the last Kubernetes "+
			"version that has one. For a later version the finding is an error. `nodeboot migrate` turns the user data "+
			"into a spec for AL2023 or Bottlerocket.")
	ruleNoBootstrap = finding.DefineFatal("bootstrap-missing", finding.Bootstrap, "bootstrap.sh",
		"Nothing calls bootstrap.sh",
		"On AL2 and Ubuntu only `/etc/eks/bootstrap.sh` configures and starts kubelet. EKS adds the call only to a managed "+
			"node group whose launch template names no AMI. For an image that joins by itself, give `--bootstrap ami`.")
	ruleNodeConfig = finding.Define("nodeconfig-unread", diag.Warning,
		"A NodeConfig is given to an image without nodeadm",
		"Only AL2023 reads a NodeConfig. On AL2 and Ubuntu cloud-init skips it, and all its settings are lost. The "+
			"finding is an error where nothing else joins the node.")
)

var (
	byAMI       = text.Program("the AMI")
	byBootstrap = text.Program("bootstrap.sh")
)

// boot is one boot in the model.
type boot struct {
	node     *node.Node
	target   target.Target
	found    *finding.List
	m        *linux.Machine
	instance instance.Type // zero if not stated

	runs    []*run // the calls of bootstrap.sh so far
	running *run
	branch  shell.Branch // that of the command which may start a service
	starts  []*start
	// early is the first command that starts kubelet before anything has configured it.
	early        text.Origin
	withoutEarly []finding.Edit
	runtime      *runtimeStart // containerd's last
	// commanded holds the units on which a script certainly runs systemctl, and does not expect that to fail.
	commanded map[string]bool
	// ranTwice is set where a call of bootstrap.sh found kubelet running, and flagsReplaced where the user's unit or patch
	// takes the place of the flags that bootstrap.sh was given.
	ranTwice, flagsReplaced bool
	// unfollowed is set once bootstrap.sh has been changed in a way that the outline cannot show.
	unfollowed bool
	work       int // see spend
}

// Boot fills n with what the user data makes of an AL2 or Ubuntu instance.
func Boot(n *node.Node, userData *userdata.Input) {
	b := &boot{node: n, target: n.Target, found: &n.Findings, m: linux.New(n, imageOf(n.Target)), commanded: map[string]bool{}}
	b.instance, _ = instance.Lookup(n.Target.InstanceType)
	b.reportSupport()
	b.install()

	delivered, doubt := userData.Launch(n.Target.Launch, imageOf(n.Target).Traits, b.found, launcherParts(n.Target)...)
	n.Doubt(doubt)
	nodeConfig, bare := b.findNodeConfig(delivered)
	if !bare {
		b.m.RunUserData(delivered)
	}
	if len(b.runs) == 0 && !b.target.Launch.Merges() && b.target.Bootstrap == target.ByAMI {
		b.bootstrapByImage()
	}

	b.settleFailures()
	b.settleKubelet()
	b.settleRuntime()
	b.checkJoined(nodeConfig)
	b.m.Finish()
	b.checkVariables()
	b.tidySteps()
}

func (b *boot) ubuntu() bool { return b.target.OS == target.Ubuntu }

// maxWork bounds the calls of bootstrap.sh and the starts of services that are followed. A real boot has under ten.
const maxWork = 100

// spend counts one of them, and reports whether it is still followed.
func (b *boot) spend() bool {
	b.work++
	if b.work > maxWork {
		b.node.Exhausted = true
		b.node.Doubt("bootstrap.sh or its services are started too often to follow")
	}
	return b.work <= maxWork
}

func (b *boot) reportSupport() {
	const fix = "move to AL2023: nodeboot migrate PATH --to al2023 --in-place"
	switch {
	case b.ubuntu():
	case b.target.Kubernetes > lastVersion:
		b.found.Add(ruleEndOfLife, text.Origin{}, "there is no AL2 AMI for Kubernetes %s (%s is the last version with one)",
			b.target.Kubernetes, lastVersion).Stops(finding.Launch, "EC2").Fixf(fix)
	default:
		b.found.Add(ruleEndOfLife, text.Origin{}, "AL2 is out of support: EKS has published no AMI for it since 2025-11-26").Fixf(fix)
	}
}

// install puts the image's files and programs on the machine.
func (b *boot) install() {
	m := b.m
	seed := func(path, content string) { m.Seed(path, text.By(byAMI.By(), content)) }
	seed(configPath, stockConfig)
	seed(containerdTemplatePath, containerdTemplate)
	m.Seed(bootstrapPath, outline())
	m.FS.Chmod(bootstrapPath, 0o755)
	if b.ubuntu() {
		seed(unitDir+"/"+snapUnit+".service", "[Service]\nExecStart=/usr/bin/snap run "+snapName+".daemon\n")
	} else {
		unitWith := func(flags string) string { return strings.Replace(stockUnit, "RUNTIME_FLAGS", flags, 1) }
		seed(kubeletUnitPath, unitWith("--container-runtime docker \\\n    --network-plugin cni"))
		seed(containerdUnitPath, unitWith("--container-runtime-endpoint unix:///run/containerd/containerd.sock"))
		m.FS.Mkdir(kubeletDropIns, byAMI)
		m.FS.Mkdir("/etc/containerd/config.d", byAMI)
		m.Handle(calculatorPath, b.calculator)
		if b.target.Launch == target.SelfManaged { // The user data may be an override, without the files that eksctl adds.
			m.Seed(eksctlHelperPath, text.Hole(byAMI, "eksctl's helper script"))
		}
	}
	m.Handle(bootstrapPath, b.bootstrap)
	for name, stage := range stages {
		m.Handle(stagePrefix+name, func(c *shell.Call) shell.Status { return b.running.stage(c, stage) })
	}
	m.Systemd.Service(kubeletUnitOf(b.target), b.startKubelet)
	m.Systemd.Service(containerdName, b.startContainerd)
	m.Claim, m.OnSystemctl, m.OnSnapSet = b.claim, b.onSystemctl, b.onSnapSet
	m.Known(mergeScript, b.mergeConfig)
	m.Known(maxPodsScript, b.computeMaxPods)
	shipped.Model(m, systemOf(b.target))
}

var nodeConfigStart = lazyregexp.New(`^\s*(---\s+)?(apiVersion: *["']?node\.eks\.aws|kind: *NodeConfig)`)

// findNodeConfig reports a NodeConfig in the user data. Bare is set if there is nothing else.
func (b *boot) findNodeConfig(userData *userdata.Input) (f *finding.Finding, bare bool) {
	if !strings.Contains(userData.String(), "node.eks.aws") {
		return nil, false
	}
	for _, part := range userData.CloudInit(imageOf(b.target).Traits).Parts {
		bare = part.Type == userdata.NotMultipart && strings.Contains(part.Content.String(), "NodeConfig") &&
			!strings.Contains(part.Content.String(), "#!")
		// Karpenter gives any user data that is not MIME the type of a script.
		asScript := part.Type == userdata.ShellScript && !strings.Contains(part.Content.String(), "#!") &&
			nodeConfigStart().MatchString(part.Content.String())
		if bare || asScript || part.Type == userdata.NodeConfig {
			return b.found.Add(ruleNodeConfig, part.At.Or(part.Content.Origin()), "%s has no nodeadm", imageOf(b.target).Name).
				So("nothing reads this NodeConfig").Fixf("launch an AL2023 AMI, or give these settings to %s", bootstrapPath), bare
		}
	}
	return nil, false
}

// bootstrapByImage stands for an image that joins by itself. Nobody knows when, or with what options.
func (b *boot) bootstrapByImage() {
	b.unfollowed = true
	unknown := func(what string) text.Text { return text.Hole(byAMI, "the image's "+what) }
	b.m.Step("image", "the image joins the node by itself")
	b.m.Exec(nil, text.At(byAMI, bootstrapPath), unknown("cluster"), text.At(byAMI, endpoint.flag), unknown("endpoint"),
		text.At(byAMI, clusterCA.flag), unknown("certificateAuthority"), unknown("options"))
}

// checkJoined reports a boot in which nothing starts kubelet, unless the cause has been reported.
func (b *boot) checkJoined(nodeConfig *finding.Finding) {
	failed := slices.ContainsFunc(b.node.Failures(), func(f node.Failure) bool { return f.Cause.Rule != ruleEndOfLife })
	switch active := b.m.Systemd.Active(kubeletUnitOf(b.target)); {
	case failed || len(b.starts) > 0 && active == shell.Yes:
	case len(b.starts) > 0 && active == shell.No && !b.node.Reboots():
		b.node.Doubt("kubelet is stopped when the user data ends")
	case len(b.runs) > 0 || len(b.starts) > 0:
		b.node.Doubt("whether kubelet is started depends on what only the node knows")
	case b.reportMisspeltCall(), b.m.Blame("bootstrap.sh"):
	case nodeConfig != nil:
		nodeConfig.Stops(finding.Bootstrap, "bootstrap.sh").Then("nothing calls bootstrap.sh either")
	default:
		fix := "call " + bootstrapPath + " with the cluster's name"
		if b.target.Launch == target.ManagedCustomAMI {
			fix = "with an AMI in the launch template EKS adds nothing, so " + fix
		}
		b.found.Add(ruleNoBootstrap, text.Origin{}, "nothing calls bootstrap.sh").So("kubelet never starts").Fixf("%s", fix).
			Advise("for an image that joins by itself, give %s", node.OwnBootstrap)
	}
}

// reportMisspeltCall finds a command that was meant to be bootstrap.sh, and that the user data has not written itself.
func (b *boot) reportMisspeltCall() bool {
	for _, c := range b.m.Calls() {
		name := cmp.Or(c.Path, c.Name)
		meant := name == path.Base(bootstrapPath) || finding.Closest(name, []string{bootstrapPath}) != ""
		misspelt := meant && name != bootstrapPath && b.m.FS.Stat(c.Abs(name)).At.IsZero()
		if misspelt && c.At.IsUser() && !b.ubuntu() {
			b.found.Add(ruleNoBootstrap, c.At, "AL2 has no command %s", name).So("bootstrap.sh never runs").
				About(finding.Command, c.Name).Fixf("write %s", bootstrapPath)
			return true
		}
	}
	return false
}

// tidySteps takes the outline's own commands out of the steps, and lists the files that the Node accounts for.
func (b *boot) tidySteps() {
	for i := range b.node.Steps {
		step := &b.node.Steps[i]
		inner := len(step.Commands)
		step.Commands = slices.DeleteFunc(step.Commands, func(c node.Command) bool { return c.At.By() == byBootstrap.By() })
		if inner == len(step.Commands) {
			continue
		}
		step.Effects = slices.DeleteFunc(step.Effects, func(e node.Effect) bool {
			switch e.Kind {
			case node.Runs:
				return !slices.ContainsFunc(step.Commands, func(c node.Command) bool { return c.Name == e.Subject })
			case node.Reads, node.Writes:
				return !slices.ContainsFunc(b.m.FS.History(e.Subject), func(c shell.Change) bool { return c.At.IsUser() }) ||
					slices.Contains(ownedFiles, e.Subject)
			}
			return false
		})
	}
	b.node.Steps = slices.DeleteFunc(b.node.Steps, b.isOwn)
}

// ownedFiles are those that bootstrap.sh reads or writes.
var ownedFiles = []string{
	bootstrapPath, configPath, containerdTemplatePath, containerd.ConfigPath, containerdUnitPath, extraArgsDropIn,
}

func (b *boot) isUnknown(file string) bool {
	return text.IsHole(b.m.FS.Stat(file).Content.TrimSpace().String())
}

// account says that the Node shows a file's content as settings.
func (b *boot) account(paths ...string) {
	files := b.node.Settings.Get("configFiles")
	for _, path := range paths {
		if b.isUnknown(path) || accounts(b.node, path) {
			continue
		}
		if files == nil {
			files = value.NewList(byAMI)
			b.node.Settings.Put("configFiles", files)
		}
		files.Append(value.Of(byAMI, path))
		b.m.Hide(path)
	}
}

func accounts(n *node.Node, path string) bool {
	return slices.ContainsFunc(n.Settings.Get("configFiles").Items(), func(file *value.Value) bool { return file.Str() == path })
}

const unregisteredTaint = "karpenter.sh/unregistered"

func launcherOf(t target.Target) string {
	name, _ := userdata.Launcher(t.Launch)
	return name
}

// launcherParts gives the script that the launcher puts after the user's parts. What it decides at launch is unknown.
func launcherParts(t target.Target) []userdata.Part {
	if !t.Launch.Merges() {
		return nil
	}
	name, flags := userdata.Launcher(t.Launch)
	unknown := func(what string) text.Text { return text.Hole(text.Origin{}, name+"'s "+what) }
	var more string
	if t.Launch == target.Karpenter {
		flags, more = flags+" --register-with-taints="+unregisteredTaint+":NoExecute", " --container-runtime containerd"
	}
	script := fmt.Sprintf("#!/bin/bash\n%s %s --apiserver-endpoint %s --b64-cluster-ca %s --dns-cluster-ip %s "+
		"--use-max-pods false%s --kubelet-extra-args '%s --max-pods=%s'\n", bootstrapPath, unknown("name"), unknown("endpoint"),
		unknown("certificateAuthority"), unknown("clusterDNS"), more, flags, unknown("maxPods"))
	return []userdata.Part{{Type: userdata.ShellScript, Content: text.By(name, script)}}
}
