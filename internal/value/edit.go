package value

import (
	"fmt"
	"slices"

	"github.com/nodeboot/nodeboot/internal/text"
)

// Put stores field under a key of the map v, and returns v. It builds documents; Set overwrites settings.
// A nil field is skipped.
func (v *Value) Put(key string, field *Value) *Value {
	if field == nil {
		return v
	}
	if v.index == nil && len(v.keys) == smallMap {
		v.index = make(map[string]*Value, 2*smallMap)
		for i, key := range v.keys {
			v.index[key] = v.items[i]
		}
		v.items = nil
	}
	if v.index != nil {
		if v.index[key] == nil {
			v.keys = append(v.keys, key)
		}
		v.index[key] = field
	} else if i := slices.Index(v.keys, key); i >= 0 {
		v.items[i] = field
	} else {
		if v.keys == nil {
			v.keys, v.items = make([]string, 0, 4), make([]*Value, 0, 4)
		}
		v.keys, v.items = append(v.keys, key), append(v.items, field)
	}
	return v
}

// Grow makes room for some more keys in the map v, and returns v.
func (v *Value) Grow(keys int) *Value {
	if v.index == nil {
		keys = min(keys, smallMap)
		v.keys, v.items = slices.Grow(v.keys, keys), slices.Grow(v.items, keys)
	}
	return v
}

// Ensure returns the map at a path below the map v, putting new maps in place of whatever else is on the way.
func (v *Value) Ensure(origin text.Origin, path ...string) *Value {
	for _, key := range path {
		if v.Get(key).Kind() != Map {
			v.Put(key, NewMap(origin))
		}
		v = v.field(key)
	}
	return v
}

// PutAt is Put for a path below the map v. The maps that it adds on the way start at origin.
func (v *Value) PutAt(origin text.Origin, path Path, field *Value) {
	if field != nil {
		v.Ensure(origin, path[:len(path)-1]...).Put(path[len(path)-1], field)
	}
}

// Delete takes a key out of the map v, and returns what it held.
func (v *Value) Delete(key string) *Value {
	if v.Kind() != Map || v.field(key) == nil {
		return nil
	}
	i := slices.Index(v.keys, key)
	field := v.member(i)
	v.keys = slices.Concat(v.keys[:i], v.keys[i+1:])
	delete(v.index, key)
	if v.index == nil {
		v.items = slices.Delete(v.items, i, i+1)
	}
	return field
}

// Append adds items to the list v, and returns v.
//
//go:noinline
func (v *Value) Append(items ...*Value) *Value {
	v.items = append(v.items, items...)
	return v
}

// InPlaceOf gives v the key position of old, so that findings about v are reported there, and returns v.
func InPlaceOf(old, v *Value) *Value {
	v.Key = old.Key
	return v
}

// Clone copies v deeply.
func (v *Value) Clone() *Value {
	if v == nil {
		return nil
	}
	clone := *v
	clone.items, clone.keys = slices.Clone(v.items), slices.Clip(v.keys)
	for i, item := range v.items {
		clone.items[i] = item.Clone()
	}
	if v.index != nil {
		clone.index = make(map[string]*Value, len(v.index))
		for key, field := range v.index {
			clone.index[key] = field.Clone()
		}
	}
	return &clone
}

// WithoutRuns copies v with holes that name only their expression. Which run of a command gave a value depends on
// all that ran before it, and is no difference between two settings.
func (v *Value) WithoutRuns() *Value {
	var plain *Value
	switch {
	case v.Kind() == List:
		plain = NewList(v.Origin)
		for _, item := range v.Items() {
			plain.Append(item.WithoutRuns())
		}
	case v.Kind() == Map:
		plain = NewMap(v.Origin)
		seen := map[string]int{}
		for key, field := range v.Fields() {
			key = text.WithoutRuns(key)
			seen[key]++
			if seen[key] > 1 { // such as two files from mktemp
				key = fmt.Sprintf("%s (%d)", key, seen[key])
			}
			plain.Put(key, field.WithoutRuns())
		}
	case v.Text().Known():
		return v
	default:
		plain = NewString(text.At(v.Text().Origin(), text.WithoutRuns(v.Str())))
	}
	plain.Origin, plain.Key, plain.Tag, plain.Doubt = v.Origin, v.Key, v.Tag, v.Doubt
	return plain
}
