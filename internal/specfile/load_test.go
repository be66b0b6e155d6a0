package specfile_test

import (
	"encoding/base64"
	"encoding/json"
	"strings"
	"testing"
	"testing/fstest"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/specfile"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
)

const (
	head        = "{nodeboot: v1, os: al2023, launch: managed, kubernetes: 1.30,\n"
	certificate = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"
)

func load(src string, files map[string]string) (*specfile.Doc, *finding.List) {
	fsys := fstest.MapFS{}
	for name, content := range files {
		fsys[name] = &fstest.MapFile{Data: []byte(content)}
	}
	var found finding.List
	return specfile.Load(text.File("team/spec.yaml", src), specfile.Options{FS: fsys}, &found), &found
}

func mustLoad(t *testing.T, src string, files map[string]string) *specfile.Doc {
	t.Helper()
	doc, found := load(src, files)
	for _, f := range found.All {
		t.Fatalf("%s: %s", f.At, f.String())
	}
	return doc
}

func TestFaults(t *testing.T) {
	for src, want := range map[string]string{
		"lables: {a: b}":                              "spec-unknown-field: did you mean labels?",
		"kubelet: {maxPods: 5}":                       "spec-unknown-field: did you mean maxPods?",
		"kubelet: {podPidsLimit: 5}":                  "spec-unknown-field: under kubelet.config",
		"kubeletExtraConfig: {}":                      "spec-unknown-field: did you mean kubelet.config?",
		"hooks: {beforeKubelet: [{name: a, rnu: b}]}": "spec-unknown-field: did you mean run?",
		"maxPods: many":                               "spec-value: whole number",
		"maxPods: 0":                                  "spec-value: from 1 up",
		"maxPods: {expression: '1', limit: 2}":        "spec-value: takes the place",
		"blockPodIMDS: yes":                           "spec-value: true or false",
		"localDisks: raid5":                           "spec-value: raid0, raid10, mount",
		"packages: jq":                                "spec-value: takes a list",
		"packages: [--nogpgcheck]":                    "spec-value: one package",
		"labels: {a: }":                               `spec-value: write ""`,
		"labels: {a: !Ref B}":                         "spec-value: tag !Ref",
		"labels: {a: 'b,c=d'}":                        "b,c=d",
		"taints: [a=b]":                               "spec-value: a=b:NoSchedule",
		"taints: [{key: a}]":                          "spec-missing-field: effect",
		"files: [{path: a/../b, content: x}]":         "spec-value: absolute path",
		"files: [{path: /a, content: x, mode: 999}]":  "spec-value: octal",
		"files: [{path: /a, content: x}, {path: /a, content: y}]": "spec-value: twice",
		"files: [{path: /a, content: x, file: y}]":                "spec-value: both",
		"units: [{name: a.service}]":                              "spec-missing-field: content, or file",
		"units: [{name: a.service, file: gone}]":                  "spec-file: team/gone",
		"trust: [{name: a, content: b}]":                          "spec-value: PEM",
		"proxy: {url: 'proxy:3128'}":                              "spec-value: http://",
		"extends: gone.yaml":                                      "spec-file: team/gone.yaml",
		"extends: spec.yaml":                                      "spec-file: cycle",
		"os: al2":                                                 "spec-syntax: already set on line 1",
		"a: [":                                                    "spec-syntax: YAML",
		"cluster: {discover: {from: ssm}}":                        "spec-missing-field: parameter",
		"cluster: {discover: {}, endpoint: 'https://a'}":          "spec-value: both endpoint and discover",
		"cluster: {serviceCIDR: 10.100.0.10/16}":                  "spec-value: range",
		"cluster: {certificateAuthority: AAAA}":                   "spec-value: PEM",
	} {
		_, found := load(head+src+"}", nil)
		if len(found.All) != 1 {
			t.Errorf("%s: got %v, want one finding", src, found.Brief())
			continue
		}
		f := found.All[0]
		said := f.Rule.Name + ": " + f.String() + "; " + f.Advice()
		rule, words, _ := strings.Cut(want, ": ")
		if !strings.Contains(said, rule) || !strings.Contains(said, words) || f.At.Place().Line != 2 || f.Advice() == "" {
			t.Errorf("%s: got %q at %s, want %q on line 2", src, said, f.At, want)
		}
	}
}

func TestEveryFaultInOneRunAndTheRestKept(t *testing.T) {
	doc, found := load("nodeboot: v1\nos: al2023\nlaunch: self-managed\nkubernetes: 1.34\nmaxPods: x\ntaint: []\nlabels: {a: b}\n", nil)
	want := []string{"5 error spec-value", "6 error spec-unknown-field", "3 error spec-missing-field"}
	if diff := cmp.Diff(want, found.Brief()); diff != "" {
		t.Error(diff)
	}
	if doc == nil || doc.Labels["a"].Value != "b" || doc.Tree.Get("maxPods") != nil {
		t.Errorf("got %+v", doc)
	}
}

func TestExtends(t *testing.T) {
	doc := mustLoad(t, `
nodeboot: v1
extends: [../org/a.yaml, ../org/b.yaml]
labels: {gone: null, team: 1.30}
packages: [mine]
kubelet: {config: {evictionHard: {nodefs.available: null}}}
hooks: {beforeKubelet: [{name: own, run: own}, {name: agent, timeout: 1m}, {name: audit, run: inline}]}
`, map[string]string{
		"org/base.yaml": head + `labels: {gone: x, tier: base}, packages: [theirs], proxy: {url: "http://p"},
			kubelet: {configFile: kubelet.yaml, config: {maxPods: 2}},
			hooks: {beforeKubelet: [{name: agent, file: agent.sh}, {name: audit, file: gone.sh}]}}`,
		"org/a.yaml":       "extends: base.yaml\nlabels: {tier: a}",
		"org/b.yaml":       "extends: base.yaml\nproxy: null",
		"org/agent.sh":     "\ufeffinstall\r\n",
		"org/kubelet.yaml": "kind: KubeletConfiguration\nmaxPods: 1\nfailSwapOn: no",
	})
	stream, _ := value.ParseYAML(text.Plain(`{nodeboot: v1, os: al2023, launch: managed, kubernetes: "1.30",
		labels: {team: "1.30", tier: a}, packages: [mine],
		kubelet: {config: {maxPods: 2, failSwapOn: false, evictionHard: {nodefs.available: null}}},
		hooks: {beforeKubelet: [{name: agent, run: "install\n", timeout: 1m}, {name: audit, run: inline}, {name: own, run: own}]}}`), value.YAML12)
	want := stream.First()
	if !value.Equal(doc.Tree, want) {
		t.Errorf("got %s", doc.Tree)
	}
	if got := doc.At("kubelet", "config", "failSwapOn").String(); got != "org/kubelet.yaml:3" {
		t.Errorf("failSwapOn is at %s", got)
	}
}

func TestSavedFormsGiveOneSpec(t *testing.T) {
	authority := base64.StdEncoding.EncodeToString([]byte(certificate))
	clean := "nodeboot: v1\nos: al2023\nlaunch: self-managed\nkubernetes: \"1.30\"\nlocalDisks: raid0\ntaints: [a=b:NoSchedule]\nmaxPods: 9\n" +
		"labels: {a: e, b: {metadata: c}}\nfiles:\n- path: /a\n  mode: \"0644\"\n  content: |\n    x\n    y\n" +
		"cluster: {name: c, endpoint: 'https://e', serviceCIDR: 10.0.0.0/8, certificateAuthority: " + authority + "}\n"
	want := mustLoad(t, clean, nil).Spec
	asJSON, err := json.MarshalIndent(want, "", "\t")
	if err != nil {
		t.Fatal(err)
	}
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(clean)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	pem, _ := json.Marshal(certificate)
	for name, src := range map[string]string{
		"BOM": "\ufeff" + clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "UTF-16": string(wide), "JSON": string(asJSON),
		"spellings": strings.NewReplacer("al2023", "AL2023", `"1.30"`, "1.30", "raid0", "RAID0", "NoSchedule", "NO_SCHEDULE",
			`"0644"`, "644", authority, string(pem)).Replace(clean),
	} {
		if diff := cmp.Diff(want, mustLoad(t, src, nil).Spec); diff != "" || !specfile.IsSpec(src) {
			t.Errorf("%s: is a spec: %v; %s", name, specfile.IsSpec(src), diff)
		}
	}
}

func TestIsSpec(t *testing.T) {
	for src, want := range map[string]bool{
		"# comment\nnodeboot: v1\nos: [":                  true,
		"os: al2023\nlaunch  : managed\nkubernetes: 1.34": true,
		"#!/bin/sh\nnodeboot: v1":                         false,
		"jobs:\n  nodeboot: {runs-on: ubuntu}":            false,
		"#cloud-config\nruncmd: ['nodeboot: x']":          false,
	} {
		if specfile.IsSpec(src) != want {
			t.Errorf("%q: want %v", src, want)
		}
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(head + "taints: [a:b, {key: c}], files: [{path: /a, content: !!binary AA==}], cluster: {discover: {}}, maxPods: {limit: 1}}")
	f.Add("!!binary {extends: [[]]}")
	f.Fuzz(func(t *testing.T, src string) {
		if doc, found := load(src, nil); doc == nil && !found.Failed() {
			t.Error("refused without an error")
		}
	})
}

func TestDamageFromPastingIsNamed(t *testing.T) {
	for src, want := range map[string]string{
		"nodeboot:\u00a0v1\nos: al2023\n":       "no-break",
		"```yaml\nnodeboot: v1\n```\n":          "Markdown",
		"nodeboot: v1\nlabels:\n\tteam: a\n":    "tabs",
		"nodeboot: v1\nlabels:\n  team: a: b\n": "quote",
	} {
		if _, found := load(src, nil); len(found.All) != 1 || !strings.Contains(found.All[0].Advice(), want) {
			t.Errorf("%q: got %v, want one finding whose fix says %q", src, found.Brief(), want)
		}
	}
}

func TestAnEmptyOutpostIDIsNone(t *testing.T) {
	doc, found := load("{nodeboot: v1, os: al2023, launch: self-managed, kubernetes: 1.34, cluster: {name: a, discover: {}, outpostID: ''}}", nil)
	if len(found.All) > 0 || doc.Tree.Get("cluster", "outpostID") != nil {
		t.Errorf("got %v", found.Brief())
	}
}
