//go:build e2e

package rig

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// run runs a program in the guest as root, and returns its standard output.
func (m *Machine) run(args ...string) (string, error) {
	if m.sandbox == nil {
		return "", errors.New("the machine has not been started")
	}
	if err := m.sandbox.alive(); err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(context.Background(), waitLimit)
	defer cancel()
	enter := []string{"--target", strconv.Itoa(m.sandbox.process.Pid), "--all", "--root", "--wd", "--"}
	cmd := exec.CommandContext(ctx, "nsenter", append(enter, args...)...)
	cmd.Env = append([]string{systemPath, "HOME=/root", "LANG=C.UTF-8"}, guestEnvironment...)
	cmd.WaitDelay = waitLimit
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%q: %w: %s", args, err, strings.TrimSpace(stderr.String()))
	}
	return string(out), err
}

// Try runs a bash script in the guest as root, and returns its standard output.
// If the script fails, the error holds its standard error.
func (m *Machine) Try(script string) (string, error) { return m.run("bash", "-c", script) }

// Exec is Try for a script that must succeed.
func (m *Machine) Exec(script string) string {
	m.t.Helper()
	out, err := m.Try(script)
	check(m.t, err)
	return out
}

// ReadFile returns the content of a guest file that must exist.
func (m *Machine) ReadFile(path string) string {
	m.t.Helper()
	out, err := m.run("cat", "--", path)
	check(m.t, err)
	return out
}

// Exists reports whether the guest has a file or directory.
func (m *Machine) Exists(path string) bool {
	m.t.Helper()
	out, err := m.run("bash", "-c", `[ ! -e "$0" ] || echo yes`, path)
	check(m.t, err)
	return out != ""
}

// Console returns what this boot has written to the console.
func (m *Machine) Console() string {
	if m.sandbox == nil {
		return ""
	}
	return m.sandbox.console.String()
}

// Journal returns this boot's journal, one "[seconds] name[pid]: message" a line. args go to journalctl,
// as in Journal("-u", "kubelet"). The tiers without systemd have one log, and all of it is returned.
func (m *Machine) Journal(args ...string) string {
	m.t.Helper()
	out, err := m.journal(args...)
	check(m.t, err)
	return out
}

func (m *Machine) journal(args ...string) (string, error) {
	if m.options.Tier != Full {
		return m.Console(), nil
	}
	const script = `journalctl --sync; journalctl --quiet --all --no-hostname --output short-monotonic "$@"`
	return m.run(append([]string{"bash", "-c", script, "journal"}, args...)...)
}

// routine matches the lines that every boot has: kubelet's, containerd's and nodeadm's information,
// stack traces, and complaints about what the rig lacks.
var routine = regexp.MustCompile(strings.Join([]string{
	`\bI\d{4} \d\d:|level=(info|warning)|\binfo\s+\S+\.go:|ci-info:|attempt count: 1$|^(\[[ \d.]+\] \S+: )?\s+\S`,
	`systemd\[1\]: (Reached|Listening|Created|Mount|Set up|Starting|\S+ systemd-|systemd-|modprobe|.*Deactivated)`,
	`modprobe|dbus|systemd-(journald|tmpfiles)|modules to run|Failed to cache config|failed to load cached config`,
	`has been deprecated|Setting GA feature gate|Flexvolume|rlimit|oom_score_adj|oomparser|RuntimeConfig from runtime`,
	`Image garbage collection failed once|from checkpoint|[Ee]viction manager|PLEG is not|node \\"\S+ not found`,
}, "|"))

// Highlights returns the last lines of this boot's journal that are not routine.
func (m *Machine) Highlights() string {
	const limit = 80
	log, err := m.journal()
	if err != nil {
		log = m.Console() + err.Error()
	}
	return lastLines(strings.Join(slices.DeleteFunc(strings.Split(log, "\n"), routine.MatchString), "\n"), limit)
}

// KubeletStart is one start of kubelet.
type KubeletStart struct {
	Boot   int      // 1 for the first
	Server string   // the API server in its kubeconfig at that moment
	Args   []string // after systemd has split them
	Env    map[string]string
}

// KubeletStarts lists every start of kubelet, over all boots.
func (m *Machine) KubeletStarts() []KubeletStart {
	m.t.Helper()
	return readRecords[KubeletStart](m, "/var/log/rig/kubelet-starts")
}

// PackageCall is one run of the stand-in for dnf and yum.
type PackageCall struct {
	Program string
	Args    []string
	Proxy   string // from dnf.conf or yum.conf, or else from the environment
}

// PackageCalls lists every run of dnf and yum, over all boots.
// They install nothing, and fail only for a name that starts with "no-such-package".
func (m *Machine) PackageCalls() []PackageCall {
	m.t.Helper()
	return readRecords[PackageCall](m, "/var/log/rig/package-calls")
}

func readRecords[T any](m *Machine, path string) []T {
	m.t.Helper()
	if !m.Exists(path) {
		return nil
	}
	var records []T
	for line := range strings.Lines(m.ReadFile(path)) {
		var record T
		check(m.t, json.Unmarshal([]byte(line), &record))
		records = append(records, record)
	}
	return records
}
