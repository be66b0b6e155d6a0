package text_test

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/nodeboot/nodeboot/internal/testing/seeded"
	"github.com/nodeboot/nodeboot/internal/text"
)

func TestMentionsAsContains(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		for range 20 {
			s, word := rapid.StringMatching(`[ekK]{0,12}`).Draw(t, "text"), rapid.StringMatching(`[ekK]{0,4}`).Draw(t, "word")
			if got := text.Mentions(s, "absent", word); got != strings.Contains(s, word) {
				t.Fatalf("%q in %q: got %t", word, s, got)
			}
		}
	})
}

func TestRow(t *testing.T) {
	const file = "# A comment.\n# b in a comment\na 1\na-b 2 3\nb\nc  4"
	for key, want := range map[string]string{
		"a": "a 1", "a-b": "a-b 2 3", "b": "b", "c": "c 4", "": "", "#": "", "A": "", "a-": "", "a 1": "", "1": "", "d": "",
	} {
		if got := strings.Join(text.Row(file, key), " "); got != want {
			t.Errorf("%q gives %q, want %q", key, got, want)
		}
	}
	if row := text.Row("", "a"); row != nil {
		t.Errorf("an empty file has %q", row)
	}
}
