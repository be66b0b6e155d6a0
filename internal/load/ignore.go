package load

import (
	"path"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"

	"github.com/nodeboot/nodeboot/internal/text"
)

// ignore is a line of a .gitignore file.
type ignore struct {
	gitignore.Pattern
	// start and end are what the name of a file or directory has if the line hides it. They spare most names the pattern.
	start, end string
}

func newIgnore(line string, dir []string) ignore {
	const special = `*?[]\ `
	i := ignore{Pattern: gitignore.ParsePattern(line, dir)}
	// A line that brings a directory back has to match what lies below it too.
	if last := path.Base(strings.TrimRight(line, " ")); line[0] != '!' {
		i.start, i.end = last[:strings.IndexAny(last+"*", special)], last[strings.LastIndexAny(last, special)+1:]
	}
	return i
}

// isIgnored judges a path whose directory is not ignored. The last line that matches counts.
func isIgnored(lines []ignore, steps []string, isDir bool) bool {
	name := steps[len(steps)-1]
	for _, line := range slices.Backward(lines) {
		if !strings.HasPrefix(name, line.start) || !strings.HasSuffix(name, line.end) {
			continue
		}
		if match := line.Match(steps, isDir); match != gitignore.NoMatch {
			return match == gitignore.Exclude
		}
	}
	return false
}

func (l *loader) ignores(dir string) []ignore {
	content, _ := l.read(path.Join(dir, ".gitignore"), maxSmall) // Most directories have none.
	var lines []ignore
	steps := l.steps(dir)
	for line := range strings.Lines(text.DecodeBOM(content)) {
		line = strings.TrimRight(line, "\r\n")
		if strings.TrimSpace(line) != "" && line[0] != '#' {
			lines = append(lines, newIgnore(line, steps))
		}
	}
	return lines
}

// inheritedIgnores reads the .gitignore files above a directory, but for what would hide that directory itself.
func (l *loader) inheritedIgnores(dir string) []ignore {
	var lines []ignore
	if above, inRepository := l.ancestors(dir); inRepository {
		for _, at := range slices.Backward(above[1:]) {
			lines = append(lines, l.ignores(l.WorkingDir.SpelledLike(dir, at))...)
		}
	}
	return slices.DeleteFunc(lines, func(line ignore) bool { return line.Match(l.steps(dir), true) == gitignore.Exclude })
}

func (l *loader) steps(name string) []string {
	return strings.FieldsFunc(l.WorkingDir.Absolute(name), func(r rune) bool { return r == '/' })
}
