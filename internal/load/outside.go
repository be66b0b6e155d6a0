package load

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/overlay"
)

var rootOption = diag.Option{Name: "root"}

// IsOutside reports a file that lies outside the repository, and whose text is therefore never quoted.
func (o Options) IsOutside(name string) bool {
	return name != "" && o.Outside != nil && o.Outside(name)
}

// watchedFS records the files outside the repository that are opened.
type watchedFS struct {
	overlay.FS
	isOutside func(string) bool

	lock    sync.Mutex
	outside []string
}

func (w *watchedFS) Open(name string) (fs.File, error) {
	f, err := w.FS.Open(name)
	if err == nil && w.isOutside(name) {
		w.lock.Lock()
		defer w.lock.Unlock()
		w.outside = append(w.outside, name)
	}
	return f, err
}

// watch runs a reader whose expressions can carry a file's text anywhere, as Terraform's and Helm's can. If it opens
// a file outside the repository, nothing that it gives is quoted.
func (l *loader) watch(read func()) {
	if l.Outside == nil {
		read()
		return
	}
	watched := &watchedFS{FS: overlay.FS{Base: l.FS}, isOutside: l.IsOutside}
	groups, findings, plain := len(l.Groups), len(l.Findings.All), l.FS
	l.FS = watched
	read()
	if l.FS = plain; len(watched.outside) == 0 {
		return
	}
	first := slices.Min(watched.outside)
	for _, g := range l.Groups[groups:] {
		g.drawsOn = first
	}
	for _, f := range l.Findings.All[findings:] {
		withhold(f, first)
	}
	l.outside = append(l.outside, watched.outside...)
}

func withhold(f *finding.Finding, file string) {
	f.Withhold("the details are left out, since %s lies outside the repository", file).
		Fixf("to see them, give %s with a directory that holds both", rootOption)
}

// protect keeps the text of files outside the repository out of some findings. With drawsOn, any of them may hold
// some. Read lists the files that may have gone into them.
func (o Options) protect(found *finding.List, drawsOn string, read []string) {
	for _, f := range found.All {
		if file := f.At.File(); o.IsOutside(file) {
			withhold(f, file)
			f.NoExcerpt = true
		} else if drawsOn != "" {
			withhold(f, drawsOn)
		}
	}
	for _, name := range read {
		if o.IsOutside(name) {
			o.maskLines(found, name)
		}
	}
}

// minLine spares the lines that any script has, such as "done".
const minLine = 8

// maskLines catches a file's text where it has lost its origin, as in a name or on its way through a script.
// The lines of a spec's base are left alone, since the repository's own specs have many of the same.
func (o Options) maskLines(found *finding.List, name string) {
	if isYAML(name) {
		return
	}
	content, _ := (&loader{Options: o}).read(name, maxSmall) // It was read before, or nothing of it is known.
	for line := range strings.Lines(content) {
		if line = strings.TrimSpace(line); len(line) >= minLine && !strings.HasPrefix(line, "#!") {
			found.Secrets.Add(line)
		}
	}
}

// Unshown gives the error for a group that cannot be shown without the text of a file outside the repository.
// A spec can: each of its values keeps its origin.
func (g *Group) Unshown() error {
	if g.drawsOn == "" {
		return nil
	}
	return fmt.Errorf("%s lies outside the repository, so its text is not shown; give %s with a directory that holds both",
		g.drawsOn, rootOption)
}
