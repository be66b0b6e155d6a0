package nodeboot

import (
	"cmp"
	"context"
	"io/fs"
	"strings"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/estate"
	"github.com/nodeboot/nodeboot/internal/load"
	"github.com/nodeboot/nodeboot/internal/secret"
	"github.com/nodeboot/nodeboot/target"
)

// Revision is one side of DiffFS.
type Revision struct {
	FS fs.FS
	// Paths are slash-separated files and directories. Without any, the side has no node group.
	Paths []string
	Repository
	// Target outranks what the files say, and Group picks the node groups of that name.
	Target target.Target
	Group  string
	// Ignore names rules whose findings are left out.
	Ignore []string
	// BeforePlan reads each path as a Terraform plan, and takes the groups that it starts from.
	BeforePlan bool
}

// ReviewOptions are those of DiffFS.
type ReviewOptions struct {
	// Kubernetes and AMIRelease take the second side through an upgrade, and have each group judged by it.
	Kubernetes target.Version
	AMIRelease target.Release
}

// Review is how two sets of node groups differ.
type Review struct {
	// Same is set where no group is added, removed or changed, and none that is unknown was edited.
	Same   bool              `json:"same"`
	Groups []GroupDifference `json:"groups"`
	// NewFindings and GoneFindings are those of no one group, such as a file's syntax error.
	NewFindings  []diag.Finding `json:"newFindings"`
	GoneFindings []diag.Finding `json:"goneFindings"`
}

// GroupDifference is one node group on both sides. Its changes below /group are those of the group itself, such as
// its image.
type GroupDifference struct {
	// Name, File and Line are those of the second side, if that has the group. FormerFile is set where it has moved.
	Name       string      `json:"name"`
	File       string      `json:"file"`
	Line       int         `json:"line"`
	FormerFile string      `json:"formerFile,omitempty"`
	Status     GroupStatus `json:"status"`
	Difference
	// When is the condition under which the nodes differ, if they do not under the values at hand.
	When string `json:"when,omitempty"`
	// Coverage is the lesser of the two sides'. Edited is set where what was not read or is not known may have changed.
	Coverage Coverage `json:"coverage"`
	Reason   string   `json:"reason,omitempty"`
	Edited   bool     `json:"edited,omitempty"`
	Dormant  bool     `json:"dormant,omitempty"`

	NewFindings  []diag.Finding `json:"newFindings"`
	GoneFindings []diag.Finding `json:"goneFindings"`
	// NewBytes says whether the user data differs, and Replaced whether running nodes are replaced for what nodeboot
	// reads. Rollout gives the reason.
	NewBytes Answer `json:"newBytes"`
	Replaced Answer `json:"replaced"`
	Rollout  string `json:"rollout,omitempty"`
	// Upgrade is set where ReviewOptions ask for one.
	Upgrade *Upgrade `json:"upgrade,omitempty"`
}

// GroupStatus says what became of a node group.
type GroupStatus string

// The statuses. A group whose bytes alone differ is the same. One that was not wholly read never is.
const (
	GroupAdded   = GroupStatus(estate.Added)
	GroupRemoved = GroupStatus(estate.Removed)
	GroupChanged = GroupStatus(estate.Changed)
	GroupSame    = GroupStatus(estate.Same)
	GroupUnknown = GroupStatus(estate.Unknown)
)

// Answer is yes, no or unknown.
type Answer string

// The answers.
const (
	AnswerYes     = Answer(estate.Yes)
	AnswerNo      = Answer(estate.No)
	AnswerUnknown = Answer(estate.Maybe)
)

// Upgrade is what an upgrade does to a node group.
type Upgrade struct {
	Outcome UpgradeOutcome `json:"outcome"`
	// FixedImage is set where the image does not follow the cluster. The outcome is then that on an image that has moved.
	FixedImage bool `json:"fixedImage,omitempty"`
	// Why has one reason or remark to a line, and Findings are those that the outcome rests on.
	Why      string         `json:"why,omitempty"`
	Findings []diag.Finding `json:"findings"`
}

// UpgradeOutcome is the verdict on an upgrade of one group.
type UpgradeOutcome string

// The outcomes. UpgradeChanges is for user data that is computed from the version, and gains no fault.
const (
	UpgradeStopsJoining = UpgradeOutcome(estate.StopsJoining)
	UpgradeLosesSetting = UpgradeOutcome(estate.LosesSetting)
	UpgradeBreaksPolicy = UpgradeOutcome(estate.BreaksPolicy)
	UpgradeAlreadyFails = UpgradeOutcome(estate.AlreadyFails)
	UpgradeUnknown      = UpgradeOutcome(estate.Undecided)
	UpgradeChanges      = UpgradeOutcome(estate.Recomputed)
	UpgradeUnchanged    = UpgradeOutcome(estate.Unchanged)
)

// DiffFS compares two sets of node groups, each read as by CheckFS. If a file cannot be read, it gives an error beside
// the review of the others.
func DiffFS(ctx context.Context, from, to Revision, options ReviewOptions) (*Review, error) {
	upgrade := target.Target{Kubernetes: options.Kubernetes, AMIRelease: options.AMIRelease}
	if err := cmp.Or(from.validate(), to.validate(), load.ValidateTarget(upgrade)); err != nil {
		return nil, err
	}
	r, err := estate.Compare(ctx, from.source(), to.source(), upgrade)
	if r == nil {
		return nil, public(err)
	}
	review := &Review{Same: r.Same(), NewFindings: r.New, GoneFindings: r.Gone}
	review.Groups = each(r.Pairs, func(p *estate.Pair) GroupDifference { return groupDifference(r, p) })
	secret.Hide(review, r.Secrets)
	return review, public(err)
}

func (r Revision) validate() error {
	return FSOptions{Target: r.Target, Ignore: r.Ignore}.validate()
}

func (r Revision) source() estate.Source {
	options := r.options(r.FS, r.Target, r.Group)
	options.Before, options.Ignore = r.BeforePlan, r.Ignore
	return estate.Source{Paths: r.Paths, Options: options}
}

func groupDifference(r *estate.Result, p *estate.Pair) GroupDifference {
	own, side := p.To, r.To
	if own == nil {
		own, side = p.From, r.From
	}
	a, b := cmp.Or(p.A, cmp.Or(p.From, own).Booted), cmp.Or(p.B, own.Booted)
	file := side.Root.Name(own.File())
	g := GroupDifference{
		Name: cmp.Or(p.Name, file), File: file, Line: own.At.Place().Line, Status: GroupStatus(p.Status),
		Difference: *difference(a, b.Node, p.Changes), When: p.When, FormerFile: r.FormerFile(p),
		Coverage: Coverage(p.Coverage), Reason: p.Reason, Edited: p.Edited, Dormant: own.Dormant,
		NewFindings: p.New, GoneFindings: p.Gone, NewBytes: Answer(p.NewBytes), Replaced: Answer(p.Replaced), Rollout: p.Rollout,
	}
	g.Same, g.SameBytes = p.Status == estate.Same, p.NewBytes == estate.No
	if p.From == nil || p.From.IsPool {
		g.From = target.Target{}
	}
	if p.To == nil || p.To.IsPool {
		g.To = target.Target{}
	}
	for _, c := range g.changes() {
		if c.From != nil {
			c.From.Origin.File = r.From.Root.Name(c.From.Origin.File)
		}
		if c.To != nil {
			c.To.Origin.File = r.To.Root.Name(c.To.Origin.File)
		}
	}
	if u := p.Upgrade; u != nil {
		g.Upgrade = &Upgrade{UpgradeOutcome(u.Outcome), u.FixedImage, strings.Join(u.Why, "\n"), u.Findings}
	}
	return g
}
