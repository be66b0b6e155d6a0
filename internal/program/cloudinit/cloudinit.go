// Package cloudinit models what cloud-init does with the parts of user data: which handler gets each, how cloud-configs
// are merged, and in what order its modules and scripts run. The package userdata splits the parts.
package cloudinit

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/program/shell"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/userdata"
	"github.com/nodeboot/nodeboot/internal/value"
)

const (
	userScripts  = "/var/lib/cloud/instance/scripts"
	timedScripts = "/var/lib/cloud/scripts"
)

// Host is what cloud-init needs of the machine.
type Host struct {
	FS       *shell.FS
	Findings *finding.List
	// Image names the machine image in messages, and Version is the major version of its cloud-init.
	Image   string
	Version int
	// PackagesOff is set where the image's build takes the package module out of cloud-init's list.
	PackagesOff bool

	Report func(rule *finding.Rule, at text.Origin, format string, args ...any) *finding.Finding
	// Lose records text that never takes effect.
	Lose       func(why *finding.Finding, lost text.Text)
	CannotRead func(at text.Origin, what string)
	// Spend counts work, and reports whether it may be done.
	Spend func(work int) bool

	// Execute runs a script as a file. Skip records one that never runs, and Unread a part that the model cannot follow.
	Execute func(Script)
	Skip    func(s Script, why *finding.Finding)
	Unread  func(s Script, what string)
	// NoShebang and NotExecutable report why a script cannot be executed.
	NoShebang     func(script text.Text) *finding.Finding
	NotExecutable func(shell.File) *finding.Finding
	// Entry is given each key of the cloud-config, or each item of its list, with the reason if it is skipped.
	// The machine carries out those for disks, power and the network.
	Entry   func(key string, entry *value.Value, skipped string)
	Install func(pkg text.Text)
	Wrote   func(file string)
}

// Script is a part, or a script that cloud-init makes or finds.
type Script struct {
	// Name is its file name: part-001, runcmd. Path is empty for one that is not saved with the other scripts.
	Name, Path string
	Text       text.Text
	Env        map[string]text.Text
	EveryBoot  bool
}

// CloudInit is cloud-init during one boot.
type CloudInit struct {
	Host
	// Config is the merged cloud-config.
	Config *value.Value
	// InFinal is set while cloud-final.service runs.
	InFinal bool

	boothooks []Script
	scripts   map[string]Script // by path
	awaited   map[string]bool   // the scripts that write_files will write
}

// New returns a cloud-init that has no user data yet.
func New(host Host) *CloudInit {
	return &CloudInit{Host: host, Config: value.NewMap(text.Origin{}), scripts: map[string]Script{}, awaited: map[string]bool{}}
}

// Load gives cloud-init the parts that the instance gets, the launcher's included. Nothing runs yet.
func (c *CloudInit) Load(doc userdata.Document) {
	for _, fault := range doc.Faults {
		if f := fault.Report(c.Findings, diag.Warning); fault.Unsure {
			c.CannotRead(f.At, "text that cloud-init may or may not read")
		} else {
			c.Lose(f, fault.Lost)
		}
	}
	for _, part := range doc.Parts {
		c.add(part)
	}
}

// add hands a part to the handler of its type.
func (c *CloudInit) add(part userdata.Part) {
	whole := Script{Name: part.Filename, Text: part.Content}
	script := Script{Name: part.Filename, Text: dos2unix(part.Content)}
	switch frequency, timed := strings.CutPrefix(part.Type, userdata.ShellScript+"-"); {
	case part.Type == userdata.ShellScript:
		c.save(userScripts, script, part.At)
	case timed && text.OneOf(frequency, "per-boot per-instance per-once") && c.Version >= 22:
		c.save(path.Join(timedScripts, frequency), script, part.At)
	case part.Type == userdata.Boothook:
		body := strings.TrimLeft(strings.TrimPrefix(script.Text.String(), "#cloud-boothook"), " \t\r\n")
		c.boothooks = append(c.boothooks, Script{
			Name: "boothook", Text: script.Text.From(script.Text.Len() - len(body)), EveryBoot: true, Env: earlyEnv(part.At),
		})
	case part.Type == userdata.CloudConfig:
		c.addConfig(part)
	case part.Type == userdata.NodeConfig, strings.TrimSpace(part.Content.String()) == "":
	case text.HasHole(part.Type), text.StartsWithHole(part.Content.String()):
		c.Unread(whole, "text that is not known yet")
	case text.OneOf(part.Type, "text/x-include-url text/x-include-once-url"):
		c.Unread(whole, "what the #include fetches")
	case text.OneOf(part.Type, "text/jinja2 text/part-handler text/cloud-config-jsonp text/cloud-config-archive text/upstart-job"):
		c.Unread(whole, "the "+part.Type+" part")
	default:
		c.ignore(part)
	}
}

// earlyEnv is what boothooks and bootcmd get, in order to tell the first boot.
func earlyEnv(at text.Origin) map[string]text.Text {
	return map[string]text.Text{"INSTANCE_ID": text.MetadataHole(at, "instance-id")}
}

// dos2unix mirrors cloud-init's function of that name, which looks at the first line only.
func dos2unix(t text.Text) text.Text {
	if first, _, found := strings.Cut(t.String(), "\n"); found && strings.HasSuffix(first, "\r") {
		return t.ReplaceAll("\r\n", "\n")
	}
	return t
}

func (c *CloudInit) save(dir string, s Script, at text.Origin) {
	s.Path, s.EveryBoot = path.Join(dir, s.Name), path.Base(dir) == "per-boot"
	if earlier, taken := c.scripts[s.Path]; taken && earlier.Text.String() != s.Text.String() {
		c.Skip(earlier, c.Report(ignoredPart, at.Or(earlier.Text.Origin()),
			"two scripts have the filename %s, so cloud-init overwrites the first (%s) and it never runs",
			s.Name, earlier.Text.Origin().Mention()).Fixf("give each part a filename of its own, or none"))
	}
	c.scripts[s.Path] = s
}

// Early runs cloud-init.service: boothooks, bootcmd, write_files, disks, and the keys that no other stage reads.
func (c *CloudInit) Early() {
	c.awaitScripts()
	for _, hook := range c.boothooks {
		c.Execute(hook)
	}
	c.checkKeys()
	if script, ok := c.commands("bootcmd"); ok {
		script.EveryBoot, script.Env = true, earlyEnv(script.Text.Origin())
		c.Execute(script)
	}
	c.writeFiles(false)
	for _, key := range []string{"fs_setup", "mounts"} {
		for _, entry := range c.list(key) {
			c.Entry(key, entry, "")
		}
	}
	for key, field := range c.Config.Fields() {
		if !text.OneOf(key, "bootcmd runcmd write_files packages fs_setup mounts") {
			c.Entry(key, field, "")
		}
		if text.OneOf(key, "ansible chef puppet salt_minion") {
			c.CannotRead(field.Where(), key)
		}
	}
}

// Final runs cloud-final.service: packages, deferred files, and the scripts with runcmd among them.
func (c *CloudInit) Final() {
	c.InFinal = true
	c.installPackages()
	c.writeFiles(true)
	if script, ok := c.commands("runcmd"); ok {
		c.save(userScripts, script, script.Text.Origin())
	}
	for _, frequency := range []string{"per-once", "per-boot", "per-instance"} {
		c.runParts(path.Join(timedScripts, frequency))
	}
	c.runParts(userScripts)
	c.InFinal = false
}

// runParts runs the scripts of a directory by name: those that cloud-init saved there, and those that the user wrote.
func (c *CloudInit) runParts(dir string) {
	scripts := maps.Clone(c.scripts)
	maps.DeleteFunc(scripts, func(name string, _ Script) bool { return path.Dir(name) != dir })
	for _, file := range c.FS.List(dir) {
		switch {
		case !file.Written():
		case file.Mode&0o111 == 0:
			c.Lose(c.NotExecutable(file).So("cloud-init skips it"), file.Content)
		case file.Exists == shell.Yes:
			scripts[file.Path] = Script{
				Name: path.Base(file.Path), Text: file.Content, EveryBoot: path.Base(dir) == "per-boot", Path: file.Path,
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(scripts)) {
		s := scripts[name]
		if decoded, _ := decodeBase64(s.Text); strings.HasPrefix(decoded.String(), "#!") {
			f := c.Report(ignoredPart, s.Text.TrimSpace().Origin(), "the script is base64 that nothing decodes, so it never runs")
			s.Text = decoded
			c.Skip(s, f.Fixf(declareBase64))
		} else {
			c.Execute(s)
		}
	}
}
