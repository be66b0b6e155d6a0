package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/nodeboot/nodeboot/internal/carrier"
	"github.com/nodeboot/nodeboot/internal/carrier/terraform"
	"github.com/nodeboot/nodeboot/internal/edit"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/target"
)

// ErrNoPlan is wrapped by the error for a file that is read with Before, and is no plan.
var ErrNoPlan = errors.New("is no plan, as show -json prints one")

// readBefore gives the groups that some plans start from.
func (l *loader) readBefore(paths []string) (*Tree, error) {
	for _, name := range paths {
		name = path.Clean(name)
		if info, err := fs.Stat(l.FS, name); err == nil && info.IsDir() {
			return nil, fmt.Errorf("%s %w", name, ErrNoPlan)
		}
		content, err := l.read(name, MaxFile)
		if err != nil {
			return nil, err
		}
		file := text.File(name, text.DecodeBOM(content))
		plan := terraform.ReadBefore(file)
		if plan == nil {
			return nil, fmt.Errorf("%s %w", name, ErrNoPlan)
		}
		l.addDroppedInputs(plan, file.OriginAt(0))
		l.add(l.carried(plan, true))
	}
	return l.finish(paths), nil
}

// Upgraded reads some paths again as their author would have them after an upgrade: with the new version in each place
// where Tree has found an older one, so that all that is computed from it follows.
func (t *Tree) Upgraded(ctx context.Context, paths []string, options Options, version target.Version) (*Tree, error) {
	var edits []edit.Edit
	for _, written := range t.written {
		old := carrier.Version(written.String())
		at := strings.Index(written.String(), old.String())
		// A version that is put together from parts cannot be edited. The target has the new one all the same.
		if e, err := edit.Replace(written.Slice(at, at+len(old.String())), version.String()); err == nil && old < version {
			edits = append(edits, e)
		}
	}
	files, err := edit.Files{Base: options.FS}.With(edits...)
	if err != nil {
		return nil, err
	}
	options.FS, options.Target.Kubernetes = files.FS(), version
	return Paths(ctx, paths, options)
}

// Align boots two groups again so that they can be compared. What was only assumed of one is better taken from the
// other, or the guess would show as changes.
func Align(a, b *Booted) (*Booted, *Booted) {
	a = a.withTargetOf(b)
	return a, b.withTargetOf(a)
}

// Alone gives the group with one of its readings, and no other.
func (g Group) Alone(reading *carrier.Group) Group {
	alone := *reading
	alone.Variants, alone.Branches, g.Carried = nil, nil, &alone
	return g
}

// Under boots the group under one of its readings alone.
func (b *Booted) Under(reading *carrier.Group) *Booted {
	if reading == b.Carried && len(reading.Readings()) == 1 {
		return b
	}
	return b.Alone(reading).Boot()
}

// ClusterVersion is the version of the cluster that the group is, or probably is, in. It is 0 if no file shows one.
func (b *Booted) ClusterVersion() target.Version {
	if b.Carried == nil {
		return b.likely
	}
	return cmp.Or(b.Carried.ClusterVersion, b.Carried.NearbyVersion, b.likely)
}
