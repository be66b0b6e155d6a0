package systemd

import (
	"path"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/text"
)

// directive is one Key=Value of a unit file.
type directive struct {
	section, key string
	value        text.Text
	at           text.Origin
}

func (d directive) is(section, key string) bool { return d.section == section && d.key == key }

// parseUnit reads systemd's INI dialect. Lines that are not assignments are left out.
func parseUnit(content text.Text) []directive {
	var directives []directive
	var joined text.Builder
	section := ""
	if strings.Contains(content.String(), `\`) {
		content = text.Concat(content, text.Plain("\n\n")) // The last line may ask to be continued.
	}
	for line := range content.Lines() {
		line = line.TrimSpace()
		s := line.String()
		if strings.HasPrefix(s, "#") || strings.HasPrefix(s, ";") {
			continue
		}
		if (len(s)-len(strings.TrimRight(s, `\`)))%2 == 1 {
			joined.Add(line.Slice(0, len(s)-1), text.Plain(" "))
			continue
		}
		joined.Add(line)
		line, joined = joined.Text(), text.Builder{}
		key, val, assigns := line.Cut("=")
		switch s = line.String(); {
		case strings.HasPrefix(s, "[") && strings.HasSuffix(s, "]"):
			section = s[1 : len(s)-1]
		case text.StartsWithHole(s) && section == "":
			section = "Service" // the unknown text may hold the header
		case assigns:
			directives = append(directives, directive{section, key.TrimSpace().String(), val.TrimSpace(), line.Origin()})
		}
	}
	return directives
}

// SplitWords splits the value of a variable as systemd does for an unbraced $VAR in ExecStart=. A backslash protects
// the next byte, and an open quote runs to the end.
func SplitWords(t text.Text) []text.Text {
	words, _ := splitWords(t, nil)
	return words
}

// unitEscapes are what a letter after a backslash stands for in a unit file.
var unitEscapes = map[byte]string{'n': "\n", 't': "\t", 's': " "}

// splitWords mirrors systemd's extract_first_word: quotes group and are removed, and a backslash escapes. With a quote
// left open it gives what it has, and false.
func splitWords(t text.Text, escapes map[byte]string) (words []text.Text, closed bool) {
	s := t.String()
	words = make([]text.Text, 0, strings.Count(s, " ")+1)
	var word text.Builder
	var quote byte
	open, from := false, 0
	drop := func(i int) {
		word.Add(t.Slice(from, i))
		from = i + 1
	}
	endWord := func(i int) {
		if open {
			drop(i)
			words = append(words, word.Text())
		}
		word, open, from = text.Builder{}, false, i+1
	}
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case c == '\\':
			drop(i)
			i++
			if i < len(s) && escapes[s[i]] != "" {
				word.Add(text.At(t.OriginAt(i), escapes[s[i]]))
				from++
			}
		case c == quote && quote != 0:
			drop(i)
			quote = 0
		case quote != 0:
		case c == '"' || c == '\'':
			drop(i)
			quote = c
		case c == ' ' || c == '\t' || c == '\n' || c == '\r':
			endWord(i)
			continue
		}
		open = true
	}
	endWord(len(s))
	return words, quote == 0
}

// specifiers are the letters that systemd expands after %.
const specifiers = "aAbBcCdEfgGhHiIjJlLmMnNopPqrRsStTuUvVwWyY"

// specify expands the % specifiers of a word. Bad is one that systemd does not know. Version 219 leaves such a one
// alone, and later ones refuse the word.
func (m *Manager) specify(word text.Text, unit string) (expanded text.Text, bad string) {
	var b text.Builder
	for {
		before, after, found := word.Cut("%")
		if !found || after.Len() == 0 {
			b.Add(word)
			return b.Text(), bad
		}
		b.Add(before)
		at, letter := word.OriginAt(before.Len()), after.String()[:1]
		switch _, instance, _ := strings.Cut(strings.TrimSuffix(unit, path.Ext(unit)), "@"); {
		case letter == "%":
			b.Add(after.Slice(0, 1))
		case letter == "i" || letter == "I":
			b.Add(text.At(at, instance))
		case strings.Contains(specifiers, letter):
			b.Add(text.Hole(at, "systemd's %"+letter))
		default:
			if isName("_"+letter) && letter != "_" && !text.StartsWithHole(after.String()) && m.Version > 219 {
				bad = "%" + letter
			}
			b.Add(word.Slice(before.Len(), before.Len()+2))
		}
		word = after.From(1)
	}
}

func isName(s string) bool {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
	return s != "" && strings.Contains(letters, s[:1]) && strings.Trim(s, letters+"0123456789") == ""
}

// setEnvironment applies an Environment= or DefaultEnvironment= line.
func (m *Manager) setEnvironment(env map[string]text.Text, line text.Text, unit string) {
	if line.Len() == 0 {
		clear(env)
	}
	words, closed := splitWords(line, unitEscapes)
	if !closed && len(words) > 0 && line.Known() {
		words = words[:len(words)-1] // systemd drops the assignment whose quote stays open
	}
	for _, word := range words {
		word, bad := m.specify(word, unit)
		if name, val, ok := word.Cut("="); ok && bad == "" && isName(name.String()) {
			env[name.String()] = val
		}
	}
}

// assignment is one line of an EnvironmentFile. Its name may be invalid.
type assignment struct{ name, value text.Text }

// parseEnvFile mirrors systemd's parse_env_file: quotes count only at the start of a value, and nothing is expanded.
func parseEnvFile(content text.Text) []assignment {
	var assignments []assignment
	s := content.String()
	for i := 0; i < len(s); i++ {
		line, _, _ := strings.Cut(s[i:], "\n")
		name, _, assigns := strings.Cut(line, "=")
		if trimmed := strings.TrimSpace(line); !assigns || trimmed[0] == '#' || trimmed[0] == ';' {
			i += len(line)
			continue
		}
		a := assignment{name: content.Slice(i, i+len(name)).TrimSpace()}
		a.value, i = envValue(content, i+len(name)+1)
		assignments = append(assignments, a)
	}
	return assignments
}

// envValue reads a value from an offset, and gives the offset of the line break that ends it.
func envValue(t text.Text, i int) (text.Text, int) {
	s := t.String()
	var b text.Builder
	b.Add(t.Slice(i, i))
	for ; i < len(s) && strings.IndexByte(" \t\r'\"", s[i]) >= 0; i++ {
		quote := s[i]
		if quote != '"' && quote != '\'' {
			continue
		}
		from := i + 1
		for i++; i < len(s) && s[i] != quote; i++ {
			if quote == '"' && s[i] == '\\' && i+1 < len(s) && strings.IndexByte("\"\\`$", s[i+1]) >= 0 {
				b.Add(t.Slice(from, i))
				i++
				from = i
			}
		}
		b.Add(t.Slice(from, i))
	}
	i = min(i, len(s))
	from := i
	for ; i < len(s) && s[i] != '\n'; i++ {
		if s[i] == '\\' && i+1 < len(s) {
			b.Add(t.Slice(from, i))
			i++
			from = i
			if s[i] == '\n' {
				from++
			}
		}
	}
	b.Add(t.Slice(from, from+len(strings.TrimRight(s[from:i], " \t\r"))))
	return b.Text(), i
}

// expandExec splits the value of an Exec…= line. A word that is just $NAME becomes the words of that variable.
func (m *Manager) expandExec(line text.Text, u *Unit) (argv []text.Text, mayFail bool) {
	command := strings.TrimLeft(line.String(), "-@:+!")
	prefix := line.String()[:line.Len()-len(command)]
	words, _ := splitWords(line.From(len(prefix)), unitEscapes)
	argv = slices.Grow(argv, len(words))
	for i, word := range words {
		word, _ = m.specify(word, u.Name)
		switch name, dollar := strings.CutPrefix(word.String(), "$"); {
		case i == 1 && strings.Contains(prefix, "@"):
		case strings.Contains(prefix, ":"):
			argv = append(argv, word)
		case dollar && isName(name):
			argv = append(argv, SplitWords(u.Env[name])...)
		default:
			argv = append(argv, substitute(word, u.Env))
		}
	}
	return argv, strings.Contains(prefix, "-")
}

// substitute expands ${NAME} and $$ within a word.
func substitute(word text.Text, env map[string]text.Text) text.Text {
	var b text.Builder
	for {
		before, after, found := word.Cut("$")
		if !found {
			b.Add(word)
			return b.Text()
		}
		b.Add(before)
		rest, braced := strings.CutPrefix(after.String(), "{")
		end := strings.IndexAny(rest, "}$")
		if braced && end > 0 && rest[end] == '}' && isName(rest[:end]) {
			b.Add(env[rest[:end]])
			word = after.From(end + len("{}"))
			continue
		}
		b.Add(word.Slice(before.Len(), before.Len()+1))
		word = after
		if strings.HasPrefix(after.String(), "$") {
			word = after.From(1)
		}
	}
}
