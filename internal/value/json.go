package value

import (
	"encoding/json"
	"errors"
	"strconv"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/nodeboot/nodeboot/internal/text"
)

// ParseJSON reads one JSON document. An error is a *SyntaxError.
func ParseJSON(t text.Text) (Stream, error) {
	if err := checkJSON(t.String()); err != nil {
		at := 0
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			at = int(syntax.Offset) - 1
		}
		return Stream{}, &SyntaxError{At: t.OriginAt(at), Message: err.Error()}
	}
	r := jsonReader{src: t}
	v, err := r.read(gjson.Parse(t.String()), NewPath())
	if err != nil {
		return Stream{}, err
	}
	r.stream.Docs = []*Value{v}
	return r.stream, nil
}

// checkJSON says where a document is broken, which gjson does not. gjson is faster but has no limit on depth, so it
// may only pass a document too short to reach encoding/json's limit.
func checkJSON(s string) error {
	const short = 8 << 10
	if len(s) < short && gjson.Valid(s) {
		return nil
	}
	return json.Unmarshal([]byte(s), new(json.RawMessage))
}

// jsonReader reads a document that is known to be well formed.
type jsonReader struct {
	src    text.Text
	stream Stream
}

func (r *jsonReader) read(node gjson.Result, path Path) (*Value, error) {
	origin := r.src.OriginAt(node.Index)
	if len(path) > MaxDepth {
		return nil, tooDeep(origin)
	}
	switch node.Type {
	case gjson.JSON:
		if node.IsArray() {
			return r.fill(NewList(origin), node, path)
		}
		return r.fill(NewMap(origin), node, path)
	case gjson.String:
		return NewString(r.unquote(node)), nil
	case gjson.Number:
		written := r.src.Slice(node.Index, node.Index+len(node.Raw))
		if n, err := strconv.ParseInt(node.Raw, 10, 64); err == nil {
			return NewInt(origin, n).written(written), nil
		}
		return NewFloat(origin, node.Num).written(written), nil // Out of range, it is an infinity.
	case gjson.Null:
		return NewNull(origin), nil
	default:
		return NewBool(origin, node.Bool()), nil
	}
}

func (r *jsonReader) unquote(node gjson.Result) text.Text {
	s := node.Str
	if len(s)+len(`""`) != len(node.Raw) || !utf8.ValidString(s) {
		// The node's programs use this decoder, which has its own way with lone surrogates and stray bytes.
		var decoded string
		_ = json.Unmarshal([]byte(node.Raw), &decoded)
		s = decoded
	}
	return r.src.Slice(node.Index, node.Index+len(node.Raw)).Align(1, s)
}

// fill reads the members of a list or a map.
func (r *jsonReader) fill(v *Value, node gjson.Result, path Path) (_ *Value, err error) {
	node.ForEach(func(key, member gjson.Result) bool {
		var read *Value
		if v.kind == List {
			read, err = r.read(member, append(path, strconv.Itoa(v.Len())))
			v.Append(read)
			return err == nil
		}
		name := r.unquote(key)
		read, err = r.read(member, append(path, name.String()))
		if err == nil {
			read.Key = name.Origin()
			put(&r.stream, v, path, name.String(), read)
		}
		return err == nil
	})
	return v, err
}
