package load

import (
	"cmp"

	"github.com/nodeboot/nodeboot/internal/boot"
	"github.com/nodeboot/nodeboot/internal/carrier"
	"github.com/nodeboot/nodeboot/internal/distro"
	"github.com/nodeboot/nodeboot/target"
)

// TakeDefaultImages puts on AL2 each managed group that names no image at a version where EKS picks that one. Check
// takes the best case for such a group, and that would hide it from a migration and from an upgrade.
func (t *Tree) TakeDefaultImages() {
	for _, g := range t.Groups {
		for _, c := range g.Carried.Readings() {
			version := cmp.Or(g.Stated.Kubernetes, c.Target.Kubernetes)
			if c.Source.DefaultImage && c.Target.OS == "" && version != 0 && version < carrier.DefaultsToAL2023 {
				c.Target.OS = target.AL2
			}
		}
	}
}

// HasDefaultImage reports a managed group that leaves its image to EKS.
func (g Group) HasDefaultImage() bool { return g.Carried != nil && g.Carried.Source.DefaultImage }

// MayBeOnAL2 reports a group that is read as AL2023 for lack of an AMI type. It has kept AL2 if it is old enough.
func (b *Booted) MayBeOnAL2() bool {
	return b.HasDefaultImage() && b.Group.Stated.OS == "" && b.Target.OS == target.AL2023 &&
		b.Node.Stated.Kubernetes <= distro.For(target.AL2).Latest
}

// IsHalfMoved reports a group that fails on AL2023 with user data that is still AL2's.
func (b *Booted) IsHalfMoved() bool {
	if b.Target.OS != target.AL2023 || b.Carried == nil || !b.Fails() {
		return false
	}
	written, sure := boot.Likeliest(b.UserData)
	return sure && written == target.AL2
}
