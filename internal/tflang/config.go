package tflang

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/nodeboot/nodeboot/internal/overlay"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
)

// Provider stands in for what Terraform would download. Each method gives nil for what it does not know.
type Provider interface {
	// Attribute gives a computed attribute of a resource, or an output of a module whose source is not read.
	Attribute(of *Instance, name string) *Value
	// Function gives the result of a function that the language lacks.
	Function(w *World, name string, args []*Value, at text.Origin) *Value
	// Models reports a module that Attribute stands in for, so that an installed copy is not read.
	Models(source string) bool
}

// Loader reads and parses each file once. It is not safe for concurrent use.
type Loader struct {
	ctx        context.Context
	fsys       fs.FS
	workingDir overlay.WorkingDir
	provider   Provider
	builtins   map[string]builtin

	configs   map[string]*config
	parsed    map[string]*file
	contents  map[string]text.Text
	templates map[string]parsedTemplate
	listings  map[string][]fs.DirEntry
	// unresolved holds the paths with holes that functions were asked to read.
	unresolved map[string]bool
	// Problems are the files that could not be parsed, each with its first fault.
	Problems []Problem
}

// Problem is a file that cannot be read.
type Problem struct {
	File    string
	At      text.Origin
	Message string
	// Syntax is set where Terraform would refuse the file too.
	Syntax bool
}

// NewLoader gives a loader of the files of fsys, which has to follow paths that lead upwards if modules do.
func NewLoader(ctx context.Context, fsys fs.FS, workingDir overlay.WorkingDir, provider Provider) *Loader {
	return &Loader{
		ctx: ctx, fsys: fsys, workingDir: workingDir, provider: provider, builtins: builtins(),
		configs: map[string]*config{}, parsed: map[string]*file{}, listings: map[string][]fs.DirEntry{},
		contents: map[string]text.Text{}, templates: map[string]parsedTemplate{}, unresolved: map[string]bool{},
	}
}

var errTooLarge = fmt.Errorf("is larger than %d MiB, the most that nodeboot reads of Terraform's files", MaxFile>>20)

func (l *Loader) read(name string) (text.Text, error) {
	if content, ok := l.contents[name]; ok {
		return content, nil
	}
	info, err := fs.Stat(l.fsys, name)
	switch {
	case err != nil:
		return text.Text{}, err
	case !info.Mode().IsRegular():
		return text.Text{}, errors.New("is not a regular file")
	case info.Size() > MaxFile:
		return text.Text{}, errTooLarge
	}
	data, err := fs.ReadFile(l.fsys, name)
	if err != nil {
		return text.Text{}, err
	}
	l.contents[name] = text.OneOfMany(name, string(data))
	return l.contents[name], nil
}

// Used reports whether the configuration has read a file, or one whose path is not wholly known and may be it.
func (l *Loader) Used(name string) bool {
	if _, read := l.contents[name]; read {
		return true
	}
	for pattern := range l.unresolved {
		if before, _, _, _ := text.CutHole(pattern); before != "" && couldBe(pattern, name) {
			return true
		}
	}
	return false
}

// file is a parsed file. Of one with a fault, body holds the blocks and attributes before the fault.
type file struct {
	src    text.Text
	body   *hclsyntax.Body
	broken bool
}

func (l *Loader) parse(name string) *file {
	if f := l.parsed[name]; f != nil {
		return f
	}
	f := &file{src: text.OneOfMany(name, ""), body: &hclsyntax.Body{}, broken: true}
	l.parsed[name] = f
	content, err := l.read(name)
	if err == nil {
		f.src = text.OneOfMany(name, text.DecodeBOM(content.String()))
		err = checkTokens(f.src.String(), hclsyntax.LexConfig)
	}
	if isEncrypted(content.String()) {
		return f
	}
	if err != nil {
		l.Problems = append(l.Problems, Problem{File: name, At: f.src.Origin(), Message: err.Error()})
		return f
	}
	parsed, problems := hclsyntax.ParseConfig([]byte(f.src.String()), name, hcl.InitialPos)
	f.body, f.broken = parsed.Body.(*hclsyntax.Body), problems.HasErrors()
	if f.broken {
		message, offset := describe(problems[0])
		l.Problems = append(l.Problems, Problem{name, f.src.OriginAt(offset), message, true})
		f.body.Blocks = slices.DeleteFunc(f.body.Blocks, func(b *hclsyntax.Block) bool {
			return b.Body == nil || b.Range().End.Byte >= offset
		})
		maps.DeleteFunc(f.body.Attributes, func(_ string, a *hclsyntax.Attribute) bool { return a.SrcRange.End.Byte >= offset })
	}
	return f
}

// isEncrypted knows the forms of git-crypt, SOPS, Ansible Vault, age and PGP. Terraform never sees a file so.
func isEncrypted(content string) bool {
	return slices.ContainsFunc([]string{"\x00GITCRYPT", "$ANSIBLE_VAULT", "age-encryption.org", "-----BEGIN PGP", "-----BEGIN AGE"},
		func(start string) bool { return strings.HasPrefix(content, start) }) ||
		strings.HasPrefix(content, "{") && strings.Contains(content, "ENC[AES256_GCM")
}

func describe(problem *hcl.Diagnostic) (message string, offset int) {
	if problem.Subject != nil {
		offset = problem.Subject.Start.Byte
	}
	detail, _, _ := strings.Cut(problem.Detail, "\n")
	return strings.TrimSuffix(strings.ToLower(problem.Summary)+": "+detail, "."), offset
}

// Block is a top-level block of a module.
type Block struct {
	// Type is "module", or a resource's type, with "data." before that of a data source.
	Type, Name string
	At         text.Origin
	// Source and Version are a module's. An installed copy's version outranks the constraint.
	Source, Version string
	// Text is the block as it is written.
	Text string
	// bodies holds the block's own, and then those of override files.
	bodies []body
	// inputs, if set, gives a module's arguments in place of bodies.
	inputs func(*World) *Value
}

type body struct {
	src text.Text
	*hclsyntax.Body
}

// attribute finds an attribute, with the file that it stands in.
func (b *Block) attribute(name string) (*hclsyntax.Attribute, text.Text) {
	for _, body := range slices.Backward(b.bodies) {
		if a := body.Attributes[name]; a != nil {
			return a, body.src
		}
	}
	return nil, text.Text{}
}

// constant gives a string attribute that needs no evaluation, or else its source.
func (b *Block) constant(name string) string {
	a, src := b.attribute(name)
	if a == nil {
		return ""
	}
	if e, ok := a.Expr.(*hclsyntax.TemplateExpr); ok && e.IsStringLiteral() {
		if v, _ := e.Value(nil); v.Type() == cty.String && v.IsKnown() {
			return v.AsString()
		}
	}
	return scope{src: src}.source(a.Expr.Range()).String()
}

// config is the parsed files of one module.
type config struct {
	dir string
	// blocks is by type and name, as an address spells them. Locals holds one block for each local value.
	blocks, locals map[string]*Block
	// order lists the resources and module calls.
	order []*Block
	moves []*Block
	// deployed is set where a backend or a provider's settings show a root module.
	deployed bool
	// broken names a file that could not be read whole.
	broken string
}

// IsSource reports whether a file's name is that of Terraform's or OpenTofu's source.
func IsSource(name string) bool {
	return (path.Ext(name) == ".tf" || path.Ext(name) == ".tofu") && !strings.HasPrefix(path.Base(name), ".")
}

func (l *Loader) config(dir string) *config {
	if c := l.configs[dir]; c != nil {
		return c
	}
	c := &config{dir: dir, blocks: map[string]*Block{}, locals: map[string]*Block{}}
	l.configs[dir] = c
	names := l.list(dir, IsSource)
	for _, overrides := range []bool{false, true} {
		for _, name := range names {
			stem := strings.TrimSuffix(name, path.Ext(name))
			// OpenTofu reads a .tofu file in place of the .tf file of the same name.
			replaced := path.Ext(name) == ".tf" && slices.Contains(names, stem+".tofu")
			if replaced || strings.HasSuffix("_"+stem, "_override") != overrides {
				continue
			}
			f := l.parse(path.Join(dir, name))
			if f.broken {
				c.broken = path.Join(dir, name)
			}
			for _, b := range f.body.Blocks {
				c.add(b, f.src, overrides)
			}
		}
	}
	for _, b := range c.order {
		b.Source, b.Version = b.constant("source"), b.constant("version")
	}
	return c
}

// Source gives the text of a file, and "" for one that cannot be read.
func (l *Loader) Source(name string) string {
	content, _ := l.read(name)
	return text.DecodeBOM(content.String())
}

// Sources gives the texts of a module's files, without parsing them.
func (l *Loader) Sources(dir string) (sources []string) {
	for _, name := range l.list(dir, IsSource) {
		sources = append(sources, l.Source(path.Join(dir, name)))
	}
	return sources
}

// list gives the names of the files of a directory that match, in order.
func (l *Loader) list(dir string, match func(name string) bool) []string {
	listing, listed := l.listings[dir]
	if !listed {
		listing, _ = fs.ReadDir(l.fsys, dir) // One that cannot be read has no files.
		l.listings[dir] = listing
	}
	var names []string
	for _, entry := range listing {
		if !entry.IsDir() && match(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	return names
}

func (c *config) add(parsed *hclsyntax.Block, src text.Text, override bool) {
	b := &Block{
		Type: parsed.Type, At: src.OriginAt(parsed.TypeRange.Start.Byte), bodies: []body{{src, parsed.Body}},
		Text: scope{src: src}.source(parsed.Range()).String(),
	}
	switch labels := parsed.Labels; {
	case b.Type == "locals":
		for name := range parsed.Body.Attributes {
			c.locals[name] = b
		}
		return
	case b.Type == "terraform":
		c.deployed = c.deployed || slices.ContainsFunc(parsed.Body.Blocks,
			func(inner *hclsyntax.Block) bool { return inner.Type == "backend" || inner.Type == "cloud" })
		return
	case b.Type == "moved":
		c.moves = append(c.moves, b)
		return
	case b.Type == "provider":
		c.deployed = c.deployed || slices.Equal(labels, []string{"aws"}) && len(parsed.Body.Attributes) > 0
		return
	case b.Type == "resource" && len(labels) == 2:
		b.Type, b.Name = labels[0], labels[1]
	case (b.Type == "data" || b.Type == "ephemeral") && len(labels) == 2:
		b.Type, b.Name = b.Type+"."+labels[0], labels[1]
	case len(labels) == 1:
		b.Name = labels[0]
	default:
		return
	}
	if first := c.blocks[b.Type+"."+b.Name]; first != nil && override {
		first.bodies = append(first.bodies, b.bodies...)
		return
	}
	c.blocks[b.Type+"."+b.Name] = b
	if b.Type != "variable" && b.Type != "output" {
		c.order = append(c.order, b)
	}
}

// variables gives the values of a .tfvars or .tfvars.json file, as a map.
func (w *World) variables(name string) *Value {
	l := w.root.loader
	if path.Ext(name) != ".json" {
		f := l.parse(name)
		return scope{World: w, src: f.src, names: func(string) *Value { return nil }}.attributes(f.body, f.src.Origin())
	}
	content, err := l.read(name)
	var stream value.Stream
	if err == nil {
		stream, err = value.ParseJSON(text.OneOfMany(name, text.DecodeBOM(content.String())))
	}
	if err != nil && l.parsed[name] == nil {
		l.parsed[name] = &file{broken: true}
		syntax := value.Syntax(err)
		l.Problems = append(l.Problems, Problem{name, syntax.At.Or(text.File(name, "").Origin()), syntax.Message, syntax.At.IsUser()})
	}
	return w.fromDocument(stream.First())
}
