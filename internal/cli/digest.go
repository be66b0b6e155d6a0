package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot"
	"github.com/nodeboot/nodeboot/diag"
)

// view is a review as people read it, in text or in Markdown: what many groups have in common is told once.
type view struct {
	*nodeboot.Review
	// from and to name the sides.
	from, to string
	upgrade  nodeboot.ReviewOptions
	// trouble has the files that could not be read.
	trouble []string
}

type group = nodeboot.GroupDifference

func (v view) isUpgrade() bool { return v.upgrade != nodeboot.ReviewOptions{} }

// fails reports whether the command exits 1. Nearly every upgrade changes a default, so there only harm counts.
func (v view) fails() bool {
	if !v.isUpgrade() {
		return !v.Same
	}
	return slices.ContainsFunc(v.Groups, func(g group) bool { return !g.Dormant && verdictOf(g).harms })
}

// names gives each group a name that no other has.
func (v view) names() []string {
	uses := map[string]int{}
	for _, g := range v.Groups {
		uses[g.Name]++
	}
	names := make([]string, len(v.Groups))
	for i, g := range v.Groups {
		if names[i] = g.Name; uses[g.Name] > 1 && g.Name != g.File {
			names[i] = g.File + ":" + g.Name
		}
	}
	return names
}

// shared is something that some groups have in common.
type shared[T any] struct {
	item   T
	groups []string
}

// share lists each item that the groups have once, in order, with the names of all that have one of the same key.
func share[T any](v view, items func(group) []T, key func(T) string) []shared[T] {
	var all []shared[T]
	index := map[string]int{}
	for i, name := range v.names() {
		seen := map[string]int{}
		for _, item := range items(v.Groups[i]) {
			k := key(item)
			seen[k]++ // A script may gain one command twice.
			k = fmt.Sprint(seen[k], " ", k)
			if _, known := index[k]; !known {
				index[k], all = len(all), append(all, shared[T]{item: item})
			}
			all[index[k]].groups = append(all[index[k]].groups, name)
		}
	}
	return all
}

// sentences shares what say gives for each group, unless that is "".
func (v view) sentences(say func(group) string) []shared[string] {
	return share(v, func(g group) []string { return slices.DeleteFunc([]string{say(g)}, isEmpty) },
		func(s string) string { return s })
}

func isEmpty(s string) bool { return s == "" }

// findings shares the findings of the groups, and adds those of none. The gravest come first.
func (v view) findings(of func(group) []diag.Finding, loose []diag.Finding) []shared[diag.Finding] {
	all := share(v, of, diag.Finding.String)
	for _, f := range loose {
		all = append(all, shared[diag.Finding]{item: f})
	}
	slices.SortStableFunc(all, func(a, b shared[diag.Finding]) int {
		return slices.Index(severities, a.item.Severity) - slices.Index(severities, b.item.Severity)
	})
	return all
}

func (v view) newFindings() []shared[diag.Finding] {
	return v.findings(func(g group) []diag.Finding { return g.NewFindings }, v.NewFindings)
}

func (v view) goneFindings() []shared[diag.Finding] {
	return v.findings(func(g group) []diag.Finding { return g.GoneFindings }, v.GoneFindings)
}

// block holds the changes that the same groups have, and no other.
type block struct {
	groups                  []string
	when                    string
	user, platform, unknown []nodeboot.Change
}

func (v view) blocks() (blocks []*block) {
	type change struct {
		nodeboot.Change
		list int
		when string
	}
	changes := share(v, func(g group) (all []change) {
		for list, changes := range [][]nodeboot.Change{g.User, g.Platform, g.Unknown} {
			for _, c := range changes {
				c.Why = "" // The findings say it, each at its line.
				all = append(all, change{c, list, g.When})
			}
		}
		return all
	}, func(c change) string {
		from, to := values(c.Change)
		return fmt.Sprintf("%d %q %q %q %q %v %v %v", c.list, c.when, c.Name, from, to, c.From == nil, c.To == nil, c.Secret)
	})
	byGroups := map[string]*block{}
	for _, c := range changes {
		key := strings.Join(append(slices.Clip(c.groups), c.item.when), "\n")
		if byGroups[key] == nil {
			byGroups[key] = &block{groups: c.groups, when: c.item.when}
			blocks = append(blocks, byGroups[key])
		}
		b := byGroups[key]
		list := []*[]nodeboot.Change{&b.user, &b.platform, &b.unknown}[c.item.list]
		*list = append(*list, c.item.Change)
	}
	slices.SortStableFunc(blocks, func(a, b *block) int { return len(b.groups) - len(a.groups) })
	return blocks
}

// happens says in a word or two what becomes of a group. It is "" where there is nothing to tell.
func happens(g group) string {
	switch {
	case diag.Has(g.NewFindings, diag.Error) && slices.ContainsFunc(slices.Concat(g.User, g.Platform, g.Unknown), stopsJoining):
		return "stops joining"
	case g.Status == nodeboot.GroupSame && g.NewBytes == nodeboot.AnswerYes:
		return "new bytes, same node"
	case g.Status == nodeboot.GroupSame && g.FormerFile != "":
		return "moved"
	case g.Status == nodeboot.GroupSame && g.Rollout != "":
		return "same node"
	case g.Status == nodeboot.GroupSame || g.Status == nodeboot.GroupUnknown && !g.Edited:
		return ""
	}
	return string(g.Status)
}

// nodes says what becomes of a group's running nodes.
func nodes(g group) string {
	switch {
	case g.Dormant:
		return "The group is switched off."
	case g.Status == nodeboot.GroupAdded && g.To.OS == "":
		return "A new group."
	case g.Status == nodeboot.GroupAdded:
		return "A new group: " + describe(g.To) + "."
	case g.Status == nodeboot.GroupRemoved:
		return "Its nodes go with it."
	}
	lead := map[nodeboot.Answer]string{
		nodeboot.AnswerYes: "Replaced", nodeboot.AnswerNo: "Not replaced", nodeboot.AnswerUnknown: "May be replaced",
	}[g.Replaced]
	if g.Rollout == "" {
		return lead + "."
	}
	return lead + ": " + g.Rollout + "."
}

// row is a line of the table of groups.
type row struct{ happens, nodes string }

// rows lists the groups of which there is something to tell, the gravest first.
func (v view) rows() []shared[row] {
	rows := share(v, func(g group) []row {
		if happens(g) == "" {
			return nil
		}
		return []row{{happens(g), nodes(g)}}
	}, func(r row) string { return r.happens + r.nodes })
	order := []string{"stops joining", "changed", "new bytes, same node", "same node", "removed", "added", "unknown", "moved"}
	slices.SortStableFunc(rows, func(a, b shared[row]) int {
		return slices.Index(order, a.item.happens) - slices.Index(order, b.item.happens)
	})
	return rows
}

// unread lists the groups that were not wholly read, by their reasons.
func (v view) unread() []shared[string] {
	return v.sentences(func(g group) string {
		return map[nodeboot.Coverage]string{
			nodeboot.PartialCoverage: "read in part: " + g.Reason, nodeboot.NoCoverage: "not read: " + g.Reason,
		}[g.Coverage]
	})
}

// statuses counts the groups by what becomes of them.
func (v view) statuses() string {
	if len(v.Groups) == 0 {
		return "No node group was found"
	}
	counts := map[string]int{}
	for _, g := range v.Groups {
		counts[strings.Replace(string(g.Status), "same", "the same", 1)]++
	}
	var parts []string
	for _, status := range []string{"changed", "added", "removed", "the same", "unknown"} {
		if counts[status] > 0 {
			parts = append(parts, fmt.Sprint(counts[status], " ", status))
		}
	}
	return plural(len(v.Groups), "node group") + ": " + strings.Join(parts, ", ")
}

// replacements counts the groups whose nodes are replaced. It is "" where there is none.
func (v view) replacements() string {
	counts := map[nodeboot.Answer]int{}
	for _, g := range v.Groups {
		counts[g.Replaced]++
	}
	switch sure, open := counts[nodeboot.AnswerYes], counts[nodeboot.AnswerUnknown]; {
	case sure > 0 && open > 0:
		return fmt.Sprintf("Nodes are replaced in %s, and may be in %d more", plural(sure, "group"), open)
	case sure > 0:
		return "Nodes are replaced in " + plural(sure, "group")
	case open > 0:
		return "Nodes may be replaced in " + plural(open, "group")
	}
	return ""
}

// summary is the review in a few sentences, of nodeboot's own words alone.
func (v view) summary() string {
	var added []diag.Finding
	for _, f := range v.newFindings() {
		added = append(added, f.item)
	}
	findings := countBySeverity(added, "new ")
	if gone := len(v.goneFindings()); gone > 0 {
		findings = append(findings, plural(gone, "finding")+" gone")
	}
	sentences := []string{v.statuses(), v.replacements(), strings.Join(findings, ", ")}
	return strings.Join(slices.DeleteFunc(sentences, isEmpty), ". ") + "."
}

// verdict is how an upgrade's outcome is shown: of one group, and after a count of several.
type verdict struct {
	outcome        nodeboot.UpgradeOutcome
	label, several string
	harms          bool
}

// verdicts has the gravest first.
var verdicts = []verdict{
	{nodeboot.UpgradeStopsJoining, "stops joining", "stop joining", true},
	{nodeboot.UpgradeLosesSetting, "loses a setting", "lose a setting", true},
	{nodeboot.UpgradeBreaksPolicy, "breaks a policy", "break a policy", true},
	{nodeboot.UpgradeAlreadyFails, "fails already", "fail already", true},
	{nodeboot.UpgradeUnknown, "unknown", "unknown", false},
	{nodeboot.UpgradeChanges, "changes", "change", false},
	{nodeboot.UpgradeUnchanged, "unchanged", "unchanged", false},
}

func rankOf(outcome nodeboot.UpgradeOutcome) int {
	return slices.IndexFunc(verdicts, func(v verdict) bool { return v.outcome == outcome })
}

func upgradeFor(g group) nodeboot.Upgrade {
	return *cmp.Or(g.Upgrade, &nodeboot.Upgrade{Outcome: nodeboot.UpgradeUnknown, Why: "the upgrade switches the group off"})
}

func verdictOf(g group) verdict { return verdicts[rankOf(upgradeFor(g).Outcome)] }

// upgradeRow is a line of the table of an upgrade.
type upgradeRow struct {
	nodeboot.Upgrade
	label string
}

// upgradeRows lists every group, the gravest first.
func (v view) upgradeRows() []shared[upgradeRow] {
	rows := share(v, func(g group) []upgradeRow {
		r := upgradeRow{Upgrade: upgradeFor(g), label: verdictOf(g).label}
		if r.FixedImage && verdictOf(g).harms && r.Outcome != nodeboot.UpgradeAlreadyFails {
			r.label += " on a new image"
		}
		if g.Dormant {
			r.Why = strings.TrimSpace("the group is switched off\n" + r.Why)
		}
		return []upgradeRow{r}
	}, func(r upgradeRow) string { return fmt.Sprint(r) })
	slices.SortStableFunc(rows, func(a, b shared[upgradeRow]) int {
		return rankOf(a.item.Outcome) - rankOf(b.item.Outcome)
	})
	return rows
}

func (v view) upgradeTitle() string {
	var parts []string
	if v.upgrade.Kubernetes != 0 {
		parts = append(parts, "Kubernetes "+v.upgrade.Kubernetes.String())
	}
	if v.upgrade.AMIRelease != "" {
		parts = append(parts, "AMI release "+string(v.upgrade.AMIRelease))
	}
	return "Upgrade to " + strings.Join(parts, " and ")
}

func (v view) upgradeSummary() string {
	if len(v.Groups) == 0 {
		return "No node group was found."
	}
	counts := map[verdict]int{}
	for _, g := range v.Groups {
		counts[verdictOf(g)]++
	}
	var parts []string
	for _, o := range verdicts {
		if n := counts[o]; n == 1 {
			parts = append(parts, "1 "+o.label)
		} else if n > 1 {
			parts = append(parts, fmt.Sprint(n, " ", o.several))
		}
	}
	return plural(len(v.Groups), "node group") + ": " + strings.Join(parts, ", ") + "."
}
