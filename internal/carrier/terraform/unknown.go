package terraform

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/nodeboot/nodeboot/internal/carrier"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/userdata"
)

// checkElsewhere is the remedy for what a plan does not show.
const checkElsewhere = "check the Terraform source, or the state after applying"

// addGaps lists what a failed, targeted or deferred plan leaves out.
func (p *plan) addGaps(top map[string]gjson.Result, file *carrier.File) {
	hide := func(name string, at text.Origin, fix, why string) {
		g := &carrier.Group{Name: name, At: at}
		g.Hide(at, fix, "%s", why)
		file.Groups = append(file.Groups, g)
	}
	for _, deferred := range top["deferred_changes"].ForEach {
		item := deferred.Get("resource_change")
		if kind := kindOf(item); (kind == nodeGroup || kind == launchTemplate) && !item.Get("change.after").IsObject() {
			hide(item.Get("address").Str, p.src.OriginAt(deferred.Index), "apply the plan, and check the next one",
				"the change is deferred to a later plan")
		}
	}
	for _, item := range top["resource_changes"].ForEach {
		kind := item.Get("type").Str
		if (kind == "awscc_eks_nodegroup" || kind == "awscc_ec2_launch_template") && item.Get("change.after").IsObject() {
			hide(item.Get("address").Str, p.src.OriginAt(cmp.Or(item.Get("address").Index, item.Index)),
				"check the answer of aws ec2 describe-launch-template-versions", "nodeboot has no model of "+kind)
		}
	}
	switch errored, complete := top["errored"], top["complete"]; {
	case errored.Type == gjson.True:
		hide("plan", p.src.OriginAt(errored.Index), "fix the plan's errors and plan again, or check the Terraform source",
			"planning failed, and the rest of the configuration is missing from the plan")
	case complete.Type == gjson.False && !top["deferred_changes"].Get("0").Exists():
		hide("plan", p.src.OriginAt(complete.Index), "plan without -target, or check the Terraform source",
			"the plan is incomplete, and the rest of the configuration is missing from it")
	}
}

// setKnownParts reads user data that waits for a cloudinit_config, of which a plan shows each part that is known.
func setKnownParts(t *carrier.Template, r *resource) {
	config := r.cloudInit()
	if config == nil || config.known("rendered") != "" {
		return
	}
	var parts []userdata.Part
	var knownTypes, unknownTypes []string
	for i := range config.values.Get("part").Array() {
		field := func(name string) text.Text { return config.text("part." + strconv.Itoa(i) + "." + name) }
		kind, content := field("content_type"), field("content")
		if !kind.Known() {
			return
		}
		part := userdata.Part{
			Type: cmp.Or(kind.String(), "text/plain"), Content: content, At: kind.Origin().Or(config.at),
			Filename: config.known("part." + strconv.Itoa(i) + ".filename"),
		}
		if content.Known() {
			knownTypes = append(knownTypes, part.Type)
		} else {
			unknownTypes = append(unknownTypes, part.Type)
		}
		parts = append(parts, part)
	}
	// With an AMI ID, a NodeConfig has to name the cluster unless a script runs nodeadm, and an unknown one may.
	if t.Image.Len() > 0 && slices.Contains(knownTypes, userdata.NodeConfig) &&
		!slices.Contains(unknownTypes, userdata.NodeConfig) {
		t.ForNodes = true
		return
	}
	if len(knownTypes) > 0 {
		t.UserData = userdata.Multipart(parts)
		t.Partial = "a part of " + config.block() + " is not known until it is deployed"
	}
}

// cloudInit finds the cloudinit_config that r's user data comes from.
func (r *resource) cloudInit() *resource {
	s := r.trace([]string{cloudInitData, templateCloudInitData}, "user_data", "user_data_base64")
	if len(s.blind) == 0 {
		return s.only()
	}
	called := slices.DeleteFunc(s.blind, func(in *scope) bool { return in.depth <= r.scope.depth })
	if len(s.found) > 0 || len(called) != 1 {
		return nil
	}
	// The trail ends in a local of a module that is called for the user data, so its one config is meant.
	for _, instances := range called[0].blocks {
		for _, other := range instances {
			if other.kind == cloudInitData || other.kind == templateCloudInitData {
				s.found = append(s.found, other)
			}
		}
	}
	return s.only()
}

// joinsCluster reports whether the configuration shows that a template's unknown user data is a node's: it is made
// from a cluster's attributes, or by the module for self-managed node groups.
func (r *resource) joinsCluster() bool {
	return strings.Contains(r.scope.module().source, "modules/self-managed-node-group") ||
		len(r.trace([]string{cluster, clusterData}, "user_data", "user_data_base64").found) > 0
}
