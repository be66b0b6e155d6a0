package migrate

import (
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/distro/al2"
	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/purpose"
	"github.com/nodeboot/nodeboot/internal/rules"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
	"github.com/nodeboot/nodeboot/target"
)

// Separation is an AL2 node's user data taken apart for AL2023 with no spec in between: the settings for a
// NodeConfig, and what has to go from the scripts, which otherwise stay as they are.
type Separation struct {
	// Settings is a NodeConfig's spec, but for the cluster.
	Settings *value.Value
	Cuts     []Cut
	// Entries that need a person say why the user data cannot be taken apart.
	Entries []*Entry
	// DropsSettings is set where the cuts remove a setting that would not have reached an AL2 node either.
	DropsSettings bool
}

// Cut replaces a statement, or with no text removes it.
type Cut struct {
	Statement text.Text
	With      string
}

// separator is a migration whose result is a Separation.
type separator struct {
	*migration
	// isFixed reports text whose holes, if any, are filled in before boot, so that a NodeConfig can hold it.
	isFixed func(string) bool
}

func newSeparator(from *node.Node, isFixed func(string) bool) separator {
	m := newMigration(from, target.AL2023, 0)
	m.fields = header(m.to)
	return separator{m, isFixed}
}

// Separate takes the bootstrap call and the edits of AL2's files out of a node's scripts.
func Separate(from *node.Node, isFixed func(string) bool) Separation {
	sp := newSeparator(from, isFixed)
	sp.findCalls()
	settings := sp.settings()
	for _, s := range sp.statements {
		s.shell = s.Rest
	}
	sp.carry(sp.roots())
	sp.dropUnused()
	sp.carry(sp.messages())
	sp.dropUnused()
	sp.keepBystanders()
	for _, s := range sp.statements {
		if s.carried {
			sp.accountKept(s)
		}
	}
	sp.addTokens()
	return sp.finish(settings)
}

// SeparateConfigEdits takes out only the statements that do nothing but edit AL2's kubelet-config.json.
func SeparateConfigEdits(from *node.Node, isFixed func(string) bool) Separation {
	sp := newSeparator(from, isFixed)
	var edits []*purpose.Statement
	for _, s := range sp.statements {
		s.carried = true
		files := slices.Concat(s.Subjects(node.Writes), s.Subjects(node.Reads))
		if s.Role == purpose.Configures && slices.Contains(files, configFile) {
			edits = append(edits, s.Statement)
		}
	}
	for _, s := range slices.Backward(purpose.Closure(edits)) {
		sp.statements[s.Index].carried = s.Role == purpose.Prepares && (s.Ambient || sp.isUsed(s))
	}
	sp.adoptConfig()
	for path, leaf := range sp.fields.Get(configPath...).Clone().Leaves(configPath) {
		s := sp.statementAt(rules.Written(leaf))
		if len(path) > len(configPath) && (s == nil || s.carried && s.Role != purpose.Prepares) {
			sp.remove(path)
		}
	}
	settings := value.NewMap(text.Origin{}).Put("kubelet", sp.fields.Get("kubelet"))
	sp.refuseComputed(settings)
	return sp.finish(settings)
}

// isUsed reports whether a statement that stays uses a variable or a function of another.
func (sp separator) isUsed(setter *purpose.Statement) bool {
	return slices.ContainsFunc(sp.statements[setter.Index+1:], func(s *statement) bool {
		return s.carried && slices.ContainsFunc(sp.namesOf(s, false), func(name string) bool {
			return slices.Contains(setter.VariablesSet, name) || slices.Contains(setter.FunctionsDefined, name)
		})
	})
}

// keepBystanders keeps what merely does nothing, and lets go of what only the bootstrap read from the environment.
func (sp separator) keepBystanders() {
	feeding := sp.feeding()
	for _, s := range slices.Backward(sp.statements) {
		source := s.Statement.Source.String()
		forBootstrap := len(s.VariablesSet) > 0 && !s.Compound && !slices.ContainsFunc(s.VariablesSet, func(name string) bool {
			return !purpose.IsBootstrapVariable(name)
		})
		switch hasWork := slices.ContainsFunc(sp.statements, func(o *statement) bool { return o.carried && o.Script == s.Script }); {
		case s.Script == nil:
		case s.Role == purpose.Restarts && !strings.Contains(source, "containerd"):
			s.carried = s.carried && !strings.Contains(source, "kubelet")
		case LoadsEksctl(s.Statement):
			s.carried = s.carried && sp.isUsed(s.Statement)
		case s.Role == purpose.Prepares && forBootstrap && !sp.computed:
			s.carried = s.carried && sp.isUsed(s.Statement)
		case s.Role == purpose.Prepares && !feeding[s.Statement], s.Role == purpose.Skipped, s.exits():
			s.carried = s.carried || hasWork
		}
	}
}

// LoadsEksctl reports a source command for the variables that eksctl gives an override.
func LoadsEksctl(s *purpose.Statement) bool {
	words := strings.Fields(s.Source.String())
	return len(words) == 2 && text.OneOf(words[0], "source .") && strings.Contains(words[1], "/eksctl/")
}

const noCalculator = "AL2023 has no max-pods-calculator.sh; give the limit as a number first"

// needsNode matches the commands that only work once the node has joined, or that say that it has.
var needsNode = lazyregexp.New(`\b(kubelet|kubectl|crictl|ctr|nerdctl|kubeconfig|cfn-signal|signal-resource|` +
	`complete-lifecycle-action|1024[89]|10250)\b|/etc/containerd/|/etc/kubernetes/`)

// accountKept says what changes for a statement that stays.
func (sp separator) accountKept(s *statement) {
	s.Outcome = Carried
	kept := sp.textOf(s, false).String()
	if strings.Contains(kept, "max-pods-calculator") {
		s.flag(noCalculator)
	}
	sp.flagLeftovers(s)
	switch {
	case s.Does(node.Bootstraps) && sp.joinsOnCondition(s):
		s.flag("it calls bootstrap.sh only on a condition, and nodeadm always joins the node")
	case s.Role == purpose.Joins:
		s.Outcome = Translated
		s.note("kubelet's flags are worked out at boot, so the script hands them to nodeadm in /etc/eks/nodeadm.d")
	case s.Does(node.Bootstraps) && needsNode().MatchString(strings.ReplaceAll(kept, handOverEnd, "")),
		s.After() && s.Role == purpose.Works && sp.mayNeedNode(s):
		s.flag("it runs once the node has joined, and on AL2023 every script runs before kubelet starts; move it to a systemd unit")
	case sp.readsBootstrapStatus(s):
		s.flag("it looks at how bootstrap.sh ended, and on AL2023 every script runs before kubelet starts")
	case s.WritesConfig && !s.explained && !sp.trimsFor(s):
		s.flag("it writes a file that only AL2 reads, and does other work too")
	case s.trimmed():
		s.note("its edits of the old node's files are taken out, since the NodeConfig holds their result")
	case s.After() && s.Role == purpose.Works:
		s.note("it ran after kubelet's start, and runs before it on AL2023")
	}
}

func (sp separator) mayNeedNode(s *statement) bool {
	return slices.ContainsFunc(s.closure(), func(need *purpose.Statement) bool {
		return needsNode().MatchString(sp.textOf(sp.statements[need.Index], false).String())
	})
}

// finish accounts for the statements that go, and gives the result.
func (sp separator) finish(settings *value.Value) Separation {
	result, feeding := Separation{Settings: settings}, sp.feeding()
	for _, s := range sp.statements {
		source := s.Statement.Source
		if !s.carried {
			sp.accountCut(s, feeding[s.Statement])
			result.Cuts = append(result.Cuts, Cut{Statement: source})
		} else if kept := sp.textOf(s, false).String(); s.Script != nil && kept != source.TrimSpace().String() {
			result.Cuts = append(result.Cuts, Cut{source, kept})
		}
	}
	result.DropsSettings = sp.accountDead()
	result.Entries = sp.report()
	return result
}

// accountDead names what goes although it never reached the old node, so that nobody takes it for moved.
// It reports whether that includes a setting.
func (sp separator) accountDead() (found bool) {
	for _, loss := range rules.Losses(sp.from) {
		if s := sp.statementAt(rules.Written(loss.Lost)); s != nil && !s.carried && loss.Cause.Rule != nil {
			s.note("%s %s never reached the old node, and is left out: %s", rules.Name(loss.Path), loss.Lost, loss.Cause.Why)
			found = true
		}
	}
	for _, f := range sp.from.Findings.All {
		if s := sp.statementAt(f.At); s != nil && !s.carried && sp.isOtherFault(f) {
			s.note("the NodeConfig has what the old node had, and the input has a fault here: %s", f)
			found = found || f.Rule == al2.Ignored
		}
	}
	return found
}

func (sp separator) accountCut(s *statement, feeds bool) {
	work := slices.IndexFunc(s.Deeds, func(d purpose.Deed) bool { return d.At().IsUser() && !sp.isReplaced(s, d) })
	switch inserted := sp.insertedWork(s, func(node.Command) bool { return true }); {
	case s.Script == nil:
		s.flag("a cloud-config writes a file that only AL2 reads")
	case LoadsEksctl(s.Statement):
		s.translate("eksctl passes the group's settings on by itself")
	case inserted != nil:
		s.flag("it has bootstrap.sh run %s", strings.Join(inserted, ", "))
	case work >= 0 && s.Role != purpose.Skipped:
		s.flag("%s would be lost with it", s.Deeds[work].Source.String())
	case s.Role == purpose.Configures && (sp.unfollowed(s) || s.WritesConfig && !sp.configIsKnown()):
		s.flag("what it writes cannot be told before boot")
	case s.Role == purpose.Joins, s.Role == purpose.Configures:
		s.translate(intoConfig)
	case feeds && len(s.VariablesSet)+len(s.FunctionsDefined) > 0, feeds && s.Does(node.Writes):
		s.translate(valueIntoConfig)
	case s.Role == purpose.Restarts:
		s.Outcome = Obsolete
		s.note("the NodeConfig's settings are in force when kubelet first starts")
	default:
		s.Outcome = Obsolete
		s.note("%s", idle(s))
	}
}

const (
	intoConfig      = "into the NodeConfig"
	valueIntoConfig = "its value goes into the NodeConfig"
)

// AccountEmpty takes back that statements went into a NodeConfig, if that has no settings and so is not written.
func (s Separation) AccountEmpty() {
	for _, e := range s.Entries {
		if i := slices.IndexFunc(e.Notes, func(note string) bool {
			return note == intoConfig || note == valueIntoConfig
		}); i >= 0 && s.Settings.Len() == 0 {
			e.Outcome, e.Notes[i] = Obsolete, "it leaves no setting that the new node needs"
		}
	}
}
