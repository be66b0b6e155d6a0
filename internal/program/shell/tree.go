package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/internal/text"
)

// walk visits the nodes of statements, as deep as the shell would follow them.
func walk(stmts []*syntax.Stmt, visit func(syntax.Node)) {
	depth := 0
	for _, stmt := range stmts {
		syntax.Walk(stmt, func(n syntax.Node) bool {
			switch {
			case n == nil:
				depth--
			case depth > 4*maxDepth:
				return false
			default:
				visit(n)
				depth++
			}
			return true
		})
	}
}

// Literal is the value of a word that needs no expansion, however it is quoted. For any other word it is "".
func Literal(word *syntax.Word) string {
	if value, whole := literalStart(word.Parts); whole {
		return value
	}
	return ""
}

// literalStart is the text before the first expansion, without its quotes.
func literalStart(parts []syntax.WordPart) (value string, whole bool) {
	var b strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			b.WriteString(part.Value)
		case *syntax.SglQuoted:
			b.WriteString(part.Value)
		case *syntax.DblQuoted:
			inner, whole := literalStart(part.Parts)
			if b.WriteString(inner); !whole {
				return b.String(), false
			}
		default:
			return b.String(), false
		}
	}
	return b.String(), true
}

func startsWith(word *syntax.Word, prefix string) bool {
	start, _ := literalStart(word.Parts)
	return strings.HasPrefix(start, prefix)
}

// literalWords gives the Literal of each word of a simple command, and nothing for any other node.
func literalWords(n syntax.Node) []string {
	if call, ok := n.(*syntax.CallExpr); ok {
		return pluck(call.Args, Literal)
	}
	return nil
}

// isCallOf reports whether a node is a simple command with one of the names.
func isCallOf(n syntax.Node, names ...string) bool {
	call, ok := n.(*syntax.CallExpr)
	return ok && len(call.Args) > 0 && slices.Contains(names, Literal(call.Args[0]))
}

// findFirstExit gives the offset of the first exit or return, or the length of a script that has none.
func (sc *script) findFirstExit() int {
	first := sc.source.Len()
	walk(sc.stmts, func(n syntax.Node) {
		if isCallOf(n, "exit", "return") {
			first = min(first, sc.offset(n.Pos()))
		}
	})
	return first
}

var namePattern = lazyregexp.New(`\w+`)

// usage is what a script does with a variable, in the branches that do not run too.
type usage struct {
	assigned bool
	// tested is set where the script allows for its being empty.
	tested bool
	// mentions counts its name in all words, since a quoted one may be code for later.
	mentions int
	expanded bool
}

func (sc *script) usageOf(name string) usage {
	if sc.usages == nil {
		sc.usages = map[string]usage{}
		walk(sc.stmts, sc.noteUsage)
	}
	return sc.usages[name]
}

func (sc *script) noteUsage(n syntax.Node) {
	update := func(name string, with usage) {
		u := sc.usages[name]
		sc.usages[name] = usage{
			u.assigned || with.assigned, u.tested || with.tested, u.mentions + with.mentions, u.expanded || with.expanded,
		}
	}
	mention := func(value string) {
		for _, at := range namePattern().FindAllStringIndex(value, -1) {
			before, after := strings.TrimSuffix(value[:at[0]], "{"), value[at[1]:]
			update(value[at[0]:at[1]], usage{
				mentions: 1, assigned: strings.HasPrefix(after, "="), expanded: strings.HasSuffix(before, "$"),
			})
		}
	}
	switch n := n.(type) {
	case *syntax.Lit:
		mention(n.Value)
	case *syntax.SglQuoted:
		mention(n.Value)
	case *syntax.Assign:
		if n.Name != nil {
			update(n.Name.Value, usage{assigned: !n.Naked})
		}
	case *syntax.ParamExp:
		if n.Param != nil {
			hasDefault := n.Exp != nil && (n.Exp.Op == syntax.DefaultUnset || n.Exp.Op == syntax.DefaultUnsetOrNull)
			update(n.Param.Value, usage{expanded: true, tested: hasDefault})
		}
	case *syntax.UnaryTest:
		if word, ok := n.X.(*syntax.Word); ok && (n.Op == syntax.TsEmpStr || n.Op == syntax.TsNempStr) {
			update(variableOf(word), usage{tested: true})
		}
	case *syntax.CallExpr:
		for i := 1; i < len(n.Args); i++ {
			if op := Literal(n.Args[i-1]); op == "-n" || op == "-z" {
				update(variableOf(n.Args[i]), usage{tested: true})
			}
		}
	}
}

// firstPart is the start of a word, inside any double quotes.
func firstPart(word *syntax.Word) syntax.WordPart {
	if quoted, ok := word.Parts[0].(*syntax.DblQuoted); ok && len(quoted.Parts) > 0 {
		return quoted.Parts[0]
	}
	return word.Parts[0]
}

// variableOf names the variable that a word starts with, if any.
func variableOf(word *syntax.Word) string {
	if exp, ok := firstPart(word).(*syntax.ParamExp); ok && exp.Param != nil {
		return exp.Param.Value
	}
	return ""
}

// HasWhileLoop reports whether a script has a while or an until loop, for a caller that must not follow a daemon.
func (m *Machine) HasWhileLoop(script string) (found bool) {
	walk(m.parse(text.Plain(script)).stmts, func(n syntax.Node) {
		_, isLoop := n.(*syntax.WhileClause)
		found = found || isLoop
	})
	return found
}

// Mentions reports whether any of the words is in a text, outside comment lines. It is for names in text that is not
// followed; what a script does is in its calls and their Structure.
func Mentions(s string, words ...string) bool {
	for line := range strings.Lines(s) {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' && !strings.Contains(line, `\n`) {
			continue
		}
		if text.Mentions(line, words...) {
			return true
		}
	}
	return false
}

// VariableUse reports whether statements export a variable, and whether they expand it outside an assignment to itself.
func VariableUse(stmts []*syntax.Stmt, name string) (exported, expanded bool) {
	var own *syntax.Assign
	assigns := func(a *syntax.Assign) bool { return a.Name != nil && a.Name.Value == name }
	walk(stmts, func(n syntax.Node) {
		switch n := n.(type) {
		case *syntax.DeclClause:
			exported = exported || n.Variant.Value == "export" && slices.ContainsFunc(n.Args, assigns)
		case *syntax.Assign:
			if assigns(n) {
				own = n
			}
		case *syntax.ParamExp:
			outside := own == nil || n.Pos().After(own.End())
			expanded = expanded || outside && n.Param != nil && n.Param.Value == name
		}
	})
	return exported, expanded
}

// hasQuotes reports whether an operand of an expression is in double quotes.
func hasQuotes(expr syntax.ArithmExpr) (found bool) {
	if expr == nil {
		return false
	}
	syntax.Walk(expr, func(n syntax.Node) bool {
		word, isWord := n.(*syntax.Word)
		if isWord && len(word.Parts) > 0 {
			_, quoted := word.Parts[0].(*syntax.DblQuoted)
			found = found || quoted
		}
		return !isWord
	})
	return found
}
