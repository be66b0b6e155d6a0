package cloudformation

import (
	"fmt"
	"slices"

	"github.com/nodeboot/nodeboot/internal/carrier"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/value"
)

// maxConditionDepth ends a condition that is defined by itself.
const maxConditionDepth = 50

// test decides a condition, which is part of the one named within.
func (e *evaluator) test(condition *value.Value, within string, depth int) bool {
	if depth > maxConditionDepth || !e.spend(perValue) {
		return false
	}
	switch name, argument := function(condition); name {
	case "Condition":
		return e.test(e.doc.Get("Conditions", argument.Str()), within, depth+1)
	case "Not":
		return !e.test(argument.Get("0"), within, depth+1)
	case "And", "Or":
		decisive := name == "Or"
		for _, item := range argument.Items() {
			if e.test(item, within, depth+1) == decisive {
				return decisive
			}
		}
		return !decisive
	case "Equals":
		return e.equals(argument, within)
	default:
		return condition.IsTrue()
	}
}

func (e *evaluator) equals(argument *value.Value, within string) bool {
	key := e.spell(argument)
	if result, ok := e.assumed[key]; ok {
		return result
	}
	// A comparison that leads back to itself through Fn::If ends here.
	e.assumed[key] = false
	a, b := e.eval(argument.Get("0")), e.eval(argument.Get("1"))
	if a.Known() && b.Known() {
		e.offer(argument.Get("0"), b)
		e.offer(argument.Get("1"), a)
		e.assumed[key] = a.Str() == b.Str()
	} else {
		e.open, e.within = append(e.open, key), append(e.within, within)
		e.assumed[key] = e.byDefault(argument.Get("0")) == e.byDefault(argument.Get("1"))
	}
	return e.assumed[key]
}

// byDefault gives one side of a comparison where even an empty default stands.
func (e *evaluator) byDefault(side *value.Value) string {
	if name, argument := function(side); name == "Ref" {
		if e.chosen.value != nil && argument.Str() == e.chosen.parameter {
			return e.chosen.value.Str()
		}
		if given := e.doc.Get("Parameters", argument.Str(), "Default"); given != nil {
			return given.Str()
		}
	}
	return e.spell(side)
}

// spell gives the same text for an expression in either form.
func (e *evaluator) spell(v *value.Value) string {
	if !e.spend(perValue + v.Text().Len()) {
		return ""
	}
	if name, argument := function(v); name != "" {
		return name + "(" + e.spell(argument) + ")"
	}
	spelt := []byte(v.Str())
	for _, item := range v.Items() {
		spelt = append(append(spelt, e.spell(item)...), 0)
	}
	return string(spelt)
}

// assume makes a condition come out as wanted, as it must for a resource that depends on it to exist.
func (e *evaluator) assume(condition *value.Value, want bool, depth int) {
	if depth > maxConditionDepth || !e.spend(perValue) {
		return
	}
	switch name, argument := function(condition); name {
	case "Condition":
		e.assume(e.doc.Get("Conditions", argument.Str()), want, depth+1)
	case "Not":
		e.assume(argument.Get("0"), !want, depth+1)
	case "And", "Or":
		items := argument.Items()
		if want == (name == "Or") && len(items) > 0 {
			if e.test(condition, "", depth+1) == want {
				return
			}
			items = items[:1]
		}
		for _, item := range items {
			e.assume(item, want, depth+1)
		}
	case "Equals":
		e.assumed[e.spell(argument)] = want
	}
}

const (
	// maxChoices bounds the allowed values that are tried for one resource, and maxBranches those kept for one group.
	maxChoices, maxBranches = 16, 24
	// maxBranchWork ends the search well before the template counts as too large.
	maxBranchWork = maxWork / 4
)

// choice gives a parameter another value than its default.
type choice struct {
	parameter string
	value     *value.Value
}

// offer notes the other allowed values of a parameter that a condition compares with a known value.
func (e *evaluator) offer(side, other *value.Value) {
	name, argument := function(side)
	if name != "Ref" {
		return
	}
	parameter := e.doc.Get("Parameters", argument.Str())
	allowed, usual := parameter.Get("AllowedValues").Items(), parameter.Get("Default").Str()
	// One value is enough to turn the comparison around.
	i := slices.IndexFunc(allowed, func(v *value.Value) bool { return (v.Str() == other.Str()) != (usual == other.Str()) })
	if i < 0 {
		return
	}
	if c := (choice{argument.Str(), allowed[i]}); len(e.choices) < maxChoices && !slices.Contains(e.choices, c) {
		e.choices = append(e.choices, c)
	}
}

// addBranches reads a resource again for each choice, one at a time, and keeps what boots differently.
func (t *template) addBranches(id string, groups []*carrier.Group, choices []choice) {
	for _, c := range choices {
		if t.work > maxBranchWork {
			return
		}
		others, _ := t.variants(id, c)
		for _, other := range others {
			i := slices.IndexFunc(groups, func(g *carrier.Group) bool { return g.Name == other.Name })
			if i < 0 {
				continue
			}
			for _, branch := range append([]*carrier.Group{other}, other.Variants...) {
				addBranch(groups[i], branch, c)
			}
		}
	}
}

func addBranch(g, branch *carrier.Group, c choice) {
	// Whoever picks another image picks an instance type to go with it.
	branch.Findings.Remove(func(f *finding.Finding) bool { return f.Rule == carrier.WrongArch })
	alike := func(known *carrier.Group) bool {
		return known.Target == branch.Target && known.UserData.String() == branch.UserData.String() &&
			len(known.Findings.All) >= len(branch.Findings.All)
	}
	if len(g.Branches) == maxBranches || branch.Hidden != "" ||
		slices.ContainsFunc(g.Readings(), alike) {
		return
	}
	when := fmt.Sprintf("%s is %s", c.parameter, c.value.Str())
	if branch.When != "" {
		when += " and " + branch.When
	}
	branch.When, branch.Variants = when, nil
	g.Branches = append(g.Branches, branch)
}
