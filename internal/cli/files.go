package cli

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/nodeboot/nodeboot"
	"github.com/nodeboot/nodeboot/internal/load"
	"github.com/nodeboot/nodeboot/internal/overlay"
)

// stdinName is what findings call standard input.
const stdinName = "<stdin>"

// read loads a file, or standard input for "-". A directory is left to the library.
func (a *app) read(name string, r *reading) (nodeboot.Input, error) {
	files, err := newDisk(r.roots, name, r.config)
	if err != nil {
		return nodeboot.Input{}, err
	}
	in := nodeboot.Input{Name: filepath.ToSlash(name), FS: files, Target: r.target, Group: r.group, Repository: r.repository(files)}
	var from io.Reader = os.Stdin
	var data bytes.Buffer
	if name == "-" {
		in.Name = stdinName
	} else {
		file, err := files.Open(name)
		if err != nil {
			return in, load.CannotRead(name, err)
		}
		defer file.Close()
		if info, err := file.Stat(); err == nil && info.Size() > load.MaxFile {
			return in, tooLarge(name)
		} else if err == nil && info.IsDir() && r.judges {
			return in, nil
		} else if err == nil {
			data.Grow(int(info.Size()) + bytes.MinRead)
		}
		from = file
	}
	if _, err := data.ReadFrom(io.LimitReader(from, load.MaxFile+1)); err != nil {
		return in, load.CannotRead(name, err)
	}
	if data.Len() > load.MaxFile {
		return in, tooLarge(name)
	}
	// Even with a stated OS, since this is what a pipe gives when the command before it fails.
	if name == "-" && data.Len() == 0 && r.judges {
		return in, errors.New("standard input is empty; if a command was to write it, that has failed")
	}
	in.Data = data.Bytes()
	return in, nil
}

// loadOptions is for the commands that ask AWS, which the library has no function for.
func loadOptions(in nodeboot.Input) load.Options {
	r := in.Repository
	return load.Options{
		FS: in.FS, WorkingDir: overlay.WorkingDir(r.WorkingDir), Config: r.Config, Helm: r.Helm, Outside: r.Outside,
		Target: in.Target, Name: in.Group,
	}
}

func tooLarge(name string) error {
	return fmt.Errorf("cannot read %s: it is larger than %d MiB", name, load.MaxFile>>20)
}

// cannot words the error of a file, if there is one.
func cannot(verb, name string, err error) error {
	if err == nil {
		return nil
	}
	if cause := errors.Unwrap(err); cause != nil {
		err = cause // The operation and path of the system's error would only repeat ours, or name a temporary file.
	}
	return fmt.Errorf("cannot %s %s: %w", verb, name, err)
}

// write gives data to standard output for "" or "-", and else replaces the file in one step.
func (a *app) write(name string, data []byte) error {
	// /dev/stdout is a link, and the file behind it may be one that the shell appends to.
	if name == "" || name == "-" || name == "/dev/stdout" {
		_, err := a.stdout.Write(data)
		return err
	}
	return cannot("write", name, replace(name, data))
}

// replace leaves either the old content or the new, whatever happens. It keeps the file's mode, and a link to it.
func replace(name string, data []byte) error {
	old, err := os.Stat(name)
	switch {
	case err == nil && !old.Mode().IsRegular():
		return os.WriteFile(name, data, old.Mode().Perm()) // A device or a pipe is written to, never replaced.
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return err
	}
	name = followLinks(name)
	temporary, err := stage(name, old, data)
	if err != nil {
		return err
	}
	defer os.Remove(temporary)
	return os.Rename(temporary, name)
}

// stage writes data to a new file beside name, with the mode and the owner of the old one if there is one.
func stage(name string, old fs.FileInfo, data []byte) (string, error) {
	// A new file is left to the umask, which os.CreateTemp would skip.
	mode := fs.FileMode(0o666)
	if old != nil {
		mode = old.Mode().Perm()
	}
	directory, _ := filepath.Split(name)
	temporary, err := os.OpenFile(directory+".nodeboot-"+rand.Text(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return "", err
	}
	if _, err = temporary.Write(data); err == nil && old != nil {
		keepOwner(temporary, old)
		err = temporary.Chmod(mode)
	}
	if err := cmp.Or(err, temporary.Sync(), temporary.Close()); err != nil {
		os.Remove(temporary.Name())
		return "", err
	}
	return temporary.Name(), nil
}

// maxLinks is how many symbolic links Linux follows in one path.
const maxLinks = 40

// followLinks gives the file that a name leads to, which need not exist. It cleans no path, since ".." after a
// linked directory is not that link's parent.
func followLinks(name string) string {
	for range maxLinks {
		next, err := os.Readlink(name)
		if err != nil {
			break
		}
		if directory, _ := filepath.Split(name); !filepath.IsAbs(next) {
			next = directory + next
		}
		name = next
	}
	return name
}

// refuseOverwrite keeps a command from writing its result over its own input.
func refuseOverwrite(input, output string) error {
	from, err := os.Stat(input)
	to, otherErr := os.Stat(output)
	if err == nil && otherErr == nil && os.SameFile(from, to) {
		return fmt.Errorf("cannot write %s: it is the input", output)
	}
	return nil
}
