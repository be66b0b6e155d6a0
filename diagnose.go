package nodeboot

import (
	"context"
	"io/fs"

	"github.com/nodeboot/nodeboot/internal/diagnose"
	"github.com/nodeboot/nodeboot/internal/load"
)

// Diagnosis says why a node did not join. It has a Cause only if its Verdict is "failed"; the others are "healthy"
// and "undecided". docs/diagnose.md describes its fields.
type Diagnosis = diagnose.Result

// Diagnose reads the logs, bundles and directories of one node, at some slash-separated paths. With userData, which
// may be nil, it also names the line that caused the failure. Of several node groups it takes one that fails alike.
func Diagnose(ctx context.Context, fsys fs.FS, paths []string, userData *Input) (*Diagnosis, error) {
	var source *load.Input
	if userData != nil {
		source = new(userData.internal())
	}
	c, err := diagnose.Open(ctx, fsys, paths, source)
	if err != nil {
		return nil, public(err)
	}
	return c.Result(), nil
}
