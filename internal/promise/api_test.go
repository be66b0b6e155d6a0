package promise_test

import (
	"bytes"
	"go/token"
	"go/types"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/gcexportdata"
	"golang.org/x/tools/go/packages"
)

const module = "github.com/nodeboot/nodeboot"

var publicPackages = []string{module, module + "/diag", module + "/spec", module + "/target"}

func TestGoAPI(t *testing.T) {
	loaded, err := packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedFiles | packages.NeedTypes}, publicPackages...)
	if err != nil || packages.PrintErrors(loaded) > 0 {
		t.Fatalf("cannot load the public packages: %v", err)
	}
	var paths []string
	for _, pkg := range loaded {
		paths = append(paths, pkg.PkgPath)
		// go test caches a result until a file changes that the test itself has opened.
		for _, name := range pkg.GoFiles {
			_, _ = os.Stat(name)
		}
		// An empty file set keeps the paths of this machine out of the snapshot.
		var today bytes.Buffer
		if err := gcexportdata.Write(&today, nil, pkg.Types); err != nil {
			t.Fatal(err)
		}
		data := released(t, filepath.Join("api", path.Base(pkg.PkgPath)+".export"), today.Bytes())
		old, err := gcexportdata.Read(bytes.NewReader(data), token.NewFileSet(), map[string]*types.Package{}, pkg.PkgPath)
		if err != nil {
			t.Fatal(err)
		}
		for _, change := range apidiff.Changes(old, pkg.Types).Changes {
			if !change.Compatible {
				t.Errorf("%s: %s", strings.TrimPrefix(pkg.PkgPath, path.Dir(module)+"/"), change.Message)
			}
		}
	}
	keeps(t, "packages.txt", paths)
}
