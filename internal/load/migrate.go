package load

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/migrate"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/target"
)

// BootToMigrate boots the user data alone, without what the launcher adds for the file around it.
func (in Input) BootToMigrate() (*Booted, migrate.Deployment, error) {
	in.toMigrate = true
	b, err := in.Boot()
	if err != nil {
		return nil, migrate.Deployment{}, err
	}
	deployment := b.deployment()
	b, err = in.migratable(b)
	return b, deployment, err
}

func (in Input) migratable(b *Booted) (*Booted, error) {
	if b.IsHalfMoved() && in.Target.OS == "" {
		return nil, fmt.Errorf("%s, group %s: the image is AL2023 already, and the user data is still AL2's; "+
			"give --os al2, --kubernetes with the version that it was written for, and --to-kubernetes %s",
			b.At.File(), b.Name, b.Target.Kubernetes)
	}
	switch b = b.withoutAdditions(); {
	case b.Target.OS == target.Windows:
		return nil, fmt.Errorf("%s is for Windows, and cannot become a Linux node", in.Path)
	case b.Fails() && b.Kubelet.Config.Len() == 0:
		return nil, Refusal(b.Resolve())
	}
	return b, nil
}

// deployment says what the file around the group's user data leaves open.
func (b *Booted) deployment() migrate.Deployment {
	d, c := migrate.Deployment{UserData: b.UserData}, b.Carried
	if c == nil {
		return d
	}
	if c.Partial != "" {
		d.Partial = c.Partial + "; " + c.Remedy
	}
	own := text.Unknowns(b.UserData.String())
	if c.Defaults != nil {
		d.Defaults = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(c.Defaults()))), func(name string) bool {
			return slices.Contains(own, "<"+name+">") // A chart's empty default counts as unknown.
		})
	}
	isDefault := func(name string) bool { return slices.Contains(d.Defaults, strings.Trim(name, "${}")) }
	seen := map[string]bool{b.UserData.String(): true}
	for _, variant := range c.Variants {
		other := variant.UserData.String()
		added := slices.DeleteFunc(text.Unknowns(other), func(name string) bool { return slices.Contains(own, name) })
		if seen[other] || variant.Unlikely || len(added) > 0 && len(slices.DeleteFunc(slices.Clone(added), isDefault)) == 0 {
			continue
		}
		seen[other] = true
		when := cmp.Or(variant.When, keepDefaults)
		if len(added) > 0 {
			when += " (it then uses " + strings.Join(added, ", ") + ")"
		}
		d.Otherwise = append(d.Otherwise, when)
	}
	return d
}
