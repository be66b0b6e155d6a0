package fix

import (
	"context"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/edit"
	"github.com/nodeboot/nodeboot/internal/secret"
)

// Suggestion is a proved fix, as edits of the files as they are.
type Suggestion struct {
	Findings []diag.Finding
	// Edits is empty where their text would show a secret.
	Edits []diag.Edit
}

// Suggest proves the fixes of the findings that check reports, each with those of the faults that it uncovers.
func Suggest(ctx context.Context, job Job) (suggestions []Suggestion, err error) {
	r := newRun(job)
	now, err := r.start(ctx)
	if err != nil {
		return nil, err
	}
	for done := map[string]bool{}; ; {
		t, err := r.prove(ctx, now, done)
		if t == nil || err != nil {
			return suggestions, err
		}
		for _, p := range t.fixes {
			if edits, own := t.editsOf(p); own {
				edits = withoutSecrets(edits, slices.Concat(now.groups, t.after.groups))
				suggestions, done[p.id] = append(suggestions, Suggestion{p.resolve(), edits}), true
			} else {
				r.singly, r.doubted[p.id] = r.singly || r.doubted[p.id], true
			}
		}
	}
}

// editsOf gives the edits of one fix of a trial. It reports false if those for what it uncovered cannot be told from
// those of the other fixes.
func (t *trial) editsOf(p *proposal) (edits []diag.Edit, own bool) {
	sharesGroup := func(other *proposal) bool {
		return other != p && slices.ContainsFunc(other.faults, func(f fault) bool { return p.touches(f.group) })
	}
	uncovered := slices.DeleteFunc(slices.Clone(t.uncovered), func(other *proposal) bool { return !sharesGroup(other) })
	if len(uncovered) > 0 && slices.ContainsFunc(t.fixes, sharesGroup) {
		return nil, false
	}
	for _, c := range t.after.files.Changes() {
		inFile := slices.DeleteFunc(editsOf(append(uncovered, p)), func(e edit.Edit) bool { return e.Name() != c.Name })
		old := edit.Decoded(c.Old)
		splices, _ := edit.Splices(c.Old, inFile) // The trial has made them, if nothing was uncovered.
		if len(uncovered) > 0 && len(inFile) > 0 {
			splices = []edit.Splice{between(old, edit.Decoded(c.New))}
		}
		for _, s := range splices {
			e := diag.Edit{File: c.Name, Text: s.Text}
			e.Line, e.Column = position(old, s.From)
			e.EndLine, e.EndColumn = position(old, s.To)
			edits = append(edits, e)
		}
	}
	return edits, true
}

// between gives one edit that turns a into b, in whole lines, so that a secret in it stands beside its name.
func between(a, b string) edit.Splice {
	start, end := 0, 0
	for start < min(len(a), len(b)) && a[start] == b[start] {
		start++
	}
	start, _ = edit.LineAt(a, start)
	for start+end < min(len(a), len(b)) && a[len(a)-1-end] == b[len(b)-1-end] {
		end++
	}
	_, to := edit.LineAt(a, len(a)-end)
	return edit.Splice{From: start, To: to, Text: b[start : len(b)-(len(a)-to)]}
}

func position(content string, offset int) (line, column int) {
	start, _ := edit.LineAt(content, offset)
	return 1 + strings.Count(content[:offset], "\n"), 1 + utf8.RuneCountInString(content[start:offset])
}

// withoutSecrets drops all of some edits if masking would change one, since a masked edit would damage the file.
func withoutSecrets(edits []diag.Edit, groups []*group) []diag.Edit {
	masked := slices.Clone(edits)
	var sets []secret.Set
	for _, g := range groups {
		sets = append(sets, g.secrets)
	}
	if secret.Hide(&masked, sets...); !slices.Equal(masked, edits) {
		return nil
	}
	return edits
}
