package shell

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"

	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/internal/text"
)

func (s *Shell) testClause(expr syntax.TestExpr) Status {
	defer override(&s.inTest, true)()
	return s.testExpr(expr).status()
}

// testExpr evaluates the inside of [[ ]].
func (s *Shell) testExpr(expr syntax.TestExpr) Answer {
	if !s.m.enter() {
		return Maybe
	}
	defer s.m.leave()
	switch expr := expr.(type) {
	case *syntax.Word:
		return nonEmpty(s.word(expr))
	case *syntax.ParenTest:
		return s.testExpr(expr.X)
	case *syntax.UnaryTest:
		if expr.Op == syntax.TsNot {
			return s.testExpr(expr.X).not()
		}
		if word, ok := expr.X.(*syntax.Word); ok {
			return s.unaryTest(expr.Op.String(), s.word(word))
		}
	case *syntax.BinaryTest:
		return s.binaryTestExpr(expr)
	}
	return Maybe
}

func (s *Shell) binaryTestExpr(expr *syntax.BinaryTest) Answer {
	op := expr.Op.String()
	if op == "&&" || op == "||" {
		left := s.testExpr(expr.X)
		if left == answer(op == "||") {
			return left
		}
		groups := s.vars.get("BASH_REMATCH")
		right := s.testExpr(expr.Y)
		if left == Maybe && groups != s.vars.get("BASH_REMATCH") {
			s.vars.set("BASH_REMATCH", nil)
		}
		if op == "&&" {
			return left.and(right)
		}
		return left.or(right)
	}
	x, okX := expr.X.(*syntax.Word)
	y, okY := expr.Y.(*syntax.Word)
	if !okX || !okY {
		return Maybe
	}
	left := s.word(x)
	switch op {
	case "=", "==":
		return s.matchWord(y, left.String(), Yes)
	case "!=":
		return s.matchWord(y, left.String(), Yes).not()
	case "=~":
		return s.matchRegexp(left, y)
	case "-eq", "-ne", "-lt", "-le", "-gt", "-ge":
		right := s.word(y)
		a, b := s.evaluate(left), s.evaluate(right)
		if a.fault != "" || b.fault != "" {
			return No
		}
		return calculate(op, a, b).truth()
	case "<", ">":
		return collate(left.String(), op, s.word(y).String())
	}
	return compare(left.String(), op, s.word(y).String())
}

// oddRegexp finds what the C library reads otherwise than sed and Go do.
var oddRegexp = lazyregexp.New(`^$|\\[^sSwWb[:punct:] ]|\\[<>'\x60]|\(\?|[*+?}][*+?{]|\{[^0-9]|(?:^|[^\\][(|])[*+?{]|\[[^\]]*\\`)

// collate compares in the order of the locale. It answers where the usual ones agree.
func collate(a, op, b string) Answer {
	if a == b || !isPlain(a+b) {
		return answer(a != b).and(Maybe)
	}
	plain := compare(a, op, b)
	for _, punctuation := range []rune{-1, ' '} { // Some pass over it, and others sort it first.
		key := func(s string) string {
			return strings.Map(func(r rune) rune {
				if unicode.IsLetter(r) || unicode.IsDigit(r) {
					return unicode.ToLower(r)
				}
				return punctuation
			}, s)
		}
		if key(a) == key(b) || compare(key(a), op, key(b)) != plain {
			return Maybe
		}
	}
	return plain
}

func (s *Shell) matchRegexp(subject text.Text, word *syntax.Word) Answer {
	expr := quotedWith(regexp.QuoteMeta, s.pieces(word))
	re := s.m.posixRegexp(expr, dialect{extended: true, fold: s.option(nocasematch) == Yes})
	if re == nil || !isPlain(subject.String()) || s.option(nocasematch) == Maybe || oddRegexp().MatchString(expr) {
		s.vars.set("BASH_REMATCH", nil)
		return Maybe
	}
	groups := &variable{attributes: attributes{array: true}}
	for _, match := range re.all(subject.String(), false) {
		for i := 0; i < len(match); i += 2 {
			group := subject.Slice(max(0, match[i]), max(0, match[i+1]))
			groups.items = append(groups.items, item{key: strconv.Itoa(i / 2), value: group})
		}
	}
	s.vars.set("BASH_REMATCH", groups)
	return answer(len(groups.items) > 0)
}

func compare(a, op, b string) Answer {
	switch {
	case op == "=" || op == "==":
		return equal(a, b)
	case op == "!=":
		return equal(a, b).not()
	case text.HasHole(a) || text.HasHole(b):
		return Maybe
	case op == "<":
		return answer(a < b)
	case op == ">":
		return answer(a > b)
	}
	return Maybe
}

func (s *Shell) unaryTest(op string, operand text.Text) Answer {
	switch op {
	case "-n":
		return nonEmpty(operand)
	case "-z":
		return nonEmpty(operand).not()
	case "-v":
		return s.isSet(operand)
	case "-t", "-o", "-R":
		return Maybe
	}
	if operand.Len() == 0 {
		return No
	}
	return s.fileTest(op, operand.String())
}

func (s *Shell) isSet(name text.Text) Answer {
	where, ok := s.placeNamed(name)
	if !ok || where.all != "" || where.element && s.m.since(bash43) != Yes {
		return Maybe
	}
	return s.present(s.resolveAt(where, name.Origin()), true)
}

func (s *Shell) fileTest(op, operand string) Answer {
	name := s.abs(operand)
	file := s.m.FS.Stat(name)
	s.m.FS.touch(file.Path, false)
	if s.waiting && file.Exists == No && file.At.IsUser() { // Another process is to make what the script has removed.
		s.forget(file.Path)
		return Maybe
	}
	asDirectory := strings.HasSuffix(operand, "/") || strings.HasSuffix(operand, "/.")
	if s.racing(name) || file.Exists == Yes && !file.Mode.IsDir() && asDirectory {
		return Maybe
	}
	if op == "-L" || op == "-h" {
		if n := s.m.FS.inode(s.m.FS.entry(name)); n.link != "" {
			return n.Exists
		}
	}
	if file.Exists != Yes || !s.m.spendOn(file.Content) {
		return file.Exists
	}
	if !file.Mode.IsDir() && s.m.FS.inode(file.Path).opened && op != "-e" { // see mayBeDir
		return Maybe
	}
	switch op {
	case "-e", "-a", "-r", "-w":
		return Yes
	case "-f":
		return answer(!file.Mode.IsDir())
	case "-d":
		return answer(file.Mode.IsDir())
	case "-s":
		return answer(file.Mode.IsDir()).or(nonEmpty(chomp(file.Content)).or(answer(file.Content.String() == "\n")))
	case "-x":
		if s.m.FS.inode(file.Path).anyMode {
			return Maybe
		}
		return answer(file.Mode&0o111 != 0).or(answer(!file.At.IsUser()).and(Maybe))
	}
	return Maybe
}

// test is the builtin, and [.
func (s *Shell) test(c *Call) Status {
	args := c.Args
	if c.Name == "[" {
		if len(args) == 0 || args[len(args)-1].String() != "]" {
			return misuse
		}
		args = args[:len(args)-1]
	}
	result, ok := s.testArgs(args)
	switch {
	case ok && result == No && len(args) == 3 && slices.ContainsFunc(args, Arg.many):
		return s.fails() // It is false, or has a wrong number of arguments.
	case slices.ContainsFunc(args, Arg.many), s.option(dash) == Yes && slices.Contains(c.Strings(), "=="):
		return Unknown
	case ok:
		return result.status()
	case len(args) > 4 || slices.ContainsFunc(args, func(a Arg) bool { return !a.Known() }):
		return Unknown
	}
	return misuse
}

var comparisons = []string{"=", "==", "!=", "<", ">", "-eq", "-ne", "-lt", "-le", "-gt", "-ge", "-nt", "-ot", "-ef"}

func (s *Shell) testArgs(args []Arg) (result Answer, ok bool) {
	if !s.m.spend(len(args)) || !s.m.enter() {
		return Maybe, true
	}
	defer s.m.leave()
	switch n := len(args); {
	case n == 0:
		return No, true
	case n == 1:
		return nonEmpty(args[0].Text), true
	case n == 3 && slices.Contains(comparisons, args[1].String()):
		a, op, b := args[0].String(), args[1].String(), args[2].String()
		if op[0] != '-' || slices.Contains([]string{"-nt", "-ot", "-ef"}, op) {
			return compare(a, op, b), true
		}
		x, errX := strconv.ParseInt(strings.TrimSpace(a), 10, 64)
		y, errY := strconv.ParseInt(strings.TrimSpace(b), 10, 64)
		return calculate(op, known(x), known(y)).truth(), errX == nil && errY == nil
	case n == 2 && isUnary(args[0].String()):
		return s.unaryTest(args[0].String(), args[1].Text), true
	case n == 3 && text.OneOf(args[1].String(), "-a -o"):
	case n <= 4 && args[0].String() == "!":
		result, ok = s.testArgs(args[1:])
		return result.not(), ok
	}
	return s.testList(args)
}

func isUnary(word string) bool {
	return len(word) == 2 && word[0] == '-' && strings.IndexByte("abcdefghknoprstuvwxzGLNORS", word[1]) >= 0
}

// testList handles -o, -a, ! and parentheses.
func (s *Shell) testList(args []Arg) (result Answer, ok bool) {
	for _, op := range []string{"-o", "-a"} {
		depth := 0
		for i, arg := range args {
			switch word := arg.String(); {
			case word == "(":
				depth++
			case word == ")":
				depth--
			case word == op && depth == 0 && i > 0 && i < len(args)-1:
				before := args[i-1].String()
				if len(args) > 3 && (isUnary(before) || before == "!" || slices.Contains(comparisons, before)) {
					return Maybe, true // It may be an operand.
				}
				left, okLeft := s.testArgs(args[:i])
				right, okRight := s.testArgs(args[i+1:])
				if op == "-o" {
					return left.or(right), okLeft && okRight
				}
				return left.and(right), okLeft && okRight
			}
		}
	}
	if args[0].String() == "!" {
		result, ok = s.testArgs(args[1:])
		return result.not(), ok
	}
	if len(args) > 2 && args[0].String() == "(" && args[len(args)-1].String() == ")" {
		return s.testArgs(args[1 : len(args)-1])
	}
	return Maybe, false
}
