package migrate

import (
	"reflect"
	"slices"
	"strings"
	"unicode"

	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
	"github.com/nodeboot/nodeboot/spec"
)

// commentWidth leaves room for the indentation of a hook.
const commentWidth = 88

// write gives the spec with its fields in the manual's order, and what needs a person as comments at the end.
func (m *migration) write(tree *value.Value) string {
	var b strings.Builder
	if config := tree.Get(configPath...); config != nil {
		tree.Get("kubelet").Put("config", value.SortKeys(config))
	}
	targetFields := header(m.to)
	for field := range reflect.TypeFor[spec.Spec]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		v := tree.Get(name)
		if v == nil {
			continue
		}
		if targetFields.Get(name) == nil {
			b.WriteString("\n")
		}
		for _, advice := range m.comments[name] {
			b.WriteString(comment(advice))
		}
		b.WriteString(value.EncodeReadableYAML(value.NewMap(text.Origin{}).Put(name, v)).String())
	}
	entries := slices.Clone(m.others)
	for _, s := range m.statements {
		if !s.carried || s.Script == nil { // A hook has its own comments.
			entries = append(entries, &s.Entry)
		}
	}
	entries = slices.DeleteFunc(entries, func(e *Entry) bool { return len(e.todo) == 0 })
	last := ""
	for _, e := range byLine(entries) {
		todo := strings.Join(e.todo, "; ")
		if at := e.Source.Origin(); e.Source.Len() == 0 && at.IsUser() {
			place := at.Mention().String()
			if !strings.Contains(place, " of ") {
				place += " of the input"
			}
			todo += " (" + place + ")"
		}
		if todo != last {
			b.WriteString("\n" + comment("TODO: "+todo))
			last = todo
		}
		for line := range strings.Lines(text.Reveal(e.Source.TrimSpace().String())) {
			b.WriteString("#   " + oneLine(line) + "\n")
		}
	}
	return text.Reveal(b.String())
}

// comment folds a sentence into lines that are a comment to both YAML and the shell.
func comment(sentence string) string {
	var b strings.Builder
	line := "#"
	for word := range strings.FieldsSeq(oneLine(text.Reveal(sentence))) {
		if len(line)+1+len(word) > commentWidth && line != "#" {
			b.WriteString(line + "\n")
			line = "#"
		}
		line += " " + word
	}
	return b.String() + line + "\n"
}

// oneLine keeps the user's text from ending a comment.
func oneLine(s string) string {
	return strings.TrimRight(strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, strings.ToValidUTF8(s, "?")), " ")
}
