package value_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/nodeboot/nodeboot/internal/testing/seeded"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
)

func parseYAML(t text.Text) (*value.Value, error) {
	stream, err := value.ParseYAML(t, value.YAML11)
	return stream.First(), err
}

func parseJSON(t text.Text) (*value.Value, error) {
	stream, err := value.ParseJSON(t)
	return stream.First(), err
}

var parsers = map[string]func(text.Text) (*value.Value, error){"yaml": parseYAML, "json": parseJSON, "toml": value.ParseTOML}

func place(o text.Origin) string { return fmt.Sprintf("%d:%d", o.Place().Line, o.Place().Column) }

func TestWordsKeepTheirPlace(t *testing.T) {
	for _, c := range []struct{ format, src, key, want string }{
		{"yaml", "a:\n  b: x needle\n", "2:3", "2:8"},
		{"yaml", "a:\r\n  b: |  # note\r\n    one\r\n\r\n      needle\r\n", "2:3", "5:7"},
		{"yaml", "a:\n  b: >-\n    one\n    two needle\n", "2:3", "4:9"},
		{"yaml", "a: {é: 1, b: !Sub \"q\\\"\\n needle\"}\n", "1:11", "1:26"},
		{"yaml", "x: &x {b: 'it''s needle'}\na: {<<: *x}\n", "1:8", "1:18"},
		{"json", "{\"a\": {\n \"b\": \"\\u00e9\\nneedle\"}}", "2:3", "2:16"},
		{"toml", "[a]\nb = \"\"\"\none\nneedle\"\"\"\n", "2:1", "4:1"},
		{"toml", "z = 1\na = {b = 'needle'}\n", "2:6", "2:11"},
	} {
		doc, err := parsers[c.format](text.File("f", c.src))
		if err != nil {
			t.Fatalf("%q: %v", c.src, err)
		}
		v := doc.Get("a", "b")
		if key, got := place(v.Key), place(v.Text().OriginAt(strings.Index(v.Str(), "needle"))); key != c.key || got != c.want {
			t.Errorf("%q: key at %s and word at %s, want %s and %s", c.src, key, got, c.key, c.want)
		}
	}
}

func TestDialects(t *testing.T) {
	const src = `[yes, y, "true", 1.30, 0644, 1e3, ~, !!str 5, 10.0.0.1]`
	for dialect, want := range map[value.Dialect]string{
		value.YAML12: `["yes","y","true",1.3,420,1000,null,"5","10.0.0.1"]`,
		value.YAML11: `[true,true,"true",1.3,420,1000,null,"5","10.0.0.1"]`,
		value.PyYAML: `[true,"y","true",1.3,420,"1e3",null,"5","10.0.0.1"]`,
	} {
		stream, err := value.ParseYAML(text.File("f", src), dialect)
		if got := stream.First().String(); err != nil || got != want || stream.First().Get("3").Str() != "1.30" {
			t.Errorf("dialect %d: got %s, %v; want %s with 1.30 as written", dialect, got, err, want)
		}
	}
}

func TestDocumentsAndDuplicates(t *testing.T) {
	stream, err := value.ParseYAML(text.File("f", "---\n---\na:\n  b: 1\n  b: 2\n"), value.YAML11)
	if err != nil || len(stream.Docs) != 2 || stream.First().Kind() != value.Null || len(stream.Duplicates) != 1 {
		t.Fatalf("got %v, %v", stream, err)
	}
	d := stream.Duplicates[0]
	if got := fmt.Sprint(d.Doc, d.Path, d.Lost, d.Kept, stream.Docs[1]); got != `1 a.b 1 2 {"a":{"b":2}}` {
		t.Errorf("got %s", got)
	}
}

func TestSyntaxErrors(t *testing.T) {
	var bomb strings.Builder
	bomb.WriteString("a0: &a0 [x, x, x, x, x, x, x, x, x]\n")
	for i := 1; i < 12; i++ {
		fmt.Fprintf(&bomb, "a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	deep := strings.Repeat("[", 500) + strings.Repeat("]", 500)
	for _, c := range []struct {
		format, src string
		line        int
		limit       bool
	}{
		{"yaml", "a: 1\nb:\n\t- c\n", 3, false},
		{"yaml", "a: 1\nb: \"open\n\nc: 2\n", 2, false},
		{"yaml", "a: &a [*a]\n", 1, false},
		{"yaml", bomb.String(), 6, true},
		{"yaml", deep, 1, true},
		{"json", "{\n\"a\": 1,\n}", 3, false},
		{"json", deep, 1, true},
		{"toml", "a = 1\nb = True\n", 2, false},
		{"toml", "[a.b]\n[a]\nc = 1\n\n[a]\n", 5, false},
		{"toml", "a = 1\n\na = 2\n", 3, false},
		{"toml", "a = " + deep, 1, true},
	} {
		_, err := parsers[c.format](text.File("f", c.src))
		syntax, ok := errors.AsType[*value.SyntaxError](err)
		isLimit := ok && text.Mentions(syntax.Message, "more than", "max depth")
		if !ok || syntax.At.Place().Line != c.line || isLimit != c.limit {
			t.Errorf("%s %.30q: got %+v, want line %d, limit %v", c.format, c.src, err, c.line, c.limit)
		}
	}
}

func anyText() *rapid.Generator[string] {
	pieces := rapid.SampledFrom([]string{
		"", " ", "\n", "\t", "\r", ":", "#", "-", "--", "'", `"`, `\`, "a", "y", "no", "1", ".", "e3", "0x", "2024-01-01", "~", "é", "😀", "<<", "|", "%",
	})
	return rapid.OneOf(rapid.String(), rapid.Map(rapid.SliceOfN(pieces, 0, 6), func(s []string) string { return strings.Join(s, "") }))
}

func anyData(depth int) *rapid.Generator[any] {
	kinds := []*rapid.Generator[any]{anyText().AsAny(), rapid.Int64().AsAny(), rapid.Bool().AsAny(), rapid.Float64Range(-1e6, 1e6).AsAny()}
	if depth > 0 {
		kinds = append(kinds, rapid.SliceOfN(anyData(depth-1), 0, 3).AsAny(), rapid.MapOfN(anyText(), anyData(depth-1), 0, 3).AsAny())
	}
	return rapid.OneOf(kinds...)
}

func TestEncodersRoundTrip(t *testing.T) {
	encoders := map[string]func(*value.Value) text.Text{
		"yaml": value.EncodeYAML,
		"json": func(v *value.Value) text.Text { return value.EncodeJSON(v, "  ") },
		"toml": value.EncodeTOML,
	}
	seeded.Check(t, func(t *rapid.T) {
		want := value.Of(text.Origin{}, rapid.MapOfN(anyText(), anyData(3), 0, 4).Draw(t, "data"))
		for format, encode := range encoders {
			encoded := encode(want)
			if got, err := parsers[format](encoded); err != nil || !value.Equal(got, want) {
				t.Fatalf("%s:\n%s\nreads as %v, %v; want %v", format, encoded, got, err, want)
			}
			if strings.ContainsFunc(encoded.String(), func(r rune) bool { return r > '~' || r == '\r' }) {
				t.Fatalf("%s is not plain ASCII: %q", format, encoded)
			}
		}
	})
}

func TestEncodersKeepOrigins(t *testing.T) {
	doc, _ := parseYAML(text.File("spec", "\n\nouter:\n\n  inner: \"a b\"\n  list:\n    - 7\n"))
	for format, encoded := range map[string]text.Text{"yaml": value.EncodeYAML(doc), "json": value.EncodeJSON(doc, ""), "toml": value.EncodeTOML(doc)} {
		again, _ := parsers[format](encoded)
		inner, item := again.Get("outer", "inner"), again.Get("outer", "list", "0")
		if got := place(inner.Key) + " " + place(inner.Origin) + " " + place(item.Origin); got != "5:3 5:11 7:7" {
			t.Errorf("%s: got %s", format, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"a: &x !t [1, {b: c}]\nd: *x\ne: |\n  f", `{"a": ["\u00e9", 1e999]}`, "[[a.b]]\nc = {d = ['''e''']}", "\ufeff? a\r: \u2028"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, src string) {
		for format, parse := range parsers {
			doc, err := parse(text.File("f", src))
			if _, ok := errors.AsType[*value.SyntaxError](err); err != nil && !ok {
				t.Errorf("%s: %T is no SyntaxError", format, err)
			}
			for path, leaf := range doc.Leaves(nil) {
				if !leaf.Where().IsUser() {
					t.Errorf("%s: %s has no place", format, path)
				}
			}
		}
	})
}
