package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/nodeboot/nodeboot/internal/diagnose"
)

var verdictStyles = map[diagnose.Verdict]style{diagnose.Failed: red, diagnose.Healthy: green, diagnose.Undecided: yellow}

// diagnosis prints the cause, the lines that show it and the fix, and only then the rest.
func (p *printer) diagnosis(r *diagnose.Result) {
	headline := r.Message
	if r.Cause != "" {
		headline += " [" + string(r.Cause) + "]"
	}
	p.remark(verdictStyles[r.Verdict], string(r.Verdict), headline)
	if len(r.Evidence) > 0 {
		p.printf("\n")
		p.evidence(r.Evidence)
	}
	if r.Finding != nil {
		p.printf("\n")
		p.findingFixedBy(*r.Finding, "nodeboot check --fix")
	} else if r.Fix != "" {
		p.printf("\n")
		p.paragraph(p.paint(green, "fix:")+" ", "     ", r.Fix)
	}
	if len(r.Candidates) > 0 {
		p.section("It can be")
		for _, cause := range r.Candidates {
			p.paragraph("  ", "    ", string(cause)+": "+cause.About().Summary)
		}
	}
	if len(r.Next) > 0 {
		p.section("Run next")
		for _, command := range r.Next {
			p.command(command)
		}
	}
	p.checks("Failed checks", r.Checks, diagnose.Fail)
	p.checks("Ruled out", r.Checks, diagnose.Pass)
	p.checks("Not known", r.Checks, diagnose.Unknown)
	if len(r.Consequences) > 0 {
		p.section("Errors that only follow from it")
		p.evidence(r.Consequences)
	}
	if len(r.Notes) > 0 {
		p.printf("\n")
	}
	for _, note := range r.Notes {
		p.remark(cyan, "note", note)
	}
}

// command folds a command only after a pipe, where it can still be pasted.
func (p *printer) command(command string) {
	if command = "  " + printable(command); p.width > 0 && visibleWidth(command) > p.width {
		command = strings.ReplaceAll(command, " | ", " |\n    ")
	}
	p.printf("%s\n", command)
}

func (p *printer) evidence(lines []diagnose.Evidence) {
	for _, e := range lines {
		place := e.File
		if e.Line > 0 {
			place = fmt.Sprintf("%s:%d", e.File, e.Line)
		}
		p.paragraph("  "+p.paint(dim, printable(place)+":")+" ", "    ", e.Text)
	}
}

func (p *printer) checks(title string, checks []diagnose.Check, status diagnose.Status) {
	for _, check := range checks {
		if check.Status != status {
			continue
		}
		if title != "" {
			p.section(title)
			title = ""
		}
		p.paragraph("  ", "    ", check.Name+": "+cmp.Or(check.Detail, string(status)))
	}
}
