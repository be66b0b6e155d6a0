package shell

import (
	"errors"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/itchyny/gojq"

	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
)

// values are the outputs of a filter. With an error, they are those that came before it. None is ever changed.
type values = []*value.Value

var nowhere text.Origin

func jqString(s string) *value.Value   { return value.NewString(text.Plain(s)) }
func jqBool(b bool) *value.Value       { return value.NewBool(nowhere, b) }
func jqList(items values) *value.Value { return value.NewList(nowhere, items...) }
func jqNull() *value.Value             { return value.NewNull(nowhere) }

func jqError(why string) error { return errors.New("its filter fails: " + why) }

func one(v *value.Value, err error) (values, error) {
	if err != nil {
		return nil, err
	}
	return values{v}, nil
}

// truth is what jq makes of a value in a condition.
func truth(v *value.Value) Answer {
	if v.Opaque() {
		return Maybe
	}
	return answer(v.IsSet() && (v.Kind() != value.Bool || v.IsTrue()))
}

const jqKeywords = "and as break catch def elif else end foreach if import include label module or reduce then try __loc__"

// isPortable reports whether every version of jq compiles a filter. It also looks at the parts that never run.
func isPortable(node any) bool {
	switch node := node.(type) {
	case *gojq.FuncDef, *gojq.Import, *gojq.ConstObject, *gojq.Label, *gojq.Foreach:
		return false
	case *gojq.Func:
		isVariable := strings.HasPrefix(node.Name, "$") && node.Name != "$ENV"
		if !isVariable && !slices.Contains(jqFunctions, node.Name+"/"+strconv.Itoa(len(node.Args))) {
			return false
		}
	case *gojq.If:
		if node.Else == nil {
			return false
		}
	case *gojq.ObjectKeyVal:
		if !isObjectValue(node.Val) || node.Val != nil && strings.HasPrefix(node.Key, "$") ||
			node.Val == nil && text.OneOf(node.Key, jqKeywords) {
			return false
		}
	}
	for _, field := range reflect.ValueOf(node).Elem().Fields() {
		if field.Kind() == reflect.Pointer && !field.IsNil() && !isPortable(field.Interface()) {
			return false
		}
		for i := 0; field.Kind() == reflect.Slice && field.Type().Elem().Kind() == reflect.Pointer && i < field.Len(); i++ {
			if !isPortable(field.Index(i).Interface()) {
				return false
			}
		}
	}
	return true
}

// isObjectValue reports whether a filter may follow a key without parentheses, before jq 1.8.
func isObjectValue(q *gojq.Query) bool {
	switch {
	case q == nil:
		return true
	case q.Term != nil:
		return q.Term.If == nil && q.Term.Try == nil && q.Term.Reduce == nil
	}
	return q.Op == gojq.OpPipe && q.Patterns == nil && isObjectValue(q.Left) && isObjectValue(q.Right)
}

// forEach gathers what do makes of each item, up to the first error.
func forEach[T, R any](m *Machine, items []T, after error, do func(T) ([]R, error)) (all []R, err error) {
	for _, item := range items {
		more, err := do(item)
		if all = append(all, more...); len(all) > maxFields || !m.spend(itemCost*(1+len(more))) {
			return nil, errUnfollowed
		} else if err != nil {
			return all, err
		}
	}
	return all, after
}

// each gives each output of a filter to do.
func (f *filter) each(q *gojq.Query, in *value.Value, scope *jqScope, do func(*value.Value) (values, error)) (values, error) {
	outputs, err := f.eval(q, in, scope)
	return forEach(f.s.m, outputs, err, do)
}

// single is for where versions differ on a filter that has no output, or several.
func (f *filter) single(q *gojq.Query, in *value.Value, scope *jqScope) (*value.Value, error) {
	outputs, err := f.eval(q, in, scope)
	if err != nil && len(outputs) == 0 {
		return nil, err
	} else if err != nil || len(outputs) != 1 {
		return nil, errUnfollowed
	}
	return outputs[0], nil
}

// branch gives the truth of each output of a filter to do.
func (f *filter) branch(q *gojq.Query, in *value.Value, scope *jqScope, do func(bool) (values, error)) (values, error) {
	return f.each(q, in, scope, func(v *value.Value) (values, error) {
		if truth(v) == Maybe {
			return nil, errUnfollowed
		}
		return do(truth(v) == Yes)
	})
}

// jqSize adds about the bytes of v to total, and stops soon after that passes the limit. Values share their parts, so a
// short filter can make one that is huge.
func jqSize(v *value.Value, total, depth int) int {
	const overhead = 16
	total += overhead + depth + len(v.Str())
	for _, item := range members(v) {
		if total <= maxJQValue {
			total = jqSize(item, total, depth+1)
		}
	}
	return total
}

const maxJQValue = 1 << 20

func (f *filter) eval(q *gojq.Query, in *value.Value, scope *jqScope) (values, error) {
	if !f.s.m.spend(itemCost) || !f.s.m.enter() {
		return nil, errUnfollowed
	}
	defer f.s.m.leave()
	outputs, err := f.operation(q, in, scope)
	for _, v := range outputs {
		if v != in && q.Op != gojq.OpPipe && q.Op != gojq.OpComma {
			if size := jqSize(v, 0, 0); !f.s.m.spend(size) || size > maxJQValue {
				return nil, errUnfollowed
			}
		}
	}
	return outputs, err
}

func (f *filter) operation(q *gojq.Query, in *value.Value, scope *jqScope) (values, error) {
	if q.Term != nil {
		return f.term(q.Term, in, scope)
	}
	switch q.Op {
	case gojq.OpPipe:
		return f.each(q.Left, in, scope, func(v *value.Value) (values, error) {
			if q.Patterns == nil {
				return f.eval(q.Right, v, scope)
			} else if q.Left.Term == nil || q.Patterns[0].Name == "" {
				return nil, errUnfollowed
			}
			return f.eval(q.Right, in, &jqScope{q.Patterns[0].Name, v, scope})
		})
	case gojq.OpComma:
		return forEach(f.s.m, []*gojq.Query{q.Left, q.Right}, nil, func(side *gojq.Query) (values, error) {
			return f.eval(side, in, scope)
		})
	case gojq.OpAnd, gojq.OpOr:
		return f.branch(q.Left, in, scope, func(left bool) (values, error) {
			if left == (q.Op == gojq.OpOr) {
				return values{jqBool(left)}, nil
			}
			return f.branch(q.Right, in, scope, func(right bool) (values, error) { return values{jqBool(right)}, nil })
		})
	case gojq.OpAlt:
		left, err := f.eval(q.Left, in, scope)
		if err != nil || slices.ContainsFunc(left, (*value.Value).Opaque) {
			return nil, errUnfollowed
		}
		if left = slices.DeleteFunc(slices.Clone(left), func(v *value.Value) bool { return truth(v) == No }); len(left) > 0 {
			return left, nil
		}
		return f.eval(q.Right, in, scope)
	default:
		if q.Op == gojq.OpAssign || q.Op == gojq.OpModify || updates[q.Op] != 0 {
			return f.assign(q, in, scope)
		}
		return f.each(q.Right, in, scope, func(right *value.Value) (values, error) {
			return f.each(q.Left, in, scope, func(left *value.Value) (values, error) { return one(binary(q.Op, left, right)) })
		})
	}
}

// withoutSuffix splits the last .a, [] or ? off a term. A ? takes the suffix before it along, since it covers only that.
func withoutSuffix(t *gojq.Term) (rest *gojq.Term, last *gojq.Suffix, optional bool) {
	shorter, n := *t, len(t.SuffixList)
	if n > 0 && t.SuffixList[n-1].Optional {
		n, optional = n-1, true
	}
	if n == 0 && t.Type == gojq.TermTypeIndex {
		return &gojq.Term{Type: gojq.TermTypeIdentity}, &gojq.Suffix{Index: t.Index}, optional
	}
	if shorter.SuffixList = t.SuffixList[:max(0, n-1)]; n > 0 {
		last = t.SuffixList[n-1]
	}
	return &shorter, last, optional
}

func (f *filter) term(t *gojq.Term, in *value.Value, scope *jqScope) (values, error) {
	rest, last, optional := withoutSuffix(t)
	switch {
	case last != nil:
		return f.each(&gojq.Query{Term: rest}, in, scope, func(v *value.Value) (values, error) {
			found, err := f.step(last, optional, located{value: v}, in, scope)
			return pluck(found, func(l located) *value.Value { return l.value }), err
		})
	case optional:
		return nil, errUnfollowed
	}
	switch t.Type {
	case gojq.TermTypeIdentity:
		return values{in}, nil
	case gojq.TermTypeNull:
		return values{jqNull()}, nil
	case gojq.TermTypeTrue, gojq.TermTypeFalse:
		return values{jqBool(t.Type == gojq.TermTypeTrue)}, nil
	case gojq.TermTypeNumber:
		stream, err := value.ParseJSON(text.Plain(t.Number))
		if err != nil {
			return nil, errUnfollowed
		}
		return values{stream.First()}, nil
	case gojq.TermTypeString:
		return one(f.text(t.Str, in, scope))
	case gojq.TermTypeQuery:
		return f.eval(t.Query, in, scope)
	case gojq.TermTypeFunc:
		return f.call(t.Func, in, scope)
	case gojq.TermTypeObject:
		return f.object(t.Object.KeyVals, value.NewMap(nowhere), in, scope)
	case gojq.TermTypeIf:
		return f.conditional(t.If, in, scope)
	default:
		return one(f.rarerTerm(t, in, scope))
	}
}

func (f *filter) rarerTerm(t *gojq.Term, in *value.Value, scope *jqScope) (*value.Value, error) {
	switch {
	case t.Array != nil && t.Array.Query == nil:
		return jqList(nil), nil
	case t.Array != nil:
		items, err := f.eval(t.Array.Query, in, scope)
		return jqList(items), err
	case t.Unary != nil && t.Unary.Op == gojq.OpSub && t.Unary.Term.Type == gojq.TermTypeNumber && t.Unary.Term.SuffixList == nil:
		stream, err := value.ParseJSON(text.Plain("-" + t.Unary.Term.Number))
		if err == nil {
			return stream.First(), nil
		}
	case t.Format == "@json" && t.Str == nil:
		return f.toJSON(in)
	}
	return nil, errUnfollowed
}

func (f *filter) conditional(c *gojq.If, in *value.Value, scope *jqScope) (values, error) {
	return f.branch(c.Cond, in, scope, func(holds bool) (values, error) {
		switch {
		case holds:
			return f.eval(c.Then, in, scope)
		case len(c.Elif) > 0:
			return f.conditional(&gojq.If{Cond: c.Elif[0].Cond, Then: c.Elif[0].Then, Elif: c.Elif[1:], Else: c.Else}, in, scope)
		}
		return f.eval(c.Else, in, scope)
	})
}

// text is a string, with what \(…) puts into it.
func (f *filter) text(s *gojq.String, in *value.Value, scope *jqScope) (*value.Value, error) {
	var all strings.Builder
	all.WriteString(s.Str)
	for _, part := range s.Queries {
		v, err := f.single(part, in, scope)
		if err == nil {
			v, err = f.toString(v)
		}
		if err != nil {
			return nil, err
		} else if all.WriteString(v.Str()); all.Len() > maxJQValue {
			return nil, errUnfollowed
		}
	}
	return jqString(all.String()), nil
}

func (f *filter) object(pairs []*gojq.ObjectKeyVal, start, in *value.Value, scope *jqScope) (values, error) {
	if len(pairs) == 0 {
		return values{start}, nil
	}
	pair := pairs[0]
	key, err := jqString(strings.TrimPrefix(pair.Key, "$")), error(nil)
	if pair.KeyString != nil {
		key, err = f.text(pair.KeyString, in, scope)
	} else if pair.KeyQuery != nil {
		key, err = f.single(pair.KeyQuery, in, scope)
	}
	if err != nil || key.Kind() != value.String {
		return nil, errUnfollowed
	}
	var fields values
	switch {
	case pair.Val != nil:
		fields, err = f.eval(pair.Val, in, scope)
	case strings.HasPrefix(pair.Key, "$"):
		fields, err = f.call(&gojq.Func{Name: pair.Key}, in, scope)
	default:
		fields, err = one(member(in, key))
	}
	return forEach(f.s.m, fields, err, func(field *value.Value) (values, error) {
		f.s.m.spend(itemCost * start.Len())
		return f.object(pairs[1:], shallow(start).Put(key.Str(), field), in, scope)
	})
}
