package shell

import (
	"cmp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/nodeboot/nodeboot/internal/text"
)

// declaration is export, local, declare, typeset or readonly, with its words expanded.
type declaration struct {
	variant     string
	on, off     string
	assignments []assignment
	lists       bool // some are done already
	status      Status
}

func (d *declaration) has(letters string) bool { return strings.ContainsAny(d.on, letters) }

// declClause expands all the words before it sets any variable: in `local a=1 b=$a`, b gets the a of the caller.
func (s *Shell) declClause(clause *syntax.DeclClause) Status {
	d := declaration{variant: clause.Variant.Value}
	s.statement.note(&s.statement.Builtins, d.variant)
	if s.funcs.get(d.variant) != nil || d.variant == "nameref" {
		s.stopFollowing(d.variant + " is not the builtin here")
	}
	for _, a := range clause.Args {
		switch {
		case a.Name == nil:
			for _, word := range s.fields(a.Value) {
				s.addWord(&d, word.Text)
			}
		case a.Array != nil: // Only a list is assigned at once.
			list := d
			list.assignments = []assignment{s.expandAssignment(a)}
			d.status, d.lists = s.declareAll(list), true
		case a.Value == nil:
			d.assignments = append(d.assignments, s.expandAssignment(a))
		default:
			for _, value := range s.braces(a.Value) {
				variant := *a
				variant.Value = value
				d.assignments = append(d.assignments, s.expandAssignment(&variant))
			}
		}
	}
	if d.lists && len(d.assignments) == 0 {
		return d.status
	}
	return s.declareAll(d)
}

func (s *Shell) declareWords(c *Call) Status {
	d := declaration{variant: c.Name}
	for _, word := range c.Args {
		s.addWord(&d, word.Text)
	}
	return s.declareAll(d)
}

func (s *Shell) addWord(d *declaration, word text.Text) {
	left, value, assigns := word.Cut("=")
	name, subscript, indexed := left.Cut("[")
	a := assignment{name: name.String(), source: name, naked: !assigns, value: item{value: value}}
	a.appends = assigns && strings.HasSuffix(left.String(), "+")
	if indexed {
		a.subscript = new(s.expandAgain(subscript.Slice(0, max(0, strings.LastIndexByte(subscript.String(), ']')))))
	} else if a.appends {
		a.name = strings.TrimSuffix(a.name, "+")
	}
	isOption := len(d.assignments) == 0 && word.Len() > 1 && len(d.on)+len(d.off) < itemCost
	switch str := word.String(); {
	case !name.Known():
		s.tainted, d.status = true, cmp.Or(d.status, Assumed)
	case str == "--":
	case isOption && str[0] == '-':
		d.on += str[1:]
	case isOption && str[0] == '+':
		d.off += str[1:]
	case str == "-" && d.variant == "local":
		if !s.lacks("local -", bash44) && len(s.frames) > 0 {
			s.keptOptions = &keptOptions{s.options, s.errexit, s.nounset}
		}
	case !syntax.ValidName(a.name) && !d.has("fF"):
		d.status = Failure
	default:
		d.assignments = append(d.assignments, a)
	}
}

// keptOptions are those that `local -` restores.
type keptOptions struct {
	options
	errexit, nounset bool
}

func (s *Shell) declareAll(d declaration) Status {
	letters := map[string]string{"export": "fnp", "readonly": "aAfp"}[d.variant]
	switch {
	case !s.live():
		return Unknown
	case d.variant == "local" && len(s.frames) == 0:
		return Failure
	case strings.Trim(d.on+d.off, cmp.Or(letters, "aAfFgilnprux")) != "" || strings.ContainsAny(d.off, "aArn"):
		s.stopFollowing("these options of " + d.variant + " are not modelled")
		return Unknown
	case d.has("n") && d.variant != "export" && s.lacks(d.variant+" -n", bash43):
		return misuse
	case d.has("fF"):
		return s.declareFunctions(d)
	case len(d.assignments) == 0 && d.status == Success:
		s.printUnknown("the variables")
	}
	for _, a := range d.assignments {
		if d.has("p") && letters == "" {
			d.status = cmp.Or(s.printDeclaration(a.name), d.status)
		} else if !s.declare(d, a) {
			d.status = Failure
		}
	}
	return d.status
}

func (s *Shell) declareFunctions(d declaration) Status {
	exports, all := d.variant == "export" || d.has("x"), Yes
	if !exports && d.variant != "readonly" {
		s.printUnknown("the functions")
	}
	for _, a := range d.assignments {
		f := s.funcs.get(a.name)
		if all = all.and(s.defined(a.name)); f != nil && exports {
			exported := *f
			exported.exported = !d.has("n")
			s.funcs.set(a.name, &exported)
		}
	}
	return all.status()
}

// defined reports whether there is a function of a name.
func (s *Shell) defined(name string) Answer {
	f := s.funcs.get(name)
	if f == nil && s.tainted || f != nil && f.maybe || text.HasHole(name) {
		return Maybe
	}
	return answer(f != nil)
}

// printDeclaration is declare -p, whose output a later script may source.
func (s *Shell) printDeclaration(name string) Status {
	v := s.lookup(name)
	if v == nil || v.attributes != (attributes{}) || len(v.items) != 1 || v.items[0].maybe ||
		!isPrintable(v.items[0].value.String()) {
		s.printUnknown("the declaration of $" + name)
		return Unknown
	}
	value, start := v.items[0].value, "declare -- "
	for _, special := range []string{`\`, `"`, "$", "`"} {
		value = value.ReplaceAll(special, `\`+special)
	}
	if v.exported {
		start = "declare -x "
	}
	s.print(text.Concat(text.Plain(start+name+`="`), value, text.Plain("\"\n")))
	return Success
}

// declare handles one name, and reports whether bash would.
func (s *Shell) declare(d declaration, a assignment) bool {
	scoped := d.variant != "export" && d.variant != "readonly"
	reference := scoped && d.has("n")
	s.mayOutlast(a.name, d.has("grx") || !scoped, d.has("g"))
	switch v := s.vars.get(a.name); {
	case scoped && d.has("g") && v != nil && v.level > 0:
		s.quirky("declare -g of a local variable's name", bash51)
		defer s.revealGlobal(a.name)()
	case scoped && !d.has("g") && len(s.frames) > 0 && (v == nil || v.level < len(s.frames) || v.maybeLocal):
		if v != nil && v.readonly && v.level == 0 {
			return false
		}
		s.checkWritable(a.name)
		s.makeLocal(a.name)
	}
	if !reference {
		a.name = s.referent(a.name).name
	}
	v := s.vars.get(a.name).clone()
	if v.readonly && !a.naked || d.has("A") && v.array && !v.assoc || d.has("a") && v.assoc {
		return false
	}
	if s.vars.get(a.name) == nil && (a.naked || a.appends) {
		if it, ok := s.ambient(a.name, s.m.innermost); ok {
			v.items = []item{it}
		}
	}
	d.apply(v)
	if reference && !a.naked {
		v.items = scalar(a.value.value)
	}
	s.store(a.name, v)
	if v.array && !a.list && !a.naked && strings.HasPrefix(a.value.value.String(), "(") {
		s.assignQuotedList(a)
	} else if !a.naked && !reference && !s.assign(a) {
		return false
	}
	if d.variant == "readonly" || d.has("r") {
		v = s.vars.get(a.name).clone()
		v.readonly = true
		s.vars.set(a.name, v)
	}
	return true
}

// mayOutlast notes that a variable which is set for one command is declared in a way that may make it last.
func (s *Shell) mayOutlast(name string, lasts, global bool) {
	if v := s.vars.get(name).clone(); v.temporary && lasts {
		v.temporary, v.blurred = false, global
		s.vars.set(name, v)
	}
}

// apply gives v the attributes that change how it takes a value.
func (d *declaration) apply(v *variable) {
	keep := func(attribute *bool, letter string) {
		*attribute = (*attribute || d.has(letter)) && !strings.Contains(d.off, letter)
	}
	if d.variant == "export" {
		v.exported = !d.has("n")
		return
	}
	v.lower, v.upper = v.lower && !d.has("u"), v.upper && !d.has("l")
	keep(&v.exported, "x")
	keep(&v.integer, "i")
	keep(&v.lower, "l")
	keep(&v.upper, "u")
	keep(&v.nameref, "n")
	v.array, v.assoc = v.array || d.has("aA"), v.assoc || d.has("A")
	v.blurred = v.blurred || v.lower && v.upper
}

func (s *Shell) makeLocal(name string) {
	outer, level := s.vars.get(name), len(s.frames)
	v := &variable{exported: outer != nil && outer.exported, scope: scope{level: level, outer: outer}}
	if outer != nil && (outer.temporary || outer.level == level) { // It may keep the value.
		v.items = []item{{key: "0", value: s.m.fresh(text.Hole(s.m.innermost, "$"+name)), maybe: true}}
	}
	if outer != nil && outer.level == level {
		s.leaveLocal(name)
		v.outer = s.vars.get(name)
	}
	put(&s.frames[level-1].locals, name, true)
	s.vars.set(name, v)
}

// revealGlobal takes the local variables of a name out of the way, until the result is called.
func (s *Shell) revealGlobal(name string) (restore func()) {
	var locals []*variable
	v := s.vars.get(name)
	for ; v != nil && v.level > 0; v = v.outer {
		local := v.clone()
		local.temporary, local.blurred = false, v.blurred || v.temporary // Its end must not take the global one back.
		locals = append(locals, local)
	}
	s.vars.set(name, v)
	s.mayOutlast(name, true, true)
	return func() {
		outer := s.vars.get(name)
		for _, local := range slices.Backward(locals) {
			local.outer, outer = outer, local
		}
		s.vars.set(name, outer)
	}
}

// assignQuotedList is declare -a name='(…)', which bash reads once more.
func (s *Shell) assignQuotedList(a assignment) {
	sc, assign := s.m.parseAssignment(a.name, a.value.value)
	if assign == nil {
		s.stopFollowing("this list of an array is not modelled")
		return
	}
	defer override(&s.script, sc)()
	list := s.expandAssignment(assign)
	list.appends = a.appends
	s.assign(list)
}
