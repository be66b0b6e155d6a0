package awsapi

import (
	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/nodeboot/nodeboot"
	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/load"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/policy"
	"github.com/nodeboot/nodeboot/internal/program/kubelet"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
	"github.com/nodeboot/nodeboot/spec"
	"github.com/nodeboot/nodeboot/target"
)

// Audit gives the group's entry in a report, and the findings on the user data that it runs, those of the policies
// included. Stated overrides the group's target.
func (g *Nodegroup) Audit(stated target.Target, policies load.Policies) (nodeboot.NodeGroup, []diag.Finding) {
	entry, userData := g.entry(stated), g.userData()
	b := &load.Booted{Group: policies.Hold(load.Group{Name: g.Name, At: userData.OriginAt(0)}), Node: g.boot(stated, userData)}
	for _, n := range append([]*node.Node{b.Node}, b.OtherTypes...) {
		g.addScheduling(n)
	}
	judge(b, &entry)
	return entry, b.Resolve()
}

// judge applies a group's policies, and keeps in its entry the gravest verdict of each.
func judge(b *load.Booted, entry *nodeboot.NodeGroup) {
	b.ApplyPolicies()
	for name, verdict := range b.Verdicts {
		if entry.Policies == nil {
			entry.Policies = map[string]nodeboot.Verdict{}
		}
		entry.Policies[name] = nodeboot.Verdict(policy.Worse(policy.Verdict(entry.Policies[name]), verdict))
	}
}

// addScheduling gives a node the labels and taints that EKS has for the group.
func (g *Nodegroup) addScheduling(n *node.Node) {
	by := text.Program("the node group")
	for key, label := range value.Of(by, g.live.Labels).Fields() {
		n.Kubelet.Labels.Put(key, label)
	}
	for _, t := range g.live.Taints {
		effect, _ := kubelet.Effect(string(t.Effect))
		taint := spec.Taint{Key: aws.ToString(t.Key), Value: aws.ToString(t.Value), Effect: spec.Effect(effect)}
		n.Kubelet.Taints.Append(value.Of(by, taint.String()))
	}
}
