package eksctl

import (
	_ "embed"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/userdata"
	"github.com/nodeboot/nodeboot/internal/value"
	"github.com/nodeboot/nodeboot/target"
)

const helperPath = "/var/lib/cloud/scripts/eksctl/bootstrap.helper.sh"

//go:embed scripts/helper.sh
var helperScript string

// helperVariables assigns what eksctl gives an override beside the helper script's own.
const helperVariables = "CLUSTER_NAME= API_SERVER_URL= B64_CLUSTER_CA= CLUSTER_DNS= NODE_TAINTS= MAX_PODS= CONTAINER_RUNTIME= " +
	"INSTANCE_ID= INSTANCE_LIFECYCLE="

func nodeConfig(spec map[string]any) userdata.Part {
	return userdata.Part{Type: userdata.NodeConfig, Content: value.EncodeYAML(value.Of(text.Program(name), map[string]any{
		"apiVersion": "node.eks.aws/v1alpha1", "kind": "NodeConfig", "spec": spec,
	}))}
}

// al2023 gives the scripts, and then NodeConfigs for the cluster, the pod limit and the override.
func (g *group) al2023() text.Text {
	parts := bashParts(g.commands())
	config := g.extraConfig()
	if dns := config.Delete("clusterDNS"); dns != nil && dns.Get("0").Str() != g.clusterDNS().String() {
		g.lose(dns, extraConfig+".clusterDNS", "eksctl overwrites it on AL2023", "set clusterDNS on the node group")
	}
	if g.Target.NeedsBootstrap() {
		flags := []text.Text{text.Concat(own("--node-labels="), g.labelList())}
		if len(g.taints) > 0 {
			flags = append(flags, text.Concat(own("--register-with-taints="), g.taintList()))
		}
		parts = append(parts, nodeConfig(map[string]any{
			"cluster": map[string]any{
				"name": g.clusterName(), "apiServerEndpoint": lookedUp("endpoint"),
				"certificateAuthority": lookedUp("CA"), "cidr": lookedUp("service CIDR"),
			},
			"kubelet": map[string]any{
				"flags":  flags,
				"config": config.Put("clusterDNS", value.Of(text.Program(name), []text.Text{g.clusterDNS()})),
			},
		}))
	}
	if limit := g.podLimit(); limit != nil {
		if earlier := config.Get("maxPods"); !value.Equal(earlier, limit) {
			g.lose(earlier, extraConfig+".maxPods", maxPods+" comes later and sets it", "keep one of the two")
		}
		parts = append(parts, nodeConfig(map[string]any{"kubelet": map[string]any{"config": map[string]any{"maxPods": limit}}}))
	}
	g.nodeConfig = g.overrideConfig()
	if g.nodeConfig.Len() > 0 {
		parts = append(parts, userdata.Part{Type: userdata.NodeConfig, Content: g.nodeConfig})
	}
	return userdata.Multipart(parts)
}

func (g *group) extraConfig() *value.Value {
	if config := g.fields.Get(extraConfig); config.Kind() == value.Map {
		return config.Clone()
	}
	return value.NewMap(text.Program(name))
}

// overrideConfig gives the NodeConfig that eksctl makes of an override on AL2023.
func (g *group) overrideConfig() text.Text {
	written := g.fields.Get(override)
	if !written.IsSet() {
		return text.Text{}
	}
	stream, err := value.ParseYAML(written.Text(), value.YAML11)
	first := stream.First()
	isOneMap := first.Kind() == value.Map && err == nil && len(stream.Docs) == 1
	isScript, isBrokenConfig := strings.HasPrefix(written.Str(), "#!"), err != nil && strings.Contains(written.Str(), "NodeConfig")
	switch respelt := respell(first); {
	case isOneMap && !respelt || first.Opaque():
		return written.Text()
	case first.Kind() == value.Map && !isScript && first.Get("MIME-Version") == nil:
		if i := slices.IndexFunc(stream.Docs[1:], (*value.Value).IsSet); i >= 0 {
			g.lose(stream.Docs[1+i], "document", "eksctl reads only the first of "+override, "merge it into the first")
		}
		return value.EncodeYAML(first)
	case isBrokenConfig && !written.Known():
		return written.Text()
	case isBrokenConfig && !isScript:
		g.refuseAt(value.Syntax(err).At, "%s, which is not YAML: %v", override, err).
			Fixf("give one NodeConfig, without MIME around it")
		g.fields.Delete(override)
	default:
		g.refuse(override, "on AL2023 unless it is one NodeConfig", "write a NodeConfig here, and move commands to "+preCommands+
			"; eksctl joins the node by itself")
	}
	return text.Text{}
}

// managedAL2 gives each command as a part, with no #! added.
func (g *group) managedAL2() text.Text {
	scripts := g.commands()
	if command := g.fields.Get(override); command.IsSet() {
		scripts = append(scripts, command.Text())
	} else if limit := g.podLimit(); limit != nil {
		scripts = append(scripts, text.Concat(own("#!/bin/sh\n"+`sed -i 's/KUBELET_EXTRA_ARGS=$2/KUBELET_EXTRA_ARGS="$2 --max-pods=`),
			limit.Text(), own(`"/' /etc/eks/bootstrap.sh`+"\n")))
	}
	var parts []userdata.Part
	for _, script := range scripts {
		parts = append(parts, userdata.Part{Type: userdata.ShellScript, Content: script})
	}
	return userdata.Multipart(parts)
}

// cloudConfig gives the user data of AL2 and Ubuntu: files for the helper script, and one command after another.
// eksctl has runcmd give each to bash -c. Here each is a script, which boots alike and whose statements are steps.
func (g *group) cloudConfig() text.Text {
	by := text.Program(name)
	file := func(path string, content text.Text) any {
		// The entry starts as eksctl's own, since the user's settings in the content do not make it the user's file.
		return value.Of(by, map[string]any{"path": path, "permissions": "0755"}).Put("content", value.NewString(content))
	}
	commands := g.commands()
	if command := g.fields.Get(override); command.IsSet() {
		commands, g.overridden = append(commands, command.Text()), true
	} else if g.Target.NeedsBootstrap() {
		commands = append(commands, g.bootstrap())
	}
	document := value.Of(by, map[string]any{"write_files": []any{
		file("/etc/eksctl/kubelet.env", g.environment()),
		file("/etc/eksctl/kubelet-extra.json", value.EncodeJSON(g.extraConfig(), "")),
		file(helperPath, own(helperScript)),
	}})
	files := userdata.Part{Type: userdata.CloudConfig, Content: text.Concat(own("#cloud-config\n"), value.EncodeYAML(document))}
	return userdata.Gzip(userdata.Multipart(append([]userdata.Part{files}, bashParts(commands)...)))
}

const bash = "#!/bin/bash\n"

// inBash gives a command as a script that bash runs, whatever its own first line says.
func inBash(command text.Text) text.Text {
	if strings.HasPrefix(command.String(), bash) {
		return command
	}
	return text.Concat(own(bash), command)
}

func bashParts(commands []text.Text) []userdata.Part {
	var parts []userdata.Part
	for _, command := range commands {
		parts = append(parts, userdata.Part{Type: userdata.ShellScript, Content: inBash(command)})
	}
	return parts
}

func (g *group) environment() text.Text {
	by, runtime := text.Program(name), own("containerd")
	if given := g.fields.Get("containerRuntime"); given.IsSet() {
		runtime = given.Text()
	}
	var b text.Builder
	set := func(variable string, content text.Text) {
		b.Add(own(variable+"='"), content.ReplaceAll("'", `'\''`), own("'\n"))
	}
	set("CLUSTER_NAME", g.clusterName())
	set("API_SERVER_URL", lookedUp("endpoint"))
	set("B64_CLUSTER_CA", lookedUp("CA"))
	set("CLUSTER_DNS", g.clusterDNS())
	set("NODE_LABELS", g.labelList())
	set("NODE_TAINTS", g.taintList())
	set("MAX_PODS", g.podLimit().Text())
	set("CONTAINER_RUNTIME", runtime)
	set("INSTANCE_ID", text.MetadataHole(by, "instance-id"))
	set("INSTANCE_LIFECYCLE", text.MetadataHole(by, "instance-life-cycle"))
	return b.Text()
}

// bootstrap does what eksctl's own script does: it joins the node, and only then merges kubeletExtraConfig.
func (g *group) bootstrap() text.Text {
	script := ". " + helperPath + "\n" +
		`/etc/eks/bootstrap.sh "$CLUSTER_NAME" --dns-cluster-ip "$CLUSTER_DNS" --kubelet-extra-args "$KUBELET_EXTRA_ARGS"`
	restart := "snap restart kubelet-eks"
	if g.os == target.AL2 {
		script += ` --apiserver-endpoint "$API_SERVER_URL" --b64-cluster-ca "$B64_CLUSTER_CA"` +
			` --container-runtime "$CONTAINER_RUNTIME"`
		restart = "systemctl restart kubelet"
	}
	if g.extraConfig().Len() > 0 {
		script += "\n" + `jq -s '.[0] * .[1]' "$KUBELET_CONFIG" "$KUBELET_EXTRA_CONFIG" > "$TMP_KUBE_CONF"` + "\n" +
			`mv "$TMP_KUBE_CONF" "$KUBELET_CONFIG"` + "\n" + restart
	}
	return own(script + "\n")
}

// notPassedOn logs the group's settings as lost to the override. Those that the node has all the same are not reported.
func (g *group) notPassedOn(n *node.Node) {
	if n.Verdict() != node.Joins || n.Kubelet.Partial {
		return
	}
	by := g.fields.Get(override).Where()
	lose := func(path value.Path, setting, final *value.Value, fix string) {
		if setting.Known() && (final.Known() || final.Kind() != value.List && !final.Origin.IsUser()) {
			n.Losses.Replace(path, setting, nil, by,
				value.Cause{Why: override + " replaces eksctl's script", Rule: value.Overridden, Fix: fix})
		}
	}
	passOn := "source " + helperPath + `, and pass --kubelet-extra-args "$KUBELET_EXTRA_ARGS"`
	passDNS := "source " + helperPath + `, and pass --dns-cluster-ip "$CLUSTER_DNS"`
	if g.os == target.Windows {
		passOn, passDNS = `pass -KubeletExtraArgs "$KubeletExtraArgs"`, `pass -DNSClusterIP "$DNSClusterIP"`
	}
	config, path := n.Kubelet.Config, value.Path{"kubelet", "config"}
	for below, setting := range g.fields.Get(extraConfig).Leaves(nil) {
		lose(path.To(below...), setting, config.Get(below...),
			"merge /etc/eksctl/kubelet-extra.json into kubelet's file in the override")
	}
	lose(path.To("maxPods"), g.podLimit(), nil, passOn)
	if dns := g.fields.Get("clusterDNS"); dns.Str() != "" {
		lose(path.To("clusterDNS"), value.NewList(dns.Origin, dns), nil, passDNS)
	}
	if g.managed {
		return
	}
	const groupLabel = "alpha.eksctl.io/nodegroup-name"
	if labels := n.Kubelet.Labels; labels.Get(groupLabel) == nil && !labels.HasUnknownKey() && g.fields.Get("labels").Len() == 0 {
		n.Losses.Drop(value.Path{"labels", groupLabel}, value.Of(by, g.fields.Get("name").Str()), value.Cause{
			Why: override + " does not pass it on, and eksctl waits for nodes that have it", Rule: value.Overridden, Fix: passOn,
		})
	}
	for key, label := range g.labels.Fields() {
		lose(value.Path{"labels", key}, label, n.Kubelet.Labels.Get(key), passOn)
	}
	for _, taint := range g.taints {
		lose(value.Path{"taints"}, value.NewList(taint.Key.Origin(), value.NewString(taint.Text())), n.Kubelet.Taints, passOn)
	}
}
