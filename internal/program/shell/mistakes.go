package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/internal/text"
)

// This file finds what is valid shell, and yet cannot be what its author meant.

// spacedAssignment names the variable of `NAME = value` or `NAME= value`, which are commands to the shell.
func (s *Shell) spacedAssignment(c *Call, expr *syntax.CallExpr) string {
	first := c.Args[0].String()
	if s.funcs.get(first) != nil {
		return ""
	}
	switch {
	case len(expr.Assigns) == 0 && len(expr.Args) > 1 && startsWith(expr.Args[1], "="):
		// In lower case it may be a program, as in tr = -.
		isVariable := first == strings.ToUpper(first) || builtins[first] == nil && s.script.usageOf(first).expanded
		if isVariable && syntax.ValidName(first) && first == Literal(expr.Args[0]) {
			return first
		}
	case len(expr.Assigns) == 1 && len(expr.Args) == 1 && expr.Assigns[0].Value == nil && expr.Assigns[0].Array == nil:
		name := expr.Assigns[0].Name.Value
		use := s.script.usageOf(name)
		// A variable that is set or is tested may be emptied for one command on purpose.
		mayBeEmptied := s.vars.get(name) != nil || s.tainted || use.tested
		mayBeProgram := builtins[first] != nil || strings.IndexAny(first, "/.") == 0 || clearsForCommand(name+"= "+first)
		if use.expanded && !mayBeEmptied && !mayBeProgram {
			return name
		}
	}
	return ""
}

// clearsForCommand knows the variables that programs read, and the programs that run without an argument.
var clearsForCommand = lazyregexp.Whole(`(?i:LANG|LC_\w+|TZ|TERM|\w*PAGER|\w+_proxy|LD_\w+)= .*|` +
	`\w+= (?:date|env|printenv|locale|hostname|id|whoami|uname|nproc|ls|df|lsblk|sync|ldconfig|make|update-ca-\w+)`)

// UnusedVariables lists the variables that the script has set for itself and never uses. One of them may be what an
// UnsetVariable was meant to be, unless the script sets that too. It is for use while OnEvent runs.
func (e Event) UnusedVariables() []string {
	s := e.sh
	if s.script.usageOf(e.Name).assigned {
		return nil
	}
	return slices.DeleteFunc(s.variables(), func(name string) bool {
		return s.vars.get(name).exported || s.script.usageOf(name) != usage{assigned: true, mentions: 1}
	})
}

// InWord returns the word or here-document that an UnsetVariable is in, and what comes before the variable there. Both
// are as written, but without the shell's quotes. It is for use while OnEvent runs.
func (e Event) InWord() (word, before string) {
	sc := e.sh.script
	var b strings.Builder
	var spell func([]syntax.WordPart)
	spell = func(parts []syntax.WordPart) {
		for _, part := range parts {
			switch part := part.(type) {
			case *syntax.SglQuoted:
				b.WriteString(part.Value)
			case *syntax.DblQuoted:
				spell(part.Parts)
			case *syntax.Lit:
				b.WriteString(part.Value)
			default:
				if sc.origin(part) == e.At {
					before = b.String()
				}
				b.WriteString(sc.span(part).String())
			}
		}
	}
	if e.sh.expanding != nil {
		spell(e.sh.expanding.Parts)
	}
	e.sh.m.spend(b.Len())
	return b.String(), before
}

// IsCommandLine reports a command word that holds its arguments too, and so names no program.
func (c *Call) IsCommandLine() bool {
	s := c.sh
	program, rest, spaced := strings.Cut(c.command.String(), " ")
	if !spaced || c.Path == "" || text.HasHole(program) || s.m.FS.Stat(c.Path).Exists == Yes || !s.m.FS.Stat(c.Path).At.IsZero() {
		return false
	}
	file := s.m.FS.Stat(s.abs(program))
	return !strings.Contains(program, "/") || strings.HasPrefix(rest, "--") || file.Exists == Yes && !file.Mode.IsDir()
}

// reportPlaceholder reports redirections that start with <name>, where no such file is known.
func (s *Shell) reportPlaceholder(redirs []*syntax.Redirect) bool {
	if len(redirs) < 2 || redirs[0].Op != syntax.RdrIn || redirs[1].OpPos != redirs[0].Word.End() {
		return false
	}
	name := redirs[0].Word.Lit()
	if name == "" || strings.ContainsAny(name, "/.") || text.HasHole(name) || s.m.FS.Knows(s.abs(name)) {
		return false
	}
	s.report(Event{Kind: Placeholder, At: s.script.origin(redirs[0].Word), Name: name})
	return true
}

// isTight reports a test whose bracket touches a word.
func isTight(c *Call, expr *syntax.CallExpr) bool {
	if len(c.Args) == 0 || !startsWith(expr.Args[0], "[") {
		return false
	}
	first, last := Literal(expr.Args[0]), c.Args[len(c.Args)-1]
	written := last.Word.String()
	return strings.HasSuffix(written, "]") &&
		(first != "[" && first != "[[" || first == "[" && last.String() != "]" && !strings.Contains(written, "["))
}

var bracedName = lazyregexp.New(`^\{[A-Za-z_]\w*[}:\[#%]`)

// noteEscape reports Terraform's $${name}, where nothing has made it ${name}.
func (s *Shell) noteEscape(exp *syntax.ParamExp) {
	if !exp.Short || exp.Param == nil || exp.Param.Value != "$" {
		return
	}
	if found := bracedName().FindString(s.script.source.String()[s.script.offset(exp.End()):]); found != "" {
		s.report(Event{Kind: TemplateEscape, At: s.script.origin(exp), Name: found[1 : len(found)-1]})
	}
}

// onlyShows knows the sed programs that trim or mark a file for a log.
var onlyShows = lazyregexp.Whole(`(?s).*[dq]|s.\^[/|#].*`)

var assignsInJQ = lazyregexp.New(`^\s*\.[^=!<>]*=[^=]`)

// noteUnsaved reports the edited text of one file that is only printed.
func (s *Shell) noteUnsaved(c *Call, files []Arg) {
	to := s.fds[1]
	// Its own redirection may lead into >(command), which is not followed.
	kept := to.captured || to.at == s.m.innermost || to.file != "" && !strings.HasPrefix(to.file, "/var/log/")
	if len(files) == 1 && !kept {
		s.report(Event{Kind: EditUnsaved, At: c.At, Name: c.Name, Path: s.abs(files[0].String())})
	}
}
