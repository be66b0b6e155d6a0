package containerd

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
)

func (d daemon) runtimes(config *value.Value) {
	plugin := config.Get("plugins", d.release.table(Runtime))
	name, runtimes := plugin.Get("containerd", "default_runtime_name"), plugin.Get("containerd", "runtimes")
	// An accelerated image may bring these. A distro that knows better calls CheckDefaultRuntime.
	if !text.OneOf(name.Str(), "nvidia neuron") {
		d.defaultRuntime(plugin)
	}
	if legacy := plugin.Get("systemd_cgroup"); legacy.IsTrue() && d.release == V1 {
		d.refuse("systemd_cgroup", legacy, "works only with the removed runtime io.containerd.runtime.v1.linux").
			Fixf("remove it: SystemdCgroup in the runtime's options does this job")
	}
	const base, all = "privileged_without_host_devices", "privileged_without_host_devices_all_devices_allowed"
	for _, runtime := range runtimes.Fields() {
		if runtime.Get(all).IsTrue() && runtime.Get(base).Known() && !runtime.Get(base).IsTrue() {
			d.refuse(all, runtime.Get(all), "needs %s", base).Fixf("set %s = true beside it", base)
		}
		if io := runtime.Get("io_type"); d.release == V2 && io.Kind() == value.String && io.Known() &&
			!slices.Contains([]string{"", "fifo", "streaming"}, io.Str()) {
			d.refuse("io_type", io, "is %q", io.Str()).Fixf(`write "fifo" or "streaming"`)
		}
	}
}

// CheckDefaultRuntime reports a default runtime that the configuration does not define, whatever its name.
func CheckDefaultRuntime(config *value.Value, release Release, found *finding.List) {
	daemon{release: release, found: found}.defaultRuntime(Effective(config, release).Get("plugins", release.table(Runtime)))
}

func (d daemon) defaultRuntime(plugin *value.Value) {
	name, runtimes := plugin.Get("containerd", "default_runtime_name"), plugin.Get("containerd", "runtimes")
	if name.Kind() == value.String && name.Known() && name.Str() != "runc" && !mayHold(runtimes, name.Str()) { // runc is built in.
		d.refuse("default_runtime_name", name, "is %q, but no runtime has that name", name.Str()).
			Fixf("add the table containerd.runtimes.%s with its runtime_type", name.Str())
	}
}

// cni takes the configuration as it is written, since the migration from version 2 turns bin_dir into bin_dirs.
func (d daemon) cni(config *value.Value) {
	cni := config.Get("plugins", Runtime, "cni")
	one, several := cni.Get("bin_dir"), cni.Get("bin_dirs")
	notDefault := several.Len() > 1 || several.Len() == 1 && several.Known() && several.Get("0").Str() != "/opt/cni/bin"
	if d.release == V2 && one.Str() != "" && one.Known() && several.Kind() == value.List && notDefault {
		d.refuse("bin_dirs", several, "is set beside bin_dir (set by %s)", one.Where().Mention().String()).
			Fixf(`add bin_dir = "" to the same table`)
	}
}

func mayHold(table *value.Value, key string) bool {
	return table.Get(key) != nil || table.HasUnknownKey()
}

// sandbox reports settings with which containerd starts, but runs no pod.
func (d daemon) sandbox(config *value.Value) {
	image, plugin := SandboxImage(config, d.release), config.Get("plugins", Runtime, "containerd")
	if image.Str() == "SANDBOX_IMAGE" && image.Where().IsUser() {
		d.found.Add(ruleInvalid, image.Where(), "only AL2's bootstrap.sh fills in SANDBOX_IMAGE, and only in its template").
			So("containerd has no pause image").Stops(finding.Pods, program).About(finding.Setting, "sandbox_image").
			Fixf("remove the line")
	}
	kind := plugin.Get("runtimes", cmp.Or(plugin.Get("default_runtime_name").Str(), "runc"), "runtime_type")
	if kind.Str() == "io.containerd.runtime.v1.linux" || kind.Str() == "io.containerd.runc.v1" {
		d.found.Add(ruleInvalid, kind.Where(), "containerd 2 no longer has the runtime %s", kind.Str()).
			Stops(finding.Pods, program).About(finding.Setting, "runtime_type").Fixf(`write "io.containerd.runc.v2"`)
	}
}

// CheckSocket reports a kubelet that calls a socket on which no runtime listens.
func CheckSocket(config, endpoint *value.Value, found *finding.List) {
	address := config.Get("grpc", "address")
	socket := func(v *value.Value) string { return strings.TrimPrefix(strings.TrimPrefix(v.Str(), "unix://"), "/var") }
	switch bothKnown := endpoint != nil && endpoint.Known() && address.Known() && address.Str() != ""; {
	case !bothKnown || socket(address) == socket(endpoint):
	case address.Where().IsUser() && !endpoint.Where().IsUser():
		found.Add(ruleInvalid, address.Where(), "containerd listens on %s, but kubelet calls %s", address.Str(), endpoint.Str()).
			So(noRuntime).About(finding.Setting, "address").
			Fixf("remove the address, or set kubelet's containerRuntimeEndpoint to match")
	case slices.Contains([]string{"dockershim.sock", "docker.sock", "containerd.sock"}, path.Base(endpoint.Str())):
		// Any other socket may be that of a runtime or a proxy that the user installs.
		found.Add(ruleInvalid, endpoint.Where(), "kubelet calls %s, but containerd listens on %s", endpoint.Str(), address.Str()).
			So(noRuntime).Stops(finding.Services, "kubelet").About(finding.Setting, "containerRuntimeEndpoint").
			Fixf("remove the setting: the image points kubelet at containerd")
	}
}
