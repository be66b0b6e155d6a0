package estate

import (
	"cmp"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/carrier"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/load"
)

func (s *Side) units() (units []*Unit) {
	for _, b := range s.groups {
		switch c := b.Carried; {
		case c == nil:
			units = append(units, &Unit{Booted: b})
		case len(c.Deployments) == 0:
			units = append(units, &Unit{b, carrier.Deployment{Address: b.Name, Rollout: c.Rollout, Dormant: c.Dormant}})
		default:
			for i, d := range c.Deployments {
				// A root that declares one address twice gives the group twice.
				if i == 0 || d.Root != c.Deployments[i-1].Root {
					units = append(units, &Unit{b, d})
				}
			}
		}
	}
	return units
}

// place is what tells groups of one address apart: a root module, or else a file.
func (u *Unit) place() string { return cmp.Or(u.Root, u.File()) }

func (u *Unit) aliases() []string {
	if u.Carried == nil {
		return nil
	}
	return u.Carried.Aliases
}

// key says that two groups may be one.
type key [2]string

// pass is one way to pair groups. Two are paired if they share a key that no other has, and sure does not object.
type pass struct {
	keys func(u *Unit) []key
	sure func(from, to *Unit) bool
}

// passes are tried in order, each on what the earlier ones have left.
func (r *Result) passes() []pass {
	one := func(parts func(*Unit) key) func(*Unit) []key { return func(u *Unit) []key { return []key{parts(u)} } }
	moved := func(from, to *Unit) bool {
		withinDir := path.Dir(from.File()) == path.Dir(to.File()) && path.Ext(from.Root) == path.Ext(to.Root)
		placeIsRenamed := !r.To.has(from.place()) && !r.From.has(to.place())
		return withinDir && from.Address != "" && !isVarFile(from.Root) || placeIsRenamed
	}
	inPlace := func(names func(*Unit) []string) func(*Unit) []key {
		return func(u *Unit) (keys []key) {
			for _, name := range names(u) {
				keys = append(keys, key{u.place(), name})
			}
			return keys
		}
	}
	return []pass{
		{keys: one(func(u *Unit) key { return key{u.place(), u.Address} })},
		{keys: one(func(u *Unit) key { return key{u.place(), u.Name} })},
		{keys: inPlace(func(u *Unit) []string { return append(slices.Clip(u.Formerly), u.aliases()...) }), sure: isFormer},
		// A class is named after its pool only once it has several.
		{keys: inPlace(func(u *Unit) []string {
			return slices.DeleteFunc(slices.Clone(u.aliases()), func(name string) bool {
				return u.Rollout.By != carrier.ByKarpenter || !strings.Contains(name, "/")
			})
		})},
		{keys: one(func(u *Unit) key { return key{path.Base(u.place()), u.Address} }), sure: moved},
		{keys: one(func(u *Unit) key { return key{u.Address, content(u)} }), sure: hasContent},
		{keys: one(func(u *Unit) key { return key{u.Address} }), sure: func(from, to *Unit) bool {
			return from.Address != "" && (r.areNamed() || moved(from, to) && !isVarFile(from.Root))
		}},
		{keys: one(func(u *Unit) key { return key{u.place(), content(u)} }), sure: hasContent},
		{keys: one(func(*Unit) key { return key{} }), sure: func(_, _ *Unit) bool {
			return len(r.From.groups) == 1 && len(r.To.groups) == 1 && (r.areNamed() || r.From.Root.Dir != "")
		}},
	}
}

func isVarFile(root string) bool { return strings.Contains(path.Base(root), ".tfvars") }

// isFormer reports whether a moved block makes one group of the two.
func isFormer(from, to *Unit) bool {
	return slices.ContainsFunc(to.Formerly, func(name string) bool { return slices.Contains(from.aliases(), name) })
}

func content(u *Unit) string { return string(u.Target.OS) + "\n" + u.UserData.String() }

// hasContent reports user data that can tell a group from any other.
func hasContent(from, _ *Unit) bool { return from.UserData.Len() > 0 && from.IsReadable() }

func (s *Side) has(name string) bool {
	_, err := fs.Stat(s.FS, name)
	return err == nil
}

// areNamed reports that the caller has set one path against another.
func (r *Result) areNamed() bool {
	return len(r.From.Paths) == 1 && len(r.To.Paths) == 1 && r.From.Paths[0] != r.To.Paths[0]
}

// match finds the earlier unit of each later one. Taken holds the units of both sides that have a partner.
func (r *Result) match(from, to []*Unit) (partner map[*Unit]*Unit, taken map[*Unit]bool) {
	partner, taken = map[*Unit]*Unit{}, map[*Unit]bool{}
	index := func(units []*Unit, p pass) map[key][]*Unit {
		byKey := map[key][]*Unit{}
		for _, u := range units {
			for _, k := range p.keys(u) {
				if !taken[u] && !slices.Contains(byKey[k], u) {
					byKey[k] = append(byKey[k], u)
				}
			}
		}
		return byKey
	}
	for _, p := range r.passes() {
		old, current := index(from, p), index(to, p)
		for _, u := range to {
			for _, k := range p.keys(u) {
				isUnique := len(current[k]) == 1 && len(old[k]) == 1
				if isUnique && !taken[u] && !taken[old[k][0]] && (p.sure == nil || p.sure(old[k][0], u)) {
					partner[u], taken[u], taken[old[k][0]] = old[k][0], true, true
				}
			}
		}
	}
	return partner, taken
}

// pair gives the pairs in the order of their files, and each that several roots have alike once.
func (r *Result) pair() []*Pair {
	from, to := r.From.units(), r.To.units()
	partner, taken := r.match(from, to)
	var pairs []*Pair
	for _, u := range to {
		switch other := partner[u]; {
		case other != nil && other.Dormant && !u.Dormant:
			pairs = append(pairs, &Pair{To: u})
		case other != nil && !other.Dormant && u.Dormant:
			pairs = append(pairs, &Pair{From: other})
		default:
			pairs = append(pairs, &Pair{From: other, To: u})
		}
	}
	for _, u := range from {
		if !taken[u] {
			pairs = append(pairs, &Pair{From: u})
		}
	}
	return merge(pairs)
}

// merge keeps one of the pairs that differ only in their root, and names the pairs.
func merge(pairs []*Pair) []*Pair {
	type likeness struct {
		groups   [2]*load.Booted
		rollouts [2]carrier.Rollout
	}
	seen, shares := map[likeness]bool{}, map[*load.Booted]int{}
	pairs = slices.DeleteFunc(pairs, func(p *Pair) bool {
		var l likeness
		for i, u := range []*Unit{p.From, p.To} {
			if u != nil {
				l.groups[i], l.rollouts[i] = u.Booted, u.Rollout
			}
		}
		repeated := seen[l]
		if seen[l] = true; !repeated {
			shares[l.groups[0]]++
			shares[l.groups[1]]++
		}
		return repeated
	})
	for _, p := range pairs {
		u := cmp.Or(p.To, p.From)
		if p.Name = u.Name; shares[u.Booted] > 1 {
			p.Name = u.Root + ":" + u.Address
		}
	}
	slices.SortStableFunc(pairs, func(a, b *Pair) int {
		return cmp.Compare(cmp.Or(a.To, a.From).File(), cmp.Or(b.To, b.From).File())
	})
	return pairs
}

// judgeLone judges a group that one side lacks. That is sure only if all of that side's directory was read.
func (r *Result) judgeLone(p *Pair) {
	own, other := p.To, r.From
	p.Status, p.NewBytes, p.Replaced = Added, Yes, No
	if own == nil {
		own, other, p.Status = p.From, r.To, Removed
	}
	near := func(file string) bool {
		return r.areNamed() || file == own.File() || own.Root != "" && path.Dir(file) == path.Dir(own.File())
	}
	// A file that is not read is listed under its own name, and may hold any number of groups.
	isFile := !own.IsReadable() && own.Name == path.Base(own.File())
	reason := ""
	if f := other.loose.Find(func(f *finding.Finding) bool {
		return f.Rule == carrier.Malformed && f.Severity == diag.Error && near(f.At.File())
	}); f != nil {
		reason = other.Root.Name(f.At.File()) + " has a syntax error; fix it"
	}
	for _, lone := range r.Pairs {
		u := lone.From
		if other == r.To {
			u = lone.To
		}
		if u == nil || lone.From != nil && lone.To != nil || !near(u.File()) {
			continue
		}
		// A stand-in for instances that are not known may be this one, and so may a group that is not read.
		if coverage, why := u.Coverage(); coverage == load.None || coverage == load.Partial && strings.Contains(u.Name, "[?]") {
			reason = cmp.Or(reason, why)
		}
	}
	if reason != "" && !isFile {
		p.Coverage, p.Reason = load.None, "it is seen on one side only, and on the other "+reason
	}
	if reason != "" || isFile {
		p.Status, p.NewBytes, p.Replaced, p.Edited, p.Gone = Unknown, Maybe, Maybe, true, p.Gone[:0]
	}
}
