//go:build e2e

// Package rig boots real EKS worker nodes from user data, without AWS.
//
// nodeadm, cloud-init, systemd, containerd, runc, kubelet, the aws CLI, the registry, kube-apiserver and etcd
// are real; the metadata service and the AWS APIs are mocks. Each machine has namespaces of its own, with no
// route out of them. e2e/README.md shows how to write a test.
package rig

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

const (
	// waitLimit bounds every wait. A healthy boot takes seconds; this allows for a machine under heavy load.
	waitLimit = 4 * time.Minute
	// pollInterval is the pause between two looks at something that is being waited for.
	pollInterval = 300 * time.Millisecond
)

// TB is the part of testing.TB that the rig uses, so that a command can boot a machine too.
type TB interface {
	Helper()
	Cleanup(func())
	Failed() bool
	Logf(format string, args ...any)
	Skipf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// Main runs a package's tests, and then removes all that the rig made. Call it from TestMain.
func Main(m *testing.M) {
	code := m.Run()
	Close()
	os.Exit(code)
}

// Tool returns the path of a program that e2e/tools.txt names. It needs no root.
func Tool(t TB, name string) string {
	t.Helper()
	all, err := dependencies()
	check(t, err)
	in, ok := all[name]
	if !ok {
		t.Fatalf("rig: e2e/tools.txt has no tool named %q", name)
	}
	if _, err := os.Stat(filepath.Join(in.directory, ".done")); err != nil {
		unavailable(t, name+" is not installed; run e2e/setup.sh")
	}
	return filepath.Join(in.directory, in.program)
}

// NeedsHost skips a test that runs outside a machine, unless it has root and the host has these programs.
func NeedsHost(t TB, programs ...string) {
	t.Helper()
	if os.Geteuid() != 0 {
		unavailable(t, "this test needs root")
	}
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			unavailable(t, program+" is not installed; run e2e/setup.sh")
		}
	}
}

// A dependency is something that setup.sh installs.
type dependency struct{ directory, program string }

// dependencies asks setup.sh, since only it knows how recipes map to directories.
var dependencies = sync.OnceValues(func() (map[string]dependency, error) {
	// The source's own path is no help here, since -trimpath removes it.
	module, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return nil, fmt.Errorf("go env GOMOD: %w", err)
	}
	root := filepath.Dir(strings.TrimSpace(string(module)))
	out, err := exec.Command(filepath.Join(root, "e2e", "setup.sh"), "--list").CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("e2e/setup.sh --list: %w: %s", err, out)
	}
	all := map[string]dependency{}
	for line := range strings.Lines(string(out)) {
		if f := strings.Split(strings.TrimSpace(line), "\t"); len(f) == 3 {
			all[f[0]] = dependency{directory: f[1], program: f[2]}
		}
	}
	return all, nil
})

// unavailable skips the test, or fails it where a skipped boot must not pass for a good one.
func unavailable(t TB, why string) {
	t.Helper()
	if os.Getenv("NODEBOOT_E2E_REQUIRED") == "1" {
		t.Fatalf("rig: %s (and NODEBOOT_E2E_REQUIRED is set)", why)
	}
	t.Skipf("rig: %s", why)
}

func check(t TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("rig: %v", err)
	}
}

var errTimeout = errors.New("still waiting after " + waitLimit.String())

// poll calls done until it returns true or an error.
func poll(done func() (bool, error)) error {
	for start := time.Now(); time.Since(start) < waitLimit; time.Sleep(pollInterval) {
		if ok, err := done(); ok || err != nil {
			return err
		}
	}
	return errTimeout
}

func lastLines(text string, n int) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "\n")
}
