package account

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/nodeboot/nodeboot/internal/diagnose"
)

const https = 443

// end is one end of a connection.
type end struct {
	name string
	// at holds its address. It is not valid for a public one, since AWS's own change.
	at     netip.Prefix
	subnet string
	groups []string
	// list is a prefix list that is known to hold it.
	list string
	// dual is set where IPv6 may be used too. Rules for that are not followed, and only make a failure unsure.
	dual bool
}

type match int

const (
	no match = iota
	maybe
	yes
)

func isPrivate(r netip.Prefix) bool {
	for _, private := range []string{"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10"} {
		if holds(netip.MustParsePrefix(private), r) {
			return true
		}
	}
	return false
}

func holds(outer, inner netip.Prefix) bool {
	return outer.Bits() <= inner.Bits() && outer.Contains(inner.Addr())
}

// in says whether the end's address is in any of some ranges.
func (e end) in(ranges ...netip.Prefix) (m match) {
	for _, r := range ranges {
		switch {
		case r.Addr().Is6() && e.dual:
			m = maybe
		case !r.Addr().Is4():
		case r.Bits() == 0 || e.at.IsValid() && holds(r, e.at):
			return yes
		case e.at.Overlaps(r) || !e.at.IsValid() && !isPrivate(r):
			m = maybe
		}
	}
	return m
}

func directionWords(outbound bool) (way, direction string) {
	if outbound {
		return "out to", "outbound"
	}
	return "in from", "inbound"
}

// carries reports whether a rule is about a TCP port.
func carries(protocol string, from, to, port int) bool {
	return protocol == "-1" || (protocol == "tcp" || protocol == "6") && from <= port && port <= to
}

// groupsLet says whether the security groups of one end allow port 443 out to the other, or in from it. They keep
// track of connections, so replies need no rule.
func (f *Facts) groupsLet(own, other end, outbound bool) outcome {
	if len(own.groups) == 0 {
		return open("the security groups of %s are not known", own.name)
	}
	way, direction := directionWords(outbound)
	o := fail(diagnose.SecurityGroup, "no security group of %s (%s) lets port 443 %s %s",
		own.name, list(own.groups), way, other.name).
		fixf("in %s, allow TCP port 443 %s %s", own.groups[0], way, other.asRule())
	var doubts []outcome
	for _, id := range own.groups {
		group := find(f.VPC.SecurityGroups, func(g SecurityGroup) bool { return g.ID == id })
		if group == nil {
			doubts = append(doubts, f.absent(DescribeSecurityGroups, id))
			continue
		}
		rules := group.Inbound
		if outbound {
			rules = group.Outbound
		}
		var peers []string
		for _, rule := range rules {
			if !carries(rule.Protocol, rule.From, rule.To, https) {
				continue
			}
			peers = slices.Concat(peers, spelt(rule.IPv4), spelt(rule.IPv6), rule.Groups, rule.Lists)
			switch m, unread := f.names(rule, other); {
			case m == yes:
				return pass("%s lets port 443 %s %s", id, way, other.name)
			case unread != "":
				doubts = append(doubts, f.absent(GetPrefixListEntries, unread))
			case m == maybe:
				doubts = append(doubts, open("%s lets port 443 %s only some of the addresses that %s may have", id, way, other.name))
			}
		}
		o = o.shownBy(DescribeSecurityGroups, fmt.Sprintf("%s, %s on port 443: %s", id, direction, list(peers)))
	}
	if len(doubts) > 0 {
		return doubts[0]
	}
	return o
}

// names says whether a rule is for an end, and gives a prefix list that it could not look into.
func (f *Facts) names(rule Rule, e end) (m match, unread string) {
	isOwn := func(group string) bool { return slices.Contains(e.groups, group) }
	if slices.ContainsFunc(rule.Groups, isOwn) || slices.Contains(rule.Lists, e.list) {
		return yes, ""
	}
	if len(rule.Groups) > 0 && e.at.IsValid() && len(e.groups) == 0 {
		m = maybe
	}
	ranges := slices.Concat(rule.IPv4, rule.IPv6)
	for _, id := range rule.Lists {
		entries, ok := f.VPC.PrefixLists[id]
		if ranges = append(ranges, entries...); !ok {
			unread = id
		}
	}
	return max(m, e.in(ranges...)), unread
}

// asRule is how a rule would best name the end.
func (e end) asRule() string {
	switch {
	case len(e.groups) > 0:
		return e.groups[0]
	case e.at.IsValid():
		return e.at.String()
	}
	return cmp.Or(e.list, "0.0.0.0/0")
}

// ports is a range of TCP ports, both ends included.
type ports struct{ from, to int }

func (p ports) String() string {
	if p.from == p.to {
		return fmt.Sprint("port ", p.from)
	}
	return fmt.Sprintf("ports %d-%d", p.from, p.to)
}

// The ports from which each kind of client connects.
var (
	linuxPorts   = ports{32768, 60999}
	windowsPorts = ports{49152, 65535}
	natPorts     = ports{1024, 65535}
)

// aclsOfClient judges a connection at the edge of the client's subnet. An ACL keeps no track, so replies need a rule.
func (f *Facts) aclsOfClient(client, server end, replies ports) outcome {
	return all(f.aclLets(client.subnet, server, true, ports{https, https}), f.aclLets(client.subnet, server, false, replies))
}

// aclsBetween judges a connection between two subnets of the VPC. Within one, no ACL is asked.
func (f *Facts) aclsBetween(client, server end, replies ports) outcome {
	if client.subnet == server.subnet {
		return pass("%s is in the node's own subnet", server.name)
	}
	return all(f.aclsOfClient(client, server, replies), f.aclsOfServer(client, server.subnet, replies))
}

func (f *Facts) aclsOfServer(client end, subnet string, replies ports) outcome {
	return all(f.aclLets(subnet, client, false, ports{https, https}), f.aclLets(subnet, client, true, replies))
}

// aclLets says whether a subnet's ACL lets some ports out to an end, or in from it.
func (f *Facts) aclLets(subnet string, other end, outbound bool, wanted ports) outcome {
	acl := find(f.VPC.ACLs, func(a ACL) bool { return slices.Contains(a.Subnets, subnet) })
	if acl == nil {
		return f.absent(DescribeNetworkACLs, "the ACL of "+subnet)
	}
	entries := slices.DeleteFunc(slices.Clone(acl.Entries), func(e ACLEntry) bool { return e.Egress != outbound })
	slices.SortStableFunc(entries, func(a, b ACLEntry) int { return cmp.Compare(a.Number, b.Number) })
	// Between two of these ports, every rule says the same.
	edges := []int{wanted.from, wanted.to + 1}
	for _, e := range entries {
		edges = append(edges, min(max(e.From, wanted.from), wanted.to+1), min(max(e.To+1, wanted.from), wanted.to+1))
	}
	slices.Sort(edges)
	edges = slices.Compact(edges)
	var count [yes + 1]int
	var blocker string
	for i, port := range edges[:len(edges)-1] {
		m, by := decide(entries, other, port)
		if count[m] += edges[i+1] - port; m == no {
			blocker = cmp.Or(blocker, by)
		}
	}
	way, direction := directionWords(outbound)
	what, total := fmt.Sprintf("%s %s %s", wanted, way, other.name), wanted.to-wanted.from+1
	if total > 1 {
		what = "the replies on " + what
	}
	o := fail(diagnose.NetworkACL, "%s of %s drops %s", acl.ID, subnet, what).
		shownBy(DescribeNetworkACLs, fmt.Sprintf("%s, %s: %s", acl.ID, direction, blocker)).
		fixf("in %s, allow TCP %s %s, with a lower number than any rule that denies it", acl.ID, wanted, direction)
	switch {
	case count[no] == total:
		return o
	case count[no] > total/100: // Hardening guides close single ports, such as 3389, and a client tries again.
		return o.atMost(likely, fmt.Sprintf("only on %d%% of those ports", count[no]*100/total))
	case count[maybe] > total/100:
		return open("%s allows %s for only some of the addresses that it may have", acl.ID, what)
	}
	return pass("%s lets requests and replies through", acl.ID)
}

// decide applies rules, the lowest number first, to one port. It names the rule that settles it.
func decide(entries []ACLEntry, other end, port int) (m match, by string) {
	var mayAllow, mayDeny bool
	by = "no rule allows it, so the last one (*) denies it"
	for _, e := range entries {
		if !carries(e.Protocol, e.From, e.To, port) || e.Number >= lastRule {
			continue
		}
		allows, applies := e.Action == "allow", other.in(e.IPv4, e.IPv6)
		if applies == yes {
			m, by = no, fmt.Sprintf("rule %d denies %s", e.Number, e.IPv4)
			if allows {
				m = yes
			}
			break
		}
		mayAllow = mayAllow || applies == maybe && allows
		mayDeny = mayDeny || applies == maybe && !allows && e.IPv4.IsValid()
	}
	mayUseIPv6 := other.dual && slices.ContainsFunc(entries, func(e ACLEntry) bool {
		return e.IPv6.IsValid() && e.Action == "allow" && carries(e.Protocol, e.From, e.To, port)
	})
	if m == yes && mayDeny || m == no && (mayAllow || mayUseIPv6) {
		return maybe, ""
	}
	return m, by
}

// lastRule is the number of the rule that ends every ACL.
const lastRule = 32767
