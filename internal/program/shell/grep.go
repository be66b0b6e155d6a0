package shell

import (
	"regexp"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/text"
)

const grepUsage = `e,regexp= E,extended-regexp F,fixed-strings G,basic-regexp i,ignore-case v,invert-match q,quiet,silent
	s,no-messages o,only-matching c,count w,word-regexp x,line-regexp h,no-filename a,text n,line-number m,max-count=`

// grepRun is one pass over an input.
type grepRun struct {
	c  *Call
	o  Options
	re *matcher

	found Answer
	count int
	exact bool // the count is known
	out   output
}

func (s *Shell) grep(c *Call) Status {
	o, exact := exactOptions(c.Args, grepUsage)
	exprs, files := o.Values("e"), o.Operands
	if len(exprs) == 0 && len(files) > 0 {
		exprs, files = []string{files[0].String()}, files[1:]
	}
	most, limited := natural(o.ValueOr("999999999", "m"))
	plainOptions := exact && limited && most > 0 && (!o.Has("o") || !o.Has("v", "w", "n"))
	if !plainOptions || len(exprs) == 0 || len(files) > 1 {
		return s.unmodelled(c)
	}
	g := grepRun{c: c, o: o, found: No, exact: true, out: output{m: s.m}}
	g.re = s.grepMatcher(c, o, strings.Split(strings.Join(exprs, "\n"), "\n"))
	input, status := s.input(c, files)
	if len(files) == 0 && o.Has("q", "m") {
		s.readSome(c, input)
	}
	// What grep prints of a binary file depends on its version and the locale.
	isBinary := strings.Contains(input.String(), "\x00")
	countsUnknown := o.Has("n", "m") && !input.Known()
	mayPrintNoCount := o.Has("c") && (status.Failed() || o.Has("v") && slices.Contains(exprs, ""))
	if g.re == nil || isBinary || countsUnknown || mayPrintNoCount {
		if !o.Has("q") {
			s.unknownOf(c, input)
		}
		return Unknown
	}
	if status.Failed() {
		return misuse
	}
	for i, l := range s.lines(input) {
		if g.count < most {
			g.line(i+1, chomp(l))
		}
	}
	switch {
	case o.Has("q"):
	case !g.exact && o.Has("c", "m"):
		s.unknownOf(c, input)
	case o.Has("c"):
		c.Print(line(itoa(c.At, g.count)))
	default:
		c.Print(g.out.text())
	}
	return g.found.status()
}

func (g *grepRun) line(number int, l text.Text) {
	picked := g.finds(l)
	if g.o.Has("v") {
		picked = picked.not()
	}
	g.found = g.found.or(picked)
	switch {
	case picked == No:
	case !l.Known() || picked == Maybe:
		// Of several lines in a hole, only some may be picked.
		if g.exact = false; picked == Maybe || g.o.Has("o") {
			l = g.c.derived(l)
		}
		g.out.add(line(l))
	case g.o.Has("o"):
		g.count++
		for _, match := range g.re.all(l.String(), true) {
			if match[1] > match[0] {
				g.out.add(line(l.Slice(match[0], match[1])))
			}
		}
	case g.o.Has("n"):
		g.count++
		g.out.add(itoa(l.Origin(), number), text.Plain(":"), line(l))
	default:
		g.count++
		g.out.add(line(l))
	}
}

// finds is Yes for a line with holes only if a known part has a match that no text beside it can undo.
func (g *grepRun) finds(l text.Text) Answer {
	if l.Known() {
		return g.re.finds(l.String())
	}
	masked := mask(l.String())
	if g.re.shape().settledBy(masked) && !opaque(l) && isOneLine(l) {
		return g.re.finds(masked)
	}
	const edge = 1 // which \b looks at
	for _, match := range g.re.all(masked, true) {
		around := masked[match[0]:match[1]]
		if strings.Contains(g.re.re.String(), `\b`) {
			around = masked[max(0, match[0]-edge):min(len(masked), match[1]+edge)]
		}
		if !opaque(l) && !strings.Contains(around, hidden) && g.re.portable(masked) {
			return Yes
		}
	}
	return Maybe
}

// isOneLine reports whether the holes of a line are known to hold no line break.
func isOneLine(l text.Text) bool { return text.OnlyMetadata(l.String()) }

// grepMatcher joins the patterns to one expression.
func (s *Shell) grepMatcher(c *Call, o Options, exprs []string) *matcher {
	fixed, extended := c.Name == "fgrep" || o.Has("F"), c.Name == "egrep" || o.Has("E")
	if fixed && extended || o.Has("G") && (fixed || extended) {
		return nil
	}
	matchers := pluck(exprs, func(expr string) *matcher {
		if fixed {
			expr = regexp.QuoteMeta(expr)
		}
		return s.m.posixRegexp(expr, dialect{extended: extended || fixed, fold: o.Has("i")})
	})
	if slices.Contains(matchers, nil) {
		return nil
	}
	expr := strings.Join(pluck(matchers, func(re *matcher) string { return "(?:" + re.re.String() + ")" }), "|")
	switch {
	case o.Has("x"):
		expr = "^(?:" + expr + ")$"
	case o.Has("w") && slices.ContainsFunc(matchers, func(re *matcher) bool { return re.matches("") }):
		return nil
	case o.Has("w"):
		expr = `(?:^|\W)(?:` + expr + `)(?:\W|$)`
	}
	return s.m.compile(expr)
}
