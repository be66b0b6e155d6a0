package inplace

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/edit"
	"github.com/nodeboot/nodeboot/internal/load"
	"github.com/nodeboot/nodeboot/internal/migrate"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/purpose"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/userdata"
	"github.com/nodeboot/nodeboot/internal/value"
	"github.com/nodeboot/nodeboot/target"
)

// planner works out the edits for one group.
type planner struct {
	fsys  fs.FS
	group *load.Booted
	// inEntry has what the group takes from a module's defaults overridden in its own entry, and not edited.
	inEntry bool
	// repairs is set for --fix, which has no report that could say what an edit leaves out.
	repairs bool

	refs    references
	edits   []edit.Edit
	entries []*migrate.Entry
	// added holds the attributes for the group's entry.
	added string
}

func newPlanner(fsys fs.FS, group *load.Booted) *planner {
	return &planner{fsys: fsys, group: group, refs: references{}}
}

// plan works out the edits that take the group to AL2023.
func (p *planner) plan() error {
	c := p.group.Carried
	if c == nil {
		return errors.New("it is a file by itself, which does not say what image it runs on; migrate it without --in-place")
	}
	if coverage, reason := p.group.Coverage(); coverage != load.Full {
		return fmt.Errorf("not all of its user data is known: %s", reason)
	}
	switch source := c.Source; {
	case source.Module != nil && source.Module.OwnTemplate:
		return p.module(source.Module)
	case source.Eksctl != nil:
		return p.eksctl(source.Eksctl)
	case source.NodeClass != nil:
		return cmp.Or(p.images(classImages(source.NodeClass)), p.userData())
	case !isHCL(p.group.At.File()):
		return errors.New("only Terraform source, an EC2NodeClass and an eksctl file are edited; migrate it without --in-place")
	}
	return cmp.Or(p.launchImage(), p.userData())
}

func classImages(spec *value.Value) (images []text.Text) {
	if family := spec.Get("amiFamily"); family.IsSet() && family.Str() != "Custom" {
		images = append(images, family.Text())
	}
	for _, term := range spec.Get("amiSelectorTerms").Items() {
		named := cmp.Or(term.Get("alias"), term.Get("id"), term.Get("name"), term.Get("ssmParameter"))
		if named == nil {
			named = value.Of(term.Where(), "chosen by its tags")
		}
		images = append(images, named.Text())
	}
	return images
}

// launchImage changes the image of a launch template, or of a managed group that may leave it to EKS.
func (p *planner) launchImage() error {
	source := p.group.Carried.Source
	if len(source.Images) > 0 {
		return p.images(source.Images)
	}
	entry := p.group.At
	if source.Module != nil {
		entry = source.Module.Entry
	} else if !strings.Contains(p.group.Name, "aws_eks_node_group.") {
		return errors.New("its module chooses AL2 by itself; of terraform-aws-modules/eks, upgrade to 20.9 or later first")
	}
	if o, err := objectAt(entry); err != nil || o.get(typeInput) != nil {
		return cmp.Or(err, fmt.Errorf("%s: %s is computed, and names no AMI type of AL2", entry, typeInput))
	}
	p.added = fmt.Sprintf("%s = %q\n", typeInput, p.amiType(""))
	return p.addToEntry(entry)
}

// anchor gives a place in the user data that has to change, or none if all of it can stay.
func anchor(n *node.Node) text.Origin {
	all := purpose.Classify(n)
	i := slices.IndexFunc(all, func(s *purpose.Statement) bool { return s.Does(node.Bootstraps) })
	if i < 0 {
		i = slices.IndexFunc(all, func(s *purpose.Statement) bool {
			lacksShebang := s.Script != nil && s.Script.Interpreter == "" && strings.HasPrefix(s.Script.Name, "part-")
			return s.WritesConfig || s.Role == purpose.Restarts || s.Does(node.AsksWithoutToken) || lacksShebang
		})
	}
	if i < 0 {
		return text.Origin{}
	}
	return all[i].Source.Origin()
}

// userData rewrites user data that is written out whole.
func (p *planner) userData() error {
	at := anchor(p.group.Node)
	if at.IsZero() {
		_, err := p.separate(p.group.Node, migrate.Separate)
		return err
	}
	t, err := p.templateAt(at)
	if err != nil {
		return err
	}
	return p.rewrite(t, p.group.Target.Launch, migrate.Separate)
}

// rewrite moves a template's settings into a NodeConfig.
func (p *planner) rewrite(t *template, launch target.Launch, with separation) error {
	written, inPart := t.text, p.cloudInitPart(t)
	isScript := !mimeBoundary().MatchString(written.String()) && !strings.HasPrefix(written.String(), "#cloud-config")
	if inPart == nil && (!p.startsUserData(t) || !isWhole(written.String()) && p.group.Target.Launch != target.Karpenter) {
		return fmt.Errorf("%s: the user data is put together from several texts, so a NodeConfig has no one place in it",
			t.text.Origin())
	}
	if isScript {
		written = userdata.Multipart([]userdata.Part{{Type: userdata.ShellScript, Content: written}})
	}
	if p.group.Target.OS == target.AL2023 {
		written = written.ReplaceAll("dnf ", "yum ") // Or the script would end there.
	}
	n := p.bootAsWritten(written, launch)
	s, err := p.separate(n, with)
	if err != nil {
		return err
	}
	now, err := t.without(&s.Cuts)
	if err != nil {
		return err
	}
	var cluster *value.Value
	if n.Target.NeedsBootstrap() {
		if cluster, err = p.cluster(n, t, t.call != nil && inPart == nil); err != nil {
			return err
		}
	}
	config := p.refs.nodeConfig(cluster, s.Settings, "")
	if err := p.keepsReferences(n, t.text, now+config); err != nil {
		return err
	}
	if inPart != nil {
		err = p.addPart(t, inPart, config)
	} else {
		now, err = p.refs.withNodeConfig(now, cluster, s.Settings)
	}
	p.edits = append(p.edits, t.rewrite(p.refs, now)...)
	return err
}

// startsUserData reports whether the group's user data starts where the template does.
func (p *planner) startsUserData(t *template) bool {
	content, _ := userdata.Gunzip(p.group.UserData) // Other text comes back as it is.
	first, own := content.TrimSpace().OriginAt(0).Place(), t.text.TrimSpace().OriginAt(0).Place()
	return first.File == own.File && first.Line == own.Line
}
