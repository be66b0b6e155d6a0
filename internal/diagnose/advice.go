package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/target"
)

// undecided says how far the boot got, or what the best of its hints is.
func (c *Case) undecided(r *Result, s *story) {
	r.Verdict = Undecided
	next := showJournal
	switch clue := s.clue(); {
	case clue != nil:
		r.Message, r.Evidence = cmp.Or(clue.message, clue.cause.About().Summary), clue.evidence()
		if clue.weight != hint {
			r.Message = "too few lines show it, but it may be that " + r.Message
		}
		r.Candidates, next = append(r.Candidates, clue.candidates...), cmp.Or(clue.next, next)
	case s.reached >= registered:
		r.Message = "the node registered, and no line shows whether it turned Ready"
		next = "kubectl describe node NODE | nodeboot diagnose -"
	case s.reached >= kubeletUp:
		r.Message = "kubelet started, and no line shows whether it registered"
	case s.reached >= bootstrapped:
		r.Message = "the bootstrap is clean, which is no proof of a join: kubelet's log never reaches the console"
		r.Candidates = append(r.Candidates, NodeUnauthorized, APIServerUnreachable, KubeletConfigRejected)
	case s.reached >= booted:
		r.Message = "the instance booted, and no line shows a failure or the end of the bootstrap"
	case !c.hasText:
		r.Message = "there is no log to read; a console is empty for the first minutes, and that proves nothing"
		next = showConsole
	case s.facts&eksGaveUp != 0:
		r.Message, next = "EKS says only that the node group failed; AWS, or a node's own log, can say why", showConsole
	default:
		r.Message, next = "no line shows how far the node got, or why it did not join", showConsole
		if c.source == nil && !c.Live {
			r.Notes = append(r.Notes, "if this is no log but user data or a repository, run nodeboot check on it")
		}
	}
	if len(r.Evidence) == 0 && s.proof != nil {
		r.Evidence = append(r.Evidence, s.proof.last.evidence(s.proof.part.file))
	}
	if isOnNode := strings.HasPrefix(next, "ssh "); isOnNode && s.facts&onBottlerocket != 0 {
		next = FetchLog(target.Bottlerocket)
	} else if isOnNode && s.facts&onWindows != 0 {
		next = FetchLog(target.Windows)
	}
	if next != showConsole || !c.Live {
		r.Next = append(r.Next, next)
	}
	if past := c.timeline.past; past != nil {
		if earlier := tell(0, past).failure(); earlier != nil {
			line := earlier.evidence[len(earlier.evidence)-1]
			r.Notes = append(r.Notes, fmt.Sprintf("an earlier boot failed with %s, at %s:%d", earlier.cause, line.File, line.Line))
		}
	}
}

// FetchLog gives the command that gets kubelet's log from a node.
func FetchLog(os target.OS) string {
	switch os {
	case target.Bottlerocket:
		return "logdog  # in the admin container's sheltie; then diagnose its bundle"
	case target.Windows:
		return "eks-log-collector.ps1  # on the node; then diagnose its zip file"
	}
	return showJournal
}

const (
	someInstance = "INSTANCE_ID"
	someGroup    = "--cluster CLUSTER --nodegroup GROUP"
	showConsole  = "aws ec2 get-console-output --latest --instance-id " + someInstance + " | nodeboot diagnose -"
	askAWS       = "nodeboot diagnose --instance " + someInstance
)

// suggest completes the commands that would tell more.
func (c *Case) suggest(r *Result, failure *suspect, s *story) {
	if r.Verdict == Healthy {
		return
	}
	if failure != nil && failure.next != "" && failure.stage > finding.Bootstrap {
		r.Next = append(r.Next, failure.next)
	}
	id, group := s.givenUpOn()
	if len(c.timeline.instances) == 1 {
		id = c.timeline.instances[0]
	}
	switch id = cmp.Or(c.Instance, id); {
	case c.Live || len(r.Candidates) == 0 && r.Verdict != Undecided:
	case s.facts&eksGaveUp != 0 && s.reached == 0 && (group != someGroup || id == ""):
		// It also works once the instance is gone, and it fetches the console itself.
		r.Next = slices.Insert(r.Next, 0, "nodeboot diagnose "+group)
	default:
		r.Next = append(r.Next, askAWS)
	}
	isCandidate := func(cause Cause) bool { return slices.Contains(r.Candidates, cause) }
	for _, check := range c.checks {
		isOpen := r.Verdict == Undecided || slices.ContainsFunc(check.Causes, isCandidate)
		if check.Status == Unknown && check.Next != "" && isOpen && !slices.Contains(r.Next, check.Next) {
			r.Next = append(r.Next, check.Next)
		}
	}
	for i, command := range r.Next {
		r.Next[i] = strings.ReplaceAll(command, someInstance, cmp.Or(id, someInstance))
	}
}

var terraformGroup = lazyregexp.New(`EKS Node Group \((\w[\w-]*):(\w[\w-]*)\)`)

// givenUpOn gives an instance that EKS has given up on, if a line names one, and the flags that stand for its group.
func (s *story) givenUpOn() (id, group string) {
	group = someGroup
	for _, seen := range s.sightings {
		if seen.sets&eksGaveUp == 0 {
			continue
		}
		if found := instanceID().FindSubmatch(seen.last.text); found != nil {
			id = string(found[1])
		}
		if found := terraformGroup().FindSubmatch(seen.last.text); found != nil {
			group = fmt.Sprintf("--cluster %s --nodegroup %s", found[1], found[2])
		}
	}
	return id, group
}

// noteUnread says what was not read.
func (c *Case) noteUnread(r *Result) {
	if ids := c.timeline.instances; len(ids) > 1 {
		r.Notes = append(r.Notes, fmt.Sprintf("the logs are of several instances (%s and %s), but were read as one node's; "+
			"diagnose each by itself", ids[0], ids[1]))
	}
	if len(c.skipped) > 0 {
		r.Notes = append(r.Notes, "not read, as no text or no readable file: "+someOf(c.skipped))
	}
	if c.cut > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("lines of which only the first %d KiB were read: %d", MaxLine>>10, c.cut))
	}
}

// maxNamed is how many things of one kind the notes name.
const maxNamed = 3

func someOf(names []string) string {
	if more := len(names) - maxNamed; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxNamed], ", "), more)
	}
	return strings.Join(names, ", ")
}
