package tfsource

import (
	"cmp"
	"encoding/base64"
	"slices"

	"github.com/nodeboot/nodeboot/internal/carrier"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/tflang"
	"github.com/nodeboot/nodeboot/internal/value"
)

// resource reads one instance of one of AWS's resources.
func (s *siteReader) resource(in *tflang.Instance) []*carrier.Group {
	var g *carrier.Group
	switch config := in.Config(); {
	case in.Type == nodeGroup:
		g = s.managed(s.nodeGroup(in), first(config.Get("launch_template")), in.At)
		g.Network = s.namedNetwork(config.Get("cluster_name"))
		s.rollsOut(g, func() carrier.Rollout { return s.managedRollout(in) })
	case in.Type == awsccNodeGroup:
		g = unread(in.Address, in.At, &tflang.Cause{Why: "nodeboot has no model of " + in.Type, Remedy: carrier.CheckTemplate})
	case in.Type == scalingGroup:
		return s.scaling(in)
	case in.Type == instance:
		t := s.template(in)
		if base := s.find(launchTemplate, first(config.Get("launch_template")), ""); base != nil {
			t = t.Over(s.template(base))
		}
		g = t.Instance(in.Address, in.At, nil)
	case s.used[in.Address] || s.used[withoutKey(in)] && (in.StandIn != nil || s.used[withoutKey(in)+"[?]"]):
		return nil
	case in.Type == launchConfiguration:
		g = s.template(in).SelfManaged(in.Address, in.At, nil, nil)
	default:
		g = s.template(in).Alone()
	}
	s.findNetwork(g)
	return []*carrier.Group{g}
}

// first gives the first of the nested blocks of one type, or nil.
func first(blocks *tflang.Value) *tflang.Value {
	if blocks.Kind() == tflang.Map {
		return blocks
	}
	return blocks.Get("0")
}

func withoutKey(in *tflang.Instance) string { return in.Prefix() + in.Type + "." + in.Name }

func (s *siteReader) nodeGroup(in *tflang.Instance) carrier.NodeGroup {
	config := in.Config()
	m := carrier.NodeGroup{
		Name: in.Address, At: in.At, AMIType: s.word(config.Get("ami_type")), Version: s.statedVersion(config.Get("version")),
		Release: config.Get("release_version").Str(), InstanceTypes: strs(config.Get("instance_types")),
		Labels: s.labels(config.Get("labels")), Taints: s.taints(config.Get("taint")),
	}
	for _, name := range []string{"release_version", "version"} {
		if v := config.Get(name); v.Str() != "" && (v.Text().Known() || v.From != nil) {
			m.VersionAt = v.Where()
		}
	}
	if carrier.Version(m.Version) == 0 {
		m.Version = s.clusterVersion(config.Get("cluster_name"))
	}
	return m
}

// word gives a string that says what the image is. One that fails shows a world that is not real.
func (s *siteReader) word(v *tflang.Value) text.Text {
	s.failed = s.failed || v.Kind() == tflang.Failed
	return v.Text()
}

// managed joins a node group to the launch template that a block names, which may be nil.
func (s *siteReader) managed(m carrier.NodeGroup, specification *tflang.Value, at text.Origin) *carrier.Group {
	if !specification.IsSet() {
		return m.Using(nil)
	}
	template := s.find(launchTemplate, specification, "")
	if template == nil {
		s.failed = s.failed || specification.Get("id").Kind() == tflang.Failed || specification.Get("name").Kind() == tflang.Failed
		return m.Elsewhere(specification.Where().Or(at))
	}
	g := m.Using(s.template(template))
	g.Files = append(g.Files, template.Files()...)
	return g
}

// find gives the launch template or configuration that a block names by its ID or its name, or nil.
func (s *siteReader) find(kind string, specification *tflang.Value, prefix string) *tflang.Instance {
	var template *tflang.Instance
	for _, key := range []string{"id", "name"} {
		switch v := specification.Get(prefix + key); {
		case template != nil:
		case v != nil && v.From != nil && v.From.Type == kind:
			template = v.From
		case key == "name" && v.Kind() == tflang.String:
			template = s.named(func(site tflang.Site) bool { return site.Type == kind }, v.Str(), "name")
		}
	}
	if template != nil {
		s.used[template.Address], s.used[withoutKey(template)], s.seen[template.Block] = true, true, true
	}
	return template
}

// named finds the last instance of the matching sites that has a name, in the first of the arguments that it sets.
func (s *siteReader) named(matches func(tflang.Site) bool, name string, arguments ...string) (found *tflang.Instance) {
	s.Quietly(func() {
		for _, in := range s.instancesOf(matches) {
			if either(in.Config(), arguments...).Str() == name {
				found = in
			}
		}
	})
	return found
}

// template reads a launch template, a launch configuration or an instance.
func (s *siteReader) template(in *tflang.Instance) *carrier.Template {
	return s.machine(in.Address, in.At, in.Config(), in.Type == launchTemplate)
}

// setMetadata takes the metadata options that decide whether pods reach the service. They are not worth a
// variant, so where they rest on an undecided condition they stay unknown.
func (s *siteReader) setMetadata(t *carrier.Template, options func() *tflang.Value) {
	var tokens, hops text.Text
	undecided := s.Quietly(func() {
		tokens, hops = options().Get("http_tokens").Text(), options().Get("http_put_response_hop_limit").Text()
	})
	if len(undecided) == 0 {
		t.HTTPTokens, t.HopLimit = tokens, hops
	}
}

// machine reads the arguments that those three share. A launch template takes its user data only as base64.
func (s *siteReader) machine(name string, at text.Origin, config *tflang.Value, onlyBase64 bool) *carrier.Template {
	t := &carrier.Template{
		Name: name, At: at, InstanceType: config.Get("instance_type").Str(),
		HTTPEndpoint: first(config.Get("metadata_options")).Get("http_endpoint").Text(),
	}
	s.setImage(t, cmp.Or(config.Get("image_id"), config.Get("ami")))
	s.setMetadata(t, func() *tflang.Value { return first(config.Get("metadata_options")) })
	s.Quietly(func() {
		t.Tags = config.Get("tags").Keys()
		for _, specification := range config.Get("tag_specifications").Items() {
			t.Tags = append(t.Tags, specification.Get("tags").Keys()...)
		}
	})
	userData := config.Get("user_data")
	if encoded := config.Get("user_data_base64"); encoded.IsSet() {
		userData, onlyBase64 = encoded, true
	}
	// The provider encodes the text of the other two unless it is base64 already.
	_, notBase64 := base64.StdEncoding.DecodeString(userData.Str())
	if _, encoded := userData.Decoded(); encoded || onlyBase64 || notBase64 == nil {
		setBase64(t, userData)
	} else {
		t.UserData = userData.Text()
	}
	return t
}

func setBase64(t *carrier.Template, userData *tflang.Value) {
	decoded, ok := userData.Decoded()
	switch {
	case ok:
		t.UserData = decoded
	case userData.IsOpaque() || text.IsHole(userData.Str()):
		t.UserData = userData.Text()
	default:
		t.SetBase64(userData.Text(), "wrap it in base64encode(), or use filebase64()")
		for _, f := range t.Findings.All {
			f.At = userData.Where()
		}
	}
}

// setImage takes an AMI ID, and what the data source that it comes from says of the image.
func (s *siteReader) setImage(t *carrier.Template, id *tflang.Value) {
	if s.IsEmpty(id) {
		return
	}
	t.Image, t.ImageSource = s.word(id), imageName(id)
	t.ImageName = text.Show(t.ImageSource.String())
	t.Target = carrier.Image(cmp.Or(t.ImageName, t.Image.String()))
}

// imageName gives the name or the SSM path by which an image is looked up, if it is.
func imageName(id *tflang.Value) text.Text {
	if id.From == nil {
		return text.Text{}
	}
	config := id.From.Config()
	switch id.From.Type {
	case "data.aws_ssm_parameter":
		return config.Get("name").Text()
	case "data.aws_ami", "data.aws_ami_ids":
		for _, filter := range config.Get("filter").Items() {
			if names := filter.Get("values"); filter.Get("name").Str() == "name" && len(names.Items()) == 1 {
				return names.Get("0").Text()
			}
		}
		return config.Get("name_regex").Text().ReplaceAll(`\`, "").ReplaceAll("^", "")
	default:
		return text.Text{}
	}
}

func strs(list *tflang.Value) (all []string) {
	for _, item := range list.Items() {
		all = append(all, item.Str())
	}
	return all
}

// labels gives a map of strings. Those that are unknown as a whole are left out.
func (s *siteReader) labels(labels *tflang.Value) *value.Value {
	m := value.NewMap(labels.Where())
	for key, label := range labels.Fields() {
		if label.IsSet() && !text.IsHole(key) {
			field := value.NewString(label.Text())
			field.Key = label.Key
			m.Put(key, field)
		}
	}
	return m
}

// taints gives a list, or a map, of taints as a list.
func (s *siteReader) taints(taints *tflang.Value) *value.Value {
	list := value.NewList(taints.Where())
	all := taints.Items()
	for _, taint := range taints.Fields() {
		all = append(all, taint)
	}
	for _, taint := range all {
		if taint.Kind() == tflang.Map && !text.IsHole(taint.Get("key").Str()) {
			list.Append(s.labels(taint))
		}
	}
	return list
}

func (s *siteReader) scaling(in *tflang.Instance) []*carrier.Group {
	config := in.Config()
	mixed := first(first(config.Get("mixed_instances_policy")).Get("launch_template"))
	const prefix = "launch_template_"
	usual := cmp.Or(s.find(launchTemplate, first(config.Get("launch_template")), ""),
		s.find(launchTemplate, first(mixed.Get(prefix+"specification")), prefix),
		s.find(launchConfiguration, tflang.NewMap(in.At, map[string]*tflang.Value{"name": config.Get("launch_configuration")}), ""))
	order, instanceTypes := []*tflang.Instance{usual}, map[*tflang.Instance][]string{}
	overrides := mixed.Get("override").Items()
	for _, override := range overrides[:min(len(overrides), carrier.MaxOverrides)] {
		used := cmp.Or(s.find(launchTemplate, first(override.Get(prefix+"specification")), prefix), usual)
		if !slices.Contains(order, used) {
			order = append(order, used)
		}
		instanceTypes[used] = append(instanceTypes[used], override.Get("instance_type").Str())
	}
	var tags []string
	s.Quietly(func() {
		for _, tag := range slices.Concat(config.Get("tag").Items(), config.Get("tags").Items()) {
			tags = append(tags, tag.Get("key").Str())
		}
	})
	var groups []*carrier.Group
	for _, used := range order {
		if used == nil {
			continue
		}
		t, name := s.template(used), in.Address
		if used != usual {
			name += "/" + used.Address
		}
		g := t.SelfManaged(name, in.At, instanceTypes[used], tags)
		g.ClusterVersion, g.Files = t.ClusterVersion(tags, s.versionByName), used.Files()
		g.Network = s.namedNetwork(tflang.NewString(text.Plain(t.Cluster(tags))))
		s.findNetwork(g)
		groups = append(groups, s.rollsOut(g, func() carrier.Rollout { return scalingRollout(in, used) }))
	}
	return groups
}

// autoscalingModule reads terraform-aws-modules/autoscaling, which hands its arguments to a launch template.
func (s *siteReader) autoscalingModule(in *tflang.Instance) []*carrier.Group {
	config := in.Config()
	if !s.enabled(config.Get("create"), true) || !s.enabled(config.Get("create_launch_template"), true) {
		return nil
	}
	t := s.machine(moduleName(in), in.At, config, false)
	var tags []string
	s.Quietly(func() { tags = config.Get("autoscaling_group_tags").Keys() })
	g := t.SelfManaged(t.Name, in.At, nil, tags)
	g.ClusterVersion = t.ClusterVersion(tags, s.versionByName)
	return []*carrier.Group{g}
}

// enabled decides a switch that has a default.
func (s *siteReader) enabled(v *tflang.Value, byDefault bool) bool {
	if !v.IsSet() {
		return byDefault
	}
	s.failed = s.failed || v.Kind() == tflang.Failed
	return s.Holds(v)
}
