// Package inplace takes node groups from AL2 to AL2023 by editing the files that define them.
//
// The user data is read as it is written, with a hole for each reference, and booted on AL2. Its settings become a
// NodeConfig, whose holes turn back into the references. No edit is kept unless the edited files, loaded and booted
// again, give the same node on AL2023, and leave every other group as it was.
package inplace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"github.com/nodeboot/nodeboot/internal/edit"
	"github.com/nodeboot/nodeboot/internal/load"
	"github.com/nodeboot/nodeboot/internal/reread"
	"github.com/nodeboot/nodeboot/target"
)

// Result is the moves, and the files that they change.
type Result struct {
	Moves   []*Move
	Changes []edit.Change
	// Others counts the groups that are not on AL2, and Unread those whose image is not known.
	Others, Unread int
	// Untyped counts those of the others that may be on AL2 after all.
	Untyped int
	// HalfMoved names those of the others whose user data is still AL2's.
	HalfMoved []string
}

// state is the groups of the files after some edits, by their keys.
type state struct {
	files  edit.Files
	groups map[string]reread.Group
	// fingerprints tell which groups an edit has changed.
	fingerprints map[string]string
}

type run struct {
	ctx context.Context
	reread.Scope
	moves []*Move
	// proved has the edits that are kept.
	proved *state
}

// Migrate moves the groups of a file or a directory, or the one that the options name. It writes nothing.
func Migrate(ctx context.Context, name string, options load.Options) (*Result, error) {
	r, files := &run{ctx: ctx, Scope: reread.NewScope([]string{name}, options)}, edit.Files{Base: options.FS}
	if info, err := fs.Stat(r.FS, path.Clean(name)); err == nil && !info.IsDir() && len(r.Around) == 0 {
		r.Surround(path.Dir(name))
	}
	own, err := r.Read(ctx, files)
	if err != nil {
		return nil, err
	}
	isWanted := func(g reread.Group) bool { return g.Picked && g.IsReadable() }
	switch tree := own.Tree; {
	case len(tree.Errors) > 0:
		return nil, errors.Join(tree.Errors...)
	case tree.Findings.Failed() && !slices.ContainsFunc(own.Groups, isWanted):
		return nil, load.Refusal(tree.Findings.Refusal(tree.Findings.All[0].At))
	case len(tree.Groups) == 0:
		return nil, fmt.Errorf("%s holds no EKS %w", name, load.ErrNoGroup)
	}
	if r.proved, err = r.stateOf(files, own); err != nil {
		return nil, err
	}
	result := r.choose(own.Groups)
	r.moveAll()
	result.Changes = r.proved.files.Changes()
	return result, ctx.Err()
}

// stateOf completes a reading of the path with the groups around it.
func (r *run) stateOf(files edit.Files, own reread.Reading) (*state, error) {
	others, err := r.ReadAround(r.ctx, files, own)
	s := &state{files, map[string]reread.Group{}, map[string]string{}}
	for _, reading := range append(others, own) {
		reading.Tree.TakeDefaultImages()
		for _, g := range reading.Groups {
			s.groups[g.Key], s.fingerprints[g.Key] = g, fingerprint(g.Group)
		}
	}
	return s, err
}

// choose starts a move for each picked group that is on AL2.
func (r *run) choose(groups []reread.Group) *Result {
	result, keys := &Result{}, map[*load.Group][]string{}
	for _, g := range groups {
		keys[g.Group] = append(keys[g.Group], g.Key)
	}
	for _, g := range groups {
		if !g.Picked || g.Twin {
			continue
		}
		switch b := usual(*g.Group); b.Target.OS {
		case target.AL2:
			r.moves = append(r.moves, &Move{Before: b, keys: keys[g.Group], otherImages: otherImages(g.Group)})
		case "":
			result.Unread++
		default:
			result.Others++
			if b.MayBeOnAL2() {
				result.Untyped++
			} else if b.IsHalfMoved() {
				result.HalfMoved = append(result.HalfMoved, b.Label())
			}
		}
	}
	result.Moves = r.moves
	return result
}

// moveAll tries all groups at once, which is the usual case, and then each with those that it shares text with.
func (r *run) moveAll() {
	var able []*Move
	for _, m := range r.moves {
		if _, m.Reason = r.plan(r.proved, m, m.Before, false); m.Reason == nil {
			able = append(able, m)
		}
	}
	if _, err := r.try(able, false); err == nil {
		return
	}
	for _, m := range able {
		if m.After != nil {
			continue
		}
		together := []*Move{m}
		for {
			shared, err := r.try(together, false)
			if m.Reason = err; shared == nil {
				break
			}
			together = append(together, shared)
		}
		if m.Reason != nil && takesDefaults(m.Before) {
			_, m.Reason = r.try([]*Move{m}, true)
		}
	}
}

func takesDefaults(b *load.Booted) bool {
	if m := b.Carried.Source.Module; m != nil {
		for _, in := range m.Inputs {
			if in.Default {
				return true
			}
		}
	}
	return false
}
