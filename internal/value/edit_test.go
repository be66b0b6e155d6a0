package value_test

import (
	"strings"
	"testing"

	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
)

func TestClonesAndLoopsKeepTheirKeys(t *testing.T) {
	null := value.NewNull(text.Origin{})
	original := value.NewMap(text.Origin{}).Put("a", null).Put("b", null).Put("c", null)
	longer, shorter := original.Clone().Put("x", null), original.Clone()
	shorter.Delete("a")
	original.Put("d", null)
	var visited []string
	for key := range original.Fields() {
		visited = append(visited, key)
		original.Delete(key)
		original.Put(key+key, null)
	}
	for want, keys := range map[string][]string{
		"a b c x": longer.Keys(), "b c": shorter.Keys(), "a b c d": visited, "aa bb cc dd": original.Keys(),
	} {
		if got := strings.Join(keys, " "); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
