package load

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/nodeboot/nodeboot/internal/carrier/tfsource"
	"github.com/nodeboot/nodeboot/internal/overlay"
)

// The limits on a file.
const (
	// MaxFile is several times the size of the largest plans.
	MaxFile = 256 << 20
	// maxSmall bounds a file in a directory whose start shows no sign of being a plan or a template.
	maxSmall = 1 << 20
	// headSize is how much of a file is read to size it up.
	headSize = 4 << 10
)

type file struct {
	name string
	// named is set for a file that the user gave, rather than one found in a directory.
	named bool
	// isLink and isRegular are what the directory's listing shows.
	isLink, isRegular bool
	// isUserData is set where the user says that it is, and mayBeEmpty where a stated OS is enough to say so.
	isUserData, mayBeEmpty bool
	// besidePacker is set at and below a directory that holds a template of Packer's.
	besidePacker bool
}

func (f file) isTerraform() bool { return !f.isUserData && tfsource.IsOwn(f.name) }

// foreignDirs hold other people's files, or generated ones.
var foreignDirs = []string{"node_modules", "vendor", "cdk.out", "__pycache__", "site-packages"}

// gather lists the named files, and those in the named directories.
func (l *loader) gather(paths []string) []file {
	var files []file
	index := map[string]int{}
	add := func(f file) {
		f.isUserData = l.matches(l.Project.UserData, f.name)
		if i, seen := index[f.name]; seen {
			files[i].named = files[i].named || f.named
		} else {
			index[f.name], files = len(files), append(files, f)
		}
	}
	for _, name := range paths {
		if info, err := fs.Stat(l.FS, path.Clean(name)); err != nil || !info.IsDir() {
			add(file{name: path.Clean(name), named: true})
		} else {
			l.walk(path.Clean(name), l.inheritedIgnores(name), false, add)
		}
	}
	return files
}

func (l *loader) walk(dir string, ignored []ignore, besidePacker bool, add func(file)) {
	entries, err := fs.ReadDir(l.FS, dir)
	if err != nil {
		l.Errors = append(l.Errors, CannotRead(dir, err))
	}
	for _, entry := range entries {
		besidePacker = besidePacker || isPacker(entry.Name())
		if entry.Name() == ".gitignore" {
			ignored = append(slices.Clip(ignored), l.ignores(dir)...)
		}
	}
	steps := slices.Grow(l.steps(dir), 1)
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		switch {
		case l.ctx.Err() != nil:
			return
		case entry.IsDir() && (strings.HasPrefix(entry.Name(), ".") || slices.Contains(foreignDirs, entry.Name())):
		case !entry.IsDir() && isNeverOurs(name) && !l.matches(l.Project.UserData, name):
		case isIgnored(ignored, append(steps, entry.Name()), entry.IsDir()) || l.matches(l.Project.Exclude, name):
		case entry.IsDir():
			l.walk(name, ignored, besidePacker, add)
		default:
			kind := entry.Type()
			add(file{name: name, isLink: kind == fs.ModeSymlink, isRegular: kind.IsRegular(), besidePacker: besidePacker})
		}
	}
}

func isPacker(name string) bool {
	return strings.Contains(name, ".pkr.") || strings.Contains(name, "packer") && path.Ext(name) == ".json"
}

func (l *loader) read(name string, limit int64) (string, error) {
	return l.readIf(name, limit, func(string, int64) bool { return true })
}

// readIf gives the content of a file whose start and size are worth it, and otherwise "".
func (l *loader) readIf(name string, limit int64, worth func(head string, size int64) bool) (string, error) {
	f, err := overlay.FS{Base: l.FS}.Open(name)
	if err != nil {
		return "", CannotRead(name, err)
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return "", CannotRead(name, err)
	}
	buffer := buffers.Get().(*[headSize]byte)
	defer buffers.Put(buffer)
	n, err := io.ReadFull(f, buffer[:])
	head := string(buffer[:n])
	switch {
	case err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF):
		return "", CannotRead(name, err)
	case !worth(head, info.Size()):
		return "", nil
	case n < headSize:
		return head, nil
	}
	var content strings.Builder
	if info.Size() <= limit {
		content.Grow(int(info.Size()))
		content.WriteString(head)
		if _, err := io.CopyBuffer(&content, io.LimitReader(f, limit), buffer[:]); err != nil {
			return "", CannotRead(name, err)
		}
	}
	if max(info.Size(), int64(content.Len())) > limit {
		return "", fmt.Errorf("cannot read %s: it is larger than %d MiB", name, limit>>20)
	}
	return content.String(), nil
}

var buffers = sync.Pool{New: func() any { return new([headSize]byte) }}

// CannotRead words the error of a file.
func CannotRead(name string, err error) error {
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err // Its operation and path would only repeat ours.
	}
	return fmt.Errorf("cannot read %s: %w", name, err)
}
