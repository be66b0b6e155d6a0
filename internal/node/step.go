package node

import (
	"slices"

	"github.com/nodeboot/nodeboot/internal/program/shell"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
)

// Step is one thing that happens at boot: a top-level statement of a user's script, an entry of a cloud-config,
// or the work of a program.
type Step struct {
	// Stage is the part of the boot, as its program calls it: nodeadm-config, boothook, runcmd, part-001.
	Stage string
	// Source is the statement as written, or a cloud-config entry as YAML. It is empty for the work of a program.
	Source text.Text
	// Summary says what a program does, in one line. It is empty for a statement.
	Summary string
	// AfterKubelet is set where kubelet was started before this step began.
	AfterKubelet bool
	Effects      []Effect

	// AfterBootstrap is set where an earlier step has the effect Bootstraps.
	AfterBootstrap bool
	// Skipped says why the step never happens. It is empty for one that does.
	Skipped string

	// Script holds the statement. It is nil for the other kinds of step.
	Script *Script
	Statement

	// Key is the top-level key of a cloud-config, and Entry its value or one item of its list. The commands of
	// bootcmd and runcmd are statements instead.
	Key   string
	Entry *value.Value
}

// Script is one process that cloud-init starts. Its statements share variables, functions and options.
type Script struct {
	// Name is its file name: part-001, runcmd.
	Name string
	// Source is all of it. A launcher's has no origin in the user's file.
	Source text.Text
	// Interpreter is what follows #!, options included. It is empty where there is no such line.
	Interpreter string
	EveryBoot   bool
	// Unread is set where it is not shell, or never runs. It then has one step, whose source is the whole script.
	Unread bool
	// Hook is set for a hook of a rendered spec, which Node.Declared holds whole.
	Hook bool
}

// Statement is what a top-level statement does, through functions, sourced files and child scripts too.
type Statement struct {
	shell.Outline
	// Unfollowed is set where it runs, but the model gave up before it and knows nothing of what it does.
	Unfollowed bool
	// Blocking is set where its failure would keep a later bootstrap call of the same script from running.
	Blocking bool
	Commands []Command
}

// Command is one run of a program, with its arguments expanded.
type Command struct {
	// Name is the last element of the command word, and Path is absolute if the command was given by path.
	Name, Path string
	Args       []shell.Arg
	At         text.Origin
	// Certain is false in a branch that only the node can decide.
	Certain bool
	shell.Structure
}

// CommandOf keeps what a finished Node needs of a call.
func CommandOf(c *shell.Call) Command {
	return Command{Name: c.Name, Path: c.Path, Args: c.Args, At: c.At, Certain: c.Certain(), Structure: c.Structure}
}

// Strings returns the arguments without their origins.
func (c Command) Strings() []string { return shell.Options{Operands: c.Args}.Words() }

// Line is the command with its arguments, without quotes.
func (c Command) Line() text.Text {
	return text.Join(append([]text.Text{text.Plain(c.Name)}, shell.Texts(c.Args)...), " ")
}

// Effect is something that a step does to the node.
type Effect struct {
	Kind EffectKind
	// Subject is the path, unit, package, variable or command.
	Subject string
}

// EffectKind is a verb that reads well before an effect's subject.
type EffectKind string

// The kinds of effect.
const (
	Writes     EffectKind = "writes"
	Reads      EffectKind = "reads"
	Sets       EffectKind = "sets"
	Runs       EffectKind = "runs"
	Starts     EffectKind = "starts"
	Stops      EffectKind = "stops"
	Enables    EffectKind = "enables"
	Installs   EffectKind = "installs"
	Mounts     EffectKind = "mounts"
	Tunes      EffectKind = "tunes" // a sysctl
	Bootstraps EffectKind = "bootstraps with"
	// Asks and AsksWithoutToken have a path of the instance metadata, below /latest/, as their subject.
	Asks             EffectKind = "asks IMDS for"
	AsksWithoutToken EffectKind = "asks IMDSv1 for"
)

// Subjects lists the subjects of the step's effects of one kind.
//
//go:noinline
func (s *Step) Subjects(kind EffectKind) []string {
	var subjects []string
	for _, effect := range s.Effects {
		if effect.Kind == kind {
			subjects = append(subjects, effect.Subject)
		}
	}
	return subjects
}

// Does reports whether the step has an effect of the kind.
//
//go:noinline
func (s *Step) Does(kind EffectKind) bool {
	return slices.ContainsFunc(s.Effects, func(e Effect) bool { return e.Kind == kind })
}

// AnyStepMentions reports whether a statement, the user's or a launcher's, has one of the words.
func (n *Node) AnyStepMentions(words ...string) bool {
	return slices.ContainsFunc(n.Steps, func(step Step) bool { return shell.Mentions(step.Source.String(), words...) })
}
