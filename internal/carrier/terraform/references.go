package terraform

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// maxSteps bounds the references that are followed from one attribute.
const maxSteps = 500

// module is the configuration of a module, indexed when it is first needed.
type module struct {
	raw gjson.Result
	// source and arguments are those of the call, and forEach is its for_each.
	source    string
	arguments map[string]gjson.Result
	forEach   gjson.Result

	resources map[string]gjson.Result
	calls     map[string]*module
	outputs   map[string]gjson.Result
	// outputNames are in the order of the plan, so that a search through all outputs always ends in the same place.
	outputNames []string
}

func (m *module) index() *module {
	if m.resources != nil {
		return m
	}
	members := fields(m.raw)
	m.resources, m.calls, m.outputs = map[string]gjson.Result{}, map[string]*module{}, fields(members["outputs"])
	m.outputNames = keys(members["outputs"])
	for _, item := range members["resources"].ForEach {
		if kind := kindOf(item); kind != "" {
			m.resources[kind+"."+item.Get("name").Str] = item
		}
	}
	for name, call := range members["module_calls"].ForEach {
		parts := fields(call)
		m.calls[name.Str] = &module{
			raw: parts["module"], source: parts["source"].Str, arguments: fields(parts["expressions"]),
			forEach: parts["for_each_expression"],
		}
	}
	return m
}

// scope is one instance of a module.
type scope struct {
	parent *scope
	// prefix starts the addresses in it, and key is its index.
	prefix, name, key string
	depth             int
	config            *module
	children          map[string]map[string]*scope
	blocks            map[string]map[string]*resource
}

// descend finds or makes the scope with an address below s.
func (s *scope) descend(address string) *scope {
	for steps := segments(address); len(steps) > 1 && s.depth < maxModuleDepth; steps = steps[2:] {
		name, key := cutKey(steps[1])
		if s.children[name][key] == nil {
			child := &scope{parent: s, prefix: s.prefix + "module." + name + key + ".", name: name, key: key, depth: s.depth + 1}
			put(&s.children, name, key, child)
		}
		s = s.children[name][key]
	}
	return s
}

func put[T any](m *map[string]map[string]T, name, key string, v T) {
	if *m == nil {
		*m = map[string]map[string]T{}
	}
	if (*m)[name] == nil {
		(*m)[name] = map[string]T{}
	}
	(*m)[name][key] = v
}

func (s *scope) module() *module {
	if s.config == nil {
		s.config = cmp.Or(s.parent.module().calls[s.name], &module{})
	}
	return s.config.index()
}

// config is the block that r is an instance of.
func (r *resource) config() gjson.Result { return r.scope.module().resources[r.block()] }

// segments splits an address or a reference at the dots outside its keys.
func segments(address string) []string {
	var all []string
	start, quoted := 0, false
	for i := 0; i < len(address); i++ {
		switch c := address[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case c == '.' && !quoted:
			all, start = append(all, address[start:i]), i+1
		}
	}
	return append(all, address[start:])
}

func cutKey(segment string) (name, key string) {
	if i := strings.IndexByte(segment, '['); i >= 0 {
		return segment[:i], segment[i:]
	}
	return segment, ""
}

// search follows an attribute's references to resources of some kinds.
type search struct {
	kinds []string
	found []*resource
	// blind is where the trail ended in what a plan leaves out of the configuration: a local or a dynamic block.
	blind []*scope
	steps int
}

// trace follows the first of the attributes that r's configuration sets.
func (r *resource) trace(kinds []string, attributes ...string) *search {
	s := &search{kinds: kinds}
	config := r.config()
	for _, attribute := range attributes {
		if expression := config.Get("expressions." + attribute); expression.Exists() {
			s.follow(r.scope, expression, config.Get("for_each_expression"), r.key)
			return s
		}
	}
	s.blind = []*scope{r.scope}
	return s
}

// only gives the resource that was found, if there is no other.
func (s *search) only() *resource {
	if len(s.found) != 1 || s.steps > maxSteps {
		return nil
	}
	return s.found[0]
}

// follow goes through an expression in a scope. A plan does not show an index that is computed, so it is taken
// to be key, that of the instance that the trail came from.
func (s *search) follow(in *scope, expression, forEach gjson.Result, key string) {
	previous := ""
	for _, reference := range expression.Get("references").ForEach {
		// Each reference is followed by the shorter ones that it starts with.
		if rest, ok := strings.CutPrefix(previous, reference.Str); ok && rest != "" && strings.ContainsAny(rest[:1], ".[") {
			continue
		}
		previous = reference.Str
		if s.steps++; s.steps > maxSteps {
			return
		}
		if parts := segments(reference.Str); len(parts) > 1 {
			s.step(in, parts, forEach, key)
		}
	}
}

func (s *search) step(in *scope, parts []string, forEach gjson.Result, key string) {
	if parts[0] == "data" && len(parts) > 2 {
		parts = []string{"data." + parts[1], parts[2]}
	}
	name, written := cutKey(parts[1])
	switch parts[0] {
	case "local":
		s.blind = append(slices.DeleteFunc(s.blind, func(other *scope) bool { return other == in }), in)
	case "each":
		if name == "value" {
			s.follow(in, forEach, gjson.Result{}, key)
		}
	case "var":
		if in.parent != nil {
			s.follow(in.parent, in.module().arguments[name], in.module().forEach, cmp.Or(in.key, key))
		}
	case "module":
		child := pick(in.children[name], written, key)
		if child == nil {
			return
		}
		if len(parts) > 2 {
			output, _ := cutKey(parts[2])
			s.follow(child, child.module().outputs[output].Get("expression"), gjson.Result{}, key)
			return
		}
		for _, output := range child.module().outputNames {
			if s.steps++; s.steps <= maxSteps {
				s.follow(child, child.module().outputs[output].Get("expression"), gjson.Result{}, key)
			}
		}
	default:
		if r := pick(in.blocks[parts[0]+"."+name], written, key); r != nil && slices.Contains(s.kinds, r.kind) &&
			!slices.Contains(s.found, r) {
			s.found = append(s.found, r)
		}
	}
}

// pick gives the instance with the written key, or else the only one, or else the one with the likely key.
func pick[T any](instances map[string]*T, written, likely string) *T {
	if written != "" {
		return instances[written]
	}
	if len(instances) == 1 {
		for _, only := range instances {
			return only
		}
	}
	return instances[likely]
}
