package al2023

import (
	"net/url"
	"path"
	"slices"

	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/program/containerd"
	"github.com/nodeboot/nodeboot/internal/program/shell"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
	"github.com/nodeboot/nodeboot/target"
)

const sociConfigFile = "/etc/soci-snapshotter-grpc/config.toml"

// keepMirrors gives containerd a config_path of one directory, where the spec's TOML makes it misread nodeadm's two.
func (r *renderer) keepMirrors() {
	written := r.spec.Get("containerd", "config")
	if len(r.doc.Registries) == 0 || written.Str() == "" {
		return
	}
	own, err := value.ParseTOML(written.Text())
	if err != nil {
		return // the boot reports it
	}
	tables := containerd.V1
	if containerd.NamesVersion3(written.Str()) >= 0 {
		tables = containerd.V2
	}
	key := containerd.HostsPathKey(tables)
	stock := defaultContainerd(templateOn(oldestImage(r.doc), tables), nil)
	merged := new(value.Log).Merge(stock, own, nil, value.NullStays, value.Cause{})
	// The group may move to any later AMI, so the newest containerd for its Kubernetes counts.
	newest := containerdOn(Images.Image(target.Target{Kubernetes: r.doc.Kubernetes, MinAMIRelease: "v99991231"}))
	if own.Get(key...) == nil && containerd.MisreadsHostsPath(merged, newest) {
		own.PutAt(r.doc.At("registries"), key, value.Of(r.doc.At("registries"), containerd.HostsDir))
		r.put(value.NewString(value.EncodeTOMLTables(own)), "containerd", "config")
	}
}

// checkMirrors reports the registries' files that pulls do not go by.
func (b *boot) checkMirrors() {
	if b.containerd == nil {
		return
	}
	for _, file := range b.host.CheckRegistryFiles(containerdOn(b.image), ruleNeverRead) {
		if b.pullsWithSOCI() && namesMirror(file) {
			b.found.Add(ruleNeverRead, file.At,
				"with FastImagePull the SOCI snapshotter fetches the layers, and it reads no hosts.toml").
				So("they come from the image's own registry, not from this mirror").About(finding.Setting, "FastImagePull").
				Fixf("turn FastImagePull off, or name the mirror in the pods' image references")
		}
	}
}

// pullsWithSOCI reports whether FastImagePull is on, with the snapshotter as nodeadm configures it.
func (b *boot) pullsWithSOCI() bool {
	snapshotter := containerd.Effective(b.node.Containerd, containerd.V2).Get("plugins", containerd.Images, "snapshotter")
	usesSOCI := snapshotter.Str() == "soci" || snapshotter.Opaque() && !snapshotter.Where().IsUser()
	return usesSOCI && b.node.Settings.Get("featureGates", "FastImagePull").IsTrue() && !b.host.FS.Stat(sociConfigFile).At.IsUser()
}

// namesMirror reports whether a hosts.toml names a host other than the registry itself.
func namesMirror(file shell.File) bool {
	hosts, _ := value.ParseTOML(file.Content)
	registry := path.Base(path.Dir(file.Path))
	return slices.ContainsFunc(hosts.Get("host").Keys(), func(host string) bool {
		address, err := url.Parse(host)
		isItself := err == nil && containerd.IsItself(registry, address.Host)
		return !isItself && host != registry && !text.HasHole(registry)
	})
}
