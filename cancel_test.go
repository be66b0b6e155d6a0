package nodeboot_test

import (
	"context"
	"errors"
	"io/fs"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/nodeboot/nodeboot"
)

// cancelled is a context that ends once it has been asked some number of times.
type cancelled struct {
	context.Context
	left *atomic.Int64
}

func (c cancelled) Err() error {
	if c.left.Add(-1) < 0 {
		return context.Canceled
	}
	return nil
}

func TestCancelledAtAnyPoint(t *testing.T) {
	var files fs.FS = fstest.MapFS{"class.yaml": {Data: []byte(`apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: default}
spec:
  amiSelectorTerms: [{alias: al2@latest}]
  userData: |
    yum install -y git
`)}}
	here := []string{"."}
	for name, run := range map[string]func(context.Context) error{
		"fix": func(ctx context.Context) error {
			_, err := nodeboot.FixFS(ctx, files, here, nodeboot.FSOptions{})
			return err
		},
		"migrate": func(ctx context.Context) error {
			_, err := nodeboot.MigrateFS(ctx, files, ".", nodeboot.FSOptions{})
			return err
		},
		"upgrade": func(ctx context.Context) error {
			side := nodeboot.Revision{FS: files, Paths: here}
			_, err := nodeboot.DiffFS(ctx, side, side, nodeboot.ReviewOptions{AMIRelease: "v20250101"})
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			for asked := int64(0); ; asked++ {
				ctx := cancelled{t.Context(), new(atomic.Int64)}
				ctx.left.Store(asked)
				err := run(ctx)
				if ctx.left.Load() >= 0 {
					return
				}
				if !errors.Is(err, context.Canceled) {
					t.Fatalf("cancelled at check %d: got %v", asked, err)
				}
			}
		})
	}
}
