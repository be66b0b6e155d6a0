//go:build e2e

package rig

import (
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
)

//go:embed host/janitor.sh
var janitorScript string

// scratch is this process's whole footprint on the host: one directory in the cache, and one cgroup.
type scratch struct {
	directory, cgroup string
	janitor           *exec.Cmd
	lifeline          io.Closer // the janitor cleans up once this closes
	lock              *os.File  // locked for as long as this process lives
}

const scratchPrefix = "nodeboot-e2e-"

var openedScratch atomic.Pointer[scratch]

var theScratch = sync.OnceValues(func() (*scratch, error) {
	all, err := dependencies()
	if err != nil {
		return nil, err
	}
	cgroups, err := cgroup2Mount()
	if err != nil {
		return nil, err
	}
	directories := filepath.Join(all["guest"].directory, "..", "..", "run")
	sweep(cgroups, directories)
	name := scratchPrefix + rand.Text()[:10]
	s := &scratch{directory: filepath.Join(directories, name), cgroup: filepath.Join(cgroups, name)}
	s.janitor = janitor(s.cgroup, s.directory)
	// In a session of its own, it outlasts a signal to the test's process group.
	s.janitor.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if s.lifeline, err = s.janitor.StdinPipe(); err != nil {
		return nil, err
	}
	if err := s.janitor.Start(); err != nil {
		return nil, err
	}
	openedScratch.Store(s)
	if err := os.MkdirAll(s.directory, 0o755); err != nil {
		return nil, err
	}
	if s.lock, err = os.Create(filepath.Join(s.directory, "lock.new")); err != nil {
		return nil, err
	}
	// The file gets its name only once it is locked, so that no sweep finds it free.
	if err := unix.Flock(int(s.lock.Fd()), unix.LOCK_EX); err != nil {
		return nil, err
	}
	return s, errors.Join(os.Rename(s.lock.Name(), filepath.Join(s.directory, "lock")), os.Mkdir(s.cgroup, 0o755))
})

func janitor(cgroup, directory string) *exec.Cmd {
	return exec.Command("bash", "-c", janitorScript, "janitor", cgroup, directory)
}

// sweep cleans up after processes whose janitor was killed along with them.
func sweep(cgroups, directories string) {
	entries, _ := os.ReadDir(directories)
	for _, e := range entries {
		lock, err := os.Open(filepath.Join(directories, e.Name(), "lock"))
		if err != nil {
			continue
		}
		if strings.HasPrefix(e.Name(), scratchPrefix) && unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil {
			_ = janitor(filepath.Join(cgroups, e.Name()), filepath.Join(directories, e.Name())).Run()
		}
		_ = lock.Close()
	}
}

// Close stops the control plane and every machine, and waits until their traces are gone.
// If the process ends without it, the same happens a moment later.
func Close() {
	if s := openedScratch.Swap(nil); s != nil {
		_ = s.lifeline.Close()
		_ = s.janitor.Wait()
	}
}

// cgroup2Mount finds the unified hierarchy, on a plain or a hybrid host.
func cgroup2Mount() (string, error) {
	for _, path := range []string{"/sys/fs/cgroup", "/sys/fs/cgroup/unified"} {
		var fs unix.Statfs_t
		if unix.Statfs(path, &fs) == nil && fs.Type == unix.CGROUP2_SUPER_MAGIC && fs.Flags&unix.ST_RDONLY == 0 {
			return path, nil
		}
	}
	return "", errors.New("this host has no writable cgroup2 mount")
}

// newDirectory makes a scratch directory that the guest's root owns, with the given files in it.
func (s *scratch) newDirectory(name string, files map[string][]byte) (string, error) {
	directory := filepath.Join(s.directory, name)
	if err := os.Mkdir(directory, 0o755); err != nil {
		return "", err
	}
	for file, content := range files {
		if err := os.WriteFile(filepath.Join(directory, file), content, 0o644); err != nil {
			return "", err
		}
	}
	return directory, giveToGuest(directory)
}

// giveToGuest makes the guest's root the owner of a directory and of what is directly in it.
func giveToGuest(directory string) error {
	entries, err := os.ReadDir(directory)
	if err != nil {
		return err
	}
	for _, e := range entries {
		if err := os.Lchown(filepath.Join(directory, e.Name()), guestRoot, guestRoot); err != nil {
			return fmt.Errorf("giving %s to the guest: %w", directory, err)
		}
	}
	return os.Chown(directory, guestRoot, guestRoot)
}
