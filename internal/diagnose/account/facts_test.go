package account_test

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/nodeboot/nodeboot/internal/carrier"
	"github.com/nodeboot/nodeboot/internal/diagnose"
	. "github.com/nodeboot/nodeboot/internal/diagnose/account" //nolint:revive // The tests are tables of its types.
	"github.com/nodeboot/nodeboot/internal/load"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/spec"
	"github.com/nodeboot/nodeboot/target"
)

const endpoint = "https://ABC123.gr7.eu-west-1.eks.amazonaws.com"

// authority gives a bundle with one certificate for each seed.
func authority(seeds ...byte) string {
	var bundle []byte
	for _, seed := range seeds {
		key := ed25519.NewKeyFromSeed(append(make([]byte, 31), seed))
		certificate := &x509.Certificate{IsCA: true, BasicConstraintsValid: true}
		der, err := x509.CreateCertificate(strings.NewReader(strings.Repeat("x", 99)), certificate, certificate, key.Public(), key)
		if err != nil {
			panic(err)
		}
		bundle = append(bundle, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})...)
	}
	return base64.StdEncoding.EncodeToString(bundle)
}

func nodeConfig() string {
	return "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec:\n  cluster:\n    name: demo\n    apiServerEndpoint: " + endpoint +
		"\n    certificateAuthority: " + authority(1) + "\n    cidr: 172.20.0.0/16\n"
}

func cidr(s string) netip.Prefix { return netip.MustParsePrefix(s) }

func cidrs(all ...string) (ranges []netip.Prefix) {
	for _, s := range all {
		ranges = append(ranges, cidr(s))
	}
	return ranges
}

func ip(s string) netip.Addr { return netip.MustParseAddr(s) }

// site names the parts of a sound node's facts that tests change.
type site struct {
	*Facts
	table, outerTable         *RouteTable
	acl, outerACL, controlACL *ACL
	nodeGroup, serverGroup    *SecurityGroup
}

func newSite() site {
	local := Route{IPv4: cidr("10.0.0.0/16"), Gateway: "local"}
	anywhere := cidr("0.0.0.0/0")
	open := func(name string) ACL {
		return ACL{ID: "acl-" + name, Subnets: []string{"subnet-" + name}, Entries: []ACLEntry{
			{Number: 100, Action: "allow", Protocol: "-1", IPv4: anywhere},
			{Number: 100, Egress: true, Action: "allow", Protocol: "-1", IPv4: anywhere},
			{Number: 32767, Action: "deny", Protocol: "-1", IPv4: anywhere},
			{Number: 32767, Egress: true, Action: "deny", Protocol: "-1", IPv4: anywhere},
		}}
	}
	f := &Facts{
		Region: "eu-west-1", Unread: map[Call]string{}, ClusterName: "demo", Entry: &AccessEntry{Type: "EC2_LINUX"}, CNI: &CNI{},
		Instance: &Instance{ID: "i-1", State: "running", Subnet: "subnet-nodes", Address: ip("10.0.1.5"), SecurityGroups: []string{"sg-node"}, Account: "1"},
		Cluster: &Cluster{
			Cluster: spec.Cluster{Name: "demo", Endpoint: endpoint, CertificateAuthority: authority(1), ServiceCIDR: "172.20.0.0/16"},
			Version: 32, Status: "ACTIVE", Authentication: "API", VPC: "vpc-1", Private: true,
		},
		Role: &Role{
			ARN: "arn:aws:iam::1:role/node", Decisions: map[string]Decision{},
			Trust: `{"Statement": {"Effect": "Allow", "Principal": {"Service": "ec2.amazonaws.com"}, "Action": "sts:AssumeRole"}}`,
		},
		VPC: VPC{
			ID: "vpc-1", DNSSupport: true, DNSHostnames: true,
			Subnets: []Subnet{{ID: "subnet-nodes", Range: cidr("10.0.1.0/24"), Account: "1"}, {ID: "subnet-outer", Range: cidr("10.0.0.0/24")}, {ID: "subnet-control", Range: cidr("10.0.2.0/24")}},
			RouteTables: []RouteTable{
				{ID: "rtb-nodes", Main: []bool{true}, Routes: []Route{local, {IPv4: anywhere, NAT: "nat-1"}}},
				{ID: "rtb-outer", Subnets: []string{"subnet-outer", "subnet-control"}, Routes: []Route{local, {IPv4: anywhere, Gateway: "igw-1"}}},
			},
			NATs: []NAT{{ID: "nat-1", State: "available", Subnet: "subnet-outer", Addresses: []netip.Addr{ip("198.51.100.7")}}},
			ACLs: []ACL{open("nodes"), open("outer"), open("control")},
			SecurityGroups: []SecurityGroup{
				{ID: "sg-node", Outbound: []Rule{{Protocol: "-1", IPv4: cidrs("0.0.0.0/0")}}},
				{ID: "sg-server", Inbound: []Rule{{Protocol: "tcp", From: 443, To: 443, Groups: []string{"sg-node"}}}},
			},
			ClusterInterfaces: []Interface{{Subnet: "subnet-control", Address: ip("10.0.2.10"), SecurityGroups: []string{"sg-server"}}},
		},
	}
	v := &f.VPC
	s := site{f, &v.RouteTables[0], &v.RouteTables[1], &v.ACLs[0], &v.ACLs[1], &v.ACLs[2], &v.SecurityGroups[0], &v.SecurityGroups[1]}
	s.boot("amazon-eks-node-al2023-x86_64-standard-1.32-v20260224", nodeConfig())
	return s
}

// boot gives the instance an image and user data, and its role all that those need.
func (s site) boot(image, userData string) {
	g := &carrier.Group{UserData: text.File("user-data", userData), Target: carrier.Image(image).Or(target.Target{Launch: target.SelfManaged})}
	s.Image, s.UserData = image, load.Group{At: g.UserData.OriginAt(0), Carried: g}.Boot()
	for _, action := range s.Actions() {
		s.Role.Decisions[action] = Decision{Outcome: "allowed"}
	}
}

func (s site) noWayOut() { s.table.Routes = s.table.Routes[:1] }

func (s site) publicOnly() { s.Cluster.Private, s.Cluster.Public = false, true }

// example is a change to a sound node, the cause that follows, and a phrase of the result. With no cause no check may
// fail, unless the phrase says so.
type example struct {
	change func(site)
	cause  diagnose.Cause
	phrase string
}

func run(t *testing.T, examples map[string]example) {
	for name, e := range examples {
		t.Run(name, func(t *testing.T) {
			s := newSite()
			e.change(s)
			r := Diagnose(s.Facts, new(diagnose.Case))
			whole := fmt.Sprintln(r.Verdict, r.Message, r.Fix, r.Evidence, r.Notes, r.Next, "can be", r.Candidates)
			for _, check := range r.Checks {
				whole += fmt.Sprintf("%s: %s, %s\n", check.Name, check.Status, check.Detail)
			}
			alarm := e.cause == "" && strings.Contains(whole, ": fail") && !strings.Contains(e.phrase, ": fail")
			if r.Cause != e.cause || alarm || r.Verdict == diagnose.Healthy || !strings.Contains(whole, e.phrase) {
				t.Errorf("want %q with %q, got %q\n%s", e.cause, e.phrase, r.Cause, whole)
			}
		})
	}
}
