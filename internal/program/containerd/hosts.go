package containerd

import (
	"path"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
)

// HostsDir is where EKS images keep the settings of each registry.
const HostsDir = "/etc/containerd/certs.d"

// APIHost is the host that containerd asks for a registry's images.
func APIHost(registry string) string {
	if registry == "docker.io" {
		return "registry-1.docker.io"
	}
	return registry
}

// IsItself reports whether an address in a registry's hosts.toml is the registry's own, and so no mirror.
func IsItself(registry, address string) bool {
	address = strings.TrimSuffix(strings.TrimPrefix(address, "https://"), "/")
	return address == registry || address == APIHost(registry)
}

// HostsFault says why containerd does not read a TOML file below HostsDir, or gives "".
func HostsFault(config *value.Value, release Release, name string) (cause, fix string) {
	dirs := Effective(config, release).Get("plugins", release.table(Images), "registry", "config_path")
	switch {
	case path.Ext(name) != ".toml":
	case path.Base(name) != "hosts.toml" || path.Dir(name) == HostsDir:
		return "containerd reads only REGISTRY/hosts.toml there", "write it to " + HostsDir + "/REGISTRY/hosts.toml"
	case dirs.Where().IsUser() && dirs.Known() && !strings.Contains(dirs.Str(), HostsDir):
		return "config_path (" + dirs.Where().Mention().String() + ") no longer names " + HostsDir,
			"add that directory to config_path"
	case MisreadsHostsPath(config, release):
		return "without discard_unpacked_layers, containerd 2 pulls through its transfer service, which takes the " +
				"list in config_path for one directory",
			`set config_path = "` + HostsDir + `" in the registry table of containerd's configuration`
	}
	return "", ""
}

// CheckHosts checks a registry's hosts.toml. containerd logs a fault in one, and then pulls as if it were not there.
func CheckHosts(name string, content text.Text, found *finding.List) {
	if path.Base(name) != "hosts.toml" || !content.Known() {
		return
	}
	hosts, err := value.ParseTOML(content)
	if err != nil {
		found.Add(ruleIgnored, value.Syntax(err).At.Or(content.Origin()), "%s is not valid TOML (%v)", name, err).
			So("containerd pulls without its settings").About(finding.File, name).
			Fixf(`quote each string, and write each mirror's header as [host."https://HOST"]`)
		return
	}
	for key, field := range hosts.Fields() {
		if key != "host" && (finding.Closest(key, []string{"host"}) != "" || slices.Contains([]string{"plugins", "mirrors"}, key)) {
			found.Add(ruleIgnored, field.Where(), "a hosts.toml has no table %s, so containerd ignores it", key).
				About(finding.Setting, key).Fixf(`write each mirror's header as [host."https://HOST"]`)
		}
	}
}

// defaultDownloads is the only max_concurrent_downloads that the transfer service takes from the CRI plugin.
const defaultDownloads = 3

// MisreadsHostsPath reports whether containerd takes a config_path that lists several directories for the name of one,
// and so finds no hosts.toml. From 2.1 on its transfer service does that, unless a setting forces the older local pull.
func MisreadsHostsPath(config *value.Value, release Release) bool {
	images := Effective(config, release).Get("plugins", Images)
	dirs := images.Get("registry", "config_path")
	return release != V1 && dirs.Known() && strings.Contains(dirs.Str(), ":") && !mayPullLocally(images)
}

// mayPullLocally mirrors CheckLocalImagePullConfigs in containerd's internal/cri/config.
func mayPullLocally(images *value.Value) bool {
	for key, setting := range images.Fields() {
		var forces bool
		switch key {
		case "use_local_image_pull", "discard_unpacked_layers", "image_pull_with_sync_fs":
			forces = setting.IsTrue() || !setting.Known()
		case "disable_snapshot_annotations":
			forces = !setting.IsTrue()
		case "max_concurrent_downloads":
			n, _ := setting.Int()
			forces = n != defaultDownloads
		case "registry":
			forces = setting.Get("mirrors").Len()+setting.Get("configs").Len()+setting.Get("auths").Len() > 0
		}
		if forces {
			return true
		}
	}
	return images.HasUnknownKey()
}

// HostsPathKey is where the tables of a release keep config_path.
func HostsPathKey(tables Release) value.Path {
	return value.Path{"plugins", tables.table(Images), "registry", "config_path"}
}
