package carrier_test

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"github.com/nodeboot/nodeboot"
	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/testing/plantest"
	"github.com/nodeboot/nodeboot/target"
)

// carrierFaults gives the errors and warnings of a file as "line rule group".
func carrierFaults(t *testing.T, in nodeboot.Input) (faults []string, report *nodeboot.Report) {
	t.Helper()
	report, err := nodeboot.Check(in, nodeboot.CheckOptions{})
	if err != nil {
		t.Fatal(err)
	}
	for _, f := range report.Findings {
		if f.Severity != diag.Note {
			faults = append(faults, strings.TrimSpace(fmt.Sprintf("%d %s %s", f.Line, f.Rule, f.Group)))
		}
	}
	return faults, report
}

func carrierFile(t testing.TB, name string) nodeboot.Input {
	t.Helper()
	data, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return nodeboot.Input{Name: strings.TrimPrefix(filepath.ToSlash(name), "../../"), Data: data, FS: os.DirFS("../..")}
}

func carrierSamples(t testing.TB) []string {
	names, _ := filepath.Glob("testdata/formats/*")
	if len(names) == 0 {
		t.Fatal("no samples")
	}
	return names
}

// Each sample marks the lines that have an error or a warning with "want RULE" in a comment.
func TestCarrierFindings(t *testing.T) {
	for _, name := range carrierSamples(t) {
		in := carrierFile(t, name)
		var want []string
		for i, line := range strings.Split(string(in.Data), "\n") {
			if _, rule, ok := strings.Cut(line, "# want "); ok {
				want = append(want, fmt.Sprint(i+1, " ", rule))
			}
		}
		wide := []byte{0xff, 0xfe}
		for _, unit := range utf16.Encode([]rune(string(in.Data))) {
			wide = append(wide, byte(unit), byte(unit>>8))
		}
		for saved, data := range map[string][]byte{
			"plain": in.Data, "BOM and CRLF": []byte("\ufeff" + strings.ReplaceAll(string(in.Data), "\n", "\r\n")), "UTF-16": wide,
		} {
			t.Run(filepath.Base(name)+"/"+saved, func(t *testing.T) {
				faults, report := carrierFaults(t, nodeboot.Input{Name: name, Data: data})
				for i, fault := range faults {
					faults[i] = strings.Join(strings.Fields(fault)[:2], " ")
				}
				slices.Sort(faults)
				if diff := cmp.Diff(slices.Sorted(slices.Values(want)), faults); diff != "" || report.Groups == 0 {
					t.Errorf("%d groups (-want +got):\n%s%v", report.Groups, diff, report.Findings)
				}
			})
		}
	}
}

const realPlan = "terraform/testdata/plan.json"

func TestCarrierExplain(t *testing.T) {
	for _, c := range []struct{ file, group, target, settings string }{
		{realPlan, "good", "al2023 managed 1.33 m6i.large", "/labels/team=good /taints/0=dedicated=good:NoSchedule"},
		{realPlan, "bottlerocket", "bottlerocket managed 1.33", "/kubelet/config/maxPods=42"},
		{"eksctl.yaml", "al2023", "al2023 self-managed 1.32 m5.large", "/labels/team=a /kubelet/config/maxPods=50 /kubelet/config/kubeReserved/cpu=300m"},
		{"eksctl.yaml", "al2", "al2 self-managed 1.32", "/taints/0=dedicated:NoSchedule /kubelet/config/cpuManagerPolicy=static"},
		{"eksctl.yaml", "ubuntu", "ubuntu self-managed 1.32", "/kubelet/config/maxPods=50 /kubelet/config/kubeReserved/cpu=300m"},
		{"eksctl.yaml", "bottlerocket", "bottlerocket self-managed 1.32", "/labels/team=a /taints/0=dedicated=a:NoSchedule"},
		{"eksctl.yaml", "windows", "windows self-managed 1.32", "/labels/team=a /kubelet/config/maxPods=50"},
		{"eksctl.yaml", "helper", "al2 self-managed 1.32", "/labels/team=a /kubelet/config/maxPods=50"},
		{"eksctl.yaml", "managed-al2", "al2 managed 1.32", "/labels/team=a /kubelet/config/maxPods=50"},
		{"eksctl.yaml", "managed-al2023", "al2023 managed 1.32", "/taints/0=d:NoSchedule /kubelet/config/cpuManagerPolicy=static"},
		{"karpenter.yaml", "gpu", "al2023 karpenter 1.33 g5.xlarge", "/labels/team=ml /labels/karpenter.sh~1nodepool=gpu /taints/1=gpu:NoSchedule /kubelet/config/maxPods=58 /localDisks=raid0"},
		{"karpenter.yaml", "beta", "bottlerocket karpenter 1.33", "/kubelet/config/maxPods=20"},
		{"cloudformation.yaml", "Workers", "al2023 self-managed 1.33 m5.large", "/cluster/name=demo /labels/team=payments /labels/size=large"},
		{"cloudformation.yaml", "managed-ng", "bottlerocket managed 1.31", "/labels/team=payments /kubelet/config/maxPods=42"},
		{"cloudformation.json", "", "al2 self-managed 1.32", "/cluster/name=demo /labels/team=b"},
		{"versions.json", "$Default", "al2 self-managed 1.31 m5.large", "/cluster/name=demo"},
		{"attribute.json", "", "al2 self-managed 1.32", "/cluster/name=demo"},
	} {
		t.Run(filepath.Base(c.file)+"/"+c.group, func(t *testing.T) {
			if c.file != realPlan {
				c.file = "testdata/formats/" + c.file
			}
			in := carrierFile(t, c.file)
			in.Group = c.group
			e, err := nodeboot.Explain(in)
			if err != nil {
				t.Fatal(err)
			}
			got := strings.TrimSpace(fmt.Sprint(e.Target.OS, " ", e.Target.Launch, " ", e.Target.Kubernetes, " ", e.Target.InstanceType))
			if got != c.target || e.Joins != "yes" {
				t.Errorf("target %q, want %q; joins: %s %v", got, c.target, e.Joins, e.Findings)
			}
			for want := range strings.FieldsSeq(c.settings) {
				if !slices.ContainsFunc(e.Settings, func(s nodeboot.Setting) bool {
					return s.Path+"="+s.Value == want && s.Fate != nodeboot.Lost && s.Origin.File == c.file
				}) {
					t.Errorf("no setting %s from the file in %v", want, e.Settings)
				}
			}
		})
	}
}

func TestCarrierNames(t *testing.T) {
	for group, want := range map[string]string{
		"":          "pick one with --name: al2023, al2, ",
		"botlerock": "did you mean bottlerocket?",
		"zzz":       "it has al2023, al2, ",
	} {
		in := carrierFile(t, "testdata/formats/eksctl.yaml")
		in.Group = group
		if _, err := nodeboot.Explain(in); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("--name %q: %v, want %q", group, err, want)
		}
	}
}

func TestGroupsOfOneName(t *testing.T) {
	const cluster = "---\n{apiVersion: eksctl.io/v1alpha5, kind: ClusterConfig, metadata: {name: %s}, nodeGroups: [{name: ng}]}\n"
	in := nodeboot.Input{Data: fmt.Appendf(nil, cluster+cluster, "one", "two"), Group: "ng#2"}
	if e, err := nodeboot.Explain(in); err != nil || e.Cluster["name"] != "two" || e.Joins != "yes" {
		t.Errorf("%+v, %v", e, err)
	}
}

// A script with a parameter in it is still no NodeConfig.
func TestScriptWithParametersOnAL2023(t *testing.T) {
	in := carrierFile(t, "testdata/formats/cloudformation-faults.yaml")
	in.Group = "OldScript"
	if e, err := nodeboot.Explain(in); err != nil || e.Joins != "no" {
		t.Errorf("%+v, %v", e, err)
	}
	options := nodeboot.MigrateOptions{To: target.AL2023}
	if _, err := nodeboot.Migrate(in, options); err == nil || !strings.Contains(err.Error(), "give --os al2") {
		t.Errorf("the refusal does not say how to go on: %v", err)
	}
	in.Target = target.Target{OS: target.AL2, Kubernetes: 32}
	if _, err := nodeboot.Migrate(in, options); err != nil {
		t.Error(err)
	}
}

func TestMigrateEksctl(t *testing.T) {
	in := nodeboot.Input{Data: []byte(`{apiVersion: eksctl.io/v1alpha5, kind: ClusterConfig, metadata: {name: demo, version: "1.32"},
nodeGroups: [{name: ng, amiFamily: AmazonLinux2, ami: ami-1, labels: {team: a}, preBootstrapCommands: [echo 'hi'],
  overrideBootstrapCommand: "source /var/lib/cloud/scripts/eksctl/bootstrap.helper.sh\n
    /etc/eks/bootstrap.sh $CLUSTER_NAME --kubelet-extra-args \"--node-labels=$NODE_LABELS\"
    --apiserver-endpoint $API_SERVER_URL --b64-cluster-ca $B64_CLUSTER_CA"}]}`)}
	m, err := nodeboot.Migrate(in, nodeboot.MigrateOptions{To: target.AL2023})
	if err != nil {
		t.Fatal(err)
	}
	var got []nodeboot.Outcome
	for _, s := range m.Statements {
		got = append(got, s.Outcome)
	}
	want := []nodeboot.Outcome{nodeboot.Translated, nodeboot.CarriedOver, nodeboot.Translated, nodeboot.NeedsPerson, nodeboot.Translated}
	if !slices.Equal(got, want) || !strings.Contains(string(m.Spec), "labels:\n  team: a\n") {
		t.Errorf("%+v\n%s", m.Statements, m.Spec)
	}
}

// A spec takes the place of a group's user data, not of the settings beside it.
func TestDiffWithSpec(t *testing.T) {
	class := nodeboot.Input{Data: []byte(`{apiVersion: karpenter.k8s.aws/v1, kind: EC2NodeClass, metadata: {name: a},
spec: {amiFamily: AL2023, instanceStorePolicy: RAID0}}`)}
	spec := nodeboot.Input{Data: []byte("{nodeboot: v1, os: al2023, launch: karpenter, kubernetes: '1.34', labels: {team: a}}")}
	if d, err := nodeboot.Diff(class, spec); err != nil || len(d.User) != 1 || d.User[0].Path != "/labels/team" {
		t.Errorf("%+v, %v", d, err)
	}
}

func TestUserDataThatCannotBeSeen(t *testing.T) {
	hidden := carrierFile(t, realPlan)
	hidden.Group = "spot-1"
	for want, in := range map[string]nodeboot.Input{
		"is not known until it is deployed": hidden,
		"is a saved plan":                   {Name: "plan.out", Data: []byte("PK\x03\x04\x14\x00\x08\x00tfplanUT")},
		"holds no EKS node group":           {Name: "main.tf", Data: []byte("locals {}\n")},
		"has yet to be filled in":           {Name: "a.tpl", Data: []byte("%{ if on ~}\n#!/bin/bash\n%{ endif ~}\n")},
		"--name: aws_autoscaling_group.spot[0], aws_eks_node_group.bottlerocket, aws_eks_node_group.custom, " +
			"aws_launch_template.elsewhere, bare, good, aws_autoscaling_group.spot[1]": carrierFile(t, realPlan),
	} {
		_, explained := nodeboot.Explain(in)
		_, compared := nodeboot.Diff(in, in)
		for _, err := range []error{explained, compared} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%v, want %q", err, want)
			}
		}
	}
}

func TestEC2Answers(t *testing.T) {
	encode := func(s string) string { return `"` + base64.StdEncoding.EncodeToString([]byte(s)) + `"` }
	joins, plain := encode("#!/bin/bash\n/etc/eks/bootstrap.sh demo\n"), encode("#!/bin/bash\necho hello\n")
	version := func(number int, userData string) string {
		return fmt.Sprintf(`{"LaunchTemplateId": "lt-1", "VersionNumber": %d, "LaunchTemplateData": {"UserData": %s}}`, number, userData)
	}
	versions := "[" + version(9, plain) + "," + version(10, joins) + "]"
	for _, c := range []struct{ data, group, want string }{
		{joins, "", "self-managed yes"},
		{versions, "$Latest", "self-managed yes"},
		{versions, "9", "managed no"}, // Only Karpenter takes a bare script, and it uses no template of a user's.
	} {
		e, err := nodeboot.Explain(nodeboot.Input{Data: []byte(c.data), Group: c.group})
		if err != nil || fmt.Sprint(e.Target.Launch, " ", e.Joins) != c.want {
			t.Errorf("%s of %s: %+v, %v", c.group, c.data, e, err)
		}
	}
}

func TestRealPlan(t *testing.T) {
	in := carrierFile(t, realPlan)
	faults, report := carrierFaults(t, in)
	want := []string{
		"1 nodeconfig-missing aws_eks_node_group.custom",
		"1 bottlerocket-no-cluster aws_autoscaling_group.spot[0]",
		`1 managed-needs-mime module.pool["bare"].aws_eks_node_group.this[0]`,
	}
	if diff := cmp.Diff(want, faults); diff != "" || report.Groups != 7 {
		t.Errorf("%d groups (-want +got):\n%s", report.Groups, diff)
	}
	in.Group = "custom"
	if _, report = carrierFaults(t, in); !slices.ContainsFunc(report.Findings, func(f diag.Finding) bool { return strings.Contains(f.Fix, "--bootstrap ami") }) {
		t.Errorf("no fix names --bootstrap ami: %v", report.Findings)
	}
	in.Target.Bootstrap = target.ByAMI
	if faults, _ = carrierFaults(t, in); faults != nil {
		t.Errorf("with --bootstrap ami: %v", faults)
	}
}

func TestNotCarriers(t *testing.T) {
	web := `{"InstanceId": "i-1", "UserData": {"Value": "` + base64.StdEncoding.EncodeToString([]byte("#!/bin/bash\nyum install -y httpd\n")) + `"}}`
	for name, c := range map[string]struct {
		data   string
		groups int
		faults []string
	}{
		"web server":      {web, 0, nil},
		"empty state":     {`{"format_version":"1.0","terraform_version":"1.9.0"}`, 0, nil},
		"script":          {"#!/bin/bash\ncat > c.yaml <<EOF\napiVersion: eksctl.io/v1alpha5\nkind: ClusterConfig\nEOF\n/etc/eks/bootstrap.sh demo\n", 1, nil},
		"Helm template":   {"{{- if .Values.on }}\napiVersion: karpenter.k8s.aws/v1\nkind: EC2NodeClass\n{{- end }}\n", 1, nil},
		"broken YAML":     {"apiVersion: eksctl.io/v1alpha5\nkind: ClusterConfig\nnodeGroups:\n\t- name: a\n", 1, []string{"4 carrier-syntax"}},
		"plan, cut short": {"{\"terraform_version\": \"1.9.0\",\n\"resource_changes\": [{", 1, []string{"2 carrier-syntax"}},
	} {
		if faults, report := carrierFaults(t, nodeboot.Input{Data: []byte(c.data)}); !slices.Equal(faults, c.faults) || report.Groups != c.groups {
			t.Errorf("%s: %d groups, %v", name, report.Groups, report.Findings)
		}
	}
	prose := nodeboot.Input{Data: []byte("To do: move the EC2NodeClass: karpenter.sh says\n\tto use kind: EC2NodeClass\n")}
	if report, err := nodeboot.Check(prose, nodeboot.CheckOptions{SkipForeign: true}); err != nil || report.Groups != 0 {
		t.Errorf("prose: %v, %v", report, err)
	}
	if faults, _ := carrierFaults(t, nodeboot.Input{Data: []byte(web), Target: target.Target{OS: target.AL2023}}); len(faults) != 1 {
		t.Errorf("a machine that is said to be a node: %v", faults)
	}
}

// The faults below were each confirmed in the file and in upstream's source.
func TestPeerCarriers(t *testing.T) {
	want := map[string][]string{
		"05-advanced-nodegroups.yaml": {"17 deploy-refused ng1-public", "38 command-fails ng2-private-a"},
		"al2-kubelet-log-query.yaml":  {"65 al2-leftover al2", "69 command-fails al2"},
		"custom-family.yaml":          {"52 karpenter-unregistered-taint custom-family", "63 bootstrap-ignores custom-family"},
	}
	eksctl, _ := filepath.Glob("../../../shared/peers/eksctl/*.yaml")
	karpenter, _ := filepath.Glob("../../../shared/peers/karpenter/*.yaml")
	if len(eksctl) == 0 {
		t.Skip("../../../shared is absent")
	}
	for _, name := range append(eksctl, karpenter...) {
		faults, report := carrierFaults(t, carrierFile(t, name))
		if diff := cmp.Diff(want[filepath.Base(name)], faults); diff != "" || report.Groups == 0 {
			t.Errorf("%s has %d groups (-want +got):\n%s", name, report.Groups, diff)
		}
	}
}

func TestLargePlan(t *testing.T) {
	faults, report := carrierFaults(t, nodeboot.Input{Data: plantest.Plan(40, 1<<20)})
	if report.Groups != 40 || len(faults) != 40/plantest.FaultEvery {
		t.Errorf("%d groups, %v", report.Groups, faults)
	}
}

func BenchmarkPlan(b *testing.B) {
	for _, megabytes := range []int{5, 50} {
		b.Run(fmt.Sprint(megabytes, "MB"), func(b *testing.B) {
			in := nodeboot.Input{Data: plantest.Plan(8*megabytes, megabytes<<20)}
			b.SetBytes(int64(len(in.Data)))
			b.ReportAllocs()
			for b.Loop() {
				if report, err := nodeboot.Check(in, nodeboot.CheckOptions{}); err != nil || report.Groups != 8*megabytes {
					b.Fatal(report, err)
				}
			}
		})
	}
}

func FuzzCarrier(f *testing.F) {
	for _, name := range carrierSamples(f) {
		f.Add(carrierFile(f, name).Data)
	}
	f.Add(plantest.Plan(1, 0))
	f.Add([]byte("Conditions: {A: !Equals [!If [A, 1, 2], 1], B: !Condition B}\nResources:\n  L: {Condition: B, Type: AWS::EC2::LaunchTemplate, Properties: !If [A, !Sub [], !Join 3]}"))
	f.Fuzz(func(t *testing.T, data []byte) {
		report, err := nodeboot.Check(nodeboot.Input{Data: data}, nodeboot.CheckOptions{})
		if err != nil {
			t.Fatal(err)
		}
		for _, f := range report.Findings {
			if f.Fix == "" || f.Line < 1 {
				t.Errorf("a finding lacks its fix or its place: %+v", f)
			}
		}
	})
}
