package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot"
	"github.com/nodeboot/nodeboot/diag"
)

// review prints a comparison of many groups.
func (p *printer) review(v view) {
	p.paragraph(p.paint(red, "-")+" ", "  ", v.from)
	p.paragraph(p.paint(green, "+")+" ", "  ", v.to)
	p.blocks(v.blocks())
	if findings := v.newFindings(); len(findings) > 0 {
		p.section("New findings")
		for i, f := range findings {
			p.printf("%s", strings.Repeat("\n", min(i, 1)))
			p.finding(withGroups(f))
		}
	}
	if findings := v.goneFindings(); len(findings) > 0 {
		p.section("Findings that are gone")
		for _, f := range findings {
			gone := withGroups(f)
			p.paragraph("  ", "    ", fmt.Sprintf("%s:%d: %s: %s [%s]", gone.File, gone.Line, gone.Severity, message(gone), gone.Rule))
		}
	}
	if rows := v.rows(); len(rows) > 0 {
		p.section("Groups and their nodes")
		for _, r := range rows {
			p.labelled(r.item.happens, r.groups)
			p.paragraph("    ", "    ", r.item.nodes)
		}
	}
	if unread := v.unread(); len(unread) > 0 {
		p.section("Not wholly compared")
		for _, reason := range unread {
			p.paragraph("  ", "  ", strings.Join(reason.groups, ", "))
			p.paragraph("    ", "    ", reason.item)
		}
	}
	p.paragraph("\n", "", v.summary())
}

// withGroups has a finding name its groups.
func withGroups(f shared[diag.Finding]) diag.Finding {
	if f.item.Group != "" {
		f.item.Group = strings.Join(f.groups, ", ")
	}
	return f.item
}

func (p *printer) labelled(label string, groups []string) {
	colour := bold
	if strings.HasPrefix(label, "stops") || strings.HasPrefix(label, "fails") {
		colour = red
	}
	p.paragraph("  "+p.paint(colour, label+":")+" ", "      ", strings.Join(groups, ", "))
}

func (p *printer) blocks(blocks []*block) {
	for _, b := range blocks {
		title := strings.Join(b.groups, ", ")
		if b.when != "" {
			title += ", if " + b.when
		}
		p.paragraph("\n"+p.paint(bold, "In")+" ", "   ", title)
		p.changeList(b.user)
		for i, changes := range [][]nodeboot.Change{b.platform, b.unknown} {
			if len(changes) > 0 {
				p.printf("  %s\n", p.paint(dim, []string{"With the OS, launcher or version:", "Cannot be compared before boot:"}[i]))
				p.changeList(changes)
			}
		}
	}
}

// upgradeBlocks gives what an upgrade changes in the groups that go on joining, less what is not known either way.
func (v view) upgradeBlocks() []*block {
	joining := *v.Review
	joining.Groups = slices.Clone(v.Groups)
	for i := range joining.Groups {
		g := &joining.Groups[i]
		if outcome := upgradeFor(*g).Outcome; outcome == nodeboot.UpgradeStopsJoining || outcome == nodeboot.UpgradeAlreadyFails {
			g.User, g.Platform = nil, nil
		}
		g.Unknown = nil
	}
	v.Review = &joining
	return v.blocks()
}

// upgrade prints the table of an upgrade, with the lines and fixes below each row.
func (p *printer) upgrade(v view) {
	p.heading(v.upgradeTitle())
	rows := v.upgradeRows()
	for _, r := range rows {
		p.printf("\n")
		colour := bold
		if len(r.item.Findings) > 0 && r.item.Outcome != nodeboot.UpgradeUnknown {
			colour = red
		}
		lead := p.paint(colour, fmt.Sprintf("%-15s", r.item.label)) + "  "
		if p.width > 0 && slices.ContainsFunc(r.groups, func(name string) bool { return visibleWidth(lead+name) > p.width }) {
			p.printf("%s\n", p.paint(colour, r.item.label))
			lead = "  "
		}
		for _, name := range r.groups {
			p.paragraph(lead, "  ", name)
		}
		for _, f := range r.item.Findings {
			p.paragraph("    ", "      ", fmt.Sprintf("%s:%d: %s [%s]", f.File, f.Line, f.Message, f.Rule))
			p.paragraph("    "+p.paint(green, "fix:")+" ", "         ", f.Fix)
		}
		for why := range strings.Lines(r.item.Why) {
			p.paragraph("    ", "      ", strings.TrimSpace(why))
		}
	}
	if blocks := v.upgradeBlocks(); len(blocks) > 0 {
		p.section("What else the nodes do differently")
		p.blocks(blocks)
	}
	p.paragraph("\n", "", v.upgradeSummary())
}
