// Package purpose sorts the statements of a booted node's scripts by what they are for: joining the node and
// configuring kubelet, which the Node's settings already show, or work of their own. Diff compares the work, and
// migrate carries it over.
package purpose

import (
	"path"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/distro"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/program/shell"
	"github.com/nodeboot/nodeboot/internal/text"
)

const bootstrapScript = "/etc/eks/bootstrap.sh"

// Role is what a statement is for.
type Role int

// The roles.
const (
	// Works does something that no setting of the Node shows.
	Works Role = iota
	// Joins is the bootstrap call, with nothing beside it that Works.
	Joins
	// Configures only writes files that kubelet's and containerd's settings are read from.
	Configures
	// Restarts only starts or restarts kubelet or containerd, or reloads systemd.
	Restarts
	// Prepares only sets variables, functions or options, or writes a scratch file, for later statements.
	Prepares
	// Logs only prints.
	Logs
	// Skipped never runs.
	Skipped
)

// Statement is a step that the user wrote.
type Statement struct {
	*node.Step
	Role Role
	// Index is its place among the statements.
	Index int
	// Needs are the statements whose variables, functions, options or files it uses.
	Needs []*Statement
	// Ambient is set where it changes the shell for every later command, as set, cd and export do.
	Ambient bool
	// Repeatable is set where running it a second time changes nothing and gives the same result.
	Repeatable bool
	// WritesConfig and ReadsConfig concern the files that kubelet's or containerd's settings are read from.
	WritesConfig, ReadsConfig bool
	// Rest is its source, or the content of a cloud-config's file, less the commands in it that only edit those files.
	Rest text.Text
	// Deeds are the commands in its text that do work of their own.
	Deeds []Deed

	words words
}

// After reports whether the statement runs once the bootstrap call has been made, or kubelet is up.
func (s *Statement) After() bool { return s.AfterBootstrap || s.AfterKubelet }

// Trimmed reports whether its Rest lacks anything.
func (s *Statement) Trimmed() bool {
	if s.Key == "write_files" {
		return s.Rest.Len() != s.Entry.Get("content").Text().Len()
	}
	return s.Rest.Len() != s.Source.Len()
}

// IsItem reports whether it is one item of a cloud-config's list, and not a whole key.
func (s *Statement) IsItem() bool {
	return slices.Contains([]string{"packages", "write_files", "fs_setup", "mounts"}, s.Key) && !s.Entry.Opaque()
}

// Classify returns the user's statements in the order of the boot.
func Classify(n *node.Node) []*Statement {
	system := distro.For(n.Target.OS)
	variables := map[string]bool{}
	c := classifier{
		isConfig: func(path string) bool { return variables[path] || system.Configures(n, path) },
		lasting:  map[string]bool{}, shellScripts: map[string]bool{}, forBootstrap: map[string]bool{bootstrapScript: true},
	}
	for _, file := range n.Files {
		variables[file.Path] = onlyBootstrapVariables(file.Content.String())
		c.lasting[file.Path] = !text.IsHole(file.Content.TrimSpace().String())
		if content := file.Content.String(); strings.Contains(content, bootstrapScript) || bootstrapVariable().MatchString(content) {
			c.forBootstrap[file.Path] = true
		}
		first, _, _ := strings.Cut(file.Content.String(), "\n")
		c.shellScripts[file.Path] = c.lasting[file.Path] && (!strings.HasPrefix(first, "#!") || strings.Contains(first, "sh"))
	}
	c.copies = c.findCopies(n)
	var all []*Statement
	for i := range n.Steps {
		if step := ownPart(&n.Steps[i]); isUsers(step) {
			s := &Statement{Step: step, Index: len(all), words: wordsOf(step), Rest: step.Source}
			if step.Key == "write_files" {
				s.Rest = step.Entry.Get("content").Text()
			}
			all = append(all, s)
		}
	}
	c.survey(n, all)
	for _, s := range all {
		s.Role = c.role(s)
	}
	link(all)
	c.settleWriters(all)
	settleMovers(all)
	// Edits can go only where the Node shows what they come to.
	if len(n.Doubts) == 0 && n.Kubelet.Config.Get("kind") != nil {
		c.trim(n.Steps, all)
	}
	settleDeeds(all)
	return all
}

// isUsers is false also for a file that a program writes, though it holds the user's values.
func isUsers(step *node.Step) bool {
	return step.Source.Origin().IsUser() && (step.Entry == nil || step.Entry.Where().By() == "")
}

// ownPart leaves out of a plain bootstrap call what the units that it starts do, and the patches of the program. The
// statements that wrote those answer for them.
func ownPart(step *node.Step) *node.Step {
	inSource := func(at text.Origin) bool { return step.Source.Find(at) >= 0 }
	if step.Compound || len(step.FunctionsCalled) > 0 || !slices.ContainsFunc(step.Commands, func(c node.Command) bool {
		return inSource(c.At) && slices.Contains(step.Subjects(node.Bootstraps), c.Path)
	}) {
		return step
	}
	own := *step
	own.Commands = slices.DeleteFunc(slices.Clone(step.Commands), func(c node.Command) bool { return !inSource(c.At) })
	own.Effects = slices.DeleteFunc(slices.Clone(step.Effects), func(e node.Effect) bool {
		if e.Kind == node.Writes {
			return !slices.ContainsFunc(step.Touches, func(t shell.Touch) bool { return t.Path == e.Subject && inSource(t.At) })
		}
		return e.Kind == node.Installs || e.Kind == node.Mounts || e.Kind == node.Tunes
	})
	return &own
}

type classifier struct {
	isConfig func(path string) bool
	// lasting holds the files that are still there when the boot ends, and whether each is known.
	lasting map[string]bool
	// shellScripts holds those that the model follows when they are run.
	shellScripts map[string]bool
	// forBootstrap holds bootstrap.sh, and the files that call it or set its variables.
	forBootstrap map[string]bool
	// copies holds the backups and drafts of the configuration, wherever they lie.
	copies map[string]bool
}

// wrote reports whether the user data wrote a file with content that the model could follow.
func (c classifier) wrote(name string) bool { return c.lasting[name] || c.isConfig(name) }

func (c classifier) role(s *Statement) Role {
	switch {
	case s.Skipped != "":
		return Skipped
	case s.Unfollowed, s.Script != nil && s.Script.Unread, s.Script == nil && !s.Does(node.Writes):
		return Works
	}
	written := c.writes(s)
	s.WritesConfig, s.ReadsConfig = written.config, c.readsConfig(s)
	reach := c.reachOf(s, written.config || s.Does(node.Bootstraps))
	if s.Does(node.Installs) || s.Does(node.Mounts) || s.Does(node.Tunes) || s.hasOwnDeed() {
		reach = changes
	}
	s.Ambient = isAmbient(s)
	s.Repeatable = reach == reads && written == writing{} && !s.words.uses(unrepeatable...)
	if s.redirectsOutput() {
		s.Repeatable = true
		return Prepares
	}
	switch {
	case reach == changes || written.lasting:
		return Works
	case s.Does(node.Bootstraps):
		return Joins
	case written.config:
		return Configures
	case written.scratch:
		return Works // Until settleWriters finds that the file only feeds the configuration.
	case reach == restarts:
		return Restarts
	case s.words.uses("trap"), s.words.uses("exit") && s.Compound:
		return Works
	case s.Ambient || len(s.VariablesSet)+len(s.FunctionsDefined)+len(s.words.declared) > 0:
		return Prepares
	default:
		return Logs
	}
}

// writing is the kinds of file that a statement writes.
type writing struct{ config, scratch, lasting bool }

func (c classifier) writes(s *Statement) writing {
	var w writing
	for _, name := range s.Subjects(node.Writes) {
		one := c.writeOf(s, name)
		w = writing{w.config || one.config, w.scratch || one.scratch, w.lasting || one.lasting}
	}
	return w
}

func (c classifier) writeOf(s *Statement, name string) writing {
	_, lasts := c.lasting[name]
	switch {
	case c.isConfigOrCopy(name):
		return writing{config: true}
	case isStream(name), s.Does(node.Bootstraps) && strings.HasPrefix(name, "/var/log/"):
		return writing{}
	case isTemporary(name), !lasts && (c.readsConfig(s) || slices.ContainsFunc(s.Subjects(node.Writes), c.isConfig)):
		return writing{scratch: true}
	}
	return writing{lasting: true}
}

// isConfigOrCopy also takes a backup, or jq's output beside its input.
func (c classifier) isConfigOrCopy(name string) bool {
	return c.isConfig(name) || c.copies[name] || c.isConfig(strings.TrimSuffix(name, path.Ext(name)))
}

func (c classifier) readsConfig(s *Statement) bool {
	return slices.ContainsFunc(s.Subjects(node.Reads), c.isConfig)
}

func isTemporary(name string) bool {
	return strings.HasPrefix(name, "/tmp/") || strings.HasPrefix(name, "/var/tmp/")
}

func isStream(name string) bool {
	return slices.ContainsFunc([]string{"/dev/null", "/dev/std", "/dev/fd/", "/dev/console", "/dev/tty", "/dev/kmsg"},
		func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// redirectsOutput reports an exec that only sends the script's output to a log.
func (s *Statement) redirectsOutput() bool {
	return len(s.words.calls) > 0 && slices.Equal(s.words.calls[0], []string{"exec"}) && !s.Does(node.Bootstraps) && !s.words.chains
}

// Closure returns the given statements and those that prepare for them, in order.
func Closure(roots []*Statement) []*Statement {
	seen := map[*Statement]bool{}
	for _, s := range roots {
		seen[s] = true
	}
	all := slices.Clone(roots)
	for i := 0; i < len(all); i++ {
		for _, need := range all[i].Needs {
			if need.Role == Prepares && !seen[need] {
				seen[need] = true
				all = append(all, need)
			}
		}
	}
	slices.SortFunc(all, func(a, b *Statement) int { return a.Index - b.Index })
	return all
}

// With returns the statements that have a role.
func With(all []*Statement, role Role) []*Statement {
	return slices.DeleteFunc(slices.Clone(all), func(s *Statement) bool { return s.Role != role })
}

// findCopies lists the files that a whole configuration file is written to, and that no other work then uses.
func (c classifier) findCopies(n *node.Node) map[string]bool {
	whole := map[string]bool{}
	for _, file := range n.Files {
		whole[file.Path] = strings.Contains(file.Content.String(), `"KubeletConfiguration"`)
	}
	copies := map[string]bool{}
	for i := range n.Steps {
		step := &n.Steps[i]
		onlyCopies := len(step.Commands) > 0 && step.Commands[len(step.Commands)-1].Name == "cp" && !step.Compound &&
			len(step.FunctionsCalled) == 0
		if slices.ContainsFunc(step.Subjects(node.Reads), c.isConfig) {
			for _, name := range step.Subjects(node.Writes) {
				copies[name] = whole[name] || onlyCopies
			}
		}
		for _, command := range step.Commands {
			if args := command.Strings(); !Moves(command) && callReach(command.Name, args) == changes {
				for _, arg := range args {
					delete(copies, arg)
				}
			}
		}
	}
	return copies
}

// settleWriters finds the statements that write a file only for the bootstrap or the configuration to read.
func (c classifier) settleWriters(all []*Statement) {
	feeds := map[*Statement]bool{}
	for _, s := range slices.Backward(all) {
		if s.Role == Works && feeds[s] && !s.Does(node.Bootstraps) && c.onlyFeeds(s) {
			s.Role = Prepares
		}
		if s.Role == Joins || s.Role == Configures || s.Role == Prepares && feeds[s] || s.Does(node.Bootstraps) {
			for _, need := range s.Needs {
				feeds[need] = true
			}
		}
	}
}

func (c classifier) onlyFeeds(s *Statement) bool {
	if !s.Does(node.Writes) || s.Unfollowed || s.hasOwnDeed() || c.reachOf(s, true) == changes {
		return false
	}
	if s.Script == nil && strings.Contains(s.Source.String(), "eksctl") {
		return true
	}
	// A file for the whole system, such as /etc/environment, has other readers too.
	return !slices.ContainsFunc(s.Subjects(node.Writes), func(name string) bool {
		return c.writeOf(s, name).lasting && !c.forBootstrap[name]
	})
}

// settleMovers finds the statements such as mkdir, chmod and rm whose files only ever serve the configuration.
func settleMovers(all []*Statement) {
	// Users maps each file, and each directory above one, to the statements that name it.
	users := map[string][]*Statement{}
	for _, s := range all {
		for _, name := range s.filesUsed() {
			for ; strings.HasPrefix(name, "/"); name = name[:strings.LastIndexByte(name, '/')] {
				users[name] = append(users[name], s)
			}
		}
	}
	served := map[string]bool{}
	for name, statements := range users {
		served[name] = onlyForConfig(statements)
	}
	for _, s := range all {
		if !isMover(s) {
			continue
		}
		command := s.Commands[0]
		files := filesOf(command.Name, command.Strings())
		if len(files) > 0 && !slices.ContainsFunc(files, func(name string) bool {
			return !served[name] || command.Name == "mkdir" && !strings.HasPrefix(name, "/etc/")
		}) {
			s.Role = Configures
		}
	}
}

func isMover(s *Statement) bool {
	return s.Role == Works && !s.Compound && len(s.Commands) == 1 &&
		slices.Contains([]string{"mkdir", "chmod", "chown", "rm"}, s.Commands[0].Name)
}

// onlyForConfig reports whether the statements that name a file write it, and none of them for work of its own.
func onlyForConfig(users []*Statement) bool {
	return !slices.ContainsFunc(users, func(s *Statement) bool { return s.Role == Works && !isMover(s) }) &&
		slices.ContainsFunc(users, func(s *Statement) bool { return s.Role != Works && s.Does(node.Writes) })
}
