package migrate_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/nodeboot/nodeboot"
	"github.com/nodeboot/nodeboot/internal/distro"
	"github.com/nodeboot/nodeboot/internal/testing/golden"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
	"github.com/nodeboot/nodeboot/target"
)

type object = map[string]any

// seeds is how many specs each property sees. They are the same ones on every run.
const seeds = 60

// choices holds, for each field of a spec, values that go with any of the others.
func choices(t *testing.T) map[string]*rapid.Generator[any] {
	t.Helper()
	pem, err := os.ReadFile("../../examples/files/corp-root.pem")
	if err != nil {
		t.Fatal(err)
	}
	digest := strings.Repeat("0123abcd", 8)
	oneOf := func(values ...any) *rapid.Generator[any] { return rapid.SampledFrom(values) }
	name, word := rapid.StringMatching(`(example\.com/)?[a-z][a-z0-9]{0,6}`), rapid.StringMatching(`[a-z0-9]{0,5}|true|1e3|007`)
	prose := rapid.StringMatching(`[ -~]{0,20}\n?`)
	taint := rapid.Custom(func(t *rapid.T) string {
		return name.Draw(t, "key") + "=" + word.Draw(t, "value") + ":" + rapid.SampledFrom([]string{"NoSchedule", "NoExecute"}).Draw(t, "effect")
	})
	hooks := func(options object) *rapid.Generator[any] {
		return rapid.Custom(func(t *rapid.T) any {
			hook := someOf(t, options)
			hook["name"], hook["run"] = "agent", "set -e\n# "+prose.Draw(t, "comment")+"\ntouch /var/lib/agent\n"
			return []any{hook}
		})
	}
	return map[string]*rapid.Generator[any]{
		"cluster.dns":     oneOf([]string{"169.254.20.10"}, []string{"169.254.20.10", "10.100.0.10"}),
		"labels":          rapid.MapOfN(name, word, 1, 3).AsAny(),
		"labels.metadata": oneOf(object{"metadata": "instance-life-cycle"}, object{"metadata": "placement/availability-zone-id"}),
		"taints":          rapid.SliceOfNDistinct(taint, 1, 3, func(s string) string { return strings.Split(s, "=")[0] }).AsAny(),
		"maxPods":         rapid.IntRange(8, 110).AsAny(),
		"maxPods.prefixDelegation": oneOf(object{"prefixDelegation": true}, object{"customNetworking": true, "limit": 50},
			object{"prefixDelegation": true, "customNetworking": true, "limit": 250}),
		"maxPods.expression":         oneOf(object{"expression": "max_pods < 50 ? max_pods : 50"}),
		"cluster.outpostID":          oneOf("4ef3a1c2-0000-4000-8000-123456789abc"),
		"containerd.baseRuntimeSpec": oneOf(object{"process": object{"rlimits": []any{object{"type": "RLIMIT_NOFILE", "soft": 4096, "hard": 8192}}}}),
		"kubelet.config": rapid.Custom(func(t *rapid.T) any {
			eviction := rapid.SampledFrom([]object{{"memory.available": "300Mi"}, {"nodefs.available": "15%"}, {"nodefs.inodesFree": nil}})
			config := someOf(t, object{
				"evictionHard": eviction.Draw(t, "eviction"), "kubeReserved": object{"cpu": "250m"},
				"systemReserved": object{"memory": "100Mi"}, "registryPullQPS": rapid.IntRange(0, 50).Draw(t, "qps"),
				"allowedUnsafeSysctls": []string{"net.core.somaxconn"}, "cpuCFSQuota": false, "containerLogMaxSize": "50Mi",
				"shutdownGracePeriod": "45s",
			})
			config["registryBurst"] = rapid.IntRange(50, 99).Draw(t, "burst")
			return config
		}),
		"kubelet.flags":     oneOf([]string{"--v=4"}, []string{"--pod-max-pids=1024", "--kube-api-qps=30"}, []string{"--image-gc-high-threshold=90"}),
		"containerd.config": oneOf("[metrics]\naddress = \"127.0.0.1:1338\"\n", "[plugins.\"io.containerd.grpc.v1.cri\".containerd]\ndiscard_unpacked_layers = false\n"),
		"localDisks":        oneOf("raid0", "raid0", "raid10", "mount"),
		"proxy":             oneOf(object{"url": "http://proxy.example:3128"}, object{"url": "http://10.0.0.9:80", "noProxy": []string{".example.com"}}),
		"trust":             oneOf([]any{object{"name": "corp", "content": string(pem)}}),
		"registries":        oneOf(object{"docker.io": object{"mirrors": []string{"https://a.example", "https://b.example"}}}),
		"sysctls":           oneOf(object{"vm.max_map_count": 262144}, object{"net.ipv4.ip_local_port_range": "1024 65000"}),
		"volumes": rapid.Custom(func(t *rapid.T) any {
			volume := someOf(t, object{"filesystem": "ext4", "encrypted": true, "reuse": true, "timeout": "5m"})
			volume["device"], volume["mount"] = "/dev/xvdb", rapid.SampledFrom([]string{"/data", "/var/lib/containerd"}).Draw(t, "mount")
			return []any{volume}
		}),
		"kernelModules": oneOf([]string{"ip_vs"}, []string{"nf_conntrack", "br_netfilter"}),
		"swap":          oneOf(object{"size": "8Gi"}, object{"size": "512Mi", "path": "/var/swap"}),
		"hugepages":     oneOf(object{"2Mi": 128}, object{"2Mi": 64}, object{"2Mi": 16, "1Gi": 1}),
		"ntp":           oneOf([]string{"ntp.corp.example"}, []string{"10.0.0.2", "169.254.169.123"}),
		"users": rapid.Custom(func(t *rapid.T) any {
			key := strings.TrimSpace("ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f " + prose.Draw(t, "comment"))
			user := someOf(t, object{"uid": 2001, "groups": []string{"wheel", "adm"}, "sudo": true, "sshKeys": []string{key}})
			user["name"] = "oncall"
			return []any{user, object{"name": "agent", "system": true}}
		}),
		"blockPodIMDS": oneOf(true),
		"packages":     oneOf([]string{"htop"}, []string{"nfs-utils", "jq"}),
		"files": rapid.Custom(func(t *rapid.T) any {
			file := someOf(t, object{"mode": "0600"})
			file["path"], file["content"] = "/etc/agent.conf", "x"+prose.Draw(t, "content")
			return []any{file}
		}),
		"units": rapid.Custom(func(t *rapid.T) any {
			dropIns := []any{object{"name": "10-a.conf", "content": "# " + prose.Draw(t, "comment") + "x\n[Service]\nNice=5\n"}}
			agent := someOf(t, object{"dropIns": dropIns})
			agent["name"], agent["enable"] = "agent.service", true
			agent["content"] = "[Service]\nExecStart=/usr/bin/sleep 1d\n[Install]\nWantedBy=multi-user.target\n"
			changed := object{"name": "containerd.service", "dropIns": dropIns}
			return rapid.SampledFrom([][]any{{agent}, {changed}, {changed, agent}}).Draw(t, "units")
		}),
		"hooks.beforeKubelet": hooks(object{"when": "every-boot", "onFailure": "continue", "timeout": "10m", "secrets": object{"TOKEN": object{"ssm": "/a/b"}}}),
		"hooks.env":           oneOf(object{"SITE": "eu 'west'\n", "EMPTY": ""}, object{"N": 7}),
		"registries.auth":     oneOf(object{"ssm": "/corp/mirror"}, object{"secretsManager": "corp/mirror"}, object{"ecr": true, "ssm": "/m"}),
		"registries.ca":       oneOf(object{"content": string(pem)}),
		"files.secret":        oneOf(object{"secret": object{"ssm": "/a/b"}}, object{"secret": object{"secretsManager": "a/b"}, "mode": "0440", "owner": "0:4"}),
		"files.source":        oneOf(object{"source": "s3://corp/a b.rpm", "sha256": digest}, object{"source": "https://a.example/?a=$b", "sha256": digest, "mode": "0755"}),
		"files.owner":         oneOf(object{"content": "x\n", "owner": "ec2-user"}, object{"content": "é", "owner": "root:adm", "mode": "0640"}),
		"hooks.afterKubelet":  hooks(object{"when": "every-boot", "timeout": "1m"}),
		"raw.parts":           oneOf([]any{object{"contentType": "text/cloud-config", "content": "#cloud-config\ntimezone: UTC\n"}}),
		"raw.bootstrapArgs":   oneOf([]string{"--aws-api-retry-attempts", "9"}),
		"raw.nodeConfig":      oneOf(object{"featureGates": object{"FastImagePull": true}}),
		"raw.settings":        oneOf(object{"motd": "hello"}),
	}
}

func someOf(t *rapid.T, all object) object {
	some := object{}
	for _, key := range sortedKeys(all) {
		if rapid.Bool().Draw(t, key) {
			some[key] = all[key]
		}
	}
	return some
}

func sortedKeys[T any](m map[string]T) []string {
	return slices.Sorted(maps.Keys(m))
}

// specs makes specs of the fields that both systems take.
func specs(t *testing.T, from, to target.OS) *rapid.Generator[object] {
	t.Helper()
	cluster, err := golden.Cluster("demo")
	if err != nil {
		t.Fatal(err)
	}
	choices := choices(t)
	return rapid.Custom(func(t *rapid.T) object {
		machine := target.Target{OS: from, Launch: rapid.SampledFrom(distro.For(from).Launches).Draw(t, "launch"), Kubernetes: 32}
		if machine.Launch == target.SelfManaged && from == target.AL2023 && rapid.IntRange(0, 3).Draw(t, "image") == 3 {
			machine.Bootstrap = target.ByAMI
		}
		takes := func(field string) bool {
			moved := machine
			moved.OS = to
			// The call's own options have no counterpart, and become fields or go.
			return distro.For(from).Refuses(field, machine) == "" && (distro.For(to).Refuses(field, moved) == "" || field == "raw.bootstrapArgs")
		}
		s := object{"nodeboot": "v1", "os": from, "launch": machine.Launch, "kubernetes": "1.32", "instanceTypes": []string{"m6i.xlarge"}}
		if machine.Bootstrap != "" {
			s["bootstrap"] = machine.Bootstrap
		}
		if machine.NeedsBootstrap() {
			services := rapid.SampledFrom([]string{cluster.ServiceCIDR, "172.20.0.0/16", "fd12:3456:789a::/108"}).Draw(t, "services")
			s["cluster"] = object{"name": "demo", "endpoint": cluster.Endpoint, "certificateAuthority": cluster.CertificateAuthority, "serviceCIDR": services}
			if takes("cluster.discover") && rapid.Bool().Draw(t, "discover") {
				s["cluster"] = object{"name": "demo", "discover": rapid.SampledFrom([]object{{}, {"timeout": "10m"}, {"from": "ssm", "parameter": "/demo"}}).Draw(t, "source")}
			}
		}
		fetches := rapid.SampledFrom([]bool{false, true, false, false}).Draw(t, "fetches")
		for _, field := range sortedKeys(choices) {
			// Together these ship so much that most specs would be packed, which takes long.
			rare := slices.Contains([]string{"volumes", "swap", "hugepages", "users"}, field)
			if takes(field) && (fetches || !fetching(field)) && rapid.Bool().Draw(t, field) && (!rare || rapid.Bool().Draw(t, field)) {
				set(s, field, choices[field].Draw(t, field))
			}
		}
		return s
	})
}

// fetching reports the fields whose scripts make user data large enough to be packed, which is slow.
func fetching(field string) bool {
	return strings.HasPrefix(field, "files.") || strings.HasPrefix(field, "registries.") || field == "hooks.env"
}

func set(s object, field string, v any) {
	top, below, nested := strings.Cut(field, ".")
	switch {
	case nested && top == "files":
		file, earlier := maps.Clone(v.(object)), s[top]
		file["path"] = "/etc/agent/" + below
		others, _ := earlier.([]any)
		s[top] = append(slices.DeleteFunc(slices.Clone(others), func(f any) bool { return f.(object)["path"] == file["path"] }), file)
		return
	case nested && top == "registries":
		mirrors := []string{"https://c.example"}
		if v.(object)["ecr"] != nil {
			mirrors = append(mirrors, "https://111122223333.dkr.ecr.us-west-2.amazonaws.com/v2/quay")
		}
		field, v = top+"."+below+".example", object{"mirrors": mirrors, below: v}
	case field == "hooks.env":
		secrets := object{"KEY": object{"secretsManager": "a/b"}}
		field, v = "hooks.afterKubelet", []any{object{"name": "signal", "run": "echo \"$SITE\" > /etc/site", "env": v, "secrets": secrets}}
	}
	_, below, _ = strings.Cut(field, ".")
	if !nested || top == "maxPods" {
		s[top] = v
		return
	}
	section := object{}
	if earlier, err := json.Marshal(s[top]); err == nil && s[top] != nil {
		_ = json.Unmarshal(earlier, &section) // It was a map.
	}
	if top == "labels" {
		below = "example.com/from-metadata"
	}
	section[below], s[top] = v, section
}

var moves = [][2]target.OS{
	{target.AL2, target.AL2023}, {target.Ubuntu, target.AL2023}, {target.AL2023, target.AL2023}, {target.Bottlerocket, target.Bottlerocket},
}

var everySpec = flag.Bool("every-spec", false, "migrate each spec whole, also one that has nothing new")

// wholeSpecs is how many specs keep all their fields. Those are large enough to be packed, which takes long.
const wholeSpecs = 3

// Rendering a spec and migrating that output gives a spec whose node differs in nothing that the user set.
// A spec is migrated if it has a setting that none before it had.
func TestMigrateKeepsWhatWasRendered(t *testing.T) {
	for _, move := range moves {
		t.Run(fmt.Sprintf("%s to %s", move[0], move[1]), func(t *testing.T) {
			t.Parallel()
			generator, seen, migrated := specs(t, move[0], move[1]), map[string]bool{}, 0
			for seed := range seeds {
				s := generator.Example(seed)
				isNew := func(setting string) bool { return *everySpec || !seen[setting] }
				for field := range strings.FieldsSeq("volumes swap hugepages users files registries units hooks trust") {
					if migrated >= wholeSpecs && !slices.ContainsFunc(settingsOf(t, object{field: s[field]}), isNew) {
						delete(s, field)
					}
				}
				if settings := settingsOf(t, s); slices.ContainsFunc(settings, isNew) && roundTrip(t, s, move[1]) {
					migrated++
					for _, setting := range settings {
						seen[setting] = true
					}
				}
			}
			if t.Logf("%d specs with %d settings", migrated, len(seen)); migrated < seeds/10 {
				t.Errorf("only %d specs render", migrated)
			}
		})
	}
}

// settingsOf lists the paths in a spec, each with the value where that is a choice among a few.
func settingsOf(t *testing.T, s object) (settings []string) {
	t.Helper()
	doc, err := value.ParseJSON(text.Plain(string(specInput(t, s).Data)))
	if err != nil {
		t.Fatal(err)
	}
	var visit func(v *value.Value, at string)
	visit = func(v *value.Value, at string) {
		settings = append(settings, at)
		if text.OneOf(at, "/launch /localDisks /cluster/serviceCIDR /containerd/config /kubelet/flags /volumes/mount /units/name") {
			settings = append(settings, at+"="+v.Str())
		}
		for _, item := range v.Items() {
			visit(item, at)
		}
		for key, field := range v.Fields() {
			if at == "/labels" {
				key = "any"
			}
			visit(field, at+"/"+key)
		}
	}
	visit(doc.First(), "")
	return settings
}

// The property above would hold for a field that diff is blind to, or that the generator never fills.
func TestDiffSeesEveryField(t *testing.T) {
	choices := choices(t)
	for _, field := range distro.Fields {
		// These are drawn as part of another field, or of the target.
		if choices[field] == nil && !slices.Contains(strings.Fields("minAMIRelease cluster cluster.discover maxPods.customNetworking hooks.secrets dockerBridge"), field) {
			t.Errorf("no spec has %s", field)
		}
	}
	cluster, err := golden.Cluster("demo")
	if err != nil {
		t.Fatal(err)
	}
	for _, os := range []target.OS{target.AL2, target.AL2023, target.Bottlerocket} {
		for _, field := range sortedKeys(choices) {
			if distro.For(os).Refuses(field, target.Target{OS: os, Launch: target.SelfManaged, Kubernetes: 32}) != "" || field == "raw.bootstrapArgs" {
				continue
			}
			s := object{"nodeboot": "v1", "os": os, "launch": target.SelfManaged, "kubernetes": "1.32", "instanceTypes": []string{"m6i.xlarge"}}
			s["cluster"] = object{"name": "demo", "endpoint": cluster.Endpoint, "certificateAuthority": cluster.CertificateAuthority, "serviceCIDR": cluster.ServiceCIDR}
			without, with := specInput(t, s), nodeboot.Input{}
			for seed := 0; with.Data == nil && seed < seeds; seed++ {
				set(s, field, choices[field].Example(seed))
				if _, err := nodeboot.Render(specInput(t, s), nodeboot.RenderOptions{}); err == nil {
					with = specInput(t, s)
				}
			}
			if d, err := nodeboot.Diff(without, with); with.Data == nil || err != nil || len(d.User) == 0 {
				t.Errorf("%s: diff does not see %s: %v", os, field, err)
			}
		}
	}
}

func specInput(t *testing.T, s object) nodeboot.Input {
	t.Helper()
	source, err := json.Marshal(s)
	if err != nil {
		t.Fatal(err)
	}
	return nodeboot.Input{Name: "spec", Data: source}
}

// roundTrip reports whether the spec renders. Some combinations are refused, such as a setting that Karpenter owns.
func roundTrip(t *testing.T, s object, to target.OS) bool {
	t.Helper()
	source := specInput(t, s)
	rendered, err := nodeboot.Render(source, nodeboot.RenderOptions{})
	if err != nil {
		return false
	}
	bootstrap, _ := s["bootstrap"].(target.Bootstrap)
	old := nodeboot.Input{Name: "old", Data: rendered.UserData, Target: target.Target{
		OS: s["os"].(target.OS), Launch: s["launch"].(target.Launch), Kubernetes: 32, InstanceType: "m6i.xlarge", Bootstrap: bootstrap,
	}}
	m, err := nodeboot.Migrate(old, nodeboot.MigrateOptions{To: to})
	if err != nil {
		t.Fatalf("%v\n%s", err, source.Data)
	}
	d, err := nodeboot.Diff(old, nodeboot.Input{Name: "new", Data: m.Spec})
	if err != nil {
		t.Errorf("%v\nfrom %s\nto:\n%s", err, source.Data, m.Spec)
		return true
	}
	cluster, _ := s["cluster"].(object)
	var faults []string
	for _, c := range d.User {
		// On AL2023, registries bring a config_path where containerd 2 would misread nodeadm's.
		if s["registries"] != nil && s["containerd"] != nil && strings.HasSuffix(c.Path, "/registry/config_path") {
			continue
		}
		faults = append(faults, fmt.Sprintf("%s: %+v -> %+v", c.Path, c.From, c.To))
	}
	// Diff compares nodes, so it would not miss a field that only says how to get there, nor mind an idle hook.
	discover, _ := cluster["discover"].(object)
	for key, setting := range discover {
		if !strings.Contains(string(m.Spec), fmt.Sprintf("%s: %s", key, setting)) {
			faults = append(faults, "discovery loses its "+key)
		}
	}
	if s["hooks"] == nil && strings.Contains(string(m.Spec), "hooks:") {
		faults = append(faults, "a stray hook")
	}
	if faults != nil || !m.Complete {
		t.Errorf("complete: %v, %q\nfrom %s\nto:\n%s", m.Complete, faults, source.Data, m.Spec)
	}
	return true
}
