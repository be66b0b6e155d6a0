package cli

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// disk is the file system of the library. Unlike os.DirFS it follows any path, as the user's shell would, and it
// knows where the repository ends.
type disk struct {
	// confined is set where the user gave the roots, and nothing outside them is opened.
	confined bool
	// withoutGit is set where a path lies in no repository, whose extent is then a guess.
	withoutGit bool
	// here is the working directory.
	here string
	// streams are the paths such as /dev/stdin that the user named. They are links to wherever the shell chose.
	streams []string

	lock sync.Mutex
	// roots are absolute and free of links, as are the values of resolved.
	roots    []string
	resolved map[string]string
}

// newDisk gives the disk for a command's paths. Without roots, they are the repositories that hold those paths.
func newDisk(roots []string, paths ...string) (*disk, error) {
	d := &disk{confined: len(roots) > 0, here: absolute("."), resolved: map[string]string{}}
	for _, root := range roots {
		if _, err := os.Stat(root); err != nil {
			return nil, cannot("use the root", root, err)
		}
		d.roots = append(d.roots, d.resolve(root))
	}
	for _, name := range paths {
		switch {
		case strings.HasPrefix(name, "/dev/") || strings.HasPrefix(name, "/proc/self/fd/"):
			d.streams = append(d.streams, name)
		case name != "" && !d.confined:
			d.roots = append(d.roots, d.repositoryOf(name))
		}
	}
	return d, nil
}

func (d *disk) repositoryOf(name string) string {
	name, here := absolute(name), d.here
	own, found := gitRoot(name)
	around, inGit := gitRoot(here)
	switch {
	case inGit && holds(around, name) && !holds(d.resolve(around), d.resolve(own)):
		own = around // A link in the repository does not bring another one into it.
	case found:
	case holds(here, name):
		own, d.withoutGit = here, true
	default:
		if info, err := os.Stat(name); err != nil || !info.IsDir() {
			name = filepath.Dir(name)
		}
		own, d.withoutGit = name, true
	}
	return d.resolve(own)
}

func gitRoot(name string) (dir string, found bool) {
	for dir = name; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dir, true
		}
	}
	return "", false
}

func absolute(name string) string {
	name, _ = filepath.Abs(name) // Without a working directory it is empty, and so outside every root.
	return name
}

func holds(dir, name string) bool {
	below, err := filepath.Rel(dir, name)
	return err == nil && filepath.IsLocal(below)
}

// resolve follows a path's links. It cleans no path before that, since ".." after a link is not that link's parent.
// One that leads nowhere stays as it is spelt.
func (d *disk) resolve(name string) string {
	if !filepath.IsAbs(name) {
		name = d.here + string(filepath.Separator) + name
	}
	if _, known := d.resolved[name]; !known {
		d.resolved[name] = d.follow(name)
	}
	return d.resolved[name]
}

func (d *disk) follow(name string) string {
	// A plain file lies where its directory does, which is known for all but the first.
	if info, err := os.Lstat(name); err == nil && info.Mode().IsRegular() {
		dir, base := filepath.Split(name)
		return filepath.Join(d.resolve(dir), base)
	}
	if resolved, err := filepath.EvalSymlinks(name); err == nil {
		return resolved
	}
	return filepath.Clean(name)
}

// isOutside also reports what lies in .git, where a CI job's checkout keeps its token.
func (d *disk) isOutside(name string) bool {
	if name == stdinName || slices.Contains(d.streams, name) {
		return false
	}
	d.lock.Lock()
	defer d.lock.Unlock()
	name = filepath.FromSlash(name)
	file, dir := d.resolve(name), d.resolve(filepath.Dir(name))
	inRoot := func(root string) bool {
		return holds(root, file) && !strings.Contains("/"+strings.ToLower(filepath.ToSlash(file[len(root):])), "/.git/")
	}
	if slices.ContainsFunc(d.roots, inRoot) {
		return false
	}
	// The modules that a configuration calls show how far it reaches.
	isModule := d.withoutGit && slices.Contains([]string{".tf", ".tofu", ".hcl"}, filepath.Ext(name)) &&
		filepath.Dir(file) == dir && !slices.ContainsFunc(d.roots, func(root string) bool { return holds(root, absolute(name)) })
	if isModule {
		d.roots = append(d.roots, dir)
	}
	return !isModule
}

var errOutside = fmt.Errorf("it lies outside --root%.0w", fs.ErrPermission)

// Allow gives an error for a file that must not be opened.
func (d *disk) Allow(name string) error {
	if d.confined && d.isOutside(filepath.ToSlash(name)) {
		return &fs.PathError{Op: "open", Path: name, Err: errOutside}
	}
	return nil
}

func (d *disk) Open(name string) (fs.File, error) {
	if err := d.Allow(name); err != nil {
		return nil, err
	}
	return os.Open(filepath.FromSlash(name))
}

// ReadDir spares a directory the five system calls with which os.Open readies a file for polling.
func (d *disk) ReadDir(name string) ([]fs.DirEntry, error) {
	if err := d.Allow(name); err != nil {
		return nil, err
	}
	return os.ReadDir(filepath.FromSlash(name))
}

func (d *disk) Stat(name string) (fs.FileInfo, error) {
	if err := d.Allow(name); err != nil {
		return nil, err
	}
	return os.Stat(filepath.FromSlash(name))
}
