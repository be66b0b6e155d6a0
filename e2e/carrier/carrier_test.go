//go:build e2e

// Package carrier_test reads what real OpenTofu and the real AWS provider write, and gives what nodeboot writes to
// real cfn-lint and the aws CLI. Each program runs in a network namespace that has only loopback.
package carrier_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/nodeboot/nodeboot"
	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/e2e/rig"
)

var update = flag.Bool("update", false, "rewrite the plan that the unit tests read")

const testdata = "../../internal/carrier/terraform/testdata"

// isolated runs a script as the first process of its own namespaces, so that all it starts ends with it.
func isolated(t *testing.T, dir, script string, env ...string) {
	t.Helper()
	rig.NeedsHost(t, "ip")
	cmd := exec.CommandContext(t.Context(), "/bin/bash", "-euc", "ip link set lo up\n"+script)
	cmd.Dir = dir
	cmd.Env = slices.Concat(env, []string{
		"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "HOME=" + dir, "AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test",
		"AWS_EC2_METADATA_DISABLED=true", "AWS_ENDPOINT_URL=http://127.0.0.1:5000", "AWS_DEFAULT_REGION=us-west-2",
	})
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWPID, Pdeathsig: syscall.SIGKILL}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

const startMoto = `"$MOTO" -H 127.0.0.1 -p 5000 > moto.log 2>&1 &
until (: < /dev/tcp/127.0.0.1/5000) 2> /dev/null; do kill -0 $!; sleep 0.5; done
`

func read(t *testing.T, name string) nodeboot.Input {
	t.Helper()
	data, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return nodeboot.Input{Name: strings.TrimPrefix(name, "../../"), Data: data, FS: os.DirFS("../..")}
}

func write(t *testing.T, name string, data []byte) {
	t.Helper()
	if err := os.WriteFile(name, data, 0o644); err != nil {
		t.Fatal(err)
	}
}

func TestOpenTofu(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(testdata+"/fleet")); err != nil {
		t.Fatal(err)
	}
	isolated(t, dir, startMoto+`
"$TOFU" init -no-color -plugin-dir "$PLUGINS" > /dev/null
"$TOFU" plan -no-color -out plan > /dev/null
"$TOFU" show -json plan > plan.json
"$TOFU" apply -no-color plan
"$TOFU" show -json > state.json
"$TOFU" plan -no-color -destroy -refresh=false -out plan > /dev/null
"$TOFU" show -json plan > destroy.json`,
		"TOFU="+rig.Tool(t, "opentofu"), "PLUGINS="+rig.Tool(t, "terraform-provider-aws"), "MOTO="+rig.Tool(t, "moto"))
	if *update {
		write(t, testdata+"/plan.json", read(t, dir+"/plan.json").Data)
	}
	faults := []string{
		"bottlerocket-no-cluster aws_autoscaling_group.spot[0]",
		`managed-needs-mime module.pool["bare"].aws_eks_node_group.this[0]`,
		"nodeconfig-missing aws_eks_node_group.custom",
	}
	for name, want := range map[string][]string{"plan.json": faults, "state.json": faults, "terraform.tfstate": faults, "destroy.json": nil} {
		report, err := nodeboot.Check(read(t, filepath.Join(dir, name)), nodeboot.CheckOptions{})
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, f := range report.Findings {
			if f.Severity == diag.Error {
				got = append(got, f.Rule+" "+f.Group)
			}
		}
		slices.Sort(got)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s%v", name, diff, report.Findings)
		}
	}
}

func TestLaunchTemplateThroughTheCLI(t *testing.T) {
	dir, spec := t.TempDir(), read(t, "../../examples/al2023-managed.yaml")
	rendered, err := nodeboot.Render(spec, nodeboot.RenderOptions{As: nodeboot.LaunchTemplate})
	if err != nil {
		t.Fatal(err)
	}
	write(t, dir+"/input.json", rendered.Fragment)
	isolated(t, dir, startMoto+`
"$AWS" ec2 create-launch-template --launch-template-name workers --launch-template-data '{"EbsOptimized": true}'
"$AWS" ec2 create-launch-template-version --launch-template-name workers --source-version 1 --cli-input-json file://input.json
"$AWS" ec2 describe-launch-template-versions --launch-template-name workers --output json > versions.json`,
		"AWS="+rig.Tool(t, "aws"), "MOTO="+rig.Tool(t, "moto"))
	want, err := nodeboot.Explain(spec)
	got, otherErr := nodeboot.Explain(read(t, dir+"/versions.json"))
	if err := errors.Join(err, otherErr); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]any{want.Target, want.Kubelet}, []any{got.Target, got.Kubelet}); diff != "" {
		t.Errorf("(-spec +EC2):\n%s", diff)
	}
}

func TestCfnLint(t *testing.T) {
	dir := t.TempDir()
	write(t, dir+"/example.yaml", read(t, "../../examples/cloudformation/node-group.yaml").Data)
	names, _ := filepath.Glob("../../examples/*.yaml")
	written := 0
	for _, name := range append(names, "../../examples/cloudformation/node.yaml") {
		// Not every spec can be written in every way.
		for i, options := range []nodeboot.RenderOptions{{}, {Gzip: true}, {ClusterParameter: true}} {
			options.As = nodeboot.CloudFormation
			if rendered, err := nodeboot.Render(read(t, name), options); err == nil {
				write(t, fmt.Sprintf("%s/%d-%s", dir, i, filepath.Base(name)), rendered.Fragment)
				written++
			}
		}
	}
	if written < len(names) {
		t.Errorf("only %d templates were written for %d examples", written, len(names))
	}
	write(t, dir+"/bad.template", []byte("Resources: {T: {Type: 'AWS::EC2::LaunchTemplate', Properties: {LaunchTemplateData: {UserDatum: x}}}}"))
	isolated(t, dir, `"$LINT" ./*.yaml; if "$LINT" bad.template; then exit 1; fi`, "LINT="+rig.Tool(t, "cfn-lint"))
}
