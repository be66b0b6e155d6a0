package nodeboot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/fix"
	"github.com/nodeboot/nodeboot/internal/load"
	"github.com/nodeboot/nodeboot/target"
)

// CheckOptions narrow a check.
type CheckOptions struct {
	// Ignore names rules whose findings are left out.
	Ignore []string
	// SkipForeign reads an input as one found in a directory: unless it surely is a spec, a carrier or an EKS
	// node's user data, it is not booted.
	SkipForeign bool
}

// FSOptions are those of CheckFS. They outrank the project file's, but Ignore adds to it.
type FSOptions struct {
	Repository
	// Target outranks what the files say, and Group picks the node groups of that name.
	Target target.Target
	Group  string
	Ignore []string
	// Require lists what the node groups must have. If it is nil, the project file says.
	Require []Requirement
	// Edits has each fixable finding proved, which takes further boots, and gives the report its edits.
	Edits bool
	// Progress, if set, is told of each node group that has been checked. Several goroutines may call it at once.
	Progress func(done, total int)
}

func (o FSOptions) validate() error {
	return cmp.Or(load.ValidateTarget(o.Target), validateRules(o.Ignore), validateRequirements(o.Require))
}

func (o FSOptions) job(fsys fs.FS, paths []string) fix.Job {
	options := o.options(fsys, o.Target, o.Group)
	options.Ignore = o.Ignore
	return fix.Job{Paths: paths, Options: options}
}

// Check reports what stops a node, and every setting that does not reach it. Faults of the input are findings,
// not errors.
func Check(in Input, options CheckOptions) (*Report, error) {
	if err := validateRules(options.Ignore); err != nil {
		return nil, err
	}
	input := in.internal()
	input.Ignore = options.Ignore
	tree, err := input.Tree(options.SkipForeign)
	if err != nil {
		return nil, public(err)
	}
	if err := errors.Join(tree.Errors...); err != nil && (!options.SkipForeign || !errors.Is(err, load.ErrNoGroup)) {
		return nil, public(err)
	}
	return check(context.Background(), tree, nodeGroup), nil
}

// CheckFS checks the files and directories at some slash-separated paths, as the command does. If a file cannot be
// read, or is named and is none that nodeboot reads, it gives an error beside the report on the others. A faulty
// project file gives a *RefusedError and no report.
func CheckFS(ctx context.Context, fsys fs.FS, paths []string, options FSOptions) (*Report, error) {
	if err := options.validate(); err != nil {
		return nil, err
	}
	job := options.job(fsys, paths)
	tree, err := load.Paths(ctx, paths, job.Options)
	if err != nil {
		return nil, public(err)
	}
	fix.Mark(&tree.Findings, nil, job.Options)
	var done atomic.Int64
	report := check(ctx, tree, func(b *load.Booted) NodeGroup {
		fix.Mark(&b.Findings, b, job.Options)
		if options.Progress != nil {
			options.Progress(int(done.Add(1)), len(tree.Groups))
		}
		return nodeGroup(b)
	})
	if options.Edits {
		tree.Errors = append(tree.Errors, report.suggest(ctx, job))
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if options.Require == nil {
		options.Require = each(tree.Project.Require, func(name string) Requirement { return Requirement(name) })
	}
	report.Unmet = report.Lacks(options.Require...)
	return report, public(errors.Join(tree.Errors...))
}

func validateRules(names []string) error {
	for _, name := range names {
		if strings.HasPrefix(name, finding.PolicyPrefix) {
			return fmt.Errorf("%s cannot be ignored: only an exception in the project file waives a policy", name)
		}
		if !slices.ContainsFunc(Rules(), func(rule diag.Rule) bool { return rule.Name == name }) {
			return fmt.Errorf("there is no rule %q to ignore", name)
		}
	}
	return nil
}

func check(ctx context.Context, tree *load.Tree, describe func(*load.Booted) NodeGroup) *Report {
	report := &Report{}
	// A file that only has faults of its own was judged too.
	if tree.Findings.Failed() {
		report.Groups = 1
	}
	groups, findings, read := load.Check(ctx, tree, describe)
	report.NodeGroups, report.Findings, report.Read = append([]NodeGroup{}, groups...), findings, read
	report.Groups = max(report.Groups, len(groups))
	return report
}
