package cli_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/nodeboot/nodeboot"
	"github.com/nodeboot/nodeboot/diag"
)

const root = "../.."

// elision, alone on a line of a transcript, stands for any lines.
const elision = "…"

var (
	fenced = regexp.MustCompile("(?ms)^```(\\w+)\n(.*?)^```$")
	link   = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
	// An anchor is its heading in lower case, with hyphens for spaces and no other punctuation.
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\w -]`)
)

// TestDocs runs each console block of the manual in a copy of the examples, checks each whole spec, and follows
// each link. Commands that need AWS stand in sh blocks instead.
func TestDocs(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("the transcripts need a shell")
	}
	pages, _ := filepath.Glob(root + "/docs/*.md")
	reference, _ := filepath.Glob(root + "/docs/reference/*.md")
	readmes := []string{root + "/README.md", root + "/corpus/README.md", root + "/e2e/README.md", root + "/internal/promise/README.md"}
	for _, name := range slices.Concat(pages, reference, readmes) {
		t.Run(filepath.Base(name), func(t *testing.T) {
			page, err := os.ReadFile(name)
			if err != nil {
				t.Fatal(err)
			}
			dir := t.TempDir()
			if err := os.CopyFS(filepath.Join(dir, "examples"), os.DirFS(root+"/examples")); err != nil {
				t.Fatal(err)
			}
			for _, block := range fenced.FindAllStringSubmatch(string(page), -1) {
				if block[1] == "console" {
					transcript(t, dir, block[2])
				} else if block[1] == "yaml" && strings.HasPrefix(block[2], "nodeboot: v1\nos:") {
					wholeSpec(t, block[2])
				}
			}
			followLinks(t, name, string(page))
		})
	}
}

func followLinks(t *testing.T, name, page string) {
	t.Helper()
	for _, found := range link.FindAllStringSubmatch(fenced.ReplaceAllString(page, ""), -1) {
		file, anchor := name, found[2]
		if found[1] != "" {
			file = filepath.Join(filepath.Dir(name), found[1])
		}
		if _, err := os.Stat(file); err != nil || anchor != "" && !hasAnchor(file, anchor) {
			t.Errorf("a link leads nowhere: %s", found[0])
		}
	}
}

func hasAnchor(file, anchor string) bool {
	page, _ := os.ReadFile(file) // A page that cannot be read has no anchor.
	return slices.ContainsFunc(heading.FindAllStringSubmatch(fenced.ReplaceAllString(string(page), ""), -1), func(h []string) bool {
		return strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-") == anchor
	})
}

func transcript(t *testing.T, dir, block string) {
	t.Helper()
	for _, step := range strings.Split("\n"+strings.ReplaceAll(block, "\\\n", ""), "\n$ ")[1:] {
		command, want, _ := strings.Cut(step, "\n")
		cmd := exec.CommandContext(t.Context(), "sh", "-c", command)
		cmd.Dir = dir
		// No command here talks to AWS. If one tried, it would find nothing but a closed port on loopback.
		cmd.Env = []string{
			"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "COLUMNS=80", "AWS_EC2_METADATA_DISABLED=true", "AWS_ENDPOINT_URL=http://127.0.0.1:1",
		}
		got, _ := cmd.CombinedOutput() // The transcript shows a failure by its output.
		var pattern strings.Builder
		for line := range strings.Lines(strings.TrimSpace(want) + "\n") {
			if strings.TrimSpace(line) == elision {
				pattern.WriteString(`(.*\n)*`)
			} else {
				pattern.WriteString(regexp.QuoteMeta(line))
			}
		}
		if !regexp.MustCompile(`\A` + pattern.String() + `\z`).MatchString(strings.TrimSpace(string(got)) + "\n") {
			t.Errorf("$ %s\nprints\n%s\nand the page says\n%s", command, got, want)
		}
	}
}

func wholeSpec(t *testing.T, spec string) {
	t.Helper()
	report, err := nodeboot.Check(nodeboot.Input{Name: "spec.yaml", Data: []byte(spec), FS: os.DirFS(root + "/examples")}, nodeboot.CheckOptions{})
	if err != nil {
		t.Fatal(err)
	}
	if diag.Has(report.Findings, diag.Error) || diag.Has(report.Findings, diag.Warning) {
		t.Errorf("%s\n%v", spec, report.Findings)
	}
}
