package load

import (
	"fmt"
	"io/fs"
	"path"
	"slices"

	"github.com/nodeboot/nodeboot/internal/carrier"
	"github.com/nodeboot/nodeboot/internal/carrier/tfsource"
	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/internal/overlay"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/tflang"
)

// readTerraform reads the modules that the files belong to.
func (l *loader) readTerraform(files []file) tfsource.Result {
	tree := tfsource.Tree{FS: l.FS, WorkingDir: l.WorkingDir, Helm: l.Helm, Target: l.stated, NameDefaults: l.toMigrate}
	// wanted holds the files whose groups count: a named file brings in its module, but only for its own groups.
	wanted := map[string]bool{}
	for _, f := range files {
		if !f.isTerraform() {
			continue
		}
		if f.named {
			if _, err := l.read(f.name, MaxFile); err != nil {
				l.Errors = append(l.Errors, err)
				continue
			}
			tree.Named = append(tree.Named, f.name)
		}
		if f.isLink {
			tree.Links = append(tree.Links, f.name)
		}
		if tflang.IsVarFile(f.name) {
			l.VarFiles = append(l.VarFiles, f.name)
		}
		tree.Files, wanted[f.name] = append(tree.Files, f.name), true
	}
	if len(tree.Files) == 0 {
		return tfsource.Result{}
	}
	for _, d := range l.Project.Terraform {
		dir, varFiles := l.deployment(d)
		if slices.ContainsFunc(tree.Files,
			func(name string) bool { return path.Dir(name) == dir || slices.Contains(varFiles, name) }) {
			tree.Roots = append(tree.Roots, tfsource.Root{Dir: dir, VarFiles: varFiles})
		}
	}
	onlyNamed := len(tree.Named) == len(tree.Files)
	tree.Files = distinct(append(tree.Files, l.environments(tree.Named)...))
	tree.Picked = l.Name
	read := tfsource.Read(l.ctx, tree)
	r := l.carried(&read.File, onlyNamed)
	own := func(g *Group) bool {
		return slices.ContainsFunc(g.Files(), func(name string) bool { return wanted[name] })
	}
	// Which groups a file of variables or locals goes into does not show, so one that defines none stands for all.
	if onlyNamed && slices.ContainsFunc(r.groups, own) {
		r.groups = slices.DeleteFunc(r.groups, func(g *Group) bool { return !own(g) })
	}
	r.groups = slices.DeleteFunc(r.groups,
		func(g *Group) bool { return l.matches(l.Project.Exclude, g.At.File()) && !wanted[g.At.File()] })
	for _, name := range tree.Named {
		switch {
		case len(r.groups) > 0 || r.findings.Fatal() || l.Name != "":
		case slices.Contains(read.Moduleless, name):
			l.Errors = append(l.Errors, fmt.Errorf("%s is HCL for Terragrunt, and names no module for its inputs; "+
				"check the directory of the units that include it", name))
		default:
			r.findings.Add(noGroup, text.File(name, "").Origin(), "this file's module is read, and defines no EKS node group").
				Fixf("check the directory of the module that has the node groups")
		}
	}
	l.add(r)
	return read
}

// environments lists the .tfvars files in the directories of some source files, and up to two levels below.
func (l *loader) environments(sources []string) (varFiles []string) {
	var dirs []string
	for _, name := range sources {
		if tflang.IsSource(name) {
			dirs = append(dirs, path.Dir(name))
		}
	}
	// A directory that the user did not name may well be unreadable.
	quiet := *l
	quiet.Tree = &Tree{Project: l.Project}
	for _, dir := range distinct(dirs) {
		quiet.walk(dir, append(l.inheritedIgnores(dir), newIgnore("/*/*/*/", l.steps(dir))), false, func(f file) {
			if tflang.IsVarFile(f.name) {
				varFiles = append(varFiles, f.name)
			}
		})
	}
	return varFiles
}

// moduleGroup matches the addresses that terraform-aws-modules/eks gives its groups.
var moduleGroup = lazyregexp.New(`module\.((eks|self)_managed_node_group\[|node_groups\.)|\.workers(_launch_template)?\[`)

// addDroppedInputs completes the groups of a plan from the source that lies beside it. An input that a module
// drops leaves no trace in a plan, so only the source, read with the plan's variables, shows it.
func (l *loader) addDroppedInputs(plan *carrier.File, at text.Origin) {
	inModule := slices.DeleteFunc(slices.Clone(plan.Groups),
		func(g *carrier.Group) bool { return !moduleGroup().MatchString(g.Name) })
	if plan.Variables == "" || len(inModule) == 0 {
		return
	}
	dir := path.Dir(at.File())
	entries, _ := overlay.FS{Base: l.FS}.ReadDir(dir) // A plan need not have its source beside it.
	if !slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return tflang.IsSource(entry.Name()) }) {
		for _, g := range inModule {
			g.Findings.Add(carrier.Unchecked, at,
				"a plan does not show the inputs that the EKS module drops").So("they are not checked").
				Fixf("check the plan in the directory of its source")
		}
		return
	}
	variables := path.Join(dir, "(the plan's).tfvars.json")
	source := tfsource.Read(l.ctx, tfsource.Tree{
		FS:         overlay.FS{Base: l.FS, Files: map[string][]byte{variables: []byte(plan.Variables)}},
		WorkingDir: l.WorkingDir,
		Roots:      []tfsource.Root{{Dir: dir, VarFiles: []string{variables}}},
	})
	for _, written := range source.Groups {
		for _, planned := range inModule {
			if isCalled(written, planned.Name) && len(written.Variants) == 0 && written.Target.OS == planned.Target.OS {
				planned.Dropped = written.Dropped
			}
		}
	}
}
