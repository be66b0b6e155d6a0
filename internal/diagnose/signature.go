package diagnose

import (
	"slices"
	"strings"
	"sync"

	"github.com/nodeboot/nodeboot/internal/finding"
)

// progress is how far a boot has got. Each step implies those before it.
type progress uint8

const (
	booted progress = iota + 1
	// bootstrapRuns is any line of bootstrap.sh's own.
	bootstrapRuns
	// identified is EC2's answer to the node's question for its own name.
	identified
	// configured is the end of nodeadm's config phase.
	configured
	bootstrapped
	kubeletUp
	// answered is any answer of the API server, also a refusal.
	answered
	registered
	systemPodRan
	ready
	// never is the end of a failure that nothing cancels.
	never
)

// fact is something that one line shows, and that changes the meaning of another.
type fact uint32

const (
	onAL2 fact = 1 << iota
	onAL2023
	onBottlerocket
	onWindows
	bootstrapStarted
	bootstrapExited
	// bootstrapGaveUp is set where bootstrap.sh itself ended the script, for a reason outside the user data.
	bootstrapGaveUp
	noNodeConfig
	// looksUpCluster is set where a script of nodeboot will run nodeadm once it knows the cluster.
	looksUpCluster
	nodeadmDone
	scriptsEnded
	unitFailed
	noScriptTag
	// flagsParsed is set by an error that kubelet can only give once it has taken its flags.
	flagsParsed
	// kubeletRefused is set where the API server does not take its credentials.
	kubeletRefused
	waitsForCNI
	hasCNIPod
	// listsPods is set by the heading of a table of pods or DaemonSets, which grep would have dropped.
	listsPods
	// eksGaveUp is set by the error of a managed node group, which may name the group and its instances.
	eksGaveUp
)

// weight says what a failure's line can decide.
type weight uint8

const (
	// decides names the cause.
	decides weight = iota
	// lastResort names it unless a line that decides does.
	lastResort
	// hint never names one. It is quoted as a consequence, or as all that there is.
	hint
)

// signature is one kind of line. It shows a failure if it has a message or a cause, and else progress or a fact.
type signature struct {
	// match has groups, divided by " & ", of phrases, divided by "|". A line needs a phrase of each group, and none of
	// not. The first group is the index, so it should be the rarest.
	match, not string
	proves     progress
	sets       fact

	cause      Cause
	candidates []Cause
	weight     weight
	// message and fix stand in place of the cause's own. next is the command that shows more.
	message, fix, next string
	// until is the progress that cancels the failure, if it comes later. With anywhere, its place does not matter.
	until    progress
	anywhere bool
	// It is only a hint with fewer lines than times, or with less than pace seconds from one to the next.
	times, pace int
	// It counts only in a boot that has all facts of needs, and none of unless.
	needs, unless fact
	// context has the script's output before the line quoted too.
	context bool
	// isError leaves out the lines that klog marks as information or warnings.
	isError bool
	// isRoutine marks a line that is no error, and tells only by what is missing after it.
	isRoutine bool

	// source is where upstream writes the line, or a public report that has it.
	source string

	stage    finding.Stage
	place    int
	groups   [][]int
	excluded []int
}

func (s *signature) isFailure() bool { return s.stage != 0 }

// isLapse reports a line that takes back a node's readiness.
func (s *signature) isLapse() bool { return s.until == never }

// isConditional reports a signature that may turn out not to count, so that the next one has to be tried too.
func (s *signature) isConditional() bool { return s.needs != 0 || s.unless != 0 }

func (s *signature) matches(f *found) bool {
	for _, group := range s.groups {
		if !f.any(group) {
			return false
		}
	}
	return !f.any(s.excluded)
}

// table is the signatures, ready to be matched.
type table struct {
	phrases
	signatures []*signature
	// byPhrase has, for each phrase, the places in signatures of those whose first group has it.
	byPhrase map[int][]int

	bystanders, notOutput, bootMarks, bootIDs, firstLines []int
}

var theTable = sync.OnceValue(func() *table {
	t := &table{byPhrase: map[int][]int{}}
	// Of the failures that match a line, the first here is taken. The later stages have the more particular lines.
	for _, part := range []struct {
		stage      finding.Stage
		signatures []signature
	}{
		{0, progressSignatures},
		{finding.Launch, launchSignatures},
		{finding.Pods, podSignatures},
		{finding.Register, registerSignatures},
		{finding.Services, serviceSignatures},
		{finding.UserData, userDataSignatures},
		{finding.Bootstrap, bootstrapSignatures},
	} {
		for _, s := range part.signatures {
			s.stage, s.place, s.excluded = part.stage, len(t.signatures), t.group(s.not)
			for group := range strings.SplitSeq(s.match, " & ") {
				s.groups = append(s.groups, t.group(group))
			}
			for _, id := range s.groups[0] {
				t.byPhrase[id] = append(t.byPhrase[id], s.place)
			}
			t.signatures = append(t.signatures, &s)
		}
	}
	t.bystanders, t.notOutput, t.bootMarks = t.group(bystanders), t.group(notOutput), t.group("-- Boot |-- Reboot --")
	t.bootIDs, t.firstLines = t.group("_BOOT_ID"), t.group(firstLines)
	t.compile()
	return t
})

func (t *table) group(alternatives string) (ids []int) {
	for phrase := range strings.SplitSeq(alternatives, "|") {
		if phrase != "" {
			ids = append(ids, t.id(phrase))
		}
	}
	return ids
}

// matching appends the places of the signatures that a line has, given its phrases.
func (t *table) matching(line []byte, f *found, places []int) []int {
	if f.any(t.bystanders) {
		return places
	}
	for _, id := range f.list {
		for _, place := range t.byPhrase[id] {
			if s := t.signatures[place]; s.matches(f) && (!s.isError || !isChatter(line)) {
				places = append(places, place)
			}
		}
	}
	slices.Sort(places)
	places = slices.Compact(places)
	last := slices.IndexFunc(places, func(place int) bool {
		return t.signatures[place].isFailure() && !t.signatures[place].isConditional()
	})
	if last >= 0 {
		return places[:last+1]
	}
	return places
}
