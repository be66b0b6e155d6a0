package al2023

import (
	"testing"

	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/program/containerd"
	"github.com/nodeboot/nodeboot/internal/value"
	"github.com/nodeboot/nodeboot/target"
)

// A boot neither parses nor checks nodeadm's own file while it is untouched.
func TestStockContainerdNeedsNoCheck(t *testing.T) {
	newest, _ := Images.Newest()
	for version := target.Oldest; version <= target.Newest; version++ {
		for _, release := range []target.Release{"", "v20240227", newest} {
			for _, nvidia := range []bool{false, true} {
				image := Images.Image(target.Target{Kubernetes: version, AMIRelease: release})
				stock, b := templateOn(image, containerdOn(image)), &boot{}
				stock.nvidia = nvidia
				var found finding.List
				parsed := containerd.Parse(b.defaultContainerdFile(stock, nil), containerd.ConfigPath, &found)
				if !value.Equal(parsed, b.stockContainerd.config) || parsed.Get("imports") != nil {
					t.Errorf("%+v is read back as %s", stock, parsed)
				}
				if containerd.Start(parsed, stock.tables, &found); len(found.All) > 0 {
					t.Errorf("%+v: %v", stock, found.Brief())
				}
			}
		}
	}
}
