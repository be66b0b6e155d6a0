package cli

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot"
	"github.com/nodeboot/nodeboot/diag"
)

type object = map[string]any

// sarif gives a SARIF 2.1.0 log with every property that GitHub's code scanning requires. SARIF spells its levels
// as nodeboot spells its severities.
func sarif(findings []diag.Finding, edits ...[]diag.Edit) object {
	var rules []object
	var names []string
	for _, rule := range withPolicies(nodeboot.Rules(), findings) {
		names = append(names, rule.Name)
		rules = append(rules, object{
			"id":                   rule.Name,
			"shortDescription":     sarifText(rule.Summary),
			"fullDescription":      sarifText(rule.Doc),
			"help":                 object{"text": doubleBraces(rule.Doc), "markdown": doubleBraces(rule.Doc)},
			"defaultConfiguration": object{"level": rule.Severity},
		})
	}
	results := []object{}
	seen := map[string]int{}
	for i, f := range findings {
		location := object{
			"artifactLocation": object{"uri": fileURI(f.File)},
			"region":           object{"startLine": f.Line, "startColumn": f.Column, "endLine": f.EndLine, "endColumn": f.EndColumn},
		}
		results = append(results, object{
			"ruleId":              f.Rule,
			"ruleIndex":           slices.Index(names, f.Rule),
			"level":               f.Severity,
			"message":             sarifText(message(f) + ". Fix: " + f.Fix),
			"locations":           []object{{"physicalLocation": location}},
			"partialFingerprints": object{"primaryLocationLineHash": fingerprint(f, seen)},
		})
		if i < len(edits) && edits[i] != nil {
			results[i]["fixes"] = []object{sarifFix(f, edits[i])}
		}
	}
	run := object{
		"tool":       object{"driver": object{"name": "nodeboot", "version": version(), "rules": rules}},
		"columnKind": "unicodeCodePoints",
		"results":    results,
	}
	return object{"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": []object{run}}
}

// sarifFix gives a finding's edits as one fix.
func sarifFix(f diag.Finding, edits []diag.Edit) object {
	var changes []object
	for len(edits) > 0 {
		var replacements []object
		file := edits[0].File
		for ; len(edits) > 0 && edits[0].File == file; edits = edits[1:] {
			e := edits[0]
			replacements = append(replacements, object{
				"deletedRegion":   object{"startLine": e.Line, "startColumn": e.Column, "endLine": e.EndLine, "endColumn": e.EndColumn},
				"insertedContent": object{"text": e.Text},
			})
		}
		changes = append(changes, object{"artifactLocation": object{"uri": fileURI(file)}, "replacements": replacements})
	}
	return object{"description": sarifText(f.Fix), "artifactChanges": changes}
}

// doubleBraces escapes the braces that SARIF would take for placeholders (section 3.11.5).
var doubleBraces = strings.NewReplacer("{", "{{", "}", "}}").Replace

func sarifText(s string) object { return object{"text": doubleBraces(s)} }

// fingerprint identifies a finding from one run to the next. It hashes neither the line's number nor the message, so that
// an alert stays the same when its line moves or nodeboot rewords it. Findings on equal lines are numbered in seen.
func fingerprint(f diag.Finding, seen map[string]int) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", f.Rule, f.File, f.Group, strings.Fields(f.Excerpt.Text)))
	hash := fmt.Sprintf("%x", sum[:8])
	seen[hash]++
	return fmt.Sprintf("%s:%d", hash, seen[hash])
}

func fileURI(name string) string {
	if filepath.IsAbs(filepath.FromSlash(name)) {
		return (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(name, "/")}).String()
	}
	return (&url.URL{Path: name}).String()
}

// withPolicies adds a rule for each of the project's own policies that is reported.
func withPolicies(rules []diag.Rule, findings []diag.Finding) []diag.Rule {
	for _, f := range findings {
		if !slices.ContainsFunc(rules, func(rule diag.Rule) bool { return rule.Name == f.Rule }) {
			rules = append(rules, diag.Rule{
				Name: f.Rule, Severity: f.Severity, Summary: "A node group does not meet " + f.Rule,
				Doc: "This is a policy of the repository's `.nodeboot.yaml`. Only an exception in that file waives it.",
			})
		}
	}
	return rules
}
