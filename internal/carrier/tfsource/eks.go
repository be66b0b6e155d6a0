package tfsource

import (
	"cmp"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/carrier"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/tflang"
	"github.com/nodeboot/nodeboot/target"
)

const eksModule = "terraform-aws-modules/eks"

// The user data inputs of terraform-aws-modules/eks from version 18 on.
const (
	enableInput      = "enable_bootstrap_user_data"
	preInput         = "pre_bootstrap_user_data"
	postInput        = "post_bootstrap_user_data"
	argsInput        = "bootstrap_extra_args"
	templateInput    = "user_data_template_path"
	preNodeadmInput  = "cloudinit_pre_nodeadm"
	postNodeadmInput = "cloudinit_post_nodeadm"
)

var userDataInputs = []string{preInput, postInput, argsInput, templateInput, preNodeadmInput, postNodeadmInput}

// eksGroup is a node group of terraform-aws-modules/eks from version 18 on.
type eksGroup struct {
	inputs
	managed bool
	// direct is set where the submodule is called by itself, and so is told of its cluster.
	direct bool
}

func (s *siteReader) newEKSGroup(call *tflang.Instance, version release, managed bool, entry, defaults *tflang.Value) *eksGroup {
	layers := []*tflang.Value{entry, defaults}
	if version.from(21, 0, 0) {
		layers = layers[:1]
	}
	return &eksGroup{
		inputs:  inputs{siteReader: s, call: call, version: version, layers: layers, by: eksModule},
		managed: managed, direct: modelOf(call.Source) != eksCluster,
	}
}

func (s *siteReader) eks(call *tflang.Instance, m moduleKind, version release) {
	config := call.Config()
	if m != eksCluster {
		s.add(call.StandIn, func() []*carrier.Group {
			nodes := s.newEKSGroup(call, version, m == eksManaged, config, nil)
			g := nodes.read(moduleName(call), call.At)
			if g == nil {
				return nil
			}
			if nodes.lacksServiceRange() {
				carrier.Refuse(&g.Findings, "the module", call.At, "an empty cluster_service_cidr").
					About(finding.Setting, "cluster_service_cidr").
					Fixf("set cluster_service_cidr to the cluster's service range")
			}
			return withAliases([]*carrier.Group{g}, call)
		})
		return
	}
	if !s.enabled(config.Get("create"), true) {
		return
	}
	for _, kind := range []string{"eks_managed_node_group", "self_managed_node_group"} {
		s.eachEntry(call, kind+"s", func(name string, entry *tflang.Value) *carrier.Group {
			managed := strings.HasPrefix(kind, "eks")
			g := s.newEKSGroup(call, version, managed, entry, config.Get(kind+"_defaults")).read(name, entry.Where().Or(call.At))
			if g != nil {
				// A plan has the group under this address.
				resource := ".aws_autoscaling_group.this[0]"
				if managed {
					resource = ".aws_eks_node_group.this[0]"
				}
				g.Aliases = append(g.Aliases, strings.Replace(name, kind+"s[", "module."+kind+"[", 1)+resource)
			}
			return g
		})
	}
}

// read gives the group, or nil if it is switched off.
func (g *eksGroup) read(name string, at text.Origin) *carrier.Group {
	if !g.enabled(g.layers[0].Get("create"), true) {
		return nil
	}
	g.dropForeign()
	group := g.readNodes(name, at)
	group.Source.Module = g.source()
	return group
}

func (g *eksGroup) readNodes(name string, at text.Origin) *carrier.Group {
	if g.managed {
		return g.rollsOut(g.finish(g.readManaged(name, at)), g.rollout)
	}
	g.drop("ignores it on a self-managed group", "pass them to kubelet in the user data", "labels", "taints")
	t := g.ownTemplate(name, at)
	if t == nil {
		used := g.find(launchTemplate, g.specification(), "")
		if used == nil {
			return g.finish(unread(name, at,
				&tflang.Cause{Why: "the group's launch template is not in the source", Remedy: carrier.CheckTemplate}))
		}
		t = g.template(used)
	} else {
		t.InstanceType = g.text("instance_type").String()
		if t.InstanceType == "" && g.version.from(21, 0, 0) {
			t.InstanceType = "m6i.large"
		}
	}
	group := t.SelfManaged(name, at, nil, nil)
	group.Unsure, group.ClusterVersion = false, carrier.Version(g.kubernetes())
	group.Network = g.networkOf(g.call)
	if t.Image.Len() == 0 {
		g.setDefaultImage(group)
	}
	return g.rollsOut(g.finish(group), g.rollout)
}

// setDefaultImage gives a self-managed group the image that the module looks up for it.
func (g *eksGroup) setDefaultImage(group *carrier.Group) {
	amiType := text.By(g.by, "AL2_x86_64")
	if g.version.from(20, 9, 0) {
		amiType = g.amiType()
	}
	group.Target.OS, group.Target.Kubernetes = carrier.Family(amiType.String()), group.ClusterVersion
	group.Image, group.Target.AMIVariant = amiType.String(), carrier.Variant(group.Target.OS, amiType.String())
	if !g.Holds(g.get("use_mixed_instances_policy")) {
		group.CheckArch(carrier.ImageArch(amiType.String()), amiType.Origin(), "the AMI type "+amiType.String())
	}
}

func (g *eksGroup) readManaged(name string, at text.Origin) *carrier.Group {
	m := carrier.NodeGroup{
		Name: name, At: at, InstanceTypes: strs(g.get("instance_types")), Version: g.kubernetes(),
		Labels: g.labels(g.get("labels")), Taints: g.taints(g.get("taints")),
	}
	if !g.has("ami_id") {
		m.AMIType = g.amiType()
		if !g.enabled(g.get("use_latest_ami_release_version"), g.version.from(21, 0, 0)) {
			m.Release = g.text("ami_release_version").String()
		}
	}
	m.Network = g.networkOf(g.call)
	if t := g.ownTemplate(name, at); t != nil {
		return m.Using(t)
	}
	return g.siteReader.managed(m, g.specification(), at)
}

// specification gives the launch template that the group is told to use in place of the module's, or nil.
func (g *eksGroup) specification() *tflang.Value {
	key := "id"
	if !g.version.from(19, 0, 0) {
		key = "name"
	}
	if !g.has("launch_template_"+key) || g.refusesTemplates() {
		return nil
	}
	return tflang.NewMap(g.get("launch_template_"+key).Where(), map[string]*tflang.Value{key: g.get("launch_template_" + key)})
}

func (g *eksGroup) refusesTemplates() bool {
	return g.managed && g.version.from(19, 0, 0) && !g.enabled(g.get("use_custom_launch_template"), true)
}

// ownTemplate gives the launch template that the module makes, or nil.
func (g *eksGroup) ownTemplate(name string, at text.Origin) *carrier.Template {
	off := ""
	if g.refusesTemplates() {
		off = "use_custom_launch_template"
	} else if !g.enabled(g.get("create_launch_template"), true) {
		off = "create_launch_template"
	}
	if off != "" {
		g.drop("makes no launch template for this group, since "+off+" is false",
			"remove "+off+", or put this into a launch template of your own", append(slices.Clip(userDataInputs), "ami_id")...)
		return nil
	}
	t := &carrier.Template{Name: name, At: at, HTTPEndpoint: g.get("metadata_options").Get("http_endpoint").Text()}
	g.setMetadata(t, func() *tflang.Value { return g.get("metadata_options") })
	g.setImage(t, g.get("ami_id"))
	t.UserData = g.userData()
	// The format for AL2 serves Ubuntu too, which the text then shows.
	if format := g.format(); t.Image.Len() > 0 && t.Target.OS == "" && (format != target.AL2 || t.UserData.Len() == 0) {
		t.Target.OS = format
	}
	return t
}

// kubernetes gives the group's version, or else its cluster's.
func (g *eksGroup) kubernetes() string {
	own := "cluster_version"
	if g.version.from(21, 0, 0) {
		own = "kubernetes_version"
	}
	if v := g.get(own); carrier.Version(v.Str()) != 0 {
		return g.statedVersion(v)
	}
	if g.direct {
		return g.clusterVersion(g.get("cluster_name"))
	}
	return g.call.Config().Get(own).Str()
}

// amiType is empty where it is left to EKS.
func (g *eksGroup) amiType() text.Text {
	switch given := g.get("ami_type"); {
	case given.IsSet():
		return g.word(given)
	case g.version.from(21, 0, 0):
		return text.By(g.by, "AL2023_x86_64_STANDARD")
	case !g.managed:
		return text.By(g.by, "AL2_x86_64")
	default:
		return text.Text{}
	}
}

// format gives the OS that the module writes the user data for, and "" where that is unknown or none.
func (g *eksGroup) format() target.OS {
	if amiType := g.amiType().String(); g.version.from(20, 9, 0) {
		if os := carrier.Family(amiType); os != "" && g.knows(amiType) || text.HasHole(amiType) || g.version.from(21, 0, 0) {
			return os
		}
	}
	if platform := g.text("platform").String(); platform != "" && platform != "linux" {
		return carrier.Family(platform)
	}
	return target.AL2
}

// knows reports whether the module has an AMI type in its list. For any other, platform decides.
func (g *eksGroup) knows(amiType string) bool {
	has := func(part string) bool { return strings.Contains(amiType, part) }
	switch {
	case amiType != carrier.SpeltAMIType(amiType):
		return false
	case has("WINDOWS") && has("2025"):
		return g.version.from(21, 17, 0)
	case has("AL2023_ARM_64_NVIDIA"):
		return g.version.from(20, 37, 0)
	case has("FIPS"):
		return g.version.from(20, 32, 0)
	case has("AL2023") && !has("STANDARD"):
		return g.version.from(20, 25, 0)
	default:
		return true
	}
}

// renamed maps the inputs of version 17 to those that took their place.
var renamed = map[string]string{
	"pre_userdata": preInput, "additional_userdata": postInput, "kubelet_extra_args": argsInput, "bootstrap_env": preInput,
	"userdata_template_file": templateInput, "k8s_labels": "labels", "user_data": preInput, "userdata": preInput,
}

// dropForeign finds the inputs that the module does not have. It takes any key in a group, and says nothing.
func (g *eksGroup) dropForeign() {
	for _, layer := range g.layers {
		for _, key := range layer.Keys() {
			meant := cmp.Or(renamed[key], finding.Closest(key, append(slices.Clip(userDataInputs), enableInput)))
			if meant != "" && meant != key && !g.direct {
				g.drop("has no such input, and ignores it", "use "+g.instead(meant), key)
				if layer.Get(meant) == nil {
					g.offer(key, finding.Respell(layer.Get(key).Where(), key, finding.Meant(key, []string{meant})))
				}
			}
		}
	}
}

// instead names the input that does for this group what another does on AL2.
func (g *eksGroup) instead(input string) string {
	switch format := g.format(); {
	case input == "labels" || input == templateInput || input == enableInput:
		return input
	case format == target.AL2023 && input == argsInput:
		return "a NodeConfig in " + preNodeadmInput + `, with content_type "application/node.eks.aws"`
	case format == target.AL2023 && input == postInput && g.bootstraps():
		return "a script in " + postNodeadmInput + `, with content_type "text/x-shellscript"`
	case format == target.AL2023 && (input == preInput || input == postInput):
		return "a script in " + preNodeadmInput + `, with content_type "text/x-shellscript"`
	case format == target.Bottlerocket:
		return "settings in " + argsInput
	default:
		return input
	}
}
