package policy

import (
	"errors"
	"reflect"
	"slices"
	"strconv"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/nodeboot/nodeboot/internal/rules"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
)

var (
	errAbsent = errors.New("a value is absent")
	errCostly = errors.New("it takes too many steps")
)

// evaluation is one run of one expression on one node.
type evaluation struct {
	*subject
	// doubtsDefaults is set where what the user did not write may be replaced by code that nodeboot cannot read.
	doubtsDefaults bool
	// absentIsNull lets a condition compare a value that the node lacks.
	absentIsNull bool

	// reads are the values that went into the result, in order. The last is the one that decided it.
	reads []read
	// unknowns are indexed by the IDs of CEL's unknown values.
	unknowns []read
	work     int
}

// read is a value, which may be absent, at its path below node. For an unknown one, why is the cause.
type read struct {
	path value.Path
	*value.Value
	why string
}

func (e *evaluation) unknown(path value.Path, v *value.Value, why string) ref.Val {
	e.unknowns = append(e.unknowns, read{path, v, why})
	return types.NewUnknown(int64(len(e.unknowns)-1), nil)
}

// wrap gives a value of the node to CEL. Fallback holds the defaults of what a map lacks.
func (e *evaluation) wrap(path value.Path, v, fallback *value.Value) ref.Val {
	if e.work++; e.work > maxCost {
		return types.WrapErr(errCostly)
	}
	if len(path) > 0 && path[0] != "target" {
		e.reads = append(e.reads, read{path: path, Value: v})
	}
	_, what, _, hasHole := text.CutHole(v.Str())
	isLeaf := v.IsScalar() || v.Kind() == value.List && len(path) > 2
	switch {
	case v.Doubt != "":
		return e.unknown(path, v, v.Doubt)
	case hasHole:
		return e.unknown(path, v, "it depends on "+what)
	case isLeaf && !rules.Written(v).IsUser() && e.mayReplace(path) != "":
		return e.unknown(path, v, e.mayReplace(path))
	case v.Kind() == value.List || v.Kind() == value.Map:
		return &object{e, path, v, fallback}
	}
	return types.DefaultTypeAdapter.NativeToValue(v.Native())
}

// object is a list or a map of the node, of which only a part may be known.
type object struct {
	*evaluation
	path        value.Path
	v, fallback *value.Value
}

// more gives an unknown value if the object may hold more than is known, and else nil.
func (o *object) more() ref.Val {
	for _, word := range slices.Concat(o.v.Keys(), opaqueItems(o.v)) {
		if _, what, _, found := text.CutHole(word); found {
			return o.unknown(o.path, o.v, what+" may add to it")
		}
	}
	if why := o.mayAdd(o.path); why != "" {
		return o.unknown(o.path, nil, why)
	}
	return nil
}

// lack is more for one entry that the object is not known to have.
func (o *object) lack(path value.Path) ref.Val {
	more := o.more()
	if more != nil {
		o.unknowns[len(o.unknowns)-1].path = path
	}
	o.reads = append(o.reads, read{path: path})
	return more
}

// opaqueItems lists the items that may each stand for any number of them.
func opaqueItems(list *value.Value) (holes []string) {
	for _, item := range list.Items() {
		if item.Opaque() {
			holes = append(holes, item.Str())
		}
	}
	return holes
}

// Get is a.key, a["key"] and a[0].
func (o *object) Get(index ref.Val) ref.Val {
	key, isKey := index.(types.String)
	if n, isIndex := index.(types.Int); isIndex && o.v.Kind() == value.List {
		key = types.String(strconv.Itoa(int(n)))
		if i := slices.IndexFunc(o.v.Items(), (*value.Value).Opaque); i >= 0 && i < int(n) {
			return o.more()
		}
	} else if !isKey || o.v.Kind() == value.List {
		return types.MaybeNoSuchOverloadErr(index)
	}
	path, fallback := o.path.To(string(key)), o.fallback.Get(string(key))
	switch v := o.v.Get(string(key)); {
	case v.IsSet():
		return o.wrap(path, v, fallback)
	case fallback != nil && !o.v.HasUnknownKey():
		if fallback.Kind() == value.Map {
			return o.wrap(path, value.NewMap(fallback.Origin), fallback)
		}
		return o.wrap(path, fallback, nil)
	}
	if more := o.lack(path); more != nil {
		return more
	}
	if o.absentIsNull {
		return types.NullValue
	}
	return types.WrapErr(errAbsent)
}

// Contains is has(a.key) and x in a. A default does not count as set.
func (o *object) Contains(wanted ref.Val) ref.Val {
	if key, isKey := wanted.(types.String); isKey && o.v.Kind() == value.Map {
		path, v := o.path.To(string(key)), o.v.Get(string(key))
		if v.IsSet() && v.Doubt != "" {
			return o.unknown(path, v, v.Doubt)
		} else if v.IsSet() {
			o.reads = append(o.reads, read{path: path, Value: v})
			return types.True
		}
		defaultStands := o.fallback.Get(string(key)) != nil && !o.v.HasUnknownKey() && o.mayReplace(path) == ""
		if more := o.lack(path); more != nil && !defaultStands {
			return more
		}
		return types.False
	}
	result, mark := ref.Val(types.False), len(o.reads)
	for i, item := range o.v.Items() {
		switch known := plain(o.wrap(o.path.To(strconv.Itoa(i)), item, nil)); {
		case types.IsUnknownOrError(known):
			result = known
		case known.Equal(wanted) == types.True:
			return types.True
		}
		o.reads = o.reads[:mark]
	}
	if more := o.more(); more != nil {
		return more
	}
	return result
}

// keys lists the known keys of a map, with those of its defaults.
func (o *object) keys() []string {
	keys := slices.DeleteFunc(slices.Concat(o.v.Keys(), o.fallback.Keys()), text.HasHole)
	return slices.Compact(slices.Sorted(slices.Values(keys)))
}

// Fold runs a macro such as exists. What more there may be is one last, unknown entry.
func (o *object) Fold(folder traits.Folder) {
	result := func() any {
		if variables, ok := folder.(cel.Activation); ok {
			v, _ := variables.ResolveName(accumulator)
			return v
		}
		return nil
	}
	// An entry that leaves the result as it was is not to blame for it.
	visit := func(entry func() bool) bool {
		before, mark := result(), len(o.reads)
		goesOn := entry()
		if was, isBool := before.(types.Bool); !isBool || result() == was {
			o.reads = o.reads[:mark]
		}
		return goesOn
	}
	for i, item := range o.v.Items() {
		if !visit(func() bool {
			v := o.wrap(o.path.To(strconv.Itoa(i)), item, nil)
			return folder.FoldEntry(v, v)
		}) {
			return
		}
	}
	for _, key := range o.keys() {
		if !visit(func() bool {
			o.reads = append(o.reads, read{path: o.path.To(key), Value: o.v.Get(key)})
			return folder.FoldEntry(types.String(key), nil)
		}) {
			return
		}
	}
	if more := o.more(); more != nil {
		visit(func() bool { return folder.FoldEntry(more, more) })
	}
}

// macroRange is what a macro runs over. CEL asks for a map, and uses only Fold.
type macroRange struct {
	traits.Mapper
	of ref.Val
}

func rangeOver(v ref.Val) ref.Val {
	switch v.(type) {
	case *object, traits.Iterable:
		return macroRange{types.NewRefValMap(types.DefaultTypeAdapter, nil), v}
	}
	return types.NewErr("%s is not a list or a map", v.Type().TypeName())
}

func (r macroRange) Fold(folder traits.Folder) {
	if o, isObject := r.of.(*object); isObject {
		o.Fold(folder)
		return
	}
	for items := r.of.(traits.Iterable).Iterator(); items.HasNext() == types.True; {
		if !folder.FoldEntry(items.Next(), nil) {
			return
		}
	}
}

// size is CEL's, for an object too.
func size(v ref.Val) ref.Val {
	switch v := v.(type) {
	case *object:
		if more := v.more(); more != nil {
			return more
		}
		return types.Int(len(v.v.Items()) + len(v.keys()))
	case traits.Sizer:
		return v.Size()
	}
	return types.MaybeNoSuchOverloadErr(v)
}

// plain turns an object into CEL's own list or map, or into an unknown value if any of it is unknown.
func plain(v ref.Val) ref.Val {
	o, isObject := v.(*object)
	if !isObject {
		return v
	}
	if more := o.more(); more != nil {
		return more
	}
	defer func(mark int) { o.reads = o.reads[:mark] }(len(o.reads))
	if o.v.Kind() == value.List {
		items := make([]ref.Val, o.v.Len())
		for i := range items {
			if items[i] = plain(o.Get(types.Int(i))); types.IsUnknownOrError(items[i]) {
				return items[i]
			}
		}
		return types.NewRefValList(types.DefaultTypeAdapter, items)
	}
	fields := map[ref.Val]ref.Val{}
	for _, key := range o.keys() {
		field := plain(o.Get(types.String(key)))
		if types.IsUnknownOrError(field) {
			return field
		}
		fields[types.String(key)] = field
	}
	return types.NewRefValMap(types.DefaultTypeAdapter, fields)
}

func (o *object) Equal(other ref.Val) ref.Val { return plain(o).Equal(plain(other)) }

func (o *object) ConvertToNative(t reflect.Type) (any, error) { return plain(o).ConvertToNative(t) }

func (o *object) ConvertToType(t ref.Type) ref.Val { return plain(o).ConvertToType(t) }

func (o *object) Value() any { return o }

func (o *object) Type() ref.Type {
	if o.v.Kind() == value.List {
		return types.ListType
	}
	return types.MapType
}
