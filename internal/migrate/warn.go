package migrate

import (
	_ "embed"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/purpose"
)

//go:embed leftovers.txt
var leftoversFile string

type leftover struct {
	pattern *regexp.Regexp
	advice  string
}

var leftovers = sync.OnceValue(func() []leftover {
	var all []leftover
	for line := range strings.Lines(leftoversFile) {
		if pattern, advice, ok := strings.Cut(strings.TrimSpace(line), "\t"); ok {
			all = append(all, leftover{regexp.MustCompile(pattern), advice})
		}
	}
	return all
})

// warn flags what the target lacks for a statement, and what its move into a hook changes.
func (m *migration) warn(s *statement) {
	m.warnOfOrder(s)
	if m.sameOS() {
		return
	}
	m.flagLeftovers(s)
	if s.trimmed() {
		s.note("its edits of the old node's files are taken out, since the spec's fields hold their result")
	}
	switch {
	case exportsProxy(s) && m.fields.Get("proxy") == nil:
		s.flag("only this hook sees the proxy; if nodeadm needs it to reach EC2, set the spec's proxy field")
	case strings.HasSuffix(s.Key, "_modules"):
		s.flag("it replaces the image's own list of modules; to run a script at each boot, give its hook when: every-boot")
	case s.Does(node.Bootstraps):
		m.warnOfCall(s)
	case s.WritesConfig && !s.explained && !s.early && !m.trimsFor(s):
		s.flag("it writes a file that only %s reads; check that the spec holds its settings, and remove it", m.from.Target.OS)
	case m.readsBootstrapStatus(s):
		s.note("$? is 0, since the hook runs only once kubelet is up; a node that fails to join now shows as a time-out")
	case s.Script != nil && m.bootstrapsLater(s):
		warnOfEnd(s)
	}
	if s.Does(node.AsksWithoutToken) {
		s.flag(`AL2023 answers metadata requests only with a token (IMDSv2); "imds /latest/meta-data/PATH" sends one`)
		s.explained = true
	}
}

func (m *migration) readsBootstrapStatus(s *statement) bool {
	return s.After() && s.readsStatus() && m.statements[max(0, s.Index-1)].Does(node.Bootstraps)
}

// trimsFor reports whether edits were taken out of a statement, or of a function or a script that it runs.
func (m *migration) trimsFor(s *statement) bool {
	needs := append(s.closure(), s.Needs...)
	return slices.ContainsFunc(needs, func(need *purpose.Statement) bool { return m.statements[need.Index].trimmed() })
}

// flagLeftovers goes by a statement's words, so it also sees branches, files and scripts that the model does not run.
func (m *migration) flagLeftovers(s *statement) {
	if s.early {
		return
	}
	source := strings.ReplaceAll(m.textOf(s, false).String()+"\n"+m.textOf(s, true).String(), "docker.io", "")
	source += "\n" + s.Step.Entry.Get("path").Str()
	for _, b := range m.wrappers {
		source = strings.ReplaceAll(source, b.standsFor, "")
	}
	for _, l := range leftovers() {
		if l.pattern.MatchString(source) {
			s.flag("%s", l.advice)
			s.explained = true
		}
	}
}

func (m *migration) warnOfCall(s *statement) {
	if m.computed {
		s.note("kubelet's flags are worked out at boot, so the hook hands them to nodeadm, where they outrank the spec's fields")
	}
	switch {
	case s.halves != nil:
		s.note("it is cut at the bootstrap call, and each part runs on its own side of kubelet's start")
		if s.halves.handlesFailure {
			s.flag("the hook runs only once kubelet is up, so what handled a failed bootstrap is never reached")
		}
	case m.joinsOnCondition(s):
		s.flag("the node now joins whether or not this reaches the bootstrap call; to keep it out, wait or fail here")
	case s.Role == purpose.Works:
		s.flag("the bootstrap call is taken out of it, and all the rest now runs before kubelet starts")
	}
}

func (m *migration) bootstrapsLater(s *statement) bool {
	return slices.ContainsFunc(m.calls, func(call node.Command) bool {
		caller := m.statementAt(call.At)
		return caller != nil && caller.Script == s.Script && !s.After()
	})
}

var quietExit = lazyregexp.New(`(?m)\bexit( +0)? *($|[;}])`)

// warnOfEnd flags what went by the end of a script that now ends twice.
func warnOfEnd(s *statement) {
	switch source := s.Statement.Source.String(); {
	case s.trapsExit():
		s.note("it fires when the after-hook ends or the before-hook fails, and not for a node that fails to join")
	case s.isTrap() && len(s.Deeds) > 0:
		s.flag("it fires only for the commands of a hook, and no longer for a node that fails to join")
	case !s.isTrap() && slices.Contains(s.Builtins, "trap") && strings.Contains(source, "EXIT"):
		s.flag("the trap now fires when its hook ends, which for a before-hook is before the node has joined")
	case s.Role == purpose.Works && slices.Contains(s.Builtins, "exit") && quietExit().MatchString(source):
		s.flag("an exit with status 0 now ends only this hook: the node still joins, and later hooks still run")
	}
}

// preparesModules matches what package repositories and disks are set up with.
var preparesModules = lazyregexp.New(`(?i)yum|dnf|rpm|repo|extras|proxy|pki|ca-trust|resolv|/dev/(nvme|sd|xvd|md)|mount|` +
	`mkfs|mkdir`)

// warnOfOrder flags the work of a boothook or of bootcmd that a cloud-config's own modules may have relied on.
func (m *migration) warnOfOrder(s *statement) {
	if s.Script == nil || !s.Script.EveryBoot || s.Role != purpose.Works || !preparesModules().MatchString(s.shell.String()) {
		return
	}
	for _, later := range m.statements[s.Index:] {
		if later.Script == nil && slices.Contains([]string{"packages", "disk_setup", "fs_setup", "mounts"}, later.Key) {
			s.flag("it ran before the cloud-config's %s, and now runs after; if that needs it, make it a raw part", later.Key)
			return
		}
	}
}

func exportsProxy(s *statement) bool {
	return s.Role == purpose.Prepares && s.Ambient && slices.ContainsFunc(s.VariablesSet, func(name string) bool {
		return strings.EqualFold(name, "https_proxy")
	})
}
