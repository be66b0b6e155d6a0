//go:build e2e

package rig

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nodeboot/nodeboot/internal/diagnose"
)

// logLag is how long the line that settles a boot may take to reach its log.
const logLag = 45 * time.Second

// ending is how a boot went.
type ending string

const (
	failed ending = "failed"
	worked ending = "worked"
	// recovered is a boot that worked only at a later try, of which the console need not know.
	recovered ending = "recovered"
)

func endingOf(ok bool) ending {
	if ok {
		return worked
	}
	return failed
}

// FailsWith waits until this boot's journal shows a failure, and fails the test unless it has the given cause.
// It also serves a boot that hangs, for which StaysOut would wait in vain.
func (m *Machine) FailsWith(want diagnose.Cause) {
	m.t.Helper()
	var got *diagnose.Result
	m.waitFor("the journal to show "+string(want), func() (bool, error) {
		journal, _ := m.journal() // There is none while systemd starts.
		got = diagnosis(journal)
		return got.Cause != "", nil
	})
	m.checkDiagnosis(failed)
	if got.Cause != want {
		m.t.Fatalf("rig: diagnosed as %s, want %s: %v", got.Cause, want, got.Evidence)
	}
}

// checkDiagnosis makes each boot a test of nodeboot diagnose. A bench has no boots, and one log for all its inputs.
func (m *Machine) checkDiagnosis(e ending) {
	m.t.Helper()
	if m.options.Tier == Bench || m.options.Undiagnosed {
		return
	}
	for start := time.Now(); ; time.Sleep(pollInterval) {
		console := m.Console()
		journal, err := m.journal()
		if err == nil {
			err = disagreement(e, diagnosis(journal), diagnosis(console))
		}
		if err != nil && time.Since(start) < logLag {
			continue
		}
		check(m.t, errors.Join(err, m.saveLogs(e, journal, console)))
		return
	}
}

func diagnosis(log string) *diagnose.Result {
	var c diagnose.Case
	if err := c.Read("log", strings.NewReader(log)); err != nil {
		c.Note(err.Error())
	}
	return c.Result()
}

// disagreement allows the console to be undecided, since it lacks kubelet's log, but not to tell another story.
func disagreement(e ending, journal, console *diagnose.Result) error {
	isSame := console.Cause == journal.Cause || slices.Contains(console.Candidates, journal.Cause)
	switch {
	case e != failed && journal.Cause != "":
		return fmt.Errorf("the boot worked, but its journal is diagnosed as %s: %v", journal.Cause, journal.Evidence)
	case e == failed && journal.Cause == "":
		return fmt.Errorf("the boot failed, and no signature in internal/diagnose says why: %s %v", journal.Message, journal.Evidence)
	case e != recovered && console.Cause != "" && !isSame:
		return fmt.Errorf("the console is diagnosed as %s, and the journal as %q: %v", console.Cause, journal.Cause, console.Evidence)
	}
	return nil
}

// saveLogs writes the boot's logs under $NODEBOOT_E2E_LOGS, for work on signatures without the rig.
func (m *Machine) saveLogs(e ending, journal, console string) error {
	root := os.Getenv("NODEBOOT_E2E_LOGS")
	test, isTest := m.t.(interface{ Name() string })
	if root == "" || !isTest {
		return nil
	}
	name := fmt.Sprintf("%s.%s.%d", strings.ReplaceAll(test.Name(), "/", "."), m.Instance.ID, m.boots)
	dir := filepath.Join(root, string(e), name)
	return errors.Join(
		os.MkdirAll(dir, 0o755),
		os.WriteFile(filepath.Join(dir, "journal"), []byte(journal), 0o644),
		os.WriteFile(filepath.Join(dir, "console"), []byte(console), 0o644),
		os.WriteFile(filepath.Join(dir, "user-data"), m.options.UserData, 0o644),
	)
}
