// Package helm finds the node groups of a Helm chart.
//
// Only Helm renders. It is given a copy of the chart in which the templates also say where each piece of their output
// comes from, and print a stand-in where a value is not known.
package helm

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/nodeboot/nodeboot/internal/carrier"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
	"github.com/nodeboot/nodeboot/target"
)

// Limits on one release. docs/reference/helm.md states them.
const (
	maxRuns = 32
	maxTime = time.Minute
)

const nameValues = "name a values file under helm: in .nodeboot.yaml"

// Renderer gives the output of helm template for a chart (Chart.yaml at the root of the FS) and values documents,
// later ones outranking earlier.
type Renderer = func(ctx context.Context, chart fs.FS, values [][]byte) ([]byte, error)

// Release is a chart with the values that it is installed with.
type Release struct {
	// Dir is the chart's directory, slash-separated. It may start with ../ or /.
	Dir string
	// Values are documents, later ones outranking earlier. They may have holes.
	Values []text.Text
	// Set outranks Values.
	Set []Setting
	// Kubernetes is the version that templates see in .Capabilities. Zero stands for the newest.
	Kubernetes target.Version
}

// Setting is one --set, or with IsString one --set-string.
type Setting struct {
	Name     string
	Value    text.Text
	IsString bool
}

type reader struct {
	release Release
	render  Renderer
	chart   *chart
	given   given
	// templates are those that can yield an EC2NodeClass or a NodePool.
	templates []*template
	standIns  standIns
	runs      int
	// requires is set once a template is seen to call required, which may give an unknown value.
	requires bool
}

// Read gives the node groups of a release. Where the chart can have none, it gives nil without running Helm.
// With a nil Renderer the groups are listed, but hidden.
func Read(ctx context.Context, fsys fs.FS, release Release, render Renderer) *carrier.File {
	r := &reader{release: release, render: render, chart: &chart{}}
	r.chart.add(&part{fsys: fsys, dir: release.Dir, to: "."}, nil)
	if !r.chart.mentions(classKind) && !slices.ContainsFunc(release.Values, mentionsClass) {
		return nil
	}
	r.chart.complete()
	r.given = mergeGiven(release)
	r.templates = survey(r.chart, overlay(r.chart.defaults, r.given.values))
	if !slices.ContainsFunc(r.templates, func(t *template) bool { return len(t.classes) > 0 }) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, maxTime)
	defer cancel()
	first := r.read(ctx, r.given.values)
	file := &carrier.File{}
	for _, t := range r.templates {
		for _, g := range r.groupsOf(ctx, t, first) {
			defaults, given := r.chart.defaults, r.given.values
			for _, variant := range append(slices.Clip(g.Variants), g) {
				variant.Defaults = func() []string { return defaultsIn(variant.UserData, t, defaults, given) }
			}
			file.Groups = append(file.Groups, g)
		}
	}
	file.Findings = first.findings
	if len(file.Groups) == 0 && len(file.Findings.All) == 0 {
		return nil
	}
	uniqueNames(file.Groups)
	return file
}

func mentionsClass(t text.Text) bool { return strings.Contains(t.String(), classKind) }

// groupsOf gives what a template yields under the release's values, and what it yields once it is switched on.
func (r *reader) groupsOf(ctx context.Context, t *template, first *reading) []*carrier.Group {
	groups, failed, off := first.groups[t], first.failed[t], false
	for _, class := range t.classes {
		if first.failed[t] != nil || first.shows(t, class.at) {
			continue
		}
		values, state := r.switchOn(class.guards)
		off = off || state == keptOff
		if state != switchedOn {
			continue
		}
		next := r.read(ctx, values)
		failed = cmp.Or(next.failed[t], failed)
		first.findings.Take(&next.findings)
		for _, g := range next.groups[t] {
			if !slices.ContainsFunc(groups, func(known *carrier.Group) bool { return known.Name == g.Name }) {
				groups = append(groups, g)
			}
		}
	}
	isSure := slices.ContainsFunc(t.classes, func(c class) bool { return !c.isGuess })
	switch {
	case len(groups) > 0 || len(t.classes) == 0:
		return groups
	case failed == nil && (off || r.given.complete() || !isSure):
		return nil
	case failed == nil:
		failed = &failure{cause: "the template gives no EC2NodeClass with these values", fix: nameValues}
	}
	g := &carrier.Group{Name: t.stem(), At: t.classes[0].within, Files: r.files(t)}
	g.Hide(failed.at.Or(g.At), failed.fix, "%s", failed.cause)
	return []*carrier.Group{g}
}

// read renders the chart with one set of values. A condition on an unknown value is taken both ways.
func (r *reader) read(ctx context.Context, values *value.Value) *reading {
	result := r.run(ctx, values, false)
	if len(result.groups) == 0 || values.Known() && !r.requires {
		return result
	}
	other := r.run(ctx, values, true)
	if slices.EqualFunc(result.outputs, other.outputs, func(a, b output) bool { return a.text.String() == b.text.String() }) {
		return result
	}
	result.findings.Remove(func(f *finding.Finding) bool { return other.findings.Like(f) == nil })
	for t, groups := range result.groups {
		for _, g := range groups {
			i := slices.IndexFunc(other.groups[t], func(o *carrier.Group) bool { return o.Name == g.Name })
			if i >= 0 {
				variant := other.groups[t][i]
				g.When, variant.When = "the unknown values are set", "the conditions on unknown values go the other way"
				g.Variants = append(g.Variants, variant)
			} else if other.failed[t] != nil && g.Hidden == "" {
				g.Hide(g.At, nameValues, "what the template gives depends on a value that is not known")
			}
		}
	}
	return result
}

// files lists what goes into a template's output.
func (r *reader) files(t *template) []string {
	files := slices.Concat([]string{t.file}, t.helpers, t.valuesFiles, r.given.files)
	slices.Sort(files)
	return slices.Compact(files)
}

func uniqueNames(groups []*carrier.Group) {
	seen := map[string]int{}
	for _, g := range groups {
		seen[g.Name]++
		if seen[g.Name] > 1 {
			g.Name = fmt.Sprintf("%s#%d", g.Name, seen[g.Name])
		}
	}
}
