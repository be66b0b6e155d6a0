package kubelet

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
)

// checkFlagValues covers the flags that have no field.
func (s *startup) checkFlagValues() {
	for _, name := range slices.Sorted(maps.Keys(s.flags)) {
		f := s.flags[name]
		v := f.Value.Str()
		var problem, fix, meant string
		switch {
		case !f.Value.Known():
		case (name == "help" || name == "version") && v != "false":
			problem, fix = "--"+name+" only prints text", "remove it"
		case name == "cloud-provider" && v != "" && v != "external" && s.version >= 27:
			problem, fix = fmt.Sprintf("--cloud-provider=%s is not built into Kubernetes 1.27 and later", v), "use external"
			if v == "aws" {
				meant = "external"
			}
		case name == "container-runtime" && v != "remote" && (s.version >= 24 || v != "docker"):
			problem, fix = fmt.Sprintf("kubelet %s does not support --container-runtime=%s", s.version, v), "use remote"
		case name == "exit-on-lock-contention" && f.Value.IsTrue() && s.flags["lock-file"] == nil && !s.partial:
			problem, fix = "--exit-on-lock-contention needs --lock-file", "add that, or remove this"
		case name == "hostname-override" && v != "" && len(content.IsDNS1123Subdomain(strings.ToLower(strings.TrimSpace(v)))) > 0:
			s.warn(f.Value, "--hostname-override="+v+" is not a valid node name",
				"remove it: EKS expects the name that the image sets").
				So("the node cannot register").Stops(finding.Register, program).About(finding.Flag, name)
		case name == "node-ip" && v != "" && slices.ContainsFunc(strings.Split(v, ","), isNotIP):
			s.warn(f.Value, "kubelet ignores --node-ip="+v+", which is not an IP address",
				"give an address of the instance, or remove it").About(finding.Flag, name)
		case f.spec.syntax == "string" && len(f.Words) > 1 && strings.HasPrefix(v, "--"):
			s.warn(f.Value, fmt.Sprintf("--%s has no value and takes %s for one, so that flag is lost", name, v),
				"give it a value, or remove it").About(finding.Flag, name)
		}
		if problem != "" {
			refuse(s.found, badValue, f.origin(), v, problem, fix).About(finding.Flag, name).Over(f.Text).
				Editing(finding.Respell(f.Text.OriginAt(0), v, meant)...)
		}
	}
}

func isNotIP(s string) bool { return !isIP(strings.TrimSpace(s)) }

// warn reports a value that kubelet accepts. If part of the value is unknown, the finding enters no list.
func (s *startup) warn(v *value.Value, problem, fix string) *finding.Finding {
	f := describeFault(harmful, v.Where(), v.Str(), problem, fix).Over(v.Text())
	if v.Known() {
		s.found.Append(f)
	}
	return f
}

// checkHarm covers what kubelet accepts, but cannot be what the author meant.
func (s *startup) checkHarm() {
	if f := s.get("registerNode"); f.IsSet() && !f.IsTrue() {
		s.warn(f.Value, fmt.Sprintf("with %s kubelet never registers the node", f), "remove it").
			Stops(finding.Register, program).About(finding.Setting, f.path)
	}
	if f := s.get("maxPods"); f.IsSet() && f.number() == 0 {
		s.warn(f.Value, fmt.Sprintf("%s leaves no room for any pod, not even the CNI's", f), "raise it, or remove it").
			Stops(finding.Pods, program).About(finding.Setting, f.path)
	}
	anyone, mode := s.get("authentication.anonymous.enabled"), s.get("authorization.mode")
	if anyone.IsTrue() && mode.Str() == "AlwaysAllow" {
		s.warn(anyone.Value, fmt.Sprintf("with %s and %s, anyone who reaches kubelet's port can run commands in its pods",
			anyone, mode), "turn anonymous access off, and use Webhook").About(finding.Setting, anyone.path)
	}
	if f := s.get("cgroupDriver"); !slices.Contains([]string{"", "systemd", "cgroupfs"}, f.Str()) {
		s.warn(f.Value, fmt.Sprintf("%s is neither systemd nor cgroupfs, and kubelet treats it as cgroupfs", f),
			"use systemd, as containerd does").About(finding.Setting, f.path)
	}
	dns := s.get("clusterDNS")
	for _, item := range dns.Items() {
		if !isIP(item.Str()) {
			s.warn(item, fmt.Sprintf("kubelet ignores %q in %s, which is not an IP address, so pods do not get it as a name server",
				item.Str(), dns.name), "put one address in each item, without a port").About(finding.Setting, dns.path)
		}
	}
	if f := s.get("resolvConf"); f.Str() == "/run/systemd/resolve/stub-resolv.conf" {
		s.warn(f.Value, fmt.Sprintf("%s names the node's loopback resolver, which pods cannot reach, and on which CoreDNS loops", f),
			"use /run/systemd/resolve/resolv.conf").About(finding.Setting, f.path)
	}
	s.checkShares()
	s.checkUnits()
	s.checkLiterals()
}

// checkShares finds thresholds that were written as the share in use. 100% switches one off.
func (s *startup) checkShares() {
	const mostFree = 70
	for _, name := range []string{"evictionHard", "evictionSoft"} {
		f := s.get(name)
		for signal, v := range f.Fields() {
			if share, ok := parsePercentage(v.Str()); ok && share >= mostFree && share < 100 {
				s.warn(v, fmt.Sprintf("%s %s in %s is the share that must stay free", signal, v.Str(), f.name),
					fmt.Sprintf("to evict at %s in use, write %.3g%%", v.Str(), 100-share)).
					So("kubelet evicts pods from a nearly idle node").About(finding.Setting, name+"."+signal)
			}
		}
	}
}

// checkUnits finds sizes such as 500m, which is half a byte.
func (s *startup) checkUnits() {
	const leastBytes = 1 << 16
	for _, name := range []string{"kubeReserved", "systemReserved", "evictionHard", "evictionSoft"} {
		f := s.get(name)
		for _, key := range []string{"memory", "ephemeral-storage", "memory.available", "nodefs.available", "imagefs.available"} {
			v := f.Get(key)
			amount, ok := parseQuantity(v.Str())
			if ok && amount.Sign() > 0 && amount.CmpInt64(leastBytes) < 0 && !strings.ContainsAny(v.Str(), "kK") {
				s.warn(v, fmt.Sprintf("%s %s in %s is only %g bytes", key, v.Str(), f.name, amount.AsApproximateFloat64()),
					"add a suffix such as Mi or Gi; a small m means thousandths").About(finding.Setting, name+"."+key)
			}
		}
	}
}

// checkLiterals finds shell syntax in the free-form strings, which no other check looks at.
func (s *startup) checkLiterals() {
	if !s.config.HasString(func(v string) bool { return strings.ContainsAny(v, "$`") }) {
		return
	}
	reported := map[text.Origin]bool{}
	for _, f := range s.found.All {
		reported[f.At] = true
	}
	for path, v := range s.config.Leaves(nil) {
		if v.Kind() == value.String && !reported[v.Where()] && shellSyntax().MatchString(v.Str()) && s.get(path[0]).known {
			s.warn(v, fmt.Sprintf("kubelet uses the literal text %q for %s", v.Str(), path), "").About(finding.Setting, path.String())
		}
	}
}
