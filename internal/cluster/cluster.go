// Package cluster knows the form of the details that a node needs of its cluster, whichever program is given them.
package cluster

import (
	"crypto/x509"
	"encoding/base64"
	"net/netip"
	"net/url"
	"strings"

	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/internal/memo"
)

// Fault is why a detail cannot work. Cause continues a sentence that starts with the detail's name: "is not a URL".
type Fault struct{ Cause, Fix string }

// IsName reports whether a string has the form of a cluster's name.
var IsName = lazyregexp.AtMost(100, `[0-9A-Za-z][\w-]*`)

// CheckName checks a cluster's name, or on an Outpost its ID. It returns nil for one that can work.
func CheckName(name string) *Fault {
	if !IsName(name) {
		return &Fault{
			"cannot name a cluster, and kubelet's token is issued for that name",
			"give the bare name, not an ARN or a placeholder",
		}
	}
	return nil
}

// CheckEndpoint checks the address of the API server.
func CheckEndpoint(endpoint string) *Fault {
	const fix = "give the cluster's endpoint, which starts with https://"
	if !strings.Contains(endpoint, "://") {
		endpoint = "https://" + endpoint // as client-go does
	}
	switch u, err := url.Parse(strings.TrimSpace(endpoint)); {
	case err != nil || u.Hostname() == "" || strings.ContainsAny(u.Host, `<>"$,`):
		return &Fault{"is not a URL", fix}
	case u.Scheme != "https":
		return &Fault{"is not an https URL, and the API server speaks nothing else", fix}
	case strings.HasPrefix(u.Host, "oidc.eks."):
		return &Fault{"is the cluster's OIDC issuer, not its API server", fix}
	}
	return nil
}

// CheckAuthority checks the cluster's CA, as base64. Callers share the Fault.
func CheckAuthority(encoded string) *Fault { return lastAuthority(encoded) }

var lastAuthority = memo.Last(checkAuthority)

func checkAuthority(encoded string) *Fault {
	const asItIs = "give certificateAuthority.data as it is: it is base64 already"
	pem, err := base64.StdEncoding.DecodeString(encoded)
	switch {
	case strings.Contains(encoded, "-----BEGIN"):
		return &Fault{"is PEM, not the base64 of it", asItIs}
	case err != nil:
		return &Fault{"is not base64", "paste the cluster's certificateAuthority.data whole"}
	case x509.NewCertPool().AppendCertsFromPEM(pem):
		return nil
	}
	if twice, err := base64.StdEncoding.DecodeString(string(pem)); err == nil && strings.Contains(string(twice), "-----BEGIN") {
		return &Fault{"is base64 encoded twice, and kubelet finds no certificate in it", asItIs}
	}
	return &Fault{"does not decode to a PEM certificate, and kubelet exits", "paste the cluster's certificateAuthority.data whole"}
}

// DerivedDNS is the DNS address that nodeadm and bootstrap.sh make of a service range. Both only edit its text.
func DerivedDNS(cidr string) string {
	if address, _, _ := strings.Cut(cidr, "/"); strings.Contains(address, ":") {
		return address + "a"
	}
	if i := strings.LastIndex(cidr, "."); i >= 0 {
		cidr = cidr[:i]
	}
	return cidr + ".10"
}

// TenthAddress is the address that EKS gives the DNS service in a service range.
func TenthAddress(services netip.Prefix) netip.Addr {
	bytes := services.Addr().AsSlice()
	bytes[len(bytes)-1] = 10
	address, _ := netip.AddrFromSlice(bytes)
	return address
}

// ForeignDNS reports an address that EKS gives the DNS service of other clusters than one with this service range.
// Any other address outside the range may be a cache on the node, or a server of the user's.
func ForeignDNS(server string, services netip.Prefix) bool {
	address, err := netip.ParseAddr(server)
	return err == nil && !services.Contains(address) &&
		(server == "10.100.0.10" || server == "172.20.0.10" || address.Is6() && services.Addr().Is4())
}
