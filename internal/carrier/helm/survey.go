package helm

import (
	"maps"
	"path"
	"slices"
	"text/template/parse"

	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
)

// template is a file that Helm renders, with what its syntax tells.
type template struct {
	*source
	classes []class
	hasPool bool
	// feeds says what each action of the body may print.
	feeds   map[parse.Pos]*feed
	helpers []string
}

// class is a place that declares an EC2NodeClass.
type class struct {
	// at may lie in a helper or a values file, and within is the place in the template that leads there.
	at, within text.Origin
	guards     []guard
	// isGuess is set where an action prints the kind, which may so turn out to be another.
	isGuess bool
}

// guard is a condition with the outcome that leads to a class.
type guard struct {
	condition parse.Node
	scope     scope
	want      bool
}

// feed is what an action draws on: values, and the text of helpers and files.
type feed struct {
	paths []value.Path
	texts []text.Text
}

// scope says which values the dot and the variables stand for, where that can be told. The dot's name is ".".
type scope struct {
	root  value.Path
	names map[string]value.Path
}

func (s scope) with(name string, path value.Path) scope {
	s.names = maps.Clone(s.names)
	s.names[name] = path
	return s
}

// resolve gives the path of the value that an expression stands for, or nil.
func (s scope) resolve(n parse.Node) value.Path {
	switch n := n.(type) {
	case *parse.DotNode:
		return s.names["."]
	case *parse.FieldNode:
		return s.follow(s.names["."], n.Ident)
	case *parse.VariableNode:
		return s.follow(s.names[n.Ident[0]], n.Ident[1:])
	case *parse.ChainNode:
		return s.follow(s.resolve(n.Node), n.Field)
	case *parse.PipeNode:
		if n != nil && (len(n.Cmds) == 1 || len(n.Cmds) == 2 && function(n.Cmds[1]) == "default") {
			return s.resolve(n.Cmds[0])
		}
	case *parse.CommandNode:
		switch name := function(n); {
		case len(n.Args) == 1:
			return s.resolve(n.Args[0])
		case name == "default" || name == "required":
			return s.resolve(n.Args[len(n.Args)-1])
		case name == "index" || name == "get":
			var keys []string
			for _, arg := range n.Args[2:] {
				keys = append(keys, literal(arg, every))
			}
			return s.follow(s.resolve(n.Args[1]), keys)
		}
	}
	return nil
}

func (s scope) follow(from value.Path, keys []string) value.Path {
	// Charts hand their root around under many names, as in $.root.Values.
	if i := slices.Index(keys, "Values"); from == nil && i >= 0 {
		return append(value.Path{}, s.root.To(keys[i+1:]...)...)
	}
	if from == nil {
		return nil
	}
	return append(value.Path{}, from.To(keys...)...)
}

// function names what a command calls, if it is a function.
func function(command *parse.CommandNode) string {
	if name, ok := command.Args[0].(*parse.IdentifierNode); ok {
		return name.Ident
	}
	return ""
}

func literal(n parse.Node, otherwise string) string {
	if s, ok := n.(*parse.StringNode); ok {
		return s.Text
	}
	return otherwise
}

// survey finds the templates that can yield an EC2NodeClass or a NodePool.
func survey(c *chart, values *value.Value) []*template {
	defines := map[string]*source{}
	for _, s := range slices.Backward(c.sources) {
		for name := range s.defines {
			defines[name] = s
		}
	}
	var templates []*template
	for _, s := range c.sources {
		if s.isPartial() || s.stem() == "NOTES" {
			continue
		}
		t := &template{source: s, feeds: map[parse.Pos]*feed{}}
		w := &walker{template: t, chart: c, values: values, defines: defines, entered: map[string]*feed{}}
		top := place{source: s, scope: scope{s.scope, map[string]value.Path{}}}
		for _, condition := range s.conditions {
			top.guards = append(top.guards, guard{&parse.DotNode{}, top.scope.with(".", condition), true})
		}
		if s.body == nil {
			w.findKinds(s.text, 0, s.text.Len(), top)
		}
		w.list(s.body, top)
		if len(t.classes) > 0 || t.hasPool {
			templates = append(templates, t)
		}
	}
	return templates
}

// walker goes through one template, and the helpers that it includes.
type walker struct {
	*template
	chart   *chart
	values  *value.Value
	defines map[string]*source
	// entered gives the action for which each helper was last gone through.
	entered map[string]*feed
	// inKind is set while it looks at what prints a kind.
	inKind bool
}

// place is where a walker stands. Inside an action of the template's body, feed and action are that one's.
type place struct {
	source *source
	scope  scope
	guards []guard
	feed   *feed
	action text.Origin
}

func (w *walker) list(list *parse.ListNode, p place) {
	if list == nil {
		return
	}
	for i, n := range list.Nodes {
		switch n := n.(type) {
		case *parse.TextNode:
			w.findKinds(p.source.text, int(n.Pos), int(n.Pos)+len(n.Text), p)
			if i+1 < len(list.Nodes) {
				w.findPrintedKind(n, list.Nodes[i+1], p)
			}
		case *parse.ActionNode:
			w.expression(n.Pipe, w.inAction(n, p))
			if len(n.Pipe.Decl) > 0 {
				p.scope = p.scope.with(n.Pipe.Decl[0].Ident[0], p.scope.resolve(n.Pipe))
			}
		case *parse.TemplateNode:
			w.enter(n.Name, n.Pipe, w.inAction(n, p))
		case *parse.IfNode:
			w.branch(&n.BranchNode, p)
		case *parse.WithNode:
			w.branch(&n.BranchNode, p)
		case *parse.RangeNode:
			w.branch(&n.BranchNode, p)
		}
	}
}

func (w *walker) inAction(n parse.Node, p place) place {
	if p.feed == nil {
		p.feed, p.action = &feed{}, w.text.OriginAt(int(n.Position()))
		w.feeds[n.Position()] = p.feed
	}
	return p
}

func (w *walker) branch(n *parse.BranchNode, p place) {
	then, otherwise, path := p, p, p.scope.resolve(n.Pipe)
	if n.NodeType == parse.NodeRange {
		path = p.scope.follow(path, []string{every})
	} else {
		then.guards = append(slices.Clip(p.guards), guard{n.Pipe, p.scope, true})
		otherwise.guards = append(slices.Clip(p.guards), guard{n.Pipe, p.scope, false})
	}
	if n.NodeType != parse.NodeIf {
		then.scope = then.scope.with(".", path)
	}
	if declared := n.Pipe.Decl; len(declared) > 0 {
		then.scope = then.scope.with(declared[len(declared)-1].Ident[0], path)
	}
	w.list(n.List, then)
	w.list(n.ElseList, otherwise)
}

// expression notes what an expression draws on.
func (w *walker) expression(n parse.Node, p place) {
	if path := p.scope.resolve(n); len(path) > len(p.scope.root) {
		p.feed.paths = append(p.feed.paths, path)
		for _, found := range expand(w.values, path) {
			w.findObjects(w.values.Get(found...), p)
		}
		if _, piped := n.(*parse.PipeNode); !piped {
			return
		}
	}
	switch n := n.(type) {
	case *parse.PipeNode:
		for _, command := range n.Cmds {
			w.expression(command, p)
		}
	case *parse.CommandNode:
		args := n.Args
		if function(n) == "include" && len(args) == 3 && w.enter(literal(args[1], ""), args[2], p) {
			return
		}
		for _, arg := range args {
			w.expression(arg, p)
		}
	case *parse.StringNode:
		for _, asset := range w.chart.assets {
			if asset.file == path.Join(w.archive, w.dir, n.Text) {
				p.feed.texts, w.helpers = append(p.feed.texts, asset.text), append(w.helpers, asset.file)
				w.findKinds(asset.text, 0, asset.text.Len(), p)
			}
		}
	}
}

// enter goes through a helper, once for each action, and reports whether the helper knows what it is given.
func (w *walker) enter(name string, argument parse.Node, p place) bool {
	helper, dot := w.defines[name], p.scope.resolve(argument)
	if helper == nil || w.entered[name] == p.feed {
		return false
	}
	w.entered[name] = p.feed
	if helper.archive == "" {
		w.helpers = append(w.helpers, helper.file)
	}
	body := helper.defines[name].Root
	p.source, p.scope.names = helper, map[string]value.Path{".": dot, "$": dot}
	p.feed.texts = append(p.feed.texts, helper.text.Slice(int(body.Pos), helper.endOf(body)))
	w.list(body, p)
	return dot != nil
}

// endOf gives an offset between the end of a helper's body and the start of the next.
func (s *source) endOf(body *parse.ListNode) int {
	end := s.text.Len()
	for _, other := range s.defines {
		if other.Root.Pos > body.Pos {
			end = min(end, int(other.Root.Pos))
		}
	}
	return end
}
