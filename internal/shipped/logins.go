package shipped

import (
	"maps"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/program/containerd"
	"github.com/nodeboot/nodeboot/internal/program/shell"
	"github.com/nodeboot/nodeboot/internal/specfile"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
	"github.com/nodeboot/nodeboot/spec"
)

// A login goes into hosts.toml as a header. containerd's other way, registry.configs, is deprecated, stands in a file
// that nodeadm rewrites for all to read, and gives way to a pod's pull secret.

const (
	ecrUnit = "nodeboot-ecr"
	// caFile is in a registry's directory.
	caFile = "nodeboot-ca.crt"
)

func (p *Plan) anyLogin(is func(spec.Login) bool) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(p.doc.Registries)), func(r spec.Registry) bool { return is(r.Auth) })
}

func (p *Plan) logsIn() bool { return p.anyLogin(func(l spec.Login) bool { return l != spec.Login{} }) }

// registrySettings differ from the spec in what mirrors.sh should not work out: ca names a file, auth.ecr maps each ECR
// mirror to its region, and itself stands in where there are no mirrors, since containerd 1.x needs a host's table.
func registrySettings(doc *specfile.Doc) *value.Value {
	registries := doc.Tree.Get("registries").Clone()
	for host, registry := range registries.Fields() {
		if ca := registry.Get("ca"); ca != nil {
			registry.Put("ca", value.Of(ca.Where(), "ca."+host))
		}
		if ecr := registry.Get("auth", "ecr"); ecr != nil {
			regions := value.NewMap(ecr.Where())
			for _, mirror := range registry.Get("mirrors").Items() {
				if address, ok := containerd.ParseECR(mirror.Str()); ok {
					regions.Put(mirror.Str(), value.Of(mirror.Where(), address.Region))
				}
			}
			registry.Get("auth").Put("ecr", regions)
		}
		if registry.Get("mirrors").Len() == 0 && (registry.Get("auth") != nil || registry.Get("ca") != nil) {
			registry.Put("itself", value.Of(registry.Where(), "https://"+containerd.APIHost(host))).Delete("mirrors")
		}
	}
	return registries
}

func (p *Plan) writeRegistries(s *script) {
	program := "registries"
	for host, registry := range p.doc.Tree.Get("registries").Sorted() {
		if ca := registry.Get("ca"); ca != nil {
			s.write("ca."+host, ca.Get("content").Text())
		}
		if registry.Get("ca") != nil || registry.Get("auth") != nil {
			program = "mirrors"
		}
	}
	if p.has("registries") {
		s.run(program)
	}
	if p.anyLogin(func(l spec.Login) bool { return l.ECR }) {
		s.writeUnit(ecrUnit, shipped(ecrUnit+".service"))
		s.write(path.Join(unitDir, ecrUnit+".timer"), shipped(ecrUnit+".timer"))
		s.command("systemctl", "daemon-reload")
		s.command("systemctl", "enable", ecrUnit+".timer")
		s.command("systemctl", "start", ecrUnit+".timer")
	}
}

// refuseLogins reports each login that would go astray, or could not work.
func refuseLogins(doc *specfile.Doc, found *finding.List) {
	for host, registry := range doc.Tree.Get("registries").Sorted() {
		refuse := func(at *value.Value, format string, args ...any) *finding.Finding {
			return found.Add(specfile.Unsupported, at.Where(), format, args...).About(finding.Setting, "registries."+host)
		}
		auth, mirrors := registry.Get("auth"), registry.Get("mirrors").Items()
		_, isECR := containerd.ParseECR(host)
		switch {
		case len(mirrors) == 0 && host == "_default" && (auth != nil || registry.Get("ca") != nil):
			refuse(registry, "without mirrors, the auth or ca of _default would be for every registry").
				Fixf("add mirrors, or name the registry")
		case auth == nil:
		case len(mirrors) == 0 && isECR:
			refuse(auth, "kubelet logs in to %s with the node's role", host).Fixf("remove auth")
		default:
			refuseLogin(auth, mirrors, refuse)
		}
	}
}

func refuseLogin(auth *value.Value, mirrors []*value.Value, refuse func(*value.Value, string, ...any) *finding.Finding) {
	usesRole, inECR := auth.Get("ecr") != nil, 0
	hasPassword := !usesRole || auth.Len() > 1
	for _, mirror := range mirrors {
		address, isECR := containerd.ParseECR(mirror.Str())
		switch {
		case isECR && !usesRole:
			refuse(mirror, "this mirror is a private ECR registry, whose passwords last 12 hours").
				Fixf("add ecr: true to auth, and the node logs in with its role and renews the login")
		case isECR && strings.Trim(address.Path, "/") != "" && !strings.HasPrefix(address.Path+"/", "/v2/"):
			refuse(mirror, "ECR serves a repository prefix below /v2").Fixf("write /v2%s as the mirror's path", address.Path)
		case !isECR && hasPassword && isCleartext(mirror.Str()):
			refuse(mirror, "the password would travel to this mirror unencrypted").Fixf("use https, with ca for a private authority")
		}
		if isECR {
			inECR++
		}
	}
	if usesRole && inECR == 0 {
		refuse(auth.Get("ecr"), "none of the mirrors is a private ECR registry").
			Fixf("add one, such as https://111122223333.dkr.ecr.us-west-2.amazonaws.com/v2/docker-hub, or remove ecr")
	} else if usesRole && hasPassword && inECR == len(mirrors) {
		refuse(auth, "all the mirrors are in ECR, so none would get the password").Fixf("keep only ecr: true")
	}
}

// isCleartext reports whether requests for a URL leave the node without TLS.
func isCleartext(mirror string) bool {
	address, err := url.Parse(mirror)
	if err != nil || address.Scheme != "http" {
		return false
	}
	ip, _ := netip.ParseAddr(address.Hostname()) // A name gives the zero address, which is no loopback.
	return address.Hostname() != "localhost" && !ip.IsLoopback()
}

// mirrors stands in for mirrors.sh.
func (p *Programs) mirrors(c *shell.Call, settings *value.Value) {
	if argument(c, 0).String() == "renew" {
		return
	}
	p.writeHosts(settings.Get("registries"), p.secureHost)
	for host, registry := range p.m.Node.Declared.Get("registries").Fields() {
		registry.Delete("itself")
		if ca := registry.Get("ca"); ca != nil {
			content := p.read(ca.Str())
			p.m.Seed(path.Join(containerd.HostsDir, host, caFile), content)
			registry.Put("ca", value.NewMap(ca.Where()).Put("content", value.NewString(content)))
		}
		auth := registry.Get("auth")
		p.m.Node.NeedSecret(auth, "the login for "+host)
		if ecr := auth.Get("ecr"); ecr != nil {
			for _, mirror := range ecr.Keys() {
				p.needECR(mirror, "the ECR mirror of "+host)
			}
			auth.Put("ecr", value.NewBool(ecr.Where(), true))
		}
	}
}

// secureHost gives the lines that mirrors.sh adds to a host's table.
func (p *Programs) secureHost(host string, registry, mirror *value.Value) text.Text {
	var lines text.Builder
	if registry.Get("ca") != nil {
		lines.AddString(`ca = "` + path.Join(containerd.HostsDir, host, caFile) + "\"\n")
	}
	auth := registry.Get("auth")
	if auth.Get("ssm") != nil || auth.Get("secretsManager") != nil || auth.Get("ecr", mirror.Str()) != nil {
		login := text.Hole(auth.Where(), "the login for "+mirror.Str())
		lines.Add(text.Plain(`header = {Authorization = "Basic `), login, text.Plain("\"}\n"))
	}
	return lines.Text()
}

func (p *Programs) needECR(mirror, user string) {
	address, ok := containerd.ParseECR(mirror)
	if !ok {
		return
	}
	prefix := strings.TrimPrefix(path.Clean("/"+address.Path), "/v2")
	repositories := "arn:aws:ecr:" + address.Region + ":" + address.Account + ":" + path.Join("repository", prefix, "*")
	p.m.Node.Need(node.Access{Action: "ecr:GetAuthorizationToken", Resource: "*", For: user})
	for _, action := range []string{"ecr:BatchGetImage", "ecr:GetDownloadUrlForLayer"} {
		p.m.Node.Need(node.Access{Action: action, Resource: repositories, For: user})
	}
	for _, action := range []string{"ecr:BatchImportUpstreamImage", "ecr:CreateRepository"} {
		p.m.Node.Need(node.Access{Action: action, Resource: repositories, For: user, If: "it is a pull-through cache"})
	}
}
