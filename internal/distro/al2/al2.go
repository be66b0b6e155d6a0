// Package al2 knows the images that join by /etc/eks/bootstrap.sh, both ways: Amazon Linux 2, and Ubuntu as a variant.
// Canonical does not document its script, so what is only known of AL2's never causes an error on Ubuntu.
//
// Boot leaves these in Node.Settings, with their origins:
//
//   - options: what the user gave bootstrap.sh by any means, keyed by the option's name without dashes;
//   - maxPodsCalculator: prefixDelegation, customNetworking, maxENIs, instanceType and limit of a run of
//     max-pods-calculator.sh. Without limit it applies its own cap of 110 or 250; with uncapped, none;
//   - configFiles: the paths whose content the Node's kubelet and containerd settings account for, so that a step
//     which writes only those needs no other translation.
package al2

import (
	"cmp"
	_ "embed"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/ami"
	"github.com/nodeboot/nodeboot/internal/linux"
	"github.com/nodeboot/nodeboot/internal/program/shell"
	"github.com/nodeboot/nodeboot/internal/shipped"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/userdata"
	"github.com/nodeboot/nodeboot/target"
)

// The versions at which the AMI changed.
const (
	lastWithDockerd target.Version = 23 // as kubelet's runtime
	lastWithDocker  target.Version = 24 // as a package
	lastWithLowQPS  target.Version = 26
	lastVersion     target.Version = 32
)

// Paths on the image.
const (
	bootstrapPath          = "/etc/eks/bootstrap.sh"
	calculatorPath         = "/etc/eks/max-pods-calculator.sh"
	configPath             = "/etc/kubernetes/kubelet/kubelet-config.json"
	kubeconfigPath         = "/var/lib/kubelet/kubeconfig"
	containerdTemplatePath = "/etc/eks/containerd/containerd-config.toml"
	containerdUnitPath     = "/etc/eks/containerd/kubelet-containerd.service"
	dockerConfigPath       = "/etc/docker/daemon.json"
	unitDir                = "/etc/systemd/system"
	kubeletUnitPath        = unitDir + "/kubelet.service"
	kubeletDropIns         = kubeletUnitPath + ".d"
	extraArgsDropIn        = kubeletDropIns + "/30-kubelet-extra-args.conf"
	eksctlHelperPath       = "/var/lib/cloud/scripts/eksctl/bootstrap.helper.sh"

	snapName     = "kubelet-eks"
	snapUnit     = "snap." + snapName + ".daemon"
	snapArgsPath = "/var/snap/" + snapName + "/current/args"
)

// The container runtimes, as bootstrap.sh names them.
const (
	dockerd        = "dockerd"
	containerdName = "containerd"
)

// The image's files keep the AMI's layout, because people edit them with sed.
var (
	//go:embed image/kubelet-config.json
	stockConfig string
	//go:embed image/kubelet.service
	stockUnit string
	// containerdTemplate is also the base of a rendered containerd.config, so its settings are frozen.
	//
	//go:embed image/containerd.toml
	containerdTemplate string
)

func kubeletUnitOf(t target.Target) string {
	if t.OS == target.Ubuntu {
		return snapUnit
	}
	return "kubelet"
}

func systemOf(t target.Target) shipped.System {
	if t.OS == target.Ubuntu {
		return shipped.System{
			Packages: shipped.Apt, Trust: shipped.DebianTrust, Kubelet: snapUnit, Proxied: []string{containerdName}, DelayJoin: true,
		}
	}
	// sandbox-image pulls the pause image, and kubelet requires it.
	proxied := []string{containerdName, "sandbox-image"}
	if t.Kubernetes <= lastWithDocker {
		proxied = append(proxied, "docker")
	}
	return shipped.System{Packages: shipped.Yum, Trust: shipped.RedHatTrust, Kubelet: "kubelet", Proxied: proxied}
}

var (
	//go:embed image/al2.txt
	al2Table string
	//go:embed image/ubuntu.txt
	ubuntuTable string

	// Images are the facts of each release of AL2.
	Images = ami.NewTable(al2Table)
	// UbuntuImages are those of Ubuntu.
	UbuntuImages = ami.NewTable(ubuntuTable)
)

func imageOf(t target.Target) linux.Image {
	if t.OS == target.Ubuntu {
		return linux.Image{
			Name: "Ubuntu", Facts: UbuntuImages.Image(t), IMDSv1: true, Dash: true, AnchorSuffix: ".crt", MayRunStaticPods: true,
			Bash: shell.Versions{Oldest: 501, Newest: 502}, // 22.04 and 24.04
		}
	}
	return linux.Image{
		Name: "AL2", Facts: Images.Image(t), IMDSv1: true, PackagesOff: true, Bash: shell.Versions{Oldest: 402, Newest: 402},
		Traits: userdata.Traits{TrustsScriptType: true, BareScripts: true, Patched: true},
	}
}

// Resembles scores from 0 to 100 how much user data looks like that of AL2 or of Ubuntu.
func Resembles(userData string, os target.OS) int {
	userData = strings.ReplaceAll(userData, shipped.DaemonsOfAllImages, "")
	has := func(words ...string) bool { return text.Mentions(userData, words...) }
	score := 0
	switch {
	case has("node.eks.aws", "<powershell>"):
		return 0
	case has(bootstrapPath):
		score = 80
	case has(configPath, calculatorPath, containerdTemplatePath, extraArgs.variable, snapName),
		has(kubeconfigPath) && has("MASTER_ENDPOINT"): // the placeholder that scripts from before bootstrap.sh fill in
		score = 60
	case has("amazon-linux-extras"):
		score = 30
	}
	if ubuntu := has(snapName, "apt-get ", "apt install", "bootstrap.ubuntu.sh") && !has("yum "); ubuntu != (os == target.Ubuntu) {
		score /= 4
	}
	return score
}

// Refuses says what to do instead if the target can never honour a spec field, and else gives "".
func Refuses(field string, t target.Target) string {
	return cmp.Or(refusedByImage(field, t), refusedByLauncher(field, t))
}

func refusedByImage(field string, t target.Target) string {
	switch field {
	case "minAMIRelease":
		return "remove it: it names a release of AL2023"
	case "raw.nodeConfig":
		return "use kubelet, containerd and raw.bootstrapArgs: only AL2023 reads a NodeConfig"
	case "raw.settings":
		return "use kubelet, containerd and raw.bootstrapArgs: only Bottlerocket has settings"
	case "maxPods.expression":
		return "give maxPods a number, or on AL2 prefixDelegation or customNetworking: only nodeadm computes expressions"
	case "containerd.baseRuntimeSpec":
		return "write the whole runtime spec with files, and name it as base_runtime_spec in containerd's configuration"
	case "dockerBridge":
		if t.OS == target.Ubuntu || t.Kubernetes > lastWithDockerd {
			return "build images without the node's Docker, with BuildKit or Docker in a pod: only AL2 up to 1.23 runs it"
		}
	}
	if t.OS != target.Ubuntu {
		return ""
	}
	const unconfirmed = " in raw.bootstrapArgs if your image's bootstrap.sh takes it: Canonical does not document it"
	switch field {
	case "maxPods.prefixDelegation", "maxPods.customNetworking":
		return "give maxPods a number: Ubuntu's image had max-pods-calculator.sh in 2023, and Canonical does not promise it"
	case "localDisks":
		return "pass --local-disks" + unconfirmed
	case "cluster.outpostID":
		return "use al2023: local clusters on Outposts do not take Ubuntu nodes"
	case "containerd.config":
		return "write the file with files, and pass --containerd-config-file" + unconfirmed
	}
	return ""
}

// needCall are the fields, with all below them, that only reach the node through bootstrap.sh.
var needCall = []string{
	"cluster", "labels", "taints", "maxPods", "kubelet.flags", "containerd.config", "localDisks", "dockerBridge",
	"raw.bootstrapArgs",
}

func refusedByLauncher(field string, t target.Target) string {
	top, _, _ := strings.Cut(field, ".")
	switch {
	case t.NeedsBootstrap():
		return ""
	case !t.Launch.Merges():
		if slices.Contains(needCall, field) || slices.Contains(needCall, top) {
			return "set it where the image calls bootstrap.sh, or remove bootstrap: ami"
		}
	case field == "raw.bootstrapArgs":
		return "use the spec's own fields: " + launcherOf(t) + " makes the bootstrap.sh call"
	case top == "cluster":
		return "remove it: " + launcherOf(t) + " passes the cluster's details; for other name servers set kubelet.config.clusterDNS"
	case t.Launch == target.Karpenter && field != "labels.metadata":
		return karpenterOwns[top]
	}
	return ""
}

// karpenterOwns says where the fields belong that Karpenter has to know before it launches a node.
var karpenterOwns = map[string]string{
	"labels":     "put them in the NodePool's spec.template.metadata.labels, where Karpenter schedules by them",
	"taints":     "put them in the NodePool's spec.template.spec.taints: a flag here would erase Karpenter's own",
	"maxPods":    "set spec.kubelet.maxPods in the EC2NodeClass, where Karpenter packs pods by it",
	"localDisks": "set spec.instanceStorePolicy: RAID0 in the EC2NodeClass, where Karpenter counts the space",
}

// karpenterKubelet are the fields of an EC2NodeClass's spec.kubelet. Karpenter passes them as flags, which override the file.
var karpenterKubelet = []string{
	"clusterDNS", "cpuCFSQuota", "evictionHard", "evictionMaxPodGracePeriod", "evictionSoft", "evictionSoftGracePeriod",
	"imageGCHighThresholdPercent", "imageGCLowThresholdPercent", "kubeReserved", "maxPods", "podsPerCore", "systemReserved",
}
