package fix

import (
	"context"
	"errors"
	"slices"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/edit"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/load"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/reread"
	"github.com/nodeboot/nodeboot/internal/secret"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/userdata"
)

// state is what check finds in the files after some edits.
type state struct {
	files  edit.Files
	own    reread.Reading
	groups []*group
	byKey  map[string]*group
}

// group is what a proof needs of a booted node group. Its Node is not kept, since a repository has too many.
// The findings that belong to no group count as one more, with the key "".
type group struct {
	// Group has no load.Group for that one. A group that is not picked is not fixed, and must not be harmed.
	reread.Group
	// files are absolute, since the paths of a job and of its repository spell them differently.
	files []string
	// lines are those of the files that its user data and its settings come from.
	lines    map[line]bool
	userData string
	verdict  node.Verdict
	coverage load.Coverage
	findings []*finding.Finding
	secrets  secret.Set
	// fixes has the ways to fix each finding, the best first.
	fixes map[*finding.Finding][][]edit.Edit
}

// start reads the files as they are. If there is something to fix, it also looks through the rest of the repository
// for groups that share a file with those of the job.
func (r *run) start(ctx context.Context) (*state, error) {
	s, err := r.readOwn(ctx, edit.Files{Base: r.FS})
	if err != nil || len(r.open(s, nil)) == 0 {
		return s, err
	}
	if r.addBystanders(ctx, s) == 0 {
		r.Around = nil
	}
	return s, ctx.Err()
}

func (r *run) read(ctx context.Context, files edit.Files) (*state, error) {
	s, err := r.readOwn(ctx, files)
	if err != nil {
		return nil, err
	}
	r.addBystanders(ctx, s)
	return s, ctx.Err()
}

func (r *run) readOwn(ctx context.Context, files edit.Files) (*state, error) {
	own, err := r.Read(ctx, files)
	if err != nil {
		return nil, err
	}
	s := &state{files: files, own: own, byKey: map[string]*group{}}
	loose := r.describe(s, own.Tree, &own.Tree.Findings, nil)
	if err := errors.Join(own.Tree.Errors...); err != nil {
		loose.userData = err.Error()
	}
	loose.Picked = true
	for _, g := range append(r.boot(ctx, s, own), loose) {
		s.add(g)
	}
	return s, ctx.Err()
}

func (s *state) add(g *group) { s.groups, s.byKey[g.Key] = append(s.groups, g), g }

// addBystanders adds the other groups of the repository that use a file of the state's, and counts them.
func (r *run) addBystanders(ctx context.Context, s *state) int {
	used, before := map[string]bool{}, len(s.groups)
	for _, g := range s.groups {
		for _, name := range g.files {
			used[name] = true
		}
	}
	others, _ := r.ReadAround(ctx, s.files, s.own) // Under a faulty project file, check knows no group either.
	for _, reading := range others {
		for _, g := range r.boot(ctx, s, reading) {
			if slices.ContainsFunc(g.files, func(name string) bool { return used[name] }) {
				s.add(g)
			}
		}
	}
	return len(s.groups) - before
}

// boot gives the groups of a reading that check reports on, in its order.
func (r *run) boot(ctx context.Context, s *state, reading reread.Reading) (groups []*group) {
	type identity struct {
		at   text.Origin
		name string
	}
	deployed := map[identity][]reread.Group{}
	for _, g := range reading.Groups {
		deployed[identity{g.At, g.Name}] = append(deployed[identity{g.At, g.Name}], g)
	}
	booted, _, _ := load.Check(ctx, reading.Tree, func(b *load.Booted) (groups []*group) {
		described := r.describe(s, reading.Tree, &b.Findings, b)
		for _, each := range deployed[identity{b.At, b.Name}] {
			g := *described
			g.Group = each
			groups = append(groups, &g)
		}
		return groups
	})
	return slices.Concat(booted...)
}

// describe gives a group with its findings, and their fixes. For the findings of no group, b is nil.
func (r *run) describe(s *state, tree *load.Tree, found *finding.List, b *load.Booted) *group {
	g, options := &group{secrets: found.Secrets, fixes: map[*finding.Finding][][]edit.Edit{}}, r.Options
	options.FS = s.files.FS()
	if b != nil {
		g.files, g.lines, g.userData, g.verdict = b.Group.Files(), r.linesOf(b), b.UserData.String(), b.Verdict()
		if g.coverage, _ = b.Coverage(); b.Doc != nil {
			g.files = append(g.files, b.Doc.Read...)
		}
	}
	g.findings = slices.DeleteFunc(found.Distinct(), func(f *finding.Finding) bool { return tree.Ignores(f) || f.Ignored() })
	for _, f := range g.findings {
		g.fixes[f], g.files = slices.Collect(propose(f, b, options)), append(g.files, f.At.File())
	}
	g.files = slices.DeleteFunc(g.files, func(name string) bool { return name == "" })
	for i, name := range g.files {
		g.files[i] = r.absolute(name)
	}
	return g
}

// line is a line of a file. Across readings, the file's name must be absolute.
type line struct {
	file   string
	number int
}

func (r *run) linesOf(b *load.Booted) map[line]bool {
	lines := map[line]bool{}
	add := func(at text.Origin) {
		if place := at.Place(); place.File != "" {
			lines[line{r.absolute(place.File), place.Line}] = true
		}
	}
	plain, _ := userdata.Gunzip(b.UserData) // The boot reports damaged gzip.
	for each := range plain.Lines() {
		for at := range each.TrimSpace().Origins() {
			add(at)
		}
	}
	for _, leaf := range b.Tree().Leaves(nil) {
		add(leaf.Origin)
	}
	return lines
}

func (r *run) absolute(name string) string { return r.WorkingDir.Absolute(name) }

// kind is what a finding keeps while edits move its text.
type kind struct {
	rule    *finding.Rule
	subject finding.Subject
	cause   finding.Cause
	note    bool
}

func kindOf(f *finding.Finding) kind {
	return kind{f.Rule, f.Subject, f.Cause, f.Severity == diag.Note}
}

// isLoose reports the group that stands for the findings of none.
func (g *group) isLoose() bool { return g.Key == "" }

// resolve puts one of the group's findings into words.
func (g *group) resolve(f *finding.Finding) diag.Finding {
	list := finding.List{All: []*finding.Finding{f}, Secrets: g.secrets}
	return list.Resolve(f.GroupAt)[0]
}
