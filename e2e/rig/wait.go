//go:build e2e

package rig

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

const (
	// crashLoop is the number of failed restarts after which a daemon is given up, though scripts still run.
	// A daemon-reload brings one forward, so two would leave a script only five seconds to mend the unit.
	crashLoop = 3
	// refusals is the number of refused registrations after which kubelet is given up. It never stops trying.
	refusals = 4
)

// Outcome is how a boot ended.
type Outcome struct {
	Node   *Node  // nil if the machine did not join
	Reason string // why it did not, with the line of the log that says most
}

// Wait returns once the user data's scripts have ended and the machine has joined, or as soon as
// nothing in this boot is left to make it join. A boot that does neither in time fails the test, and so does
// one whose logs nodeboot diagnose misreads.
func (m *Machine) Wait() Outcome {
	m.t.Helper()
	var o Outcome
	m.waitFor("the boot to end", func() (bool, error) {
		running, failure, err := m.progress()
		if failure != "" {
			o.Reason = m.withCause(failure)
		}
		if !running || err != nil {
			return failure != "", err
		}
		if o.Node, err = m.joinedNode(); o.Node == nil {
			o.Reason = m.refusal()
		}
		return o != Outcome{}, err
	})
	if o.Node == nil {
		m.t.Logf("rig: the node stays out: %s", o.Reason)
	}
	m.checkDiagnosis(endingOf(o.Node != nil))
	return o
}

// Node waits like Wait, and fails the test unless the machine joins.
func (m *Machine) Node() *Node {
	m.t.Helper()
	o := m.Wait()
	if o.Node == nil {
		m.t.Fatalf("rig: the node did not join: %s", o.Reason)
	}
	return o.Node
}

// StaysOut waits like Wait, fails the test if the machine joins, and returns the reason why it does not.
func (m *Machine) StaysOut() string {
	m.t.Helper()
	o := m.Wait()
	if o.Node != nil {
		m.t.Fatalf("rig: the node joined, and should not have")
	}
	return o.Reason
}

// NodeEventually waits for the machine to join whatever fails meanwhile, for a boot that heals by retrying.
func (m *Machine) NodeEventually() *Node {
	m.t.Helper()
	var node *Node
	m.waitFor("the node to join", func() (ok bool, err error) {
		node, err = m.joinedNode()
		return node != nil, err
	})
	m.checkDiagnosis(recovered)
	return node
}

// Configured waits for a ConfigOnly machine's nodeadm to end, and returns its failure, if any.
func (m *Machine) Configured() error {
	m.t.Helper()
	if m.options.Tier != ConfigOnly {
		m.t.Fatalf("rig: Configured is for the ConfigOnly tier")
	}
	var failure string
	m.waitFor("nodeadm to end", func() (done bool, err error) {
		_, failure, err = m.progress()
		return failure != "" || m.Exists("/run/rig/configured"), err
	})
	m.checkDiagnosis(endingOf(failure == ""))
	if failure != "" {
		return errors.New(m.withCause(failure))
	}
	return nil
}

// Until waits for a condition, such as a file in the guest or a count of calls. what names it if it never holds.
func (m *Machine) Until(what string, holds func() bool) {
	m.t.Helper()
	m.waitFor(what, func() (bool, error) { return holds(), nil })
}

func (m *Machine) waitFor(what string, done func() (bool, error)) {
	m.t.Helper()
	if m.sandbox == nil {
		m.t.Fatalf("rig: waiting for %s, but the machine has not been started", what)
	}
	err := poll(func() (bool, error) {
		ok, err := done()
		return ok, cmp.Or(m.sandbox.alive(), err)
	})
	if err != nil {
		m.t.Fatalf("rig: waiting for %s: %v", what, err)
	}
}

// progress says whether the scripts are over and kubelet runs, or else why it will not. While the boot
// is under way it says neither.
func (m *Machine) progress() (running bool, failure string, err error) {
	if m.options.Tier != Full {
		out, err := m.Try("cat /run/rig/failed 2> /dev/null; true")
		return out == "", strings.TrimSpace(out), err
	}
	units := m.units()
	kubelet, containerd, nodeadm := units["kubelet.service"], units["containerd.service"], units["nodeadm-run.service"]
	// Scripts may still fix what has failed so far: cluster discovery does so with nodeadm-config.
	scriptsOver := units["cloud-final.service"].ran() && !units["cloud-final.service"].queued()
	switch {
	case givenUp(containerd, nodeadm, scriptsOver):
		return false, "containerd exited", nil
	case givenUp(kubelet, nodeadm, scriptsOver):
		if !kubelet.ran() {
			return false, "kubelet's unit failed before it started kubelet", nil
		}
		return false, "kubelet exited", nil
	case !scriptsOver || kubelet.queued():
		return false, "", nil
	case kubelet["ActiveState"] == "active":
		return !nodeadm.queued(), "", nil
	case nodeadm.queued():
		// nodeadm waits without end for a kubelet that systemd has declined to start.
		if m.declined() {
			return false, "systemd declined to start kubelet", nil
		}
		return false, "", nil
	}
	// A job may have come and gone since the first look, so look again once there are none.
	if jobs, err := m.run("systemctl", "list-jobs", "--no-legend"); err != nil || jobs != "" {
		return false, "", err
	}
	if m.units()["kubelet.service"][changed] != kubelet[changed] {
		return false, "", nil
	}
	failed, err := m.Try(`systemctl list-units --failed --plain --no-legend | cut -d' ' -f1 | paste -sd' '`)
	return false, "the boot ended without kubelet; failed units: " + cmp.Or(strings.TrimSpace(failed), "none"), err
}

// givenUp reports whether a daemon has crashed, with nothing left in this boot that could mend it.
func givenUp(daemon, nodeadm unit, scriptsOver bool) bool {
	restarts := daemon.number("NRestarts")
	if daemon.queued() {
		restarts-- // systemd counts a restart when it queues the job, and the unit looks crashed until that job runs.
	}
	// nodeadm-run restarts both daemons, so a crash from before it began does not count.
	lastWord := !nodeadm.queued() || nodeadm.ran() && daemon.number(changed) > nodeadm.number(started)
	return daemon.crashed() && (scriptsOver && lastWord || restarts >= crashLoop)
}

// declined reports whether a job for kubelet has ended, by a condition or a dependency, with no other to follow.
func (m *Machine) declined() bool {
	results, _ := m.journal("UNIT=kubelet.service", "JOB_TYPE=start", "--output=cat", "--output-fields=JOB_RESULT")
	kubelet := m.units()["kubelet.service"]
	return strings.TrimSpace(results) != "" && kubelet["ActiveState"] == "inactive" && !kubelet.queued()
}

// unit holds a systemd unit's properties.
type unit map[string]string

const (
	started = "ExecMainStartTimestampMonotonic"
	changed = "StateChangeTimestampMonotonic"
)

func (u unit) queued() bool { return u["Job"] != "" }

func (u unit) ran() bool { return u.number(started) > 0 }

func (u unit) crashed() bool { return u["SubState"] == "auto-restart" || u["ActiveState"] == "failed" }

func (u unit) number(property string) int {
	n, _ := strconv.Atoi(u[property])
	return n
}

// units returns the units that decide a boot. It returns none while systemd is starting or reloading.
func (m *Machine) units() map[string]unit {
	out, err := m.run("systemctl", "show", "--property",
		"Id,ActiveState,SubState,Job,NRestarts,"+started+","+changed,
		"cloud-final", "nodeadm-run", "containerd", "kubelet")
	if err != nil {
		return nil
	}
	units := map[string]unit{}
	for block := range strings.SplitSeq(out, "\n\n") {
		u := unit{}
		for line := range strings.SplitSeq(block, "\n") {
			key, value, _ := strings.Cut(line, "=")
			u[key] = value
		}
		units[u["Id"]] = u
	}
	return units
}

var (
	refusedLine = regexp.MustCompile(`Unable to register node with API server.*`)
	slowLine    = regexp.MustCompile(`(?i)timeout|deadline`)
	fatalLine   = regexp.MustCompile(`(?m)("command failed"|"Failed to start ContainerManager"|` +
		`panic: |\bfatal\b|^(.*\]: )?containerd: ).*`)
)

// refusal says why a running kubelet cannot register, once that is no passing trouble.
func (m *Machine) refusal() string {
	log, _ := m.journal("--unit=kubelet")
	count := 0
	for _, line := range refusedLine.FindAllString(log, -1) {
		if !slowLine.MatchString(line) {
			count++
		}
		if count == refusals {
			return "kubelet cannot register: " + line
		}
	}
	return ""
}

// withCause adds the last fatal line of nodeadm, containerd or kubelet to a failure.
func (m *Machine) withCause(failure string) string {
	args := []string{"--unit=nodeadm-*"}
	if daemon, ok := strings.CutSuffix(failure, " exited"); ok {
		args = []string{"--identifier=" + daemon}
	}
	log, _ := m.journal(args...)
	lines := fatalLine.FindAllString(log, -1)
	if len(lines) == 0 {
		return failure
	}
	return fmt.Sprintf("%s: %s", failure, lines[len(lines)-1])
}
