package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/carrier/tfsource"
	"github.com/nodeboot/nodeboot/internal/option"
	"github.com/nodeboot/nodeboot/internal/overlay"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/target"
)

// Input is one file in memory. Without Data it may name a directory of FS.
type Input struct {
	Path string
	Data []byte
	// IsUserData has Data booted whatever it looks like.
	IsUserData bool
	Options
}

// Refusal is the error for an input whose own faults leave nothing to boot.
type Refusal []diag.Finding

func (r Refusal) Error() string { return fmt.Sprint([]diag.Finding(r)) }

func (in Input) file() text.Text { return text.File(in.Path, string(in.Data)) }

// Tree finds the input's node groups. With skipForeign it is read as a file in a directory is.
func (in Input) Tree(skipForeign bool) (*Tree, error) {
	if err := ValidateTarget(in.Target); err != nil {
		return nil, err
	}
	files, name := overlay.FS{Base: in.FS}, path.Clean(in.Path)
	if info, err := files.Stat(name); err != nil || !info.IsDir() || len(in.Data) > 0 {
		l := newLoader(context.Background(), in.Options)
		// For a file in memory the project file counts only where something leads to it.
		if l.WorkingDir != "" || l.Config != "" {
			if err := l.readProject(in.Path); err != nil {
				return nil, err
			}
		}
		needsNeighbours := tfsource.IsOwn(in.Path) || l.installations(file{name: name, named: true}) != nil
		if in.IsUserData || !needsNeighbours {
			isUserData := in.IsUserData || l.matches(l.Project.UserData, in.Path)
			l.add(l.readContent(file{name: in.Path, named: !skipForeign, isUserData: isUserData, mayBeEmpty: true}, in.file()))
			return l.finish([]string{in.Path}), nil
		}
		files.Files = map[string][]byte{name: in.Data}
	}
	in.FS = files
	return Paths(context.Background(), []string{in.Path}, in.Options)
}

// group gives the input's one node group.
func (in Input) group() (*Group, error) {
	tree, err := in.Tree(false)
	switch {
	case err != nil:
		return nil, err
	case tree.Findings.Failed() && !slices.ContainsFunc(tree.Groups, (*Group).IsReadable):
		return nil, Refusal(tree.Findings.Refusal(text.Origin{}))
	}
	// A name picks a carrier's group also from among files that are groups by themselves.
	if isCarried := func(g *Group) bool { return g.Carried != nil }; in.Name != "" && slices.ContainsFunc(tree.Groups, isCarried) {
		tree.Groups = slices.DeleteFunc(tree.Groups, func(g *Group) bool { return !isCarried(g) })
	}
	return tree.Only(in.Path)
}

// Boot boots the input's one node group.
func (in Input) Boot() (*Booted, error) {
	g, err := in.group()
	if err != nil {
		return nil, err
	}
	if err := g.Unshown(); err != nil {
		return nil, err
	}
	if !g.IsReadable() {
		return nil, fmt.Errorf("%s, group %s: %s; %s", in.Path, g.Name, g.Carried.Hidden, g.Carried.Remedy)
	}
	b := g.Boot()
	if b.Unsound {
		return nil, b.Refusal()
	}
	return b, nil
}

// BootPair boots two inputs so that they can be compared.
func BootPair(from, to Input) (a, b *Booted, err error) {
	a, err = from.Boot()
	b, other := to.Boot()
	if err := cmp.Or(err, other); err != nil {
		return nil, nil, err
	}
	a, b = Align(a, b)
	// A spec or bare user data replaces only a group's user data. The labels and the like beside that stay.
	if (a.Carried == nil) != (b.Carried == nil) && a.Target.Launch == b.Target.Launch {
		a, b = a.withoutAdditions(), b.withoutAdditions()
	}
	return a, b, nil
}

// withTargetOf boots the group again with the other's target for what its own leaves open, unless it then fails.
func (b *Booted) withTargetOf(other *Booted) *Booted {
	borrowed := other.Target
	borrowed.OS, borrowed.Bootstrap = b.Target.OS, ""
	if b.Target.OS != other.Target.OS || b.Doc != nil { // A spec renders for its own release.
		borrowed.MinAMIRelease = ""
	}
	// A spec or bare user data stands in for a group's, on its image. Between two of a kind the image is a difference.
	if b.Carried != nil || other.Carried == nil || b.Target.OS != other.Target.OS {
		borrowed.AMIRelease, borrowed.AMIVariant = "", ""
	} else if b.Node.Stated.Kubernetes != 0 && b.Target.Kubernetes != other.Target.Kubernetes {
		borrowed.AMIRelease = ""
	}
	g := b.Group
	g.Stated = b.Node.Stated.Or(borrowed).Or(b.Target)
	if g.Stated == b.Target {
		return b
	}
	if again := g.Boot(); !again.Unsound && (!again.Fails() || b.Fails()) {
		return again
	}
	return b
}

// ValidateTarget refuses a Target that was filled in by hand with values that do not exist.
func ValidateTarget(t target.Target) error {
	var parsed target.Target
	var errs []error
	for _, o := range option.All {
		if stated := o.Get(t); stated != "" {
			errs = append(errs, o.Set(&parsed, stated))
		}
	}
	if parsed != t && errors.Join(errs...) == nil {
		return fmt.Errorf("the target %+v is not spelt as package target spells it: %+v", t, parsed)
	}
	return errors.Join(errs...)
}
