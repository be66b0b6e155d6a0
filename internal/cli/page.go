package cli

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/nodeboot/nodeboot"
	"github.com/nodeboot/nodeboot/diag"
)

const (
	// mostNotes is how many notes a page prints whole, and mostPlaces how many places it lists for one thing.
	mostNotes  = 5
	mostPlaces = 5
)

// page prints a check's findings for someone to act on: errors first, and each fault once. Unless all is set, many notes
// are only counted.
func (p *printer) page(report *nodeboot.Report, all bool) {
	of := func(severity diag.Severity) []diag.Finding {
		return slices.DeleteFunc(slices.Clone(report.Findings), func(f diag.Finding) bool { return f.Severity != severity })
	}
	notes := of(diag.Note)
	folds := !all && len(notes) > mostNotes && len(report.NodeGroups) > 1
	shown := slices.Concat(of(diag.Error), of(diag.Warning))
	if !folds {
		shown = append(shown, notes...)
	}
	same := func(f diag.Finding) string { return fmt.Sprint(f.Severity, f.Rule, f.Message, f.Fix, f.Fixable) }
	for _, alike := range groupBy(shown, same) {
		p.finding(alike[0])
		for _, f := range alike[1:] {
			// A program that reads the lines gets each whole.
			if p.width > 0 {
				f.Message = "the same"
			}
			p.headline(f)
		}
		p.printf("\n")
	}
	if folds {
		p.unread(report.NodeGroups)
		p.noteCounts(notes)
	}
}

// unread says what folded notes would have: which groups were not read in full, and why.
func (p *printer) unread(groups []nodeboot.NodeGroup) {
	groups = slices.DeleteFunc(slices.Clone(groups), func(g nodeboot.NodeGroup) bool { return g.Coverage == nodeboot.FullCoverage })
	for _, alike := range groupBy(groups, func(g nodeboot.NodeGroup) string { return string(g.Coverage) + g.Reason }) {
		label := "not read"
		if alike[0].Coverage == nodeboot.PartialCoverage {
			label = "read in part"
		}
		p.remark(cyan, label, alike[0].Reason)
		var places []string
		for _, g := range alike {
			places = append(places, fmt.Sprintf("%s:%d", g.File, g.Line))
		}
		p.places(slices.Compact(places))
		p.printf("\n")
	}
}

func (p *printer) noteCounts(notes []diag.Finding) {
	summaries := map[string]string{}
	for _, rule := range nodeboot.Rules() {
		summaries[rule.Name] = rule.Summary
	}
	p.printf("%s\n", p.paint(cyan, plural(len(notes), "note")+", which --all prints in full:"))
	for _, alike := range groupBy(notes, func(f diag.Finding) string { return f.Rule }) {
		rule := alike[0].Rule
		p.paragraph(fmt.Sprintf("%4d  ", len(alike)), "      ", cmp.Or(summaries[rule], alike[0].Message)+" ["+rule+"]")
	}
	p.printf("\n")
}

// places lists one place to a line, so that a terminal can open each.
func (p *printer) places(places []string) {
	if rest := len(places) - mostPlaces; rest > 1 {
		places = append(places[:mostPlaces], fmt.Sprintf("and %d more", rest))
	}
	for _, place := range places {
		p.printf("    %s\n", printable(place))
	}
}

// groupBy collects the items that have one key, in the order of their first.
func groupBy[T any](items []T, key func(T) string) [][]T {
	var groups [][]T
	index := map[string]int{}
	for _, item := range items {
		k := key(item)
		if _, seen := index[k]; !seen {
			index[k], groups = len(groups), append(groups, nil)
		}
		groups[index[k]] = append(groups[index[k]], item)
	}
	return groups
}
