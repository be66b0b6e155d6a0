package tfsource

import (
	"cmp"
	"strings"

	"github.com/nodeboot/nodeboot/internal/carrier"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/tflang"
)

func isCluster(site tflang.Site) bool {
	return site.Type == cluster || site.Type == module && modelOf(site.Source) == eksCluster
}

// instancesOf lists the instances of the root's sites that match.
func (s *siteReader) instancesOf(matches func(tflang.Site) bool) []*tflang.Instance {
	var all []*tflang.Instance
	for _, site := range s.sites {
		if matches(site) {
			all = append(all, s.Instances(site)...)
		}
	}
	return all
}

// either gives the first of several arguments that is set, as modules have renamed them.
func either(config *tflang.Value, names ...string) *tflang.Value {
	for _, name := range names {
		if v := config.Get(name); v.IsSet() {
			return v
		}
	}
	return nil
}

// maxLookups bounds a chain of data sources that each look up the cluster of the one before.
const maxLookups = 4

// versionOf gives the version of a cluster, or of the one that a data source looks up. It is "" for anything else.
func (s *siteReader) versionOf(in *tflang.Instance, depth int) string {
	switch {
	case in == nil || depth > maxLookups:
		return ""
	case in.Type == cluster:
		return s.statedVersion(in.Config().Get("version"))
	case in.Type == module:
		return s.statedVersion(either(in.Config(), "cluster_version", "kubernetes_version"))
	case in.Type == "data."+cluster && in.Config().Get("name") != nil:
		return s.versionOf(in.Config().Get("name").From, depth+1)
	default:
		return ""
	}
}

// clusterVersion finds a cluster by where its name comes from, or else by that name.
func (s *siteReader) clusterVersion(name *tflang.Value) string {
	if name == nil {
		return ""
	}
	if version := s.versionOf(name.From, 0); version != "" {
		return version
	}
	return s.versionByName(name.Str())
}

func (s *siteReader) versionByName(name string) string {
	if name == "" {
		return ""
	}
	return s.versionOf(s.named(isCluster, name, "cluster_name", "name"), 0)
}

// networkOf gives what the configuration states of a cluster's services.
func (s *siteReader) networkOf(in *tflang.Instance) (network carrier.Network) {
	if in == nil || in.Type != cluster && in.Type != module {
		return network
	}
	choices := s.Quietly(func() {
		config := in.Config()
		if in.Type == cluster {
			config = first(config.Get("kubernetes_network_config"))
		}
		network.IPv6 = either(config, "cluster_ip_family", "ip_family").Str() == "ipv6"
		network.ServiceRange = either(config, "cluster_service_ipv4_cidr", "service_ipv4_cidr").Str()
		if network.ServiceRange == "" {
			return
		}
		if vpcs := s.instancesOf(func(site tflang.Site) bool { return site.Type == vpc }); len(vpcs) == 1 {
			network.VPCRange = vpcs[0].Config().Get("cidr_block").Str()
		}
	})
	if len(choices) > 0 {
		return carrier.Network{} // Other values of the variables may give another.
	}
	return network
}

// namedNetwork is networkOf for the cluster that a name comes from, or that has it.
func (s *siteReader) namedNetwork(name *tflang.Value) carrier.Network {
	switch {
	case name.Str() == "":
		return carrier.Network{}
	case name.From != nil:
		return s.networkOf(name.From)
	}
	return s.networkOf(s.named(isCluster, name.Str(), "cluster_name", "name"))
}

// findNetwork gives a group that has no Network yet that of the root's only cluster, if its user data has that endpoint.
func (s *siteReader) findNetwork(g *carrier.Group) {
	var clusters []*tflang.Instance
	if g.Network == (carrier.Network{}) && !g.UserData.Known() {
		s.Quietly(func() { clusters = s.instancesOf(isCluster) })
	}
	if len(clusters) != 1 {
		return
	}
	shown, address := text.Show(g.UserData.String()), clusters[0].Address
	if strings.Contains(shown, "${"+address+".endpoint}") || strings.Contains(shown, "${"+address+".cluster_endpoint}") {
		g.Network = s.networkOf(clusters[0])
	}
}

// clusterAttribute gives what is known of a cluster before it is made, under the names of the EKS module's outputs.
func clusterAttribute(in *tflang.Instance, name string) *tflang.Value {
	config := in.Config()
	family := either(config, "cluster_ip_family", "ip_family")
	switch name {
	case "cluster_name":
		return either(config, "cluster_name", "name")
	case "cluster_id":
		// From version 19 on this is set only on Outposts, and nobody then reads it for a name.
		return config.Get("cluster_name")
	case "cluster_version":
		return either(config, "cluster_version", "kubernetes_version")
	case "cluster_ip_family":
		return cmp.Or(family, tflang.NewString(text.At(in.At, "ipv4")))
	case "cluster_service_cidr":
		if family == nil || family.Str() == "ipv4" {
			return either(config, "cluster_service_ipv4_cidr", "service_ipv4_cidr")
		}
	}
	return nil
}

// networkConfig gives a cluster's kubernetes_network_config, which EKS fills in where the configuration does not.
func networkConfig(in *tflang.Instance) *tflang.Value {
	const name = "kubernetes_network_config"
	given := first(in.Config().Get(name))
	return tflang.NewList(in.At, tflang.NewObject(in.At, func(key string) *tflang.Value {
		family := cmp.Or(either(given, "ip_family"), tflang.NewString(text.At(in.At, "ipv4")))
		switch {
		case key == "ip_family":
			return family
		case key == "service_ipv4_cidr" && family.Str() == "ipv6", key == "service_ipv6_cidr" && family.Str() == "ipv4":
			return tflang.NewString(text.At(in.At, ""))
		default:
			return cmp.Or(either(given, key), in.Computed(name).Get("0", key))
		}
	}))
}
