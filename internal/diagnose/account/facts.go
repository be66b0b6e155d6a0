package account

import (
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/nodeboot/nodeboot/internal/load"
	"github.com/nodeboot/nodeboot/spec"
	"github.com/nodeboot/nodeboot/target"
)

// Call is a call of AWS, named by its IAM action.
type Call string

// The calls that facts come from.
const (
	DescribeInstances            Call = "ec2:DescribeInstances"
	DescribeInstanceAttribute    Call = "ec2:DescribeInstanceAttribute"
	GetConsoleOutput             Call = "ec2:GetConsoleOutput"
	DescribeImages               Call = "ec2:DescribeImages"
	DescribeTemplateVersions     Call = "ec2:DescribeLaunchTemplateVersions"
	DescribeSubnets              Call = "ec2:DescribeSubnets"
	DescribeRouteTables          Call = "ec2:DescribeRouteTables"
	DescribeNatGateways          Call = "ec2:DescribeNatGateways"
	DescribeSecurityGroups       Call = "ec2:DescribeSecurityGroups"
	DescribeNetworkInterfaces    Call = "ec2:DescribeNetworkInterfaces"
	GetPrefixListEntries         Call = "ec2:GetManagedPrefixListEntries"
	DescribeNetworkACLs          Call = "ec2:DescribeNetworkAcls"
	DescribeVpcEndpoints         Call = "ec2:DescribeVpcEndpoints"
	DescribeVpcs                 Call = "ec2:DescribeVpcs"
	DescribeVpcAttribute         Call = "ec2:DescribeVpcAttribute"
	DescribeDhcpOptions          Call = "ec2:DescribeDhcpOptions"
	DescribeCluster              Call = "eks:DescribeCluster"
	DescribeNodegroup            Call = "eks:DescribeNodegroup"
	DescribeAccessEntry          Call = "eks:DescribeAccessEntry"
	DescribeAddon                Call = "eks:DescribeAddon"
	ListPodIdentities            Call = "eks:ListPodIdentityAssociations"
	DescribePodIdentity          Call = "eks:DescribePodIdentityAssociation"
	DescribeAutoScalingGroups    Call = "autoscaling:DescribeAutoScalingGroups"
	DescribeLaunchConfigurations Call = "autoscaling:DescribeLaunchConfigurations"
	DescribeScalingActivities    Call = "autoscaling:DescribeScalingActivities"
	GetInstanceProfile           Call = "iam:GetInstanceProfile"
	GetRole                      Call = "iam:GetRole"
	SimulatePolicy               Call = "iam:SimulatePrincipalPolicy"
	FilterLogEvents              Call = "logs:FilterLogEvents"
)

// Facts are what AWS says of one node and its surroundings. What is absent may only be unread, so ask Unread first.
type Facts struct {
	Region string
	// Unread says, as a clause, why a call gave no answer.
	Unread map[Call]string

	// Group is set if a group was asked about, or the instance is gone and its group tells where it was.
	Group *Group
	// Instance is the one that is looked at, and nil if there is none.
	Instance *Instance
	// Image is the name of the AMI.
	Image string
	// UserData is the instance's, or else the group's.
	UserData *load.Booted
	Console  string

	// ClusterName is the cluster that the node is meant for, and Cluster nil if that was not found.
	ClusterName string
	Cluster     *Cluster
	VPC         VPC

	// Role is nil if there is none. NoRole is a clause if AWS has said so.
	Role   *Role
	NoRole string
	// Entry is the access entry of Role.
	Entry *AccessEntry
	// Authenticator has the lines of that log which name the role, the oldest first.
	Authenticator []string
	// CNI is nil unless the cluster has the vpc-cni add-on.
	CNI *CNI
}

// Group is a managed node group or an Auto Scaling group.
type Group struct {
	Created time.Time
	Desired int
	Issues  []Issue
	// Launches are Auto Scaling's finished attempts to launch an instance, the newest first.
	Launches []Launch
	// Instances include those that ended within about an hour.
	Instances []Instance
	// Subnets and the fields below say what a new instance gets.
	Subnets, SecurityGroups []string
	// InClusterGroup is set where EKS gives it the cluster's security group, as the template names none.
	InClusterGroup bool
	// PublicAddress is nil where the subnet decides.
	PublicAddress    *bool
	MetadataDisabled bool
}

// Issue is a health issue of a managed node group.
type Issue struct {
	Code, Message string
	Resources     []string
}

// Launch is one attempt of Auto Scaling.
type Launch struct {
	Failed  bool
	Message string
}

// Instance is an EC2 instance. Its tags, like those in vpc.go, name the fields of EC2's answer.
type Instance struct {
	ID       string    `xml:"instanceId"`
	Type     string    `xml:"instanceType"`
	Image    string    `xml:"imageId"`
	Platform string    `xml:"platform"`
	Launched time.Time `xml:"launchTime"`
	State    string    `xml:"instanceState>name"`
	Reason   string    `xml:"stateReason>message"`
	Profile  string    `xml:"iamInstanceProfile>arn"`
	Metadata string    `xml:"metadataOptions>httpEndpoint"`
	Tags     []Tag     `xml:"tagSet>item"`

	Zone           string     `xml:"placement>availabilityZone"`
	VPC            string     `xml:"vpcId"`
	Subnet         string     `xml:"subnetId"`
	Address        netip.Addr `xml:"privateIpAddress"`
	PublicAddress  netip.Addr `xml:"ipAddress"`
	SecurityGroups []string   `xml:"groupSet>item>groupId"`
	IPv6           []string   `xml:"networkInterfaceSet>item>ipv6AddressesSet>item>ipv6Address"`
	// Interfaces holds the description of each.
	Interfaces []string `xml:"networkInterfaceSet>item>description"`
	// Account is its owner.
	Account string `xml:"-"`
}

// Tag is a tag of an instance.
type Tag struct {
	Key   string `xml:"key"`
	Value string `xml:"value"`
}

// Tag gives the value of a tag, or "".
func (i *Instance) Tag(key string) string {
	for _, tag := range i.Tags {
		if tag.Key == key {
			return tag.Value
		}
	}
	return ""
}

// Gone reports an instance that has lost its place in the network and its profile, or is about to.
func (i *Instance) Gone() bool { return i.State == "terminated" || i.State == "shutting-down" }

// ranCNI reports an interface that the VPC CNI has attached, and it runs only on a node that has registered.
func (i *Instance) ranCNI() bool { return slices.Contains(i.Interfaces, "aws-K8S-"+i.ID) }

// Cluster is an EKS cluster.
type Cluster struct {
	spec.Cluster
	Version target.Version
	Status  string
	// Authentication is API, API_AND_CONFIG_MAP or CONFIG_MAP.
	Authentication    string
	LogsAuthenticator bool

	VPC string
	// Subnets and SecurityGroups are those of its network interfaces. OwnGroup, which EKS made, is among them.
	Subnets, SecurityGroups []string
	OwnGroup                string
	Private, Public         bool
	PublicRanges            []netip.Prefix
}

func (c *Cluster) isIPv6() bool { return c != nil && strings.Contains(c.ServiceCIDR, ":") }

// Role is an IAM role.
type Role struct {
	ARN string
	// Trust is its trust policy, or "" if that was not read.
	Trust string
	// Decisions are the policy simulator's, by action and for all resources.
	Decisions map[string]Decision
}

// Name is the role's, without its path.
func (r *Role) Name() string { return r.ARN[strings.LastIndex(r.ARN, "/")+1:] }

// Decision says whether a role may do something.
type Decision struct {
	// Outcome is allowed, explicitDeny or implicitDeny.
	Outcome string
	// Conditional is set where conditions or an SCP take part, which the simulator does not judge as a real call would.
	Conditional bool
}

// AccessEntry maps a role into a cluster.
type AccessEntry struct{ Type string }

// CNI is the vpc-cni add-on.
type CNI struct {
	// Role is nil unless it has one of its own, and Via then the service that hands out its credentials: sts or eks-auth.
	Role *Role
	Via  string
}

// live gives the instance, if it still has its place in the network.
func (f *Facts) live() *Instance {
	if f.Instance == nil || f.Instance.Gone() || f.Instance.Subnet == "" {
		return nil
	}
	return f.Instance
}

// TaggedCluster gives the cluster that an instance is meant for, by its tags or else by its user data.
func (f *Facts) TaggedCluster() string {
	told := f.told("name")
	if f.Instance == nil {
		return told
	}
	var owners []string
	for _, tag := range f.Instance.Tags {
		if slices.Contains([]string{"eks:cluster-name", "eks:eks-cluster-name", "aws:eks:cluster-name"}, tag.Key) {
			return tag.Value
		}
		if name, ok := strings.CutPrefix(tag.Key, "kubernetes.io/cluster/"); ok {
			owners = append(owners, name)
		}
	}
	if len(owners) == 1 {
		return owners[0]
	}
	return told
}
