package nodeboot

import (
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/compare"
	"github.com/nodeboot/nodeboot/internal/load"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/rules"
	"github.com/nodeboot/nodeboot/internal/secret"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
	"github.com/nodeboot/nodeboot/target"
)

// Difference is how two nodes differ.
type Difference struct {
	From target.Target `json:"from"`
	To   target.Target `json:"to"`
	// Same is set where nothing that is known differs, and SameBytes where the user data is the same too.
	Same      bool `json:"same"`
	SameBytes bool `json:"sameBytes"`
	// User holds the changes that the two authors made.
	User []Change `json:"user"`
	// Platform holds those that come with the OS, the launcher, the Kubernetes version or the instance type.
	Platform []Change `json:"platform"`
	// Unknown holds what cannot be compared, because a side is not known before boot.
	Unknown []Change `json:"unknown"`
}

// changes copies all three lists into one, which is never nil. The copies share their sides with the originals.
func (d *Difference) changes() []Change {
	return append([]Change{}, slices.Concat(d.User, d.Platform, d.Unknown)...)
}

// Change is one setting, file or statement that differs.
type Change struct {
	// Path is a JSON Pointer, as in an Explanation. Name is for people.
	Path string `json:"path"`
	Name string `json:"name"`
	// A side that lacks the setting is nil.
	From *Side `json:"from"`
	To   *Side `json:"to"`
	// Secret is set where what is masked differs: between the two sides, or from a removed command that looks the same.
	Secret bool `json:"secret,omitempty"`
	// Why gives, where the verdict changes, the reasons why a node stays out or is in doubt, one to a line.
	Why string `json:"why,omitempty"`
}

// Side is one node's value in a Change.
type Side struct {
	// Value is a string as it is, and anything else as JSON.
	Value  string `json:"value"`
	Origin Origin `json:"origin,omitzero"`
}

// Diff compares what two nodes become, whatever the format or OS of each input.
func Diff(from, to Input) (*Difference, error) {
	a, b, err := load.BootPair(from.internal(), to.internal())
	if err != nil {
		return nil, public(err)
	}
	d := difference(a, b.Node, compare.Nodes(a.Node, b.Node))
	d.SameBytes = a.UserData.String() == b.UserData.String()
	return d, nil
}

func difference(a *load.Booted, b *node.Node, changes []compare.Change) *Difference {
	side := func(c compare.Change, v *value.Value) *Side {
		switch at := rules.Written(v); {
		case v == nil:
			return nil
		case c.Quotes() && a.IsOutside(at):
			return &Side{withheld, originOf(at)}
		case v.Kind() == value.String:
			return &Side{v.Str(), originOf(at)}
		default:
			return &Side{v.String(), originOf(at)}
		}
	}
	spell := func(c compare.Change) Change {
		why := strings.Join(c.Why, "\n")
		return Change{Path: c.Path.Pointer(), Name: c.Name(), From: side(c, c.From), To: side(c, c.To), Why: why}
	}
	masked := each(changes, spell)
	secret.Hide(&masked, a.Findings.Secrets, b.Findings.Secrets)
	markSecrets(masked, each(changes, spell))

	d := &Difference{From: a.Target, To: b.Target, User: []Change{}, Platform: []Change{}, Unknown: []Change{}}
	lists := map[compare.Cause]*[]Change{compare.User: &d.User, compare.Platform: &d.Platform, compare.Unknown: &d.Unknown}
	for i, c := range changes {
		*lists[c.Cause] = append(*lists[c.Cause], masked[i])
	}
	d.Same = len(d.User)+len(d.Platform) == 0
	return d
}

// markSecrets marks the changes that masking would hide. Plain holds the same changes as they were before it.
func markSecrets(masked, plain []Change) {
	split := func(masked, plain *Side) (shown, hidden string) {
		return secret.Split(masked.Value, text.Show(plain.Value))
	}
	removed := map[[2]string]string{}
	for i, c := range masked {
		if c.To == nil {
			shown, hidden := split(c.From, plain[i].From)
			removed[[2]string{c.Name, shown}] = hidden
		}
	}
	for i, c := range masked {
		if c.To == nil {
			continue
		}
		shown, hidden := split(c.To, plain[i].To)
		before := removed[[2]string{c.Name, shown}]
		if c.From != nil {
			_, before = split(c.From, plain[i].From)
		}
		masked[i].Secret = before != "" && hidden != "" && before != hidden
	}
}
