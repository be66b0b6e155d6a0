package rules

import (
	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/program/shell"
	"github.com/nodeboot/nodeboot/internal/secret"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/userdata"
	"github.com/nodeboot/nodeboot/internal/value"
)

var embeddedSecret = finding.Define("embedded-secret", diag.Warning,
	"User data holds a secret",
	"Anyone who may describe the launch template or the instance can read user data, and so can every process that "+
		"reaches the metadata service, pods included. Fetch the secret at boot instead: in a spec, with a hook's "+
		"`secrets`. nodeboot masks the secret wherever it prints that text.")

// maxSecrets bounds the findings. Those past it are still masked.
const maxSecrets = 100

// secretSearch has each secret masked, and reports the first that is new on each line.
type secretSearch struct {
	found *finding.List
	// seen holds the secrets and the lines that are reported.
	seen map[string]bool
}

// secrets looks through the user data, and through what the node makes of it.
func secrets(n *node.Node, userData *userdata.Input) {
	s := secretSearch{&n.Findings, map[string]bool{}}
	// What a program has parsed comes first, since only there a secret is surely whole.
	for _, doc := range []*value.Value{n.Containerd, n.Settings, n.Kubelet.Config} {
		s.inFields("", doc)
	}
	for _, loss := range n.Losses.Losses {
		if len(loss.Path) > 1 && loss.Path[0] != "labels" && loss.Path[0] != "environment" {
			s.inFields(loss.Path[len(loss.Path)-1], loss.Lost)
		}
	}
	for _, password := range n.Passwords {
		s.report(secret.Field("password", password))
	}
	s.report(userData.Secrets())
	for _, file := range n.Files {
		s.report(secret.In(file.Content))
	}
	// A command may be given a secret in a variable whose name does not say so.
	seen := map[text.Origin]bool{}
	for _, c := range n.Calls {
		if c.At.IsUser() && !seen[c.At] {
			seen[c.At] = true
			s.report(secret.InCommand(append([]text.Text{text.Plain(c.Name)}, shell.Texts(c.Args)...)))
		}
	}
}

// SpecSecrets reports the secrets of a spec that its user data has not shown, as in a field that is refused.
func SpecSecrets(spec *value.Value, found *finding.List) {
	s := secretSearch{found, map[string]bool{}}
	for _, f := range found.All {
		if f.Rule == embeddedSecret {
			s.seen[lineOf(f.At)] = true
		}
	}
	s.inStrings(spec)
}

func (s secretSearch) inStrings(v *value.Value) {
	for _, m := range secret.In(v.Text()) {
		if !s.found.Secrets.Has(m.Text.String()) {
			s.report([]secret.Match{m})
		}
	}
	for _, item := range v.Items() {
		s.inStrings(item)
	}
	for _, field := range v.Fields() {
		s.inStrings(field)
	}
}

func (s secretSearch) inFields(name string, v *value.Value) {
	if v.IsScalar() && v.Origin.IsUser() {
		s.report(secret.Field(name, v.Text()))
	}
	for _, item := range v.Items() {
		s.inFields(name, item)
	}
	for key, field := range v.Fields() {
		// The keys of these are the user's own words, and their values are public.
		if key != "node-labels" && key != "node-taints" {
			s.inFields(key, field)
		}
	}
}

func (s secretSearch) report(matches []secret.Match) {
	for _, m := range matches {
		s.found.Secrets.Add(m.Text.String())
		at := m.Text.Origin()
		if m.What == "" || !at.IsUser() || s.seen[m.Text.String()] || len(s.seen) >= 2*maxSecrets {
			continue
		}
		if s.seen[m.Text.String()] = true; !s.seen[lineOf(at)] {
			s.seen[lineOf(at)] = true
			s.found.Add(embeddedSecret, at, "this looks like %s, and anyone who can read the launch template or the instance's "+
				"metadata can read it", m.What).
				Fixf("rotate it, keep it in SSM Parameter Store or Secrets Manager, and fetch it at boot")
		}
	}
}

func lineOf(at text.Origin) string { return at.String() + " " + at.Place().Inner }
