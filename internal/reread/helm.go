package reread

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"sync"

	"github.com/nodeboot/nodeboot/internal/carrier/helm"
)

// remembering spares Helm the charts that an edit has left as they were.
func remembering(render helm.Renderer) helm.Renderer {
	if render == nil {
		return nil
	}
	var known sync.Map
	return func(ctx context.Context, chart fs.FS, values [][]byte) ([]byte, error) {
		digest := sha256.New()
		fmt.Fprintf(digest, "%q", values)
		err := fs.WalkDir(chart, ".", func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				var data []byte
				data, err = fs.ReadFile(chart, name)
				fmt.Fprintf(digest, "%q %d %s", name, len(data), data)
			}
			return err
		})
		if err != nil {
			return render(ctx, chart, values)
		}
		first := sync.OnceValues(func() ([]byte, error) { return render(ctx, chart, values) })
		once, _ := known.LoadOrStore(string(digest.Sum(nil)), first)
		return once.(func() ([]byte, error))()
	}
}
