// Package shell follows a bash script without running it.
//
// Every word is a text.Text, so origins survive variables, here-documents and pipes, and what cannot be known
// before boot is a hole. Files live in a virtual FS, and the usual ways of writing them (cat, tee, sed, jq) are
// built in. The package knows no operating system: callers give it Handlers for the commands that matter to them.
//
// A branch that cannot be decided runs each way, and keeps what the ways agree on. A way that exits is taken as
// the failure path, so what follows `cmd || exit 1` is certain.
//
// What is not modelled exactly is unknown: each builtin lists the options that it follows. Where not even the kind of
// the effect is known, the reader stops and says so. The package soundness compares it with real bash.
//
// A hole that stands for a whole word, list item or line may be nothing, and then takes one separator with it.
package shell

import (
	"mvdan.cc/sh/v3/syntax"

	"github.com/nodeboot/nodeboot/internal/text"
)

// Status is an exit status from 0 to 255, or one of the two kinds of unknown.
type Status int

// The statuses that have names.
const (
	Success  Status = 0
	Failure  Status = 1
	NotFound Status = 127
	// Assumed is the status of a command that is run for its effect. It is taken to succeed by && and set -e,
	// while if and || follow both ways.
	Assumed Status = -1
	// Unknown is the status of a question that only the node can answer. set -e passes it; && follows both ways.
	Unknown Status = -2
)

// Failed reports whether s is surely not success.
func (s Status) Failed() bool { return s > 0 }

// Handler stands in for a command.
type Handler func(*Call) Status

// Machine is what the scripts of one boot share: files, commands, and one budget of work. Only FS is required.
type Machine struct {
	FS *FS
	// Handlers are keyed by a bare name ("systemctl"), which also matches in the bin directories, or by an absolute
	// path, which also matches when it is given to bash, sh or source. They outrank the built-in tools and files
	// in the FS, but not functions and the shell's own builtins. A handler may decline with Call.Default.
	Handlers map[string]Handler
	// Known gives what stands in for a file of the FS that is about to be run or sourced, by its content, or nil.
	Known func(content string) Handler
	// OnCall sees each command but functions and the shell's builtins, with wrappers such as sudo taken off,
	// before it runs.
	OnCall func(*Call)
	// OnEvent hears of what may be a mistake, once for each kind and place.
	OnEvent func(Event)
	// Bash is the version of bash that the node has.
	Bash Versions
	// Dash is set where sh is dash.
	Dash bool

	budget
	pipes      journal[*pipe]
	piped      map[string]text.Text // what <(…) gave, by its path
	pipedFrom  map[string]*[]string // the files that each of those read
	inputs     *[]string            // collects the files that the writer of a pipe reads
	writes     map[string]*int      // how often each pipe that is being fed was written to
	serial     int                  // numbers pipes, branchings, merges and runs of commands
	merge      int                  // the serial number of the merge of branches that is under way
	statements []*Statement         // those that are being followed, outermost first
	innermost  text.Origin          // where the statement that is running starts
	reported   map[eventKey]bool
	matchers   map[string]*matcher
	background int
	jobs       map[string]*job // by what $! gave
	watched    map[string]bool // see forgetWatched
}

// Process says how a shell starts.
type Process struct {
	Name string      // see Structure.Script
	Path string      // $0
	Args []text.Text // $1 and on
	Env  map[string]text.Text
	Dir  string // "/" if empty
	// NoHome says that HOME is not set, as for a service. Only set -u minds: otherwise its value is left unknown.
	NoHome bool
	// Before and After are called around each top-level statement of the script, with the same Statement. Only
	// After sees its effects. Statements that are never reached go to Skipped.
	Before, After, Skipped func(*Statement)
}

// Statement is a top-level statement, and all it did through functions, sourced files and child scripts.
// The lists are in order of first use, without repeats.
type Statement struct {
	Source text.Text // verbatim, with its here-documents, without a final line break
	At     text.Origin
	Outline
	FilesRead    []string
	FilesWritten []string
	Commands     []*Call

	seen    map[listed]bool
	touched map[Touch]bool
}

// Outline is the part of a Statement that holds nothing of the running shell, so that a caller may keep it.
type Outline struct {
	Comments text.Text      // the comment lines above it, verbatim, without the #! line
	ErrExit  bool           // set -e was on at its start
	Compound bool           // it is more than one simple command
	Syntax   []*syntax.Stmt // its positions count from the start of the script
	Bashism  *Bashism       // the first, if any

	VariablesSet, VariablesRead       []string // without locals
	FunctionsDefined, FunctionsCalled []string
	Builtins                          []string // the shell's own commands: set, cd, export, exit, trap, exec, source…
	// Touches say which of the statements within it read or wrote each file.
	Touches []Touch
}

// Touch is the reading or writing of a file by the innermost statement that starts at an origin.
type Touch struct {
	At      text.Origin
	Path    string
	Written bool
}

// Stop says why a script ended.
type Stop uint8

// The ways for a script to end.
const (
	Finished   Stop = iota // it ran to its end
	Exited                 // exit or exec
	ErrExit                // a command failed under set -e
	Unbound                // an unset variable under set -u, or ${x:?}
	Unparsable             // a syntax error
	Unfollowed             // a limit was reached, or text with holes does not parse: the rest is unknown
)

// Result is how a script ended.
type Result struct {
	Status Status
	Stop   Stop
	At     text.Origin // where it stopped, unless it finished
	What   string      // the command that failed, the variable, or the error
}

// EventKind says what an Event is.
type EventKind uint8

// The kinds of Event.
const (
	// SyntaxError: Detail is the parser's message. Earlier lines have run, and later ones will not.
	SyntaxError EventKind = iota + 1
	// LostContinuation: Name is an option that was run as a command. At is that word; Cause is the end of the
	// line before, and Detail says what is wrong there.
	LostContinuation
	// UnsetVariable: Name was expanded with no default, and nothing can have set it. Fatal under set -u.
	UnsetVariable
	// CommandNotFound: Name is a path that is surely absent, or a word that cannot be a command. Detail is the word.
	CommandNotFound
	// NotExecutable: Name is a file that the script wrote, and ran without making it executable.
	NotExecutable
	// MissingFile: the command Name needs Path, which is surely absent; or writes it in a directory that is.
	MissingFile
	// EditMissed: sed -i left the known file Path as it was, because nothing matched. Detail is its script.
	EditMissed
	// SelfTruncated: the command Name reads Path, which its own redirection has just emptied.
	SelfTruncated
	// ToolFailed: Name (sed, jq, base64) refuses its program or its input. Detail says why.
	ToolFailed
	// OpenHeredoc: no line ends the here-document Name, so it swallows the rest of the script.
	OpenHeredoc
	// BadSubstitution: Name is a ${…} that bash cannot expand, such as a template's ${var.x}. Its command fails.
	BadSubstitution
	// SpacedAssignment: a space beside the = makes a command of what should set the variable Name.
	SpacedAssignment
	// TemplateEscape: $${Name} is the process ID and then literal text.
	TemplateEscape
	// EditUnsaved: Name (sed, jq) prints a changed copy of Path, and nothing keeps it.
	EditUnsaved
	// Placeholder: <Name> was left to be filled in, and is two redirections. Its command fails.
	Placeholder
	// TightBracket: a test lacks the space after its [ or before its ], so it is never true.
	TightBracket
	// EndlessLoop: the loop has run once, and nothing in it can end it.
	EndlessLoop
	// AwaitedFile: the loop only waits, until a path that starts with Path exists.
	AwaitedFile
	// Refused: bash does not carry out Name, an expansion, an assignment or an option of a builtin. Detail says why.
	Refused
	// GaveUp: what follows At is unknown. Detail says why.
	GaveUp
)

// Event is something that the shell met, for the caller to judge.
type Event struct {
	Kind               EventKind
	At, Cause          text.Origin
	Name, Path, Detail string
	Fatal              bool // it ends the shell whatever set -e says
	Branch             Branch
	Structure

	sh *Shell
}

// Branch says which way of each enclosing undecided branching something is in. Empty is certain.
type Branch []Way

// Way is one alternative of one undecided branching.
type Way struct{ Branching, Alternative int }

// Certain reports whether what is in b surely runs.
func (b Branch) Certain() bool { return len(b) == 0 }

// Excludes reports whether b and other cannot both run in one boot.
func (b Branch) Excludes(other Branch) bool {
	for i := range min(len(b), len(other)) {
		if b[i] != other[i] {
			return b[i].Branching == other[i].Branching
		}
	}
	return false
}

// Run follows a script as a new process. Options in its #! line count.
func (m *Machine) Run(script text.Text, p Process) Result {
	return m.newShell(p).process(script, p)
}
