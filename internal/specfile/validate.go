package specfile

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/internal/program/kubelet"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
	"github.com/nodeboot/nodeboot/spec"
	"github.com/nodeboot/nodeboot/target"
)

// targetFields are those without which nothing can be rendered.
var targetFields = []string{"nodeboot", "os", "launch", "kubernetes"}

// validate checks what only the merged spec shows, and the form of text that becomes a name on the node.
func (l *loader) validate(tree *value.Value) {
	l.require(tree, "the spec", "; nodeboot init writes a starter", targetFields...)
	l.check(tree, "nodeboot", func(s string) bool { return strings.EqualFold(s, spec.Format) },
		"a format that this release reads: "+spec.Format)
	l.validateCluster(tree)
	l.validateScheduling(tree)
	l.validateLists(tree)
	l.validateMachine(tree)
	l.validateRaw(tree.Get("raw"))

	if proxy := tree.Get("proxy"); proxy.Kind() == value.Map {
		l.require(proxy, "proxy", "", "url")
		l.maskPassword(proxy.Get("url"))
		l.check(proxy, "url", isURL("http", "https"), "an http:// or https:// URL")
		l.checkItems(proxy.Get("noProxy"), isNoProxyEntry, "one host, domain or range of addresses")
	}
	l.checkKeys(tree.Get("registries"), isRegistry, "a registry's host, such as docker.io")
	for host, registry := range tree.Get("registries").Fields() {
		l.validateRegistry(host, registry)
	}
	sysctls := tree.Get("sysctls")
	l.checkKeys(sysctls, isSysctl, "the name of a sysctl, such as vm.max_map_count")
	for name := range sysctls.Fields() {
		l.check(sysctls, name, isASCIILine, "one line of ASCII")
	}
	l.checkItems(tree.Get("packages"), isPackage, "one package")
}

// maskPassword keeps a URL's password out of findings, also where the URL is too faulty to parse.
func (l *loader) maskPassword(url *value.Value) {
	end := strings.LastIndex(url.Str(), "@")
	user := url.Str()[:max(end, 0)]
	if _, rest, ok := strings.Cut(user, "//"); ok {
		user = rest
	}
	if _, password, _ := strings.Cut(user, ":"); url.Known() {
		l.found.Secrets.Add(password)
	}
}

var (
	isNoProxyEntry = lazyregexp.Whole(`[\w.*:/\[\]-]+`)
	isRegistry     = lazyregexp.Whole(`[\w*][\w.-]*(:\d+)?`)
	isSysctl       = lazyregexp.Whole(`\w[\w-]*([./][\w*-]+)+`)
	isASCIILine    = lazyregexp.Whole(`[\t -~]*`)
	isPackage      = lazyregexp.Whole(`[\w@/][!-~]*`)
	isMediaType    = lazyregexp.Whole(`[\w.+-]+/[\w.+-]+(;[ -~]*)?`)
	isMetadataPath = lazyregexp.Whole(`\w[\w.:-]*(/\w[\w.:-]*)*`)
	isParameter    = lazyregexp.Whole(`[\w/][\w./:-]*`)
	isName         = lazyregexp.AtMost(63, `[0-9A-Za-z][\w.-]*`)
	isMode         = lazyregexp.Whole(`(0o?)?[0-7]{3,4}`)
	// A unit's copy on the node is called unit.NAME, and a file's name has up to 255 bytes.
	isUnitName = lazyregexp.AtMost(250, `\w[\w:.@\\-]*\.(service|socket|timer|path|mount|automount|swap|target|slice)`)
)

func (l *loader) validateLists(tree *value.Value) {
	for list, items := range listsOf(tree) {
		seen := map[string]*value.Value{}
		for _, item := range items {
			what := "an item of " + list.path.String()
			if list.body != "" && !onlyDropIns(item) && !isFetched(item) {
				l.require(item, what, ", or file", list.body)
			}
			if list.identity == "" {
				continue
			}
			l.require(item, what, "", list.identity)
			identity := item.Get(list.identity)
			if first := seen[identity.Str()]; first != nil && identity.Known() {
				item.Put(list.identity, l.refuse(list.path, identity, "give each its own "+list.identity,
					"%s has %s twice; the first is at %s", list.path, identity, first.Origin))
			}
			seen[identity.Str()] = identity
		}
	}
	const name = "a name of up to 63 letters, digits, dots, - and _"
	for _, trust := range tree.Get("trust").Items() {
		l.check(trust, "name", isName, name)
		l.validatePEM(trust, "an item of trust")
	}
	for _, file := range tree.Get("files").Items() {
		l.validateFile(file, tree.Get("os").Str() == string(target.Windows))
		l.validateContent(file)
	}
	for _, unit := range tree.Get("units").Items() {
		l.check(unit, "name", isUnitName, "a unit's name with its suffix, such as agent.service")
	}
	for _, hooks := range tree.Get("hooks").Fields() {
		for _, hook := range hooks.Items() {
			l.check(hook, "name", isName, name)
			l.validateVariables(hook)
		}
	}
	for _, part := range tree.Get("raw", "parts").Items() {
		l.require(part, "an item of raw.parts", "", "contentType")
		l.check(part, "contentType", isMediaType, "a media type, such as text/cloud-config")
	}
}

// validateFile leaves the form of a Windows path to that OS's renderer.
func (l *loader) validateFile(file *value.Value, windows bool) {
	l.check(file, "path", func(s string) bool {
		return !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' }) &&
			(windows || path.IsAbs(s) && path.Clean(s) == s && s != "/")
	}, "the absolute path of a file, without . or .. in it")
	l.check(file, "mode", isMode, `permissions in octal, such as "0644"`)
	if mode := file.Get("mode"); mode != nil && mode.Known() {
		bits, _ := strconv.ParseUint(strings.TrimPrefix(mode.Str(), "0o"), 8, 16) // The form is checked above.
		file.Put("mode", respelt(mode, fmt.Sprintf("%04o", bits)))
	}
}

// require reports, in one finding, the keys that a map lacks.
func (l *loader) require(m *value.Value, what, otherwise string, keys ...string) *finding.Finding {
	if m.Kind() != value.Map {
		return nil
	}
	var lacks []string
	for _, key := range keys {
		if m.Get(key) == nil {
			lacks = append(lacks, key)
			m.Put(key, faulty(m))
		}
	}
	if lacks == nil {
		return nil
	}
	return l.found.Add(Missing, m.Where(), "%s lacks %s", what, strings.Join(lacks, ", ")).
		Fixf("add %s%s", strings.Join(lacks, ", "), otherwise)
}

// check checks the form of a field of a map. Want describes the form.
func (l *loader) check(m *value.Value, key string, ok func(string) bool, want string) {
	m.Put(key, l.checked(key, m.Get(key), ok, want, "for "+key))
}

func (l *loader) checkItems(list *value.Value, ok func(string) bool, want string) {
	for i, item := range list.Items() {
		list.Items()[i] = l.checked(strconv.Itoa(i), item, ok, want, "in this list")
	}
}

func (l *loader) checkKeys(m *value.Value, ok func(string) bool, want string) {
	for key, field := range m.Fields() {
		if !ok(key) {
			l.found.Add(badValue, field.Where(), "the key %q is not valid here", key).About(finding.Setting, key).Fixf("write %s", want)
			m.Put(key, faulty(field))
		}
	}
}

func (l *loader) checked(name string, v *value.Value, ok func(string) bool, want, where string) *value.Value {
	if v == nil || !v.Known() || ok(v.Str()) {
		return v
	}
	return l.refuse(value.Path{name}, v, "write "+want, "%.80q is not valid %s", v.Str(), where)
}

// dropFaulty takes the faulty fields out of a spec, and reports whether the rest can still be rendered.
func dropFaulty(tree *value.Value) bool {
	for key, field := range tree.Fields() {
		switch {
		case field.Known():
		case slices.Contains(targetFields, key), key == "bootstrap", key == "minAMIRelease":
			return false
		case key == "cluster" && needsCluster(tree):
			tree.Put(key, withUnknowns(field))
		default:
			tree.Delete(key)
		}
	}
	return true
}

// validateRaw refuses an escape hatch that was pasted with the key that it already stands for.
func (l *loader) validateRaw(raw *value.Value) {
	for _, hatch := range [][2]string{{"nodeConfig", "spec"}, {"settings", "settings"}} {
		if wrapped := raw.Get(hatch[0], hatch[1]); wrapped != nil {
			l.found.Add(badValue, wrapped.Where(), "raw.%s already stands for what is below %s", hatch[0], hatch[1]).
				Fixf("keep only the fields below this %s, directly under raw.%s", hatch[1], hatch[0])
			raw.Put(hatch[0], faulty(wrapped))
		}
	}
}

// validateScheduling checks labels and taints one by one, before a comma in one could pass for two in a flag.
func (l *loader) validateScheduling(tree *value.Value) {
	labels := tree.Get("labels")
	for key, label := range labels.Fields() {
		l.require(label, "the label "+key, "", "metadata")
		l.check(label, "metadata", isMetadataPath, "a path under meta-data/, such as placement/region")
		if !kubelet.CheckLabel(text.At(label.Where(), key), label.Text(), l.found) {
			labels.Put(key, faulty(label))
		}
	}
	taints := tree.Get("taints").Items()
	for i, taint := range taints {
		l.require(taint, "a taint", "", "key", "effect")
		parts := kubelet.Taint{Key: taint.Get("key").Text(), Value: taint.Get("value").Text(), Effect: taint.Get("effect").Text()}
		if taint.Kind() == value.Map && !kubelet.CheckTaint(parts, l.found) {
			taints[i] = faulty(taint)
		}
	}
	l.validateMaxPods(tree)
}

func (l *loader) validateMaxPods(tree *value.Value) {
	pods := tree.Get("maxPods")
	if pods.Kind() != value.Map || !pods.Known() {
		return
	}
	computed := pods.Get("prefixDelegation").IsTrue() || pods.Get("customNetworking").IsTrue()
	switch expression := pods.Get("expression").Str(); {
	case expression != "" && (computed || pods.Get("limit") != nil):
		tree.Put("maxPods", l.refuse(value.Path{"maxPods"}, pods, "keep the expression, or the other fields",
			"maxPods.expression takes the place of prefixDelegation, customNetworking and limit"))
	case expression == "" && !computed && pods.Get("limit") == nil:
		tree.Delete("maxPods") // With every mode off, it asks for the image's default.
	}
}
