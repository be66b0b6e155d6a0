package awsapi

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/nodeboot/nodeboot/internal/carrier"
	"github.com/nodeboot/nodeboot/internal/diagnose/account"
	"github.com/nodeboot/nodeboot/internal/finding"
)

// The tags that EKS gives the instances and the Auto Scaling group of a managed node group.
const clusterTag, nodegroupTag = "eks:cluster-name", "eks:nodegroup-name"

// group reads the managed node group that was asked about, or else a self-managed one of that name.
func (s *survey) group(ctx context.Context) error {
	f, name := s.facts, s.subject.Nodegroup
	tagged := filters("tag:"+nodegroupTag, []string{name}, "tag:"+clusterTag, f.ClusterName)
	if live := s.managedGroup(ctx, name); live != nil {
		s.members(ctx, tagged, live.scalingGroups()...)
		return nil
	} else if s.trouble != nil {
		return s.trouble
	}
	var all []*ScalingGroup
	s.ask(ctx, account.DescribeAutoScalingGroups, func(ctx context.Context) (err error) {
		all, err = s.client.scalingGroups(ctx, f.ClusterName)
		return err
	})
	switch i := slices.IndexFunc(all, func(g *ScalingGroup) bool { return !g.isManaged() && g.IsNamed(name) }); {
	case i >= 0:
		s.takeScalingGroup(ctx, all[i])
		s.members(ctx, filters("tag:aws:autoscaling:groupName", []string{all[i].Name}), all[i].Name)
	case f.Unread[account.DescribeNodegroup] != "":
		f.Group = &account.Group{Desired: 1}
		s.members(ctx, tagged)
	default:
		return s.noSuchGroup(ctx, all)
	}
	return nil
}

// members reads the group's instances, and the launches of its Auto Scaling groups.
func (s *survey) members(ctx context.Context, instances url.Values, scaling ...string) {
	s.facts.Group.Instances = s.instances(ctx, instances)
	for _, name := range scaling {
		s.launches(ctx, name)
	}
}

// noSuchGroup says which of the two names is wrong. It takes the others from Auto Scaling, which needs no further right.
func (s *survey) noSuchGroup(ctx context.Context, all []*ScalingGroup) error {
	f, name := s.facts, s.subject.Nodegroup
	if s.cluster(ctx); f.Cluster == nil && f.Unread[account.DescribeCluster] == "" {
		return Refuse("there is no cluster %s in %s; check the name, --region and --profile", f.ClusterName, f.Region)
	}
	if why := f.Unread[account.DescribeAutoScalingGroups]; why != "" {
		return Refuse("there is no managed node group %s in cluster %s in %s; a self-managed one cannot be looked for, as %s",
			name, f.ClusterName, f.Region, why)
	}
	var names []string
	for _, g := range all {
		if g.nodegroup() != name {
			names = append(names, g.nodegroup())
		}
	}
	slices.Sort(names)
	advice := "check the names, --region and --profile"
	if meant := finding.Closest(name, names); meant != "" {
		advice = "did you mean " + meant + "?"
	} else if len(names) > 0 {
		advice = "it has " + strings.Join(slices.Compact(names), ", ")
	}
	return Refuse("there is no node group %s in cluster %s in %s; %s", name, f.ClusterName, f.Region, advice)
}

// managedGroup reads a group, and gives nil if there is none.
func (s *survey) managedGroup(ctx context.Context, name string) (g *Nodegroup) {
	s.ask(ctx, account.DescribeNodegroup, func(ctx context.Context) (err error) {
		g, err = s.client.describeNodegroup(ctx, s.facts.ClusterName, name)
		return err
	})
	if g != nil {
		s.takeNodegroup(ctx, g)
	}
	return g
}

func (s *survey) takeNodegroup(ctx context.Context, g *Nodegroup) {
	group := &account.Group{Created: aws.ToTime(g.live.CreatedAt), Subnets: g.live.Subnets}
	s.facts.Group, s.role = group, aws.ToString(g.live.NodeRole)
	if g.live.ScalingConfig != nil {
		group.Desired = int(aws.ToInt32(g.live.ScalingConfig.DesiredSize))
	}
	if g.live.Health != nil {
		for _, issue := range g.live.Health.Issues {
			group.Issues = append(group.Issues,
				account.Issue{Code: string(issue.Code), Message: aws.ToString(issue.Message), Resources: issue.ResourceIds})
		}
	}
	if !s.readTemplate(ctx, func(ctx context.Context) error { return s.client.readTemplate(ctx, g) }) {
		return
	}
	s.launcher = &carrier.Group{Name: g.Name, Target: g.Target, InstanceTypes: g.instanceTypes(), UserData: g.userData()}
	if g.template != nil {
		s.takeTemplate(g.template)
	}
	group.InClusterGroup = len(group.SecurityGroups) == 0
}

// readTemplate runs a function that reads a launch template, and has put its errors into words already.
func (s *survey) readTemplate(ctx context.Context, read func(context.Context) error) bool {
	limited, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	err := read(limited)
	if err != nil {
		s.facts.Unread[account.DescribeTemplateVersions] = err.Error()
	}
	return err == nil
}

func (s *survey) takeTemplate(v *Version) {
	group := s.facts.Group
	s.image, group.SecurityGroups = v.image(), slices.Clone(v.rest.SecurityGroupIds)
	for _, i := range v.rest.NetworkInterfaces {
		if aws.ToInt32(i.DeviceIndex) == 0 && aws.ToInt32(i.NetworkCardIndex) == 0 {
			group.SecurityGroups, group.PublicAddress = append(group.SecurityGroups, i.Groups...), i.AssociatePublicIpAddress
		}
	}
	if profile := v.rest.IamInstanceProfile; profile != nil {
		s.profile = either(profile.Arn, profile.Name)
	}
	group.MetadataDisabled = v.rest.MetadataOptions != nil && v.rest.MetadataOptions.HttpEndpoint == "disabled"
}

func (s *survey) takeScalingGroup(ctx context.Context, g *ScalingGroup) {
	subnets := strings.FieldsFunc(g.Subnets, func(r rune) bool { return r == ',' || r == ' ' })
	s.facts.Group = &account.Group{Created: g.Created, Desired: g.Desired, Subnets: subnets}
	s.readTemplate(ctx, func(ctx context.Context) error {
		launchers, err := s.client.launchers(ctx, g)
		if err == nil {
			s.launcher = launchers[0].group
			s.takeTemplate(launchers[0].version)
		}
		return err
	})
}

// launches reads the last attempts of an Auto Scaling group, which come first in its list.
func (s *survey) launches(ctx context.Context, name string) {
	var answer struct {
		Activities []struct {
			Description, StatusCode, StatusMessage string
		} `xml:"DescribeScalingActivitiesResult>Activities>member"`
	}
	parameters := url.Values{"AutoScalingGroupName": {name}, "IncludeDeletedGroups": {"true"}}
	s.get(ctx, account.DescribeScalingActivities, parameters, &answer)
	for _, a := range answer.Activities {
		failed := a.StatusCode == "Failed" || a.StatusCode == "Cancelled"
		if strings.HasPrefix(a.Description, "Launching") && (failed || a.StatusCode == "Successful") {
			launch := account.Launch{Failed: failed, Message: cmp.Or(a.StatusMessage, a.Description)}
			s.facts.Group.Launches = append(s.facts.Group.Launches, launch)
		}
	}
}
