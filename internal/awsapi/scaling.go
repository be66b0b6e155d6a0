package awsapi

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/nodeboot/nodeboot"
	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/carrier"
	"github.com/nodeboot/nodeboot/internal/diagnose/account"
	"github.com/nodeboot/nodeboot/internal/load"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/target"
)

// ScalingGroup is a self-managed node group: an Auto Scaling group that is tagged for a cluster, and that EKS has not made.
type ScalingGroup struct {
	Name    string    `xml:"AutoScalingGroupName"`
	Created time.Time `xml:"CreatedTime"`
	Desired int       `xml:"DesiredCapacity"`
	// Subnets has commas between them.
	Subnets string                        `xml:"VPCZoneIdentifier"`
	Tags    []struct{ Key, Value string } `xml:"Tags>member"`

	// It has one of the next three.
	Configuration string      `xml:"LaunchConfigurationName"`
	Template      templateRef `xml:"LaunchTemplate"`
	Mixed         templateRef `xml:"MixedInstancesPolicy>LaunchTemplate>LaunchTemplateSpecification"`
	Overrides     []struct {
		InstanceType string
		Template     templateRef `xml:"LaunchTemplateSpecification"`
	} `xml:"MixedInstancesPolicy>LaunchTemplate>Overrides>member"`
}

type templateRef struct {
	ID      string `xml:"LaunchTemplateId"`
	Name    string `xml:"LaunchTemplateName"`
	Version string
}

func (g *ScalingGroup) tag(key string) string {
	for _, tag := range g.Tags {
		if tag.Key == key {
			return tag.Value
		}
	}
	return ""
}

func (g *ScalingGroup) isManaged() bool { return g.tag(nodegroupTag) != "" }

// nodegroup is the name that EKS or eksctl has for the group, or else its own.
func (g *ScalingGroup) nodegroup() string {
	return cmp.Or(g.tag(nodegroupTag), g.tag("alpha.eksctl.io/nodegroup-name"), g.Name)
}

// IsNamed also takes the name that eksctl has for the group.
func (g *ScalingGroup) IsNamed(name string) bool { return name == g.Name || name == g.nodegroup() }

// ScalingGroups lists the self-managed groups of a cluster, sorted by name.
func (c *Client) ScalingGroups(ctx context.Context, cluster string) ([]*ScalingGroup, error) {
	// The audit of the managed groups must not wait long for a service that it has never needed.
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	groups, err := c.scalingGroups(ctx, cluster)
	if err != nil {
		return nil, failed(string(account.DescribeAutoScalingGroups), "the groups of cluster "+cluster, err)
	}
	return slices.DeleteFunc(groups, (*ScalingGroup).isManaged), nil
}

// scalingGroups also lists those of the managed node groups.
func (c *Client) scalingGroups(ctx context.Context, cluster string) ([]*ScalingGroup, error) {
	keys := []string{"kubernetes.io/cluster/" + cluster, "k8s.io/cluster-autoscaler/" + cluster}
	parameters := url.Values{
		"Filters.member.1.Name":            {"tag-key"},
		"Filters.member.1.Values.member.1": keys[:1], "Filters.member.1.Values.member.2": keys[1:],
	}
	var answer struct {
		Groups []*ScalingGroup `xml:"DescribeAutoScalingGroupsResult>AutoScalingGroups>member"`
		Next   string          `xml:"DescribeAutoScalingGroupsResult>NextToken"`
	}
	for more := true; more; more = turnPage(parameters, "NextToken", &answer.Next) {
		if err := c.query(ctx, account.DescribeAutoScalingGroups, parameters, &answer); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(answer.Groups, func(a, b *ScalingGroup) int { return cmp.Compare(a.Name, b.Name) })
	return answer.Groups, nil
}

// launcher is one of a group's launch templates, with the instance types that use it.
type launcher struct {
	version *Version
	group   *carrier.Group
}

// launchers reads what a group launches. It gives at least one.
func (c *Client) launchers(ctx context.Context, g *ScalingGroup) ([]launcher, error) {
	main := cmp.Or(g.Template, g.Mixed)
	var refs []templateRef
	instanceTypes := map[templateRef][]string{}
	for _, override := range g.Overrides {
		ref := cmp.Or(override.Template, main)
		if instanceTypes[ref] == nil {
			refs = append(refs, ref)
		}
		instanceTypes[ref] = append(instanceTypes[ref], override.InstanceType)
	}
	if refs == nil {
		refs = append(refs, main)
	}
	var all []launcher
	for _, ref := range refs {
		v, err := c.launchVersion(ctx, g, ref)
		if err != nil {
			return nil, err
		}
		image, err := c.imageTarget(ctx, v)
		if err != nil {
			return nil, err
		}
		userData := text.File(v.file(), string(v.UserData))
		template := carrier.Template{Name: g.Name, Target: image, InstanceType: string(v.rest.InstanceType), UserData: userData}
		stated := slices.DeleteFunc(instanceTypes[ref], func(name string) bool { return name == "" })
		all = append(all, launcher{v, template.SelfManaged(g.Name, userData.OriginAt(0), stated, nil)})
	}
	return all, nil
}

// launchVersion reads a launch template's version, or else the group's launch configuration in the shape of one.
func (c *Client) launchVersion(ctx context.Context, g *ScalingGroup, ref templateRef) (*Version, error) {
	if template := cmp.Or(ref.ID, ref.Name); template != "" {
		return c.version(ctx, template, cmp.Or(ref.Version, "$Default"))
	}
	var answer struct {
		Found []struct {
			Image                                      string `xml:"ImageId"`
			InstanceType, UserData, IamInstanceProfile string
			Groups                                     []string `xml:"SecurityGroups>member"`
			PublicAddress                              *bool    `xml:"AssociatePublicIpAddress"`
			Metadata                                   string   `xml:"MetadataOptions>HttpEndpoint"`
		} `xml:"DescribeLaunchConfigurationsResult>LaunchConfigurations>member"`
	}
	parameters := url.Values{"LaunchConfigurationNames.member.1": {g.Configuration}}
	if err := c.query(ctx, account.DescribeLaunchConfigurations, parameters, &answer); err != nil {
		return nil, failed(string(account.DescribeLaunchConfigurations), "launch configuration "+g.Configuration, err)
	} else if len(answer.Found) == 0 {
		return nil, Refuse("there is no launch configuration %s", g.Configuration)
	}
	got := answer.Found[0]
	return newVersion(types.LaunchTemplateVersion{
		LaunchTemplateName: &g.Configuration,
		LaunchTemplateData: &types.ResponseLaunchTemplateData{
			ImageId: &got.Image, InstanceType: types.InstanceType(got.InstanceType), UserData: &got.UserData,
			IamInstanceProfile: &types.LaunchTemplateIamInstanceProfileSpecification{Name: &got.IamInstanceProfile},
			MetadataOptions: &types.LaunchTemplateInstanceMetadataOptions{
				HttpEndpoint: types.LaunchTemplateInstanceMetadataEndpointState(got.Metadata),
			},
			NetworkInterfaces: []types.LaunchTemplateInstanceNetworkInterfaceSpecification{
				{Groups: got.Groups, AssociatePublicIpAddress: got.PublicAddress},
			},
		},
	})
}

// CheckScalingGroup reports on the user data that a group launches with. Stated overrides its target, and cluster is
// the version of its cluster, or zero. A group that cannot be read has no coverage, and says why.
func (c *Client) CheckScalingGroup(ctx context.Context, g *ScalingGroup, stated target.Target, cluster target.Version,
	policies load.Policies,
) (entry nodeboot.NodeGroup, findings []diag.Finding) {
	entry = nodeboot.NodeGroup{
		Name: g.Name, File: g.Name, Line: 1, Files: []string{}, Assumed: []string{}, Coverage: nodeboot.NoCoverage,
		Target: stated.Or(target.Target{Launch: target.SelfManaged}),
	}
	launchers, err := c.launchers(ctx, g)
	if err != nil {
		entry.Reason = err.Error()
	}
	for _, l := range launchers {
		// A bastion often has its cluster's tags, and an image of one's own may join by itself.
		if stated.Or(l.group.Target).OS == "" && !carrier.MentionsJoining(l.group.UserData) {
			entry.Reason = fmt.Sprintf("neither the AMI nor the user data of %s shows a node; if it is one, give --name and --os",
				l.version.file())
			continue
		}
		l.group.ClusterVersion = cluster
		b := policies.Hold(load.Group{Name: g.Name, At: l.group.At, Stated: stated, Carried: l.group}).Boot()
		judge(b, &entry)
		if findings = append(findings, b.Resolve()...); len(entry.Files) == 0 {
			entry.File, entry.Target, entry.Assumed = l.version.file(), b.Target, b.Assumed()
		}
		entry.Files = append(entry.Files, l.version.file())
		_, reason := b.Coverage()
		entry.Coverage, entry.Reason = nodeboot.FullCoverage, cmp.Or(entry.Reason, reason)
	}
	if entry.Reason != "" && entry.Coverage == nodeboot.FullCoverage {
		entry.Coverage = nodeboot.PartialCoverage
	}
	return entry, findings
}
