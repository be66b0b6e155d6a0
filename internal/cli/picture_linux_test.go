package cli_test

import (
	"fmt"
	"html"
	"io"
	"os/exec"
	"strings"
	"testing"

	"github.com/nodeboot/nodeboot/internal/testing/golden"
	"github.com/nodeboot/nodeboot/internal/testing/pty"
)

// TestPicture holds the README's picture to what a terminal of 80 columns shows. -update draws it again.
func TestPicture(t *testing.T) {
	screen, terminal, err := pty.Open()
	if err != nil {
		t.Skipf("no terminal: %v", err)
	}
	defer screen.Close()
	cmd := exec.CommandContext(t.Context(), "nodeboot", "check", ".")
	cmd.Dir, cmd.Env = root+"/examples/repository", []string{"COLUMNS=80"}
	cmd.Stdout, cmd.Stderr = terminal, terminal
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	terminal.Close()
	shown, _ := io.ReadAll(screen) // A terminal ends with an error, not with EOF.
	if err := cmd.Wait(); err != nil {
		t.Fatalf("%v\n%s", err, shown)
	}
	golden.Equal(t, root+"/docs/check.svg", picture(t, "$ nodeboot check .\r\n"+string(shown)))
}

// picture draws a terminal's text as SVG. It has its own background, so that it is legible on a light page and a dark one.
func picture(t *testing.T, shown string) string {
	const width, margin, lineHeight = 712, 16, 20
	colours := strings.NewReplacer(
		"\x1b[0m", `</tspan>`,
		"\x1b[1m", `<tspan font-weight="bold" fill="#ffffff">`,
		"\x1b[2m", `<tspan fill="#9aa4b0">`,
		"\x1b[1;31m", `<tspan font-weight="bold" fill="#ff7b72">`,
		"\x1b[1;32m", `<tspan font-weight="bold" fill="#56d364">`,
		"\x1b[1;33m", `<tspan font-weight="bold" fill="#e3b341">`,
		"\x1b[1;36m", `<tspan font-weight="bold" fill="#56d4dd">`,
	)
	lines := strings.Split(strings.TrimSpace(colours.Replace(html.EscapeString(shown))), "\r\n")
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d">
<rect width="100%%" height="100%%" rx="8" fill="#1c2128"/>
<g font-family="Menlo, Consolas, 'DejaVu Sans Mono', monospace" font-size="14" fill="#d8dee6">
`, width, len(lines)*lineHeight+2*margin)
	for i, line := range lines {
		line = line[strings.LastIndex(line, "\r")+1:] // A slow run has wiped its progress from the line.
		if strings.Contains(line, "\x1b") {
			t.Fatalf("the picture has no colour for a sequence in %q", line)
		}
		fmt.Fprintf(&svg, "<text x=\"%d\" y=\"%d\" xml:space=\"preserve\">%s</text>\n", margin, margin+14+i*lineHeight, line)
	}
	return svg.String() + "</g>\n</svg>\n"
}
