package account

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/diagnose"
	"github.com/nodeboot/nodeboot/target"
)

// service is an API of AWS that a node calls, named as its VPC endpoint is.
type service struct {
	name string
	// doubt says why this node may do without it.
	doubt string
}

// services lists those that the node needs, in the order of a boot.
func (f *Facts) services() (services []service) {
	add := func(name, doubt string) {
		if !slices.ContainsFunc(services, func(s service) bool { return s.name == name }) {
			services = append(services, service{name, doubt})
		}
	}
	if f.naming() == byInstanceID && f.CNI == nil {
		add("ec2", "only the VPC CNI needs EC2 on a node that is named by its ID")
	}
	add("ec2", "")
	for _, action := range f.userDataActions() {
		name, _, _ := strings.Cut(action, ":")
		if slices.Contains([]string{"eks", "ssm", "secretsmanager"}, name) {
			add(name, "")
		}
	}
	for _, name := range []string{"ecr.api", "ecr.dkr", "s3"} {
		add(name, f.withoutECR())
	}
	if f.CNI != nil && f.CNI.Via != "" && f.os() != target.Windows {
		add(f.CNI.Via, "")
	}
	return services
}

// withoutECR says why the node may get its system images from somewhere else.
func (f *Facts) withoutECR() string {
	switch {
	case f.os() == target.Windows:
		return "a Windows image holds its system images"
	case f.Instance != nil && f.Instance.ranCNI():
		return "the node has got the CNI's image"
	case f.mentions("mirror", "hosts.toml", "certs.d"):
		return "the user data may set a mirror for ECR"
	}
	return ""
}

func (f *Facts) toAWS(p place) path {
	out := f.leave(p.subnet, p.withoutAddress, false)
	var paths []path
	var lacking []service
	for _, s := range f.services() {
		if endpoint := f.endpoint(p, s.name); endpoint != nil {
			paths = append(paths, f.throughEndpoint(p, s.name, endpoint).atMost(likely, s.doubt))
		} else {
			lacking = append(lacking, s)
		}
	}
	if len(lacking) > 0 {
		paths = slices.Insert(paths, 0, f.withoutEndpoints(p, lacking, out, len(paths) > 0))
	}
	return merge(paths, all)
}

// endpointsOf lists the endpoints of a service, usable or not.
func (f *Facts) endpointsOf(name string) []Endpoint {
	return slices.DeleteFunc(slices.Clone(f.VPC.Endpoints), func(e Endpoint) bool {
		return !strings.HasSuffix(e.Service, "."+f.Region+"."+name) && !strings.HasSuffix(e.Service, "."+f.Region+"."+name+".cn")
	})
}

// endpoint gives the one that a node's calls of a service go to, if any. One that changes the name's address comes first.
func (f *Facts) endpoint(p place, name string) *Endpoint {
	usable := slices.DeleteFunc(f.endpointsOf(name), func(e Endpoint) bool { return f.unusable(p, e) != "" })
	return cmp.Or(
		find(usable, func(e Endpoint) bool { return e.Type != "Gateway" }),
		find(usable, func(Endpoint) bool { return true }))
}

// unusable says why an endpoint does not get a node's calls.
func (f *Facts) unusable(p place, e Endpoint) string {
	switch table := f.VPC.table(p.subnet); {
	case !strings.EqualFold(e.State, "available"):
		return "is " + e.State
	case e.Type == "Gateway" && (table == nil || !slices.Contains(e.RouteTables, table.ID)):
		return "is not in the route table of " + p.subnet
	case e.Type != "Gateway" && (!e.PrivateDNS || e.OnlyInbound):
		return "has private DNS turned off"
	case e.Type != "Gateway" && len(e.Subnets) == 0:
		return "is in no subnet"
	}
	return ""
}

func (f *Facts) throughEndpoint(p place, name string, e *Endpoint) path {
	policy := pass("the node's calls reach their VPC endpoints")
	if !allowsAll(e.Policy) {
		policy = open("the %s endpoint %s has a policy of its own, which is not judged", name, e.ID)
	}
	if e.Type == "Gateway" {
		server := end{name: "S3"}
		if route := find(f.VPC.table(p.subnet).Routes, func(r Route) bool { return r.Gateway == e.ID }); route != nil {
			server.list = route.List
		}
		way := f.public(p, server, wayOut{outcome: pass("%s reaches S3 through %s", p.subnet, e.ID)})
		way.gate = policy
		return way
	}
	interfaces := slices.DeleteFunc(slices.Clone(f.VPC.EndpointInterfaces), func(i Interface) bool {
		return !slices.Contains(e.Interfaces, i.ID)
	})
	servers := f.ends("the "+name+" endpoint "+e.ID, interfaces, e.Subnets, e.SecurityGroups)
	if len(servers) == 0 {
		return unknownPath(f.absent(DescribeNetworkInterfaces, "the interfaces of "+e.ID))
	}
	for i := range servers {
		servers[i].groups = e.SecurityGroups
	}
	way, admits := f.direct(p, servers)
	if way.gate = policy; admits.level != passes {
		admits.cause = diagnose.VPCEndpoint
		way.gate = all(admits, policy)
	}
	return way.atMost(likely, f.otherResolver())
}

// withoutEndpoints judges the way to the public addresses of some services. HasOthers says that endpoints serve the rest.
func (f *Facts) withoutEndpoints(p place, lacking []service, out wayOut, hasOthers bool) path {
	way := f.public(p, end{name: "AWS's public addresses"}, out)
	way.gate = pass("the node's other calls need no endpoint")
	if !hasOthers {
		way.gate = pass("the node's calls go to no VPC endpoint")
	}
	if out.level > unknown {
		way.route, way.gate = f.unreached(p, lacking, out)
	}
	// One service that is surely needed makes the fault sure.
	if !slices.ContainsFunc(lacking, func(s service) bool { return s.doubt == "" }) {
		way = way.atMost(likely, lacking[0].doubt)
	}
	if hidden := f.hiddenEndpoints(p); hidden != "" {
		way = way.atMost(unknown, "there may be VPC endpoints: "+hidden)
		way.gate = open("%s", hidden)
	} else if table := f.VPC.table(p.subnet); table != nil && table.elsewhere() != "" {
		way = way.atMost(unknown, "shared endpoints may lie behind "+table.elsewhere())
	}
	return way
}

// unreached words the fault of a subnet with no way out. Where the VPC is laid out for endpoints, one of those is
// missing, and otherwise a route.
func (f *Facts) unreached(p place, lacking []service, out wayOut) (route, gate outcome) {
	var names []string
	gate = fail(diagnose.VPCEndpoint, "")
	for _, s := range lacking {
		names = append(names, s.name)
		for _, e := range f.endpointsOf(s.name) {
			gate = gate.shownBy(DescribeVpcEndpoints, fmt.Sprintf("the %s endpoint %s %s", s.name, e.ID, f.unusable(p, e)))
		}
	}
	// Many a VPC has an endpoint for S3 only to save on its NAT gateway.
	meant := len(f.endpointsOf("ec2"))+len(f.endpointsOf("ecr.api"))+len(f.endpointsOf("ecr.dkr")) > 0
	if !out.none || !meant {
		route = out.outcome
		route.detail += ", so the node cannot reach " + list(names)
		return route, pass("no VPC endpoint stands in the way")
	}
	gate.detail = fmt.Sprintf("%s, and no usable VPC endpoint for %s", out.detail, list(names))
	gate.evidence = append(gate.evidence, out.evidence...)
	gate.fix = "add an endpoint for " + list(names) + ": s3 as a gateway in the node's route table, any other with private DNS"
	return pass("%s is laid out for VPC endpoints", p.subnet), gate
}

// hiddenEndpoints says why the VPC may have endpoints that were not listed.
func (f *Facts) hiddenEndpoints(p place) string {
	subnet := f.VPC.subnet(p.subnet)
	switch {
	case f.Unread[DescribeVpcEndpoints] != "":
		return f.Unread[DescribeVpcEndpoints]
	case subnet == nil:
		return f.absent(DescribeSubnets, p.subnet).detail
	case subnet.Account != "" && f.account() != "" && subnet.Account != f.account():
		return "the VPC is shared by account " + subnet.Account + ", which alone can list them"
	}
	return ""
}

// account gives the node's, if it is known.
func (f *Facts) account() string {
	if f.Instance != nil {
		return f.Instance.Account
	}
	if f.Role != nil {
		if parts := strings.Split(f.Role.ARN, ":"); len(parts) > 4 {
			return parts[4]
		}
	}
	return ""
}

// ownResolvers lists those of the VPC that are not Amazon's.
func (f *Facts) ownResolvers() []string {
	amazon := []string{"AmazonProvidedDNS", "169.254.169.253", "fd00:ec2::253"}
	for _, table := range f.VPC.RouteTables {
		for _, route := range table.Routes {
			if route.Gateway == "local" && route.IPv4.IsValid() {
				amazon = append(amazon, route.IPv4.Addr().Next().Next().String())
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(f.VPC.Resolvers), func(r string) bool { return slices.Contains(amazon, r) })
}

// otherResolver says why names may not resolve to the VPC's private addresses.
func (f *Facts) otherResolver() string {
	if own := f.ownResolvers(); len(own) > 0 {
		return "the VPC has resolvers of its own (" + list(own) + ")"
	}
	return ""
}

func (f *Facts) dns() outcome {
	if f.VPC.ID == "" {
		return open("%s", cmp.Or(f.Unread[DescribeInstances], f.Unread[DescribeSubnets], "the node's VPC is not known"))
	}
	if why := f.Unread[DescribeVpcAttribute]; why != "" {
		return open("%s", why)
	}
	resolver := cmp.Or(f.Unread[DescribeVpcs], f.Unread[DescribeDhcpOptions], f.otherResolver())
	off := func(attribute string) outcome {
		return fail(diagnose.DNSFailure, "%s has %s turned off", f.VPC.ID, attribute).
			shownBy(DescribeVpcAttribute, f.VPC.ID+": "+attribute+" is false").fixf("turn on %s for %s", attribute, f.VPC.ID)
	}
	switch {
	case !f.VPC.DNSSupport && f.setsProxy():
		return off("enableDnsSupport").atMost(likely, "the user data sets a proxy, which resolves names itself")
	case !f.VPC.DNSSupport:
		return off("enableDnsSupport").atMost(likely, resolver)
	case !f.VPC.DNSHostnames:
		return off("enableDnsHostnames").atMost(unsupported, "nodes may join in spite of that")
	case resolver != "":
		return open("%s", resolver)
	}
	return pass("%s has both DNS attributes on, and uses Amazon's resolver", f.VPC.ID)
}
