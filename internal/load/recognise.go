package load

import (
	"encoding/json"
	"path"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/boot"
	"github.com/nodeboot/nodeboot/internal/distro"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/userdata"
)

var noGroup = finding.Define("no-node-group", diag.Note,
	"A named file is of a kind that nodeboot reads, and defines no node group",
	"A plan may have no nodes in it, and a NodePool has its user data in an EC2NodeClass. Nothing was booted, so the "+
		"check shows nothing about any node. `--require coverage` makes that a failure.")

// fileKind is what a file's name says of it.
type fileKind uint8

const (
	// dataFile is any name that says nothing: only the content tells.
	dataFile fileKind = iota
	sourceCode
	templateFile
	prose
	media
)

var suffixes = map[fileKind]string{
	sourceCode: ".go .py .js .mjs .cjs .jsx .ts .tsx .java .kt .cs .rb .rs .jsonnet .libsonnet .cue .dhall .nix .hcl " +
		".groovy .bats",
	templateFile: ".tpl .tftpl .tmpl .gotmpl .j2 .jinja .jinja2 .erb .mustache .hbs",
	prose: ".md .mdx .rst .adoc .html .log .diff .patch .txtar .snap .golden .ipynb .lock .sum .csv .css .scss .map " +
		".sql .xml .drawio",
	media: ".png .jpg .jpeg .gif .svg .ico .webp .pdf .zip .tgz .jar .woff .woff2 .ttf .eot .mp4 .pptx .docx .xlsx .pyc",
}

var kinds = sync.OnceValue(func() map[string]fileKind {
	bySuffix := map[string]fileKind{}
	for kind, list := range suffixes {
		for suffix := range strings.FieldsSeq(list) {
			bySuffix[suffix] = kind
		}
	}
	return bySuffix
})

func kindOf(name string) fileKind { return kinds()[strings.ToLower(path.Ext(name))] }

func isYAML(name string) bool { return path.Ext(name) == ".yaml" || path.Ext(name) == ".yml" }

var testFile = lazyregexp.New(`(?i)(^test_|[._](test|spec)\.|\.d\.ts$|\.min\.js$|\.bats$)`)

// isNeverOurs reports a file in a directory that need not be opened.
func isNeverOurs(name string) bool {
	kind := kindOf(name)
	return kind == prose || kind == media || kind == sourceCode && testFile().MatchString(path.Base(name))
}

// isWorthReading sizes up a file in a directory by its start.
func isWorthReading(head string, size int64) bool {
	// EC2 takes 16 KiB of user data.
	const maxPacked = 64 << 10
	if userdata.IsGzip(head) {
		return size <= maxPacked
	}
	head = text.DecodeBOM(head)
	if strings.Contains(head, "\x00") {
		return false
	}
	return size <= maxSmall ||
		text.Mentions(head, "format_version", "terraform_version", "Resources", "apiVersion", "LaunchTemplate")
}

// foreign is what a named file is, where it is none of ours.
type foreign struct {
	is string
	// instead is set where that is certain, and says what to give.
	instead string
}

var (
	logLine = lazyregexp.New(`^(\[ *\d+\.\d+\]|\[ *(OK|FAILED) *\]|\w{3} [ \d]\d \d\d:\d\d:\d\d |\d{4}-\d\d-\d\d[ T]\d\d:|` +
		`[IWEF]\d{4} |[\w.-]+\[\d+\]: )`)
	hclBlock = lazyregexp.New(`(?m)^(resource|module|variable|locals|terraform|provider|data|inputs|include)\b[^\n:]*\{\s*$`)
	cliTable = lazyregexp.New(`^(LAUNCHTEMPLATE\w*|USERDATA|RESERVATIONS|i-[0-9a-f]+)(\t|\r?\nUSERDATA)`)
)

// seemsToBe tells what a named file is that is neither a spec nor a carrier. It is zero for user data.
func seemsToBe(name string, content text.Text) foreign {
	const show = "give the plan as JSON: terraform show -json PLAN | nodeboot check -"
	whole := boot.Readable(content)
	s := strings.TrimSpace(whole)
	first, _, _ := strings.Cut(s, "\n")
	switch kind := kindOf(name); {
	case strings.HasPrefix(s, "PK\x03\x04") && strings.Contains(s[:min(len(s), 64)], "tfplan"):
		return foreign{"a saved plan, which only Terraform can read", show}
	case strings.HasPrefix(s, `{"@level":`):
		return foreign{"the log of terraform plan -json, which holds no values", show}
	case cliTable().MatchString(s):
		return foreign{"the aws CLI's --output text", "give --output json"}
	case strings.HasPrefix(s, "%{") || kind == templateFile && text.Mentions(s, "%{", "{{", "{%", "<%"):
		const instead = "check the directory of the Terraform module or the chart that uses it"
		return foreign{"a template that has yet to be filled in", instead}
	case strings.HasPrefix(s, "PK\x03\x04"):
		return foreign{is: "a zip archive or a saved plan"}
	case userdata.IsGzip(s):
		return foreign{} // The boot says what is wrong with it.
	case kind == media || !utf8.ValidString(s) && strings.Contains(s, "\x00"):
		return foreign{is: "a binary file"}
	case kind == sourceCode && path.Ext(name) != ".hcl":
		return foreign{is: "source code"}
	case boot.Opens(whole) && kind != prose:
		return foreign{}
	case isYAML(name) && userDataKey().MatchString(s):
		return foreign{"a document with user data inside, such as the values of a chart", nameChart}
	case hclBlock().MatchString(s):
		return foreign{is: "HCL"}
	case logLine().MatchString(first) || path.Ext(name) == ".log":
		return foreign{is: "a log"}
	case kind == prose:
		return foreign{is: "a document"}
	}
	switch _, score := distro.Likeliest(whole); {
	case score == 0 && json.Valid([]byte(s)):
		return foreign{is: "JSON of an unknown kind"}
	case score == 0 && !text.Mentions(strings.ToLower(s), "nodeconfig", "kubelet", "#!/", "content-type:", "settings."):
		return foreign{is: "other text"}
	}
	return foreign{}
}

var placeholder = lazyregexp.New(`\$?\$\{[^}\n]*\}`)

// withHoles reads a template of Terraform's without its variables.
func withHoles(template text.Text) text.Text {
	var b text.Builder
	done := 0
	for _, match := range placeholder().FindAllStringIndex(template.String(), -1) {
		found := template.Slice(match[0], match[1])
		b.Add(template.Slice(done, match[0]))
		if strings.HasPrefix(found.String(), "$$") {
			b.Add(found.From(1))
		} else {
			b.Add(text.Hole(found.Origin(), found.String()))
		}
		done = match[1]
	}
	b.Add(template.From(done))
	return b.Text()
}
