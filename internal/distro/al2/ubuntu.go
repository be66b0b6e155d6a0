package al2

import (
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/cluster"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/program/containerd"
	"github.com/nodeboot/nodeboot/internal/program/kubelet"
	"github.com/nodeboot/nodeboot/internal/program/shell"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
	"github.com/nodeboot/nodeboot/target"
)

// What this file knows of Canonical's bootstrap.sh is read from a copy of 2023, for Kubernetes 1.26.

const ubuntuContainerdTemplate = "/usr/local/share/eks/containerd-config.toml"

// snapOptions are the options of the kubelet snap that the script always sets. Each becomes a flag, and so outranks
// kubelet's file. cgroup-driver is left out, since its value depends on the release of Ubuntu.
var snapOptions = []string{
	"address=0.0.0.0", "anonymous-auth=false", "authentication-token-webhook=true", "authorization-mode=Webhook",
	"client-ca-file=/etc/kubernetes/pki/ca.crt", "cluster-domain=cluster.local",
	"container-runtime-endpoint=unix:///run/containerd/containerd.sock", "register-node=true",
	"resolv-conf=/run/systemd/resolve/resolv.conf",
}

// onlyOnAL2 are the options that the script lacks.
var onlyOnAL2 = []*option{clusterID, containerdFile, localDisks, localOutpost, mountBPF, ipv4Range}

// outranking gives the snap's options that differ from a configuration, and that no flag in args takes the place of.
func outranking(config *value.Value, args []text.Text, more ...text.Text) []*kubelet.Flag {
	for _, option := range snapOptions {
		more = append(more, text.At(byBootstrap, "--"+option))
	}
	return slices.DeleteFunc(kubelet.ParseFlags(more), func(flag *kubelet.Flag) bool {
		setting := config.Get(flag.Field...)
		return flag.Field == nil || !setting.IsSet() || !flag.Value.Known() || kubelet.Same(flag.Field, setting, flag.Value) ||
			kubelet.FindFlag(args, flag.Name) != nil
	})
}

// applySnapOptions lays the snap's options over the user's settings in kubelet's file.
func (b *boot) applySnapOptions(s *start, in kubelet.Input) {
	if !b.ubuntu() || s.run == nil || s.run.open || b.unfollowed || !text.Join(in.Args, " ").Known() && s.run.hidesFlags() {
		return
	}
	for _, flag := range outranking(in.Config, in.Args, text.Concat(text.At(byBootstrap, "--cluster-dns="), s.run.servers)) {
		fix := "pass --" + flag.Name + " in " + extraArgs.flag
		if flag.Name == "cluster-dns" {
			fix = setDNSOnSnap
		}
		s.losses.Set(in.Config, kubeletConfig, flag.Field, flag.Value, value.Cause{
			Why:  "Ubuntu's bootstrap.sh sets the snap option " + flag.Name + ", which outranks the file",
			Rule: value.Overridden, Fix: fix,
		})
	}
}

// hidesFlags reports whether the extra arguments have an unknown word, which may be any flag.
func (r *run) hidesFlags() bool {
	return slices.ContainsFunc(r.after[extraArgs].Fields(), func(word text.Text) bool {
		name, _, _ := strings.Cut(word.String(), "=")
		return text.HasHole(name)
	})
}

// onSnapSet follows "snap set" for the options that stand for a field of kubelet's file.
func (b *boot) onSnapSet(snap string, options []text.Text, c *shell.Call) {
	if !b.ubuntu() || snap != snapName || b.lastRun(c.Branch) == nil {
		return
	}
	args := b.m.FS.Stat(snapArgsPath).Content
	for _, option := range options {
		flag := kubelet.ParseFlags([]text.Text{text.Concat(text.At(option.Origin(), "--"), option)})[0]
		if flag.Field == nil || flag.Text.Len() == 0 || strings.ContainsAny(option.String(), ` "'\`) {
			continue
		}
		word := flag.Words[0]
		if !c.Certain() {
			word = text.Concat(text.At(c.At, "--"+flag.Name+"="), text.Hole(c.At, byBranch))
		}
		args = text.Concat(args, text.Plain(" "), word)
	}
	b.m.Seed(snapArgsPath, args)
}

// noteAL2Options notes the user's options that Canonical's script lacked. A later one may have them.
func (r *run) noteAL2Options() {
	for _, g := range r.given {
		if !slices.Contains(onlyOnAL2, g.option) || !g.word.Origin().IsUser() {
			continue
		}
		effect := "it is dropped without a message"
		position := func(arg shell.Arg) int {
			return slices.IndexFunc(r.call.Args, func(other shell.Arg) bool { return other.Origin() == arg.Origin() })
		}
		if position(g.word) < position(r.name) {
			effect = "the script takes it as the cluster's name"
		}
		r.found.Add(Ignored, g.word.Origin(), "bootstrap.sh has no option %s", g.option.flag).So("%s", effect).
			About(finding.Flag, g.option.flag).Supposing("Ubuntu's script still has the options that it had in 2023").
			Fixf("look for it in /etc/eks/bootstrap.sh --help on your image, and give the cluster's name first")
	}
}

const setDNSOnSnap = "after bootstrap.sh, run snap set " + snapName + " cluster-dns=ADDRESS and snap restart " + snapName

// isUnderived reports IPv6 servers that the script would derive from no range: its address ends in a.
func isUnderived(servers string) bool {
	return strings.Contains(servers, ":") && (strings.Contains(servers, ",") || !strings.HasSuffix(servers, "a"))
}

// ubuntuServers gives what the script makes of the DNS servers that it is given. On IPv6 it derives its own.
func (r *run) ubuntuServers(servers, cidr text.Text, ipv6 bool) text.Text {
	if !ipv6 || !servers.Known() || !servers.Origin().IsUser() || r.unfollowed || r.open {
		return servers
	}
	derived := text.Hole(byBootstrap, "the cluster's DNS address")
	differs := isUnderived(servers.String())
	if cidr.Len() > 0 && cidr.Known() {
		derived = text.At(byBootstrap, cluster.DerivedDNS(cidr.String()))
		differs = servers.Len() > 0 && servers.String() != derived.String()
	}
	if !differs {
		return servers
	}
	r.node.Losses.Drop(kubeletConfig.To("clusterDNS"), value.Of(servers.Origin(), servers.Split(",")), value.Cause{
		Why:  "on IPv6 Ubuntu's bootstrap.sh overwrites " + dnsServers.flag + " with the address that it derives",
		Rule: value.Overridden, Fix: setDNSOnSnap,
	})
	return derived
}

// rewriteContainerd stands for the script's filling in of a template whose text is not known.
func (r *run) rewriteContainerd() {
	if r.get(containerdFile).Len() > 0 || r.get(runtime).String() != containerdName || r.open ||
		r.m.FS.Stat(ubuntuContainerdTemplate).At.IsUser() {
		return
	}
	if edited := r.m.FS.Stat(containerdTemplatePath).At; edited.IsUser() && !r.unfollowed {
		r.node.Losses.Drop(value.Path{"file"}, value.Of(edited, containerdTemplatePath), value.Cause{
			Why: "that is AL2's template, and Ubuntu's bootstrap.sh has its own", Rule: value.Overridden,
			Fix: "edit " + ubuntuContainerdTemplate,
		})
	}
	if !r.m.FS.Stat(containerd.ConfigPath).At.IsUser() {
		return
	}
	r.replace(containerd.ConfigPath, text.Concat(text.At(byBootstrap, "# from "), text.Hole(byBootstrap, ubuntuContainerdTemplate)),
		"edit "+ubuntuContainerdTemplate+", which is what it copies")
	r.m.Seed(containerd.ConfigPath, text.Hole(byBootstrap, "Ubuntu's containerd configuration"))
}

// snapFlags gives the fields of kubelet.config that a snap option would outrank, as flags.
func (r *renderer) snapFlags() []text.Text {
	if r.target.OS != target.Ubuntu {
		return nil
	}
	config, outranked := r.doc.Tree.Get("kubelet", "config"), value.NewMap(r.doc.At("kubelet", "config"))
	for _, flag := range outranking(config, r.doc.Tree.Get("kubelet", "flags").Texts()) {
		outranked.PutAt(outranked.Origin, flag.Field, config.Get(flag.Field...))
	}
	flags, _ := kubelet.AsFlags(outranked, r.target.Kubernetes)
	return flags
}

// The text around the address in the statement that sets the snap's DNS servers. A second --cluster-dns would only add
// to the script's.
const (
	setDNSStart = "{ snap set " + snapName + " cluster-dns="
	setDNSEnd   = "; snap restart " + snapName + "; }"
)

// writeSnapDNS puts the spec's DNS servers back where the script has overwritten them.
func (r *renderer) writeSnapDNS() {
	cidr, servers := r.doc.Text("cluster", "serviceCIDR").String(), r.servers()
	overwritten := strings.Contains(cidr, ":") && servers.Len() > 0 && servers.String() != cluster.DerivedDNS(cidr)
	if overwritten || r.doc.Cluster.Discover != nil && isUnderived(servers.String()) {
		r.script.Add(text.Plain(setDNSStart), shell.Quote(servers), text.Plain(setDNSEnd+"\n"))
	}
}

// setsSnapDNS reports a statement that writeSnapDNS may have written.
func setsSnapDNS(statement string) bool {
	servers, starts := strings.CutPrefix(statement, setDNSStart)
	servers, ends := strings.CutSuffix(servers, setDNSEnd)
	return starts && ends && strings.Trim(servers, "0123456789abcdefABCDEF:.,'") == ""
}
