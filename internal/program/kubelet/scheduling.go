package kubelet

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
)

var (
	restrictedLabel = finding.DefineFatal("restricted-label", finding.Services, program,
		"kubelet may not give itself this label",
		"Under `kubernetes.io` and `k8s.io`, kubelet sets only a few well-known labels and those under "+
			"`node.kubernetes.io` and `kubelet.kubernetes.io`. With any other, such as `node-role.kubernetes.io/worker`, it exits.")
	invalidLabel = finding.DefineFatal("invalid-label", finding.Services, program,
		"A label's key or value is not valid",
		"A key is an optional DNS prefix and `/`, then a name. Name and value have at most 63 letters, digits, `-`, `_` "+
			"and `.`, and start and end with a letter or digit. kubelet exits on any other.")
)

// wellKnownLabels are the keys outside the two open namespaces that kubelet may set (k8s.io/kubelet, pkg/apis).
var wellKnownLabels = []string{
	"kubernetes.io/hostname", "kubernetes.io/os", "kubernetes.io/arch",
	"topology.kubernetes.io/zone", "topology.kubernetes.io/region",
	"failure-domain.beta.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/region",
	"beta.kubernetes.io/instance-type", "beta.kubernetes.io/os", "beta.kubernetes.io/arch",
}

const (
	valueSyntax = "at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"
	keySyntax   = "an optional lower-case DNS prefix and one '/', then " + valueSyntax
)

// CheckLabel reports a label that makes kubelet exit, and returns false if it did. Unknown parts may be anything.
func CheckLabel(key, val text.Text, found *finding.List) bool {
	k, v := key.String(), val.String()
	switch {
	case key.Known() && !validKey(k):
		fix := "use " + keySyntax
		if v == "" && strings.Count(k, ":") == 1 {
			fix = "write " + strings.Replace(k, ":", "=", 1)
		} else if strings.ContainsAny(k, "“”‘’") {
			fix = "remove the curly quotes"
		}
		refuse(found, invalidLabel, key.Origin(), k, fmt.Sprintf("%q is not a valid label key", k), fix).
			About(finding.Setting, k).Over(key)
	case key.Known() && isRestricted(k), strings.HasPrefix(k, "node-role.kubernetes.io/"):
		prefix, name, _ := strings.Cut(k, "/")
		instead := "node.kubernetes.io/" + name + "=" + v
		if prefix == "node-role.kubernetes.io" {
			instead = "node.kubernetes.io/role=" + name
		}
		found.Add(restrictedLabel, key.Origin(), "%s is a restricted label that a node may not give itself", k).So(exits).
			About(finding.Setting, k).Fixf("use %s, or label the node after it joins", instead)
	case val.Known() && !validValue(v), key.Known() && startsBadly(v):
		fix := "use " + valueSyntax
		if strings.Contains(v, "=") {
			fix = "separate labels with commas; a value has " + valueSyntax
		}
		refuse(found, invalidLabel, val.Origin().Or(key.Origin()), knownPart(v),
			fmt.Sprintf("%q is not a valid label value for %s", v, k), fix).About(finding.Setting, k).Over(val)
	default:
		return true
	}
	return false
}

func validKey(s string) bool   { return len(content.IsLabelKey(s)) == 0 }
func validValue(s string) bool { return len(content.IsLabelValue(s)) == 0 }

// startsBadly reports a value that is invalid whatever its holes hold. After the first hole, another label may have begun.
func startsBadly(s string) bool {
	before, _, _, found := text.CutHole(s)
	return found && before != "" && !validValue(before+"0") && !strings.Contains(before, "$")
}

func isRestricted(key string) bool {
	prefix, _, hasPrefix := strings.Cut(key, "/")
	under := func(domain string) bool { return prefix == domain || strings.HasSuffix(prefix, "."+domain) }
	return hasPrefix && (under("kubernetes.io") || under("k8s.io")) &&
		!under("node.kubernetes.io") && !under("kubelet.kubernetes.io") && !slices.Contains(wellKnownLabels, key)
}

var invalidTaint = finding.DefineFatal("invalid-taint", finding.Services, program,
	"A taint is not valid",
	"A taint is `key=value:Effect` or `key:Effect`, where key and value follow the rules for labels and the effect is "+
		"`NoSchedule`, `PreferNoSchedule` or `NoExecute`. The EKS API's `NO_SCHEDULE` is not kubelet's spelling. "+
		"No two taints may have the same key and effect.")

const effectChoices = "NoSchedule, PreferNoSchedule or NoExecute"

var effects = []string{"NoSchedule", "PreferNoSchedule", "NoExecute"}

// Effect returns kubelet's spelling of a taint effect that is written in any letter case, or as the EKS API does.
func Effect(spelling string) (effect string, ok bool) {
	spelling = strings.ReplaceAll(strings.ReplaceAll(spelling, "_", ""), "-", "")
	for _, effect := range effects {
		if strings.EqualFold(effect, spelling) {
			return effect, true
		}
	}
	return "", false
}

// Taint is a taint in its parts.
type Taint struct{ Key, Value, Effect text.Text }

// SplitTaint takes key=value:Effect or key:Effect apart. It checks nothing.
func SplitTaint(t text.Text) Taint {
	pair, effect := t, t.From(t.Len())
	if i := strings.LastIndex(t.String(), ":"); i >= 0 {
		pair, effect = t.Slice(0, i), t.From(i+1)
	}
	key, val, _ := pair.Cut("=")
	return Taint{key, val, effect}
}

// Text spells the taint as key=value:Effect or key:Effect.
func (t Taint) Text() text.Text {
	pair := t.Key
	if t.Value.Len() > 0 {
		pair = text.Join([]text.Text{t.Key, t.Value}, "=")
	}
	if t.Effect.Len() == 0 {
		return pair
	}
	return text.Join([]text.Text{pair, t.Effect}, ":")
}

// CheckTaint reports a taint that keeps the node from joining, and returns false if it did. Unknown parts pass.
func CheckTaint(t Taint, found *finding.List) bool {
	whole, given := t.Text(), t.Effect.String()
	effect, isEffect := Effect(given)
	var written, problem, fix string
	switch {
	case given == "" && !whole.Known():
		return true // the rest may lie in the hole
	case given == "":
		written, problem = whole.String(), fmt.Sprintf("the taint %q does not end in an effect", whole)
		fix = "write key=value:Effect, with " + effectChoices
	case t.Effect.Known() && given != effect:
		written, problem, fix = given, fmt.Sprintf("%q is not a taint effect", given), "use "+effectChoices
		if isEffect {
			fix = "write " + effect
		}
	case t.Key.Known() && !validKey(t.Key.String()):
		written, problem, fix = t.Key.String(), fmt.Sprintf("%q is not a valid taint key", t.Key), "use "+keySyntax
	case t.Value.Known() && !validValue(t.Value.String()):
		written, problem, fix = t.Value.String(), fmt.Sprintf("%q is not a valid taint value", t.Value), "use "+valueSyntax
	default:
		return true
	}
	at := whole.Origin()
	var edits []finding.Edit
	if written == given {
		at = t.Effect.Origin().Or(at)
		edits = finding.Respell(at, given, finding.Meant(given, effects))
	}
	refuse(found, invalidTaint, at, written, problem, fix).About(finding.Setting, whole.String()).Over(whole).Editing(edits...)
	return false
}

// field is the taint as an item of registerWithTaints.
func (t Taint) field() *value.Value {
	if whole := t.Text(); t.Effect.Len() == 0 && !whole.Known() {
		return value.NewUnknown(whole.Origin(), whole.String())
	}
	return t.Map()
}

// Map gives the taint as a map of key, value and effect.
func (t Taint) Map() *value.Value {
	item := value.NewMap(t.Key.Origin()).Put("key", value.NewString(t.Key))
	if t.Value.Len() > 0 {
		item.Put("value", value.NewString(t.Value))
	}
	return item.Put("effect", value.NewString(t.Effect))
}

func taintOf(item *value.Value) Taint {
	if item.Kind() != value.Map {
		return Taint{Key: item.Text()}
	}
	key := item.Get("key").Text()
	if key.Len() == 0 {
		key = text.At(item.Origin, "")
	}
	return Taint{key, item.Get("value").Text(), item.Get("effect").Text()}
}

// taintStrings spells registerWithTaints as State.Taints does.
func taintStrings(field *value.Value) *value.Value {
	list := value.NewList(field.Where())
	if field.Opaque() {
		return list.Append(field)
	}
	for _, item := range field.Items() {
		list.Append(value.NewString(taintOf(item).Text()))
	}
	return list
}

// checkTaints checks the items of registerWithTaints, alone and together.
func checkTaints(field *value.Value, found *finding.List) {
	seen := map[[2]string]bool{}
	for _, item := range field.Items() {
		t := taintOf(item)
		if item.Opaque() || !CheckTaint(t, found) || !t.Key.Known() || !t.Effect.Known() {
			continue
		}
		id := [2]string{t.Key.String(), t.Effect.String()}
		if seen[id] {
			found.Add(invalidTaint, item.Origin, "two taints have the key %s and the effect %s", t.Key, t.Effect).
				So("the node cannot register").Stops(finding.Register, program).About(finding.Setting, t.Text().String()).
				Fixf("keep one of them")
		}
		seen[id] = true
	}
}
