package account

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/nodeboot/nodeboot/internal/diagnose"
	"github.com/nodeboot/nodeboot/target"
)

// place is where a node is in the network, or where a new one would be.
type place struct {
	end
	public netip.Addr
	// withoutAddress is zero if it has a public address.
	withoutAddress outcome
	replies        ports
}

// path holds the outcomes for one destination. Gate is the destination's own say: the ranges of the cluster's public
// endpoint, or a VPC endpoint.
type path struct{ route, gate, groups, acls outcome }

func unknownPath(o outcome) path { return path{o, o, o, o} }

func (p path) atMost(l level, why string) path {
	return path{p.route.atMost(l, why), p.gate.atMost(l, why), p.groups.atMost(l, why), p.acls.atMost(l, why)}
}

func (p path) level() level { return max(p.route.level, p.gate.level, p.groups.level, p.acls.level) }

// merge joins paths, each outcome with its like.
func merge(paths []path, join func(...outcome) outcome) path {
	var route, gate, groups, acls []outcome
	for _, p := range paths {
		route, gate, groups, acls = append(route, p.route), append(gate, p.gate), append(groups, p.groups), append(acls, p.acls)
	}
	return path{join(route...), join(gate...), join(groups...), join(acls...)}
}

func single(address netip.Addr) netip.Prefix { return netip.PrefixFrom(address, address.BitLen()) }

const publicAddressFix = "launch the nodes into a subnet behind a NAT gateway, or have them given a public address"

func (f *Facts) placeOf(i *Instance) place {
	p := place{public: i.PublicAddress, replies: f.replyPorts()}
	p.end = end{name: "the node", at: single(i.Address), subnet: i.Subnet, groups: i.SecurityGroups}
	switch {
	case i.PublicAddress.IsValid():
	case i.State == "running":
		p.withoutAddress = fail(diagnose.NoRoute, "the instance has no public address").fixf(publicAddressFix)
	default:
		p.withoutAddress = open("an instance that is %s may lack the public address that it runs with", i.State)
	}
	return p
}

// places gives the instance's, or without one those that the group launches into.
func (f *Facts) places() (places []place) {
	if i := f.live(); i != nil {
		return []place{f.placeOf(i)}
	}
	if f.Group == nil {
		return nil
	}
	for _, id := range f.Group.Subnets {
		subnet := f.VPC.subnet(id)
		if subnet == nil || f.Instance != nil && f.Instance.Zone != subnet.Zone {
			continue
		}
		p := place{replies: f.replyPorts()}
		p.end = end{name: "a node in " + id, at: subnet.Range, subnet: id, groups: f.Group.SecurityGroups}
		if !*cmp.Or(f.Group.PublicAddress, &subnet.PublicAddress) {
			p.withoutAddress = fail(diagnose.NoRoute, "the group's instances get no public address there").fixf(publicAddressFix).
				atMost(unknown, f.Unread[DescribeTemplateVersions])
		}
		places = append(places, p)
	}
	return places
}

func (f *Facts) replyPorts() ports {
	if f.os() == target.Windows {
		return windowsPorts
	}
	return linuxPorts
}

// network judges the ways to AWS's APIs and to the API server.
func (f *Facts) network(places []place) (aws, server path) {
	if len(places) == 0 {
		o := open("%s", cmp.Or(f.Unread[DescribeInstances], f.Unread[DescribeSubnets], "EC2 does not say where the instance was"))
		return unknownPath(o), unknownPath(o)
	}
	var toAWS, toServer []path
	for _, p := range places {
		a, s := f.toAWS(p), f.toServer(p)
		if !p.at.IsValid() {
			a = unknownPath(open("%s has no IPv4 address", p.name))
			s = a
		}
		l, why := f.detour(f.VPC.table(p.subnet))
		toAWS, toServer = append(toAWS, a.atMost(l, why)), append(toServer, s.atMost(l, why))
	}
	aws, server = merge(toAWS, all), merge(toServer, all)
	if f.setsProxy() {
		through := open("the node's requests may go through the proxy that the user data sets")
		aws.route, server.route = all(aws.route, through), all(server.route, through)
	}
	return aws, server
}

// detour says why the node may not connect directly, and how sure a fault on the direct way is then.
func (f *Facts) detour(table *RouteTable) (level, string) {
	switch {
	case f.setsProxy():
		return unknown, "the user data sets a proxy"
	case f.unseenUserData() != "":
		return likely, "the node may use a proxy, as " + f.unseenUserData()
	case !f.isEKSImage() && table != nil && table.elsewhere() != "":
		return likely, "the AMI may be set up for a proxy behind " + table.elsewhere()
	}
	return fails, ""
}

// direct judges the way to the private addresses of one name. Admits is what the security groups at that end say.
func (f *Facts) direct(p place, servers []end) (way path, admits outcome) {
	var paths []path
	for _, server := range servers {
		back := f.routeTo(server, p.end)
		if back.level == passes {
			back = outcome{}
		}
		paths = append(paths, path{
			route: all(f.routeTo(p.end, server), back), acls: f.aclsBetween(p.end, server, p.replies),
			groups: f.groupsLet(p.end, server, true), gate: f.groupsLet(server, p.end, false),
		})
	}
	way = merge(paths, anyOf)
	admits, way.gate = way.gate, outcome{}
	return way, admits
}

// ends gives those of some interfaces, or where none is listed with its address, of the subnets that they must be in.
func (f *Facts) ends(name string, interfaces []Interface, subnets, groups []string) (ends []end) {
	for _, i := range interfaces {
		if subnet := f.VPC.subnet(i.Subnet); subnet == nil || subnet.Range.Contains(i.Address) {
			ends = append(ends, end{name: name, at: single(i.Address), subnet: i.Subnet, groups: i.SecurityGroups})
		}
	}
	if len(ends) > 0 || f.Unread[DescribeNetworkInterfaces] != "" {
		return ends
	}
	for _, id := range subnets {
		if subnet := f.VPC.subnet(id); subnet != nil && subnet.Range.IsValid() {
			ends = append(ends, end{name: name, at: subnet.Range, subnet: id, groups: groups})
		}
	}
	return ends
}

// public judges the way to a public address.
func (f *Facts) public(p place, server end, out wayOut) path {
	way := path{route: out.outcome, groups: f.groupsLet(p.end, server, true), acls: f.aclsOfClient(p.end, server, p.replies)}
	if out.level != passes {
		const why = "its address may be a private one on the way that the node is meant to take"
		way.groups, way.acls = way.groups.atMost(unknown, why), way.acls.atMost(unknown, why)
	} else if out.nat != nil {
		way.acls = all(way.acls, f.aclsOfServer(p.end, out.nat.Subnet, p.replies),
			f.aclsOfClient(end{subnet: out.nat.Subnet}, server, natPorts))
	}
	return way
}

func (f *Facts) toServer(p place) path {
	c := f.Cluster
	switch {
	case c == nil:
		return unknownPath(f.noCluster())
	case f.VPC.ID == "":
		return unknownPath(f.absent(DescribeSubnets, p.subnet))
	case c.OutpostID != "":
		return unknownPath(open("the way to a local cluster on an Outpost is not followed"))
	case f.toldOtherHost():
		return unknownPath(open("the node connects to %s, which is no address of EKS", f.told("endpoint")))
	}
	p.dual = c.isIPv6()
	// Only the cluster's own VPC has the private zone. From any other, the name of a public endpoint stays public.
	switch {
	case c.Private && c.VPC == f.VPC.ID:
		return f.toPrivateServer(p)
	case !c.Public:
		return f.toOtherVPC(p)
	}
	out := f.leave(p.subnet, p.withoutAddress, false)
	way := f.public(p, end{name: "the cluster's public endpoint", dual: p.dual}, out)
	way.gate = f.publicAccess(p, out)
	if way.route.level == fails {
		way.route.detail += ", so the node cannot reach the cluster's public endpoint"
		way.route.fix += "; or turn on private endpoint access"
	}
	if p.dual && f.VPC.table(p.subnet).leavesByIPv6() {
		const why = "the node may connect over IPv6"
		way.route, way.gate = way.route.atMost(likely, why), way.gate.atMost(likely, why)
	}
	if c.Private {
		return way.atMost(likely, "the node may reach the private endpoint in "+c.VPC)
	}
	return way
}

func (f *Facts) toPrivateServer(p place) path {
	c := f.Cluster
	servers := f.ends("the API server", f.VPC.ClusterInterfaces, c.Subnets, c.SecurityGroups)
	gate := pass("the node uses the private endpoint")
	if len(servers) == 0 {
		way := unknownPath(f.absent(DescribeNetworkInterfaces, "the cluster's interfaces"))
		way.gate = gate
		return way
	}
	for i := range servers {
		servers[i].dual = p.dual
	}
	way, admits := f.direct(p, servers)
	way.gate, way.groups = gate, all(way.groups, admits)
	if doubt := f.otherResolver(); c.Public && doubt != "" {
		way.gate = open("the node may be given the public endpoint, as %s", doubt)
		return way.atMost(likely, way.gate.detail)
	}
	return way
}

func (f *Facts) toOtherVPC(p place) path {
	way := unknownPath(open("the cluster's only endpoint is a private one in another VPC, %s", f.Cluster.VPC))
	table := f.VPC.table(p.subnet)
	// A NAT gateway may lead on to a transit gateway.
	if table != nil && !slices.ContainsFunc(f.VPC.RouteTables, func(t RouteTable) bool { return t.elsewhere() != "" }) {
		way.route = fail(diagnose.NoRoute, "%s, and no route of %s leads there", way.route.detail, f.VPC.ID).
			shownBy(DescribeRouteTables, table.String()).fixf("launch the nodes into %s", f.Cluster.VPC)
	}
	return way
}

// publicAccess says whether the cluster's public endpoint admits the address that the node's requests come from.
func (f *Facts) publicAccess(p place, out wayOut) outcome {
	ranges := f.Cluster.PublicRanges
	if len(ranges) == 0 || (end{}).in(ranges...) == yes {
		return pass("the public endpoint admits every address")
	}
	sources, owner := []netip.Addr{p.public}, "the node"
	if out.nat != nil {
		sources, owner = out.nat.Addresses, out.nat.ID
	}
	sources = slices.DeleteFunc(slices.Clone(sources), func(a netip.Addr) bool { return !a.IsValid() })
	if out.level != passes || len(sources) == 0 {
		return open("the public endpoint admits only %s, and the node's public address is not known", list(spelt(ranges)))
	}
	var each []outcome
	for _, source := range sources {
		o := pass("the public endpoint admits %s, the address of %s", source, owner)
		if (end{at: single(source)}).in(ranges...) != yes {
			o = fail(diagnose.PublicCIDR, "the cluster's public endpoint does not admit %s, the address of %s", source, owner).
				shownBy(DescribeCluster, "publicAccessCidrs: "+list(spelt(ranges))).
				fixf("turn on private endpoint access, or add %s to publicAccessCidrs", single(source))
		}
		each = append(each, o)
	}
	return anyOf(each...)
}
