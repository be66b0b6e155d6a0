package terraform

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/nodeboot/nodeboot/internal/carrier"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
)

// fleet holds what the groups of a plan share.
type fleet struct {
	// images maps an AMI ID to the name that its data source has for it, and versions a cluster's name to its version.
	images    map[string]string
	versions  map[string]string
	templates map[*resource]*carrier.Template
}

func (p *plan) groups() []*carrier.Group {
	f := fleet{images: map[string]string{}, versions: map[string]string{}, templates: map[*resource]*carrier.Template{}}
	var all []*use
	uses := map[*resource][]*use{}
	for _, r := range p.resources {
		switch r.kind {
		case parameterData, imageData:
			id := cmp.Or(r.known("insecure_value"), r.known("value"), r.known("id"))
			if id != "" && carrier.Image(imageName(r)).OS != "" {
				f.images[id] = imageName(r)
			}
		case cluster, clusterData:
			f.versions[r.known("name")] = r.known("version")
		case nodeGroup, scalingGroup, instance:
			uses[r] = r.uses()
			all = append(all, uses[r]...)
		}
	}
	delete(f.versions, "")
	p.join(all)
	used := map[*resource]bool{}
	for _, u := range all {
		used[u.template] = true
	}
	var groups []*carrier.Group
	for _, r := range p.resources {
		var found []*carrier.Group
		switch {
		case r.kind == nodeGroup:
			found = append(found, f.managed(r, uses[r]).RollsOut(r.rollout(cmp.Or(uses[r]...))))
		case r.kind == scalingGroup:
			found = f.scaling(r, uses[r])
		case r.kind == instance:
			found = append(found, f.instance(r, uses[r]))
		case r.kind == launchTemplate && !used[r]:
			found = append(found, f.template(r).Alone())
		case r.kind == launchConfiguration && !used[r]:
			found = append(found, f.template(r).SelfManaged(r.address(), r.at, nil, nil))
		}
		for _, g := range found {
			g.Aliases = append(g.Aliases, r.aliases()...)
		}
		groups = append(groups, found...)
	}
	return groups
}

// aliases are the shorter names that a resource goes by.
func (r *resource) aliases() []string {
	names := []string{r.name, strings.Trim(cmp.Or(r.key, r.scope.key), `["]`), strings.TrimSuffix(r.scope.prefix, ".")}
	for _, attribute := range []string{"node_group_name", "node_group_name_prefix", "name", "name_prefix"} {
		names = append(names, strings.TrimSuffix(r.known(attribute), "-"))
	}
	return names
}

// imageName gives a data source's name for its AMI. One that is read at apply has only its filters.
func imageName(r *resource) string {
	if names := r.strings(`filter.#(name=="name").values`); r.known("name") == "" && len(names) == 1 {
		return names[0]
	}
	return r.known("name")
}

func (f *fleet) template(r *resource) *carrier.Template {
	if t := f.templates[r]; t != nil {
		return t
	}
	image := "image_id"
	if r.kind == instance {
		image = "ami"
	}
	t := &carrier.Template{
		Name: r.address(), At: r.at, Image: r.text(image), InstanceType: r.text("instance_type").String(),
		HTTPEndpoint: r.text("metadata_options.0.http_endpoint"), HTTPTokens: r.text("metadata_options.0.http_tokens"),
		HopLimit: r.text("metadata_options.0.http_put_response_hop_limit"),
	}
	t.ImageName = f.images[t.Image.String()]
	if !t.Image.Known() {
		if source := r.trace([]string{parameterData, imageData}, image).only(); source != nil {
			t.ImageName = imageName(source)
		}
	}
	t.Target = carrier.Image(cmp.Or(t.ImageName, t.Image.String()))
	if r.kind != instance {
		t.Tags = keys(append(r.values.Get("tag_specifications.#.tags").Array(), r.values.Get("tags"))...)
	}
	setUserData(t, r)
	if text.IsHole(t.UserData.String()) {
		t.Remedy, t.ForNodes = checkElsewhere, r.kind != instance && r.joinsCluster()
		setKnownParts(t, r)
	}
	f.templates[r] = t
	return t
}

func keys(objects ...gjson.Result) []string {
	var all []string
	for _, object := range objects {
		for key := range object.ForEach {
			all = append(all, key.Str)
		}
	}
	return all
}

func setUserData(t *carrier.Template, r *resource) {
	const fix = "wrap it in base64encode(), or use filebase64()"
	plain := r.text("user_data")
	if r.kind == launchTemplate {
		t.SetBase64(plain, fix)
		return
	}
	// These two attributes are computed where they are not set.
	if encoded := r.text("user_data_base64"); encoded.Len() > 0 && (encoded.Known() || plain.Len() == 0) {
		t.SetBase64(encoded, fix)
		return
	}
	_, notHex := hex.DecodeString(plain.String())
	_, notBase64 := base64.StdEncoding.DecodeString(plain.String())
	switch {
	case notHex == nil && plain.Len() == 40:
		// The provider keeps only the SHA-1 of this attribute.
		t.UserData = text.Hole(plain.Origin(), "user_data")
	case notBase64 == nil:
		// It encodes the text unless that is base64 already.
		t.SetBase64(plain, fix)
	default:
		t.UserData = plain
	}
}

func (f *fleet) managed(r *resource, uses []*use) *carrier.Group {
	m := carrier.NodeGroup{
		Name: r.address(), At: r.at, AMIType: r.text("ami_type"), Release: r.known("release_version"),
		Version: r.known("version"), InstanceTypes: r.strings("instance_types"),
		Labels: r.stringMap(r.values.Get("labels"), r.unknown.Get("labels")), Taints: value.NewList(r.at),
	}
	config := r.config().Get("expressions")
	// An attribute that is left to EKS is unknown in a plan too.
	if m.Version == "" && !config.Get("version").Exists() {
		m.Version = f.clusterVersion(r)
	}
	written := config.Get("ami_type").Exists()
	if !m.AMIType.Known() && config.Exists() && !written {
		m.AMIType = text.Text{}
	}
	unknown := r.unknown.Get("taint").Array()
	for _, taint := range r.values.Get("taint").ForEach {
		var hidden gjson.Result
		if i := m.Taints.Len(); i < len(unknown) {
			hidden = unknown[i]
		}
		m.Taints.Append(r.stringMap(taint, hidden))
	}
	switch {
	case len(uses) == 0 && r.unknown.Get("launch_template").Raw != "true":
		return m.Using(nil)
	case len(uses) == 0 || uses[0].template == nil:
		return m.Elsewhere(r.at)
	}
	t := f.template(uses[0].template)
	// A group that exists was not refused, whatever AMI type was read back for it.
	exists := r.known("id") != ""
	if t.Image.Len() > 0 && exists && !written {
		m.AMIType = text.Text{}
	}
	if exists && t.InstanceType != "" {
		m.InstanceTypes = nil
	}
	// Until then, only the configuration can have given these a value.
	for _, attribute := range []string{"release_version", "version"} {
		if !exists && r.known(attribute) != "" {
			m.VersionAt = r.text(attribute).Origin()
		}
	}
	return uses[0].note(m.Using(t))
}

// clusterVersion finds a node group's cluster by its name, or by references where the name is not known yet.
func (f *fleet) clusterVersion(r *resource) string {
	if name := r.known("cluster_name"); name != "" {
		return f.versions[name]
	}
	if own := r.trace([]string{cluster, clusterData}, "cluster_name").only(); own != nil {
		return own.known("version")
	}
	return ""
}

func (f *fleet) scaling(r *resource, uses []*use) []*carrier.Group {
	var groups []*carrier.Group
	tags := r.strings("tag.#.key")
	for i, u := range uses {
		if u.template == nil || slices.ContainsFunc(uses[:i], func(other *use) bool { return other.template == u.template }) {
			continue
		}
		var instanceTypes []string
		for _, other := range uses[i:] {
			if other.template == u.template {
				instanceTypes = append(instanceTypes, other.instanceTypes...)
			}
		}
		t := f.template(u.template)
		g := t.SelfManaged(r.address(), r.at, instanceTypes, tags)
		g.ClusterVersion = t.ClusterVersion(tags, func(name string) string { return f.versions[name] })
		if t.ForNodes && g.ClusterVersion == 0 && r.scope.parent != nil {
			// The module for node groups is called by the one that makes the cluster.
			if own := pick(r.scope.parent.blocks[cluster+".this"], "", ""); own != nil {
				g.ClusterVersion = carrier.Version(own.known("version"))
			}
		}
		groups = append(groups, u.note(g).RollsOut(r.rollout(u)))
	}
	if len(groups) == 0 {
		groups = append(groups, carrier.ScalingElsewhere(r.address(), r.at, tags))
	}
	if len(groups) > 1 {
		for _, g := range groups {
			g.Name, g.Aliases = g.Name+"/"+g.Aliases[0], append(g.Aliases, g.Name)
		}
	}
	return groups
}

// instance reads a single machine. Its own settings take the place of its template's.
func (f *fleet) instance(r *resource, uses []*use) *carrier.Group {
	t, tags := f.template(r), keys(r.values.Get("tags"))
	if len(uses) > 0 && uses[0].template != nil {
		// What an instance leaves to its template is unknown in a plan.
		config := r.config().Get("expressions")
		if !t.Image.Known() && !config.Get("ami").Exists() {
			t.Image = text.Text{}
		}
		if text.HasHole(t.InstanceType) && !config.Get("instance_type").Exists() {
			t.InstanceType = ""
		}
		if text.IsHole(t.UserData.String()) {
			t.UserData = text.Text{}
		}
		return uses[0].note(t.Over(f.template(uses[0].template)).Instance(r.address(), r.at, tags))
	}
	return t.Instance(r.address(), r.at, tags)
}

func (u *use) note(g *carrier.Group) *carrier.Group {
	if u.guessed {
		g.Findings.Add(carrier.Unchecked, u.user.at,
			"a plan does not show locals or dynamic blocks, so the group is taken to use %s", u.template.address()).
			Fixf("refer to the template directly, or check the state after applying")
	}
	return g
}
