package inplace

import (
	"slices"

	"github.com/nodeboot/nodeboot/internal/compare"
	"github.com/nodeboot/nodeboot/internal/load"
	"github.com/nodeboot/nodeboot/internal/migrate"
	"github.com/nodeboot/nodeboot/internal/node"
)

// Move is what became of one group on AL2.
type Move struct {
	Before *load.Booted
	// After is nil for a group that is left as it is, and Reason then says why.
	After   *load.Booted
	Reason  error
	Entries []*migrate.Entry

	// keys has one for each root that has the group.
	keys []string
	// otherImages says when the group gets an image that its files do not name.
	otherImages []string
}

// Changes lists how the two nodes differ, but for the commands, which the entries account for.
func (m *Move) Changes() []compare.Change { return changes(m.Before.Node, m.After.Node) }

// changes leaves out a reference that is still the same one.
func changes(old, now *node.Node) []compare.Change {
	return slices.DeleteFunc(migrate.Changes(old, now), func(c compare.Change) bool {
		return c.From != nil && c.To != nil && c.From.String() == c.To.String()
	})
}

// Advice lists what the edits cannot settle.
func (m *Move) Advice() (advice []string) {
	if pinned := release().FindString(m.Before.Carried.Image); pinned != "" {
		advice = append(advice, "The group still pins the release "+pinned+"; check that AL2023 has an image of it.")
	}
	for _, when := range m.otherImages {
		advice = append(advice, "If "+when+", the image is not one that the files name, and has to be AL2023's too.")
	}
	switch source := m.Before.Carried.Source; {
	case source.Module != nil && !isFrom(source.Module, withAL2023):
		advice = append(advice, "This release of the module only hands the AMI type on, and the AWS provider has to know it. "+
			"For a NodeConfig, upgrade the module to 20.9 or later.")
	case source.NodeClass != nil && source.NodeClass.Get("amiSelectorTerms") == nil:
		advice = append(advice, "Check that your release of Karpenter has the AL2023 family.")
	}
	if slices.ContainsFunc(m.Entries, func(e *migrate.Entry) bool { return e.Outcome == migrate.Carried }) {
		advice = append(advice, "On AL2023 a script that fails does not keep the node from joining.")
	}
	return advice
}

func otherImages(g *load.Group) (cases []string) {
	if g.Carried == nil {
		return nil
	}
	for _, c := range g.Carried.Variants {
		if !c.Unlikely && c.Target.OS == "" && c.UserData.Len() > 0 && c.Image != g.Carried.Image {
			cases = append(cases, c.When)
		}
	}
	return cases
}
