package project_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v4"

	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/project"
	"github.com/nodeboot/nodeboot/internal/text"
)

func TestSchemaAgreesWithParse(t *testing.T) {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(project.Schema))
	if err != nil {
		t.Fatal(err)
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("project.json", document); err != nil {
		t.Fatal(err)
	}
	schema := compiler.MustCompile("project.json")
	const version = "version: 1\n"
	for source, valid := range map[string]bool{
		version: true,
		version + "require: [coverage, target]\nignore: [project-file]\nexclude: [a/**]\nuserData: [b]\n":                     true,
		version + "terraform: [{root: a, varFiles: [b]}]\nhelm: [{chart: c, values: [d]}]\n":                                  true,
		version + "targets: [{paths: [a], os: al2023, launch: managed, kubernetes: \"1.34\", instanceType: m5.large}]\n":      true,
		version + "targets: [{paths: [a], launch: self-managed, bootstrap: ami, minAMIRelease: v20250620, os: bottlerocket}]": true,
		version + "policies: [{name: a, when: b, require: c, severity: note, message: d, fix: e}]\npolicyFiles: [f]\n":        true,
		version + "exceptions: [{policies: [a], groups: [b], reason: c}]\nignore: [policy/a]\n":                               true,
		version + "policies: [{name: a}]\n":                              false,
		version + "policies: [{name: a/b, require: c}]\n":                false,
		version + "policies: [{name: a, require: c, severity: fatal}]\n": false,
		version + "exceptions: [{policies: [a], paths: [b]}]\n":          false,
		version + "exceptions: [{policies: [a], reason: b}]\n":           false,
		"require: []\n":                               false,
		"version: 2\n":                                false,
		version + "requires: []\n":                    false,
		version + "require: [all]\n":                  false,
		version + "targets: [{os: al2}]\n":            false,
		version + "targets: [{paths: [a], os: al3}]":  false,
		version + "terraform: [{varFiles: [a]}]\n":    false,
		version + "helm: [{chart: a, varFiles: [b]}]": false,
		version + "exclude: {a: b}\n":                 false,
	} {
		var found finding.List
		project.Parse(text.File(project.Name, source), &found)
		var instance any
		if err := yaml.Unmarshal([]byte(source), &instance); err != nil {
			t.Fatal(err)
		}
		if err := schema.Validate(instance); found.Failed() == valid || (err == nil) != valid {
			t.Errorf("%s\nParse gives %v, and the schema %v", source, found.Brief(), err)
		}
	}
}

func TestAnUnknownWordGetsItsOwnChoices(t *testing.T) {
	for source, want := range map[string]string{"zzz: 1": "choose from exceptions, exclude, ", "ignore: [zzz]": "nodeboot rules"} {
		var found finding.List
		project.Parse(text.File(project.Name, "version: 1\n"+source), &found)
		if len(found.All) != 1 || !strings.HasPrefix(found.All[0].Advice(), want) {
			t.Errorf("%s: got %v, want the fix %q", source, found.Resolve(text.Origin{}), want)
		}
	}
}
