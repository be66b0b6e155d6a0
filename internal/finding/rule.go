package finding

import (
	"maps"
	"slices"

	"github.com/nodeboot/nodeboot/diag"
)

// Rule is one kind of finding. A fatal one says where its findings stop the node, unless they say otherwise.
type Rule struct {
	diag.Rule
	stop Stop
}

// catalogue has room for all, since every run fills it.
var catalogue = make(map[string]*Rule, 200)

// Define enters a rule in the catalogue. Call it from a package-level variable, beside the code that reports it.
// The summary is one line without a full stop; doc is a short paragraph of Markdown.
//
//go:noinline
func Define(name string, severity diag.Severity, summary, doc string) *Rule {
	if catalogue[name] != nil {
		panic("rule defined twice: " + name)
	}
	catalogue[name] = &Rule{Rule: diag.Rule{Name: name, Severity: severity, Summary: summary, Doc: doc}}
	return catalogue[name]
}

// DefineFatal is Define for an error that keeps the node out: program fails at that stage.
//
//go:noinline
func DefineFatal(name string, stage Stage, program, summary, doc string) *Rule {
	rule := Define(name, diag.Error, summary, doc)
	rule.stop = Stop{stage, program}
	return rule
}

// Catalogue lists every rule by name.
func Catalogue() []diag.Rule {
	rules := make([]diag.Rule, 0, len(catalogue))
	for _, name := range slices.Sorted(maps.Keys(catalogue)) {
		rules = append(rules, catalogue[name].Rule)
	}
	return rules
}

// Stage is how far a node gets.
type Stage uint8

// The stages, in order.
const (
	// Input is the reading of a spec, template or manifest.
	Input Stage = iota + 1
	// Launch is the work of EC2, EKS, Karpenter and the tools that call them.
	Launch
	// UserData is the decoding of user data, and the run of its scripts.
	UserData
	// Bootstrap is the work of nodeadm, bootstrap.sh or their like.
	Bootstrap
	// Services is the start of containerd and kubelet.
	Services
	// Register is kubelet's first contact with the cluster.
	Register
	// Pods is the start of the first pod.
	Pods
)

// Stop is where a node stops, and the program that fails or refuses there. The zero value is nowhere.
type Stop struct {
	Stage   Stage
	Program string
}

// Outcome is what a finding means for the node.
type Outcome uint8

// The outcomes.
const (
	// Survives is that of a finding which keeps no node out.
	Survives Outcome = iota
	// Unusable means that the input gives no node at all.
	Unusable
	NotLaunched
	NeverJoins
	RunsNoPods
)

func (s Stage) outcome() Outcome {
	switch s {
	case 0:
		return Survives
	case Input:
		return Unusable
	case Launch:
		return NotLaunched
	case Pods:
		return RunsNoPods
	default:
		return NeverJoins
	}
}
