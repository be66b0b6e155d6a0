package shell

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
)

const config = "/etc/kubelet/config.json"

// boot is a small node with one stock file, and a handler for /etc/eks/join.sh.
type boot struct {
	Machine
	dir        string
	out        string // with ? for each hole
	result     Result
	joins      []*Call
	env        map[string]text.Text
	events     []Event
	statements []*Statement
}

func newBoot() *boot {
	b := &boot{}
	b.FS = &FS{}
	b.FS.Complete("/etc/kubelet")
	b.FS.Write(config, text.By("AMI", "{\n  \"kind\": \"K\",\n  \"maxPods\": 10\n}\n"), text.Program("AMI"))
	b.OnEvent = func(e Event) { b.events = append(b.events, e) }
	b.Handlers = map[string]Handler{"/etc/eks/join.sh": func(c *Call) Status {
		b.joins, b.env = append(b.joins, c), c.Env()
		b.FS.Write("/run/joined", text.Join(c.Texts(), " "), c.At)
		return Success
	}}
	b.Handlers["probe"] = func(*Call) Status { return Assumed }
	return b
}

func shown(t text.Text) string { return text.FillHoles(t.String(), func(string) string { return "?" }) }

func (b *boot) run(script string) *boot {
	p := Process{Dir: b.dir, After: func(st *Statement) { b.statements = append(b.statements, st) }}
	s := b.newShell(p)
	out := b.newPipe(text.Text{})
	s.fds[1] = out
	b.result = s.process(text.File("s.sh", script), p)
	b.out = shown(b.drain(out))
	return b
}

func TestUnknowns(t *testing.T) {
	for _, c := range [][2]string{
		{`echo "a=$(hostname),b=2"`, "a=?,b=2"},
		{`echo "a=$(agent; echo 1) b=$(echo 2; agent) c=$(agent; agent | cat; echo 3)"`, "a=?1 b=2? c=??3"},
		{`A=$(if probe; then echo x; fi; echo 1); echo "$A"`, "?1"},
		{`L=a=1; if probe; then L=$L,b=2; fi; echo $L`, "a=1,?"},
		{`if probe; then L="x=spot,t=1"; else L="x=od,t=1"; fi; echo $L`, "x=?,t=1"},
		{`if probe; then A=1 B=1; else A=1 B=2; fi; echo $A $B`, "1 ?"},
		{`A=1; probe || { A=2; exit 1; }; echo $A`, "1"},
		{`A=1; probe && A=2; echo $A`, "2"},
		{`A=1; [ "$(kind)" = x ] && A=2; echo $A`, "?"},
		{`case $(uname -m) in x86*) A="k=a z";; *) A="k=b z";; esac; echo $A`, "k=? z"},
		{`case $(uname -m) in x86*) A=1;; *) exit 1;; esac; echo $A`, "1"},
		{`f() { A=1; if probe; then return; fi; A=2; }; f; B=3; echo $A $B`, "? 3"},
		{`f() { probe || return 1; return 0; }; A=1; if f; then A=2; fi; echo $A`, "?"},
		{`f() { if probe; then echo a; exit; fi; echo b; }; echo $(f)`, "?"},
		{`while true; do if probe; then A=1; break; fi; sleep 1; done; echo $A`, "1"},
		{`n=0; while [ $n -lt 5 ]; do if probe; then break; fi; n=$((n+1)); done; echo $n`, "?"},
		{`for i in 1 2 3; do if probe; then continue; fi; A=$i; done; echo $A $i`, "? 3"},
		{`if (probe || exit 1; true); then A=1; else A=2; fi; echo $A`, "?"},
		{`if bash -c 'if probe; then exit 0; fi; exit 1'; then A=1; else A=2; fi; echo $A`, "?"},
		{`set -e; mkdir -p /new /b/data; cp -a /data/. /new/; cp -r /data /b; cp -aT /data /new; cat /new/f`, "?"},
		{`cp -r /data /etc/kubelet/d; A=1; [ -d /etc/kubelet/d ] && A=2; echo $A $(cat /etc/kubelet/d/f)`, "? ?"},
		{`until probe; do sleep 1; done; echo up`, "up"},
		{`(while :; do sleep 1; done) & echo on`, "on"},
		{`for d in /dev/nvme*; do D=$d; done; echo "$D"`, "?"},
		{`z=$(zone); echo ${z%?} $(echo $z | sed 's/.$//') $(echo $z | tr a b) $((z+1)) ${#z}`, "? ? ? ? ?"},
		{`echo "k=$(zone) e" | sed 's/e/E/'`, "?"},
		{`echo "k=$(zone) NAME" | sed 's/NAME/n/'`, "k=? n"},
		{`[ "a$(x)" = b ] || [ -z "a$(x)" ] || echo decided`, "decided"},
		{`a=$(md5sum f); sed -i s/a/b/ f; b=$(md5sum f); A=1; [ "$a" != "$b" ] && A=2; echo $A`, "?"},
		{`A=1; [ "$(date +%s)" = "$(date +%s)" ] && A=2; echo $A`, "?"},
		{`a=$(date); b=$(date); A=1; [ "${a% *}" = "${b% *}" ] && A=2; echo $A`, "?"},
		{`a=$(cat /etc/x); probe; b=$(cat /etc/x); A=1; [ "$a" = "$b" ] && A=2; echo $A`, "?"},
		{`A=1; [ $RANDOM = $RANDOM ] && A=2; echo $A`, "?"},
		{`if probe; then a=1; else a=2; fi; if probe; then b=1; else b=2; fi; A=1; [ $a = $b ] && A=2; echo $A`, "?"},
		{`a=$(date); b=$a; A=1; [ "$a" = "$b" ] && [ "${a% *}" = "${a% *}" ] && A=2; echo $A`, "2"},
		{`A=1; [ "$(uname -m)" = "$(uname -m)" ] && A=2; echo $A`, "2"},
		{`a=$(mktemp); b=$(mktemp); echo 1 >$a; echo 2 >$b; echo $(cat $a $b)`, "1 2"},
		{`set -u; . /etc/os-release >/dev/null; echo $VERSION_ID`, "?"},
		{`export $(cat /etc/env | xargs); echo $A`, "?"},
		{`echo a >> /etc/hosts; cat /etc/hosts`, "?\na"},
		{`curl -so /etc/kubelet/x https://example.com/x >/dev/null; cat /etc/kubelet/x`, "?"},
		{`perl -pi -e s/a/b/ ` + config + ` >/dev/null; cat ` + config, "?"},
		{`jq -c ".maxPods = $(calc)" ` + config, `{"kind":"K","maxPods":"?"}`},
		{`jq -c --arg n "$(calc)" '.maxPods = ($n|tonumber)' ` + config, `{"kind":"K","maxPods":"?"}`},
		{`C=` + config + `; if probe; then echo "$(jq .a=1 $C)" >$C; fi; jq -c . $C`, `{"kind":"K","maxPods":10,"a":"?"}`},
		{`{ echo a; if probe; then echo b; fi; echo c; } >/f; cat /f`, "a\n?\nc"},
		{`echo 'a: 1' >/f.yaml; yq -i '.b.c = 2' /f.yaml >/dev/null; cat /f.yaml`, "?"},
		{`export A=1; B=2; echo '$A ${A} $B.' | envsubst`, "1 1 ."},
	} {
		b := newBoot().run(c[0])
		if b.out != c[1]+"\n" || b.result.Stop != Finished || len(b.FS.branch) > 0 {
			t.Errorf("%s\ngives %q and %+v, want %q", c[0], b.out, b.result, c[1])
		}
	}
}

func TestHandlersAreReached(t *testing.T) {
	for _, script := range []string{
		"/etc/eks/join.sh a", "cd /etc/eks; ./join.sh a", "bash -ex /etc/eks/join.sh a", "sudo -E -u root /etc/eks/join.sh a",
		"J=/etc/eks/join.sh; time nohup $J a", "source /etc/eks/join.sh a", "exec /etc/eks/join.sh a", "PATH=$PATH:/etc/eks; join.sh a",
		"sh -c '/etc/eks/join.sh $1' sh a", "echo '/etc/eks/join.sh a' >/x; chmod 755 /x; /x", "/etc/eks/join.sh a 2>&1 | tee /log",
		"env -C /etc/eks ./join.sh a", "flock --wait 30 /lock /etc/eks/join.sh a", "sudo -i ../etc/eks/join.sh a",
		"sudo -l /etc/eks/join.sh b; sudo --chdir /etc eks/join.sh a", "if probe; then /etc/eks/join.sh a; else exit 1; fi", "[ -f /done ] && exit 0; /etc/eks/join.sh a",
		"set -e; f() { probe || return 1; /etc/eks/join.sh a; }; f", "exec > >(tee /log | logger) 2>&1; eval /etc/eks/join.sh a",
	} {
		b := newBoot().run(script)
		if len(b.joins) != 1 || !b.joins[0].Certain() || !slices.Equal(b.joins[0].Strings(), []string{"a"}) {
			t.Errorf("%s: calls %+v", script, b.joins)
		}
	}
}

func TestOneCallInEachBranch(t *testing.T) {
	for _, script := range []string{
		"if probe; then /etc/eks/join.sh c a; else /etc/eks/join.sh c b; fi",
		"if probe; then /etc/eks/join.sh c a; exit 0; fi\n/etc/eks/join.sh c b",
	} {
		b := newBoot().run(script)
		if len(b.joins) != 2 || b.joins[0].Certain() || !b.joins[0].Branch.Excludes(b.joins[1].Branch) {
			t.Errorf("%s: calls %+v", script, b.joins)
		}
		if file := b.FS.Stat("/run/joined"); file.Exists != Yes || shown(file.Content) != "c ?" {
			t.Errorf("%s: the handler's state is %+v", script, file)
		}
	}
}

func TestCallDetails(t *testing.T) {
	b := newBoot().run("F='-a -b'\nexport E=1; L=x$NONE\nP=2 /etc/eks/join.sh $F \"$L\" $(more)")
	args := b.joins[0].Args
	if args[0].Split || !args[1].Split || args[1].Origin().String() != "s.sh:1" || args[2].Unset[0] != "NONE" || args[2].Loose || !args[3].Loose {
		t.Errorf("arguments %+v", args)
	}
	if len(b.env) != 2 || b.env["E"].String() != "1" || b.env["P"].String() != "2" {
		t.Errorf("environment %v", b.env)
	}
}

func TestEditsKeepOrigins(t *testing.T) {
	b := newBoot().run("C=" + config + "\nsed -i '/kind/a \"s\": 1,' $C\njq '.a = 1 |\n .maxPods = 20' $C >/t\nmv /t $C")
	stream, err := value.ParseJSON(b.FS.Stat(config).Content)
	if err != nil {
		t.Fatal(err)
	}
	for key, want := range map[string]string{"kind": "AMI", "s": "s.sh:2", "a": "s.sh:3", "maxPods": "s.sh:4"} {
		if v := stream.Docs[0].Get(key); v.Origin.String() != want || v.Key.String() != want {
			t.Errorf("%s is from %s and %s, want %s", key, v.Key, v.Origin, want)
		}
	}
	if history := b.FS.History(config); len(history) != 3 || history[2].At.String() != "s.sh:5" || history[2].Before.String() != history[1].After.String() {
		t.Errorf("history %+v", history)
	}
}

func TestEvents(t *testing.T) {
	for _, c := range []struct {
		script string
		kind   EventKind
		line   int
		detail string
	}{
		{"true\nif true; then\n", SyntaxError, 2, "then"},
		{"cmd a\n  --b", LostContinuation, 2, "does not end"},
		{"cmd a \\ \n  --b", LostContinuation, 2, "space"},
		{"cmd a \\ # c\n  --b", LostContinuation, 2, "comment ends"},
		{"cmd a \\\n  # --c \\\n  --b", LostContinuation, 3, "comment line"},
		{"cmd a \\\n\n  --b", LostContinuation, 3, "blank"},
		{"set -u\necho $A", UnsetVariable, 2, ""},
		{"true\r\n", CommandNotFound, 1, ""},
		{"/etc/kubelet/none", CommandNotFound, 1, ""},
		{"echo true >/x\n/x", NotExecutable, 2, ""},
		{"echo >/etc/kubelet/d/f", MissingFile, 1, "directory"},
		{"sed -i s/a/b/ /etc/kubelet/none", MissingFile, 1, ""},
		{"sed -i s/absent/b/ " + config, EditMissed, 1, "absent"},
		{"jq . " + config + " >" + config, SelfTruncated, 1, ""},
		{"jq '.a = b' " + config, ToolFailed, 1, "b/0"},
		{"sed -i 's/a/http://b/' " + config, ToolFailed, 1, "unknown option"},
		{"cat <<E\n E\n", OpenHeredoc, 1, ""},
		{"\necho ${var.x}", BadSubstitution, 2, ""},
		{"if " + text.Hole(text.Origin{}, "${Block}").String(), GaveUp, 1, ""},
	} {
		events := newBoot().run(c.script).events
		if len(events) != 1 || events[0].Kind != c.kind || events[0].At.Place().Line != c.line || !strings.Contains(events[0].Detail, c.detail) {
			t.Errorf("%q gives %+v", c.script, events)
		}
	}
	for _, script := range []string{
		"cmd a \\\n  --b", "echo ${A:-} $HOME $1", "sed -i s/a/b/ /etc/unknown", "sed -i 's/10/10/' " + config, "cp /opt/x /x; /x",
		"sed -i 'x;G' " + config, "jq keys_unsorted " + config, "mkdir /etc/kubelet/d; echo >/etc/kubelet/d/f",
		"tar -xf /a.tgz -C /etc/kubelet; /etc/kubelet/run", "if probe; then A=1; fi; set -u; echo $A",
	} {
		if events := newBoot().run(script).events; len(events) > 0 {
			t.Errorf("%q gives %+v", script, events)
		}
	}
}

// The Terraform module patches the stock script to source a profile, and eksctl merges two JSON files.
func TestPatchedScript(t *testing.T) {
	b := newBoot()
	b.FS.Write("/stock.sh", text.By("AMI", "#!/bin/bash\nset -u\nARGS=\"${ARGS:-}\"\n/etc/eks/join.sh $ARGS\n"), text.Program("AMI"))
	b.FS.Chmod("/stock.sh", 0o755)
	b.run(`set -ex
cat <<-EOF > /etc/profile.d/join.sh
export ARGS="--max-pods=110 --zone=$(zone)"
EOF
sed -i '/^set -u/a\\nsource /etc/profile.d/join.sh' /stock.sh
echo '{"maxPods": 58}' >/extra.json
TMP=$(mktemp); trap 'rm -f $TMP' EXIT
jq -s '.[0] * .[1]' ` + config + ` /extra.json >$TMP && mv $TMP ` + config + `
/stock.sh`)
	if len(b.events) > 0 || len(b.joins) != 1 || shown(text.Join(b.joins[0].Texts(), " ")) != "--max-pods=110 --zone=?" {
		t.Fatalf("events %+v, calls %+v", b.events, b.joins)
	}
	stream, err := value.ParseJSON(b.FS.Stat(config).Content)
	if err != nil {
		t.Fatal(err)
	}
	flag, field := b.joins[0].Args[0].Origin(), stream.Docs[0].Get("maxPods").Where()
	if flag.String() != "s.sh:3" || field.String() != "s.sh:6" {
		t.Errorf("the flag is from %s, and the field from %s", flag, field)
	}
}

func TestMetadataIsOneField(t *testing.T) {
	id := text.MetadataHole(text.Origin{}, "instance-id").String()
	for filter, kept := range map[string]bool{"cut -d ' ' -f 2": true, "awk '{print $2}'": true, "cut -d- -f2": false} {
		b := newBoot().run("/etc/eks/join.sh $(echo 'id: " + id + "' | " + filter + ")")
		if got := b.joins[0].Args[0].String(); !text.IsHole(got) || (got == id) != kept {
			t.Errorf("%s gives %s", filter, text.Show(got))
		}
	}
}

func TestStatements(t *testing.T) {
	b := newBoot().run("#!/bin/bash -e\n# About f.\nf() { local l=$A; cat " + config + " >/copy; }\nA=1; set +e\n\n# One.\n# Two.\ncat <<E >/x && f\n# $A\nE\nB=2 # end\n")
	var got []string
	for _, st := range b.statements {
		got = append(got, fmt.Sprintf("%q %q %v set%v read%v %v%v %v%v %d", st.Comments, st.Source, st.ErrExit,
			st.VariablesSet, st.VariablesRead, st.FunctionsDefined, st.FunctionsCalled, st.FilesRead, st.FilesWritten, len(st.Commands)))
	}
	want := []string{
		`"# About f." "f() { local l=$A; cat ` + config + ` >/copy; }" true set[] read[] [f][] [][] 0`,
		`"" "A=1" true set[A] read[] [][] [][] 0`,
		`"" "set +e" true set[] read[] [][] [][] 0`,
		`"# One.\n# Two." "cat <<E >/x && f\n# $A\nE" false set[] read[A] [][f] [` + config + `][/x /copy] 2`,
		`"" "B=2 # end" false set[B] read[] [][] [][] 0`,
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestStructure(t *testing.T) {
	const join = "/etc/eks/join.sh"
	describe := func(c *Call) string {
		var traits []string
		for name, is := range map[string]bool{
			"awaited": c.Awaited, "after-exit": c.AfterPossibleExit, "background": c.Background, "timed": c.Timed,
			"sudo":  c.Sudo.Has("u"),
			"input": c.HasInput, "piped": c.Piped, "silenced": c.Silenced, "may-fail": c.MayFail(),
		} {
			if is {
				traits = append(traits, name)
			}
		}
		slices.Sort(traits)
		return strings.Join(traits, " ")
	}
	for _, c := range []struct {
		script          string
		testedBy, under Guard
		traits          string
	}{
		{"J # a && b || exit", 0, 0, ""},
		{"J \\\n && a", And, 0, ""},
		{"J >/dev/null && a", And, 0, "may-fail silenced"},
		{"a &&\n J ||\n b", Or, And, "may-fail"},
		{"if ! J; then a; fi", If | Not, 0, "may-fail"},
		{"if false; then a; else J; fi", 0, If, ""},
		{"case a in a) false || J;; esac", 0, Case | Or, ""},
		{"f() { J; }; f && a", And | Caller, 0, "may-fail"},
		{"true && bash -c J || b", 0, And, ""},
		{"sudo -u a timeout 5 bash -c J &", 0, 0, "background sudo timed"},
		{"yes | J | cat", 0, 0, "input piped"},
		{"false && exit\nJ", 0, 0, "after-exit"},
		{"J\nexit", 0, 0, ""},
		{"until J; do sleep 1; done", While, 0, "awaited may-fail"},
		{"while J; do sleep 1; done", While, 0, "may-fail"},
		{"log() { exit; }; until J; do log; done", While, 0, "after-exit may-fail"},
		{`until [ "$(J)" = 'active' ]; do "sleep" 1; done`, While, 0, "awaited may-fail piped"},
		{"for i in 1; do while :; do J && break; done; done", And, While, "awaited"},
	} {
		call := newBoot().run(strings.ReplaceAll(c.script, "J", join)).joins[0]
		if got := describe(call); got != c.traits || call.TestedBy != c.testedBy || call.Under != c.under {
			t.Errorf("%q is tested by %b, under %b, and %q", c.script, call.TestedBy, call.Under, got)
		}
	}
}
