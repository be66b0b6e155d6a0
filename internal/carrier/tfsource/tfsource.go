// Package tfsource finds the node groups in the source of Terraform, OpenTofu and Terragrunt. Package tflang evaluates
// the language; this one knows the resources, and models the modules that are not at hand without init.
package tfsource

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/carrier"
	"github.com/nodeboot/nodeboot/internal/carrier/helm"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/internal/overlay"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/tflang"
	"github.com/nodeboot/nodeboot/target"
)

// Tree is what there is to read.
type Tree struct {
	// NameDefaults gives the groups their Defaults, at the cost of keeping the modules in memory.
	NameDefaults bool
	FS           fs.FS
	WorkingDir   overlay.WorkingDir
	// Files are the source files, .tfvars files and Terragrunt files that were found.
	Files []string
	// Named are those of them that the user gave. Their modules are read even where nothing shows nodes in them.
	// Links are those that are symbolic links.
	Named, Links []string
	// Roots are the root modules that the user has named, each with one set of .tfvars files.
	Roots []Root
	// Picked is the name that the user asks for. The group of a root that it names is merged with no other.
	Picked string
	Helm   helm.Renderer
	// Target gives what the user says of a group that is made of some files. It may be nil.
	Target func(files []string) target.Target
}

// Root is a root module, and the .tfvars files that it is applied with.
type Root struct {
	Dir      string
	VarFiles []string
}

// Result is the node groups of a Tree.
type Result struct {
	carrier.File
	r *reader
	// Moduleless lists the files of Terragrunt's that name no module, as one that others include does not.
	Moduleless []string
}

// IsOwn reports whether a file's name is one that Read wants to be told of.
func IsOwn(name string) bool {
	return tflang.IsSource(name) || tflang.IsVarFile(name) || path.Base(name) == tflang.TerragruntFile
}

type reader struct {
	Tree
	ctx    context.Context
	loader *tflang.Loader
	file   *carrier.File
	// modules holds what a quick look shows of each directory.
	modules map[string]*scanned
	// seen holds the blocks that have made a group, or a part of one.
	seen map[*tflang.Block]bool
	// readDirs holds the directories of the modules that have made a group whose user data was read.
	readDirs map[string]bool
	// charts holds the directories of the charts that a helm_release installs.
	charts map[string]bool
	// applied holds the .tfvars files that a root was read with, and variables those that each root's groups use.
	applied   map[string]bool
	variables map[string]map[string]bool
	// found holds each group with the root that it came from.
	found []found
}

type found struct {
	*carrier.Group
	root Root
}

// Read finds the node groups of all root modules: those that nothing in the tree calls.
func Read(ctx context.Context, tree Tree) Result {
	r := &reader{
		Tree: tree, ctx: ctx, file: &carrier.File{}, modules: map[string]*scanned{}, seen: map[*tflang.Block]bool{},
		charts: map[string]bool{}, readDirs: map[string]bool{}, applied: map[string]bool{}, variables: map[string]map[string]bool{},
	}
	r.loader = tflang.NewLoader(ctx, tree.FS, tree.WorkingDir, provider{r})
	r.Files = slices.DeleteFunc(slices.Clone(r.Files), r.isForm)
	dirs, called := r.moduleDirs()
	moduleless := r.readTerragrunt(called)
	for _, root := range tree.Roots {
		r.readRoot(r.loader.Root(root.Dir, root.VarFiles, nil), root, false)
	}
	dirs = slices.DeleteFunc(dirs, func(dir string) bool {
		return slices.ContainsFunc(tree.Roots, func(root Root) bool { return root.Dir == dir })
	})
	for _, dir := range dirs {
		if !called[dir] {
			r.readEnvironments(dir)
		}
	}
	// What every caller switches off is still there to be switched on.
	for _, dir := range dirs {
		if called[dir] {
			r.readRoot(r.loader.Root(dir, nil, nil), Root{Dir: dir}, true)
		}
	}
	r.reportProblems()
	r.listUnusedVarFiles()
	r.file.Groups = r.distinct()
	return Result{*r.file, r, moduleless}
}

var (
	formName = lazyregexp.New(`(?i)template|example|sample`)
	blank    = lazyregexp.New(`(?m)^[^#\n]*= *"<[\w -]+>"`)
)

// isForm reports a .tfvars file that is there to be copied and filled in, unless the user has named it.
func (r *reader) isForm(name string) bool {
	return tflang.IsVarFile(name) && formName().MatchString(path.Base(name)) && !slices.Contains(r.Named, name) &&
		blank().MatchString(r.loader.Source(name))
}

// Uses reports whether a file was read as part of the configuration.
func (res Result) Uses(name string) bool {
	return res.r != nil && (res.r.loader.Used(name) || res.r.charts[path.Dir(name)])
}

// Mentions reports whether a module with groups names a file that it did not use, as a branch that is not taken does.
func (res Result) Mentions(name string) bool {
	mentioned := func(source string) bool { return strings.Contains(source, path.Base(name)+`"`) }
	return res.r != nil && slices.ContainsFunc(slices.Collect(maps.Keys(res.r.readDirs)), func(dir string) bool {
		return slices.ContainsFunc(res.r.loader.Sources(dir), mentioned)
	})
}

func (r *reader) readTerragrunt(called map[string]bool) (moduleless []string) {
	for _, name := range r.Files {
		if path.Base(name) != tflang.TerragruntFile || r.ctx.Err() != nil {
			continue
		}
		problems := len(r.loader.Problems)
		root, dir := r.loader.Terragrunt(name, r.mayMakeNodes)
		switch source := r.loader.Source(name); {
		case root != nil && (dir != "" || slices.ContainsFunc(root.Sites(), isRead)):
			called[dir] = true
			r.readRoot(root, Root{Dir: path.Dir(name)}, false)
		case !isMarked(source):
			r.loader.Problems = r.loader.Problems[:problems]
		case root == nil && len(r.loader.Problems) == problems && !terraformBlock().MatchString(source):
			moduleless = append(moduleless, name)
		}
	}
	return moduleless
}

// maxEnvironments bounds the .tfvars files that one root is read with, one after the other, without being told to.
const maxEnvironments = 64

// readEnvironments reads a root once for each .tfvars file that lies in or below it and has to be asked for.
func (r *reader) readEnvironments(dir string) {
	plain := r.loader.Root(dir, nil, nil)
	if !slices.ContainsFunc(plain.Sites(), isRead) && !slices.ContainsFunc(plain.Sites(), isCluster) {
		return
	}
	var files []string
	for _, name := range r.Files {
		isOptional := tflang.IsVarFile(name) && !slices.Contains(plain.VarFiles, name)
		if isOptional && r.moduleOf(name) == dir && r.loader.Declared(dir, name) > 0 {
			files = append(files, name)
		}
	}
	if len(files) > maxEnvironments || len(plain.VarFiles) > 0 || len(files) == 0 && !r.isLinkedTo(dir) {
		r.readRoot(r.loader.Root(dir, nil, files), Root{Dir: dir}, false)
	}
	for i, name := range files[:min(len(files), maxEnvironments)] {
		r.readRoot(r.loader.Root(dir, files[i:i+1], files), Root{dir, []string{name}}, false)
	}
}

// isLinkedTo reports a directory of shared files: each has the text of a symbolic link in another directory.
func (r *reader) isLinkedTo(dir string) bool {
	if slices.ContainsFunc(r.Links, func(link string) bool { return path.Dir(link) == dir }) {
		return false
	}
	for _, source := range r.loader.Sources(dir) {
		if !slices.ContainsFunc(r.Links, func(link string) bool { return r.loader.Source(link) == source }) {
			return false
		}
	}
	return true
}

var unusedVarFile = &tflang.Cause{
	Why:    "no root module is read with this .tfvars file",
	Remedy: "name it with its root under terraform in .nodeboot.yaml, or exclude it",
}

// listUnusedVarFiles lists each .tfvars file that would shape node groups, and that no root was read with.
func (r *reader) listUnusedVarFiles() {
	for _, name := range r.Files {
		if !tflang.IsVarFile(name) || r.applied[name] {
			continue
		}
		if setsGroups(r.loader.Source(name)) || r.feedsGroups(name) {
			r.found = append(r.found, found{Group: unread(path.Base(name), text.File(name, "").Origin(), unusedVarFile)})
		}
	}
}

// feedsGroups reports a .tfvars file that fits a root module, and sets a variable that its groups use.
func (r *reader) feedsGroups(name string) bool {
	owner, assigned := r.moduleOf(name), r.loader.Assigned(name)
	inUnit := r.loader.Source(path.Join(path.Dir(name), tflang.TerragruntFile)) != ""
	if r.variables[owner] == nil && (inUnit || r.loader.Declared(owner, name) > 0) {
		return false
	}
	for dir, used := range r.variables {
		for variable := range assigned {
			if used[variable] && 2*r.loader.Declared(dir, name) > len(assigned) {
				return true
			}
		}
	}
	return false
}

// moduleOf gives the nearest directory at or above a file that holds source.
func (r *reader) moduleOf(name string) string {
	dir := path.Dir(name)
	for dir != path.Dir(dir) && path.Base(dir) != ".." && len(r.loader.Sources(dir)) == 0 {
		dir = path.Dir(dir)
	}
	return dir
}

func (r *reader) reportProblems() {
	for _, p := range r.loader.Problems {
		source := r.loader.Source(p.File)
		if tflang.IsVarFile(p.File) && !r.applied[p.File] && r.variables[r.moduleOf(p.File)] == nil && !isMarked(source) {
			continue // It was parsed only to see whether it has to do with nodes.
		}
		line, _, _ := p.At.Line()
		g := &carrier.Group{Name: path.Base(p.File), At: p.At}
		switch {
		case !p.Syntax:
			g.Hide(p.At, "check the plan instead", "the file cannot be read: %s", p.Message)
		case strings.Contains(line, "{{") || strings.Contains(line, "{%") || strings.Contains(line, "<%"):
			g.Hide(p.At, "check what it gives", "the file is a template that has yet to be filled in")
		default:
			r.file.Findings.Add(carrier.Malformed, p.At, "Terraform cannot read this file: %s", p.Message).
				Stops(finding.Input, "Terraform").Fixf("fix the syntax here, or just above")
			g.Hidden, g.Remedy = "the file has a syntax error, and is read only up to that", "fix the syntax"
		}
		if source == "" || isMarked(source) {
			r.found = append(r.found, found{Group: g})
		}
	}
}

// distinct merges the groups that are the same in several roots, and tells the others apart by their roots.
func (r *reader) distinct() []*carrier.Group {
	type place struct {
		name string
		at   text.Origin
	}
	var groups []*carrier.Group
	first := map[place]map[string]found{}
	for _, f := range r.found {
		p, same := place{f.Name, f.At}, fingerprint(f.Group)
		if r.Target != nil {
			same += fmt.Sprint(r.Target(f.Files))
		}
		inRoot := f.root.label() + ":" + f.Name
		if f.Aliases = append(f.Aliases, f.Name, inRoot); inRoot == r.Picked {
			same += inRoot
		}
		if twin, ok := first[p][same]; ok {
			twin.Files, twin.Aliases = append(twin.Files, f.Files...), append(twin.Aliases, f.Aliases...)
			twin.Dormant, twin.Deployments = twin.Dormant && f.Dormant, append(twin.Deployments, f.Deployments...)
			continue
		}
		if first[p] == nil {
			first[p] = map[string]found{}
		}
		first[p][same], groups = f, append(groups, f.Group)
	}
	for _, alike := range first {
		for _, f := range alike {
			if len(alike) > 1 {
				for _, g := range append(f.Variants, f.Group) {
					g.Name = f.root.label() + ":" + f.Name
				}
			}
		}
	}
	return groups
}

func (root Root) label() string {
	if len(root.VarFiles) > 0 {
		return root.VarFiles[len(root.VarFiles)-1]
	}
	return root.Dir
}
