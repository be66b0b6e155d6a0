package cli

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/nodeboot/nodeboot"
	"github.com/nodeboot/nodeboot/internal/edit"
)

func changesOf(files []nodeboot.FixedFile) (changes []edit.Change) {
	for _, file := range files {
		changes = append(changes, edit.Change(file))
	}
	return changes
}

// save writes all of some changed files, or none. Each keeps its mode and its symbolic links. It refuses a file that
// lies outside the repository, is read-only, or has changed since it was read.
func (d *disk) save(changes []edit.Change) error {
	type staged struct {
		edit.Change
		target, temporary string
	}
	var all []staged
	seen := map[string]edit.Change{}
	for _, c := range changes {
		target := followLinks(filepath.FromSlash(c.Name))
		if other, twice := seen[d.resolve(target)]; twice && bytes.Equal(other.New, c.New) {
			continue
		} else if twice {
			return fmt.Errorf("cannot write %s: it is also %s, which needs other edits; nothing was changed", c.Name, other.Name)
		}
		seen[d.resolve(target)] = c
		temporary, err := d.stageChange(c, target)
		if err != nil {
			return fmt.Errorf("%w; nothing was changed", cannot("write", c.Name, err))
		}
		defer os.Remove(temporary)
		all = append(all, staged{c, target, temporary})
	}
	for i, s := range all {
		if err := os.Rename(s.temporary, s.target); err != nil {
			err = cannot("write", s.Name, err)
			for _, done := range all[:i] {
				err = errors.Join(err, cannot("restore", done.Name, replace(done.target, done.Old)))
			}
			return err
		}
	}
	return nil
}

func (d *disk) stageChange(c edit.Change, target string) (temporary string, err error) {
	if d.isOutside(c.Name) {
		return "", errors.New("it lies outside the repository")
	}
	info, err := os.Stat(target)
	switch {
	case err != nil:
		return "", err
	case !info.Mode().IsRegular():
		return "", errors.New("it is not a regular file")
	case info.Mode().Perm()&0o200 == 0:
		return "", errors.New("it is read-only")
	}
	if now, err := os.ReadFile(target); err != nil {
		return "", err
	} else if !bytes.Equal(now, c.Old) {
		return "", errors.New("it has changed since it was read")
	}
	return stage(target, info, c.New)
}

// patch gives changes as a patch that applies in the working directory, or else in the repository that holds the files.
// It names the file behind a link, since git applies no patch to a link.
func (d *disk) patch(changes []edit.Change) []byte {
	changes = slices.Clone(changes)
	for _, dir := range append([]string{d.resolve(".")}, d.roots...) {
		if slices.ContainsFunc(changes, func(c edit.Change) bool { return !holds(dir, d.resolve(filepath.FromSlash(c.Name))) }) {
			continue
		}
		for i, c := range changes {
			name, _ := filepath.Rel(dir, d.resolve(filepath.FromSlash(c.Name))) // The directory holds it.
			changes[i].Name = filepath.ToSlash(name)
		}
		break
	}
	return edit.Patch(changes)
}
