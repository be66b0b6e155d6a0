// Package project reads .nodeboot.yaml, which says for a repository what flags would say for one run.
package project

import (
	_ "embed"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/option"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
	"github.com/nodeboot/nodeboot/target"
)

// Name is the file's name.
const Name = ".nodeboot.yaml"

// Schema is the file's JSON Schema.
//
//go:embed schema.json
var Schema []byte

// Invalid is the rule for a fault in the file.
var Invalid = finding.DefineFatal("project-file", finding.Input, "nodeboot",
	"The project file has a fault",
	"`"+Name+"` is read strictly, so that a misspelled key or path cannot leave a node group unchecked. Nothing is "+
		"checked until it is right. `nodeboot schema --project` gives editors the list of fields.")

// requirements are the names that require takes.
var requirements = []string{"coverage", "target"}

// File is a project file. Its paths and patterns start from its own directory. The zero value says nothing.
type File struct {
	Require, Ignore   []string
	Exclude, UserData Patterns
	Targets           []Target
	// Terraform holds root modules with their .tfvars files, and Helm charts with their values files.
	Terraform, Helm []Deployment

	Policies    []Policy
	PolicyFiles []text.Text
	Exceptions  []Exception
}

// Target is what is stated for the node groups of some files.
type Target struct {
	Paths Patterns
	target.Target
}

// Deployment is a directory, and the files of values that it is deployed with.
type Deployment struct {
	Dir    text.Text
	Values []text.Text
}

// Patterns are globs in which ** matches any number of directories.
type Patterns []string

// Match reports whether a pattern matches a path, or a directory above it.
func (p Patterns) Match(name string) bool {
	return slices.ContainsFunc(p, func(pattern string) bool {
		return doublestar.MatchUnvalidated(pattern, name) || doublestar.MatchUnvalidated(pattern+"/**", name)
	})
}

// TargetOf gives what is stated for a group that is made of some files. A later entry outranks an earlier one.
func (f *File) TargetOf(names []string) (t target.Target) {
	for _, entry := range f.Targets {
		if slices.ContainsFunc(names, entry.Paths.Match) {
			t = entry.Or(t)
		}
	}
	return t
}

// Parse reads a project file, and reports every fault in it.
func Parse(src text.Text, found *finding.List) *File {
	d, f := decoder{found}, &File{}
	doc := d.document(src)
	if doc == nil {
		return f
	}
	d.fields(doc, "the project file", "version", map[string]func(*value.Value){
		"version":   d.version,
		"require":   func(v *value.Value) { f.Require = d.choices(v, "require", requirements) },
		"exclude":   func(v *value.Value) { f.Exclude = d.patterns(v, "exclude") },
		"userData":  func(v *value.Value) { f.UserData = d.patterns(v, "userData") },
		"targets":   func(v *value.Value) { f.Targets = d.targets(v) },
		"terraform": func(v *value.Value) { f.Terraform = d.deployments(v, "terraform", "root", "varFiles") },
		"helm":      func(v *value.Value) { f.Helm = d.deployments(v, "helm", "chart", "values") },
		"ignore": func(v *value.Value) {
			rules, everywhere := d.ignored(v)
			f.Ignore, f.Exceptions = rules, append(f.Exceptions, everywhere)
		},
		"policies":    func(v *value.Value) { f.Policies = d.policies(v) },
		"policyFiles": func(v *value.Value) { f.PolicyFiles = d.words(v, "policyFiles") },
		"exceptions":  func(v *value.Value) { f.Exceptions = append(f.Exceptions, d.exceptions(v)...) },
	})
	return f
}

// document gives the one document of a file, or nil if it does not parse.
func (d decoder) document(src text.Text) *value.Value {
	stream, err := value.Parse(src, value.YAML12)
	switch {
	case err != nil:
		fix := "fix the syntax here, or just above"
		if strings.Contains(src.String(), "policies:") {
			fix += "; write an expression that has quotes, ! or a colon on a line of its own, below >-"
		}
		d.refuse(value.Syntax(err).At.Or(src.Origin()), fix, "this cannot be read: %v", err)
		return nil
	case len(stream.Docs) > 1:
		d.refuse(stream.Docs[1].Origin, "remove the --- between them", "the file holds several documents")
	}
	for _, twice := range stream.Duplicates {
		d.refuse(twice.Kept.Where(), "write it once", "%s is written twice", twice.Path)
	}
	if doc := stream.First(); doc.IsSet() {
		return doc
	}
	return value.NewMap(src.Origin())
}

func (d decoder) version(v *value.Value) {
	if v.Str() != "1" {
		d.refuse(v.Origin, "write version: 1, or use a later release of nodeboot", "this release reads only version 1, not %s", v)
	}
}

func ruleNames() []string {
	var names []string
	for _, rule := range finding.Catalogue() {
		names = append(names, rule.Name)
	}
	return names
}

func (d decoder) targets(list *value.Value) []Target {
	var all []Target
	for _, item := range d.list(list, "targets") {
		var t Target
		fields := map[string]func(*value.Value){"paths": func(v *value.Value) { t.Paths = d.patterns(v, "paths") }}
		for _, o := range option.All {
			fields[o.Key] = func(v *value.Value) {
				if err := o.Set(&t.Target, v.String()); err != nil {
					d.refuse(v.Origin, "write it as the flag takes it", "%v", err)
				}
			}
		}
		// Any text is an instance type, so it is not refused as the others are.
		fields[option.InstanceType.Key] = func(v *value.Value) { t.InstanceType = d.word(v, "instanceType").String() }
		d.fields(item, "an entry of targets", "paths", fields)
		all = append(all, t)
	}
	return all
}

func (d decoder) deployments(list *value.Value, name, dirKey, valuesKey string) []Deployment {
	var all []Deployment
	for _, item := range d.list(list, name) {
		var one Deployment
		d.fields(item, "an entry of "+name, dirKey, map[string]func(*value.Value){
			dirKey:    func(v *value.Value) { one.Dir = d.word(v, dirKey) },
			valuesKey: func(v *value.Value) { one.Values = d.words(v, valuesKey) },
		})
		all = append(all, one)
	}
	return all
}

func (d decoder) patterns(list *value.Value, name string) Patterns {
	var all Patterns
	for _, word := range d.words(list, name) {
		pattern := strings.TrimPrefix(path.Clean(word.String()), "/")
		if !doublestar.ValidatePattern(pattern) || strings.Contains(pattern, `\`) {
			d.refuse(word.Origin(), "close each bracket, and write / between directories", "%s is not a pattern", word)
		}
		if pattern == "." {
			pattern = "**"
		}
		all = append(all, pattern)
	}
	return all
}

// decoder holds values to their types, and reports each that has another.
type decoder struct{ found *finding.List }

func (d decoder) refuse(at text.Origin, fix, format string, args ...any) {
	d.found.Add(Invalid, at, format, args...).Fixf("%s", fix)
}

// suggest gives the fix for a word that is none of the known ones.
func suggest(word string, known []string) string {
	if meant := finding.Closest(word, known); meant != "" {
		return "did you mean " + meant + "?"
	}
	if slices.Contains(known, Invalid.Name) { // The rules are too many to list.
		return "nodeboot rules lists them"
	}
	return "choose from " + strings.Join(known, ", ")
}

// fields hands each field of a map to its reader. A null counts as left out.
func (d decoder) fields(m *value.Value, what, required string, readers map[string]func(*value.Value)) {
	if m.Kind() != value.Map {
		d.refuse(m.Origin, "write each field as key: value", "%s takes a map, not %s", what, m.Kind())
		return
	}
	for key, field := range m.Fields() {
		if readers[key] == nil {
			d.refuse(field.Where(), suggest(key, slices.Sorted(maps.Keys(readers))), "%s is not a field of %s", key, what)
		} else if field.IsSet() {
			readers[key](field)
		}
	}
	d.require(m, what, required)
}

// require reports a map that lacks a field. It is true for a map that has it.
func (d decoder) require(m *value.Value, what, field string) bool {
	has := m.Get(field).IsSet()
	if !has && m.Kind() == value.Map {
		d.refuse(m.Origin, strings.Replace("add "+field, "version", "version: 1", 1), "%s lacks %s", what, field)
	}
	return has
}

func (d decoder) list(v *value.Value, name string) []*value.Value {
	if v.Kind() != value.List {
		d.refuse(v.Origin, "write the items in square brackets, or one to a line after a dash", "%s takes a list, not %s", name,
			v.Kind())
	}
	return v.Items()
}

func (d decoder) word(v *value.Value, name string) text.Text {
	if v.Str() == "" {
		d.refuse(v.Origin, "write one value, in quotes if it starts with * or holds a colon", "%s takes a string, not %s", name,
			v.Kind())
	}
	return v.Text()
}

func (d decoder) words(list *value.Value, name string) []text.Text {
	var all []text.Text
	for _, item := range d.list(list, name) {
		if word := d.word(item, "an item of "+name); word.Len() > 0 {
			all = append(all, word)
		}
	}
	return all
}

func (d decoder) choices(list *value.Value, name string, known []string) []string {
	var all []string
	for _, word := range d.words(list, name) {
		if !slices.Contains(known, word.String()) {
			d.refuse(word.Origin(), suggest(word.String(), known), "%s does not take %s", name, word)
		}
		all = append(all, word.String())
	}
	return all
}
