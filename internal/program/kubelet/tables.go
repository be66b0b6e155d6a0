package kubelet

import (
	_ "embed"
	"strconv"
	"strings"
	"sync"

	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
	"github.com/nodeboot/nodeboot/target"
)

//go:generate go run -C ../../../tools/kubelet-data . ../../internal/program/kubelet/data

//go:embed data/fields.txt
var fieldsFile string

// field is a node of KubeletConfiguration's schema.
type field struct {
	kind    string // as in data/fields.txt
	pointer bool
	since   target.Version
	members map[string]*field // "*" for the items of a list or map
}

var schema = sync.OnceValue(func() *field {
	root := &field{kind: "struct"}
	for row := range text.Rows(fieldsFile) { // sorted, so parents come first
		path := pathOf(row[0])
		last := len(path) - 1
		f := &field{since: minor(row[len(row)-1])}
		f.kind, f.pointer = strings.CutSuffix(row[1], "?")
		parent := root.at(path[:last]...)
		if parent.members == nil {
			parent.members = map[string]*field{}
		}
		parent.members[path[last]] = f
	}
	return root
})

// at follows a path, and returns nil where the schema ends.
func (f *field) at(path ...string) *field {
	for _, key := range path {
		if f == nil {
			return nil
		}
		if f.kind != "struct" {
			key = "*"
		}
		f = f.members[key]
	}
	return f
}

// names lists the members that a version has, in no order.
func (f *field) names(version target.Version) []string {
	var names []string
	for name, member := range f.members {
		if member.since <= version {
			names = append(names, name)
		}
	}
	return names
}

// IsField reports whether name, in any letter case, is a top-level field of any version's configuration.
func IsField(name string) bool { return schema().spelling(name) != "" }

//go:embed data/flags.txt
var flagsFile string

// flagSpec is one row of data/flags.txt.
type flagSpec struct {
	name, syntax string
	field        value.Path
	from, gone   target.Version // zero for always and never
	windows      bool
	advice       string
}

func (s *flagSpec) existsIn(v target.Version) bool { return v >= s.from && (s.gone == 0 || v < s.gone) }

// takesWord reports whether the flag reads the next word when it has no "=".
func (s *flagSpec) takesWord() bool { return s.syntax != "bool" && s.syntax != "version" }

// flagNamed gives nil for a name that no version has.
func flagNamed(name string) *flagSpec {
	row := text.Row(flagsFile, name)
	if row == nil {
		return nil
	}
	from, gone, _ := strings.Cut(row[3], "-")
	spec := &flagSpec{
		name: row[0], syntax: row[1], from: minor(from), gone: minor(gone), windows: row[3] == "w",
		advice: strings.Join(row[4:], " "),
	}
	if row[2] != "-" {
		spec.field = pathOf(row[2])
	}
	return spec
}

// flagSpecs lists the flags of every version, by name.
var flagSpecs = sync.OnceValue(func() (specs []*flagSpec) {
	for row := range text.Rows(flagsFile) {
		specs = append(specs, flagNamed(row[0]))
	}
	return specs
})

// flagsByField indexes the flags by the dotted path of their field.
var flagsByField = sync.OnceValue(func() map[string]*flagSpec {
	specs := map[string]*flagSpec{}
	for _, spec := range flagSpecs() {
		if spec.field != nil {
			specs[spec.field.String()] = spec
		}
	}
	return specs
})

// minor reads a version in a data file. Anything but a number is zero.
func minor(s string) target.Version {
	n, _ := strconv.Atoi(s)
	return target.Version(n)
}

func pathOf(dotted string) value.Path { return strings.Split(dotted, ".") }
