package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nodeboot/nodeboot"
	"github.com/nodeboot/nodeboot/target"
)

func (a *app) explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain PATH",
		Short: "Show what a node becomes, and where each value comes from",
		Long: `Explain boots one node group of any file or directory that check takes. It says
whether the node joins, what became of each of your settings, and what happens
in which order. It exits 1 if the node does not join.`,
		Example: `  nodeboot explain node.yaml --instance-type m6i.large
  nodeboot explain user-data.txt --launch karpenter --defaults
  nodeboot explain . --name workers --format json`,
		Args: operands(1, 1, "one file or directory"),
	}
	format := choiceFlag(cmd, "format", "text", "text", "json")
	defaults := cmd.Flags().Bool("defaults", false, "also list what defaults and the launcher set")
	flags := readingFlags(cmd)
	projectFlag(cmd, flags)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		in, err := a.read(args[0], flags)
		if errors.Is(err, fs.ErrNotExist) && slices.Contains(ruleNames(), args[0]) {
			return fmt.Errorf("there is no file %s; nodeboot rules %[1]s describes that rule", args[0])
		} else if err != nil {
			return err
		}
		explained, err := nodeboot.Explain(in)
		if err != nil {
			return err
		}
		if *format == "json" {
			err = a.stdout.json(explained)
		} else {
			explanation{a.stdout, explained, in.Name}.print(*defaults)
		}
		if err == nil && explained.Joins == "no" {
			return errFound
		}
		return err
	}
	return cmd
}

// explanation is one as text: the verdict, the user's settings, and then the rest.
type explanation struct {
	*printer
	*nodeboot.Explanation
	file string
}

func (p explanation) print(defaults bool) {
	p.verdict()
	p.printf("\n")
	p.findings(p.Findings)
	var own, others []nodeboot.Setting
	for _, setting := range p.Settings {
		if setting.Origin.File != "" {
			own = append(own, setting)
		} else {
			others = append(others, setting)
		}
	}
	own = foldEnvironment(own)
	slices.SortStableFunc(own, func(a, b nodeboot.Setting) int {
		return cmp.Or(cmp.Compare(a.Origin.File, b.Origin.File), cmp.Compare(a.Origin.Line, b.Origin.Line),
			cmp.Compare(a.Origin.DecodedLine, b.Origin.DecodedLine))
	})
	p.heading("Your settings")
	p.settings(own)
	p.room()
	p.access(p.Access)
	p.steps()
	if !defaults {
		p.printf("\n")
		p.paragraph("", "", fmt.Sprintf("Defaults and the launcher set %s more; --defaults lists them.",
			plural(len(others), "value")))
		return
	}
	p.section("Set by defaults and the launcher")
	p.settings(others)
	p.section("kubelet's command line")
	for _, flag := range p.Kubelet.Flags {
		p.paragraph("  ", "    ", flag)
	}
}

func (p explanation) verdict() {
	verdict := p.paint(green, "the node joins")
	switch p.Joins {
	case "no":
		verdict = p.paint(red, "the node does not join")
	case "unknown":
		verdict = p.paint(yellow, "the user data alone does not say whether the node joins")
	}
	p.printf("%s: %s\n", printable(p.file), verdict)
	p.paragraph("  ", "  ", describe(p.Target))
	for _, doubt := range p.Doubts {
		p.paragraph("  - ", "    ", doubt)
	}
}

func describe(t target.Target) string {
	description := fmt.Sprintf("%s, %s, Kubernetes %s", t.OS, t.Launch, t.Kubernetes)
	if t.InstanceType != "" {
		description += ", " + t.InstanceType
	}
	if t.AMIRelease != "" {
		description += ", AMI " + string(t.AMIRelease)
	}
	if t.AMIVariant != "" && t.AMIVariant != target.Standard {
		description += ", " + string(t.AMIVariant)
	}
	return description
}

func (p explanation) place(o nodeboot.Origin) string {
	switch o.File {
	case "":
		return o.By
	case p.file:
		return "line " + lineNumber(o)
	default:
		return o.File + ":" + lineNumber(o)
	}
}

func lineNumber(o nodeboot.Origin) string {
	if o.DecodedLine == 0 {
		return fmt.Sprint(o.Line)
	}
	return fmt.Sprintf("%d, decoded %d", o.Line, o.DecodedLine)
}

// maxMargin bounds the column of places, so that one long file name does not push every row aside.
const maxMargin = 18

// row prints content beside a place.
func (p explanation) row(place string, margin int, content string) {
	place = printable(place)
	indent := strings.Repeat(" ", margin+4)
	if len(place) > margin {
		p.printf("  %s\n", p.paint(dim, place))
		p.paragraph(indent, indent+"  ", content)
		return
	}
	p.paragraph("  "+p.paint(dim, fmt.Sprintf("%-*s", margin, place))+"  ", indent+"  ", content)
}

func (p explanation) settings(settings []nodeboot.Setting) {
	if len(settings) == 0 {
		p.printf("  none\n")
	}
	margin := 0
	for _, setting := range settings {
		width := len(p.place(setting.Origin))
		if setting.Origin.File != p.file {
			width = min(width, maxMargin)
		}
		margin = max(margin, width)
	}
	indent := strings.Repeat(" ", margin+6)
	for _, setting := range settings {
		if setting.Path == "/cluster/certificateAuthority" && setting.Fate != nodeboot.Unknown {
			setting.Value = shorten(setting.Value, 24)
		}
		if strings.HasPrefix(setting.Value, `["`) {
			setting.Value = strings.ReplaceAll(setting.Value, `","`, `", "`) // So that a long list can fold.
		}
		if setting.Fate == nodeboot.Unknown {
			setting.Value += " (not known before boot)"
		}
		p.row(p.place(setting.Origin), margin, setting.Name+" = "+setting.Value)
		if setting.Why != "" {
			p.paragraph(indent+p.paint(yellow, string(setting.Fate)+":")+" ", indent, setting.Why)
		}
	}
}

// foldEnvironment gives one row to the variables that one line sets to one value, as a proxy does for each service.
func foldEnvironment(settings []nodeboot.Setting) []nodeboot.Setting {
	var folded, rows []nodeboot.Setting
	names := map[nodeboot.Setting]map[string][]string{}
	for _, setting := range settings {
		rest, isVariable := strings.CutPrefix(setting.Name, "environment.")
		if !isVariable {
			folded = append(folded, setting)
			continue
		}
		setting.Path, setting.Name = "", ""
		if names[setting] == nil {
			rows, names[setting] = append(rows, setting), map[string][]string{}
		}
		service, name, _ := strings.Cut(rest, ".")
		names[setting][service] = append(names[setting][service], name)
	}
	for _, row := range rows {
		services := map[string][]string{}
		for _, service := range slices.Sorted(maps.Keys(names[row])) {
			list := strings.Join(names[row][service], ", ")
			services[list] = append(services[list], service)
		}
		for _, list := range slices.Sorted(maps.Keys(services)) {
			row.Name = fmt.Sprintf("environment of %s: %s", strings.Join(services[list], ", "), list)
			folded = append(folded, row)
		}
	}
	return folded
}

func (p explanation) room() {
	var parts []string
	if pods := p.Allocatable.Pods; pods > 0 {
		parts = append(parts, plural(pods, "pod"))
	}
	if cpu := p.Allocatable.CPU; cpu != "" {
		parts = append(parts, cpu+" CPU")
	}
	if memory := p.Allocatable.ApproximateMemory; memory != "" {
		parts = append(parts, "about "+memory+" of memory")
	}
	if len(parts) < 3 && p.Target.InstanceType == "" {
		parts = append(parts, "give --instance-type for the figures that depend on it")
	}
	if len(parts) > 0 && p.Joins != "no" {
		p.section("Room for pods")
		p.paragraph("  ", "  ", strings.Join(parts, "; "))
	}
}

// maxStatement is how much of a statement the order of the boot shows.
const maxStatement = 100

func (p explanation) steps() {
	if len(p.Steps) == 0 {
		return
	}
	p.section("Order of the boot")
	margin := 0
	for _, step := range p.Steps {
		if len(step.Stage) <= maxMargin {
			margin = max(margin, len(step.Stage))
		}
	}
	stage := ""
	for _, step := range p.Steps {
		content := step.Summary
		if content == "" {
			content = firstLine(step.Source, maxStatement)
			if step.Origin.File != "" {
				content = fmt.Sprintf("line %s: %s", lineNumber(step.Origin), content)
			}
		}
		heading := step.Stage
		if step.Origin.File != "" && step.Origin.File != p.file {
			heading += " (" + step.Origin.File + ")"
		}
		if heading == stage {
			p.row("", margin, content)
		} else {
			p.row(heading, margin, content)
		}
		stage = heading
	}
}
