package al2

import (
	_ "embed"
	"slices"
	"strconv"
	"strings"

	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/instance"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/program/containerd"
	"github.com/nodeboot/nodeboot/internal/program/kubelet"
	"github.com/nodeboot/nodeboot/internal/program/shell"
	"github.com/nodeboot/nodeboot/internal/shipped"
	"github.com/nodeboot/nodeboot/internal/specfile"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/userdata"
	"github.com/nodeboot/nodeboot/internal/value"
	"github.com/nodeboot/nodeboot/target"
)

// What rendered user data puts on the node.
const (
	ownDir            = shipped.Dir
	patchPath         = ownDir + "/kubelet-config.json"
	mergeScriptPath   = ownDir + "/kubelet-config.sh"
	maxPodsScriptPath = ownDir + "/max-pods.sh"
	ownContainerdPath = ownDir + "/containerd.toml"
	overridesPath     = ownDir + "/bootstrap.env"
	mergeDropIn       = "60-nodeboot-config.conf"
)

var (
	//go:embed scripts/kubelet-config.sh
	mergeScript string
	//go:embed scripts/kubelet-config.conf
	mergeUnit string
	//go:embed scripts/max-pods.sh
	maxPodsScript string
)

// renderer writes the script that configures kubelet and containerd, and joins the node.
type renderer struct {
	doc    *specfile.Doc
	target target.Target
	found  *finding.List
	plan   *shipped.Plan
	script text.Builder
	// hasDir is set once the script has made ownDir.
	hasDir bool
}

// Render writes the user data for a spec.
func Render(doc *specfile.Doc, found *finding.List) text.Text {
	doc = shipped.WithSwapSettings(doc)
	t := doc.Target()
	r := &renderer{doc: doc, target: t, found: found, plan: shipped.NewPlan(doc, systemOf(t), found)}
	if t.Launch == target.Karpenter {
		r.refuseKarpentersSettings()
	}
	merges := r.writeKubeletConfig()
	switch {
	case t.NeedsBootstrap():
		r.writeCall()
		if merges && t.OS == target.Ubuntu {
			r.line(snapFallback)
		}
		if t.OS == target.Ubuntu {
			r.writeSnapDNS()
		}
	case t.Launch.Merges():
		r.writeOverrides()
	case merges:
		// The image may have started kubelet already.
		r.line("systemctl daemon-reload\nsystemctl try-restart " + kubeletUnitOf(t))
	}
	return r.envelope()
}

func (r *renderer) envelope() text.Text {
	var own []text.Text
	if r.target.NeedsBootstrap() {
		r.plan.Join(r.script.Text())
	} else if r.script.Len() > 0 {
		own = append(own, text.Concat(text.Plain("#!/bin/bash\nset -euo pipefail\n"), r.script.Text()))
	}
	var parts []userdata.Part
	for _, script := range append(r.plan.Scripts(), own...) {
		parts = append(parts, userdata.Part{Type: userdata.ShellScript, Content: script})
	}
	for _, part := range r.doc.Tree.Get("raw", "parts").Items() {
		parts = append(parts,
			userdata.Part{Type: part.Get("contentType").Str(), Content: part.Get("content").Text(), At: part.Origin})
	}
	if len(parts) == 1 && len(r.doc.Raw.Parts) == 0 && r.target.Launch == target.SelfManaged {
		return parts[0].Content
	}
	return userdata.Multipart(parts)
}

func (r *renderer) line(s string) { r.script.AddString(s + "\n") }

func (r *renderer) writeFile(path string, content text.Text) {
	if !r.hasDir {
		r.hasDir = true
		r.line("mkdir -p " + ownDir)
	}
	r.script.Add(shipped.WriteFile(path, content))
}

func (r *renderer) refuseKarpentersSettings() {
	refuse := func(at text.Origin, field string) {
		switch {
		case field == "registerWithTaints":
			r.found.Add(specfile.Unsupported, at, "Karpenter sets the node's taints").About(finding.Setting, field).
				Fixf("%s", karpenterOwns["taints"])
		case slices.Contains(karpenterKubelet, field):
			r.found.Add(specfile.Unsupported, at, "Karpenter passes %s to kubelet itself, and would not know of this value", field).
				About(finding.Setting, field).Fixf("set spec.kubelet.%s in the EC2NodeClass", field)
		}
	}
	for field, v := range r.doc.Tree.Get("kubelet", "config").Fields() {
		refuse(v.Where(), field)
	}
	for _, flag := range kubelet.ParseFlags(r.doc.Tree.Get("kubelet", "flags").Texts()) {
		if len(flag.Field) > 0 {
			refuse(flag.Words[0].Origin(), flag.Field[0])
		}
	}
}

// computesMaxPods reports whether the pod limit waits for the instance type.
func (r *renderer) computesMaxPods() bool { return r.doc.Tree.Get("maxPods").Kind() == value.Map }

// writeKubeletConfig installs the merge that kubelet's unit runs before each start, if there is anything to merge.
// An edit of the file would not do: bootstrap.sh overwrites parts of it, and then starts kubelet at once.
func (r *renderer) writeKubeletConfig() bool {
	patch := value.NewMap(r.doc.At("kubelet", "config"))
	if config := r.doc.Tree.Get("kubelet", "config"); config.Kind() == value.Map {
		patch = config.Clone()
	}
	reserved := patch.Get("kubeReserved")
	if pods := r.doc.MaxPods.Count; pods > 0 && (reserved == nil || reserved.Kind() == value.Map && reserved.Get("memory") == nil) {
		at := r.doc.At("maxPods")
		patch.Ensure(at, "kubeReserved").Put("memory", value.NewString(reservedMemory(at, pods)))
	}
	if patch.Len() == 0 && !r.computesMaxPods() {
		return false
	}
	r.line(makeDirs(r.target))
	r.hasDir = true
	r.script.Add(shipped.WriteJSON(patchPath, patch))
	r.writeFile(mergeScriptPath, text.Plain(mergeScript))
	r.writeFile(dropInsOf(r.target)+"/"+mergeDropIn, text.Plain(mergeUnit))
	if r.computesMaxPods() {
		r.writeFile(maxPodsScriptPath, text.Plain(maxPodsScript))
	}
	if r.target.OS == target.Ubuntu && r.target.NeedsBootstrap() {
		r.line("systemctl daemon-reload")
	}
	return true
}

func reservedMemory(at text.Origin, pods int) text.Text {
	return text.At(at, strconv.Itoa(instance.ReservedMemoryMiB(pods))+"Mi")
}

// snapFallback applies the merge after the call if the snap's unit did not: Canonical does not document its name.
const snapFallback = "if ! systemctl is-active --quiet " + snapUnit + "; then\n" +
	"  bash " + mergeScriptPath + "\n  snap restart " + snapName + "\nfi"

// patchCommand makes bootstrap.sh read the overrides once it has parsed its options.
const patchCommand = "sed -i '/^KUBELET_EXTRA_ARGS=/a . " + overridesPath + "' " + bootstrapPath

func dropInsOf(t target.Target) string { return unitDir + "/" + kubeletUnitOf(t) + ".service.d" }

func makeDirs(t target.Target) string { return "mkdir -p " + ownDir + " " + dropInsOf(t) }

// writeOverrides makes the launcher's own call end up with the spec's settings. Its options override the environment,
// so they go in a file that bootstrap.sh reads once it has parsed them.
func (r *renderer) writeOverrides() {
	var overrides text.Builder
	overrides.AddString(r.plan.LoadEnvironment())
	overrides.Add(r.podLimitLine())
	for _, s := range r.runtimeOptions() {
		overrides.Add(text.Plain(s.option.variable+"="), s.word, text.Plain("\n"))
	}
	if args := r.extraArgs(" "); args.Len() > 0 {
		overrides.Add(text.Plain(extraArgs.variable+"+="), args, text.Plain("\n"))
	}
	if overrides.Len() == 0 {
		return
	}
	r.writeFile(overridesPath, overrides.Text())
	r.line(patchCommand)
}

// writeContainerdConfig writes the image's configuration with the spec's merged over it, if the spec has any. A file
// in config.d would not do: in containerd 1.x it replaces the whole table of each plugin that it names.
func (r *renderer) writeContainerdConfig() bool {
	own := containerd.Parse(r.doc.Text("containerd", "config"), "containerd.config", r.found)
	if own.Len() == 0 {
		return false
	}
	stock := containerd.Parse(text.Plain(containerdTemplate), containerdTemplatePath, r.found)
	var toml text.Builder
	writeTable(&toml, "", new(value.Log).Merge(stock, own, nil, value.NullStays, value.Cause{}))
	for line := range toml.Text().Lines() {
		if !r.allowsLine(line) {
			return false
		}
	}
	r.writeFile(ownContainerdPath, toml.Text())
	return true
}

// writeTable gives every table a header of its own, so that sandbox_image starts its line.
func writeTable(toml *text.Builder, header string, table *value.Value) {
	settings := value.NewMap(table.Origin)
	for key, field := range table.Sorted() {
		if field.Kind() != value.Map {
			settings.Put(key, field)
		}
	}
	if header != "" && (settings.Len() > 0 || table.Len() == 0) {
		toml.Add(text.At(table.Where(), "\n["+header+"]\n"))
	}
	for key, field := range settings.Fields() {
		toml.Add(text.At(field.Where(), tomlKey(key)+" = "), inline(field), text.Plain("\n"))
	}
	for key, field := range table.Sorted() {
		if field.Kind() == value.Map {
			writeTable(toml, strings.TrimPrefix(header+"."+tomlKey(key), "."), field)
		}
	}
}

// inline spells a value on one line. Below a key that needs quotes, EncodeTOML opens no header.
func inline(v *value.Value) text.Text {
	_, spelt, _ := value.EncodeTOML(value.NewMap(v.Origin).Put(".", v)).Cut(" = ")
	return spelt.TrimSpace()
}

func tomlKey(key string) string {
	line := value.EncodeTOML(value.NewMap(text.Origin{}).Put(key, value.NewBool(text.Origin{}, true))).String()
	return strings.TrimSuffix(strings.TrimSpace(line), " = true")
}

// allowsLine refuses a line that the AMI would misread. To pull the pause image with ECR's credentials, its
// pull-sandbox-image.sh has the shell run every line that mentions sandbox_image.
func (r *renderer) allowsLine(line text.Text) bool {
	const key = "sandbox_image"
	if !strings.Contains(line.String(), key) {
		return true
	}
	image, assigns := strings.CutPrefix(line.String(), key+" = ")
	if assigns && !strings.ContainsAny(strings.Trim(image, "\"\n"), "$`\\\"' ;&|<>()") {
		return true
	}
	r.found.Add(specfile.Unsupported, line.Origin(),
		"the AMI runs each line of containerd's configuration that mentions %s as shell", key).
		Fixf("give %s a plain image name, and use the word nowhere else", key)
	return false
}

var byNodeboot = text.Program(shipped.Author)

// mergeConfig mirrors kubelet-config.sh.
func (b *boot) mergeConfig(*shell.Call) shell.Status {
	config, patch := parseJSON(b.m.FS.Stat(configPath).Content), parseJSON(b.m.FS.Stat(patchPath).Content)
	if config.Kind() != value.Map || patch.Kind() != value.Map {
		b.m.Seed(configPath, text.Hole(byNodeboot, "kubelet's merged configuration"))
		return shell.Assumed
	}
	b.writeJSON(configPath, b.node.Losses.Merge(config, patch, kubeletConfig, value.NullDeletes,
		value.Cause{Why: "kubelet.config is merged over the file before kubelet starts"}))
	b.account(patchPath, mergeScriptPath, dropInsOf(b.target)+"/"+mergeDropIn)
	return shell.Success
}

// computeMaxPods mirrors max-pods.sh.
func (b *boot) computeMaxPods(c *shell.Call) shell.Status {
	limit, err := strconv.Atoi(strings.Join(c.Strings()[:min(1, len(c.Args))], ""))
	patch := parseJSON(b.m.FS.Stat(patchPath).Content)
	if err != nil || patch.Kind() != value.Map {
		c.Print(c.Hole())
		return shell.Assumed
	}
	given, _ := parseCalculation(c.Texts()[1:])
	given[uncappedFlag] = text.At(c.At, uncappedFlag)
	pods := min(b.calculate(given, c.At), limit)
	mode := b.node.Settings.Get("maxPodsCalculator").Put("limit", value.Of(c.At, limit))
	mode.Delete("uncapped")

	answer, memory := text.Hole(c.At, "$(max-pods-calculator.sh)"), text.Hole(byNodeboot, "memory for the pod limit")
	if pods > 0 {
		answer, memory = text.At(c.At, strconv.Itoa(pods)), reservedMemory(byNodeboot, pods)
	}
	if reserved := patch.Ensure(byNodeboot, "kubeReserved"); reserved.Get("memory") == nil {
		reserved.Put("memory", value.NewString(memory))
	}
	b.writeJSON(patchPath, patch)
	b.account(maxPodsScriptPath)
	c.Print(text.Concat(answer, text.Plain("\n")))
	return shell.Assumed
}

// isOwn reports whether a step is one that Render writes, and whose whole effect the Node shows as settings.
func (b *boot) isOwn(step node.Step) bool {
	if step.Script == nil || step.Does(node.Bootstraps) {
		return false
	}
	own := []string{snapFallback, patchCommand, makeDirs(b.target), "mkdir -p " + ownDir, fromLookUp, onlyIPv6Range}
	if source := step.Source.String(); slices.Contains(own, source) || setsSnapDNS(source) {
		return true
	}
	written := step.Subjects(node.Writes)
	if len(written) != 1 {
		return false
	}
	return written[0] == overridesPath && !b.unfollowed || strings.Contains(written[0], "nodeboot") && accounts(b.node, written[0])
}
