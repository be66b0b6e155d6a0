package migrate

import (
	"maps"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/distro"
	"github.com/nodeboot/nodeboot/internal/distro/al2"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/purpose"
	"github.com/nodeboot/nodeboot/internal/rules"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
)

// The notes of statements whose part in a setting cannot be named.
const (
	stepOfEdit  = "it only checks, copies or edits the old node's files, and the spec holds the settings that those end up with"
	feedsFields = "its value goes into the spec's fields"
)

const insertsWork = "it has another script run %s; put those commands in a hook"

// account says what became of each statement that is neither carried over nor left out already.
func (m *migration) account() {
	made, feeding := m.fieldsMade(), m.feeding()
	// Backwards, since what prepares for a statement shares its fate.
	for _, s := range slices.Backward(m.statements) {
		switch {
		case s.carried || s.LeftOut:
		case s.became != nil:
			s.translate(into(s.became))
		case s.Script != nil && s.Script.Hook:
			s.Outcome = Carried
		case m.takesHooks() && m.becomesHook(s):
			s.translate("into hooks")
		case s.Role == purpose.Works && !s.loadsEnvironment() && (!s.isTrap() || s.trapsExit()):
			m.accountUncarried(s, made[s])
		case s.Role == purpose.Joins || s.Role == purpose.Configures:
			m.accountSettings(s, made)
		case len(s.FunctionsDefined) > 0 && m.leftOutUser(s) != nil:
			s.shareFate(m.leftOutUser(s))
		case len(made[s]) > 0:
			s.translate(into(made[s]))
		case exportsProxy(s) && feeding[s.Statement] && m.fields.Get("proxy") == nil:
			s.flag("the bootstrap went through this proxy; if the node needs it to reach AWS, set the spec's proxy field")
		case m.leftOutUser(s) != nil:
			s.shareFate(m.leftOutUser(s))
		case feeding[s.Statement] && !s.Ambient:
			s.translate(feedsFields)
		default:
			s.Outcome = Obsolete
			s.note("%s", idle(s))
		}
	}
	m.accountTrimmed()
	m.accountDocuments()
	m.accountLosses()
}

// accountTrimmed reports the work that went with a patch which was taken out of a statement.
func (m *migration) accountTrimmed() {
	for _, s := range m.statements {
		if !s.trimmed() {
			continue
		}
		wasCut := func(c node.Command) bool { return s.shell.Find(c.At) < 0 && !purpose.Moves(c) }
		if inserted := m.insertedWork(s, wasCut); inserted != nil {
			m.other(s.Statement.Source.Origin(), "its patch of bootstrap.sh").leaveOut(insertsWork, strings.Join(inserted, ", "))
		}
	}
}

// accountDocuments gives an entry to each line of a NodeConfig or of TOML that has become a field.
func (m *migration) accountDocuments() {
	for path, leaf := range m.fields.Leaves(nil) {
		if at := leaf.Key.Or(leaf.Where()); at.IsUser() && m.statementAt(at) == nil {
			e := m.other(at, "")
			e.Outcome, e.fields = Translated, []string{fieldName(path)}
		}
	}
}

// fieldName is what the report calls the field that holds a setting.
func fieldName(path value.Path) string {
	if path[0] == "kubelet" {
		return path[:min(len(path), len(configPath)+1)].String()
	}
	return path[0]
}

func (s *statement) translate(note string) {
	s.Outcome = Translated
	s.note("%s", note)
}

// leftOutUser returns a statement that is left out, and that this one prepares for.
func (m *migration) leftOutUser(s *statement) *statement {
	for _, later := range m.statements[s.Index:] {
		if s.Role == purpose.Prepares && !s.Ambient && later.LeftOut && slices.Contains(later.Needs, s.Statement) {
			return later
		}
	}
	return nil
}

// shareFate lists a statement in the spec beside the one that it prepares for.
func (s *statement) shareFate(user *statement) {
	s.leaveOut("it prepares for a statement that is left out")
	s.todo = user.todo
}

func idle(s *statement) string {
	switch {
	case s.Role == purpose.Skipped:
		return "it never ran: " + s.Skipped
	case s.Role == purpose.Restarts:
		return "the spec's settings are in force when kubelet first starts"
	case s.exits():
		return "it only ends the script"
	case s.Role == purpose.Logs:
		return "it only reads and prints"
	default:
		return "no command that is carried over uses it"
	}
}

// into names fields, with those of kubelet's configuration in one group.
func into(fields []string) string {
	var names, settings []string
	for _, field := range slices.Compact(slices.Sorted(slices.Values(fields))) {
		if setting, ok := strings.CutPrefix(field, configPath.String()+"."); ok {
			settings = append(settings, setting)
		} else {
			names = append(names, field)
		}
	}
	if settings != nil {
		names = append(names, configPath.String()+" ("+strings.Join(settings, ", ")+")")
	}
	return "into " + strings.Join(names, ", ")
}

// fieldsMade lists, for each statement, the fields that hold text of it.
func (m *migration) fieldsMade() map[*statement][]string {
	made := map[*statement][]string{}
	for path, leaf := range m.fields.Leaves(nil) {
		origins := []text.Origin{leaf.Key, leaf.Origin}
		for _, item := range append(leaf.Items(), leaf) {
			origins = slices.AppendSeq(append(origins, item.Origin), item.Text().Origins())
		}
		for _, at := range origins {
			if s, name := m.statementAt(at), fieldName(path); s != nil && !slices.Contains(made[s], name) {
				made[s] = append(made[s], name)
			}
		}
	}
	return made
}

// accountUncarried deals with work that no hook holds.
func (m *migration) accountUncarried(s *statement, made []string) {
	switch {
	case s.halves != nil:
		s.translate("the image joins the node itself")
	case onlyWrites(s) && len(made) > 0 && !s.Does(node.Installs):
		s.translate(into(made))
	case onlyWrites(s) && m.fields.Get("sysctls") != nil && strings.HasPrefix(s.Statement.Source.String(), "sysctl") && !s.Compound:
		s.Outcome = Obsolete
		s.note("the image applies sysctls itself")
	default:
		s.leaveOut("%s", m.noPlace())
	}
}

// accountSettings deals with the bootstrap call and the edits of the configuration.
func (m *migration) accountSettings(s *statement, made map[*statement][]string) {
	var fields []string
	for _, source := range s.closure() {
		fields = append(fields, made[m.statements[source.Index]]...)
	}
	switch inserted := m.insertedWork(s, func(node.Command) bool { return true }); {
	case inserted != nil:
		s.leaveOut(insertsWork, strings.Join(inserted, ", "))
	case s.Role == purpose.Configures && (m.unfollowed(s) || fields == nil && s.WritesConfig && m.settingsAreUnknown()):
		s.leaveOut("what it does to the configuration could not be followed; write its settings under kubelet or containerd")
	case fields != nil:
		s.translate(into(fields))
	case s.Role == purpose.Joins:
		s.translate("the image joins the node itself")
	case m.editsBlindly(s):
		s.flag("what it matches is known only on the node, and no setting shows it; try --instance-type, or write its settings")
	default:
		s.Outcome = Obsolete
		s.note(stepOfEdit)
	}
}

// editsBlindly reports a sed on kubelet's file once bootstrap.sh has put values in it that the model does not know.
func (m *migration) editsBlindly(s *statement) bool {
	return s.After() && m.from.Target.InstanceType == "" && slices.Contains(s.Subjects(node.Writes), configFile) &&
		slices.Contains(s.Subjects(node.Runs), "sed")
}

func (m *migration) settingsAreUnknown() bool {
	return !m.configIsKnown() || m.from.Kubelet.Partial && len(m.from.Doubts) > 0
}

// insertedWork names the commands that a statement only writes, and that do work when another statement runs them.
func (m *migration) insertedWork(s *statement, counts func(node.Command) bool) []string {
	names := map[string]bool{}
	for i := range m.from.Steps {
		step := &m.from.Steps[i]
		if step.Source.Origin() == s.Statement.Source.Origin() || !step.Does(node.Bootstraps) {
			continue
		}
		for _, command := range step.Commands {
			if purpose.Changes(step, command) && !distro.For(m.from.Target.OS).Configures(m.from, command.Path) &&
				m.statementAt(command.At) == s && counts(command) {
				names[command.Name] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// unfollowed reports whether the model says that it could not tell what a statement does.
func (m *migration) unfollowed(s *statement) bool {
	return len(m.from.Doubts) > 0 && slices.ContainsFunc(m.from.Findings.All, func(f *finding.Finding) bool {
		return f.Severity == diag.Note && m.statementAt(f.At) == s
	})
}

// accountLosses names the settings that the old node never had, so that nobody takes them for lost in the move.
func (m *migration) accountLosses() {
	for _, loss := range rules.Losses(m.from) {
		// A hook that holds the edit of a file does not leave it out.
		s := m.statementAt(rules.Written(loss.Lost))
		if inHook := s != nil && s.carried && loss.Path[0] == "file"; loss.Cause.Rule != nil && !inHook {
			m.other(rules.Written(loss.Lost), rules.Name(loss.Path)+" "+loss.Lost.String()).
				flag("it never reached the old node, so the spec leaves it out: %s. Add it if you meant it", loss.Cause.Why)
		}
	}
	for _, doubt := range m.from.Doubts {
		m.advise("nodeboot", "Not all of the input could be followed: %s.", doubt)
	}
	for _, f := range m.from.Findings.All {
		if f.Rule == al2.CgroupDriverLost {
			continue
		}
		if s := m.statementAt(f.At); m.isOtherFault(f) && !m.faults[f.At] && (s == nil || !s.carried) {
			m.other(f.At, "").flag("the input has a fault here: %s", f)
		}
	}
}

// isOtherFault reports an alarm of the input that is not about a lost setting, which has an account of its own.
func (m *migration) isOtherFault(f *finding.Finding) bool {
	return f.Severity != diag.Note &&
		!slices.ContainsFunc(m.from.Losses.Losses, func(loss value.Loss) bool { return loss.Cause.Rule == f.Rule })
}
