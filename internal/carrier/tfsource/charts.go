package tfsource

import (
	"path"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/carrier"
	"github.com/nodeboot/nodeboot/internal/carrier/helm"
	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/tflang"
	"github.com/nodeboot/nodeboot/internal/value"
)

// release reads a helm_release. A chart at hand is rendered. Of another one only the values can be read.
func (s *siteReader) release(in *tflang.Instance) []*carrier.Group {
	config := in.Config()
	var dir string
	s.Quietly(func() {
		chart := config.Get("chart")
		for _, name := range []string{s.Path(chart), path.Join(s.Path(config.Get("repository")), chart.Str())} {
			if s.loader.Source(path.Join(name, "Chart.yaml")) != "" && name != "" {
				dir = name
			}
		}
	})
	if dir == "" {
		return s.remoteRelease(in)
	}
	// Without a renderer this only looks at the templates, which is enough to skip most charts.
	if helm.Read(s.ctx, s.FS, helm.Release{Dir: dir}, nil) == nil && !s.valuesNameClass(config) {
		return nil
	}
	release := helm.Release{Dir: dir}
	if s.Target != nil {
		release.Kubernetes = s.Target(in.Files()).Kubernetes
	}
	var missing *tflang.Cause
	for _, values := range config.Get("values").Items() {
		if text.IsHole(strings.TrimSpace(values.Str())) {
			missing = s.CauseOf(values.Text())
		} else {
			release.Values = append(release.Values, values.Text())
		}
	}
	for _, setting := range slices.Concat(config.Get("set").Items(), config.Get("set_sensitive").Items()) {
		if name := setting.Get("name"); name.Text().Known() {
			release.Set = append(release.Set,
				helm.Setting{Name: name.Str(), Value: setting.Get("value").Text(), IsString: setting.Get("type").Str() == "string"})
		}
	}
	s.charts[dir] = true
	file := helm.Read(s.ctx, s.FS, release, s.Helm)
	if file == nil {
		return nil
	}
	s.findings.Take(&file.Findings)
	return named(partly(file.Groups, missing), in)
}

// valuesNameClass reports values that may hold a class, for a chart that applies any object.
func (s *siteReader) valuesNameClass(config *tflang.Value) (named bool) {
	s.Quietly(func() {
		named = slices.ContainsFunc(config.Get("values").Items(), func(v *tflang.Value) bool {
			return strings.Contains(v.Str(), nodeClass)
		})
	})
	return named
}

// remoteRelease finds whole objects in the values, as the charts that apply any object take them.
func (s *siteReader) remoteRelease(in *tflang.Instance) []*carrier.Group {
	var objects []*value.Value
	mentioned := false
	s.Quietly(func() {
		for _, values := range in.Config().Get("values").Items() {
			if !classMention().MatchString(values.Str()) {
				continue
			}
			stream, _ := value.Parse(values.Text(), value.YAML11) // What cannot be read is listed below.
			objects = append(objects, embedded(stream.First())...)
			mentioned = mentioned || strings.Contains(values.Str(), "userData") || strings.Contains(values.Str(), "ami")
		}
	})
	if len(objects) == 0 && mentioned {
		return hidden(in, &tflang.Cause{
			Why:    "the chart " + in.Config().Get("chart").Str() + " is not in the repository",
			Remedy: "check the output of helm template",
		})
	}
	return s.karpenter(in, objects)
}

// embedded finds Karpenter's objects at any depth of a document, also where a string holds them.
func embedded(v *value.Value) []*value.Value {
	if kind := v.Get("kind").Str(); (kind == nodeClass || kind == nodePool) && v.Get("spec") != nil {
		return []*value.Value{v}
	}
	members := v.Items()
	for _, field := range v.Fields() {
		members = append(members, field)
	}
	if strings.Contains(v.Str(), "kind: ") {
		stream, _ := value.Parse(v.Text(), value.YAML11) // Any other string holds no object.
		members = slices.DeleteFunc(stream.Docs, func(doc *value.Value) bool { return doc.Kind() != value.Map })
	}
	var objects []*value.Value
	for _, member := range members {
		objects = append(objects, embedded(member)...)
	}
	return objects
}

// releaseKinds are the objects with which Argo CD, Flux, k3s and Crossplane install a chart or patch what they apply.
const releaseKinds = "Application ApplicationSet HelmRelease Kustomization HelmChart Release"

var userDataField = lazyregexp.New(`(?m)^[^#\n]*\buserData\\*"?(:|$)`)

// installsClass reports a manifest that gives a class its user data by way of a chart or a patch.
func (s *siteReader) installsClass(body *tflang.Value) bool {
	var docs []*value.Value
	if text.OneOf(body.Get("kind").Str(), releaseKinds) {
		s.Quietly(func() { docs = append(docs, s.Document(body)) })
	} else if strings.Contains(body.Str(), "userData") {
		stream, _ := value.Parse(body.Text(), value.YAML11) // What cannot be parsed cannot be told.
		docs = stream.Docs
	}
	return slices.ContainsFunc(docs, func(doc *value.Value) bool {
		if !text.OneOf(doc.Get("kind").Str(), releaseKinds) {
			return false
		}
		written := value.EncodeYAML(doc).String()
		return userDataField().MatchString(written) && classMention().MatchString(written)
	})
}
