package nodeboot

import (
	"context"
	"io/fs"
	"slices"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/compare"
	"github.com/nodeboot/nodeboot/internal/fix"
	"github.com/nodeboot/nodeboot/internal/secret"
)

// Repair is the result of FixFS.
type Repair struct {
	// Report is the check of the files as they are after the fixes.
	*Report
	Fixed []diag.Finding `json:"fixed"`
	// NotFixed are the remaining findings whose edit the second boot did not prove.
	NotFixed []NotFixed `json:"notFixed"`
	// Effects says what changes for each node group.
	Effects []Effect `json:"effects"`
	// Files are for the caller to write. They are the user's own bytes, so nothing in them is masked.
	Files []FixedFile `json:"-"`
}

// NotFixed is a finding that has an edit, and why that was not made.
type NotFixed struct {
	diag.Finding
	Why string `json:"why"`
}

// Effect is what some fixes do to one node group.
type Effect struct {
	Name string `json:"name"`
	File string `json:"file"`
	// Replaced is set where the user data changes, so that the group's nodes are replaced.
	Replaced bool     `json:"replaced"`
	Changes  []Change `json:"changes"`
	// Advice is what to make sure of first, if anything.
	Advice string `json:"advice,omitempty"`
}

// FixedFile is a file before and after its fixes.
type FixedFile struct {
	Name     string
	Old, New []byte
}

// FixFS is CheckFS that also fixes the findings which have only one possible meaning, and proves each fix by booting
// again. It writes nothing.
func FixFS(ctx context.Context, fsys fs.FS, paths []string, options FSOptions) (*Repair, error) {
	if err := options.validate(); err != nil {
		return nil, err
	}
	options.Edits = false
	result, err := fix.Apply(ctx, options.job(fsys, paths))
	if err != nil {
		return nil, public(err)
	}
	r := &Repair{Fixed: append([]diag.Finding{}, result.Fixed...), NotFixed: []NotFixed{}, Effects: each(result.Changed, effect)}
	if r.Report, err = CheckFS(ctx, result.Files.FS(), paths, options); r.Report == nil {
		return nil, err
	}
	for i := range r.Findings {
		r.Findings[i].Fixable = false
	}
	for _, refusal := range result.Refused {
		r.NotFixed = append(r.NotFixed, NotFixed{refusal.Finding, refusal.Why})
	}
	for _, change := range result.Files.Changes() {
		r.Files = append(r.Files, FixedFile(change))
	}
	return r, err
}

func effect(pair fix.Pair) Effect {
	before, after := pair.Before.Boot(), pair.After.Boot()
	d := difference(before, after.Node, compare.Nodes(before.Node, after.Node))
	e := Effect{
		Name: after.Label(), File: after.At.File(), Changes: d.changes(),
		Replaced: before.UserData.String() != after.UserData.String() || len(d.User) > 0,
	}
	if before.MayBeOnAL2() {
		e.Advice = "It is taken to be on AL2023, for lack of an AMI type. If it was made before Kubernetes 1.30 it is still " +
			"on AL2, so look at the running group first."
	}
	for i := range e.Changes {
		e.Changes[i].Why = "" // Those are the findings that were fixed.
	}
	secret.Hide(&e.Name, after.Findings.Secrets)
	return e
}

// suggest proves the fixable findings, and gives them their edits.
func (r *Report) suggest(ctx context.Context, job fix.Job) error {
	if !slices.ContainsFunc(r.Findings, func(f diag.Finding) bool { return f.Fixable }) {
		return nil
	}
	suggestions, err := fix.Suggest(ctx, job)
	r.Edits = make([][]diag.Edit, len(r.Findings))
	for i, f := range r.Findings {
		at := slices.IndexFunc(suggestions, func(s fix.Suggestion) bool {
			return slices.ContainsFunc(s.Findings, func(other diag.Finding) bool { return fix.SamePlace(f, other) })
		})
		if r.Findings[i].Fixable = f.Fixable && at >= 0; r.Findings[i].Fixable {
			r.Edits[i] = suggestions[at].Edits
		}
	}
	return err
}
