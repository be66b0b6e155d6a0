package estate

import (
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/boot"
	"github.com/nodeboot/nodeboot/internal/carrier"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/load"
	"github.com/nodeboot/nodeboot/internal/text"
)

// fault is a finding that check would report.
type fault struct {
	*finding.Finding
	resolved diag.Finding
}

func (f fault) isPolicy() bool { return strings.HasPrefix(f.Rule.Name, finding.PolicyPrefix) }

func (s *Side) faultsOf(u *Unit) []fault {
	if u == nil {
		return nil
	}
	// What a policy asks for may well be in a pool's class.
	return slices.DeleteFunc(s.faults(&u.Findings, u.Booted), func(f fault) bool { return u.IsPool && f.isPolicy() })
}

// faults leaves out the notes on what was assumed or not read, since a pair says that itself. Of may be nil.
func (s *Side) faults(found *finding.List, of *load.Booted) (faults []fault) {
	var at text.Origin
	if of != nil {
		at = of.At
	}
	for _, f := range found.Distinct() {
		if s.tree.Ignores(f) || f.Rule == boot.Assumed || f.Rule == carrier.Unchecked && of != nil {
			continue
		}
		alone := finding.List{All: []*finding.Finding{f}, Secrets: found.Secrets}
		resolved := alone.Resolve(at)
		if s.rename(resolved); len(resolved) == 1 {
			faults = append(faults, fault{f, resolved[0]})
		}
	}
	return faults
}

// likeness is what two findings have in common if they are one fault. It has no line or file, since those may move.
type likeness struct {
	rule         string
	severity     diag.Severity
	subject      finding.Subject
	cause        finding.Cause
	gist, source string
}

// unmatched gives the findings that only one side has. Between two targets a fault may be worded otherwise, as its
// message names the version, and so may a note that spells out a condition.
func unmatched(before, after []fault, reworded bool) (gone, added []diag.Finding) {
	// The text of the line tells which of two equal findings is the new one.
	passes := []struct{ gist, source bool }{{true, true}, {true, false}, {false, true}}
	matched := map[*fault]bool{}
	for _, p := range passes {
		like := func(f *fault) likeness {
			l := likeness{rule: f.Rule.Name, severity: f.Severity, subject: f.Subject, cause: f.Cause}
			if l.subject.Name = text.Show(l.subject.Name); f.isPolicy() {
				l.subject.Name = "" // It is the group, which may have been renamed.
			}
			if p.gist || !reworded && f.Severity != diag.Note {
				l.gist = text.Show(f.Gist())
			}
			if p.source {
				l.source = strings.TrimSpace(f.resolved.Excerpt.Text)
			}
			return l
		}
		open := map[likeness][]*fault{}
		for i := range before {
			if f := &before[i]; !matched[f] {
				open[like(f)] = append(open[like(f)], f)
			}
		}
		for i := range after {
			if f, l := &after[i], like(&after[i]); !matched[f] && len(open[l]) > 0 {
				matched[f], matched[open[l][0]], open[l] = true, true, open[l][1:]
			}
		}
	}
	rest := func(faults []fault) []diag.Finding {
		findings := []diag.Finding{}
		for i := range faults {
			if !matched[&faults[i]] {
				findings = append(findings, faults[i].resolved)
			}
		}
		return findings
	}
	return rest(before), rest(after)
}
