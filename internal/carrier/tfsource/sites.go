package tfsource

import (
	"cmp"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/carrier"
	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/tflang"
)

// The types of block that are read.
const (
	launchTemplate      = "aws_launch_template"
	launchConfiguration = "aws_launch_configuration"
	instance            = "aws_instance"
	nodeGroup           = "aws_eks_node_group"
	awsccNodeGroup      = "awscc_eks_nodegroup"
	scalingGroup        = "aws_autoscaling_group"
	cluster             = "aws_eks_cluster"
	vpc                 = "aws_vpc"
	helmRelease         = "helm_release"
	module              = "module"
)

// manifestArguments maps each resource that applies Kubernetes objects to the argument that holds them.
var manifestArguments = map[string]string{
	"kubectl_manifest": "yaml_body", "kubernetes_manifest": "manifest", "k8s_manifest": "content",
}

func isTemplate(site tflang.Site) bool {
	return site.Type == launchTemplate || site.Type == launchConfiguration
}

// isRead reports whether a site may make nodes.
func isRead(site tflang.Site) bool {
	if site.Type == module {
		return modelOf(site.Source) != unmodelled || mayHoldNodes(site)
	}
	return isTemplate(site) || manifestArguments[site.Type] != "" ||
		slices.Contains([]string{instance, nodeGroup, awsccNodeGroup, scalingGroup, helmRelease}, site.Type)
}

// read adds the groups of all the instances of a site.
func (s *siteReader) read(site tflang.Site) {
	for _, in := range s.Instances(site) {
		switch {
		case site.Type == module:
			s.readModule(in)
		case site.Type == helmRelease:
			s.add(in.StandIn, func() []*carrier.Group { return s.release(in) })
		case manifestArguments[site.Type] != "":
			s.add(in.StandIn, func() []*carrier.Group { return s.manifest(in) })
		default:
			s.add(in.StandIn, func() []*carrier.Group { return withAliases(s.resource(in), in) })
		}
	}
}

// withAliases adds the shorter names that an instance goes by.
func withAliases(groups []*carrier.Group, in *tflang.Instance) []*carrier.Group {
	aliases := []string{in.Name, in.Key, strings.TrimSuffix(in.Prefix(), ".")}
	in.World.Quietly(func() {
		for _, name := range []string{"node_group_name", "node_group_name_prefix", "name", "name_prefix"} {
			if v := in.Config().Get(name); len(groups) > 0 && v.Text().Known() {
				aliases = append(aliases, strings.TrimSuffix(v.Str(), "-"))
			}
		}
	})
	for _, g := range groups {
		g.Aliases = append(g.Aliases, aliases...)
	}
	return groups
}

// moduleKind is a module whose behaviour nodeboot knows.
type moduleKind uint8

const (
	unmodelled moduleKind = iota
	eksCluster
	eksManaged
	eksSelfManaged
	eksUserData
	cloudposseGroup
	autoscaling
)

// modelOf tells a module by its source, in a registry or in git.
func modelOf(source string) moduleKind {
	source, _, _ = strings.Cut(strings.ToLower(source), "?")
	match := moduleSource().FindStringSubmatch(source)
	if match == nil {
		return unmodelled
	}
	return map[string]moduleKind{
		"terraform-aws-modules/eks": eksCluster, "terraform-aws-modules/eks/modules/eks-managed-node-group": eksManaged,
		"terraform-aws-modules/eks/modules/self-managed-node-group": eksSelfManaged,
		"terraform-aws-modules/eks/modules/_user_data":              eksUserData,
		"cloudposse/eks-node-group":                                 cloudposseGroup,
		"terraform-aws-modules/autoscaling":                         autoscaling,
	}[strings.TrimRight(match[1]+"/"+cmp.Or(match[2], match[3])+"/"+match[4], "/.")]
}

var (
	moduleSource = lazyregexp.New(`(?:^|[/:])([\w-]+)/(?:([\w-]+)/aws|terraform-aws-([\w-]+)(?:\.git)?)(?:/+(.*))?$`)
	// groupsArgument and groupSource show that a module which is not read makes nodes.
	groupsArgument = lazyregexp.New(`(?m)^\s*((?:\w+_)?(?:node_?groups|node_?pools|node_?class(?:es)?|worker_groups\w*|` +
		`karpenter_resources_helm_config))\s*=`)
	groupSource = lazyregexp.New(`eks.*(node[-_]?(group|pool)|workers?)|karpenter[-_/]*(node|provisioner)`)
	onEKS       = lazyregexp.New(`(?i)(^|[^a-z])eks|karpenter`)
	credentials = lazyregexp.New(`(//)[^/@]*@|\?.*`)
)

func mayHoldNodes(site tflang.Site) bool {
	return site.Unread != nil && (site.Unread.Limit || onEKS().MatchString(site.Source)) ||
		groupSource().MatchString(site.Source) || setsGroups(site.Text)
}

// setsGroups reports source that gives EKS node groups to a module. The plain search spares most of it the patterns.
func setsGroups(source string) bool {
	for line := range strings.Lines(source) {
		if text.Mentions(line, "groups", "pools", "class", "helm_config") && groupsArgument().MatchString(line) {
			return onEKS().MatchString(source)
		}
	}
	return false
}

func (s *siteReader) readModule(in *tflang.Instance) {
	switch m := modelOf(in.Source); m {
	case unmodelled:
		s.add(nil, func() []*carrier.Group { return s.unreadModule(in) })
	case eksUserData:
	case autoscaling:
		s.add(in.StandIn, func() []*carrier.Group { return withAliases(s.autoscalingModule(in), in) })
	default:
		for i, version := range s.versions(in, m) {
			start := len(s.groups)
			s.readVersion(in, m, version)
			for _, g := range s.groups[start:] {
				if i > 0 {
					g.When = "the module is at version " + version.String()
				}
			}
		}
	}
}

func (s *siteReader) readVersion(in *tflang.Instance, m moduleKind, version release) {
	switch {
	case !version.isModelled(m):
		cause := &tflang.Cause{Why: "nodeboot has no model of this version of " + in.Source, Remedy: "check the plan instead"}
		s.add(nil, func() []*carrier.Group { return []*carrier.Group{unread(moduleName(in), in.At, cause)} })
	case m == cloudposseGroup:
		s.add(in.StandIn, func() []*carrier.Group { return withAliases(s.cloudposse(in, version), in) })
	case version.major() == 17:
		s.eks17(in, version)
	default:
		s.eks(in, m, version)
	}
}

// moduleName names a module call. That of a Terragrunt unit has no address.
func moduleName(in *tflang.Instance) string { return cmp.Or(in.Address, in.Name) }

// unreadModule lists the groups that the arguments of a module show, since its source is not at hand.
func (s *siteReader) unreadModule(in *tflang.Instance) []*carrier.Group {
	why := cmp.Or(in.Unread, &tflang.Cause{
		Why:    "the module " + credentials().ReplaceAllString(in.Source, "$1") + " is not installed",
		Remedy: "run init first, so that nodeboot finds it in .terraform/modules; or check the plan",
	})
	var groups []*carrier.Group
	list := func(name string, v *tflang.Value) { groups = append(groups, unread(name, v.Where().Or(in.At), why)) }
	s.Quietly(func() {
		for _, match := range groupsArgument().FindAllStringSubmatch(in.Text, -1) {
			argument := in.Config().Get(match[1])
			name := moduleName(in) + "." + match[1]
			for key, entry := range argument.Fields() {
				list(name+tflang.Subscript(key), entry)
			}
			if argument.Kind() == tflang.List && argument.Get("0").Kind() == tflang.Map {
				list(name, argument)
			}
		}
	})
	if len(groups) == 0 && (in.Unread != nil || groupSource().MatchString(in.Source)) {
		list(moduleName(in), nil)
	}
	return groups
}
