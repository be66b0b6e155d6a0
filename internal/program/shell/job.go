package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/nodeboot/nodeboot/internal/text"
)

// job is a command that was started with &. It is followed to its end at once.
type job struct {
	ending
	written []string // until the script has waited for it
}

func (s *Shell) startJob(stmt *syntax.Stmt) {
	logged := s.m.FS.Now()
	s.m.background++
	s.subshell(func() {
		if s.fds[0].pipe != "" { // Whether it has the input depends on where that comes from.
			s.fds[0] = s.m.newPipe(line(s.m.fresh(text.Hole(s.m.innermost, "the input"))))
		}
		s.redirected(stmt)
	})
	s.m.background--
	j := &job{ending: s.ending}
	for _, change := range s.m.FS.log[logged:] {
		j.written = append(j.written, change.Path)
	}
	s.lastJob = s.m.fresh(text.Hole(s.script.origin(stmt), "$!"))
	put(&s.m.jobs, s.lastJob.String(), j)
	s.jobs = append(slices.Clip(s.jobs), j)
	s.m.spend(8 * len(s.jobs))
	s.conclude(Success)
}

// racing reports whether a job that may still be running writes a file.
func (s *Shell) racing(file string) bool {
	return slices.ContainsFunc(s.jobs, func(j *job) bool {
		return s.m.spend(1+len(j.written)) && slices.Contains(j.written, s.m.FS.resolve(file))
	})
}

func (s *Shell) wait(c *Call) Status {
	o := c.leadingOptions("p", "")
	switch {
	case o.Has("n") && s.lacks("wait -n", bash43):
		return misuse
	case len(o.Given) > 0:
		if name, ok := o.Value("p"); ok {
			s.setNamed(name, c.Hole())
		}
		return Unknown
	case len(o.Operands) == 0:
		s.jobs = nil
		return Success
	}
	status := Assumed
	for _, id := range o.Words() {
		// A job that was waited for before may be forgotten.
		if i := slices.Index(s.jobs, s.m.jobs[id]); i >= 0 {
			status, s.inexact = s.jobs[i].status, s.jobs[i].vague
			s.jobs = slices.Delete(slices.Clone(s.jobs), i, i+1)
		} else {
			status = Unknown
		}
	}
	return status
}

// kill leaves open how a job ends. A signal to the shell itself is a way of failing, if it depends on a branch.
func (s *Shell) kill(c *Call) Status {
	status, words := s.program(c), c.Strings()
	if slices.Contains(words, "-0") || slices.Contains(words, "-l") {
		return Unknown
	}
	for _, word := range words {
		if j := s.m.jobs[word]; j != nil {
			j.status = Unknown
		}
		if shown := text.Show(word); text.OneOf(strings.TrimPrefix(shown, "-"), "$$ $BASHPID") || word == "0" {
			if c.Certain() && s.beforeTrap == nil && s.m.background == 0 {
				s.stopFollowing("the script sends itself a signal")
			}
			s.vague = true
			s.exit(Exited, Failure, c.At, c.Source.String())
		}
	}
	return status
}
