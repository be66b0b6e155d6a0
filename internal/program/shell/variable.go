package shell

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/nodeboot/nodeboot/internal/text"
)

// variable is never changed once stored. Nil is one that was never mentioned.
type variable struct {
	items []item // a scalar has one, with key "0"; none if it is unset
	attributes
	exported bool
	scope
}

type attributes struct {
	array, assoc, readonly, integer, lower, upper, nameref bool
	// blurred is set where it changes in ways that are not followed, so that no value of it is known.
	blurred       bool
	maybeReadonly bool
}

func (a attributes) converts() bool { return a.integer || a.lower || a.upper }

// scope says which function a variable is local to.
type scope struct {
	level      int       // 0 for a global one
	outer      *variable // what it hides
	maybeLocal bool      // only some branches made it local
	temporary  bool      // it is set for one command
}

type item struct {
	key   string
	value text.Text
	unset []string
	loose bool // it stands for any number of elements
	maybe bool // it may not be set
}

func (it item) doubtful() bool { return it.loose || it.maybe }

func scalar(value text.Text) []item { return []item{{key: "0", value: value}} }

func (v *variable) find(key string) int {
	if v == nil {
		return -1
	}
	if n, err := strconv.Atoi(key); err == nil && n >= 0 && n < len(v.items) && v.items[n].key == key {
		return n
	}
	return slices.IndexFunc(v.items, func(it item) bool { return it.key == key })
}

func (v *variable) clone() *variable {
	if v == nil {
		return &variable{}
	}
	clone := *v
	return &clone
}

// shifting returns where the items start whose keys are not known.
func (v *variable) shifting() int {
	if i := slices.IndexFunc(v.items, func(it item) bool { return it.loose || text.HasHole(it.key) }); i >= 0 {
		return i
	}
	return len(v.items)
}

// Get returns a variable's value, and whether it is set.
func (s *Shell) Get(name string) (text.Text, bool) {
	v := s.visible(s.referent(name).name)
	if i := v.find("0"); i >= 0 {
		return v.items[i].value, true
	}
	return text.Text{}, false
}

// Set assigns to a variable.
func (s *Shell) Set(name string, value text.Text) { s.setNamed(text.Plain(name), value) }

// setNamed assigns to what a builtin's argument names, and reports whether bash would.
func (s *Shell) setNamed(name, value text.Text) bool {
	to, ok := s.placeNamed(name)
	if !name.Known() && !ok {
		s.tainted = true
		return true
	}
	return ok && s.setItem(to.name, item{key: to.key, value: value})
}

// env returns the exported variables.
func (s *Shell) env() map[string]text.Text {
	s.m.spend(len(s.vars.now) * itemCost / 8)
	env := map[string]text.Text{}
	for name, v := range s.vars.now {
		for v != nil && len(v.items) == 0 && v.exported && v.outer != nil { // A local one with no value hides nothing here.
			v = v.outer
		}
		if v != nil && v.exported && !v.array && len(v.items) > 0 {
			env[name] = v.items[0].value
			if v.blurred {
				env[name] = text.Hole(v.items[0].value.Origin(), "$"+name)
			}
		}
	}
	return env
}

// variables returns the names of those that are set, sorted.
func (s *Shell) variables() []string {
	s.m.spend(len(s.vars.now) * itemCost)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.vars.now)), func(name string) bool {
		return s.vars.get(name) == nil || len(s.vars.get(name).items) == 0
	})
}

// place is a variable, or one element of it.
type place struct {
	name, key string
	all       string // "@" or "*" for every element
	element   bool   // it has a subscript
}

// referent follows the references that declare -n makes. A name that is not known is a hole.
func (s *Shell) referent(name string) place {
	const mostReferences = 8
	for range mostReferences {
		v := s.vars.get(name)
		if v == nil || !v.nameref || len(v.items) == 0 {
			return place{name: name, key: "0"}
		}
		s.lookup(name)
		target := v.items[0].value
		if name = target.String(); !syntax.ValidName(name) && s.m.enter() {
			p, ok := s.placeNamed(target)
			if s.m.leave(); ok {
				return p
			}
			break
		}
		if !target.Known() {
			return place{name: name, key: "0"}
		}
	}
	s.stopFollowing("a reference to a variable leads nowhere, or to itself")
	return place{name: name, key: "0"}
}

// placeOf evaluates a name and a subscript, which may be nil.
func (s *Shell) placeOf(name string, subscript syntax.ArithmExpr) place {
	p := s.referent(name)
	if word, ok := subscript.(*syntax.Word); ok && (word.Lit() == "@" || word.Lit() == "*") {
		p.all = word.Lit()
	} else if subscript != nil {
		p.key, p.element = s.key(s.vars.get(p.name), s.spelled(subscript)), true
	}
	return p
}

// placeNamed reads "name" or "name[subscript]" from text.
func (s *Shell) placeNamed(t text.Text) (place, bool) {
	name, subscript, indexed := t.Cut("[")
	if !syntax.ValidName(name.String()) || !name.Known() || indexed && !strings.HasSuffix(subscript.String(), "]") {
		return place{}, false
	}
	p := s.referent(name.String())
	if !indexed {
		return p, true
	}
	switch subscript = subscript.Slice(0, subscript.Len()-1); subscript.String() {
	case "":
		return p, false
	case "@", "*":
		p.all = subscript.String()
	default:
		p.key, p.element = s.key(s.vars.get(p.name), s.expandAgain(subscript)), true
	}
	return p, true
}

// expandAgain expands a subscript that was quoted.
func (s *Shell) expandAgain(t text.Text) text.Text {
	if !strings.ContainsAny(t.String(), "$`\"'\\") {
		return t
	}
	if sc, assign := s.m.parseAssignment("x", t); assign != nil {
		defer override(&s.script, sc)()
		return s.word(assign.Value)
	}
	return s.m.fresh(text.Hole(t.Origin(), t.String()))
}

// key evaluates a subscript of v.
func (s *Shell) key(v *variable, subscript text.Text) string {
	if v != nil && v.assoc {
		return subscript.String()
	}
	n := s.checked(s.evaluate(subscript), subscript)
	if n.value < 0 && v != nil && len(v.items) > 0 {
		n.value += int64(index(v.items[len(v.items)-1].key)) + 1
		n.known = v.shifting() == len(v.items) && !v.items[len(v.items)-1].maybe
	}
	return s.m.fresh(n.text(subscript)).String()
}

const readOnly = "the variable is read-only"

// converted is a value as the attributes of v leave it.
func (s *Shell) converted(v *variable, value text.Text) text.Text {
	switch {
	case v.nameref:
	case v.integer:
		if n := s.checked(s.evaluate(value), value); n.known {
			return n.text(value)
		}
		return alike(value, "number")
	case v.lower:
		return changeCase(value, strings.ToLower, "lower case")
	case v.upper:
		return changeCase(value, strings.ToUpper, "upper case")
	}
	return value
}

// setItem reports whether the variable takes the value.
func (s *Shell) setItem(name string, it item) bool {
	v := s.vars.get(name).clone()
	switch {
	case v.readonly || v.level == 0 && text.OneOf(name, "UID EUID PPID SHELLOPTS BASHOPTS BASH_VERSINFO"):
		return false
	case text.HasHole(name):
		s.stopFollowing("it sets a variable whose name is not known")
	case text.OneOf(name, "POSIXLY_CORRECT BASH_COMPAT FUNCNEST BASH_ARGV0"):
		s.stopFollowing("$" + name + " changes bash in ways that are not modelled")
	case v.assoc && it.key == "" || !v.assoc && strings.HasPrefix(it.key, "-"):
		s.refuse(text.At(it.value.Origin(), name+"["+it.key+"]"), "it has no such subscript")
	}
	if it.value = s.converted(v, it.value); !s.live() {
		return true
	}
	s.m.spend(itemCost * len(v.items) / 2)
	v.items = slices.Clone(v.items)
	s.putItem(v, it)
	v.array = v.array || it.key != "0"
	s.store(name, v)
	return true
}

// putItem changes v, which must own its items.
func (s *Shell) putItem(v *variable, it item) {
	unknownKey, i := text.HasHole(it.key), v.find(it.key)
	if unknownKey || !v.assoc && v.shifting() < len(v.items) && (i < 0 || i >= v.shifting()) {
		s.m.startMerge()
		for k, other := range v.items { // It may take the place of any of them.
			if k != i && (unknownKey && (!v.assoc || equal(other.key, it.key) != No) || !unknownKey && k >= v.shifting()) {
				v.items[k].value = s.m.mergeText(other.value, it.value)
			}
		}
		it.loose = true
	}
	switch {
	case i >= 0 && !it.loose:
		v.items[i] = it
	case it.loose:
		it.value = s.m.either(it.value, text.Text{})
		v.items = append(v.items, it)
	case v.assoc:
		v.items = append(v.items, it)
	default:
		at, _ := slices.BinarySearchFunc(v.items, it, func(a, b item) int { return index(a.key) - index(b.key) })
		v.items = slices.Insert(v.items, at, it)
	}
}

func index(key string) int {
	n, _ := strconv.Atoi(key)
	return n
}

func (s *Shell) checkWritable(name string) {
	if v := s.vars.get(name); v != nil && v.maybeReadonly {
		s.stopFollowing("it depends on a branch whether $" + name + " is read-only")
	}
}

func (s *Shell) store(name string, v *variable) {
	s.checkWritable(name)
	v.exported = v.exported || len(v.items) > 0 && s.option(allexport) != No
	s.vars.set(name, v)
	if v.level == 0 {
		s.statement.note(&s.statement.VariablesSet, name)
	}
}

func (s *Shell) lookup(name string) *variable {
	v := s.visible(name)
	if v == nil || v.level == 0 {
		s.statement.note(&s.statement.VariablesRead, name)
	}
	return v
}

// visible is a variable as an expansion sees it.
func (s *Shell) visible(name string) *variable {
	v := s.vars.get(name)
	ticks := v != nil && len(v.items) > 0 && name != "BASH_REMATCH" && slices.Contains(volatileVariables, name)
	if v == nil || !v.blurred && !ticks {
		return v
	}
	v = v.clone()
	v.items = []item{{key: "0", value: s.m.fresh(text.Hole(s.m.innermost, "$"+name)), maybe: !ticks, loose: v.array}}
	return v
}

// leaveLocal ends a variable if it is local to the innermost function.
func (s *Shell) leaveLocal(name string) {
	v := s.vars.get(name)
	if v == nil || v.level < len(s.frames) {
		return
	}
	outer := v.outer
	if v.maybeLocal {
		v = v.clone()
		v.scope = outer.clone().scope
		s.m.startMerge()
		outer = s.mergeVariables(name, outer, v)
	}
	s.vars.set(name, outer)
}

// ambientVariables may be set by bash or the system before a script starts.
var ambientVariables = strings.Fields(`PATH HOME USER LOGNAME SHELL SHLVL TERM LANG HOSTNAME HOSTTYPE MACHTYPE OSTYPE OLDPWD
	PPID RANDOM SRANDOM SECONDS LINENO FUNCNAME PIPESTATUS SHELLOPTS EPOCHSECONDS EPOCHREALTIME GROUPS PS4 OPTARG OPTERR _
	INVOCATION_ID JOURNAL_STREAM DIRSTACK HISTCMD COMP_WORDBREAKS PWD UID EUID OPTIND BASH`)

// ambient gives a variable that the script has not set.
func (s *Shell) ambient(name string, at text.Origin) (item, bool) {
	it := item{key: "0", value: text.Hole(at, "$"+name), maybe: true}
	switch {
	case name == "HOME" && s.noHome && s.nounset && !s.tainted:
		return item{}, false
	case name == "PWD":
		it = item{key: "0", value: text.At(at, s.cwd)}
	case name == "UID" || name == "EUID":
		it = item{key: "0", value: text.At(at, "0")}
	case name == "OPTIND":
		it = item{key: "0", value: text.At(at, "1")}
	case slices.Contains(volatileVariables, name), text.OneOf(name, "FUNCNAME BASH_SUBSHELL BASH_COMMAND BASH_LINENO"):
		it.value = s.m.fresh(it.value)
	case !slices.Contains(ambientVariables, name) && !s.tainted && !strings.HasPrefix(name, "BASH") && !text.HasHole(name):
		return item{}, false
	}
	return it, true
}
