package shipped

import (
	"path"
	"strings"

	"github.com/nodeboot/nodeboot/internal/program/shell"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/userdata"
	"github.com/nodeboot/nodeboot/internal/value"
)

// script is shell that runs in Dir.
type script struct{ text.Builder }

func (s *script) write(name string, content text.Text) { s.Add(WriteFile(name, content)) }

// writeNamed writes the given field of each item to a file called PREFIX.NAME.
func (s *script) writeNamed(prefix string, items *value.Value, field string) {
	for _, item := range items.Items() {
		s.write(prefix+"."+item.Get("name").Str(), item.Get(field).Text())
	}
}

func (s *script) writeUnit(name string, content text.Text) {
	s.write(path.Join(unitDir, name+".service"), content)
}

func (s *script) ship(program string) { s.write(program, shipped(program+".sh")) }

func (s *script) run(program string, args ...text.Text) {
	s.ship(program)
	s.AddString("bash " + program)
	for _, arg := range args {
		s.Add(text.Plain(" "), shell.Quote(arg))
	}
	s.AddString("\n")
}

// command adds a line of constant words.
func (s *script) command(words ...string) { s.AddString(strings.Join(words, " ") + "\n") }

func plain(words ...string) []text.Text {
	texts := make([]text.Text, len(words))
	for i, word := range words {
		texts[i] = text.Plain(word)
	}
	return texts
}

const (
	base64Width = 76
	jsonWidth   = 160
)

// WriteFile gives the shell lines that write any bytes to a file in a directory that exists. Plain text stays
// readable. The lines are ASCII without carriage returns, because cloud-init drops a script with other bytes unless
// its part has a transfer encoding, and Karpenter removes both that header and carriage returns.
func WriteFile(name string, content text.Text) text.Text {
	command := "cat"
	switch {
	case userdata.Part{Content: content}.NeedsEncoding():
		command, content = "base64 -d", content.Base64(base64Width)
	case content.Len() > 0 && !strings.HasSuffix(content.String(), "\n"):
		command = "head -c -1" // takes off the line break that a here-document ends with
	}
	return text.Concat(text.Plain(command+" > "+quote(name)+" "), shell.Heredoc(content))
}

// WriteDropIn gives the shell lines that add a drop-in to a service.
func WriteDropIn(service, name string, content text.Text) text.Text {
	dir := path.Join(unitDir, service+".service.d")
	return text.Concat(text.Plain("mkdir -p "+quote(dir)+"\n"), WriteFile(path.Join(dir, name), content))
}

// WriteJSON gives the shell lines that write a document, with its keys in order.
func WriteJSON(name string, document *value.Value) text.Text {
	return WriteFile(name, text.Concat(folded(value.SortKeys(document), "\n"), text.Plain("\n")))
}

// folded is compact JSON, in which a map or list that is too wide to read has each member on a line.
func folded(v *value.Value, newline string) text.Text {
	compact := value.EncodeJSON(v, "")
	if compact.Len() <= jsonWidth || v.IsScalar() {
		return compact
	}
	inner := newline + " "
	var members []text.Text
	for _, item := range v.Items() {
		members = append(members, folded(item, inner))
	}
	for key, field := range v.Fields() {
		name := value.EncodeJSON(value.Of(field.Where(), key), "")
		members = append(members, text.Concat(name, text.Plain(":"), folded(field, inner)))
	}
	return text.Concat(compact.Slice(0, 1), text.Plain(inner), text.Join(members, ","+inner), compact.From(compact.Len()-1))
}

func quote(word string) string { return shell.Quote(text.Plain(word)).String() }
