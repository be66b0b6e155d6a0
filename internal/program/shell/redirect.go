package shell

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/nodeboot/nodeboot/internal/text"
)

// descriptors are the open files of a shell.
type descriptors struct {
	fds [10]stream
	// high holds the others by their number, or by the hole that {name}> gave. It is never changed once stored.
	high map[string]stream
}

func (d *descriptors) descriptor(number string) stream {
	if n, err := strconv.Atoi(number); err == nil && n >= 0 && n < len(d.fds) {
		return d.fds[n]
	}
	return d.high[number]
}

func (d *descriptors) open(number string, to stream) {
	if n, err := strconv.Atoi(number); err == nil && n >= 0 && n < len(d.fds) {
		d.fds[n] = to
		return
	}
	d.high = maps.Clone(d.high)
	put(&d.high, number, to)
}

// descriptorAt is the number of the descriptor that a path stands for, or "".
func descriptorAt(file string) string {
	for _, dir := range []string{"/dev/fd/", "/proc/self/fd/"} {
		if number, ok := strings.CutPrefix(file, dir); ok {
			return number
		}
	}
	return map[string]string{"/dev/stdin": "0", "/dev/stdout": "1", "/dev/stderr": "2"}[file]
}

func (s *Shell) mergeDescriptors(other descriptors) {
	for i, a := range s.fds {
		s.fds[i] = mergeStreams(a, other.fds[i])
	}
	for number, b := range other.high {
		if a := s.high[number]; a != b && s.m.spend(itemCost*len(s.high)) {
			s.open(number, mergeStreams(a, b))
		}
	}
}

func mergeStreams(a, b stream) stream {
	switch {
	case a == b || b.closed:
		return a
	case a.closed:
		return b
	case a.pipe == "" && a.file == "":
		a, b = b, a
	}
	var others []stream
	for _, list := range []*[]stream{a.others, b.others} {
		if list != nil {
			others = append(others, *list...)
		}
	}
	b.others = nil
	target := func(to stream) string { return to.pipe + to.file }
	a.others = new(union([]stream{a}, append(others, b), target)[1:])
	a.offset, a.null = false, a.null && b.null
	return a
}

func isInput(r *syntax.Redirect) bool { return strings.HasPrefix(r.Op.String(), "<") }

// redirectedBy lists the descriptors that a redirection may change for one command.
func redirectedBy(r *syntax.Redirect) []string {
	switch {
	case r.N != nil:
		return []string{r.N.Value}
	case isInput(r):
		return []string{"0"}
	case r.Op == syntax.RdrAll || r.Op == syntax.AppAll || r.Op == syntax.DplOut && strings.Trim(r.Word.Lit(), "0123456789-") != "":
		return []string{"1", "2"}
	}
	return []string{"1"}
}

// keepsRedirections reports exec with no command.
func (c *Call) keepsRedirections() bool {
	return slices.Equal(c.Strings(), []string{"exec"}) || slices.Equal(c.Strings(), []string{"command", "exec"})
}

// restoreDescriptors undoes redirections, also for the ways that have jumped out of their command since mark.
func (s *Shell) restoreDescriptors(saved descriptors, redirs []*syntax.Redirect, mark int) {
	for _, r := range redirs {
		for _, number := range redirectedBy(r) {
			s.open(number, saved.descriptor(number))
			for _, p := range s.pending[min(mark, len(s.pending)):] {
				for i := range p.outcomes {
					p.outcomes[i].open(number, saved.descriptor(number))
				}
			}
		}
	}
}

// redirectFor is redirectAll for a call, or for another command if that is nil. Bash redirects a program once it has
// forked, so there an expansion sets no variable of the script, and its failure is only that of the command.
func (s *Shell) redirectFor(c *Call, stmt *syntax.Stmt) Status {
	call, _ := stmt.Cmd.(*syntax.CallExpr)
	setsIFS := func(a *syntax.Assign) bool { return a.Name.Value == "IFS" }
	defer override(&s.ownIFS, call != nil && slices.ContainsFunc(call.Assigns, setsIFS))()
	name := ""
	if c != nil && len(c.Args) > 0 {
		name = c.Args[0].String()
	}
	if name == "" || builtins[name] != nil || s.funcs.get(name) != nil {
		status := s.redirectAll(stmt)
		if status.Failed() && text.OneOf(name, specialBuiltins) {
			s.failSpecially(stmt)
		}
		return status
	}
	defer override(&s.forked, true)()
	s.vars.begin()
	defer s.vars.rollback()
	return s.redirectAll(stmt)
}

// specialBuiltins have rules of their own in POSIX.
const specialBuiltins = ": . source eval exec set shift trap unset"

// failSpecially ends a POSIX shell in which a special builtin has an error.
func (s *Shell) failSpecially(n syntax.Node) {
	if s.option(posix|dash) == Yes && s.live() {
		s.vague = true
		s.exit(Exited, Failure, s.script.origin(n), s.script.span(n).String())
	}
}

// redirectAll applies the redirections of a statement. The status is Unknown where one may fail.
func (s *Shell) redirectAll(stmt *syntax.Stmt) Status {
	all := Yes
	for i, r := range stmt.Redirs {
		works := No
		if s.live() && !s.reportPlaceholder(stmt.Redirs[i:]) {
			works = s.redirect(r, s.script.origin(stmt))
		}
		if all = all.and(works); works == No {
			if s.flow.jump == abandoning && (r.Hdoc != nil || s.forked) {
				s.flow = flow{}
			}
			s.complain()
			s.conclude(Failure)
			break
		}
	}
	return all.status()
}

// redirect applies one redirection, and reports whether it worked.
func (s *Shell) redirect(r *syntax.Redirect, at text.Origin) Answer {
	numbers := redirectedBy(r)
	if s.option(dash) == Yes && (r.Op == syntax.RdrAll || r.Op == syntax.AppAll) && r.Word.Lit() != "/dev/null" {
		s.stopFollowing("to dash, &> starts a job in the background")
	}
	if name, ok := strings.CutPrefix(numbers[0], "{"); ok && s.m.spend(itemCost*len(s.high)) {
		name = strings.TrimSuffix(name, "}")
		number, _ := s.Get(name)
		if r.Word.Lit() != "-" {
			number = s.m.fresh(text.Hole(at, "a file descriptor"))
			s.Set(name, number)
		}
		numbers[0] = number.String()
	}
	to, works := s.target(r, at)
	if works == No || !s.live() {
		return No
	}
	for _, number := range numbers {
		s.open(number, to)
	}
	return works
}

// target opens what a redirection leads to.
func (s *Shell) target(r *syntax.Redirect, at text.Origin) (stream, Answer) {
	if r.Op == syntax.Hdoc || r.Op == syntax.DashHdoc {
		return s.m.newPipe(s.heredoc(r)), Yes
	}
	if r.Op == syntax.WordHdoc {
		return s.m.newPipe(line(s.hereString(r.Word))), Yes
	}
	words := s.fields(r.Word)
	if len(words) != 1 || !s.live() { // "ambiguous redirect"
		return stream{}, No
	}
	name := words[0].Text
	number, moves := strings.CutSuffix(name.String(), "-")
	copies := r.Op == syntax.DplIn || r.Op == syntax.DplOut
	switch {
	case copies && number == "":
		return stream{closed: true}, Yes
	case copies && (strings.Trim(number, "0123456789") == "" || text.IsHole(number)):
		to := s.descriptor(number)
		if moves {
			s.open(number, stream{closed: true})
		}
		if to.closed && s.tainted {
			return stream{}, Yes
		}
		return to, answer(!to.closed)
	case r.Op == syntax.DplIn:
		return stream{}, No
	case r.Op == syntax.RdrInOut: // It writes over what the file holds.
		to, ok := s.create(name, true, "<>", at)
		if to.file != "" {
			s.m.FS.obscure(to.file, s.m.fresh(text.Hole(at, "content of "+to.file)))
		}
		return s.m.newPipe(line(s.m.fresh(text.Hole(at, "what "+name.String()+" gives")))), answer(ok)
	case isInput(r):
		content, ok := s.readFile(name, "<")
		from, file := s.m.newPipe(content), s.m.FS.inode(s.m.FS.resolve(s.abs(name.String())))
		from.inputs = s.m.pipedFrom[name.String()]
		if from.source, from.opened = file.Path, s.m.FS.Now(); file.Exists == Maybe && file.Written() {
			return from, Maybe
		}
		return from, answer(ok)
	}
	return s.openOutput(name, r.Op, at)
}

func (s *Shell) openOutput(name text.Text, op syntax.RedirOperator, at text.Origin) (stream, Answer) {
	appends, refused := op == syntax.AppOut || op == syntax.AppAll, No
	if file := s.abs(name.String()); !appends && op.String() != ">|" && !strings.HasPrefix(file, "/dev/") {
		refused = s.option(noclobber).and(s.m.FS.inode(s.m.FS.resolve(file)).Exists)
	}
	if refused == Yes {
		return stream{}, No
	}
	to, ok := s.create(name, appends, ">", at)
	if refused == Maybe && ok {
		s.m.FS.obscure(to.file, s.m.fresh(text.Hole(at, "content of "+to.file)))
		return to, Maybe
	}
	return to, answer(ok)
}

// hereString expands the word of <<<. Before 4.4, bash splits it and joins the fields again.
func (s *Shell) hereString(word *syntax.Word) text.Text {
	pieces := s.pieces(word)
	whole := s.joined(pieces)
	splits := slices.ContainsFunc(pieces, func(p piece) bool { return p.expanded && !p.quoted })
	joins := strings.Contains(s.script.span(word).String(), "*]") || strings.Contains(s.script.span(word).String(), "$*")
	switch {
	case s.m.since(bash44) == Yes:
		return whole
	case s.ownIFS && (splits || joins): // It then does so by the IFS that is set for the command.
		return alike(whole, "split")
	case !splits:
		return whole
	}
	str := mask(whole.String())
	if strings.Join(strings.Fields(str), " ") == str && !strings.ContainsAny(str, strings.ReplaceAll(s.ifs().String(), " ", "")) {
		return whole
	}
	return alike(whole, "split")
}

func (s *Shell) heredoc(r *syntax.Redirect) text.Text {
	if r.Hdoc == nil {
		return text.Text{}
	}
	quoted := strings.ContainsAny(s.script.span(r.Word).String(), `'"\`)
	defer override(&s.expanding, r.Hdoc)()
	out := output{m: s.m}
	lineStart := true
	for _, part := range r.Hdoc.Parts {
		lit, ok := part.(*syntax.Lit)
		if !ok {
			out.add(s.joined(s.part(nil, part, inHeredoc)))
			lineStart = false
			continue
		}
		for l := range s.lit(lit).Lines() {
			if r.Op == syntax.DashHdoc && lineStart {
				l = l.From(l.Len() - len(strings.TrimLeft(l.String(), "\t")))
			}
			lineStart = strings.HasSuffix(l.String(), "\n")
			if !quoted {
				l = unescape(l, "$`\\")
			}
			out.add(l)
		}
	}
	return out.text()
}
