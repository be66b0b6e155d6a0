package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot"
	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/compare"
	"github.com/nodeboot/nodeboot/internal/lazyregexp"
)

// The limits of a comment.
const (
	// maxComment leaves room, below GitHub's 65,536 characters, for what a workflow adds.
	maxComment = 60_000
	// maxPart keeps one part from crowding out the others.
	maxPart = maxComment / 4
	// maxNames is how many groups one place names, and maxLines how many lines a block of changes shows.
	maxNames, maxLines = 8, 40
	maxLine, maxProse  = 200, 600
)

// comment is Markdown that stays within maxComment. All of the user's text stands in code, where nothing is markup,
// a mention or a link.
type comment struct {
	strings.Builder
	omitted int
}

// part adds as many whole items as there is room for, between a head and a tail.
func (c *comment) part(head string, items []string, tail string) {
	if len(items) == 0 {
		return
	}
	const closing = 200
	room := min(maxPart, maxComment-closing-c.Len()) - len(head) - len(tail)
	var body strings.Builder
	for _, item := range items {
		if body.Len()+len(item) > room {
			c.omitted++
		} else {
			body.WriteString(item)
		}
	}
	if body.Len() > 0 {
		c.WriteString(head + body.String() + tail)
	}
}

func (c *comment) folded(title string, items []string) {
	c.part(fmt.Sprintf("\n<details><summary>%s (%d)</summary>\n\n", title, len(items)), items, "\n</details>\n")
}

func each[T any](items []T, word func(T) string) []string {
	all := make([]string, len(items))
	for i, item := range items {
		all[i] = word(item)
	}
	return all
}

// markdown gives a review as a pull-request comment.
func (v view) markdown() string {
	c := &comment{}
	if v.isUpgrade() {
		fmt.Fprintf(c, "### nodeboot: %s\n\n**%s**\n", strings.Replace(v.upgradeTitle(), "Upgrade", "upgrade", 1), v.upgradeSummary())
	} else {
		fmt.Fprintf(c, "### nodeboot: what the nodes do differently\n\n**%s**\n", v.summary())
	}
	c.part("\n#### Files that could not be read\n\n",
		each(v.trouble, func(line string) string { return "- " + prose(line) + "\n" }), "")
	if v.isUpgrade() {
		c.part("\n| Groups | Outcome | Why, and the fix |\n|---|---|---|\n", each(v.upgradeRows(), upgradeLine), "")
		c.folded("What else the nodes do differently", each(v.upgradeBlocks(), changeBlock))
	} else {
		c.part("\n| Groups | Change | Running nodes |\n|---|---|---|\n", each(v.rows(), func(r shared[row]) string {
			return tableRow(names(r.groups, "<br>"), emphasised(r.item.happens, r.item.happens == "stops joining"), prose(r.item.nodes))
		}), "")
		c.part("\n#### New findings\n\n", each(v.newFindings(), func(f shared[diag.Finding]) string {
			return findingItem(f) + "<br>Fix: " + prose(f.item.Fix) + "\n"
		}), "")
		c.part("\n#### Not wholly compared\n\n", each(v.unread(), func(reason shared[string]) string {
			return "- " + names(reason.groups, ", ") + ": " + prose(reason.item) + "\n"
		}), "")
		c.part("\n#### Changes\n", each(v.blocks(), changeBlock), "")
		c.folded("Findings that are gone",
			each(v.goneFindings(), func(f shared[diag.Finding]) string { return findingItem(f) + "\n" }))
	}
	if c.omitted > 0 {
		fmt.Fprintf(c, "\nFor lack of room, this leaves out %s. The text and JSON formats have all.\n", plural(c.omitted, "item"))
	}
	return c.String()
}

func emphasised(own string, is bool) string {
	if is {
		return "**" + own + "**"
	}
	return own
}

func upgradeLine(r shared[upgradeRow]) string {
	const most = 5
	var why []string
	for _, f := range r.item.Findings[:min(len(r.item.Findings), most)] {
		why = append(why, code(fmt.Sprintf("%s:%d", f.File, f.Line))+" "+prose(f.Message), "Fix: "+prose(f.Fix))
	}
	if more := len(r.item.Findings) - most; more > 0 {
		why = append(why, "and "+plural(more, "more finding"))
	}
	why = append(why, each(slices.Collect(strings.Lines(r.item.Why)), prose)...)
	harms := verdicts[rankOf(r.item.Outcome)].harms
	return tableRow(names(r.groups, "<br>"), emphasised(r.item.label, harms), strings.Join(why, "<br>"))
}

func findingItem(f shared[diag.Finding]) string {
	line := fmt.Sprintf("- **%s** at %s", f.item.Severity, code(fmt.Sprintf("%s:%d", f.item.File, f.item.Line)))
	if f.item.Group != "" {
		line += " in " + names(f.groups, ", ")
	}
	return line + ": " + prose(f.item.Message) + " (" + code(f.item.Rule) + ")"
}

func changeBlock(b *block) string {
	title := "\nIn " + names(b.groups, ", ")
	if b.when != "" {
		title += ", if " + prose(b.when)
	}
	own := diffLines(b.user)
	if len(b.unknown) > 0 {
		own = slices.Concat(own, []string{"# Cannot be compared before boot:"}, diffLines(b.unknown))
	}
	out := title + ":\n" + fenced(own)
	if len(b.platform) > 0 {
		out += fmt.Sprintf("\n<details><summary>%s that the OS, launcher or version brings</summary>\n%s\n</details>\n",
			plural(len(b.platform), "change"), fenced(diffLines(b.platform)))
	}
	return out
}

func diffLines(changes []nodeboot.Change) (lines []string) {
	for _, c := range changes {
		from, to := values(c)
		name := c.Name
		if c.Secret {
			name += " (a secret changed)"
		}
		shown := briefPair(from, to)
		if c.From == nil || c.To == nil {
			shown = []string{brief(from), brief(to)}
		}
		if strings.Contains(from+to, "\n") {
			lines = append(lines, "  "+name+":")
			sides := map[bool][]string{false: slices.Collect(strings.Lines(from)), true: slices.Collect(strings.Lines(to))}
			for _, edit := range compare.Edits(sides[false], sides[true]) {
				sign := map[bool]string{false: "-   ", true: "+   "}[edit.Added]
				lines = append(lines, sign+strings.TrimRight(sides[edit.Added][edit.Index], "\n"))
			}
			continue
		}
		if c.From != nil {
			lines = append(lines, "- "+name+": "+shown[0])
		}
		if c.To != nil {
			lines = append(lines, "+ "+name+": "+shown[1])
		}
	}
	return lines
}

// fenced gives a block of code that none of its lines can end.
func fenced(lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	shown := each(lines[:min(len(lines), maxLines)], func(line string) string { return shorten(printable(line), maxLine) })
	if more := len(lines) - len(shown); more > 0 {
		shown = append(shown, "# and "+plural(more, "more line"))
	}
	body := strings.Join(shown, "\n")
	fence := ticks(body, 3)
	return "\n" + fence + "diff\n" + body + "\n" + fence + "\n"
}

// ticks gives a run of backticks that is longer than any in s.
func ticks(s string, least int) string {
	run := strings.Repeat("`", least)
	for strings.Contains(s, run) {
		run += "`"
	}
	return run
}

// code gives text as a code span.
func code(s string) string {
	s = shorten(printable(s), maxProse)
	run := ticks(s, 1)
	if s == "" || strings.ContainsAny(s[:1]+s[len(s)-1:], "` ") {
		s = " " + s + " "
	}
	return run + s + run
}

func names(groups []string, joint string) string {
	shown := each(groups[:min(len(groups), maxNames)], func(name string) string { return code(shorten(name, maxLine)) })
	if more := len(groups) - len(shown); more > 0 {
		shown = append(shown, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(shown, joint)
}

// plainWord is a word, a number or a version, in which neither Markdown nor GitHub finds a meaning.
var plainWord = lazyregexp.New(`^\(?(?:[A-Za-z]+\d{0,4}(?:['-][a-z]+)*|\d{1,6}(?:\.\d+)*)[,.;:)]{0,2}$`)

// prose gives a sentence that may hold the user's text, with each run of words that are not plain as code.
func prose(sentence string) string {
	var parts, run []string
	flush := func() {
		if joined := strings.Join(run, " "); joined != "" {
			inner := joined[:max(1, len(strings.TrimRight(joined, ",.;:?")))]
			parts, run = append(parts, code(inner)+joined[len(inner):]), nil
		}
	}
	for word := range strings.FieldsSeq(shorten(printable(sentence), maxProse)) {
		// A quotation stays in one piece.
		if plainWord().MatchString(word) && strings.Count(strings.Join(run, ""), `"`)%2 == 0 {
			flush()
			parts = append(parts, word)
		} else {
			run = append(run, word)
		}
	}
	flush()
	return strings.Join(parts, " ")
}

// tableRow keeps each cell whole. A pipe ends a cell even in code, and parsers differ on one that follows a backslash.
func tableRow(cells ...string) string {
	escape := strings.NewReplacer(`\|`, "\\\u200b\\|", "|", `\|`)
	return "| " + strings.Join(each(cells, escape.Replace), " | ") + " |\n"
}
