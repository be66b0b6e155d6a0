package shell

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/text"
)

// option is a set of the options of set and shopt that the reader models, but for -e and -u.
type option uint32

const (
	allexport option = 1 << iota
	errtrace
	functrace
	monitor
	noclobber
	noglob
	pipefail
	posix
	xtrace
	verbose
	braceExpand
	dotglob
	expandAliases
	extglob
	failglob
	globstar
	inheritErrexit
	lastpipe
	nocaseglob
	nocasematch
	nullglob
	patsubReplacement
	xpgEcho
	dash // the shell is dash, of which only echo and the lack of braces are modelled
)

// setOnly are the options of set.
const setOnly = dotglob - 1

// options says which are on, and which depend on a branch or on the version of bash.
type options struct{ on, unsure option }

func (s *Shell) option(o option) Answer {
	if s.options.unsure&o != 0 {
		return Maybe
	}
	return answer(s.options.on&o != 0)
}

func (o *options) put(which option, to Answer) {
	o.on, o.unsure = o.on&^which, o.unsure&^which
	switch to {
	case Yes:
		o.on |= which
	case Maybe:
		o.unsure |= which
	case No:
	}
}

// take copies the options of set, and leaves those of shopt.
func (o *options) take(from options) {
	o.on, o.unsure = o.on&^setOnly|from.on&setOnly, o.unsure&^setOnly|from.unsure&setOnly
}

var (
	// setLetters gives the name of each letter of set.
	setLetters = map[byte]string{
		'a': "allexport", 'b': "notify", 'e': "errexit", 'f': "noglob", 'h': "hashall", 'k': "keyword", 'm': "monitor",
		'n': "noexec", 'p': "privileged", 't': "onecmd", 'u': "nounset", 'v': "verbose", 'x': "xtrace", 'B': "braceexpand",
		'C': "noclobber", 'E': "errtrace", 'H': "histexpand", 'P': "physical", 'T': "functrace",
	}
	setNames = map[string]option{
		"allexport": allexport, "braceexpand": braceExpand, "errtrace": errtrace, "functrace": functrace, "monitor": monitor,
		"noclobber": noclobber, "noglob": noglob, "pipefail": pipefail, "verbose": verbose, "xtrace": xtrace,
		"posix": posix | inheritErrexit | expandAliases,
		// These change nothing that the reader states.
		"notify": 0, "hashall": 0, "histexpand": 0, "history": 0, "ignoreeof": 0, "nolog": 0, "privileged": 0, "emacs": 0, "vi": 0,
	}
	shoptNames = map[string]option{
		"dotglob": dotglob, "expand_aliases": expandAliases, "extglob": extglob, "failglob": failglob, "globstar": globstar,
		"inherit_errexit": inheritErrexit, "lastpipe": lastpipe, "nocaseglob": nocaseglob, "nocasematch": nocasematch,
		"nullglob": nullglob, "patsub_replacement": patsubReplacement, "xpg_echo": xpgEcho,
		// These change nothing that the reader states.
		"checkhash": 0, "checkwinsize": 0, "cmdhist": 0, "histappend": 0, "huponexit": 0, "shift_verbose": 0, "cdspell": 0,
		"gnu_errfmt": 0, "lithist": 0,
	}
	shoptSince = map[string]int{"inherit_errexit": bash44, "patsub_replacement": bash52}
)

// setOption is set -o name. It reports whether bash has the name.
func (s *Shell) setOption(name string, on bool) bool {
	switch which, modelled := setNames[name]; {
	case name == "errexit":
		s.errexit = on
	case name == "nounset":
		s.nounset = on
	case modelled:
		s.options.put(which, answer(on))
		if name == "posix" && s.m.since(bash44) == No {
			s.options.put(inheritErrexit, answer(on))
		}
	case text.OneOf(name, "keyword noexec onecmd physical") && !on, text.HasHole(name):
	case text.OneOf(name, "keyword noexec onecmd physical interactive-comments"):
		s.stopFollowing("the option " + name + " is not modelled")
	default:
		return false
	}
	return true
}

// setOptions applies the options of set or bash, and returns what follows them.
func (s *Shell) setOptions(args []Arg) (operands []Arg, given bool, status Status) {
	for i := 0; i < len(args); i++ {
		word := args[i].String()
		if word == "--" || word == "-" {
			return args[i+1:], word == "--" || i+1 < len(args), Success
		}
		if word == "" || word[0] != '-' && word[0] != '+' {
			return args[i:], true, Success
		}
		for k := 1; k < len(word) && !text.HasHole(word); k++ {
			name, on := setLetters[word[k]], word[0] == '-'
			if word[k] == 'o' && i+1 == len(args) {
				s.printUnknown("the options")
				break
			}
			if word[k] == 'o' {
				i++
				name = args[i].String()
			}
			if !s.setOption(name, on) {
				return nil, false, misuse
			}
		}
	}
	return nil, false, Success
}

// start takes the name that the shell was started by, and its options.
func (s *Shell) start(program string, args []Arg) {
	if name := path.Base(program); name == "dash" || name == "sh" && s.m.Dash {
		s.options.put(dash|xpgEcho|inheritErrexit|expandAliases, Yes)
		s.options.put(braceExpand, No)
	} else if name == "sh" {
		s.setOption("posix", true)
	}
	for i := 0; i < len(args); i++ {
		word := args[i].String()
		if word == "--posix" {
			s.setOption("posix", true)
		}
		if len(word) < 2 || word[1] == '-' || text.HasHole(word) || word[0] != '-' && word[0] != '+' {
			continue
		}
		for _, letter := range []byte(word[1:]) {
			switch on := word[0] == '-'; {
			case letter == 'o' && i+1 < len(args):
				i++
				s.setOption(args[i].String(), on)
			case letter == 'O' && i+1 < len(args):
				i++
				s.setShopt(args[i].String(), on)
			default:
				s.setOption(setLetters[letter], on)
			}
		}
	}
}

// printUnknown prints lines that are not known.
func (s *Shell) printUnknown(what string) { s.print(line(s.m.fresh(text.Hole(s.m.innermost, what)))) }

func (s *Shell) set(c *Call) Status {
	if len(c.Args) == 0 {
		s.printUnknown("the variables")
	}
	// Bash checks all the letters before it sets any.
	for _, word := range c.Strings() {
		if word == "--" || len(word) < 2 || word[0] != '-' && word[0] != '+' {
			break
		}
		unknown := func(letter byte) bool { return letter != 'o' && setLetters[letter] == "" }
		if !text.HasHole(word) && slices.ContainsFunc([]byte(word[1:]), unknown) {
			return misuse
		}
	}
	operands, given, status := s.setOptions(c.Args)
	if given {
		s.params = operands
	}
	return status
}

func (s *Shell) setShopt(name string, on bool) Status {
	which, modelled := shoptNames[name]
	switch {
	case !modelled:
		s.stopFollowing("shopt " + text.Show(name) + " is not modelled")
	case name == "patsub_replacement" && !on: // It is off wherever it is lacking.
		s.options.put(which, No)
		return s.m.since(bash52).status()
	case shoptSince[name] != 0 && s.lacks("shopt "+name, shoptSince[name]):
		return Failure
	}
	s.options.put(which, answer(on))
	return Success
}

func (s *Shell) shopt(c *Call) Status {
	o := c.leadingOptions("", "")
	if !o.Only("s u o p q") || o.Has("s") && o.Has("u") {
		return s.fails()
	}
	if !o.Has("s", "u") || len(o.Operands) == 0 {
		return s.askShopt(o)
	}
	status := Success
	for _, name := range o.Words() {
		if !o.Has("o") {
			status = cmp.Or(s.setShopt(name, o.Has("s")), status)
		} else if !s.setOption(name, o.Has("s")) {
			status = Unknown
		}
	}
	return status
}

func (s *Shell) askShopt(o Options) Status {
	name, on := strings.Join(o.Words(), " "), Maybe
	if which := shoptNames[name]; which != 0 && !o.Has("o") && s.m.since(shoptSince[name]) == Yes {
		on = s.option(which)
	}
	switch {
	case o.Has("q"):
	case o.Has("p") && on != Maybe:
		s.print(text.At(s.m.innermost, "shopt "+map[Answer]string{Yes: "-s ", No: "-u "}[on]+name+"\n"))
	default:
		s.printUnknown("the options")
	}
	return on.status()
}
