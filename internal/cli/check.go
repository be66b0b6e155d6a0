package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nodeboot/nodeboot"
	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/awsapi"
	"github.com/nodeboot/nodeboot/internal/overlay"
)

type checkFlags struct {
	*reading
	format *string
	strict bool
	all    bool
	// fix has the fixes made, and diff only printed. Fixed is the line that then counts them.
	fix, diff bool
	fixed     string
	ignore    []string
	require   []nodeboot.Requirement
	// cluster is a live one, to check in place of files.
	cluster string
	aws     awsapi.Settings
}

func (a *app) checkCommand() *cobra.Command {
	var flags checkFlags
	var require []string
	cmd := &cobra.Command{
		Use:   "check PATH...",
		Short: "Find what stops a node, and every setting that gets lost",
		Long: `Check boots user data in a model of the node, and reports what stops it from
joining and every setting that does not reach it.

It reads Terraform, OpenTofu and Terragrunt source, plans and states, Helm
charts, CloudFormation, eksctl and Karpenter files, EC2's JSON, specs, and user
data (raw, base64 or gzip). It lists each node group that it finds but cannot
read. To switch a rule off for one line, put "# nodeboot:ignore RULE" on that
line or alone above it. A .nodeboot.yaml sets flags for a whole repository,
and holds policies of your own that every node group must meet.

--fix edits your files where a finding has one possible meaning, and a second
boot proves the edit. --diff prints those edits as a patch, secrets unmasked.

With --cluster it checks the node groups of a live cluster, read-only.`,
		Example: `  nodeboot check .
  nodeboot check . --fix
  nodeboot check . --strict --require coverage,target --format github
  nodeboot check user-data.txt --os al2023 --launch managed --kubernetes 1.34
  tofu show -json plan.out | nodeboot check -
  nodeboot check --cluster demo --region eu-west-1`,
		Args: func(cmd *cobra.Command, paths []string) error {
			if flags.cluster != "" {
				return operands(0, 0, "no files with --cluster")(cmd, paths)
			}
			return operands(1, -1, "one or more files or directories")(cmd, paths)
		},
		RunE: func(cmd *cobra.Command, paths []string) error {
			if cmd.Flags().Changed("require") {
				flags.require = []nodeboot.Requirement{}
			}
			for _, name := range require {
				flags.require = append(flags.require, nodeboot.Requirement(strings.ToLower(strings.TrimSpace(name))))
			}
			return a.check(cmd.Context(), paths, flags)
		},
	}
	flags.format = choiceFlag(cmd, "format", "text", "text", "json", "sarif", "github")
	cmd.Flags().BoolVar(&flags.strict, "strict", false, "exit 1 on warnings too")
	cmd.Flags().BoolVar(&flags.all, "all", false, "print every note, however many")
	cmd.Flags().BoolVar(&flags.fix, "fix", false, "make the edits that have one possible meaning")
	cmd.Flags().BoolVar(&flags.diff, "diff", false, "print those edits as a patch, and change nothing")
	cmd.Flags().StringSliceVar(&require, "require", nil, "exit 1 unless groups are found with a `LIST` of:\n"+
		"coverage (all read), target (none assumed)")
	complete(cmd, "require", []nodeboot.Requirement{nodeboot.RequireCoverage, nodeboot.RequireTarget})
	cmd.Flags().StringSliceVar(&flags.ignore, "ignore", nil, "leave out the findings of a `RULE`; repeatable")
	cmd.Flags().StringVar(&flags.cluster, "cluster", "", "check the live cluster with this `NAME`")
	awsFlags(cmd, &flags.aws)
	flags.reading = readingFlags(cmd)
	projectFlag(cmd, flags.reading)
	return cmd
}

func (a *app) check(ctx context.Context, paths []string, flags checkFlags) error {
	for _, name := range flags.ignore {
		if _, err := ruleNamed(name); err != nil {
			return err
		}
	}
	if err := flags.refuseFix(paths); err != nil {
		return err
	}
	if flags.cluster != "" {
		return a.audit(flags)
	}
	base, err := newDisk(flags.roots, append(slices.Clone(paths), flags.config)...)
	if err != nil {
		return err
	}
	files := overlay.FS{Base: base}
	for i, name := range paths {
		paths[i] = filepath.ToSlash(name)
		if name != "-" {
			continue
		}
		paths[i] = stdinName
		if files.Files == nil {
			in, err := a.read(name, flags.reading)
			if err != nil {
				return err
			}
			files.Files = map[string][]byte{stdinName: in.Data}
		}
	}
	options := nodeboot.FSOptions{
		Repository: flags.repository(base), Target: flags.target, Group: flags.group, Ignore: flags.ignore, Require: flags.require,
		Edits: *flags.format == "sarif",
	}
	if flags.fix || flags.diff {
		return a.fix(ctx, base, paths, options, flags)
	}
	var stop func()
	options.Progress, stop = a.stderr.status()
	report, trouble := nodeboot.CheckFS(ctx, files, paths, options)
	stop()
	if report == nil {
		return trouble
	}
	return a.report(report, trouble, flags, scopeOf(report))
}

// scopeOf counts the files that were judged.
func scopeOf(report *nodeboot.Report) string {
	judged := map[string]bool{}
	for _, g := range report.NodeGroups {
		judged[g.File] = true
	}
	for _, f := range report.Findings {
		if f.Group == "" && !slices.Contains(report.Read, f.File) {
			judged[f.File] = true
		}
	}
	return plural(len(judged), "file")
}

// report prints the result of a check of what scope names, and gives the command's result.
func (a *app) report(report *nodeboot.Report, trouble error, flags checkFlags, scope string) error {
	switch *flags.format {
	case "json":
		trouble = errors.Join(trouble, a.stdout.json(report))
	case "sarif":
		trouble = errors.Join(trouble, a.stdout.json(sarif(report.Findings, report.Edits...)))
	case "github":
		a.stdout.annotations(report.Findings)
	default:
		a.stdout.page(report, flags.all)
	}
	// What follows goes to the other stream, and has to come last on a terminal.
	trouble = errors.Join(trouble, a.stdout.flush())
	if (*flags.format == "text" || *flags.format == "github") && (report.Groups > 0 || trouble == nil) {
		if flags.fixed != "" {
			a.stderr.printf("%s\n", flags.fixed)
		}
		a.stderr.tally(report.Findings, " in "+scope)
		a.stderr.paragraph("", "  ", coverage(report.NodeGroups))
		if flags.strict && diag.Has(report.Findings, diag.Warning) && !diag.Has(report.Findings, diag.Error) {
			a.stderr.remark(red, "required", "--strict allows no warning")
		}
	}
	for _, line := range report.Unmet {
		a.stderr.remark(red, "required", line)
	}
	return flags.outcome(report, trouble)
}

// outcome gives the command's result for a report.
func (f checkFlags) outcome(report *nodeboot.Report, trouble error) error {
	failed := diag.Has(report.Findings, diag.Error) || f.strict && diag.Has(report.Findings, diag.Warning)
	if trouble == nil && (failed || len(report.Unmet) > 0) {
		return errFound
	}
	return trouble
}

// coverage counts the node groups by how much of each was read.
func coverage(groups []nodeboot.NodeGroup) string {
	if len(groups) == 0 {
		return "No node group was found"
	}
	counts := map[nodeboot.Coverage]int{}
	off, dormant := 0, ""
	for _, g := range groups {
		counts[g.Coverage]++
		if g.Dormant {
			off++
			dormant = fmt.Sprintf(" (%d switched off)", off)
		}
	}
	return fmt.Sprintf("%s%s: %d read in full, %d in part, %d not read", plural(len(groups), "node group"), dormant,
		counts[nodeboot.FullCoverage], counts[nodeboot.PartialCoverage], counts[nodeboot.NoCoverage])
}
