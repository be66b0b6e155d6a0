package shell

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/text"
)

// This file makes files unknown.

// Obscure says that something unknown was put at a path: a download, or more files in a directory.
func (f *FS) Obscure(name, what string, at text.Origin) { f.obscure(name, text.Hole(at, what)) }

func (f *FS) obscure(name string, content text.Text) {
	if file := f.Stat(name); file.Mode.IsDir() {
		f.open(file.Path)
		f.touch(file.Path, true)
		return
	}
	f.Write(name, content, content.Origin())
}

// isKnown is false for a path that nobody has said anything about.
func (n *inode) isKnown() bool { return !n.At.IsZero() || n.opened }

// amend stores a changed copy of what the FS knows of a path.
func (f *FS) amend(name string, change func(*inode)) {
	if n := f.nodes.get(name); n != nil {
		changed := *n
		change(&changed)
		f.nodes.set(name, &changed)
	}
}

// open lets unknown files lie in a directory, or under a path that may be one.
func (f *FS) open(name string) {
	f.amend(f.resolve(name), func(n *inode) { n.opened, n.complete = true, false })
}

// Unlisted stands for the files with an extension that an archive or a copy may have put into a directory.
func (f *FS) Unlisted(dir, extension string) []File {
	n := f.nodes.get(f.resolve(dir))
	if n == nil || n.filledAt.IsZero() {
		return nil
	}
	at := n.filledAt
	name := path.Join(dir, text.Hole(at, "any file").String()+extension)
	return []File{{Path: name, Content: text.Hole(at, "what is put into "+dir), Mode: fileMode, At: at}}
}

// closed reports whether a directory holds nothing but what the FS knows.
func (f *FS) closed(dir string) bool { return f.ruledOut(path.Join(f.resolve(dir), "*")) }

// surelyFile reports whether a path is a regular file. Where the directory is not known, cp may have found a directory.
func (f *FS) surelyFile(name string) bool {
	n := f.inode(f.resolve(name))
	return n.Exists == Yes && !n.Mode.IsDir() && !n.opened && (f.ruledOut(n.Path) || !n.At.IsUser())
}

// underFile reports whether a path leads through a regular file.
func (f *FS) underFile(name string) bool {
	for dir := parent(name); dir != "/"; dir = parent(dir) {
		if f.Knows(dir) {
			return f.surelyFile(dir)
		}
	}
	return false
}

// loops reports whether a path is a link that leads back to itself.
func (f *FS) loops(name string) bool {
	n := f.nodes.get(f.resolve(name))
	return n != nil && n.link != "" && n.Exists == Yes
}

// forget lets anything be at a path that was surely absent.
func (f *FS) forget(name string) {
	for ; name != "/" && f.inode(name).Exists == No; name = parent(name) {
		n := unknownFile(name)
		n.content.last, n.opened = n.content.last.InRun(f.Now()), true
		f.nodes.set(name, n)
		f.addToParent(name)
	}
}

// below lists a path and all that the FS has heard of under it, from the top down. It follows no link.
func (s *Shell) below(name string) []string {
	names := []string{name}
	for i := 0; i < len(names) && s.m.spend(itemCost); i++ {
		if n := s.m.FS.nodes.get(names[i]); n == nil || n.link == "" {
			names = append(names, slices.Sorted(maps.Keys(s.m.FS.children[names[i]]))...)
		}
	}
	// No command changes what is under /proc through a directory, and handlers keep their state there.
	return slices.DeleteFunc(names, func(found string) bool { return found != name && strings.HasPrefix(found+"/", "/proc/") })
}

// harm is what a command may do to a path.
type harm uint8

const (
	rewrites harm = 1 << iota // and makes what is absent
	removes
	edits   // It is made for changing such a file, so the change goes into the history.
	fills   // It puts files into a directory.
	anyHarm = rewrites | removes
)

// mayHarm leaves unknown whatever a command may do to a file, or to a directory with all that it holds.
func (s *Shell) mayHarm(c *Call, name string, how harm) {
	files := s.m.FS
	if len(name) >= maxPath || !s.m.spend(pathCost(name)) {
		return
	}
	top := files.resolve(name)
	if entry := files.entry(name); entry != top && how&rewrites != 0 && files.inode(top).Written() {
		files.detach(entry) // It may or may not be a link afterwards.
		files.pair(files.inode(top), entry)
	}
	if how&fills != 0 && files.isDir(top) {
		files.touch(top, true)
	}
	for _, found := range s.below(top) {
		n := files.inode(found)
		// A program is taken to be run, and the image's own to survive what is done to a whole directory.
		if n.isProgram() && (found != top && !n.At.IsUser() || how == anyHarm && c.runsArguments()) {
			continue
		}
		if how&rewrites != 0 {
			s.mayRewrite(c, n, how, found == top)
		}
		if how&removes != 0 && n.Exists == Yes && found != "/" {
			files.amend(found, func(n *inode) { n.Exists = Maybe })
		}
	}
	if entry := files.entry(name); how&removes != 0 && entry != top {
		files.amend(entry, func(n *inode) { n.Exists = Maybe })
	}
}

func (n *inode) isProgram() bool {
	return n.Written() && n.Mode&0o111 != 0 && n.link == "" &&
		(!n.At.IsUser() || strings.HasPrefix(n.content.text().String(), "#!"))
}

// runsArguments reports whether a command that is given a script may be taken to run it: the file tools do not.
func (c *Call) runsArguments() bool {
	return tools[c.Name] == nil && !text.OneOf(c.Name, "shred rename bzip2 xz zip")
}

func (s *Shell) mayRewrite(c *Call, n *inode, how harm, named bool) {
	files := s.m.FS
	switch {
	case n.Exists == No:
		files.forget(n.Path)
	case n.Mode.IsDir():
		if files.open(n.Path); how&fills != 0 {
			files.amend(n.Path, func(now *inode) { now.filledAt = c.At })
		}
	case n.link == "" && n.Written() && s.m.spendOn(n.content.text()):
		edited := text.HoleOf(c.At, c.identity()+n.content.text().String(), n.Path+" as "+c.Name+" leaves it")
		content := &rope{last: s.m.fresh(edited)}
		for _, name := range sortedSet(n.twins, n.Path) {
			if old := files.inode(name); name == n.Path || old.twins != nil {
				files.amend(name, func(now *inode) { now.content, now.anyMode = content, true })
				if how&edits != 0 && named { // What only may have happened is not the user's edit, and gets no finding.
					files.amend(name, func(now *inode) { now.At = c.At })
					files.record(Change{Path: name, At: c.At}, old.content, content)
				}
			}
		}
	}
}

// candidates lists the known paths that a name with holes may be. A name of which nothing is known is taken to lie in the
// working directory, unless that is the root, or under a path that its holes name, as in $(find /etc/kubernetes).
func (s *Shell) candidates(name Arg) (found []string) {
	if name.Known() || s.m.FS.Knows(s.abs(name.String())) {
		return nil
	}
	pattern := mask(s.abs(name.String()))
	start, _, _ := strings.Cut(pattern, hidden)
	roots, base := []string{parent(start)}, "*"
	if roots[0] == "/" {
		roots = nil
	}
	if text.StartsWithHole(name.String()) {
		pattern = mask(name.String())
		words := pathWords(text.FillHoles(name.String(), func(what string) string { return what + " " }))
		if i := slices.Index(words, "-name"); i >= 0 && i+1 < len(words) &&
			!slices.Contains(words, "-o") && !slices.Contains(words, "!") {
			base = words[i+1]
		}
		for _, word := range words {
			if path.IsAbs(word) && !text.OnlyMetadata(name.String()) && (word != "/" || base != "*") {
				if wild := strings.IndexAny(word, "*?"); wild >= 0 {
					word = parent(word[:wild])
				}
				roots = append(roots, path.Clean(word))
			}
		}
	}
	for _, root := range roots {
		for _, known := range s.below(s.m.FS.resolve(root)) {
			spelt := root + strings.TrimPrefix(known, s.m.FS.resolve(root))
			fits := (name.Loose || mayOverlap(pattern, spelt) != No) &&
				(!text.IsHole(name.String()) || s.match(base, path.Base(known), No, No) != No)
			if n := s.m.FS.nodes.get(known); n != nil && n.Exists != No && fits {
				found = append(found, known)
			}
		}
	}
	return sortedSet(found)
}

// pathWords cuts text in any language into the words that may be paths.
func pathWords(program string) []string {
	return strings.FieldsFunc(program, func(r rune) bool { return strings.ContainsRune(" \x00\t\r\n\"'`()[]{},;:=<>|&@\\", r) })
}
