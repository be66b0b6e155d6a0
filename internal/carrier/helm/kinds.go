package helm

import (
	"slices"
	"strings"
	"text/template/parse"

	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
)

const classKind = "EC2NodeClass"

const kindKey = `(?m)^([ \t]*(?:- +)?)["']?kind["']?: *["']?`

var (
	kindLine = lazyregexp.New(kindKey + `(EC2NodeClass|NodePool)\b`)
	// openKind matches text that leaves a kind to the action after it.
	openKind = lazyregexp.New(kindKey + `\z`)
)

// findKinds notes the objects that t[from:to] declares.
func (w *walker) findKinds(t text.Text, from, to int, p place) {
	s := t.String()
	for _, match := range kindLine().FindAllStringSubmatchIndex(s[from:to], -1) {
		if key := from + match[3]; declares(s[:key]) {
			w.found(s[from+match[4]:from+match[5]], t.OriginAt(key), p)
		}
	}
}

// findPrintedKind notes an object whose kind an action prints, where the action, its helpers or its values name one.
func (w *walker) findPrintedKind(before *parse.TextNode, action parse.Node, p place) {
	match := openKind().FindSubmatchIndex(before.Text)
	if match == nil || w.inKind || !declares(p.source.text.String()[:int(before.Pos)+match[3]]) {
		return
	}
	aside, inner := *w, p
	aside.template, aside.entered, aside.inKind, inner.feed = &template{source: w.source}, map[string]*feed{}, true, &feed{}
	aside.list(&parse.ListNode{Nodes: []parse.Node{action}}, inner)
	printed := append([]text.Text{text.Plain(action.String())}, inner.feed.texts...)
	for _, path := range inner.feed.paths {
		for _, found := range expand(w.values, path) {
			printed = append(printed, w.values.Get(found...).Text())
		}
	}
	if slices.ContainsFunc(printed, mentionsClass) {
		at := p.source.text.OriginAt(int(before.Pos) + match[3])
		w.classes = append(w.classes, class{at: at, within: p.action.Or(at), guards: p.guards, isGuess: true})
	}
	mentionsPool := func(t text.Text) bool { return strings.Contains(t.String(), "NodePool") }
	w.hasPool = w.hasPool || slices.ContainsFunc(printed, mentionsPool)
}

// declares reports whether the kind that follows is an object's own, and not that of a nodeClassRef or in a CRD.
func declares(before string) bool {
	lines := strings.Split(before[max(0, len(before)-4096):], "\n")
	own := lines[len(lines)-1]
	depth := len(own) - len(strings.TrimLeft(own, " -"))
	for _, line := range slices.Backward(lines[:len(lines)-1]) {
		content := strings.TrimLeft(line, " -")
		if key, _, ok := strings.Cut(content, ":"); ok && len(line)-len(content) < depth && !strings.ContainsAny(key, "{#") {
			return key == "items"
		}
	}
	return true
}

// findObjects notes the objects in a value, as under extraObjects.
func (w *walker) findObjects(v *value.Value, p place) {
	if kind := v.Get("kind"); v.Get("spec") != nil {
		w.found(kind.Str(), kind.Where(), p)
	}
	w.findKinds(v.Text(), 0, v.Text().Len(), p)
	for _, item := range v.Items() {
		w.findObjects(item, p)
	}
}

func (w *walker) found(kind string, at text.Origin, p place) {
	w.hasPool = w.hasPool || kind == "NodePool"
	if kind == classKind && !slices.ContainsFunc(w.classes, func(c class) bool { return c.at == at }) {
		w.classes = append(w.classes, class{at: at, within: p.action.Or(at), guards: p.guards})
	}
}
