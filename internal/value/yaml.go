package value

import (
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"github.com/nodeboot/nodeboot/internal/text"
)

// ParseYAML reads every document of t. With an error, which is a *SyntaxError, the stream holds those before it.
// A hole that stands for whole lines is read as an unknown key or item.
func ParseYAML(t text.Text, dialect Dialect) (Stream, error) {
	t = standInYAML(t)
	r := yamlReader{src: t, dialect: dialect, places: newPlaces(t.String()), anchors: map[*yaml.Node]*Value{}}
	decoder := yaml.NewDecoder(strings.NewReader(t.String()))
	for {
		var doc yaml.Node
		if err := decoder.Decode(&doc); errors.Is(err, io.EOF) {
			return r.stream, nil
		} else if err != nil {
			return r.stream, r.syntaxError(err)
		}
		root := &doc
		if doc.Kind == yaml.DocumentNode && len(doc.Content) > 0 {
			root = doc.Content[0]
		}
		v, err := r.read(root, NewPath())
		if err != nil {
			return r.stream, err
		}
		r.stream.Docs = append(r.stream.Docs, v)
	}
}

type yamlReader struct {
	src     text.Text
	dialect Dialect
	places  *places
	stream  Stream

	anchors               map[*yaml.Node]*Value
	aliased, aliasedBytes int
}

func (r *yamlReader) syntaxError(err error) *SyntaxError {
	load, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return &SyntaxError{At: r.src.OriginAt(0), Message: strings.TrimPrefix(err.Error(), "yaml: ")}
	}
	mark := load.Mark
	// What is never closed is noticed far from where it opened.
	if load.ContextMark.Line > 0 && (strings.Contains(load.Message, "end of stream") ||
		strings.Contains(load.Message, "expected ':'")) {
		mark = load.ContextMark
	}
	at := mark.Index
	if mark.Line > 0 {
		at = r.places.offset(mark.Line, mark.Column)
	}
	return &SyntaxError{At: r.src.OriginAt(at), Message: load.Message}
}

func (r *yamlReader) read(n *yaml.Node, path Path) (v *Value, err error) {
	at := r.places.offset(n.Line, n.Column)
	origin := r.src.OriginAt(at)
	if len(path) > MaxDepth {
		return nil, tooDeep(origin)
	}
	switch n.Kind {
	case yaml.AliasNode:
		return r.alias(n, origin, len(path))
	case yaml.SequenceNode:
		v, err = r.list(n, origin, path)
	case yaml.MappingNode:
		v, err = r.mapping(n, origin, path)
	default:
		v = r.scalar(n, at)
	}
	if err != nil {
		return nil, err
	}
	if n.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(n.Tag, "!!") {
		v.Tag = n.Tag
	}
	if n.Anchor != "" {
		r.anchors[n] = v
	}
	return v, nil
}

func (r *yamlReader) alias(n *yaml.Node, origin text.Origin, depth int) (*Value, error) {
	anchored := r.anchors[n.Alias]
	if anchored == nil {
		return nil, &SyntaxError{At: origin, Message: fmt.Sprintf("the anchor %q contains itself", n.Value)}
	}
	if depth+r.weigh(anchored) > MaxDepth {
		return nil, tooDeep(origin)
	}
	if r.aliased > maxAliased || r.aliasedBytes > maxAliasedBytes {
		message := fmt.Sprintf("aliases expand to more than %d values or %d MiB", maxAliased, maxAliasedBytes>>20)
		return nil, &SyntaxError{At: origin, Message: message}
	}
	return anchored.Clone(), nil
}

// weigh counts v against the limits on aliases, and returns its depth.
func (r *yamlReader) weigh(v *Value) (depth int) {
	r.aliased++
	r.aliasedBytes += v.text.Len()
	for i := range v.Len() {
		depth = max(depth, 1+r.weigh(v.member(i)))
	}
	for _, key := range v.keys {
		r.aliasedBytes += len(key)
	}
	return depth
}

func (r *yamlReader) list(n *yaml.Node, origin text.Origin, path Path) (*Value, error) {
	list := NewList(origin)
	for i, child := range n.Content {
		item, err := r.read(child, append(path, strconv.Itoa(i)))
		if err != nil {
			return nil, err
		}
		list.Append(item)
	}
	return list, nil
}

func (r *yamlReader) mapping(n *yaml.Node, origin text.Origin, path Path) (*Value, error) {
	m := NewMap(origin).Grow(len(n.Content) / 2)
	var merged []*Value
	for i := 0; i+1 < len(n.Content); i += 2 {
		key, err := r.read(n.Content[i], append(path, ""))
		if err != nil {
			return nil, err
		}
		if key.kind >= List {
			return nil, &SyntaxError{At: key.Origin, Message: "a key is " + key.kind.String() + ", not a string"}
		}
		field, err := r.read(n.Content[i+1], append(path, key.Str()))
		if err != nil {
			return nil, err
		}
		field.Key = key.Origin
		switch {
		case key.Str() != "<<" || n.Content[i].Style&^yaml.TaggedStyle != 0:
			put(&r.stream, m, path, key.Str(), field)
		case field.kind == List:
			merged = append(merged, field.items...)
		default:
			merged = append(merged, field)
		}
	}
	return m, mergeKeys(m, merged)
}

// mergeKeys carries out "<<": a map's own keys win, and then the earlier source.
func mergeKeys(m *Value, sources []*Value) error {
	for _, source := range sources {
		if source.kind != Map {
			return &SyntaxError{At: source.Origin, Message: "<< takes a map or a list of maps"}
		}
		for key, field := range source.Fields() {
			if m.Get(key) == nil {
				m.Put(key, field)
			}
		}
	}
	return nil
}

func (r *yamlReader) scalar(n *yaml.Node, at int) *Value {
	src := r.src.String()
	origin := r.src.OriginAt(at)
	// A node's place is that of its tag or anchor.
	for at < len(src) && (src[at] == '!' || src[at] == '&') {
		rest := strings.TrimLeftFunc(src[at:], func(r rune) bool { return r > ' ' })
		at = len(src) - len(strings.TrimLeft(rest, " \t\r\n"))
	}
	switch {
	case n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0:
		at += strings.IndexByte(src[at:], '\n') + 1
	case n.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0:
		at++
	}
	written := r.src.Align(at, n.Value)
	typed := n.Style == 0 ||
		n.Style&yaml.TaggedStyle != 0 && strings.HasPrefix(n.Tag, "!!") && n.Tag != "!!str" && n.Tag != "!!binary"
	if typed {
		if v := r.dialect.resolve(origin, n.Value); v != nil {
			return v.written(written)
		}
	}
	v := NewString(written)
	v.Origin = v.Origin.Or(origin)
	if n.Tag == "!!binary" {
		v.Tag = n.Tag
	}
	return v
}

// places turns the parser's lines and character columns into offsets.
type places struct {
	src   string
	lines []int
	// The last answer, from which the next one on a long line is counted.
	line, column, at int
}

func newPlaces(src string) *places {
	p := &places{src: src, lines: []int{len(src) - len(strings.TrimPrefix(src, "\ufeff"))}}
	for i, r := range src {
		// The parser's line breaks are YAML 1.1's.
		isUnicodeBreak := r == '\u0085' || r == '\u2028' || r == '\u2029'
		if r == '\n' || r == '\r' && !strings.HasPrefix(src[i+1:], "\n") || isUnicodeBreak {
			p.lines = append(p.lines, i+utf8.RuneLen(r))
		}
	}
	return p
}

func (p *places) offset(line, column int) int {
	if line < 1 {
		return 0
	}
	if line > len(p.lines) {
		return len(p.src)
	}
	if line != p.line || column < p.column {
		p.line, p.column, p.at = line, 1, p.lines[line-1]
	}
	for ; p.column < column && p.at < len(p.src); p.column++ {
		_, size := utf8.DecodeRuneInString(p.src[p.at:])
		p.at += size
	}
	return p.at
}

// Dialect decides which unquoted YAML scalars are not strings.
type Dialect uint8

// The dialects.
const (
	// YAML12 knows only true and false as booleans. Specs are read with it.
	YAML12 Dialect = iota
	// YAML11 is that of Kubernetes' Go libraries, so of nodeadm and kubelet: yes, on and y are booleans.
	YAML11
	// PyYAML is that of cloud-init: yes and on are booleans, and y is not.
	PyYAML
)

// resolve types an unquoted scalar. It returns nil for a string.
func (d Dialect) resolve(origin text.Origin, s string) *Value {
	switch s {
	case "", "~", "null", "Null", "NULL":
		return NewNull(origin)
	case "true", "True", "TRUE", "false", "False", "FALSE":
		return NewBool(origin, len(s) == len("true"))
	case "yes", "Yes", "YES", "on", "On", "ON", "no", "No", "NO", "off", "Off", "OFF":
		if d != YAML12 {
			return NewBool(origin, strings.EqualFold(s, "yes") || strings.EqualFold(s, "on"))
		}
	case "y", "Y", "n", "N":
		if d == YAML11 {
			return NewBool(origin, strings.EqualFold(s, "y"))
		}
	case ".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF":
		return NewFloat(origin, math.Inf(1))
	case "-.inf", "-.Inf", "-.INF":
		return NewFloat(origin, math.Inf(-1))
	case ".nan", ".NaN", ".NAN":
		return NewFloat(origin, math.NaN())
	}
	if !strings.ContainsAny(s[:1], "0123456789+-.") {
		return nil
	}
	digits := strings.ReplaceAll(s, "_", "")
	if n, err := strconv.ParseInt(digits, 0, 64); err == nil {
		return NewInt(origin, n)
	}
	if strings.Trim(digits, "0123456789+-.eE") != "" || d == PyYAML && !strings.Contains(s, ".") {
		return nil
	}
	if f, err := strconv.ParseFloat(digits, 64); err == nil {
		return NewFloat(origin, f)
	}
	return nil
}
