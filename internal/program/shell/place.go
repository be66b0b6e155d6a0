package shell

import (
	"path"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/text"
)

const placeUsage = "t,target-directory= T,no-target-directory v,verbose "

var placeUsages = map[string]string{
	"cp":      placeUsage + "f,force n,no-clobber r,R,recursive a,archive p,preserve L,dereference u,update Z",
	"mv":      placeUsage + "f,force n,no-clobber u,update Z",
	"ln":      placeUsage + "f,force s,symbolic n,no-dereference",
	"install": placeUsage + "c d,directory D m,mode= o,owner= g,group= p,preserve-timestamps Z",
}

// placing is one run of cp, mv, install or ln.
type placing struct {
	*Call
	s     *Shell
	o     Options
	files *FS
}

func (s *Shell) place(c *Call) Status {
	o, exact := exactOptions(c.Args, placeUsages[c.Name])
	if !exact || o.Has("n") && o.Has("f") && c.Name != "ln" || o.Has("T") && (o.Has("t") || len(o.Operands) != 2) {
		return s.unmodelled(c)
	}
	c.chatter(o)
	p := placing{c, s, o, s.m.FS}
	if o.Has("d") {
		return s.eachOperand(o.Operands, p.installDir)
	}
	sources := o.Operands
	target, into := o.Value("t")
	switch {
	case !into && len(sources) == 1 && c.Name == "ln":
		target = text.Plain(".")
	case !into && len(sources) < 2:
		return mergeStatus(Failure, answer(anyLoose(sources)).status())
	case !into:
		target, sources = sources[len(sources)-1].Text, sources[:len(sources)-1]
	}
	if target.Len() == 0 {
		return Failure
	}
	bases := pluck(sources, func(source Arg) string { return path.Base(source.String()) })
	if len(sortedSet(bases)) < len(sources) && !anyLoose(sources) { // It keeps the first of one name.
		return s.unmodelled(c)
	}
	to := s.abs(target.String())
	if mayBeOptions(o.Operands) && (p.files.absent(to) || p.files.Stat(to).Written()) {
		return s.unmodelled(c)
	}
	if into && o.Has("D") {
		s.makeDir(to, c.At)
	}
	into = into || len(sources) > 1 || p.leadsInto(target.String(), sources[0])
	status := s.eachOperand(sources, func(source Arg, _ string) Status {
		if into {
			return p.one(source, path.Join(to, path.Base(source.String())))
		}
		return p.one(source, to)
	})
	return worse(status, ownerExists(o.ValueOr("root", "o")+":"+o.ValueOr("root", "g")))
}

func (p placing) installDir(_ Arg, name string) Status {
	if p.files.surelyFile(name) || p.files.underFile(name) {
		return Failure
	}
	p.s.makeDir(name, p.At)
	return Success
}

// leadsInto reports whether the target is a directory to put the one source in. Of a path that it does not know, it
// goes by the name.
func (p placing) leadsInto(target string, source Arg) bool {
	to := p.s.abs(target)
	switch {
	case p.o.Has("T"), p.Name == "ln" && p.o.Has("n") && p.files.inode(p.files.entry(to)).link != "" && !isSpeltAsDir(target):
		return false
	case p.files.absent(to):
		return isSpeltAsDir(target) && (p.Name == "ln" || !p.files.isDir(p.s.abs(source.String())))
	}
	return isSpeltAsDir(target) || to == p.s.cwd || p.files.isDir(to) ||
		p.files.inode(to).opened && p.files.inode(to).Exists == Yes ||
		!p.files.surelyFile(to) && (strings.HasSuffix(to, "/bin") || strings.HasSuffix(to, ".d") && p.Name != "ln" || to == "/tmp")
}

// one places a source at the path that it gets.
func (p placing) one(source Arg, to string) Status {
	files, from := p.files, p.s.abs(source.String())
	if p.o.Has("D") && !p.files.underFile(to) && !p.o.Has("t") && !isSpeltAsDir(p.o.Operands[len(p.o.Operands)-1].String()) {
		p.s.makeDir(parent(to), p.At)
	}
	if p.Name == "ln" {
		return p.link(source, to)
	}
	old, there := files.inode(files.resolve(from)), files.inode(files.entry(to))
	if entry := files.inode(files.entry(from)); entry.link != "" && p.keepsLinks() && !isSpeltAsDir(source.String()) {
		old = entry
	}
	sameFile := old.Path == files.resolve(to) || old.Path == there.Path ||
		slices.Contains(old.twins, there.Path) && there.twins != nil || old.link != "" && files.resolve(from) == there.Path
	intoItself := strings.HasPrefix(there.Path, old.Path+"/")
	movesOddly := p.Name == "mv" && // dir/. or link/
		(path.Base(source.String()) == "." || isSpeltAsDir(source.String()) && files.inode(files.entry(from)).link != "")
	switch {
	case source.Loose && source.Known(): // any number of unknown files
		p.unknownFiles(path.Base(from), parent(to))
		return Assumed
	case old.Exists == No:
		return p.s.missing(p.Call, from)
	case old.Mode.IsDir() && p.Name != "mv" && !p.o.Has("r", "a"), isSpeltAsDir(source.String()) && files.surelyFile(from),
		intoItself && (p.Name == "mv" || files.surelyFile(old.Path)):
		return Failure
	case sameFile || intoItself || movesOddly:
		return p.unclear(old.Path, to)
	case p.o.Has("n") && there.Exists == Yes && !there.Mode.IsDir():
		return Assumed // Some versions fail.
	case p.o.Has("n", "u") && there.Exists != No, old.Exists == Maybe && old.isKnown():
		if old.Mode.IsDir() {
			return p.unclear(old.Path, to)
		}
		p.s.perhaps(func() { p.put(source, old, to) })
		return Assumed
	}
	return p.put(source, old, to)
}

// unknownFiles is for a pattern that matches files that are not known, which may replace any that it matches in dir.
func (p placing) unknownFiles(pattern, dir string) {
	p.s.makeDir(dir, p.At)
	p.files.Obscure(dir, "", p.At)
	p.files.amend(p.files.resolve(dir), func(n *inode) { n.filledAt = p.At })
	for _, file := range p.files.List(dir) {
		matches := p.s.match(pattern, path.Base(file.Path), No, No)
		if p.s.m.spend(itemCost) && matches != No && (!file.Mode.IsDir() || p.keepsLinks()) {
			p.s.mayHarm(p.Call, file.Path, rewrites|fills)
		}
	}
}

// unclear is for a source and a target that overlap, or of which the tool takes some files and not others.
func (p placing) unclear(from, to string) Status {
	if from == to && !p.o.Has("n", "u", "s") {
		return Failure
	}
	if p.s.mayHarm(p.Call, to, anyHarm); p.Name == "mv" {
		p.s.mayHarm(p.Call, from, removes)
	}
	return Unknown
}

func (p placing) keepsLinks() bool { return p.Name == "mv" || p.o.Has("r", "a") && !p.o.Has("L") }

func (p placing) put(source Arg, old *inode, to string) Status {
	files := p.files
	var status Status
	isDir := old.Mode.IsDir() || isSpeltAsDir(source.String()) ||
		(old.Exists == Maybe || old.opened) && files.isDir(to) // only a directory goes onto a directory
	switch {
	case isDir && p.Name != "mv" && !p.o.Has("r", "a"):
		return Failure
	case isDir && p.Name == "mv" && files.inode(files.entry(to)).Exists == Yes && files.isEmptyDir(files.entry(to)) == No:
		return Failure
	case isDir:
		if status = p.copyDir(old, to); status == Unknown && p.Name == "mv" {
			return p.unclear(old.Path, to)
		}
	default:
		status = p.copyFile(source.Text, old, to)
	}
	if p.Name == "mv" && !status.Failed() {
		for _, other := range p.s.candidates(source) {
			p.s.mayHarm(p.Call, other, removes)
		}
		if rest, inside := strings.CutPrefix(p.s.cwd+"/", old.Path+"/"); inside && old.link == "" {
			p.s.cwd = path.Join(to, rest)
		}
		p.s.remove(old.Path, p.At)
	}
	if !source.Known() && !files.Knows(old.Path) && files.closed(parent(to)) {
		files.open(parent(to))
	}
	return worse(status, sure(old.Exists))
}

func (p placing) copyDir(old *inode, to string) Status {
	files := p.files
	switch there := files.inode(files.entry(to)); {
	case files.surelyFile(to) || !p.s.writable(parent(to)+"/\x00", p.Name, p.At):
		return Failure
	case there.link != "" && files.Stat(to).Exists == No, there.Exists == Maybe && there.Written() && !there.opened:
		return p.unclear(old.Path, to) // A directory does not take the place of a file or of a broken link.
	}
	names := files.names(old.Path)
	if p.s.makeDir(to, p.At); !files.closed(old.Path) {
		p.s.obscureTree(p.Call, to)
	}
	status := Success
	for _, name := range names {
		child, target := files.inode(name), path.Join(to, path.Base(name))
		if !p.keepsLinks() {
			child = files.inode(files.resolve(name))
		}
		switch {
		case len(target) >= maxPath || !p.s.m.spend(pathCost(target)) || !p.s.m.enter():
			return Unknown
		case child.Exists != Yes:
			p.s.mayHarm(p.Call, target, rewrites)
			status = worse(status, Assumed)
		case child.Mode.IsDir():
			status = worse(status, p.copyDir(child, target))
		default:
			status = worse(status, p.copyFile(text.At(p.At, name), child, target))
		}
		p.s.m.leave()
	}
	return status
}

func (p placing) copyFile(source text.Text, old *inode, to string) Status {
	files := p.files
	isLink := files.inode(files.entry(to)).link != ""
	replaces := p.Name != "cp" || old.link != ""
	var content text.Text
	if old.link == "" {
		var ok bool
		if content, ok = p.s.readFile(source, p.Name); !ok {
			return Failure
		}
	}
	switch {
	case isLink && !replaces && files.absent(to), (!isLink || !replaces) && !p.s.writable(to, p.Name, p.At):
		return Failure
	case old.relative != "":
		files.relativeLink(old.relative, to, p.At)
		return Success
	case old.link != "":
		files.symlink(old.link, to, p.At)
		return Success
	case replaces:
		files.detach(to)
	}
	fresh := files.inode(files.resolve(to)).Exists != Yes
	files.Write(to, content, p.At)
	p.copyMode(old, files.resolve(to), fresh)
	if old.opened || old.Exists == Maybe && old.At.IsZero() && (p.Name == "mv" || p.o.Has("r", "a")) {
		files.open(to) // It may be a directory.
	}
	if old.twins != nil && (p.Name == "mv" || p.o.Has("a")) {
		files.pair(old, files.resolve(to))
	}
	return Success
}

func (p placing) copyMode(old *inode, to string, fresh bool) {
	const umask = 0o022
	files, unknown := p.files, old.anyMode
	switch {
	case p.Name == "install":
		files.Chmod(to, 0)
		p.s.setMode(to, p.o.ValueOr("755", "m"))
		return
	case old.At.IsZero() || !old.At.IsUser() && opaque(old.content.text()):
		files.Chmod(to, 0o755) // nothing says that it is not a program
		unknown = true
	case p.Name == "mv" || p.o.Has("p", "a"):
		files.Chmod(to, old.Mode)
	case fresh:
		files.Chmod(to, old.Mode&^umask)
	default:
		return
	}
	files.amend(to, func(n *inode) { n.anyMode = unknown })
}

func (p placing) link(source Arg, to string) Status {
	files, from := p.files, p.s.abs(source.String())
	there, symbolic := files.inode(files.entry(to)), p.o.Has("s")
	old := files.inode(files.entry(from))
	switch {
	case len(from) >= maxPath || !p.s.writable(parent(to)+"/\x00", p.Name, p.At):
		return Failure
	case there.Exists == Yes && (there.Mode.IsDir() || !p.o.Has("f")), !symbolic && (old.Exists == No || old.Mode.IsDir()):
		return Failure
	case there.Exists == Yes && (old.Path == there.Path || files.resolve(from) == there.Path):
		return p.unclear(from, to)
	case isSpeltAsDir(source.String()) && p.isFileFrom(source, to): // A symbolic link is made, but leads nowhere.
		return p.unclear(from, to)
	}
	create := func() {
		switch {
		case !symbolic && old.link == "":
			files.detach(to)
			files.Write(to, old.content.text(), p.At)
			files.Chmod(to, old.Mode)
			files.pair(old, there.Path)
		case !symbolic && old.relative != "":
			files.relativeLink(old.relative, to, p.At)
		case !symbolic:
			files.symlink(old.link, to, p.At)
		case path.IsAbs(source.String()):
			files.symlink(from, to, p.At)
		default:
			files.relativeLink(source.String(), to, p.At)
		}
	}
	if there.Exists == Maybe && !there.At.IsZero() && !p.o.Has("f") || !symbolic && old.Exists == Maybe && !old.At.IsZero() {
		p.s.perhaps(create)
		return Assumed
	}
	create()
	return sure(there.Exists.not().or(answer(p.o.Has("f") || !there.opened && there.At.IsZero())))
}

// isFileFrom reports whether the source of a link at to is a file. A symbolic link starts from its own directory.
func (p placing) isFileFrom(source Arg, to string) bool {
	name := p.s.abs(source.String())
	if p.o.Has("s") && !path.IsAbs(source.String()) {
		name = path.Join(parent(p.files.entry(to)), source.String())
	}
	return p.files.surelyFile(name)
}

func (f *FS) relativeLink(target, name string, at text.Origin) {
	f.symlink(path.Join(parent(f.entry(name)), target), name, at)
	f.amend(f.entry(name), func(n *inode) { n.relative = target })
}

// detach makes a path a file of its own, for a tool that replaces a link instead of writing through it.
func (f *FS) detach(name string) {
	behind := f.inode(f.resolve(name))
	f.amend(f.entry(name), func(n *inode) {
		if n.link != "" {
			n.Mode, n.content = behind.Mode.Perm(), behind.content
		}
		n.link, n.relative, n.twins = "", "", nil
	})
}

// pair makes name a hard link to a file, so that a write to either makes the other unknown.
func (f *FS) pair(old *inode, name string) {
	twins := sortedSet(old.twins, old.Path, name)
	for _, twin := range twins {
		f.amend(twin, func(n *inode) {
			if n.twins != nil || twin == name || twin == old.Path {
				n.twins = twins
			}
		})
	}
}
