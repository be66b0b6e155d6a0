package shipped

import (
	"cmp"
	"net"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/specfile"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
	"github.com/nodeboot/nodeboot/spec"
)

const (
	header = "#!/bin/bash\nset -euo pipefail\n"
	// prologue starts from scratch, since an image that was made from a node has that node's markers and cluster.
	// Only root may enter, since the directory holds a copy of each file, whatever its mode.
	prologue = "rm -rf " + Dir + "\nmkdir -m 700 " + Dir + "\ncd " + Dir + "\ntouch " + envFile + "\n"

	beforeUnit = "nodeboot-before"
	afterUnit  = "nodeboot-after"
	joinUnit   = "nodeboot-join"

	defaultHealthHost = "127.0.0.1"
	defaultHealthPort = "10248"
)

// Plan is the setup of one node. A distro adds its own steps, and then takes the Scripts.
type Plan struct {
	doc       *specfile.Doc
	sys       System
	settings  *value.Value
	prepare   text.Text
	configure text.Text
	join      text.Text
}

// NewPlan plans the host fields of a spec, and reports those that cannot be carried out.
func NewPlan(doc *specfile.Doc, sys System, found *finding.List) *Plan {
	refuse(doc, found)
	refuseMachine(doc, sys, found)
	return &Plan{doc: doc, sys: sys, settings: settings(doc)}
}

// Prepare takes shell lines that run in Dir before anything that the spec names.
func (p *Plan) Prepare(lines text.Text) { p.prepare = lines }

// Configure takes shell lines that run in Dir once the host is set up, before the hooks.
func (p *Plan) Configure(lines text.Text) { p.configure = lines }

// Join takes the shell lines that join the node, without a #! line. They run after the hooks, with the proxy in
// their environment and, under discovery, with the variables of clusterFile.
func (p *Plan) Join(body text.Text) { p.join = body }

// LoadEnvironment gives a shell line that exports the variables of the proxy and the trust store, or "" if the spec
// has neither.
func (p *Plan) LoadEnvironment() string {
	if !p.has("proxy") && !p.has("trust") {
		return ""
	}
	return "set -a; . " + path.Join(Dir, envFile) + "; set +a\n"
}

// MetadataLabels gives shell text that expands to the labels from the instance metadata, or "" if the spec has none.
func (p *Plan) MetadataLabels() string {
	if !p.has("labels") {
		return ""
	}
	return "$(cat " + path.Join(Dir, LabelsFile) + ")"
}

// Scripts gives the scripts for cloud-init to run in order, each a MIME part. They are ASCII without carriage
// returns, if the distro's lines are.
func (p *Plan) Scripts() []text.Text {
	var all []text.Text
	if p.settings.Len() > 0 || p.doc.BlockPodIMDS || p.configure.Len() > 0 {
		all = append(all, p.script())
	}
	if p.join.Len() > 0 && !p.joinsLater() {
		all = append(all, text.Concat(text.Plain(header+p.LoadEnvironment()), p.join))
	}
	return all
}

func (p *Plan) has(field ...string) bool { return p.settings.Get(field...) != nil }

func (p *Plan) blocks() bool {
	return slices.ContainsFunc(p.doc.Hooks.BeforeKubelet, func(h spec.Hook) bool { return h.OnFailure != spec.Continue })
}

// joinsLater reports whether the join may have to wait for longer than cloud-init, which runs a script only once.
func (p *Plan) joinsLater() bool {
	return p.join.Len() > 0 && (p.has("cluster") || p.sys.DelayJoin && (p.blocks() || p.fetches()))
}

// script stops at its first failure. What protects the cluster therefore comes first, and hooks, which open the
// gate, come last.
func (p *Plan) script() text.Text {
	s := &script{}
	s.AddString(header)
	p.writeVolumesGate(s)
	p.writeGate(s)
	p.writeFetchGate(s)
	s.AddString(prologue)
	s.Add(p.prepare)
	if p.settings.Len() > 0 {
		s.Add(WriteJSON(settingsFile, p.settings))
	}
	if p.doc.BlockPodIMDS {
		s.Add(WriteDropIn(p.sys.Kubelet, "nodeboot-imds.conf", shipped("block-imds.conf")))
		s.ship("block-imds")
		s.command("systemctl", "daemon-reload")
		s.command("bash", "block-imds")
	}
	p.writeMachine(s)
	p.writeHost(s)
	p.writeHooks(s)
	if p.has("cluster") {
		s.ship("discover")
	}
	if p.joinsLater() {
		p.writeJoin(s)
	}
	p.writeStarts(s)
	p.restartKubelet(s)
	return s.Text()
}

func (p *Plan) writeGate(s *script) {
	if !p.has("hooks", before) {
		return
	}
	// On an image that was made from a node, the unit has already run with that node's markers, and opened the gate.
	s.command("systemctl", "stop", beforeUnit, "2> /dev/null || true")
	dropIn := "order.conf"
	if p.blocks() {
		dropIn = "gate.conf"
		s.command("rm", "-f", gateFile)
	}
	services := []string{p.sys.Kubelet}
	if p.sys.Starter != "" {
		services = append(services, p.sys.Starter)
	}
	if p.joinsLater() {
		services = append(services, joinUnit)
	}
	for _, service := range services {
		s.Add(WriteDropIn(service, "nodeboot-hooks.conf", shipped(dropIn)))
	}
	s.command("systemctl", "daemon-reload")
	if p.blocks() {
		// cloud-init does not run the script again after a crash, which could leave the drop-ins empty.
		s.command("sync")
	}
}

func (p *Plan) writeHost(s *script) {
	p.shipFetchers(s)
	if p.has("files") {
		for i, file := range filesOf(p.doc, plainFiles).Items() {
			s.write("file."+strconv.Itoa(i), file.Get("content").Text())
		}
		s.run("files")
	}
	if p.has("trust") {
		s.writeNamed("trust", p.doc.Tree.Get("trust"), "content")
		s.run("trust", plain(p.sys.Trust.Anchors, p.sys.Trust.Update, p.sys.Trust.Bundle)...)
	}
	if p.has("proxy") {
		args := append([]text.Text{direct(p.doc)}, plain(p.sys.Packages.ProxyFile, p.sys.Packages.ProxyLine, p.sys.Kubelet)...)
		s.run("proxy", append(args, plain(p.sys.Proxied...)...)...)
	}
	if p.has("proxy") || p.has("trust") {
		s.AddString(p.restartRuntimes())
	}
	p.writePlaced(s, fetchedFiles)
	p.writeRegistries(s)
	if p.has("sysctls") && !p.has("kernelModules") { // Otherwise writeModules sets them.
		s.run("sysctls")
	}
	if p.has("labels") {
		s.run("labels")
	}
	if p.has("packages") {
		s.run("packages", plain(p.sys.Packages.Install)...)
	}
	p.writePlaced(s, ownedFiles)
	p.openFetchGate(s)
	p.writeModules(s)
	p.writeUnits(s)
}

// restartRuntimes skips services that the image lacks.
func (p *Plan) restartRuntimes() string {
	return "systemctl try-restart " + strings.Join(p.sys.Proxied, " ") + " || true\n"
}

func (p *Plan) anyHook(is func(spec.Hook) bool) bool {
	return slices.ContainsFunc(p.doc.Hooks.BeforeKubelet, is) || slices.ContainsFunc(p.doc.Hooks.AfterKubelet, is)
}

func (p *Plan) hasSecrets() bool {
	return p.anyHook(func(h spec.Hook) bool { return len(h.Secrets) > 0 })
}

func (p *Plan) startsUnits() bool {
	return slices.ContainsFunc(p.doc.Units, func(u spec.Unit) bool { return u.Enable })
}

func (p *Plan) writeHooks(s *script) {
	if !p.has("hooks") {
		return
	}
	s.ship("hooks")
	switch {
	case p.needsHookVariables():
		s.write("secrets", shipped("hook-variables.sh"))
	case p.hasSecrets() && p.blocks():
		s.write("secrets", shipped("secrets-named.sh"))
	case p.hasSecrets():
		s.ship("secrets") // it does not name a parameter that it cannot read, which is not worth replacing nodes for
	}
	if p.has("hooks", before) {
		s.writeNamed(before, p.doc.Tree.Get("hooks", before), "run")
		unit := shipped(beforeUnit + ".service")
		if p.startsUnits() {
			// After the hooks, which may install what the units run.
			unit = text.Concat(unit, text.By(Author, "ExecStartPost=-/bin/bash "+Dir+"/units start\n"))
		}
		if p.blocks() {
			// A shut gate fails the unit. KillMode spares the logger, which may not have written the hook's last lines.
			unit = text.Concat(unit, shipped("fail-closed.conf"))
		}
		s.writeUnit(beforeUnit, unit)
	}
	if p.has("hooks", after) {
		s.writeNamed(after, p.doc.Tree.Get("hooks", after), "run")
		standard := net.JoinHostPort(defaultHealthHost, defaultHealthPort)
		s.writeUnit(afterUnit, shipped(afterUnit+".service").ReplaceAll(standard, healthAddress(p.doc)))
	}
}

func (p *Plan) writeJoin(s *script) {
	lines := header + p.LoadEnvironment()
	if p.has("cluster") {
		lines += "cd " + Dir + "\nbash discover\n. ./" + clusterFile + "\ncd /\n"
		if p.has("proxy") {
			// NO_PROXY has gained the service CIDR.
			lines += p.LoadEnvironment() + p.restartRuntimes()
		}
	}
	s.write(joinFile, text.Concat(text.Plain(lines), p.join))
	s.writeUnit(joinUnit, shipped(joinUnit+".service"))
}

func (p *Plan) writeStarts(s *script) {
	if p.has("hooks") || p.joinsLater() {
		s.command("systemctl", "daemon-reload")
	}
	// Units are enabled before any hook runs, since a hook may reboot.
	if p.has("hooks", after) {
		s.command("systemctl", "enable", afterUnit)
		s.command("systemctl", "restart", afterUnit)
	}
	if p.joinsLater() {
		s.command("systemctl", "enable", joinUnit)
	}
	if p.startsUnits() && !p.has("hooks", before) {
		s.command("bash", "units", "start")
	}
	s.Add(p.configure)
	if p.has("hooks", before) {
		s.command("systemctl", "start", beforeUnit)
	}
	if p.joinsLater() {
		s.command("systemctl", "restart", joinUnit)
	}
}

// healthAddress is where kubelet answers /healthz.
func healthAddress(doc *specfile.Doc) string {
	setting := func(field, flag string) string {
		found := doc.Text("kubelet", "config", field).String()
		words := strings.Fields(strings.ReplaceAll(strings.Join(doc.Kubelet.Flags, " "), "=", " "))
		for i := 1; i < len(words); i++ {
			if words[i-1] == flag {
				found = strings.Trim(words[i], `"'`)
			}
		}
		return found
	}
	host, port := defaultHealthHost, defaultHealthPort
	if ip := net.ParseIP(setting("healthzBindAddress", "--healthz-bind-address")); ip != nil && !ip.IsUnspecified() {
		host = ip.String()
	}
	if n, err := strconv.ParseUint(cmp.Or(setting("healthzPort", "--healthz-port"), port), 10, 16); err == nil {
		port = strconv.FormatUint(n, 10)
	}
	return net.JoinHostPort(host, port)
}
