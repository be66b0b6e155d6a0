package shell

import (
	"regexp"
	resyntax "regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/internal/text"
)

// dialect says how a tool reads a regular expression.
type dialect struct {
	extended, fold bool
	escapes        bool // \n, \t and \r are control characters, as in sed
}

// posixRegexp compiles a basic or extended regular expression as GNU reads it. It is nil for one with holes, and for
// any that Go might read otherwise: back-references, stray backslashes, and repetitions of nothing or of each other.
func (m *Machine) posixRegexp(expr string, d dialect) *matcher {
	if text.HasHole(expr) || len(expr) > maxPattern || !utf8.ValidString(expr) || d.fold && !isASCII(expr) {
		return nil
	}
	t := translator{dialect: d, rest: expr, last: atStart}
	if t.out.WriteString("(?s)"); d.fold {
		t.out.WriteString("(?i)")
	}
	for t.rest != "" {
		if !t.next() {
			return nil
		}
	}
	return m.compile(t.out.String())
}

// token is the kind of the last part of an expression.
type token uint8

const (
	atStart token = iota // of the expression, a group or an alternative
	afterAnchor
	afterAtom
	afterRepeat
)

// translator rewrites a POSIX expression as Go's.
type translator struct {
	dialect
	rest string
	out  strings.Builder
	last token
}

func (t *translator) emit(s string, kind token) bool {
	t.out.WriteString(s)
	t.last = kind
	return true
}

var (
	interval       = lazyregexp.New(`^(\d{1,3}(?:,\d{0,3})?)(\\?)\}`)
	startsWithWord = lazyregexp.New(`^\w(?:$|[^*?{\\])`)
	endsWithWord   = lazyregexp.New(`(?:^|[^\\])\w$`)
)

func (t *translator) next() bool {
	escaped := t.rest[0] == '\\'
	if escaped {
		t.rest = t.rest[1:]
	}
	r, size := utf8.DecodeRuneInString(t.rest)
	c := t.rest[:size]
	t.rest = t.rest[size:]
	switch {
	case size == 0:
		return false
	case strings.ContainsAny(c, "(){|+?") && escaped != t.extended:
		return t.operator(c)
	case escaped:
		return t.escape(c)
	case c == "[":
		return t.bracket()
	case c == "*" && (t.extended || t.last > afterAnchor):
		return t.operator(c)
	case c == "*" && t.last == afterAnchor && !strings.HasSuffix(t.out.String(), "^"):
		return false
	case c == "^" && (t.extended || t.last == atStart):
		return t.last == atStart && t.emit(c, afterAnchor)
	case c == "$" && (t.extended || t.rest == "" || strings.HasPrefix(t.rest, `\)`) || strings.HasPrefix(t.rest, `\|`)):
		return t.emit(c, afterAnchor)
	case c == ".":
		return t.emit(c, afterAtom)
	}
	return t.emit(regexp.QuoteMeta(string(r)), afterAtom)
}

func (t *translator) operator(c string) bool {
	switch c {
	case "(", "|":
		return t.emit(c, atStart)
	case ")":
		return t.emit(c, afterAtom)
	case "{":
		found := interval().FindStringSubmatch(t.rest)
		if found == nil || (found[2] == "") != t.extended || found[1][0] == '0' && len(found[1]) > 1 && found[1][1] != ',' {
			return false
		}
		c, t.rest = "{"+found[1]+"}", t.rest[len(found[0]):]
	}
	return t.last == afterAtom && t.emit(c, afterRepeat)
}

func (t *translator) escape(c string) bool {
	switch {
	case c == "s":
		return t.emit("[[:space:]]", afterAtom)
	case c == "S":
		return t.emit("[^[:space:]]", afterAtom)
	case c == "w" || c == "W" || t.escapes && strings.ContainsAny(c, "ntr"):
		return t.emit(`\`+c, afterAtom)
	case c == "b", c == "<" && startsWithWord().MatchString(t.rest), c == ">" && endsWithWord().MatchString(t.out.String()):
		return t.emit(`\b`, afterAnchor)
	case strings.ContainsAny(c, `.*[]^$\/(){|+?"-=:,#@!%&~;_ `) || c == "}" && t.extended:
		return t.emit(regexp.QuoteMeta(c), afterAtom)
	}
	return false
}

// A range is followed only within digits or one case, since other ranges depend on the locale.
var bracketItem = lazyregexp.New(`(?s)^(?:\[:(?:alpha|digit|alnum|upper|lower|space|blank|punct|xdigit|print|graph|cntrl):\]|` +
	`[0-9]-[0-9]|[a-z]-[a-z]|[A-Z]-[A-Z])`)

func (t *translator) bracket() bool {
	end := bracketEnd("["+t.rest, 0) - 1
	if end < 0 {
		return false
	}
	body, negated := strings.CutPrefix(t.rest[:end], "^")
	out := "[^"[:1+len(t.rest[:end])-len(body)]
	if t.rest = t.rest[end+1:]; !isASCII(body) || !negated && len(body) > 1 && body[0] == ':' && strings.HasSuffix(body, ":") {
		return false // grep and sed refuse [:space:] outside a bracket
	}
	for at := 0; at < len(body); {
		item := bracketItem().FindString(body[at:])
		switch rest := body[at:]; {
		case item != "":
			out, at = out+item, at+len(item)
		case rest[0] == '-' && at > 0 && len(rest) > 1, len(rest) > 1 && rest[0] == '[' && strings.ContainsAny(rest[1:2], ":.="):
			return false
		case rest[0] == '\\' && t.escapes && len(rest) > 1 && strings.ContainsAny(rest[1:2], "ntr"):
			out, at = out+rest[:2], at+2
		case rest[0] == '\\' && t.escapes && len(rest) > 1 && strings.ContainsAny(rest[1:2], `afvdoxc\`):
			return false
		case rest[0] == '-':
			out, at = out+`\-`, at+1
		default:
			out, at = out+regexp.QuoteMeta(rest[:1]), at+1
		}
	}
	return t.emit(out+"]", afterAtom)
}

// bracketEnd finds the ] that closes the [ at an offset, or is -1.
func bracketEnd(expr string, at int) int {
	at++
	if strings.HasPrefix(expr[at:], "^") {
		at++
	}
	for i := at; i < len(expr); i++ {
		if expr[i] == ']' && i > at {
			return i
		}
		if strings.HasPrefix(expr[i:], "[:") {
			i += max(0, strings.Index(expr[i:min(len(expr), i+len("[:xdigit:]"))], ":]")+1)
		}
	}
	return -1
}

// portable reports whether the matches in a line are the same in every locale: whether the bytes outside ASCII are
// characters of their own or parts of one, and letters or not.
func (r *matcher) portable(s string) bool {
	if isASCII(s) {
		return true
	}
	if !utf8.ValidString(s) {
		return false
	}
	if !isASCII(r.re.String()) {
		_, literal := r.re.LiteralPrefix()
		return literal
	}
	want := r.all(s, true)
	for _, stand := range []byte{1, 'q'} {
		view := []byte(s)
		for i, b := range view {
			if b >= utf8.RuneSelf {
				view[i] = stand
			}
		}
		if !slices.EqualFunc(want, r.all(string(view), true), slices.Equal) {
			return false
		}
	}
	return true
}

// finds reports whether a known line has a match.
func (r *matcher) finds(s string) Answer {
	if !r.portable(s) {
		return Maybe
	}
	return answer(r.matches(s))
}

// shape is what is certain of every match of an expression.
type shape struct {
	longest  int    // the length of the longest literal that it holds
	anchored bool   // it starts the line
	prefix   string // and then goes on with this
	whole    bool   // and no further
	// ambiguous is set where alternatives or nested repetitions let POSIX and Go pick different groups.
	ambiguous bool
}

func (r *matcher) shape() (s shape) {
	tree, err := resyntax.Parse(r.re.String(), resyntax.Perl)
	if err != nil {
		return s
	}
	parts := []*resyntax.Regexp{tree}
	if tree.Op == resyntax.OpConcat {
		parts = tree.Sub
	}
	s.longest, s.anchored = longestLiteral(tree), parts[0].Op == resyntax.OpBeginText
	s.whole = len(parts) == 1
	if len(parts) > 1 && parts[1].Op == resyntax.OpLiteral && parts[1].Flags&resyntax.FoldCase == 0 {
		s.prefix, s.whole = string(parts[1].Rune), len(parts) == 2
	}
	s.ambiguous = repeatsGroup(tree, false)
	return s
}

func longestLiteral(re *resyntax.Regexp) int {
	lengths := append(pluck(re.Sub, longestLiteral), 0)
	switch re.Op {
	case resyntax.OpLiteral:
		return len(re.Rune)
	case resyntax.OpConcat, resyntax.OpCapture, resyntax.OpPlus:
		return slices.Max(lengths)
	case resyntax.OpAlternate:
		return slices.Min(lengths[:len(re.Sub)])
	default:
		return 0
	}
}

// repeatsGroup reports whether a group that may be empty, or that holds another, is repeated.
func repeatsGroup(re *resyntax.Regexp, repeated bool) bool {
	if repeated && re.Op == resyntax.OpCapture &&
		(re.Sub[0].MaxCap() > 0 || longestLiteral(re) == 0 && re.Sub[0].Op != resyntax.OpCharClass) {
		return true
	}
	repeated = re.Op == resyntax.OpStar || re.Op == resyntax.OpPlus || re.Op == resyntax.OpRepeat
	return slices.ContainsFunc(re.Sub, func(sub *resyntax.Regexp) bool { return repeatsGroup(sub, repeated) })
}

// settledBy reports whether the known start of a masked line decides the match, whatever its holes are.
func (s shape) settledBy(masked string) bool {
	start, _, _ := strings.Cut(masked, hidden)
	n := min(len(start), len(s.prefix))
	return s.anchored && (start[:n] != s.prefix[:n] || s.whole && n == len(s.prefix))
}
