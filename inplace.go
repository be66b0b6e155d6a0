package nodeboot

import (
	"context"
	"io/fs"

	"github.com/nodeboot/nodeboot/internal/inplace"
	"github.com/nodeboot/nodeboot/internal/load"
	"github.com/nodeboot/nodeboot/internal/secret"
	"github.com/nodeboot/nodeboot/internal/text"
)

// InPlace is the result of MigrateFS.
type InPlace struct {
	// Groups are those that were on AL2.
	Groups []MovedGroup `json:"groups"`
	// Others counts the groups on another OS, and Unread those whose OS could not be told.
	Others int `json:"others"`
	Unread int `json:"unread"`
	// Untyped counts those of the others that name no AMI type, and are on AL2 if they were made before Kubernetes 1.30.
	Untyped int `json:"untyped"`
	// HalfMoved names those of the others that are on AL2023 and fail, because their user data is still AL2's.
	HalfMoved []string `json:"halfMoved,omitempty"`
	// Files are for the caller to write. They are the user's own bytes, so nothing in them is masked.
	Files []FixedFile `json:"-"`
}

// MovedGroup is what became of one node group.
type MovedGroup struct {
	Name   string `json:"name"`
	Origin Origin `json:"origin"`
	// Migration has no Spec. It is nil for a group that is left as it was, and Reason then says why.
	Migration *Migration `json:"migration,omitempty"`
	Reason    string     `json:"reason,omitempty"`
}

// MigrateFS moves the AL2 groups of a file or a directory to AL2023 by editing the files that define them, and proves
// each move by booting again. It writes nothing. Of the options it reads Repository, Target and Group.
func MigrateFS(ctx context.Context, fsys fs.FS, path string, options FSOptions) (*InPlace, error) {
	if err := load.ValidateTarget(options.Target); err != nil {
		return nil, err
	}
	result, err := inplace.Migrate(ctx, path, options.options(fsys, options.Target, options.Group))
	if err != nil {
		return nil, public(err)
	}
	all := &InPlace{
		Groups: each(result.Moves, moved), Others: result.Others, Unread: result.Unread, Untyped: result.Untyped,
		HalfMoved: result.HalfMoved,
	}
	secret.Hide(&all.HalfMoved)
	for _, change := range result.Changes {
		all.Files = append(all.Files, FixedFile(change))
	}
	return all, nil
}

func moved(m *inplace.Move) MovedGroup {
	b := m.Before
	g := MovedGroup{Name: b.Label(), Origin: originOf(b.At)}
	if m.After == nil {
		g.Reason = text.Reveal(m.Reason.Error())
	} else {
		g.Migration = migration(b, m.Entries, m.Advice(), difference(b, m.After.Node, m.Changes()))
	}
	secret.Hide(&g, b.Findings.Secrets)
	return g
}
