package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/nodeboot/nodeboot/internal/text"
)

// Bashism is something that bash has and dash lacks.
type Bashism struct {
	At   text.Origin
	What string
	// Fatal is set where dash ends the script. Otherwise only the command fails.
	Fatal bool
}

// firstBashism gives nil for statements that dash accepts.
func (sc *script) firstBashism(stmts []*syntax.Stmt) (first *Bashism) {
	walk(stmts, func(n syntax.Node) {
		if what := bashism(n); what != "" && first == nil {
			first = &Bashism{At: sc.origin(n), What: what, Fatal: !text.OneOf(what, "[[ source += (( let declare typeset")}
		}
	})
	return first
}

func bashism(n syntax.Node) string {
	switch n := n.(type) {
	case *syntax.TestClause:
		return "[["
	case *syntax.ArrayExpr:
		return "arrays"
	case *syntax.FuncDecl:
		if n.RsrvWord {
			return "keyword function"
		}
	case *syntax.CStyleLoop:
		return "for (( ))"
	case *syntax.ParamExp:
		if n.Repl != nil || n.Slice != nil {
			return "${name/a/b} or ${name:1:2}"
		}
		if n.Excl || n.Exp != nil && strings.ContainsAny(n.Exp.Op.String(), "^,@") {
			return "${!name}, ${name^^} or ${name,,}"
		}
	case *syntax.Assign:
		if n.Append && n.Array == nil {
			return "+="
		}
	case *syntax.ArithmCmd:
		return "(("
	case *syntax.LetClause:
		return "let"
	case *syntax.DeclClause:
		if text.OneOf(n.Variant.Value, "declare typeset") {
			return n.Variant.Value
		}
	case *syntax.ProcSubst:
		return "process substitution"
	case *syntax.Redirect:
		if n.Op == syntax.WordHdoc {
			return "<<<"
		}
	case *syntax.CallExpr:
		switch {
		case isCallOf(n, "source") && len(n.Args) > 1:
			return "source"
		case isCallOf(n, "set") && slices.Contains(literalWords(n), "pipefail"):
			return "pipefail"
		}
	}
	return ""
}
