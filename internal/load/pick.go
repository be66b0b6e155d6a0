package load

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/boot"
	"github.com/nodeboot/nodeboot/internal/carrier"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/text"
)

// maxListed is how many names of node groups an error lists.
const maxListed = 20

// numberDuplicates numbers the groups of one file that share a name, as those of two clusters may.
func numberDuplicates(groups []*carrier.Group) {
	named := map[[2]string][]*carrier.Group{}
	for _, g := range groups {
		key := [2]string{g.At.File(), g.Name}
		named[key] = append(named[key], g)
	}
	for key, alike := range named {
		for i, g := range alike {
			if len(alike) > 1 {
				g.Name, g.Aliases = fmt.Sprint(key[1], "#", i+1), append(g.Aliases, key[1])
			}
		}
	}
}

func isNode(g *carrier.Group) bool {
	if !g.Unsure {
		return true
	}
	_, sure := boot.Likeliest(g.UserData)
	return sure || slices.ContainsFunc(g.Variants, isNode)
}

func isCalled(g *carrier.Group, name string) bool {
	return g.Name == name || slices.Contains(g.Aliases, name)
}

// pick keeps the groups that have the wanted name, or else that alias. A file that is one group needs none.
func (l *loader) pick(paths []string) {
	if l.Name == "" {
		return
	}
	picks := func(g *Group) bool { return g.Carried != nil && g.Carried.Name == l.Name }
	if !slices.ContainsFunc(l.Groups, picks) {
		picks = func(g *Group) bool { return g.Carried != nil && isCalled(g.Carried, l.Name) }
	}
	switch hasNames := slices.ContainsFunc(l.Groups, func(g *Group) bool { return g.Carried != nil }); {
	case slices.ContainsFunc(l.Groups, picks):
		isOther := func(g *Group) bool { return g.Carried != nil && !picks(g) }
		l.Unpicked = slices.DeleteFunc(slices.Clone(l.Groups), func(g *Group) bool { return !isOther(g) })
		l.Groups = slices.DeleteFunc(l.Groups, isOther)
	case hasNames || len(l.Groups) == 0 && len(l.Errors) == 0:
		l.Groups, l.Errors = nil, append(l.Errors, l.noSuchGroup(strings.Join(paths, " "), l.Groups))
	}
}

// ErrNoGroup is wrapped by the error for an input without node groups, or without the one that is asked for.
var ErrNoGroup = errors.New("node group")

// ErrSeveral is wrapped by the error for an input with more node groups than one.
var ErrSeveral = errors.New("node groups; pick one with --name")

// Several is that error, with the groups to pick from.
type Several struct {
	error
	Groups []*Group
}

func (s Several) Unwrap() error { return s.error }

func (l *loader) noSuchGroup(input string, groups []*Group) error {
	var all []string
	for _, g := range groups {
		all = append(all, g.names()...)
	}
	switch meant := finding.Closest(l.Name, all); {
	case len(groups) == 0:
		return fmt.Errorf("%s holds no EKS %w", input, ErrNoGroup)
	case meant != "":
		return fmt.Errorf("%s has no %w %q; did you mean %s?", input, ErrNoGroup, l.Name, meant)
	default:
		return fmt.Errorf("%s has no %w %q; it has %s", input, ErrNoGroup, l.Name, listed(groups))
	}
}

// Only gives the tree's one group. Input is what the error calls the tree.
func (t *Tree) Only(input string) (*Group, error) {
	switch {
	case len(t.Errors) > 0:
		return nil, errors.Join(t.Errors...)
	case len(t.Groups) == 0:
		return nil, fmt.Errorf("%s holds no EKS %w", input, ErrNoGroup)
	case len(t.Groups) > 1:
		return nil, Several{fmt.Errorf("%s holds %d %w: %s", input, len(t.Groups), ErrSeveral, listed(t.Groups)), t.Groups}
	}
	return t.Groups[0], nil
}

func (g *Group) names() []string {
	if g.Carried == nil {
		return nil
	}
	return distinct(append([]string{g.Name}, g.Carried.Aliases...))
}

// listed names groups for --name. An address in a module is long, so there the shortest word that picks the group
// stands. A file that is one group is picked by naming the file.
func listed(groups []*Group) string {
	readable := slices.DeleteFunc(slices.Clone(groups), func(g *Group) bool { return !g.IsReadable() })
	groups = slices.Concat(readable, slices.DeleteFunc(slices.Clone(groups), (*Group).IsReadable))
	uses := map[string]int{}
	for _, g := range groups {
		for _, name := range g.names() {
			uses[name]++
		}
	}
	var names []string
	for _, g := range groups[:min(len(groups), maxListed)] {
		name := g.Label()
		for _, alias := range g.names() {
			shorter := strings.Contains(g.Name, "module.") && len(alias) < len(name)
			if uses[alias] == 1 && strings.Trim(alias, "0123456789") != "" && !text.HasHole(alias) && (shorter || uses[name] > 1) {
				name = alias
			}
		}
		names = append(names, name)
	}
	if more := len(groups) - len(names); more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), more)
	}
	return strings.Join(names, ", ")
}

// Label names the group in a message.
func (g Group) Label() string { return cmp.Or(g.Name, g.At.File()) }
