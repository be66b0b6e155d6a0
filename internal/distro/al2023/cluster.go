package al2023

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/cluster"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
)

var (
	ruleIncomplete = finding.DefineFatal("nodeconfig-incomplete", finding.Bootstrap, "nodeadm",
		"The NodeConfig lacks cluster details",
		"Unlike `bootstrap.sh`, nodeadm never looks the cluster up. The user data must give `name`, "+
			"`apiServerEndpoint`, `certificateAuthority` and `cidr`, and `id` on an Outpost. Files in `/etc/eks/nodeadm.d` "+
			"are read too late to supply them. A spec's `cluster.discover` looks them up at boot.")
	ruleBadCluster = finding.DefineFatal("nodeconfig-cluster", finding.Register, "kubelet",
		"A cluster detail in the NodeConfig cannot work",
		"nodeadm checks only that each detail is there. A name, endpoint, certificate or service range of the wrong "+
			"form stops nodeadm later, or keeps kubelet from reaching the API server.")
	ruleUnexpanded = finding.DefineFatal("nodeconfig-unexpanded", finding.Register, "kubelet",
		"A NodeConfig holds a variable that nothing expands",
		"No shell or template engine reads a NodeConfig on the node, so `${NAME}` and `$(command)` stay as they are. "+
			"Render the template before launch, or have a script write a drop-in to `/etc/eks/nodeadm.d` from an "+
			"unquoted here-document.")
	ruleDerivedDNS = finding.Define("nodeconfig-derived-dns", diag.Warning,
		"The DNS address does not fit the service range",
		"nodeadm derives the address from the text of `cidr`: it puts 10 after the last dot, or `a` after an IPv6 address. "+
			"That is right only if `cidr` starts at the range's first address. Otherwise pods cannot resolve names. The same "+
			"happens with a `clusterDNS` that was copied from a cluster with another range.")
)

const fixUnexpanded = "fill the value in before launch, or write it from a script with an unquoted here-document"

// requiredFields are in the order in which nodeadm asks for them.
var requiredFields = []string{"name", "apiServerEndpoint", "certificateAuthority", "cidr"}

var placeholders = lazyregexp.New(`\$\{[^}\n]+\}|\$\([^)\n]+\)|\{\{[^}\n]+\}\}|(?:^|[^\w$])(\$[A-Z][A-Z_]{2,}\w*)`)

// unexpanded returns the first thing in s that a shell or a template engine was meant to replace.
func unexpanded(s string) string {
	if !strings.ContainsAny(s, "${") {
		return ""
	}
	if match := placeholders().FindStringSubmatch(s); match != nil {
		return cmp.Or(match[1], match[0])
	}
	return ""
}

// validate mirrors nodeadm's own validation, and returns the finding about missing details, if any. It replaces them
// with unknown values, so that the rest of the node can still be checked.
func (c *nodeConfig) validate() *finding.Finding {
	cluster := c.spec.Ensure(text.Origin{}, "cluster")
	required := requiredFields
	if cluster.Get("enableOutpost").IsTrue() {
		required = append(slices.Clone(required), "id")
	}
	at := cluster.Where().Or(c.spec.Where())
	var missing []string
	for _, name := range required {
		if cluster.Get(name).Str() != "" {
			continue
		}
		cluster.Put(name, value.NewUnknown(text.Origin{}, "the cluster's "+name))
		c.open = c.open || c.unfinished
		switch i := slices.IndexFunc(c.unread, func(u unread) bool { return slices.Contains(u.fields, name) }); {
		case c.open:
		case i >= 0: // It is in text that nodeadm skips.
			c.broken, c.causes = true, append(c.causes, unread{c.unread[i].finding, []string{name}})
		default:
			missing = append(missing, name)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	c.broken = true
	if missing[0] == "id" {
		return finding.New(ruleIncomplete, cluster.Get("enableOutpost").Where(), "enableOutpost needs spec.cluster.id").
			About(finding.Setting, "spec.cluster.id").So(nodeadmStops).
			Fixf("add the cluster's id, or remove enableOutpost unless the control plane runs on an Outpost")
	}
	f := finding.New(ruleIncomplete, at, "spec.cluster lacks %s", strings.Join(missing, ", ")).So(nodeadmStops).
		About(finding.Setting, "spec.cluster").Fixf("copy the values from `aws eks describe-cluster`: nodeadm looks nothing up")
	if slices.Contains(missing, "cidr") {
		f.Advise("cidr is the service range, kubernetesNetworkConfig.serviceIpv4Cidr")
	}
	return f
}

// escalateCauses turns the warnings about skipped text into errors, where the node needed that text.
func (c *nodeConfig) escalateCauses() {
	for _, u := range c.causes {
		if u.finding.Severity == diag.Warning {
			u.finding.Stops(finding.Bootstrap, "nodeadm").Then("spec.cluster then lacks %s", u.fields[0])
		}
	}
}

// checkCluster checks the details that kubelet is started with.
func checkCluster(details *value.Value, found *finding.List) {
	identity := "name"
	if details.Get("enableOutpost").IsTrue() {
		identity = "id"
	}
	check := func(name string, faultIn func(string) *cluster.Fault) {
		v := details.Get(name)
		if v == nil || reportUnexpanded(v, "spec.cluster."+name, found) != nil || !v.Known() {
			return
		}
		if fault := faultIn(v.Str()); fault != nil {
			found.Add(ruleBadCluster, v.Where(), "%s %s", name, fault.Cause).About(finding.Setting, "spec.cluster."+name).
				Fixf("%s", fault.Fix)
		}
	}
	check(identity, func(name string) *cluster.Fault { return cluster.CheckName(strings.TrimSpace(name)) })
	check("apiServerEndpoint", cluster.CheckEndpoint)
	check("certificateAuthority", cluster.CheckAuthority)
}

func reportUnexpanded(v *value.Value, name string, found *finding.List) *finding.Finding {
	placeholder := unexpanded(v.Str())
	if placeholder == "" {
		return nil
	}
	return found.Add(ruleUnexpanded, v.Where(), "%s holds %s, which nothing expands in a NodeConfig", name, placeholder).
		About(finding.Setting, name).Fixf(fixUnexpanded)
}

// dnsService is the address that EKS gives the DNS service, the range's tenth, and whether nodeadm derives it.
func dnsService(cidr string, prefix netip.Prefix) (address netip.Addr, derived bool) {
	address = prefix.Masked().Addr()
	for range 10 {
		address = address.Next()
	}
	guess, err := netip.ParseAddr(cluster.DerivedDNS(cidr))
	return address, err == nil && guess == address
}

// defaultDNS is the clusterDNS of nodeadm's config.json. It reports false where the range stops nodeadm.
func defaultDNS(cidr *value.Value, found *finding.List) (text.Text, bool) {
	unknown := text.Hole(byDefault, "the cluster's DNS address")
	if f := reportUnexpanded(cidr, "spec.cluster.cidr", found); f != nil {
		stopsNodeadm(f)
		return unknown, false
	}
	if !cidr.Known() {
		return unknown, true
	}
	if _, err := netip.ParsePrefix(cidr.Str()); err != nil {
		stopsNodeadm(found.Add(ruleBadCluster, cidr.Where(), "cidr %q is not a range with a prefix length", cidr.Str())).
			About(finding.Setting, "spec.cluster.cidr").Fixf("give the cluster's one service range, such as 10.100.0.0/16")
		return unknown, false
	}
	derived := cluster.DerivedDNS(cidr.Str())
	if _, err := netip.ParseAddr(derived); err != nil {
		return unknown, true // checkDNS says why
	}
	return text.At(byDefault, derived), true
}

// checkDNS reports the address in force, where it is derived wrongly or copied from another cluster.
func checkDNS(cidr, clusterDNS *value.Value, found *finding.List) {
	prefix, err := netip.ParsePrefix(cidr.Str())
	first := clusterDNS.Get("0")
	if err != nil || first == nil {
		return
	}
	switch address, derived := dnsService(cidr.Str(), prefix); {
	case first.Origin.By() == byDefault.By() && !derived:
		found.Add(ruleDerivedDNS, cidr.Where(), "from cidr %s nodeadm derives the DNS address %s, not the range's tenth address %s",
			cidr.Str(), cluster.DerivedDNS(cidr.Str()), address).About(finding.Setting, "spec.cluster.cidr").
			Fixf("give the range as DescribeCluster does, or set spec.kubelet.config.clusterDNS")
	case first.Where().IsUser() && clusterDNS.Len() == 1 && cluster.ForeignDNS(first.Str(), prefix):
		found.Add(ruleDerivedDNS, first.Where(), "clusterDNS %s belongs to a cluster whose service range is not %s",
			first.Str(), prefix).So("pods cannot resolve names if cidr is right").About(finding.Setting, "clusterDNS").
			Fixf("make sure that cidr is the cluster's service range, and not the VPC's; if it is, write %s", address)
	}
}

// clusterOf gives the details under the names that a Node uses.
func clusterOf(cluster *value.Value) *value.Value {
	details := value.NewMap(cluster.Origin).Put("name", cluster.Get("name")).Put("endpoint", cluster.Get("apiServerEndpoint")).
		Put("certificateAuthority", cluster.Get("certificateAuthority")).Put("serviceCIDR", cluster.Get("cidr"))
	if cluster.Get("enableOutpost").IsTrue() {
		details.Put("outpostID", cluster.Get("id"))
	}
	return details
}
