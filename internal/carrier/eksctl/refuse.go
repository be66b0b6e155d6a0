package eksctl

import (
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/carrier"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
	"github.com/nodeboot/nodeboot/target"
)

const (
	lastAL2    target.Version = 32
	lastDocker target.Version = 23
)

// isFamily takes the families that eksctl has, in any letter case, and later releases of Ubuntu and Windows.
var isFamily = lazyregexp.Whole(`(?i)AmazonLinux2(023)?|Bottlerocket(Fips)?|Ubuntu(Pro)?[23]\d04|` +
	`WindowsServer20(19|2[2-9])(Core|Full)Container`)

// refuseAt reports what eksctl refuses. The format goes on from "eksctl refuses".
func (g *group) refuseAt(at text.Origin, format string, args ...any) *finding.Finding {
	return carrier.Refuse(&g.Findings, name, at, format, args...)
}

// refuse reports a field that eksctl refuses, if it is set, and takes it out.
func (g *group) refuse(key, why, fix string, edits ...finding.Edit) {
	if g.fields.Get(key).IsSet() {
		g.refuseAt(g.fields.Delete(key).Where(), "%s %s", key, why).Fixf("%s", fix).Editing(edits...)
	}
}

// lose reports a setting that eksctl ignores without a message.
func (g *group) lose(setting *value.Value, what, why, fix string) {
	if setting.IsSet() {
		g.Dropped = append(g.Dropped, carrier.Drop(name, what, setting, why, fix))
	}
}

func (g *group) checkFields() {
	g.checkKeys()
	g.checkItems()
	if limit, _ := g.fields.Get(maxPods).Int(); limit < 0 {
		g.refuse(maxPods, "below 0", "give the most pods that a node may run")
	}
	if g.managed {
		g.refuse(extraConfig, "in managedNodeGroups",
			"on AL2023, put the settings in a NodeConfig under "+override+"; or use nodeGroups")
		g.refuse("clusterDNS", "in managedNodeGroups", "on AL2023, set it in a NodeConfig under "+override+"; or use nodeGroups")
		g.refuse("containerRuntime", "in managedNodeGroups", "remove it")
	}
	for key := range strings.FieldsSeq("kind apiVersion address clusterDomain authentication authorization serverTLSBootstrap") {
		if field := g.fields.Get(extraConfig).Delete(key); field != nil {
			g.refuseAt(field.Where(), "%s in %s", key, extraConfig).Fixf("remove it")
		}
	}
}

func (g *group) checkCombinations() {
	family := g.fields.Get("amiFamily")
	if family.Str() != "" && family.Known() && !isFamily(family.Str()) {
		g.refuse("amiFamily", family.String(),
			"use AmazonLinux2023, Bottlerocket, Ubuntu2404, WindowsServer2022CoreContainer or the like")
	}
	if g.managed && g.fields.Get("launchTemplate").IsSet() {
		g.checkTemplate()
		return
	}
	g.checkAMI(family)
	switch g.os {
	case target.Bottlerocket:
		g.refuse(extraConfig, "on Bottlerocket", "set bottlerocket.settings.kubernetes")
		g.refuse(preCommands, "on Bottlerocket", "use a bootstrap container in bottlerocket.settings")
		g.refuse(override, "on Bottlerocket", "set bottlerocket.settings")
	case target.Windows:
		g.refuse(extraConfig, "on Windows", "pass flags with -KubeletExtraArgs in "+override)
	case target.AL2, target.Ubuntu:
		g.requireOverride(family)
	}
	if g.os != target.Bottlerocket && g.os != "" {
		if g.managed {
			g.lose(g.fields.Delete("bottlerocket"), "bottlerocket", "eksctl ignores it on another family",
				"set amiFamily: Bottlerocket, or remove it")
		}
		g.refuse("bottlerocket", "on another family", "set amiFamily: Bottlerocket, or remove it")
	}
	if g.managed {
		g.checkManaged()
	} else if runtime := g.fields.Get("containerRuntime"); g.fields.Get(override).IsSet() {
		g.refuse("containerRuntime", "together with "+override, "remove it")
	} else if runtime.Str() != "containerd" && runtime.Known() && (g.Target.Kubernetes > lastDocker || g.os == target.AL2023) {
		g.refuse("containerRuntime", runtime.Str()+", since the image has only containerd", "remove it")
	}
}

func (g *group) checkAMI(family *value.Value) {
	ami := g.fields.Get("ami")
	switch {
	case ami.Str() == "":
	case g.managed && !g.customAMI():
		g.refuse("ami", ami.Str()+" for a managed group", "remove it, or give an AMI ID")
	case ami.Str() == "static":
		g.refuse("ami", ami.Str(), "remove it, or give auto, auto-ssm or an AMI ID")
	case family.Str() == "":
		g.refuseAt(ami.Where(), "ami without amiFamily").Fixf("add the image's amiFamily")
		if g.customAMI() {
			g.os, g.Target.OS = "", ""
		}
	case g.customAMI() && g.os == target.AL2 && !g.managed && g.clusterVersion() > lastAL2:
		g.refuseAt(family.Where(), "%s in nodeGroups after Kubernetes %s, even with ami", family, lastAL2).
			Fixf("move to AmazonLinux2023, or to managedNodeGroups")
	}
}

// requireOverride is for AL2 and Ubuntu, where any ami needs one, even auto.
func (g *group) requireOverride(family *value.Value) {
	ami := g.fields.Get("ami")
	if ami.Str() == "" || g.fields.Get(override).IsSet() {
		return
	}
	f := g.refuseAt(ami.Where(), "an AMI of %s without %s", family, override)
	switch {
	case !g.customAMI():
		f.Fixf("remove ami: eksctl finds the image by itself")
		return
	case g.managed && g.os == target.AL2: // Such a group gets no helper script.
		f.Fixf("add one that calls /etc/eks/bootstrap.sh with the cluster's name")
	default:
		f.Fixf("add one that sources %s and calls /etc/eks/bootstrap.sh", helperPath)
	}
	g.Target.Bootstrap = target.ByAMI // No second finding, for the missing bootstrap.
}

func (g *group) checkManaged() {
	switch {
	case g.os == target.Windows:
		g.refuse("ami", "for a managed Windows group", "use nodeGroups")
		g.Target.Launch = target.Managed
		g.refuse(override, "for a managed Windows group", "use "+preCommands+", or nodeGroups")
		g.lose(g.podLimit(), maxPods, "eksctl ignores it for a managed Windows group", "remove it, or use nodeGroups")
	case g.customAMI():
		if g.podLimit() != nil {
			g.refuse(maxPods, "for a managed group with ami", "set the limit in "+override)
		}
		g.refuse("releaseVersion", "together with ami", "remove it")
	case g.os != target.AL2023 && g.os != "":
		g.refuse(override, "for a managed group without ami, except on AL2023", "name an AMI, or use "+preCommands)
	}
}

func (g *group) checkTemplate() {
	for _, key := range []string{
		preCommands, override, maxPods, "ami", "instanceType", "volumeSize", "instanceName", "instancePrefix", "placement",
	} {
		if field := g.fields.Get(key); field.Len() > 0 || !slices.Contains([]string{"", "0"}, field.Str()) {
			g.refuse(key, "together with launchTemplate", "move it into the launch template")
		}
	}
	for _, path := range []value.Path{{"ssh", "allow"}, {"ssh", "enableSsm"}, {"securityGroups", "attachIDs"}, {"disablePodIMDS"}} {
		if field := g.fields.Get(path...); field.IsTrue() || field.Len() > 0 {
			g.refuseAt(field.Where(), "%s together with launchTemplate", path).
				Fixf("move it into the launch template")
		}
	}
	template := g.fields.Get("launchTemplate")
	requireString(template.Get("version"), "the launch template version", &g.Findings)
	if template.Kind() == value.Map && template.Get("id").Str() == "" {
		g.refuseAt(template.Where(), "launchTemplate without id").Fixf("add the template's ID")
	}
	if version := template.Get("version"); version.Known() &&
		(strings.Trim(version.Str(), "0123456789") != "" || version.Str() == "0") {
		g.refuseAt(version.Where(), "the launch template version %s", version).
			Fixf("give the version's number, or leave it out for the default version")
	}
}
