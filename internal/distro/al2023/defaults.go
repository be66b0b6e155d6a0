package al2023

import (
	_ "embed"
	"fmt"
	"sync"

	"github.com/nodeboot/nodeboot/internal/ami"
	"github.com/nodeboot/nodeboot/internal/instance"
	"github.com/nodeboot/nodeboot/internal/program/containerd"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
	"github.com/nodeboot/nodeboot/target"
)

// The files that nodeadm generates, and the directories that it and kubelet read.
const (
	kubeletConfigFile = "/etc/kubernetes/kubelet/config.json"
	kubeletDropInDir  = kubeletConfigFile + ".d"
	environmentFile   = "/etc/eks/kubelet/environment"
	kubeconfigFile    = "/var/lib/kubelet/kubeconfig"
	caFile            = "/etc/kubernetes/pki/ca.crt"
	providerDir       = "/etc/eks/image-credential-provider"
	providerFile      = providerDir + "/config.json"
	runtimeSpecFile   = "/etc/containerd/base-runtime-spec.json"
	dropInDir         = "/etc/eks/nodeadm.d"

	argumentsVariable = "NODEADM_KUBELET_ARGS"
	pauseImage        = "localhost/kubernetes/pause"
	containerdRoot    = "/var/lib/containerd"
	containerdSocket  = "/run/containerd/containerd.sock"
	sociSocket        = "/run/soci-snapshotter-grpc/soci-snapshotter-grpc.sock"
)

// The Kubernetes versions at which nodeadm's output changes.
const (
	externalCloudFrom target.Version = 26
	runtimeFieldFrom  target.Version = 27
	providersGAFrom   target.Version = 28
	dropInsFrom       target.Version = 29
	cdiFrom           target.Version = 32
)

var byDefault = text.Program("nodeadm default")

//go:embed kubelet-defaults.json
var kubeletDefaultsJSON string

var kubeletDefaults = sync.OnceValue(func() *value.Value {
	stream, err := value.ParseJSON(text.At(byDefault, kubeletDefaultsJSON))
	if err != nil {
		panic(err)
	}
	return stream.First()
})

// defaultKubelet is nodeadm's config.json. Pods is 0 where it is unknown, and soci nil where SOCI is off.
func (b *boot) defaultKubelet(dns text.Text, pods int, podsFrom text.Origin, soci *value.Value) *value.Value {
	version := b.target.Kubernetes
	config := kubeletDefaults().Clone()
	set := func(in *value.Value, key string, data any) { in.Put(key, value.Of(byDefault, data)) }
	byType := text.Hole(byDefault, "by instance type")

	set(config, "clusterDNS", []any{dns})
	set(config, "maxPods", byType)
	set(config, "kubeReserved", map[string]any{"cpu": byType, "memory": byType, "ephemeral-storage": instance.ReservedStorage})
	if pods > 0 {
		config.Put("maxPods", value.NewInt(podsFrom, int64(pods)))
		set(config.Get("kubeReserved"), "memory", reservedMemory(pods))
	}
	if b.machine.VCPUs > 0 {
		set(config.Get("kubeReserved"), "cpu", fmt.Sprintf("%dm", instance.ReservedMilliCPU(b.machine.VCPUs)))
	}
	if version >= externalCloudFrom {
		set(config, "providerID", text.Concat(text.At(byDefault, "aws:///"),
			text.MetadataHole(byDefault, "placement/availability-zone"),
			text.At(byDefault, "/"), text.MetadataHole(byDefault, "instance-id")))
	}
	if version < runtimeFieldFrom {
		config.Delete("containerRuntimeEndpoint")
		set(config, "kubeAPIQPS", 10)
		set(config, "kubeAPIBurst", 20)
	}
	gates := config.Get("featureGates")
	if version < providersGAFrom {
		set(gates, "KubeletCredentialProviders", true)
	}
	if b.image.Has(draGate) {
		set(gates, "DynamicResourceAllocation", true)
	}
	if b.image.Has(mutableCSIGate) {
		set(gates, "MutableCSINodeAllocatableCount", true)
	}
	if b.image.Has(gracefulShutdown) {
		set(config, "shutdownGracePeriod", "2m30s")
		set(config, "shutdownGracePeriodCriticalPods", "30s")
	}
	if soci != nil {
		set(config, "imageServiceEndpoint", ifSOCI(soci, "unix://"+sociSocket))
	}
	return config
}

func reservedMemory(pods int) string { return fmt.Sprintf("%dMi", instance.ReservedMemoryMiB(pods)) }

// ifSOCI is a setting that holds only where SOCI is used, which may be unknown.
func ifSOCI(soci *value.Value, setting any) any {
	if !soci.Known() {
		return soci.Text()
	}
	return setting
}

// defaultFlags are those that nodeadm puts before the user's. Its own order is random.
func (b *boot) defaultFlags(spec *value.Value, dropIns bool) []text.Text {
	var flags []text.Text
	add := func(name, argument string) { flags = append(flags, text.At(byDefault, "--"+name+"="+argument)) }
	unknown := func(what string) string { return text.Hole(byDefault, what).String() }

	if b.target.Kubernetes >= externalCloudFrom {
		add("cloud-provider", "external")
		if spec.Get("featureGates", "InstanceIdNodeName").IsTrue() {
			add("hostname-override", unknown("the instance's ID"))
		} else {
			add("hostname-override", unknown("the instance's private DNS name"))
		}
	} else {
		add("cloud-provider", "aws")
	}
	add("config", kubeletConfigFile)
	if dropIns {
		add("config-dir", kubeletDropInDir)
	}
	if b.target.Kubernetes < runtimeFieldFrom {
		add("container-runtime", "remote")
		add("container-runtime-endpoint", "unix://"+containerdSocket)
	}
	add("image-credential-provider-bin-dir", providerDir)
	add("image-credential-provider-config", providerFile)
	outpost := spec.Get("cluster", "enableOutpost").IsTrue()
	if !outpost || b.image.Has(outpostKubeconfig) {
		add("kubeconfig", kubeconfigFile)
	}
	if outpost {
		add("bootstrap-kubeconfig", "/var/lib/kubelet/bootstrap-kubeconfig")
	}
	add("node-ip", unknown("the instance's address"))
	if b.image.Has(gpuLabel) && b.hasGPU() {
		add("node-labels", "nvidia.com/gpu.present=true")
	}
	if b.target.Kubernetes < dropInsFrom {
		add("pod-infra-container-image", sandboxImage(b.image))
	}
	if b.image.Has(runtimeCgroups) {
		add("runtime-cgroups", "/runtime.slice/containerd.service")
	}
	return flags
}

// sandboxImage is the name under which nodeadm knows the pause image.
func sandboxImage(image ami.Image) string {
	switch {
	case image.Has(pauseTag):
		return pauseImage + ":latest"
	case image.Has(bakesPause):
		return pauseImage
	}
	return text.Hole(byDefault, "the region's pause image in ECR").String()
}

// template is what nodeadm's config.toml depends on, apart from SOCI.
type template struct {
	tables      containerd.Release
	sandbox     string
	cdi, nvidia bool
}

func templateOn(image ami.Image, tables containerd.Release) template {
	return template{tables: tables, sandbox: sandboxImage(image), cdi: image.Kubernetes >= cdiFrom}
}

// defaultContainerd is nodeadm's configuration before the user's is merged in.
func defaultContainerd(t template, soci *value.Value) *value.Value {
	type table = map[string]any
	snapshots := table{"discard_unpacked_layers": true}
	cri := table{
		"sandbox_image": t.sandbox,
		"enable_cdi":    t.cdi,
		"registry":      table{"config_path": "/etc/containerd/certs.d:/etc/docker/certs.d"},
		"cni":           table{"bin_dir": "/opt/cni/bin", "conf_dir": "/etc/cni/net.d"},
		"containerd":    snapshots,
	}
	runtime, binary := "runc", "/usr/sbin/runc"
	if t.nvidia {
		runtime, binary = "nvidia", "/usr/bin/nvidia-container-runtime"
	}
	snapshots["default_runtime_name"] = runtime
	snapshots["runtimes"] = table{runtime: table{
		"runtime_type": "io.containerd.runc.v2", "base_runtime_spec": runtimeSpecFile,
		"options": table{"BinaryName": binary, "SystemdCgroup": true},
	}}
	config := table{
		"version": 2, "root": containerdRoot, "state": "/run/containerd", "grpc": table{"address": containerdSocket},
		"plugins": table{containerd.CRI: cri},
	}
	if soci != nil {
		snapshots["snapshotter"], snapshots["disable_snapshot_annotations"] = ifSOCI(soci, "soci"), ifSOCI(soci, false)
		config["proxy_plugins"] = table{"soci": ifSOCI(soci, table{
			"type": "snapshot", "address": sociSocket, "exports": table{"root": "/var/lib/soci-snapshotter-grpc"},
		})}
	}
	if t.tables == containerd.V1 {
		return value.Of(byDefault, config)
	}
	// The version 3 template holds the same settings, each in its new place.
	return containerd.Effective(value.Of(byDefault, config), containerd.V2).Put("version", value.NewInt(byDefault, 3))
}

// stockFile is a default configuration, as nodeadm writes it and as its program reads it.
type stockFile struct {
	content text.Text
	config  *value.Value
}

// is reports content that nobody has touched, and that so need not be parsed.
func (f stockFile) is(content text.Text) bool { return f.config != nil && content.Is(f.content) }

// stockFiles holds the few default files without SOCI, which most boots ask for.
var stockFiles sync.Map

// defaultContainerdFile is what nodeadm writes when the user gives no TOML.
func (b *boot) defaultContainerdFile(t template, soci *value.Value) text.Text {
	if soci != nil { // It may carry a place in one user's file, so it cannot be shared.
		return value.EncodeTOMLTables(defaultContainerd(t, soci))
	}
	file, done := stockFiles.Load(t)
	if !done {
		config := defaultContainerd(t, nil)
		file, _ = stockFiles.LoadOrStore(t, stockFile{value.EncodeTOMLTables(config), config})
	}
	b.stockContainerd = file.(stockFile)
	return b.stockContainerd.content
}
