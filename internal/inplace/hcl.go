package inplace

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/nodeboot/nodeboot/internal/edit"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/tflang"
)

// hclFile is a parsed file of Terraform's or Terragrunt's.
type hclFile struct {
	text.Text
	body *hclsyntax.Body
	// nodes are in the order of the file, an outer one before those in it.
	nodes []hclsyntax.Node
}

func isHCL(name string) bool {
	return slices.Contains([]string{".tf", ".tofu", ".tfvars", ".hcl"}, path.Ext(name))
}

func parseHCL(file text.Text) (*hclFile, error) {
	parsed, problems := hclsyntax.ParseConfig([]byte(file.String()), "", hcl.InitialPos)
	if problems.HasErrors() || !isHCL(file.Origin().File()) {
		return nil, fmt.Errorf("%s is not Terraform source that can be edited", file.Origin().File())
	}
	f := &hclFile{Text: file, body: parsed.Body.(*hclsyntax.Body)}
	_ = hclsyntax.VisitAll(f.body, func(n hclsyntax.Node) hcl.Diagnostics {
		f.nodes = append(f.nodes, n)
		return nil
	})
	slices.SortStableFunc(f.nodes, func(a, b hclsyntax.Node) int { return start(a) - start(b) })
	return f, nil
}

// hclAt parses the file that an origin lies in.
func hclAt(at text.Origin) (*hclFile, int, error) {
	file, offset, err := edit.Locate(at)
	if err != nil {
		return nil, 0, err
	}
	f, err := parseHCL(file)
	return f, offset, err
}

// moduleFiles parses the source files of a directory that have a word. Those that cannot be read are no part of any group.
func moduleFiles(fsys fs.FS, dir, word string) (files []*hclFile) {
	entries, _ := fs.ReadDir(fsys, dir)
	for _, entry := range entries {
		if !tflang.IsSource(entry.Name()) {
			continue
		}
		if file, err := readFile(fsys, path.Join(dir, entry.Name())); err == nil && strings.Contains(file.String(), word) {
			if f, err := parseHCL(file); err == nil {
				files = append(files, f)
			}
		}
	}
	return files
}

func readFile(fsys fs.FS, name string) (text.Text, error) {
	if info, err := fs.Stat(fsys, name); err != nil || !info.Mode().IsRegular() || info.Size() > tflang.MaxFile {
		return text.Text{}, fmt.Errorf("%s cannot be read", name)
	}
	data, err := fs.ReadFile(fsys, name)
	return text.File(name, text.DecodeBOM(string(data))), err
}

func start(n hclsyntax.Node) int { return n.Range().Start.Byte }

func end(n hclsyntax.Node) int { return n.Range().End.Byte }

func holds(n hclsyntax.Node, offset int) bool { return start(n) <= offset && offset < end(n) }

func (f *hclFile) source(n hclsyntax.Node) string { return f.String()[start(n):end(n)] }

func (f *hclFile) dir() string { return path.Dir(f.Origin().File()) }

// blockAt gives the top-level block around an offset, or nil.
func (f *hclFile) blockAt(offset int) *hclsyntax.Block {
	if i := slices.IndexFunc(f.body.Blocks, func(b *hclsyntax.Block) bool { return holds(b, offset) }); i >= 0 {
		return f.body.Blocks[i]
	}
	return nil
}

// object is a block's body or an object's braces.
type object struct {
	*hclFile
	// open and shut are the offsets of the braces.
	open, shut int
	isBlock    bool
	items      []item
}

// item is an attribute of an object.
type item struct {
	in    *object
	name  string
	from  int
	value hclsyntax.Expression
}

// objectOf gives nil for a node that is neither a block nor an object.
func (f *hclFile) objectOf(n hclsyntax.Node) *object {
	o := &object{hclFile: f, open: start(n), shut: end(n) - 1}
	switch n := n.(type) {
	case *hclsyntax.Block:
		o.open, o.isBlock = n.OpenBraceRange.Start.Byte, true
		for _, name := range slices.Sorted(maps.Keys(n.Body.Attributes)) {
			o.items = append(o.items, item{o, name, start(n.Body.Attributes[name]), n.Body.Attributes[name].Expr})
		}
	case *hclsyntax.ObjectConsExpr:
		for _, entry := range n.Items {
			o.items = append(o.items, item{o, strings.Trim(f.source(entry.KeyExpr), `"`), start(entry.KeyExpr), entry.ValueExpr})
		}
	default:
		return nil
	}
	return o
}

func (o *object) get(name string) *item {
	if i := slices.IndexFunc(o.items, func(it item) bool { return it.name == name }); i >= 0 {
		return &o.items[i]
	}
	return nil
}

// itemAround gives the innermost attribute that holds an offset, or nil.
func (f *hclFile) itemAround(offset int) (found *item) {
	for _, n := range f.nodes {
		if o := f.objectOf(n); o != nil && holds(n, offset) {
			for i, it := range o.items {
				if it.from <= offset && offset < end(it.value) {
					found = &o.items[i]
				}
			}
		}
	}
	return found
}

// objectAt gives the block or the object that starts at an origin. Of a call of merge it gives the last object.
func objectAt(at text.Origin) (*object, error) {
	f, offset, err := hclAt(at)
	if err != nil {
		return nil, err
	}
	for _, n := range f.nodes {
		if block, ok := n.(*hclsyntax.Block); ok && start(n) <= offset && offset < block.OpenBraceRange.End.Byte {
			return f.objectOf(n), nil
		}
		if start(n) != offset {
			continue
		}
		if call, ok := n.(*hclsyntax.FunctionCallExpr); ok && call.Name == "merge" && len(call.Args) > 0 {
			n = call.Args[len(call.Args)-1]
		}
		if o, ok := n.(*hclsyntax.ObjectConsExpr); ok {
			return f.objectOf(o), nil
		}
	}
	return nil, fmt.Errorf("its inputs are computed (%s), so there is no place to add one", at)
}

func (o *object) lineIndent(offset int) string {
	from, to := edit.LineAt(o.String(), offset)
	return indentOf(o.String()[from:to])
}

// add gives the edit that adds attributes, each with its line break, as a group of their own at the object's end.
func (o *object) add(attributes string) edit.Edit {
	outer := o.lineIndent(o.open)
	inner, before := outer+"  ", strings.TrimRight(o.String()[:o.shut], " \t")
	if !strings.HasSuffix(before, "\n") {
		if one := strings.TrimSuffix(attributes, "\n"); !o.isBlock && len(o.items) > 0 && !strings.Contains(one, "\n") {
			return edit.Edit{File: o.Text, From: o.open + 1, To: o.open + 1, Text: " " + one + ","}
		}
		return edit.Edit{File: o.Text, From: len(before), To: o.shut, Text: "\n" + indented(inner, attributes) + outer}
	}
	if len(o.items) > 0 && strings.Contains(o.String()[o.open:o.items[0].from], "\n") {
		inner = o.lineIndent(o.items[0].from)
	}
	if above := strings.TrimRight(before, "\r\n"); len(o.items) > 0 && strings.Count(before[len(above):], "\n") == 1 {
		attributes = "\n" + attributes
	}
	return edit.Edit{File: o.Text, From: len(before), To: len(before), Text: indented(inner, attributes)}
}

// valueEnd leaves out the carriage return that the parser counts as part of a here-document's last line.
func (it *item) valueEnd() int { return len(strings.TrimRight(it.in.String()[:end(it.value)], "\r")) }

// replace gives the edit that puts attributes in the item's place.
func (it *item) replace(attributes string) edit.Edit {
	indent := it.in.lineIndent(it.from)
	return edit.Edit{File: it.in.Text, From: it.from, To: it.valueEnd(), Text: strings.TrimSpace(indented(indent, attributes))}
}

// remove gives the edit that takes the item away, with its lines unless they hold something else.
func (it *item) remove() edit.Edit {
	content := it.in.String()
	to := len(content) - len(strings.TrimLeft(strings.TrimPrefix(strings.TrimLeft(content[it.valueEnd():], " \t"), ","), " \t"))
	from, _ := edit.LineAt(content, it.from)
	if _, lineEnd := edit.LineAt(content, to); strings.TrimSpace(content[from:it.from]+content[to:lineEnd]) == "" {
		// Of two blank lines around it, one goes too.
		above, _ := edit.LineAt(content, max(0, from-1))
		if _, below := edit.LineAt(content, lineEnd); strings.TrimSpace(content[above:from]+content[lineEnd:below]) == "" {
			lineEnd = below
		}
		return edit.Edit{File: it.in.Text, From: from, To: lineEnd}
	}
	return edit.Edit{File: it.in.Text, From: it.from, To: to}
}

// heredoc spells text that is already escaped as a here-document.
func heredoc(content string) string {
	marker := "EOT"
	for slices.Contains(strings.Fields(content), marker) {
		marker += "_"
	}
	return "<<-" + marker + "\n" + indented("  ", strings.TrimSuffix(content, "\n")+"\n") + marker + "\n"
}

// templateOf gives the template that a string or a here-document is, or nil for any other expression.
func (f *hclFile) templateOf(n hclsyntax.Node) *template {
	switch n.(type) {
	case *hclsyntax.TemplateExpr, *hclsyntax.TemplateWrapExpr:
	default:
		return nil
	}
	source := f.source(n)
	if strings.HasPrefix(source, `"`) {
		return &template{file: f.Text, from: start(n) + 1, to: end(n) - 1, dialect: quotedHCL}
	}
	if !strings.HasPrefix(source, "<<") {
		return nil
	}
	t := &template{file: f.Text, dialect: terraform}
	t.from, t.to = start(n)+strings.IndexByte(source, '\n')+1, start(n)+strings.LastIndexByte(source, '\n')+1
	if strings.HasPrefix(source, "<<-") {
		t.indent = commonIndent(f.String()[t.from:t.to])
	}
	return t
}

func commonIndent(body string) string {
	indent, found := "", false
	for line := range strings.Lines(body) {
		if own := indentOf(line); strings.TrimSpace(line) != "" && (!found || len(own) < len(indent)) {
			indent, found = own, true
		}
	}
	return indent
}
