// Package value is a document (YAML, JSON or TOML) as one tree in which every value has an origin and a state.
// Merge and Set overwrite values, and log what is lost.
//
// A nil *Value is an absent one. Every method that only reads accepts it, so look-ups chain without checks.
package value

import (
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/nodeboot/nodeboot/internal/text"
)

// Kind is the type of a value.
type Kind uint8

// The kinds. Absent is that of a nil *Value.
const (
	Absent Kind = iota
	Null
	Bool
	Int
	Float
	String
	List
	Map
)

// String names the kind for a message: "a list".
func (k Kind) String() string {
	return [...]string{"nothing", "null", "a boolean", "a whole number", "a number", "a string", "a list", "a map"}[k]
}

// Value is a node of a document.
type Value struct {
	kind   Kind
	text   text.Text // of a scalar, as written
	number int64     // of an Int; 1 for true
	float  float64
	keys   []string // in the order written; clones and loops share them, so they are only ever appended to
	// items are those of a list, or the fields of a small map, beside its keys. A large map has index in their place.
	items []*Value
	index map[string]*Value

	// Origin is where the value starts, and Key where the key that holds it in a map is written.
	Origin, Key text.Origin
	// Tag is a YAML tag of the application's own, such as CloudFormation's !Sub.
	Tag string
	// Doubt is set where upstream's behaviour is unconfirmed, and says what is uncertain.
	Doubt string
}

// smallMap is how many keys are searched faster than they are hashed.
const smallMap = 32

// NewString makes a string. With a hole in it, the value is unknown.
//
//go:noinline
func NewString(t text.Text) *Value { return &Value{kind: String, text: t, Origin: t.Origin()} }

// NewUnknown makes a value of any type that is not known until boot or deploy.
func NewUnknown(origin text.Origin, what string) *Value { return NewString(text.Hole(origin, what)) }

// NewInt makes a whole number.
//
//go:noinline
func NewInt(origin text.Origin, n int64) *Value {
	return &Value{kind: Int, text: text.At(origin, strconv.FormatInt(n, 10)), number: n, Origin: origin}
}

// NewFloat makes a number.
func NewFloat(origin text.Origin, f float64) *Value {
	return &Value{kind: Float, text: text.At(origin, strconv.FormatFloat(f, 'g', -1, 64)), float: f, Origin: origin}
}

// NewBool makes a boolean.
//
//go:noinline
func NewBool(origin text.Origin, b bool) *Value {
	v := &Value{kind: Bool, text: text.At(origin, strconv.FormatBool(b)), Origin: origin}
	if b {
		v.number = 1
	}
	return v
}

// NewNull makes a null.
func NewNull(origin text.Origin) *Value {
	return &Value{kind: Null, text: text.At(origin, ""), Origin: origin}
}

// NewList makes a list.
//
//go:noinline
func NewList(origin text.Origin, items ...*Value) *Value {
	return &Value{kind: List, items: items, Origin: origin}
}

// NewMap makes an empty map.
//
//go:noinline
func NewMap(origin text.Origin) *Value { return &Value{kind: Map, Origin: origin} }

// Kind is the type of v.
func (v *Value) Kind() Kind {
	if v == nil {
		return Absent
	}
	return v.kind
}

// IsSet reports whether v is neither absent nor null.
func (v *Value) IsSet() bool { return v.Kind() > Null }

// IsScalar reports whether v is a boolean, a number or a string.
func (v *Value) IsScalar() bool { return v.IsSet() && v.kind < List }

// Text is a scalar as it was written, without quotes. It is empty for the other kinds.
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

// Int returns a whole number. A float without a fraction is one.
func (v *Value) Int() (int64, bool) {
	switch {
	case v.Kind() == Int:
		return v.number, true
	case v.Kind() == Float && v.float == float64(int64(v.float)):
		return int64(v.float), true
	}
	return 0, false
}

// Float returns any number.
func (v *Value) Float() (float64, bool) {
	if v.Kind() == Float {
		return v.float, true
	}
	n, ok := v.Int()
	return float64(n), ok
}

// Bool returns a boolean.
func (v *Value) Bool() (b, ok bool) { return v.IsTrue(), v.Kind() == Bool }

// IsTrue reports whether v is the boolean true.
func (v *Value) IsTrue() bool { return v.Kind() == Bool && v.number == 1 }

// Items returns the items of a list.
//
//go:noinline
func (v *Value) Items() []*Value {
	if v.Kind() != List {
		return nil
	}
	return v.items
}

// AsList is v if that is a list or absent, and else a list of v alone.
func (v *Value) AsList() *Value {
	if v == nil || v.kind == List {
		return v
	}
	return InPlaceOf(v, NewList(v.Origin, v))
}

// Texts returns the text of each item of a list.
func (v *Value) Texts() []text.Text {
	var texts []text.Text
	for _, item := range v.Items() {
		texts = append(texts, item.Text())
	}
	return texts
}

// member is the i-th item of a list, or field of a map.
func (v *Value) member(i int) *Value {
	if v.index != nil {
		return v.index[v.keys[i]]
	}
	return v.items[i]
}

//go:noinline
func (v *Value) field(key string) *Value {
	if v.index != nil {
		return v.index[key]
	}
	if i := slices.Index(v.keys, key); i >= 0 {
		return v.items[i]
	}
	return nil
}

// Keys returns the keys of a map in the order written. The caller must not change the slice.
func (v *Value) Keys() []string {
	if v == nil {
		return nil
	}
	return v.keys
}

// Fields goes through a map in the order written. The map may be changed meanwhile.
func (v *Value) Fields() iter.Seq2[string, *Value] { return v.fieldsOf(v.Keys()) }

// Sorted goes through a map by key.
func (v *Value) Sorted() iter.Seq2[string, *Value] {
	keys := slices.Clone(v.Keys())
	slices.Sort(keys)
	return v.fieldsOf(keys)
}

func (v *Value) fieldsOf(keys []string) iter.Seq2[string, *Value] {
	return func(yield func(string, *Value) bool) {
		for _, key := range keys {
			if field := v.field(key); field != nil && !yield(key, field) {
				return
			}
		}
	}
}

// Len counts the items of a list or the keys of a map.
func (v *Value) Len() int { return len(v.Items()) + len(v.Keys()) }

// Get follows keys, and decimal indexes of lists. It returns nil where the path ends.
func (v *Value) Get(path ...string) *Value {
	for _, key := range path {
		switch v.Kind() {
		case Map:
			v = v.field(key)
		case List:
			i, err := strconv.Atoi(key)
			if err != nil || i < 0 || i >= len(v.items) {
				return nil
			}
			v = v.items[i]
		default:
			return nil
		}
	}
	return v
}

// Where is the place to report v at: its key if a user wrote that, and else the value.
//
//go:noinline
func (v *Value) Where() text.Origin {
	if v == nil {
		return text.Origin{}
	}
	return v.Key.Or(v.Origin)
}

// Known reports whether nothing in v waits for boot or deploy. Only a known value can cause an error.
func (v *Value) Known() bool {
	for i := range v.Len() {
		if !v.member(i).Known() {
			return false
		}
	}
	return v.Text().Known() && !v.HasUnknownKey()
}

// HasString reports whether a string in v, at any depth, passes a test.
func (v *Value) HasString(test func(string) bool) bool {
	for i := range v.Len() {
		if v.member(i).HasString(test) {
			return true
		}
	}
	return v.Kind() == String && test(v.Str())
}

// HasUnknownKey reports whether a key of the map v has a hole, and so may be any other.
func (v *Value) HasUnknownKey() bool { return slices.ContainsFunc(v.Keys(), text.HasHole) }

// Opaque reports whether v is one hole, so that not even its type is known.
func (v *Value) Opaque() bool { return v.Kind() == String && text.IsHole(v.Str()) }

// IsStretch reports whether a field of a map stands for whole lines. These may end in the key or header of another
// map, so a key after it that is foreign to this one is no sure fault.
func IsStretch(key string, field *Value) bool {
	return field.Opaque() && text.WithoutRuns(key) == text.WithoutRuns(field.Str())
}

// Equal compares data, whatever its origin, spelling or order of keys.
func Equal(a, b *Value) bool {
	if a.Kind() != b.Kind() {
		x, isNumber := a.Float()
		y, alsoNumber := b.Float()
		return isNumber && alsoNumber && x == y
	}
	switch a.Kind() {
	case Absent, Null:
		return true
	case String:
		return a.Str() == b.Str()
	case List:
		return slices.EqualFunc(a.items, b.items, Equal)
	case Map:
		return len(a.keys) == len(b.keys) &&
			!slices.ContainsFunc(a.keys, func(key string) bool { return !Equal(a.field(key), b.field(key)) })
	default:
		return a.number == b.number && a.float == b.float
	}
}

// Path leads to a value through keys and list indexes.
type Path []string

// NewPath gives an empty path with room for a walk to append to. The walk must copy a path that it keeps.
func NewPath() Path {
	const usualDepth = 16
	return make(Path, 0, usualDepth)
}

// To returns a new path that continues p.
func (p Path) To(keys ...string) Path { return slices.Concat(p, keys) }

// HasPrefix reports whether p is prefix or leads through it.
func (p Path) HasPrefix(prefix Path) bool {
	return len(prefix) <= len(p) && slices.Equal(prefix, p[:len(prefix)])
}

// Pointer spells p as a JSON Pointer.
func (p Path) Pointer() string {
	var b strings.Builder
	for _, key := range p {
		b.WriteString("/" + strings.ReplaceAll(strings.ReplaceAll(key, "~", "~0"), "/", "~1"))
	}
	return b.String()
}

// String spells p with dots, for messages.
//
//go:noinline
func (p Path) String() string { return strings.Join(p, ".") }

// Leaves goes through the settings in v by key, with their paths below prefix. A setting is anything but a map
// that has keys: a list counts as one.
func (v *Value) Leaves(prefix Path) iter.Seq2[Path, *Value] {
	return func(yield func(Path, *Value) bool) { v.leaves(prefix, yield) }
}

func (v *Value) leaves(path Path, yield func(Path, *Value) bool) bool {
	if len(v.Keys()) == 0 {
		return v == nil || yield(path, v)
	}
	for key, field := range v.Sorted() {
		if !field.leaves(path.To(key), yield) {
			return false
		}
	}
	return true
}
