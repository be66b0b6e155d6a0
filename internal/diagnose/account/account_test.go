package account_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/nodeboot/nodeboot"
	"github.com/nodeboot/nodeboot/internal/diagnose"
	. "github.com/nodeboot/nodeboot/internal/diagnose/account" //nolint:revive // The tests are tables of its types.
	"github.com/nodeboot/nodeboot/internal/load"
)

// TestEveryOS gives each user data as a managed node group's instance has it.
func TestEveryOS(t *testing.T) {
	const al2 = "#!/bin/bash\nset -ex\nB64_CLUSTER_CA=%[2]s\nAPI_SERVER_URL=%[1]s\nK8S_CLUSTER_DNS_IP=172.20.0.10\n" +
		"/etc/eks/bootstrap.sh %[3]s --b64-cluster-ca $B64_CLUSTER_CA --apiserver-endpoint $API_SERVER_URL --dns-cluster-ip $K8S_CLUSTER_DNS_IP\n"
	for image, format := range map[string]string{
		"amazon-eks-node-al2023-arm64-standard-1.32-v20260224":                 strings.NewReplacer(endpoint, "%[1]s", authority(1), "%[2]s", "demo", "%[3]s").Replace(nodeConfig()),
		"amazon-eks-node-1.32-v20250101":                                       al2,
		"ubuntu-eks/k8s_1.32/images/hvm-ssd/ubuntu-jammy-22.04-amd64-20250101": al2,
		"bottlerocket-aws-k8s-1.32-x86_64-v1.40.0-807acc8b": "[settings.kubernetes]\n\"cluster-name\" = \"%[3]s\"\n\"api-server\" = \"%[1]s\"\n" +
			"\"cluster-certificate\" = \"%[2]s\"\n\"cluster-dns-ip\" = \"172.20.0.10\"\n",
		"Windows_Server-2022-English-Core-EKS_Optimized-1.32-2025.01.15": "<powershell>\n" +
			"[string]$EKSBootstrapScriptFile = \"$env:ProgramFiles\\Amazon\\EKS\\Start-EKSBootstrap.ps1\"\n" +
			"& $EKSBootstrapScriptFile -EKSClusterName \"%[3]s\" -APIServerEndpoint \"%[1]s\" -Base64ClusterCA \"%[2]s\" -DNSClusterIP \"172.20.0.10\" 3>&1 4>&1 5>&1 6>&1\n</powershell>\n",
	} {
		told := func(endpoint, ca, name string) func(site) {
			return func(s site) {
				if s.boot(image, fmt.Sprintf(format, endpoint, ca, name)); strings.HasPrefix(image, "Windows") {
					s.Entry.Type = "EC2_WINDOWS"
				}
			}
		}
		sound := told(strings.ToLower(endpoint), authority(1), "demo")
		s := newSite()
		sound(s)
		for _, check := range Diagnose(s.Facts, new(diagnose.Case)).Checks {
			if check.Status != diagnose.Pass {
				t.Errorf("%s: %+v", image, check)
			}
		}
		run(t, map[string]example{
			image + " name":     {told(endpoint, authority(1), "Demo"), diagnose.ClusterDetailsWrong, "join Demo"},
			image + " endpoint": {told(strings.Replace(endpoint, "123", "999", 1), authority(1), "demo"), diagnose.ClusterDetailsWrong, "ABC999"},
			image + " CA":       {told(endpoint, authority(2), "demo"), diagnose.ClusterDetailsWrong, "a CA that is not"},
			image + " range":    {func(s site) { sound(s); s.Cluster.ServiceCIDR = "10.100.0.0/16" }, "", "service range: fail"},
			image + " family":   {func(s site) { sound(s); s.Cluster.ServiceCIDR = "fd00::/108" }, "", "service range: fail, the node is set up for IPv4"},
			image + " route":    {func(s site) { sound(s); s.noWayOut() }, diagnose.NoRoute, ""},
		})
	}
}

func TestDetails(t *testing.T) {
	told := func(from, to string) func(site) {
		return func(s site) { s.boot(s.Image, strings.Replace(nodeConfig(), from, to, 1)) }
	}
	run(t, map[string]example{
		"a port":           {told(".com", ".com:443/"), "", "endpoint and CA: pass"},
		"an alias":         {told(endpoint, "https://k8s.corp.example"), "", "no address of EKS"},
		"a wider bundle":   {told(authority(1), authority(2, 1)), "", "endpoint and CA: pass"},
		"a rotation":       {func(s site) { s.Cluster.CertificateAuthority = authority(1, 2) }, "", "only a part"},
		"IPv6 without any": {told("172.20.0.0/16", "fd00::/108"), diagnose.ClusterDetailsWrong, "no IPv6 address"},
		"no cluster":       {func(s site) { s.Cluster = nil }, "", "give --cluster"},
		"a deleted one":    {func(s site) { s.Cluster.Status = "DELETING" }, "", "cluster: fail"},

		"no bootstrap":               {func(s site) { s.boot(s.Image, "#!/bin/bash\necho hello\n") }, diagnose.BootstrapNotRun, ""},
		"no bootstrap on an own AMI": {func(s site) { s.boot("corp-node", "#!/bin/bash\necho hello\n") }, "", "can be [bootstrap-not-run"},
		"a secret": {func(s site) {
			s.boot(s.Image, strings.Replace(nodeConfig(), "https://ABC123", "https://admin:hunter2hunter2@XYZ", 1))
		}, diagnose.ClusterDetailsWrong, "admin:****"},

		"skew, and nothing else":   {func(s site) { s.Cluster.Version = 36 }, diagnose.WrongAMI, ""},
		"skew, and a sure fault":   {func(s site) { s.Cluster.Version, s.Entry = 36, nil }, diagnose.RoleNotMapped, "AMI: fail"},
		"skew, and aws-auth":       {func(s site) { s.Cluster.Version, s.Entry, s.Cluster.Authentication = 36, nil, "CONFIG_MAP" }, "", "AMI: fail"},
		"hostnames, and a timeout": {func(s site) { s.VPC.DNSHostnames, s.Console = false, ec2TimesOut }, diagnose.AWSAPIUnreachable, "DNS: fail"},
	})
}

func TestSkewIsACandidateWhileOtherChecksAreOpen(t *testing.T) {
	s := newSite()
	s.Cluster.Version, s.CNI = 36, nil
	if r := Diagnose(s.Facts, new(diagnose.Case)); r.Verdict != diagnose.Undecided || !slices.Equal(r.Candidates, []diagnose.Cause{diagnose.WrongAMI}) {
		t.Errorf("%+v", r)
	}
}

// The scripts that nodeboot ships can set a proxy or a mirror, and must not pass for user data that does.
func TestRenderedUserData(t *testing.T) {
	for more, want := range map[string]diagnose.Cause{
		"hooks: {beforeKubelet: [{name: a, run: echo a}]}\nsysctls: {vm.max_map_count: '262144'}": diagnose.NoRoute,
		"proxy: {url: 'http://proxy.example:3128'}":                                               "",
	} {
		for image, os := range map[string]string{"amazon-eks-node-al2023-x86_64-standard-1.32-v20260224": "al2023", "amazon-eks-node-1.32-v20250101": "al2"} {
			file := "nodeboot: v1\nos: " + os + "\nlaunch: self-managed\nkubernetes: '1.32'\ncluster: {name: demo, discover: {}}\n" + more
			rendered, err := nodeboot.Render(nodeboot.Input{Data: []byte(file)}, nodeboot.RenderOptions{})
			if err != nil {
				t.Fatal(err)
			}
			run(t, map[string]example{os + " " + more[:5]: {func(s site) { s.boot(image, string(rendered.UserData)); s.noWayOut() }, want, "endpoint and CA: pass"}})
		}
	}
}

func TestIdentity(t *testing.T) {
	trust := func(statement string) func(site) {
		return func(s site) { s.Role.Trust = `{"Statement": [` + statement + `]}` }
	}
	run(t, map[string]example{
		"trusts a user":   {trust(`{"Effect": "Allow", "Principal": {"AWS": "arn:aws:iam::1:root"}, "Action": "sts:AssumeRole"}`), diagnose.NoInstanceCredentials, ""},
		"with conditions": {trust(`{"Effect": "Allow", "Principal": {"Service": "ec2.amazonaws.com"}, "Action": "sts:AssumeRole", "Condition": {}}`), "", "conditions"},
		"an SCP":          {func(s site) { s.Role.Decisions["ec2:DescribeInstances"] = Decision{"explicitDeny", true} }, "", "can be [node-role-denied]"},
		"a node that is named by its ID": {func(s site) {
			s.boot(s.Image, nodeConfig()+"  featureGates: {InstanceIdNodeName: true}\n")
		}, diagnose.AccessEntryWrongType, "with type EC2 "},
		"the CNI on the node's role": {func(s site) { s.Role.Decisions["ec2:DescribeNetworkInterfaces"] = Decision{Outcome: "implicitDeny"} }, "", "can be [cni-permissions]"},
		"a node that has registered": {func(s site) { s.Entry, s.Instance.Interfaces = nil, []string{"aws-K8S-i-1"} }, "", "role's mapping: fail"},
	})
}

func TestLaunch(t *testing.T) {
	group := func(g Group) func(site) {
		return func(s site) {
			g.Subnets, g.SecurityGroups = []string{"subnet-nodes"}, []string{"sg-node"}
			s.Instance, s.Group = nil, &g
		}
	}
	dummy := Issue{"NodeCreationFailure", "Instances failed to join the kubernetes cluster", []string{"DUMMY_04f2c42f"}}
	run(t, map[string]example{
		"scaled to nothing": {group(Group{Launches: []Launch{{true, "InsufficientInstanceCapacity"}}}), "", "desired size is 0"},
		"a made-up ID":      {group(Group{Desired: 1, Issues: []Issue{dummy}}), diagnose.Capacity, "DUMMY_04f2c42f"},
		"and a reason":      {group(Group{Desired: 1, Issues: []Issue{dummy}, Launches: []Launch{{true, "Client.InvalidKMSKey.InvalidState"}}}), diagnose.KMSKey, ""},
		"a nameless reason": {group(Group{Desired: 1, Issues: []Issue{dummy}, Launches: []Launch{{true, "Client.InternalError"}}}), "", "launch: fail"},
		"a full subnet":     {group(Group{Desired: 1, Issues: []Issue{{Code: "InsufficientFreeAddresses"}}}), diagnose.Capacity, "more subnets"},
		"recovered":         {group(Group{Desired: 1, Issues: []Issue{{"AsgInstanceLaunchFailures", "VcpuLimitExceeded", nil}}, Launches: []Launch{{}}}), "", ""},
		"before user data": {func(s site) {
			s.boot(s.Image, "")
			s.Instance.State, s.Instance.Reason = "terminated", "Client.InvalidKMSKey.InvalidState: no"
		}, diagnose.KMSKey, ""},
	})
}

func TestChoose(t *testing.T) {
	s := newSite()
	s.Group = &Group{Desired: 5, Issues: []Issue{{Code: "NodeCreationFailure", Resources: []string{"i-named"}}}}
	order := []string{"i-named", "i-cut-off", "i-newer", "i-older", "i-joined", "i-gone"}
	for hour, id := range []string{"i-named", "i-cut-off", "i-older", "i-newer", "i-joined", "i-gone"} {
		i := *s.Instance
		i.ID, i.Launched, i.Interfaces = id, time.Unix(int64(hour)*3600, 0), []string{"aws-K8S-i-joined"}
		switch id {
		case "i-cut-off":
			i.Subnet = "subnet-outer"
		case "i-gone":
			i.State = "terminated"
		}
		s.Group.Instances = append(s.Group.Instances, i)
	}
	for _, want := range order {
		if got := s.Choose().ID; got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
		s.Group.Instances = slices.DeleteFunc(s.Group.Instances, func(i Instance) bool { return i.ID == want })
	}
	if got := s.Choose(); got != nil {
		t.Errorf("of none: %v", got)
	}
}

func TestTaggedCluster(t *testing.T) {
	for want, tags := range map[string][]Tag{
		"managed": {{Key: "kubernetes.io/cluster/other"}, {"eks:cluster-name", "managed"}},
		"owner":   {{Key: "kubernetes.io/cluster/owner"}},
		"demo":    {{Key: "kubernetes.io/cluster/a"}, {Key: "kubernetes.io/cluster/b"}},
	} {
		s := newSite()
		s.Instance.Tags = tags
		if got := s.TaggedCluster(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestTheUsersOwnFiles(t *testing.T) {
	const timeout = `E0101 10:00:00.000000 1 kubelet_node_status.go:107] "Unable to register node with API server" err="dial tcp 10.0.2.10:443: i/o timeout"`
	faulty := strings.Replace(nodeConfig(), "v1alpha1", "v1alpha", 1)
	files := fstest.MapFS{
		"kubelet.log":    {Data: []byte(timeout)},
		"repo/web.yaml":  {Data: []byte("# The web nodes.\n" + faulty)},
		"repo/good.yaml": {Data: []byte(nodeConfig())},
	}
	diagnosis := func(s site, path string, logs ...string) *diagnose.Result {
		data, _ := files.ReadFile(path) // A directory has none.
		c, err := diagnose.Open(t.Context(), files, logs, &load.Input{Path: path, Data: data, Options: load.Options{FS: files}})
		if err != nil {
			t.Fatal(err)
		}
		return Diagnose(s.Facts, c)
	}

	s := newSite()
	for _, path := range []string{"repo", "repo/web.yaml"} {
		if r := diagnosis(s, path); r.Cause != "" || r.Finding != nil {
			t.Errorf("%s is blamed for a node that was launched without its fault: %+v", path, r)
		}
	}
	s.serverGroup.Inbound = nil
	if r := diagnosis(s, "repo", "kubelet.log"); r.Cause != diagnose.SecurityGroup || r.Evidence[0].File != "kubelet.log" {
		t.Errorf("the log and the checks are not weighed together: %+v", r)
	}

	s = newSite()
	s.boot(s.Image, faulty)
	for path, want := range map[string]string{"repo": "repo/web.yaml:2", "repo/web.yaml": "repo/web.yaml:2", "repo/good.yaml": "user-data:1"} {
		if f := diagnosis(s, path).Finding; f == nil || fmt.Sprint(f.File, ":", f.Line) != want {
			t.Errorf("%s: got %v, want %s", path, f, want)
		}
	}
}
