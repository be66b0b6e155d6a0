package load

import (
	"path"
	"slices"
	"strings"

	"github.com/git-pkgs/gitignore"

	"github.com/nodeboot/nodeboot/internal/text"
)

// ignoreFile is the text of a .gitignore file, and its directory as fromRoot spells it.
type ignoreFile struct{ dir, lines string }

// ignores are the .gitignore files that hold in a directory, the outermost first.
type ignores struct {
	files   []ignoreFile
	matcher gitignore.Matcher
}

// with makes a matcher of its own, since one for the whole walk would try each path against every file seen so far.
func (outer *ignores) with(file ignoreFile) *ignores {
	all := &ignores{files: append(slices.Clip(outer.files), file)}
	for _, f := range all.files {
		all.matcher.AddPatterns([]byte(f.lines), f.dir)
	}
	return all
}

func (l *loader) ignoreFile(dir string) ignoreFile {
	content, _ := l.read(path.Join(dir, ".gitignore"), maxSmall) // Most directories have none.
	return ignoreFile{l.fromRoot(dir), text.DecodeBOM(content)}
}

// inheritedIgnores reads the .gitignore files above a directory, but for what would hide that directory itself.
func (l *loader) inheritedIgnores(dir string) *ignores {
	all := &ignores{}
	above, inRepository := l.ancestors(dir)
	if !inRepository {
		return all
	}
	for _, at := range slices.Backward(above[1:]) {
		file := l.ignoreFile(l.WorkingDir.SpelledLike(dir, at))
		kept := slices.DeleteFunc(slices.Collect(strings.Lines(file.lines)), func(line string) bool {
			var alone gitignore.Matcher
			alone.AddPatterns([]byte(line), file.dir)
			return alone.MatchPath(l.fromRoot(dir), true)
		})
		all = all.with(ignoreFile{file.dir, strings.Join(kept, "")})
	}
	return all
}

// fromRoot spells a path from the root of the file system, as the matcher takes it.
func (l *loader) fromRoot(name string) string {
	return strings.TrimLeft(l.WorkingDir.Absolute(name), "/")
}
