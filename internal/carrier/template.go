package carrier

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/userdata"
	"github.com/nodeboot/nodeboot/internal/value"
	"github.com/nodeboot/nodeboot/target"
)

// MaxOverrides is how many overrides of its launch template an Auto Scaling group takes.
const MaxOverrides = 40

// Template is a launch template, a launch configuration or a single instance.
type Template struct {
	Name string
	At   text.Origin
	// Image is the AMI ID, known or not, and empty where there is none.
	Image text.Text
	// ImageName is the AMI's name or the path of its SSM parameter, where the file shows one.
	ImageName string
	// ImageSource is that name as it is written.
	ImageSource text.Text
	// Target is what the image or a Stamp says.
	Target       target.Target
	InstanceType string
	// HTTPEndpoint is that of the metadata options, and empty where it is left to EC2.
	HTTPEndpoint text.Text
	// HTTPTokens and HopLimit are two more of them.
	HTTPTokens, HopLimit text.Text
	// UserData is without transport base64. One hole stands for user data that is not known at all.
	UserData text.Text
	// Partial says why a part of the user data is unknown, and Remedy how to have unknown user data read.
	Partial, Remedy string
	// ForNodes is set where the file shows in some other way than image or tags that it launches EKS nodes.
	ForNodes bool
	// Tags are the keys of the tags that its instances get.
	Tags     []string
	Findings finding.List
}

// SetBase64 takes the user data from a field that EC2 reads as base64.
func (t *Template) SetBase64(field text.Text, fix string) {
	t.UserData = field
	packed := strings.Join(strings.Fields(field.String()), "")
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(packed, "="))
	switch {
	case packed == "":
	case field.Known() && err == nil:
		t.UserData = field.Decoded("base64", string(data))
	case err == nil || text.IsHole(packed):
		t.UserData = text.Hole(field.Origin(), "user data")
	default:
		Refuse(&t.Findings, "EC2", field.Origin(), "user data that is not base64").Fixf("%s", fix)
	}
}

// AddTags takes the tags of TagSpecifications, as the EC2 API spells them.
func (t *Template) AddTags(specifications *value.Value) {
	for _, specification := range specifications.Items() {
		t.Tags = append(t.Tags, TagKeys(specification.Get("Tags"))...)
	}
}

// TagKeys gives the keys of a list of tags.
func TagKeys(tags *value.Value) []string {
	var keys []string
	for _, tag := range tags.Items() {
		keys = append(keys, tag.Get("Key").Str())
	}
	return keys
}

// group is the template's part of a group that uses it.
func (t *Template) group(name string, at text.Origin, instanceTypes []string) *Group {
	g := &Group{Name: name, At: at, Target: t.Target, UserData: t.UserData, InTemplate: true}
	g.Image = cmp.Or(t.ImageName, t.Image.String())
	if t.ImageSource.Len() > 0 {
		g.Source.Images = []text.Text{t.ImageSource}
	} else if t.Image.Len() > 0 {
		g.Source.Images = []text.Text{t.Image}
	}
	g.Rollout.Image = g.Image
	if name != t.Name {
		g.Aliases = []string{t.Name}
	}
	g.Findings.All = slices.Clone(t.Findings.All)
	if len(instanceTypes) == 0 {
		instanceTypes = []string{cmp.Or(t.InstanceType, t.Target.InstanceType)}
	}
	g.Target.InstanceType = ""
	for _, name := range instanceTypes {
		if isStated(name) && !slices.Contains(g.InstanceTypes, name) {
			g.InstanceTypes = append(g.InstanceTypes, name)
		}
	}
	CheckMetadata(t.HTTPEndpoint, &g.Findings)
	g.Metadata = node.MetadataOptions{Endpoint: t.HTTPEndpoint, Tokens: t.HTTPTokens, HopLimit: t.HopLimit}
	if t.Image.Len() > 0 {
		g.CheckArch(ImageArch(cmp.Or(t.ImageName, t.Image.String())), t.Image.Origin(), "the image")
	}
	remedy := cmp.Or(t.Remedy, "check the launch template once it is deployed")
	if text.IsHole(strings.TrimSpace(t.UserData.String())) {
		g.Hide(t.UserData.Origin(), remedy, "the user data of %s is not known until it is deployed", t.Name)
	} else if t.Partial != "" {
		g.Partial, g.Remedy = t.Partial, remedy
		g.Findings.Add(Unchecked, t.At, "%s, so only the rest is checked", t.Partial).Fixf("%s", remedy)
	}
	return g
}

// isNode reports whether the image or the tags show an EKS node.
func (t *Template) isNode(tags []string) bool {
	if t.Target.OS != "" || t.ForNodes {
		return true
	}
	clustered := false
	for _, key := range slices.Concat(t.Tags, tags) {
		switch {
		case key == "KubernetesCluster" || strings.HasPrefix(key, "kops.k8s.io/"):
			return false
		case key == "eks:cluster-name" || key == "aws:eks:cluster-name":
			return true
		case strings.HasPrefix(key, "kubernetes.io/cluster/") || strings.HasPrefix(key, "k8s.io/cluster-autoscaler/"):
			clustered = true
		}
	}
	// Other kinds of Kubernetes use the same tags, and so do the bastions of a cluster.
	return clustered &&
		!text.Mentions(t.UserData.String(), "kubeadm", "k3s", "k0s", "rke2", "rancher", "microk8s", "talos", "ignition")
}

// clusters lists those that the tags of the template or of its group name.
func (t *Template) clusters(tags []string) (names []string) {
	for _, key := range slices.Concat(tags, t.Tags) {
		if name, ok := strings.CutPrefix(key, "kubernetes.io/cluster/"); ok {
			names = append(names, name)
		}
	}
	return names
}

// ClusterVersion is that of the first tagged cluster whose version can be looked up.
func (t *Template) ClusterVersion(tags []string, versionOf func(cluster string) string) target.Version {
	for _, name := range t.clusters(tags) {
		if version := versionOf(name); version != "" {
			return Version(version)
		}
	}
	return 0
}

// Cluster is the first tagged cluster, or "".
func (t *Template) Cluster(tags []string) string {
	if names := t.clusters(tags); len(names) > 0 {
		return names[0]
	}
	return ""
}

// SelfManaged gives the group of an Auto Scaling group, or of one instance, that is launched from t.
func (t *Template) SelfManaged(name string, at text.Origin, instanceTypes, tags []string) *Group {
	g := t.group(name, at, instanceTypes)
	g.Target.Launch, g.Unsure = target.SelfManaged, !t.isNode(tags)
	return g
}

// ScalingElsewhere gives the group for an Auto Scaling group whose launch template is not in the file.
func ScalingElsewhere(name string, at text.Origin, tags []string) *Group {
	g := (&Template{Name: name}).SelfManaged(name, at, nil, tags)
	g.HideTemplate(at)
	return g
}

// CheckTemplate is the remedy for a launch template that a file does not show.
const CheckTemplate = "check the answer of aws ec2 describe-launch-template-versions"

// HideTemplate notes that the group's launch template is not in the file.
func (g *Group) HideTemplate(at text.Origin) {
	g.Hide(at, CheckTemplate, "this file does not show the group's launch template")
}

// Over gives what an instance comes to that has the settings of t and is launched from base.
func (t *Template) Over(base *Template) *Template {
	merged := *base
	merged.InstanceType = cmp.Or(t.InstanceType, base.InstanceType)
	merged.Tags = slices.Concat(t.Tags, base.Tags)
	if t.Image.Len() > 0 {
		merged.Image, merged.ImageName, merged.ImageSource = t.Image, t.ImageName, t.ImageSource
		if t.Image.String() != base.Image.String() {
			merged.Target = t.Target
		}
	}
	if t.HTTPEndpoint.Len() > 0 {
		merged.HTTPEndpoint = t.HTTPEndpoint
	}
	if t.HTTPTokens.Len() > 0 {
		merged.HTTPTokens = t.HTTPTokens
	}
	if t.HopLimit.Len() > 0 {
		merged.HopLimit = t.HopLimit
	}
	if t.UserData.Len() > 0 {
		merged.Name, merged.UserData, merged.Findings = t.Name, t.UserData, t.Findings
		merged.Partial, merged.Remedy = t.Partial, t.Remedy
	}
	return &merged
}

// Alone gives the group for a template whose user is not in the file.
func (t *Template) Alone() *Group {
	g := t.group(t.Name, t.At, nil)
	// With an AMI ID nobody adds a bootstrap, and the two launch modes that are left boot alike.
	if t.Image.Len() > 0 && (g.Target.Launch == "" || g.Target.Launch.Merges()) {
		g.Target.Launch = target.SelfManaged
	}
	g.Unsure = !t.isNode(nil)
	return g
}

var (
	clusterTag = lazyregexp.New(`^(kubernetes\.io/cluster/|(aws:)?eks:cluster-name$)`)
	joining    = lazyregexp.New(`(?i)kube|nodeadm|node\.eks\.aws|bootstrap`)
)

// Instance gives the group of a single machine, with the keys of its own tags. These never make it a node, since a
// bastion often has its cluster's. Nor does the image alone: snapshots and AMIs are built on EKS images.
func (t *Template) Instance(name string, at text.Origin, tags []string) *Group {
	g := t.SelfManaged(name, at, nil, nil)
	if g.Hidden != "" || slices.ContainsFunc(slices.Concat(t.Tags, tags), clusterTag().MatchString) || MentionsJoining(t.UserData) {
		return g
	}
	g.Unsure, g.Target.Bootstrap = true, target.ByAMI
	g.Findings.Add(Unchecked, at,
		"the instance has no cluster tag and no Kubernetes setting, so it is not expected to join a cluster").
		Fixf("if it is a node, give %s", diag.Option{Name: "bootstrap", Value: string(target.ByUserData)})
	return g
}

// MentionsJoining reports user data that has a word of Kubernetes or of a bootstrap.
func MentionsJoining(userData text.Text) bool {
	if plain, err := userdata.Unwrap(userData); err == nil {
		userData = plain
	}
	// Bottlerocket's bootstrap containers run before Kubernetes, and need none.
	return joining().MatchString(strings.ReplaceAll(userData.String(), "bootstrap-co", ""))
}
