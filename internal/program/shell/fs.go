package shell

import (
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/text"
)

// File is a file or directory of an FS.
type File struct {
	Path    string
	Content text.Text
	Mode    fs.FileMode // permissions, and fs.ModeDir
	At      text.Origin // the last write
	Exists  Answer      // Maybe if nobody seeded it, or if only some branches wrote it
}

// Written reports whether the FS knows of the file, if only on some branches.
func (f File) Written() bool {
	return !f.Mode.IsDir() && (f.Exists == Yes || f.Exists == Maybe && !f.At.IsZero())
}

// Change is one entry in the history of a file.
type Change struct {
	Path          string
	Before, After text.Text
	Removed       bool
	At            text.Origin
	Time          int // see FS.Now
	Branch        Branch
}

// inode is never changed once stored. Nil is a path that nobody has said anything about.
type inode struct {
	File     // without Content
	content  *rope
	link     string      // absolute
	relative string      // the link as it is spelt, if that is a relative path
	twins    []string    // paths that are, or once were, hard links to the same file
	filledAt text.Origin // of a directory: the command that unpacked or copied unknown files into it
	anyMode  bool        // its permissions are not known
	complete bool        // of a directory: it holds nothing but what the FS knows
	opened   bool        // of a directory: unknown files were put in it
}

// FS is a virtual file system. Paths are absolute. A path that nobody wrote, removed or declared Complete may
// exist, with unknown content. Undecided branches each see their own writes, which are merged afterwards, so
// handlers that keep their state in files take part in branching by themselves. The zero value is ready.
type FS struct {
	nodes    journal[*inode]
	children map[string]map[string]bool // every name that a directory has ever held
	log      []*logEntry
	branch   Branch
	visited  int  // names listed so far, for the budget
	linked   bool // a link was made, in some branch
	touched  func(path string, written bool)
}

const (
	fileMode = 0o644
	dirMode  = fs.ModeDir | 0o755
	maxLinks = 8
	maxPath  = 4096 // PATH_MAX
)

// resolve follows symbolic links, in directories too.
func (f *FS) resolve(name string) string {
	name = name[:min(len(name), maxPath)]
	if !path.IsAbs(name) {
		name = "/" + name
	}
	// Nearly every path is clean, which is quicker to see than to make sure of.
	if strings.Contains(name, "//") || strings.Contains(name, "/.") || strings.HasSuffix(name, "/") {
		name = path.Clean(name)
	}
	if !f.linked {
		return name
	}
	for range maxLinks {
		at := name
		for at != "/" && (f.nodes.get(at) == nil || f.nodes.get(at).link == "") {
			at = parent(at)
		}
		if at == "/" {
			break
		}
		name = path.Clean(f.nodes.get(at).link + name[len(at):])
	}
	return name
}

// parent is path.Dir for a clean absolute path.
func parent(name string) string { return name[:max(1, strings.LastIndexByte(name, '/'))] }

// entry is the path itself where it is a link, and not what that points to.
func (f *FS) entry(name string) string {
	if !f.linked {
		return f.resolve(name)
	}
	dir, base := path.Split(path.Clean("/" + name))
	return path.Join(f.resolve(dir), base)
}

// Knows reports whether anything was said about a path. It is much cheaper than Stat where nothing was.
func (f *FS) Knows(name string) bool { return f.nodes.get(f.resolve(name)) != nil }

// Stat describes a path. The content of one that the FS does not know is a hole.
func (f *FS) Stat(name string) File {
	n := f.inode(f.resolve(name))
	if n.link != "" { // a cycle of links
		return File{Path: n.Path, Exists: No}
	}
	file := n.File
	for hops := 0; f.linked && hops < maxLinks && name != ""; hops++ { // Only some branches may have a link.
		hop := f.inode(f.entry(name))
		file.Exists, name = file.Exists.and(hop.Exists), hop.link
	}
	file.Content = n.content.text()
	return file
}

func (f *FS) inode(name string) *inode {
	if n := f.nodes.get(name); n != nil {
		return n
	}
	return f.presumed(name)
}

// presumed describes a path that nobody has said anything about, by the directories above it.
func (f *FS) presumed(name string) *inode {
	if f.ruledOut(name) {
		return &inode{File: File{Path: name, Exists: No}}
	}
	return unknownFile(name)
}

// unknownFile may exist, and may hold anything.
func unknownFile(name string) *inode {
	return &inode{File: File{Path: name, Mode: fileMode}, content: &rope{last: text.Hole(text.Origin{}, "content of "+name)}}
}

// unseen stands in the log for the content of an unknownFile, whose hole is costly and seldom asked for.
var unseen = &rope{}

// outgoing is inode for a path whose content only the log will keep.
func (f *FS) outgoing(name string) *inode {
	if f.nodes.get(name) != nil || f.ruledOut(name) {
		return f.inode(name)
	}
	return &inode{File: File{Path: name, Mode: fileMode}, content: unseen}
}

func (f *FS) ruledOut(name string) bool {
	for dir := name; dir != "/"; {
		dir = parent(dir)
		if n := f.nodes.get(dir); n != nil && (n.opened || n.complete || n.Exists == No) {
			return !n.opened && !text.HasHole(name)
		}
	}
	return false
}

func (f *FS) isDir(name string) bool {
	n := f.nodes.get(f.resolve(name))
	return n != nil && n.Mode.IsDir()
}

func (f *FS) absent(name string) bool { return f.inode(f.resolve(name)).Exists == No }

// Read returns a file's content. It fails only for a directory, or a path that is surely absent.
func (f *FS) Read(name string) (text.Text, bool) {
	file := f.Stat(name)
	f.touch(file.Path, false)
	return file.Content, file.Exists != No && !file.Mode.IsDir()
}

func (f *FS) touch(name string, written bool) {
	if f.touched != nil {
		f.touched(name, written)
	}
}

// Write replaces a file's content and keeps its mode. It makes the directories above.
func (f *FS) Write(name string, content text.Text, at text.Origin) {
	f.write(f.outgoing(f.resolve(name)), &rope{last: content}, at)
}

// Append adds to a file. What an unknown file held stays as a hole on a line of its own.
func (f *FS) Append(name string, content text.Text, at text.Origin) {
	old := f.inode(f.resolve(name))
	start := old.content
	if start != nil && start.before == nil && text.IsHole(start.last.String()) {
		start = &rope{start, text.Plain("\n")}
	}
	f.write(old, &rope{start, content}, at)
}

func (f *FS) write(old *inode, content *rope, at text.Origin) {
	mode := old.Mode.Perm()
	if old.Exists == No {
		mode = fileMode
	}
	file := File{Path: old.Path, Mode: mode, At: at, Exists: Yes}
	f.put(&inode{File: file, content: content, twins: old.twins, anyMode: old.anyMode})
	f.record(Change{Path: old.Path, At: at}, old.content, content)
	for _, name := range old.twins {
		if twin := f.nodes.get(name); twin != nil && name != old.Path && twin.twins != nil {
			changed := *twin
			changed.At, changed.content = at, &rope{last: text.Hole(at, "content of "+name).InRun(f.Now())}
			f.nodes.set(name, &changed)
			f.record(Change{Path: name, At: at}, twin.content, changed.content)
		}
	}
}

// logEntry is a Change whose texts are put together only if somebody asks.
type logEntry struct {
	Change
	before, after *rope
}

func (f *FS) record(c Change, before, after *rope) {
	c.Time, c.Branch = len(f.log)+1, f.branch
	f.log = append(f.log, &logEntry{c, before, after})
	f.touch(c.Path, true)
}

func (f *FS) put(n *inode) {
	f.nodes.set(n.Path, n)
	f.linked = f.linked || n.link != ""
	if n.Path == "/" {
		return
	}
	f.addToParent(n.Path)
	if n.Exists != No {
		f.mkdir(parent(n.Path), n.At)
	}
}

func (f *FS) addToParent(name string) {
	dir := parent(name)
	if f.children[dir] == nil {
		put(&f.children, dir, map[string]bool{})
	}
	f.children[dir][name] = true
}

// Mkdir makes a directory, and those above it.
func (f *FS) Mkdir(name string, at text.Origin) { f.mkdir(f.resolve(name), at) }

func (f *FS) mkdir(name string, at text.Origin) {
	old := f.nodes.get(name)
	if old != nil && old.Exists == Yes {
		return
	}
	fresh := old == nil && f.ruledOut(name) || old != nil && old.Exists == No
	f.put(&inode{File: File{Path: name, Mode: dirMode, At: at, Exists: Yes}, complete: fresh})
}

// Complete declares that a directory exists and that, at any depth, it holds nothing but what the FS is told of.
func (f *FS) Complete(dir string) {
	f.put(&inode{File: File{Path: f.resolve(dir), Mode: dirMode, Exists: Yes}, complete: true})
}

// Chmod sets the permissions of a path that the FS knows.
func (f *FS) Chmod(name string, mode fs.FileMode) {
	if n := f.nodes.get(f.resolve(name)); n != nil && n.Exists != No {
		changed := *n
		changed.Mode, changed.anyMode = n.Mode&fs.ModeDir|mode.Perm(), n.twins != nil
		f.nodes.set(n.Path, &changed)
	}
}

// symlink makes name a link to an absolute target.
func (f *FS) symlink(target, name string, at text.Origin) {
	name = f.entry(name)
	before := f.inode(f.resolve(name)).content
	f.put(&inode{File: File{Path: name, Mode: 0o777, At: at, Exists: Yes}, link: target})
	f.record(Change{Path: name, At: at}, before, f.inode(f.resolve(name)).content)
}

// Remove deletes a file, or a directory with all it holds. It also declares a path surely absent.
func (f *FS) Remove(name string, at text.Origin) { f.remove(f.entry(name), at) }

func (f *FS) remove(name string, at text.Origin) {
	for _, child := range f.names(name) {
		f.remove(child, at)
	}
	old := f.outgoing(name)
	f.put(&inode{File: File{Path: name, At: at, Exists: No}})
	if old.Exists != No && !old.Mode.IsDir() {
		f.record(Change{Path: name, Removed: true, At: at}, old.content, nil)
	}
}

// names lists the paths in a directory that may exist, sorted.
func (f *FS) names(dir string) []string {
	if len(f.children[dir]) == 0 {
		return nil
	}
	f.visited += len(f.children[dir])
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f.children[dir])), func(name string) bool {
		n := f.nodes.get(name)
		return n == nil || n.Exists == No
	})
}

// List returns the known files and directories directly in a directory, sorted by name.
func (f *FS) List(dir string) []File {
	var files []File
	for _, name := range f.names(f.resolve(dir)) {
		file := f.Stat(name)
		file.Path = path.Join(dir, path.Base(name))
		if file.Exists != No {
			files = append(files, file)
		}
	}
	return files
}

// Files returns every known file under a directory, at any depth, without the directories.
func (f *FS) Files(dir string) []File {
	var files []File
	for _, name := range f.names(f.resolve(dir)) {
		switch file := f.Stat(name); {
		case f.nodes.get(name).Mode.IsDir():
			files = append(files, f.Files(name)...)
		case file.Exists != No && !file.Mode.IsDir():
			file.Path = name
			files = append(files, file)
		}
	}
	return files
}

// Now is the time on a clock that ticks with each change. A later Change has a greater Time.
func (f *FS) Now() int { return len(f.log) }

// History returns the changes to a path, oldest first, those in undecided branches too.
func (f *FS) History(name string) []Change { return f.HistorySince(name, 0) }

// HistorySince is the part of History that is later than a time of Now.
func (f *FS) HistorySince(name string, time int) []Change {
	name = f.resolve(name)
	var changes []Change
	for _, c := range f.log[time:] {
		if c.Path == name {
			if c.before == unseen {
				c.before = unknownFile(name).content
			}
			c.Before, c.After = c.before.text(), c.after.text()
			changes = append(changes, c.Change)
		}
	}
	return changes
}

// Glob lists the known files that match a pattern, whose wildcards are all in its last element.
func (f *FS) Glob(glob string) []string {
	var names []string
	for _, file := range f.List(path.Dir(glob)) {
		if matches, _ := path.Match(glob, file.Path); matches && !file.Mode.IsDir() {
			names = append(names, file.Path)
		}
	}
	return names
}
