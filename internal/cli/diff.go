package cli

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nodeboot/nodeboot"
	"github.com/nodeboot/nodeboot/internal/compare"
	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/internal/option"
	"github.com/nodeboot/nodeboot/target"
)

func (a *app) diffCommand() *cobra.Command {
	var flags diffFlags
	cmd := &cobra.Command{
		Use:   "diff A [B]",
		Short: "Compare what nodes become: two inputs, a revision, a plan or an upgrade",
		Long: `Diff boots two specs, user data or directories in the model, and compares the
nodes, group by group. It keeps your changes apart from those that come with
the OS or the Kubernetes version, and exits 1 if there are any of either. For
several groups it also says which findings are new or gone, and whose nodes
are replaced.

With --base it compares the working tree with a git revision. Given only a
plan, it compares the plan's before and after. Given one path and
--to-kubernetes or --to-ami-release, it says what that upgrade does to each
group, and exits 1 only if one is harmed.

The target flags describe both sides; those that start with --to- describe B.`,
		Example: `  nodeboot diff old-user-data.txt node.yaml
  nodeboot diff al2.sh al2023.txt --os al2 --to-os al2023
  nodeboot diff envs/staging envs/prod
  nodeboot diff . --base main --format markdown
  tofu show -json plan.out | nodeboot diff -
  nodeboot diff . --to-kubernetes 1.35
  nodeboot diff node.yaml --to-ami-release v20260714`,
		Args: func(cmd *cobra.Command, paths []string) error {
			if cmd.Flags().Changed("base") {
				return operands(1, -1, "one or more paths with --base")(cmd, paths)
			}
			return operands(1, 2, "two files or directories, or one")(cmd, paths)
		},
	}
	flags.format = choiceFlag(cmd, "format", "text", "text", "json", "markdown")
	cmd.Flags().StringVar(&flags.base, "base", "", "compare with this git `REVISION` of the paths")
	first, second := readingFlags(cmd), &reading{}
	projectFlag(cmd, first)
	cmd.Flags().StringSliceVar(&first.ignore, "ignore", nil, "leave out the findings of a `RULE`; repeatable")
	machineFlags(cmd, &second.target, "to-")
	targetFlags(cmd, &second.target, "to-", option.AMIRelease, option.AMIVariant)
	cmd.Flags().StringVar(&second.group, "to-name", "", "the node `GROUP` to read in B")
	flags.first, flags.second = first, second
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		upgrade := upgradeOf(second.target)
		onlyUpgrade := second.group == "" &&
			second.target == target.Target{Kubernetes: upgrade.Kubernetes, AMIRelease: upgrade.AMIRelease}
		switch hasBase := cmd.Flags().Changed("base"); {
		case hasBase && (!onlyUpgrade || upgrade != nodeboot.ReviewOptions{}):
			return usageError(cmd, errors.New("--base goes with no flag that starts with --to-"))
		case hasBase:
			return a.diffBase(cmd.Context(), paths, flags)
		case len(paths) == 1 && !onlyUpgrade:
			return usageError(cmd,
				errors.New("of the flags that start with --to-, one path takes only --to-kubernetes and --to-ami-release"))
		case len(paths) == 1:
			return a.diffOne(cmd.Context(), paths[0], flags, upgrade)
		}
		second.target, second.group = second.target.Or(first.target), cmp.Or(second.group, first.group)
		second.judges, second.config, second.roots, second.ignore = true, first.config, first.roots, first.ignore
		return a.diffTwo(cmd.Context(), paths, flags)
	}
	return cmd
}

// showDifference prints a comparison of one group with one, and gives the command's result.
func (a *app) showDifference(d *nodeboot.Difference, v view, format string) (err error) {
	switch groups := groupsOf(v.Review); {
	case format == "json":
		err = a.stdout.json(d)
	case len(groups) == 1 && groups[0].Coverage == nodeboot.PartialCoverage && d.Same:
		a.stdout.allChanges(d, v.from, v.to)
		a.stdout.paragraph("\n", "", "Only a part was read, and nothing is seen to differ in that: "+groups[0].Reason+".")
	default:
		a.stdout.difference(d, v.from, v.to)
	}
	if err == nil && !d.Same {
		return errFound
	}
	return err
}

// difference prints a comparison of the nodes that two names stand for.
func (p *printer) difference(d *nodeboot.Difference, from, to string) {
	p.allChanges(d, from, to)
	p.verdict(d)
}

func (p *printer) allChanges(d *nodeboot.Difference, from, to string) {
	p.paragraph(p.paint(red, "-")+" ", "  ", from+" ("+describe(d.From)+")")
	p.paragraph(p.paint(green, "+")+" ", "  ", to+" ("+describe(d.To)+")")
	p.changes("Your changes", d.User)
	p.changes("Changes that come with the OS, launcher or version", d.Platform)
	p.changes("Cannot be compared before boot", d.Unknown)
}

func stopsJoining(c nodeboot.Change) bool { return c.Path == "/joins" && c.To.Value == "no" }

func (p *printer) verdict(d *nodeboot.Difference) {
	verdict := "The nodes are the same"
	switch {
	case len(d.User) > 0:
		verdict = "The nodes differ: " + plural(len(d.User), "change") + " of yours"
	case !d.Same:
		verdict = "Nothing that you set differs; the platform brings " + plural(len(d.Platform), "change")
	case !d.SameBytes:
		verdict = "The bytes differ, but the nodes are the same"
	}
	if slices.ContainsFunc(d.Platform, stopsJoining) {
		verdict += ", and the node no longer joins"
	} else if len(d.Unknown) > 0 && len(d.User) == 0 {
		verdict += ", as far as is known before boot"
	}
	p.paragraph("\n", "", verdict+".")
}

func (p *printer) changes(title string, changes []nodeboot.Change) {
	if len(changes) == 0 {
		return
	}
	p.section(title)
	p.changeList(changes)
}

// values gives the two values of a change, with "" for a side that has none.
func values(c nodeboot.Change) (from, to string) {
	return cmp.Or(c.From, &nodeboot.Side{}).Value, cmp.Or(c.To, &nodeboot.Side{}).Value
}

func (p *printer) changeList(changes []nodeboot.Change) {
	for _, c := range changes {
		from, to := values(c)
		sign, shown, remark := p.paint(yellow, "~"), strings.Join(briefPair(from, to), " -> "), ""
		if c.Secret {
			remark = " (a secret changed)"
		}
		if c.From == nil {
			sign, shown = p.paint(green, "+"), brief(to)
		} else if c.To == nil {
			sign, shown = p.paint(red, "-"), brief(from)
		}
		if strings.Contains(from+to, "\n") {
			p.paragraph("  "+sign+" ", "      ", c.Name+remark+":")
			p.changedLines(slices.Collect(strings.Lines(from)), slices.Collect(strings.Lines(to)))
		} else {
			p.paragraph("  "+sign+" ", "      ", c.Name+": "+shown+remark)
		}
		for why := range strings.Lines(c.Why) {
			p.paragraph("      ", "        ", strings.TrimSpace(why))
		}
	}
}

const (
	// maxBrief keeps a certificate from filling the page. The JSON form has all of it.
	maxBrief = 72
	// around is how much of what two long values share is shown on either side of where they differ.
	around = 24
)

// brief shortens what nobody reads: a long run of base64.
func brief(s string) string {
	if s == "" {
		return `""`
	}
	return encoded().ReplaceAllStringFunc(s, func(run string) string { return shorten(run, maxBrief) })
}

var encoded = lazyregexp.New(`[A-Za-z0-9+/=*]{200,}`)

// briefPair shows the part in which two long values differ.
func briefPair(from, to string) []string {
	a, b := []rune(from), []rune(to)
	start, end := 0, 0
	for start < min(len(a), len(b)) && a[start] == b[start] {
		start++
	}
	for start+end < min(len(a), len(b)) && a[len(a)-1-end] == b[len(b)-1-end] {
		end++
	}
	part := func(all []rune) string {
		if max(len(a), len(b)) <= maxBrief {
			return string(all)
		}
		if end > around+1 {
			all = append(slices.Clone(all[:len(all)-end+around]), '…')
		}
		if start > around+1 {
			return "…" + string(all[start-around:])
		}
		return string(all)
	}
	return []string{brief(part(a)), brief(part(b))}
}

func (p *printer) changedLines(from, to []string) {
	for _, edit := range compare.Edits(from, to) {
		sign, lines := p.paint(red, "-"), from
		if edit.Added {
			sign, lines = p.paint(green, "+"), to
		}
		p.printf("      %s %s\n", sign, printable(strings.TrimRight(lines[edit.Index], "\n")))
	}
}
