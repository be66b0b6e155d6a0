package tflang_test

import (
	"testing"
	"testing/fstest"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/tflang"
)

type noProvider struct{}

func (noProvider) Attribute(*tflang.Instance, string) *tflang.Value { return nil }
func (noProvider) Models(string) bool                               { return false }

func (noProvider) Function(*tflang.World, string, []*tflang.Value, text.Origin) *tflang.Value {
	return nil
}

func files(archive string) fstest.MapFS {
	files := fstest.MapFS{}
	for _, f := range txtar.Parse([]byte(archive)).Files {
		files[f.Name] = &fstest.MapFile{Data: f.Data}
	}
	return files
}

func loader(t testing.TB, archive string) *tflang.Loader {
	return tflang.NewLoader(t.Context(), files(archive), "", noProvider{})
}

// probes gives the argument v of each instance of the resources of type probe.
func probes(root *tflang.Root, w *tflang.World) map[string]*tflang.Value {
	values := map[string]*tflang.Value{}
	for _, site := range root.Sites() {
		for _, in := range w.Instances(site) {
			if site.Type == "probe" {
				values[in.Address] = in.Config().Get("v")
			}
		}
	}
	return values
}

// evaluate gives an expression's value in a module that has the given blocks too.
func evaluate(t testing.TB, blocks, expr string) *tflang.Value {
	return evaluateIn(t, blocks+"\n"+probe(expr))
}

// evaluateIn gives the value of probe.p. Source is main.tf, and then any other files.
func evaluateIn(t testing.TB, source string) *tflang.Value {
	root := loader(t, "-- main.tf --\n"+source).Root(".", nil, nil)
	return probes(root, root.World(nil))["probe.p"]
}
