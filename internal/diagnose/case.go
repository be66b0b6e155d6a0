package diagnose

import (
	"bufio"
	"cmp"
	"context"
	"io/fs"
	"slices"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/load"
	"github.com/nodeboot/nodeboot/internal/secret"
)

// Case collects the evidence on one node. The zero value is ready.
type Case struct {
	// Instance is the node's ID, for the commands that the result suggests. Logs may supply it.
	Instance string
	// Live says that AWS has been asked, so that the result does not suggest it.
	Live bool

	timeline timeline
	// launched is the user data that AWS has for the node, and source the user's own files. Either may be nil.
	launched *load.Booted
	source   *source
	checks   []Check
	notes    []string
	secrets  secret.Set

	// bytes counts what was decompressed, text what was scanned, and cut the lines over MaxLine.
	bytes, text int64
	files, cut  int
	hasText     bool
	skipped     []string
	// buffers has one reader for each layer around a log.
	buffers [MaxNesting + 3]*bufio.Reader
}

// Open gives the case of the logs at some paths. UserData, which may be nil, holds the node's group, and maybe others.
func Open(ctx context.Context, fsys fs.FS, paths []string, userData *load.Input) (c *Case, err error) {
	c = &Case{}
	if userData != nil {
		if c.source, err = readSource(*userData); err != nil {
			return nil, err
		}
	}
	for _, name := range paths {
		if err := c.ReadFS(ctx, fsys, name); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// Launched gives the case the user data that the node was launched with.
func (c *Case) Launched(b *load.Booted) { c.launched = b }

// Add gives the case the outcome of checks. Among failures that fit the logs equally, the first added is the cause.
func (c *Case) Add(checks ...Check) { c.checks = append(c.checks, checks...) }

// Note records something that could not be read, as a clause.
func (c *Case) Note(note string) { c.notes = append(c.notes, note) }

// Reached records a milestone that something other than a log proves. Ready makes the verdict Healthy.
func (c *Case) Reached(m Milestone, proof Evidence) { c.timeline.reach(m, proof) }

// suspect is a failure that the logs, the user data or a check shows.
type suspect struct {
	cause              Cause
	candidates         []Cause
	stage              finding.Stage
	message, fix, next string
	evidence           []Evidence
	finding            *diag.Finding
}

// Result weighs the evidence.
func (c *Case) Result() *Result {
	s := tell(c.timeline.lastBoot, c.timeline.parts...)
	failure := s.failure()
	r := &Result{
		Reached: milestones[s.reached], Candidates: []Cause{}, Evidence: []Evidence{}, Next: []string{},
		Consequences: []Evidence{}, Checks: []Check{}, Notes: append([]string{}, c.notes...),
	}
	if c.launched != nil {
		failure = c.blame(c.launched, failure, s, r)
	}
	switch {
	case c.source == nil:
	case c.source.only != nil && !c.Live:
		failure = c.blame(c.source.only, failure, s, r)
	default:
		failure = c.search(failure, s, r)
	}
	passed := s.checks(failure)
	r.Checks = append([]Check{}, slices.Concat(passed, r.Checks, c.checks)...)
	isHealthy := failure == nil && s.reached == ready && !slices.ContainsFunc(s.standing, (*sighting).isLapse)
	if !isHealthy {
		failure = c.narrow(failure, passed)
	}
	switch {
	case isHealthy:
		r.Verdict, r.Message = Healthy, "the node registered, and turned Ready"
		r.Evidence = append(r.Evidence, s.proof.last.evidence(s.proof.part.file))
	case failure != nil:
		about := failure.cause.About()
		r.Verdict, r.Cause, r.Finding = Failed, failure.cause, failure.finding
		r.Message, r.Fix = cmp.Or(failure.message, about.Summary), cmp.Or(failure.fix, about.Fix)
		r.Evidence, r.Consequences = append(r.Evidence, failure.evidence...), s.consequences(failure)
		r.Candidates = append(r.Candidates, failure.candidates...)
	default:
		c.undecided(r, s)
	}
	r.Candidates = slices.DeleteFunc(r.Candidates, r.rulesOut)
	c.suggest(r, failure, s)
	c.noteUnread(r)
	secret.Hide(r, c.secrets)
	return r
}

// narrow gives the failed check that explains what the logs show. Without one, the logs stand.
func (c *Case) narrow(logged *suspect, passed []Check) *suspect {
	var best *Check
	for i, check := range c.checks {
		if check.Status != Fail || len(check.Causes) == 0 {
			continue
		}
		cause := check.Causes[0]
		if slices.ContainsFunc(passed, func(p Check) bool { return slices.Contains(p.Causes, cause) }) {
			continue
		}
		fits := logged == nil || cause == logged.cause || slices.Contains(logged.candidates, cause)
		if fits && (best == nil || cause.About().Stage < best.Causes[0].About().Stage) {
			best = &c.checks[i]
		}
	}
	if best == nil {
		return logged
	}
	s := &suspect{cause: best.Causes[0], message: best.Detail, fix: best.Fix, evidence: best.Evidence}
	s.stage = s.cause.About().Stage
	if logged != nil {
		s.evidence, s.finding, s.stage = slices.Concat(logged.evidence, s.evidence), logged.finding, logged.stage
	}
	return s
}

// rulesOut reports whether a cause has checks, and all of them pass.
func (r *Result) rulesOut(cause Cause) (out bool) {
	for _, check := range r.Checks {
		if slices.Contains(check.Causes, cause) {
			if check.Status != Pass {
				return false
			}
			out = true
		}
	}
	return out
}
