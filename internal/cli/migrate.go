package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nodeboot/nodeboot"
	"github.com/nodeboot/nodeboot/internal/load"
	"github.com/nodeboot/nodeboot/target"
)

func (a *app) migrateCommand() *cobra.Command {
	var options nodeboot.MigrateOptions
	cmd := &cobra.Command{
		Use:   "migrate PATH --to al2023|bottlerocket",
		Short: "Move user data to another OS, as a spec or in its own files",
		Long: `Migrate turns user data into one self-contained spec. Settings become fields,
and other commands become hooks, word for word. A report on standard error
accounts for every statement, and ends with how the two nodes differ.

It exits 1, with the spec still written, if something that still matters had to
be left out, or the spec does not render yet.
The target flags describe PATH.

With --in-place it writes no spec. It moves each AL2 group of a file or
directory to AL2023 in its own Terraform, EC2NodeClass or eksctl file, image
included, and proves that by booting again. It exits 1 if it leaves one on AL2.`,
		Example: `  nodeboot migrate user-data.sh --to al2023 -o node.yaml \
    --launch self-managed --kubernetes 1.32 --to-kubernetes 1.33
  nodeboot migrate . --to al2023 --in-place --name workers --diff`,
		Args: operands(1, 1, "one file or directory"),
	}
	to := choiceFlag(cmd, "to", "", string(target.AL2023), string(target.Bottlerocket))
	parsedFlag(cmd, &options.Kubernetes, "to-kubernetes", "VERSION", "the new node's version, if it differs")
	output := cmd.Flags().StringP("output", "o", "", "replace this `FILE`, in one step")
	inPlace := cmd.Flags().Bool("in-place", false, "edit the files that define the groups")
	asPatch := cmd.Flags().Bool("diff", false, "with --in-place, only print a patch")
	flags := readingFlags(cmd)
	projectFlag(cmd, flags)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if *to == "" {
			return usageError(cmd, errors.New("migrate needs --to al2023 or --to bottlerocket"))
		}
		options.To, options.Name = target.OS(*to), cmp.Or(*output, "the new spec")
		switch {
		case *inPlace && (options.To != target.AL2023 || options.Kubernetes != 0 || *output != "" || args[0] == "-"):
			return usageError(cmd, errors.New("--in-place edits files for al2023 at the version that they have, "+
				"and so takes no other --to, no --to-kubernetes, no -o and no standard input"))
		case *inPlace:
			return a.migrateInPlace(cmd.Context(), args[0], flags, *asPatch)
		case *asPatch:
			return usageError(cmd, errors.New("--diff needs --in-place"))
		}
		if err := refuseOverwrite(args[0], *output); err != nil {
			return err
		}
		in, err := a.read(args[0], flags)
		if err != nil {
			return err
		}
		m, err := nodeboot.Migrate(in, options)
		if errors.Is(err, load.ErrSeveral) && options.To == target.AL2023 {
			return fmt.Errorf("%w; or give --in-place, which moves all that are on AL2", err)
		} else if err != nil {
			return err
		}
		if err := cmp.Or(a.write(*output, m.Spec), a.stdout.flush()); err != nil {
			return err
		}
		a.stderr.accounts(m, in.Name)
		a.stderr.migrated(m, in.Name, options.Name)
		if !m.Complete {
			a.stderr.paragraph("", "", "The spec is not complete: see the TODOs at its end.")
			return errFound
		}
		return nil
	}
	return cmd
}

// migrated prints how the two nodes differ. It says that they do not only where nothing is open.
func (p *printer) migrated(m *nodeboot.Migration, from, to string) {
	d := m.Difference
	isOpen := len(d.Unknown) > 0 ||
		slices.ContainsFunc(m.Statements, func(s nodeboot.Statement) bool { return s.Outcome == nodeboot.NeedsPerson })
	if !isOpen || len(d.User) > 0 {
		p.difference(d, from, to)
		return
	}
	p.allChanges(d, from, to)
	p.paragraph("\n", "", "Whether the nodes differ in what you set is not known.")
}

var outcomes = []struct {
	outcome nodeboot.Outcome
	label   string
	style   style
}{
	{nodeboot.Translated, "translated", green},
	{nodeboot.CarriedOver, "carried over", green},
	{nodeboot.Obsolete, "obsolete", dim},
	{nodeboot.NeedsPerson, "needs a person", yellow},
}

// accounts prints what became of each statement.
func (p *printer) accounts(m *nodeboot.Migration, name string) {
	const indent = "                      "
	if slices.ContainsFunc(m.Statements, func(s nodeboot.Statement) bool { return s.Origin.DecodedLine > 0 }) {
		name += ", by the lines of the decoded text"
	}
	p.heading(printable(name))
	counts := make([]int, len(outcomes))
	for _, s := range m.Statements {
		for i, o := range outcomes {
			if o.outcome != s.Outcome {
				continue
			}
			counts[i]++
			line := ""
			if s.Origin.Line > 0 {
				line = fmt.Sprint(cmp.Or(s.Origin.DecodedLine, s.Origin.Line))
			}
			p.printf("%4s  %s  %s\n", line, p.paint(o.style, fmt.Sprintf("%-14s", o.label)),
				printable(firstLine(s.Source, max(20, cmp.Or(p.width, excerptWidth)-len(indent)))))
		}
		for _, note := range s.Notes {
			p.paragraph(indent+"  ", indent+"  ", note)
		}
	}
	var parts []string
	for i, o := range outcomes {
		parts = append(parts, fmt.Sprintf("%d %s", counts[i], o.label))
	}
	p.printf("\n%s\n\n", strings.Join(parts, ", "))
	for _, advice := range m.Advice {
		p.paragraph("", "", advice)
		p.printf("\n")
	}
}

// firstLine shortens a statement to one line of at most that many characters.
func firstLine(source string, most int) string {
	first, _, more := strings.Cut(strings.TrimSpace(source), "\n")
	if more {
		first = strings.TrimRight(first, " \\\r") + " …"
	}
	return shorten(first, most)
}
