package inplace

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/nodeboot/nodeboot/internal/carrier"
	"github.com/nodeboot/nodeboot/internal/edit"
	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/target"
)

// firstRelease is the first release of the EKS images that has AL2023.
const firstRelease = "20240227"

var (
	// al2Image matches the words that name AL2 in an AMI type, a family, an alias, an AMI's name and an SSM path.
	al2Image = lazyregexp.New(`\bAL2_(?:x86_64_GPU|x86_64|ARM_64)\b|\bAL2\b|(?i:\bAmazonLinux2\b)|\bal2@|` +
		`\bamazon-linux-2(?:-arm64|-gpu)?\b|\bamazon-eks-(?:arm64-|gpu-)?node\b(?:-al2023)?`)
	release = lazyregexp.New(`\bv?(20\d{6})\b`)
	// filledIn matches the start of what Terraform's templates, its format function or Helm fill in.
	filledIn = lazyregexp.New(`^(?:[$%]\{|%[sv\[]|\{\{)`)
)

// flavour gives the architecture and the variant of AL2023 that stands for an image of AL2.
func (p *planner) flavour(old string) (arch, variant string) {
	old = strings.ToLower(old)
	switch {
	case strings.Contains(old, "arm"):
		return "arm64", "standard"
	case !strings.Contains(old, "gpu"):
		return "x86_64", "standard"
	case slices.ContainsFunc(p.group.Carried.InstanceTypes, func(name string) bool {
		return strings.HasPrefix(name, "inf") || strings.HasPrefix(name, "trn")
	}):
		return "x86_64", "neuron"
	}
	return "x86_64", "nvidia"
}

// amiType gives AL2023's AMI type for one of AL2, or for the group's image if it has none.
func (p *planner) amiType(old string) string {
	if carrier.Family(old) != target.AL2 {
		old = al2Image().FindString(p.group.Carried.Image)
	}
	arch, variant := p.flavour(old)
	return "AL2023_" + strings.Replace(arch, "arm64", "ARM_64", 1) + "_" + strings.ToUpper(variant)
}

// successor gives AL2023's word for a match of al2Image.
func (p *planner) successor(old string) string {
	arch, variant := p.flavour(old)
	switch {
	case strings.HasSuffix(old, "al2023"):
		return old
	case strings.HasPrefix(old, "AL2_"):
		return p.amiType(old)
	case strings.HasPrefix(old, "amazon-linux-"):
		return "amazon-linux-2023/" + arch + "/" + variant
	case strings.HasPrefix(old, "amazon-eks-"):
		return "amazon-eks-node-al2023-" + arch + "-" + variant
	}
	return strings.Replace(old, "2", "2023", 1)
}

// images edits the texts that choose the group's image, where they are written.
func (p *planner) images(all []text.Text) error {
	if pinned := release().FindStringSubmatch(p.group.Carried.Image); pinned != nil && pinned[1] < firstRelease {
		return fmt.Errorf("it pins the release %s, which is older than AL2023's first; pin a later one first", pinned[0])
	}
	for _, image := range all {
		matches := al2Image().FindAllStringIndex(image.String(), -1)
		switch {
		case strings.HasPrefix(image.String(), "ami-"):
			return fmt.Errorf("%s: the image is the AMI ID %s, which does not say what its counterpart on AL2023 is; "+
				"look the image up by its SSM parameter or its name first", image.Origin(), image)
		case matches == nil:
			return fmt.Errorf("%s: the image is %s, and nothing in the files says that it is one of EKS's for AL2",
				image.Origin(), image)
		}
		for _, at := range matches {
			if err := p.rename(image.Slice(at[0], at[1])); err != nil {
				return err
			}
		}
	}
	return nil
}

// rename edits one word of an image. In Terraform it also edits the other results of an expression that chooses the word.
func (p *planner) rename(word text.Text) error {
	e, err := edit.Replace(word, p.successor(word.String()))
	if err != nil {
		return fmt.Errorf("the image cannot be changed: %w", err)
	}
	f, err := parseHCL(e.File)
	if err != nil {
		return p.putWords(e) // It is YAML, which has no conditions.
	}
	edits := []edit.Edit{e}
	for _, result := range f.alternativesTo(e.From) {
		for _, at := range al2Image().FindAllStringIndex(f.source(result), -1) {
			from, to := start(result)+at[0], start(result)+at[1]
			edits = append(edits, edit.Edit{File: e.File, From: from, To: to, Text: p.successor(f.String()[from:to])})
		}
	}
	return cmp.Or(p.putWords(edits...), p.checkHolder(f, f.blockAt(e.From), e.Text))
}

// putWords takes the edits of some words. It fails for one that a template goes on with, as with -arm64 or _GPU, since
// AL2023's names have no such endings.
func (p *planner) putWords(edits ...edit.Edit) error {
	for _, e := range edits {
		word, rest := e.File.String()[e.From:e.To], e.File.String()[e.To:]
		if strings.HasPrefix(word, "amazon-linux-") || strings.HasPrefix(word, "AL2_") {
			rest = strings.TrimLeft(rest, "-_")
		}
		if !strings.HasSuffix(word, "@") && filledIn().MatchString(rest) {
			return fmt.Errorf("%s: the ending of %s is computed, and AL2023's names differ; write out each name whole first",
				e.File.OriginAt(e.From), word)
		}
	}
	p.edits = append(p.edits, edits...)
	return nil
}

// checkHolder fails where the new image would reach more than node groups, or a variable would refuse it.
func (p *planner) checkHolder(f *hclFile, block *hclsyntax.Block, image string) error {
	if block == nil {
		return nil
	}
	for _, nested := range block.Body.Blocks {
		source := f.source(nested)
		if nested.Type == "validation" && strings.Contains(source, "AL2") && !strings.Contains(source, image) {
			return fmt.Errorf("%s: the variable's validation does not allow %s", f.OriginAt(start(nested)), image)
		}
	}
	if block.Type != "data" {
		return nil
	}
	for _, other := range moduleFiles(p.fsys, f.dir(), "aws_instance") {
		for _, user := range other.body.Blocks {
			isMachine := user.Type == "resource" && len(user.Labels) > 0 && user.Labels[0] == "aws_instance"
			if isMachine && other.Origin().File()+other.source(user) != p.ownBlock() &&
				strings.Contains(other.source(user), "data."+strings.Join(block.Labels, ".")+".") {
				return fmt.Errorf("%s is launched from the same image, and would be replaced too", strings.Join(user.Labels, "."))
			}
		}
	}
	return nil
}

// ownBlock tells the block that defines the group from all others.
func (p *planner) ownBlock() string {
	f, offset, err := hclAt(p.group.At)
	if err != nil || f.blockAt(offset) == nil {
		return ""
	}
	return f.Origin().File() + f.source(f.blockAt(offset))
}
