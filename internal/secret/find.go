package secret

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/internal/memo"
	"github.com/nodeboot/nodeboot/internal/text"
)

// Match is a secret in some text.
type Match struct {
	// What names its kind, with an article. It is empty for what is only masked: a needless mask costs less than
	// a false alarm.
	What string
	Text text.Text
}

// In finds the secrets of a script or a document of any format, also those in its base64.
func In(t text.Text) []Match { return search(t, maxLayers) }

const (
	maxLayers   = 3
	maxUnzipped = 1 << 20
	// minEncoded is the length of the shortest base64 that is looked into, and minFolded that of its folded lines.
	minEncoded, minFolded = 24, 60
	// encodedCertificate is how base64 spells the start of one.
	encodedCertificate = "LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0t"
)

func search(t text.Text, layers int) []Match {
	plain := withoutCertificates(t)
	found, likely := privateKeys(plain), likelyIn(plain)
	start, end := 0, 0
	for line := range strings.Lines(plain.String()) {
		if end += len(line); !strings.HasSuffix(strings.TrimRight(line, "\r\n"), `\`) || end == plain.Len() {
			found, start = append(found, likely.inLine(plain.Slice(start, end))...), end
		}
	}
	found = slices.Concat(found, nearNames(plain), accounts(plain))
	for at := 0; at < t.Len() && layers > 0; at++ {
		length := base64Length(t.String()[at:])
		if length >= minEncoded {
			found = append(found, inBase64(t.Slice(at, at+length), layers-1)...)
		}
		at += length
	}
	return found
}

// withoutCertificates puts an empty string for a cluster's CA, which is most of the bytes of most user data.
func withoutCertificates(t text.Text) text.Text {
	var b text.Builder
	for before, rest, ok := t.Cut(encodedCertificate); ok; before, rest, ok = t.Cut(encodedCertificate) {
		b.Add(before, text.Plain(`""`))
		line, _, _ := strings.Cut(rest.String(), "\n") // The first word of the next line may look like more of it.
		t = rest.From(base64Length(line))
	}
	b.Add(t)
	return b.Text()
}

// isBase64 is a table, since the processor cannot predict comparisons on random text.
var isBase64 = func() (table [256]bool) {
	for _, c := range "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/" {
		table[c] = true
	}
	return table
}()

// base64Length measures the base64 that s starts with, which may be folded and indented.
func base64Length(s string) int {
	end := 0
	for at := 0; ; at = len(s) - len(strings.TrimLeft(s[end:], " \t\r\n")) {
		next := at
		for next < len(s) && isBase64[s[next]] {
			next++
		}
		if next == at {
			return end
		}
		if padded := len(s) - len(strings.TrimLeft(s[next:], "=")); (padded-at)%4 == 0 {
			next = padded
		}
		if at > 0 && (next-at)%4 != 0 {
			return end
		}
		if end = next; next-at < minFolded || s[next-1] == '=' || !strings.HasPrefix(strings.TrimPrefix(s[end:], "\r"), "\n") {
			return end
		}
	}
}

// textIn gives what a block of base64 holds, or "" where that is binary or only certificates.
func textIn(block string) string {
	// A word that follows the last line may have been taken for more of it, so what can be decoded counts.
	data, _ := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(block), ""))
	if unzipped, err := gzip.NewReader(bytes.NewReader(data)); err == nil {
		data, _ = io.ReadAll(io.LimitReader(unzipped, maxUnzipped))
	}
	content := string(data)
	if !utf8.ValidString(content[:max(0, len(content)-utf8.UTFMax)]) ||
		strings.HasPrefix(content, "-----BEGIN CERT") && !strings.Contains(content, keyMark) {
		return ""
	}
	return content
}

// textInCA is textIn for a cluster's CA, which all of its groups have.
var textInCA = memo.Last(textIn)

func inBase64(block text.Text, layers int) []Match {
	decode := textIn
	if strings.HasPrefix(block.String(), encodedCertificate) {
		decode = textInCA
	}
	content := decode(block.String())
	if content == "" {
		return nil
	}
	found := search(block.Decoded("base64", content), layers)
	if len(found) > 0 {
		found = append(found, Match{Text: block})
	}
	return found
}

const keyMark = "PRIVATE KEY-----"

var (
	privateKey  = lazyregexp.New(`-----BEGIN [A-Z ]*` + keyMark + `((?:\s|\\+[rn]|[A-Za-z-]+: [\w,-]+|[A-Za-z0-9+/=])+)`)
	keyMaterial = lazyregexp.New(`(?:\\+[rn])*([A-Za-z0-9+/]{16,}=*)`)
)

// privateKeys gives each line of each key, since a quotation may show any one of them.
func privateKeys(t text.Text) (found []Match) {
	if !strings.Contains(t.String(), keyMark) {
		return nil
	}
	for _, key := range privateKey().FindAllStringSubmatchIndex(t.String(), -1) {
		body, what := t.Slice(key[2], key[3]), "a private key"
		for _, at := range keyMaterial().FindAllStringSubmatchIndex(body.String(), -1) {
			if material := body.Slice(at[2], at[3]); material.Known() {
				found, what = append(found, Match{what, material}), ""
			}
		}
	}
	return found
}

// form is a secret that its own shape gives away. It is the first group of the pattern that matches anything.
type form struct {
	what string
	// hints are in lower case. The pattern is compiled and tried only on lines that hold one.
	hints   []string
	pattern func() *regexp.Regexp
}

const urlUser = `[^\s/:@"']+:([^\s,"]+)@`

var forms = []form{
	{"an AWS access key", []string{"akia", "asia"}, lazyregexp.New(`\b((?:AKIA|ASIA)[A-Z0-9]{16})\b`)},
	{
		"an access token",
		[]string{"ghp_", "gho_", "ghs_", "github_pat_", "glpat-", "xoxb-", "xoxp-", "dckr_pat_", "tskey-", "hvs."},
		lazyregexp.New(`\b((?:gh[pos]_|github_pat_|glpat-|xox[bp]-|dckr_pat_|tskey-|hvs\.)[\w-]{20,})`),
	},
	{"an access token", []string{"eyj"}, lazyregexp.New(`\b(eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,})`)},
	{"an access token", []string{"hooks.slack."}, lazyregexp.New(`hooks\.slack\.com/services/\w+/\w+/(\w{16,})`)},
	{"an access token", []string{"@"}, lazyregexp.New(`https?://([\w-]*\d[\w-]{19,}|[\w-]{19,}\d[\w-]*)(?::x-oauth-basic|:)?@\w`)},
	{
		"a password in a URL",
		[]string{"@"},
		lazyregexp.New(`\w://` + urlUser + `[\w\[$<]|(?i:proxy)[\w"']*\s*[=: ]\s*["']?[\w.\\%-]+:([^\s,"/][^\s,"]*)@\w|` +
			`(?:^|[\s"'=])[\w.-]+:([^\s,"/][^\s,"]*)@[\w.-]+:\d{2,5}(?:$|[\s"'/,}\]])`),
	},
	{"a password", []string{":5432:"}, lazyregexp.New(`(?:^|[\s"'])[\w.*-]+:5432:[a-z_*][\w-]*:[a-z_][\w-]*:([^\s"']+)`)},
	{"", []string{"$"}, lazyregexp.New(`\$(?:[156y]|2[aby])\$[\w./=$]*\$([\w./]{20,})`)},
}

var startsWithPort = lazyregexp.Whole(`\d+[/?#].*`)

// patterns are those to try on a line.
type patterns struct {
	forms   []form
	options []option
	names   bool
}

// likelyIn gives the patterns whose hints a text has, so that each of its lines is searched only for those.
func likelyIn(t text.Text) (p patterns) {
	lower := strings.ToLower(t.String())
	for _, f := range forms {
		if hinted(lower, f.hints) {
			p.forms = append(p.forms, f)
		}
	}
	for _, o := range options {
		if hinted(lower, o.hints) {
			p.options = append(p.options, o)
		}
	}
	p.names = hinted(lower, nameHints)
	return p
}

func (p patterns) inLine(line text.Text) (found []Match) {
	if p.forms == nil && p.options == nil && !p.names {
		return nil
	}
	lower := strings.ToLower(line.String())
	for _, f := range p.forms {
		if !hinted(lower, f.hints) {
			continue
		}
		for _, groups := range f.pattern().FindAllStringSubmatchIndex(line.String(), -1) {
			first := 2 + slices.IndexFunc(groups[2:], func(at int) bool { return at >= 0 })
			if v := line.Slice(groups[first], groups[first+1]); !startsWithPort(v.String()) {
				found = append(found, word{Text: v}.as(f.what)...)
			}
		}
	}
	for _, o := range p.options {
		if hinted(lower, o.hints) {
			found = append(found, o.in(line)...)
		}
	}
	if p.names && hinted(lower, nameHints) {
		found = append(found, named(line)...)
	}
	return found
}

// hinted reports whether text in lower case has one of the hints.
func hinted(lower string, hints []string) bool {
	return slices.ContainsFunc(hints, func(hint string) bool { return strings.Contains(lower, hint) })
}
