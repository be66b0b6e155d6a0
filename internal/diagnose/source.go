package diagnose

import (
	"errors"
	"fmt"
	"slices"

	"github.com/nodeboot/nodeboot/internal/fix"
	"github.com/nodeboot/nodeboot/internal/load"
	"github.com/nodeboot/nodeboot/internal/node"
)

// source is the user's own files, which hold the node's group.
type source struct {
	load.Input
	groups []*load.Group
	// only is the group, booted, where there is no other.
	only *load.Booted
}

func readSource(in load.Input) (*source, error) {
	b, err := in.Boot()
	if several, ok := errors.AsType[load.Several](err); ok {
		return &source{Input: in, groups: several.Groups}, nil
	} else if err != nil {
		return nil, err
	}
	return &source{Input: in, groups: []*load.Group{&b.Group}, only: b}, nil
}

// markFixable is for a group as check boots it, since only that is what check --fix repairs.
func (s *source) markFixable(b *load.Booted) { fix.Mark(&b.Findings, b, s.Options) }

// fault is a failure of one group.
type fault struct {
	node.Failure
	group *load.Booted
	// isAsWritten is set unless it shows only on the OS of the logs.
	isAsWritten bool
}

// faults lists the failures of the groups that the node may be of. Gaps says, in clauses, where else one may lie.
func (c *Case) faults(s *story) (faults []fault, gaps string) {
	unread, otherOS := 0, 0
	for _, g := range c.source.groups {
		if !g.IsReadable() {
			unread++
			continue
		}
		written := g.Boot()
		c.secrets.Merge(written.Findings.Secrets)
		if coverage, _ := written.Coverage(); coverage != load.Full {
			unread++
		}
		b := onLoggedOS(written, s.facts)
		if _, fits := runsOn(b.Target.OS, s.facts); !fits {
			otherOS++
			continue
		}
		for _, f := range b.Failures() {
			if causeOf(f) != "" && !b.Unsound {
				faults = append(faults, fault{f, b, b == written})
			}
		}
	}
	if otherOS > 0 {
		gaps += fmt.Sprintf("; the logs show another OS than that of %d of %d", otherOS, len(c.source.groups))
	}
	if unread > 0 {
		gaps += fmt.Sprintf("; nodeboot check says why it reads %d of %d in part or not at all", unread, len(c.source.groups))
	}
	return faults, gaps
}

// search looks for the line of a failure in groups that are not known to be the node's. So it never takes a cause
// from them, and blames only one that fails with the cause that is known.
func (c *Case) search(known *suspect, s *story, r *Result) *suspect {
	if c.Live && known == nil {
		return nil
	}
	faults, gaps := c.faults(s)
	alike := slices.DeleteFunc(slices.Clone(faults), func(f fault) bool {
		return known == nil || causeOf(f.Failure) != known.cause || known.finding != nil && known.finding.Rule != f.Cause.Rule.Name
	})
	if len(alike) > 0 {
		return c.blameBest(alike, known, r)
	}
	if known != nil && slices.Contains(ownFaults, known.cause) {
		detail := "no node group in it is known to fail in this way" + gaps
		r.Checks = append(r.Checks, Check{Name: givenUserData, Status: Unknown, Causes: []Cause{}, Detail: detail})
	}
	faults = slices.DeleteFunc(faults, func(f fault) bool {
		isPassed := s.reached >= passedBy[f.Stage]
		return c.Live || !f.isAsWritten || isPassed || known != nil && fit(f.Failure, known) == 0
	})
	faults = slices.CompactFunc(faults, inOneGroup)
	for _, f := range faults[:min(len(faults), maxNamed)] {
		note := fmt.Sprintf("if the node is of %s, this keeps it out: %s", f.group.Label(), word(f.group, f.Failure))
		r.Notes = append(r.Notes, note)
	}
	if more := len(faults) - maxNamed; more > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("nodeboot check lists the errors of these node groups, and of %d more", more))
	}
	return known
}

func inOneGroup(a, b fault) bool { return a.group == b.group }

// blameBest gives the known failure the line of the fault that fits it best, and names the other groups that have one.
func (c *Case) blameBest(faults []fault, known *suspect, r *Result) *suspect {
	best := slices.MaxFunc(faults, func(a, b fault) int { return a.rank(known) - b.rank(known) })
	if best.isAsWritten {
		c.source.markFixable(best.group)
	}
	worded := word(best.group, best.Failure)
	worded.Group = best.group.Name
	blamed := *known
	blamed.finding, blamed.fix, blamed.candidates, blamed.next = &worded, worded.Fix, nil, ""
	if c.source.only != nil {
		return &blamed
	}
	note := "the line is from the only node group that is known to fail with this cause"
	var others []string
	for _, f := range slices.CompactFunc(faults, inOneGroup) {
		if !inOneGroup(f, best) {
			others = append(others, f.group.Label())
		}
	}
	if len(others) > 0 {
		note = "other node groups fail with this cause too: " + someOf(others)
	}
	r.Notes = append(r.Notes, note+"; if the node is of another, give --name")
	return &blamed
}

// rank is the fit, and at equal fit prefers a fault that check reports too.
func (f fault) rank(known *suspect) int {
	if f.isAsWritten {
		return 2*fit(f.Failure, known) + 1
	}
	return 2 * fit(f.Failure, known)
}
