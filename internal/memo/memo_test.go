package memo_test

import (
	"slices"
	"testing"

	"github.com/nodeboot/nodeboot/internal/memo"
)

func TestLast(t *testing.T) {
	var calls []string
	length := memo.Last(func(s string) int {
		calls = append(calls, s)
		return len(s)
	})
	for _, s := range []string{"", "", "ab", "ab", "c", "ab"} {
		if got := length(s); got != len(s) {
			t.Errorf("the length of %q is given as %d", s, got)
		}
	}
	if want := []string{"", "ab", "c", "ab"}; !slices.Equal(calls, want) {
		t.Errorf("it ran for %q, want %q", calls, want)
	}
}
