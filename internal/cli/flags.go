package cli

import (
	"encoding"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nodeboot/nodeboot"
	"github.com/nodeboot/nodeboot/internal/helmexec"
	"github.com/nodeboot/nodeboot/internal/option"
	"github.com/nodeboot/nodeboot/target"
)

// textFlag is a flag whose value a function parses.
type textFlag struct {
	parse    func([]byte) error
	kind, as string
}

func (f *textFlag) String() string { return f.as }
func (f *textFlag) Type() string   { return f.kind }

func (f *textFlag) Set(s string) error {
	f.as = s
	return f.parse([]byte(s))
}

// parsedFlag adds a flag whose value parses itself. Kind names the value in the help.
func parsedFlag(cmd *cobra.Command, into encoding.TextUnmarshaler, name, kind, usage string) {
	cmd.Flags().Var(&textFlag{parse: into.UnmarshalText, kind: kind}, name, usage)
	complete[string](cmd, name, nil)
}

func complete[T ~string](cmd *cobra.Command, name string, choices []T) {
	words := make([]string, len(choices))
	for i, choice := range choices {
		words[i] = string(choice)
	}
	// This fails only for a flag that does not exist, and the caller has just added it.
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
}

// choiceFlag adds a flag that takes one of the choices. Its value is the given one until the flag is set.
func choiceFlag(cmd *cobra.Command, name, value string, choices ...string) *string {
	parse := func(word []byte) error {
		value = strings.ToLower(string(word))
		if !slices.Contains(choices, value) {
			return fmt.Errorf("choose from %s", strings.Join(choices, ", "))
		}
		return nil
	}
	last := len(choices) - 1
	cmd.Flags().Var(&textFlag{parse, "NAME", value}, name, strings.Join(choices[:last], ", ")+" or "+choices[last])
	complete(cmd, name, choices)
	return &value
}

// reading is what the flags say about the files that a command reads.
type reading struct {
	target target.Target
	group  string
	// judges is set for the commands that take any input, and so a directory and a project file too.
	judges bool
	config string
	roots  []string
	// ignore is set only by diff.
	ignore []string
}

func (r *reading) repository(files *disk) (repository nodeboot.Repository) {
	if r.judges {
		dir, _ := os.Getwd() // Without it, nothing above the working directory is searched.
		repository.WorkingDir, repository.Config = filepath.ToSlash(dir), filepath.ToSlash(r.config)
		repository.Helm = helmexec.Renderer()
	}
	if !files.confined { // Otherwise there is nothing to keep back.
		repository.Outside = files.isOutside
	}
	return repository
}

// projectFlag adds the flag of the commands that read a repository.
func projectFlag(cmd *cobra.Command, r *reading) {
	r.judges = true
	cmd.Flags().StringVar(&r.config, "config", "", "the project `FILE`, in place of .nodeboot.yaml")
}

// readingFlags adds the flags of every command that reads a file.
func readingFlags(cmd *cobra.Command) *reading {
	r := &reading{}
	cmd.Flags().SortFlags = false
	targetFlags(cmd, &r.target, "", option.All...)
	cmd.Flags().StringVar(&r.group, "name", "", "the node `GROUP` to read, where there are several")
	cmd.Flags().StringArrayVar(&r.roots, "root", nil, "open no file outside this `DIR`; repeatable")
	return r
}

// machineFlags adds the flags for OS, launch mode and version, with a prefix before their names.
func machineFlags(cmd *cobra.Command, t *target.Target, prefix string) {
	targetFlags(cmd, t, prefix, option.OS, option.Launch, option.Kubernetes)
}

func targetFlags(cmd *cobra.Command, t *target.Target, prefix string, options ...option.Option) {
	for _, o := range options {
		parse := func(word []byte) error { return o.Set(t, string(word)) }
		cmd.Flags().Var(&textFlag{parse: parse, kind: o.Kind}, prefix+o.Flag, o.Usage)
		complete(cmd, prefix+o.Flag, o.Choices)
	}
}
