package fix

import (
	"errors"
	"fmt"
	"iter"
	"path"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/edit"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/load"
	"github.com/nodeboot/nodeboot/internal/text"
)

// Mark sets Fixable on each finding whose edits fit the user's files. It proves nothing, and so costs little.
// For findings that belong to no group, b is nil.
func Mark(found *finding.List, b *load.Booted, options load.Options) {
	for _, f := range found.All {
		for range propose(f, b, options) {
			f.Fixable = true
			break
		}
	}
}

// propose gives the ways to fix a finding in the user's files, the best first.
func propose(f *finding.Finding, b *load.Booted, options load.Options) iter.Seq[[]edit.Edit] {
	isOffLimits := func(e edit.Edit) bool { return options.IsOutside(e.Name()) || isGenerated(e.File) }
	return func(yield func([]edit.Edit) bool) {
		for _, try := range append(conversions(f, b, options.FS), func() ([]edit.Edit, error) { return spellAll(f.Edits) }) {
			if edits, err := try(); err == nil && len(edits) > 0 && !slices.ContainsFunc(edits, isOffLimits) && !yield(edits) {
				return
			}
		}
	}
}

func spellAll(all []finding.Edit) (edits []edit.Edit, err error) {
	for _, e := range all {
		spelt, err := spell(e)
		if err != nil {
			return nil, err
		}
		edits = append(edits, spelt...)
	}
	if slices.ContainsFunc(edits, func(e edit.Edit) bool { return e.Name() != edits[0].Name() }) {
		return nil, errors.New("the text is put together from several files")
	}
	return edits, nil
}

// isGenerated reports a file that a tool writes again, so that an edit would fix nothing: a plan, a state, an answer of
// EC2, or a module's downloaded copy.
func isGenerated(file text.Text) bool {
	name, head := file.OriginAt(0).File(), strings.TrimSpace(file.String()[:min(file.Len(), 512)])
	for _, dir := range []string{".terraform", ".terragrunt-cache", "cdk.out", "node_modules"} {
		if strings.Contains("/"+name, "/"+dir+"/") {
			return true
		}
	}
	if strings.HasPrefix(head, "{") {
		for _, key := range []string{"format_version", "terraform_version", "LaunchTemplateVersions"} {
			if strings.Contains(head, `"`+key+`"`) {
				return true
			}
		}
	}
	return strings.HasPrefix(name, "/dev/") || strings.HasPrefix(name, "/proc/") || name == "<stdin>" || path.Ext(name) == ".tgz"
}

// proposal is one fix, with the findings that it is for. Groups that share a text have one each.
type proposal struct {
	// id is the same for equal edits.
	id     string
	edits  []edit.Edit
	lines  []line
	faults []fault
}

// fault is a finding of one group.
type fault struct {
	*finding.Finding
	group *group
}

func (r *run) idOf(edits []edit.Edit) string {
	var b strings.Builder
	for _, e := range edits {
		fmt.Fprintf(&b, "%q %d %d %q\n", r.absolute(e.Name()), e.From, e.To, e.Text)
	}
	return b.String()
}

// proposals gives the fixes of the findings that pass a test, in the order of their groups. Of several ways to fix one,
// it takes the first that is not refused, or else the last.
func (r *run) proposals(s *state, wanted func(fault) bool) []*proposal {
	var all []*proposal
	byID := map[string]*proposal{}
	for _, g := range s.groups {
		for _, f := range g.findings {
			ways := g.fixes[f]
			if len(ways) == 0 || !wanted(fault{f, g}) {
				continue
			}
			for len(ways) > 1 && r.refused[r.idOf(ways[0])] != "" {
				ways = ways[1:]
			}
			id := r.idOf(ways[0])
			if byID[id] == nil {
				byID[id] = &proposal{id: id, edits: ways[0]}
				for _, e := range ways[0] {
					first, last := e.File.OriginAt(e.From).Place().Line, e.File.OriginAt(max(e.From, e.To-1)).Place().Line
					for number := first; number <= last; number++ {
						byID[id].lines = append(byID[id].lines, line{r.absolute(e.Name()), number})
					}
				}
				all = append(all, byID[id])
			}
			byID[id].faults = append(byID[id].faults, fault{f, g})
		}
	}
	return all
}

// touches reports whether the fix is for a group, or edits one of its files.
func (p *proposal) touches(g *group) bool {
	return p.isFor(g) || slices.ContainsFunc(p.lines, func(l line) bool { return slices.Contains(g.files, l.file) })
}

// intrudes reports whether the fix edits a line of a group that does not have its fault.
func (p *proposal) intrudes(g *group) bool {
	return !p.isFor(g) && slices.ContainsFunc(p.lines, func(l line) bool { return g.lines[l] })
}

func (p *proposal) isFor(g *group) bool {
	return slices.ContainsFunc(p.faults, func(f fault) bool { return f.group.Key == g.Key })
}

// compatible leaves out each fix that edits a place beside or within an earlier one's. It is made again afterwards.
func compatible(all []*proposal) (kept []*proposal) {
	taken := map[string][]edit.Edit{}
	for _, p := range all {
		if slices.ContainsFunc(p.edits, func(e edit.Edit) bool {
			return slices.ContainsFunc(taken[e.Name()], func(other edit.Edit) bool { return e.From <= other.To && other.From <= e.To })
		}) {
			continue
		}
		for _, e := range p.edits {
			taken[e.Name()] = append(taken[e.Name()], e)
		}
		kept = append(kept, p)
	}
	return kept
}

func editsOf(all []*proposal) (edits []edit.Edit) {
	for _, p := range all {
		edits = append(edits, p.edits...)
	}
	return edits
}
