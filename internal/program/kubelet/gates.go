package kubelet

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
	"github.com/nodeboot/nodeboot/target"
)

// BadGate reports a feature gate that makes the version exit.
var BadGate = finding.DefineFatal("kubelet-feature-gate", finding.Services, program,
	"A feature gate is unknown, removed, locked, or needed and off",
	"kubelet exits on a gate that its version does not know, on one that is locked to the other value, and on a "+
		"field or gate that needs a gate which is off. Gates are removed a few releases after their feature is final, "+
		"so user data that worked before an upgrade can fail this way. Before 1.29, nodeboot knows only common removals.")

var (
	//go:embed data/gates.txt
	gatesFile string
	//go:embed data/old-gates.txt
	oldGatesFile string
)

// firstGateTable is the version of the first letter in data/gates.txt.
const firstGateTable target.Version = 29

// The letters of data/gates.txt, and one for what it does not tell.
const (
	gateAbsent      = '-'
	gateOff         = '0'
	gateOn          = '1'
	gateLockedOff   = 'F'
	gateLockedOn    = 'T'
	gateUnconfirmed = '?'
)

type gate struct {
	states string
	gone   target.Version // of one that went before the table starts, if confirmed
	needs  []string       // GATE@MINOR
}

// gateNamed gives nil for a name that no version has.
func gateNamed(name string) *gate {
	always := func(state byte) string { return strings.Repeat(string(state), int(target.Newest-firstGateTable)+1) }
	if row := text.Row(gatesFile, name); row != nil {
		return &gate{states: row[1], needs: row[2:]}
	}
	if row := text.Row(oldGatesFile, name); row != nil {
		return &gate{states: always(gateAbsent), gone: minor(row[len(row)-1])}
	}
	if slices.Contains(gateGroups, name) {
		return &gate{states: always(gateOff)}
	}
	return nil
}

var gateGroups = []string{"AllAlpha", "AllBeta"}

// gates holds those that any version has.
var gates = sync.OnceValue(func() map[string]*gate {
	all := map[string]*gate{}
	for _, file := range []string{gatesFile, oldGatesFile, strings.Join(gateGroups, "\n")} {
		for row := range text.Rows(file) {
			all[row[0]] = gateNamed(row[0])
		}
	}
	return all
})

func (g *gate) stateIn(v target.Version) byte {
	switch {
	case v >= firstGateTable && g == nil:
		return gateAbsent
	case v >= firstGateTable:
		return g.states[v-firstGateTable]
	case g != nil && (g.gone != 0 && v >= g.gone || g.since() > firstGateTable):
		return gateAbsent
	case g != nil && g.states[0] == gateOff:
		return gateOff // still off in 1.29, so not on before
	}
	return gateUnconfirmed
}

// since is the first version in the table that has the gate, or zero.
func (g *gate) since() target.Version {
	if rest := strings.TrimLeft(g.states, string(gateAbsent)); rest != "" {
		return firstGateTable + target.Version(len(g.states)-len(rest))
	}
	return 0
}

// isOff reports whether a gate is certain to be off.
func (s *startup) isOff(name string) bool {
	set := s.get("featureGates")
	if on, ok := set.Get(name).Bool(); ok {
		return !on
	}
	if s.partial || !set.complete() || set.Get("AllAlpha").IsTrue() || set.Get("AllBeta").IsTrue() {
		return false
	}
	state := gateNamed(name).stateIn(s.version)
	return (state == gateOff || state == gateLockedOff) && !s.future
}

func (s *startup) checkGates() {
	set := s.config.Get("featureGates")
	before := len(s.found.All)
	for name, v := range set.Fields() {
		if !text.HasHole(name) {
			s.checkGate(name, v)
		}
	}
	if s.failedSince(before) {
		s.broken["featureGates"] = true
		return
	}
	for name, v := range set.Fields() {
		s.checkGateNeeds(name, v)
	}
	s.checkGatedFields()
}

func (s *startup) checkGate(name string, v *value.Value) {
	g := gateNamed(name)
	on, isBool := v.Bool()
	var problem string
	fix := "remove it"
	switch state := g.stateIn(s.version); {
	case g == nil && (s.future || state == gateUnconfirmed):
		s.found.Add(unchecked, v.Where(), "nodeboot does not know the feature gate %s; kubelet exits if %s does not either",
			name, s.real).About(finding.Setting, gatePath(name)).Fixf("%s", s.suggestGate(name, "make sure that this version has it"))
		return
	case g == nil:
		problem, fix = fmt.Sprintf("kubelet %s has no feature gate %s", s.version, name), s.suggestGate(name, fix)
	case state == gateAbsent && g.since() > s.version:
		problem = fmt.Sprintf("the feature gate %s was added in Kubernetes %s, and this node runs %s", name, g.since(), s.version)
	case state == gateAbsent:
		problem = fmt.Sprintf("the feature gate %s was removed %s", name, g.removal())
	case isBool && state == gateLockedOn && !on, isBool && state == gateLockedOff && on:
		problem = fmt.Sprintf("the feature gate %s is locked to %t in Kubernetes %s", name, !on, s.version)
	default:
		return
	}
	refuse(s.found, BadGate, v.Where(), name, problem, fix).About(finding.Setting, gatePath(name)).Editing(s.gateEdits(name, v)...)
}

func gatePath(name string) string { return "featureGates." + name }

func (g *gate) removal() string {
	switch present := strings.TrimRight(g.states, string(gateAbsent)); {
	case present != "":
		return "in Kubernetes " + (firstGateTable + target.Version(len(present))).String()
	case g.gone != 0:
		return "in Kubernetes " + g.gone.String()
	}
	return "by Kubernetes " + firstGateTable.String()
}

func (s *startup) suggestGate(name, otherwise string) string {
	if name == "FastImagePull" || name == "InstanceIdNodeName" {
		return "it is nodeadm's gate: put it in the NodeConfig's spec.featureGates"
	}
	if closest := finding.Closest(name, s.gateNames()); closest != "" {
		return "did you mean " + closest + "?"
	}
	return otherwise
}

// checkGateNeeds mirrors the check of dependencies between gates, which came in 1.35, for one gate that is set.
func (s *startup) checkGateNeeds(name string, v *value.Value) {
	on, ok := v.Bool()
	g := gateNamed(name)
	if !ok || g == nil {
		return
	}
	suffix := fmt.Sprintf("@%d", int(s.version))
	if on {
		for _, need := range g.needs {
			if other, ok := strings.CutSuffix(need, suffix); ok && s.isOff(other) {
				s.found.Add(BadGate, v.Where().Or(s.config.Get("featureGates", other).Where()),
					"the feature gate %s needs %s, which is off", name, other).So(exits).
					About(finding.Setting, gatePath(name)).Fixf("set both to the same value")
				return
			}
		}
		return
	}
	if dependants := s.defaultDependants(name + suffix); len(dependants) > 0 {
		s.found.Add(BadGate, v.Where(), "the feature gate %s is off, but needed by %s, on by default", name,
			strings.Join(dependants, ", ")).
			So(exits).About(finding.Setting, gatePath(name)).Fixf("turn those off too, or remove this one")
	}
}

// defaultDependants lists the gates that have a need, and are certain to be on without being set.
func (s *startup) defaultDependants(need string) []string {
	set := s.get("featureGates")
	if s.partial || s.future || !set.complete() || set.Get("AllBeta") != nil {
		return nil
	}
	var names []string
	for name, g := range gates() {
		if state := g.stateIn(s.version); (state == gateOn || state == gateLockedOn) && set.Get(name) == nil &&
			slices.Contains(g.needs, need) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (s *startup) checkGatedFields() {
	const defaultQuotaPeriod = 100 * time.Millisecond
	isSet := func(f setting) bool { return f.Len() > 0 || f.Str() != "" }
	isTrue := func(f setting) bool { return f.IsTrue() }
	isAmount := func(f setting) bool {
		amount, _ := parseQuantity(f.Str())
		return !amount.IsZero()
	}
	lasts := func(f setting) bool { return f.duration() != 0 }
	reported := map[string]bool{}
	for _, c := range []struct {
		field, gate string
		uses        func(setting) bool
	}{
		{"cpuCFSQuotaPeriod", "CustomCPUCFSQuotaPeriod", func(f setting) bool { return f.duration() != defaultQuotaPeriod }},
		{"cpuManagerPolicyOptions", "CPUManagerPolicyOptions", isSet},
		{"crashLoopBackOff.maxContainerRestartPeriod", "KubeletCrashLoopBackOffMax", isSet},
		{"defaultPodSysctls", "DefaultPodSysctls", isSet},
		{"enableSystemLogQuery", "NodeLogQuery", isTrue},
		{"imageMaximumGCAge", "ImageMaximumGCAge", lasts},
		{"imagePullCredentialsVerificationPolicy", "KubeletEnsureSecretPulledImages", isSet},
		{"logging.options.json.infoBufferSize", "LoggingAlphaOptions", isAmount},
		{"logging.options.text.infoBufferSize", "LoggingAlphaOptions", isAmount},
		{"logging.options.json.splitStream", "LoggingAlphaOptions", isTrue},
		{"logging.options.text.splitStream", "LoggingAlphaOptions", isTrue},
		{"memoryReservationPolicy", "MemoryQoS", func(f setting) bool { return f.Str() == "TieredReservation" }},
		{"memorySwap.swapBehavior", "NodeSwap", isSet},
		{"memoryThrottlingFactor", "MemoryQoS", func(f setting) bool { return s.version >= 37 && f.Str() != "0.9" }},
		{"preloadedImagesVerificationAllowlist", "KubeletEnsureSecretPulledImages", isSet},
		{"serverTLSBootstrap", "RotateKubeletServerCertificate", isTrue},
		{"shutdownGracePeriod", "GracefulNodeShutdown", lasts},
		{"shutdownGracePeriodByPodPriority", "GracefulNodeShutdownBasedOnPodPriority", isSet},
		{"shutdownGracePeriodCriticalPods", "GracefulNodeShutdown", lasts},
		{"topologyManagerPolicyOptions", "TopologyManagerPolicyOptions", isSet},
		{"tracing", "KubeletTracing", func(setting) bool { return true }},
	} {
		if f := s.get(c.field); f.IsSet() && c.uses(f) && s.isOff(c.gate) {
			s.broken[f.path] = true
			if !reported[c.gate] {
				s.needGate(f.String(), f.userOrigin(), c.gate).About(finding.Setting, f.path)
			}
			reported[c.gate] = true
		}
	}
}

func (s *startup) needGate(what string, at text.Origin, gate string) *finding.Finding {
	return s.found.Add(BadGate, at.Or(s.config.Get("featureGates", gate).Where()),
		"%s needs the feature gate %s, which is off", what, gate).So(exits).
		Fixf("set %s to true in featureGates, or do without the setting", gate)
}
