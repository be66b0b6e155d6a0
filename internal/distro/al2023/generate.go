package al2023

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/program/containerd"
	"github.com/nodeboot/nodeboot/internal/program/shell"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
	"github.com/nodeboot/nodeboot/target"
)

var ruleGeneratedEdit = finding.Define("generated-file-edit", diag.Warning,
	"A script changes a file that nodeadm rewrites",
	"nodeadm writes kubelet's `config.json`, environment file and kubeconfig, containerd's `config.toml` and a few "+
		"more on every boot, and scripts run only on the first. So an edit is gone after a reboot, and at once if a "+
		"drop-in in `/etc/eks/nodeadm.d` makes nodeadm write the files a second time. Put the setting in the NodeConfig. "+
		"It is an error where a script takes nodeadm's flags from kubelet.")

// generated records the files that nodeadm has written.
type generated struct {
	// by is the run that wrote them last.
	by *run
	// latest is its last write to each file.
	latest       map[string]shell.Change
	overwritten  []lostEdit
	scriptsEnded int
}

// lostEdit is a user's change that a run of nodeadm wrote over.
type lostEdit struct {
	shell.Change
	by *run
}

type file struct {
	path    string
	content text.Text
}

// generate gives the files of the config phase, and marks the run as failed where nodeadm stops on the way.
func (r *run) generate() []file {
	spec := r.config.spec
	soci := r.soci()
	files := r.environmentFiles()
	r.checkNameservers()
	if r.handles("containerd") {
		files = append(files, file{runtimeSpecFile, text.Hole(byDefault, "the base runtime spec")},
			file{containerd.ConfigPath, r.containerdFile(soci)})
	}
	if !r.handles("kubelet") {
		return files
	}
	dns, ok := defaultDNS(spec.Get("cluster", "cidr"), &r.found)
	r.config.broken = r.config.broken || !ok
	pods, from := r.defaultPods(spec.Get("kubelet", "maxPodsExpression"))
	config := r.boot.defaultKubelet(dns, pods, from, soci)

	own := spec.Get("kubelet", "config")
	dropIn := (own.Len() > 0 || own.Opaque()) && r.boot.target.Kubernetes >= dropInsFrom
	switch {
	case dropIn && r.boot.image.Has(dropInForty):
		files = append(files, file{kubeletDropInDir + "/40-nodeadm.conf", dropInText(own)})
	case dropIn:
		files = append(files, file{kubeletDropInDir + "/00-nodeadm.conf", dropInText(own)})
	case own.Len() > 0:
		config = r.losses.Merge(config, own, kubeletConfigPath, value.NullDeletes, value.Cause{Why: "the NodeConfig sets it"})
	}
	content := value.EncodeJSON(config, "    ")
	if dropIn || own.Len() == 0 {
		r.boot.stockKubelet = stockFile{content, config}
	}
	arguments := text.Join(append(r.boot.defaultFlags(spec, dropIn), spec.Get("kubelet", "flags").Texts()...), " ")
	r.checkLineBreaks(spec.Get("kubelet", "flags"))
	if !r.boot.image.Has(bareArguments) {
		arguments = text.Concat(text.Plain(`"`), arguments, text.Plain(`"`))
	}
	return append(files,
		file{kubeletConfigFile, content},
		file{environmentFile, text.Concat(text.At(byDefault, argumentsVariable+"="), arguments)},
		file{kubeconfigFile, text.Hole(byDefault, "kubelet's kubeconfig")},
		file{caFile, text.Hole(byDefault, "the cluster's certificate")},
		file{providerFile, text.Hole(byDefault, "the credential provider's configuration")},
	)
}

func dropInText(own *value.Value) text.Text {
	if own.Opaque() {
		return own.Text()
	}
	dropIn := own.Clone()
	for _, key := range []string{"apiVersion", "kind"} {
		if dropIn.Get(key) == nil {
			dropIn.Put(key, kubeletDefaults().Get(key).Clone())
		}
	}
	return value.EncodeJSON(dropIn, "    ")
}

// checkLineBreaks reports the flags after a line break, which ends the variable that carries them.
func (r *run) checkLineBreaks(flags *value.Value) {
	for i, flag := range flags.Items() {
		_, rest, broken := strings.Cut(strings.ReplaceAll(flag.Str(), "\\\n", ""), "\n")
		if !broken {
			continue
		}
		lost := strings.TrimSpace(rest)
		if lost == "" {
			lost = flags.Get(strconv.Itoa(i + 1)).Str()
		}
		if lost != "" {
			name, _, _ := strings.Cut(lost, "=")
			r.losses.Drop(value.Path{"flag"}, value.Of(flag.Where(), name), value.Cause{
				Why:  "this flag holds a line break, so kubelet gets nothing that follows it in " + environmentFile,
				Rule: value.Overridden, Fix: "write each flag on one line; after > or |, add - to drop the last break",
			})
		}
		return
	}
}

// soci says whether the SOCI snapshotter is used: nil for no, else true or unknown.
func (r *run) soci() *value.Value {
	gate, machine := r.config.spec.Get("featureGates", "FastImagePull"), r.boot.machine
	vcpus, gib := 8, 8
	if r.boot.image.Has(sociOnSmallTypes) {
		vcpus, gib = 4, 7
	}
	switch {
	case !gate.Known() || gate.IsTrue() && machine.VCPUs == 0:
		return value.NewUnknown(byDefault, "by FastImagePull and the instance's size")
	case !gate.IsTrue():
		return nil
	case machine.VCPUs < vcpus || machine.MemoryMiB < gib<<10:
		r.losses.Drop(value.Path{"featureGates", "FastImagePull"}, gate, value.Cause{
			Why:  fmt.Sprintf("nodeadm ignores it on %s, which has under %d vCPUs or %d GiB", machine.Name, vcpus, gib),
			Rule: value.Overridden, Minor: true, Fix: "use a larger instance type, or accept ordinary pulls on this one",
		})
		return nil
	}
	return gate
}

// containerdFile mirrors nodeadm's choice of template, which goes by the text of the user's TOML.
func (r *run) containerdFile(soci *value.Value) text.Text {
	t, own := r.boot.target, r.config.spec.Get("containerd", "config")
	release, named := containerdOn(r.boot.image), containerd.NamesVersion3(own.Str())
	tables := release
	if own.Str() != "" && named < 0 {
		tables = containerd.V1
	}
	containerd.CheckRuntimeSpec(r.config.spec.Get("containerd", "baseRuntimeSpec"), &r.found)
	stock := templateOn(r.boot.image, tables)
	stock.nvidia = r.boot.usesNVIDIA()
	if own.Str() == "" {
		return r.boot.defaultContainerdFile(stock, soci)
	}
	config := defaultContainerd(stock, soci)
	if named >= 0 && release == containerd.V1 {
		r.config.broken = true
		oldest := "" // the release is named only where it decides the containerd
		if containerdOn(Images.Image(target.Target{Kubernetes: t.Kubernetes})) != release {
			oldest = string(t.Release()) + " "
		}
		stopsNodeadm(r.found.Add(containerd.WrongVersion, own.Text().OriginAt(named),
			"this names a table of version 3, but the %s AMI %shas containerd 1.7", t.Kubernetes, oldest)).
			Fixf("use the version 2 table %s, and do not name the others, even in a comment", containerd.CRI)
		return value.EncodeTOMLTables(config)
	}
	if own.Opaque() {
		return own.Text()
	}
	user := parseOwnTOML(own, &r.found)
	if user == nil {
		r.config.broken = r.config.broken || own.Known()
		return text.Hole(own.Origin, "containerd.config")
	}
	for at, setting := range user.Leaves(nil) {
		if f := reportUnexpanded(setting, "containerd's "+at.String(), &r.found); f != nil {
			f.As(diag.Warning).About(finding.Setting, at.String()).So("containerd gets that text")
		}
	}
	return value.EncodeTOMLTables(r.losses.Merge(config, user, containerd.Path, value.NullStays,
		value.Cause{Why: "the NodeConfig sets it"}))
}

func (b *boot) write(r *run, files []file) {
	g := &b.files
	for _, f := range files {
		if edit, edited := b.edit(f.path); edited {
			g.overwritten = append(g.overwritten, lostEdit{edit, r})
		}
		b.host.Seed(f.path, f.content)
		b.host.Effect(node.Writes, f.path)
		g.latest[f.path] = shell.Change{After: f.content, Time: b.host.FS.Now()}
	}
	g.by, r.wrote = r, true
}

// edit finds the user's first change to a file since nodeadm last wrote it, unless the content is back as it was.
func (b *boot) edit(name string) (shell.Change, bool) {
	own := b.files.latest[name]
	changes := b.host.FS.HistorySince(name, own.Time)
	i := slices.IndexFunc(changes, func(c shell.Change) bool { return c.At.IsUser() && c.Before.String() != c.After.String() })
	if i < 0 || b.host.FS.Stat(name).Content.String() == own.After.String() {
		return shell.Change{}, false
	}
	return changes[i], true
}

// checkGeneratedFiles reports edits that nodeadm undoes, now or on the next boot.
func (b *boot) checkGeneratedFiles() {
	if b.node.Fails() {
		return
	}
	report := func(edit shell.Change, format string, args ...any) *finding.Finding {
		return b.found.Add(ruleGeneratedEdit, edit.At, format, args...).About(finding.File, edit.Path).
			Fixf("%s", editFix(edit.Path, fixEveryBoot))
	}
	for _, edit := range b.files.overwritten {
		b.reportLostEdit(edit)
	}
	if b.configured.failed() {
		return // nothing writes them on the next boot
	}
	for _, name := range slices.Sorted(maps.Keys(b.files.latest)) {
		edit, edited := b.edit(name)
		added, appended := strings.CutPrefix(edit.After.String(), edit.Before.String())
		switch {
		case !edited:
		case name == environmentFile && appended && strings.TrimLeft(added, " \t\n,") == added:
			report(edit, "%s does not end in a line break", name).So("this text is glued to kubelet's last flag")
		case b.editedOnce(edit):
			report(edit, "this change to %s lasts only until a reboot: nodeadm writes the file on every boot, and this runs "+
				"only on the first", name)
		}
	}
}

const (
	fixEveryBoot = "make the change in a text/cloud-boothook part, which runs on every boot"
	fixLastWrite = "make the change in an ExecStartPre= line of a drop-in for kubelet.service, which runs after nodeadm"
)

func (b *boot) reportLostEdit(edit lostEdit) {
	report := func(format string, args ...any) *finding.Finding {
		return b.found.Add(ruleGeneratedEdit, edit.At, "this change to %s is lost before kubelet starts: "+format,
			append([]any{edit.Path}, args...)...).About(finding.File, edit.Path).Fixf("%s", editFix(edit.Path, fixLastWrite))
	}
	switch by, dropIns := edit.by, b.host.FS.List(dropInDir); {
	case by.call != nil:
		report("nodeadm init (%s) rewrites it", by.call.At.Mention())
	case !slices.Contains(by.skip, "config"):
		report("%s is started again, and rewrites it", configUnit)
	case !by.changed && by.sources[0].String() == "file://"+overrideConfig:
		report("%s rewrites it, because of a fault in the release of nodeboot that rendered this", runUnit).
			Fixf("render the spec again")
	case !by.changed:
		report("%s rewrites it, because JSON with spaces in kubelet.config or baseRuntimeSpec never matches nodeadm's cache",
			runUnit).Advise("or write the NodeConfig as YAML")
	case len(dropIns) == 1 && dropIns[0].Path == lateConfig:
		report("%s rewrites it for nodeboot's own drop-in, which a spec gets for proxy with trust, or for a label from metadata",
			runUnit)
	default:
		report("%s rewrites it, because a drop-in changes the NodeConfig", runUnit)
	}
}

func (b *boot) editedOnce(edit shell.Change) bool {
	// What runs after the scripts is a unit, and runs on every boot.
	once := edit.Time <= b.files.scriptsEnded
	for _, step := range b.node.Steps {
		if step.Script != nil && slices.Contains(step.Subjects(node.Writes), edit.Path) {
			if step.Script.EveryBoot {
				return false
			}
			once = true
		}
	}
	return once
}

// editFix names the field of a NodeConfig that stands for a file, if there is one.
func editFix(name, otherwise string) string {
	field := map[string]string{
		kubeletConfigFile: "kubelet.config", environmentFile: "kubelet.flags",
		containerd.ConfigPath: "containerd.config", runtimeSpecFile: "containerd.baseRuntimeSpec",
	}[name]
	if path.Dir(name) == kubeletDropInDir {
		field = "kubelet.config"
	}
	if field == "" {
		return otherwise
	}
	return "put it in spec." + field + " of a NodeConfig; a script can write one to " + dropInDir
}
