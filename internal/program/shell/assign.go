package shell

import (
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/nodeboot/nodeboot/internal/text"
)

// assignment is one with its words expanded.
type assignment struct {
	name      string
	source    text.Text
	subscript *text.Text
	appends   bool
	naked     bool // it has no =
	value     item
	list      bool
	elements  []element
}

// element is one of name=(…).
type element struct {
	Arg
	subscript *text.Text
	appends   bool
}

func (s *Shell) expandAssignment(a *syntax.Assign) assignment {
	out := assignment{name: a.Name.Value, source: s.script.span(a.Name), appends: a.Append, naked: a.Naked, list: a.Array != nil}
	s.unset = nil
	out.value.value = s.joined(s.tildes(s.rawPieces(a.Value), true))
	if out.value.unset = s.unset; out.value.value.Len() == 0 {
		out.value.value = text.At(s.script.origin(a), "")
	}
	if a.Index != nil {
		out.subscript = new(s.spelled(a.Index))
	}
	if a.Array == nil {
		return out
	}
	for _, elem := range a.Array.Elems {
		if elem.Index != nil {
			subscript := s.spelled(elem.Index)
			appends := strings.HasPrefix(s.script.source.String()[s.script.offset(elem.Index.End()):], "]+=")
			out.elements = append(out.elements, element{Arg{Text: s.word(elem.Value)}, &subscript, appends})
		} else if elem.Value != nil {
			for _, word := range s.elements(elem.Value) {
				out.elements = append(out.elements, element{Arg: word})
			}
		}
	}
	return out
}

// parseAssignment reads name=value for what bash expands a second time. The node is nil unless that is one assignment.
func (m *Machine) parseAssignment(name string, value text.Text) (*script, *syntax.Assign) {
	sc := m.parse(text.Concat(text.Plain(name+"="), value))
	if sc.err == "" && len(sc.stmts) == 1 {
		if call, ok := sc.stmts[0].Cmd.(*syntax.CallExpr); ok && len(call.Assigns) == 1 && len(call.Args) == 0 {
			return sc, call.Assigns[0]
		}
	}
	return sc, nil
}

// assign reports whether the variable takes the value.
func (s *Shell) assign(a assignment) bool {
	to := s.referent(a.name)
	switch {
	case !s.live():
		return true
	case a.list:
		return s.assignList(to.name, a.elements, a.appends)
	case a.subscript != nil:
		if strings.HasPrefix(a.subscript.String(), "-") && !s.vars.get(to.name).clone().assoc && s.m.since(bash43) != Yes {
			s.refuse(*a.subscript, needs(bash43))
		}
		if text.OneOf(a.subscript.String(), "@ *") {
			s.quirky("the key "+a.subscript.String(), bash52)
		}
		to.key = s.key(s.vars.get(to.name), *a.subscript)
		if v := s.vars.get(to.name).clone(); !v.array && !v.readonly {
			v.array = true
			s.vars.set(to.name, v)
		}
	}
	it := a.value
	if it.key = to.key; a.appends {
		it.value = s.appended(to, it.value)
	}
	return s.setItem(to.name, it)
}

// appended is what += gives.
func (s *Shell) appended(to place, value text.Text) text.Text {
	var old text.Text
	if items := s.resolveAt(to, value.Origin()).items; len(items) > 0 && s.m.spendOn(items[0].value) {
		old = items[0].value
	}
	if v := s.vars.get(to.name); v != nil && v.integer {
		return s.m.fresh(calculate("+", s.evaluate(old), s.checked(s.evaluate(value), value)).text(value))
	}
	return text.Concat(old, value)
}

func (s *Shell) assignList(name string, elements []element, appends bool) bool {
	v := s.vars.get(name).clone()
	if v.readonly {
		return false
	}
	if v.nameref || text.HasHole(name) {
		s.stopFollowing("it sets an array whose name is not known")
	}
	old, next := v.items, 0
	v.blurred = v.blurred || v.converts() && s.m.since(bash51) != Yes
	if v.array, v.items = true, nil; appends && s.m.spend(itemCost*len(old)/2) {
		if v.items = slices.Clone(old); s.lookup(name) == nil {
			v.items = s.resolveAt(place{name: name, all: "@"}, s.m.innermost).items
		}
	}
	if last := len(v.items) - 1; last >= 0 {
		next = index(v.items[last].key) + 1
		v.items[last].loose = v.items[last].doubtful() && !v.assoc // It decides the keys of those that follow.
	}
	for _, e := range elements {
		it := item{key: strconv.Itoa(next), value: s.converted(v, e.Text), unset: e.Unset, loose: e.many()}
		switch {
		case e.appends || v.assoc && e.subscript == nil:
			v.blurred = true
		case e.subscript != nil && s.m.spend(len(v.items)):
			it.key = s.key(v, *e.subscript)
			s.putItem(v, it)
		case len(v.items) > 0 && index(v.items[len(v.items)-1].key) >= next:
			s.putItem(v, it)
		default:
			v.items = append(v.items, it)
		}
		next = index(it.key) + 1
	}
	if s.live() {
		s.store(name, v)
	}
	return true
}

// setArray is for the builtins that fill an array.
func (s *Shell) setArray(name text.Text, words []Arg) bool {
	to, ok := s.placeNamed(name)
	s.tainted = s.tainted || !name.Known()
	return ok && s.assignList(to.name, pluck(words, func(word Arg) element { return element{Arg: word} }), false)
}

// assignFor sets the variables before a command, until the result is called.
func (s *Shell) assignFor(assigns []*syntax.Assign) (restore func(keep bool)) {
	outer := map[string]*variable{}
	for _, assign := range assigns {
		a := s.expandAssignment(assign)
		to := s.referent(a.name)
		old := s.vars.get(to.name)
		if a.list || a.subscript != nil {
			s.stopFollowing("an array cannot be set for one command")
		}
		if old != nil && old.readonly {
			if s.errexit || s.option(posix|dash) != No {
				s.refuse(a.source, readOnly)
			}
			continue
		}
		if _, saved := outer[to.name]; !saved {
			outer[to.name] = old
		}
		if a.value.key = "0"; a.appends {
			a.value.value = s.appended(to, a.value.value)
		}
		v := &variable{items: []item{a.value}, exported: true, scope: old.clone().scope}
		v.temporary, v.blurred = true, old.clone().converts() || old.clone().maybeReadonly || a.appends && s.m.since(bash51) != Yes
		s.vars.set(to.name, v)
	}
	return func(keep bool) {
		for name, old := range outer {
			switch v := s.vars.get(name).clone(); {
			case keep:
				v.temporary = false
				s.store(name, v)
			case v.temporary || len(v.items) == 0:
				s.vars.set(name, old)
			default: // It was exported or declared meanwhile, which makes it last in some versions of bash.
				s.m.startMerge()
				s.vars.set(name, s.mergeVariables(name, v, old))
			}
		}
	}
}

func (s *Shell) unsetNames(c *Call) Status {
	o := c.leadingOptions("", "")
	if !o.Only("f v n") || o.Has("n") && s.lacks("unset -n", bash43) {
		return misuse
	}
	status := Success
	for _, word := range o.Operands {
		name := word.String()
		if o.Has("f") || len(o.Given) == 0 && s.vars.get(name) == nil && s.funcs.get(name) != nil {
			s.funcs.set(name, nil)
			continue
		}
		p, ok := place{name: name}, true
		if !o.Has("n") {
			p, ok = s.placeNamed(word.Text)
		}
		switch v := s.vars.get(p.name).clone(); {
		case !ok || o.Has("n") && !v.nameref:
			status = mergeStatus(status, Assumed)
		case v.readonly:
			status = Failure
		case p.element || p.all != "":
			s.unsetElement(p, word.Text)
		case v.level > 0 && v.level < len(s.frames): // What a caller made local ends at once.
			s.vars.set(p.name, v.outer)
		default:
			s.store(p.name, &variable{scope: v.scope})
		}
	}
	return status
}

func (s *Shell) unsetElement(p place, source text.Text) {
	v := s.vars.get(p.name).clone()
	i := v.find(p.key)
	lately := !v.array || !v.assoc && strings.Contains(source.String(), "[-")
	switch {
	case !s.m.spend(itemCost*len(v.items)) || len(v.items) == 0:
		return
	case p.all != "" || text.HasHole(p.key) || lately && s.m.since(bash51) != Yes,
		v.shifting() < len(v.items) && (i < 0 || i >= v.shifting()):
		v.items = []item{{key: "0", value: s.m.fresh(text.Hole(source.Origin(), "what is left of $"+p.name)), loose: true}}
	case i >= 0:
		v.items = slices.Delete(slices.Clone(v.items), i, i+1)
	}
	s.store(p.name, v)
}
