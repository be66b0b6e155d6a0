package linux

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/program/shell"
	"github.com/nodeboot/nodeboot/internal/text"
)

var (
	badShebang = finding.Define("bad-shebang", diag.Warning,
		"A script never runs, because its `#!` line is missing, displaced or wrong",
		"cloud-init executes each script as a file, so the kernel needs `#!` in its first two bytes, then an interpreter "+
			"that exists, then one option at most. Only AL2 falls back to a shell, and only for a part that is typed as a "+
			"script. The finding is an error where the script is what joins the node.")
	stopsEarly = finding.Define("script-stops-early", diag.Warning,
		"A script surely ends before its last statements",
		"A command that cannot succeed under `set -e`, an unset variable under `set -u`, or a stray `exit` or `exec` "+
			"ends the script. cloud-init goes on to the next one, and what was left of this one never runs. The finding "+
			"is an error where that is what joins the node.")
)

// Script is a script to run as a process of its own.
type Script struct {
	// Stage names it in the Node's steps and in messages.
	Stage string
	Text  text.Text
	// Env is added to the bare environment of a service.
	Env       map[string]text.Text
	EveryBoot bool
	// Blocks is set where the node does not join unless the script succeeds.
	Blocks bool

	path string
	hook bool
	// direct is set where cloud-init itself starts the script, with the bare environment of its service.
	direct bool
}

// process is a script while it runs.
type process struct {
	script *node.Script
	last   *shell.Statement // the one that runs, or ran last
	mark   int              // how many findings there were before it
	left   []*node.Step     // the statements that were never reached
	once   bool             // within cloud-init-per
	blocks bool
}

// EveryBoot reports whether the running script runs again on each boot.
func (m *Machine) EveryBoot() bool {
	return m.running != nil && m.running.script.EveryBoot && !m.running.once
}

// Run follows a script and records its statements as steps. One without a #! line is read as shell.
func (m *Machine) Run(s Script) shell.Status {
	interpreter, _ := shebang(s.Text)
	script := &node.Script{Name: s.Stage, Source: s.Text, Interpreter: interpreter.String(), EveryBoot: s.EveryBoot, Hook: s.hook}
	p := &process{script: script, blocks: s.Blocks}
	outer, outerStep := m.running, m.record.current
	m.running = p
	defer func() { m.running, m.record.current = outer, outerStep }()

	if m.standIn(s.Text.String()) != nil {
		return m.runKnown(s)
	}
	if known, headless := s.Text.AfterStretches(); headless {
		interpreter, _ = shebang(known) // It counts if the stretch is empty.
	}
	if program := programOf(interpreter); program != "" && !shell.IsShell(program) {
		m.keepWhole(s)
		m.Effect(node.Runs, path.Base(program))
		m.cannotRead(interpreter.Origin(), "a script for "+path.Base(program))
		return shell.Assumed
	}
	result := m.sh.Run(s.Text, shell.Process{
		Name: s.Stage, Path: s.path, Env: s.Env, NoHome: s.direct,
		Before: func(st *shell.Statement) {
			p.last, p.mark = st, len(m.Node.Findings.All)
			m.begin(node.Step{Stage: s.Stage, Source: st.Source, Script: script})
		},
		After: m.noteStatement,
		Skipped: func(st *shell.Statement) {
			step := m.begin(node.Step{Stage: s.Stage, Source: st.Source, Script: script, Skipped: "the script ends before it"})
			step.Comments, step.Compound, step.Syntax = st.Comments, st.Compound, st.Syntax
			p.left = append(p.left, step)
		},
	})
	if result.Stop == shell.Unfollowed {
		for _, step := range p.left {
			step.Skipped, step.Unfollowed = "", true
		}
		// Only at a limit does the shell refuse the next script too.
		m.Node.Exhausted = m.sh.Run(text.Plain(":"), shell.Process{}).Stop == shell.Unfollowed
	}
	m.judgeEnd(p, result)
	return result.Status
}

// runKnown gives a script that is known by its bytes the same kind of call as one that a script starts.
func (m *Machine) runKnown(s Script) shell.Status {
	name := path.Join(stateDir, "script")
	m.FS.Write(name, s.Text, m.stock)
	return m.Exec(s.Env, text.Plain("bash"), text.At(s.Text.Origin(), name))
}

// execute runs a script as cloud-init does: as a file, which leaves it to the kernel to find an interpreter.
func (m *Machine) execute(s Script, bare bool) {
	interpreter, ok := shebang(s.Text)
	body := strings.TrimSpace(s.Text.String())
	switch {
	case body == "":
		return
	case ok:
		if cause, fix := interpreterFault(interpreter); cause != "" {
			m.lose(s, m.report(badShebang, interpreter.Origin(), "%s", cause).So("the script never runs").Fixf("%s", fix).
				Editing(interpreterEdits(interpreter)...))
			return
		}
	case text.StartsWithHole(body):
	case bare:
		if first, rest, _ := s.Text.Cut("\n"); strings.HasPrefix(first.String(), bom+"#!") {
			s.Text = rest // to the shell that line is a command that fails
		}
	case !hasCode(body):
		return
	default:
		cause, fix := shebangFault(s.Text.String())
		m.lose(s, m.report(badShebang, s.Text.Origin(), "%s", cause).
			So("cloud-init on %s cannot execute it (exec format error) and none of it runs", m.image.Name).Fixf("%s", fix).
			Editing(shebangEdits(s.Text)...))
		return
	}
	s.direct = !strings.Contains(interpreter.String(), " -") || !strings.Contains(interpreter.String(), "l") // not a login shell
	m.Run(s)
}

const bom = "\ufeff"

// shebang returns what follows #! on the first line.
func shebang(script text.Text) (text.Text, bool) {
	line, _, _ := script.Cut("\n")
	if !strings.HasPrefix(line.String(), "#!") {
		return text.Text{}, false
	}
	rest := strings.TrimLeft(line.String()[2:], " \t")
	from := line.Len() - len(rest)
	return line.Slice(from, from+len(strings.TrimRight(rest, " \t"))), true
}

// programOf returns the interpreter that a #! line names, through env.
func programOf(interpreter text.Text) string {
	for word := range strings.FieldsSeq(interpreter.String()) {
		if path.Base(word) != "env" && !strings.HasPrefix(word, "-") && !strings.Contains(word, "=") {
			return word
		}
	}
	return ""
}

// interpreterFault says why the kernel cannot start a #! line. It hands all that follows the path over as one argument.
func interpreterFault(interpreter text.Text) (cause, fix string) {
	const plain = "make the first line exactly #!/bin/bash"
	line := interpreter.String()
	words := strings.Fields(line)
	if len(words) == 0 || !interpreter.Known() {
		return "", ""
	}
	program := path.Join("/", words[0]) // cloud-init works in /
	name := path.Base(program)
	switch {
	case strings.Contains(line, "\r"):
		return "the #! line ends in a carriage return, which the kernel takes as part of it", "save the script with LF line endings"
	case strings.Contains(line, `\n`):
		return `the script is one line, with a literal \n where its line breaks should be`, "pass the script with real line breaks"
	case name == "env" && len(words) > 2 && !strings.HasPrefix(words[1], "-S"):
		return fmt.Sprintf("env looks for one program named %q", strings.Join(words[1:], " ")), plain + ", and use set for options"
	case text.OneOf(name, "bash sh dash env") && !text.OneOf(path.Dir(program), "/bin /usr/bin"),
		!text.OneOf(name, "bash sh dash env ash zsh ksh csh rbash") && finding.Closest(name, []string{"bash"}) != "":
		return "the interpreter " + words[0] + " does not exist", plain
	case shell.IsShell(name) && len(words) > 1 && (len(words) > 2 || !strings.ContainsAny(words[1][:1], "-+")):
		return fmt.Sprintf("the kernel gives %s %q as one argument, which it refuses", name, strings.Join(words[1:], " ")),
			plain + ", and move the rest to a line of its own (options after set)"
	}
	return "", ""
}

// shebangFault says what stands where #! should.
func shebangFault(script string) (cause, fix string) {
	first, _, _ := strings.Cut(script, "\n")
	switch {
	case strings.HasPrefix(script, bom), strings.HasPrefix(script, `\ufeff`):
		return "the script starts with a byte order mark (BOM) before its #! line", "save it as UTF-8 without a BOM"
	case strings.HasPrefix(strings.TrimSpace(script), "#!"):
		return "white space comes before the script's #! line (shebang)",
			"put #! at the very start, with no indentation or empty line before it"
	case strings.Contains(first, "/bin/") && len(strings.Fields(first)) <= 2 && strings.ContainsAny(first, "#!"):
		return fmt.Sprintf("%q is not a #! line (shebang)", strings.TrimSpace(first)), "make the first line exactly #!/bin/bash"
	case strings.TrimSpace(first) == "#cloud-config":
		return "this is cloud-config in a part for a script, with no #! line (shebang)", "write Content-Type: text/cloud-config"
	case strings.HasPrefix(script, "#") && strings.Contains(script, "\n#!/"):
		return "the script's #! line (shebang) is not its first", "move the #! line to the very start"
	}
	return "the script has no #! line (shebang)", "add #!/bin/bash as its first line"
}

// hasCode reports whether s is more than comments.
func hasCode(s string) bool { return shell.Mentions(s, "") }

// judgeEnd reports a script that ends too early, at the cause.
func (m *Machine) judgeEnd(p *process, result shell.Result) {
	blocked := p.blocks && result.Status.Failed()
	if result.Stop == shell.Unfollowed || p.last == nil || result.Stop == shell.Finished && !blocked {
		return
	}
	// An exit is the script's own decision, whatever warnings came on the way to it.
	cause := m.lastAlarm(p, result.Stop != shell.Exited || blocked)
	at, cutShort, simple := result.At.Or(p.last.At), len(p.left) > 0, !p.last.Compound && len(p.last.FunctionsCalled) == 0
	const rest = "the rest of the script never runs"
	switch {
	case cause != nil:
		if result.Stop == shell.ErrExit && cutShort && !cause.Fatal() {
			cause.Then("set -e then ends the script")
		}
	case m.Node.Fails():
		return
	case blocked:
		cause = m.report(stopsEarly, at, "%s always fails here", p.script.Name).Stops(finding.UserData, p.script.Name).
			Fixf("fix the command, or let the hook continue")
	case result.Stop == shell.ErrExit && cutShort:
		cause = m.report(stopsEarly, at, "%s fails and set -e ends the script here", brief(result.What)).So(rest).
			Fixf("fix the command, or add `|| true` if it may fail")
	case result.Stop == shell.Exited && cutShort && simple:
		cause = m.report(stopsEarly, at, "%s ends the script here", brief(p.last.Source.String())).So(rest).
			Fixf("move it to the end, or remove what follows it")
	case !cutShort && simple:
		return
	default:
		// A condition that is false may be how a template turns a script off. It is a fault only if the node needs it.
		m.suspect(finding.New(stopsEarly, at, "the script always ends here").So(rest).
			Fixf("check the condition that leads here"), p.script.Source)
		return
	}
	if blocked && !cause.Fatal() {
		cause.Then("%s then fails", p.script.Name).Stops(finding.UserData, p.script.Name)
	}
	m.loseText(cause, p.script.Source)
}

// lastAlarm returns the last error, or also warning, about the statement that a script ran last. It may be nil.
func (m *Machine) lastAlarm(p *process, orWarning bool) *finding.Finding {
	all := m.Node.Findings.All
	for _, f := range slices.Backward(all[min(p.mark, len(all)):]) {
		if f.Fatal() || orWarning && f.Severity == diag.Warning {
			return f
		}
	}
	return nil
}

// brief shortens a command to its first word, which cannot be a secret, for a message.
func brief(command string) string {
	word, _, _ := strings.Cut(strings.TrimSpace(command), " ")
	word, _, _ = strings.Cut(word, "=")
	word = strings.TrimSpace(word)
	if !strings.ContainsFunc(word, unicode.IsLetter) {
		return "this command"
	}
	return word
}

// Place writes a file that a spec declares. It is judged like any file of the user's, but is not in Node.Files.
func (m *Machine) Place(name string, content text.Text, mode fs.FileMode, at text.Origin) {
	m.FS.Write(name, content, at)
	m.FS.Chmod(name, mode)
	m.Effect(node.Writes, name)
	m.Hide(name)
	m.record.placed = append(m.record.placed, name)
}

// Hook runs a hook of a spec. bash starts it, so it needs no #! line, but one that it has must be right.
func (m *Machine) Hook(s Script) {
	s.hook = true
	outer := m.record.current
	defer func() { m.record.current = outer }()
	if interpreter, ok := shebang(s.Text); ok {
		if cause, fix := interpreterFault(interpreter); cause != "" {
			f := m.report(badShebang, interpreter.Origin(), "%s", cause).So("the hook fails").Fixf("%s", fix)
			if s.Blocks {
				f.Stops(finding.UserData, s.Stage)
			}
			m.lose(s, f)
			return
		}
	}
	m.Run(s)
}
