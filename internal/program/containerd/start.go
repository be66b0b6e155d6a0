package containerd

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
)

var (
	ruleInvalid = finding.DefineFatal("containerd-config", finding.Services, program,
		"containerd rejects its configuration",
		"TOML that does not parse, a value of the wrong type, or settings that contradict each other stop containerd "+
			"or keep its CRI plugin from loading. kubelet then has no runtime, and the node runs no pods.")
	ruleIgnored = finding.Define("containerd-ignored-key", diag.Warning,
		"containerd does not read a key of its configuration",
		"containerd skips keys that it does not know, so a misspelt or misplaced one has no effect.")
	ruleMirrors = finding.DefineFatal("containerd-mirrors", finding.Services, program,
		"Registry mirrors are set beside config_path",
		"EKS images set `registry.config_path`, and containerd does not load its CRI plugin when `registry.mirrors` "+
			"is set too. Put mirrors in `/etc/containerd/certs.d/HOST/hosts.toml`, which the spec's `registries` writes.")

	// WrongVersion reports tables of one version of the configuration in a file of another.
	WrongVersion = finding.Define("containerd-version", diag.Warning,
		"containerd tables belong to another version of its configuration",
		"Version 2 keeps the CRI settings in `"+CRI+"`; version 3 splits them into `"+Images+"` and `"+Runtime+"`. "+
			"containerd 1.7 reads only version 2, and containerd 2 migrates a file only if all of it is version 2.")
)

const (
	program = "containerd"
	// noRuntime is the effect of most fatal findings.
	noRuntime = "kubelet has no runtime"
)

// newestVersion is the highest version of the configuration that a release reads. 2.3 reads version 4, but no AMI
// is known to ship it.
var newestVersion = map[Release]int64{V1: 2, V2: 3}

type daemon struct {
	release Release
	// written is the release whose tables the author used, and so the one that fixes are spelt for.
	written Release
	found   *finding.List
}

// Start checks the configuration that containerd starts with, and reports whether kubelet gets a runtime.
func Start(config *value.Value, release Release, found *finding.List) bool {
	d := daemon{release: release, written: release, found: &finding.List{}}
	defer found.Take(d.found)
	if d.version(config) {
		effective := Effective(config, release)
		if effective != config {
			d.written = V1
		}
		effective = d.withoutStrayTables(effective, config.Get("version"))
		d.table(effective, schemas[release](), nil)
		d.plugins(effective)
		d.registry(effective)
		d.runtimes(effective)
		d.cni(config)
		d.pluginLists(config)
		d.snapshotter(effective)
		d.sandbox(effective)
	}
	return !d.found.Fatal()
}

// version reports whether the rest of the configuration can be checked.
func (d daemon) version(config *value.Value) bool {
	field := config.Get("version")
	version, _ := field.Int()
	switch {
	case !field.Known():
		return false
	case field != nil && field.Kind() != value.Int:
		d.refuse("version", field, "is %s, not a whole number", field.Kind()).Fixf("write the number without quotes")
		return false
	case version > newestVersion[d.release]:
		d.found.Add(WrongVersion, field.Where(), "containerd %s does not read configuration version %d and exits",
			map[Release]string{V1: "1.x", V2: "up to 2.2"}[d.release], version).So(noRuntime).Stops(finding.Services, program).
			About(finding.Setting, "version").Fixf("remove the version line")
		return false
	case version < 2 && d.release == V2 && config.Get("plugins", CRI) != nil && !config.HasUnknownKey():
		// It renames the plugins of version 1, and takes the result for version 3.
		table := config.Get("plugins", CRI)
		d.found.Add(WrongVersion, field.Where().Or(table.Where()), "without version = 2, containerd 2 does not migrate %s, "+
			"and ignores its settings", header(value.Path{"plugins", CRI})).Fixf("set version = 2")
		return false
	case version < 2 && d.release == V1:
		if table := config.Get("plugins", CRI); table != nil {
			d.found.Add(WrongVersion, field.Where().Or(table.Where()), "without version = 2, containerd 1.x looks for "+
				"[plugins.cri] and ignores all of %s", header(value.Path{"plugins", CRI})).Fixf("set version = 2")
		}
		return false
	}
	return true
}

// withoutStrayTables reports settings in the tables of the version that is not in force, and leaves them out.
func (d daemon) withoutStrayTables(config, version *value.Value) *value.Value {
	config = config.Clone()
	plugins := config.Get("plugins")
	if d.release == V1 {
		for _, name := range []string{Images, Runtime} {
			if table := plugins.Delete(name); table != nil {
				d.found.Add(WrongVersion, table.Where(), "containerd 1.x ignores %s, a table of configuration version 3", name).
					About(finding.Setting, name).Fixf("move its settings to %s", header(value.Path{"plugins", CRI}))
			}
		}
		return config
	}
	var lost []string
	var first *value.Value
	var home value.Path
	for key, field := range plugins.Get(CRI).Fields() {
		if slices.Contains(serverKeys, key) {
			continue
		}
		plugins.Get(CRI).Delete(key)
		for path, leaf := range field.Leaves(value.Path{key}) {
			to := moved(path)
			if leaf.Kind() == value.Map || value.Equal(leaf, plugins.Get(to...)) {
				continue
			}
			lost = append(lost, path[len(path)-1])
			if first == nil || !first.Where().IsUser() && leaf.Where().IsUser() {
				first, home = leaf, value.Path{"plugins"}.To(to...)
			}
		}
	}
	switch {
	case first == nil:
	case version.Where().IsUser() && plugins.Get(Images) == nil && plugins.Get(Runtime) == nil:
		d.found.Add(WrongVersion, version.Where(), "version = %s keeps containerd from migrating the version 2 table %s, "+
			"so it ignores %s", version.Str(), CRI, strings.Join(lost, ", ")).Fixf("remove the version line")
	default:
		d.found.Add(WrongVersion, first.Where(), "the configuration is version 3, so containerd ignores %s in the "+
			"version 2 table %s", strings.Join(lost, ", "), CRI).
			Fixf("use the tables of one version: in version 3, %s belongs in %s", home[len(home)-1], header(home[:len(home)-1]))
	}
	return config
}

func (d daemon) table(table *value.Value, schema *setting, path value.Path) {
	// nodeadm sorts the keys, so any may have been written after the stretch.
	hasStretch := slices.ContainsFunc(table.Keys(), func(key string) bool { return value.IsStretch(key, table.Get(key)) })
	for key, field := range table.Fields() {
		mayBeElsewhere := hasStretch && field.Kind() != value.Map
		switch known := schema.lookup(key); {
		case text.HasHole(key) || field.Opaque():
		case known == nil && mayBeElsewhere && (V1.anyTableHas(key) || V2.anyTableHas(key)):
		case known == nil:
			d.ignored(table, key, schema, path)
		case known.keys == nil:
			d.scalar(key, field, known.kind)
		case field.Kind() != value.Map:
			d.refuse(key, field, "is %s, not a table", field.Kind()).Fixf("write it as a table")
		default:
			d.table(field, known, path.To(key))
		}
	}
}

// anyTableHas reports whether any table of the release has the key.
func (r Release) anyTableHas(key string) bool {
	_, found := schemas[r]().home(key)
	return found
}

func (d daemon) ignored(table *value.Value, key string, schema *setting, path value.Path) {
	field := table.Get(key)
	oldHome, wasSetting := schemas[V1]().home(key)
	removed := wasSetting && !V2.anyTableHas(key) && d.release == V2
	// A pasted "containerd config default" is full of settings that were since removed, all switched off.
	if removed && isZero(field) || !field.Where().IsUser() {
		return
	}
	f := d.found.Add(ruleIgnored, field.Where(), "containerd %d.x has no setting %s in this table, and ignores it", d.release, key).
		About(finding.Setting, key)
	home, elsewhere := schemas[d.written]().home(key)
	switch near := finding.Closest(key, schema.names()); {
	case removed:
		f.Fixf("remove it: only containerd 1.x reads it, in %s", header(oldHome))
	case elsewhere && !slices.Equal(home, path):
		f.Fixf("move it to %s", header(home))
	case near != "":
		f.Fixf("did you mean %s?", near).Editing(table.Rename(key, finding.Meant(key, schema.names()))...)
	default:
		f.Fixf("remove it, or look its name up in `containerd config default`")
	}
}

func isZero(v *value.Value) bool {
	for _, leaf := range v.Leaves(nil) {
		if leaf.Len() > 0 || !slices.Contains([]string{"", "0", "false"}, leaf.Str()) {
			return false
		}
	}
	return true
}

var kinds = map[string]value.Kind{"s": value.String, "d": value.String, "b": value.Bool, "i": value.Int, "l": value.List}

func (d daemon) scalar(key string, field *value.Value, kind string) {
	want, typed := kinds[kind]
	switch {
	case !typed:
	case field.Kind() != want:
		d.refuse(key, field, "is %s, not %s", field.Kind(), want).Fixf("give %s %s", key, want)
	case slices.ContainsFunc(field.Items(), func(item *value.Value) bool { return item.Kind() != value.String }):
		d.refuse(key, field, "is not a list of strings").Fixf("quote each item")
	case kind == "d" && field.Known() && field.Str() != "":
		if _, err := time.ParseDuration(field.Str()); err != nil {
			d.refuse(key, field, "is %q, which is not a duration", field.Str()).Fixf(`give it a unit, as in "5m"`)
		}
	}
}

// refuse reports a setting that containerd rejects. The format continues a sentence that starts with the key.
func (d daemon) refuse(key string, field *value.Value, format string, args ...any) *finding.Finding {
	return d.found.Add(ruleInvalid, field.Where(), "%s %s", key, fmt.Sprintf(format, args...)).
		So("containerd rejects its configuration").About(finding.Setting, key).Over(field.Text())
}

func (d daemon) plugins(config *value.Value) {
	version, _ := config.Get("version").Int()
	plugins := []string{CRI, Images, Runtime}
	for name, table := range config.Get("plugins").Fields() {
		if text.HasHole(name) || slices.Contains(plugins, name) || version < 2 {
			continue
		}
		switch near := finding.Closest(name, plugins); {
		case !isPluginID(name) && d.release == V1:
			d.refuse(name, table, "is not a plugin's full name").Fixf("quote the full name: %s", header(value.Path{"plugins", CRI}))
		case !isPluginID(name):
			d.found.Add(ruleIgnored, table.Where(), "%q is not a plugin's full name, so containerd ignores the table", name).
				About(finding.Setting, name).Fixf("quote the full name, as in %s", header(value.Path{"plugins", Runtime}))
		case near != "" && !slices.Contains(otherPlugins, name):
			d.found.Add(ruleIgnored, table.Where(), "containerd has no plugin %s, and ignores the table", name).
				About(finding.Setting, name).Fixf("did you mean %s?", near)
		}
	}
}

func (d daemon) pluginLists(config *value.Value) {
	version, _ := config.Get("version").Int()
	for _, key := range []string{"disabled_plugins", "required_plugins"} {
		for _, name := range config.Get(key).Items() {
			short := d.release == V1 && !isPluginID(name.Str()) || !strings.Contains(name.Str(), ".")
			switch {
			case key == "disabled_plugins" && slices.Contains([]string{"cri", CRI, Images, Runtime}, name.Str()):
				d.found.Add(ruleInvalid, name.Where(), "disabled_plugins names %s, which serves kubelet", name.Str()).
					So(noRuntime).About(finding.Setting, key).Fixf("take it out of the list")
			case short && version >= 2 && name.Known() && name.Kind() == value.String:
				d.refuse(key, name, "has %q, which is not a plugin's full name", name.Str()).
					Fixf("write the full name, as in io.containerd.snapshotter.v1.zfs")
			}
		}
	}
}

func isPluginID(name string) bool {
	return strings.HasPrefix(name, "io.containerd.") && strings.Count(name, ".") >= 3
}

// otherPlugins are the real plugins whose names are near those of the CRI's.
var otherPlugins = []string{"io.containerd.nri.v1.nri", "io.containerd.grpc.v1.images"}

func (d daemon) registry(config *value.Value) {
	registry := config.Get("plugins", d.release.table(Images), "registry")
	path := registry.Get("config_path")
	if path.Str() == "" || path.Opaque() {
		return
	}
	refuse := func(key string, field *value.Value) *finding.Finding {
		return d.found.Add(ruleMirrors, field.Where().Or(path.Where()), "containerd does not load its CRI plugin when "+
			"registry.%s is set beside config_path (set by %s)", key, path.Where().Mention()).So(noRuntime).About(finding.Setting, key)
	}
	for host, mirror := range registry.Get("mirrors").Fields() {
		refuse("mirrors", mirror).Fixf("name the mirror in %s/%s/hosts.toml instead; in a spec, use registries",
			HostsDir, strings.Replace(host, "*", "_default", 1))
		return
	}
	for host, settings := range registry.Get("configs").Fields() {
		if tls := settings.Get("tls"); tls != nil && d.release == V1 {
			refuse("configs.HOST.tls", tls).Fixf("set ca or skip_verify in %s/%s/hosts.toml instead", HostsDir, host)
			return
		}
	}
}

// builtInSnapshotters are those of some build of containerd for Linux.
var builtInSnapshotters = []string{"", "overlayfs", "native", "devmapper", "btrfs", "zfs", "aufs", "erofs", "blockfile"}

func (d daemon) snapshotter(config *value.Value) {
	name := config.Get("plugins", Images, "snapshotter")
	if d.release == V1 {
		name = config.Get("plugins", CRI, "containerd", "snapshotter")
	}
	proxies := config.Get("proxy_plugins")
	mayExist := slices.Contains(builtInSnapshotters, name.Str()) || mayHold(proxies, name.Str()) || proxies.Opaque() ||
		config.Get("imports").Len() > 0
	if mayExist || name.Kind() != value.String || !name.Known() || !name.Where().IsUser() {
		return
	}
	f := d.refuse("snapshotter", name, "is %q, but no plugin has that name", name.Str()).
		Fixf(`add the table proxy_plugins.%s, with type = "snapshot" and its socket's address`, name.Str())
	if near := finding.Closest(name.Str(), builtInSnapshotters); near != "" {
		f.Fixf("did you mean %s?", near)
	}
}
