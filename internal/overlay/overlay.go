// Package overlay lays files that are held in memory over a file system, and spells the paths in one.
package overlay

import (
	"cmp"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing/fstest"
)

// FS has Files, by their clean paths, and what else Base has. Base may be nil. Unlike most file systems it takes
// paths that lead upwards or are absolute, as specs and modules name them.
type FS struct {
	Base  fs.FS
	Files map[string][]byte
}

func (o FS) holder(name string) (fs.FS, string) {
	if data, ok := o.Files[path.Clean(name)]; ok {
		return fstest.MapFS{path.Base(name): {Data: data}}, path.Base(name)
	}
	if o.Base == nil {
		return fstest.MapFS{}, name
	}
	return o.Base, name
}

// Open implements fs.FS.
func (o FS) Open(name string) (fs.File, error) {
	fsys, name := o.holder(name)
	return fsys.Open(name)
}

// Stat implements fs.StatFS, since opening a pipe would wait for its writer.
func (o FS) Stat(name string) (fs.FileInfo, error) { return fs.Stat(o.holder(name)) }

// ReadDir implements fs.ReadDirFS.
func (o FS) ReadDir(dir string) ([]fs.DirEntry, error) {
	entries, err := fs.ReadDir(o.holder(dir))
	for name := range o.Files {
		if path.Dir(name) != path.Clean(dir) {
			continue
		}
		if info, missing := o.Stat(name); missing == nil {
			entries = slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == info.Name() })
			entries, err = append(entries, fs.FileInfoToDirEntry(info)), nil
		}
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, err
}

// WorkingDir is the absolute, slash-separated path of a file system's ".". The zero value is the top.
type WorkingDir string

func isAbsolute(name string) bool { return path.IsAbs(name) || filepath.IsAbs(name) }

// Absolute gives a path as seen from the top of the file system.
func (d WorkingDir) Absolute(name string) string {
	if isAbsolute(name) {
		return path.Clean(name)
	}
	return path.Join(cmp.Or(string(d), "/"), name)
}

// Relative gives the path that leads from one path to another.
func (d WorkingDir) Relative(from, to string) string {
	rel, err := filepath.Rel(filepath.FromSlash(d.Absolute(from)), filepath.FromSlash(d.Absolute(to)))
	if err != nil {
		return d.Absolute(to) // It is on another drive.
	}
	return filepath.ToSlash(rel)
}

// SpelledLike spells a path as absolute if like is, and else as relative, so that one file has one name.
func (d WorkingDir) SpelledLike(like, name string) string {
	if isAbsolute(like) {
		return d.Absolute(name)
	}
	return d.Relative(".", name)
}
