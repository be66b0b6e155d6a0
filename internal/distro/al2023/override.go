package al2023

import (
	_ "embed"
	"mime"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/nodeboot/nodeboot/internal/ami"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/internal/linux"
	"github.com/nodeboot/nodeboot/internal/program/shell"
	"github.com/nodeboot/nodeboot/internal/shipped"
	"github.com/nodeboot/nodeboot/internal/specfile"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/userdata"
	"github.com/nodeboot/nodeboot/internal/value"
	"github.com/nodeboot/nodeboot/spec"
	"github.com/nodeboot/nodeboot/target"
)

// nodeadm's first unit reads user data and calls EC2 before any script runs. Where that is too early, the user data
// has no NodeConfig part, so the unit fails at once. A script then overrides the commands of both units, and starts
// them again with a NodeConfig that it carries.
var (
	// overrideScript takes the phase to skip. Its bytes count against what discovery may add, so it has no comments.
	//go:embed scripts/override.sh
	overrideScript string
	// compactScript also spells the NodeConfig as nodeadm's cache does, so that the second unit leaves the files alone.
	//go:embed scripts/override-compact.sh
	compactScript string
	//go:embed scripts/override-config.conf
	overrideConfigUnit string
	//go:embed scripts/override-run.conf
	overrideRunUnit string
)

// Where the launcher's NodeConfig rules the override out, a drop-in completes the NodeConfig for the second unit.
// These keep kubelet from starting without it.
var (
	//go:embed scripts/await.sh
	awaitScript string
	//go:embed scripts/await.conf
	awaitUnit string
)

const (
	overrideBase   = "base.json"
	overrideConfig = shipped.Dir + "/node.json"
	overrideDropIn = "nodeboot.conf"
	// lateConfig is read by nodeadm's second unit, after the scripts.
	lateConfig = "/etc/eks/nodeadm.d/00-nodeboot.yaml"
	// noEC2Gate names the node after its instance, so that nodeadm need not call EC2.
	noEC2Gate = "InstanceIdNodeName"
)

var setupSystem = shipped.System{
	Packages: shipped.DNF, Trust: shipped.RedHatTrust,
	Kubelet: "kubelet", Starter: "nodeadm-run", Proxied: []string{"containerd", "soci-snapshotter"},
}

// renderSetup gives the scripts for the spec's host fields and discovery. It changes config, the whole NodeConfig,
// and says whether the scripts carry it, and those of raw.parts, in place of a part.
func renderSetup(doc *specfile.Doc, config *value.Value, found *finding.List) (scripts []text.Text, embedded bool) {
	plan := shipped.NewPlan(doc, setupSystem, found)
	if doc.Bootstrap == target.ByAMI {
		return plan.Scripts(), false // the image runs nodeadm itself
	}
	proxied, labelled := doc.Proxy.URL != "", plan.MetadataLabels() != ""
	// A proxy may intercept TLS, and then nodeadm cannot reach EC2 until a script has installed the authority.
	intercepted := proxied && len(doc.Trust) > 0
	oldest := oldestImage(doc)
	noDropIns := !oldest.Has(readsDropIns)
	// Behind such a proxy only the second unit calls EC2, and that has the variables from systemd.
	spared := skipsEC2(config.Get("spec")) || linux.BypassesProxy(doc.Proxy.NoProxy, "ec2")
	firstUnitCalls := !spared && (!intercepted || noDropIns)
	noEnvironment := proxied && (!oldest.Has(takesEnvironment) || firstUnitCalls && !oldest.Has(proxiesEC2Call))

	firstUnitTooEarly := doc.Cluster.Discover != nil || intercepted || noEnvironment || labelled && noDropIns
	if doc.Target().NeedsBootstrap() && !doc.ClusterFollows && firstUnitTooEarly {
		foldParts(doc, config, found)
		plan.Configure(overrideLines(doc, config))
		return plan.Scripts(), true
	}

	refuse := func(field, why string, needed ami.Behaviour) {
		f := found.Add(specfile.Unsupported, doc.At(field), "on AMI %s with launch: %s, %s", doc.MinAMIRelease, doc.Launch, why).
			About(finding.Setting, field).
			Fixf("raise minAMIRelease to %s, or use managed-custom-ami or self-managed with bootstrap: user-data",
				Images.Since(needed))
		if doc.ClusterFollows {
			f.Fixf("raise minAMIRelease to %s", Images.Since(needed))
		}
	}
	// The launcher's NodeConfig is in the user data, so the first unit does run.
	switch {
	case noEnvironment:
		refuse("proxy", "nodeadm calls EC2 before anything can give it the proxy", proxiesEC2Call)
	case intercepted && noDropIns:
		refuse("trust", "nodeadm calls EC2 through the proxy before a script can install the authority", readsDropIns)
	case labelled && noDropIns:
		refuse("labels", "nodeadm takes no labels that a script reads from the instance metadata", readsDropIns)
	}
	if proxied {
		setProxy(doc, config)
	}
	renderLateConfig(doc, plan, config, intercepted)
	return plan.Scripts(), false
}

// renderLateConfig adds the drop-in for what only nodeadm's second unit can be given.
func renderLateConfig(doc *specfile.Doc, plan *shipped.Plan, config *value.Value, intercepted bool) {
	var late string
	var mustWait bool
	if intercepted && !config.Get("spec", "featureGates", noEC2Gate).IsTrue() {
		// On for the first unit, and off again for the second, which then asks EC2 and rewrites its files.
		config.Ensure(byNodeboot, "spec", "featureGates").Put(noEC2Gate, value.NewBool(byNodeboot, true))
		late += "  featureGates: {" + noEC2Gate + ": false}\n"
		// A drop-in of the user's might turn the gate on again, and the wait would then never end.
		mustWait = !oldestImage(doc).Has(restartsDaemons) && !strings.Contains(value.EncodeJSON(doc.Tree, "").String(), noEC2Gate)
	}
	if labels := plan.MetadataLabels(); labels != "" {
		late += "  kubelet: {flags: [\"--node-labels=" + labels + "\"]}\n"
		mustWait = true // kubelet sets labels only when it registers, so a restart would not help
	}
	if late != "" {
		const head = "apiVersion: " + apiVersion + "\nkind: " + kind + "\nspec:\n"
		plan.Configure(own("cat > " + lateConfig + " << EOF\n" + head + late + "EOF\n"))
	}
	if mustWait && startsKubelet(doc.Units) {
		plan.Prepare(text.Concat(shipped.WriteFile("await", own(awaitScript)),
			shipped.WriteDropIn("kubelet", "nodeboot-await.conf", own(awaitUnit)), own("systemctl daemon-reload\n")))
	}
}

var byNodeboot = text.Program(shipped.Author)

func own(content string) text.Text { return text.At(byNodeboot, content) }

var pullsInKubelet = lazyregexp.New(`(?m)^\s*(Wants|Requires|BindsTo|Upholds)\s*=(.*\s)?kubelet\.service(\s|$)`)

// startsKubelet reports whether the enabled units, or one that they start, may start kubelet.
func startsKubelet(units []spec.Unit) bool {
	return slices.ContainsFunc(units, func(u spec.Unit) bool { return u.Enable }) &&
		slices.ContainsFunc(units, func(u spec.Unit) bool { return pullsInKubelet().MatchString(u.Content) })
}

// explainLateConfig records, before nodeadm's second unit, why a rendered NodeConfig has a gate that its spec lacks.
func (b *boot) explainLateConfig() {
	if b.unit == runUnit && strings.Contains(b.host.FS.Stat(lateConfig).Content.String(), noEC2Gate) {
		b.host.Step(shipped.Author, "turns "+noEC2Gate+" off again, which kept nodeadm from calling EC2 before it trusted the proxy")
	}
}

// setProxy gives nodeadm the proxy for its first call. A variable from raw.nodeConfig stays.
func setProxy(doc *specfile.Doc, config *value.Value) {
	environment := config.Ensure(doc.At("proxy"), "spec", "instance", "environment", "default")
	for name, variable := range shipped.ProxyVariables(doc).Fields() {
		if environment.Get(name) == nil {
			environment.Put(name, variable)
		}
	}
}

func overrideLines(doc *specfile.Doc, config *value.Value) text.Text {
	script := overrideScript
	// A second write matters only to what runs between the two units.
	mayEdit := len(doc.Hooks.BeforeKubelet)+len(doc.Units)+len(doc.Raw.Parts) > 0
	if mayEdit && respeltIn(asJQWrites(config, false)).any() {
		script = compactScript
	}
	return text.Concat(
		shipped.WriteJSON(overrideBase, config),
		shipped.WriteFile("override", own(script)),
		shipped.WriteDropIn("nodeadm-config", overrideDropIn, own(overrideConfigUnit)),
		shipped.WriteDropIn("nodeadm-run", overrideDropIn, own(overrideRunUnit)),
		// This waits for the first unit, so that hooks find its files. That unit queues the second.
		own("systemctl daemon-reload\nsystemctl restart nodeadm-config\n"),
	)
}

// foldParts merges the NodeConfigs of raw.parts into config, since an old nodeadm reads one source only.
func foldParts(doc *specfile.Doc, config *value.Value, found *finding.List) {
	for i, part := range doc.Raw.Parts {
		if name, _, _ := mime.ParseMediaType(part.ContentType); name != userdata.NodeConfig {
			continue
		}
		content := doc.Text("raw", "parts", strconv.Itoa(i), "content")
		stream, err := value.ParseYAML(content, value.YAML11)
		if err != nil || len(stream.Docs) != 1 || stream.Docs[0].Get("spec").Kind() != value.Map {
			found.Add(specfile.Unsupported, content.Origin(),
				"this part has to be merged into the NodeConfig under %s, but is not one YAML document with a spec",
				path.Join(shipped.Dir, overrideBase)).Fixf("move its settings to raw.nodeConfig")
			continue
		}
		(&merger{found: found}).merge(config.Ensure(content.Origin(), "spec"), stream.Docs[0].Get("spec"), specSchema, nil)
	}
}

// modelSetup teaches the machine the scripts that renderSetup ships.
func (b *boot) modelSetup() {
	programs := shipped.Model(b.host, setupSystem)
	programs.Know(overrideScript, func(c *shell.Call) shell.Status { return b.override(c, programs, false) })
	programs.Know(compactScript, func(c *shell.Call) shell.Status { return b.override(c, programs, true) })
	programs.Know(awaitScript, func(*shell.Call) shell.Status {
		b.kubeletWaits = true
		return shell.Success
	})
}

// override mirrors override.sh.
func (b *boot) override(c *shell.Call, programs *shipped.Programs, compact bool) shell.Status {
	if len(c.Args) == 0 {
		return shell.Failure
	}
	skip := c.Args[0].String()
	if skip == "run" {
		base := programs.ReadJSON(overrideBase, true).Clone()
		if base.Kind() != value.Map || !completeConfig(b.host, base) {
			return shell.Failure
		}
		b.host.Seed(overrideConfig, asJQWrites(base, compact))
	}
	words := []string{"nodeadm", "init", "--skip", skip, "--config-source", "file://" + overrideConfig}
	if b.image.Has(readsDropIns) {
		words = append(words, "--config-source", userDataSource, "--config-cache", "/run/eks/nodeadm/config.json")
		if skip != "run" {
			words = append(words, "--config-source", "file://"+dropInDir+"/")
		}
	}
	return b.host.Exec(c.Env(), value.Of(byNodeboot, words).Texts()...)
}

// completeConfig adds what override.sh learns at boot. It reports whether the lookup can succeed.
func completeConfig(m *linux.Machine, config *value.Value) bool {
	if lookUp := path.Join(shipped.Dir, "discover"); m.FS.Stat(lookUp).Exists == shell.Yes {
		if m.Exec(nil, text.Plain("bash"), text.At(byNodeboot, lookUp)).Failed() {
			return false
		}
		config.Ensure(byNodeboot, "spec", "cluster").
			Put("apiServerEndpoint", value.NewString(shipped.ClusterField("endpoint"))).
			Put("certificateAuthority", value.NewString(shipped.ClusterField("certificate authority"))).
			Put("cidr", value.NewString(shipped.ClusterField("service CIDR")))
	}
	if labels := m.FS.Stat(path.Join(shipped.Dir, shipped.LabelsFile)); labels.Exists == shell.Yes {
		kubelet := config.Ensure(byNodeboot, "spec", "kubelet")
		flag := value.NewString(text.Concat(text.At(byNodeboot, "--node-labels="), labels.Content.TrimSpace()))
		kubelet.Put("flags", value.NewList(byNodeboot, kubelet.Get("flags").Items()...).Append(flag))
	}
	return true
}
