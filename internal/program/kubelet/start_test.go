package kubelet

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/program/systemd"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
	"github.com/nodeboot/nodeboot/target"
)

const nodeadmFile = `{cgroupRoot: /, kubeReservedCgroup: /runtime, systemReservedCgroup: /system, maxPods: 29, clusterDNS: [10.100.0.10],
  serverTLSBootstrap: true, serializeImagePulls: false, featureGates: {RotateKubeletServerCertificate: true},
  containerRuntimeEndpoint: "unix:///run/containerd/containerd.sock",
  kubeReserved: {cpu: 70m, memory: 574Mi, ephemeral-storage: 1Gi}, evictionHard: {memory.available: 100Mi, nodefs.available: 10%}}`

func parse(t testing.TB, source text.Text) *value.Value {
	t.Helper()
	stream, err := value.ParseYAML(source, value.YAML11)
	if err != nil {
		t.Fatal(err)
	}
	return stream.Docs[0]
}

// userText is a user's text in which each "?" is unknown.
func userText(name, s string) text.Text {
	return text.File(name, s).ReplaceAll("?", text.Hole(text.Origin{}, "${X}").String())
}

func onNodeadm(t testing.TB, version target.Version, dropIn, flags string) Input {
	t.Helper()
	main := parse(t, text.By("nodeadm default", nodeadmFile))
	if version >= 34 {
		main.Put("shutdownGracePeriod", value.Of(main.Origin, "2m30s")).Put("shutdownGracePeriodCriticalPods", value.Of(main.Origin, "30s"))
	}
	return Input{
		Version: version, Config: main, DropIns: []*value.Value{parse(t, userText("config", dropIn))},
		Args: systemd.SplitWords(userText("flags", flags)),
	}
}

func cases(t testing.TB) (all [][]string) {
	t.Helper()
	data, err := os.ReadFile("testdata/cases.txt")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(data)) {
		if cells := strings.Split(line, "|"); line[0] != '#' && len(cells) > 1 {
			for i := range cells {
				cells[i] = strings.TrimSpace(cells[i])
			}
			all = append(all, cells)
		}
	}
	return all
}

func TestFindings(t *testing.T) {
	for _, c := range cases(t) {
		version := minor(c[0])
		if version == 0 {
			version = 34
		}
		var found finding.List
		Start(onNodeadm(t, version, c[2], c[3]), &found, nil)
		var got []string
		said := ""
		for _, f := range found.All {
			got = append(got, strings.ToUpper(fmt.Sprint(f.Severity)[:1])+" "+f.Rule.Name)
			said += f.String() + " -- " + f.Advice() + "\n"
			if !f.At.IsUser() || f.Advice() == "" {
				t.Errorf("%s %s: %q has no place or no fix", c[2], c[3], f.String())
			}
		}
		if strings.Join(got, ", ") != c[1] || !strings.Contains(said, c[4]) {
			t.Errorf("%s %s %s: want %q with %q, got %q:\n%s", version, c[2], c[3], c[1], c[4], got, said)
		}
	}
}

func TestPrecedence(t *testing.T) {
	for _, c := range []struct{ dropIn, flags, field, want, lost string }{
		{"{kubeReserved: {cpu: 1m, memory: null}}", "", "kubeReserved", "map[cpu:1m ephemeral-storage:1Gi]", ""},
		{"{kubeReserved: {pid: '9'}}", "--kube-reserved=cpu=1m --kube-reserved=memory=1Gi", "kubeReserved", "map[cpu:1m memory:1Gi]", "kubelet.config.kubeReserved.pid"},
		{"{systemReserved: {memory: 1024Mi}}", "--system-reserved=memory=1Gi", "systemReserved", "map[memory:1Gi]", ""},
		{"{systemReserved: {memory: 1Gi}}", "--system-reserved=?", "", "", ""},
		{"{maxPods: 20}", "--max-pods=20 --max-pods 20", "maxPods", "20", ""},
		{"{maxPods: 20}", "--max-pods=30", "maxPods", "30", "kubelet.config.maxPods"},
		{"{maxPods: 20}", "--max-pods=?", "", "", ""},
		{"{maxPods: '?'}", "--max-pods=20", "maxPods", "20", ""},
		{"{maxpods: 20}", "", "maxPods", "20", ""},
		{"{MaxPods: 20}", "", "maxPods", "29", ""},
		{"{featureGates: {MemoryQoS: true}}", "--feature-gates=QOSReserved=1", "featureGates", "map[MemoryQoS:true QOSReserved:true RotateKubeletServerCertificate:true]", ""},
		{"{clusterDNS: [1.1.1.1]}", "--cluster-dns=2.2.2.2 --cluster-dns=3.3.3.3", "clusterDNS", "[2.2.2.2 3.3.3.3]", "kubelet.config.clusterDNS"},
		{"{}", "--register-with-taints=a:NoSchedule --register-with-taints=b=c:NoExecute", "registerWithTaints", "[map[effect:NoExecute key:b value:c]]", "taints"},
		{"{}", "--register-with-taints=a:NoSchedule --register-with-taints=b:NoExecute,a:NoSchedule", "", "", ""},
		{"{}", "--node-labels=a=1,b=1 --node-labels=a=2,b=1", "", "", "labels.a"},
		{"{}", "--node-labels=a=1 --node-labels=a=?", "", "", ""},
		{"{kubeReserved: {cpu: '3'}, kubeReservedCgroup: '', systemReservedCgroup: ''}", "--reserved-cpus=0-1", "kubeReserved", "map[ephemeral-storage:1Gi memory:574Mi]", "kubelet.config.kubeReserved.cpu"},
		{"{systemReserved: {cpu: 500m}, kubeReservedCgroup: '', systemReservedCgroup: ''}", "--reserved-cpus=0", "systemReserved", "map[cpu:1]", ""},
		{"{}", "--v=4", "logging", "map[verbosity:4]", ""},
	} {
		var log value.Log
		in := onNodeadm(t, 34, c.dropIn, c.flags)
		before := in.Config.Clone()
		state := Start(in, &finding.List{}, &log)
		if got := fmt.Sprint(state.Config.Get(c.field).Native()); c.field != "" && got != c.want {
			t.Errorf("%s %s: %s is %s, want %s", c.dropIn, c.flags, c.field, got, c.want)
		}
		var lost []string
		for _, loss := range log.Losses {
			if loss.Cause.Rule != nil && loss.Lost.Where().IsUser() {
				lost = append(lost, loss.Path.String())
			}
		}
		if got := strings.Join(lost, " "); got != c.lost {
			t.Errorf("%s %s: lost %q, want %q", c.dropIn, c.flags, got, c.lost)
		}
		if !value.Equal(before, in.Config) {
			t.Errorf("%s %s: Start changed its input", c.dropIn, c.flags)
		}
	}
}

func TestFindingsSitAtTheUsersLine(t *testing.T) {
	var found finding.List
	state := Start(onNodeadm(t, 34, "maxPods: 5\nshutdownGracePeriod: 5s\n", "--node-labels=a=b\n--node-labels=\"c=d,\nk8s.io/e=f\"\n--register-with-taints=g:NoExecute"), &found, nil)
	if want := []string{"3 error restricted-label", "2 error kubelet-conflict"}; !slices.Equal(found.Brief(), want) {
		t.Errorf("got %q, want %q", found.Brief(), want)
	}
	if got := fmt.Sprint(state.Labels.Native(), state.Taints.Native()); got != "map[a:b c:d k8s.io/e:f] [g:NoExecute]" {
		t.Errorf("labels and taints: %s", got)
	}
}

func TestLaunchersDropInDisplacesTheUsers(t *testing.T) {
	in := onNodeadm(t, 34, "{maxPods: 5, podPidsLimit: 1}", "")
	in.DropIns = append(in.DropIns, parse(t, text.By("EKS", "{maxPods: 17}")), parse(t, text.File("later", "{podPidsLimit: 2}")))
	var log value.Log
	Start(in, &finding.List{}, &log)
	var got []string
	for _, loss := range log.Losses {
		if loss.Lost.Where().IsUser() {
			got = append(got, fmt.Sprint(loss.Path, " ", loss.Cause.Rule != nil))
		}
	}
	if want := []string{"kubelet.config.maxPods true", "kubelet.config.podPidsLimit false"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestMainFile(t *testing.T) {
	const header = "kind: KubeletConfiguration\napiVersion: kubelet.config.k8s.io/v1beta1\n"
	for _, c := range []struct{ content, want string }{
		{header + "maxPods: 5", "[]"},
		{header + "maxpods: 5", "[3 warning kubelet-field-case]"},
		{header + "maxPods: [5", "error kubelet-bad-file"},
		{header + "?\nmaxPods: [5", "[]"},
		{"maxPods: 5", "[1 error kubelet-bad-file]"},
		{"", "[1 error kubelet-bad-file]"},
		{"?", "[]"},
		{header + "imageGCHighThresholdPercent: 70", "[3 error kubelet-conflict]"},
	} {
		var found finding.List
		Start(Input{Version: 34, Config: ParseFile("config.json", userText("f", c.content), &found)}, &found, nil)
		if got := fmt.Sprint(found.Brief()); !strings.Contains(got, c.want) || len(found.All) > 1 {
			t.Errorf("%q: got %s, want %s", c.content, got, c.want)
		}
	}
}

func TestWindows(t *testing.T) {
	var found finding.List
	args := systemd.SplitWords(text.File("f", "--windows-service --cgroups-per-qos=false --windows-priorityclass=HIGH_PRIORITY_CLASS"))
	Start(Input{Version: 33, Windows: true, Args: args, Config: parse(t, text.File("f", "\nsingleProcessOOMKill: true"))}, &found, nil)
	if got := fmt.Sprint(found.Brief()); got != "[2 error kubelet-bad-value]" {
		t.Errorf("got %s", got)
	}
}

func TestTablesCanBeSearched(t *testing.T) {
	for _, file := range []string{flagsFile, gatesFile, oldGatesFile} {
		for row := range text.Rows(file) {
			if found := text.Row(file, row[0]); !slices.Equal(found, row) {
				t.Errorf("%q is out of order, or there twice: the search gives %q", row, found)
			}
		}
	}
}

func TestTablesAgree(t *testing.T) {
	for field, spec := range flagsByField() {
		if schema().at(spec.field...) == nil {
			t.Errorf("--%s sets %s, which is not a field", spec.name, field)
		}
	}
	for name, g := range gates() {
		if len(g.states) != int(target.Newest-firstGateTable)+1 {
			t.Errorf("%s has %d versions", name, len(g.states))
		}
	}
	for field, v := range defaults() {
		if want, _ := schema().at(pathOf(field)...).mismatch(v); want != "" {
			t.Errorf("the default of %s is not %s", field, want)
		}
	}
	if !IsField("maxpods") || IsField("flags") {
		t.Error("IsField is wrong")
	}
}

func FuzzStart(f *testing.F) {
	for _, c := range cases(f) {
		f.Add(c[2], c[3], uint8(11))
	}
	f.Add("{kubeReserved: {cpu: 1e999999999, memory: '1e-999999999'}}", `--reserved-cpus=0-99999999999 -= --= "\`, uint8(0))
	f.Fuzz(func(t *testing.T, config, flags string, age uint8) {
		var found finding.List
		doc := ParseFile("f", userText("f", config), &found)
		version := target.Oldest + target.Version(age%17)
		in := Input{Version: version, Config: doc, DropIns: []*value.Value{doc}, Args: systemd.SplitWords(userText("f", flags))}
		state := Start(in, &found, &value.Log{})
		Allocatable(state, m5Large)
		CheckFit(state, m5Large, &found)
		AsFlags(doc, version)
		for _, f := range found.All {
			if f.Advice() == "" {
				t.Errorf("%q has no fix", f.String())
			}
		}
	})
}

func BenchmarkStart(b *testing.B) {
	for _, n := range []int{1, 100, 1000} {
		var flags strings.Builder
		for i := range n {
			fmt.Fprintf(&flags, "--node-labels=k%d=v --cluster-dns=10.0.0.1 ", i)
		}
		in := onNodeadm(b, 34, "{maxPods: 42}", flags.String())
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				Start(in, &finding.List{}, &value.Log{})
			}
		})
	}
}
