package awsapi

import (
	"cmp"
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/nodeboot/nodeboot"
	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/boot"
	"github.com/nodeboot/nodeboot/internal/carrier"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/target"
)

// Nodegroup is a live managed node group.
type Nodegroup struct {
	Cluster, Name string
	// Target holds what is certain of its machines, but for their instance types.
	Target target.Target
	// presumed is set where the version is only EKS's record for a custom AMI, which EKS does not look into.
	presumed bool
	// template is the version that it uses, or nil.
	template *Version
	live     types.Nodegroup
}

// Nodegroups lists the names of a cluster's managed node groups, sorted.
func (c *Client) Nodegroups(ctx context.Context, cluster string) ([]string, error) {
	var names []string
	for query := (eks.ListNodegroupsInput{ClusterName: &cluster}); ; {
		page, err := c.eks.ListNodegroups(ctx, &query)
		if code(err) == "ResourceNotFoundException" {
			return nil, Refuse("cluster %s in %s does not exist; check the name, --region and --profile", cluster, c.region)
		} else if err != nil {
			return nil, failed("eks:ListNodegroups", "cluster "+cluster, err)
		}
		names = append(names, page.Nodegroups...)
		if !nextPage(&query.NextToken, page.NextToken) {
			slices.Sort(names)
			return slices.Compact(names), nil
		}
	}
}

// Nodegroup reads a group, and the launch template version that it uses.
func (c *Client) Nodegroup(ctx context.Context, cluster, name string) (*Nodegroup, error) {
	g, err := c.describeNodegroup(ctx, cluster, name)
	if code(err) == "ResourceNotFoundException" || err == nil && g == nil {
		return nil, Refuse("there is no managed node group %s in a cluster %s in %s", name, cluster, c.region)
	} else if err != nil {
		return nil, failed("eks:DescribeNodegroup", "node group "+name, err)
	}
	return g, c.readTemplate(ctx, g)
}

func (c *Client) describeNodegroup(ctx context.Context, cluster, name string) (*Nodegroup, error) {
	answer, err := c.eks.DescribeNodegroup(ctx, &eks.DescribeNodegroupInput{ClusterName: &cluster, NodegroupName: &name})
	if err != nil || answer.Nodegroup == nil {
		return nil, err
	}
	return &Nodegroup{Cluster: cluster, Name: name, live: *answer.Nodegroup}, nil
}

// readTemplate adds the launch template version that the group uses, and the target that follows.
func (c *Client) readTemplate(ctx context.Context, g *Nodegroup) (err error) {
	if used := g.live.LaunchTemplate; used != nil {
		g.template, err = c.version(ctx, either(used.Id, used.Name), cmp.Or(aws.ToString(used.Version), "$Default"))
		if err != nil {
			return err
		}
	}
	version := carrier.Version(aws.ToString(g.live.Version))
	if g.template == nil || g.template.image() == "" && g.live.AmiType != types.AMITypesCustom {
		os := carrier.Family(string(g.live.AmiType))
		g.Target = carrier.Pinned(target.Target{
			OS: os, Launch: target.Managed, Kubernetes: version, AMIVariant: carrier.Variant(os, string(g.live.AmiType)),
		}, aws.ToString(g.live.ReleaseVersion))
		return nil
	}
	image, err := c.imageTarget(ctx, g.template)
	g.Target = image.Or(target.Target{Launch: target.ManagedCustomAMI, Kubernetes: version})
	g.presumed = image.Kubernetes == 0
	return err
}

func (g *Nodegroup) scalingGroups() (names []string) {
	if g.live.Resources != nil {
		for _, group := range g.live.Resources.AutoScalingGroups {
			names = append(names, aws.ToString(group.Name))
		}
	}
	return names
}

func (g *Nodegroup) instanceTypes() []string {
	if len(g.live.InstanceTypes) == 0 && g.template != nil && g.template.rest.InstanceType != "" {
		return []string{string(g.template.rest.InstanceType)}
	}
	return g.live.InstanceTypes
}

// userData is what the group runs, under the name that findings give it.
func (g *Nodegroup) userData() text.Text {
	if g.template == nil {
		return text.File(g.Cluster+"/"+g.Name, "")
	}
	return text.File(g.template.file(), string(g.template.UserData))
}

// entry is the group's in a report.
func (g *Nodegroup) entry(stated target.Target) nodeboot.NodeGroup {
	file := g.userData().OriginAt(0).File()
	entry := nodeboot.NodeGroup{
		Name: g.Name, File: file, Line: 1, Files: []string{file}, Target: stated.Or(g.Target), Assumed: []string{},
		Coverage: nodeboot.FullCoverage,
	}
	if entry.Target.OS == "" {
		entry.Assumed = append(entry.Assumed, "os")
	}
	if g.presumed && stated.Kubernetes == 0 {
		entry.Assumed = append(entry.Assumed, "kubernetes")
	}
	return entry
}

func (g *Nodegroup) boot(stated target.Target, userData text.Text) *node.Node {
	return boot.ForEachType(stated.Or(g.Target), g.instanceTypes(), func(t target.Target) *node.Node {
		return boot.Boot(t, userData)
	})
}

func (g *Nodegroup) check(stated target.Target, userData text.Text) []diag.Finding {
	findings := g.boot(stated, userData).Findings.Resolve(userData.OriginAt(0))
	for i := range findings {
		findings[i].Group = g.Name
	}
	return findings
}
