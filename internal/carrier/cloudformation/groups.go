package cloudformation

import (
	"cmp"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/carrier"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
)

// groups reads one resource.
func (e *evaluator) groups(id string, resource *value.Value) []*carrier.Group {
	var groups []*carrier.Group
	property := func(path ...string) *value.Value { return e.get(resource.Get("Properties"), path...) }
	switch resource.Get("Type").Str() {
	case nodeGroup:
		groups = append(groups, e.managed(id, resource.Where(), property))
	case scalingGroup:
		groups = e.scaling(id, resource.Where(), property)
	case launchTemplate:
		groups = append(groups, e.machine(id).Alone())
	case launchConfiguration:
		groups = append(groups, e.machine(id).SelfManaged(id, resource.Where(), nil, nil))
	default:
		t := e.machine(id)
		if used := e.find(property("LaunchTemplate")); used != "" {
			t = t.Over(e.machine(used))
		}
		groups = append(groups, t.Instance(id, resource.Where(), carrier.TagKeys(property("Tags"))))
	}
	defaults := e.inUserData
	for _, g := range groups {
		g.RollsOut(rollout(resource))
		g.Defaults = func() []string { return defaults }
		for _, key := range []string{"NodegroupName", "AutoScalingGroupName", "LaunchTemplateName"} {
			g.Aliases = append(g.Aliases, property(key).Str())
		}
		unsubstituted := e.unsubstituted(g.UserData)
		g.Name, g.Judge = text.Show(g.Name), func(n *node.Node) {
			if unsubstituted != nil {
				unsubstituted(n)
			}
			e.checkSignals(n, id)
		}
	}
	return groups
}

// find gives the logical ID of the launch template that a specification names, if the file has it.
func (e *evaluator) find(specification *value.Value) string {
	for _, key := range []string{"Id", "Name", "LaunchTemplateId", "LaunchTemplateName"} {
		if id := e.named[launchTemplate+specification.Get(key).Str()]; id != "" {
			return id
		}
	}
	return ""
}

// machine reads a launch template, a launch configuration or an instance.
func (e *evaluator) machine(id string) *carrier.Template {
	resource := e.doc.Get("Resources", id)
	e.used[id] = true
	path := value.Path{"Properties"}
	if resource.Get("Type").Str() == launchTemplate {
		path = path.To("LaunchTemplateData")
	}
	get := func(keys ...string) *value.Value { return e.get(resource, path.To(keys...)...) }
	t := &carrier.Template{Name: id, At: resource.Where(), InstanceType: get("InstanceType").Str(), Image: get("ImageId").Text()}
	// The hole for an SSM parameter shows its path.
	t.Target = carrier.Image(text.Show(t.Image.String()))
	if t.Target.OS != "" {
		t.ImageName = text.Show(t.Image.String())
	}
	t.Target = t.Target.Or(carrier.ReadStamp(resource.Get("Metadata", stampKey).Str()))
	t.HTTPEndpoint = get("MetadataOptions", "HttpEndpoint").Text()
	t.HTTPTokens = get("MetadataOptions", "HttpTokens").Text()
	t.HopLimit = get("MetadataOptions", "HttpPutResponseHopLimit").Text()
	t.AddTags(get("TagSpecifications"))
	e.found, e.defaults = &t.Findings, nil
	if userData := get("UserData"); userData != nil && userData.Tag == encoded {
		t.UserData = userData.Text()
	} else {
		t.SetBase64(userData.Text(), "wrap it in Fn::Base64")
	}
	e.found, e.inUserData = &finding.List{}, append(e.inUserData, e.defaults...)
	return t
}

func (e *evaluator) managed(id string, at text.Origin, property func(...string) *value.Value) *carrier.Group {
	m := carrier.NodeGroup{
		Name: id, At: at, AMIType: property("AmiType").Text(), Version: property("Version").Str(),
		Release: property("ReleaseVersion").Str(), Labels: property("Labels"), Taints: value.NewList(at),
	}
	for _, key := range []string{"ReleaseVersion", "Version"} {
		if stated := property(key); stated.Known() && stated.Str() != "" {
			m.VersionAt = stated.Where()
		}
	}
	m.Network = e.network(property("ClusterName").Str())
	e.file.NoteVersion(property("Version").Text())
	if m.Version == "" {
		m.Version = e.clusterVersion(property("ClusterName").Str())
	}
	for _, item := range property("InstanceTypes").Items() {
		m.InstanceTypes = append(m.InstanceTypes, item.Str())
	}
	for _, taint := range property("Taints").Items() {
		if taint.Kind() == value.Map {
			m.Taints.Append(value.NewMap(taint.Origin).Put("key", taint.Get("Key")).Put("value", taint.Get("Value")).Put("effect",
				taint.Get("Effect")))
		}
	}
	specification := property("LaunchTemplate")
	if !specification.IsSet() {
		return m.Using(nil)
	}
	if used := e.find(specification); used != "" {
		return m.Using(e.machine(used))
	}
	return m.Elsewhere(specification.Where())
}

// clusterVersion is empty unless the template makes a cluster of that name.
func (e *evaluator) clusterVersion(name string) string {
	if own := e.named[cluster+name]; own != "" {
		version := e.get(e.doc.Get("Resources", own), "Properties", "Version")
		e.file.NoteVersion(version.Text())
		return version.Str()
	}
	return ""
}

// network is empty unless the template makes a cluster of that name, and spells its services out.
func (e *evaluator) network(name string) carrier.Network {
	config := e.doc.Get("Resources", e.named[cluster+name], "Properties", "KubernetesNetworkConfig")
	return carrier.Network{ServiceRange: config.Get("ServiceIpv4Cidr").Str(), IPv6: config.Get("IpFamily").Str() == "ipv6"}
}

func (e *evaluator) scaling(id string, at text.Origin, property func(...string) *value.Value) []*carrier.Group {
	mixed := property("MixedInstancesPolicy", "LaunchTemplate")
	usual := cmp.Or(e.find(property("LaunchTemplate")), e.find(mixed.Get("LaunchTemplateSpecification")),
		e.named[launchConfiguration+property("LaunchConfigurationName").Str()])
	order, instanceTypes := []string{usual}, map[string][]string{}
	overrides := mixed.Get("Overrides").Items()
	for _, override := range overrides[:min(len(overrides), carrier.MaxOverrides)] {
		used := usual
		if own := override.Get("LaunchTemplateSpecification"); own != nil {
			used = e.find(own)
		}
		if !slices.Contains(order, used) {
			order = append(order, used)
		}
		instanceType := override.Get("InstanceType").Str()
		if override.Get("ImageId") != nil {
			// It does not run the template's image.
			instanceType = ""
		}
		instanceTypes[used] = append(instanceTypes[used], instanceType)
	}
	var groups []*carrier.Group
	for _, used := range order {
		name := id
		if used != usual {
			name += "/" + used
		}
		if used != "" {
			t, tags := e.machine(used), carrier.TagKeys(property("Tags"))
			g := t.SelfManaged(name, at, instanceTypes[used], tags)
			g.ClusterVersion, g.Network = t.ClusterVersion(tags, e.clusterVersion), e.network(t.Cluster(tags))
			groups = append(groups, g)
		}
	}
	if len(groups) == 0 {
		e.elsewhere = carrier.ScalingElsewhere(text.Show(id), at, carrier.TagKeys(property("Tags")))
	}
	return groups
}

// unsubstituted gives a Judge for the first ${Name} that the template declares and that is left in the user data.
func (t *template) unsubstituted(userData text.Text) func(*node.Node) {
	var first text.Text
	assigned := map[string]bool{}
	for _, at := range variableSpan().FindAllStringIndex(userData.String(), -1) {
		whole, name := userData.Slice(at[0], at[1]), userData.String()[at[0]+2:at[1]-1]
		if !t.declares(name) || assigned[name] || !t.spend(userData.Len()/16) {
			continue
		}
		assigned[name] = strings.Contains(userData.String(), name+"=")
		line, _, _ := whole.Origin().Line()
		isMeant := strings.Contains(line, "${!"+name) || strings.HasPrefix(strings.TrimSpace(line), "#")
		if !assigned[name] && !isMeant && whole.Origin().Place().Inner == "" {
			first = whole
			break
		}
	}
	if first.Len() == 0 {
		return nil
	}
	var line text.Text
	for line = range userData.Lines() {
		if line.Find(first.Origin()) >= 0 {
			break
		}
	}
	return func(n *node.Node) {
		const fix = "put the user data under Fn::Sub"
		// The fault that the text causes on the node says more.
		if f := n.Findings.Find(func(f *finding.Finding) bool { return f.Severity != diag.Note && line.Find(f.At) >= 0 }); f != nil {
			f.Fixf(fix)
			return
		}
		n.Findings.Add(ruleUnsubstituted, first.Origin(), "%s is not under Fn::Sub, so the node gets this text and not the value",
			first).Fixf(fix)
	}
}
