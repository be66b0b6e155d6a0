// Package memo spares a costly function the calls that repeat its last one.
package memo

import "sync/atomic"

// Last returns f, which then runs only for an argument other than its last. That suits what the boots of one group
// share, and often those of a whole cluster, and it holds no more however long a process lives. Callers share the result.
func Last[A comparable, R any](f func(A) R) func(A) R {
	type call struct {
		argument A
		result   R
	}
	var last atomic.Pointer[call]
	return func(argument A) R {
		c := last.Load()
		if c == nil || c.argument != argument {
			c = &call{argument, f(argument)}
			last.Store(c)
		}
		return c.result
	}
}
