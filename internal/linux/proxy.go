package linux

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/internal/program/shell"
	"github.com/nodeboot/nodeboot/internal/text"
)

var (
	proxyCatches = finding.DefineFatal("proxy-catches-metadata", finding.Register, "kubelet",
		"Requests for the instance metadata go to the HTTP proxy",
		"The metadata address answers only the instance itself, so through a proxy a program learns nothing, or learns "+
			"about the proxy's host. `bootstrap.sh` then fails, and so does the AWS CLI that makes kubelet's tokens. List "+
			"`169.254.169.254` itself in both `no_proxy` and `NO_PROXY`: the AWS CLI understands neither ranges nor wildcards.")
	proxyCluster = finding.Define("proxy-catches-cluster", diag.Note,
		"Requests for the cluster's service addresses go to the HTTP proxy",
		"CNI plug-ins inherit containerd's environment, and some call the API server at its service address, which no "+
			"proxy outside the cluster can reach. The VPC CNI does not.")
)

// MetadataIP is the address of the instance metadata service.
const MetadataIP = "169.254.169.254"

// client is a way of reading the proxy variables.
type client struct {
	// proxy and except list the variables that it reads, the winner first.
	proxy, except string
	// ranges is set where an exception may be a CIDR, and spaces where a space separates two as a comma does.
	ranges, spaces bool
}

var (
	// curl does not read HTTP_PROXY, which a web request could set.
	curlClient   = client{"http_proxy all_proxy ALL_PROXY", "no_proxy NO_PROXY", true, true}
	wgetClient   = client{"http_proxy", "no_proxy", false, true}
	pythonClient = client{"http_proxy HTTP_PROXY", "no_proxy NO_PROXY", false, false}
	goTLSClient  = client{"HTTPS_PROXY https_proxy", "NO_PROXY no_proxy", true, false}
)

func firstSet(env map[string]text.Text, names string) (string, text.Text) {
	for name := range strings.FieldsSeq(names) {
		if env[name].Len() > 0 {
			return name, env[name]
		}
	}
	return "", text.Text{}
}

// proxied reports whether the client surely sends requests for an address to a proxy.
func (c client) proxied(env map[string]text.Text, address netip.Addr) bool {
	_, proxy := firstSet(env, c.proxy)
	_, except := firstSet(env, c.except)
	if proxy.Len() == 0 || text.IsHole(proxy.String()) {
		return false
	}
	for entry := range strings.FieldsFuncSeq(except.String(), func(r rune) bool { return r == ',' || r == ' ' && c.spaces }) {
		entry = strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(entry), "."), ":80")
		prefix, err := netip.ParsePrefix(entry)
		inRange := c.ranges && err == nil && prefix.Contains(address)
		if entry == "*" || entry == address.String() || inRange || couldBeAnything(entry) {
			return false
		}
	}
	return true
}

// couldBeAnything reports an unknown entry, unless it comes from the metadata, such as the VPC's range.
func couldBeAnything(entry string) bool {
	_, fromMetadata := text.MetadataPath(entry)
	return text.StartsWithHole(entry) && !fromMetadata
}

var (
	// awsDomain matches a domain above all of a region's endpoints, or else one endpoint, whose service it captures.
	awsDomain = lazyregexp.New(`^(?:(?:\*?\.)?(?:[a-z]+(?:-[a-z]+)+-\d\.)?|(.+)\.[^.]+\.)amazonaws\.com(?:\.cn)?(?::443)?$`)
	// otherDomain matches the domains of the other partitions, and that of the dual-stack endpoints.
	otherDomain = lazyregexp.New(`\b(?:amazonaws\.eu|c2s\.ic\.gov|sc2s\.sgov\.gov|csp\.hci\.ic\.gov|cloud\.adc-e\.uk|api\.aws)\b`)
)

// BypassesProxy reports whether an entry of NO_PROXY exempts an AWS service, such as "ec2", in some region under
// amazonaws.com. The answer decides rendered bytes on AL2023, so it must never change.
func BypassesProxy(noProxy []string, service string) bool {
	return slices.ContainsFunc(noProxy, func(entry string) bool {
		entry = strings.TrimSpace(entry)
		match := awsDomain().FindStringSubmatch(entry)
		if match == nil {
			return entry == "*"
		}
		// ECR's endpoints are api.ecr and ACCOUNT.dkr.ecr.
		return match[1] == "" || match[1] == service || service == "ecr" && strings.HasSuffix(match[1], ".ecr")
	})
}

// MayBypassProxy is BypassesProxy for findings. It also counts AWS's other domains, and entries that are not known.
func MayBypassProxy(noProxy []string, service string) bool {
	return slices.ContainsFunc(noProxy, func(entry string) bool {
		entry = otherDomain().ReplaceAllString(strings.TrimSpace(entry), "amazonaws.com")
		host := strings.TrimLeft(entry, "*.")
		return BypassesProxy([]string{entry}, service) || couldBeAnything(host) ||
			text.HasHole(host) && strings.HasPrefix(host, service+".")
	})
}

// NoProxy gives the entries of both spellings of the variable.
func NoProxy(env map[string]text.Text) []string {
	return strings.Split(env["NO_PROXY"].String()+","+env["no_proxy"].String(), ",")
}

// CheckBootstrapProxy reports whether the proxy variables stop bootstrap.sh, which uses curl.
func (m *Machine) CheckBootstrapProxy(env map[string]text.Text) bool {
	f := m.metadataProxied(env, curlClient)
	if f != nil {
		f.Then("bootstrap.sh cannot learn which instance it is on").Stops(finding.Bootstrap, "bootstrap.sh")
	}
	return f != nil
}

// CheckKubeletProxy judges kubelet's proxy variables. It runs the AWS CLI for its tokens.
func (m *Machine) CheckKubeletProxy(env map[string]text.Text) {
	if f := m.metadataProxied(env, pythonClient); f != nil {
		f.Then("the AWS CLI that makes kubelet's tokens gets no credentials")
	}
}

// CheckContainerdProxy judges containerd's proxy variables, which the CNI plug-ins inherit.
func (m *Machine) CheckContainerdProxy(env map[string]text.Text) {
	services, err := netip.ParsePrefix(m.Node.Cluster.Get("serviceCIDR").Str())
	if err == nil && goTLSClient.proxied(env, services.Addr().Next()) {
		m.report(proxyCluster, proxyPlace(env, goTLSClient), "containerd's NO_PROXY lacks the service range %s, "+
			"so a CNI plug-in that calls the API server goes to the proxy", services).Fixf("add %s to NO_PROXY", services)
	}
}

// proxyPlace is where the exceptions are written, or else the proxy.
func proxyPlace(env map[string]text.Text, c client) text.Origin {
	_, proxy := firstSet(env, c.proxy)
	_, except := firstSet(env, c.except)
	return except.Origin().Or(proxy.Origin())
}

// requestProxied reports a script's request for the metadata that goes to the proxy.
func (m *Machine) requestProxied(c *shell.Call, env map[string]text.Text, by client) bool {
	f := m.metadataProxied(env, by)
	if f != nil {
		f.Then("%s (%s) does not get this instance's answer", c.Name, c.At.Mention()).As(diag.Warning)
	}
	return f != nil
}

// metadataProxied reports a client that asks the proxy for the metadata, or gives nil. All the findings about one
// setting have one subject, so that only the gravest is shown.
func (m *Machine) metadataProxied(env map[string]text.Text, c client) *finding.Finding {
	if !c.proxied(env, netip.MustParseAddr(MetadataIP)) || !proxyPlace(env, c).IsUser() {
		return nil
	}
	proxy, _ := firstSet(env, c.proxy)
	name, except := firstSet(env, c.except)
	cause := "nothing exempts " + MetadataIP + " (no_proxy, NO_PROXY)"
	switch {
	case strings.Contains(except.String(), MetadataIP+" ") || strings.Contains(except.String(), " "+MetadataIP):
		cause = "only commas separate the entries of " + name + ", not spaces"
	case strings.Contains(except.String(), "169.254."):
		cause = name + " does not list " + MetadataIP + " itself, and this client reads no ranges or wildcards"
	case name != "":
		cause = name + " lacks " + MetadataIP
	}
	return m.Node.Findings.Add(proxyCatches, proxyPlace(env, c), "%s", cause).About(finding.Variable, "no_proxy").
		So("instance metadata requests go to the %s host", proxy).Fixf("add %s to both no_proxy and NO_PROXY", MetadataIP)
}
