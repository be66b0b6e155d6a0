package shell

import (
	"cmp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/nodeboot/nodeboot/internal/text"
)

func mergeStatus(a, b Status) Status {
	switch {
	case a == b || a.Failed() && b.Failed():
		return a
	case min(a, b) == Assumed && max(a, b) == Success:
		return Assumed
	}
	return Unknown
}

func (s *Shell) mergeSettings(other settings) {
	s.vague = s.vague || other.vague || s.status != other.status
	s.status = mergeStatus(s.status, other.status)
	s.errexit, s.nounset = s.errexit && other.errexit, s.nounset && other.nounset
	s.options.put(s.options.on^other.options.on|other.options.unsure, Maybe)
	s.tainted, s.keptOptions = s.tainted || other.tainted, cmp.Or(s.keptOptions, other.keptOptions)
	unknownDir := func(string) string { return "/" + s.m.merged(s.m.at, "", "$PWD").String() }
	if s.cwd != other.cwd {
		s.cwd = unknownDir("")
	}
	if !slices.Equal(s.dirs, other.dirs) {
		s.dirs = pluck(slices.MaxFunc([][]string{s.dirs, other.dirs}, func(a, b []string) int { return len(a) - len(b) }), unknownDir)
	}
	if s.lastJob.String() != other.lastJob.String() {
		s.lastJob = s.m.merged(s.m.at, "", "$!")
	}
	s.aliases = union(s.aliases, other.aliases, func(name string) string { return name })
	s.jobs = union(s.jobs, other.jobs, func(j *job) *job { return j })
	s.mergeParams(other.params)
	s.mergeTraps(other.traps)
	s.mergeDescriptors(other.descriptors)
}

func union[T any, K comparable](a, b []T, key func(T) K) []T {
	for i, one := range b {
		if i < len(a) && key(a[i]) == key(one) {
			continue
		}
		if !slices.ContainsFunc(a, func(other T) bool { return key(one) == key(other) }) {
			a = append(slices.Clip(a), one)
		}
	}
	return a
}

func (s *Shell) mergeParams(other []Arg) {
	s.m.spend(len(s.params))
	switch {
	case slices.EqualFunc(s.params, other, func(a, b Arg) bool { return a.String() == b.String() }):
	case len(s.params) != len(other):
		s.params = []Arg{{Text: s.m.merged(s.m.at, "", "$@"), Loose: true}}
	default:
		s.params = slices.Clone(s.params)
		for i, arg := range s.params {
			s.params[i].Text, s.params[i].Loose = s.m.mergeText(arg.Text, other[i].Text), arg.Loose || other[i].Loose
		}
	}
}

func mergeFunctions(_ string, a, b *function) *function {
	if a == b {
		return a
	}
	merged := &function{maybe: a == nil || b == nil || a.maybe || b.maybe}
	var bodies []*syntax.Stmt
	for _, f := range []*function{a, b} {
		for ; f != nil; f = f.other {
			if merged.exported = merged.exported || f.exported; slices.Contains(bodies, f.body) {
				continue
			}
			if bodies = append(bodies, f.body); merged.body != nil {
				merged.other = &function{body: merged.body, script: merged.script, other: merged.other}
			}
			merged.body, merged.script = f.body, f.script
		}
	}
	return merged
}

func (s *Shell) mergeVariables(name string, a, b *variable) *variable {
	if a == b || !s.m.spend(itemCost) {
		return a
	}
	a, b = a.clone(), b.clone()
	if a.level < b.level {
		a, b = b, a
	}
	merged := &variable{attributes: a.attributes, exported: a.exported || b.exported, scope: a.scope}
	merged.array, merged.assoc, merged.readonly = a.array || b.array, a.assoc || b.assoc, a.readonly && b.readonly
	merged.blurred = a.blurred || b.blurred || a.integer != b.integer || a.lower != b.lower || a.upper != b.upper
	merged.maybeReadonly = a.maybeReadonly || b.maybeReadonly || a.readonly != b.readonly
	merged.nameref = a.nameref || b.nameref
	if a.level == b.level {
		merged.outer, merged.maybeLocal = s.mergeVariables(name, a.outer, b.outer), a.maybeLocal || b.maybeLocal
	} else {
		merged.outer, merged.maybeLocal = s.mergeVariables(name, a.outer, b), true
	}
	if len(a.items) < len(b.items) {
		a, b = b, a
	}
	merged.items = s.mergeItems(name, a, b, merged.array)
	return merged
}

// mergeItems takes the variable with more items first.
func (s *Shell) mergeItems(name string, a, b *variable, array bool) (items []item) {
	for _, it := range a.items {
		i := b.find(it.key)
		switch {
		case i >= 0:
			other := b.items[i]
			it.value, it.loose, it.maybe = s.m.mergeText(it.value, other.value), it.loose || other.loose, it.maybe || other.maybe
		case it.value.Len() == 0:
			it.value, it.loose, it.maybe = s.m.merged(it.value.Origin(), "", "$"+name+", if it is set"), array, true
		default:
			it.value, it.loose, it.maybe = s.m.either(it.value, text.Text{}), array, true
		}
		it.unset = nil
		items = append(items, it)
	}
	for _, it := range b.items {
		if !s.m.spend(itemCost + len(a.items)) {
			break
		}
		if a.find(it.key) < 0 {
			items = append(items, item{key: it.key, value: s.m.either(it.value, text.Text{}), loose: true})
		}
	}
	// Keys that the branches have in another order are not in any that is known.
	if !a.assoc && !slices.IsSortedFunc(items, func(a, b item) int { return index(a.key) - index(b.key) }) {
		return []item{{key: "0", value: s.m.merged(items[0].value.Origin(), name, "${"+name+"[@]}"), loose: true}}
	}
	return items
}

func (m *Machine) mergePipes(_ string, a, b *pipe) *pipe {
	switch {
	case a == nil || b == nil || a == b || !m.spend(itemCost):
		return cmp.Or(a, b)
	case a.read == 0 && b.read == 0:
		return &pipe{content: m.mergeRopes(a.content, b.content)}
	}
	return &pipe{content: &rope{last: m.mergeText(a.unread(), b.unread())}}
}

// mergeRopes leaves alone a start that both ropes share, so that a long log costs nothing in each branching.
func (m *Machine) mergeRopes(a, b *rope) *rope {
	const lookBack = 32
	tail := func(r, start *rope) (parts []text.Text, ok bool) {
		for ; r != start && r != nil && len(parts) < lookBack; r = r.before {
			parts = append(parts, r.last)
		}
		slices.Reverse(parts)
		return parts, r == start
	}
	for start, n := a, 0; start != nil && n < lookBack; start, n = start.before, n+1 {
		if restB, shared := tail(b, start); shared && strings.HasSuffix(start.last.String(), "\n") {
			restA, _ := tail(a, start)
			return &rope{start, m.mergeText(text.Concat(restA...), text.Concat(restB...))}
		}
	}
	return &rope{last: m.mergeText(a.text(), b.text())}
}

func (m *Machine) mergeFiles(name string, a, b *inode) *inode {
	if a == b || !m.spend(itemCost) {
		return a
	}
	if a == nil {
		a = m.FS.presumed(name)
	}
	if b == nil {
		b = m.FS.presumed(name)
	}
	if a.Exists == No || b.Exists != No && !a.At.IsUser() && b.At.IsUser() {
		a, b = b, a
	}
	merged := *a
	if a.Exists != b.Exists {
		merged.Exists = Maybe
	}
	if b.Exists == No {
		return &merged
	}
	merged.Mode |= b.Mode.Perm()
	merged.filledAt = a.filledAt.Or(b.filledAt)
	merged.anyMode = a.anyMode || b.anyMode || a.Mode&0o111 != b.Mode&0o111
	merged.twins = sortedSet(a.twins, b.twins...)
	merged.complete, merged.opened = a.complete && b.complete, a.opened || b.opened
	switch {
	case a.link != b.link:
		for _, link := range []string{a.link, b.link} {
			if link != "" && m.FS.inode(m.FS.resolve(link)).Exists != Yes {
				merged.Exists = Maybe
			}
		}
		merged.link, merged.content = "", &rope{last: text.Hole(a.At, "content of "+name)}
	case !a.Mode.IsDir():
		merged.content = m.mergeRopes(a.content, b.content)
	}
	return &merged
}

// startMerge numbers the holes of one merge. Two branchings can go different ways, so theirs are never equal.
// The holes within a merge share the number, since files and variables are merged in no fixed order.
func (m *Machine) startMerge() { m.merge = m.next() }
