package tflang

import (
	"cmp"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/text"
)

// TerragruntFile is the name of the file that makes a directory a unit of Terragrunt's.
const TerragruntFile = "terragrunt.hcl"

// Terragrunt gives a unit as a root that calls its module with its inputs, and the directory of that module if it is
// at hand. It gives nil for a module at hand that is not wanted, and for a file that names no module and has none
// beside it, such as one that units include.
func (l *Loader) Terragrunt(name string, wanted func(dir string) bool) (r *Root, moduleDir string) {
	dir, src := path.Dir(name), l.parse(name).src
	r = l.newRoot(dir)
	r.tree = &node{config: &config{dir: dir, deployed: true}, children: map[*Block]*node{}, unread: map[*Block]*Cause{}}
	units := map[*World]*unit{}
	unitIn := func(w *World) *unit {
		if units[w] == nil {
			units[w] = newUnit(w, name, name, 0)
		}
		return units[w]
	}
	usual := unitIn(r.World(nil))
	source := usual.source().Str()
	b := &Block{
		Type: "module", Name: path.Base(l.workingDir.Absolute(dir)), At: src.Origin(), Source: text.Show(source), Text: src.String(),
	}
	r.tree.blocks, r.tree.order = map[string]*Block{"module." + b.Name: b}, []*Block{b}
	r.VarFiles = append(l.automatic(dir), usual.varFiles()...)
	b.inputs = func(w *World) *Value { return unitIn(w).variables.get() }
	if source != "" && !isPath(source) && !strings.HasPrefix(source, here) {
		return r, ""
	}
	moduleDir = usual.resolve(source)
	switch hasModule := len(l.list(moduleDir, IsSource)) > 0; {
	case hasModule && wanted(moduleDir):
		r.workingDir = moduleDir
		r.tree.children[b] = r.grow(&node{config: l.config(moduleDir), path: "."}, nil)
		return r, moduleDir
	case hasModule:
		return nil, ""
	case source != "":
		r.tree.unread[b] = noModule(text.Show(moduleDir))
	case slices.ContainsFunc(usual.includes, func(i include) bool { return i.unit == nil }):
		r.tree.unread[b] = &Cause{Why: "a file that the unit includes is not found", Remedy: checkPlan}
	default:
		return nil, ""
	}
	return r, ""
}

// unit is one of Terragrunt's files, as read for the unit in the file top.
type unit struct {
	*file
	w         *World
	name, top string
	depth     int
	scope     scope
	locals    *Value
	includes  []include
	// variables are the inputs with the .tfvars files, which outrank them.
	inputs, variables *cell
}

type include struct {
	label, strategy string
	*unit
}

func newUnit(w *World, name, top string, depth int) *unit {
	u := &unit{file: w.root.loader.parse(name), w: w, name: name, top: top, depth: depth}
	u.scope = scope{World: w, src: u.src, names: u.lookup, functions: u.functions()}
	u.locals, u.inputs = newMap(u.src.Origin()), w.lazily(text.Origin{}, u.mergeInputs)
	u.variables = w.lazily(text.Origin{}, func() *Value {
		merged := u.inputs.get()
		for _, name := range w.root.VarFiles {
			merged = u.merge(merged, w.variables(name), false)
		}
		return merged
	})
	w.root.spend(bytesPerStep)
	for _, b := range u.body.Blocks {
		if b.Type == "locals" {
			u.locals = u.scope.attributes(b.Body, u.src.Origin())
		}
	}
	for _, b := range u.body.Blocks {
		// Terragrunt allows one level of includes.
		if b.Type != "include" || name != top {
			continue
		}
		settings := u.scope.attributes(b.Body, u.src.Origin())
		i := include{label: strings.Join(b.Labels, ""), strategy: settings.Get("merge_strategy").Str()}
		if file := u.existing(settings.Get("path").Str()); file != "" && file != top {
			i.unit = newUnit(w, file, top, depth)
		}
		u.includes = append(u.includes, i)
	}
	return u
}

// resolve gives a path of the file system for one that is relative to the unit.
func (u *unit) resolve(name string) string {
	if strings.HasPrefix(name, here) || path.IsAbs(name) {
		return u.w.resolve(name)
	}
	return path.Join(path.Dir(u.top), name)
}

// existing gives the file that a path names, or "".
func (u *unit) existing(name string) string {
	resolved := u.resolve(name)
	if info, err := fs.Stat(u.w.root.loader.fsys, resolved); err != nil || info.IsDir() {
		return ""
	}
	return resolved
}

func (u *unit) unknown(name string) *Value {
	return u.w.Unknown(text.Origin{}, name, &Cause{Why: name + " is known only when Terragrunt runs", Remedy: checkPlan})
}

func (u *unit) lookup(name string) *Value {
	switch name {
	case "local":
		return u.locals
	case "include":
		return NewObject(text.Origin{}, func(label string) *Value {
			for _, i := range u.includes {
				if i.unit != nil && i.label == label {
					return i.exposed()
				} else if i.unit != nil && i.label == "" {
					return i.exposed().Get(label)
				}
			}
			return u.unknown("include." + label)
		})
	default:
		return u.unknown(name)
	}
}

// exposed gives the file as include and read_terragrunt_config show it.
func (u *unit) exposed() *Value {
	return NewObject(u.src.Origin(), func(name string) *Value {
		switch name {
		case "locals":
			return u.locals
		case "inputs":
			return u.inputs.get()
		default:
			return u.unknown(name)
		}
	})
}

func (u *unit) source() *Value {
	for _, b := range u.body.Blocks {
		if a := b.Body.Attributes["source"]; b.Type == "terraform" && a != nil {
			return u.scope.eval(a.Expr)
		}
	}
	var source *Value
	for _, i := range u.includes {
		if i.unit != nil && i.strategy != "no_merge" {
			source = cmp.Or(i.source(), source)
		}
	}
	return source
}

// varFiles lists the .tfvars files that extra_arguments give Terraform, in rising order of rank.
func (u *unit) varFiles() (files []string) {
	for _, i := range u.includes {
		if i.unit != nil && i.strategy != "no_merge" {
			files = append(files, i.varFiles()...)
		}
	}
	for _, extra := range u.scope.attributes(u.body, u.src.Origin()).Get("terraform", "0", "extra_arguments").Items() {
		for _, list := range []string{"arguments", "required_var_files", "optional_var_files"} {
			for _, item := range extra.Get(list).Items() {
				name, isFlag := strings.CutPrefix(item.Str(), "-var-file=")
				if file := u.existing(name); file != "" && (isFlag || list != "arguments") {
					files = append(files, file)
				}
			}
		}
	}
	return files
}

func (u *unit) mergeInputs() *Value {
	inputs := newMap(u.src.Origin())
	if a := u.body.Attributes["inputs"]; a != nil {
		inputs = u.scope.eval(a.Expr)
	}
	if u.broken {
		return u.w.Unknown(u.src.Origin(), "inputs", &Cause{Why: u.name + " cannot be read", Remedy: "fix that file"})
	}
	for _, i := range slices.Backward(u.includes) {
		switch {
		case i.strategy == "no_merge":
		case i.unit == nil:
			inputs = u.merge(u.unknown("the file that is included"), inputs, false)
		default:
			inputs = u.merge(i.inputs.get(), inputs, i.strategy == "deep")
		}
	}
	return inputs
}

// merge lays a unit's inputs over included ones. A deep merge goes into maps, and joins lists.
func (u *unit) merge(under, over *Value, deep bool) *Value {
	if failed := firstFailed(under, over); failed != nil {
		return u.w.Unknown(over.At, "inputs", &Cause{Why: failed.Missing().Why, Remedy: checkPlan})
	}
	merged := u.w.Call("merge", under, over)
	for name, own := range over.fields {
		if inherited := under.fields[name]; deep && inherited != nil && merged.Kind() == Map {
			merged.fields[name] = u.w.lazily(own.key, func() *Value {
				switch a, b := inherited.get(), own.get(); {
				case a.Kind() == Map && b.Kind() == Map:
					return u.merge(a, b, true)
				case a.isSequence() && b.isSequence():
					return u.w.Call("concat", a, b)
				default:
					return b
				}
			})
		}
	}
	return merged
}

func (u *unit) functions() map[string]builtin {
	directory := func(dir func() string) builtin {
		return builtin{0, func(c *call) *Value { return c.absolute(dir(), c.at) }}
	}
	parent := func() string {
		if len(u.includes) > 0 && u.includes[0].unit != nil {
			return path.Dir(u.includes[0].name)
		}
		return path.Dir(u.name)
	}
	relative := func(from, to func() string) builtin {
		return builtin{0, func(c *call) *Value {
			return NewString(text.At(c.at, c.root.loader.workingDir.Relative(from(), to())))
		}}
	}
	own := func() string { return path.Dir(u.top) }
	repository := func() string { return path.Dir(cmp.Or(u.above(".git", 0), ".git")) }
	functions := map[string]builtin{
		"get_terragrunt_dir": directory(own), "get_original_terragrunt_dir": directory(own),
		"get_parent_terragrunt_dir": directory(parent), "get_repo_root": directory(repository),
		"path_relative_to_include": relative(parent, own), "path_relative_from_include": relative(own, parent),
		"get_path_from_repo_root": relative(repository, own), "get_path_to_repo_root": relative(own, repository),
		"find_in_parent_folders": {0, u.findInParents}, "read_terragrunt_config": {1, u.readConfig},
	}
	// These start from the unit, where the module's own start from the module.
	for _, name := range []string{"file", "templatefile", "fileexists", "filebase64", "fileset"} {
		f := u.w.root.loader.builtins[name]
		functions[name] = builtin{f.arguments, func(c *call) *Value {
			if !c.args[0].IsOpaque() && !path.IsAbs(c.args[0].Str()) {
				c.args[0] = c.absolute(u.resolve(c.args[0].Str()), c.at)
			}
			return f.run(c)
		}}
	}
	return functions
}

// above finds a file in the unit's directory or one above it, skipping as many directories as asked.
func (u *unit) above(name string, skip int) string {
	dir := path.Dir(u.top)
	for i := range maxParents {
		if _, err := fs.Stat(u.w.root.loader.fsys, path.Join(dir, name)); err == nil && i >= skip {
			return path.Join(dir, name)
		}
		dir = path.Join(dir, "..")
	}
	return ""
}

func (u *unit) findInParents(c *call) *Value {
	name := TerragruntFile
	if len(c.args) > 0 {
		if unknown := c.unknownArgument(c.args[0]); unknown != nil {
			return unknown
		}
		name = c.args[0].Str()
	}
	c.root.spend(maxParents)
	switch found := u.above(name, 1); {
	case found != "":
		return c.absolute(found, c.at)
	case len(c.args) > 1:
		return c.args[1]
	default:
		return c.refuse("no directory above holds " + name)
	}
}

func (u *unit) readConfig(c *call) *Value {
	name := u.existing(c.args[0].Str())
	switch {
	case name == "" && len(c.args) > 1 && !text.HasHole(u.resolve(c.args[0].Str())):
		return c.args[1]
	case name == "":
		return u.unknown(c.source(c.expr.Range()).String())
	case u.depth >= maxModuleDepth:
		return c.beyondLimit(c.at)
	}
	return newUnit(u.w, name, name, u.depth+1).exposed()
}
