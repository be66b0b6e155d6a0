package rules

import (
	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/text"
)

var basicLoginOnly = finding.Define("registry-login-basic-only", diag.Note,
	"containerd 1.x cannot trade a registry's `auth` for a token",
	"A spec's `auth` is sent with each request, as Basic authentication. From 2.1 on containerd also sends it to the "+
		"endpoint that hands out tokens. Before that, a registry that takes only tokens sees no login. The finding is a "+
		"warning for Docker Hub, which is one.")

func init() { register(tokenLogins) }

func tokenLogins(n *node.Node) {
	if n.Image.Containerd != 1 {
		return
	}
	for host, registry := range n.Declared.Get("registries").Sorted() {
		auth := registry.Get("auth")
		if auth.Get("ssm") == nil && auth.Get("secretsManager") == nil {
			continue
		}
		f := n.Findings.Add(basicLoginOnly, auth.Where(), "this image's containerd 1.x does not log in to an endpoint for tokens").
			About(finding.Setting, "registries."+host+".auth").
			Fixf("use an image with containerd 2, or imagePullSecrets")
		if text.OneOf(host, "docker.io registry-1.docker.io") && registry.Get("mirrors").Len() == 0 {
			f.So("pulls from Docker Hub stay anonymous").As(diag.Warning)
		} else {
			f.So("the login works only with a server that takes Basic authentication")
		}
	}
}
