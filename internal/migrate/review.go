package migrate

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/boot"
	"github.com/nodeboot/nodeboot/internal/distro"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/program/kubelet"
	"github.com/nodeboot/nodeboot/internal/program/shell"
	"github.com/nodeboot/nodeboot/internal/purpose"
	"github.com/nodeboot/nodeboot/internal/rules"
	"github.com/nodeboot/nodeboot/internal/specfile"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
)

// maxReviews bounds the rounds of review. Each fixes all the errors that it finds, and one error may hide another.
const maxReviews = 16

// review boots the spec on its target, flags what the model finds, and fixes what would keep it from rendering.
func (m *migration) review() {
	m.leaveOutUnknownStatements()
	for _, refusal := range distro.Refusals(m.fields, m.to) {
		if m.fields.Get(refusal.Path...) != nil {
			m.leaveOutField(refusal.Path, refusal.Instead)
		}
	}
	var unfixed []*finding.Finding
	for range maxReviews {
		changed, fixedAt := map[*statement]bool{}, map[text.Origin]bool{}
		unfixed = nil
		for _, f := range m.alarms() {
			m.faults[f.At] = true
			// What was just fixed may have been the cause of the next finding at its place too.
			if fixedAt[f.At] || m.keepDirectory(f) || f.Fatal() && m.fix(f, changed) {
				fixedAt[f.At] = true
			} else {
				unfixed = append(unfixed, f)
			}
		}
		if len(fixedAt) == 0 {
			break
		}
	}
	for _, f := range unfixed {
		if s := m.statementAt(f.At); s != nil && s.carried {
			if !s.explained || f.Fatal() {
				s.flag("%s", withAdvice(f))
			}
		} else if f.Rule != specfile.Missing {
			m.other(f.At, "").flag("%s", withAdvice(f))
		}
	}
}

func withAdvice(f *finding.Finding) string { return f.String() + "; " + f.Advice() }

// tree is the whole spec as it stands.
func (m *migration) tree() *value.Value {
	tree := m.fields.Clone()
	m.addCloudConfig(tree)
	m.addHooks(tree)
	return tree
}

// alarms boots the spec as it stands, and gives the errors and warnings.
func (m *migration) alarms() []*finding.Finding {
	var found finding.List
	if doc := specfile.FromTree(m.tree(), specfile.Options{}, &found); doc != nil {
		_, n := boot.Render(doc, boot.GzipIfNeeded)
		found.Take(&n.Findings)
	}
	found.Remove(func(f *finding.Finding) bool { return f.Severity == diag.Note })
	return found.Distinct()
}

// fix takes one step against an error, and reports whether there was one to take.
func (m *migration) fix(f *finding.Finding, changed map[*statement]bool) bool {
	if f.Rule == specfile.Missing || f.Rule == rules.TooLarge {
		return false
	}
	s := m.statementAt(f.At)
	// A value that a command works out stands at that command.
	ofCommand := s != nil && s.carried && slices.ContainsFunc(s.Commands, func(c node.Command) bool { return c.At == f.At })
	if path := m.fieldAt(f); path != nil && !ofCommand {
		m.fixField(path, f)
		return true
	}
	switch s = m.runnerOf(s, f); {
	case s == nil || !s.carried && !changed[s]:
		return false
	case changed[s]:
	case !s.softened && s.Script != nil && !s.Script.Unread:
		s.softened = true
		if !s.explained {
			s.flag("%s", withAdvice(f))
		}
		s.flag("it is sure to fail, so \"|| true\" keeps it from ending the hook")
		s.explained = true
	default:
		s.carried = false
		s.leaveOut("%s", withAdvice(f))
		m.leaveOutUsers(s)
	}
	changed[s] = true
	return true
}

// runnerOf gives the statement that fails, where a finding points into a variable that it uses.
func (m *migration) runnerOf(s *statement, f *finding.Finding) *statement {
	if s == nil || s.Role != purpose.Prepares || len(s.Commands) > 0 {
		return s
	}
	getsText := func(c node.Command) bool {
		return slices.ContainsFunc(c.Args, func(arg shell.Arg) bool { return arg.Find(f.At) >= 0 })
	}
	for _, later := range m.statements[s.Index:] {
		if later.carried && !later.softened && slices.ContainsFunc(later.Commands, getsText) &&
			slices.Contains(later.closure(), s.Statement) {
			return later
		}
	}
	return s
}

func (m *migration) fixField(path value.Path, f *finding.Finding) {
	if path[0] == "maxPods" {
		path = path[:1] // Its options mean nothing apart.
	}
	// A target that has no such field may still take the flag.
	if flag := m.asFlags[path.String()]; flag != nil && f.Rule == specfile.Unsupported {
		m.remove(path)
		appendTo(m.fields, flag, "kubelet", "flags")
		return
	}
	if m.fields.Get(path...).Kind() == value.Null && f.Rule == specfile.Unsupported && !m.sameOS() {
		m.other(m.remove(path).Origin, path.String()).flag("the old node had none, and %s keeps its default", m.to.OS)
		return
	}
	e := m.leaveOutField(path, withAdvice(f))
	// The input was accepted by its own kubelet, so this one has dropped the flag or the gate.
	if (f.Rule == kubelet.UnknownFlag || f.Rule == kubelet.BadGate) && !m.from.Findings.Has(f.Rule) {
		note := fmt.Sprintf("kubelet %s no longer has %s", m.to.Kubernetes, f.Subject.Name)
		*e = Entry{Source: e.Source, Outcome: Obsolete, Notes: []string{note}}
	}
}

// fieldAt finds the setting that a finding is about. Of several from one place it takes the finding's subject.
func (m *migration) fieldAt(f *finding.Finding) value.Path {
	holds := func(v *value.Value) bool {
		return f.At.IsUser() && (v.Key == f.At || v.Origin == f.At || v.Text().Find(f.At) >= 0)
	}
	isSubject := func(p value.Path) bool { return strings.HasSuffix("."+f.Subject.Name, "."+p[len(p)-1]) }
	var best value.Path
	var visit func(v *value.Value, path value.Path)
	visit = func(v *value.Value, path value.Path) {
		for key, field := range v.Fields() {
			visit(field, path.To(key))
		}
		if path.String() == "taints" || path.String() == "kubelet.flags" {
			for i, item := range v.Items() {
				visit(item, path.To(strconv.Itoa(i)))
			}
		}
		isSection := slices.Contains([]string{"", "kubelet", "kubelet.config"}, path.String())
		if isSection || path[0] == "cluster" || !holds(v) && !slices.ContainsFunc(v.Items(), holds) {
			return
		}
		if best == nil || isSubject(path) && !isSubject(best) && v.Kind() != value.Map && !slices.Equal(best[:len(best)-1], path) {
			best = path
		}
	}
	visit(m.fields, nil)
	return best
}
