package tfsource

import (
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/tflang"
)

// scanned is what the text of a module shows before it is parsed. Most modules have nothing to do with nodes.
type scanned struct {
	marked bool
	calls  []string
}

var (
	localCall      = lazyregexp.New(`^source"?\s*=\s*"(\.\.?(?:/[^"]*)?)"`)
	terraformBlock = lazyregexp.New(`(?m)^\s*(terraform|include)\b`)
	// marks are the words without which a file has nothing to do with EKS.
	marks = []string{
		"aws_launch_", "aws_eks_", "-eks", "/eks", "eks-", "node_group", "nodegroup", "arpenter", "EC2NodeClass", "kubectl_",
		"kubernetes_manifest", "helm_release", "nodeboot", "bootstrap.sh", "user_data",
	}
)

func isMarked(source string) bool { return text.Mentions(source, marks...) }

func (r *reader) scan(dir string) *scanned {
	if g := r.modules[dir]; g != nil {
		return g
	}
	g := &scanned{}
	r.modules[dir] = g
	for _, source := range r.loader.Sources(dir) {
		g.marked = g.marked || isMarked(source)
		for i := strings.Index(source, "source"); i >= 0; i = strings.Index(source, "source") {
			line := source[strings.LastIndexByte(source[:i], '\n')+1 : i]
			if match := localCall().FindStringSubmatch(source[i:]); match != nil && !strings.ContainsAny(line, "#/") {
				g.calls = append(g.calls, path.Join(dir, match[1]))
			}
			source = source[i+1:]
		}
	}
	_, notInstalled := fs.Stat(r.FS, path.Join(dir, ".terraform/modules"))
	g.marked = g.marked || notInstalled == nil
	return g
}

// mayMakeNodes reports whether a module, or one that it calls, may make nodes. It only picks the roots: below one, every
// module is parsed, since a plain wrapper may call an installed module that makes nodes.
func (r *reader) mayMakeNodes(dir string) bool { return r.reachesMark(dir, map[string]bool{}) }

func (r *reader) reachesMark(dir string, visited map[string]bool) bool {
	if visited[dir] || len(visited) > tflang.MaxModules {
		return false
	}
	visited[dir] = true
	g := r.scan(dir)
	return g.marked || slices.ContainsFunc(g.calls, func(callee string) bool { return r.reachesMark(callee, visited) })
}

// moduleDirs lists the modules that may make nodes, and those that some module calls.
func (r *reader) moduleDirs() (dirs []string, called map[string]bool) {
	all := map[string]bool{}
	for _, name := range r.Files {
		if tflang.IsSource(name) {
			all[path.Dir(name)] = true
		}
	}
	for _, name := range r.Named {
		if dir := r.moduleOf(name); path.Base(name) != tflang.TerragruntFile {
			all[dir], r.scan(dir).marked = true, true
		}
	}
	called = map[string]bool{}
	for _, dir := range slices.Sorted(maps.Keys(all)) {
		if r.mayMakeNodes(dir) {
			dirs = append(dirs, dir)
		}
		for _, callee := range r.scan(dir).calls {
			called[callee] = called[callee] || callee != dir
		}
	}
	return dirs, called
}
