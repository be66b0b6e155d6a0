package shell

import (
	"slices"

	"mvdan.cc/sh/v3/syntax"

	"github.com/nodeboot/nodeboot/internal/text"
)

type eventKey struct {
	kind    EventKind
	at      text.Origin
	name    string
	certain bool
}

func (m *Machine) report(e Event) {
	e.Branch = m.FS.branch
	key := eventKey{e.Kind, e.At, e.Name, e.Branch.Certain()}
	if m.OnEvent == nil || m.spent != "" || m.reported[key] {
		return
	}
	put(&m.reported, key, true)
	m.OnEvent(e)
}

func (m *Machine) next() int {
	m.serial++
	return m.serial
}

// Shell is the state of one shell process.
type Shell struct {
	m     *Machine
	name  string // $0
	vars  journal[*variable]
	funcs journal[*function]
	settings
	flow flow

	noHome              bool
	script              *script        // that of the running statement
	statement           *Statement     // the top-level one that is running, or else one that nobody reads
	frames              []*activation  // the running functions
	around              Structure      // of the running statement
	awaited             syntax.Command // what the innermost loop waits for
	waiting             bool           // a loop around it sleeps
	expanding           *syntax.Word   // the word or here-document that is being expanded
	emptyList           bool           // an empty "$@" was expanded
	forked              bool           // the redirections of a program are being expanded
	erred               bool           // source found no file, or eval no valid syntax
	ownIFS              bool           // the command that is being redirected has an IFS of its own
	inTest              bool           // within [[ ]]
	loops               int
	outerLoops          bool // it is a subshell within a loop
	inSubshell          bool
	substituting        bool // it is the subshell of a $(…)
	failureEnds         bool // if that fails, set -e ends the script
	returns             int  // how many functions and sourced files enclose it
	pending             []pending
	unset               []string     // met by the expansion that is under way
	mayFail, maySucceed bool         // ways that exit so were left aside
	captured            ending       // of the last command substitution
	assigning           bool         // the command has only assignments, so that is its status
	piping              bool         // the running pipeline is the start of a longer one
	unchecked           *syntax.Stmt // the part of a pipeline that is running
	trapping            []*trap      // those that are running
	inexact             bool         // the status that the running command gives is to be vague
	beforeTrap          *ending      // the status, while a trap runs
}

// settings is the part of a shell that is small enough to copy for each branch and subshell.
type settings struct {
	errexit, nounset bool
	options          options
	keptOptions      *keptOptions

	tainted bool // unknown text was sourced, so any variable may be set
	cwd     string
	dirs    []string // of pushd
	params  []Arg
	aliases []string
	lastJob text.Text // $!
	jobs    []*job    // that it has not waited for
	descriptors
	traps
	ending
}

// ending is how a command ended.
type ending struct {
	status Status
	vague  bool // the status is a failure, but its number is not known
}

type function struct {
	body     *syntax.Stmt
	script   *script
	other    *function // the definition in another branch
	maybe    bool      // some branch has no definition
	exported bool
}

func (m *Machine) newShell(p Process) *Shell {
	s := &Shell{m: m, name: p.Path, statement: &Statement{}}
	s.cwd = "/"
	s.cwd = s.abs(p.Dir)
	m.spend(itemCost * (len(p.Env) + len(p.Args) + 8))
	for name, value := range p.Env {
		s.vars.set(name, &variable{items: scalar(value), exported: true})
	}
	s.vars.set("IFS", &variable{items: scalar(text.Plain(" \t\n"))})
	s.options.put(braceExpand, Yes)
	s.options.put(patsubReplacement, m.since(bash52))
	for fd := 3; fd < len(s.fds); fd++ {
		s.fds[fd].closed = true
	}
	s.around.Script, s.noHome = p.Name, p.NoHome
	s.params = pluck(p.Args, func(arg text.Text) Arg { return Arg{Text: arg, Word: arg} })
	return s
}

func (s *Shell) report(e Event) {
	e.Structure, e.sh = s.structure(), s
	s.m.report(e)
}

// listed is a name in one of the lists of a Statement.
type listed struct {
	list *[]string
	name string
}

func (st *Statement) note(list *[]string, name string) {
	if key := (listed{list, name}); !st.seen[key] {
		put(&st.seen, key, true)
		*list = append(*list, name)
	}
}

// override gives a variable another value, until the result is called.
func override[T any](variable *T, value T) (restore func()) {
	outer := *variable
	*variable = value
	return func() { *variable = outer }
}

// put stores a value in a map, which it makes if there is none yet.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

//go:noinline
func pluck[T, V any](from []T, field func(T) V) []V {
	values := make([]V, len(from))
	for i, one := range from {
		values[i] = field(one)
	}
	return values
}

// sortedSet gives the names in order, each once. It is nil if there are none.
func sortedSet(names []string, more ...string) []string {
	all := slices.Concat(names, more)
	slices.Sort(all)
	return slices.Compact(all)
}
