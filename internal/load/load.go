// Package load turns files and directories into node groups, and boots them.
//
// A file in a directory counts only on positive evidence: a carrier uses it, the project file names it, or it can be
// nothing else. What seems to define nodes but cannot be read is a group too, with the way to have it read.
package load

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/boot"
	"github.com/nodeboot/nodeboot/internal/carrier"
	"github.com/nodeboot/nodeboot/internal/carrier/helm"
	"github.com/nodeboot/nodeboot/internal/carrier/tfsource"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/overlay"
	"github.com/nodeboot/nodeboot/internal/project"
	"github.com/nodeboot/nodeboot/internal/secret"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/userdata"
	"github.com/nodeboot/nodeboot/target"
)

// Options say how files are read.
type Options struct {
	// FS has to follow paths that lead upwards, for modules, specs and the project file to be found there.
	FS fs.FS
	// WorkingDir says where FS lies. Without it nothing above "." is searched.
	WorkingDir overlay.WorkingDir
	// Config names the project file, in place of the one that would be found.
	Config string
	// Target outranks what files say. Name picks the groups of that name.
	Target  target.Target
	Name    string
	Helm    helm.Renderer
	Wording diag.Wording
	// Ignore names rules whose findings are left out, beside those of the project file.
	Ignore []string
	// Outside reports a file that lies outside the repository. It may be nil.
	Outside func(name string) bool

	// Before reads each file as a plan, and takes the groups that it starts from.
	Before bool
	// Pools makes a group of each NodePool whose class is in another file.
	Pools bool

	toMigrate bool
}

// Group is a node group that is yet to be booted.
type Group struct {
	Name string
	// At is where it is defined, and where findings stand that have no place of their own.
	At text.Origin
	// Stated is what the caller and the project file say of its target.
	Stated target.Target
	// Carried is nil for a file that is one group by itself: a spec, or else bare user data.
	Carried *carrier.Group
	content text.Text
	isSpec  bool
	// mentionOnly is set for a file that is listed because it seems to define nodes.
	mentionOnly bool
	// IsPool is set for a group that only Options.Pools makes.
	IsPool bool

	// drawsOn names a file outside the repository whose text may be anywhere in the group.
	drawsOn string
	// masks are the secrets that the loading has come upon.
	masks secret.Set

	options Options
	// likely is the one Kubernetes version that the other files state.
	likely   target.Version
	policies []heldTo
}

// Tree is what some paths hold.
type Tree struct {
	Groups []*Group
	// Unpicked are the groups that Options.Name has left out.
	Unpicked []*Group
	// Findings belong to no one group.
	Findings finding.List
	Project  *project.File
	// Errors are the files that could not be read, or were named and are none of ours.
	Errors []error
	// VarFiles are the .tfvars files that were found, whether or not they were used.
	VarFiles []string

	wording diag.Wording
	ignore  []string
	// written holds the Kubernetes versions as the files spell them.
	written []text.Text
}

// Ignores reports whether the caller or the project file leaves out a finding's rule.
func (t *Tree) Ignores(f *finding.Finding) bool {
	return slices.Contains(t.ignore, f.Rule.Name) || slices.Contains(t.Project.Ignore, f.Rule.Name)
}

type loader struct {
	Options
	ctx context.Context
	*Tree
	// projectDir is the absolute path that those of the project file start from.
	projectDir string
	// spelling is the first of the paths. The project file's are made relative or absolute to match it.
	spelling  string
	versions  []target.Version
	terraform tfsource.Result
	// outside lists the files outside the repository that Terraform or Helm has read.
	outside []string
	// policySets has the policies of the project file in each directory that was searched, by its absolute path, and
	// setsAbove those that hold in a directory. Both are nil where no project file counts.
	policySets map[string]*policySet
	setsAbove  map[string][]*policySet
}

func newLoader(ctx context.Context, options Options) *loader {
	tree := &Tree{Project: &project.File{}, wording: options.Wording, ignore: options.Ignore}
	return &loader{Options: options, ctx: ctx, Tree: tree}
}

// Paths reads files and directories. A named file is read whatever the rules for directories say.
func Paths(ctx context.Context, paths []string, options Options) (*Tree, error) {
	l := newLoader(ctx, options)
	if len(paths) == 0 {
		return nil, errors.New("no path is given")
	}
	if err := l.readProject(paths[0]); err != nil {
		return nil, err
	}
	if l.Before {
		return l.readBefore(paths)
	}
	files := l.gather(paths)
	var charts charts
	l.watch(func() { l.terraform = l.readTerraform(files) })
	l.watch(func() { charts = l.readCharts(files) })
	inGroup := filesOf(l.Groups)
	files = slices.DeleteFunc(files, func(f file) bool {
		return f.isTerraform() || charts.hold(f.name) || inGroup[f.name] && l.terraform.Uses(f.name)
	})
	l.readEach(len(files), func(i int) result { return l.readFile(files[i]) })
	return l.finish(paths), ctx.Err()
}

// IsReadable reports whether the group has user data that can be booted.
func (g *Group) IsReadable() bool { return g.Carried == nil || g.Carried.Hidden == "" }

// result is what one source of groups gives.
type result struct {
	groups   []*Group
	findings finding.List
	versions []target.Version
	written  []text.Text
	err      error
}

// carried gives the groups of a carrier that are EKS nodes, or those that Name picks.
func (l *loader) carried(f *carrier.File, named bool) result {
	r := result{findings: f.Findings, versions: f.Versions, written: f.Written}
	numberDuplicates(f.Groups)
	for _, g := range f.Groups {
		// Whoever names a machine, or states the OS or the launch mode of a file's only one, says that it is a node.
		hasTarget := named && len(f.Groups) == 1 && (l.Target.OS != "" || l.Target.Launch != "")
		if hasTarget || l.Name != "" && isCalled(g, l.Name) || isNode(g) {
			r.groups = append(r.groups, &Group{Name: g.Name, At: g.At, Carried: g})
			r.versions = append(r.versions, g.Target.Kubernetes, g.ClusterVersion)
		}
	}
	for _, pool := range f.Pools {
		if l.Pools {
			r.groups = append(r.groups, &Group{Name: pool.Name, At: pool.At, Carried: pool, IsPool: true})
		}
	}
	return r
}

func (l *loader) add(r result) {
	l.Groups, l.versions = append(l.Groups, r.groups...), append(l.versions, r.versions...)
	l.written = append(l.written, r.written...)
	l.Findings.Take(&r.findings)
	if r.err != nil {
		l.Errors = append(l.Errors, r.err)
	}
}

// finish gives each group what the other files and the project file say of it.
func (l *loader) finish(paths []string) *Tree {
	l.protect(&l.Findings, "", distinct(l.outside))
	var likely target.Version
	versions := slices.Compact(slices.Sorted(slices.Values(append(l.versions, 0))))
	if len(versions) == 2 {
		likely = max(versions[1], target.Oldest)
	}
	for _, g := range l.Groups {
		g.Stated, g.options, g.likely, g.masks = l.Target, l.Options, likely, l.Findings.Secrets
		if file := g.At.File(); !g.isSpec && l.IsOutside(file) {
			g.drawsOn = file
		}
		if len(l.Project.Targets) > 0 {
			g.Stated = l.stated(g.Files())
		}
		if g.Carried != nil {
			g.raiseVersion(g.Carried)
		}
	}
	l.pick(paths)
	l.assignPolicies(paths)
	return l.Tree
}

// raiseVersion reads a version that is older than nodeboot's tables as the oldest in them.
func (g *Group) raiseVersion(c *carrier.Group) {
	if v := cmp.Or(g.Stated.Kubernetes, c.Target.Kubernetes, c.ClusterVersion); v != 0 && v < target.Oldest && c.Hidden == "" {
		c.Target.Kubernetes, c.TooOld = target.Oldest, v
		c.Findings.Add(boot.Assumed, c.At, "Kubernetes %s is read as %s, the oldest that nodeboot knows", v, target.Oldest).
			Fixf("give --kubernetes with the version that the cluster is to be upgraded to")
	}
	if c.NearbyVersion != 0 {
		c.NearbyVersion = max(c.NearbyVersion, target.Oldest)
	}
	for _, other := range slices.Concat(c.Variants, c.Branches) {
		g.raiseVersion(other)
	}
}

// Files lists the files that go into the group, the one that defines it first. Those that a spec names are known
// only once it is booted.
func (g *Group) Files() []string {
	files := []string{g.At.Place().File}
	if g.Carried == nil {
		return files
	}
	for _, variant := range append([]*carrier.Group{g.Carried}, g.Carried.Variants...) {
		files = append(files, variant.Files...)
		content, _ := userdata.Gunzip(variant.UserData) // The boot reports damaged gzip.
		for origin := range content.Origins() {
			if name := origin.File(); name != files[len(files)-1] {
				files = append(files, name)
			}
		}
		for _, loss := range variant.Dropped {
			files = append(files, loss.Lost.Where().File())
		}
	}
	return distinct(files)
}

func filesOf(groups []*Group) map[string]bool {
	files := map[string]bool{}
	for _, g := range groups {
		for _, name := range g.Files() {
			files[name] = true
		}
	}
	return files
}

// distinct keeps the first of each name, in order.
func distinct(names []string) []string {
	seen := map[string]bool{"": true}
	return slices.DeleteFunc(names, func(name string) bool {
		repeated := seen[name]
		seen[name] = true
		return repeated
	})
}
