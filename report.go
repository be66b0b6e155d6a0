package nodeboot

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/load"
	"github.com/nodeboot/nodeboot/internal/policy"
	"github.com/nodeboot/nodeboot/internal/secret"
	"github.com/nodeboot/nodeboot/target"
)

// Report is the result of a check.
type Report struct {
	Findings []diag.Finding `json:"findings"`
	// NodeGroups lists every node group that was found, read or not.
	NodeGroups []NodeGroup `json:"groups"`
	// Unmet says, for each requirement, what does not meet it.
	Unmet []string `json:"unmet,omitempty"`
	// Edits has, if FSOptions asks, the edits that fix each of Findings, by its index. It may be nil.
	Edits [][]diag.Edit `json:"-"`
	// Groups counts the node groups. It is 0 for an input that was skipped.
	Groups int `json:"-"`
	// Read lists the other files that went into a spec, such as those that it extends.
	Read []string `json:"-"`
}

// NodeGroup is the account of one node group.
type NodeGroup struct {
	// Name is its address or its name in its file, or the file's path where that is all one group.
	Name string `json:"name"`
	File string `json:"file"`
	Line int    `json:"line"`
	// Files lists every file that went into it, File first.
	Files  []string      `json:"files"`
	Target target.Target `json:"target"`
	// Assumed lists those of os, launch and kubernetes that nothing stated.
	Assumed  []string `json:"assumed"`
	Coverage Coverage `json:"coverage"`
	// Reason says why the coverage is not full, and how to have the rest read.
	Reason string `json:"reason,omitempty"`
	// Dormant is set where the configuration switches the group off. Its faults are notes, and nothing is required of it.
	Dormant bool `json:"dormant,omitempty"`
	// Policies has the verdict of each policy that the group is held to, by name.
	Policies map[string]Verdict `json:"policies,omitempty"`
}

// Coverage says how much of a group's user data was read. An unknown word, or a script that the node downloads,
// leaves it full.
type Coverage string

// The degrees of coverage.
const (
	FullCoverage    = Coverage(load.Full)
	PartialCoverage = Coverage(load.Partial)
	NoCoverage      = Coverage(load.None)
)

// Verdict is what a policy says of a node group.
type Verdict string

// The verdicts. A policy is skipped where its when does not hold, and excepted where the project file frees the group.
const (
	PolicyPassed   = Verdict(policy.Pass)
	PolicyFailed   = Verdict(policy.Fail)
	PolicyUnknown  = Verdict(policy.Unknown)
	PolicySkipped  = Verdict(policy.Skipped)
	PolicyExcepted = Verdict(policy.Excepted)
)

// Requirement is something that a check can demand of every node group. Each also demands that there is one.
type Requirement string

// The requirements.
const (
	// RequireCoverage demands that each group is read in full, and that no policy is unknown.
	RequireCoverage Requirement = "coverage"
	// RequireTarget demands that no group has its OS, launch mode or version assumed.
	RequireTarget Requirement = "target"
)

func validateRequirements(all []Requirement) error {
	for _, r := range all {
		if r != RequireCoverage && r != RequireTarget {
			return fmt.Errorf("%q cannot be required: choose from %s, %s", r, RequireCoverage, RequireTarget)
		}
	}
	return nil
}

// Lacks says in one line each what does not meet the requirements.
func (r *Report) Lacks(required ...Requirement) []string {
	var lines []string
	live := slices.DeleteFunc(slices.Clone(r.NodeGroups), func(g NodeGroup) bool { return g.Dormant })
	switch {
	case len(live) > 0 || len(required) == 0:
	case len(r.NodeGroups) > 0:
		return []string{"no node group was found that is switched on"}
	default:
		return []string{"no node group was found"}
	}
	for _, g := range live {
		place := fmt.Sprintf("%s:%d: %s", g.File, g.Line, strings.TrimPrefix(g.Name+": ", g.File+": "))
		if g.Coverage != FullCoverage && slices.Contains(required, RequireCoverage) {
			lines = append(lines, fmt.Sprintf("%scoverage is %s: %s", place, g.Coverage, g.Reason))
		}
		if unknown := g.unknownPolicies(); unknown != nil && slices.Contains(required, RequireCoverage) {
			lines = append(lines, fmt.Sprintf("%sit is not known whether it meets %s", place, strings.Join(unknown, ", ")))
		}
		if len(g.Assumed) > 0 && slices.Contains(required, RequireTarget) {
			lines = append(lines, fmt.Sprintf("%snothing states --%s; give it as a flag, or under targets in .nodeboot.yaml",
				place, strings.Join(g.Assumed, ", --")))
		}
	}
	return lines
}

func (g NodeGroup) unknownPolicies() (rules []string) {
	for _, name := range slices.Sorted(maps.Keys(g.Policies)) {
		if g.Policies[name] == PolicyUnknown {
			rules = append(rules, finding.PolicyPrefix+name)
		}
	}
	return rules
}

func nodeGroup(b *load.Booted) NodeGroup {
	coverage, reason := b.Coverage()
	place := b.At.Place()
	g := NodeGroup{
		Name: cmp.Or(b.Name, place.File), File: place.File, Line: place.Line, Files: b.Group.Files(), Target: b.Target,
		Assumed:  b.Assumed(),
		Coverage: Coverage(coverage), Reason: reason, Dormant: b.Carried != nil && b.Carried.Dormant,
	}
	if b.Doc != nil {
		g.Files = append(g.Files, b.Doc.Read...)
	}
	secret.Hide(&g, b.Findings.Secrets)
	for name, verdict := range b.Verdicts {
		if g.Policies == nil {
			g.Policies = map[string]Verdict{}
		}
		g.Policies[name] = Verdict(verdict)
	}
	return g
}
