package kubelet

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
)

var unknownField = finding.Define("kubelet-unknown-field", diag.Warning,
	"kubelet ignores a field that it does not know",
	"The field is misspelt, at the wrong depth, newer than this version of kubelet, or exists only as a flag. "+
		"The node joins without the setting, and for a drop-in kubelet does not even log it.")

// decode checks a file against the schema, and returns a copy without the fields that kubelet ignores.
func (s *startup) decode(doc *value.Value, dropIn bool) *value.Value {
	if doc.Kind() != value.Map {
		if !doc.Known() {
			s.partial = true
		} else if doc.IsSet() {
			s.found.Add(badFile, doc.Where(), "kubelet's configuration is %s, not a map of settings", describe(doc)).So(exits).
				Fixf("write it as keys and values")
		}
		return nil
	}
	for _, want := range [][2]string{{"apiVersion", configAPIVersion}, {"kind", configKind}} {
		typeIsRead := !dropIn || !hasEarlyDropIns(s.version)
		if v := doc.Get(want[0]); typeIsRead && v.Kind() == value.String && v.Known() && v.Str() != want[1] {
			s.found.Add(badFile, v.Where(), "the %s of kubelet's configuration is %q", want[0], v.Str()).So(exits).
				About(finding.Setting, want[0]).Fixf("write %s: %s", want[0], want[1])
		}
	}
	doc = doc.Clone()
	decoder{s, dropIn, false}.value(doc, schema(), value.NewPath())
	return doc
}

type decoder struct {
	*startup
	dropIn, inList bool
}

func (d decoder) value(v *value.Value, f *field, path value.Path) {
	if !v.IsSet() || !v.Text().Known() || v.Tag != "" {
		return
	}
	if want, fix := f.mismatch(v); want != "" {
		if key := path[len(path)-1]; len(path) > 1 && schema().members[key] != nil {
			fix = key + " is a top-level field: check its indentation"
		}
		d.markBroken(path)
		name := path.String()
		if _, err := strconv.Atoi(path[len(path)-1]); err == nil && d.inList {
			name = "an item of " + path[:len(path)-1].String()
		}
		refuse(d.found, badValue, v.Where(), v.Str(), fmt.Sprintf("%s must be %s, not %s", name, want, describe(v)), fix).
			About(finding.Setting, path.String()).Over(v.Text()).Editing(v.Retype(f.scalarKind())...)
		return
	}
	switch f.kind {
	case "struct":
		d.members(v, f, path)
	case "map":
		for key, entry := range v.Fields() {
			d.value(entry, f.members["*"], append(path, key))
		}
	case "list":
		d.inList = true
		for i, item := range v.Items() {
			d.value(item, f.members["*"], append(path, strconv.Itoa(i)))
		}
	}
}

// markBroken marks the field that holds path: a list or a map counts as one.
func (d decoder) markBroken(path value.Path) {
	n := 1
	for n < len(path) && schema().at(path[:n]...).kind == "struct" {
		n++
	}
	d.broken[path[:n].String()] = true
}

func (d decoder) members(m *value.Value, f *field, path value.Path) {
	kept := value.NewMap(m.Origin).Grow(m.Len())
	kept.Key, kept.Doubt = m.Key, m.Doubt
	afterStretch := false
	for key, v := range m.Fields() {
		name := f.spelling(key)
		switch member := f.members[name]; {
		case text.HasHole(key):
			d.partial, afterStretch = true, afterStretch || value.IsStretch(key, v)
		case member == nil && afterStretch && finding.Closest(key, slices.Collect(maps.Keys(f.members))) == "":
		case member == nil:
			d.reportUnknownField(m, key, f, path)
		case member.since > d.version:
			dotted := path.To(key).String()
			d.found.Add(unknownField, v.Where(), "kubelet ignores %s: the field was added in Kubernetes %s, and this node runs %s",
				dotted, member.since, d.version).About(finding.Setting, dotted).Fixf("%s", d.fixForNewField(path.To(name)))
		case name != key && !d.dropIn:
			dotted := path.To(key).String()
			d.found.Add(fieldCase, v.Where(), "kubelet ignores %s: its main file is case-sensitive", dotted).
				About(finding.Setting, dotted).Fixf("write %s", name).Editing(m.Rename(key, name)...)
		case name != key && !d.inList:
			d.value(v, member, path.To(name))
			d.miscased = append(d.miscased, miscased{path.To(name), key, v, m.Rename(key, name)})
		default:
			d.value(v, member, append(path, name))
			kept.Put(name, v)
		}
	}
	*m = *kept
}

func (d decoder) fixForNewField(path value.Path) string {
	if spec := flagsByField()[path.String()]; spec != nil && spec.existsIn(d.version) {
		return "use the flag --" + spec.name
	}
	return "remove it until the node is upgraded"
}

// spelling returns the member that key names in any letter case, or "".
func (f *field) spelling(key string) string {
	if f.members[key] != nil {
		return key
	}
	for name := range f.members {
		if strings.EqualFold(name, key) {
			return name
		}
	}
	return ""
}

// mismatch says what f takes and how to fix v, if kubelet cannot decode v as it.
func (f *field) mismatch(v *value.Value) (want, fix string) {
	kind := v.Kind()
	switch f.kind {
	case "struct", "map":
		return unless(kind == value.Map, "a map"), "write it as keys and values, not in a flag's syntax"
	case "list":
		return unless(kind == value.List, "a list"), "write it as a list, even for one item"
	case "string":
		if kind == value.String {
			return "", ""
		}
		if v.IsScalar() {
			return "a string", fmt.Sprintf("put it in quotes: %q", v.Str())
		}
		return "a string", "give it a single value"
	case "bool":
		return unless(kind == value.Bool, "a boolean"), "write true or false, without quotes"
	case "float64":
		return unless(kind == value.Int || kind == value.Float, "a number"), "write a number, without quotes"
	case "quantity":
		_, ok := parseQuantity(v.Str())
		return unless(ok, "a quantity"), quantityFix
	case "duration", "duration-or-int":
		_, err := time.ParseDuration(v.Str())
		ok := kind == value.String && err == nil || kind == value.Int && f.kind != "duration"
		return unless(ok, "a duration"), durationFix
	}
	n, ok := v.Int()
	switch {
	case !ok:
		return "an integer", "write a whole number, without quotes or a unit"
	case f.kind == "int32" && (n < math.MinInt32 || n > math.MaxInt32), f.kind == "uint32" && (n < 0 || n > math.MaxInt32):
		return "an integer that fits " + f.kind, "write a number in that range"
	}
	return "", ""
}

func unless(ok bool, s string) string {
	if ok {
		return ""
	}
	return s
}

// elsewhere holds keys that people put in kubelet's configuration, by their folded spelling.
var elsewhere = map[string]string{
	"labels":     "labels have no field: use the flag --node-labels",
	"taints":     "did you mean registerWithTaints?",
	"nodetaints": "did you mean registerWithTaints?",
	"flags":      "flags belong beside kubelet's config, not inside it",
	"config":     "move its fields up one level",
	"kubelet":    "move its fields up, to the top of the configuration",
	"spec":       "KubeletConfiguration has no spec: move its fields up one level",
	"metadata":   "remove it: KubeletConfiguration has no metadata",
}

func (d decoder) reportUnknownField(m *value.Value, key string, parent *field, path value.Path) {
	v := m.Get(key)
	dotted, fix := path.To(key).String(), d.suggestField(key, parent, path)
	if d.future && fix == "" {
		d.reportFuture(v.Where(), "field "+dotted).About(finding.Setting, dotted)
		return
	}
	d.found.Add(unknownField, v.Where(), "kubelet has no field %s and ignores it", dotted).So("the node joins without the setting").
		About(finding.Setting, dotted).Fixf("%s", cmp.Or(fix, "remove it, or move it to where it belongs")).
		Editing(m.Rename(key, finding.Meant(key, parent.names(d.version)))...)
}

func (d decoder) suggestField(key string, parent *field, path value.Path) string {
	if fix := elsewhere[strings.ToLower(key)]; fix != "" && len(path) == 0 {
		return fix
	}
	if home := schema().find(key, nil); home != nil {
		return "it belongs at " + home.String() + ": check its indentation"
	}
	if closest := finding.Closest(key, parent.names(d.version)); closest != "" {
		return "did you mean " + closest + "?"
	}
	name, _, _ := strings.Cut(key, "=")
	switch spec := flagNamed(finding.Closest(name, d.flagNames())); {
	case spec != nil && spec.field != nil:
		return fmt.Sprintf("the field for --%s is %s", spec.name, spec.field)
	case spec != nil:
		return "it has no field: use the flag --" + spec.name
	case gateNamed(key) != nil:
		return "it is a feature gate: put it under featureGates"
	case schema().at(pathOf(key)...) != nil && strings.Contains(key, "."):
		return "write it as nested keys, not with dots"
	}
	return ""
}

// find returns the path below f whose last key is name, unless there are several.
func (f *field) find(name string, prefix value.Path) value.Path {
	if f.kind != "struct" {
		return nil
	}
	if f.members[name] != nil {
		return prefix.To(name)
	}
	var paths []value.Path
	for _, key := range slices.Sorted(maps.Keys(f.members)) {
		if path := f.members[key].find(name, prefix.To(key)); path != nil {
			paths = append(paths, path)
		}
	}
	if len(paths) != 1 {
		return nil
	}
	return paths[0]
}
