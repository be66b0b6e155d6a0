package specfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
	"github.com/nodeboot/nodeboot/spec"
	"github.com/nodeboot/nodeboot/target"
)

// Limits on what a spec pulls in, far above real use.
const (
	// maxFileSize bounds a spec, and each file that it names.
	maxFileSize = 1 << 20
	// maxFiles bounds the files that one spec reads, through extends or otherwise.
	maxFiles = 200
)

const program = "nodeboot"

var (
	badSyntax = finding.DefineFatal("spec-syntax", finding.Input, program,
		"A spec is not one well-formed YAML or JSON document",
		"A spec is a single document whose root is a map, and in which no key appears twice. It may be saved as "+
			"UTF-8 or UTF-16, with or without a byte-order mark, and with any line endings.")
	unknownField = finding.DefineFatal("spec-unknown-field", finding.Input, program,
		"A spec has a key that is not a field",
		"Specs are read strictly, so that a misspelt or misplaced key cannot cost a node its setting. "+
			"`nodeboot schema` gives editors the list of fields.")
	badValue = finding.DefineFatal("spec-value", finding.Input, program,
		"A field of a spec has the wrong type or form",
		"The finding says what the field takes. `nodeboot schema` gives editors the same knowledge.")
	// Missing is the rule for an absent field, which a file that only serves as a base may well lack.
	Missing = finding.DefineFatal("spec-missing-field", finding.Input, program,
		"A spec lacks a field that it needs",
		"Every spec has `nodeboot`, and `os`, `launch` and `kubernetes` of its own or through `extends`. Where no launcher "+
			"adds the bootstrap, it also says which cluster to join.")
	badFile = finding.DefineFatal("spec-file", finding.Input, program,
		"A file that a spec names cannot be read",
		"Paths are relative to the file that names them. `extends` may not form a cycle, and each file may "+
			"hold up to 1 MiB.")
)

// Options is what a spec is loaded with.
type Options struct {
	// FS holds the files that the spec names, relative to the name of its own.
	FS fs.FS
	// Target overrides what the spec says.
	Target target.Target
	// Cluster, if set, is given the spec's cluster name, and its answer takes the place of the cluster's details
	// and of discover.
	Cluster func(name string) (spec.Cluster, bool)
}

type loader struct {
	Options
	found *finding.List
	read  []string
	// deleted are the paths at which a null has removed a value. A second null there is no mistake.
	deleted []string
}

// Load reads a spec, and reports every fault in it. Where it can, it returns a Doc even so, without the faulty
// fields, so that the caller can find the faults of the rest in the same run.
func Load(src text.Text, options Options, found *finding.List) *Doc {
	l := &loader{Options: options, found: found}
	name := src.OriginAt(0).Place().File
	if src.Len() > 2*maxFileSize { // Twice, for UTF-16.
		found.Add(badFile, src.OriginAt(0), "the spec is larger than %d MiB", maxFileSize>>20).
			Fixf("user data holds 16 KiB: fetch large files at boot")
		return nil
	}
	if content := text.DecodeBOM(src.String()); content != src.String() {
		src = text.File(name, content)
	}
	layers, ok := l.layers(src, []string{path.Clean(name)})
	if !ok {
		return nil
	}
	return l.finish(layers)
}

// FromTree makes a Doc of a spec that was put together in memory.
func FromTree(tree *value.Value, options Options, found *finding.List) *Doc {
	l := &loader{Options: options, found: found}
	return l.finish([]*value.Value{l.shape(tree.Clone(), specType, nil)})
}

var specType = reflect.TypeFor[spec.Spec]()

func (l *loader) finish(layers []*value.Value) *Doc {
	top := layers[len(layers)-1]
	tree := value.NewMap(top.Origin)
	overrides := takeOverrides(layers)
	for _, layer := range layers {
		l.overlay(tree, layer, nil)
	}
	l.applyOverrides(tree, overrides)
	if top.Get("nodeboot") == nil {
		tree.Delete("nodeboot") // It is what tells a spec from other files, so a base cannot say it for another.
	}
	l.inlineFiles(tree)
	l.applyOptions(tree)
	l.validate(tree)
	if !dropFaulty(tree) {
		return nil
	}
	return (&Doc{Read: l.read}).With(tree)
}

// layers returns the documents that make up a spec, its bases first. A base that is reached twice counts once,
// so that it cannot undo what lies between. Chain holds the files that led here.
func (l *loader) layers(src text.Text, chain []string) (layers []*value.Value, ok bool) {
	doc := l.parse(src, value.YAML12)
	if doc == nil {
		return nil, false
	}
	doc = l.shape(doc, specType, nil)
	ok = doc.Kind() == value.Map
	if extends := doc.Delete("extends"); extends.IsSet() {
		ok = extends.Known()
		for _, base := range extends.Items() {
			inherited, valid := l.base(base, chain)
			layers, ok = append(layers, inherited...), ok && valid
		}
	}
	return append(layers, doc), ok
}

func (l *loader) base(named *value.Value, chain []string) ([]*value.Value, bool) {
	name := resolve(named)
	if slices.Contains(chain, name) {
		l.found.Add(badFile, named.Origin, "extends forms a cycle: %s", strings.Join(append(chain, name), " extends ")).
			Fixf("move what the files share into one that extends neither")
		return nil, false
	}
	if slices.Contains(l.read, name) {
		return nil, true
	}
	content, ok := l.readFile(named)
	if !ok {
		return nil, false
	}
	return l.layers(text.File(name, text.DecodeBOM(content)), append(slices.Clip(chain), name))
}

// syntaxFix names the usual damage from pasting, which the parser notices on that line or the next.
func syntaxFix(at text.Origin) string {
	for _, lines := range at.LinesAround() {
		switch above, line := lines[0], lines[1]; {
		case strings.ContainsAny(above+line, "\u00a0\u2007\u202f\u3000"):
			return "replace the no-break or wide space on this line or the one above with an ordinary one"
		case strings.HasPrefix(line, "```"):
			return "remove the lines of ```, which are Markdown's"
		case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
			return "indent with spaces, not tabs"
		}
	}
	return "check the indentation, and quote text that holds a colon or starts with a symbol"
}

// parse reads a file that must be one map. It returns nil if it is not.
func (l *loader) parse(src text.Text, dialect value.Dialect) *value.Value {
	stream, err := value.Parse(src, dialect)
	if err != nil {
		at := value.Syntax(err).At
		l.found.Add(badSyntax, at, "this cannot be read as YAML: %v", err).Fixf("%s", syntaxFix(at))
		return nil
	}
	for _, twice := range stream.Duplicates {
		l.found.Add(badSyntax, twice.Kept.Key, "%s is already set on %s", twice.Path, twice.Lost.Key.Mention()).
			About(finding.Setting, twice.Path.String()).Fixf("join the two under one key")
	}
	docs := slices.DeleteFunc(stream.Docs, func(doc *value.Value) bool { return !doc.IsSet() })
	switch {
	case len(docs) > 1:
		l.found.Add(badSyntax, docs[1].Origin, "a second YAML document starts here, and only one is read").
			Fixf("give each its own file, and share settings with extends")
	case len(docs) == 0:
		l.found.Add(badSyntax, src.OriginAt(0), "the file is empty").Fixf("start from the output of nodeboot init")
	case docs[0].Kind() != value.Map:
		l.found.Add(badSyntax, docs[0].Origin, "the file holds %s, not a map of fields", docs[0].Kind()).
			Fixf("start from the output of nodeboot init")
	default:
		return docs[0]
	}
	return nil
}

// resolve gives the file that a value names, which is relative to the file that contains it.
func resolve(named *value.Value) string {
	name := strings.ReplaceAll(named.Str(), `\`, "/")
	if path.IsAbs(name) || strings.Index(name, ":/") == 1 {
		return path.Clean(name)
	}
	return path.Join(path.Dir(named.Origin.Place().File), name)
}

func (l *loader) readFile(named *value.Value) (string, bool) {
	if !named.Known() {
		return "", false
	}
	name := resolve(named)
	content, err := l.open(name)
	if err != nil {
		if cause, ok := errors.AsType[*fs.PathError](err); ok {
			err = cause.Err
		}
		l.found.Add(badFile, named.Origin, "cannot read %s: %v", name, err).
			About(finding.File, name).Fixf("give the path relative to the file that names it")
		return "", false
	}
	l.read = append(l.read, name)
	return content, true
}

func (l *loader) open(name string) (string, error) {
	if l.FS == nil {
		return "", errors.New("this spec was given without a directory to read files from")
	}
	if len(l.read) >= maxFiles {
		return "", fmt.Errorf("a spec may read at most %d files", maxFiles)
	}
	// Opening a named pipe would wait forever.
	if info, err := fs.Stat(l.FS, name); err != nil {
		return "", err
	} else if !info.Mode().IsRegular() {
		return "", errors.New("it is not a regular file")
	}
	file, err := l.FS.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if len(content) > maxFileSize {
		return "", fmt.Errorf("it is larger than %d MiB", maxFileSize>>20)
	}
	return string(content), err
}

// IsSpec reports whether a file is meant as a spec, valid or not.
func IsSpec(content string) bool {
	if len(content) > 2*maxFileSize {
		return false
	}
	content = text.DecodeBOM(content)
	start := strings.ToLower(content[:min(len(content), 16)])
	isUserData := slices.ContainsFunc([]string{"#!", "mime-version", "content-type", "<powershell>"}, func(opening string) bool {
		return strings.HasPrefix(start, opening)
	})
	if isUserData || !text.Mentions(content, "odeboot", "launch:", "launch ", "launch\t", `launch"`, "launch'") {
		return false
	}
	for line := range strings.Lines(content) {
		if strings.HasPrefix(line, "nodeboot: v") {
			return true // as nearly all start, so most are parsed only once
		} else if line != "\n" && line[0] != '#' {
			break
		}
	}
	stream, err := value.Parse(text.Plain(content), value.YAML12)
	if err != nil {
		return strings.Contains("\n"+content, "\nnodeboot:") || strings.Contains(content, `"nodeboot":`)
	}
	return slices.ContainsFunc(stream.Docs, func(doc *value.Value) bool {
		// One that lacks the format's key is told so, rather than read as user data.
		return slices.Contains(target.Launches(), target.Launch(doc.Get("launch").Str())) ||
			slices.ContainsFunc(doc.Keys(), func(key string) bool {
				return strings.EqualFold(key, "nodeboot") && doc.Get(key).Kind() < value.List
			})
	})
}
