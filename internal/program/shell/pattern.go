package shell

import (
	"regexp"
	resyntax "regexp/syntax"
	"strings"

	"mvdan.cc/sh/v3/pattern"
	"mvdan.cc/sh/v3/syntax"

	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/internal/text"
)

// hidden is a byte that no shell word can hold.
const hidden = "\x00"

// mask hides the spelling of holes from patterns and separators, and keeps every offset.
func mask(s string) string {
	var b strings.Builder
	for {
		before, _, after, found := text.CutHole(s)
		if !found && b.Len() == 0 {
			return s
		}
		b.WriteString(before)
		if !found {
			return b.String()
		}
		b.WriteString(strings.Repeat(hidden, len(s)-len(before)-len(after)))
		s = after
	}
}

// optionalSeparators may go with a hole that comes to nothing.
const optionalSeparators = " ,\n"

// blur is mask, which also hides the separators that may not be there.
func blur(s string) string {
	masked := mask(s)
	if masked == s {
		return s
	}
	blurred := []byte(masked)
	for i, c := range blurred {
		if strings.IndexByte(optionalSeparators, c) >= 0 && strings.Contains(masked[max(0, i-1):min(len(masked), i+2)], hidden) {
			blurred[i] = 0
		}
	}
	return string(blurred)
}

// cutsHole reports whether an offset of a masked string lies inside a hole.
func cutsHole(masked string, at int) bool {
	return at > 0 && at < len(masked) && masked[at-1] == 0 && masked[at] == 0
}

func patternOf(pieces []piece) string {
	return quotedWith(quoteGlob.Replace, pieces)
}

var quoteGlob = strings.NewReplacer(
	`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "(", `\(`, ")", `\)`, "|", `\|`, "!", `\!`, "^", `\^`, "-", `\-`)

// quotedWith joins pieces to a pattern, in which those that were quoted match only themselves.
func quotedWith(quote func(string) string, pieces []piece) string {
	var b strings.Builder
	for _, p := range pieces {
		if p.boundary {
			b.WriteByte(' ')
		}
		if p.quoted {
			b.WriteString(quote(p.String()))
		} else {
			b.WriteString(p.String())
		}
	}
	return b.String()
}

func (s *Shell) pattern(word *syntax.Word) string { return patternOf(s.pieces(word)) }

func isGlob(pat string) bool {
	return pattern.HasMeta(pat, 0) && (strings.ContainsAny(pat, "*?") || strings.Contains(pat, "]"))
}

// matcher is a regular expression whose searches are charged to the budget.
type matcher struct {
	m    *Machine
	re   *regexp.Regexp
	size int
}

// compile returns nil for an expression that Go cannot take.
func (m *Machine) compile(expr string) *matcher {
	if known, ok := m.matchers[expr]; ok || len(expr) > maxPattern {
		return known
	}
	put(&m.matchers, expr, nil)
	tree, err := resyntax.Parse(expr, resyntax.Perl)
	if err != nil {
		return nil
	}
	size := expressionSize(tree)
	if size > maxPattern || !m.spend(itemCost*(16+4*size)) {
		return nil
	}
	re, err := regexp.Compile(expr)
	if err != nil {
		return nil
	}
	re.Longest()
	m.matchers[expr] = &matcher{m, re, size}
	return m.matchers[expr]
}

func expressionSize(re *resyntax.Regexp) int {
	size := 1
	for _, sub := range re.Sub {
		size += expressionSize(sub)
	}
	return size * max(1, re.Min, re.Max)
}

func (r *matcher) afford(s string) bool { return r.m.spend((len(s) + 8) * r.size) }

func (r *matcher) matches(s string) bool { return r.afford(s) && r.re.MatchString(s) }

// all returns the matches and their groups, or just the first.
func (r *matcher) all(s string, every bool) [][]int {
	limit := 1
	if every {
		// Each search may run to the end of the text.
		limit = max(1, min(maxFields, (maxWork-r.m.work)/((len(s)+8)*r.size)))
	}
	if !r.afford(s) {
		return nil
	}
	found := r.re.FindAllStringSubmatchIndex(s, limit)
	if r.m.spend(len(found) * (itemCost + len(s)*r.size/8)); every && len(found) == limit {
		r.m.giveUp("a pattern matches too often to follow")
	}
	return found
}

// isPattern is isGlob, with the operators of extglob if those may be on.
func (s *Shell) isPattern(pat string) bool {
	return isGlob(pat) || s.option(extglob) != No && extendedOperator().MatchString(pat)
}

var (
	extendedOperator = lazyregexp.New(`[?*+@!]\(`)
	// oddPattern finds what the library and bash read differently, and ranges whose meaning depends on the locale.
	oddPattern = lazyregexp.New(`\[[!^]\]|\[[=.].[=.]\]|\[[^\]]*(?:[a-z]-[A-Z]|[A-Z]-[a-z]|[0-9]-[A-Za-z]|\\-[^\]])|` +
		`(?:^|[^\\])(?:\\\\)*\\$`)
)

// globMatcher compiles a shell pattern between two pieces of regular expression. It is nil for one that is not modelled.
func (s *Shell) globMatcher(before, pat, after string, extended, fold Answer) *matcher {
	if len(pat) > maxPattern || text.HasHole(pat) || !s.m.spend(8*len(pat)) || oddPattern().MatchString(pat) {
		return nil
	}
	caseIsOpen := fold == Maybe || fold == Yes && strings.Contains(pat, "[:")
	if caseIsOpen || extended == Maybe && extendedOperator().MatchString(pat) {
		return nil
	}
	mode, flags := pattern.Mode(0), "(?s)"
	if extended == Yes {
		mode = pattern.ExtendedOperators
	}
	if fold == Yes {
		flags = "(?si)"
	}
	expr, err := pattern.Regexp(pat, mode)
	if err != nil {
		return nil
	}
	return s.m.compile(flags + before + "(?:" + expr + ")" + after)
}

// equal compares two strings that may have holes.
func equal(a, b string) Answer {
	if a == b || !text.HasHole(a) && !text.HasHole(b) {
		return answer(a == b)
	}
	return mayOverlap(blur(a), blur(b))
}

// mayOverlap is No if two masked strings surely differ, by their known starts and ends.
func mayOverlap(a, b string) Answer {
	for i := 0; i < max(len(a), len(b)) && (i >= len(a) || a[i] != 0) && (i >= len(b) || b[i] != 0); i++ {
		if i >= len(a) || i >= len(b) || a[i] != b[i] {
			return No
		}
	}
	for i, j := len(a)-1, len(b)-1; i >= 0 && j >= 0 && a[i] != 0 && b[j] != 0; i, j = i-1, j-1 {
		if a[i] != b[j] {
			return No
		}
	}
	return Maybe
}

// matchWord is the matching of case and [[ ]].
func (s *Shell) matchWord(word *syntax.Word, subject string, extended Answer) Answer {
	return s.match(s.pattern(word), subject, extended, s.option(nocasematch))
}

func (s *Shell) match(pat, subject string, extended, fold Answer) Answer {
	if !s.m.spend(len(subject) + len(pat)) {
		return Maybe
	}
	if !isGlob(pat) && !strings.Contains(pat, "(") && fold == No {
		return equal(unescape(text.Plain(pat), "").String(), subject)
	}
	re := s.globMatcher("^", pat, "$", extended, fold)
	switch {
	case re == nil:
		return Maybe
	case isPlain(subject):
		return answer(re.matches(subject))
	case strings.ContainsAny(pat, `?[(\`) || fold != No:
		return Maybe
	case re.matches(blur(subject)):
		return Yes
	case !text.HasHole(subject):
		return No
	}
	return mayOverlap(strings.ReplaceAll(pat, "*", hidden), blur(subject))
}
