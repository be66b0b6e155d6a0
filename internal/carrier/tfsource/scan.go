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
	// nodes is set where it may make nodes or a cluster, and consulted where a group of another module may need its sites.
	nodes, consulted bool
	calls            []string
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
	g, sources := &scanned{}, r.loader.Sources(dir)
	r.modules[dir] = g
	hasSites := false
	for _, source := range sources {
		hasSites = g.read(dir, source) || hasSites
	}
	_, notInstalled := fs.Stat(r.FS, path.Join(dir, ".terraform/modules"))
	g.nodes = notInstalled == nil || hasSites && slices.ContainsFunc(sources, isMarked)
	g.consulted = g.consulted || g.nodes || hasSites || len(sources) == 0
	return g
}

// read notes the calls of a file, and reports whether it may have a site that is read.
func (g *scanned) read(dir, source string) (hasSites bool) {
	// The word is also the end of "resource".
	for rest := source; strings.Contains(rest, "source"); {
		i := strings.Index(rest, "source")
		before := rest[strings.LastIndexByte(rest[:i], '\n')+1 : i]
		line, _, _ := strings.Cut(rest[i:], "\n")
		if match := localCall().FindStringSubmatch(line); match != nil && !strings.ContainsAny(before, "#/") {
			g.calls = append(g.calls, path.Join(dir, match[1]))
		}
		if strings.HasSuffix(before, "re") {
			kind := strings.TrimLeft(line[len("source"):], " \t\"")
			kind = kind[:strings.IndexAny(kind+" ", " \t\"")]
			hasSites, g.consulted = hasSites || isReadType(kind) || kind == cluster, g.consulted || kind == vpc
		} else {
			isCall := strings.Contains(line, "=") && text.Mentions(strings.ToLower(line), "eks", "karpenter", "autoscaling")
			hasSites = hasSites || isCall
		}
		rest = rest[i+1:]
	}
	// A file that cannot be read is empty here.
	return hasSites || source == "" || strings.Contains(source, "module") && setsGroups(source)
}

// mayMakeNodes reports whether a module, or one that it calls, may make nodes.
func (r *reader) mayMakeNodes(dir string) bool {
	return r.reaches(dir, map[string]bool{}, func(g *scanned) bool { return g.nodes })
}

// Matters implements tflang.Provider.
func (p provider) Matters(dir string) bool {
	return p.reaches(dir, map[string]bool{}, func(g *scanned) bool { return g.consulted })
}

func (r *reader) reaches(dir string, visited map[string]bool, wanted func(*scanned) bool) bool {
	if visited[dir] || len(visited) > tflang.MaxModules {
		return false
	}
	visited[dir] = true
	g := r.scan(dir)
	return wanted(g) || slices.ContainsFunc(g.calls, func(callee string) bool { return r.reaches(callee, visited, wanted) })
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
			all[dir], r.scan(dir).nodes = true, true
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
