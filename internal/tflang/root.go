package tflang

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/internal/text"
)

// Root is a root module with its variables.
type Root struct {
	loader *Loader
	// workingDir is where the relative paths of functions start.
	workingDir string
	tree       *node
	modules    int
	blocks     int
	// VarFiles are in rising order of rank. Contested holds the variables that other .tfvars files set.
	VarFiles  []string
	contested map[string]bool
	// Used holds the variables of the root module that have gone into anything that was read.
	Used map[string]bool
	// installed holds the entries of the manifest of installed modules, by key.
	installed map[string]gjson.Result

	worlds  map[string]*World
	choices map[string]*Choice
	// causes maps the marker of each hole to its cause.
	causes map[string]*Cause
	// layers counts, by the origin of a base64 text, the encodings that went into it.
	layers map[text.Origin]int
	steps  int
}

// node is one call of a module whose source is read, before count and for_each.
type node struct {
	*config
	// path is path.module, and key is the call's in the manifest of installed modules.
	path, key string
	children  map[*Block]*node
	// unread says why a module that should be at hand is not read.
	unread map[*Block]*Cause
}

// IsVarFile reports whether a file's name is that of variable values.
func IsVarFile(name string) bool { return path.Ext(strings.TrimSuffix(name, ".json")) == ".tfvars" }

// IsAutomatic reports whether Terraform reads a file of variable values without being told to.
func IsAutomatic(name string) bool {
	name = strings.TrimSuffix(path.Base(name), ".json")
	return name == "terraform.tfvars" || strings.HasSuffix(name, ".auto.tfvars")
}

// isPath reports whether a module's source is a path.
func isPath(source string) bool {
	return strings.HasPrefix(source+"/", "./") || strings.HasPrefix(source+"/", "../")
}

// Root gives the module in a directory as a root. It has the values of its automatic .tfvars files, and then those
// of varFiles. Others are the .tfvars files that it may be applied with instead, or as well.
func (l *Loader) Root(dir string, varFiles, others []string) *Root {
	r := l.newRoot(dir)
	r.VarFiles = append(l.automatic(dir), varFiles...)
	r.tree = r.grow(&node{config: l.config(dir), path: "."}, nil)
	// The files are layers, rather than one for each environment, if one is named so or needs another.
	own, all := l.Assigned(r.VarFiles...), l.Assigned(others...)
	layered := len(r.VarFiles) == 0 || slices.ContainsFunc(others, sharedVarFile().MatchString)
	for name := range all {
		if b := r.tree.blocks["variable."+name]; b != nil && !own[name] {
			fallback, _ := b.attribute("default")
			layered = layered || fallback == nil
		}
	}
	if layered {
		r.contested = all
	}
	return r
}

var sharedVarFile = lazyregexp.New(`(?i)(common|global|shared|defaults|base)[^/]*$`)

// automatic lists the .tfvars files that Terraform reads unasked, in rising order of rank.
func (l *Loader) automatic(dir string) (files []string) {
	for _, first := range []bool{true, false} {
		for _, name := range l.list(dir, IsAutomatic) {
			if strings.HasPrefix(name, "terraform.tfvars") == first {
				files = append(files, path.Join(dir, name))
			}
		}
	}
	return files
}

// Assigned gives the names of the variables that some .tfvars files set.
func (l *Loader) Assigned(varFiles ...string) map[string]bool {
	names := map[string]bool{}
	for _, file := range varFiles {
		for _, name := range l.newRoot(path.Dir(file)).World(nil).variables(file).Keys() {
			names[name] = true
		}
	}
	return names
}

// Declared counts the variables of a .tfvars file that the module in a directory has.
func (l *Loader) Declared(dir, varFile string) (n int) {
	for name := range l.Assigned(varFile) {
		if l.config(dir).blocks["variable."+name] != nil {
			n++
		}
	}
	return n
}

func (l *Loader) newRoot(dir string) *Root {
	manifest, _ := l.read(path.Join(dir, ".terraform/modules/modules.json")) // Without it, nothing is installed.
	installed := map[string]gjson.Result{}
	for _, module := range gjson.Get(manifest.String(), "Modules").ForEach {
		installed[module.Get("Key").Str] = module
	}
	return &Root{
		loader: l, workingDir: dir, installed: installed, Used: map[string]bool{},
		worlds: map[string]*World{}, choices: map[string]*Choice{}, causes: map[string]*Cause{}, layers: map[text.Origin]int{},
	}
}

// Reusable reports a module with no sign of being applied itself, so that its callers are out of sight.
func (r *Root) Reusable() bool { return !r.tree.deployed && len(r.VarFiles) == 0 }

// grow adds the modules that n calls. Above holds the directories of its callers.
func (r *Root) grow(n *node, above []string) *node {
	n.children, n.unread = map[*Block]*node{}, map[*Block]*Cause{}
	above = append(slices.Clip(above), n.dir)
	r.blocks += len(n.order)
	for _, b := range n.order {
		if b.Type != "module" {
			continue
		}
		child := &node{path: path.Join(n.path, b.Source), key: strings.TrimPrefix(n.key+"."+b.Name, ".")}
		if !isPath(b.Source) {
			child.path = strings.ReplaceAll(r.installed[child.key].Get("Dir").Str, `\`, "/")
			if child.path == "" || r.loader.provider.Models(b.Source) {
				continue
			}
		}
		dir := path.Join(r.workingDir, child.path)
		r.modules++
		switch {
		case slices.Contains(above, dir):
			n.unread[b] = &Cause{Why: "the module " + dir + " calls itself", Remedy: "remove the cycle", Limit: true}
		case len(above) > maxModuleDepth || r.modules > MaxModules:
			n.unread[b] = limitCause(fmt.Sprintf("modules nest more than %d deep, or are more than %d", maxModuleDepth, MaxModules))
		case r.blocks > maxBlocks:
			n.unread[b] = limitCause(fmt.Sprintf("the modules declare more than %d resources", maxBlocks))
		case len(r.loader.config(dir).blocks) == 0:
			n.unread[b] = noModule(dir)
		default:
			child.config = r.loader.config(dir)
			n.children[b] = r.grow(child, above)
		}
	}
	return n
}

func noModule(dir string) *Cause {
	return &Cause{Why: dir + " holds no module that can be read", Remedy: "check with that directory in place"}
}

// Site is a resource, or a call of a module whose source is not read, with the calls that lead to it.
type Site struct {
	*Block
	// Dir is that of the module that holds it.
	Dir string
	// Installed is the version of a module's installed copy. Unread is set for a module that should be at hand.
	Installed string
	Unread    *Cause
	calls     []*Block
}

// Sites lists all that the root and its modules declare.
func (r *Root) Sites() []Site { return r.appendSites(nil, r.tree, nil) }

func (r *Root) appendSites(sites []Site, n *node, calls []*Block) []Site {
	for _, b := range n.order {
		if child := n.children[b]; child == nil {
			sites = append(sites, r.site(n, b, calls))
		} else {
			sites = r.appendSites(sites, child, append(slices.Clip(calls), b))
		}
	}
	return sites
}

func (r *Root) site(n *node, b *Block, calls []*Block) Site {
	site := Site{Block: b, Dir: n.dir, Unread: n.unread[b], calls: calls}
	if b.Type == "module" {
		site.Installed = r.installed[strings.TrimPrefix(n.key+"."+b.Name, ".")].Get("Version").Str
	}
	return site
}

// Files lists the files that hold the site and the calls that lead to it.
func (s Site) Files() []string {
	files := []string{s.At.Place().File}
	for _, b := range s.calls {
		files = append(files, b.At.Place().File)
	}
	return files
}

// Editable gives at, or for a place in a module that init has installed, the user's call that leads there.
func (s Site) Editable(at text.Origin) text.Origin {
	for _, call := range slices.Backward(s.calls) {
		if strings.Contains(at.File(), ".terraform/modules/") {
			at = call.At
		}
	}
	return at
}

// Instances gives the instances of a site, in each instance of the modules above it.
func (w *World) Instances(site Site) []*Instance {
	instances := []*Instance{{child: w.top}}
	for _, b := range append(slices.Clip(site.calls), site.Block) {
		var below []*Instance
		for _, call := range instances {
			below = append(below, call.child.instances(b)...)
		}
		instances = below
	}
	return instances
}
