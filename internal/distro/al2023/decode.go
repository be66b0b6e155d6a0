package al2023

import (
	"cmp"
	"encoding/base64"
	"errors"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/ami"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/userdata"
	"github.com/nodeboot/nodeboot/internal/value"
	"github.com/nodeboot/nodeboot/target"
)

var (
	ruleUndecodable = finding.DefineFatal("nodeconfig-invalid", finding.Bootstrap, "nodeadm",
		"nodeadm cannot decode a NodeConfig",
		"Every NodeConfig, however small, is YAML or JSON with `apiVersion: "+apiVersion+"` and `kind: NodeConfig`, and "+
			"no value is converted to another type. One that fails to decode makes nodeadm discard all of the user data, "+
			"the launcher's part included, and the node never joins.")
	ruleUnknownKey = finding.Define("nodeconfig-unknown-key", diag.Warning,
		"nodeadm drops a key that it does not know",
		"A key that is misspelt, in the wrong letter case or at the wrong depth is dropped without a message. It is an "+
			"error where the key held cluster details that the node cannot join without.")
	ruleShadowed = finding.Define("nodeconfig-unread-text", diag.Warning,
		"nodeadm reads only part of a NodeConfig's text",
		"If a key is written twice, only the last counts. If there are several YAML documents, only the first does. To have "+
			"nodeadm merge two NodeConfigs, put each in a MIME part of its own.")
	ruleTooNew = finding.Define("nodeconfig-newer-than-ami", diag.Warning,
		"A feature of nodeadm is newer than the oldest AMI in use",
		"An AMI from before a field arrived ignores it without a message. Raise `minAMIRelease` or `--min-ami-release` "+
			"once no older AMI is launched.")
	ruleUnchecked = finding.Define("nodeconfig-unchecked", diag.Note,
		"Part of a NodeConfig is not known until boot or deploy",
		"Where unknown text stands for keys or whole lines, nodeboot cannot tell what they set. It assumes that they "+
			"hold whatever the node needs, and cannot say whether the node joins.")
)

// nodeConfig is what nodeadm makes of one or several NodeConfigs. For a faulty one it holds what could be read.
type nodeConfig struct {
	spec *value.Value
	// open is set where text that could not be read may hold any field.
	open bool
	// unfinished is set where a stretch elsewhere in the user data may hold further NodeConfigs.
	unfinished bool
	// broken is set where nodeadm fails; the error has been reported.
	broken bool
	// unread is text that nodeadm skips. Causes is the part of it that holds a missing cluster field.
	unread, causes []unread
	respelt        respelt
}

// unread ties a finding to the names of the cluster fields that it loses.
type unread struct {
	finding *finding.Finding
	fields  []string
}

// decoder reads one NodeConfig as apimachinery's universal decoder does for nodeadm.
type decoder struct {
	*nodeConfig
	target target.Target
	found  *finding.List
	// effect is what a decoding error makes nodeadm do.
	effect string
}

func (d *decoder) fail(at text.Origin, format string, args ...any) *finding.Finding {
	d.broken = true
	return d.found.Add(ruleUndecodable, at, format, args...).So("%s", d.effect)
}

func (d *decoder) unchecked(at text.Origin, what string) {
	d.open = true
	d.found.Add(ruleUnchecked, at, "%s is not known until boot or deploy", what).So("what it sets is not checked").
		Fixf("keep unknown text to single values, or check the finished user data")
}

// decode reads a NodeConfig. At is where its part or file starts.
func (d *decoder) decode(doc parsed, at text.Origin) {
	stream, ok := d.documents(doc)
	if !ok {
		return
	}
	body, document := doc.body, stream.First().Clone()
	switch {
	case document.Kind() == value.String && !document.Known():
		d.unchecked(body.Origin(), "this NodeConfig")
		return
	case !document.IsSet() && len(stream.Docs) > 1:
		d.fail(stream.Docs[1].Origin, "nodeadm reads only the first YAML document, and that is empty").
			Fixf("remove the extra --- above")
	case !document.IsSet():
		d.fail(at, "this NodeConfig is empty").Fixf("remove it, or give it apiVersion, kind and spec")
	case document.Kind() == value.String && isNodeConfig(body):
		d.fail(document.Origin, "this NodeConfig is base64 that nothing decodes").Fixf("decode it first, with base64 -d")
	case document.Kind() != value.Map:
		d.fail(document.Origin, "this is %s, not a NodeConfig", document.Kind()).
			Fixf("start with apiVersion: %s; a script needs a part of type text/x-shellscript", apiVersion)
	}
	if d.broken || !d.typeMeta(document) {
		d.open = true
		return
	}
	if spec := d.object(document, documentSchema, nil).Get("spec"); spec != nil {
		d.spec = spec
	}
	d.respelt = respeltIn(body)
	d.certificate()
	d.shadowed(stream)
}

// typeMeta checks apiVersion and kind, which encoding/json finds in any letter case, and takes them out.
// It returns false for a document of another kind, whose keys are not worth checking.
func (d *decoder) typeMeta(document *value.Value) bool {
	got := map[string]*value.Value{}
	var edits []finding.Edit
	if !document.Get("apiVersion").IsSet() || !document.Get("kind").IsSet() {
		edits = typeMetaEdits(document)
	}
	for key := range document.Fields() {
		if strings.EqualFold(key, "apiVersion") || strings.EqualFold(key, "kind") {
			got[strings.ToLower(key)] = document.Delete(key)
		}
	}
	version, typ := got["apiversion"], got["kind"]
	switch {
	case (!version.IsSet() || !typ.IsSet()) && slices.ContainsFunc(document.Keys(), text.HasHole):
	case !version.IsSet() || !typ.IsSet():
		d.fail(document.Origin, "this NodeConfig lacks apiVersion or kind").
			Fixf("start every NodeConfig with apiVersion: %s and kind: %s", apiVersion, kind).Editing(edits...)
	case typ.Known() && typ.Str() != kind:
		fix := "write kind: " + kind
		if typ.Str() == "KubeletConfiguration" {
			fix = "put kubelet's settings under spec.kubelet.config of a NodeConfig"
		}
		d.fail(typ.Where(), "kind is %q, which nodeadm does not know", typ.Str()).Fixf("%s", fix).
			Editing(finding.Respell(typ.Text().OriginAt(0), typ.Str(), finding.Meant(typ.Str(), []string{kind}))...)
	case version.Known() && version.Str() != apiVersion:
		d.fail(version.Where(), "apiVersion is %q, which nodeadm does not know", version.Str()).
			Fixf("write apiVersion: %s", apiVersion).Editing(versionEdits(version, document)...)
	}
	return !d.broken || document.Get("spec") != nil
}

// object returns the fields of a map that nodeadm keeps.
func (d *decoder) object(v *value.Value, schema *field, path value.Path) *value.Value {
	kept := value.NewMap(v.Origin).Grow(v.Len())
	kept.Key = v.Key
	afterStretch := false
	for key, inner := range v.Fields() {
		known, at := cmp.Or(schema.fields[key], schema.each), path.To(key)
		switch {
		case value.IsStretch(key, inner):
			afterStretch = true
			d.unchecked(inner.Where(), "this text")
		case known == nil && text.HasHole(key):
			d.unchecked(inner.Where(), "this key")
		case afterStretch && isForeign(key, inner, schema):
		case known == nil && path.String() == "spec.featureGates" && inner.IsSet() && inner.Known() && inner.Kind() != value.Bool:
			d.typed(inner, aBool, at) // the gates are a map, so even one that nodeadm does not know has a type
		case known == nil:
			d.unknown(v, schema, at)
		case !inner.IsSet() && (schema.each != nil || path.String() == "spec.featureGates"):
			kept.Put(key, zeroEntry(inner, known))
		case !inner.IsSet():
		case known.added && !Images.Image(d.target).Has(ami.Behaviour(at.String())):
			since := Images.Since(ami.Behaviour(at.String()))
			d.found.Add(ruleTooNew, inner.Where(), "AMIs before %s ignore %s, and the oldest in use is %s",
				since, at, d.target.Release()).About(finding.Setting, at.String()).
				Fixf("raise the oldest AMI release to %s", since)
		default:
			kept.Put(key, d.typed(inner, known, at))
		}
	}
	return kept
}

// isForeign reports whether a field is neither one of a map's nor a misspelling of one.
func isForeign(key string, v *value.Value, in *field) bool {
	if in.each != nil {
		return v.IsScalar() != (in.each.kind < value.List)
	}
	return finding.Closest(key, in.names()) == ""
}

// typed returns what nodeadm keeps of v, or something unknown in place of a value of the wrong type.
func (d *decoder) typed(v *value.Value, schema *field, path value.Path) *value.Value {
	if v.Kind() == value.List && path.String() == "spec.cluster.certificateAuthority" {
		v = bytesAsBase64(v)
	}
	switch {
	case v.Opaque() && schema.kind == value.List:
		return value.NewList(v.Origin, v)
	case v.Opaque() && schema.fields == nil && schema.each == nil:
		return v
	case v.Kind() == value.String && schema.kind != value.String && !v.Known():
		d.unchecked(v.Where(), path.String())
		return nil
	case v.Kind() != schema.kind:
		f := d.fail(v.Where(), "%s is %s where nodeadm needs %s", path, v.Kind(), schema.kind).
			About(finding.Setting, path.String()).Fixf("%s", typeFix(v, schema.kind)).Editing(v.Retype(schema.kind)...)
		if schema.kind == value.Map && schema.each == aString && v.IsScalar() {
			f.Fixf("put the variable under default, or under a service's name")
		}
		d.open = d.open || path.String() == "spec" || len(path) > 1 && path[1] == "cluster"
		return nil
	case schema.kind == value.List:
		list := value.NewList(v.Origin)
		list.Key = v.Key
		for _, item := range v.Items() {
			if item.IsSet() && d.typed(item, schema.each, value.Path{"an item of " + path.String()}) != nil {
				list.Append(item)
			}
		}
		return list
	case schema.fields != nil || schema.each != nil:
		return d.object(v, schema, path)
	}
	return v
}

func typeFix(v *value.Value, want value.Kind) string {
	switch {
	case want == value.String && v.IsScalar():
		return `put it in quotes: "` + v.Str() + `"`
	case want == value.String && v.Len() == 1 && strings.HasPrefix(strings.Join(v.Keys(), ""), "--"):
		return "write " + v.Keys()[0] + "=VALUE: YAML reads a colon and a space as a map"
	case want == value.String && v.Kind() == value.List:
		return "write one string, with commas between the items"
	case want == value.String:
		return "write one string: in quotes if it holds ': ', or as a block after | if it has several lines"
	case want == value.Bool:
		return "write true or false, without quotes"
	case want == value.List:
		return "write a list of strings, each on a line that starts with '- '"
	case v.Kind() == value.String:
		return "write keys and values, indented, with no | and no quotes around the whole"
	}
	return "write keys and values, with no '- ' before them"
}

func (d *decoder) unknown(parent *value.Value, in *field, path value.Path) {
	key := path[len(path)-1]
	v := parent.Get(key)
	if len(path) == 1 && (strings.HasPrefix(key, "x-") || strings.HasPrefix(key, ".")) {
		return // a place for YAML anchors
	}
	meant, fix := meaning(key, in, path[:len(path)-1])
	f := d.found.Add(ruleUnknownKey, v.Where(), "a NodeConfig has no field %s", path).So("nodeadm drops it without a message").
		About(finding.Setting, path.String()).Fixf("%s", fix).Editing(parent.Rename(key, meantKey(key, in))...)
	lost := clusterFieldsIn(v)
	if len(meant) == 3 && meant[1] == "cluster" {
		lost = append(lost, meant[2])
	}
	d.unread = append(d.unread, unread{f, lost})
}

// clusterFieldsIn lists the cluster fields that a key at any depth of v was probably meant as.
func clusterFieldsIn(v *value.Value) []string {
	var names []string
	for key, inner := range v.Fields() {
		if name := finding.Closest(key, requiredFields); name != "" {
			names = append(names, name)
		}
		names = append(names, clusterFieldsIn(inner)...)
	}
	return names
}

// certificate mirrors the decoding of a []byte field, which allows line breaks but no spaces.
func (d *decoder) certificate() {
	ca := d.spec.Get("cluster", "certificateAuthority")
	if _, err := base64.StdEncoding.DecodeString(ca.Str()); err == nil || !ca.Known() {
		return
	}
	cause, fix := "is not base64", "paste the cluster's certificateAuthority.data whole, with its = padding and no spaces"
	if placeholder := unexpanded(ca.Str()); placeholder != "" {
		cause, fix = "is the literal text "+placeholder+", which nothing expands and which is not base64", fixUnexpanded
	} else if strings.Contains(ca.Str(), "-----BEGIN") {
		cause, fix = "is PEM text, not base64 of it", "give the base64 of the PEM file, as DescribeCluster returns it"
	}
	d.fail(ca.Where(), "certificateAuthority %s", cause).About(finding.Setting, "spec.cluster.certificateAuthority").Fixf("%s", fix)
	d.spec.Get("cluster").Put("certificateAuthority", value.NewUnknown(ca.Origin, "a certificate that does not decode"))
}

// shadowed reports keys that are written twice, and documents after the first.
func (d *decoder) shadowed(stream value.Stream) {
	for _, twice := range stream.Duplicates {
		if twice.Doc > 0 || holds(twice.Kept, twice.Lost) {
			continue
		}
		f := d.found.Add(ruleShadowed, twice.Kept.Where(), "%s is written twice: this duplicate replaces all of the one at %s",
			twice.Path, twice.Lost.Where().Mention()).About(finding.Setting, twice.Path.String()).Fixf("merge the two under one key")
		d.unread = append(d.unread, unread{f, append(clusterFieldsIn(twice.Lost), twice.Path[len(twice.Path)-1])})
	}
	var f *finding.Finding
	for _, later := range stream.Docs[1:] {
		if !later.IsSet() || later.Opaque() {
			continue
		}
		if f == nil {
			f = d.found.Add(ruleShadowed, later.Origin, "nodeadm reads only the first YAML document, and ignores all after this ---").
				Fixf("merge the documents, or give each a MIME part of its own")
		}
		d.unread = append(d.unread, unread{f, clusterFieldsIn(later)})
	}
}

// holds reports whether kept has every setting of lost.
func holds(kept, lost *value.Value) bool {
	for path, leaf := range lost.Leaves(nil) {
		if leaf.IsSet() && leaf.Kind() != value.Map && !value.Equal(leaf, kept.Get(path...)) {
			return false
		}
	}
	return true
}

// parsed is the text of a NodeConfig, and what the parser makes of it.
type parsed struct {
	body   text.Text
	format string
	stream value.Stream
	err    error
}

// parse reads each text once: every run of nodeadm reads the user data again.
func (b *boot) parse(part userdata.Part) parsed {
	key := partKey{part.At, part.Content.String()}
	if doc, done := b.parsed[key]; done {
		return doc
	}
	doc := parsed{body: part.Content, format: "YAML"}
	// The decoder takes a leading brace for JSON, and never tries YAML.
	if strings.HasPrefix(strings.TrimSpace(key.content), "{") {
		doc.format = "JSON"
		doc.stream, doc.err = value.ParseJSON(doc.body)
	} else {
		doc.stream, doc.err = value.ParseYAML(doc.body, value.YAML11)
	}
	b.parsed[key] = doc
	return doc
}

type partKey struct {
	at      text.Origin
	content string
}

// documents reports a syntax error that nodeadm meets.
func (d *decoder) documents(doc parsed) (value.Stream, bool) {
	body, stream := doc.body, doc.stream
	syntax, failed := errors.AsType[*value.SyntaxError](doc.err)
	switch {
	case !failed:
		return stream, true
	case doc.format == "YAML" && len(stream.Docs) > 0:
		// nodeadm never reaches the fault.
		stream.Docs = append(slices.Clip(stream.Docs), value.NewString(text.At(syntax.At, syntax.Message)))
		return stream, true
	case !body.Known():
		d.unchecked(syntax.At.Or(body.Origin()), "some of this NodeConfig's structure")
	default:
		d.open = true
		d.fail(syntax.At.Or(body.Origin()), "this NodeConfig is not valid %s (%s)", doc.format, syntax.Message).
			Fixf("%s", syntaxFix(body, syntax.At))
	}
	return stream, false
}

func syntaxFix(body text.Text, at text.Origin) string {
	switch line, _, _ := at.Line(); {
	case strings.Contains(body.String(), "\n#!/"):
		return "give the script a MIME part of its own, of type text/x-shellscript"
	case strings.Contains(body.String(), `\nkind:`):
		return `write real line breaks: echo leaves \n as it is, and printf does not`
	case strings.Contains(line, "\t"):
		return "indent with spaces, not tabs"
	case strings.Contains(line, "%{") || strings.Contains(line, "{{") || strings.Contains(line, "${"):
		return "render the template first: nothing on the node expands it"
	default:
		return "fix the syntax; in YAML, check the indentation and quote values that hold ': ' or ' #'"
	}
}
