package promise_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/nodeboot/nodeboot"
)

// The examples leave most pairs of fields out, and a correction has to stop at the specs that it concerns.
func TestRenderedMatrix(t *testing.T) {
	matrix, err := txtar.ParseFile("testdata/matrix.txtar")
	if err != nil {
		t.Fatal(err)
	}
	authority, err := os.ReadFile(examples + "/files/corp-root.pem")
	if err != nil {
		t.Fatal(err)
	}
	cluster := fmt.Sprintf("name: demo, endpoint: 'https://demo.example', serviceCIDR: 10.100.0.0/16, certificateAuthority: %q",
		authority)
	var lines []string
	for base := range strings.Lines(strings.ReplaceAll(string(matrix.Files[0].Data), "@CLUSTER@", cluster)) {
		for fields := range strings.Lines(string(matrix.Files[1].Data)) {
			baseName, base, _ := strings.Cut(base, ": ")
			name, fields, _ := strings.Cut(fields, ": ")
			spec := "{nodeboot: v1, " + strings.TrimSpace(base) + ", " + strings.TrimSpace(fields) + "}"
			lines = append(lines, baseName+" "+name+": "+renderedSum(t, spec))
		}
	}
	keeps(t, "matrix.txt", lines)
	if t.Failed() {
		t.Logf("today:\n%s", strings.Join(lines, "\n"))
	}
}

func renderedSum(t *testing.T, spec string) string {
	t.Helper()
	in := nodeboot.Input{Name: "node.yaml", Data: []byte(spec), FS: os.DirFS(examples)}
	rendered, err := nodeboot.Render(in, nodeboot.RenderOptions{})
	if _, refused := errors.AsType[*nodeboot.RefusedError](err); refused {
		return "refused"
	} else if err != nil {
		t.Fatalf("%s: %v", spec, err)
	}
	return fmt.Sprintf("%.8x", sha256.Sum256(rendered.UserData))
}

// User data that a release rendered stays in launch templates after its spec renders other bytes.
func TestSupersededBytesAreRecognised(t *testing.T) {
	for name, c := range map[string]struct{ flags, hook string }{
		"security-agent.txt": {"--os al2023 --launch managed --kubernetes 1.34", "security-agent"},
		"ubuntu.txt":         {"--os ubuntu --launch self-managed --kubernetes 1.34", "audit"},
	} {
		args := "superseded/" + name + " " + c.flags
		if got := run(t, "explain "+args); !strings.Contains(string(got.stdout), "beforeKubelet hook = "+c.hook) {
			t.Errorf("explain %s does not give the spec's hook:\n%s", args, got.stdout)
		}
		got := run(t, "check --strict --format github "+args)
		if got.exit != 0 || !strings.Contains(string(got.stdout), "rendered-outdated") {
			t.Errorf("check %s: want only the note rendered-outdated, got %s%s", args, got, got.stdout)
		}
	}
}
