package shell

import (
	"cmp"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
)

// either is a hole for text that is a or b.
func (m *Machine) either(a, b text.Text) text.Text {
	const longest = 60
	show := func(t text.Text) string {
		if s := strings.TrimSpace(t.String()); len(s) <= 8*longest && !strings.Contains(s, "\n") {
			s = text.Show(s)
			if len(s) <= longest {
				return cmp.Or(s, "nothing")
			}
		}
		return "…"
	}
	if a.Len() == 0 {
		a, b = b, a
	}
	display := show(a) + " or " + show(b)
	if b.Len() > 0 && (isOptional(a) || isOptional(b)) { // The separator beside it may still be missing.
		display += orNothing
	}
	if text.IsHole(a.String()) && text.WithoutRuns(a.String()) == text.WithoutRuns(b.String()) {
		_, display, _, _ = text.CutHole(a.String()) // two runs of one command
	}
	return m.merged(a.Origin().Or(b.Origin()), a.String()+hidden+b.String(), display)
}

const orNothing = " or nothing"

// isOptional reports a hole for text that some branch does not have.
func isOptional(t text.Text) bool {
	_, display, _, _ := text.CutHole(t.String())
	return text.IsHole(t.String()) && strings.HasSuffix(display, orNothing)
}

// merged is a hole of the present merge. Its run also covers those of the alternatives.
func (m *Machine) merged(at text.Origin, alternatives, display string) text.Text {
	return text.HoleOf(at, alternatives+text.Hole(at, "branch").InRun(m.merge).String(), display)
}

// mergeText keeps what two texts have in common: fields of JSON, or else lines, or else words.
func (m *Machine) mergeText(a, b text.Text) text.Text {
	const cost = 16 // of cutting into lines and words, by the byte
	if a.String() == b.String() && m.spend(a.Len()/cost) || !m.spend(cost*(a.Weight()+b.Weight())) {
		return a
	}
	if strings.HasPrefix(a.String(), "{") {
		docsA, _ := m.parseJSON(a)
		docsB, _ := m.parseJSON(b)
		if len(docsA) == 1 && len(docsB) == 1 {
			out := jsonWriter{output: output{m: m}, indent: "  "}
			if !strings.Contains(chomp(a).String(), "\n") {
				out.indent = ""
			}
			if out.value(m.mergeValues(docsA[0], docsB[0]), 0); !endsLine(a) {
				return out.text()
			}
			return line(out.text())
		}
	}
	if !strings.Contains(a.String(), "\n") && !strings.Contains(b.String(), "\n") {
		return m.mergeWords(a, b)
	}
	return mergeParts(slices.Collect(a.Lines()), slices.Collect(b.Lines()), m.mergeWords, m.mergeLines)
}

func (m *Machine) mergeValues(a, b *value.Value) *value.Value {
	if value.Equal(a, b) {
		return a
	}
	if a == nil || b != nil && !a.Where().IsUser() {
		a, b = b, a
	}
	merged := value.NewString(m.either(a.Text(), b.Text()))
	if a.Kind() == value.Map && (b == nil || b.Kind() == value.Map) {
		merged = value.NewMap(a.Origin)
		for _, key := range slices.Concat(a.Keys(), b.Keys()) {
			if merged.Get(key) == nil {
				merged.Put(key, m.mergeValues(a.Get(key), b.Get(key)))
			}
		}
	} else if !a.IsScalar() {
		alternatives := value.EncodeJSON(value.NewList(a.Origin, a, cmp.Or(b, value.NewNull(a.Origin))), "")
		merged = value.NewString(m.merged(a.Origin, alternatives.String(), "a value that depends on a branch"))
	}
	merged.Key = a.Key
	return merged
}

// mergeParts keeps the parts that both start and end with. Between them, equally many parts are merged in pairs.
func mergeParts(a, b []text.Text, pair func(a, b text.Text) text.Text, uneven func(a, b []text.Text) text.Text) text.Text {
	start, end := 0, 0
	for start < min(len(a), len(b)) && a[start].String() == b[start].String() {
		start++
	}
	for start+end < min(len(a), len(b)) && a[len(a)-1-end].String() == b[len(b)-1-end].String() {
		end++
	}
	var out text.Builder
	out.Add(a[:start]...)
	midA, midB := a[start:len(a)-end], b[start:len(b)-end]
	if len(midA) != len(midB) {
		out.Add(uneven(midA, midB))
		midA = nil
	}
	for i, part := range midA {
		if part.String() != midB[i].String() {
			part = pair(part, midB[i])
		}
		out.Add(part)
	}
	out.Add(a[len(a)-end:]...)
	return out.Text()
}

// mergeLines keeps the lines that both have in the same order, with a hole for each run of others.
func (m *Machine) mergeLines(a, b []text.Text) text.Text {
	place := map[string]int{}
	for i, l := range slices.Backward(b) {
		place[l.String()] = i
	}
	var out text.Builder
	doneA, doneB := 0, 0
	gap := func(toA, toB int) {
		if toA > doneA || toB > doneB {
			one, other := text.Concat(a[doneA:toA]...), text.Concat(b[doneB:toB]...)
			unknown := m.either(one, other)
			if endsLine(one) && endsLine(other) {
				unknown = line(unknown)
			}
			out.Add(unknown)
		}
	}
	for i, l := range a {
		if j, ok := place[l.String()]; ok && j >= doneB {
			gap(i, j)
			out.Add(l)
			doneA, doneB = i+1, j+1
		}
	}
	gap(len(a), len(b))
	return out.Text()
}

func endsLine(t text.Text) bool { return t.Len() == 0 || strings.HasSuffix(t.String(), "\n") }

// separators end the words of flags, labels, taints and configuration lines.
const separators = " \t\n,=\"'"

func (m *Machine) mergeWords(a, b text.Text) text.Text {
	words := func(t text.Text) (parts []text.Text) {
		for at := 0; at < t.Len(); {
			n := lengthBefore(t.String()[at:], separators)
			parts = append(parts, t.Slice(at, at+max(n, 1)))
			at += max(n, 1)
		}
		return parts
	}
	return mergeParts(words(a), words(b), m.either, func(a, b []text.Text) text.Text {
		if len(a) == 0 {
			a, b = b, a
		}
		// An optional ",x" or "x " keeps its separator, which leaves the words beside it known.
		separates := func(t text.Text) bool { return t.String() == " " || t.String() == "," }
		var before, after text.Text
		if len(b) == 0 && len(a) > 1 && separates(a[0]) {
			before, a = a[0], a[1:]
		}
		if len(b) == 0 && len(a) > 1 && separates(a[len(a)-1]) {
			after, a = a[len(a)-1], a[:len(a)-1]
		}
		return text.Concat(before, m.either(text.Concat(a...), text.Concat(b...)), after)
	})
}
