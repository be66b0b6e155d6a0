// Package helmexec runs the user's own helm, offline and apart from the user's configuration.
package helmexec

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nodeboot/nodeboot/internal/carrier/helm"
)

// Limits on one run. docs/reference/helm.md states them.
const (
	timeLimit = 20 * time.Second
	maxOutput = 16 << 20
)

// Renderer runs the helm on PATH. It gives nil if there is none.
func Renderer() helm.Renderer {
	program, err := exec.LookPath("helm")
	if err != nil {
		return nil
	}
	return func(ctx context.Context, chart fs.FS, values [][]byte) ([]byte, error) {
		dir, err := os.MkdirTemp("", "nodeboot-helm-")
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(dir)
		args, err := prepare(dir, chart, values)
		if err != nil {
			return nil, err
		}
		return run(ctx, program, dir, args)
	}
}

// prepare writes the input to dir, and gives helm's arguments.
func prepare(dir string, chart fs.FS, values [][]byte) ([]string, error) {
	args := []string{"template", "release-name", filepath.Join(dir, "chart")}
	if err := os.CopyFS(args[2], chart); err != nil {
		return nil, err
	}
	for i, doc := range values {
		name := filepath.Join(dir, fmt.Sprintf("values-%d.yaml", i))
		if err := os.WriteFile(name, doc, 0o600); err != nil {
			return nil, err
		}
		args = append(args, "--values", name)
	}
	// Templates may ask whether the cluster has Karpenter.
	for _, version := range []string{"v1", "v1beta1"} {
		for _, api := range []string{"karpenter.k8s.aws/" + version + "/EC2NodeClass", "karpenter.sh/" + version + "/NodePool"} {
			args = append(args, "--api-versions", path.Dir(api), "--api-versions", api)
		}
	}
	return args, nil
}

func run(ctx context.Context, program, dir string, args []string) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeLimit, fmt.Errorf("it takes more than %v", timeLimit))
	defer cancel()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	stdout, stderr := &bounded{stop: stop}, &bounded{stop: stop}
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = environment(dir), stdout, stderr, time.Second
	err := cmd.Run()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if _, message, found := strings.Cut(stderr.data.String(), "Error: "); err != nil && found {
		return nil, errors.New(strings.ReplaceAll(strings.TrimSpace(message), dir+string(filepath.Separator), ""))
	}
	return stdout.data.Bytes(), err
}

// environment leaves helm no cluster, repository or plugin. The rest stays, since a version manager's shim needs it.
func environment(dir string) []string {
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "HELM_") || strings.HasPrefix(variable, "KUBE")
	})
	for _, name := range []string{"KUBECONFIG", "HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME", "HELM_PLUGINS"} {
		env = append(env, name+"="+filepath.Join(dir, name))
	}
	return append(env, "HELM_NO_PLUGINS=1")
}

// bounded collects output, and stops the run once there is too much.
type bounded struct {
	data bytes.Buffer
	stop context.CancelCauseFunc
}

func (b *bounded) Write(p []byte) (int, error) {
	if b.data.Len()+len(p) > maxOutput {
		err := fmt.Errorf("it prints more than %d MiB", maxOutput>>20)
		b.stop(err)
		return 0, err
	}
	return b.data.Write(p)
}
