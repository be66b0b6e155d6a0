package migrate

import (
	"cmp"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/program/containerd"
	"github.com/nodeboot/nodeboot/internal/purpose"
	"github.com/nodeboot/nodeboot/internal/rules"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
	"github.com/nodeboot/nodeboot/target"
)

// credentialsPath is where Bottlerocket keeps a login that stands in the user data.
var credentialsPath = value.Path{"raw", "settings", "container-registry", "credentials"}

// registries takes each hosts.toml that says no more than the field does. With hooks, one that has neither a login
// nor an authority works as it is.
func (w *work) registries() *value.Value {
	all, isSecured := value.NewMap(text.Origin{}), false
	for _, name := range w.paths(containerd.HostsDir + "/*/hosts.toml") {
		host := path.Base(path.Dir(name))
		hosts, err := value.ParseTOML(w.files[name])
		if err != nil || text.HasHole(host) {
			continue
		}
		registry := w.try(w.field, func(*work) *value.Value { return w.registry(host, hosts) })
		if registry != nil {
			w.takeFile(name)
			w.take(`chmod 0?6[04][04] ` + regexp.QuoteMeta(name) + `|systemctl restart containerd(\.service)?`)
			all.Put(host, registry).Origin = registry.Origin
			isSecured = isSecured || registry.Get("auth") != nil || registry.Get("ca") != nil
		}
	}
	if w.hasHooks && !isSecured {
		return nil
	}
	return all
}

// registry needs all the mirrors to share their authority and their login, and the registry behind them to have neither.
func (w *work) registry(host string, hosts *value.Value) *value.Value {
	tables, server := hosts.Delete("host"), hosts.Delete("server")
	if server != nil && !containerd.IsItself(host, server.Str()) {
		return nil
	}
	registry, shared := value.NewMap(cmp.Or(tables, hosts).Where()), hosts
	for i, address := range tables.Keys() {
		table := tables.Get(address)
		if !isOrdinaryMirror(address, table) || hosts.Len() > 0 {
			return nil
		}
		isLast, itself := i == tables.Len()-1, containerd.IsItself(host, address)
		switch {
		case isLast && itself && i > 0 && table.Len() == 0:
			continue // containerd tries it last anyway.
		case i > 0 && !value.Equal(table.WithoutRuns(), shared.WithoutRuns()):
			return nil
		case !itself || i > 0 || !isLast:
			appendTo(registry, value.Of(table.Where(), address), "mirrors")
		}
		shared = table
	}
	if !hasOnly(shared, "ca header", nil) || !w.takeAuthority(registry, host, shared.Get("ca")) ||
		!w.takeLogin(registry, shared.Get("header")) {
		return nil
	}
	return registry
}

// isOrdinaryMirror takes the keys out of a host's table that the field writes by itself, and says whether it would write those.
func isOrdinaryMirror(address string, table *value.Value) bool {
	mirror, err := url.Parse(address)
	if err != nil || text.HasHole(address) || mirror.Scheme == "" {
		return false
	}
	capabilities, overrides := table.Delete("capabilities"), table.Delete("override_path").IsTrue()
	can := func(name string) bool {
		return capabilities == nil || slices.ContainsFunc(capabilities.Items(), func(v *value.Value) bool { return v.Str() == name })
	}
	// It means nothing without TLS.
	if verify := table.Get("skip_verify"); mirror.Scheme == "http" || verify.Kind() == value.Bool && !verify.IsTrue() {
		table.Delete("skip_verify")
	}
	below := strings.TrimSuffix(mirror.Path, "/")
	hasSamePath := below == "/v2" || overrides && strings.HasPrefix(below, "/v2/") || !overrides && below == ""
	return can("pull") && can("resolve") && hasSamePath
}

func (w *work) takeAuthority(registry *value.Value, host string, ca *value.Value) bool {
	if ca == nil {
		return true
	}
	names := ca.AsList().Items()
	if len(names) != 1 {
		return false
	}
	name := names[0].Str()
	if !path.IsAbs(name) {
		name = path.Join(containerd.HostsDir, host, name)
	}
	// Elsewhere, other programs may read the file too.
	content, written := w.files[name]
	if !written || !content.Known() || w.hasHooks && !strings.HasPrefix(name, containerd.HostsDir+"/") {
		return false
	}
	w.takeFile(name)
	registry.Put("ca", value.NewMap(content.Origin()).Put("content", value.NewString(content)))
	return true
}

// takeLogin takes a header that is the base64 of one secret. Without hooks it also takes one that is written out, which
// moveLogins then puts in its place.
func (w *work) takeLogin(registry, header *value.Value) bool {
	if header == nil {
		return true
	}
	given := cmp.Or(header.Get("Authorization"), header.Get("authorization")).AsList().Items()
	if header.Len() != 1 || len(given) != 1 || !strings.HasPrefix(given[0].Str(), "Basic ") {
		return false
	}
	login := given[0].Text().From(len("Basic "))
	if login.Known() {
		registry.Put("auth", value.NewString(login))
		return !w.hasHooks
	}
	for _, c := range w.from.Calls {
		encodes := isOutputOf(login, c, "<base64 -w0 of %s>") || isOutputOf(login, c, "<base64 -w 0 of %s>") ||
			isOutputOf(login, c, "<base64 of %s>")
		if secret := w.secretOf(c); encodes && secret != nil && w.hasHooks && !w.setsUpClients() {
			w.takenBy[c.Line().String()] = w.field
			w.take(`base64( -w ?0)?`)
			registry.Put("auth", secret)
			return true
		}
	}
	return false
}

// adoptRegistryFiles takes the entries of write_files for containerd together, since one may name another.
func (m *migration) adoptRegistryFiles() {
	entries := slices.DeleteFunc(slices.Clone(m.statements), func(s *statement) bool {
		return s.Key != "write_files" || s.Role != purpose.Works ||
			!strings.HasPrefix(s.Step.Entry.Get("path").Str(), containerd.HostsDir+"/")
	})
	if len(entries) > 0 {
		m.adoptWork(entries)
	}
}

// moveLogins moves the logins that are written out from registries to Bottlerocket's own settings.
func moveLogins(fields *value.Value) {
	for host, registry := range fields.Get("registries").Fields() {
		if !registry.Get("auth").IsScalar() {
			continue
		}
		login, hosts := registry.Delete("auth"), []string{host}
		if mirrors := registry.Get("mirrors").Items(); mirrors != nil {
			hosts = nil
			for _, mirror := range mirrors {
				address, _ := url.Parse(mirror.Str()) // isOrdinaryMirror has parsed it.
				hosts = append(hosts, address.Host)
			}
		}
		for _, name := range hosts {
			addCredentials(fields, name, value.NewMap(login.Origin).Put("auth", login))
		}
		if registry.Len() == 0 {
			fields.Get("registries").Delete(host)
		}
	}
	if fields.Get("registries").Len() == 0 {
		fields.Delete("registries")
	}
}

func addCredentials(fields *value.Value, host string, login *value.Value) {
	isFor := func(entry *value.Value) bool { return entry.Get("registry").Str() == host }
	if !slices.ContainsFunc(fields.Get(credentialsPath...).Items(), isFor) {
		appendTo(fields, login.Put("registry", value.Of(login.Origin, host)), credentialsPath...)
	}
}

// adoptRegistryTables moves the mirrors and logins of containerd's own configuration to where Bottlerocket takes them.
func (m *migration) adoptRegistryTables() {
	written := m.fields.Get("containerd", "config")
	config, err := value.ParseTOML(written.Text())
	if m.to.OS != target.Bottlerocket || written == nil || err != nil {
		return
	}
	moved := false
	account := func(table *value.Value, field string) {
		for key, setting := range table.Fields() {
			e := m.other(rules.Written(setting), key)
			e.Outcome, moved = Translated, true
			e.note("into %s", field)
		}
	}
	for _, plugin := range config.Get("plugins").Fields() {
		tables := plugin.Get("registry")
		for host, mirror := range tables.Get("mirrors").Fields() {
			if endpoints := mirror.Get("endpoint"); mirror.Len() == 1 && endpoints.Len() > 0 && endpoints.Known() {
				m.put(endpoints, "registries", strings.Replace(host, "*", "_default", 1), "mirrors")
				account(tables.Get("mirrors").Delete(host), "registries")
			}
		}
		for host, settings := range tables.Get("configs").Fields() {
			if login := settings.Get("auth"); login.Known() && hasOnly(login, "username password auth identitytoken", nil) {
				account(login, credentialsPath.String())
				addCredentials(m.fields, host, settings.Delete("auth"))
			}
		}
	}
	if !moved {
		return
	}
	rest := value.NewMap(config.Origin)
	for path, leaf := range config.Leaves(nil) {
		if leaf.Kind() != value.Map && path.String() != "version" && leaf.Str() != "" || leaf.Len() > 0 {
			rest.PutAt(leaf.Where(), path, leaf)
		}
	}
	if m.remove(value.Path{"containerd", "config"}); rest.Len() > 0 {
		m.put(value.NewString(value.EncodeTOMLTables(rest)), "containerd", "config")
	}
}
