package linux

import (
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/program/shell"
	"github.com/nodeboot/nodeboot/internal/text"
)

// podRule is a firewall rule that drops what the node forwards to the instance metadata.
type podRule struct {
	table, chain string
	at           text.Origin
	// certain is false where the rule may never be added, or may be gone again. saved is set once iptables-save has seen it.
	certain, saved bool
}

// BlocksPodMetadata says whether the commands of a boot leave a firewall rule that keeps pods from the instance metadata,
// and which command decides that. The place is zero where none does.
func BlocksPodMetadata(calls []node.Command) (blocks shell.Answer, at text.Origin) {
	var rules []podRule
	for _, c := range calls {
		if rule, adds := podRuleOf(c); adds {
			rules = append(rules, rule)
			continue
		}
		kept := rules[:0]
		for _, rule := range rules {
			rule.saved = rule.saved || c.Name == "iptables-save"
			switch removes := rule.removedBy(c); {
			case removes == shell.Yes && c.Certain:
				at = c.At
				continue
			case removes != shell.No:
				rule.certain, rule.at = false, c.At
			}
			kept = append(kept, rule)
		}
		rules = kept
	}
	if i := slices.IndexFunc(rules, func(rule podRule) bool { return rule.certain }); i >= 0 {
		return shell.Yes, rules[i].at
	}
	if len(rules) > 0 {
		return shell.Maybe, rules[0].at
	}
	return shell.No, at
}

func isIptables(c node.Command) bool {
	return text.OneOf(c.Name, "iptables iptables-nft iptables-legacy")
}

// firstOf gives the first of a command's arguments that is one of the words, or "".
func firstOf(c node.Command, words string) string {
	for _, arg := range c.Args {
		if text.OneOf(arg.String(), words) {
			return arg.String()
		}
	}
	return ""
}

const metadataAddresses = MetadataIP + " " + MetadataIP + "/32"

func iptablesOptions(c node.Command) (o shell.Options, table string) {
	o = shell.ParseOptions(c.Args, "t", "table")
	return o, o.ValueOr("filter", "t", "table")
}

func podRuleOf(c node.Command) (rule podRule, adds bool) {
	if !isIptables(c) {
		return rule, false
	}
	has := func(words string) bool { return firstOf(c, words) != "" }
	_, table := iptablesOptions(c)
	rule = podRule{table: table, chain: firstOf(c, "FORWARD PREROUTING"), at: c.At, certain: c.Certain}
	drops := rule.chain != "" && has("DROP REJECT") && has(metadataAddresses) && !has("! -s --source")
	return rule, drops && has("-A -I --append --insert")
}

func (r podRule) removedBy(c node.Command) shell.Answer {
	has := func(words string) bool { return firstOf(c, words) != "" }
	may := false
	switch {
	case isIptables(c):
		return r.removedByIptables(c)
	case strings.HasPrefix(c.Name, "iptables") && strings.HasSuffix(c.Name, "-restore"):
		may = !r.saved && !has("-n --noflush -t --test")
	case c.Name == "nft":
		may = has("-f --file") || shell.Mentions(c.Line().String(), "flush", "delete", "destroy")
	case c.Name == "systemctl" || c.Name == "service":
		// These services empty the tables when they stop, and load their own rules when they start.
		loads := has("start restart reload --now")
		may = has("iptables iptables.service") && (has("stop") || has("disable mask") && has("--now") || loads && !r.saved) ||
			has("nftables nftables.service firewalld firewalld.service") && (has("stop") || loads)
	}
	if may {
		return shell.Maybe
	}
	return shell.No
}

func (r podRule) removedByIptables(c node.Command) shell.Answer {
	o, table := iptablesOptions(c)
	flushes, deletes := o.Has("F", "flush"), o.Has("D", "delete", "R", "replace")
	// A number is that of a rule, or the seconds of --wait.
	words := slices.DeleteFunc(o.Words(), func(word string) bool { return strings.Trim(word, "0123456789") == "" })
	inChain := slices.Contains(words, r.chain)
	switch {
	case !flushes && !deletes, table != r.table && !text.HasHole(table):
	case slices.ContainsFunc(c.Strings(), text.HasHole):
		return shell.Maybe
	case flushes && (inChain || len(words) == 0):
		return shell.Yes
	case deletes && inChain && (len(words) == 1 || o.Has("R", "replace") || firstOf(c, metadataAddresses) != ""):
		return shell.Maybe
	}
	return shell.No
}
