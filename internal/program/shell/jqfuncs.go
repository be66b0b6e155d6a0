package shell

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/itchyny/gojq"

	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
)

var jqFunctions = strings.Fields(`add/0 all/0 any/0 ascii_downcase/0 ascii_upcase/0 contains/1 del/1 empty/0 endswith/1 env/0
	first/0 first/1 floor/0 from_entries/0 fromjson/0 has/1 join/1 keys/0 last/0 length/0 ltrimstr/1 map/1
	map_values/1 max/0 min/0 not/0 reverse/0 rtrimstr/1 select/1 sort/0 split/1 startswith/1 test/1 to_entries/0 tojson/0
	tonumber/0 tostring/0 type/0 unique/0 with_entries/1`)

var jqTypes = [...]string{
	value.Null: "null", value.Bool: "boolean", value.Int: "number", value.Float: "number", value.String: "string",
	value.List: "array", value.Map: "object",
}

// call runs the functions that take filters.
func (f *filter) call(fn *gojq.Func, in *value.Value, scope *jqScope) (values, error) {
	for s := scope; s != nil; s = s.outer {
		if s.name == fn.Name {
			return values{s.value}, nil
		}
	}
	everyMember := &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeIdentity, SuffixList: []*gojq.Suffix{{Iter: true}}}}
	switch {
	case fn.Name == "empty":
		return nil, nil
	case len(fn.Args) == 0:
		return one(f.plainFunction(fn.Name, in))
	}
	switch arg := fn.Args[0]; fn.Name {
	case "select":
		return f.branch(arg, in, scope, func(holds bool) (values, error) {
			if holds {
				return values{in}, nil
			}
			return nil, nil
		})
	case "map":
		items, err := f.eval(&gojq.Query{Left: everyMember, Op: gojq.OpPipe, Right: arg}, in, scope)
		return one(jqList(items), err)
	case "map_values":
		return f.eval(&gojq.Query{Left: everyMember, Op: gojq.OpModify, Right: arg}, in, scope)
	case "with_entries":
		if in.Kind() != value.Map {
			return nil, errUnfollowed
		}
		entries, err := f.eval(&gojq.Query{Left: everyMember, Op: gojq.OpPipe, Right: arg}, toEntries(in), scope)
		if err != nil {
			return nil, err
		}
		return one(fromEntries(entries))
	case "del":
		return one(f.del(arg, in, scope))
	case "first":
		outputs, err := f.eval(arg, in, scope)
		if err != nil || len(outputs) == 0 {
			return nil, errUnfollowed
		}
		return outputs[:1], nil
	default:
		return f.each(arg, in, scope, func(v *value.Value) (values, error) { return one(f.withValue(fn.Name, in, v)) })
	}
}

func (f *filter) toJSON(v *value.Value) (*value.Value, error) {
	w := jsonWriter{output: output{m: f.s.m}}
	if w.value(v, 0); w.unsure || !v.Known() {
		return nil, errUnfollowed
	}
	return jqString(w.text().String()), nil
}

func (f *filter) toString(v *value.Value) (*value.Value, error) {
	if v.Kind() == value.String {
		return v, nil
	}
	return f.toJSON(v)
}

// environment is env. A variable that it lacks may still be one that the system sets.
func (f *filter) environment() *value.Value {
	fields := value.NewMap(nowhere)
	for name, content := range f.s.env() {
		fields.Put(name, value.NewString(content))
		f.holes = f.holes || !content.Known()
	}
	others := text.Hole(nowhere, "other variables")
	return value.SortKeys(fields).Put(others.String(), value.NewString(others))
}

// plainFunction is one without arguments. On a value of the wrong kind, what they do depends on the version.
func (f *filter) plainFunction(name string, v *value.Value) (*value.Value, error) {
	switch {
	case name == "env":
		return f.environment(), nil
	case name == "tonumber" && (v.Opaque() || jqTypes[v.Kind()] == "number"):
		return v, nil
	case name == "tostring":
		return f.toString(v)
	case name == "tojson":
		return f.toJSON(v)
	case v.Opaque() || v.HasUnknownKey():
	case name == "not":
		return jqBool(truth(v) == No), nil
	case name == "type":
		return jqString(jqTypes[v.Kind()]), nil
	case v.Kind() == value.Null && name == "length":
		return jqNumber(0)
	case v.Kind() == value.String && v.Known():
		return f.stringFunction(name, v.Str())
	case v.Kind() >= value.List:
		return collectionFunction(name, v)
	case name == "floor" && jqTypes[v.Kind()] == "number":
		n, _ := v.Float()
		return jqNumber(math.Floor(n))
	}
	return nil, errUnfollowed
}

func (f *filter) stringFunction(name, s string) (*value.Value, error) {
	switch {
	case name == "length":
		return jqNumber(float64(utf8.RuneCountInString(s)))
	case name == "ascii_downcase" && isASCII(s):
		return jqString(strings.ToLower(s)), nil
	case name == "ascii_upcase" && isASCII(s):
		return jqString(strings.ToUpper(s)), nil
	case name == "tonumber" || name == "fromjson":
		docs, err := f.s.m.parseJSON(text.Plain(s))
		if len(docs) == 1 && (name == "fromjson" || jqTypes[docs[0].Kind()] == "number" && docs[0].Str() == s) {
			return docs[0], nil
		} else if err == nil && len(docs) == 0 || err != nil && !errors.Is(err, errUnfollowed) {
			return nil, jqError(name + " cannot read " + strconv.Quote(s))
		}
	}
	return nil, errUnfollowed
}

func collectionFunction(name string, v *value.Value) (*value.Value, error) {
	items := members(v)
	switch name {
	case "length":
		return jqNumber(float64(len(items)))
	case "keys":
		return jqList(slices.SortedFunc(slices.Values(keysOf(v)), compareValues)), nil
	case "to_entries":
		return toEntries(v), nil
	case "add":
		sum, err := jqNull(), error(nil)
		for i := 0; i < len(items) && err == nil && i < mostSummands; i++ {
			sum, err = binary(gojq.OpAdd, sum, items[i])
		}
		if len(items) <= mostSummands {
			return sum, err
		}
	default:
		if v.Kind() == value.List {
			return listFunction(name, v)
		}
	}
	return nil, errUnfollowed
}

const mostSummands = 256

func listFunction(name string, list *value.Value) (*value.Value, error) {
	items := slices.Clone(list.Items())
	switch {
	case name == "from_entries":
		return fromEntries(items)
	case name == "reverse":
		slices.Reverse(items)
		return jqList(items), nil
	case len(items) == 0 && text.OneOf(name, "first last min max"):
		return jqNull(), nil
	case name == "first":
		return items[0], nil
	case name == "last":
		return items[len(items)-1], nil
	case !list.Known():
	case name == "any":
		return jqBool(slices.ContainsFunc(items, func(v *value.Value) bool { return truth(v) == Yes })), nil
	case name == "all":
		return jqBool(!slices.ContainsFunc(items, func(v *value.Value) bool { return truth(v) == No })), nil
	case slices.ContainsFunc(items, func(v *value.Value) bool { return !isOrdered(v) }):
	case name == "min":
		return slices.MinFunc(items, compareValues), nil
	case name == "max":
		return slices.MaxFunc(items, compareValues), nil
	case name == "sort" || name == "unique":
		if slices.SortFunc(items, compareValues); name == "unique" {
			items = slices.CompactFunc(items, value.Equal)
		}
		return jqList(items), nil
	}
	return nil, errUnfollowed
}

func toEntries(v *value.Value) *value.Value {
	entries, fields := jqList(nil), members(v)
	for i, key := range keysOf(v) {
		entries.Append(value.NewMap(nowhere).Put("key", key).Put("value", fields[i]))
	}
	return entries
}

func fromEntries(entries values) (*value.Value, error) {
	fields := value.NewMap(nowhere)
	for _, entry := range entries {
		key, field := entry.Get("key"), entry.Get("value")
		if entry.Get("Key") != nil {
			key, field = entry.Get("Key"), entry.Get("Value")
		}
		if key.Kind() != value.String || field == nil || entry.Len() != 2 {
			return nil, errUnfollowed
		}
		fields.Put(key.Str(), field)
	}
	return fields, nil
}

// withValue is a function whose argument is a value.
func (f *filter) withValue(name string, v, arg *value.Value) (*value.Value, error) {
	switch {
	case name == "join" && v.Kind() == value.List && arg.Kind() == value.String && f.s.m.spend(v.Len()*len(arg.Str())):
		if !slices.ContainsFunc(v.Items(), func(item *value.Value) bool { return item.Kind() != value.String }) {
			return jqString(strings.Join(pluck(v.Items(), (*value.Value).Str), arg.Str())), nil
		}
	case arg.Kind() != value.String || !arg.Known():
	case name == "has" && v.Kind() == value.Map && !v.HasUnknownKey():
		return jqBool(v.Get(arg.Str()) != nil), nil
	case v.Kind() == value.String && v.Known() && !strings.Contains(v.Str()+arg.Str(), hidden):
		return f.withString(name, v.Str(), arg.Str())
	}
	return nil, errUnfollowed
}

func (f *filter) withString(name, s, arg string) (*value.Value, error) {
	switch {
	case name == "startswith":
		return jqBool(strings.HasPrefix(s, arg)), nil
	case name == "endswith":
		return jqBool(strings.HasSuffix(s, arg)), nil
	case name == "contains":
		return jqBool(strings.Contains(s, arg)), nil
	case name == "ltrimstr":
		return jqString(strings.TrimPrefix(s, arg)), nil
	case name == "rtrimstr":
		return jqString(strings.TrimSuffix(s, arg)), nil
	case name == "split" && arg != "" && s != "" && f.s.m.spend(itemCost*strings.Count(s, arg)):
		return jqList(pluck(strings.Split(s, arg), jqString)), nil
	case name == "test" && !strings.ContainsAny(s+arg, "\n\\{[") && isASCII(s+arg): // Only then is Oniguruma's syntax POSIX's.
		if re := f.s.m.posixRegexp(arg, dialect{extended: true}); re != nil {
			return jqBool(re.matches(s)), nil
		}
	}
	return nil, errUnfollowed
}

func jqNumber(n float64) (*value.Value, error) {
	stream, err := value.ParseJSON(text.Plain(strconv.FormatFloat(n, 'f', -1, 64)))
	if err != nil || !isPlainNumber(stream.First()) {
		return nil, errUnfollowed
	}
	return stream.First(), nil
}

// isOrdered reports whether compareValues can place a value.
func isOrdered(v *value.Value) bool {
	return v.Kind() < value.List && v.Known() && (jqTypes[v.Kind()] != "number" || isPlainNumber(v))
}

// isComparable reports whether it is certain what a value equals.
func isComparable(v *value.Value) bool {
	return isOrdered(v) || v.Kind() >= value.List && !v.HasUnknownKey() &&
		!slices.ContainsFunc(members(v), func(item *value.Value) bool { return !isComparable(item) })
}

func compareValues(a, b *value.Value) int {
	x, isNumber := a.Float()
	if y, alsoNumber := b.Float(); isNumber && alsoNumber {
		return cmp.Compare(x, y)
	}
	return cmp.Or(cmp.Compare(a.Kind(), b.Kind()), strings.Compare(a.Str(), b.Str()))
}

func binary(op gojq.Operator, a, b *value.Value) (*value.Value, error) {
	switch {
	case op == gojq.OpAlt && truth(a) == Yes, op == gojq.OpAdd && b.Kind() == value.Null:
		return a, nil
	case op == gojq.OpAlt && truth(a) == No, op == gojq.OpAdd && a.Kind() == value.Null:
		return b, nil
	case a.Opaque() && (b.Opaque() || b.Kind() != value.String), b.Opaque() && a.Kind() != value.String:
		return nil, errUnfollowed
	case op >= gojq.OpEq && op <= gojq.OpLe:
		return jqCompare(op, a, b)
	case jqTypes[a.Kind()] == "number" && jqTypes[b.Kind()] == "number":
		return arithmetic(op, a, b)
	case a.Kind() != b.Kind() && op == gojq.OpAdd:
		return nil, jqError("cannot add " + a.Kind().String() + " and " + b.Kind().String())
	case a.Kind() != b.Kind():
	case a.Kind() == value.String && op == gojq.OpAdd:
		return jqString(a.Str() + b.Str()), nil
	case a.Kind() == value.List && op == gojq.OpAdd:
		return jqList(slices.Concat(a.Items(), b.Items())), nil
	case a.Kind() == value.List && op == gojq.OpSub && isComparable(a) && isComparable(b) && b.Len() <= mostSummands:
		return jqList(slices.DeleteFunc(slices.Clone(a.Items()), func(item *value.Value) bool {
			return slices.ContainsFunc(b.Items(), func(other *value.Value) bool { return value.Equal(item, other) })
		})), nil
	case a.Kind() == value.Map && (op == gojq.OpAdd || op == gojq.OpMul):
		return mergeMaps(a, b, op == gojq.OpMul), nil
	}
	return nil, errUnfollowed
}

func mergeMaps(a, b *value.Value, deep bool) *value.Value {
	merged := shallow(a)
	for key, field := range b.Fields() {
		if old := a.Get(key); deep && old.Kind() == value.Map && field.Kind() == value.Map {
			field = mergeMaps(old, field, deep)
		} else if deep && old.Opaque() && field.Kind() == value.Map {
			field = value.NewString(derived(value.EncodeJSON(jqList(values{old, field}), ""), "the merge", nowhere))
		}
		merged.Put(key, field)
	}
	return merged
}

func jqCompare(op gojq.Operator, a, b *value.Value) (*value.Value, error) {
	isEquality := op == gojq.OpEq || op == gojq.OpNe
	if isEquality && isComparable(a) && isComparable(b) && (a.Kind() >= value.List || b.Kind() >= value.List) {
		return jqBool(value.Equal(a, b) == (op == gojq.OpEq)), nil
	}
	if !isOrdered(a) || !isOrdered(b) {
		return nil, errUnfollowed
	}
	order := compareValues(a, b)
	return jqBool(map[gojq.Operator]bool{
		gojq.OpEq: order == 0, gojq.OpNe: order != 0,
		gojq.OpLt: order < 0, gojq.OpLe: order <= 0, gojq.OpGt: order > 0, gojq.OpGe: order >= 0,
	}[op]), nil
}

func arithmetic(op gojq.Operator, a, b *value.Value) (*value.Value, error) {
	x, _ := a.Float()
	y, _ := b.Float()
	switch {
	case op == gojq.OpAdd:
		return jqNumber(x + y)
	case op == gojq.OpSub:
		return jqNumber(x - y)
	case op == gojq.OpMul:
		return jqNumber(x * y)
	case op == gojq.OpDiv:
		return jqNumber(x / y)
	case op == gojq.OpMod && a.Kind() == value.Int && b.Kind() == value.Int && isPlainNumber(a) && isPlainNumber(b):
		return jqNumber(math.Mod(x, y))
	}
	return nil, errUnfollowed
}
