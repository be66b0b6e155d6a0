// Package ec2 reads the JSON or YAML that the EC2 API gives and takes for launch templates and instances, and writes it.
package ec2

import (
	"cmp"
	"strings"

	"github.com/nodeboot/nodeboot/internal/carrier"
	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/userdata"
	"github.com/nodeboot/nodeboot/internal/value"
	"github.com/nodeboot/nodeboot/target"
)

const encodeFix = "encode it once, as nodeboot render --encoding base64 does"

var (
	// stringsStart opens what --query leaves of an answer that it cuts down to the user data.
	stringsStart = lazyregexp.New(`^\s*(?:\[\s*|null,\s*)*"`)
	// The aws CLI sorts the keys of its YAML, and indents no list.
	yamlStart = lazyregexp.New(`^(?:- )?(?:CreateTime|CreatedBy|DefaultVersion|InstanceId|LaunchTemplate(?:Data|Versions?)):\s`)
)

// Read takes the answer of describe-launch-template-versions, get-launch-template-data or
// describe-instance-attribute, as JSON or YAML and also as --query cuts it down, and the input of
// create-launch-template-version. For any other file it gives nil.
func Read(src text.Text) *carrier.File {
	s := strings.TrimSpace(src.String())
	first := s[:min(len(s), 1)]
	var stream value.Stream
	var err error
	switch {
	case strings.ContainsAny(first, `["n`) && stringsStart().MatchString(s):
		return quoted(src)
	case strings.ContainsAny(first, "-CDIL") && yamlStart().MatchString(s):
		stream, err = value.ParseYAML(src, value.YAML11)
		if err != nil && strings.Contains(s, "LaunchTemplateData:") {
			return carrier.Unreadable(src, value.Syntax(err))
		}
	case strings.ContainsAny(first, "{[") && text.Mentions(s, `"UserData"`, `"LaunchTemplateData"`):
		stream, err = value.ParseJSON(src)
		if err != nil && (strings.Contains(s, `"LaunchTemplateData"`) || strings.Contains(s, `"InstanceId"`)) {
			return carrier.Unreadable(src, value.Syntax(err))
		}
	}
	doc, file := stream.First(), &carrier.File{}
	switch {
	case doc.Get("LaunchTemplateVersions") != nil:
		file.Groups = templateVersions(doc.Get("LaunchTemplateVersions"))
	case doc.Get("0", "LaunchTemplateVersions") != nil:
		// --output yaml-stream gives a list of pages.
		versions := value.NewList(doc.Origin)
		for _, page := range doc.Items() {
			versions.Append(page.Get("LaunchTemplateVersions").Items()...)
		}
		file.Groups = templateVersions(versions)
	case doc.Kind() == value.List && doc.Get("0", "LaunchTemplateData") != nil:
		file.Groups = templateVersions(doc)
	case doc.Get("LaunchTemplateVersion") != nil:
		version := doc.Get("LaunchTemplateVersion")
		file.Groups = append(file.Groups, templateVersion(version, version.Get("LaunchTemplateData")))
	case doc.Get("LaunchTemplateData") != nil:
		file.Groups = append(file.Groups, templateVersion(doc, doc.Get("LaunchTemplateData")))
	case doc.Get("UserData").Kind() == value.String:
		file.Groups = append(file.Groups, templateVersion(doc, doc))
	case doc.Get("UserData").Kind() == value.Map:
		t := carrier.Template{Name: cmp.Or(doc.Get("InstanceId").Str(), "instance")}
		t.SetBase64(doc.Get("UserData", "Value").Text(), encodeFix)
		// Whoever launched the instance has already added their part.
		file.Groups = append(file.Groups, t.SelfManaged(t.Name, doc.Get("UserData").Where(), nil, nil))
	default:
		return nil
	}
	return file
}

// quoted reads the JSON string, or the list of them, that --query leaves of an answer, unless --output is text.
func quoted(src text.Text) *carrier.File {
	stream, err := value.ParseJSON(src)
	if err != nil {
		return nil
	}
	file := &carrier.File{}
	for _, field := range flatten(stream.First()) {
		userData, encoded := userdata.Transport(field.Text())
		if !encoded {
			return nil
		}
		file.Groups = append(file.Groups, &carrier.Group{Name: "UserData", At: field.Origin, UserData: userData, Unsure: true})
	}
	return file
}

// flatten skips the nulls that stand for versions without user data.
func flatten(v *value.Value) []*value.Value {
	if v.Kind() != value.List && v.IsSet() {
		return []*value.Value{v}
	}
	var all []*value.Value
	for _, item := range v.Items() {
		all = append(all, flatten(item)...)
	}
	return all
}

func templateVersions(versions *value.Value) []*carrier.Group {
	var groups []*carrier.Group
	latest, highest := map[string]*carrier.Group{}, map[string]int64{}
	for _, version := range versions.Items() {
		g, id := templateVersion(version, version.Get("LaunchTemplateData")), version.Get("LaunchTemplateId").Str()
		if number, _ := version.Get("VersionNumber").Int(); number > highest[id] {
			latest[id], highest[id] = g, number
		}
		groups = append(groups, g)
	}
	for _, g := range latest {
		g.Aliases = append(g.Aliases, "$Latest")
	}
	return groups
}

func templateVersion(version, data *value.Value) *carrier.Group {
	id, number := version.Get("LaunchTemplateId").Str(), version.Get("VersionNumber").Str()
	name := cmp.Or(version.Get("LaunchTemplateName").Str(), id, "launch-template")
	t := carrier.Template{
		Name: name, At: data.Get("UserData").Where().Or(version.Origin), Image: data.Get("ImageId").Text(),
		InstanceType: data.Get("InstanceType").Str(), HTTPEndpoint: data.Get("MetadataOptions", "HttpEndpoint").Text(),
		Target: carrier.Image(data.Get("ImageId").Str()).Or(carrier.ReadStamp(version.Get("VersionDescription").Str())),
	}
	t.HTTPTokens = data.Get("MetadataOptions", "HttpTokens").Text()
	t.HopLimit = data.Get("MetadataOptions", "HttpPutResponseHopLimit").Text()
	t.AddTags(data.Get("TagSpecifications"))
	if number != "" {
		t.Name += ":" + number
	}
	t.SetBase64(data.Get("UserData").Text(), encodeFix)
	g := t.Alone()
	g.Aliases = []string{name, id, number}
	if version.Get("DefaultVersion").IsTrue() {
		g.Aliases = append(g.Aliases, "$Default")
	}
	return g
}

// Write gives the --cli-input-json of create-launch-template and create-launch-template-version.
func Write(t target.Target, userData text.Text) string {
	return value.EncodeJSON(value.Of(text.Origin{}, map[string]any{
		"LaunchTemplateData": map[string]any{"UserData": userData.Base64(0)},
		"VersionDescription": carrier.Stamp(t),
	}), "  ").String() + "\n"
}
