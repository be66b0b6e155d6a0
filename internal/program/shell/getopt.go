package shell

import (
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/text"
)

// Options are a command's arguments as getopt_long reads them.
type Options struct {
	Given    []Option
	Operands []Arg
}

// Option is one option. Its name has no dashes.
type Option struct {
	Name  string
	Value text.Text
}

// ParseOptions takes the letters, and the space-separated long names, of the options that have a value. Options may
// follow operands.
func ParseOptions(args []Arg, short, long string) Options {
	return parseOptions(args, short, long, true)
}

// Options is ParseOptions for the call's arguments.
func (c *Call) Options(short, long string) Options { return parseOptions(c.Args, short, long, true) }

// leadingOptions is Options for a command whose options end at its first operand.
func (c *Call) leadingOptions(short, long string) Options {
	return parseOptions(c.Args, short, long, false)
}

// PlainArgs makes arguments of words that have no origin.
func PlainArgs(words []string) []Arg {
	return pluck(words, func(word string) Arg { return Arg{Text: text.Plain(word)} })
}

func parseOptions(args []Arg, short, long string, permute bool) Options {
	var o Options
	for i := 0; i < len(args); i++ {
		arg, word := args[i], args[i].String()
		following := func() text.Text {
			i++
			if i < len(args) {
				return args[i].Text
			}
			return text.Text{}
		}
		switch {
		case word == "--":
			o.Operands = append(o.Operands, args[i+1:]...)
			return o
		case strings.HasPrefix(word, "--"):
			name, value, attached := arg.From(2).Cut("=")
			if !attached && text.OneOf(name.String(), long) {
				value = following()
			}
			o.Given = append(o.Given, Option{name.String(), value})
		case len(word) > 1 && word[0] == '-':
			const mostLetters = 32
			for k := 1; k < min(len(word), mostLetters); k++ {
				given := Option{Name: word[k : k+1]}
				if strings.Contains(short, given.Name) {
					given.Value = arg.From(k + 1)
					if given.Value.Len() == 0 {
						given.Value = following()
					}
					k = len(word)
				}
				o.Given = append(o.Given, given)
			}
		case permute:
			o.Operands = append(o.Operands, arg)
		default:
			o.Operands = args[i:]
			return o
		}
	}
	return o
}

// Value returns that of the last option with one of the names.
func (o Options) Value(names ...string) (text.Text, bool) {
	for _, given := range slices.Backward(o.Given) {
		if slices.Contains(names, given.Name) {
			return given.Value, true
		}
	}
	return text.Text{}, false
}

// ValueOr is Value without origins, and with a default.
func (o Options) ValueOr(fallback string, names ...string) string {
	if value, ok := o.Value(names...); ok {
		return value.String()
	}
	return fallback
}

// Values returns that of each option with one of the names.
func (o Options) Values(names ...string) []string {
	given := slices.DeleteFunc(slices.Clone(o.Given), func(given Option) bool { return !slices.Contains(names, given.Name) })
	return pluck(given, func(given Option) string { return given.Value.String() })
}

// Words returns the operands without their origins.
//
//go:noinline
func (o Options) Words() []string { return pluck(o.Operands, Arg.String) }

// Has reports whether an option with one of the names is given.
//
//go:noinline
func (o Options) Has(names ...string) bool {
	_, ok := o.Value(names...)
	return ok
}

// Only reports whether every option is among the space-separated names.
func (o Options) Only(names string) bool {
	return !slices.ContainsFunc(o.Given, func(given Option) bool { return !text.OneOf(given.Name, names) })
}

// optionRule is one option of a usage.
type optionRule struct {
	name           string
	valued, joined bool
}

func findOption(usage, name string) (optionRule, bool) {
	for option := range strings.FieldsSeq(usage) {
		if names := strings.Split(strings.TrimRight(option, "=?"), ","); slices.Contains(names, name) {
			return optionRule{names[0], strings.HasSuffix(option, "="), strings.HasSuffix(option, "?")}, true
		}
	}
	return optionRule{name: name}, false
}

// exactOptions reads arguments as getopt_long does, and reports whether each option is in the usage. That lists the
// options with their other names, as in "n,quiet e,expression= i,in-place?", and each is given by its first name. One
// with = takes a value, and one with ? may have a value attached. After a leading "+ " options end at the first operand.
func exactOptions(args []Arg, usage string) (o Options, exact bool) {
	p := optionParser{args: args, usage: usage, exact: true}
	for len(p.args) > 0 {
		arg := p.args[0]
		p.args = p.args[1:]
		switch word := arg.String(); {
		case word == "--":
			p.Operands, p.args = append(p.Operands, p.args...), nil
		case strings.HasPrefix(word, "--"):
			name, value, attached := arg.From(2).Cut("=")
			rule := p.add(name.String(), value, attached)
			p.exact = p.exact && name.Len() > 1 && (!attached || rule.valued || rule.joined)
		case len(word) > 1 && word[0] == '-':
			for k := 1; k < len(word) && p.exact; k++ {
				if rule := p.add(word[k:k+1], arg.From(k+1), k+1 < len(word)); rule.valued || rule.joined {
					break
				}
			}
		case strings.HasPrefix(usage, "+ "):
			p.Operands, p.args = append([]Arg{arg}, p.args...), nil
		default:
			p.Operands = append(p.Operands, arg)
		}
	}
	return p.Options, p.exact
}

type optionParser struct {
	Options
	args  []Arg
	usage string
	exact bool
}

func (p *optionParser) add(name string, value text.Text, attached bool) optionRule {
	const mostOptions = 256
	rule, listed := findOption(p.usage, name)
	switch {
	case !rule.valued && !rule.joined:
		value = text.Text{}
	case rule.joined || attached:
	case len(p.args) == 0:
		listed = false
	default:
		value, p.args = p.args[0].Text, p.args[1:]
	}
	p.exact = p.exact && listed && name != "+" && len(p.Given) < mostOptions
	p.Given = append(p.Given, Option{rule.name, value})
	return rule
}

// mayBeOptions reports whether the first operand is unquoted unknown text before others, as in sed $FLAGS s/a/b/ file.
func mayBeOptions(operands []Arg) bool {
	const others = 2
	return len(operands) > others && operands[0].many() && text.IsHole(operands[0].String())
}
