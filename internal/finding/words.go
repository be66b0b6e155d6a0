package finding

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/text"
)

// clause is a part of a message that is yet to be put into words. Its arguments may be options and mentions of
// places, which each front end spells in its own way.
type clause struct {
	format string
	args   []any
}

// Options are several options that a finding names together.
type Options []diag.Option

func newClause(format string, args ...any) clause {
	if false {
		_ = fmt.Sprintf(format, args...) // This has go vet check the formats of callers.
	}
	c := clause{format, slices.Clone(args)}
	for i, arg := range args {
		// The boot goes on, and may change what a pointer leads to.
		if reflect.ValueOf(arg).Kind() == reflect.Pointer {
			c.args[i] = fmt.Sprint(arg)
		}
	}
	return c
}

func (c clause) join(joint string, next clause) clause {
	return clause{c.format + joint + next.format, slices.Concat(c.args, next.args)}
}

func (c clause) words(w diag.Wording) string {
	args := slices.Clone(c.args)
	for i, arg := range args {
		switch arg := arg.(type) {
		case diag.Option:
			args[i] = spell(w, arg)
		case Options:
			args[i] = spell(w, arg...)
		case text.Mention:
			if place := text.Origin(arg).Place(); w.Place != nil {
				args[i] = cmp.Or(w.Place(place.File, place.Line), arg.String())
			}
		}
	}
	return fmt.Sprintf(c.format, args...)
}

func spell(w diag.Wording, options ...diag.Option) string {
	words := make([]string, len(options))
	for i, option := range options {
		if w.Option != nil {
			words[i] = w.Option(option)
		}
		words[i] = cmp.Or(words[i], option.String())
	}
	return strings.Join(words, " ")
}

var outcomes = map[Outcome]string{
	NotLaunched: "no node is launched", NeverJoins: "the node never joins", RunsNoPods: "no pod can start",
}

func (f *Finding) message() clause {
	message, joint := f.what, ", so "
	if f.condition.format != "" {
		message = clause{format: "if"}.join(" ", f.condition).join(", ", message)
	}
	if f.effect.format != "" {
		message, joint = message.join(", so ", f.effect), " and "
	}
	if f.sequel.format != "" {
		message, joint = message.join("", f.sequel), ", so "
	}
	if outcome := outcomes[max(f.Outcome(), f.supposed)]; outcome != "" {
		message.format += joint + outcome
	}
	return message
}

// String puts the finding into the command's words, to be shown and never to be searched.
func (f *Finding) String() string { return f.message().words(diag.Wording{}) }

// Gist is the same for one fault in two revisions of a file: it is String without the places that the finding points at.
func (f *Finding) Gist() string {
	return f.message().words(diag.Wording{Place: func(string, int) string { return "elsewhere" }})
}

// Advice does the same for the fix.
func (f *Finding) Advice() string { return f.fix.words(diag.Wording{}) }

// Names reports whether the fix names an option.
func (f *Finding) Names(option diag.Option) bool {
	return slices.ContainsFunc(f.fix.args, func(arg any) bool { return arg == option })
}
