package inplace

import (
	"slices"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/nodeboot/nodeboot/internal/text"
)

// alternativesTo gives all results of the outermost expression that chooses the one at an offset. A choice between whole
// objects does not count, since their other attributes are no alternatives to it.
func (f *hclFile) alternativesTo(offset int) []hclsyntax.Expression {
	it := f.itemAround(offset)
	if it == nil {
		return nil
	}
	isChosen := func(result hclsyntax.Expression) bool { return holds(result, offset) && start(result) >= it.from }
	for _, n := range f.nodes {
		e, isExpression := n.(hclsyntax.Expression)
		if !isExpression || !holds(n, offset) {
			continue
		}
		if all := results(e); len(all) > 1 && slices.ContainsFunc(all, isChosen) {
			return all
		}
	}
	return nil
}

// results lists the parts of an expression whose value may be that of the whole.
func results(e hclsyntax.Expression) []hclsyntax.Expression {
	switch e := e.(type) {
	case nil:
		return nil
	case *hclsyntax.ParenthesesExpr:
		return results(e.Expression)
	case *hclsyntax.ConditionalExpr:
		return resultsOf(e.TrueResult, e.FalseResult)
	case *hclsyntax.IndexExpr:
		return members(e.Collection)
	case *hclsyntax.FunctionCallExpr:
		if text.OneOf(e.Name, "try coalesce") {
			return resultsOf(e.Args...)
		}
		if text.OneOf(e.Name, "lookup element") && len(e.Args) >= 2 {
			return append(members(e.Args[0]), resultsOf(e.Args[2:]...)...)
		}
	}
	return []hclsyntax.Expression{e}
}

func resultsOf(expressions ...hclsyntax.Expression) (all []hclsyntax.Expression) {
	for _, e := range expressions {
		all = append(all, results(e)...)
	}
	return all
}

// members lists the results of each member of a collection that is written out. Any other stands for its members.
func members(collection hclsyntax.Expression) (all []hclsyntax.Expression) {
	switch c := collection.(type) {
	case *hclsyntax.TupleConsExpr:
		return resultsOf(c.Exprs...)
	case *hclsyntax.ObjectConsExpr:
		for _, it := range c.Items {
			all = append(all, results(it.ValueExpr)...)
		}
		return all
	}
	return []hclsyntax.Expression{collection}
}
