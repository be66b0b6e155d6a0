// Package ami reads the tables that say what each release of an OS's image has and does. A table is a text file
// beside its distro, with one fact in each line:
//
//	KIND NAME [from=RELEASE] [before=RELEASE] [kubernetes=1.30..1.32] [variant=nvidia] [image=stock] [: TEXT]
//
// A fact holds for the images that meet all of its conditions. Either end of a range of versions may be left open.
// image=stock is for what a build of one's own often changes.
// The constants of Kind say what NAME and TEXT are. tools/ami-data keeps the tables in step with upstream.
package ami

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/nodeboot/nodeboot/target"
)

// Kind is the first word of a row.
type Kind string

// The kinds of rows.
const (
	// Releases has one row, named last if no more will come, and else newest. TEXT is the release.
	Releases Kind = "release"
	// Images name a Kubernetes version. Only the releases of the row have an image for it.
	Images Kind = "image"
	// Versions name a program. TEXT is its version, until a later row for the same image gives another.
	Versions Kind = "version"
	// Behaviours name something that the image's programs do. TEXT says how to tell from upstream's source.
	Behaviours Kind = "behaviour"
	// Files, Units and Commands are what the image is known to ship. It has many more. A unit's TEXT is its directory.
	Files    Kind = "file"
	Units    Kind = "unit"
	Commands Kind = "command"
	// Directories and Packages are some of those that it has, which user data tends to add again.
	Directories Kind = "directory"
	Packages    Kind = "package"
	// Sysctls name a file. TEXT is one assignment in it.
	Sysctls Kind = "sysctl"
	// The next four are what the image, or its repositories, are known to lack. TEXT is the fix for those who use it.
	MissingFiles    Kind = "no-file"
	MissingUnits    Kind = "no-unit"
	MissingCommands Kind = "no-command"
	MissingPackages Kind = "no-package"
	// The next three are what its kernel lacks, with the same TEXT.
	MissingSysctls    Kind = "no-sysctl"
	MissingModules    Kind = "no-module"
	MissingInterfaces Kind = "no-interface"
	// UnreadFiles name the start of the paths that only a missing program reads. TEXT is that program, a colon and the fix.
	UnreadFiles Kind = "no-reader"
	// Conflicts name a package that cannot simply be installed. TEXT is the one of the image that is in its way.
	Conflicts Kind = "conflict"
	// Providers name a command that the image lacks. TEXT lists words that user data which adds it would have.
	Providers Kind = "provider"
)

var kinds = []Kind{
	Releases, Images, Versions, Behaviours, Files, Units, Commands, Sysctls,
	MissingFiles, MissingUnits, MissingCommands, MissingPackages, Conflicts, Providers,
	MissingSysctls, MissingModules, MissingInterfaces, UnreadFiles, Directories, Packages,
}

// Row is one fact. A condition that is zero holds for all images.
type Row struct {
	Kind           Kind
	Name, Text     string
	From, Before   target.Release
	Oldest, Newest target.Version
	Variant        target.Variant
	Stock          bool
}

// ParseRow reads a line of a table that is neither empty nor a comment.
func ParseRow(line string) (Row, error) {
	head, text, _ := strings.Cut(line, " : ")
	const usualWords = 8
	words := slices.AppendSeq(make([]string, 0, usualWords), strings.FieldsSeq(head))
	if len(words) < 2 || !slices.Contains(kinds, Kind(words[0])) {
		return Row{}, fmt.Errorf("%q does not start with a kind and a name", line)
	}
	r := Row{Kind: Kind(words[0]), Name: words[1], Text: strings.TrimSpace(text)}
	for _, condition := range words[2:] {
		if err := r.parseCondition(condition); err != nil {
			return Row{}, fmt.Errorf("%s %s: %w", r.Kind, r.Name, err)
		}
	}
	return r, nil
}

func (r *Row) parseCondition(condition string) error {
	switch key, value, _ := strings.Cut(condition, "="); key {
	case "from":
		return r.From.UnmarshalText([]byte(value))
	case "before":
		return r.Before.UnmarshalText([]byte(value))
	case "variant":
		return r.Variant.UnmarshalText([]byte(value))
	case "image":
		if r.Stock = value == "stock"; r.Stock {
			return nil
		}
	case "kubernetes":
		oldest, newest, isRange := strings.Cut(value, "..")
		if !isRange {
			newest = oldest
		}
		return cmp.Or(parseBound(&r.Oldest, oldest), parseBound(&r.Newest, newest))
	}
	return fmt.Errorf("%q is not a condition", condition)
}

func parseBound(into *target.Version, bound string) error {
	if bound == "" {
		return nil
	}
	return into.UnmarshalText([]byte(bound))
}

// String is the inverse of ParseRow.
func (r Row) String() string {
	oldest, _ := r.Oldest.MarshalText()
	newest, _ := r.Newest.MarshalText()
	versions := string(oldest)
	if r.Oldest != r.Newest {
		versions += ".." + string(newest)
	}
	parts := []string{string(r.Kind), " ", r.Name}
	for _, part := range [][2]string{
		{" from=", string(r.From)},
		{" before=", string(r.Before)},
		{" kubernetes=", versions},
		{" variant=", string(r.Variant)},
		{" image=", map[bool]string{true: "stock"}[r.Stock]},
		{" : ", r.Text},
	} {
		if part[1] != "" {
			parts = append(parts, part[:]...)
		}
	}
	return strings.Join(parts, "")
}

// IsRow reports whether a line of a table holds a fact.
func IsRow(line string) bool { return strings.TrimSpace(line) != "" && line[0] != '#' }

// Table holds the facts of one OS. A nil Table has none.
type Table struct {
	rows func() map[Kind][]*Row
}

// NewTable returns the table with this text, which is parsed when it is first asked. It is embedded, so a fault in it
// is a panic.
func NewTable(source string) *Table {
	return &Table{sync.OnceValue(func() map[Kind][]*Row {
		rows, all := map[Kind][]*Row{}, make([]Row, 0, strings.Count(source, "\n")+1)
		for line := range strings.Lines(source) {
			if !IsRow(line) {
				continue
			}
			row, err := ParseRow(line)
			if err != nil {
				panic(err)
			}
			all = append(all, row)
			rows[row.Kind] = append(rows[row.Kind], &all[len(all)-1])
		}
		return rows
	})}
}

func (t *Table) of(kind Kind) []*Row {
	if t == nil {
		return nil
	}
	return t.rows()[kind]
}

func (t *Table) find(kind Kind, name string) (Row, bool) {
	rows := t.of(kind)
	if i := slices.IndexFunc(rows, func(r *Row) bool { return r.Name == name }); i >= 0 {
		return *rows[i], true
	}
	return Row{}, false
}

// Behaviour names a row of the kind Behaviours.
type Behaviour string

// Since is the first release that has a behaviour.
func (t *Table) Since(b Behaviour) target.Release {
	row, listed := t.find(Behaviours, string(b))
	if !listed {
		panic("the table has no behaviour " + b)
	}
	return row.From
}

// Newest gives the newest release that the table knows, if any, and whether no more will come.
func (t *Table) Newest() (newest target.Release, ended bool) {
	row, ended := t.find(Releases, "last")
	if !ended {
		row, _ = t.find(Releases, "newest")
	}
	return target.Release(row.Text), ended
}

// Span gives the first release that may have an image for a Kubernetes version, and the first that no longer has one.
// Either is empty if it is not known. A version that is newer than the table's comes after all of its releases.
func (t *Table) Span(version target.Version) (from, before target.Release) {
	row, listed := t.find(Images, version.String())
	if images := t.of(Images); !listed && len(images) > 0 && version.String() > images[len(images)-1].Name {
		row.From, _ = t.Newest()
	}
	return row.From, row.Before
}

// KubernetesIn gives the oldest and the newest Kubernetes version that a release may have an image for.
func (t *Table) KubernetesIn(release target.Release) (oldest, newest target.Version, known bool) {
	for version := target.Oldest; version <= target.Newest; version++ {
		if from, before := t.Span(version); release >= from && (before == "" || release < before) {
			oldest, newest = cmp.Or(oldest, version), version
		}
	}
	return oldest, newest, oldest != 0
}
