package tfsource

import (
	"cmp"
	"io/fs"
	"path"
	"strings"

	"github.com/nodeboot/nodeboot/internal/boot"
	"github.com/nodeboot/nodeboot/internal/carrier/eksmodule"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/overlay"
	"github.com/nodeboot/nodeboot/internal/specfile"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/tflang"
	"github.com/nodeboot/nodeboot/internal/value"
)

// provider works out the attributes that providers compute from their arguments alone.
type provider struct{ *reader }

func (provider) Models(source string) bool { return modelOf(source) != unmodelled }

func (p provider) Function(w *tflang.World, name string, args []*tflang.Value, at text.Origin) *tflang.Value {
	product, ok := strings.CutPrefix(name, "provider::nodeboot::")
	if !ok || len(args) == 0 || product == "check" {
		return nil
	}
	options := tflang.NewMap(at, nil)
	if len(args) > 1 {
		options = args[1]
	}
	return p.renderSpec(w, args[0], options, at)
}

func (p provider) Attribute(in *tflang.Instance, name string) *tflang.Value {
	w, kind := in.World, strings.TrimPrefix(in.Type, "data.")
	switch {
	case in.Type == module:
		return p.output(in, name)
	case kind == cluster && name == "id":
		return in.Config().Get("name")
	case in.Type == "data."+launchTemplate && (name == "id" || name == "name"):
		// It stands for the template that it looks up.
		if named := either(in.Config(), "id", "name"); named != nil && named.From != nil && named.From.Type == launchTemplate {
			return named.From.Get(name)
		}
	case in.Type == cluster && name == "kubernetes_network_config":
		return networkConfig(in)
	case kind == "nodeboot_user_data" || kind == "nodeboot_eks_module_inputs":
		return p.renderSpec(w, in.Config().Get("spec"), in.Config(), in.At).Get(name)
	}
	switch config := in.Config; kind + "." + name {
	case "cloudinit_config.rendered", "template_cloudinit_config.rendered":
		return cloudinitConfig(w, config())
	case "template_file.rendered":
		return fill(w, config().Get("template"), config().Get("vars"))
	case "local_file.content", "local_sensitive_file.content":
		if in.Type != kind {
			return w.File(cmp.Or(config().Get("filename"), in.Computed("filename")))
		}
	case "terraform_data.output":
		return config().Get("input")
	case "null_data_source.outputs":
		return config().Get("inputs")
	case "kubectl_file_documents.documents", "kubectl_file_documents.manifests":
		return documents(in, name, config().Get("content"))
	case "kubectl_path_documents.documents", "kubectl_path_documents.manifests":
		return pathDocuments(in, name)
	case "kubectl_filename_list.matches":
		return matches(in)
	}
	return nil
}

// output gives an output of a module that is modelled.
func (p provider) output(in *tflang.Instance, name string) *tflang.Value {
	switch m := modelOf(in.Source); {
	case m == eksCluster:
		return clusterAttribute(in, name)
	case m == eksUserData && name == "user_data":
		s := &siteReader{rootReader: &rootReader{reader: p.reader}, World: in.World}
		if version := s.versions(in, m)[0]; version.from(18, 0, 0) && version.isModelled(m) {
			g := s.newEKSGroup(in, version, s.enabled(in.Config().Get("is_eks_managed_node_group"), true), in.Config(), nil)
			return in.World.Base64(g.userData(), false, in.At)
		}
	}
	return nil
}

// fill renders a template of the template or kubectl provider, whose variables are all strings.
func fill(w *tflang.World, template, variables *tflang.Value) *tflang.Value {
	if template.Kind() != tflang.String {
		return template
	}
	return w.Fill(template.Text(), tflang.NewObject(template.At, func(name string) *tflang.Value {
		if v := variables.Get(name); v == nil || v.IsOpaque() {
			return v
		}
		return tflang.NewString(variables.Get(name).Text())
	}))
}

func cloudinitConfig(w *tflang.World, config *tflang.Value) *tflang.Value {
	on := func(name string) bool { return !config.Get(name).IsSet() || w.Holds(config.Get(name)) }
	boundary := text.Plain("MIMEBOUNDARY")
	if given := config.Get("boundary"); given.IsSet() {
		boundary = given.Text()
	}
	document := multipart(boundary, config.Get("part").Items()...)
	if !on("base64_encode") {
		return tflang.NewString(document)
	}
	return w.Base64(document, on("gzip"), config.Get("gzip").Where().Or(config.At))
}

// multipart writes parts that are given as the blocks of cloudinit_config are.
func multipart(boundary text.Text, parts ...*tflang.Value) text.Text {
	var all []eksmodule.CloudinitPart
	for _, part := range parts {
		all = append(all, eksmodule.CloudinitPart{
			Type: part.Get("content_type").Text(), Filename: part.Get("filename").Text(), MergeType: part.Get("merge_type").Text(),
			Content: part.Get("content").Text(),
		})
	}
	return eksmodule.CloudinitConfig(boundary, all)
}

// matches lists the files that the pattern of one of the kubectl provider's data sources matches.
func matches(in *tflang.Instance) *tflang.Value {
	pattern := cmp.Or(in.Config().Get("pattern"), in.Computed("pattern"))
	dir := pattern.Text().Slice(0, strings.LastIndexByte(pattern.Str()[:strings.IndexAny(pattern.Str()+"*", "*?[")], '/')+1)
	found := in.World.Glob(tflang.NewString(dir), pattern.Str()[dir.Len():])
	if found.IsOpaque() {
		return found
	}
	var paths []*tflang.Value
	for _, name := range found.Items() {
		paths = append(paths, tflang.NewString(text.Concat(dir, name.Text())))
	}
	return tflang.NewList(in.At, paths...)
}

func pathDocuments(in *tflang.Instance, attribute string) *tflang.Value {
	var contents []*tflang.Value
	for _, name := range matches(in).Items() {
		content := in.World.File(name)
		if !in.World.Holds(in.Config().Get("disable_template")) {
			content = fill(in.World, content, tflang.NewObject(in.At, func(name string) *tflang.Value {
				return cmp.Or(in.Config().Get("sensitive_vars", name), in.Config().Get("vars", name))
			}))
		}
		contents = append(contents, content)
	}
	return documents(in, attribute, contents...)
}

// documents splits YAML texts into their documents: a list, or for the attribute manifests a map.
func documents(in *tflang.Instance, attribute string, contents ...*tflang.Value) *tflang.Value {
	var list []*tflang.Value
	byPlace := map[string]*tflang.Value{}
	for _, content := range contents {
		for _, doc := range content.Text().Split("\n---") {
			doc = doc.From(doc.Len() - len(strings.TrimLeft(doc.String(), " \r\n")))
			if doc.Len() > 0 {
				list = append(list, tflang.NewString(text.Concat(doc, text.Plain("\n"))))
				// The provider's keys are the objects' paths in the API, which affect no node.
				byPlace[doc.Origin().String()] = list[len(list)-1]
			}
		}
	}
	if attribute == "manifests" {
		return tflang.NewMap(in.At, byPlace)
	}
	return tflang.NewList(in.At, list...)
}

// renderSpec gives the results of nodeboot's own provider for a spec. The user data keeps the spec's origins, so
// its faults are found when the group boots; only those of the spec as a document are reported here.
func (p provider) renderSpec(w *tflang.World, spec, options *tflang.Value, at text.Origin) *tflang.Value {
	source := spec.Text()
	if spec.Kind() == tflang.Map {
		source = value.EncodeYAML(w.Document(spec))
	}
	var found finding.List
	var doc *specfile.Doc
	if !spec.IsOpaque() {
		doc = loadSpec(source, specfile.Options{FS: p.specFiles(w, options, source)}, &found)
	}
	if doc == nil || found.Fatal() {
		cause := w.CauseOf(source)
		if cause == nil || doc != nil {
			p.file.Findings.Take(&found)
		}
		return w.Unknown(at, "the spec at "+at.String(), cmp.Or(cause, &tflang.Cause{Why: "the spec has errors", Remedy: "fix them"}))
	}
	userData, n := boot.Render(doc, boot.Plain)
	for _, f := range append(found.All, n.Findings.All...) {
		if f.Rule == specfile.Unsupported || found.Has(f.Rule) {
			p.file.Findings.Append(f)
		}
	}
	return tflang.NewMap(at, map[string]*tflang.Value{
		"user_data": tflang.NewString(userData), "user_data_base64": w.Base64(userData, w.Holds(options.Get("gzip")), at),
		"inputs": moduleInputs(w, doc, userData, at), "findings": w.Unknown(at, "findings", &tflang.Cause{}),
	})
}

// loadSpec loads a spec whose cluster, and whose labels' values, may be unknown. It gives nil if anything else is.
func loadSpec(source text.Text, options specfile.Options, found *finding.List) *specfile.Doc {
	stream, err := value.Parse(source, value.YAML12)
	tree := stream.First()
	if source.Known() || err != nil {
		return specfile.Load(source, options, found)
	}
	unknown := value.NewMap(tree.Origin)
	if cluster := tree.Get("cluster"); !cluster.Known() {
		tree.Put("cluster", value.Of(cluster.Where(), map[string]any{"name": "unknown", "discover": map[string]any{}}))
		unknown.Put("cluster", cluster)
	}
	for key, label := range tree.Get("labels").Fields() {
		if !label.Known() {
			unknown.Ensure(label.Origin, "labels").Put(key, tree.Get("labels").Delete(key))
		}
	}
	if !tree.Known() || unknown.Get("cluster").Opaque() {
		return nil
	}
	doc := specfile.Load(value.EncodeYAML(tree), options, found)
	if doc == nil {
		return nil
	}
	whole := doc.Tree.Clone().Put("cluster", unknown.Get("cluster"))
	for key, label := range unknown.Get("labels").Fields() {
		whole.Ensure(label.Origin, "labels").Put(key, label)
	}
	return doc.With(whole)
}

// specFiles gives a spec the files of the option files, and those below base_dir.
func (p provider) specFiles(w *tflang.World, options *tflang.Value, spec text.Text) fs.FS {
	from := path.Dir(spec.Origin().Place().File)
	files := overlay.FS{Files: map[string][]byte{}}
	for name, content := range options.Get("files").Fields() {
		files.Files[path.Join(from, name)] = []byte(content.Str())
	}
	if dir := options.Get("base_dir"); dir.IsSet() {
		files.Base = rebased{p.FS, from, w.Path(dir)}
	}
	return files
}

// rebased is a file system in which the paths that start from one directory start from another.
type rebased struct {
	fs.FS
	from, to string
}

func (r rebased) Open(name string) (fs.File, error) {
	if rest, ok := strings.CutPrefix(name, r.from+"/"); ok || r.from == "." {
		name = path.Join(r.to, rest)
	}
	return r.FS.Open(name)
}

func moduleInputs(w *tflang.World, doc *specfile.Doc, userData text.Text, at text.Origin) *tflang.Value {
	if eksmodule.JoinsByName(doc) {
		userData, _ = eksmodule.RenderByName(doc) // Its faults are found when the group boots.
	}
	inputs, err := eksmodule.Split(doc.Target(), userData.String())
	if err != nil {
		return w.Unknown(at, "inputs",
			&tflang.Cause{Why: "no input of the module can carry the spec: " + err.Error(), Remedy: "fix the spec"})
	}
	// Each input is a stretch of the user data, or nearly one.
	cut := func(s string) *tflang.Value {
		return tflang.NewString(userData.Align(max(0, strings.Index(userData.String(), s)), s))
	}
	var parts []*tflang.Value
	for _, part := range inputs.Parts {
		parts = append(parts,
			tflang.NewMap(at, map[string]*tflang.Value{"content_type": cut(part.Type), "content": cut(part.Content)}))
	}
	return tflang.NewMap(at, map[string]*tflang.Value{
		enableInput: tflang.NewBool(at, inputs.Bootstrap), preInput: cut(inputs.Before), argsInput: cut(inputs.ExtraArgs),
		preNodeadmInput: tflang.NewList(at, parts...),
	})
}
