// Package shipped is what nodeboot ships to Linux nodes, both ways: it renders a spec's host fields and cluster
// discovery as a shell script, and it follows that script in the boot model.
//
// The script unpacks constant programs into /etc/nodeboot, with the spec's settings in spec.json beside them, and
// runs them. No text of the user's is ever part of a command. The model knows each program by its exact bytes and
// reads the JSON; an edited program is ordinary shell.
package shipped

import (
	"embed"
	"sync"

	"github.com/nodeboot/nodeboot/internal/text"
)

// Dir holds the programs, their settings and their lasting state on the node.
const Dir = "/etc/nodeboot"

// The files that programs leave in Dir.
const (
	settingsFile = "spec.json"
	joinFile     = "join.sh"
	// envFile holds the proxy's and the trust store's variables, in a form that bash and systemd read alike.
	envFile = "env"
	// LabelsFile holds the labels that were read from the instance metadata, as key=value,key=value.
	LabelsFile = "labels.txt"
	// clusterFile sets ENDPOINT, CA, CIDR, FAMILY and OUTPOST_ID to the last good answer of discovery.
	clusterFile = "cluster"
)

const unitDir = "/etc/systemd/system"

// System is what a distro says of its image. Services are named without ".service".
type System struct {
	Packages PackageManager
	Trust    TrustStore
	// Kubelet is kubelet's service.
	Kubelet string
	// Starter, if there is one, is the service that starts the runtime and kubelet. It waits for hooks too.
	Starter string
	// Proxied are the services beside kubelet that use the network. Those that run are restarted for a proxy or trust.
	Proxied []string
	// DelayJoin delays the script given to Join until the hooks that block the join have succeeded.
	DelayJoin bool
}

// PackageManager says how to install packages.
type PackageManager struct {
	// Install is a shell command that takes the names after it.
	Install string
	// ProxyFile gains a line of the form ProxyLine, in which URL stands for the proxy.
	ProxyFile, ProxyLine string
}

// The package managers.
var (
	DNF = PackageManager{Install: "dnf install -y", ProxyFile: "/etc/dnf/dnf.conf", ProxyLine: "proxy=URL"}
	Yum = PackageManager{Install: "yum install -y", ProxyFile: "/etc/yum.conf", ProxyLine: "proxy=URL"}
	Apt = PackageManager{
		Install: "apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y " +
			"-o DPkg::Lock::Timeout=300 -o Dpkg::Options::=--force-confold",
		ProxyFile: "/etc/apt/apt.conf.d/90nodeboot",
		ProxyLine: `Acquire::http::Proxy "URL"; Acquire::https::Proxy "URL";`,
	}
)

// TrustStore says how to add a certificate authority: put it in Anchors and run Update, which rebuilds Bundle.
type TrustStore struct{ Anchors, Update, Bundle string }

// The trust stores.
var (
	RedHatTrust = TrustStore{"/etc/pki/ca-trust/source/anchors", "update-ca-trust", "/etc/pki/tls/certs/ca-bundle.crt"}
	DebianTrust = TrustStore{"/usr/local/share/ca-certificates", "update-ca-certificates", "/etc/ssl/certs/ca-certificates.crt"}
)

// scripts are frozen: a changed byte replaces every node that was launched with them.
//
//go:embed scripts
var scripts embed.FS

// shipped returns a file of the scripts directory.
func shipped(name string) text.Text {
	script, done := readScripts.Load(name)
	if !done {
		content, err := scripts.ReadFile("scripts/" + name)
		if err != nil {
			panic(err) // The names are constants.
		}
		script, _ = readScripts.LoadOrStore(name, text.By(Author, string(content)))
	}
	return script.(text.Text)
}

// readScripts spares each boot a copy of each.
var readScripts sync.Map

// Author is the program that explain names for what the scripts do by themselves.
const Author = "nodeboot"
