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
