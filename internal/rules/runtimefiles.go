package rules

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/program/containerd"
	"github.com/nodeboot/nodeboot/internal/program/kubelet"
	"github.com/nodeboot/nodeboot/internal/program/shell"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
)

var (
	runtimeMissing = finding.Define("runtime-not-installed", diag.Warning,
		"containerd's default runtime needs a file that nothing puts on the node",
		"The EKS images have runc, and their accelerated variants the vendor's runtime. A DaemonSet cannot install the "+
			"default runtime, since its own pod needs it.")
	rootDirMoved = finding.Define("kubelet-root-dir", diag.Note,
		"kubelet's directory is not where add-ons expect it",
		"CSI drivers mount `/var/lib/kubelet` from the host, unless each is given the other path.")
)

func init() {
	register(runtimeFiles)
	register(rootDir)
}

func runtimeFiles(n *node.Node) {
	if !n.FullyRead() || !n.Target.Launch.Merges() || n.Declared.Len() > 0 || n.Fails() {
		return
	}
	plugin := containerd.Effective(n.Containerd, containerd.V2).Get("plugins", containerd.Runtime, "containerd")
	runtime := plugin.Get("runtimes", cmp.Or(plugin.Get("default_runtime_name").Str(), "runc"))
	check := func(setting *value.Value, file, word string) {
		isShipped := text.OneOf(word, "runc base-runtime-spec.json") || shell.Mentions(word, "nvidia", "neuron")
		if word != "" && !isShipped && setting.Known() && setting.Where().IsUser() && !mayAdd(n, word) {
			n.Findings.Add(runtimeMissing, setting.Where(), "nothing puts %s on the node", file).
				So("no pod starts unless the AMI has it").About(finding.File, file).Fixf("add it in a script, or remove the setting")
		}
	}
	if kind := strings.Split(runtime.Get("runtime_type").Str(), "."); len(kind) == 4 && kind[0] == "io" {
		check(runtime.Get("runtime_type"), "containerd-shim-"+kind[2]+"-"+kind[3], kind[2])
	}
	for _, setting := range []*value.Value{runtime.Get("options", "BinaryName"), runtime.Get("base_runtime_spec")} {
		if name := setting.Str(); name != "" {
			check(setting, name, path.Base(name))
		}
	}
}

// mayAdd reports whether the user data may put a file with this word in its name on the node.
func mayAdd(n *node.Node, word string) bool {
	mayBeIt := func(file shell.File) bool { return strings.Contains(file.Path, word) || text.HasHole(file.Path) }
	addsFiles := func(c node.Command) bool { return text.OneOf(c.Name, "tar unzip rpm curl wget aws cp mv ln install") }
	return len(n.Packages) > 0 || slices.ContainsFunc(n.Written, mayBeIt) || slices.ContainsFunc(n.Calls, addsFiles)
}

func rootDir(n *node.Node) {
	const usual = "/var/lib/kubelet"
	dir, _ := kubelet.LastFlag(n.Kubelet.Flags, "root-dir")
	isLinked := slices.ContainsFunc(n.Calls, func(c node.Command) bool {
		return text.OneOf(c.Name, "ln mount") && strings.Contains(c.Line().String(), usual)
	})
	if dir.Origin().IsUser() && dir.Known() && path.Clean(dir.String()) != usual && !isLinked && n.FullyRead() {
		n.Findings.Add(rootDirMoved, dir.Origin(), "CSI drivers look for kubelet in %s", usual).
			So("they fail unless each is told of %s", dir).About(finding.Flag, "root-dir").
			Fixf("mount the volume on %s instead, or set each driver's kubeletPath", usual)
	}
}
