package migrate

import (
	"cmp"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/distro"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/program/kubelet"
	"github.com/nodeboot/nodeboot/internal/purpose"
	"github.com/nodeboot/nodeboot/internal/rules"
	"github.com/nodeboot/nodeboot/internal/specfile"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
)

// adopt makes fields of the settings that the user wrote.
func (m *migration) adopt() {
	m.fields = header(m.to)
	adopted := distro.For(m.from.Target.OS).Adopt(m.from)
	for _, remark := range adopted.Remarks {
		if e := m.other(remark.At, remark.Subject); remark.Obsolete {
			e.note("%s", remark.Message)
		} else {
			e.flag("%s", remark.Message)
		}
	}
	var unlogged *value.Log
	unlogged.Merge(m.fields, m.from.Declared, nil, value.NullStays, value.Cause{})
	unlogged.Merge(m.fields, adopted.Fields, nil, value.NullStays, value.Cause{})
	if !adopted.Whole {
		computes := !m.sameOS() && m.flagsAreComputed(adopted.Settled)
		m.computed = computes && m.takesHooks() && (len(m.calls) > 0 || m.standInForBootstrap())
		if m.computed {
			m.comments["hooks"] = append(m.comments["hooks"],
				"The flags that a hook writes to /etc/eks/nodeadm.d outrank the labels, taints and kubelet fields.")
		} else if computes && m.from.Kubelet.Partial && len(m.calls) > 0 {
			m.other(m.calls[0].At, "a part of kubelet's flags").leaveOut("%s", m.workedOut())
		}
		m.adoptScheduling()
		m.adoptKubelet()
		m.adoptHost(adopted.Environment)
		for _, field := range adopted.Settled {
			if path := configPath.To(field...); m.fields.Get(path...) != nil {
				m.remove(path)
			}
		}
		m.standInForConfig()
		m.adoptDeletions()
		m.adoptSiblings()
		m.preferFlags()
	}
	m.adoptCluster()
	m.shortenTimeouts()
	m.dropUnknown(m.fields, nil)
}

// isOwn reports whether a setting is the user's, and does not stay in a statement that works on the target as it is.
func (m *migration) isOwn(v *value.Value) bool {
	at := rules.Written(v)
	if !at.IsUser() {
		return false
	}
	s := m.statementAt(at)
	return !m.sameOS() || s == nil || s.Role != purpose.Works && !m.keepsConfiguring()
}

// keepsConfiguring reports whether statements that write configuration are kept, since they work on the target
// and part of what they write is not known.
func (m *migration) keepsConfiguring() bool {
	return m.sameOS() && (m.from.Kubelet.Partial || slices.ContainsFunc(m.statements, func(s *statement) bool {
		return s.WritesConfig && slices.ContainsFunc(s.closure(), asks)
	}))
}

// asks reports whether a statement takes a value from outside the user data.
func asks(s *purpose.Statement) bool {
	setByWork := func(need *purpose.Statement) bool {
		return need.Role == purpose.Works && len(need.VariablesSet) > 0
	}
	return s.Does(node.Asks) || s.Does(node.AsksWithoutToken) || slices.ContainsFunc(s.Needs, setByWork) ||
		strings.Contains(s.Source.String(), "$(") && s.Role == purpose.Prepares
}

// flagsAreComputed reports whether the user gives kubelet flags that no field can stand for.
func (m *migration) flagsAreComputed(settled []value.Path) bool {
	for _, flag := range kubelet.ParseFlags(m.from.Kubelet.Flags) {
		whole := text.Concat(flag.Words...)
		switch {
		case whole.Known() || !whole.Origin().IsUser() || slices.Contains(imageFlags, flag.Name):
		case slices.ContainsFunc(settled, func(field value.Path) bool { return slices.Equal(field, flag.Field) }):
		case flag.Name == "max-pods" && m.fields.Get("maxPods") != nil:
		case flag.Name == "node-labels" && flag.Value.Kind() == value.Map && m.labelsAreFields(flag.Value):
		default:
			return true
		}
	}
	// What the branches of a script disagree on is in no flag.
	options := m.from.Settings.Get("options", "kubelet-extra-args")
	return len(m.calls) > 0 && (m.from.Kubelet.Partial && !knownButForMetadata(options.Str()) ||
		!m.labelsAreFields(m.from.Kubelet.Labels) || !m.from.Kubelet.Taints.Known())
}

func knownButForMetadata(flags string) bool {
	return !slices.ContainsFunc(strings.FieldsFunc(flags, func(r rune) bool { return strings.ContainsRune(`=, "`, r) }),
		func(word string) bool {
			_, isMetadata := text.MetadataPath(word)
			return text.HasHole(word) && !isMetadata
		})
}

func (m *migration) labelsAreFields(labels *value.Value) bool {
	for key, label := range labels.Fields() {
		if _, isMetadata := text.MetadataPath(label.Str()); text.HasHole(key) || !label.Known() && !isMetadata {
			return false
		}
	}
	return true
}

func (m *migration) adoptScheduling() {
	for key, label := range m.from.Kubelet.Labels.Sorted() {
		path, isMetadata := text.MetadataPath(label.Str())
		switch {
		case m.fields.Get("labels", key) != nil || !m.isOwn(label):
		case isMetadata:
			m.put(value.Of(label.Where(), map[string]string{"metadata": path}), "labels", key)
		case !m.computed || label.Known() && !text.HasHole(key):
			m.put(label, "labels", key)
		}
	}
	taints := value.NewList(text.Origin{})
	for _, taint := range m.from.Kubelet.Taints.Items() {
		if m.isOwn(taint) && (taint.Known() || !m.computed) {
			taints.Append(taint).Origin = taints.Origin.Or(taint.Origin)
		}
	}
	if taints.Len() > 0 {
		m.put(taints, "taints")
	}
}

// notSettings are the fields of kubelet's file that a spec says in another way, or that the node fills in.
var notSettings = []string{"kind", "apiVersion", "providerID", "registerWithTaints"}

func (m *migration) adoptKubelet() {
	fromFlags := map[string]bool{}
	own := value.NewList(text.Origin{})
	for _, flag := range kubelet.ParseFlags(m.from.Kubelet.Flags) {
		word := value.NewString(text.Join(flag.Words, "="))
		switch {
		case !m.isOwn(word):
		case flag.Field != nil:
			fromFlags[flag.Field[0]], m.asFlags[configPath.To(flag.Field...).String()] = true, word
		case !m.sameOS() && slices.Contains(imageFlags, flag.Name):
			m.other(word.Origin, "--"+flag.Name).note("the image sets it itself")
		case slices.Contains(foldedFlags, flag.Name) || m.computed && !word.Known():
		default:
			own.Append(word).Origin = own.Origin.Or(word.Origin)
		}
	}
	copied := m.copiedDefaults()
	for path, leaf := range m.from.Kubelet.Config.Leaves(nil) {
		switch {
		case copied[path.Pointer()]:
		case len(path) == 0 || slices.Contains(notSettings, path[0]) || !m.isOwn(leaf) || leaf.Kind() == value.Map:
		case m.fields.Get("maxPods") != nil && followsMaxPods(path, leaf, m.fields.Get("maxPods")):
		case leaf.Known() || !m.computed || !fromFlags[path[0]]:
			m.put(leaf, configPath.To(path...)...)
		}
	}
	if own.Len() > 0 {
		m.put(own, "kubelet", "flags")
	}
}

// foldedFlags have their whole effect in the node's labels and configuration.
var foldedFlags = []string{"node-labels", "config", "config-dir"}

// imageFlags tie kubelet to its image, so another image's values would break it.
var imageFlags = []string{"cloud-provider", "container-runtime", "pod-infra-container-image"}

// followsMaxPods reports whether a kubelet setting is only the result of a computed pod limit.
func followsMaxPods(path value.Path, leaf, maxPods *value.Value) bool {
	sameSource := leaf.Origin == maxPods.Origin || leaf.Origin == maxPods.Get("expression").Text().Origin()
	return path.String() == "maxPods" && (sameSource || !leaf.Known()) || path.String() == "kubeReserved.memory" && sameSource
}

// namePlaceholder stands where the input does not say which cluster it joins.
const namePlaceholder = "my-cluster"

func (m *migration) adoptCluster() {
	declared := m.fields.Delete("cluster")
	if !m.to.NeedsBootstrap() {
		return
	}
	from := m.from.Cluster
	known := func(key string) bool { return from.Get(key).Str() != "" && isKnown(from.Get(key)) }
	cluster := m.fields.Ensure(from.Get("name").Where(), "cluster")
	if known("name") {
		cluster.Put("name", from.Get("name"))
	} else {
		cluster.Put("name", value.Of(text.Origin{}, namePlaceholder))
		subject := "cluster.name"
		if name := from.Get("name").Str(); name != "" {
			subject += ": " + name
		}
		m.other(from.Get("name").Where(), subject).
			leaveOut("the cluster's name is not in the input; write it in place of %s", namePlaceholder)
	}
	lacking := slices.DeleteFunc(specfile.NeededDetails(m.to.OS), known)
	discovers := len(lacking) > 0 && m.takes("cluster.discover")
	for _, key := range []string{"endpoint", "certificateAuthority", "serviceCIDR", "outpostID"} {
		if known(key) && (!discovers || key == "outpostID") {
			cluster.Put(key, from.Get(key))
		}
	}
	if dns := m.fields.Get("kubelet", "config", "clusterDNS"); dns.Len() > 0 && dns.Known() {
		cluster.Put("dns", m.remove(value.Path{"kubelet", "config", "clusterDNS"}))
	} else {
		cluster.Put("dns", declared.Get("dns"))
	}
	switch {
	case discovers && declared.Get("discover") != nil:
		cluster.Put("discover", declared.Get("discover"))
	case discovers:
		cluster.Put("discover", value.NewMap(cluster.Origin))
		m.advise("cluster", "The input does not give the cluster's %s, so the node looks the cluster up at boot. Its IAM "+
			"role needs eks:DescribeCluster. To fix the details in the user data instead, render with --resolve.",
			listed(lacking, "or"))
	case len(lacking) > 0:
		m.advise("cluster", "The input does not give the cluster's %s, and a spec for %s cannot look the cluster up at boot. "+
			"Complete it, or render with --resolve or --cluster-file.", listed(lacking, "or"), m.to.OS)
	}
}

func listed(names []string, conjunction string) string {
	last := len(names) - 1
	if last == 0 {
		return names[0]
	}
	return strings.Join(names[:last], ", ") + " " + conjunction + " " + names[last]
}

// adoptHost makes fields of what scripts set up where the field does more than the script could on the target.
// Joining is the environment of the bootstrap call.
func (m *migration) adoptHost(joining *value.Value) {
	if disks := m.from.LocalDisks; disks.Str() != "" && m.isOwn(disks) {
		m.put(disks, "localDisks")
	}
	if !m.sameOS() && m.fields.Get("proxy") == nil {
		m.adoptProxy(joining)
	}
	if m.takesHooks() || !m.takes("sysctls") {
		return
	}
	for name, setting := range m.from.Sysctls.Sorted() {
		m.put(setting, "sysctls", name)
	}
}

// alwaysDirect are the entries that the proxy field adds by itself.
var alwaysDirect = []string{"localhost", "127.0.0.1", "169.254.169.254"}

// adoptProxy sets the proxy field where kubelet and containerd share a proxy, or the bootstrap went through one. The
// target calls EC2 before any hook can set one up.
func (m *migration) adoptProxy(joining *value.Value) {
	of := func(service string) []*value.Value {
		return []*value.Value{m.from.Environment.Get(service), m.from.Environment.Get("default")}
	}
	scopes := of("kubelet")
	url := variable(scopes, "https_proxy")
	shared := url != nil && value.Equal(url, variable(of("containerd"), "https_proxy"))
	if !shared {
		scopes = []*value.Value{joining}
		url = variable(scopes, "https_proxy")
	}
	if url.Str() == "" || !url.Known() {
		return
	}
	if !strings.Contains(url.Str(), "://") {
		url = value.NewString(text.Concat(text.Plain("http://"), url.Text()))
	}
	m.put(url, "proxy", "url")
	for _, entry := range variable(scopes, "no_proxy").Text().Split(",") {
		if entry = entry.TrimSpace(); !entry.Known() {
			m.other(entry.Origin(), "").flag("no_proxy has an entry that is worked out at boot; write it into proxy.noProxy")
		} else if entry.Len() > 0 && !slices.Contains(alwaysDirect, entry.String()) {
			appendTo(m.fields, value.NewString(entry), "proxy", "noProxy")
		}
	}
	if !shared {
		m.other(url.Text().From(url.Text().Len()-1).Origin(), "").flag("the bootstrap needed this proxy, so it is the " +
			"spec's. That covers kubelet and containerd too; add what they have to reach directly to proxy.noProxy")
	} else if m.takesHooks() {
		m.advise("proxy", "nodeadm calls EC2 before any hook runs, so the proxy is a field too. It covers containerd, kubelet, "+
			"the package manager and hooks, so the commands that set those up can go.")
	}
}

// variable looks a proxy variable up in either letter case.
func variable(scopes []*value.Value, name string) *value.Value {
	for _, scope := range scopes {
		if v := cmp.Or(scope.Get(strings.ToUpper(name)), scope.Get(name)); v != nil {
			return v
		}
	}
	return nil
}
