package shipped

import (
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/nodeboot/nodeboot/internal/linux"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/program/shell"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
	"github.com/nodeboot/nodeboot/spec"
)

// Each method here mirrors the script of its name.

const (
	defaultMode  = 0o644
	getParameter = "ssm:GetParameter"
)

// ClusterField stands for a detail of the cluster that discovery finds, such as "endpoint".
func ClusterField(name string) text.Text {
	return text.Hole(text.Program(Author+" discovery"), "the cluster's discovered "+name)
}

// withBodies copies a list, and gives each item the content of its file in Dir under the key body.
func (p *Programs) withBodies(list *value.Value, prefix, body string) *value.Value {
	filled := value.NewList(list.Where())
	for i, item := range list.Items() {
		name := strconv.Itoa(i)
		if item.Get("name") != nil {
			name = item.Get("name").Str()
		}
		if item.Kind() == value.Map {
			filled.Append(item.Clone().Put(body, value.NewString(p.read(prefix+"."+name))))
		}
	}
	return filled
}

// each gives one effect for each item of a list.
func each(kind node.EffectKind, list *value.Value, subject func(item *value.Value) string) []node.Effect {
	var effects []node.Effect
	for _, item := range list.Items() {
		effects = append(effects, node.Effect{Kind: kind, Subject: subject(item)})
	}
	return effects
}

func argument(c *shell.Call, i int) text.Text {
	if i >= len(c.Args) {
		return text.Text{}
	}
	return c.Args[i].Text
}

func (p *Programs) files(_ *shell.Call, settings *value.Value) {
	files := p.withBodies(settings.Get("files"), "file", "content")
	pathOf := func(file *value.Value) string { return file.Get("path").Str() }
	p.declare(files, "files")
	p.m.Step(Author, "writes the spec's files", each(node.Writes, files, pathOf)...)
	for _, file := range files.Items() {
		p.m.Place(pathOf(file), file.Get("content").Text(), modeOf(file), file.Get("path").Where())
	}
	p.m.Systemd.Reload()
}

func (p *Programs) trust(c *shell.Call, settings *value.Value) {
	trust := p.withBodies(settings.Get("trust"), "trust", "content")
	p.declare(trust, "trust")
	anchor := func(item *value.Value) string {
		return path.Join(argument(c, 0).String(), "nodeboot-"+item.Get("name").Str()+".crt")
	}
	p.m.Step(Author, "adds the spec's certificate authorities", each(node.Writes, trust, anchor)...)
	for _, item := range trust.Items() {
		p.write(anchor(item), item.Get("content").Text(), item, "trust")
	}
	p.m.FS.Append(path.Join(Dir, envFile), text.By(Author, "AWS_CA_BUNDLE="+argument(c, 2).String()+"\n"), text.Program(Author))
}

func (p *Programs) proxy(c *shell.Call, settings *value.Value) {
	const firstService = 3
	proxy, direct := settings.Get("proxy"), argument(c, 0)
	if proxy == nil {
		return
	}
	if settings.Get("cluster") != nil {
		// discover.sh adds it before any service starts for good.
		direct = text.Concat(direct, text.Plain(","), ClusterField("service CIDR"))
	}
	p.declare(proxy.Clone(), "proxy")
	p.checkWildcards(proxy.Get("noProxy"))
	if settings.Get("trust").Len() > 0 {
		p.m.AfterKubelet(func() { p.checkEndpoint(proxy) })
	}
	variables, own := proxyVariables(proxy, direct), text.Program(Author)
	for name, variable := range variables.Fields() {
		p.m.FS.Append(path.Join(Dir, envFile), text.Concat(text.Plain(name+"='"), variable.Text(), text.Plain("'\n")), own)
	}
	effects := []node.Effect{{Kind: node.Writes, Subject: argument(c, 1).String()}}
	for _, service := range c.Strings()[min(firstService, len(c.Args)):] {
		dropIn := path.Join(unitDir, service+".service.d", "nodeboot-proxy.conf")
		p.write(dropIn, text.At(own, "[Service]\nEnvironmentFile="+path.Join(Dir, envFile)+"\n"), proxy, "proxy")
		effects = append(effects, node.Effect{Kind: node.Writes, Subject: dropIn})
	}
	// Last, since an EnvironmentFile= overrides what the distro records. Only for the two services that every image
	// has, so that one spec gives one Node on each.
	p.m.AfterKubelet(func() {
		for _, service := range [][2]string{{"containerd", "containerd"}, {"kubelet", p.sys.Kubelet}} {
			env := p.m.Systemd.Unit(service[1]).Env
			for name, variable := range variables.Fields() {
				// A later drop-in may have taken the proxy away, or set another.
				if strings.EqualFold(name, "no_proxy") || !variable.Known() || env[name].String() == variable.Str() {
					p.m.Node.Environment.Ensure(proxy.Where(), service[0]).Put(name, variable.Clone())
				}
			}
		}
	})
	p.m.Step(Author, "gives the proxy to services, the package manager and hooks", effects...)
}

func (p *Programs) sysctls(_ *shell.Call, settings *value.Value) {
	const file = "/etc/sysctl.d/zz-nodeboot.conf"
	p.declare(settings.Get("sysctls").Clone(), "sysctls")
	var lines text.Builder
	var effects []node.Effect
	for name, setting := range settings.Get("sysctls").Fields() {
		lines.Add(text.At(setting.Where(), name+" = "), setting.Text(), text.Plain("\n"))
		effects = append(effects, node.Effect{Kind: node.Tunes, Subject: name})
	}
	p.m.Step(Author, "sets the spec's sysctls, now and at every boot", effects...)
	p.write(file, lines.Text(), settings.Get("sysctls"), "sysctls")
	p.m.Exec(nil, plain("sysctl", "-p", file)...)
}

func (p *Programs) packages(c *shell.Call, settings *value.Value) {
	packages := settings.Get("packages")
	p.declare(packages.Clone(), "packages")
	p.m.Step(Author, "installs the spec's packages", each(node.Installs, packages, (*value.Value).Str)...)
	words := []text.Text{text.Plain("bash"), text.Plain("-c"), text.Concat(argument(c, 0), text.Plain(` "$@"`)), text.Plain("-")}
	p.m.Exec(nil, append(words, packages.Texts()...)...)
}

func (p *Programs) units(c *shell.Call, settings *value.Value) {
	units := p.unitsOf(settings)
	file := func(unit *value.Value) string { return path.Join(unitDir, unit.Get("name").Str()) }
	command := plain("systemctl", "start", "--no-block", "--")
	if argument(c, 0).String() != "start" {
		command = plain("systemctl", "enable", "--")
		p.declare(units, "units")
		whole := value.NewList(units.Where(), slices.DeleteFunc(slices.Clone(units.Items()),
			func(unit *value.Value) bool { return unit.Get("content") == nil })...)
		p.m.Step(Author, "installs the spec's units", each(node.Writes, whole, file)...)
		for _, unit := range whole.Items() {
			p.m.Place(file(unit), unit.Get("content").Text(), defaultMode, unit.Get("name").Where())
		}
		p.m.Systemd.Reload()
	}
	for _, unit := range units.Items() {
		if unit.Get("enable").IsTrue() {
			command = append(command, unit.Get("name").Text())
		}
	}
	p.m.Exec(nil, command...)
}

func (p *Programs) labels(_ *shell.Call, settings *value.Value) {
	var pairs []text.Text
	var effects []node.Effect
	for key, label := range settings.Get("labels").Fields() {
		p.declare(label.Clone(), "labels", key)
		from := label.Get("metadata")
		pairs = append(pairs, text.Concat(text.At(label.Where(), key+"="), text.MetadataHole(from.Where(), from.Str())))
		effects = append(effects, node.Effect{Kind: node.Asks, Subject: "meta-data/" + from.Str()})
	}
	p.m.Step(Author, "reads labels from the instance metadata", effects...)
	p.m.Seed(path.Join(Dir, LabelsFile), text.Concat(text.Join(pairs, ","), text.Plain("\n")))
}

func (p *Programs) blockIMDS(c *shell.Call) shell.Status {
	// It runs again before each start of kubelet.
	if p.m.Node.Declared.Get("blockPodIMDS") == nil {
		p.declare(value.NewBool(c.At, true), "blockPodIMDS")
		p.m.Step(Author, "keeps pods from the instance metadata")
	}
	p.m.Exec(nil, plain("iptables", "-t", "mangle", "-I", "FORWARD", "-d", linux.MetadataIP, "-j", "DROP")...)
	return shell.Success
}

func (p *Programs) discover(_ *shell.Call, settings *value.Value) {
	cluster := settings.Get("cluster")
	discover := pick(cluster.Get("discover"), "parameter", "timeout")
	from, action := spec.FromEKS, "eks:DescribeCluster"
	if discover.Get("parameter") != nil {
		from, action = spec.FromSSM, getParameter
	}
	p.declare(discover.Put("from", value.Of(discover.Origin, string(from))), "cluster", "discover")
	p.m.Node.NeedCluster(cluster)
	p.m.Step(Author, "looks up cluster "+cluster.Get("name").Str()+" with "+action)
	var answer text.Builder
	for _, variable := range [][2]string{
		{"ENDPOINT", "endpoint"},
		{"CA", "certificate authority"},
		{"CIDR", "service CIDR"},
		{"FAMILY", "IP family"},
		{"OUTPOST_ID", "Outpost ID"},
	} {
		answer.Add(text.By(Author, variable[0]+"="), ClusterField(variable[1]), text.Plain("\n"))
	}
	p.m.Seed(path.Join(Dir, clusterFile), answer.Text())
}

func (p *Programs) hooks(c *shell.Call, settings *value.Value) {
	stage, environment := argument(c, 0).String(), c.Env()
	key := hookRun{stage, settings}
	if p.hooksRan[key] {
		return // a second run shows nothing new, and a hook could start one
	}
	p.hooksRan[key] = true
	hooks := p.withBodies(settings.Get("hooks", stage), stage, "run")
	p.declare(hooks, "hooks", stage)
	for _, hook := range hooks.Items() {
		if hook.Get("secrets").Len() == 0 {
			hook.Delete("secrets")
		}
		for _, secret := range hook.Get("secrets").Fields() {
			p.m.Node.NeedSecret(secret, "the hook "+hook.Get("name").Str())
		}
	}
	run := func() {
		for _, hook := range hooks.Items() {
			p.runHook(hook, stage, environment)
		}
	}
	if stage != before {
		p.m.AfterKubelet(run)
		return
	}
	run()
	p.m.Seed(gateFile, text.Text{})
}

func (p *Programs) runHook(hook *value.Value, stage string, inherited map[string]text.Text) {
	environment := map[string]text.Text{}
	maps.Copy(environment, inherited)
	for name, secret := range hook.Get("secrets").Fields() {
		environment[name] = secretHole(secret)
	}
	for name, fixed := range hook.Get("env").Fields() {
		environment[name] = fixed.Text()
	}
	p.m.Hook(linux.Script{
		Stage: stage + " hook " + hook.Get("name").Str(), Text: hook.Get("run").Text(), Env: environment,
		EveryBoot: hook.Get("when").Str() == string(spec.EveryBoot),
		Blocks:    stage == before && hook.Get("onFailure").Str() != string(spec.Continue),
	})
}
