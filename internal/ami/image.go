package ami

import (
	"cmp"
	"iter"
	"strconv"
	"strings"

	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/target"
)

// Image is one image of a Table. The zero Image knows nothing.
type Image struct {
	*Table
	Release    target.Release
	Kubernetes target.Version
	// Variant is empty where nothing says which it is. The facts of no single variant hold then.
	Variant target.Variant
	// Exact is set where the release is named, and not only the oldest in use. Stock is set where the image is
	// probably EKS's own, and not a build of the user's.
	Exact, Stock bool
}

// Image is the image that a target boots: the exact release if it names one, and else the oldest in use. For an exact
// release from before the Kubernetes version came out, it is the first that the target could move to.
func (t *Table) Image(of target.Target) Image {
	release := of.Release()
	if of.AMIRelease != "" {
		first, _ := t.Span(of.Kubernetes)
		release = max(release, first)
	}
	return Image{
		Table: t, Release: release, Kubernetes: of.Kubernetes, Variant: cmp.Or(of.AMIVariant, VariantFor(of.InstanceType)),
		Exact: of.AMIRelease != "", Stock: of.AMIRelease != "" || of.Launch.Merges(),
	}
}

// VariantFor is the variant that Karpenter and eksctl pick for an instance type with an accelerator, and else "".
func VariantFor(instanceType string) target.Variant {
	family, _, _ := strings.Cut(instanceType, ".")
	switch series := family[:max(0, strings.IndexAny(family, "0123456789"))]; {
	case text.OneOf(series, "inf trn"):
		return target.Neuron
	case text.OneOf(series, "p g gr") && family != "g4ad": // whose GPU is AMD's
		return target.NVIDIA
	}
	return ""
}

func (i Image) fits(r *Row) bool {
	return i.Kubernetes >= r.Oldest && (r.Newest == 0 || i.Kubernetes <= r.Newest) &&
		(r.Variant == "" || r.Variant == i.Variant) && (i.Stock || !r.Stock)
}

// shippedAs gives, for a kind of thing that an image can lack, the kind of the rows that say when it came.
var shippedAs = map[Kind]Kind{MissingCommands: Commands, MissingUnits: Units}

// All gives the name and the text of each fact of a kind that holds for the image, in the table's order. An
// exact release also lacks the commands and units that only later ones ship.
func (i Image) All(kind Kind) iter.Seq2[string, string] {
	return i.facts(kind, func(string) bool { return true })
}

func (i Image) facts(kind Kind, wanted func(name string) bool) iter.Seq2[string, string] {
	return func(yield func(name, text string) bool) {
		for _, r := range i.of(kind) {
			holds := wanted(r.Name) && i.Release >= r.From && (r.Before == "" || i.Release < r.Before) && i.fits(r)
			if holds && !yield(r.Name, r.Text) {
				return
			}
		}
		if !i.Exact {
			return
		}
		for _, r := range i.of(shippedAs[kind]) {
			later := wanted(r.Name) && i.Release < r.From && r.Before == "" && i.fits(r)
			if later && !yield(r.Name, "use an AMI of release "+string(r.From)+" or later") {
				return
			}
		}
	}
}

// Lookup gives the text of the last fact with this kind and name that holds for the image.
func (i Image) Lookup(kind Kind, name string) (text string, holds bool) {
	for _, t := range i.facts(kind, func(n string) bool { return n == name }) {
		text, holds = t, true
	}
	return text, holds
}

// Text is Lookup for the kinds that always have a text, so "" means that no such fact holds.
func (i Image) Text(kind Kind, name string) string {
	text, _ := i.Lookup(kind, name)
	return text
}

// Ships reports whether the image is known to have one of its Files, Units or Commands.
func (i Image) Ships(kind Kind, name string) bool {
	_, holds := i.Lookup(kind, name)
	return holds
}

// Has reports whether the image has a behaviour. It panics for one that no image of the table has.
func (i Image) Has(b Behaviour) bool {
	return i.Release >= i.Since(b) && i.Ships(Behaviours, string(b))
}

// Version is that of a program, or "".
func (i Image) Version(program string) string { return i.Text(Versions, program) }

// Major is the first number of a program's Version, or 0.
func (i Image) Major(program string) int {
	major, _, _ := strings.Cut(i.Version(program), ".")
	n, _ := strconv.Atoi(major)
	return n
}
