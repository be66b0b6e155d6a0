package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/nodeboot/nodeboot"
	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/fix"
)

// refuseFix gives the error for flags and paths that do not go with --fix or --diff.
func (f checkFlags) refuseFix(paths []string) error {
	switch {
	case !f.fix && !f.diff:
		return nil
	case f.cluster != "" || slices.Contains(paths, "-"):
		return errors.New("--fix and --diff edit files, and so take neither standard input nor --cluster")
	case f.diff && *f.format != "text":
		return errors.New("--diff prints a patch, and takes no --format; --format sarif has the edits too")
	}
	return nil
}

// fix makes the fixes, or prints them as a patch.
func (a *app) fix(ctx context.Context, base *disk, paths []string, options nodeboot.FSOptions, flags checkFlags) error {
	repair, trouble := nodeboot.FixFS(ctx, base, paths, options)
	if repair == nil {
		return trouble
	}
	changes := changesOf(repair.Files)
	count := plural(len(repair.Fixed), "finding") + " in " + plural(len(changes), "file")
	if len(changes) == 0 {
		count = "no finding"
	}
	if flags.diff {
		_, err := a.stdout.Write(base.patch(changes))
		trouble = errors.Join(trouble, err, a.stdout.flush())
		a.stderr.repair(repair, "would fix")
		for _, n := range repair.NotFixed {
			a.stderr.labelledFinding(yellow, "would not fix", n.Finding)
			a.stderr.paragraph("  ", "  ", n.Why)
		}
		a.stderr.printf("%s would be fixed; nothing was changed\n", count)
		if diag.Has(repair.Findings, diag.Error) || diag.Has(repair.Findings, diag.Warning) {
			a.stderr.tally(repair.Findings, " would be left; check without --diff prints all")
		}
		// The files have all their faults still.
		repair.Findings = append(repair.Findings, repair.Fixed...)
		return flags.outcome(repair.Report, trouble)
	}
	if err := base.save(changes); err != nil {
		return errors.Join(trouble, err)
	}
	if *flags.format == "json" {
		return flags.outcome(repair.Report, errors.Join(trouble, a.stdout.json(repair)))
	}
	for i, f := range repair.Findings {
		if at := slices.IndexFunc(repair.NotFixed, func(n nodeboot.NotFixed) bool { return fix.SamePlace(f, n.Finding) }); at >= 0 {
			repair.Findings[i].Fix += " (not fixed for you: " + repair.NotFixed[at].Why + ")"
		}
	}
	account := a.stderr
	if *flags.format == "text" {
		account = a.stdout
	}
	account.repair(repair, "fixed")
	flags.fixed = "Fixed " + count
	return a.report(repair.Report, trouble, flags, scopeOf(repair.Report))
}

// repair prints what is fixed, and what that changes for each group.
func (p *printer) repair(r *nodeboot.Repair, verb string) {
	fixed := slices.Clone(r.Fixed)
	slices.SortStableFunc(fixed, func(a, b diag.Finding) int { return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line) })
	for _, f := range fixed {
		p.labelledFinding(green, verb, f)
	}
	for _, e := range r.Effects {
		name := e.File
		if e.Name != e.File {
			name = e.Name + " in " + e.File
		}
		p.changes("What takes effect for "+name, e.Changes)
		if len(e.Changes) == 0 {
			p.section("No setting changes for " + name)
		}
		if e.Replaced {
			p.paragraph("  ", "  ", "Its nodes will be replaced when this is deployed.")
		}
		if e.Advice != "" {
			p.paragraph("  ", "  ", e.Advice)
		}
	}
	if len(fixed) > 0 {
		p.printf("\n")
	}
}
