package shipped

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/internal/specfile"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
	"github.com/nodeboot/nodeboot/spec"
)

var hasCommand = lazyregexp.Whole(`(?s:(.*\n)?\s*ExecStart\s*=.*)`)

// isFragment reports whether a unit is written as a drop-in for one that the node needs.
func isFragment(unit spec.Unit) bool {
	onlyDropIns := unit.Content == "" && unit.DropIns != nil
	return slices.Contains(joiningUnits, unit.Name) && !onlyDropIns && !text.HasHole(unit.Content) && !hasCommand(unit.Content)
}

// joiningUnits are the image's services without which no node joins.
var joiningUnits = []string{"kubelet.service", "containerd.service", "nodeadm-config.service", "nodeadm-run.service"}

// refuse reports what the programs could not carry out as written. specfile has checked the form of each field.
func refuse(doc *specfile.Doc, found *finding.List) {
	report := func(at text.Origin, format string, args ...any) *finding.Finding {
		return found.Add(specfile.Unsupported, at, format, args...)
	}
	// A package manager's file and systemd's have no quoting that all their versions share.
	if strings.ContainsAny(doc.Proxy.URL, "\"#$';\\`{}") {
		report(doc.At("proxy", "url"), "the proxy's URL would not reach the package manager and systemd unchanged").
			About(finding.Setting, "proxy.url").Fixf("percent-encode any of \" # $ ' ; \\ ` { } in it")
	}
	for host, registry := range doc.Tree.Get("registries").Sorted() {
		if strings.Contains(host, "*") {
			report(registry.Where(), "containerd takes no wildcard such as %s for a registry", host).About(finding.Setting, host).
				Fixf("name each host, or write _default for all that have no entry (containerd 1.7 or later)")
		}
		refuseRepeatedMirrors(host, registry.Get("mirrors"), found)
	}
	refuseSecretNames(doc, found)
	checkMetadata(doc, found)
	refuseLogins(doc, found)
	refusePaths(doc, report)
	for i, hook := range doc.Hooks.AfterKubelet {
		if hook.OnFailure == spec.BlockJoin {
			report(doc.At("hooks", after, strconv.Itoa(i), "onFailure"), "hook %s runs once kubelet is up, too late to keep the "+
				"node out", hook.Name).Fixf("move the hook to beforeKubelet, or remove onFailure")
		}
	}
	if len(doc.Hooks.AfterKubelet) > 0 && strings.HasSuffix(healthAddress(doc), ":0") {
		report(doc.At("hooks", after), "afterKubelet hooks wait for kubelet's health check, which port 0 turns off").
			Fixf("leave healthzPort at its default, or give it a port")
	}
}

// refusePaths reports files and units that would take the place of one another, or of what the node needs.
func refusePaths(doc *specfile.Doc, report func(text.Origin, string, ...any) *finding.Finding) {
	paths, units := map[string]bool{}, map[string]bool{}
	for _, file := range doc.Files {
		paths[file.Path] = true
	}
	for i, unit := range doc.Units {
		units[path.Join(unitDir, unit.Name)] = doc.Tree.Get("units", strconv.Itoa(i), "content") != nil
		switch at := doc.At("units", strconv.Itoa(i), "name"); {
		case strings.HasPrefix(unit.Name, "nodeboot-"):
			report(at, "%s could replace one of nodeboot's own units", unit.Name).About(finding.Unit, unit.Name).
				Fixf("choose a name that does not start with nodeboot-")
		case isFragment(unit):
			report(at, "%s has no ExecStart, and would replace the image's whole unit", unit.Name).About(finding.Unit, unit.Name).
				Stops(finding.Services, "systemd").Fixf("move the text to the unit's dropIns, under a name such as override.conf")
		}
	}
	for i, file := range doc.Files {
		at := doc.At("files", strconv.Itoa(i), "path")
		if strings.HasPrefix(file.Path+"/", Dir+"/") {
			report(at, "%s would overwrite nodeboot's own files on the node", file.Path).Fixf("choose a path outside %s", Dir)
		}
		for dir := path.Dir(file.Path); len(dir) > 1; dir = path.Dir(dir) {
			if paths[dir] {
				report(at, "%s is below %s, which is a file too", file.Path, dir).So("the setup would stop").About(finding.File, dir).
					Fixf("remove %s: directories are created as they are needed", dir)
			}
		}
		if file.Owner != "" && slices.Contains(doc.Packages, file.Path) {
			report(doc.At("files", strconv.Itoa(i), "owner"), "%s is one of the packages, and a file with an owner is written after "+
				"those", file.Path).About(finding.File, file.Path).Fixf("remove owner")
		}
		if units[file.Path] {
			report(at, "the unit %s would overwrite %s", path.Base(file.Path), file.Path).About(finding.File, file.Path).
				Fixf("keep one of the two")
		}
	}
}

// refuseRepeatedMirrors reports what would be one table twice in hosts.toml.
func refuseRepeatedMirrors(host string, mirrors *value.Value, found *finding.List) {
	seen := map[string]bool{}
	for _, mirror := range mirrors.Items() {
		if seen[mirror.Str()] && mirror.Known() {
			found.Add(specfile.Unsupported, mirror.Where(), "%s has this mirror twice", host).
				So("containerd would ignore all its mirrors").About(finding.Setting, host).Fixf("keep one of the two")
		}
		seen[mirror.Str()] = true
	}
}

// bashVariables are those that bash sets itself. It evaluates what some are given, and prints it if that fails.
const bashVariables = "_ BASH BASHOPTS BASHPID BASH_VERSINFO BASH_VERSION EPOCHREALTIME EPOCHSECONDS EUID FUNCNAME GROUPS " +
	"HISTCMD IFS LINENO OLDPWD OPTERR OPTIND PIPESTATUS PPID PWD RANDOM SECONDS SHELLOPTS SHLVL SRANDOM UID"

func refuseSecretNames(doc *specfile.Doc, found *finding.List) {
	for _, hooks := range doc.Tree.Get("hooks").Fields() {
		for _, hook := range hooks.Items() {
			for name, secret := range hook.Get("secrets").Fields() {
				if text.OneOf(name, bashVariables) {
					found.Add(specfile.Unsupported, secret.Where(), "bash sets %s itself, so the hook may not get this secret", name).
						As(diag.Warning).About(finding.Variable, name).Fixf("give the variable another name")
				}
			}
		}
	}
}

var misspeltMetadata = finding.Define("metadata-path", diag.Warning,
	"A label is read from a misspelt path of the instance metadata",
	"A node whose metadata lacks the path joins without the label. Only a path that is close to a well-known one is "+
		"reported, since EC2 has more than nodeboot lists.")

// metadataPaths are those that people make labels of.
var metadataPaths = []string{
	"ami-id", "ami-launch-index", "hostname", "instance-id", "instance-life-cycle", "instance-type", "ipv6", "local-hostname",
	"local-ipv4", "placement/availability-zone", "placement/availability-zone-id", "placement/group-name", "placement/host-id",
	"placement/partition-number", "placement/region", "public-hostname", "public-ipv4", "reservation-id",
	"instance-action", "kernel-id", "ramdisk-id", "mac", "profile",
}

func checkMetadata(doc *specfile.Doc, found *finding.List) {
	for key, label := range doc.Tree.Get("labels").Sorted() {
		path := label.Get("metadata")
		written := strings.Trim(path.Str(), "/")
		if written == "" || !path.Known() || slices.Contains(metadataPaths, written) {
			continue
		}
		meant := finding.Closest(written, metadataPaths)
		if slices.Contains(metadataPaths, "placement/"+written) {
			meant = "placement/" + written
		} else if _, below, ok := strings.Cut(written, "meta-data/"); ok {
			meant = below
		}
		if meant != "" {
			found.Add(misspeltMetadata, path.Origin, "the instance metadata has no %s", written).
				So("the node joins without the label %s", key).About(finding.Setting, "labels."+key).Fixf("did you mean %s?", meant)
		}
	}
}
