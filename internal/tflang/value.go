// Package tflang evaluates the language of Terraform, OpenTofu and Terragrunt, with no provider, state or network.
//
// HCL parses, but its evaluator gives one unknown for a template of which any part is unknown, and keeps no origins.
// Here a string is a text.Text, with a hole for each unknown part. Evaluation is lazy, so that reading a node group
// touches only what goes into it. What cannot be decided is a Choice, and a World is one way for all choices to go.
package tflang

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strconv"

	"github.com/zclconf/go-cty/cty"

	"github.com/nodeboot/nodeboot/internal/text"
)

// Kind is the type of a value.
type Kind uint8

// The kinds. Absent is that of a nil *Value, and Failed that of an expression which Terraform would refuse.
const (
	Absent Kind = iota
	Null
	Unknown
	Failed
	Bool
	Number
	String
	List
	Set
	Map
)

// form tells a tuple or an object, as brackets make them, from a list or a map. Terraform never finds the two equal.
type form uint8

const (
	eitherForm form = iota
	bracketed
	declared
)

// Value is the result of an expression. It never changes. Every method that reads accepts nil.
type Value struct {
	kind Kind
	form form
	// text spells a scalar. It is a hole for Unknown and Failed.
	text   text.Text
	number cty.Value
	items  []*Value
	fields map[string]*cell
	// element is the declared type of a collection's members.
	element *shape
	// other gives the attributes that fields lacks, or nil.
	other func(name string) *Value
	// gap describes Unknown and Failed. On a collection it says that more members may exist.
	gap *gap
	// decoded is what a base64 string holds. It outlasts holes, which base64 would not.
	decoded *text.Text

	// At is where the value was written, and Key where the attribute that holds it was.
	At, Key text.Origin
	// From is the resource or module call that the value is, or was read from.
	From *Instance
}

// NewString makes a string.
func NewString(t text.Text) *Value { return &Value{kind: String, text: t, At: t.Origin()} }

// NewBool makes a boolean.
func NewBool(at text.Origin, b bool) *Value {
	return &Value{kind: Bool, text: text.At(at, strconv.FormatBool(b)), At: at}
}

// NewList makes a list.
func NewList(at text.Origin, items ...*Value) *Value { return &Value{kind: List, items: items, At: at} }

// NewMap makes a map. It leaves out nil values.
func NewMap(at text.Origin, fields map[string]*Value) *Value {
	m := newMap(at)
	for name, field := range fields {
		if field != nil {
			m.fields[name] = &cell{value: field, key: field.Key}
		}
	}
	return m
}

// NewObject makes a value whose attributes are looked up on demand. Get gives nil for one that it lacks.
func NewObject(at text.Origin, get func(name string) *Value) *Value {
	return &Value{kind: Map, other: get, At: at}
}

func newMap(at text.Origin) *Value  { return &Value{kind: Map, fields: map[string]*cell{}, At: at} }
func newNull(at text.Origin) *Value { return &Value{kind: Null, At: at} }

func newInt(at text.Origin, n int) *Value {
	return &Value{kind: Number, number: cty.NumberIntVal(int64(n)), text: text.At(at, strconv.Itoa(n)), At: at}
}

// Kind is the type of v.
func (v *Value) Kind() Kind {
	if v == nil {
		return Absent
	}
	return v.kind
}

// IsSet reports whether v is neither absent nor null.
func (v *Value) IsSet() bool { return v.Kind() > Null }

// IsOpaque reports whether nothing is known of v.
func (v *Value) IsOpaque() bool { return v.Kind() == Unknown || v.Kind() == Failed }

func (v *Value) size() int        { return len(v.items) + len(v.fields) }
func (v *Value) isScalar() bool   { return v.Kind() >= Bool && v.kind <= String }
func (v *Value) isSequence() bool { return v.Kind() == List || v.Kind() == Set }
func (v *Value) isOpen() bool     { return v.Kind() >= List && v.Missing() != nil }

// Text spells a scalar. It is a hole for an opaque value, and empty for the other kinds.
func (v *Value) Text() text.Text {
	if v == nil {
		return text.Text{}
	}
	return v.text
}

// Str is Text as a string.
//
//go:noinline
func (v *Value) Str() string { return v.Text().String() }

// Where is the place to report v at.
func (v *Value) Where() text.Origin {
	if v == nil {
		return text.Origin{}
	}
	return v.Key.Or(v.At)
}

// Decoded gives the text that a base64 function made v from.
func (v *Value) Decoded() (text.Text, bool) {
	if v == nil || v.decoded == nil {
		return text.Text{}, false
	}
	return *v.decoded, true
}

// Get follows attributes, and decimal indexes of lists. It gives nil where one is surely absent.
//
//go:noinline
func (v *Value) Get(path ...string) *Value {
	for _, name := range path {
		v = v.member(name)
	}
	return v
}

func (v *Value) member(name string) *Value {
	switch v.Kind() {
	case Failed:
		return v
	case Unknown:
		return v.gap.member(v, name)
	case List, Set:
		if i, err := strconv.Atoi(name); err == nil && i >= 0 && i < len(v.items) {
			return v.items[i]
		}
	case Map:
		if c := v.fields[name]; c != nil {
			return c.get()
		}
		if v.other != nil {
			return v.other(name)
		}
	default:
		return nil
	}
	if v.gap != nil {
		return v.gap.member(v, name)
	}
	return nil
}

// Keys lists the keys of a map in order, without evaluating its values.
func (v *Value) Keys() []string {
	if v == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(v.fields))
}

// Fields goes through a map by key. An unknown map has one stand-in entry.
func (v *Value) Fields() iter.Seq2[string, *Value] {
	v = v.spread(Map)
	return func(yield func(string, *Value) bool) {
		for _, key := range v.Keys() {
			if !yield(key, v.fields[key].get()) {
				return
			}
		}
	}
}

// Items gives the members of a list or a set. An unknown list has one stand-in.
func (v *Value) Items() []*Value {
	v = v.spread(List)
	if v == nil {
		return nil
	}
	return v.items
}

// Missing says why v, or the rest of its members, is not known. It is nil for any other value.
func (v *Value) Missing() *Cause {
	if v == nil || v.gap == nil || v.gap.onlyKeys {
		return nil
	}
	return v.gap.cause
}

// StandIn says why the entry of a map with this key stands for unknown ones. It is nil for a real entry.
func (v *Value) StandIn(key string) *Cause {
	if !text.HasHole(key) {
		return nil
	}
	return v.Missing()
}

func (v *Value) key(name string) *Value { return NewString(text.At(v.fields[name].key.Or(v.At), name)) }

func (v *Value) with(change func(*Value)) *Value {
	changed := *v
	change(&changed)
	return &changed
}

// put adds an entry to a map that is being made. An unknown key could be any other.
func (v *Value) put(w *World, key *Value, c *cell) {
	v.fields[key.Str()] = c
	if cause := w.CauseOf(key.text); text.IsHole(key.Str()) && v.gap == nil {
		v.gap = &gap{w: w, id: key.identity() + " map", display: "a map with the key " + shown(key), cause: cause, onlyKeys: true}
	}
}

// entry is one round of a for, a for_each or a dynamic block.
type entry struct{ key, value *Value }

// entries lists the members of a collection. Those of an unknown one are a stand-in.
func entries(collection *Value) []entry {
	var all []entry
	for i, item := range collection.items {
		key := item
		if collection.kind == List {
			key = newInt(item.At, i)
		}
		all = append(all, entry{key, item})
	}
	for name, field := range collection.Fields() {
		all = append(all, entry{collection.key(name), field})
	}
	return all
}

// cell is a value that is computed when it is first read.
type cell struct {
	w       *World
	key     text.Origin
	compute func() *Value
	value   *Value
	// choices are those that the value depends on, and so every later reader too.
	choices []*Choice
	busy    bool
}

func (w *World) lazily(key text.Origin, compute func() *Value) *cell {
	return &cell{w: w, key: key, compute: compute}
}

func (c *cell) get() *Value {
	switch {
	case c.busy:
		return c.w.fail(c.key, "a value in %s depends on itself", cmp.Or(c.key.String(), c.w.root.workingDir))
	case c.compute == nil:
		if len(c.choices) > 0 {
			c.w.depend(c.choices...)
		}
		return c.value
	}
	c.busy = true
	c.choices = c.w.Track(func() { c.value = c.compute() })
	c.busy, c.compute = false, nil
	if c.value != nil && !c.key.IsZero() && c.value.Key != c.key {
		c.value = c.value.with(func(v *Value) { v.Key = c.key })
	}
	return c.value
}
