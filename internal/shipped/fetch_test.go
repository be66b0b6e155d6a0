package shipped_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/testing/seeded"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/userdata"
)

const (
	digest = "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08"
	ecr    = "https://111122223333.dkr.ecr.us-west-2.amazonaws.com"
)

// fetching is JSON, so that it is also what Declared must come to.
const fetching = `"files":[{"content":"x","path":"/a"},{"path":"/b","secret":{"ssm":"/corp/b:2"}},` +
	`{"path":"/c","sha256":"` + digest + `","source":"s3://corp/c"},{"content":"y","mode":"0640","owner":"ec2-user:adm","path":"/d"}],` +
	`"hooks":{"beforeKubelet":[{"env":{"SITE":"eu"},"name":"h","run":"echo $SITE > /site"},` +
	`{"name":"i","run":"true","secrets":{"T":{"secretsManager":"corp/t"}}}]},` +
	`"registries":{"docker.io":{"auth":{"ecr":true},"mirrors":["` + ecr + `/v2/hub"]},"r.example":{"auth":{"ssm":"r"}}}`

func TestTheModelGivesWhatIsFetchedBack(t *testing.T) {
	n := boot(text.File("ud", scripts(t, fetching)[0].String()))
	equal(t, "findings", fmt.Sprint(n.Findings.Brief(), n.Doubts), "[] []")
	equal(t, "Declared", asJSON(n.Declared), "{"+fetching+"}")
	equal(t, "statements", statements(n), "echo $SITE > /site | true")
	if len(n.Files) != 1 || n.Files[0].Content.String() != "eu\n" {
		t.Errorf("files = %v, want only the hook's", n.Files)
	}
	var access []string
	for _, a := range n.Access() {
		access = append(access, a.Action+" "+a.Resource+map[bool]string{true: " if"}[a.If != ""])
	}
	const repositories = " arn:aws:ecr:us-west-2:111122223333:repository/hub/*"
	equal(t, "access", strings.Join(access, "\n"), strings.Join([]string{
		"ecr:BatchGetImage" + repositories, "ecr:BatchImportUpstreamImage" + repositories + " if", "ecr:CreateRepository" + repositories + " if",
		"ecr:GetAuthorizationToken *", "ecr:GetDownloadUrlForLayer" + repositories, "kms:Decrypt arn:aws:kms:*:*:key/* if",
		"s3:GetObject arn:aws:s3:::corp/c", "secretsmanager:GetSecretValue arn:aws:secretsmanager:*:*:secret:corp/t-??????",
		"ssm:GetParameter arn:aws:ssm:*:*:parameter/corp/b", "ssm:GetParameter arn:aws:ssm:*:*:parameter/r",
	}, "\n"))
}

func TestAnEditThatLeavesTheGateShutIsDoubted(t *testing.T) {
	script := strings.Replace(scripts(t, "files: [{path: /a, secret: {ssm: /a}}]")[0].String(), "touch done.fetch\n", "", 1)
	equal(t, "joins", boot(text.File("ud", script)).Verdict(), node.Undecided)
}

func TestFetchesThatCannotWorkAreRefused(t *testing.T) {
	mirror := func(mirrors, auth string) string {
		return "registries: {docker.io: {mirrors: [" + mirrors + "], auth: " + auth + "}}"
	}
	file := func(fields string) string { return "files: [{path: /a, " + fields + "}]" }
	hook := func(fields string) string { return "hooks: {beforeKubelet: [{name: a, run: x, " + fields + "}]}" }
	for fields, want := range map[string]string{
		mirror("http://m.example", "{ssm: /a}"):                          "unencrypted",
		mirror("'http://127.0.0.1:5000', http://localhost", "{ssm: /a}"): "",
		mirror(ecr+"/v2/hub", "{ssm: /a}"):                               "last 12 hours",
		mirror(ecr+"/hub", "{ecr: true}"):                                "below /v2",
		mirror(ecr+".example/v2/hub", "{ecr: true}"):                     "none of the mirrors",
		mirror(ecr, "{ecr: true, ssm: /a}"):                              "none would get the password",
		mirror(ecr+", http://m.example", "{ecr: true}"):                  "",
		mirror("https://m.example", "{}"):                                "lacks ssm",
		mirror("https://m.example", "{ssm: /a, secretsManager: a}"):      "has both",
		mirror("https://m.example", "'robot:hunter2'"):                   "not text",
		"registries: {_default: {auth: {ssm: /a}}}":                      "every registry",
		"registries: {a.example: {ca: {content: x}}}":                    "must hold PEM",
		"registries: {" + ecr[len("https://"):] + ": {auth: {ssm: /a}}}": "kubelet logs in",
		file("secret: {ssm: /a}, mode: '0644'"):                          "every user",
		file("secret: {ssm: '', secretsManager: a}, mode: '0440'"):       "",
		file("secret: {ssm: 'file:///etc/shadow'}"):                      "not valid",
		file("secret: {secretsManager: 'a b'}"):                          "not valid",
		file("secret: {ssm: /a}, content: x"):                            "beside another content",
		file("source: s3://corp/a"):                                      "lacks sha256",
		file("source: s3://corp/a, sha256: abc"):                         "not valid",
		file("source: s3://corp/a, sha256: " + strings.ToUpper(digest)):  "",
		file("source: s3://corp/a/, sha256: " + digest):                  "not valid",
		file("source: http://a.example/a, sha256: " + digest):            "not valid",
		file("source: 'https://u:p@a.example/a', sha256: " + digest):     "not valid",
		file("content: x, sha256: " + digest):                            "only a source",
		file("content: x, owner: '-o'"):                                  "not valid",
		file("content: x, owner: agent") + ", packages: [/a]":            "one of the packages",
		mirror("https://m.example, https://m.example", "{ssm: /a}"):      "twice",
		hook("secrets: {OPTIND: {ssm: /a}}"):                             "bash sets OPTIND",
		hook("env: {A-B: x}"):                                            "not valid",
		hook(`env: {A: "\0"}`):                                           "not valid",
		hook("env: {A: x}, secrets: {A: {ssm: /a}}"):                     "both env and secrets",
	} {
		var found finding.List
		plan(managed, fields, nil, &found)
		if want == "" && len(found.All) > 0 || want != "" && (len(found.All) != 1 || !strings.Contains(found.All[0].String(), want)) {
			t.Errorf("%s: got %v, want %q", fields, found.All, want)
		}
	}
}

func TestOnlyTheFetchersThatAreNeededAreShipped(t *testing.T) {
	for fields, want := range map[string]string{
		"files: [{path: /a, content: x, owner: a}]":                                "place",
		"files: [{path: /a, source: 'https://a.example', sha256: " + digest + "}]": "download place",
		"files: [{path: /a, secret: {ssm: /a}}]":                                   "imds read-secret place",
		"registries: {a.example: {mirrors: [" + ecr + "], auth: {ecr: true}}}":     "mirrors",
		"hooks: {afterKubelet: [{name: a, run: x, secrets: {found: {ssm: /a}}}]}":  "imds read-secret secrets",
		"hooks: {afterKubelet: [{name: a, run: x, env: {A: b}}]}":                  "secrets",
		"hooks: {afterKubelet: [{name: a, run: x, secrets: {A: {ssm: /a}}}]}":      "imds secrets",
	} {
		var shipped []string
		for name := range strings.FieldsSeq("imds read-secret download place files registries mirrors secrets") {
			if strings.Contains(scripts(t, fields)[0].String(), "\ncat > "+name+" ") {
				shipped = append(shipped, name)
			}
		}
		equal(t, fields, strings.Join(shipped, " "), want)
	}
}

func TestAnyTextOfAFetchComesBackFromTheModel(t *testing.T) {
	pieces := func(more ...string) *rapid.Generator[string] {
		all := rapid.SampledFrom(append([]string{"a", " ", "'", `"`, `\`, "$(x)", "`x`", "é✓", "# "}, more...))
		return rapid.Map(rapid.SliceOfN(all, 0, 5), func(s []string) string { return strings.Join(s, "") + "x" })
	}
	seeded.Check(t, func(t *rapid.T) {
		lines := pieces("\n", "\r\n", "\nEOF\n", "\n--//\n")
		want := [3]string{lines.Draw(t, "content"), "s3://corp/" + pieces().Draw(t, "key"), lines.Draw(t, "env")}
		var quoted [3][]byte
		for i, s := range want {
			quoted[i], _ = json.Marshal(s)
		}
		var found finding.List
		p := plan(managed, fmt.Sprintf("files: [{path: /a, owner: a, content: %s}, {path: /b, source: %s, sha256: %s}], "+
			"hooks: {beforeKubelet: [{name: h, run: 'true', env: {A: %s}}]}", quoted[0], quoted[1], digest, quoted[2]), nil, &found)
		script := p.Scripts()[0]
		if found.Failed() || (userdata.Part{Content: script}).NeedsEncoding() {
			t.Fatalf("refused, or lost to Karpenter: %v\n%s", found.All, script)
		}
		declared := boot(text.File("ud", script.String())).Declared
		got := [3]string{
			declared.Get("files", "1", "content").Str(), declared.Get("files", "0", "source").Str(),
			declared.Get("hooks", "beforeKubelet", "0", "env", "A").Str(),
		}
		if got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}
