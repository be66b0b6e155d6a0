package load

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/nodeboot/nodeboot/internal/text"
)

// ignore is a line of a .gitignore file, as a glob.
type ignore struct {
	glob string
	// An anchored glob is for the path from the file's directory, which is depth steps down. Another is for the name.
	anchored, onlyDirs, negated bool
	depth                       int
	// start and end are what a name has if the line matches it. They spare most names the glob.
	start, end string
}

// inside is the end of a glob for all that a directory holds. To doublestar, git's /** would match the directory too.
const inside = "/**/*"

// newIgnore reads a line as gitignore(5) describes it.
func newIgnore(line string, dir []string) ignore {
	i := ignore{depth: len(dir)}
	if trimmed := strings.TrimRight(line, " "); trimmed != line && strings.HasSuffix(trimmed, `\`) {
		line = trimmed + " "
	} else {
		line = trimmed
	}
	line, i.negated = strings.CutPrefix(line, "!")
	line, i.onlyDirs = strings.CutSuffix(line, "/")
	i.anchored, i.glob = strings.Contains(line, "/"), withoutBraces.Replace(strings.TrimPrefix(line, "/"))
	if dir, ok := strings.CutSuffix(i.glob, "/**"); ok {
		i.glob = dir + inside
	}
	const special = `*?[]\`
	last := path.Base(i.glob)
	i.start, i.end = last[:strings.IndexAny(last+"*", special)], last[strings.LastIndexAny(last, special)+1:]
	return i
}

// withoutBraces escapes what doublestar would take for alternatives.
var withoutBraces = strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `\}`, `\}`, "{", `\{`, "}", `\}`)

func (i ignore) matches(steps []string, isDir bool) bool {
	name := steps[len(steps)-1]
	if i.onlyDirs && !isDir || !strings.HasPrefix(name, i.start) || !strings.HasSuffix(name, i.end) {
		return false
	}
	if i.anchored {
		name = strings.Join(steps[i.depth:], "/")
	}
	return doublestar.MatchUnvalidated(i.glob, name)
}

// hides reports whether the line alone would hide all of a directory.
func (i ignore) hides(steps []string) bool {
	if dir, ok := strings.CutSuffix(i.glob, inside); ok {
		i.glob = dir
	}
	for ; len(steps) > i.depth && !i.negated; steps = steps[:len(steps)-1] {
		if i.matches(steps, true) {
			return true
		}
	}
	return false
}

// isIgnored judges a path whose directory is not ignored. The last line that matches counts.
func isIgnored(lines []ignore, steps []string, isDir bool) bool {
	for _, line := range slices.Backward(lines) {
		if line.matches(steps, isDir) {
			return !line.negated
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
	steps := l.steps(dir)
	return slices.DeleteFunc(lines, func(line ignore) bool { return line.hides(steps) })
}

func (l *loader) steps(name string) []string {
	return strings.FieldsFunc(l.WorkingDir.Absolute(name), func(r rune) bool { return r == '/' })
}
