package migrate_test

import (
	"flag"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"

	"github.com/nodeboot/nodeboot"
	"github.com/nodeboot/nodeboot/target"
)

// hosts are scripts that migrate mostly translates, so that a command in them is easily lost.
var hosts = map[string]string{
	"call": `set -e
NAME=demo
TOKEN=a /etc/eks/bootstrap.sh "$NAME" --kubelet-extra-args "--node-labels=team=web" >/var/log/join.log 2>&1 <<EOF
yes
EOF
echo joined
`,
	"functions": `labels() {
  if [ -n "" ]; then echo "tier=old"; else echo "team=web"; fi
}
main() {
  local name=demo
  /etc/eks/bootstrap.sh $name --kubelet-extra-args "--node-labels=$(labels)" | tee /var/log/join.log
}
main
`,
	"edits": `exec > >(tee /var/log/user-data.log)
CONFIG=/etc/kubernetes/kubelet/kubelet-config.json
tune() {
  jq '.registryPullQPS = 20' $CONFIG >/tmp/new.json && mv /tmp/new.json $CONFIG
  yum install -y git
}
tune
cat >/etc/systemd/system/kubelet.service.d/90.conf <<EOF
[Service]
Environment="KUBELET_EXTRA_ARGS=--max-pods=5"
EOF
/etc/eks/bootstrap.sh demo || exit 1
systemctl restart kubelet
`,
	"computed": `for try in 1 2; do
  /etc/eks/bootstrap.sh demo --kubelet-extra-args "--node-labels=host=$(hostname)" && break
done
case $? in 0) echo joined ;; *) echo failed ;; esac
`,
}

const mark = "planted-7f3"

// marked are commands that do work, each with the mark in it.
var marked = []string{
	"/opt/agent/register " + mark, "sudo modprobe " + mark, "echo on >/etc/" + mark, "mkdir /srv/" + mark,
	"aws lambda invoke --function-name get-" + mark + " /dev/null",
}

// The forms put the command CMD around a statement OLD, on a line of its own, or in a word.
var (
	statementForms = []string{
		"{ CMD; OLD\n}", "{ OLD\nCMD; }", "{ CMD && OLD\n}", "{ OLD\n} || CMD", "{ CMD | OLD\n}", "{ OLD\n} | CMD",
		"if CMD; then OLD\nfi", "{ OLD\n} 2> >(CMD)", "{ trap 'CMD' ERR; OLD\n}", "if false; then CMD; else OLD\nfi",
	}
	lineForms = []string{
		"CMD\n", "trap 'CMD' ERR\n", "trap \"CMD\" EXIT TERM\n", "unused=$(CMD)\n", "export UNUSED=`CMD`\n", "[[ -z $(CMD) ]]\n",
		"failed() { CMD; }\ntrap failed ERR\n", "echo \"${UNSET:-$(CMD)}\"\n", "bash -c 'CMD'\n", "eval 'CMD'\n", "CMD &\n",
		": $((1 + 0$(CMD)))\n", "exec 2> >(CMD)\n", "cat <<X\n$(CMD)\nX\n",
	}
	wordForms = []string{"$(CMD >/dev/null)", "`{ CMD; } >&2`", "$(quietly)"}
)

// plantings gives the script with CMD at each position of its syntax tree.
func plantings(t *testing.T, script string) []string {
	t.Helper()
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		t.Fatal(err)
	}
	var all []string
	insert := func(at syntax.Pos, forms ...string) {
		for _, form := range forms {
			planted := script[:at.Offset()] + form + script[at.Offset():]
			if strings.Contains(form, "quietly") {
				planted = "quietly() { { CMD; } >&2; }\n" + planted
			}
			all = append(all, planted)
		}
	}
	for _, st := range file.Stmts {
		insert(st.Pos(), lineForms...)
	}
	for n := range syntax.Preorder(file) {
		switch n := n.(type) {
		case *syntax.Stmt:
			old := strings.TrimSuffix(script[n.Pos().Offset():n.End().Offset()], ";")
			for _, form := range statementForms {
				rest := script[int(n.Pos().Offset())+len(old):]
				all = append(all, script[:n.Pos().Offset()]+strings.Replace(form, "OLD", old, 1)+rest)
			}
		case *syntax.CallExpr:
			insert(n.Pos(), "UNUSED=$(CMD) ")
			insert(n.End(), " < <(CMD)", ` <<<"$(CMD)"`)
		case *syntax.Redirect:
			if n.Hdoc != nil {
				insert(n.Hdoc.Pos(), wordForms...)
			}
		case *syntax.Word:
			if written := script[n.Pos().Offset():n.End().Offset()]; !strings.Contains(written, "EOF") {
				insert(n.End(), wordForms...)
			}
		}
	}
	return all
}

// requireMark migrates a script, and reports whether it is one that runs the marked command and can be migrated.
func requireMark(t *testing.T, script string, to target.OS) bool {
	t.Helper()
	if _, err := syntax.NewParser().Parse(strings.NewReader(script), ""); err != nil {
		return false
	}
	in := nodeboot.Input{
		Name: "in", Data: []byte("#!/bin/bash\n" + script),
		Target: target.Target{OS: target.AL2, Launch: target.SelfManaged, Kubernetes: 32},
	}
	m, err := nodeboot.Migrate(in, nodeboot.MigrateOptions{To: to})
	if err != nil {
		return false
	}
	for _, s := range m.Statements {
		if strings.Contains(s.Source, mark) && strings.HasPrefix(strings.Join(s.Notes, ""), "it never ran") {
			return false
		}
	}
	if !strings.Contains(string(m.Spec), mark) {
		t.Errorf("the spec for %s has lost the command:\n%s\n%s", to, script, m.Spec)
	}
	requireRendering(t, m)
	return true
}

func requireRendering(t *testing.T, m *nodeboot.Migration) {
	t.Helper()
	if !m.Complete {
		return
	}
	if _, err := nodeboot.Render(nodeboot.Input{Name: "spec", Data: m.Spec}, nodeboot.RenderOptions{}); err != nil {
		t.Errorf("the spec is called complete, and does not render: %v\n%s", err, m.Spec)
	}
}

// Each position has at least three forms, so every third planting still reaches them all.
var stride = flag.Int("stride", 3, "try one planting in this many")

// A command that does work is in a hook or in a TODO, wherever it stood.
func TestNoCommandIsLost(t *testing.T) {
	for name, host := range hosts {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			all, tried, migrated := plantings(t, host), 0, 0
			for i := 0; i < len(all); i += *stride {
				tried++
				to := target.AL2023
				if i%7 == 0 {
					to = target.Bottlerocket
				}
				if requireMark(t, strings.ReplaceAll(all[i], "CMD", marked[(i+i/10)%len(marked)]), to) {
					migrated++
				}
			}
			t.Logf("%d of %d plantings were migrated", migrated, tried)
			if migrated < tried*2/3 {
				t.Error("too few can be migrated")
			}
		})
	}
}

// A statement that names bootstrap.sh or one of its variables may write a file for another reader too.
func TestFileBesideWhatFeedsTheBootstrap(t *testing.T) {
	for _, script := range []string{
		"if CMD; then main() { /etc/eks/bootstrap.sh demo; }; fi\nmain\n",
		"{ CMD; export KUBELET_EXTRA_ARGS=--v=2; }\n/etc/eks/bootstrap.sh demo\n",
		"{ CMD; sed -i 's/^set -o pipefail/USE_MAX_PODS=false/' /etc/eks/bootstrap.sh; }\n/etc/eks/bootstrap.sh demo\n",
	} {
		if !requireMark(t, strings.ReplaceAll(script, "CMD", "echo on >/etc/"+mark), target.AL2023) {
			t.Errorf("it is not migrated:\n%s", script)
		}
	}
}
