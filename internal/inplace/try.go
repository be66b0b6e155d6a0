package inplace

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/edit"
	"github.com/nodeboot/nodeboot/internal/load"
	"github.com/nodeboot/nodeboot/target"
)

// plan works out the edits of a move's group, as a state has it.
func (r *run) plan(s *state, m *Move, group *load.Booted, inEntry bool) ([]edit.Edit, error) {
	files := group.Group.Files()
	if i := slices.IndexFunc(files, r.IsOutside); i >= 0 {
		return nil, fmt.Errorf("it draws on %s, which is not a file of this repository", files[i])
	}
	p := newPlanner(s.files.FS(), group)
	p.inEntry = inEntry
	err := p.plan()
	// The first account has the lines of the files as the user knows them.
	if m.Entries == nil {
		m.Entries = p.entries
	}
	for _, e := range p.edits {
		if name := e.Name(); err == nil && (r.IsOutside(name) || slices.Contains(strings.Split(name, "/"), ".terraform")) {
			err = fmt.Errorf("%s is not a file of this repository", name)
		}
	}
	return p.edits, err
}

// edit gives the state after the edits of some moves. Where several roots have a group alike, the places of the
// second show only once the first has moved, so that takes a round for each.
func (r *run) edit(moves []*Move, inEntry bool) (*state, error) {
	now, planned := r.proved, map[string]bool{}
	for {
		var edits []edit.Edit
		for _, m := range moves {
			for _, group := range now.stillOnAL2(m, planned) {
				own, err := r.plan(now, m, group, inEntry)
				if err != nil {
					return nil, blame(moves, m, err)
				}
				edits = append(edits, own...)
			}
		}
		if len(edits) == 0 {
			return now, nil
		}
		var err error
		if now, err = r.after(now, edits); err != nil {
			return nil, err
		}
	}
}

func (r *run) after(s *state, edits []edit.Edit) (*state, error) {
	files, err := s.files.With(edits...)
	if err != nil {
		return nil, err
	}
	own, err := r.Read(r.ctx, files)
	if err != nil {
		return nil, err
	}
	return r.stateOf(files, own)
}

// stillOnAL2 boots the groups of a move that are yet to be planned, and marks them.
func (s *state) stillOnAL2(m *Move, planned map[string]bool) (groups []*load.Booted) {
	for _, key := range m.keys {
		if g := s.groups[key]; g.Picked && !g.Twin && !planned[key] {
			planned[key] = true
			if b := usual(*g.Group); b.Target.OS == target.AL2 {
				groups = append(groups, b)
			}
		}
	}
	return groups
}

// try makes the edits of some groups, and keeps them if they are proved. Where they change one more group that is
// waiting to be moved, it gives that too.
func (r *run) try(moves []*Move, inEntry bool) (shared *Move, err error) {
	now, err := r.edit(moves, inEntry)
	if err != nil {
		return nil, err
	} else if now == r.proved {
		return nil, errors.New("there is nothing to edit")
	}
	booted := make([]*load.Booted, len(moves))
	for i, m := range moves {
		if booted[i], err = r.proveMove(m, now); err != nil {
			return nil, blame(moves, m, err)
		}
	}
	if shared, err = r.bystander(moves, now); err != nil {
		return shared, err
	}
	r.proved = now
	for i, m := range moves {
		m.After, m.Reason = booted[i], nil
	}
	return nil, nil
}

// proveMove proves a move in each root that has its group, and gives the first one's boot.
func (r *run) proveMove(m *Move, now *state) (first *load.Booted, err error) {
	seen := map[*load.Group]bool{}
	for _, key := range m.keys {
		g, found := now.groups[key]
		if !found {
			return nil, errors.New("the edited files would no longer define it as one group")
		}
		if first != nil && !g.Picked || seen[g.Group] {
			continue
		}
		after, err := prove(*r.proved.groups[key].Group, *g.Group)
		if err != nil {
			return nil, err
		}
		first, seen[g.Group] = cmp.Or(first, after), true
	}
	return first, nil
}

// blame words a fault of one of several groups for the first.
func blame(moves []*Move, faulty *Move, err error) error {
	if faulty == moves[0] {
		return err
	}
	return fmt.Errorf("it shares its text with %s, which cannot be moved", faulty.Before.Label())
}

// bystander fails if the edits change a group that is not among those being moved.
func (r *run) bystander(moves []*Move, now *state) (*Move, error) {
	for _, key := range slices.Sorted(maps.Keys(r.proved.groups)) {
		hasKey := func(m *Move) bool { return slices.Contains(m.keys, key) }
		isMoved := slices.ContainsFunc(moves, hasKey)
		if now.fingerprints[key] == r.proved.fingerprints[key] || isMoved && now.groups[key].Picked {
			continue
		}
		if i := slices.IndexFunc(r.moves, hasKey); i >= 0 && !isMoved && r.moves[i].After == nil {
			return r.moves[i], blame(moves, r.moves[i], nil)
		}
		g := r.proved.groups[key]
		return nil, fmt.Errorf("it shares its text with %s (in %s), which would change too; migrate them together",
			g.Label(), strings.Join(g.Files(), ", "))
	}
	return nil, nil
}
