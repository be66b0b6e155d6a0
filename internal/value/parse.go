package value

import (
	"errors"
	"fmt"
	"strings"

	"github.com/nodeboot/nodeboot/internal/text"
)

// Limits on one document, far above real use.
const (
	// MaxDepth bounds how deeply lists and maps nest.
	MaxDepth = 200
	// maxAliased bounds the values that YAML aliases add.
	maxAliased = 100_000
	// maxAliasedBytes bounds the text that YAML aliases add.
	maxAliasedBytes = 16 << 20
)

// SyntaxError is a document that cannot be read.
type SyntaxError struct {
	At      text.Origin
	Message string
	// Duplicate is set where TOML defines a table or a key twice.
	Duplicate bool
}

// Error gives the cause without the place.
func (e *SyntaxError) Error() string { return e.Message }

func tooDeep(at text.Origin) *SyntaxError {
	return &SyntaxError{At: at, Message: fmt.Sprintf("lists and maps nest more than %d deep", MaxDepth)}
}

// Stream is what a YAML or JSON text holds.
type Stream struct {
	// Docs are the documents in order. An empty one is a null.
	Docs []*Value
	// Duplicates are the keys that a map has twice. The tree holds the last of each.
	Duplicates []Duplicate
}

// First returns the first document, or nil.
func (s Stream) First() *Value {
	if len(s.Docs) == 0 {
		return nil
	}
	return s.Docs[0]
}

// Duplicate is a key written twice in one map.
type Duplicate struct {
	// Doc is the index of the document, and Path leads to the key.
	Doc        int
	Path       Path
	Lost, Kept *Value
}

// put stores a parsed field in the map at path, and notes a duplicate.
func put(s *Stream, m *Value, path Path, key string, field *Value) {
	if lost := m.Get(key); lost != nil {
		s.Duplicates = append(s.Duplicates, Duplicate{Doc: len(s.Docs), Path: path.To(key), Lost: lost, Kept: field})
	}
	m.Put(key, field)
}

// written keeps the spelling and place of a scalar.
func (v *Value) written(t text.Text) *Value {
	v.text = t
	return v
}

// Parse reads YAML or JSON. JSON is tried first where it may be that, since YAML parsers refuse some of it.
func Parse(t text.Text, dialect Dialect) (Stream, error) {
	if strings.HasPrefix(strings.TrimSpace(t.String()), "{") {
		if stream, err := ParseJSON(t); err == nil {
			return stream, nil
		}
	}
	return ParseYAML(t, dialect)
}

// Syntax returns the SyntaxError that one of the parsers failed with.
func Syntax(err error) *SyntaxError {
	if syntax, ok := errors.AsType[*SyntaxError](err); ok {
		return syntax
	}
	return &SyntaxError{Message: err.Error()}
}
