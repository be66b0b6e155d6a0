package shell

import (
	"path"
	"strings"

	"github.com/nodeboot/nodeboot/internal/text"
)

// Arg is one argument of a command.
type Arg struct {
	text.Text
	// Word is the word of the script that gave it, verbatim.
	Word text.Text
	// Split is set if it came from the same word as the argument before, cut off at a space in an unquoted expansion.
	Split bool
	// Loose is set if it has a hole from an unquoted expansion, which could come to any number of arguments.
	Loose bool
	// Unset lists the variables that were empty in it because nothing sets them, also by way of other variables.
	Unset []string
	// Vanished lists those of the words that follow it and came to no argument at all.
	Vanished []string
}

// many reports whether it may well be any number of arguments. An answer of the metadata service is one.
func (a Arg) many() bool { return a.Loose && (a.Known() || !text.OnlyMetadata(a.String())) }

// widened stands for any one of the arguments that a comes to.
func (a Arg) widened() Arg {
	if a.Loose = a.many(); a.Loose && !a.Known() {
		a.Text = alike(a.Text, "one word")
	}
	return a
}

// unmatched puts a hole in the place of a pattern whose matches are not known, or of a match that may not exist.
func (a Arg) unmatched() Arg {
	at := strings.IndexAny(a.String(), "*?[(")
	switch {
	case !a.Loose || at < 0 && !a.Known():
	case at < 0:
		a.Text = text.Hole(a.Origin(), a.String()+", if it exists")
	default:
		if a.String()[at] == '(' && at > 0 && strings.ContainsAny(a.String()[at-1:at], "@+!") {
			at--
		}
		a.Text = text.Concat(a.Slice(0, at), text.Hole(a.Origin(), "what matches "+a.String()))
	}
	return a
}

// Call is one run of a command.
type Call struct {
	Name    string    // the last element of the command word: "systemctl", "bootstrap.sh"
	Path    string    // absolute, if the command was given by path
	Args    []Arg     // without the command word
	Source  text.Text // the simple command, verbatim, without its redirections
	At      text.Origin
	Branch  Branch
	Sourced bool   // it was run by source or "."
	ErrExit bool   // if it fails, set -e ends the script
	Status  Status // once it has run
	// Interpreter is the shell that the file was given to, as in `sh file`. It then needs no #! line and no x bit.
	Interpreter string
	Structure

	sh      *Shell
	builtin bool // the shell itself runs it
	command Arg
	options []Arg // of the Interpreter
	// spelling is a hole that stands for all the words of the call, once that has been needed.
	spelling string
}

// Certain reports whether the call surely happens.
func (c *Call) Certain() bool { return c.Branch.Certain() }

// Vanished lists the unset variables of the words before the first argument that came to nothing.
func (c *Call) Vanished() []string { return c.command.Vanished }

// Strings returns the arguments without their origins.
//
//go:noinline
func (c *Call) Strings() []string { return pluck(c.Args, Arg.String) }

// Texts returns the arguments.
func (c *Call) Texts() []text.Text { return Texts(c.Args) }

// Texts returns the text of each argument.
func Texts(args []Arg) []text.Text { return pluck(args, func(a Arg) text.Text { return a.Text }) }

// Abs resolves a path against the working directory.
func (c *Call) Abs(name string) string { return c.sh.abs(name) }

func (s *Shell) abs(name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	if strings.HasPrefix(name, "..") { // It is the parent of where a link leads.
		return path.Join(s.m.FS.resolve(s.cwd), name)
	}
	return path.Join(s.cwd, name)
}

// Shell is the shell that makes the call. Like the methods below, it is for use while the handler runs.
func (c *Call) Shell() *Shell { return c.sh }

// Env returns the command's environment: exported variables, and assignments before the command word.
func (c *Call) Env() map[string]text.Text { return c.sh.env() }

// Stdin takes all of the standard input.
func (c *Call) Stdin() text.Text { return c.sh.readAll() }

// Print writes to the standard output.
//
//go:noinline
func (c *Call) Print(t text.Text) { c.sh.print(t) }

// Default does what the shell would do with no handler: a built-in tool, or a script in the FS. For any other
// command the output is a hole, files that it is known to write (curl -o, aws s3 cp, tar -C) become unknown, and the
// status is Assumed, or Unknown for a probe such as which.
func (c *Call) Default() Status { return c.sh.byDefault(c) }
