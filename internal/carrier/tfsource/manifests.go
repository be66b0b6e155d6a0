package tfsource

import (
	"cmp"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/carrier"
	"github.com/nodeboot/nodeboot/internal/carrier/karpenter"
	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/tflang"
	"github.com/nodeboot/nodeboot/internal/userdata"
	"github.com/nodeboot/nodeboot/internal/value"
)

const (
	nodeClass = "EC2NodeClass"
	nodePool  = "NodePool"
)

// classMention is how a block, or the values of a chart, show a class that cannot be read.
var classMention = lazyregexp.New(`(?i)node[-_]?(class|template)`)

// manifest reads a resource that applies Kubernetes objects.
func (s *siteReader) manifest(in *tflang.Instance) []*carrier.Group {
	objects, cause := s.objects(in)
	body, groups := in.Config().Get(manifestArguments[in.Type]), partly(s.karpenter(in, objects), cause)
	if len(groups) == 0 && s.installsClass(body) {
		return hidden(in, &tflang.Cause{
			Why:    "the cluster itself makes a node class of this manifest",
			Remedy: "check the output of helm template or kustomize build",
		})
	}
	if len(objects) > 0 {
		return groups
	}
	if cause == nil || !classMention().MatchString(in.Text) && !strings.Contains(body.Str(), nodeClass) {
		return nil
	}
	s.failed = cause.Failed
	return hidden(in, cause)
}

// partly notes that something of the groups is missing, unless cause is nil.
func partly(groups []*carrier.Group, cause *tflang.Cause) []*carrier.Group {
	for _, g := range groups {
		if cause != nil && g.Hidden == "" {
			g.Partial, g.Remedy = cause.Why, cause.Remedy
		}
	}
	return groups
}

// unread gives a group that is listed, and not read.
func unread(name string, at text.Origin, cause *tflang.Cause) *carrier.Group {
	g := &carrier.Group{Name: name, At: at}
	g.Hide(at, cause.Remedy, "%s", cause.Why)
	return g
}

func hidden(in *tflang.Instance, cause *tflang.Cause) []*carrier.Group {
	return []*carrier.Group{unread(withoutKey(in), in.At, cause)}
}

// objects gives Karpenter's objects in a manifest, and why some or all of it is not read.
func (s *siteReader) objects(in *tflang.Instance) ([]*value.Value, *tflang.Cause) {
	switch body := in.Config().Get(manifestArguments[in.Type]); {
	case body.Kind() == tflang.Map && (body.Get("kind").Str() == nodeClass || body.Get("kind").Str() == nodePool):
		return []*value.Value{s.Document(body)}, cmp.Or(body.Missing(), body.Get("spec").Missing())
	case body.Kind() == tflang.Map:
		return nil, body.Get("kind").Missing()
	case text.IsHole(strings.TrimSpace(body.Str())):
		return nil, s.CauseOf(body.Text())
	case !strings.Contains(body.Str(), "karpenter."):
		return nil, nil
	default:
		return s.parse(body.Text())
	}
}

// parse reads YAML. An unknown stretch that breaks the syntax is left out.
func (s *siteReader) parse(src text.Text) ([]*value.Value, *tflang.Cause) {
	stream, err := value.Parse(src, value.YAML11)
	if err == nil {
		return stream.Docs, s.CauseOf(unknownBlock(stream.Docs))
	}
	if src.Known() {
		syntax := value.Syntax(err)
		s.findings.Add(carrier.Malformed, syntax.At, "this manifest cannot be read: %v", syntax).
			Fixf("fix the syntax here, or just above")
		return nil, &tflang.Cause{Why: "the manifest has a syntax error", Remedy: "fix the syntax", Failed: true}
	}
	var rest text.Builder
	cause := s.CauseOf(src)
	for line := range src.Lines() {
		if len(userdata.Stretches(line)) > 0 {
			cause = s.CauseOf(line)
		} else {
			rest.Add(line)
		}
	}
	stream, _ = value.Parse(rest.Text(), value.YAML11) // What still fails has no documents.
	return stream.Docs, cause
}

// unknownBlock finds a hole that stands for the spec of an EC2NodeClass, or for some of its fields.
func unknownBlock(objects []*value.Value) text.Text {
	for _, object := range objects {
		if spec := object.Get("spec"); object.Get("kind").Str() == nodeClass {
			if block := strings.Join(spec.Keys(), "") + spec.Str(); text.HasHole(block) {
				return text.Plain(block)
			}
		}
	}
	return text.Text{}
}

// karpenter gives the groups of the classes among objects, each with the pools that the root has for it.
func (s *siteReader) karpenter(in *tflang.Instance, objects []*value.Value) []*carrier.Group {
	own := karpenter.FromObjects(objects)
	if own == nil {
		return nil
	}
	s.findings.Take(&own.Findings)
	if len(own.Groups) > 0 {
		own = karpenter.FromObjects(append(objects, s.poolsFor(in, own.Groups)...))
	}
	return named(own.Groups, in)
}

func named(groups []*carrier.Group, in *tflang.Instance) []*carrier.Group {
	for _, g := range groups {
		g.Name, g.Aliases = withoutKey(in)+"/"+g.Name, append(g.Aliases, in.Address, withoutKey(in), in.Name)
	}
	return groups
}

// poolsFor gives the NodePools that the other manifests of the same module instance hold for some classes.
func (s *siteReader) poolsFor(in *tflang.Instance, classes []*carrier.Group) (objects []*value.Value) {
	for _, p := range s.pools(in) {
		class := text.Show(p.object.Get("spec", "template", "spec", "nodeClassRef", "name").Str())
		if p.from != in && slices.ContainsFunc(classes, func(g *carrier.Group) bool { return slices.Contains(g.Aliases, class) }) {
			// Reading the pool again has its conditions tried both ways for the class too.
			s.Document(p.from.Config().Get(manifestArguments[p.from.Type]))
			objects = append(objects, p.object)
		}
	}
	return objects
}

// pools gives all the NodePools of a module instance.
func (s *siteReader) pools(beside *tflang.Instance) []pool {
	place := modulePlace{s.World, beside.Prefix()}
	if pools, ok := s.poolsOf[place]; ok {
		return pools
	}
	var pools []pool
	quiet := &siteReader{rootReader: s.rootReader, World: s.World}
	isManifest := func(site tflang.Site) bool { return manifestArguments[site.Type] != "" && site.Dir == beside.Dir }
	s.Quietly(func() {
		for _, in := range s.instancesOf(isManifest) {
			objects, _ := quiet.objects(in)
			for _, object := range objects {
				if object.Get("kind").Str() == nodePool && in.Prefix() == place.prefix {
					pools = append(pools, pool{object, in})
				}
			}
		}
	})
	s.poolsOf[place] = pools
	return pools
}

type modulePlace struct {
	world  *tflang.World
	prefix string
}

type pool struct {
	object *value.Value
	from   *tflang.Instance
}
