// Package karpenter reads EC2NodeClass manifests with their NodePools, and writes a part of one.
package karpenter

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/carrier"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
	"github.com/nodeboot/nodeboot/target"
)

const (
	name         = "Karpenter"
	classGroup   = "karpenter.k8s.aws/"
	poolGroup    = "karpenter.sh/"
	unregistered = "karpenter.sh/unregistered"
	typeLabel    = "node.kubernetes.io/instance-type"
	stampKey     = "nodeboot/target"
	custom       = "Custom"
)

var missingTaint = finding.Define("karpenter-unregistered-taint", diag.Warning,
	"User data of Karpenter's Custom family does not add the unregistered taint",
	"Karpenter adds nothing to the user data of the Custom family, yet expects each node to register with the taint "+
		"`"+unregistered+":NoExecute`. Without it pods can land on the node before it has the NodePool's labels and "+
		"taints, and some releases of Karpenter refuse the node.")

// Read gives one group for each EC2NodeClass and NodePool that uses it. For any other file it gives nil.
func Read(src text.Text) *carrier.File {
	s := src.String()
	if !strings.Contains(s, "karpenter.") || !strings.Contains(s, "EC2NodeClass") && !strings.Contains(s, "NodePool") {
		return nil
	}
	docs, faulty := carrier.Manifests(src, "EC2NodeClass", "NodePool")
	file := FromObjects(docs)
	switch {
	case faulty == nil:
	case file != nil:
		file.Findings.Take(&faulty.Findings)
	case !classKind().MatchString(s):
		// A template of a NodePool only refers to its class.
		faulty.Groups = nil
	}
	return cmp.Or(file, faulty)
}

var classKind = lazyregexp.New(`(?m)^(- |  )?kind: *["']?EC2NodeClass`)

// FromObjects is Read for Kubernetes objects that are parsed already. It gives nil if none is Karpenter's.
func FromObjects(docs []*value.Value) *carrier.File {
	file := &carrier.File{}
	var classes []*value.Value
	pools := map[string][]*value.Value{}
	for _, object := range objects(docs) {
		switch kind, version := object.Get("kind").Str(), object.Get("apiVersion").Str(); {
		case kind == "EC2NodeClass" && strings.HasPrefix(version, classGroup):
			classes = append(classes, carrier.Substituted(object, "", "userData", "annotations"))
		case kind == "NodePool" && strings.HasPrefix(version, poolGroup):
			pool := carrier.Substituted(object, "")
			class := pool.Get("spec", "template", "spec", "nodeClassRef", "name").Str()
			pools[class] = append(pools[class], pool)
		}
	}
	if len(classes)+len(pools) == 0 {
		return nil
	}
	for _, class := range classes {
		className := class.Get("metadata", "name").Str()
		users := pools[className]
		delete(pools, className)
		if len(users) == 0 {
			users = []*value.Value{nil}
		}
		for _, pool := range users {
			g, poolName := group(class, pool), text.Show(pool.Get("metadata", "name").Str())
			g.Aliases = []string{g.Name, poolName, g.Name + "/" + poolName}
			if len(users) > 1 {
				g.Name += "/" + poolName
			}
			file.Groups = append(file.Groups, g)
		}
	}
	for _, class := range slices.Sorted(maps.Keys(pools)) {
		for _, pool := range pools[class] {
			file.Findings.Take(carrier.Losses(droppedKubelet(pool)))
			file.Pools = append(file.Pools, lonePool(pool, class))
		}
	}
	return file
}

// objects takes the items out of Lists.
func objects(docs []*value.Value) []*value.Value {
	var all []*value.Value
	for _, doc := range docs {
		switch {
		case doc.Kind() == value.List:
			all = append(all, objects(doc.Items())...)
		case strings.HasSuffix(doc.Get("kind").Str(), "List"):
			all = append(all, objects(doc.Get("items").Items())...)
		default:
			all = append(all, doc)
		}
	}
	return all
}

// group reads a class and a pool, which may be nil.
func group(class, pool *value.Value) *carrier.Group {
	spec, className := class.Get("spec"), class.Get("metadata", "name")
	g := &carrier.Group{
		Name: cmp.Or(text.Show(className.Str()), "EC2NodeClass"), At: spec.Get("userData").Where().Or(class.Get("kind").Where()),
		UserData: spec.Get("userData").Text(), InstanceTypes: instanceTypes(pool),
		Dropped: append(droppedKubelet(pool), misnamed(class)...), UnderKarpenter: true,
	}
	if userData := spec.Get("userData"); userData.IsSet() && userData.Kind() != value.String {
		carrier.Refuse(&g.Findings, "the API server", g.At, "userData, which is %s and not a string", userData.Kind()).
			Fixf("write userData: | and indent the text below it")
	} else if text.IsHole(strings.TrimSpace(userData.Str())) {
		g.Hide(g.At, "check the manifest once it is filled in", "the user data is not known until the manifest is filled in")
	}
	beta := class.Get("apiVersion").Str() == classGroup+"v1beta1"
	setTarget(g, spec, beta)
	g.Source.NodeClass = spec
	g.Rollout = rollout(spec, pool)
	stamp := carrier.ReadStamp(class.Get("metadata", "annotations", stampKey).Str())
	if len(g.InstanceTypes) == 0 && stamp.InstanceType != "" {
		g.InstanceTypes = []string{stamp.InstanceType}
	}
	stamp.InstanceType = ""
	g.Target = g.Target.Or(stamp)
	settings := spec.Get("kubelet")
	if beta {
		if settings.IsSet() {
			g.Dropped = append(g.Dropped, carrier.Drop(name, "kubelet", settings,
				"a v1beta1 EC2NodeClass has no such field, so the API server drops it or refuses the EC2NodeClass",
				"move to "+classGroup+"v1, or move the settings to the NodePool's spec.template.spec.kubelet"))
		}
		settings = nil
		if len(droppedKubelet(pool)) == 0 {
			settings = pool.Get("spec", "template", "spec", "kubelet")
		}
	}
	carrier.CheckMetadata(spec.Get("metadataOptions", "httpEndpoint").Text(), &g.Findings)
	g.Metadata = metadataOptions(spec.Get("metadataOptions"), beta)
	checkTerms(spec.Get("amiSelectorTerms"), &g.Findings)
	checkArch(spec.Get("amiSelectorTerms"), pool, &g.Findings)
	g.Additions = additions(g, class, pool, settings)
	if g.Target.Launch == target.SelfManaged && !beta {
		g.Judge = func(n *node.Node) {
			CheckCustom(n, g.At)
			notPassedOn(n, g.Additions.Kubelet)
		}
	}
	return g
}

// setTarget reads amiFamily and amiSelectorTerms. A patch may have neither.
func setTarget(g *carrier.Group, spec *value.Value, beta bool) {
	family, terms := spec.Get("amiFamily"), spec.Get("amiSelectorTerms")
	if only := terms.Get("0"); terms.Len() == 1 {
		g.Image = only.Get("alias").Str() + only.Get("name").Str() + only.Get("ssmParameter").Str()
	}
	var alias *value.Value
	for i, term := range terms.Items() {
		image := carrier.Image(term.Get("name").Str() + term.Get("ssmParameter").Str())
		if term.Get("alias") != nil {
			alias = term.Get("alias")
			aliased, release, _ := strings.Cut(alias.Str(), "@")
			image = carrier.Pinned(target.Target{OS: carrier.Family(aliased)}, release)
		}
		if i > 0 && image.AMIVariant != g.Target.AMIVariant { // The instance type decides between them.
			image.AMIVariant, g.Target.AMIVariant = "", ""
		}
		if i > 0 && image != g.Target {
			g.Target = target.Target{}
			break
		}
		g.Target = image
	}
	os := carrier.Family(family.Str())
	switch {
	case family.Str() == custom:
		g.Target.Launch = target.SelfManaged
		return
	case !family.Known():
		return
	case os == target.Ubuntu && beta:
		g.Target.OS = os
		g.Hide(family.Where(), "move to the Custom family, as Karpenter v1 requires",
			"the user data is for the Ubuntu family, which Karpenter has dropped")
		return
	case family.IsSet() && !isFamily(family.Str()):
		carrier.Refuse(&g.Findings, name, family.Where(), "the unknown AMI family %s", family).
			Fixf("use AL2023, AL2, Bottlerocket, Windows2019, Windows2022, Windows2025 or Custom")
		return
	case family.IsSet() && alias != nil && g.Target.OS != "" && contradicts(alias, family):
		carrier.Refuse(&g.Findings, name, family.Where(), "the AMI family %s with the alias %s", family, alias).
			Fixf("remove amiFamily: the alias sets it")
		os = g.Target.OS
	case !family.IsSet() && alias == nil:
		if terms.Len() > 0 {
			carrier.Refuse(&g.Findings, name, terms.Where(), "amiSelectorTerms with neither an alias nor amiFamily").
				Fixf("set amiFamily, so that Karpenter knows how to write the user data")
		}
		return
	}
	if family.IsSet() {
		checkImages(family, terms, &g.Findings)
	}
	g.Target.OS, g.Target.Launch = cmp.Or(os, g.Target.OS), target.Karpenter
}

func contradicts(alias, family *value.Value) bool {
	aliased, _, _ := strings.Cut(alias.Str(), "@")
	return !text.HasHole(aliased) && !strings.EqualFold(aliased, family.Str())
}

// showsKubelet reports whether the user data itself joins the node, and all that it gives kubelet is known.
func showsKubelet(n *node.Node) bool {
	return n.Verdict() == node.Joins && n.Target.NeedsBootstrap() && !n.Kubelet.Partial
}

// CheckCustom reports a node of the Custom family that surely lacks the taint that Karpenter expects.
func CheckCustom(n *node.Node, at text.Origin) {
	isUnregistered := func(taint *value.Value) bool { return strings.HasPrefix(taint.Str(), unregistered) }
	if taints := n.Kubelet.Taints; !showsKubelet(n) || !taints.Known() || slices.ContainsFunc(taints.Items(), isUnregistered) {
		return
	}
	n.Findings.Add(missingTaint, at,
		"the node registers without the taint %s, so pods can land on it before Karpenter has set it up", unregistered).
		Fixf("add %s:NoExecute to the node's taints: Karpenter adds nothing for the Custom family", unregistered)
}

// families lacks Windows, whose family names a year that a target does not have.
var families = map[target.OS]string{target.AL2023: "AL2023", target.AL2: "AL2", target.Bottlerocket: "Bottlerocket"}

// Write gives a merge patch for an EC2NodeClass. The launch mode is karpenter, or self-managed for the Custom family.
func Write(t target.Target, userData text.Text) string {
	spec := map[string]any{"userData": userData}
	if t.Launch == target.SelfManaged {
		spec["amiFamily"] = custom
	} else if family := families[t.OS]; family != "" {
		spec["amiFamily"] = family
	}
	return value.EncodeYAML(value.Of(text.Origin{}, map[string]any{
		"apiVersion": classGroup + "v1",
		"kind":       "EC2NodeClass",
		"metadata":   map[string]any{"annotations": map[string]string{stampKey: carrier.Stamp(t)}},
		"spec":       spec,
	})).String()
}

// metadataOptions fills in the defaults of the EC2NodeClass's schema.
func metadataOptions(options *value.Value, beta bool) node.MetadataOptions {
	if options.Opaque() || options.HasUnknownKey() {
		return node.MetadataOptions{}
	}
	get := func(key, usual string) text.Text {
		return cmp.Or(options.Get(key), value.Of(text.Program(name), usual)).Text()
	}
	hops := "1"
	if beta {
		hops = "2"
	}
	return node.MetadataOptions{
		Endpoint: get("httpEndpoint", "enabled"), Tokens: get("httpTokens", "required"),
		HopLimit: get("httpPutResponseHopLimit", hops),
	}
}
