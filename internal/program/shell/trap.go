package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/nodeboot/nodeboot/internal/text"
)

// trap holds an action for each way that the branches have set it. An empty one does nothing.
type trap []text.Text

type traps struct{ exitTrap, errTrap, returnTrap trap }

func (s *Shell) mergeTraps(other traps) {
	merge := func(a, b trap) trap {
		if len(a) == 0 != (len(b) == 0) {
			a, b = slices.Concat(a, b), trap{{}}
		}
		return union(a, b, text.Text.String)
	}
	s.traps = traps{merge(s.exitTrap, other.exitTrap), merge(s.errTrap, other.errTrap), merge(s.returnTrap, other.returnTrap)}
}

// hideTraps takes away those that a function or a subshell does not inherit.
func (s *Shell) hideTraps() {
	hide := func(t *trap, inherited Answer) {
		if inherited == No {
			*t = nil
		} else if inherited == Maybe && len(*t) > 0 {
			*t = union(*t, trap{{}}, text.Text.String)
		}
	}
	hide(&s.errTrap, s.option(errtrace))
	hide(&s.returnTrap, s.option(functrace))
}

// restoreTraps gives the caller its own back, unless the function has set others.
func (s *Shell) restoreTraps(caller traps) {
	if len(s.errTrap) == 0 && s.option(errtrace) != Yes {
		s.errTrap = caller.errTrap
	}
	if len(s.returnTrap) == 0 && s.option(functrace) != Yes {
		s.returnTrap = caller.returnTrap
	}
}

// runTrap leaves the status as it was, unless the action exits.
func (s *Shell) runTrap(t *trap) {
	if len(*t) == 0 || !s.live() || slices.Contains(s.trapping, t) {
		return
	}
	before := s.ending
	defer override(&s.beforeTrap, &before)()
	defer override(&s.trapping, append(slices.Clip(s.trapping), t))()
	s.fork(pluck(*t, func(action text.Text) func() {
		return func() {
			if s.follow(action, Process{}); s.live() {
				s.ending = before
			}
		}
	})...)
}

func (s *Shell) trap(c *Call) Status {
	o := c.leadingOptions("", "")
	if len(o.Given) > 0 || len(o.Operands) == 0 {
		return s.inform(c)
	}
	action, signals := trap{o.Operands[0].Text}, o.Words()[1:]
	if first := o.Words()[0]; len(signals) == 0 || first != "" && strings.Trim(first, "0123456789") == "" {
		action, signals = nil, o.Words()
	} else if first == "-" {
		action = nil
	}
	status := Success
	for _, signal := range signals {
		switch name := strings.ToUpper(signal); name {
		case "EXIT", "0":
			if s.exitTrap = action; s.inSubshell && s.unchecked != nil && s.m.since(bash51) != Yes {
				s.exitTrap = union(action, trap{{}}, text.Text.String) // It may not run in a pipeline.
			}
		case "ERR":
			s.errTrap = action
		case "RETURN":
			s.returnTrap = action
		case "DEBUG", "CHLD", "SIGCHLD", "17":
			s.blurSetBy(action)
		default:
			if !text.OneOf(strings.TrimPrefix(name, "SIG"), "HUP INT QUIT ABRT USR1 USR2 PIPE ALRM TERM 1 2 3 6 13 14 15") {
				status = Assumed
			}
		}
	}
	return status
}

// blurSetBy is for a trap that runs all the time. The usual one only sets variables, or prints to the errors.
func (s *Shell) blurSetBy(action trap) {
	if len(action) == 0 {
		return
	}
	sc := s.m.parse(action[0])
	harmless := sc.err == ""
	walk(sc.stmts, func(n syntax.Node) {
		switch n := n.(type) {
		case *syntax.Stmt:
			call, simple := n.Cmd.(*syntax.CallExpr)
			logs := isCallOf(n.Cmd, "echo") && len(n.Redirs) == 1 && n.Redirs[0].Word.Lit() == "2" && n.Redirs[0].Op == syntax.DplOut
			harmless = harmless && simple && (logs || len(n.Redirs) == 0 && (len(call.Args) == 0 || isCallOf(call, ":", "logger")))
		case *syntax.Assign:
			v := s.vars.get(n.Name.Value).clone()
			v.blurred = true
			s.vars.set(n.Name.Value, v)
		case *syntax.UnaryArithm, *syntax.BinaryArithm:
			harmless = false
		}
	})
	if !harmless {
		s.stopFollowing("a trap that runs with every command is not modelled")
	}
}
