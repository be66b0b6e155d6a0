package kubelet

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
)

var (
	fieldCase = finding.Define("kubelet-field-case", diag.Warning,
		"A kubelet field is in the wrong letter case",
		"kubelet's main file is case-sensitive, so the field is ignored there. In a drop-in, such as a NodeConfig's "+
			"`kubelet.config`, kubelet reads both spellings and keeps the one that sorts last, its own defaults included: "+
			"`maxpods` beats `maxPods`, and `MaxPods` loses. Where the field happens to apply, this is a note.")
	zeroIsDefault = finding.Define("kubelet-zero-is-default", diag.Note,
		"kubelet reads a zero in its configuration as its default",
		"For many fields kubelet cannot tell zero from absent. `maxPods: 0` gives 110, which is a warning, and "+
			"`imageMinimumGCAge: 0s` gives two minutes. The matching flag does take a zero, and so does a drop-in before 1.32.")
)

// loadFiles mirrors loadConfigFile and mergeKubeletConfigurations in cmd/kubelet/app/server.go.
func (s *startup) loadFiles(main *value.Value, dropIns []*value.Value) {
	s.config = cmp.Or(s.decode(main, false), value.NewMap(text.Origin{}))
	var base *value.Value
	if len(dropIns) > 0 && hasEarlyDropIns(s.version) {
		base = s.config.Clone()
	}
	for _, dropIn := range dropIns {
		var log value.Log
		patch := s.decode(dropIn, true)
		if base != nil {
			s.adaptEarlyDropIn(patch, base)
		}
		log.Merge(s.config, patch, configPath, value.NullDeletes, value.Cause{Why: "a later drop-in sets it"})
		for _, loss := range log.Losses {
			winner := s.config.Get(loss.Path[len(configPath):]...)
			if by := loss.By.By(); by != "" && !sameSetting(loss.Lost, winner) {
				loss.Cause = ruledIfKnown(value.Cause{
					Why: "kubelet reads a later drop-in from " + by + " that sets it", Rule: value.Overridden,
					Fix: "set it in a drop-in whose name sorts later, or where " + by + " takes it from",
				}, winner)
			}
			s.losses.Replace(loss.Path, loss.Lost, nil, loss.By, loss.Cause)
		}
	}
	for _, m := range s.miscased {
		s.applyMiscased(m)
	}
	s.applyDefaults(s.config, value.NewPath())
}

// miscased is a field of a drop-in whose key differs from the real one in letter case only.
type miscased struct {
	path    value.Path
	written string
	value   *value.Value
	edits   []finding.Edit
}

// applyMiscased mirrors what follows the merge patch: the JSON is written with sorted keys, then decoded without
// regard to case, so of two spellings the one that sorts last wins.
func (s *startup) applyMiscased(m miscased) {
	last := len(m.path) - 1
	ignored := !m.value.IsSet()
	for path, leaf := range m.value.Leaves(m.path) {
		existing := s.config.Get(path...)
		switch {
		case !leaf.IsSet() || leaf.Kind() == value.Map:
		case m.written < m.path[last] && s.outranksMiscased(path, existing):
			ignored = ignored || !value.Equal(existing, leaf)
		default:
			s.asWritten[path.String()] = hasEarlyDropIns(s.version)
			s.losses.Set(s.config, configPath, path, leaf, value.Cause{Why: "a drop-in sets it as " + m.written})
		}
	}
	f := s.found.Add(fieldCase, m.value.Where(), "%s is in the wrong letter case", m.written).
		About(finding.Setting, m.path[:last].To(m.written).String()).Fixf("write %s", m.path[last]).Editing(m.edits...)
	if ignored {
		f.So("kubelet keeps the value that %s already has", m.path)
	} else {
		f.Then("kubelet applies it as %s only because it is in a drop-in", m.path).As(diag.Note)
	}
}

// outranksMiscased reports whether the merged JSON also has the field in its right spelling.
func (s *startup) outranksMiscased(path value.Path, existing *value.Value) bool {
	if hasEarlyDropIns(s.version) {
		return s.asWritten[path.String()]
	}
	return existing.IsSet() || alwaysWritten(path)
}

// alwaysWritten reports whether kubelet's defaults put the field in the JSON that drop-ins are merged into.
func alwaysWritten(path value.Path) bool {
	return defaults()[path.String()] != nil || schema().at(path...).kind == "duration" ||
		path.String() == "serializeImagePulls" || path.String() == "logging.verbosity"
}

// applyDefaults removes nulls, and puts kubelet's default where a file's zero asks for it.
func (s *startup) applyDefaults(m *value.Value, prefix value.Path) {
	for key, v := range m.Fields() {
		switch path := append(prefix, key); { //nolint:gocritic // See value.NewPath.
		case !v.IsSet():
			m.Delete(key)
		case v.Kind() == value.Map:
			s.applyDefaults(v, path)
		case key == "podPidsLimit" && len(prefix) == 0 && v.Kind() == value.Int && strings.HasPrefix(v.Str(), "-"):
			if !s.asWritten[key] {
				m.Put(key, value.NewInt(v.Origin, -1))
			}
		case s.asksForDefault(path, v):
			s.zeros = append(s.zeros, zero{slices.Clone(path), v})
			m.Put(key, defaults()[path.String()].Clone())
		}
	}
}

// asksForDefault reports a zero that kubelet cannot tell from an absent field, where that has another default.
func (s *startup) asksForDefault(path value.Path, v *value.Value) bool {
	if f := schema().at(path...); f == nil || f.pointer || !isZero(v, f.kind) {
		return false
	}
	dotted := path.String()
	return defaults()[dotted] != nil && !s.asWritten[dotted] && !s.broken[dotted]
}

// zero is a field that a file sets to zero, and that so has kubelet's default.
type zero struct {
	path  value.Path
	value *value.Value
}

func isZero(v *value.Value, kind string) bool {
	if kind == "duration" {
		d, err := time.ParseDuration(v.Str())
		return err == nil && d == 0
	}
	n, isNumber := v.Int()
	return isNumber && n == 0 || v.Kind() == value.String && v.Str() == ""
}

func (s *startup) reportZeros() {
	for _, z := range s.zeros {
		name := z.path.String()
		if slices.Contains([]string{"nodeStatusReportFrequency", "eventBurst", "kubeAPIBurst"}, name) && s.flagFor[name] == "" {
			s.config.Delete(name) // these defaults depend on the version or on another field
		}
		if s.flagFor[name] != "" || !z.value.Where().IsUser() {
			continue
		}
		s.losses.Replace(configPath.To(z.path...), z.value, nil, builtIn, value.Cause{Why: "kubelet reads zero as its default"})
		f := s.found.Add(zeroIsDefault, z.value.Where(), "kubelet reads %s %q as absent, and uses its default%s",
			name, z.value.Str(), strings.TrimRight(" "+s.config.Get(z.path...).Str(), " ")).
			About(finding.Setting, name).Fixf("remove it, or give it another value")
		if name == "maxPods" {
			f.As(diag.Warning)
		}
	}
}

var badFile = finding.DefineFatal("kubelet-bad-file", finding.Services, program,
	"kubelet cannot load a configuration file",
	"The main file and each `.conf` drop-in must be one YAML or JSON map with `kind: KubeletConfiguration` and "+
		"`apiVersion: kubelet.config.k8s.io/v1beta1`. kubelet exits on any other.")

const (
	configKind       = "KubeletConfiguration"
	configAPIVersion = "kubelet.config.k8s.io/v1beta1"
	typeFix          = "start it with apiVersion: " + configAPIVersion + " and kind: " + configKind
)

// ParseFile reads kubelet's main file or a drop-in, for Input. It reports a file that kubelet cannot load.
// The result is opaque for such a file, and for one whose shape is hidden by holes.
func ParseFile(path string, content text.Text, found *finding.List) *value.Value {
	at := content.Origin()
	stream, err := value.Parse(content, value.YAML11)
	doc := stream.First()
	switch {
	case err == nil && doc.Kind() == value.Map:
		if typed := doc.Get("kind").IsSet() && doc.Get("apiVersion").IsSet(); !typed && !doc.HasUnknownKey() {
			refuseFile(found, path, doc.Origin.Or(at), "lacks kind or apiVersion").Fixf(typeFix)
		}
		return doc
	case !content.Known():
	case err != nil:
		refuseFile(found, path, value.Syntax(err).At.Or(at), "is neither YAML nor JSON ("+err.Error()+")").Fixf("correct its syntax")
	default:
		refuseFile(found, path, at, "holds "+doc.Kind().String()+", not a map of settings").Fixf(typeFix)
	}
	return value.NewUnknown(at, "the content of "+path)
}

// CheckProviders reports a file for --image-credential-provider-config that kubelet cannot load. At is where it is written.
func CheckProviders(path string, content text.Text, at text.Origin, found *finding.List) {
	stream, err := value.ParseYAML(content, value.YAML11)
	switch doc := stream.First(); {
	case !content.Known():
	case err != nil:
		refuseFile(found, path, value.Syntax(err).At.Or(at), "is neither YAML nor JSON ("+err.Error()+")").Fixf("correct its syntax")
	case doc.Get("kind").Str() != "CredentialProviderConfig" || doc.Get("providers").Len() == 0:
		refuseFile(found, path, at, "is not a CredentialProviderConfig with a provider").
			Fixf("keep the file's kind, apiVersion and ECR provider, and add to its providers")
	}
}

func refuseFile(found *finding.List, path string, at text.Origin, problem string) *finding.Finding {
	return found.Add(badFile, at, "%s %s", path, problem).So(exits).About(finding.File, path)
}
