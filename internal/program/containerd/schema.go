package containerd

import (
	_ "embed"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
)

//go:embed settings.txt
var settingsTable string

const anyName = "*"

// setting is a key that containerd reads: a table if it has keys, and else a value of one type.
type setting struct {
	kind string
	keys map[string]*setting
}

var schemas = map[Release]func() *setting{V1: sync.OnceValue(V1.readSchema), V2: sync.OnceValue(V2.readSchema)}

func (r Release) readSchema() *setting {
	plugins := map[string]string{"cri": CRI, "images": Images, "runtime": Runtime}
	root := &setting{}
	for words := range text.Rows(settingsTable) {
		if !strings.Contains(words[0], strconv.Itoa(int(r))) {
			continue
		}
		path := strings.FieldsFunc(words[1], func(r rune) bool { return r == '.' })
		if len(path) > 1 && path[0] == "plugins" {
			path[1] = plugins[path[1]]
		}
		table := root
		for _, key := range path {
			table = table.ensure(key)
		}
		for _, word := range words[2:] {
			key, kind, _ := strings.Cut(word, ":")
			table.ensure(key).kind = kind
		}
	}
	return root
}

func (s *setting) ensure(key string) *setting {
	if s.keys == nil {
		s.keys = map[string]*setting{}
	}
	if s.keys[key] == nil {
		s.keys[key] = &setting{}
	}
	return s.keys[key]
}

// lookup finds a key as go-toml does, which falls back on ignoring case.
func (s *setting) lookup(key string) *setting {
	if exact := s.keys[key]; exact != nil {
		return exact
	}
	for name, field := range s.keys {
		if strings.EqualFold(name, key) && !strings.Contains(name, ".") {
			return field
		}
	}
	return s.keys[anyName]
}

func (s *setting) names() []string { return slices.Sorted(maps.Keys(s.keys)) }

// home finds the table that has a key, nearest to the top first.
func (s *setting) home(key string) (table value.Path, found bool) {
	type entry struct {
		path  value.Path
		table *setting
	}
	for queue := []entry{{nil, s}}; len(queue) > 0; queue = queue[1:] {
		next := queue[0]
		if next.table.keys[key] != nil {
			return next.path, true
		}
		for _, name := range next.table.names() {
			queue = append(queue, entry{next.path.To(name), next.table.keys[name]})
		}
	}
	return nil, false
}

// header spells a table as a TOML file does.
func header(table value.Path) string {
	if len(table) == 0 {
		return "the top level"
	}
	keys := slices.Clone(table)
	for i, key := range keys {
		switch {
		case key == anyName:
			keys[i] = "NAME"
		case strings.ContainsAny(key, ".:/ "):
			keys[i] = strconv.Quote(key)
		}
	}
	return "[" + strings.Join(keys, ".") + "]"
}
