package shell

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/itchyny/gojq"

	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
)

// The images have jq 1.5 to 1.7, and only what those agree on is followed. gojq parses a filter, but does not run it: it
// sorts keys, and takes a hole for the string that spells it.

const jqUsage = `r,raw-output j,join-output c,compact-output s,slurp n,null-input e,exit-status S,sort-keys
	M,monochrome-output tab indent= f,from-file`

const maxJQProgram = 16 << 10

// jqOnly are functions of jq that gojq lacks, or has only in its command.
var jqOnly = strings.Fields(`keys_unsorted input debug stderr leaf_paths ascii $__ $ARGS recurse_down getpath modulemeta get_
	have_ scalars_or_empty lgamma_r format pow10 strflocaltime @ break`)

// versioned is syntax that only some versions have, and that the parser does not tell from the rest.
var versioned = lazyregexp.New(`[\w\])"?]\.\[|\?//|,\s*\}|\\u[dD]|#.*\\\n|\r|\$__`)

// filter is one run of jq.
type filter struct {
	s       *Shell
	program text.Text
	scope   *jqScope
	sources []*value.Value // documents from which the result may have kept values
	holes   bool           // something that goes in is unknown
}

// jqScope is a variable, and those outside it.
type jqScope struct {
	name  string
	value *value.Value
	outer *jqScope
}

func (f *filter) bind(name string, v *value.Value) {
	f.scope, f.holes = &jqScope{"$" + name, v, f.scope}, f.holes || !v.Known()
}

// compileError is a filter that jq refuses.
type compileError struct{ error }

func (f *filter) compile() (*gojq.Query, error) {
	source := quoteHoles(f.program).String()
	if len(source) > maxJQProgram || !f.s.m.spend(itemCost*(128+4*len(source))) || !utf8.ValidString(source) ||
		versioned().MatchString(source) || opaque(f.program) || strings.TrimSpace(source) == "" {
		return nil, errUnfollowed
	}
	query, err := gojq.Parse(source)
	if err != nil {
		return nil, compileError{errors.New("its filter does not parse: " + err.Error())}
	}
	var names []string
	for scope := f.scope; scope != nil; scope = scope.outer {
		if slices.Contains(names, scope.name) { // Versions differ on which counts.
			return nil, errUnfollowed
		}
		names = append(names, scope.name)
	}
	_, err = gojq.Compile(query, gojq.WithVariables(names))
	switch {
	case err == nil && isPortable(query):
		return query, nil
	case err == nil || len(query.Imports) > 0 || len(query.FuncDefs) > 0 || !strings.Contains(err.Error(), "not defined") ||
		slices.ContainsFunc(jqOnly, func(name string) bool { return strings.Contains(err.Error(), name) }):
		return nil, errUnfollowed
	}
	return nil, compileError{errors.New("its filter does not compile: " + err.Error())}
}

func (f *filter) run(query *gojq.Query, inputs []*value.Value) (results []*value.Value, err error) {
	for _, input := range inputs {
		outputs, err := f.eval(query, input, f.scope)
		// After a failure jq goes on with the next input, and has printed what came before.
		if err != nil && (len(inputs) > 1 || len(outputs) > 0) || input.Opaque() {
			return nil, errUnfollowed
		} else if err != nil {
			return nil, err
		}
		for _, output := range outputs {
			results = append(results, f.trace(output, f.sources, f.program.Origin()))
		}
	}
	return results, nil
}

// trace gives a result origins. What a source has at the same path keeps its own, and the rest is the filter's.
func (f *filter) trace(result *value.Value, sources []*value.Value, at text.Origin) *value.Value {
	below := func(key string) (found []*value.Value) {
		for _, source := range sources {
			if v := source.Get(key); v != nil {
				found = append(found, v)
			}
		}
		return found
	}
	if !f.s.m.spend(itemCost + len(sources)*itemCost + len(result.Str())) {
		return value.NewNull(at)
	}
	switch result.Kind() {
	case value.List:
		list := value.NewList(at)
		for i, item := range result.Items() {
			list.Append(f.trace(item, below(strconv.Itoa(i)), at))
		}
		if i := slices.IndexFunc(sources, func(v *value.Value) bool { return value.Equal(v, list) }); i >= 0 {
			list.Origin = sources[i].Origin
		}
		return list
	case value.Map:
		fields := value.NewMap(at)
		if len(sources) > 0 {
			fields.Origin = sources[0].Origin
		}
		for key, field := range result.Fields() {
			fields.Put(key, f.traceField(key, field, below(key), at))
		}
		return fields
	default:
		for _, source := range slices.Backward(sources) {
			if value.Equal(source, result) && source.Str() == result.Str() {
				return source.Clone()
			}
		}
		return scalarAt(result, at)
	}
}

func (f *filter) traceField(key string, result *value.Value, old []*value.Value, at text.Origin) *value.Value {
	if i := f.mention(key); i >= 0 {
		at = f.program.OriginAt(i)
	}
	field := f.trace(result, old, at)
	field.Key = at
	if i := slices.IndexFunc(old, func(v *value.Value) bool { return v.Origin == field.Origin }); i >= 0 {
		field.Key = old[i].Key
	}
	return field
}

// scalarAt copies a scalar, as if it were written at an origin.
func scalarAt(v *value.Value, at text.Origin) *value.Value {
	switch v.Kind() {
	case value.String:
		return value.NewString(text.At(at, v.Str()))
	case value.Bool:
		return value.NewBool(at, v.IsTrue())
	case value.Int, value.Float:
		if stream, err := value.ParseJSON(text.At(at, v.Str())); err == nil {
			return stream.First()
		}
		return v.Clone()
	default:
		return value.NewNull(at)
	}
}

// mention finds a key in the program, as a whole word.
func (f *filter) mention(key string) int {
	str := f.program.String()
	f.s.m.spend(len(str) / 8)
	for at := 0; key != ""; {
		i := strings.Index(str[at:], key)
		if i < 0 {
			break
		}
		i += at
		at = i + len(key)
		if !strings.ContainsAny(str[max(0, i-1):i]+str[at:min(len(str), at+1)], nameBytes) {
			return i
		}
	}
	return -1
}

// bindings takes the options that have two values out of jq's arguments.
func (f *filter) bindings(c *Call) (rest []Arg, err error) {
	for i := 0; i < len(c.Args); i++ {
		option := c.Args[i].String()
		if i+2 >= len(c.Args) || !text.OneOf(option, "--arg --argjson --slurpfile --argfile") {
			rest = append(rest, c.Args[i])
			continue
		}
		failure := f.binding(c, option, c.Args[i+1].String(), c.Args[i+2])
		err = cmp.Or(err, failure)
		i += 2
	}
	return rest, err
}

func (f *filter) binding(c *Call, option, name string, arg Arg) error {
	content, status := arg.Text, Success
	if strings.HasSuffix(option, "file") {
		content, status = f.s.input(c, []Arg{arg})
	}
	switch {
	case status.Failed() || !utf8.ValidString(content.String()) || name == "ENV" ||
		strings.HasSuffix(option, "file") && opaque(content):
		return errUnfollowed
	case option == "--arg":
		f.bind(name, value.NewString(content))
		return nil
	}
	docs, err := f.s.m.parseJSON(content)
	if option == "--argjson" && len(docs) != 1 && content.Known() && !errors.Is(err, errUnfollowed) {
		err = errors.New("the value of --argjson " + name + " is not JSON")
	}
	if option == "--slurpfile" || len(docs) != 1 {
		f.bind(name, value.NewList(c.At, docs...))
	} else {
		f.bind(name, docs[0])
	}
	f.sources = append(f.sources, docs...)
	return err
}

func (s *Shell) jq(c *Call) Status {
	f := &filter{s: s, program: text.At(c.At, ".")}
	args, err := f.bindings(c)
	o, exact := exactOptions(args, jqUsage)
	indent, numeric := natural(o.ValueOr("2", "indent"))
	const widestIndent = 7
	layouts := slices.DeleteFunc([]string{"c", "tab", "indent"}, func(name string) bool { return !o.Has(name) })
	attachesIndent := slices.ContainsFunc(args, func(arg Arg) bool { return strings.HasPrefix(arg.String(), "--indent=") })
	plainLayout := numeric && indent > 0 && indent <= widestIndent && len(layouts) <= 1
	if !exact || !plainLayout || attachesIndent || len(o.Operands) == 0 {
		return s.unmodelled(c)
	}
	f.program = o.Operands[0].Text
	if o.Has("f") {
		f.program, _ = s.input(c, o.Operands[:1])
	}
	files := o.Operands[1:]
	var query *gojq.Query
	if err == nil {
		query, err = f.compile()
	}
	var input text.Text
	inputs, status := []*value.Value{value.NewNull(c.At)}, Success
	if !o.Has("n") {
		if input, status = s.input(c, files); status.Failed() && len(files) == 1 {
			s.inexact = true
			return misuse
		}
		var failure error
		inputs, failure = s.m.parseJSON(input)
		err, f.sources = cmp.Or(err, failure), slices.Concat(inputs, f.sources)
		if status.Failed() || slices.ContainsFunc(inputs, (*value.Value).Opaque) {
			err = errUnfollowed
		}
		if o.Has("s") {
			inputs = []*value.Value{value.NewList(c.At, inputs...)}
		}
	}
	f.holes = f.holes || !f.program.Known() || !input.Known()
	var results []*value.Value
	if err == nil {
		results, err = f.run(query, inputs)
	}
	printed, sure := s.printJSON(results, o, indent)
	if err != nil || !sure {
		return f.failed(c, o, input, cmp.Or(err, errUnfollowed))
	}
	if len(files) == 1 && !s.fds[1].captured && assignsInJQ().MatchString(f.program.String()) {
		s.noteUnsaved(c, files)
	}
	c.Print(printed)
	switch {
	case !o.Has("e"):
		return status
	case len(results) == 0 || len(inputs) > 1:
		return Unknown
	}
	return truth(results[len(results)-1]).status()
}

func (f *filter) failed(c *Call, o Options, input text.Text, err error) Status {
	const filterFailed = 5
	_, refused := errors.AsType[compileError](err)
	if f.s.m.spent == "" && !errors.Is(err, errUnfollowed) && (!f.holes || refused && f.program.Known()) {
		f.s.inexact = true // The number depends on the version.
		return f.s.toolFailed(c, err.Error(), filterFailed)
	}
	if f.s.unknownOf(c, input); o.Has("e") || !f.holes {
		return Unknown
	}
	return Assumed
}

// printJSON also reports whether every version of jq prints the same.
func (s *Shell) printJSON(results []*value.Value, o Options, indent int) (text.Text, bool) {
	w := jsonWriter{output: output{m: s.m}, indent: strings.Repeat(" ", indent), sorted: o.Has("S")}
	if o.Has("tab") {
		w.indent = "\t"
	} else if o.Has("c") {
		w.indent = ""
	}
	for _, result := range results {
		if result.Kind() == value.String && o.Has("r", "j") {
			w.add(result.Text())
		} else {
			w.value(result, 0)
		}
		if !o.Has("j") {
			w.addString("\n")
		}
	}
	return w.text(), !w.unsure
}
