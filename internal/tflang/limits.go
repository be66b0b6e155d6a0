package tflang

import (
	"fmt"
	"io"
	"regexp"
	"regexp/syntax"
	"strings"

	"github.com/nodeboot/nodeboot/internal/text"
)

// The limits on evaluation, and what work costs.
const (
	// MaxFile bounds a source file, a template, and a file that a function reads.
	MaxFile = 1 << 20
	// maxModuleDepth bounds how deeply modules nest, and MaxModules how many calls one root module makes in all.
	maxModuleDepth = 16
	MaxModules     = 2000
	// maxInstances bounds one count or for_each.
	maxInstances = 1000
	// MaxSteps bounds the work on one root module. A step is an expression, a member of a collection, or some text.
	MaxSteps     = 400_000
	bytesPerStep = 128
	// stepsPerFile is about what it costs to ask the file system.
	stepsPerFile = 8
	// stepsPerInstance is about what an instance costs in memory, beside a value.
	stepsPerInstance = 8
	// maxNesting bounds brackets in a file, and expressions and references in evaluation.
	maxNesting = 500
	// maxBlocks bounds the resources of one root module, each counted once for each call of its module.
	maxBlocks = 100_000
	// maxText bounds a string. It has room for the base64 of a file.
	maxText = 2 * MaxFile
	// maxLayers bounds base64 within base64, since finding an origin goes through each layer.
	maxLayers = 4
	// maxExponent bounds a number, in bits, since spelling one costs as many digits.
	maxExponent = 1024
	// maxCandidates bounds the keys that an unknown key is taken to be, one after the other.
	maxCandidates = 8
	// maxTracked bounds the choices that are remembered for one value: far more than are ever tried.
	maxTracked = 64
	// maxID is the length from which an identity is replaced by its digest, so that nested calls cannot make it grow.
	maxID = 120
	// maxVerb is the length of flags from which a width could exhaust memory.
	maxVerb = 5
	// maxParents bounds how far up find_in_parent_folders looks.
	maxParents = 32
	// maxTokens bounds a file, since each token takes some hundred bytes to parse.
	maxTokens = 250_000
	// maxOperators bounds one expression, since HCL recurses on each.
	maxOperators = 10 * maxNesting
)

var tooMuch = &Cause{
	Why:    fmt.Sprintf("evaluating the module takes more than %d steps, or nests more than %d deep", MaxSteps, maxNesting),
	Remedy: "check its plan instead", Limit: true,
}

// spend counts work, and reports whether there is room for it.
func (r *Root) spend(steps int) bool {
	const betweenPolls = 1 << 12
	if before := r.steps; before <= MaxSteps {
		r.steps += min(steps, MaxSteps+1)
		if before/betweenPolls != r.steps/betweenPolls && r.loader.ctx.Err() != nil {
			r.steps += MaxSteps
		}
	}
	return r.steps <= MaxSteps
}

// Exhausted reports whether the work on the root has reached MaxSteps.
func (r *Root) Exhausted() bool { return r.steps > MaxSteps }

// enter counts a step into a collection, and reports whether there is room for it. If so, leave has to follow.
// Lazy members let a map hold itself, so a walk may have no end.
func (w *World) enter() bool {
	if w.depth > maxNesting {
		w.root.spend(MaxSteps + 1)
	}
	if !w.root.spend(1) {
		return false
	}
	w.depth++
	return true
}

func (w *World) leave() { w.depth-- }

func (w *World) beyondLimit(at text.Origin) *Value {
	if w.exhausted != nil {
		return w.exhausted.with(func(v *Value) { v.At, v.text = at, text.At(at, v.Str()) })
	}
	v := w.limited(at, tooMuch)
	if w.root.Exhausted() {
		w.exhausted = v
	}
	return v
}

// bounded gives v unless it is beyond a limit. What was computed while the steps ran out cannot be trusted.
func (w *World) bounded(v *Value, at text.Origin) *Value {
	// Whatever takes a text is likely to scan it, which is cheaper than to copy it.
	switch room := w.root.spend(v.Text().Weight() / (2 * bytesPerStep)); {
	case !room && v.Missing() != tooMuch:
		return w.beyondLimit(at)
	case v.Text().Len() > maxText:
		return w.tooLong(at)
	}
	return v
}

func (w *World) tooLong(at text.Origin) *Value {
	return w.overLimit(at, fmt.Sprintf("a string is longer than %d MiB", maxText>>20))
}

func (w *World) outOfRange(at text.Origin) *Value {
	return w.overLimit(at, fmt.Sprintf("the number at %s takes more than %d bits", at, maxExponent))
}

// overLimit is a value beyond a limit other than that of the steps.
func (w *World) overLimit(at text.Origin, why string) *Value { return w.limited(at, limitCause(why)) }

func limitCause(why string) *Cause { return &Cause{Why: why, Remedy: checkPlan, Limit: true} }

// limited gives a new identity each time, since two values beyond a limit are not known to be equal.
func (w *World) limited(at text.Origin, cause *Cause) *Value {
	return w.unknown(at, gap{id: fmt.Sprint("limit ", w.root.steps), display: "a value beyond nodeboot's limits", cause: cause})
}

// spendOnCall counts, before a call of one of cty's functions, the work that grows faster than its arguments.
// Size is what the arguments have cost.
func (c *call) spendOnCall(size int) bool {
	const perCall = 2
	steps := perCall
	first, second := c.argument(0), c.argument(1)
	switch c.name {
	case "regex", "regexall":
		return c.spendOnSearch(first.Str(), second.Str(), c.name == "regexall")
	case "split":
		steps += strings.Count(second.Str(), first.Str())
	case "csvdecode":
		steps += 2 * countAny(first.Str(), ",\n")
	case "formatdate":
		steps += first.Text().Len()
	case "parseint":
		steps += squared(first.Text().Len() / bytesPerStep)
	case "trim":
		steps += first.Text().Len() / bytesPerStep * (second.Text().Len() / 16)
	case "distinct":
		steps += size * len(first.items) / 4
	case "setunion", "setintersection", "setsubtract":
		steps += 8*size + squared(size/16)
	case "sort", "chunklist":
		// cty compares the type of each item with that of every other.
		steps += squared(size / 16)
	}
	return c.root.spend(steps)
}

func (c *call) argument(i int) *Value {
	if i >= len(c.args) {
		return nil
	}
	return c.args[i]
}

func squared(n int) int { return n * n }

func countAny(s, marks string) int {
	n := 0
	for _, mark := range marks {
		n += strings.Count(s, string(mark))
	}
	return n
}

// spendOnSearch counts the work of a search for a regular expression, by a trial that can be cut short.
// Each search may read to the end of the text, however short its match is.
func (w *World) spendOnSearch(expression, s string, all bool) bool {
	if !w.root.spend(len(expression) / 2) {
		return false
	}
	parsed, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return true // The search itself reports it.
	}
	size := programSize(parsed)
	if !w.root.spend(size) {
		return false
	}
	re, err := regexp.Compile(expression)
	if err != nil {
		return true
	}
	reader := &meteredReader{root: w.root, perRune: size * (1 + re.NumSubexp()/16)}
	for w.root.spend(1 + re.NumSubexp()) {
		reader.Reset(s)
		match := re.FindReaderIndex(reader)
		if match == nil || !all || match[1] == len(s) {
			break
		}
		s = s[max(1, match[1]):]
	}
	return !w.root.Exhausted()
}

// programSize is about how many instructions a regular expression compiles to.
func programSize(re *syntax.Regexp) int {
	size := 1
	if re.Op == syntax.OpLiteral {
		size = len(re.Rune)
	}
	for _, sub := range re.Sub {
		size += programSize(sub)
	}
	return size * max(1, re.Min, re.Max)
}

// meteredReader is a text that ends when the steps run out.
type meteredReader struct {
	strings.Reader
	root          *Root
	perRune, owed int
}

func (r *meteredReader) ReadRune() (ch rune, size int, err error) {
	r.owed += r.perRune
	if !r.root.spend(r.owed / bytesPerStep) {
		return 0, 0, io.EOF
	}
	r.owed %= bytesPerStep
	return r.Reader.ReadRune()
}
