package awsapi_test

import (
	"bufio"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/nodeboot/nodeboot/internal/testing/pty"
)

// asked starts a roll on a terminal, and returns at its question with the keyboard.
func (f *fleet) asked() (*process, *os.File) {
	keyboard, terminal, err := pty.Open()
	if err != nil {
		f.t.Skipf("no terminal: %v", err)
	}
	f.t.Cleanup(func() { keyboard.Close() })
	defer terminal.Close()
	p := f.command(strings.TrimSuffix(roll, " --yes"))
	p.Stdin, p.Stdout, p.Stderr = terminal, terminal, terminal
	p.start()
	terminal.Close()
	if shown, err := bufio.NewReader(keyboard).ReadString('?'); err != nil || !strings.Contains(shown, "old -> new") {
		f.t.Fatalf("before the question: %q, %v", shown, err)
	}
	return p, keyboard
}

func TestPublishAsks(t *testing.T) {
	f := newFleet(t)
	for _, no := range []string{"\n", "no\n", "\x04"} {
		p, keyboard := f.asked()
		fmt.Fprint(keyboard, no)
		p.ends(1)
	}
	p, _ := f.asked()
	_ = p.Process.Signal(os.Interrupt)
	p.ends(2)

	p, keyboard := f.asked()
	f.with(func() { f.versions = append(f.versions, version{}) })
	fmt.Fprintln(keyboard, "y")
	p.ends(1)
	f.wantWrites()

	p, keyboard = f.asked()
	fmt.Fprintln(keyboard, "Yes")
	p.ends(0)
	f.wantRolled(3, 1)
}
