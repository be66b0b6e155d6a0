package al2

import (
	"cmp"
	"errors"
	"strconv"
	"strings"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/instance"
	"github.com/nodeboot/nodeboot/internal/program/shell"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
)

var ruleNoEffect = finding.Define("bootstrap-no-effect", diag.Warning,
	"An option of bootstrap.sh does not do what it seems to",
	"The script's switches take only the exact word `true`, and anything else turns them off. Docker's options do "+
		"nothing under containerd. The endpoint and the CA count only as a pair. The node joins, without the setting.")

// stagePrefix starts the names of the outline's commands.
const stagePrefix = "eks:"

// stages are the outline's commands. Each returns false where the script exits.
var stages = map[string]func(*run, *shell.Call) bool{
	"arguments": (*run).arguments, "version": (*run).version, "check-runtime": (*run).checkRuntime,
	"prepare": (*run).prepare, "cluster": (*run).findCluster, "network": (*run).network,
	"pods": (*run).pods, "memory": (*run).memory, "cpu": (*run).cpu, "set": (*run).setField,
	"identity": (*run).identity, "runtime": (*run).setUpRuntime, "drop-ins": (*run).writeDropIns,
}

func (r *run) stage(c *shell.Call, work func(*run, *shell.Call) bool) shell.Status {
	if r == nil {
		return shell.NotFound
	}
	r.sh, r.certain = c.Shell(), len(c.Branch) <= len(r.call.Branch)
	if !work(r, c) {
		return shell.Failure
	}
	return shell.Success
}

func (r *run) variable(name string) text.Text {
	t, _ := r.sh.Get(name)
	return t
}

func (r *run) get(o *option) text.Text { return r.variable(o.variable) }

// known gives an option's value, and whether it is known and not empty.
func (r *run) known(o *option) (text.Text, bool) {
	t := r.get(o)
	return t, t.Len() > 0 && t.Known()
}

func (r *run) variables() map[*option]text.Text {
	all := map[*option]text.Text{}
	for _, o := range options {
		all[o] = r.get(o)
	}
	return all
}

// arguments leaves the outline's loop a command line that it can follow: the options in pairs, and then the name.
func (r *run) arguments(*shell.Call) bool {
	r.before = r.variables()
	words := []text.Text{text.Plain("set --")}
	for _, g := range r.given {
		words = append(words, text.Plain(g.option.flag), shell.Quote(g.with.Text))
	}
	r.sh.Eval(text.Join(append(words, shell.Quote(r.name.Text)), " "))
	return true
}

func (r *run) version(c *shell.Call) bool {
	r.sh.Set("KUBELET_VERSION", text.Hole(byBootstrap, "kubelet's version"))
	if r.target.Kubernetes > lastWithDockerd || r.ubuntu() {
		r.sh.Set("DEFAULT_CONTAINER_RUNTIME", text.At(byBootstrap, containerdName))
	}
	env := c.Env()
	for _, name := range []string{"HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy"} {
		if env[name].Origin().IsUser() {
			r.node.Settings.Ensure(r.call.At, "environment").Put(name, value.NewString(env[name]))
		}
	}
	if r.m.CheckBootstrapProxy(env) {
		r.result = cannotJoin
	}
	return true
}

func (r *run) checkRuntime(*shell.Call) bool {
	const fix = "remove it: the runtime is containerd"
	switch name, known := r.known(runtime); {
	case !known || name.String() == containerdName || r.ubuntu() && name.String() != dockerd:
	case r.target.Kubernetes > lastWithDockerd:
		return !r.exit(name.Origin(), fix, "from 1.24 on bootstrap.sh takes no runtime but containerd, and gets %q", name)
	case name.String() != dockerd:
		return !r.exit(name.Origin(), "write dockerd or containerd", "bootstrap.sh knows no runtime %q", name)
	}
	return true
}

// prepare does what follows the defaults: it checks the options, and sets up the local disks.
func (r *run) prepare(*shell.Call) bool {
	r.after = r.variables()
	registry := regionalRegistry
	if account := r.get(pauseAccount); account.Len() > 0 {
		registry = text.Concat(account, text.At(byBootstrap, ".dkr.ecr."), regionalDomain)
	}
	r.sh.Set("ECR_URI", registry)
	if strings.Contains(r.get(extraArgs).String(), "--reserved-cpus") {
		r.sh.Set("USE_RESERVED_CGROUPS", text.At(byBootstrap, "false"))
	}
	r.checkSwitches()
	if disks, known := r.known(localDisks); known && !text.OneOf(disks.String(), "raid0 raid10 mount none") &&
		r.exit(disks.Origin(), "write raid0, raid10 or mount, in lower case", "bootstrap.sh knows no --local-disks mode %q", disks) {
		return false
	}
	if disks, known := r.known(localDisks); known && disks.String() == "raid10" && r.instance.FailsRAID10() &&
		r.exit(disks.Origin(), "write raid0, or use an instance type that has four or more",
			"raid10 needs four instance store disks, and %s has %d", r.instance.Name, r.instance.Disks) {
		return false
	}
	if r.variable("CLUSTER_NAME").Len() == 0 && !r.open && !r.unfollowed {
		r.fail(exits, r.call.At, "give the cluster's name as the first argument: no option or variable stands for it",
			"bootstrap.sh gets no cluster name%s", unsetClause(r.unsetForName()))
		return false
	}
	family, known := r.known(ipFamily)
	switch lower := strings.ToLower(family.String()); {
	case !known:
	case lower != "ipv4" && lower != "ipv6":
		return !r.exit(family.Origin(), "write ipv4 or ipv6", "bootstrap.sh knows no --ip-family %q", family)
	case lower == "ipv4" && r.get(ipv6Range).Len() > 0 && r.get(ipv6Range).Known():
		return !r.exit(family.Origin(), "remove one of them",
			"bootstrap.sh refuses --ip-family ipv4 together with --service-ipv6-cidr")
	}
	return true
}

// The parts of the pause image's name that depend on the region.
var (
	regionalRegistry = text.Hole(byBootstrap, "the region's ECR registry")
	regionalDomain   = text.Hole(byBootstrap, "the region's domain")
)

func (r *run) checkSwitches() {
	for _, o := range []*option{useMaxPods, localOutpost, mountBPF} {
		word, known := r.known(o)
		meantAsFalse := text.OneOf(strings.ToLower(strings.TrimSpace(word.String())), "false no off 0")
		if !known || word.String() == "true" || r.misread != nil || meantAsFalse {
			continue
		}
		f := r.found.Add(ruleNoEffect, word.Origin(), "%s is true or false, and bootstrap.sh takes %q as false", o.flag, word).
			About(finding.Flag, o.flag).Fixf("write true or false, in lower case")
		if _, err := strconv.Atoi(word.String()); err == nil && o == useMaxPods {
			f.Fixf("write --use-max-pods false --kubelet-extra-args --max-pods=%s", word)
		}
	}
}

// printNumber prints a number that depends on the instance type. Zero is unknown.
func printNumber(c *shell.Call, n int, what string) bool {
	if n == 0 {
		c.Print(text.Hole(byBootstrap, what))
	} else {
		c.Print(text.At(byBootstrap, strconv.Itoa(n)))
	}
	return true
}

func (r *run) pods(c *shell.Call) bool {
	pods := 0
	if r.instance.ENIs > 0 {
		pods = r.instance.MaxPods()
	}
	return printNumber(c, pods, "the instance type's pod limit")
}

func (r *run) memory(c *shell.Call) bool {
	mebibytes := 0
	if pods, err := strconv.Atoi(strings.Join(c.Strings(), "")); err == nil {
		mebibytes = instance.ReservedMemoryMiB(pods)
	}
	return printNumber(c, mebibytes, "memory by instance type")
}

func (r *run) cpu(c *shell.Call) bool {
	return printNumber(c, instance.ReservedMilliCPU(r.instance.VCPUs), "CPU by instance type")
}

func (r *run) identity(*shell.Call) bool {
	r.editConfig(func(config *value.Value) {
		r.overwrite(config, "providerID", value.NewUnknown(byBootstrap, "the instance's provider ID"))
	})
	r.sh.Set("KUBELET_ARGS", text.Concat(r.variable("KUBELET_ARGS"), text.At(byBootstrap, " --hostname-override="),
		text.Hole(byBootstrap, "the private DNS name"), text.At(byBootstrap, " --cloud-provider=external")))
	return true
}

// writeDropIns hands kubelet its flags, and is the last stage.
func (r *run) writeDropIns(*shell.Call) bool {
	if len(r.starts) == 0 && r.m.Systemd.Active(kubeletUnitOf(r.target)) != shell.No {
		r.m.Systemd.Stop(kubeletUnitOf(r.target)) // it was started too early, and has exited
	}
	r.ended = true
	base, extra := r.variable("KUBELET_ARGS"), r.get(extraArgs)
	r.after[extraArgs] = extra
	if r.ubuntu() {
		r.m.Seed(snapArgsPath, text.Concat(text.At(byBootstrap, "--config "+configPath+" --kubeconfig "+kubeconfigPath+" "),
			base, text.Plain(" "), extra))
		r.branch = r.call.Branch
		r.m.Systemd.Start(snapUnit, r.call.At)
		r.sh.Eval(text.Plain("exit 0"))
		return true
	}
	dropIn := func(path, name string, content text.Text) {
		r.m.Seed(path, text.Concat(text.At(byBootstrap, "[Service]\nEnvironment='"+name+"="), content, text.At(byBootstrap, "'\n")))
	}
	dropIn(kubeletDropIns+"/10-kubelet-args.conf", "KUBELET_ARGS", base)
	if extra.Len() > 0 {
		dropIn(extraArgsDropIn, extraArgs.variable, extra)
	}
	return true
}

// kubeletConfig is where the Node holds kubelet's configuration.
var kubeletConfig = value.Path{"kubelet", "config"}

// parseJSON gives the document in t, or nil.
func parseJSON(t text.Text) *value.Value {
	stream, _ := value.ParseJSON(t)
	return stream.First()
}

// writeJSON writes a document as jq does, which is what later edits with sed have to match.
func (b *boot) writeJSON(path string, doc *value.Value) {
	b.m.Seed(path, text.Concat(value.EncodeJSON(doc, "  "), text.Plain("\n")))
}

// editConfig changes kubelet's file as the script does with jq. A file that is not known stays as it is.
func (r *run) editConfig(edit func(config *value.Value)) {
	file := r.m.FS.Stat(r.variable("KUBELET_CONFIG").String())
	stream, err := value.ParseJSON(file.Content)
	if config := stream.First(); err == nil && config.Kind() == value.Map {
		edit(config)
		r.writeJSON(file.Path, config)
		return
	}
	if !file.Content.Known() {
		return
	}
	// jq prints nothing, and the script writes that over the file.
	at, cause := file.At, "it is empty"
	if syntax, ok := errors.AsType[*value.SyntaxError](err); ok && strings.TrimSpace(file.Content.String()) != "" {
		at, cause = syntax.At.Or(at), syntax.Message
	} else {
		r.misread = cmp.Or(r.misread, r.m.Truncation(file.Path), r.warningBeside(at))
	}
	r.passesOn(at, "keep it one JSON object, not YAML, and edit it with jq through a temporary file",
		"bootstrap.sh cannot read %s as JSON (%s) and leaves kubelet an empty file", file.Path, cause)
	r.m.Seed(file.Path, text.Hole(byBootstrap, "what is left of "+file.Path))
}

// instead says how to set each field that the script overwrites.
var instead = map[string]string{
	"clusterDNS":   "pass " + dnsServers.flag,
	"evictionHard": "pass --eviction-hard in " + extraArgs.flag,
	"kubeReserved": "pass --kube-reserved in " + extraArgs.flag,
	"maxPods":      "add " + useMaxPods.flag + " false",
}

// overwrite replaces one field whole.
func (r *run) overwrite(config *value.Value, field string, v *value.Value) {
	cause := value.Cause{Why: "bootstrap.sh then writes its own " + field + " over the whole of it"}
	switch {
	case r.ubuntu():
		v.Doubt = "this is what AL2's bootstrap.sh writes, and Ubuntu's is not documented"
	case !r.unfollowed && r.certain:
		cause.Rule = value.Overridden
		cause.Fix = "edit the file after bootstrap.sh, and restart kubelet"
		if r.target.Launch.Merges() {
			cause.Fix = "merge it back from an ExecStartPre= of kubelet's unit, as nodeboot render does for kubelet.config"
		} else if way := instead[field]; way != "" {
			cause.Fix = way + ", or " + cause.Fix
		}
	}
	if old := config.Get(field); r.call.At.By() == byAMI.By() && old != nil && old.Origin.IsUser() {
		return // the image may have joined before the edit
	}
	r.node.Losses.Set(config, kubeletConfig, value.Path{field}, v, cause)
}

// setField is the outline's "eks:set FIELD JSON".
func (r *run) setField(c *shell.Call) bool {
	if len(c.Args) != 2 {
		return false
	}
	v := value.NewString(c.Args[1].Text)
	if !v.Opaque() {
		v = parseJSON(c.Args[1].Text)
	}
	if v != nil {
		r.editConfig(func(config *value.Value) { r.overwrite(config, c.Args[0].String(), v) })
	}
	return v != nil
}
