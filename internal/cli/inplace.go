package cli

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/nodeboot/nodeboot"
	"github.com/nodeboot/nodeboot/internal/edit"
)

// migrateInPlace moves groups in their own files, or prints that as a patch.
func (a *app) migrateInPlace(ctx context.Context, path string, flags *reading, asPatch bool) error {
	base, err := newDisk(flags.roots, path, flags.config)
	if err != nil {
		return err
	}
	options := nodeboot.FSOptions{Repository: flags.repository(base), Target: flags.target, Group: flags.group}
	result, err := nodeboot.MigrateFS(ctx, base, filepath.ToSlash(path), options)
	if err != nil {
		return err
	}
	changes := changesOf(result.Files)
	if asPatch {
		_, err = a.stdout.Write(base.patch(changes))
	} else {
		err = base.save(changes)
	}
	if err := cmp.Or(err, a.stdout.flush()); err != nil {
		return err
	}
	moved := a.stderr.moves(result.Groups)
	a.stderr.inPlaceSummary(result, moved, changes, asPatch)
	if moved < len(result.Groups) || len(result.HalfMoved) > 0 {
		return errFound
	}
	return nil
}

// moves prints the account of each group that is moved, then the reason of each that is not, and counts the former.
func (p *printer) moves(groups []nodeboot.MovedGroup) (moved int) {
	for _, g := range groups {
		if m := g.Migration; m != nil {
			moved++
			p.accounts(m, fmt.Sprintf("%s (%s)", g.Name, g.Origin.File))
			p.migrated(m, "before", "after")
			p.printf("\n")
		}
	}
	for _, g := range groups {
		if g.Migration == nil {
			p.remarkAt(fmt.Sprintf("%s:%d", g.Origin.File, g.Origin.Line), yellow, "left on AL2", g.Name)
			p.paragraph("  ", "  ", g.Reason)
			p.printf("\n")
		}
	}
	return moved
}

func (p *printer) inPlaceSummary(result *nodeboot.InPlace, moved int, changes []edit.Change, asPatch bool) {
	var names []string
	for _, c := range changes {
		names = append(names, c.Name)
	}
	counted := fmt.Sprintf("%d of %s on AL2", moved, plural(len(result.Groups), "node group"))
	switch {
	case len(result.Groups) == 0:
		p.paragraph("", "", "No node group is on AL2; nothing was changed.")
	case moved == 0:
		p.paragraph("", "", "Moved "+counted+"; nothing was changed.")
	case asPatch:
		p.paragraph("", "", "The patch moves "+counted+" to AL2023; nothing was changed.")
	default:
		p.paragraph("", "", "Moved "+counted+" to AL2023, in "+strings.Join(names, ", ")+".")
	}
	if moved > 0 {
		p.paragraph("", "", "Their nodes will be replaced when this is deployed. Try one group first.")
	}
	for _, name := range result.HalfMoved {
		p.paragraph("", "", "The image of "+name+" is AL2023 already, and its user data is still AL2's, so it does not boot. "+
			"Put the AL2 image back and run this again, or leave out --in-place to get a spec.")
	}
	if result.Untyped > 0 {
		p.paragraph("", "", "For lack of an AMI type, AL2023 is assumed for "+plural(result.Untyped, "node group")+
			". One that was made before Kubernetes 1.30 is still on AL2: write down the type that it has, such as AL2_x86_64, "+
			"and run this again.")
	}
	if result.Unread > 0 {
		p.paragraph("", "", fmt.Sprintf("The OS of %s is not known; nodeboot check says why.", plural(result.Unread, "node group")))
	}
}
