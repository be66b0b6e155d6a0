package cli

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/nodeboot/nodeboot/diag"
)

var severityStyles = map[diag.Severity]style{diag.Error: red, diag.Warning: yellow, diag.Note: cyan}

// excerptWidth bounds a source line where the output has no width of its own.
const excerptWidth = 120

func (p *printer) findings(findings []diag.Finding) {
	for _, f := range findings {
		p.finding(f)
		p.printf("\n")
	}
}

// labelledFinding prints a finding without its excerpt and its advice.
func (p *printer) labelledFinding(colour style, label string, f diag.Finding) {
	p.remarkAt(fmt.Sprintf("%s:%d:%d", f.File, f.Line, f.Column), colour, label, message(f)+" ["+f.Rule+"]")
}

func (p *printer) headline(f diag.Finding) {
	p.labelledFinding(severityStyles[f.Severity], string(f.Severity), f)
}

func (p *printer) finding(f diag.Finding) { p.findingFixedBy(f, "--fix") }

func (p *printer) findingFixedBy(f diag.Finding, fixer string) {
	p.headline(f)
	p.excerpt(f.Excerpt, severityStyles[f.Severity])
	p.paragraph("  "+p.paint(green, "fix:")+" ", "       ", f.Fix)
	if f.Fixable {
		p.printf("       %s\n", p.paint(dim, "(fixable with "+fixer+")"))
	}
}

// message names the node group, where the file has several.
func message(f diag.Finding) string {
	if f.Group == "" {
		return f.Message
	}
	return f.Group + ": " + f.Message
}

// excerpt shows the source line, or of a long one the stretch around the column.
func (p *printer) excerpt(e diag.Excerpt, mark style) {
	if strings.TrimSpace(e.Text) == "" {
		return
	}
	number := strconv.Itoa(e.Line)
	room := max(20, cmp.Or(p.width, excerptWidth)-len(number)-len("   | "))
	line := []rune(printable(e.Text))
	column := min(e.Column-1, len(line))
	if skip := min(column-room/4, len(line)-room); skip > 0 {
		line, column = line[skip:], column-skip
		line[0] = '…'
	}
	p.printf("  %s %s\n", p.paint(dim, number+" |"), shorten(string(line), room))
	p.printf("  %s %*s%s\n", p.paint(dim, strings.Repeat(" ", len(number))+" |"), column, "", p.paint(mark, "^"))
}

// tally prints the number of findings of each severity, followed by suffix.
func (p *printer) tally(findings []diag.Finding, suffix string) {
	p.printf("%s%s\n", cmp.Or(strings.Join(countBySeverity(findings, ""), ", "), "No findings"), suffix)
}

// severities has the gravest first.
var severities = []diag.Severity{diag.Error, diag.Warning, diag.Note}

// countBySeverity gives words such as "2 errors", with prefix before each severity.
func countBySeverity(findings []diag.Finding, prefix string) (parts []string) {
	counts := map[diag.Severity]int{}
	for _, f := range findings {
		counts[f.Severity]++
	}
	for _, severity := range severities {
		if n := counts[severity]; n > 0 {
			parts = append(parts, plural(n, prefix+string(severity)))
		}
	}
	return parts
}

// annotations prints findings as the workflow commands of GitHub Actions.
func (p *printer) annotations(findings []diag.Finding) {
	data := strings.NewReplacer("%", "%25")
	property := strings.NewReplacer("%", "%25", ":", "%3A", ",", "%2C")
	for _, f := range findings {
		level := string(f.Severity)
		if f.Severity == diag.Note {
			level = "notice"
		}
		p.printf("::%s file=%s,line=%d,col=%d,endLine=%d,endColumn=%d,title=%s::%s\n",
			level, property.Replace(printable(f.File)), f.Line, f.Column, f.EndLine, f.EndColumn, f.Rule,
			data.Replace(printable(message(f)))+"%0AFix: "+data.Replace(printable(f.Fix)))
	}
}
