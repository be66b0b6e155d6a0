package kubelet

import (
	"cmp"
	"strings"

	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
)

// scalarKind gives the kind of value that a field takes, if quotes can be all that is wrong with one.
func (f *field) scalarKind() value.Kind {
	switch {
	case f.kind == "string":
		return value.String
	case f.kind == "bool":
		return value.Bool
	case f.kind == "float64":
		return value.Float
	case strings.Contains(f.kind, "int"):
		return value.Int
	}
	return value.Absent
}

// flagEdits respells a flag that kubelet does not have. It removes a retired one, unless something else has to be set
// in its place.
func (s *startup) flagEdits(f *Flag) []finding.Edit {
	written, _, _ := f.Words[0].Cut("=")
	switch spec := f.spec; {
	case spec == nil:
		name := strings.TrimLeft(f.Name, "-")
		if _, foreign := bootstrapOptions[name]; foreign {
			return nil
		}
		meant := finding.Meant(name, s.flagNames())
		if byField := flagsByField()[name]; byField != nil && byField.existsIn(s.version) {
			meant = cmp.Or(meant, byField.name)
		}
		if meant != "" {
			return finding.Respell(written.OriginAt(0), written.String(), "--"+meant)
		}
	case spec.windows || s.version < spec.from:
	case spec.advice == "" || strings.HasPrefix(spec.advice, "remove it"):
		return []finding.Edit{finding.RemoveWords.On(text.Join(f.Words, " "), "")}
	case spec.advice == "use --"+strings.TrimPrefix(spec.name, "experimental-"):
		return finding.Respell(written.OriginAt(0), written.String(), strings.TrimPrefix(spec.advice, "use "))
	}
	return nil
}

// gateEdits respells an unknown gate. It removes a retired one, unless it was set against what has become final.
func (s *startup) gateEdits(name string, v *value.Value) []finding.Edit {
	g := gateNamed(name)
	if g == nil {
		return s.config.Get("featureGates").Rename(name, finding.Meant(name, s.gateNames()))
	}
	last := strings.TrimRight(g.states, string(gateAbsent))
	against := strings.HasSuffix(last, string(gateLockedOn)) && !v.IsTrue() ||
		strings.HasSuffix(last, string(gateLockedOff)) && v.IsTrue()
	if g.stateIn(s.version) != gateAbsent || g.since() > s.version || against {
		return nil
	}
	return []finding.Edit{finding.RemoveSwitch.On(text.At(v.Where(), name), "")}
}

func (s *startup) gateNames() (names []string) {
	for name, g := range gates() {
		if g.stateIn(s.version) != gateAbsent {
			names = append(names, name)
		}
	}
	return names
}
