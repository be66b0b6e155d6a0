package helm

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"testing/fstest"
	"text/template/parse"

	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
)

// Limits on what is read of a chart with its subcharts. docs/reference/helm.md states them.
const (
	maxFileSize  = 1 << 20
	maxChartSize = 32 << 20
	maxEntries   = 10_000
	maxNesting   = 4
)

// chart is what is read of a chart and its subcharts.
type chart struct {
	parts []*part
	// sources are the files under templates/, and assets those that only .Files can reach.
	sources, assets []*source
	// defaults are the values of all parts, as the outermost sees them.
	defaults *value.Value
	// size and entries count towards the limits.
	size, entries int
}

// part is the chart itself, or one subchart.
type part struct {
	fsys fs.FS
	// dir is its directory in fsys, and to that in the copy that Helm gets.
	dir, to string
	// archive is the file that it was unpacked from, if any.
	archive          string
	metadata, values *source
	manifest         *value.Value
	subcharts        map[string]*part
	// scope is where its values stand among those of the outermost chart, and conditions are its switches there.
	scope       value.Path
	conditions  []value.Path
	valuesFiles []string
}

// source is one file of a part.
type source struct {
	*part
	// file is its name for the user, and name that in the copy.
	file, name string
	text       text.Text
	// body is nil for what is no template, or does not parse.
	body    *parse.ListNode
	defines map[string]*parse.Tree
}

func (s *source) isPartial() bool { return strings.HasPrefix(path.Base(s.name), "_") }

func (s *source) stem() string { return strings.TrimSuffix(path.Base(s.name), path.Ext(s.name)) }

// parse reads the syntax alone. Which functions exist is for Helm to say.
func (s *source) parse() {
	tree := parse.New(s.name)
	tree.Mode, s.defines = parse.SkipFuncCheck, map[string]*parse.Tree{}
	if _, err := tree.Parse(s.text.String(), "", "", s.defines); err != nil {
		s.defines = nil
		return
	}
	s.body = tree.Root
	delete(s.defines, s.name)
}

func (c *chart) mentions(word string) bool {
	has := func(s *source) bool { return s != nil && strings.Contains(s.text.String(), word) }
	return slices.ContainsFunc(c.sources, has) || slices.ContainsFunc(c.parts, func(p *part) bool { return has(p.values) })
}

// add reads as much of a part as it takes to tell whether the chart matters.
func (c *chart) add(p, parent *part) {
	if strings.Count(p.to, "charts/") > maxNesting {
		return
	}
	p.metadata = c.read(p, "Chart.yaml")
	if p.metadata == nil {
		return
	}
	p.manifest, p.values = p.metadata.yaml(), c.read(p, "values.yaml")
	if old := c.read(p, "requirements.yaml"); old != nil && p.manifest.Kind() == value.Map {
		p.manifest.Put("dependencies", old.yaml().Get("dependencies"))
	}
	if parent != nil && !parent.adopt(p) {
		return
	}
	if p.values != nil {
		p.valuesFiles = append(slices.Clip(p.valuesFiles), p.values.file)
	}
	p.subcharts = map[string]*part{}
	c.parts = append(c.parts, p)
	c.sources = append(c.sources, c.readAll(p, "templates")...)
	var dirs []string
	for _, entry := range c.list(p, "charts") {
		dirs = append(dirs, path.Join("charts", entry.Name()))
	}
	for _, dependency := range p.manifest.Get("dependencies").Items() {
		if dir, ok := strings.CutPrefix(dependency.Get("repository").Str(), "file://"); ok {
			dirs = append(dirs, dir)
		}
	}
	for _, dir := range dirs {
		sub := &part{fsys: p.fsys, dir: path.Join(p.dir, dir), archive: p.archive}
		sub.to = path.Join(p.to, "charts", "sub-"+strings.TrimSuffix(path.Base(dir), ".tgz"))
		if archive := c.read(p, dir); archive != nil {
			sub.fsys, sub.dir, sub.archive = c.unpack(archive), ".", archive.file
		}
		c.add(sub, p)
	}
}

// adopt makes sub a subchart of p, unless p has one of that name.
func (p *part) adopt(sub *part) bool {
	name := sub.manifest.Get("name").Str()
	if p.subcharts[name] != nil {
		return false
	}
	p.subcharts[name] = sub
	sub.scope, sub.conditions, sub.valuesFiles = p.scope.To(name), p.conditions, p.valuesFiles
	for _, dependency := range p.manifest.Get("dependencies").Items() {
		if dependency.Get("name").Str() != name {
			continue
		}
		sub.scope = p.scope.To(cmp.Or(dependency.Get("alias").Str(), name))
		if condition, _, _ := strings.Cut(dependency.Get("condition").Str(), ","); condition != "" {
			sub.conditions = append(slices.Clip(p.conditions), p.scope.To(strings.Split(condition, ".")...))
		}
		break
	}
	return true
}

// complete reads and parses the rest.
func (c *chart) complete() {
	c.defaults = value.NewMap(text.Origin{})
	usesFiles := c.mentions(".Files")
	for _, p := range slices.Backward(c.parts) {
		if own := p.values.yaml(); own.Kind() == value.Map {
			merge(c.defaults.Ensure(text.Origin{}, p.scope...), own)
		}
		if usesFiles {
			c.assets = append(c.assets, c.readAll(p, ".")...)
		}
	}
	for _, s := range c.sources {
		s.parse()
	}
}

// unpack gives the files of a packaged subchart, as far as they can be read.
func (c *chart) unpack(archive *source) fs.FS {
	files := fstest.MapFS{}
	unzipped, err := gzip.NewReader(strings.NewReader(archive.text.String()))
	if err != nil {
		return files
	}
	limited := &io.LimitedReader{R: unzipped, N: int64(maxChartSize - c.size)}
	for entries := tar.NewReader(limited); len(files) < maxEntries; {
		header, err := entries.Next()
		if err != nil {
			break
		}
		if _, inner, _ := strings.Cut(header.Name, "/"); fs.ValidPath(inner) && header.Typeflag == tar.TypeReg {
			data := make([]byte, min(header.Size, limited.N))
			n, _ := io.ReadFull(entries, data) // Next reports the error again.
			files[inner] = &fstest.MapFile{Data: data[:n]}
		}
	}
	c.size = maxChartSize - int(limited.N)
	return files
}

func (c *chart) list(p *part, dir string) []fs.DirEntry {
	if c.entries > maxEntries {
		return nil
	}
	entries, _ := fs.ReadDir(p.fsys, path.Join(p.dir, dir)) // Most of a chart's directories are optional.
	c.entries += len(entries)
	return slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return strings.HasPrefix(entry.Name(), ".") })
}

// notAssets are the names at the top of a chart that mean something to Helm. The schema is left out of the copy, since it
// would refuse stand-ins and may refer to URLs.
var notAssets = []string{
	"Chart.yaml", "Chart.lock", "requirements.yaml", "requirements.lock", "values.yaml", "values.schema.json",
	"templates", "charts", "crds",
}

func (c *chart) readAll(p *part, dir string) []*source {
	var all []*source
	for _, entry := range c.list(p, dir) {
		name := path.Join(dir, entry.Name())
		if slices.Contains(notAssets, name) {
			continue
		}
		if s := c.read(p, name); s != nil {
			all = append(all, s)
		} else {
			all = append(all, c.readAll(p, name)...)
		}
	}
	return all
}

// read gives nil for a file that is missing or beyond the limits. Helm then says what it lacks.
func (c *chart) read(p *part, name string) *source {
	file := path.Join(p.dir, name)
	info, err := fs.Stat(p.fsys, file)
	if err != nil || !info.Mode().IsRegular() || info.Size() > int64(min(maxFileSize, maxChartSize-c.size)) {
		return nil
	}
	data, err := fs.ReadFile(p.fsys, file)
	if err != nil {
		return nil
	}
	c.size += len(data)
	file = path.Join(p.archive, file)
	content := text.OneOfMany(file, strings.TrimPrefix(string(data), "\ufeff"))
	return &source{part: p, file: file, name: path.Join(p.to, name), text: content}
}

// yaml gives nil for a file that is missing or malformed. Helm reports the second.
func (s *source) yaml() *value.Value {
	if s == nil {
		return nil
	}
	stream, _ := value.Parse(s.text, value.YAML11)
	return stream.First()
}

// skeleton gives the files of the copy but for the templates. It asks for no dependency that is not there.
func (c *chart) skeleton() fstest.MapFS {
	files := fstest.MapFS{}
	put := func(s *source) {
		if s != nil {
			files[s.name] = &fstest.MapFile{Data: []byte(s.text.String())}
		}
	}
	for _, s := range c.assets {
		put(s)
	}
	for _, p := range c.parts {
		put(p.values)
		put(p.metadata)
		if p.manifest.Kind() != value.Map {
			continue
		}
		manifest, present := p.manifest.Clone(), value.NewList(text.Origin{})
		for _, dependency := range manifest.Get("dependencies").Items() {
			if sub := p.subcharts[dependency.Get("name").Str()]; sub != nil && dependency.Kind() == value.Map {
				present.Append(dependency.Put("version", sub.manifest.Get("version")))
			}
		}
		manifest.Put("dependencies", present).Delete("kubeVersion")
		files[p.metadata.name].Data = []byte(value.EncodeYAML(manifest).String())
	}
	return files
}
