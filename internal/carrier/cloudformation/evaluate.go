package cloudformation

import (
	"strings"

	"github.com/nodeboot/nodeboot/internal/carrier"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
)

const (
	// maxWork bounds the bytes that the functions of one template may yield. A template has at most 1 MB.
	maxWork = 64 << 20
	// perValue is what a value counts for, beside its text.
	perValue = 256
	// maxUndeclared bounds the findings for one template's unknown variables.
	maxUndeclared = 1000
)

// encoded tags a string that stands for its own base64. The text is kept plain, since it may have holes.
const encoded = "Fn::Base64"

// evaluator works out a template's functions as a deployment with the default parameters would.
type evaluator struct {
	*template
	found *finding.List
	// assumed gives comparisons, by their text, a result whatever the defaults say.
	assumed map[string]bool
	// open lists those that nothing settled, in the order met, and within names the condition of each.
	open, within []string
	// chosen takes the place of one default, and choices are those that the conditions have offered.
	chosen  choice
	choices []choice
	// defaults are the parameters whose defaults have been taken, and inUserData those taken for user data.
	defaults, inUserData []string
	// elsewhere stands for an Auto Scaling group whose launch template is not in the file.
	elsewhere *carrier.Group
}

func (t *template) evaluator() *evaluator {
	return &evaluator{template: t, found: &finding.List{}, assumed: map[string]bool{}}
}

// function gives the name and the argument of an intrinsic function, in either of its forms.
func function(v *value.Value) (name string, argument *value.Value) {
	switch {
	case v == nil:
		return "", nil
	case strings.HasPrefix(v.Tag, "!") && !strings.HasPrefix(v.Tag, "!!"):
		untagged := *v
		untagged.Tag = ""
		return v.Tag[1:], &untagged
	case len(v.Keys()) == 1:
		key := v.Keys()[0]
		if name, ok := strings.CutPrefix(key, "Fn::"); ok || key == "Ref" || key == "Condition" {
			return name, v.Get(key)
		}
	}
	return "", nil
}

// get evaluates what a path leads to. Any step of it may be a function.
func (e *evaluator) get(v *value.Value, path ...string) *value.Value {
	for _, key := range path {
		for name, argument := function(v); name == "If"; name, argument = function(v) {
			v = e.branch(argument)
		}
		if name, _ := function(v); name != "" || v.Get("Fn::Transform") != nil && v.Get(key) == nil {
			v = e.eval(v)
			if v.Opaque() || v.Get("Fn::Transform") != nil {
				return value.NewUnknown(v.Origin, key)
			}
		}
		v = v.Get(key)
	}
	return e.eval(v)
}

func (e *evaluator) branch(argument *value.Value) *value.Value {
	if name := argument.Get("0").Str(); e.test(e.doc.Get("Conditions", name), name, 0) {
		return argument.Get("1")
	}
	return argument.Get("2")
}

// eval gives v without functions. AWS::NoValue gives nil.
func (e *evaluator) eval(v *value.Value) *value.Value {
	if v == nil {
		return nil
	}
	if !e.spend(perValue) {
		return value.NewUnknown(v.Origin, "a value")
	}
	var out *value.Value
	switch name, argument := function(v); {
	case name != "":
		out = e.call(name, argument, v.Origin)
	case v.Kind() == value.List:
		out = value.NewList(v.Origin)
		for _, item := range v.Items() {
			if item = e.eval(item); item != nil {
				out.Append(item)
			}
		}
	case v.Kind() == value.Map:
		out = value.NewMap(v.Origin)
		for key, field := range v.Fields() {
			out.Put(key, e.eval(field))
		}
	case strings.Contains(v.Str(), dynamicReference):
		out = value.NewString(hideDynamic(v.Text()))
	default:
		return v
	}
	if out == nil {
		return nil
	}
	return value.InPlaceOf(v, new(*out))
}

func (e *evaluator) call(name string, argument *value.Value, at text.Origin) *value.Value {
	switch name {
	case "Ref":
		to := e.eval(argument)
		if to.Known() && to.Str() != "" && !e.declares(to.Str()) && e.declaresAll() {
			e.reportDangling(to.Str(), at)
		}
		return e.ref(to.Str(), at)
	case "GetAtt":
		if argument.Kind() == value.List {
			return unknown(at, argument.Get("0").Str()+"."+argument.Get("1").Str())
		}
		return unknown(at, argument.Str())
	case "If":
		return e.eval(e.branch(argument))
	case "Base64":
		v := value.NewString(e.text(e.eval(argument)))
		v.Tag = encoded
		return v
	case "Sub":
		return value.NewString(e.sub(argument))
	case "Join":
		if items := e.eval(argument.Get("1")); items.Kind() == value.List {
			return value.NewString(e.join(items, e.eval(argument.Get("0"))))
		}
	case "Split":
		separator, whole := e.eval(argument.Get("0")).Str(), e.text(e.eval(argument.Get("1")))
		if separator != "" && whole.Known() && e.spend(perValue*strings.Count(whole.String(), separator)) {
			return value.Of(at, whole.Split(separator))
		}
	case "Select":
		if item := e.eval(argument.Get("1")).Get(e.eval(argument.Get("0")).Str()); item != nil {
			return item
		}
	case "FindInMap":
		keys := e.eval(argument)
		// Mappings hold no functions.
		if entry := e.doc.Get("Mappings", keys.Get("0").Str(), keys.Get("1").Str(), keys.Get("2").Str()); entry != nil {
			return entry
		}
		// AWS::LanguageExtensions adds the default.
		known := keys.Get("0").Known() && keys.Get("1").Known() && keys.Get("2").Known()
		if fallback := keys.Get("3", "DefaultValue"); fallback != nil && known {
			return fallback
		}
	}
	return value.NewUnknown(at, "Fn::"+name)
}

func unknown(at text.Origin, name string) *value.Value { return value.NewUnknown(at, "${"+name+"}") }

// text gives an evaluated value as it goes into a string.
func (e *evaluator) text(v *value.Value) text.Text {
	switch {
	case v == nil:
		return text.Text{}
	case v.Kind() >= value.List || v.Tag == encoded && !v.Known() || !e.spend(v.Text().Len()):
		return text.Hole(v.Origin, "a computed value")
	case v.Tag == encoded:
		return v.Text().Base64(0)
	default:
		return v.Text()
	}
}

func (e *evaluator) join(items, separator *value.Value) text.Text {
	var b text.Builder
	for i, item := range items.Items() {
		if i > 0 {
			b.Add(e.text(separator))
		}
		b.Add(e.text(item))
	}
	return hideDynamic(b.Text())
}

func (e *evaluator) ref(name string, at text.Origin) *value.Value {
	if name == "AWS::NoValue" {
		return nil
	}
	parameter := e.doc.Get("Parameters", name)
	given, kind := parameter.Get("Default"), parameter.Get("Type").Str()
	if e.chosen.value != nil && name == e.chosen.parameter {
		given = e.chosen.value
	}
	switch {
	case strings.HasPrefix(kind, "AWS::SSM::Parameter::Value"):
		// The default is the name of the SSM parameter, which tells what an AMI is.
		return value.NewUnknown(at, "${"+name+"} from "+given.Str())
	case !given.IsScalar() || isPlaceholder(given.Str()) || strings.EqualFold(parameter.Get("NoEcho").Str(), "true"):
		return unknown(at, name)
	}
	e.defaults = append(e.defaults, name)
	if kind == "CommaDelimitedList" || strings.HasPrefix(kind, "List<") {
		list := value.NewList(given.Origin)
		if e.spend(perValue * strings.Count(given.Str(), ",")) {
			for _, item := range given.Text().Split(",") {
				list.Append(value.NewString(item.TrimSpace()))
			}
		}
		return list
	}
	return value.NewString(hideDynamic(given.Text()))
}

var placeholder = lazyregexp.New(`(?i)^\W*(none|null|nil|n/?a|default|undefined|unset|empty|required|` +
	`example|string|value|x+)?\W*$|` +
	`<[a-z][\w .-]*>|\.\.\.|xxx|placeholder|dummy|(replace|change|fill|set|override)[-_ ]?(me|this|in|with)(\b|_)|` +
	`(^|\W)(your|enter|insert|paste|replace|todo|tbd|fixme)([-_ ]|\W*$)|_here\b`)

// isPlaceholder reports whether a default is there to be overridden.
func isPlaceholder(s string) bool {
	return strings.TrimSpace(s) == "" || !strings.Contains(s, "\n") && len(s) < 200 && placeholder().MatchString(s)
}

const dynamicReference = "{{resolve:"

var (
	dynamicSpan  = lazyregexp.New(`(?s)\{\{resolve:.*?\}\}`)
	variableSpan = lazyregexp.New(`\$\{[^}]*\}`)
)

// hideDynamic turns each dynamic reference into a hole.
func hideDynamic(t text.Text) text.Text {
	return carrier.ReplaceMatches(t, dynamicSpan(),
		func(span text.Text) text.Text { return text.Hole(span.Origin(), span.String()) })
}

func (e *evaluator) sub(argument *value.Value) text.Text {
	pattern, variables := argument, (*value.Value)(nil)
	if argument.Kind() == value.List {
		pattern, variables = argument.Get("0"), argument.Get("1")
	}
	if name, _ := function(pattern); name != "" {
		pattern = e.eval(pattern)
	}
	variable := func(whole text.Text) text.Text {
		name, at := strings.TrimSpace(whole.String()[2:whole.Len()-1]), whole.Origin()
		switch {
		case variables.Get(name) != nil:
			return e.text(e.eval(variables.Get(name)))
		case !e.declares(name) && e.declaresAll() && variables.Get("Fn::Transform") == nil && whole.Known():
			e.reportUndeclared(name, at)
		}
		return e.text(e.ref(name, at))
	}
	// Only the start of a literal is escaped, so a shell's ${!A:-${B}} can hold a variable of the template.
	var b text.Builder
	whole, at := e.text(pattern), 0
	for i, piece := range whole.Split("${!") {
		if i > 0 {
			b.Add(whole.Slice(at, at+len("${")))
			at += len("${!")
		}
		b.Add(carrier.ReplaceMatches(piece, variableSpan(), variable))
		at += piece.Len()
	}
	return hideDynamic(b.Text())
}

func (e *evaluator) reportUndeclared(name string, at text.Origin) {
	e.undeclared++
	if e.undeclared > maxUndeclared {
		return
	}
	name, _, _ = strings.Cut(name, "\n")
	f := e.found.Add(ruleUndeclared, at, "Fn::Sub finds no parameter or resource for ${%.60s}", name).
		So("CloudFormation refuses the stack").
		Fixf("write ${!%.60s} to leave it to the shell, or declare the parameter", name)
	if meant := finding.Closest(name, e.doc.Get("Parameters").Keys()); meant != "" {
		f.Fixf("did you mean ${%s}? To leave it to the shell, write ${!%s}", meant, name)
	}
}

func (e *evaluator) reportDangling(name string, at text.Origin) {
	e.undeclared++
	if e.undeclared > maxUndeclared {
		return
	}
	f := e.found.Add(ruleUndeclared, at, "Ref finds no parameter or resource named %.60q", name).
		So("CloudFormation refuses the stack").Fixf("declare the parameter")
	if meant := finding.Closest(name, e.doc.Get("Parameters").Keys()); meant != "" {
		f.Fixf("did you mean %s?", meant)
	}
}
