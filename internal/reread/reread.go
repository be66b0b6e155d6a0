// Package reread loads node groups from files that are being edited, each under a key that no edit changes. It also
// finds the other groups of the repository, which an edit must not harm.
package reread

import (
	"context"
	"fmt"
	"slices"

	"github.com/nodeboot/nodeboot/internal/edit"
	"github.com/nodeboot/nodeboot/internal/load"
	"github.com/nodeboot/nodeboot/target"
)

// Scope says what is read.
type Scope struct {
	load.Options
	Paths []string
	// Around are the directories whose other groups may share text with those of the paths.
	Around []string
}

// NewScope gives the scope of some paths, with the git repositories that hold them around it.
func NewScope(paths []string, options load.Options) Scope {
	options.Helm = remembering(options.Helm)
	s := Scope{Options: options, Paths: paths}
	for _, name := range paths {
		if root, found := load.Repository(name, options); found {
			s.Surround(root)
		}
	}
	return s
}

// Surround adds a directory to those around the paths, unless it is read already.
func (s *Scope) Surround(dir string) {
	isDir := func(name string) bool { return s.WorkingDir.Absolute(name) == s.WorkingDir.Absolute(dir) }
	if !slices.ContainsFunc(s.Around, isDir) && !slices.ContainsFunc(s.Paths, isDir) {
		s.Around = append(s.Around, dir)
	}
}

// Group is a node group as it is deployed once. Terraform roots that have a group alike share its load.Group, and an
// edit may part or join them, so neither that nor its name can serve as a key.
type Group struct {
	*load.Group
	Key string
	// Picked is false for a group that the caller has left out, by name or by path.
	Picked bool
	// Twin is set for each root but the first, whose files the load.Group's origins point at.
	Twin bool
}

// Reading is what some paths hold. The tree's groups include those that are not picked.
type Reading struct {
	Tree   *load.Tree
	Groups []Group
}

// Read loads the paths.
func (s Scope) Read(ctx context.Context, files edit.Files) (Reading, error) {
	s.FS = files.FS()
	tree, err := load.Paths(ctx, s.Paths, s.Options)
	if err != nil {
		return Reading{}, err
	}
	r, taken, picked := Reading{Tree: tree}, map[string]bool{}, len(tree.Groups)
	tree.Groups = append(tree.Groups, tree.Unpicked...)
	for i, g := range tree.Groups {
		for j, key := range s.keys(g) {
			for taken[key] {
				key += "+"
			}
			r.Groups, taken[key] = append(r.Groups, Group{g, key, i < picked, j > 0}), true
		}
	}
	return r, nil
}

func (s Scope) keys(g *load.Group) (keys []string) {
	file := s.WorkingDir.Absolute(g.At.File())
	if g.Carried == nil || len(g.Carried.Deployments) == 0 {
		return []string{fmt.Sprintf("%q %q", file, g.Name)}
	}
	for _, d := range g.Carried.Deployments {
		keys = append(keys, fmt.Sprintf("%q %q %q", file, d.Address, s.WorkingDir.Absolute(d.Root)))
	}
	return keys
}

// ReadAround loads the directories around the paths, and gives the groups that their own reading lacks.
func (s Scope) ReadAround(ctx context.Context, files edit.Files, own Reading) (others []Reading, err error) {
	seen := map[string]bool{}
	for _, g := range own.Groups {
		seen[g.Key] = true
	}
	s.Name, s.Target = "", target.Target{} // These are about the paths.
	for _, dir := range s.Around {
		s.Paths = []string{dir}
		r, err := s.Read(ctx, files)
		if err != nil {
			return others, err
		}
		r.Groups = slices.DeleteFunc(r.Groups, func(g Group) bool { return seen[g.Key] })
		for i, g := range r.Groups {
			seen[g.Key], r.Groups[i].Picked = true, false
		}
		others = append(others, r)
	}
	return others, nil
}
