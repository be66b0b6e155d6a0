package terraform_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/nodeboot/nodeboot/internal/carrier/terraform"
	"github.com/nodeboot/nodeboot/internal/testing/carriertest"
	"github.com/nodeboot/nodeboot/internal/text"
)

var faultyTemplate = change("aws_launch_template.t",
	template("#!/bin/bash\n/etc/eks/bootstrap.sh demo --kubelet-extra-args --max-podz=1\n", `,"image_id":"ami-1"`), "")

func TestGaps(t *testing.T) {
	deferred := func(item string) string {
		return `"complete":false,"deferred_changes":[{"reason":"deferred_prereq","resource_change":` + item + "}]"
	}
	for rest, want := range map[string][]string{
		`"errored":true,"complete":false`:                    {"plan ?"},
		`"complete":false`:                                   {"plan ?"},
		`"errored":false,"complete":true`:                    nil,
		deferred(faultyTemplate):                             {"aws_launch_template.t self-managed #!/bin/bash"},
		deferred(change("aws_eks_node_group.g", "null", "")): {"aws_eks_node_group.g ?"},
		deferred(change("aws_s3_bucket.b", "null", "")):      nil,
	} {
		if diff := cmp.Diff(want, summary(`{"format_version":"1.2","terraform_version":"1.10.0",`+rest+"}")); diff != "" {
			t.Errorf("%s:\n%s", rest, diff)
		}
	}
}

func TestWrappedPlans(t *testing.T) {
	plan := planOf(faultyTemplate) + "\n"
	for _, content := range []string{
		"[command]terraform-bin show -json plan.out\n" + plan + "::debug::stdout: " + plan,
		plan + "::debug::Terraform exited with code 0.\n",
		planOf() + "\n" + plan,
	} {
		carriertest.Expect(t, content, "kubelet-unknown-flag")
	}
	carriertest.Expect(t, "[command]terraform-bin show -json plan.out\n"+plan[:len(plan)-9], "carrier-syntax")
}

// withConfig gives a plan whose launch template takes its user data from a module, as a cloudinit_config there makes it.
func withConfig(source, parts, unknownParts string) string {
	changes := []string{change("module.g.aws_launch_template.t", `{"image_id":"ami-1"}`, `"user_data":true`)}
	if parts != "" {
		changes = append(changes, `{"module_address":"module.g.module.u","mode":"data","type":"cloudinit_config","name":"c","change":`+
			`{"actions":["read"],"after":{"part":[`+parts+`]},"after_unknown":{"rendered":true,"part":[`+unknownParts+`]}}}`)
	}
	return strings.TrimSuffix(planOf(changes...), "}") + `,"configuration":{"root_module":{"module_calls":{"g":{"source":"` + source +
		`","module":{"resources":[{"mode":"managed","type":"aws_launch_template","name":"t","expressions":` +
		`{"user_data":{"references":["module.u.user_data","module.u"]}}}],` +
		`"module_calls":{"u":{"module":{"outputs":{"user_data":{"expression":{"references":["local.rendered"]}}}}}}}}}}}}`
}

func TestKnownParts(t *testing.T) {
	part := func(label string) string {
		return fmt.Sprintf(`{"content_type":"application/node.eks.aws","content":%q}`,
			"apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec: {kubelet: {flags: [--node-labels="+label+"=a]}}\n")
	}
	const unknown, nodeConfig = `{},{"content":true}`, `,{"content_type":"application/node.eks.aws"}`
	plan := withConfig("./group", part("node-role.kubernetes.io/worker")+nodeConfig, unknown)
	carriertest.Expect(t, plan, "restricted-label")
	if g := terraform.Read(text.File("plan.json", plan)).Groups[0]; g.Partial == "" || g.Remedy == "" {
		t.Errorf("group = %+v", g)
	}
	// A local of the caller's, such as a switch, does not hide the config, wherever it stands among the references.
	for _, references := range []string{`"local.on","module.u.user_data","module.u"`, `"module.u.user_data","module.u","local.on"`} {
		carriertest.Expect(t, strings.Replace(plan, `"module.u.user_data","module.u"`, references, 1), "restricted-label")
	}
	// Whatever is missing may be in the unknown part.
	for _, kind := range []string{"application/node.eks.aws", "text/x-shellscript", "text/cloud-config", "text/cloud-boothook", "text/plain"} {
		for _, known := range []string{part("pool"), `{"content_type":"text/x-shellscript","content":"#!/bin/bash\necho kubelet\n"}`} {
			carriertest.Expect(t, withConfig("./modules/self-managed-node-group", known+`,{"content_type":"`+kind+`"}`, unknown))
		}
	}
}

func TestUnknownSelfManagedIsListed(t *testing.T) {
	for source, listed := range map[string]bool{"./modules/self-managed-node-group": true, "./web": false} {
		if g := terraform.Read(text.File("plan.json", withConfig(source, "", ""))).Groups[0]; g.Hidden == "" || g.Unsure == listed {
			t.Errorf("%s: group = %+v", source, g)
		}
	}
}

func TestManifests(t *testing.T) {
	const (
		class = `{"apiVersion":"karpenter.k8s.aws/v1","kind":"EC2NodeClass","metadata":{"name":"a"},` +
			`"spec":{"amiSelectorTerms":[{"alias":"bottlerocket@latest"}]%s}}`
		pool = `{"apiVersion":"karpenter.sh/v1","kind":"NodePool","spec":{"template":{"spec":{"kubelet":{"maxPods":9}}}}}`
	)
	faulty := fmt.Sprintf(class, `,"userData":"#!/bin/bash\necho hello"`)
	for _, content := range []string{
		planOf(change("kubectl_manifest.a", fmt.Sprintf(`{"yaml_body":%q}`, faulty), "")),
		planOf(change("kubernetes_manifest.a", `{"manifest":`+faulty+"}", `"object":true`)),
		`{"terraform_version":"1.9.0","resources":[{"mode":"managed","type":"kubernetes_manifest","name":"a","instances":` +
			`[{"attributes":{"manifest":{"value":` + faulty + `,"type":["object",{}]}}}]}]}`,
	} {
		carriertest.Expect(t, content, "bottlerocket-not-toml")
	}
	carriertest.Expect(t, planOf(change("kubernetes_manifest.a", `{"manifest":`+pool+"}", "")), "lost-setting")
	got := summary(planOf(
		change("kubectl_manifest.node_class", "{}", `"yaml_body":true`),
		change("kubectl_manifest.ingress", "{}", `"yaml_body":true`),
		change("kubernetes_manifest.a", `{"manifest":`+fmt.Sprintf(class, "")+"}", `"manifest":{"spec":{"userData":true}}`),
		change("kubernetes_manifest.b", `{"manifest":`+fmt.Sprintf(class, "")+"}", `"manifest":{"spec":{"amiSelectorTerms":[{"alias":true}]}}`),
	))
	if diff := cmp.Diff([]string{"kubectl_manifest.node_class ?", "a bottlerocket karpenter ?", "a karpenter"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestLoneInstance(t *testing.T) {
	const builder = `{"ami":"resolve:ssm:/aws/service/bottlerocket/aws-k8s-1.33/x86_64/latest/image_id",` +
		`"user_data":"[settings.host-containers.admin]\nenabled = true"`
	carriertest.Expect(t, planOf(change("aws_instance.i", builder+"}", "")))
	carriertest.Expect(t, planOf(change("aws_instance.i", builder+`,"tags":{"kubernetes.io/cluster/demo":"owned"}}`, "")),
		"bottlerocket-no-cluster")
}
