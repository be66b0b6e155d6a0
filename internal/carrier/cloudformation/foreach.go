package cloudformation

import (
	"strings"

	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
)

// unroll puts the resources of a map into all, and those of each Fn::ForEach once for each of its items.
// Of a list that is not known, one unknown item stands for all.
func (t *template) unroll(resources, all *value.Value) {
	e := t.evaluator()
	for id, resource := range resources.Fields() {
		if !strings.HasPrefix(id, "Fn::ForEach::") {
			all.Put(id, resource)
			continue
		}
		name, list := resource.Get("0").Str(), e.eval(resource.Get("1"))
		if list.Kind() != value.List {
			list = value.NewList(resource.Origin, unknown(resource.Origin, name))
		}
		for _, item := range list.Items() {
			t.unroll(t.bind(resource.Get("2"), name, item.Text()), all)
		}
	}
}

// bind copies v with a loop's variable filled in.
func (t *template) bind(v *value.Value, name string, item text.Text) *value.Value {
	if v == nil || !t.spend(perValue+v.Text().Len()+strings.Count(v.Str(), name)*item.Len()) {
		return nil
	}
	var out *value.Value
	switch call, argument := function(v); {
	case call == "Ref" && argument.Str() == name:
		return value.InPlaceOf(v, value.NewString(item))
	case v.Kind() == value.String:
		out = value.NewString(fillIn(v.Text(), name, item))
	case v.Kind() == value.List:
		out = value.NewList(v.Origin)
		for _, element := range v.Items() {
			if element = t.bind(element, name, item); element != nil {
				out.Append(element)
			}
		}
	case v.Kind() == value.Map:
		out = value.NewMap(v.Origin)
		for key, field := range v.Fields() {
			if t.spend(strings.Count(key, name) * item.Len()) {
				out.Put(fillIn(text.Plain(key), name, item).String(), t.bind(field, name, item))
			}
		}
	default:
		return v
	}
	out.Origin, out.Key, out.Tag = v.Origin, v.Key, v.Tag
	return out
}

var notAlphanumeric = lazyregexp.New(`[^\pL\p{Nd}]+`)

// fillIn replaces ${name} by the item, and &{name} by its letters and digits.
func fillIn(s text.Text, name string, item text.Text) text.Text {
	plain := notAlphanumeric().ReplaceAllString(item.String(), "")
	var b text.Builder
	for i, piece := range s.ReplaceAll("&{"+name+"}", plain).Split("${" + name + "}") {
		if i > 0 {
			b.Add(item)
		}
		b.Add(piece)
	}
	return b.Text()
}
