package compare

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/nodeboot/nodeboot/internal/ami"
	"github.com/nodeboot/nodeboot/internal/distro"
	"github.com/nodeboot/nodeboot/internal/instance"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/program/containerd"
	"github.com/nodeboot/nodeboot/internal/program/kubelet"
	"github.com/nodeboot/nodeboot/internal/purpose"
	"github.com/nodeboot/nodeboot/internal/rules"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
)

var nowhere text.Origin

// viewOf gives a node as one document, in a form that does not depend on how its user data was written.
func viewOf(n *node.Node) *value.Value {
	view := n.Tree().Clone()
	view.Put("joins", joins(n))
	view.Put("taints", set(view.Get("taints").Items()))
	view.Put("packages", set(view.Get("packages").Items()))
	for _, key := range []string{"registerWithTaints", "kind", "apiVersion"} {
		view.Get("kubelet", "config").Delete(key)
	}
	view.Ensure(nowhere, "kubelet").Put("flags", ownFlags(n))
	if config := view.Get("containerd", "config"); config != nil {
		// In one version of the tables, a setting has one path.
		view.Get("containerd").Put("config", containerd.Effective(config, containerd.V2))
	}
	view.Put("allocatable", allocatable(n))
	var unlogged *value.Log
	adopted := distro.For(n.Target.OS).Adopt(n)
	declared := unlogged.Merge(adopted.Fields, adopted.Unportable, nil, value.NullStays, value.Cause{})
	declared = unlogged.Merge(declared, n.Declared, nil, value.NullStays, value.Cause{})
	view.Put("proxy", proxy(view.Get("environment")))
	view.Delete("settings")
	view.Put("settings", declared.Get("raw"))
	view.Ensure(nowhere, "containerd").Put("baseRuntimeSpec", declared.Get("containerd", "baseRuntimeSpec"))

	for _, field := range []string{"registries", "blockPodIMDS", "dockerBridge"} {
		view.Ensure(nowhere, "host").Put(field, declared.Get(field))
	}
	addMachine(view, declared)
	for side, hooks := range declared.Get("hooks").Fields() {
		for _, hook := range hooks.Items() {
			options := hook.Clone()
			options.Delete("run")
			view.Ensure(nowhere, "hooks", side).Put(options.Delete("name").Str(), options)
		}
	}
	statements := purpose.Classify(n)
	kept := purpose.Closure(purpose.With(statements, purpose.Works))
	view.Put("files", files(n, declared, statements, kept))
	return view.Put("cloudConfig", cloudConfig(kept)).Put("scripts", scripts(kept)).WithoutRuns()
}

func namesRelease(n *node.Node) bool {
	return n.Target.AMIRelease != "" || n.Target.MinAMIRelease != ""
}

// image holds the versions of the image's programs, and its own sysctls.
func image(n *node.Node) *value.Value {
	facts, all := distro.ImageOf(n.Target), value.NewMap(nowhere)
	by := text.Program("AMI " + string(facts.Release))
	for program, version := range facts.All(ami.Versions) {
		all.Put(program, value.Of(by, version))
	}
	for _, assignment := range facts.All(ami.Sysctls) {
		name, setting, _ := strings.Cut(assignment, "=")
		all.Ensure(by, "sysctl").Put(name, value.Of(by, setting))
	}
	return all
}

// proxy takes the proxy variables out of the environment, and gives those that count for kubelet and containerd. One OS
// gives them to every service and another to each by name, and both programs read either letter case.
func proxy(environment *value.Value) *value.Value {
	all := value.NewMap(nowhere)
	for _, service := range []string{"kubelet", "containerd"} {
		for _, name := range []string{"HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY"} {
			own, common, lower := environment.Get(service), environment.Get("default"), strings.ToLower(name)
			all.Ensure(nowhere, service).Put(name, cmp.Or(own.Get(name), common.Get(name), own.Get(lower), common.Get(lower)))
		}
		all.Get(service).Put("NO_PROXY", exceptions(all.Get(service, "NO_PROXY")))
		if value.Equal(all.Get(service, "HTTP_PROXY"), all.Get(service, "HTTPS_PROXY")) {
			all.Get(service).Delete("HTTP_PROXY") // Bottlerocket has only the one.
		}
	}
	for _, service := range []string{"kubelet", "containerd", "default"} {
		for name := range environment.Get(service).Fields() {
			if strings.HasSuffix(strings.ToLower(name), "_proxy") {
				environment.Get(service).Delete(name)
			}
		}
	}
	return all
}

// exceptions sorts the entries of NO_PROXY, less loopback, which Go programs never proxy, and the metadata's IPv6 address.
func exceptions(list *value.Value) *value.Value {
	if list == nil || list.Opaque() {
		return list
	}
	entries := slices.DeleteFunc(strings.Split(text.WithoutRuns(list.Str()), ","), func(entry string) bool {
		return slices.Contains([]string{"", "localhost", "127.0.0.1", "::1", "fd00:ec2::254"}, entry)
	})
	slices.Sort(entries)
	return value.NewString(text.At(rules.Written(list), strings.Join(slices.Compact(entries), ",")))
}

// cloudConfig holds the keys that show nowhere else. Their modules run in cloud-init's order, whatever the file's.
func cloudConfig(kept []*purpose.Statement) *value.Value {
	keys := value.NewMap(nowhere)
	for _, s := range kept {
		switch {
		case s.Entry == nil, s.Key == "packages", s.Key == "write_files":
		case !s.IsItem():
			keys.Put(s.Key, s.Entry)
		default:
			keys.Put(s.Key, cmp.Or(keys.Get(s.Key), value.NewList(s.Entry.Origin)).Append(s.Entry))
		}
	}
	return keys
}

func joins(n *node.Node) *value.Value {
	if n.Verdict() == node.Undecided {
		return value.NewUnknown(nowhere, "unknown")
	}
	return value.Of(nowhere, string(n.Verdict()))
}

// set makes a map of a list in which order means nothing.
func set(items []*value.Value) *value.Value {
	m := value.NewMap(nowhere)
	for _, item := range items {
		m.Put(item.Str(), item)
	}
	return m
}

// ownFlags holds the flags that have no field, and so show nowhere else.
func ownFlags(n *node.Node) *value.Value {
	flags := value.NewMap(nowhere)
	for _, flag := range kubelet.ParseFlags(n.Kubelet.Flags) {
		switch {
		case flag.Field != nil || flag.Name == "node-labels" || flag.Name == "config":
		case flag.Name == "":
			flags.Put(flag.Words[0].String(), value.NewString(flag.Words[0]))
		default:
			flags.Put("--"+flag.Name, value.NewString(text.At(flag.Words[0].OriginAt(0), flag.Text.String())))
		}
	}
	return flags
}

func allocatable(n *node.Node) *value.Value {
	machine, known := instance.Lookup(n.Target.InstanceType)
	if !known {
		return nil // Only the pod limit could be told, and that shows as kubelet's.
	}
	room := kubelet.Allocatable(n.Kubelet, machine)
	amounts := map[string]string{"cpu": room.CPU, "approximateMemory": room.ApproximateMemory, "pods": strconv.Itoa(room.Pods)}
	for key, amount := range amounts {
		if amount == "" || amount == "0" {
			amounts[key] = text.Hole(nowhere, "unknown").String()
		}
	}
	return value.Of(nowhere, amounts)
}

// files maps a path to a file's content and mode. A file that only fed the bootstrap is left out.
func files(n *node.Node, declared *value.Value, statements, kept []*purpose.Statement) *value.Value {
	all := value.NewMap(nowhere)
	put := func(path string, content text.Text, mode string, at text.Origin) {
		file := all.Ensure(at, path).Put("content", value.NewString(text.At(at, content.String())))
		if mode != "" && mode != "0644" {
			file.Put("mode", value.Of(at, mode))
		}
	}
	for _, file := range declared.Get("files").Items() {
		path := file.Get("path").Str()
		put(path, file.Get("content").Text(), node.ModeOf(file), cmp.Or(file.Get("content"), file).Where())
		if file.Get("content") == nil {
			all.Get(path).Delete("content")
		}
		for _, key := range []string{"secret", "source", "sha256", "owner"} {
			all.Get(path).Put(key, file.Get(key))
		}
	}
	for _, unit := range declared.Get("units").Items() {
		path := "/etc/systemd/system/" + unit.Get("name").Str()
		if content := unit.Get("content"); content != nil {
			put(path, content.Text(), "", content.Where())
		}
		all.PutAt(unit.Where(), value.Path{path, "enabled"}, unit.Get("enable"))
		for _, dropIn := range unit.Get("dropIns").Items() {
			put(path+".d/"+dropIn.Get("name").Str(), dropIn.Get("content").Text(), "", dropIn.Get("content").Where())
		}
	}
	for _, trust := range declared.Get("trust").Items() {
		put("trust "+trust.Get("name").Str(), trust.Get("content").Text(), "", trust.Get("content").Where())
	}
	feeding := map[string]bool{}
	for _, s := range statements {
		for _, path := range s.Subjects(node.Writes) {
			feeding[path] = true
		}
	}
	for _, s := range kept {
		for _, path := range s.Subjects(node.Writes) {
			delete(feeding, path)
		}
	}
	for _, file := range n.Files {
		if !feeding[file.Path] && !distro.For(n.Target.OS).Configures(n, file.Path) {
			put(file.Path, file.Content, file.Mode, file.Origin)
		}
	}
	return all
}

// scripts lists the statements that do work, by their side of kubelet's start. Those that prepare for them are
// apart, each once, since a script that is split in two repeats them.
func scripts(kept []*purpose.Statement) *value.Value {
	var before, after, preparing []*value.Value
	for _, s := range kept {
		source := value.NewString(s.Rest.ReplaceAll("\r\n", "\n").TrimSpace())
		switch {
		case s.Script == nil && s.Entry != nil:
			// These show as packages, files and cloudConfig.
		case s.Role == purpose.Prepares:
			preparing = append(preparing, source)
		case s.After():
			after = append(after, source)
		default:
			before = append(before, source)
		}
	}
	slices.SortStableFunc(preparing, func(a, b *value.Value) int { return strings.Compare(a.Str(), b.Str()) })
	return value.NewMap(nowhere).Put("beforeKubelet", value.NewList(nowhere, before...)).
		Put("afterKubelet", value.NewList(nowhere, after...)).
		Put("preparing", value.NewList(nowhere, slices.CompactFunc(preparing, value.Equal)...))
}
