package diagnose

import (
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/load"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/target"
)

// ruleCauses has the rules whose cause does not follow from where they stop the node.
var ruleCauses = []struct {
	cause Cause
	rules string
}{
	{UserDataWrongOS, "al2-leftover bottlerocket-not-toml karpenter-wrong-family"},
	{BootstrapNotRun, "nodeconfig-missing bootstrap-missing bottlerocket-no-cluster windows-tags user-data-encoding"},
	{ClusterDetailsWrong, "nodeconfig-cluster nodeconfig-unexpanded other-cluster"},
	{SettingsRejected, "bottlerocket-unknown-setting bottlerocket-bad-value"},
	{WrongAMI, "architecture-mismatch bottlerocket-wrong-image"},
	{HostHardening, "kernel-setting"},
	{NodeNameMismatch, "fixed-node-name"},
	{Proxy, "proxy-catches-metadata"},
	{IMDSUnavailable, "metadata-disabled metadata-request"},
	{PauseImageMissing, "pause-image-lost"},
	{KubeletUnitFailed, "unit-fails"},
}

// causeOf gives the cause that a failure of the model is, or "" if none fits.
func causeOf(f node.Failure) Cause {
	for _, entry := range ruleCauses {
		// What is left of AL2 in kubelet's flags is only a flag that kubelet refuses.
		isFlag := entry.cause == UserDataWrongOS && f.Program == "kubelet"
		if slices.Contains(strings.Fields(entry.rules), f.Cause.Rule.Name) && !isFlag {
			return entry.cause
		}
	}
	switch {
	case f.Stage < finding.UserData:
		return ""
	case f.Program == "nodeadm", f.Program == "setup-local-disks":
		return NodeConfigInvalid
	case f.Stage <= finding.Bootstrap:
		return ScriptFailed
	case f.Program == "containerd", f.Program == "runc":
		return ContainerdFailed
	case f.Stage == finding.Services && f.Program == "kubelet":
		return KubeletConfigRejected
	case f.Stage == finding.Services:
		return KubeletUnitFailed
	}
	return ""
}

// runsOn reports whether user data for an OS fits what the logs show, and gives the OS that they show.
func runsOn(os target.OS, facts fact) (logged target.OS, fits bool) {
	logged = map[fact]target.OS{
		onAL2: target.AL2, onAL2023: target.AL2023, onBottlerocket: target.Bottlerocket, onWindows: target.Windows,
	}[facts&(onAL2|onAL2023|onBottlerocket|onWindows)]
	return logged, logged == "" || logged == os || logged == target.AL2 && os == target.Ubuntu
}

// onLoggedOS boots the user data again where its OS was a guess, and the logs show another.
func onLoggedOS(b *load.Booted, facts fact) *load.Booted {
	os, fits := runsOn(b.Target.OS, facts)
	if fits || !slices.Contains(b.Assumed(), "os") {
		return b
	}
	group := b.Group
	group.Stated.OS = os
	return group.Boot()
}

// asLaunched boots the user data as a self-managed node's where its launch mode was a guess, and only that gives the
// failure in the logs. The guess is the kindest one, in which EKS or Karpenter adds what is missing.
func asLaunched(b *load.Booted, logged *suspect) *load.Booted {
	isLogged := func(f node.Failure) bool { return causeOf(f) == logged.cause }
	if logged == nil || !slices.Contains(b.Assumed(), "launch") || slices.ContainsFunc(b.Failures(), isLogged) {
		return b
	}
	group := b.Group
	group.Stated.OS, group.Stated.Launch = b.Target.OS, target.SelfManaged
	if other := group.Boot(); slices.ContainsFunc(other.Failures(), isLogged) {
		return other
	}
	return b
}

// How well a failure of the model fits the one in the logs. A line that names it adds one.
const sameStage, amongCandidates, sameCause = 1, 2, 4

// fit says how well a failure of the model explains the one in the logs. Zero is not at all.
func fit(f node.Failure, logged *suspect) (score int) {
	cause := causeOf(f)
	switch early := func(stage finding.Stage) bool { return stage == finding.UserData || stage == finding.Bootstrap }; {
	case cause == logged.cause:
		score = sameCause
	case slices.Contains(logged.candidates, cause):
		score = amongCandidates
	case !slices.Contains(ownFaults, logged.cause):
		return 0
	case f.Stage == logged.stage, early(f.Stage) && early(logged.stage):
		score = sameStage
	default:
		return 0
	}
	// kubelet stops at the first of several faults, and names it.
	content, _, column := f.Cause.At.Line()
	word := strings.FieldsFunc(string([]rune(content)[min(max(column-1, 0), len([]rune(content))):]), isWordEnd)
	for _, name := range append(word[:min(len(word), 1)], f.Cause.Subject.Name) {
		if len(name) > 3 && slices.ContainsFunc(logged.evidence, func(e Evidence) bool { return strings.Contains(e.Text, name) }) {
			return score + 1
		}
	}
	return score
}

func isWordEnd(r rune) bool { return strings.ContainsRune(" \t\"'=:,]}", r) }

// ownFaults are the causes that lie in the user data.
var ownFaults = []Cause{
	UserDataWrongOS, BootstrapNotRun, NodeConfigInvalid, SettingsRejected, ScriptFailed, KubeletConfigRejected, ContainerdFailed,
	KubeletUnitFailed, ClusterDetailsWrong, PauseImageMissing,
}

// passedBy is the progress that a node which stops at a stage never makes.
var passedBy = [...]progress{
	finding.Input: booted, finding.Launch: booted, finding.UserData: kubeletUp, finding.Bootstrap: kubeletUp,
	finding.Services: registered, finding.Register: registered, finding.Pods: ready,
}

// blame ties the failure in the logs to its line in the user data. Where the logs show none, and do not show that
// the node got past the model's first failure, that is the cause.
func (c *Case) blame(written *load.Booted, logged *suspect, s *story, r *Result) *suspect {
	b := asLaunched(onLoggedOS(written, s.facts), logged)
	c.secrets.Merge(b.Findings.Secrets)
	failures := b.Failures()
	if len(failures) == 0 {
		r.Checks = append(r.Checks, c.cleared(b, logged, s))
		return logged
	}
	if !c.Live && b == written {
		c.source.markFixable(b)
	}
	best := failures[0]
	if logged != nil {
		best = slices.MaxFunc(failures, func(a, b node.Failure) int { return fit(a, logged) - fit(b, logged) })
	}
	worded, cause := word(b, best), causeOf(best)
	switch {
	case logged != nil && fit(best, logged) > 0:
		blamed := *logged
		if blamed.finding, blamed.fix = &worded, worded.Fix; slices.Contains(logged.candidates, cause) && cause != logged.cause {
			blamed.cause, blamed.message = cause, ""
		}
		blamed.candidates, blamed.next = nil, ""
		return &blamed
	case logged == nil && cause != "" && s.reached < passedBy[best.Stage]:
		found := &suspect{cause: cause, stage: best.Stage, finding: &worded, fix: worded.Fix}
		r.Notes = append(r.Notes, "the cause is taken from the user data; no line of the logs confirms it")
		if clue := s.clue(); clue != nil {
			found.evidence = clue.evidence()
		}
		return found
	}
	r.Notes = append(r.Notes, "the user data has an error that the logs do not show: "+worded.String())
	return logged
}

// cleared is the check of user data in which the model finds no failure.
func (c *Case) cleared(b *load.Booted, logged *suspect, s *story) Check {
	check := Check{Name: givenUserData, Status: Unknown, Causes: []Cause{}}
	doubt := "; is it what the node was launched with?"
	if c.Live {
		check.Name, doubt = "the node's user data", ""
	}
	loggedOS, fits := runsOn(b.Target.OS, s.facts)
	switch coverage, reason := b.Coverage(); {
	case coverage != load.Full:
		check.Detail = reason
	case !fits:
		check.Detail = "it is for " + string(b.Target.OS) + ", and the logs are of a node on " + string(loggedOS)
	case len(b.Doubts) > 0:
		check.Detail = b.Doubts[0]
	case logged != nil && slices.Contains(ownFaults, logged.cause):
		check.Detail = "no line of it is known to fail in this way" + doubt
	case loggedOS == "" && slices.Contains(b.Assumed(), "os"):
		check.Detail = "nothing in it stops a node on " + string(b.Target.OS) + ", but that OS is a guess; --os states it"
	default:
		check.Status, check.Detail = Pass, "nothing in it stops a node"
	}
	return check
}

const givenUserData = "the given user data"

// word resolves one failure, even if a comment hides it from check.
func word(b *load.Booted, f node.Failure) diag.Finding {
	one := finding.List{All: []*finding.Finding{f.Cause}, Secrets: b.Findings.Secrets, Wording: b.Findings.Wording}
	return one.Refusal(b.At)[0]
}
