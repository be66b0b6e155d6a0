package terraform_test

import (
	"encoding/base64"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/nodeboot/nodeboot/internal/carrier"
	"github.com/nodeboot/nodeboot/internal/carrier/terraform"
	"github.com/nodeboot/nodeboot/internal/text"
)

// summary gives each group as "name os launch user-data".
func summary(content string) []string {
	var lines []string
	for _, g := range terraform.Read(text.File("plan.json", content)).Groups {
		first, _, _ := strings.Cut(g.UserData.String(), "\n")
		if g.Hidden != "" {
			first = "?"
		}
		lines = append(lines, strings.Join(strings.Fields(fmt.Sprint(g.Name, " ", g.Target.OS, " ", g.Target.Launch, " ", first)), " "))
	}
	return lines
}

func TestRealPlan(t *testing.T) {
	plan, err := os.ReadFile("testdata/plan.json")
	if err != nil {
		t.Fatal(err)
	}
	want := []string{
		"aws_autoscaling_group.spot[0] self-managed [settings.kubernetes]",
		"aws_autoscaling_group.spot[1] self-managed ?",
		"aws_eks_node_group.bottlerocket bottlerocket managed [settings.kubernetes]",
		"aws_eks_node_group.custom managed-custom-ami #!/bin/bash",
		"aws_launch_template.bastion self-managed #!/bin/bash",
		"aws_launch_template.elsewhere #!/bin/bash",
		`module.pool["bare"].aws_eks_node_group.this[0] al2023 managed #!/bin/bash`,
		`module.pool["good"].aws_eks_node_group.this[0] al2023 managed MIME-Version: 1.0`,
	}
	if diff := cmp.Diff(want, summary(string(plan))); diff != "" {
		t.Error(diff)
	}
}

// change writes an item of resource_changes for [module.NAME.]TYPE.NAME.
func change(address, after, unknown string) string {
	parts, module, mode := strings.Split(address, "."), "", "managed"
	switch parts[0] {
	case "module":
		module = "module." + parts[1]
	case "data":
		mode = "data"
	}
	return fmt.Sprintf(`{"address":%q,"module_address":%q,"mode":%q,"type":%q,"name":%q,"change":{"actions":["create"],"after":%s,"after_unknown":{%s}}}`,
		address, module, mode, parts[len(parts)-2], parts[len(parts)-1], after, unknown)
}

func template(content, more string) string {
	return fmt.Sprintf(`{"user_data":%q%s}`, base64.StdEncoding.EncodeToString([]byte(content)), more)
}

func TestJoins(t *testing.T) {
	const (
		unknownID = `"launch_template":[{"id":true,"name":true}]`
		group     = `{"launch_template":[{}]}`
		parameter = "/aws/service/bottlerocket/aws-k8s-1.33/x86_64/latest/image_id"
	)
	refers := func(reference string) string {
		return `{"mode":"managed","type":"aws_eks_node_group","name":"g","expressions":{"launch_template":[{"id":{"references":[` + reference + `]}}]}}`
	}
	a, b := change("aws_launch_template.a", template("A", ""), `"id":true`), change("aws_launch_template.b", template("B", ""), `"id":true`)
	for name, c := range map[string]struct {
		changes []string
		rest    string
		want    []string
	}{
		"by ID": {
			changes: []string{change("aws_launch_template.a", template("A", `,"id":"lt-1"`), ""), change("aws_eks_node_group.g", `{"launch_template":[{"id":"lt-1"}]}`, "")},
			want:    []string{"aws_eks_node_group.g managed A"},
		},
		"another ID": {
			changes: []string{a, change("aws_eks_node_group.g", `{"launch_template":[{"id":"lt-9"}]}`, "")},
			want:    []string{"aws_launch_template.a A", "aws_eks_node_group.g ?"},
		},
		"through a variable": {
			changes: []string{a, b, change("module.m.aws_eks_node_group.g", group, unknownID)},
			rest: `,"configuration":{"root_module":{"module_calls":{"m":{"expressions":{"id":{"references":["aws_launch_template.b.id","aws_launch_template.b"]}},` +
				`"module":{"resources":[` + refers(`"var.id"`) + `]}}}}}`,
			want: []string{"aws_launch_template.a A", "module.m.aws_eks_node_group.g managed B"},
		},
		"either of two": {
			changes: []string{a, b, change("aws_eks_node_group.g", group, unknownID)},
			rest:    `,"configuration":{"root_module":{"resources":[` + refers(`"aws_launch_template.a.id","aws_launch_template.b.id"`) + `]}}`,
			want:    []string{"aws_launch_template.a A", "aws_launch_template.b B", "aws_eks_node_group.g ?"},
		},
		"a local, and two that it could be": {
			changes: []string{a, b, change("aws_eks_node_group.g", group, unknownID)},
			rest:    `,"configuration":{"root_module":{"resources":[` + refers(`"local.id"`) + `]}}`,
			want:    []string{"aws_launch_template.a A", "aws_launch_template.b B", "aws_eks_node_group.g ?"},
		},
		"a local, and one that is referred to": {
			changes: []string{a, b, change("aws_eks_node_group.g", group, unknownID)},
			rest:    `,"relevant_attributes":[{"resource":"aws_launch_template.b"}],"configuration":{"root_module":{"resources":[` + refers(`"local.id"`) + `]}}`,
			want:    []string{"aws_launch_template.a A", "aws_eks_node_group.g managed B"},
		},
		"destroyed": {changes: []string{strings.Replace(change("aws_launch_template.a", "null", ""), "create", "delete", 1)}},
		"image from a data source that was read": {
			changes: []string{change("aws_launch_template.a", template("A", `,"image_id":"ami-1"`), "")},
			rest: `,"prior_state":{"values":{"root_module":{"resources":[{"mode":"data","type":"aws_ssm_parameter","name":"p","values":` +
				`{"name":"` + parameter + `","value":"ami-1"}}]}}}`,
			want: []string{"aws_launch_template.a bottlerocket self-managed A"},
		},
		"image from a data source that waits": {
			changes: []string{change("data.aws_ssm_parameter.p", `{"name":"`+parameter+`"}`, ""), change("aws_launch_template.a", template("A", ""), `"image_id":true`)},
			rest: `,"configuration":{"root_module":{"resources":[{"mode":"managed","type":"aws_launch_template","name":"a","expressions":` +
				`{"image_id":{"references":["data.aws_ssm_parameter.p.value","data.aws_ssm_parameter.p"]}}}]}}`,
			want: []string{"aws_launch_template.a bottlerocket self-managed A"},
		},
		"launch configuration": {
			changes: []string{change("aws_launch_configuration.c", `{"name":"c","user_data":"#!/bin/sh"}`, ""), change("aws_autoscaling_group.g", `{"launch_configuration":"c"}`, "")},
			want:    []string{"aws_autoscaling_group.g self-managed #!/bin/sh"},
		},
		"instance whose user data is a hash": {
			changes: []string{change("aws_instance.i", `{"user_data":"`+strings.Repeat("ab", 20)+`"}`, `"user_data_base64":true`)},
			want:    []string{"aws_instance.i self-managed ?"},
		},
	} {
		plan := `{"format_version":"1.2","resource_changes":[` + strings.Join(c.changes, ",") + "]" + c.rest + "}"
		if diff := cmp.Diff(c.want, summary(plan)); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

// A reference to a whole module leads through all its outputs, of which two end in the locals of different modules.
func TestWholeModuleGivesOneAnswer(t *testing.T) {
	const configuration = `,"configuration":{"root_module":{"resources":[{"mode":"managed","type":"aws_eks_node_group","name":"g",` +
		`"expressions":{"launch_template":[{"id":{"references":["module.m"]}}]}}],"module_calls":{"m":{` +
		`"expressions":{"given":{"references":["local.x"]}},"module":{"outputs":{` +
		`"given":{"expression":{"references":["var.given"]}},"id":{"expression":{"references":["local.id"]}}}}}}}}}`
	plan := strings.TrimSuffix(planOf(change("aws_launch_template.a", template("A", ""), `"id":true`),
		change("module.m.aws_launch_template.b", template("B", ""), `"id":true`),
		change("aws_eks_node_group.g", `{"launch_template":[{}]}`, `"launch_template":[{"id":true}]`)), "}") + configuration
	for range 100 {
		if diff := cmp.Diff([]string{"aws_launch_template.a A", "aws_eks_node_group.g managed B"}, summary(plan)); diff != "" {
			t.Fatal(diff)
		}
	}
	if groups := terraform.Read(text.File("plan.json", plan)).Groups; !groups[1].Findings.Has(carrier.Unchecked) {
		t.Error("no note says that the template is a guess")
	}
}

func TestPlaceIsTheUserData(t *testing.T) {
	plan := "{\"terraform_version\": \"1.9.0\", \"resource_changes\": [\n" + change("aws_s3_bucket.b", "{}", "") + ",\n" +
		change("aws_launch_template.a", "\n  "+template("A", ""), "") + "]}"
	if place := terraform.Read(text.File("plan.json", "\n"+plan)).Groups[0].UserData.Origin().Place(); place.Line != 5 || place.Column != 17 {
		t.Errorf("place = %+v", place)
	}
}
