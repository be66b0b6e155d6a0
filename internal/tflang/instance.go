package tflang

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/nodeboot/nodeboot/internal/text"
)

// Instance is one instance of a resource or of a module call.
type Instance struct {
	Site
	World *World
	// Address is as a plan spells it, with [?] for an unknown key. Key is the last key or index, if it has one.
	Address, Key string
	// StandIn is set where it stands for the instances of an unknown count or for_each, its own or a caller's.
	StandIn *Cause

	module, child *Module
	scope         scope
	config        *Value
}

// Subscript spells a key of for_each in an address.
func Subscript(key string) string {
	if text.HasHole(key) {
		return "[?]"
	}
	return "[" + strconv.Quote(key) + "]"
}

func (m *Module) instances(b *Block) []*Instance {
	all := m.value(b.Type + "." + b.Name)
	if all.From != nil {
		return []*Instance{all.From}
	}
	var instances []*Instance
	for _, member := range entries(all) {
		if member.value.From != nil {
			instances = append(instances, member.value.From)
		}
	}
	return instances
}

// expand gives a block as references see it: one instance, or a list or a map of them.
func (m *Module) expand(b *Block) *Value {
	s := m.scope(text.Text{})
	if count := m.argument(b, "count"); count != nil {
		n, list := 1, NewList(b.At)
		count = m.w.convert(count, &shape{kind: Number})
		if count.Kind() == Number {
			whole, _ := count.number.AsBigFloat().Int64()
			n = int(whole)
		} else {
			list.gap = cmp.Or(count.gap, m.w.fail(b.At, "the count at %s is not a number", b.At).gap)
		}
		if n > maxInstances || !m.w.root.spend(max(n, 0)*stepsPerInstance) {
			n, list.gap = 1, m.w.Unknown(b.At, "count", m.w.root.tooMany()).gap
		}
		for i := range n {
			inner := s.bind("count", NewMap(b.At, map[string]*Value{"index": newInt(b.At, i)}))
			list.items = append(list.items, m.instance(b, inner, strconv.Itoa(i), "["+strconv.Itoa(i)+"]", list.Missing()))
		}
		return list
	}
	collection := m.argument(b, "for_each")
	if collection == nil {
		return m.instance(b, s, "", "", nil)
	}
	if n := collection.size(); n > maxInstances || !m.w.root.spend(n*stepsPerInstance) {
		collection = m.w.Unknown(b.At, "for_each", m.w.root.tooMany())
	}
	collection = collection.spread(Map)
	all := newMap(b.At)
	all.gap = collection.gap
	for _, each := range entries(collection) {
		if collection.kind == List {
			each.key = each.value
		}
		inner := s.bind("each", NewMap(b.At, map[string]*Value{"key": each.key, "value": each.value}))
		key := each.key.Str()
		all.fields[key] = &cell{value: m.instance(b, inner, key, Subscript(key), collection.StandIn(key))}
	}
	return all
}

// tooMany says why a count or for_each is not expanded.
func (r *Root) tooMany() *Cause {
	if r.Exhausted() {
		return tooMuch
	}
	return limitCause(fmt.Sprintf("a count or for_each makes more than %d instances", maxInstances))
}

func (m *Module) instance(b *Block, s scope, key, subscript string, standIn *Cause) *Value {
	in := &Instance{World: m.w, Key: key, StandIn: standIn, module: m, scope: s}
	var calls []*Block
	if m.call != nil {
		in.StandIn, calls = cmp.Or(standIn, m.call.StandIn), slices.Concat(m.call.calls, []*Block{m.call.Block})
	}
	in.Site = m.w.root.site(m.node, b, calls)
	if b.inputs == nil {
		in.Address = m.prefix() + b.Type + "." + b.Name + subscript
	}
	v := NewObject(b.At, in.Get)
	if n := m.children[b]; n != nil {
		in.child = newModule(m.w, n, in)
		v = in.child.outputs(b.At)
	}
	v.From = in
	return v
}

// Prefix is the address of the module that the instance lies in, with a final dot. In the root it is empty.
func (in *Instance) Prefix() string { return in.module.prefix() }

// Config gives the arguments as a map. Nested blocks are lists of maps.
func (in *Instance) Config() *Value {
	if in.inputs != nil {
		return in.inputs(in.World)
	}
	if in.config != nil {
		return in.config
	}
	in.config = newMap(in.At)
	for _, body := range in.bodies {
		s := in.scope
		s.src = body.src
		maps.Copy(in.config.fields, s.attributes(body.Body, in.At).fields)
	}
	return in.config
}

// Get gives an attribute, or an output of a module, as a reference sees it.
func (in *Instance) Get(name string) *Value {
	v := in.World.root.loader.provider.Attribute(in, name)
	if v != nil && v.From != nil {
		return v
	}
	if v == nil && in.Type != "module" {
		v = in.Config().Get(name)
	}
	if !v.IsSet() {
		return in.Computed(name)
	}
	return v.with(func(v *Value) { v.From = in })
}

// Computed gives an attribute that is known only after apply.
func (in *Instance) Computed(name string) *Value {
	display := in.Type + "." + in.Name + "." + name
	cause := deployed(display)
	if in.Unread != nil && in.Unread.Limit {
		cause = in.Unread
	}
	opaque := in.Type == "data.terraform_remote_state" || in.Type == "module" && !in.World.root.loader.provider.Models(in.Source)
	return in.World.unknown(in.At, gap{id: in.Address + "." + name, display: display, cause: cause, computed: !opaque}).
		with(func(v *Value) { v.From = in })
}

// attributes gives the attributes and nested blocks of a body as a map.
func (s scope) attributes(body *hclsyntax.Body, at text.Origin) *Value {
	m := newMap(at)
	s.root.spend(len(body.Attributes) + len(body.Blocks))
	for name, a := range body.Attributes {
		m.fields[name] = s.lazily(s.origin(a.NameRange), func() *Value { return s.eval(a.Expr) })
	}
	for _, b := range body.Blocks {
		if name := blockName(b); m.fields[name] == nil {
			m.fields[name] = s.lazily(s.origin(b.TypeRange), func() *Value { return s.blocks(body, name) })
		}
	}
	return m
}

func blockName(b *hclsyntax.Block) string {
	if b.Type == "dynamic" && len(b.Labels) == 1 {
		return b.Labels[0]
	}
	return b.Type
}

// blocks gives the nested blocks of one type, dynamic ones included.
func (s scope) blocks(body *hclsyntax.Body, name string) *Value {
	list := NewList(text.Origin{})
	for _, b := range body.Blocks {
		if blockName(b) != name {
			continue
		}
		at := s.origin(b.TypeRange)
		list.At = list.At.Or(at)
		if b.Type != "dynamic" {
			list.items = append(list.items, s.attributes(b.Body, at))
			continue
		}
		forEach, iterator := b.Body.Attributes["for_each"], name
		if a := b.Body.Attributes["iterator"]; a != nil {
			iterator = hcl.ExprAsKeyword(a.Expr)
		}
		if forEach == nil || len(b.Body.Blocks) == 0 {
			return s.fail(at, "the dynamic block at %s lacks for_each or content", at)
		}
		collection := s.eval(forEach.Expr).spread(List)
		if collection.isOpen() {
			list.gap = collection.gap
		}
		for _, each := range entries(collection) {
			if !s.root.spend(stepsPerInstance) {
				return s.beyondLimit(at)
			}
			inner := s.bind(iterator, NewMap(at, map[string]*Value{"key": each.key, "value": each.value}))
			list.items = append(list.items, inner.attributes(b.Body.Blocks[0].Body, at))
		}
	}
	return list
}
