package kubelet

import (
	"encoding/csv"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
)

// Flag is one flag of a command line, or a word that is not one.
type Flag struct {
	// Name has no leading dashes, and dashes for underscores. It is empty for a stray or unknown word.
	Name string
	// Words are the one or two words of the flag, and Text is its value as written.
	Words []text.Text
	Text  text.Text
	// Field is where the configuration file holds the same setting, or nil.
	Field value.Path
	// Value is in the field's form; for --node-labels it is a map. It is nil if kubelet refuses the flag's syntax,
	// or if no version knows the flag.
	Value *value.Value

	spec     *flagSpec
	hasValue bool
	faults   finding.List
}

// Opaque reports whether the word is unknown, and so might be any flags.
func (f *Flag) Opaque() bool { return f.Name == "" && !f.Words[0].Known() }

func (f *Flag) origin() text.Origin { return f.Words[0].Origin().Or(f.Text.Origin()) }

// ParseFlags reads a command line as pflag does. It knows the flags of every version, and reports nothing.
func ParseFlags(args []text.Text) []*Flag {
	var flags []*Flag
	for f := range splitFlags(args) {
		if f.spec = flagNamed(f.Name); f.spec != nil {
			f.Field = f.spec.field
			f.parseValue()
		}
		flags = append(flags, &f)
	}
	return flags
}

// FindFlag returns the last flag of a name, which is the one that counts, or nil. Its value is only as written.
func FindFlag(args []text.Text, name string) *Flag {
	if !slices.ContainsFunc(args, func(word text.Text) bool {
		written, _, _ := strings.Cut(word.String(), "=")
		return len(written) > len(name) && strings.Contains(strings.ReplaceAll(written, "_", "-"), name) || written == "-h"
	}) {
		return nil
	}
	var last *Flag
	for f := range splitFlags(args) {
		if f.Name == name {
			last = new(f)
		}
	}
	return last
}

// LastFlag returns the value of a flag as written. Of several, the last counts.
func LastFlag(args []text.Text, name string) (val text.Text, found bool) {
	if f := FindFlag(args, name); f != nil {
		return f.Text, true
	}
	return text.Text{}, false
}

func splitFlags(args []text.Text) iter.Seq[Flag] {
	return func(yield func(Flag) bool) {
		for ended := false; len(args) > 0; {
			if !ended && args[0].String() == "--" {
				ended, args = true, args[1:]
				continue
			}
			f := Flag{Words: args[:1:1]}
			if !ended {
				f = splitFlag(args)
			}
			if !ended && !f.hasValue && len(args) > 1 && f.takes(args[1]) {
				f.Words, f.Text, f.hasValue = args[:2:2], args[1], true
			}
			if args = args[len(f.Words):]; !yield(f) {
				return
			}
		}
	}
}

func splitFlag(words []text.Text) Flag {
	f, word := Flag{Words: words[:1:1]}, words[0]
	s := word.String()
	name, val, hasValue := word.Cut("=")
	switch {
	case len(s) < 2 || s[0] != '-':
		return f
	case s[1] == 'v' && name.Len() > 2: // -v4
		f.Name, f.Text, f.hasValue = "v", word.From(2), true
	case !name.Known():
		return f
	case s == "-h":
		f.Name = "help"
	case s[1] == '-' || s[1] == 'v':
		f.Name = strings.ReplaceAll(strings.TrimPrefix(name.String()[1:], "-"), "_", "-")
		f.Text, f.hasValue = val, hasValue
	default: // one dash makes a run of shorthands, which kubelet does not have
		f.Name, f.Text, f.hasValue = name.String(), val, hasValue
	}
	return f
}

func (f *Flag) takes(next text.Text) bool {
	if spec := flagNamed(f.Name); spec != nil {
		return spec.takesWord()
	}
	// What follows an unknown flag is most likely its value, and no second fault.
	return f.Name != "" && !strings.HasPrefix(next.String(), "-")
}

// ConfigPaths returns the values of the last --config and --config-dir, which are the ones that count. An absent
// flag gives an empty Text. The caller reads them for Input; a second --config replaces the first file whole.
func ConfigPaths(args []text.Text) (file, dir text.Text) {
	file, _ = LastFlag(args, "config")
	dir, _ = LastFlag(args, "config-dir")
	return file, dir
}

const durationFix = "write a number with a unit, such as 30s, 5m or 24h; there is no unit for days"

// parseValue fills f.Value, or f.faults where kubelet refuses the text.
func (f *Flag) parseValue() {
	syntax := f.spec.syntax
	switch {
	case !f.hasValue && f.spec.takesWord():
		f.faults.Add(badValue, f.origin(), "--%s has no value", f.Name).So(exits).About(finding.Flag, f.Name).
			Fixf("write --%s=VALUE, or remove it", f.Name)
	case !f.hasValue:
		f.Value = value.NewBool(f.origin(), true)
	case f.Text.Len() == 0 && (syntax == "list" || syntax == "taints" || syntax == "numa"):
		f.Value = value.NewList(f.Text.Origin())
	case syntax == "list":
		f.Value = f.parseList()
	case syntax == "taints":
		f.Value = f.parseTaints()
	case syntax == "numa":
		f.Value = f.parseReservedMemory()
	case isMapSyntax(syntax):
		f.Value = f.parseMap()
	default:
		f.Value = f.parseScalar()
	}
	if len(f.faults.All) > 0 {
		f.Value = nil
	} else {
		f.Value.Key = f.origin()
	}
}

func isMapSyntax(syntax string) bool {
	return text.OneOf(syntax, "map thresholds gates labels pair headers")
}

func (f *Flag) refuse(part text.Text, want, fix string) {
	problem := fmt.Sprintf("--%s takes %s, not %q", f.Name, want, part)
	if strings.HasPrefix(part.String(), "--") && len(f.Words) > 1 {
		problem, fix = fmt.Sprintf("--%s has no value, and takes %s for one", f.Name, part), "give it a value, or remove it"
	}
	refuse(&f.faults, badValue, part.Origin().Or(f.origin()), part.String(), problem, fix).About(finding.Flag, f.Name).Over(part)
}

func (f *Flag) parseScalar() *value.Value {
	s, at := f.Text.String(), f.Text.Origin()
	if !f.Text.Known() {
		if syntax := f.spec.syntax; text.OneOf(syntax, "string ip duration modules") || text.IsHole(s) {
			return value.NewString(f.Text)
		}
		return value.NewUnknown(at, s)
	}
	switch f.spec.syntax {
	case "bool":
		b, err := strconv.ParseBool(s)
		if err != nil {
			f.refuse(f.Text, "a boolean", "write true or false")
		}
		return value.NewBool(at, b)
	case "int32", "int64":
		bits, _ := strconv.Atoi(f.spec.syntax[len("int"):])
		n, err := strconv.ParseInt(s, 0, bits)
		if err != nil {
			f.refuse(f.Text, fmt.Sprintf("an integer of %d bits", bits), "write a whole number, without a unit")
		}
		return value.NewInt(at, n)
	case "level":
		n, err := strconv.ParseUint(s, 10, 31)
		if err != nil {
			f.refuse(f.Text, "a log level", "write a whole number, as in --v=4")
		}
		return value.NewInt(at, int64(n))
	case "duration":
		if _, err := time.ParseDuration(s); err != nil {
			f.refuse(f.Text, "a duration", durationFix)
		}
	case "modules":
		if !isModuleList(s) {
			f.refuse(f.Text, "pattern=level pairs", "write it as in --vmodule=kubelet*=4")
		}
	case "ip":
		if s != "" && !isIP(s) {
			f.refuse(f.Text, "an IP address", "write an address without a port, such as 0.0.0.0")
		}
	}
	return value.NewString(f.Text)
}

func isModuleList(s string) bool {
	for pair := range strings.SplitSeq(s, ",") {
		pattern, level, _ := strings.Cut(pair, "=")
		if _, err := strconv.ParseUint(level, 10, 31); pair != "" && (pattern == "" || err != nil) {
			return false
		}
	}
	return true
}

// parseList reads pflag's string slice, which is one line of CSV.
func (f *Flag) parseList() *value.Value {
	if !strings.Contains(f.Text.String(), `"`) {
		return value.Of(f.Text.Origin(), f.Text.Split(","))
	}
	items, err := csv.NewReader(strings.NewReader(f.Text.String())).Read()
	if err != nil {
		f.refuse(f.Text, "a comma-separated list", "remove the quotes inside the value")
		return value.NewUnknown(f.Text.Origin(), f.Text.String())
	}
	return value.Of(f.Text.Origin(), items)
}

// parseMap reads the map flags of k8s.io/component-base, which differ in small ways.
func (f *Flag) parseMap() *value.Value {
	syntax, separator := f.spec.syntax, f.spec.separator()
	pairs := f.Text.Split(",")
	if syntax == "pair" {
		pairs = []text.Text{f.Text}
	}
	m := value.NewMap(f.Text.Origin())
	for _, pair := range pairs {
		if pair.Len() == 0 && syntax != "pair" {
			continue
		}
		key, val, ok := pair.Cut(separator)
		key, val = key.TrimSpace(), val.TrimSpace()
		entry := value.NewString(val)
		switch {
		case !ok && !pair.Known():
			entry = value.NewUnknown(pair.Origin(), pair.String())
		case !ok && syntax != "labels":
			want := "key" + separator + "value"
			f.refuse(pair, want+" pairs", "write "+want+", with commas and no spaces between pairs")
			return m
		case syntax == "gates" && val.Known():
			on, err := strconv.ParseBool(val.String())
			if err != nil {
				f.refuse(val, "true or false for "+key.String(), "write "+key.String()+"=true or =false, with commas between gates")
			}
			entry = value.NewBool(val.Origin(), on)
		case syntax == "headers":
			entry = value.NewList(val.Origin(), append(m.Get(key.String()).Items(), entry)...)
		}
		entry.Key = key.Origin()
		m.Put(key.String(), entry)
	}
	return m
}

func (s *flagSpec) separator() string {
	switch s.syntax {
	case "thresholds":
		return "<"
	case "headers":
		return ":"
	}
	return "="
}

func (f *Flag) parseTaints() *value.Value {
	list := value.NewList(f.Text.Origin())
	for _, item := range f.Text.Split(",") {
		// As in kubectl, a final dash asks to remove a taint. kubelet skips those.
		if !strings.HasSuffix(item.String(), "-") {
			list.Append(SplitTaint(item).field())
		}
	}
	checkTaints(list, &f.faults)
	return list
}

// parseReservedMemory reads 0:memory=1Gi,hugepages-1Gi=2Gi;1:memory=2Gi.
func (f *Flag) parseReservedMemory() *value.Value {
	if !f.Text.Known() {
		return value.NewUnknown(f.Text.Origin(), f.Text.String())
	}
	list := value.NewList(f.Text.Origin())
	for _, part := range f.Text.Split(";") {
		node, pairs, ok := part.Cut(":")
		id, err := strconv.Atoi(node.String())
		limits := value.NewMap(pairs.Origin())
		for _, pair := range pairs.Split(",") {
			name, amount, _ := pair.Cut("=")
			_, isQuantity := parseQuantity(amount.String())
			ok = ok && isQuantity
			limits.Put(name.String(), value.NewString(amount))
		}
		if !ok || err != nil {
			f.refuse(part, "NODE:type=quantity", "write it as in 0:memory=1Gi, with ';' between NUMA nodes")
			break
		}
		list.Append(value.Of(part.Origin(), map[string]any{"numaNode": id, "limits": limits}))
	}
	return list
}
