//go:build e2e

package rig

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nodeboot/nodeboot/internal/testing/pty"
)

const (
	// guestRoot is the host's ID for a guest's root. Not being 0 keeps a guest from the host's settings.
	guestRoot = 100000
	guestIDs  = 65536

	systemPath = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
)

// A sandbox is a script that runs as PID 1 of new namespaces, with a cgroup and a console.
// The script writes a line to descriptor 3 when it is set up, and then waits for a line of input.
type sandbox struct {
	process *os.Process
	cgroup  string
	network *os.File
	input   io.WriteCloser
	console *console
	exited  chan struct{}
	servers []io.Closer
}

// startSandbox returns once the script is set up. The caller opens its servers, and then calls proceed.
func startSandbox(name, directory, script string, env []string, args ...string) (_ *sandbox, err error) {
	scratch, err := theScratch()
	if err != nil {
		return nil, err
	}
	s := &sandbox{cgroup: filepath.Join(scratch.cgroup, name), exited: make(chan struct{})}
	if s.console, err = openConsole(); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			s.stop()
			err = fmt.Errorf("starting %s: %w\n%s", name, err, s.console)
		}
	}()
	if err := os.Mkdir(s.cgroup, 0o755); err != nil {
		return nil, err
	}
	if err := giveToGuest(s.cgroup); err != nil {
		return nil, err
	}
	cgroup, err := os.Open(s.cgroup)
	if err != nil {
		return nil, err
	}
	defer cgroup.Close()
	ready, readyWriter, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer ready.Close()

	cmd := exec.Command("/bin/bash", append([]string{"-c", script, name}, args...)...)
	cmd.Dir = directory
	cmd.Env = append([]string{systemPath, "CONSOLE=" + s.console.guest.Name()}, env...)
	cmd.Stdout, cmd.Stderr = s.console.guest, s.console.guest
	cmd.ExtraFiles = []*os.File{readyWriter}
	ids := []syscall.SysProcIDMap{{ContainerID: 0, HostID: guestRoot, Size: guestIDs}}
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWUSER | unix.CLONE_NEWNET | unix.CLONE_NEWNS | unix.CLONE_NEWPID |
			unix.CLONE_NEWUTS | unix.CLONE_NEWIPC | unix.CLONE_NEWCGROUP,
		UidMappings: ids, GidMappings: ids, GidMappingsEnableSetgroups: true,
		Credential:  &syscall.Credential{},
		UseCgroupFD: true, CgroupFD: int(cgroup.Fd()),
		Setsid:    true,
		Pdeathsig: syscall.SIGKILL,
	}
	err = s.run(cmd)
	_ = readyWriter.Close()
	if err != nil {
		return nil, fmt.Errorf("%w (user %d must be able to reach %s)", err, guestRoot, directory)
	}
	_ = ready.SetReadDeadline(time.Now().Add(waitLimit))
	if _, err := ready.Read(make([]byte, 1)); err != nil {
		return nil, fmt.Errorf("the set-up failed: %w", err)
	}
	s.network, err = os.Open(fmt.Sprintf("/proc/%d/ns/net", s.process.Pid))
	return s, err
}

// run starts cmd from a thread that lasts as long as cmd does, since Pdeathsig follows the thread.
func (s *sandbox) run(cmd *exec.Cmd) (err error) {
	if s.input, err = cmd.StdinPipe(); err != nil {
		return err
	}
	started := make(chan error)
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(s.exited)
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait()
		}
	}()
	err = <-started
	s.process = cmd.Process
	return err
}

func (s *sandbox) proceed() error {
	_, err := io.WriteString(s.input, "\n")
	return err
}

// alive returns an error once PID 1 has ended.
func (s *sandbox) alive() error {
	select {
	case <-s.exited:
		return fmt.Errorf("PID 1 has ended; its last output:\n%s", lastLines(s.console.String(), 20))
	default:
		return nil
	}
}

// stop kills PID 1, which takes its whole namespace with it. The janitor removes whatever this cannot.
func (s *sandbox) stop() {
	if s.process != nil {
		_ = s.process.Kill()
		<-s.exited
	}
	for _, server := range s.servers {
		_ = server.Close()
	}
	_ = s.network.Close()
	s.console.close()
	var cgroups []string
	_ = filepath.WalkDir(s.cgroup, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() {
			cgroups = append(cgroups, path)
		}
		return nil
	})
	for _, path := range slices.Backward(cgroups) {
		_ = os.Remove(path)
	}
}

// inNetwork calls open on a thread in the sandbox's network namespace. A socket stays in the
// namespace where it was made, so the mocks can live in the test's own process.
func inNetwork[T any](s *sandbox, open func() (T, error)) (socket T, err error) {
	var done sync.WaitGroup
	done.Go(func() {
		// The thread is never unlocked, so the runtime discards it and no other goroutine lands there.
		runtime.LockOSThread()
		if err = unix.Setns(int(s.network.Fd()), unix.CLONE_NEWNET); err == nil {
			socket, err = open()
		}
	})
	done.Wait()
	return socket, err
}

func (s *sandbox) listen(address string) (net.Listener, error) {
	l, err := inNetwork(s, func() (net.Listener, error) { return net.Listen("tcp", address) })
	if err == nil {
		s.servers = append(s.servers, l)
	}
	return l, err
}

// dial connects from the given IP address, or from any if that is empty. It takes no host names:
// the resolver would run on other threads, in the host's network.
func (s *sandbox) dial(ctx context.Context, from, address string) (net.Conn, error) {
	if host, _, _ := net.SplitHostPort(address); net.ParseIP(host) == nil {
		return nil, errors.New("no such host: " + address)
	}
	d := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(from)}}
	return inNetwork(s, func() (net.Conn, error) { return d.DialContext(ctx, "tcp", address) })
}

// console is a pseudo-terminal and all that was written to it. journald writes to nothing but a terminal.
type console struct {
	host, guest *os.File
	drained     chan struct{}

	mu   sync.Mutex
	text []byte
}

func openConsole() (*console, error) {
	host, guest, err := pty.Open()
	if err != nil {
		return nil, err
	}
	if err := guest.Chown(guestRoot, guestRoot); err != nil {
		return nil, errors.Join(err, host.Close(), guest.Close())
	}
	c := &console{host: host, guest: guest, drained: make(chan struct{})}
	go func() {
		defer close(c.drained)
		_, _ = io.Copy(c, host)
	}()
	return c, nil
}

func (c *console) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.text = append(c.text, p...)
	return len(p), nil
}

func (c *console) String() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return strings.ReplaceAll(string(c.text), "\r", "")
}

func (c *console) clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.text = nil
}

func (c *console) close() {
	_ = c.guest.Close()
	<-c.drained
	_ = c.host.Close()
}
