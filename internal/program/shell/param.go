package shell

import (
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/internal/text"
)

// maxUnset is how many unset variables one word remembers.
const maxUnset = 16

// parameter is what the name and subscript of an expansion stand for.
type parameter struct {
	place
	items []item // none if it is unset
}

func (s *Shell) resolve(name string, subscript syntax.ArithmExpr, at text.Origin) parameter {
	if name == "BASH_SOURCE" && s.returns == len(s.frames) { // No file is being sourced.
		if word, ok := subscript.(*syntax.Word); subscript == nil || ok && word.Lit() == "0" {
			name = "0"
		}
	}
	if syntax.ValidName(name) {
		return s.resolveAt(s.placeOf(name, subscript), at)
	}
	p := parameter{place: place{name: name}}
	switch n, err := strconv.Atoi(name); {
	case name == "@" || name == "*":
		s.m.spend(itemCost * len(s.params))
		p.all, p.items = name, pluck(s.params, func(a Arg) item { return item{value: a.Text, loose: a.Loose, unset: a.Unset} })
	case name == "#" && !slices.ContainsFunc(s.params, Arg.many):
		p.items = scalar(itoa(at, len(s.params)))
	case name == "?" && s.status >= 0 && (!s.vague || s.status == Success):
		p.items = scalar(itoa(at, int(s.status)))
	case name == "0" && s.name != "":
		p.items = scalar(text.At(at, s.name))
	case name == "0" || name == "$":
		p.items = scalar(text.Hole(at, "$"+name))
	case name == "!" && s.lastJob.Len() > 0:
		p.items = scalar(s.lastJob)
	case name == "!" && !s.tainted:
	case err != nil || n < 1 || slices.ContainsFunc(s.params[:min(n-1, len(s.params))], Arg.many):
		p.items = []item{{value: s.m.fresh(text.Hole(at, "$"+name)), maybe: true}}
	case n <= len(s.params):
		arg := s.params[n-1]
		p.items = []item{firstOf(item{value: arg.Text, unset: arg.Unset, loose: arg.many()})}
	}
	return p
}

// firstOf is the first of the elements that an item stands for.
func firstOf(it item) item {
	if !it.loose {
		return it
	}
	it.loose, it.maybe = false, true
	if str := it.value.String(); !text.IsHole(str) {
		start := max(0, strings.IndexAny(mask(str), hidden+"*?["))
		it.value = text.Concat(it.value.Slice(0, start), alike(it.value.From(start), "first word"))
	}
	return it
}

func (s *Shell) resolveAt(where place, at text.Origin) parameter {
	p, v := parameter{place: where}, s.lookup(where.name)
	unknown := func(what string) parameter {
		p.items = []item{{key: "0", value: s.m.fresh(text.Hole(at, what)), loose: p.all != "", maybe: true}}
		return p
	}
	if v == nil {
		it, ok := s.ambient(p.name, at)
		if ok && (p.all != "" || p.key != "0") {
			return unknown("${" + p.name + "[…]}")
		} else if ok {
			p.items = []item{it}
		}
		return p
	}
	if s.m.spend(len(v.items)); p.all != "" {
		ordered := true
		if p.items = v.items; v.assoc {
			p.items, ordered = s.m.hashOrder(v.items)
		}
		if !ordered {
			return unknown("${" + p.name + "[@]}")
		}
		return p
	}
	i, shifting := v.find(p.key), v.shifting()
	switch {
	case i >= 0 && (v.assoc || i <= shifting) && !text.HasHole(p.key):
		p.items = []item{firstOf(v.items[i])}
	case len(v.items) > 0 && text.HasHole(p.key), shifting < len(v.items), !v.assoc && strings.HasPrefix(p.key, "-"):
		return unknown("${" + p.name + "[" + p.key + "]}")
	}
	return p
}

func anyLoose(args []Arg) bool { return slices.ContainsFunc(args, func(a Arg) bool { return a.Loose }) }

func (s *Shell) badSubstitution(source text.Text) {
	// The parser also refuses some rare forms that bash knows; a template's have a dot, a space or a brace early on.
	rest := strings.TrimLeft(source.String()[min(2, source.Len()):], nameBytes)
	if source.Known() && rest != "" && strings.ContainsAny(rest[:1], ". {(}$") {
		s.report(Event{Kind: BadSubstitution, At: source.OriginAt(0), Name: source.String()})
		if s.errexit {
			s.exit(ErrExit, Failure, source.OriginAt(0), source.String())
		}
		s.abandon(source.OriginAt(0), source.String())
	}
}

func (s *Shell) param(out []piece, exp *syntax.ParamExp, in quoting) []piece {
	source, quoted := s.script.span(exp), in != bare
	at := source.OriginAt(0)
	if s.script.bad[s.script.offset(exp.Pos())] || exp.Param == nil {
		s.badSubstitution(source)
		return append(out, piece{Text: text.Hole(at, source.String()), quoted: quoted, expanded: true})
	}
	p := s.resolve(exp.Param.Value, exp.Index, at)
	if exp.Excl {
		p = s.indirect(p, exp, source)
	}
	defaulted := exp.Exp != nil && strings.Trim(exp.Exp.Op.String(), ":-=?+") == ""
	if defaulted {
		if pieces, done := s.conditional(&p, exp, in, at); done {
			return append(out, pieces...)
		}
	}
	if len(p.items) == 0 {
		s.noteMissing(p, exp, at)
	}
	items := s.transform(p, exp, source, in)
	if len(items) == 0 && (p.all == "" || p.all == "*") {
		items = scalar(text.At(at, ""))
	}
	s.emptyList = s.emptyList || len(items) == 0
	if p.all != "" && !quoted && len(items) > 1 && s.ifs().Len() == 0 && s.m.since(bash51) != Yes { // They may be joined.
		items = []item{{value: s.unknownPart(exp), loose: true}}
	}
	if p.all == "*" && quoted {
		items = scalar(s.joinItems(items, in))
	}
	star := answer(p.all == "*")
	if exp.Exp != nil || exp.Slice != nil || exp.Repl != nil || exp.Excl || s.m.since(bash51) != Yes && !quoted {
		star = Maybe // Bash has no one rule for these.
	}
	for i, it := range items {
		s.unset = append(s.unset, it.unset[:min(len(it.unset), max(0, maxUnset-len(s.unset)))]...)
		out = append(out, piece{
			Text: it.value, quoted: quoted, expanded: true, boundary: i > 0, star: star, loose: it.doubtful() && p.all != "",
		})
	}
	s.m.spend(itemCost * len(items))
	return out
}

// noteMissing handles the expansion of what is not set.
func (s *Shell) noteMissing(p parameter, exp *syntax.ParamExp, at text.Origin) {
	v := s.vars.get(p.name)
	switch {
	case p.all == "" && exp.Length && p.element && v != nil:
	case p.all == "" && (v == nil || s.nounset):
		s.unbound(p.name, at, s.nounset)
	case p.name == p.all || !s.nounset || exp.Excl:
	case exp.Length && (v == nil || !v.array):
		s.refuse(s.script.span(exp), "set -u is on, and the array is not set")
	case !exp.Length && s.m.since(bash44) == No: // Before 4.4 an empty array is unset.
		s.unbound(p.name+"["+p.all+"]", at, true)
	}
}

// joinItems is "$*".
func (s *Shell) joinItems(items []item, in quoting) text.Text {
	separator, out := s.separator(), output{m: s.m}
	if in == inHeredoc && separator.String() != " " {
		separator = alike(separator, "in a here-document") // It depends on the version of bash.
	}
	// Beside what may be nothing, only the usual separators are understood to go with it.
	staysBehind := strings.Trim(separator.String(), optionalSeparators) != ""
	for i, it := range items {
		if i > 0 && (!staysBehind || !it.doubtful() && !items[i-1].doubtful()) {
			out.add(separator)
		}
		if it.doubtful() && (it.value.Known() || separator.String() != " " && !text.IsHole(it.value.String())) {
			it.value = alike(it.value, "joined")
		}
		out.add(it.value)
	}
	return out.text()
}

const nameBytes = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

func (s *Shell) unbound(name string, at text.Origin, fatal bool) {
	if fatal && s.forked && (!s.errexit || s.around.Tested()) {
		s.refuseNumber(text.At(at, "$"+name), "it is not set")
		return
	}
	if fatal || syntax.ValidName(name) {
		s.report(Event{Kind: UnsetVariable, At: at, Name: name, Fatal: fatal})
		if len(s.unset) < maxUnset {
			s.unset = append(s.unset, name)
		}
	}
	if fatal && s.live() {
		s.vague = true // It is 1, 2 or 127, by how the shell was started.
		s.exit(Unbound, Failure, at, name)
	}
}

// indirect handles ${!name}, ${!array[@]} and ${!prefix@}.
func (s *Shell) indirect(p parameter, exp *syntax.ParamExp, source text.Text) parameter {
	at, v := source.OriginAt(0), s.vars.get(exp.Param.Value)
	unknown := []item{{value: s.m.fresh(text.Hole(at, source.String())), loose: true, maybe: true}}
	plain := exp.Exp == nil && exp.Slice == nil && exp.Repl == nil
	switch {
	case exp.Names != 0:
		p.all, p.items = exp.Names.String(), nil
		starts := func(name string) bool { return strings.HasPrefix(name, exp.Param.Value) }
		for _, name := range s.variables() {
			if starts(name) {
				p.items = append(p.items, item{value: text.At(at, name)})
			}
			if starts(name) && slices.ContainsFunc(s.vars.get(name).items, item.doubtful) {
				return parameter{p.place, unknown}
			}
		}
		if s.tainted || slices.ContainsFunc(ambientVariables, starts) || strings.HasPrefix(exp.Param.Value, "BASH") {
			p.items = unknown
		}
	case p.all != "" && plain && p.name != p.all:
		p.items = pluck(p.items, func(it item) item { return item{value: text.At(at, it.key), loose: it.doubtful()} })
		if i := slices.IndexFunc(p.items, item.doubtful); i >= 0 {
			p.items = append(p.items[:i], unknown...)
		}
	case v != nil && v.nameref && plain && exp.Index == nil && len(v.items) > 0:
		p.items = v.items
	case p.all != "" || len(p.items) == 0 || v != nil && v.nameref || !p.items[0].value.Known():
		p.items = unknown
	default:
		return s.resolveNamed(p.items[0].value, unknown)
	}
	return p
}

func (s *Shell) resolveNamed(name text.Text, unknown []item) parameter {
	if str := name.String(); str != "" && strings.Trim(str, "0123456789") == "" || text.OneOf(str, "@ * # ?") {
		return s.resolve(str, nil, name.Origin())
	}
	if where, ok := s.placeNamed(name); ok {
		return s.resolveAt(where, name.Origin())
	}
	if s.m.since(bash44) == Yes {
		s.refuse(name, "it is not the name of a variable")
	}
	return parameter{items: unknown}
}

// present reports whether a parameter is set, or also not empty.
func (s *Shell) present(p parameter, orEmpty bool) Answer {
	switch {
	case len(p.items) == 0:
		return No
	case len(p.items) > 1 && p.all == "*" && !orEmpty:
		return nonEmpty(s.joinItems(p.items, inQuotes)).or(Maybe)
	case len(p.items) == 1 && !orEmpty:
		return nonEmpty(p.items[0].value).and(answer(!p.items[0].doubtful()).or(Maybe))
	}
	return answer(!slices.ContainsFunc(p.items, item.doubtful) ||
		!p.items[0].doubtful() && (orEmpty || nonEmpty(p.items[0].value) == Yes)).or(Maybe)
}

// conditional handles the operators - = ? +, with and without a colon. Unless it is done, p is the result.
func (s *Shell) conditional(p *parameter, exp *syntax.ParamExp, in quoting, at text.Origin) (pieces []piece, done bool) {
	op, colon := strings.CutPrefix(exp.Exp.Op.String(), ":")
	present, quoted := s.present(*p, !colon), in != bare
	word := func() []piece { return s.operand(exp.Exp.Word, in, at) }
	if op == "=" && (exp.Excl || s.vars.get(p.name).clone().converts()) {
		s.quirky("this ${name:=value}", bash52)
	}
	switch {
	case p.all != "" && present == No && (len(p.items) > 0 || op == "+" && p.all == "*" && quoted) && s.m.since(bash52) != Yes:
		return []piece{{Text: s.unknownPart(exp), quoted: quoted, expanded: true, loose: true}}, true
	case op == "+" && present == No:
		return []piece{{Text: text.At(at, ""), quoted: quoted && (p.all != "@" || len(p.items) > 0), expanded: true}}, true
	case op == "+" && present == Maybe:
		s.m.startMerge()
		pieces = word()
		unknown := piece{Text: s.m.mergeText(s.joined(pieces), text.Text{}), quoted: quoted, expanded: true}
		if unknown.Len() == 0 {
			unknown.Text = s.m.merged(at, "", "an empty word or none")
		}
		unknown.loose = slices.ContainsFunc(pieces, func(p piece) bool { return p.loose || p.boundary })
		return []piece{unknown}, true
	case op == "+", op == "-" && present == No:
		return word(), true
	case present == Yes || op == "?" && present == Maybe:
	case present == Maybe:
		s.mayDefault(p, op == "=")
	case op == "?":
		s.unbound(p.name, at, true)
	case p.all != "" || !syntax.ValidName(p.name) || !s.setItem(p.name, item{key: p.key, value: s.joined(word())}):
		s.refuse(s.script.span(exp), "that cannot be assigned to")
	default:
		*p = s.resolveAt(p.place, at)
	}
	return nil, false
}

// mayDefault is for an unknown value, which is as unknown as it would be with its default.
func (s *Shell) mayDefault(p *parameter, assigns bool) {
	p.items = pluck(p.items, func(it item) item {
		if it.maybe = false; it.value.Known() || !text.OnlyMetadata(it.value.String()) {
			it.value = s.m.fresh(alike(it.value, "or its default"))
		}
		return it
	})
	if assigns && p.all == "" && syntax.ValidName(p.name) {
		s.setItem(p.name, item{key: p.key, value: p.items[0].value})
	}
}

// operand expands the word after an operator such as :-.
func (s *Shell) operand(word *syntax.Word, in quoting, at text.Origin) []piece {
	pieces := []piece{{Text: text.At(at, ""), quoted: in != bare}}
	if word != nil {
		pieces = append(pieces, s.tildes(s.parts(word.Parts, in), false)...)
		// Within quotes, what a backslash and inner quotes do depends on the version of bash.
		if source := s.script.span(word).String(); in != bare && oddInQuotes().MatchString(source) ||
			in == inHeredoc && strings.Contains(source, `\"`) && s.m.since(bash51) != Yes {
			pieces = []piece{{Text: s.unknownPart(word), quoted: true}}
		}
	}
	for i := range pieces {
		pieces[i].expanded = true
	}
	return pieces
}

var oddInQuotes = lazyregexp.New(`\\}|(?:^|[^\\])"[^"]*\\[^"$\\]`)

func nonEmpty(t text.Text) Answer {
	if t.Len() > 0 && strings.Trim(blur(t.String()), hidden) == "" {
		return Maybe
	}
	return answer(t.Len() > 0)
}
