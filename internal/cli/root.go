// Package cli is the nodeboot command: flags, files, exit codes and printing. Each command has one file.
package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nodeboot/nodeboot"
	"github.com/nodeboot/nodeboot/internal/awsapi"
	"github.com/nodeboot/nodeboot/internal/load"
	"github.com/nodeboot/nodeboot/internal/secret"
)

// The exit codes.
const (
	exitOK = iota
	// exitFound is an error finding, a difference, or a refused input.
	exitFound
	// exitTrouble is bad usage, or a file or service that could not be reached.
	exitTrouble
)

// errFound ends a command with exitFound, once it has printed the reason itself.
var errFound = errors.New("found")

// app is where the commands write.
type app struct{ stdout, stderr *printer }

// Main runs the command that the process was started with, and returns its exit code.
func Main() int {
	// A boot makes much and keeps little, so by default a third of a run would go to the collector. The limit is soft.
	debug.SetGCPercent(500)
	debug.SetMemoryLimit(128 << 20)

	a := &app{stdout: newPrinter(os.Stdout), stderr: newPrinter(os.Stderr)}
	err := strictBuiltins(a.tree(os.Args[1:])).Execute()
	if refusal, ok := errors.AsType[load.Refusal](err); ok {
		err = &nodeboot.RefusedError{Findings: refusal}
	}
	if refused, ok := errors.AsType[*nodeboot.RefusedError](err); ok {
		a.stderr.findings(refused.Findings)
		a.stderr.tally(refused.Findings, "")
		err = errFound
	}
	err = cmp.Or(a.stdout.flush(), err)
	defer a.stderr.Flush() // There is nowhere left to say that this failed.
	switch {
	case err == nil:
		return exitOK
	case errors.Is(err, errFound):
		return exitFound
	}
	message := "nodeboot: " + err.Error()
	secret.Hide(&message)
	for line := range strings.Lines(message) {
		if strings.HasPrefix(strings.TrimSpace(line), "::") {
			line = "nodeboot: " + line // GitHub Actions would obey it, and a file's name can hold a line break.
		}
		a.stderr.paragraph("", "  ", strings.TrimSuffix(line, "\n"))
	}
	if awsapi.IsRefusal(err) {
		return exitFound
	}
	return exitTrouble
}

// Command returns the command tree, from which the manual is generated.
func Command() *cobra.Command {
	return (&app{stdout: newPrinter(os.Stdout), stderr: newPrinter(os.Stderr)}).tree(nil)
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "nodeboot",
		Short: "Get the user data of Amazon EKS worker nodes right",
		Long: `nodeboot says before launch what user data makes of an Amazon EKS worker node,
and afterwards why a node did not join. It also writes user data from a spec.

A file named - is standard input. Exit 0: fine. Exit 1: an error finding, a
difference or a refused input. Exit 2: bad usage, or something out of reach.`,
		Example: `  nodeboot check .
  nodeboot diff . --base main
  nodeboot diagnose console.txt
  nodeboot init node.yaml && nodeboot render node.yaml`,
		SilenceUsage:      true,
		SilenceErrors:     true,
		DisableAutoGenTag: true,
	}
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	// cobra's own flag is worded by text/template, which would keep the linker from dropping any method.
	showVersion := root.Flags().BoolP("version", "v", false, "print the version")
	root.RunE = func(cmd *cobra.Command, _ []string) error {
		if !*showVersion {
			return cmd.Help()
		}
		a.stdout.printf("nodeboot %s\n", version())
		return nil
	}
	root.SetFlagErrorFunc(usageError)
	return root
}

type commands map[string]func(*app) *cobra.Command

// jobs holds the commands by name, in the groups of the help.
var jobs = []struct {
	title string
	commands
}{
	{"Check and review what you have:", commands{
		"check": (*app).checkCommand, "explain": (*app).explainCommand, "diff": (*app).diffCommand, "rules": (*app).rulesCommand,
	}},
	{"Repair and upgrade:", commands{"diagnose": (*app).diagnoseCommand, "migrate": (*app).migrateCommand}},
	{"Write user data from a spec:", commands{
		"init": (*app).initCommand, "render": (*app).renderCommand, "publish": (*app).publishCommand,
		"cluster": (*app).clusterCommand, "schema": (*app).schemaCommand,
	}},
}

// tree gives the root with all commands. If args start with one, the others are not built, which saves start-up time.
func (a *app) tree(args []string) *cobra.Command {
	root := a.root()
	for _, job := range jobs {
		if len(args) > 0 && job.commands[args[0]] != nil {
			root.AddCommand(job.commands[args[0]](a))
			root.CompletionOptions.DisableDefaultCmd = true
			return root
		}
	}
	for _, job := range jobs {
		root.AddGroup(&cobra.Group{ID: job.title, Title: job.title})
		for _, build := range job.commands {
			cmd := build(a)
			cmd.GroupID = job.title
			root.AddCommand(cmd) // cobra sorts them.
		}
	}
	root.AddCommand(a.versionCommand())
	return root
}

// strictBuiltins makes an unknown shell or help topic bad usage, where cobra would print help and succeed.
func strictBuiltins(root *cobra.Command) *cobra.Command {
	root.InitDefaultCompletionCmd()
	root.InitDefaultHelpCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "completion":
			cmd.Args = cobra.ArbitraryArgs
			cmd.RunE = func(cmd *cobra.Command, _ []string) error {
				return usageError(cmd, errors.New("completion takes a shell: bash, fish, powershell or zsh"))
			}
		case "help":
			cmd.Args = func(_ *cobra.Command, args []string) error {
				_, _, err := root.Find(args)
				return err
			}
		}
	}
	return root
}

func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w\nSee '%s --help'.", err, cmd.CommandPath()) //nolint:revive,staticcheck // Printed whole, as two lines.
}

// operands accepts from least to most arguments, and names what is missing. A negative most is no bound.
func operands(least, most int, what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || most >= 0 && len(args) > most {
			return usageError(cmd, fmt.Errorf("%s takes %s, and got %d", cmd.Name(), what, len(args)))
		}
		return nil
	}
}
