// Package lazyregexp compiles regular expressions on first use, since one run needs few of them.
package lazyregexp

import (
	"regexp"
	"sync"
)

// lazy is smaller than a sync.OnceValue, which counts since every start makes hundreds.
type lazy struct {
	expression string
	compiled   *regexp.Regexp
	once       sync.Once
	whole      bool
}

func (l *lazy) get() *regexp.Regexp {
	l.once.Do(func() {
		if l.whole {
			l.expression = `^(?:` + l.expression + `)$`
		}
		l.compiled = regexp.MustCompile(l.expression)
	})
	return l.compiled
}

// New is regexp.MustCompile, deferred until first use.
//
//go:noinline
func New(expression string) func() *regexp.Regexp { return (&lazy{expression: expression}).get }

// AtMost is Whole with a limit in bytes. A count such as {0,99} compiles to that many copies of what it repeats.
func AtMost(limit int, expression string) func(string) bool {
	matches := Whole(expression)
	return func(s string) bool { return len(s) <= limit && matches(s) }
}

// Whole returns a test of whether all of a string matches.
//
//go:noinline
func Whole(expression string) func(string) bool {
	l := &lazy{expression: expression, whole: true}
	return func(s string) bool { return l.get().MatchString(s) }
}
