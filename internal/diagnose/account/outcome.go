package account

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/diagnose"
)

// level says how sure a fault is.
type level int

const (
	passes level = iota
	unknown
	// likely is a fault that something unseen may make up for. It is unknown, unless the console shows its effect.
	likely
	// unsupported is against AWS's rules, though nodes often join in spite of it. It is the cause only if nothing else can be.
	unsupported
	// fails is sure. With no cause it is a fault that has no name, or that does not keep a node out.
	fails
)

// outcome is the answer to one question, or to a part of one.
type outcome struct {
	level             level
	cause             diagnose.Cause
	detail, fix, next string
	evidence          []diagnose.Evidence
}

func pass(format string, args ...any) outcome { return outcome{detail: fmt.Sprintf(format, args...)} }

func open(format string, args ...any) outcome {
	return outcome{level: unknown, detail: fmt.Sprintf(format, args...)}
}

func fail(cause diagnose.Cause, format string, args ...any) outcome {
	return outcome{level: fails, cause: cause, detail: fmt.Sprintf(format, args...)}
}

// absent is the outcome for something that a call should have given.
func (f *Facts) absent(call Call, what string) outcome {
	return open("%s", cmp.Or(f.Unread[call], fmt.Sprintf("%s does not list %s", call, what)))
}

func (o outcome) shownBy(call Call, text string) outcome {
	o.evidence = append(slices.Clip(o.evidence), diagnose.Evidence{File: string(call), Text: text})
	return o
}

func (o outcome) fixf(format string, args ...any) outcome {
	o.fix = fmt.Sprintf(format, args...)
	return o
}

func (o outcome) settledBy(command string) outcome {
	o.next = command
	return o
}

// but joins a fault and the doubt about it.
const but = "; but "

// atMost lowers a fault to a level, and adds why. An empty reason changes nothing.
func (o outcome) atMost(l level, why string) outcome {
	if why != "" && o.level > l {
		o.level, o.detail = l, o.detail+but+why
	}
	return o
}

// maxDetails is how many parts a check names.
const maxDetails = 3

// all is the outcome of parts that must all pass.
func all(parts ...outcome) outcome {
	worst := slices.MaxFunc(parts, func(a, b outcome) int { return cmp.Compare(a.level, b.level) })
	if worst.level > unknown {
		return worst
	}
	var details []string
	for _, part := range parts {
		for detail := range strings.SplitSeq(part.detail, "; ") {
			if part.level == worst.level && detail != "" && !slices.Contains(details, detail) {
				details = append(details, detail)
			}
		}
	}
	if worst.level == passes {
		details = details[:min(len(details), maxDetails)]
	}
	worst.detail = strings.Join(details, "; ")
	return worst
}

// anyOf is the outcome for the addresses of one name, of which a client tries one after the other.
func anyOf(parts ...outcome) outcome {
	if slices.ContainsFunc(parts, func(o outcome) bool { return o.level < fails }) {
		return all(parts...).atMost(likely, "another of its addresses may answer")
	}
	return parts[0]
}

// maxListed is how many items a message names.
const maxListed = 8

func list(items []string) string {
	if len(items) > maxListed {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:maxListed], ", "), len(items)-maxListed)
	}
	return cmp.Or(strings.Join(items, ", "), "none")
}

func spelt[T fmt.Stringer](items []T) (words []string) {
	for _, item := range items {
		words = append(words, item.String())
	}
	return words
}
