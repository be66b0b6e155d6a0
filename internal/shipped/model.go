package shipped

import (
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/internal/linux"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/program/shell"
	"github.com/nodeboot/nodeboot/internal/program/systemd"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
)

var settingsBroken = finding.Define("rendered-settings-broken", diag.Warning,
	"The JSON inside rendered user data was damaged",
	"The scripts that nodeboot renders read their settings from JSON files in `/etc/nodeboot`. If an edit or a "+
		"template has broken one, the setup stops there. The finding is an error where the node waits for that setup.")

// gateFile opens the gate. hooks.sh makes it.
const gateFile = "/run/nodeboot-" + before

// Programs stands in for the shipped programs during one boot in the model.
type Programs struct {
	known []program
	m     *linux.Machine
	sys   System
	// ran holds the paths of the files that were run as known programs.
	ran map[string]bool
	// parsed keeps each version of a JSON file, so that it is read, and reported, once.
	parsed   map[string]*value.Value
	hooksRan map[hookRun]bool
}

// program is a script, and what stands in for it.
type program struct {
	script string
	run    shell.Handler
}

// hookRun is one stage of the hooks of one spec.json.
type hookRun struct {
	stage    string
	settings *value.Value
}

// Model teaches a machine the programs. Call it before the user data runs.
func Model(m *linux.Machine, sys System) *Programs {
	p := &Programs{
		m: m, sys: sys, ran: map[string]bool{}, parsed: map[string]*value.Value{},
		hooksRan: map[hookRun]bool{},
	}
	learn := sync.OnceFunc(p.knowAll) // Most user data has no script at all.
	m.Recognise(func(content string) shell.Handler {
		learn()
		return p.standIn(content)
	})
	m.Handle(path.Join(Dir, envFile), func(c *shell.Call) shell.Status {
		m.Own(p.isOwn) // the script that joins the node runs no program
		return c.Default()
	})
	m.Handle("head", dropLineBreak)
	m.Systemd.Service(afterUnit, p.startAfter)
	m.Systemd.Service(joinUnit, p.startJoin)
	m.AtEnd(p.check)
	m.AfterKubelet(p.checkFetchGate)
	m.AfterKubelet(func() {
		m.Node.Ungated = !p.gated()
		if !m.Node.Ungated && m.FS.Stat(gateFile).Exists != shell.Yes && !m.Node.Fails() {
			m.Node.Doubt("kubelet waits for " + gateFile + ", and nodeboot sees nothing that creates it")
		}
	})
	return p
}

func (p *Programs) knowAll() {
	for name, run := range map[string]func(*shell.Call, *value.Value){
		"discover": p.discover, "files": p.files, "hooks": p.hooks, "labels": p.labels, "packages": p.packages,
		"proxy": p.proxy, "registries": p.registries, "sysctls": p.sysctls, "trust": p.trust, "units": p.units,
		"place": p.place, "mirrors": p.mirrors, "volumes": p.volumes, "swap": p.swap, "hugepages": p.hugepages,
		"modules": p.modules, "ntp": p.ntp, "users": p.users, "drop-ins": p.dropIns,
	} {
		p.Know(shipped(name+".sh").String(), func(c *shell.Call) shell.Status {
			needed := p.gated() || p.waitsFor(path.Join(Dir, fetchMarker)) || name == "discover" || name == "volumes"
			settings := p.ReadJSON(settingsFile, needed)
			if settings == nil {
				return shell.Failure
			}
			run(c, settings)
			return shell.Success
		})
	}
	p.Know(shipped("block-imds.sh").String(), p.blockIMDS)
}

// Know stands in for a program by its exact bytes.
func (p *Programs) Know(script string, run shell.Handler) {
	p.known = append(p.known, program{script, run})
}

// standIn gives nil for a script that is none of the programs.
func (p *Programs) standIn(script string) shell.Handler {
	i := slices.IndexFunc(p.known, func(known program) bool { return slices.Contains(forms(known.script), script) })
	if i < 0 {
		return nil
	}
	return func(c *shell.Call) shell.Status {
		for _, file := range p.m.FS.List(Dir) {
			if file.Content.String() == script {
				p.ran[file.Path] = true
			}
		}
		p.m.Own(p.isOwn)
		return p.known[i].run(c)
	}
}

// ReadJSON reads a file of Dir. It gives nil for one that the node cannot read, which is an error if the node needs it.
func (p *Programs) ReadJSON(name string, needed bool) *value.Value {
	content := p.read(name)
	if document, seen := p.parsed[content.String()]; seen {
		return document
	}
	var document *value.Value
	switch stream, err := value.ParseJSON(content); {
	case err == nil:
		document = stream.Docs[0]
	case !content.Known():
		document = value.NewMap(content.Origin())
		p.m.Node.Doubt(path.Join(Dir, name) + " is not known until boot")
	default:
		f := p.m.Node.Findings.Add(settingsBroken, content.Origin(), "%s is not JSON (%v)", path.Join(Dir, name), err).
			So("the node's setup stops").About(finding.File, path.Join(Dir, name)).
			Fixf("change the spec and render it again, instead of editing the user data")
		if needed {
			f.Stops(finding.UserData, Author)
		}
	}
	p.parsed[content.String()] = document
	return document
}

func (p *Programs) read(name string) text.Text {
	content, _ := p.m.FS.Read(path.Join(Dir, name))
	return content
}

func (p *Programs) gated() bool { return p.waitsFor(gateFile) }

// waitsFor reports whether kubelet starts only if a file exists.
func (p *Programs) waitsFor(file string) bool {
	return slices.ContainsFunc(p.m.Systemd.Settings(p.sys.Kubelet).Values("Unit", "AssertPathExists"),
		func(t text.Text) bool { return t.String() == file })
}

// glue matches the statements that Plan writes around its files and programs.
var glue = lazyregexp.New(`^(set (-euo pipefail|[-+]a)|(rm -rf|mkdir -m 700|cd) ` + Dir + `|cd /|` +
	`touch (env|` + fetchMarker + `)|` +
	`sync|rm -f ` + gateFile + `|systemctl stop ` + beforeUnit + ` 2> /dev/null \|\| true|` +
	`\. (\./cluster|` + Dir + `/env)|mkdir -p ` + unitDir + `/[\w.-]+\.d|` +
	`systemctl (daemon-reload|\w+ node(boot|adm)-[\w.]+|(try-restart [\w. -]+|start nodeboot-\w+) \|\| true));?$`)

// isOwn reports whether Node.Declared accounts for a statement. One that somebody added to the script stays a step.
func (p *Programs) isOwn(step *node.Step) bool {
	source := strings.TrimSpace(step.Source.String())
	switch command, rest, _ := strings.Cut(source, " "); {
	case glue().MatchString(source):
		return true
	case step.Compound:
		return false
	case command == "bash":
		program, _, _ := strings.Cut(rest, " ")
		return p.ran[path.Join(Dir, program)]
	default:
		written := step.Subjects(node.Writes)
		return text.OneOf(command, "cat head base64") && len(written) == 1 && strings.Contains(written[0], Author)
	}
}

// declare puts a field of the spec in the Node.
func (p *Programs) declare(field *value.Value, keys ...string) {
	p.m.Node.Declared.PutAt(field.Where(), keys, field)
}

// startAfter leaves out the unit's wait for kubelet. The hooks queue themselves.
func (p *Programs) startAfter(start *systemd.Start) shell.Status {
	program := path.Join(Dir, "hooks")
	if len(start.Argv) == 0 || !strings.HasSuffix(start.Argv[len(start.Argv)-1].String(), "exec bash "+program+" "+after) {
		return start.Default()
	}
	return p.m.Exec(start.Env, plain("bash", program, after)...)
}

// startJoin runs the distro's script as a process of its own, so that its statements are steps.
func (p *Programs) startJoin(start *systemd.Start) shell.Status {
	p.m.Own(p.isOwn)
	p.m.Run(linux.Script{Stage: joinUnit, Text: p.read(joinFile), Env: start.Env})
	return shell.Assumed // systemctl does not wait for it
}

// dropLineBreak is WriteFile's use of head.
func dropLineBreak(c *shell.Call) shell.Status {
	if !slices.Equal(c.Strings(), []string{"-c", "-1"}) {
		return c.Default()
	}
	if input := c.Stdin(); strings.HasSuffix(input.String(), "\n") {
		c.Print(input.Slice(0, input.Len()-1))
	} else {
		c.Print(c.Hole())
	}
	return shell.Success
}
