package containerd

import (
	"strings"

	"github.com/nodeboot/nodeboot/internal/lazyregexp"
)

// ECR is an address in a private ECR registry.
type ECR struct{ Account, Region, Path string }

var ecrAddress = lazyregexp.New(
	`^(\d{12})\.dkr[.-]ecr(?:-fips)?\.([a-z0-9-]+)\.(?:amazonaws\.com(?:\.cn)?|on\.aws)(?::\d+)?(/.*)?$`)

// ParseECR reads a host, an image's name or an https URL, and reports whether that is a private ECR registry's.
func ParseECR(address string) (ECR, bool) {
	if !strings.Contains(address, ".dkr") {
		return ECR{}, false
	}
	parts := ecrAddress().FindStringSubmatch(strings.TrimPrefix(address, "https://"))
	if parts == nil {
		return ECR{}, false
	}
	return ECR{parts[1], parts[2], parts[3]}, true
}
