package tfsource_test

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/rogpeppe/go-internal/txtar"
	"pgregory.net/rapid"

	"github.com/nodeboot/nodeboot/internal/carrier/tfsource"
	"github.com/nodeboot/nodeboot/internal/testing/seeded"
)

// argument matches one that fits on its line. The group is all but its value.
var argument = regexp.MustCompile(`(?m)^( *\w+ *= *)[^<\n]*[^\n\[{(]$`)

// The models of the modules read many inputs, and any of them may be absent, unknown or of another type.
func TestAnyArgumentMayBeAnything(t *testing.T) {
	names, _ := filepath.Glob("testdata/observed/*.txtar")
	replacements := []string{"", `${1}null`, `${1}""`, `${1}[]`, `${1}{}`, `${1}[null]`, `${1}true`, `${1}var.absent`, `${1}[][0]`}
	seeded.Check(t, func(t *rapid.T) {
		archive, err := txtar.ParseFile(rapid.SampledFrom(names).Draw(t, "archive"))
		if err != nil {
			t.Fatal(err)
		}
		files := fstest.MapFS{}
		for _, f := range archive.Files {
			files[f.Name] = &fstest.MapFile{Data: argument.ReplaceAllFunc(f.Data, func(line []byte) []byte {
				if !tfsource.IsOwn(f.Name) || rapid.IntRange(0, 7).Draw(t, "one in eight") != 4 {
					return line
				}
				return argument.ReplaceAll(line, []byte(rapid.SampledFrom(replacements).Draw(t, string(line))))
			})}
		}
		own := slices.DeleteFunc(slices.Sorted(maps.Keys(files)), func(name string) bool { return !tfsource.IsOwn(name) })
		for _, g := range tfsource.Read(t.Context(), tfsource.Tree{FS: files, Files: own}).Groups {
			if !g.At.IsUser() || g.Hidden != "" && g.Remedy == "" {
				t.Errorf("the group %s stands at %q, and is hidden by %q with the remedy %q", g.Name, g.At, g.Hidden, g.Remedy)
			}
		}
	})
}
