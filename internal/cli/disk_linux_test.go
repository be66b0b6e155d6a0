package cli_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Opening a pipe waits for its writer.
func TestModuleThatIsAPipe(t *testing.T) {
	dir := t.TempDir()
	if err := errors.Join(
		os.WriteFile(filepath.Join(dir, "main.tf"), []byte(`module "nodes" { source = "./eks" }`), 0o600),
		syscall.Mkfifo(filepath.Join(dir, "eks"), 0o600),
	); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	output, err := exec.CommandContext(ctx, "nodeboot", "check", dir).CombinedOutput()
	if err != nil || !strings.Contains(string(output), "holds no module that can be read") {
		t.Errorf("%v: %s", err, output)
	}
}
