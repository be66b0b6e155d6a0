package finding

import (
	"cmp"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/secret"
	"github.com/nodeboot/nodeboot/internal/text"
)

// directive, in a comment, switches rules off for one line.
const directive = "nodeboot:ignore"

// PolicyPrefix starts the name of a rule that is a user's policy. No comment switches one off.
const PolicyPrefix = "policy/"

// Resolve gives the findings their places, in the order of the files. It leaves out repeats, and those that a
// comment asks to ignore. A finding that no user's text caused stands at fallback.
func (l *List) Resolve(fallback text.Origin) []diag.Finding { return l.resolve(fallback, false) }

// Refusal is Resolve for an input that cannot be used. Where comments hide every error, it gives them even so.
func (l *List) Refusal(fallback text.Origin) []diag.Finding {
	if findings := l.resolve(fallback, false); diag.Has(findings, diag.Error) {
		return findings
	}
	return l.resolve(fallback, true)
}

func (l *List) resolve(fallback text.Origin, everyError bool) []diag.Finding {
	findings := make([]diag.Finding, 0, len(l.All))
	// Findings about different subjects may still come to the same words.
	given := map[diag.Finding]bool{}
	for _, f := range l.Distinct() {
		at := f.At.Or(f.GroupAt).Or(fallback)
		place := at.Place()
		resolved := diag.Finding{
			Rule: f.Rule.Name, Severity: f.Severity, File: place.File, Line: place.Line, Column: place.Column, Group: f.Group,
			Message: f.message().words(l.Wording), Fix: f.fix.words(l.Wording), Fixable: f.Fixable,
		}
		resolved.EndLine, resolved.EndColumn = at.End(f.End)
		if place.Inner != "" && f.At.IsUser() {
			resolved.Message += " (" + place.Inner + ")"
		}
		hidden := ignored(at, f.Rule.Name)
		if hidden && strings.HasPrefix(f.Rule.Name, PolicyPrefix) {
			hidden, resolved.Fix = false, resolved.Fix+"; "+directive+" does not waive a policy"
		}
		if hidden && everyError && f.Severity == diag.Error {
			hidden, resolved.Fix = false, resolved.Fix+"; "+directive+" hides this error only from check"
		}
		if hidden || given[resolved] {
			continue
		}
		given[resolved] = true
		if f.At.IsUser() && !f.NoExcerpt {
			content, line, column := at.Line()
			resolved.Excerpt = diag.Excerpt{Text: content, Line: line, Column: column}
		}
		findings = append(findings, resolved)
	}
	slices.SortStableFunc(findings, func(a, b diag.Finding) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
	})
	secret.Hide(&findings, l.Secrets)
	return findings
}

// Ignored reports whether a comment switches the finding off.
func (f *Finding) Ignored() bool { return ignored(f.At.Or(f.GroupAt), f.Rule.Name) }

// ignored reports whether a comment on the line, or alone on the line above, names the rule.
func ignored(at text.Origin, rule string) bool {
	for _, lines := range at.LinesAround() {
		if names(lines[1], rule) || strings.HasPrefix(strings.TrimSpace(lines[0]), "#") && names(lines[0], rule) {
			return true
		}
	}
	return false
}

func names(line, rule string) bool {
	before, rules, found := strings.Cut(line, directive)
	return found && strings.HasSuffix(strings.TrimSpace(before), "#") &&
		slices.Contains(strings.Fields(strings.ReplaceAll(rules, ",", " ")), rule)
}
