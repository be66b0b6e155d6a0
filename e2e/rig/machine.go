//go:build e2e

package rig

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
)

// Tier says how much of a node runs.
type Tier int

// The tiers, slowest first.
const (
	// Full boots systemd, which runs cloud-init, nodeadm, containerd and kubelet.
	Full Tier = iota
	// KubeletOnly runs nodeadm's config phase, containerd and kubelet. No script in the user data runs.
	KubeletOnly
	// ConfigOnly runs nodeadm's config phase and needs no control plane. See Machine.Configured.
	ConfigOnly
	// Bench runs nothing by itself. It takes one input after another, without a boot for each. See Machine.Configure.
	Bench
)

// Options describes a machine. The zero value is a full boot of the newer AL2023 on an m5.large.
type Options struct {
	UserData []byte
	Image    Image
	Tier     Tier
	// Kubernetes is the minor version of kubelet, from OldestKubelet to NewestKubelet, which is the default.
	// As on the AMIs, 1.29 comes with containerd 1.x and later versions with containerd 2.
	Kubernetes int
	// Pods bakes the pause image into the machine, so that RunPod works. It needs the Full tier.
	Pods bool
	// InstanceType is what the metadata says. CPUs and memory are always the host's.
	InstanceType string
	// Metadata adds or replaces paths under /latest/meta-data/.
	Metadata map[string]string
	// Files adds or replaces files in the image, by absolute path. One that starts with "#!" is executable.
	Files map[string]string
	// Prepare is a bash script that changes the image before its first boot, to enable a unit, say.
	Prepare string
	// Web is served as WebHost.
	Web http.Handler
	// ProxyOnly makes AWSHost and WebHost drop each request that does not come through the proxy.
	ProxyOnly bool
	// InstanceIDNodeName makes the cluster know the node by its instance ID, as nodeadm's feature gate needs.
	InstanceIDNodeName bool
	// Unmapped leaves the node's role unknown to the cluster.
	Unmapped bool
	// Undiagnosed spares the boots the check that nodeboot diagnose reads their logs rightly.
	Undiagnosed bool
}

// Machine is one EC2 instance. Its methods end the test when the rig itself fails, so call them
// from the test's own goroutine.
type Machine struct {
	Instance Instance
	NodeName string
	AWS      *AWS
	Metadata *Metadata
	Proxy    *Proxy

	t         TB
	options   Options
	directory string
	cluster   *controlPlane // nil for ConfigOnly
	boots     int
	sandbox   *sandbox // the current boot
	registry  registry
}

//go:embed host/machine.sh
var machineScript string

var machinesMade atomic.Int32

// Boot makes a machine and starts it. It does not wait for the boot to end.
func Boot(t TB, o Options) *Machine {
	t.Helper()
	m := New(t, o)
	m.Start()
	return m
}

// New makes a machine that is switched off, so that its mocks can be set up before Start.
// The machine is removed when the test ends; if the test failed, its log is printed first.
func New(t TB, o Options) *Machine {
	t.Helper()
	if os.Geteuid() != 0 {
		unavailable(t, "booting a node needs root")
	}
	if _, err := cgroup2Mount(); err != nil {
		unavailable(t, err.Error())
	}
	if o.Image == Bare && o.Tier != Full {
		t.Fatalf("rig: the bare image has no nodeadm, so it boots only in the Full tier")
	}
	if o.Pods && o.Tier != Full {
		t.Fatalf("rig: pods run only in the Full tier")
	}
	o.Kubernetes = cmp.Or(o.Kubernetes, NewestKubelet)
	for _, name := range []string{"guest", "etcd", "kube-apiserver"} {
		Tool(t, name)
	}
	i := newInstance(int(machinesMade.Add(1)), cmp.Or(o.InstanceType, "m5.large"))
	m := &Machine{
		Instance: i, NodeName: i.PrivateDNSName, AWS: newAWS(i), Metadata: newMetadata(i, o.UserData), Proxy: &Proxy{},
		t: t, options: o,
		registry: registry{hosts: map[string]bool{}, demands: map[string]demand{}, logins: map[string]map[string]bool{}},
	}
	if o.InstanceIDNodeName {
		m.NodeName = i.ID
	}
	for path, value := range o.Metadata {
		m.Metadata.Set(path, value)
	}
	image := m.diskImage()
	scratch, err := theScratch()
	check(t, err)
	m.directory, err = scratch.newDirectory(i.ID, map[string][]byte{"image.tar": image, "amazon-ca.pem": amazonCA().pem()})
	check(t, err)
	t.Cleanup(m.remove)
	if o.Tier != ConfigOnly {
		m.cluster, err = theControlPlane()
		check(t, err)
		if !o.Unmapped {
			m.cluster.nodes.Store(i.accessKeyID(), m.NodeName)
		}
	}
	return m
}

// Start switches on a machine from New.
func (m *Machine) Start() {
	m.t.Helper()
	if m.sandbox != nil {
		m.t.Fatalf("rig: the machine is already running")
	}
	m.boots++
	prefix := must(dependencies())["aws"].directory
	caLists := must(filepath.Glob(filepath.Join(prefix, "lib/python*/site-packages/awscli/botocore/cacert.pem")))
	if len(caLists) == 0 {
		m.t.Fatalf("rig: found no cacert.pem of the aws CLI in %s", prefix)
	}
	addresses := append(slices.Compact(slices.Sorted(maps.Values(hosts))), m.Instance.IPv4, m.Instance.IPv6)
	pid1 := map[Tier][]string{
		Full:        {"container=rig", "/lib/systemd/systemd", "--show-status=no", "--log-color=no"},
		KubeletOnly: {"/usr/lib/rig/init", "kubelet"},
		ConfigOnly:  {"/usr/lib/rig/init", "config"},
		Bench:       {"/usr/lib/rig/init", "bench"},
	}[m.options.Tier]

	var err error
	m.sandbox, err = startSandbox(fmt.Sprintf("%s-boot%d", m.Instance.ID, m.boots), m.directory, machineScript, []string{
		"BOOT=" + strconv.Itoa(m.boots),
		"PODS=" + strconv.FormatBool(m.options.Pods),
		"ADDRESSES=" + strings.Join(addresses, " "),
		"GUEST=" + Tool(m.t, "guest"),
		"PROGRAMS=" + filepath.Dir(prefix),
		"AWS_CLI_CA_LIST=" + caLists[0],
	}, slices.Concat([]string{"env", "-i", systemPath}, guestEnvironment, pid1)...)
	check(m.t, err)
	check(m.t, m.openServers())
	check(m.t, m.sandbox.proceed())
}

// Reboot cuts the power and starts the machine again on the same disk. It deletes the Node in
// between, so that a Node seen afterwards is wholly the new boot's work.
func (m *Machine) Reboot() {
	m.t.Helper()
	check(m.t, m.powerOff())
	m.Start()
}

func (m *Machine) powerOff() error {
	if m.sandbox == nil {
		return nil
	}
	m.sandbox.stop()
	m.sandbox = nil
	return m.deleteNode()
}

func (m *Machine) deleteNode() error {
	if m.cluster == nil {
		return nil
	}
	if err := m.cluster.call(http.MethodDelete, m.nodePath(), nil, nil); !errors.Is(err, errNotFound) {
		return err
	}
	return nil
}

func (m *Machine) remove() {
	if m.t.Failed() && m.sandbox != nil && m.options.Tier != Bench {
		m.t.Logf("rig: log of %s, boot %d:\n%s", m.NodeName, m.boots, m.Highlights())
	}
	if err := errors.Join(m.powerOff(), os.RemoveAll(m.directory)); err != nil {
		m.t.Logf("rig: removing %s: %v", m.NodeName, err)
	}
}
