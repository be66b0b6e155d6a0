package shell

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/nodeboot/nodeboot/internal/text"
)

type command func(*Shell, *Call) Status

func always(status Status) command { return func(*Shell, *Call) Status { return status } }

// builtins are the shell's own commands, and tools the programs that it follows. They refer back to the tables,
// so init has to fill those.
var builtins, tools map[string]command

func init() {
	builtins = byName(map[string]command{
		": true":                                always(Success),
		"false":                                 always(Failure),
		"echo":                                  (*Shell).echo,
		"printf":                                (*Shell).printf,
		"test [":                                (*Shell).test,
		"set":                                   (*Shell).set,
		"shopt":                                 (*Shell).shopt,
		"shift":                                 (*Shell).shift,
		"let":                                   (*Shell).let,
		"cd pushd popd":                         (*Shell).cd,
		"pwd":                                   (*Shell).pwd,
		"exit return":                           (*Shell).leave,
		"break continue":                        (*Shell).leaveLoop,
		"trap":                                  (*Shell).trap,
		"wait":                                  (*Shell).wait,
		"eval":                                  (*Shell).eval,
		"source .":                              (*Shell).source,
		"exec":                                  (*Shell).exec,
		"command builtin type hash":             (*Shell).command,
		"read":                                  (*Shell).read,
		"mapfile readarray":                     (*Shell).mapfile,
		"getopts":                               (*Shell).getopts,
		"unset":                                 (*Shell).unsetNames,
		"export declare typeset local readonly": (*Shell).declareWords,
		"alias unalias":                         (*Shell).alias,
		"umask ulimit disown":                   (*Shell).limit,
		"caller compgen dirs help history jobs times bind complete compopt": (*Shell).inform,
		"enable fc fg bg suspend logout":                                    (*Shell).stopAt,
	})
	tools = modelledTools()
	for name := range strings.FieldsSeq("echo printf test [ true false pwd") {
		tools[name] = builtins[name]
	}
}

// fails is the status of a builtin that surely fails, with a number that depends on the version of bash.
func (s *Shell) fails() Status {
	s.inexact = true
	return Failure
}

// passOn is the status of a builtin that ends as the last command that it ran.
func (s *Shell) passOn() Status {
	s.inexact = s.vague
	return s.status
}

// inform stands for the builtins that only print what the reader does not keep.
func (s *Shell) inform(c *Call) Status {
	c.Print(line(c.Hole()))
	return Unknown
}

func (s *Shell) stopAt(c *Call) Status {
	s.stopFollowing(c.Name + " is not modelled here")
	return Unknown
}

// limit stands for the builtins that print a setting of the process, or change it.
func (s *Shell) limit(c *Call) Status {
	if o := c.Options("", ""); len(o.Operands) == 0 && c.Name != "disown" {
		c.Print(line(c.Hole()))
	}
	return Assumed
}

// alias only notes the names. They matter if one is used while aliases are expanded.
func (s *Shell) alias(c *Call) Status {
	status := Success
	for _, word := range c.Strings() {
		if name, _, defines := strings.Cut(word, "="); defines && s.m.spend(16*len(s.aliases)) {
			s.aliases = append(slices.Clip(s.aliases), name)
		} else {
			status = Assumed
		}
	}
	if c.Name == "alias" && (status != Success || len(c.Args) == 0) {
		return s.inform(c)
	}
	return status
}

func (s *Shell) let(c *Call) Status {
	n := known(0)
	for _, expr := range c.Args {
		if n = s.evaluate(expr.Text); n.fault != "" {
			break
		}
	}
	return n.truth().status()
}

// amount is a builtin's optional number. Bash's versions differ on any other arguments.
func amount(c *Call, fallback int) (int, bool) {
	if len(c.Args) == 0 {
		return fallback, true
	}
	n, err := strconv.Atoi(strings.TrimSpace(c.Args[0].String()))
	return n, err == nil && len(c.Args) == 1
}

func (s *Shell) shift(c *Call) Status {
	n, ok := amount(c, 1)
	switch {
	case !ok && len(c.Args) > 1:
		return s.stopAt(c)
	case !ok && c.Args[0].Known(), n < 0:
		return s.fails()
	case !ok && len(s.params) == 0:
		return Assumed
	case !ok || slices.ContainsFunc(s.params[:min(n, len(s.params))], Arg.many):
		s.params = []Arg{{Text: s.m.fresh(text.Hole(c.At, "the arguments that shift leaves")), Loose: true}}
		return Assumed
	case n > len(s.params):
		return Failure
	}
	s.params = s.params[n:]
	return Success
}

// destination is where cd, pushd or popd leads.
func (s *Shell) destination(c *Call) (target string, prints bool) {
	o := c.leadingOptions("", "")
	word, unknown := strings.Join(o.Words(), " "), "/"+s.m.fresh(text.Hole(c.At, "$PWD")).String()
	_, searches := s.Get("CDPATH")
	variable := func(name, fallback string) string {
		if value, ok := s.Get(name); ok {
			return s.abs(value.String())
		}
		return fallback
	}
	switch {
	case c.Name == "popd" && len(c.Args) == 0:
		return s.dirs[len(s.dirs)-1], true
	case !o.Only("L") || len(o.Operands) > 1, c.Name != "cd" && (word == "" || word[0] == '+'), searches && !path.IsAbs(word):
		if c.Name != "cd" {
			s.dirs = pluck(s.dirs, func(string) string { return unknown })
		}
		return unknown, c.Name != "cd" || searches
	case len(o.Operands) == 0:
		return variable("HOME", "/root"), false
	case word == "-":
		return variable("OLDPWD", unknown), true
	case text.StartsWithHole(word):
		return path.Clean("/" + word), c.Name != "cd"
	}
	if !path.IsAbs(word) { // Unlike any other command, cd goes back through a link.
		word = path.Join(s.cwd, word)
	}
	return s.abs(word), c.Name != "cd"
}

func (s *Shell) cd(c *Call) Status {
	if c.Name == "popd" && len(s.dirs) == 0 {
		return Failure
	}
	target, prints := s.destination(c)
	if len(target) >= maxPath {
		return Failure
	}
	if s.m.FS.absent(target) {
		s.report(Event{Kind: MissingFile, At: c.At, Name: c.Name, Path: target})
		return Failure
	}
	if n := s.m.FS.inode(s.m.FS.resolve(target)); n.Exists == Yes && !n.Mode.IsDir() && !opaque(n.content.text()) {
		return Failure
	}
	if c.Name == "pushd" && s.m.spend(16*len(s.dirs)) {
		s.dirs = append(slices.Clip(s.dirs), s.cwd)
	} else if c.Name == "popd" {
		s.dirs = s.dirs[:len(s.dirs)-1]
	}
	s.vars.set("OLDPWD", &variable{items: scalar(text.At(c.At, s.cwd))})
	s.cwd = target
	s.vars.set("PWD", nil)
	if prints {
		s.printUnknown("the directories")
	}
	if s.m.FS.isDir(target) {
		return Success
	}
	return Assumed
}

func (s *Shell) pwd(c *Call) Status {
	if len(c.Args) > 0 || !c.builtin && s.m.FS.linked {
		c.Print(line(c.Hole()))
		return Assumed
	}
	c.Print(text.At(c.At, s.cwd+"\n"))
	return Success
}

func (s *Shell) leave(c *Call) Status {
	end := s.ending
	if s.beforeTrap != nil && c.Name == "exit" {
		end = *s.beforeTrap
	}
	switch n, ok := amount(c, 0); {
	case len(c.Args) == 0:
	case ok && n < 0 && s.m.since(bash51) != Yes:
		end = ending{Failure, true}
	case ok:
		end = ending{status: Status(n & 0xff)}
	case len(c.Args) > 1 && !anyLoose(c.Args) && index(c.Args[0].String()) != 0:
		return s.stopAt(c)
	case c.Args[0].Known():
		end = ending{misuse, true}
	case strings.Trim(c.Args[0].Word.String(), `"`) == "$?":
		end = s.ending
	default:
		end = ending{status: Assumed}
	}
	switch {
	case c.Name == "exit":
		s.vague = end.vague
		s.exit(Exited, end.status, c.At, c.Source.String())
	case s.returns == 0:
		return s.fails()
	default:
		s.ending, s.flow = end, flow{jump: returning}
	}
	return end.status
}

func (s *Shell) leaveLoop(c *Call) Status {
	n, ok := amount(c, 1)
	switch {
	case s.loops == 0 && s.outerLoops: // Whether it ends the subshell depends on its kind, and on the version of bash.
		s.fork(func() { s.conclude(Success) }, func() { s.status, s.flow = Success, flow{jump: returning} })
		return Success
	case s.loops == 0:
		return Success
	case !ok || n < 1:
		return s.stopAt(c)
	}
	s.status, s.flow = Success, flow{jump: continuing, levels: min(n, s.loops)}
	if c.Name == "break" {
		s.flow.jump = breaking
	}
	return Success
}

func (s *Shell) eval(c *Call) Status {
	words := c.Texts()
	if len(words) > 0 && words[0].String() == "--" {
		words = words[1:]
	}
	s.inline(text.Join(words, " "))
	return s.passOn()
}

func (s *Shell) source(c *Call) Status {
	if len(c.Args) == 0 {
		return misuse
	}
	if name := c.Args[0]; strings.HasPrefix(name.String(), "/dev/") {
		content, _ := s.readFile(name.Text, c.Name)
		return s.sourceText(content, c.Args[1:])
	}
	file := c.shifted(c.Args)
	if s.locate(file); file.Path == "" { // It looks in the PATH first.
		file.Path = s.abs(c.Args[0].String())
	}
	file.Sourced = true
	if s.sourceRelease(file) {
		return Assumed
	}
	return s.program(file)
}

func (s *Shell) exec(c *Call) Status {
	o := c.leadingOptions("a", "")
	if len(o.Operands) == 0 {
		return Success
	}
	if len(o.Given) > 0 {
		return s.stopAt(c)
	}
	status := s.program(c.shifted(o.Operands))
	s.exitTrap, s.vague = nil, s.inexact
	s.exit(Exited, status, c.At, c.Source.String())
	return status
}

func (s *Shell) command(c *Call) Status {
	o := c.leadingOptions("", "")
	if len(o.Operands) == 0 {
		return Success
	}
	inner := c.shifted(o.Operands)
	name := inner.command.String()
	switch {
	case c.Name == "hash" && o.Has("p"):
		return s.stopAt(c)
	case c.Name == "builtin" && builtins[name] == nil && inner.command.Known():
		return Failure
	case c.Name != "type" && c.Name != "hash" && !o.Has("v", "V"):
		return s.dispatch(inner)
	}
	c.Print(line(c.Hole()))
	if len(o.Operands) == 1 && o.Only("v V t") && (s.defined(name) == Yes || builtins[name] != nil) {
		return Success
	}
	return Unknown
}

// getopts is not followed: the option and its value are unknown.
func (s *Shell) getopts(c *Call) Status {
	if len(c.Args) < 2 {
		return misuse
	}
	if len(c.Args) == 2 && len(s.params) == 0 && s.vars.get("OPTIND") == nil {
		s.setNamed(c.Args[1].Text, text.At(c.At, "?"))
		s.vars.set("OPTARG", &variable{})
		return Failure
	}
	for _, name := range []string{c.Args[1].String(), "OPTARG", "OPTIND"} {
		s.setItem(name, item{key: "0", value: s.m.fresh(text.Hole(c.At, "$"+name)), maybe: name == "OPTARG"})
	}
	return Unknown
}

// byName gives each of a key's space-separated names its own entry.
func byName(table map[string]command) map[string]command {
	commands := map[string]command{}
	for names, run := range table {
		for name := range strings.FieldsSeq(names) {
			commands[name] = run
		}
	}
	return commands
}
