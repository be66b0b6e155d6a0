package finding_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/target"
)

var (
	fatal  = finding.DefineFatal("fatal", finding.Services, "kubelet", "", "")
	harm   = finding.Define("harm", diag.Warning, "", "")
	policy = finding.Define("policy", diag.Error, "", "")
	file   = text.File("f", "key: 'é b'\nsecond line\n")
	first  = file.OriginAt(0)
	second = file.OriginAt(strings.Index(file.String(), "second"))
)

func TestWords(t *testing.T) {
	for want, f := range map[string]*finding.Finding{
		"100% x, so the node never joins":            finding.New(fatal, first, "%s x", "100%"),
		"x, so it exits and the node never joins":    finding.New(fatal, first, "x").So("it waits").So("it exits"),
		"x, so y; a; b, so no node is launched":      finding.New(harm, first, "x").So("y").Then("a").Then("b").Stops(finding.Launch, "EC2"),
		"x, so it exits":                             finding.New(fatal, first, "x").So("it exits").As(diag.Warning),
		"if on and sure, x, so the node never joins": finding.New(fatal, first, "x").If("sure").Supposing("on"),
	} {
		if got := f.String(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestFrontEndSpellsOptionsAndPlaces(t *testing.T) {
	var found finding.List
	changing := &strings.Builder{}
	changing.WriteString("old")
	gzip, other := diag.Option{Name: "gzip"}, diag.Option{Name: "os", Value: "al2"}
	f := found.Add(harm, first, "%s is set on %s", changing, second.Mention()).Fixf("give %s", gzip).Advise("or %s", finding.Options{other})
	changing.WriteString(" and new")
	if !f.Names(gzip) || f.Names(diag.Option{Name: "strict"}) {
		t.Errorf("the fix should name only its own options: %s", f.Advice())
	}
	for want, wording := range map[string]diag.Wording{
		"old is set on line 2; give --gzip; or --os al2": {},
		"old is set on f#2; give gzip = true; or --os al2": {
			Option: func(o diag.Option) string { return map[string]string{"gzip": "gzip = true"}[o.Name] },
			Place:  func(file string, line int) string { return fmt.Sprint(file, "#", line) },
		},
	} {
		found.Wording = wording
		if got := found.Resolve(first)[0]; got.Message+"; "+got.Fix != want {
			t.Errorf("got %q and %q, want %q", got.Message, got.Fix, want)
		}
	}
}

func TestRanges(t *testing.T) {
	for want, f := range map[string]*finding.Finding{
		"1:1-1:4":  finding.New(harm, first, "the word"),
		"1:6-1:11": finding.New(harm, file.OriginAt(5), "the quoted string"),
		"1:6-1:8":  finding.New(harm, file.OriginAt(5), "up to a wide character").Over(file.Slice(5, 8)),
		"1:1-2:7":  finding.New(harm, first, "two lines").Over(file.Slice(0, strings.Index(file.String(), " line"))),
		"2:1-2:7":  finding.New(harm, second, "an end in another text").Over(text.File("g", "other")),
	} {
		got := (&finding.List{All: []*finding.Finding{f}}).Resolve(first)[0]
		if fmt.Sprintf("%d:%d-%d:%d", got.Line, got.Column, got.EndLine, got.EndColumn) != want {
			t.Errorf("%+v, want %s", got, want)
		}
	}
}

func TestDistinct(t *testing.T) {
	var found finding.List
	found.Add(harm, first, "a")
	found.Add(harm, first, "a")
	found.Add(harm, first, "b")
	found.Add(harm, second, "c").About(finding.Unit, "u")
	found.Add(harm, second, "d").About(finding.Unit, "u").Stops(finding.Input, "")
	found.Add(harm, second, "e").About(finding.Unit, "u").Because("other")
	if got := fmt.Sprint(found.Distinct()); got != "[a b d e]" {
		t.Error(got)
	}
}

func TestOnlyFailuresDecideTheVerdict(t *testing.T) {
	n := node.New(target.Target{})
	n.Findings.Add(policy, first, "an error that stops nothing")
	if n.Verdict() != node.Joins {
		t.Error(n.Verdict())
	}
	n.Findings.Add(fatal, first, "late")
	n.Findings.Add(harm, second, "early").Stops(finding.Launch, "EKS")
	if failures := n.Failures(); n.Verdict() != node.StaysOut || len(failures) != 2 || failures[0].Program != "EKS" {
		t.Error(n.Verdict(), failures)
	}
}

func TestFindingsThatReadAlikeAreGivenOnce(t *testing.T) {
	var found finding.List
	for _, name := range []string{"a", "b"} {
		found.Add(harm, first, "the same words").About(finding.File, name)
		found.Add(harm, first, "words about %s", name).About(finding.Unit, name)
	}
	if got := found.Resolve(text.Origin{}); len(got) != 3 {
		t.Errorf("got %v, want three", got)
	}
}
