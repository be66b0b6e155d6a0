package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/ami"
	"github.com/nodeboot/nodeboot/target"
)

// derivation works out the table of one system.
type derivation struct {
	system
	upstream clone
	notes    []installed
	// tags are the releases whose source can build the system.
	tags []target.Release
	// problems are the drift that only a person can settle.
	problems []string
}

func (d *derivation) problem(format string, args ...any) {
	d.problems = append(d.problems, "! "+fmt.Sprintf(format, args...))
}

// table gives a table as upstream would have it.
func (d *derivation) table(old string) (string, error) {
	written, _, found := strings.Cut(old, marker)
	if !found {
		return "", fmt.Errorf("the table lacks the line %q", strings.TrimSpace(marker))
	}
	var err error
	if d.tags, err = d.upstream.releases("templates/" + d.name + "/template.json"); err != nil {
		return "", err
	}
	// The source came before the first image.
	listed := slices.Concat(slices.Collect(maps.Values(d.listed()))...)
	d.tags = slices.DeleteFunc(d.tags, func(tag target.Release) bool { return listed == nil || tag < slices.Min(listed) })
	images := d.images()
	if len(d.tags) == 0 {
		return "", errors.New("upstream's tags or changelog have no such image")
	}
	shipped, err := d.shipped()
	if err != nil {
		return "", err
	}
	var table strings.Builder
	for line := range strings.Lines(written) {
		if line, err = d.revise(line, shipped); err != nil {
			return "", err
		}
		table.WriteString(line)
	}
	table.WriteString(marker)
	var previous ami.Kind
	for _, row := range slices.Concat([]ami.Row{d.newest(slices.Max(listed))}, images, d.versions(), shipped) {
		if row.Kind != previous {
			table.WriteString("\n")
		}
		previous = row.Kind
		table.WriteString(row.String() + "\n")
	}
	return table.String(), d.checkFields(written)
}

// newest names the last release: the last with an image if the changelog goes on without, and else the last tag.
func (d *derivation) newest(last target.Release) ami.Row {
	if last < d.notes[len(d.notes)-1].release {
		return ami.Row{Kind: ami.Releases, Name: "last", Text: string(last)}
	}
	return ami.Row{Kind: ami.Releases, Name: "newest", Text: string(max(last, d.tags[len(d.tags)-1]))}
}

// shipped has a row for each unbroken run of releases that have a file, unit, command or sysctl.
func (d *derivation) shipped() ([]ami.Row, error) {
	having := map[ami.Row][]target.Release{}
	for _, release := range d.tags {
		rows, err := d.contents(release)
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			having[row] = append(having[row], release)
		}
	}
	var rows []ami.Row
	for row, releases := range having {
		rows = append(rows, d.runs(row, releases)...)
	}
	slices.SortFunc(rows, func(a, b ami.Row) int { return cmp.Compare(a.String(), b.String()) })
	return rows, nil
}

// runs repeats a row for each unbroken run of some of the tags. A run at either end of them stays open there.
func (d *derivation) runs(row ami.Row, releases []target.Release) []ami.Row {
	var rows []ami.Row
	open := false
	for i, tag := range d.tags {
		has := slices.Contains(releases, tag)
		switch {
		case has && !open:
			if row.From, row.Before = tag, ""; i == 0 {
				row.From = ""
			}
			rows = append(rows, row)
		case open && !has:
			rows[len(rows)-1].Before = tag
		}
		open = has
	}
	return rows
}

// opposites pairs what a table says that an image lacks with what it ships.
var opposites = map[ami.Kind]ami.Kind{ami.MissingFiles: ami.Files, ami.MissingUnits: ami.Units, ami.MissingCommands: ami.Commands}

// revise dates a behaviour, and holds the other written rows against what is shipped.
func (d *derivation) revise(line string, shipped []ami.Row) (string, error) {
	if !ami.IsRow(line) {
		return line, nil
	}
	row, err := ami.ParseRow(line)
	if err != nil {
		return "", err
	}
	if slices.ContainsFunc(shipped, func(r ami.Row) bool {
		return r.Kind == opposites[row.Kind] && strings.TrimSuffix(r.Name, ".service") == row.Name && r.Before == "" &&
			(row.Variant == "" || r.Variant == "" || r.Variant == row.Variant)
	}) {
		d.problem("%s %s: upstream ships it", row.Kind, row.Name)
	}
	if row.Kind != ami.Behaviours {
		return line, nil
	}
	path, expression, _ := strings.Cut(row.Text, " ")
	releases, err := d.upstream.matching(d.tags, path, expression)
	if err != nil {
		return "", err
	}
	// A probe that stops matching may mean that the code has moved, so the row stays as it is.
	runs := d.runs(row, releases)
	if len(runs) != 1 || runs[0].Before != "" && row.Before == "" {
		d.problem("behaviour %s: its probe matches %s, so correct the probe or set before=", row.Name, describe(runs))
		return line, nil
	}
	return runs[0].String() + "\n", nil
}

func describe(runs []ami.Row) string {
	var spans []string
	for _, run := range runs {
		spans = append(spans, fmt.Sprintf("from %s until %s", cmp.Or(run.From, "the first release"), cmp.Or(run.Before, "today")))
	}
	return cmp.Or(strings.Join(spans, " and "), "no release")
}

var apiName = regexp.MustCompile(`json:"(\w+)|Feature = "(\w+)"`)

// checkFields reports the fields and feature gates that NodeConfig has gained, and that no behaviour is named for.
func (d *derivation) checkFields(written string) error {
	if d.name != "al2023" {
		return nil
	}
	var names [2][]string
	for i, release := range []target.Release{d.tags[0], d.tags[len(d.tags)-1]} {
		source, err := d.upstream.git("grep", "-h", "-E", "-e", `json:"|Feature = "`, string(release), "--", "nodeadm/api")
		if err != nil {
			return err
		}
		for _, match := range apiName.FindAllStringSubmatch(source, -1) {
			names[i] = append(names[i], match[1]+match[2])
		}
	}
	for _, name := range names[1] {
		named := regexp.MustCompile(`(?m)^behaviour spec\S*\.` + name + `[ .]`).MatchString(written)
		if !named && !slices.Contains(names[0], name) {
			d.problem("NodeConfig has gained %s: add it to the schema, with a behaviour spec.….%[1]s", name)
		}
	}
	return nil
}
