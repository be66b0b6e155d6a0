package cli

import (
	"bufio"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// screen gives a printer, and a function that takes what it has printed since the last call.
func screen(terminal bool) (*printer, func() string) {
	var out strings.Builder
	return &printer{Writer: bufio.NewWriter(&out), terminal: terminal}, func() string {
		synctest.Wait()
		defer out.Reset()
		return out.String()
	}
}

// The clock of a synctest bubble is a fake, so these tests wait for nothing.
func TestStatusLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, printed := screen(true)
		progress, stop := p.status()
		for _, step := range []struct {
			do   func()
			wait time.Duration
			want string
		}{
			{func() {}, statusDelay - 1, ""},
			{func() {}, 1, "\rReading files (1 s)"},
			{func() { progress(10, 12) }, statusDelay / 5, "\rChecked 10 of 12 node groups (1 s)"},
			// A shorter line covers the rest of the longer one.
			{func() { progress(1, 1) }, statusDelay / 5, "\rChecked 1 of 1 node group (1 s)   "},
			{stop, 0, "\r" + strings.Repeat(" ", len("Checked 10 of 12 node groups (1 s)")) + "\r"},
			{func() {}, time.Minute, ""},
		} {
			step.do()
			time.Sleep(step.wait)
			if got := printed(); got != step.want {
				t.Errorf("got %q, want %q", got, step.want)
			}
		}
	})
}

func TestNoStatusLine(t *testing.T) {
	for name, c := range map[string]struct {
		terminal bool
		takes    time.Duration
	}{"a quick run": {true, statusDelay - 1}, "a pipe": {false, time.Minute}} {
		synctest.Test(t, func(t *testing.T) {
			p, printed := screen(c.terminal)
			_, stop := p.status()
			time.Sleep(c.takes)
			stop()
			if got := printed(); got != "" || p.Buffered() > 0 {
				t.Errorf("%s: printed %q", name, got)
			}
		})
	}
}
