package bottlerocket

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/internal/program/containerd"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
)

var badRegistry = finding.Define("bottlerocket-registry", diag.Warning,
	"A registry mirror or its credentials cannot work as written",
	"containerd finds a mirror by the host in the image's name, takes an endpoint's path for the root of the API, "+
		"and finds credentials by the host that it then calls. kubelet gets ECR credentials only for an image that "+
		"names ECR itself. A mirror that fails is skipped without a word, and the pull goes to the registry.")

const dockerHub = "docker.io"

var isECR = lazyregexp.Whole(`[^.]+\.dkr[.-]ecr(-fips)?\..*`)

var notInName = lazyregexp.New(`[^A-Za-z0-9]+`)

// registryAuthorities adds each registry's ca to the system's store, since Bottlerocket keeps none for one registry.
func (r *renderer) registryAuthorities() {
	for host, registry := range r.Tree.Get("registries").Sorted() {
		content := registry.Get("ca", "content")
		if content == nil {
			continue
		}
		const room = 50 // A name has at most 76 characters.
		base := strings.Trim("registry-"+notInName().ReplaceAllString(host[:min(len(host), room)], "-"), "-")
		name := base
		for i := 2; r.settings.Get("pki", name) != nil; i++ {
			name = base + "-" + strconv.Itoa(i)
		}
		r.set(value.Of(content.Where(), map[string]any{"data": content.Text().Base64(0), "trusted": true}), "pki", name)
	}
}

// registryEntry is a mirror or a set of credentials.
type registryEntry struct {
	*value.Value
	registry *value.Value
	// host is empty where it is not known.
	host string
}

// entries gives a list of settings.container-registry. The older table of mirrors gets the list's shape.
func (b *boot) entries(keys ...string) []registryEntry {
	var list []registryEntry
	for _, key := range keys {
		table := b.Settings.Get("container-registry", key)
		items := slices.Clone(table.Items())
		for name, endpoints := range table.Fields() {
			items = append(items, value.Of(endpoints.Where(), map[string]any{"registry": name, "endpoint": endpoints}))
		}
		for _, item := range items {
			e := registryEntry{Value: item, registry: item.Get("registry")}
			if e.registry.Known() && !placeholder().MatchString(e.registry.Str()) {
				e.host = strings.TrimSuffix(strings.TrimPrefix(strings.TrimPrefix(e.registry.Str(), "https://"), "http://"), "/")
			}
			list = append(list, e)
		}
	}
	return list
}

func (b *boot) mirrors() []registryEntry { return b.entries("mirrors") }

func (b *boot) credentials() []registryEntry { return b.entries("credentials", "creds") }

// mayHave reports whether one of the entries may be for a host.
func (b *boot) mayHave(entries []registryEntry, host string) bool {
	return b.partial || slices.ContainsFunc(entries, func(e registryEntry) bool {
		return e.host == "" || containerd.APIHost(e.host) == containerd.APIHost(host)
	})
}

func (b *boot) faultyRegistry(v *value.Value, format string, args ...any) *finding.Finding {
	return b.found.Add(badRegistry, v.Where(), format, args...).About(finding.Setting, "settings.container-registry")
}

func (b *boot) checkRegistries() {
	mirrors, credentials := b.mirrors(), b.credentials()
	b.checkEntries(mirrors, "mirror", func(host string) string { return host })
	b.checkEntries(credentials, "credentials entry", containerd.APIHost)
	var mirrorHosts []string
	for _, mirror := range mirrors {
		if mirror.Kind() == value.Map && mirror.Get("endpoint") == nil && b.isWhole(mirror, "mirrors", "endpoint") {
			b.faultyRegistry(mirror.Value, "this mirror has no endpoint").So("Bottlerocket cannot write containerd's configuration").
				Fixf("add endpoint, a list of URLs")
		}
		for _, endpoint := range mirror.Get("endpoint").Items() {
			mirrorHosts = append(mirrorHosts, b.checkEndpoint(mirror, endpoint, credentials))
		}
	}
	hasDefault := slices.ContainsFunc(mirrors, func(e registryEntry) bool { return e.host == "*" })
	for _, login := range credentials {
		b.checkLogin(login)
		isMirror := slices.Contains(mirrorHosts, login.host) || slices.Contains(mirrorHosts, "")
		// Docker Hub's credentials go into the directory of another host than its mirrors do.
		isOther := login.host != "" && !containerd.IsItself(dockerHub, login.host)
		if hasDefault && isOther && !isMirror && !b.mayHave(mirrors, login.host) {
			b.faultyRegistry(login.registry, "credentials give %s a directory of its own under certs.d", login.host).
				So(`on images that write hosts.toml its pulls skip the mirror for "*"`).Fixf("repeat the mirror for %s", login.host)
		}
	}
}

// isWhole reports that neither unknown text nor a misspelling may stand for a key of an entry.
func (b *boot) isWhole(e registryEntry, list, key string) bool {
	return !b.partial && !e.HasUnknownKey() && !b.isMisspelt(value.Path{"container-registry", list, key})
}

// checkEntries covers the hosts that mirrors or credentials are for. Stored gives the name under which one is written.
func (b *boot) checkEntries(entries []registryEntry, what string, stored func(string) string) {
	seen := map[string]text.Origin{}
	for _, e := range entries {
		name, _, hasPath := strings.Cut(e.host, "/")
		earlier, twice := seen[stored(e.host)]
		switch isMirror := what == "mirror"; {
		case e.Kind() == value.Map && e.registry == nil:
			if b.isWhole(e, "mirrors", "registry") && b.isWhole(e, "credentials", "registry") {
				b.faultyRegistry(e.Value, "this %s names no registry", what).So("Bottlerocket cannot write containerd's configuration").
					Fixf("add registry; each [[header]] starts a new entry")
			}
		case e.host == "":
		case text.OneOf(name, "index.docker.io hub.docker.com"):
			if !b.mayHave(entries, dockerHub) {
				b.faultyRegistry(e.registry, "containerd knows Docker Hub as docker.io, so the %s for %s is never used", what, name).
					Fixf("write docker.io")
			}
		case hasPath, strings.Contains(e.host, "*") && (e.host != "*" || !isMirror):
			b.faultyRegistry(e.registry, "containerd finds a %s by the exact host, so the one for %s is never used", what, e.host).
				Fixf("give one host in each entry, with no path and no wildcard")
		case twice:
			b.faultyRegistry(e.registry,
				"%s has a second %s (%s); older images then cannot start containerd, and newer ones keep the last",
				stored(e.host), what, earlier.Mention()).Fixf("keep one entry for each registry; a mirror may list several endpoints")
		}
		seen[stored(e.host)] = e.registry.Where()
	}
}

// checkEndpoint returns the endpoint's host, or "" if that is not known.
func (b *boot) checkEndpoint(mirror registryEntry, endpoint *value.Value, credentials []registryEntry) string {
	address, err := parseEndpoint(endpoint.Str(), "https")
	if err != nil || placeholder().MatchString(endpoint.Str()) {
		return ""
	}
	segments := strings.Split(strings.Trim(address.Path, "/"), "/")
	switch host := address.Hostname(); {
	case isECR(host) && !b.mayHave(credentials, address.Host) && !b.providerCovers(mirror.host):
		b.faultyRegistry(endpoint,
			"this mirror is a private ECR registry, and kubelet gets ECR credentials only for images that name ECR").
			So("pulls fall back to the registry itself").Fixf("name the ECR pull-through cache in the pods' images instead")
	case !endpoint.Known():
	case segments[0] != "" && !slices.Contains(segments, "v2"):
		b.faultyRegistry(endpoint, "Bottlerocket takes the path of a mirror for the root of the API, and %s lacks /v2", address.Path).
			So("the mirror is asked at the wrong URL").
			Fixf("write /v2%s for a project or prefix, or %s for a registry that is served below that path",
				address.Path, path.Join(address.Path, "v2"))
	case (strings.HasSuffix(host, ".svc") || strings.HasSuffix(host, ".cluster.local")) &&
		b.surelyLacks("network", "hosts") && b.surelyLacks("dns", "name-servers"):
		b.faultyRegistry(endpoint, "containerd runs on the host, which does not resolve the cluster's name %s", host).
			Fixf("use a node port on localhost, or a name that the VPC resolves")
	}
	if !endpoint.Known() {
		return ""
	}
	return address.Host
}

// providerCovers reports whether kubelet may fetch ECR credentials for the images of a registry.
func (b *boot) providerCovers(registry string) bool {
	patterns := b.Settings.Get("kubernetes", "credential-providers", ecrProvider, "image-patterns")
	if registry == "" || isECR(registry) || !patterns.Known() {
		return true
	}
	return slices.ContainsFunc(patterns.Items(), func(pattern *value.Value) bool {
		host, _, _ := strings.Cut(pattern.Str(), "/")
		matches, _ := path.Match(host, registry) // A malformed pattern matches nothing.
		return matches
	})
}

func (b *boot) checkLogin(login registryEntry) {
	auth, hasAuth := decoded(login.Get("auth"))
	user, _, _ := strings.Cut(cmp.Or(login.Get("username").Str(), auth.String()), ":")
	switch {
	case login.Kind() != value.Map:
	case hasAuth && auth.Len() > 0 && (!strings.Contains(auth.String(), ":") || strings.HasSuffix(auth.String(), "\n")):
		b.faultyRegistry(login.Get("auth"), "auth does not decode to exactly USER:PASSWORD").So("the registry refuses the login").
			Fixf("encode it with printf %%s USER:PASSWORD | base64 -w0, which adds no line break")
	case login.Get("auth") == nil && login.Get("identitytoken") == nil &&
		(login.Get("username") == nil || login.Get("password") == nil):
		if b.isWhole(login, "credentials", "username") && b.isWhole(login, "credentials", "password") &&
			b.isWhole(login, "credentials", "identitytoken") {
			b.faultyRegistry(login.Value, "these credentials are incomplete").
				Fixf("give username and password, or auth, or identitytoken")
		}
	case isECR(login.host) && user == "AWS":
		b.faultyRegistry(login.registry, "a password for ECR expires after 12 hours, and nothing renews this one").
			Fixf("remove the entry, and let the node's role pull from ECR")
	}
}
