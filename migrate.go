package nodeboot

import (
	"cmp"
	"fmt"

	"github.com/nodeboot/nodeboot/internal/load"
	"github.com/nodeboot/nodeboot/internal/migrate"
	"github.com/nodeboot/nodeboot/internal/secret"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/target"
)

// MigrateOptions describe the result of a migration. The Input's Target describes what it starts from.
type MigrateOptions struct {
	// To is AL2023 or Bottlerocket.
	To target.OS
	// Kubernetes is that of the input unless it is set.
	Kubernetes target.Version
	// Name is what the Difference calls the new spec.
	Name string
}

// Migration is a spec made from user data.
type Migration struct {
	// Spec is one self-contained YAML file.
	Spec []byte `json:"-"`
	// Statements accounts for every statement of the input, and for each setting that did not become a field.
	Statements []Statement `json:"statements"`
	// Complete is false where something that still matters had to be left out, or the spec does not render as it is.
	Complete bool `json:"complete"`
	// Advice concerns the spec as a whole.
	Advice []string `json:"advice"`
	// Difference compares the input with the spec. It leaves out the commands and the text of the files that they
	// write, which Statements accounts for.
	Difference *Difference `json:"difference"`
}

// Statement is what became of one statement or setting.
type Statement struct {
	Origin  Origin  `json:"origin"`
	Source  string  `json:"source"`
	Outcome Outcome `json:"outcome"`
	// LeftOut is set where it needs a person and the spec does not hold it.
	LeftOut bool     `json:"leftOut,omitempty"`
	Notes   []string `json:"notes,omitempty"`
}

// Outcome is what became of a statement.
type Outcome string

// The outcomes.
const (
	Translated  = Outcome(migrate.Translated)
	CarriedOver = Outcome(migrate.Carried)
	Obsolete    = Outcome(migrate.Obsolete)
	NeedsPerson = Outcome(migrate.NeedsPerson)
)

// Migrate turns the user data of one node group into a spec. It returns a *RefusedError only if the input's
// faults leave nothing to migrate.
func Migrate(in Input, options MigrateOptions) (*Migration, error) {
	if options.To != target.AL2023 && options.To != target.Bottlerocket {
		return nil, fmt.Errorf("cannot migrate to %q: choose %s or %s", options.To, target.AL2023, target.Bottlerocket)
	}
	b, deployment, err := in.internal().BootToMigrate()
	if err != nil {
		return nil, public(err)
	}
	result := migrate.Node(b.Node, deployment, options.To, options.Kubernetes)
	written, changes := result.Compare(b.Node, cmp.Or(options.Name, "spec"))
	m := migration(b, result.Entries, result.Advice, difference(b, written, changes))
	m.Spec = []byte(result.Spec)
	return m, nil
}

// migration gives the account of a group, with its secrets masked.
func migration(b *load.Booted, entries []*migrate.Entry, advice []string, d *Difference) *Migration {
	m := &Migration{Complete: true, Statements: []Statement{}, Advice: each(advice, text.Reveal), Difference: d}
	for _, e := range entries {
		statement := Statement{
			Origin: originOf(e.Source.Origin()), Source: text.Reveal(e.Shown()), Outcome: Outcome(e.Outcome), LeftOut: e.LeftOut,
		}
		for _, note := range e.Notes {
			statement.Notes = append(statement.Notes, text.Reveal(note))
		}
		if b.IsOutside(e.Source.Origin()) {
			statement.Source, statement.Notes = withheld, nil
		}
		m.Statements, m.Complete = append(m.Statements, statement), m.Complete && !e.LeftOut
	}
	m.Difference.Same = m.Difference.Same && m.Complete
	reveal(m.Difference)
	secret.Hide(m, b.Findings.Secrets)
	return m
}

// reveal spells for people the unknown text that a template has encoded, or put in another letter case.
func reveal(d *Difference) {
	for _, changes := range [][]Change{d.User, d.Platform, d.Unknown} {
		for i := range changes {
			c := &changes[i]
			c.Path, c.Name = text.Reveal(c.Path), text.Reveal(c.Name)
			for _, side := range []*Side{c.From, c.To} {
				if side != nil {
					side.Value = text.Reveal(side.Value)
				}
			}
		}
	}
}
