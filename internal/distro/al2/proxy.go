package al2

import (
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/linux"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/text"
)

var ruleProxyMissing = finding.Define("proxy-incomplete", diag.Warning,
	"kubelet and containerd get a proxy for AWS, but another step of joining does not",
	"On AL2, `sandbox-image.service` logs in to ECR by itself, and from 1.26 on `bootstrap.sh` asks EC2 for the node's "+
		"name. Neither reads `/etc/environment`, nor the drop-ins of other units. Where the node reaches AWS without the "+
		"proxy, say so in `NO_PROXY`.")

// firstWithNameLookup is the first version for which bootstrap.sh runs private-dns-name.
const firstWithNameLookup = 26

func proxyOf(env map[string]text.Text) text.Text {
	if proxy := env["HTTPS_PROXY"]; proxy.Len() > 0 {
		return proxy
	}
	return env["https_proxy"]
}

// mayDoMore reports whether unread code is anything but the file in which proxies are commonly set.
func mayDoMore(code node.UnreadCode) bool { return !strings.Contains(code.What, "/etc/environment") }

// checkProxied reports the steps of joining that lack the proxy through which both daemons reach AWS.
func (b *boot) checkProxied(runtime map[string]text.Text) {
	proxy := proxyOf(runtime)
	bothHaveOne := proxy.Origin().IsUser() && !text.IsHole(proxy.String()) && proxyOf(b.m.Systemd.Unit("kubelet").Env).Len() > 0
	mayBeComplete := slices.ContainsFunc(b.node.Unread, mayDoMore) || b.node.Declared.Get("proxy") != nil
	if b.ubuntu() || !bothHaveOne || mayBeComplete || b.node.Fails() {
		return
	}
	// The AWS CLI makes both calls, and to it a leading dot covers the host itself too.
	direct := linux.NoProxy(runtime)
	for i, entry := range direct {
		direct[i] = strings.TrimPrefix(strings.TrimSpace(entry), ".")
	}
	isEdited := func(name string) bool { return b.m.FS.Stat(name).At.IsUser() }
	if proxyOf(b.m.Systemd.Unit("sandbox-image").Env).Len() == 0 && !linux.MayBypassProxy(direct, "ecr") &&
		!isEdited("/etc/eks/containerd/sandbox-image.service") && !isEdited("/etc/eks/containerd/pull-sandbox-image.sh") {
		b.found.Add(ruleProxyMissing, proxy.Origin(), "sandbox-image.service does not get this proxy").
			So("it cannot log in to ECR for the pause image, unless the node has another way there").
			About(finding.Setting, "sandbox-image").Fixf("give sandbox-image.service the same drop-in as containerd")
	}
	given := b.node.Settings.Get("environment")
	if given.Get("HTTPS_PROXY") == nil && given.Get("https_proxy") == nil && b.target.Kubernetes >= firstWithNameLookup &&
		!linux.MayBypassProxy(direct, "ec2") && !isEdited("/usr/bin/private-dns-name") {
		at := b.runs[0].call.At
		if !at.IsUser() {
			at = proxy.Origin()
		}
		b.found.Add(ruleProxyMissing, at, "bootstrap.sh does not get the proxy").
			So("it cannot ask EC2 for the node's name, unless the node has another way there").About(finding.Command, "bootstrap.sh").
			Fixf("export the proxy's variables to bootstrap.sh, or list EC2's endpoint in NO_PROXY")
	}
}
