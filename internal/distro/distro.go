// Package distro is the table of operating systems. All knowledge of one lies in its own package below this one.
package distro

import (
	"slices"

	"github.com/nodeboot/nodeboot/internal/ami"
	"github.com/nodeboot/nodeboot/internal/distro/al2"
	"github.com/nodeboot/nodeboot/internal/distro/al2023"
	"github.com/nodeboot/nodeboot/internal/distro/bottlerocket"
	"github.com/nodeboot/nodeboot/internal/distro/windows"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/specfile"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/userdata"
	"github.com/nodeboot/nodeboot/target"
)

// Distro renders and boots the user data of one operating system.
type Distro struct {
	// Boot fills a Node from user data as its launcher receives it.
	Boot func(n *node.Node, userData *userdata.Input)
	// Render writes user data from the spec's own texts, so that it keeps their origins.
	Render func(doc *specfile.Doc, found *finding.List) text.Text
	// Refuses says what to do instead if the target can never honour one of Fields, and else gives "".
	Refuses func(field string, t target.Target) string
	// Resembles scores from 0 to 100 how much bare user data looks like this OS's. From Sure up, it is.
	Resembles func(userData string, os target.OS) int
	// Adopt gives the spec fields for what the Node's common parts do not show.
	Adopt func(n *node.Node) node.SpecFields
	// Configures reports whether a file matters only through the settings that the Node shows.
	Configures func(n *node.Node, path string) bool

	// Images says what each release of the image has and does. It is nil where nothing of that kind is known.
	Images *ami.Table
	// Launches are the launch modes that exist for the OS, the likeliest first.
	Launches []target.Launch
	// Latest is the newest Kubernetes version that the OS has an image for.
	Latest target.Version
	// EndpointWord is what user data calls the API server's address, in lower case.
	EndpointWord string
	// Gzip is set where the node takes compressed user data.
	Gzip bool
	// Packs is set where scripts can be packed.
	Packs bool
}

// Sure is the score from which user data is certainly that of an EKS node.
const Sure = 50

// latestOnEKS is the newest version that EKS is known to offer.
const latestOnEKS target.Version = 36

var distros = map[target.OS]Distro{
	target.AL2023: {
		Boot: al2023.Boot, Render: al2023.Render, Refuses: al2023.Refuses, Resembles: al2023.Resembles,
		Adopt: al2023.Adopt, Configures: al2023.Configures, EndpointWord: "apiserverendpoint", Images: al2023.Images,
		Launches: target.Launches(), Latest: latestOnEKS, Gzip: true, Packs: true,
	},
	target.AL2: {
		Boot: al2.Boot, Render: al2.Render, Refuses: al2.Refuses, Resembles: al2.Resembles,
		Adopt: al2.Adopt, Configures: al2.Configures, EndpointWord: "--apiserver-endpoint",
		Launches: target.Launches(), Latest: 32, Gzip: true, Packs: true, Images: al2.Images,
	},
	target.Ubuntu: {
		Boot: al2.Boot, Render: al2.Render, Refuses: al2.Refuses, Resembles: al2.Resembles,
		Adopt: al2.Adopt, Configures: al2.Configures, EndpointWord: "--apiserver-endpoint",
		Launches: []target.Launch{target.SelfManaged, target.ManagedCustomAMI}, Latest: latestOnEKS, Gzip: true,
		Packs: true, Images: al2.UbuntuImages,
	},
	target.Bottlerocket: {
		Boot: bottlerocket.Boot, Render: bottlerocket.Render, Refuses: bottlerocket.Refuses, Resembles: bottlerocket.Resembles,
		Adopt: func(n *node.Node) node.SpecFields {
			return node.SpecFields{Fields: bottlerocket.Adopt(n.Settings), Whole: true}
		},
		Configures: noFile, EndpointWord: "api-server",
		Launches: target.Launches(), Latest: latestOnEKS, Gzip: true,
	},
	target.Windows: {
		Boot: windows.Boot, Render: windows.Render, Refuses: windows.Refuses, Resembles: windows.Resembles,
		Adopt:      func(*node.Node) node.SpecFields { return node.SpecFields{} },
		Configures: noFile, EndpointWord: "-apiserverendpoint",
		Launches: target.Launches(), Latest: latestOnEKS,
	},
}

func noFile(*node.Node, string) bool { return false }

// For returns the Distro of an OS.
func For(os target.OS) Distro { return distros[os] }

// ImageOf returns the image that a target boots.
func ImageOf(t target.Target) ami.Image { return distros[t.OS].Images.Image(t) }

// IsSure reports whether bare user data is certainly that of an EKS node, whichever its OS.
func IsSure(userData string) bool {
	return slices.ContainsFunc(target.Systems(), func(os target.OS) bool { return distros[os].Resembles(userData, os) >= Sure })
}

// Likeliest returns the OS that bare user data resembles most, and how much.
func Likeliest(userData string) (best target.OS, score int) {
	best = target.AL2023
	for _, os := range target.Systems() {
		if s := distros[os].Resembles(userData, os); s > score {
			best, score = os, s
		}
	}
	return best, score
}
