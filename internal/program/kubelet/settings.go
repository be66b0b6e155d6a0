package kubelet

import (
	_ "embed"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
)

//go:embed data/defaults.txt
var defaultsFile string

var builtIn = text.Program("kubelet default")

// defaults are kubelet's own, by dotted path.
var defaults = sync.OnceValue(func() map[string]*value.Value {
	all := map[string]*value.Value{}
	for row := range text.Rows(defaultsFile) {
		var data any = row[1]
		switch schema().at(pathOf(row[0])...).kind {
		case "bool":
			data = row[1] == "true"
		case "int32", "int64":
			data, _ = strconv.Atoi(row[1])
		case "list":
			data = row[1:]
		}
		all[row[0]] = value.Of(builtIn, data)
	}
	return all
})

// setting is a field as the checks see it.
type setting struct {
	*value.Value        // what is set, or else kubelet's default; nil for a zero default, and where it is not known
	path         string // dotted
	key          string // ".KEY" while one entry of a map is checked
	name         string // for messages: the path, and the flag if one set it
	known        bool   // of a list or map, the entries may still be unknown
}

// get looks a field up. One that already has a finding is not known, so that one cause gives one finding.
func (s *startup) get(dotted string) setting {
	found := setting{path: dotted, name: dotted}
	if flag := s.flagFor[dotted]; flag != "" {
		found.name += " (" + flag + ")"
	}
	v, end := s.config, -1
	for key := range strings.SplitSeq(dotted, ".") {
		v, end = v.Get(key), end+1+len(key)
		if s.broken[dotted[:end]] || !v.Text().Known() {
			return found
		}
	}
	switch {
	case v.IsSet():
		found.Value, found.known = v, true
	case !s.partial:
		found.Value, found.known = defaults()[dotted], true
	}
	return found
}

// entry makes findings name one key of the map.
func (f setting) entry(key string) setting {
	f.key = "." + key
	return f
}

func (f setting) subject() string { return f.path + f.key }

// complete reports whether all of the setting is known.
func (f setting) complete() bool { return f.known && f.Known() }

// only narrows a map to the entry that a check rests on, so that its other entries may be unknown.
func (f setting) only(key string) setting {
	if v := f.Get(key); v != nil && !f.HasUnknownKey() {
		f.Value = v
	}
	return f
}

// present substitutes a known value for a string that is partly unknown, for the checks that ask only whether it is empty.
func present(v *value.Value) *value.Value {
	if v.Kind() != value.String || v.Known() || v.Text().KnownLen() == 0 {
		return v
	}
	return value.Of(v.Where(), text.Show(v.Str()))
}

func (f setting) duration() time.Duration {
	d, _ := time.ParseDuration(f.Str()) // the syntax was checked on the way in, and absent is zero
	return d
}

func (f setting) number() int64 {
	n, _ := f.Int()
	return n
}

// String gives the name and value, and who set it if the user did not.
func (f setting) String() string {
	s := f.name
	if f.IsScalar() {
		s += " " + f.Str()
	}
	if by := f.Where().By(); by != "" {
		s += " (" + by + ")"
	}
	return s
}

// refuse reports one value, which is f's or lies within it, that makes kubelet exit.
func (s *startup) refuse(f setting, v *value.Value, problem, fix string) {
	// A value that ends in MB or GB is no quantity, whatever its unknown part holds.
	if v.Known() || fix == quantityFix && strings.HasSuffix(v.Str(), "B") {
		s.broken[f.path] = true
		refuse(s.found, badValue, v.Where().Or(f.Where()), knownPart(v.Str()), problem, fix).
			About(finding.Setting, f.subject()).Over(v.Text())
	}
}

// conflict reports settings that kubelet refuses together, at the first that the user wrote. Where something unknown
// may override a default, it does so only if the user wrote them all.
func (s *startup) conflict(problem, fix string, involved ...setting) {
	var at text.Origin
	subject := involved[0].path
	for _, f := range involved {
		if !f.complete() || s.partial && !f.userOrigin().IsUser() {
			return
		}
		if !at.IsUser() && f.IsSet() {
			at, subject = f.userOrigin(), f.path
		}
	}
	s.broken[involved[0].path] = true
	s.found.Add(conflict, at, "%s", problem).So(exits).About(finding.Setting, subject).Fixf("%s", fix)
}

// userOrigin is a place within the setting that the user wrote, if there is one.
func (f setting) userOrigin() text.Origin {
	at := f.Where()
	for _, leaf := range f.Leaves(nil) {
		at = at.Or(leaf.Where())
	}
	return at
}

// describe names a value for a message about its type.
func describe(v *value.Value) string {
	switch {
	case v.Kind() == value.String:
		return fmt.Sprintf("the string %q", v.Str())
	case v.Kind() == value.Bool:
		return "the boolean " + v.Str()
	case v.IsScalar():
		return "the number " + v.Str()
	}
	return v.Kind().String()
}
