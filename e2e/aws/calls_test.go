//go:build e2e

package aws

import (
	"encoding/base64"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"

	"github.com/nodeboot/nodeboot/internal/diagnose"
)

// scalingGroup makes a self-managed group without instances. Launches says from what.
func (s *site) scalingGroup(name, launches string, tags ...string) {
	line := "autoscaling:CreateAutoScalingGroup AutoScalingGroupName=$cluster-" + name + " MinSize=0 MaxSize=1 VPCZoneIdentifier=$nodes " + launches
	for i, key := range tags {
		line += strings.ReplaceAll(" Tags.member.N.Key="+key+" Tags.member.N.Value=owned", ".N.", "."+string(rune('1'+i))+".")
	}
	s.do(line)
}

func encoded(userData string) string {
	return url.QueryEscape(base64.StdEncoding.EncodeToString([]byte(userData)))
}

func (s *site) template(name, userData string) {
	s.do("template = CreateLaunchTemplate LaunchTemplateName=$cluster-" + name + " LaunchTemplateData.ImageId=$image LaunchTemplateData.InstanceType=m5.large " +
		"LaunchTemplateData.SecurityGroupId.1=$nodeGroup LaunchTemplateData.IamInstanceProfile.Name=$cluster LaunchTemplateData.UserData=" + encoded(userData))
}

func (s *site) configuration(userData string) {
	s.do("autoscaling:CreateLaunchConfiguration LaunchConfigurationName=$cluster-config ImageId=$image InstanceType=m5.large " +
		"SecurityGroups.member.1=$nodeGroup IamInstanceProfile=$cluster UserData=" + encoded(userData))
}

const ownTag = "kubernetes.io/cluster/$cluster"

// useEveryCall sets a sound site up so that some commands make every call there is, and gives those.
func (s *site) useEveryCall() []string {
	s.do(noIngress + `list = CreateManagedPrefixList PrefixListName=$cluster AddressFamily=IPv4 MaxEntries=5 Entry.1.Cidr=10.9.0.0/16 Entry.2.Cidr=10.0.1.0/24
		AuthorizeSecurityGroupIngress GroupId=$serverGroup $https $rule.PrefixListIds.1.PrefixListId=$list
		options = CreateDhcpOptions DhcpConfiguration.1.Key=domain-name-servers DhcpConfiguration.1.Value.1=AmazonProvidedDNS
		AssociateDhcpOptions DhcpOptionsId=$options VpcId=$vpc
		DeleteTags ResourceId.1=$node Tag.1.Key=eks:nodegroup-name`)
	s.template("workers", nodeConfig(s.ids["cluster"]))
	s.configuration(nodeConfig(s.ids["cluster"]))
	s.scalingGroup("own", "LaunchConfigurationName=$cluster-config", ownTag)
	s.do("bare = CreateLaunchTemplate LaunchTemplateName=$cluster-bare LaunchTemplateData.SecurityGroupId.1=$nodeGroup")
	s.nodegroup["launchTemplate"] = object{"id": s.ids["bare"], "version": "1"}
	s.cluster["accessConfig"] = object{"authenticationMode": "API_AND_CONFIG_MAP"}
	s.cluster["logging"] = object{"clusterLogging": []object{{"enabled": true, "types": []string{"authenticator"}}}}
	s.authenticator = []string{s.expand(`msg="access granted" arn="arn:aws:iam::123456789012:role/$cluster"`)}
	s.podRole, s.notNitro, s.console = s.ids["role"], true, "[    0.000000] Linux version 6.1.0-1.amzn2023.x86_64\n"
	clear(s.entries)
	return []string{byInstance, byGroup, "diagnose --cluster $cluster --nodegroup $cluster-own"}
}

// calls has the tests of how AWS is asked.
var calls = map[string]func(*site){
	"a sound node is not called healthy": func(s *site) {
		for _, command := range []string{byInstance, byGroup} {
			r := s.want(command, "")
			for _, check := range r.Checks {
				if check.Status != diagnose.Pass || r.Verdict != diagnose.Undecided {
					s.t.Errorf("%s: %+v", r.Verdict, check)
				}
			}
		}
		s.t.Log(s.nodeboot(s.expand(byInstance), 1, "undecided", "Ruled out"))
	},
	"no call writes, and the policy has no more than is called": func(s *site) {
		for _, command := range s.useEveryCall() {
			s.want(command, "", "role's mapping: pass", "security groups to the API server: pass")
		}
		if diff := cmp.Diff(policy(s.t), s.made()); diff != "" {
			s.t.Errorf("the manual's policy (-) is not what is called (+):\n%s", diff)
		}
		for _, action := range s.made() {
			if !regexp.MustCompile(`:(Describe|Get|List)[A-Z]|^iam:SimulatePrincipalPolicy$|^logs:FilterLogEvents$`).MatchString(action) {
				s.t.Errorf("%s may write", action)
			}
		}
	},
	"a denied call is named, and gives no cause": func(s *site) {
		for _, command := range s.useEveryCall() {
			before := s.made()
			s.denied = ""
			s.diagnose(command)
			for _, s.denied = range s.made() {
				if slices.Contains(before, s.denied) {
					continue
				}
				if s.denied == "autoscaling:DescribeAutoScalingGroups" {
					s.nodeboot(s.expand(command), 1, "denied "+s.denied)
				} else {
					s.want(command, "", s.denied)
				}
			}
		}
	},
	"a denied call hides a fault": func(s *site) {
		s.do(noWayOut)
		for _, s.denied = range []string{"ec2:DescribeRouteTables", "ec2:DescribeVpcEndpoints", "ec2:DescribeInstanceAttribute"} {
			s.want(byInstance, "", "route to AWS's APIs: unknown", s.denied)
		}
		s.denied = "iam:GetInstanceProfile"
		s.want(byInstance, diagnose.NoRoute)
	},
	"throttling changes nothing": func(s *site) {
		s.do(noIngress)
		calm := s.want(byGroup, diagnose.SecurityGroup)
		s.throttles = true
		if diff := cmp.Diff(calm, s.diagnose(byGroup)); diff != "" {
			s.t.Error(diff)
		}
	},
	"a silent service is waited for once": func(s *site) {
		s.silent, s.podRole = "iam:", s.ids["role"]
		s.nodeboot(s.expand(byInstance), 1, "has not answered IAM GetInstanceProfile in 15s", "iam:GetInstanceProfile in 30s", "was not tried")
		if made := s.made(); slices.Contains(made, "iam:SimulatePrincipalPolicy") {
			s.t.Error(made)
		}
	},
	"the console narrows it, and the checks decide": func(s *site) {
		s.console = ec2TimesOut
		s.do(noIngress)
		// The cluster's security group is at fault too, but is not on the way to EC2.
		if r := s.want(byInstance, diagnose.AWSAPIUnreachable, "security groups to the API server: fail"); len(r.Candidates) > 0 {
			s.t.Errorf("candidates: %v", r.Candidates)
		}
		s.do(noWayOut)
		s.want(byInstance, diagnose.NoRoute, "console 1 Connect timeout", "$table")
	},
	"what is not there": func(s *site) {
		s.nodeboot("diagnose --instance i-0123456789abcdef0", 1, "there is no instance")
		s.nodeboot(s.expand("diagnose --cluster $cluster --nodegroup other"), 1, "there is no node group other")
		s.template("blue", "")
		s.scalingGroup("blue", "LaunchTemplate.LaunchTemplateId=$template", ownTag)
		s.nodeboot(s.expand("diagnose --cluster $cluster --nodegroup $cluster-bleu"), 1, s.expand("did you mean $cluster-blue?"))
		s.want(byInstance+" --cluster other", "", "no cluster other")
	},
	"the audit covers self-managed groups": func(s *site) {
		audit := s.expand("check --cluster $cluster")
		s.nodeboot(audit, 0, "in 1 managed node group\n")
		good := nodeConfig(s.ids["cluster"])
		s.template("good", good)
		s.scalingGroup("good", "LaunchTemplate.LaunchTemplateId=$template LaunchTemplate.Version=%24Latest", ownTag)
		s.template("old", "#!/bin/bash\n/etc/eks/bootstrap.sh demo\n")
		s.scalingGroup("managed", "LaunchTemplate.LaunchTemplateId=$template", ownTag, "eks:nodegroup-name")
		s.scalingGroup("foreign", "LaunchTemplate.LaunchTemplateId=$template", ownTag+"-other")
		s.nodeboot(audit+" --strict", 0, "in 1 managed node group and 1 self-managed group")

		const mixed = "MixedInstancesPolicy.LaunchTemplate."
		s.scalingGroup("mixed", mixed+"LaunchTemplateSpecification.LaunchTemplateId=$template "+mixed+"LaunchTemplateSpecification.Version=1 "+
			mixed+"Overrides.member.1.InstanceType=c5.large", ownTag)
		s.configuration(strings.Replace(good, "cidr", "range", 1))
		s.scalingGroup("config", "LaunchConfigurationName=$cluster-config", ownTag)
		s.do("image = RegisterImage Name=corp-base")
		s.template("bastion", "#!/bin/bash\ndnf install -y htop\n")
		s.scalingGroup("bastion", "LaunchTemplate.LaunchTemplateId=$template", ownTag)
		out := s.nodeboot(audit, 1, s.expand("$cluster-old@1:2:1: error: $cluster-mixed: "), s.expand("error: $cluster-config: "),
			"4 self-managed groups", "1 not read", "shows a node")
		if strings.Contains(out, "bastion") {
			s.t.Errorf("the bastion has a finding:\n%s", out)
		}
		s.nodeboot(audit+s.expand(" --name $cluster-good"), 0, "1 self-managed group")

		s.denied = "autoscaling:DescribeLaunchConfigurations"
		s.nodeboot(audit+" --format json", 1, "note: ", s.denied, `"coverage": "none"`)
		s.denied = "autoscaling:DescribeAutoScalingGroups"
		s.nodeboot(audit+" --strict --require coverage", 0, "note: self-managed groups are not checked", s.denied, "in 1 managed node group\n")
	},
}
