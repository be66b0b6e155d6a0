package policy_test

import (
	"fmt"
	"testing"
)

func withHook(fields, stage, script string) string {
	return fmt.Sprintf("nodeboot: v1\nos: al2023\nlaunch: managed\nkubernetes: \"1.34\"\n%s\nhooks: {%s: [{name: h, run: %q}]}\n",
		fields, stage, script)
}

func TestWhatAHookDoesToAService(t *testing.T) {
	const (
		unit = `units: [{name: agent.service, enable: true,
  content: "[Service]\nExecStart=/usr/bin/corpd -v\n[Install]\nWantedBy=multi-user.target\n"}]`
		wants = "/etc/systemd/system/multi-user.target.wants"
	)
	for _, c := range []struct{ script, started, enabled string }{
		{"systemctl kill agent", "unknown", "pass"},
		{"sudo systemctl kill -s KILL 'ag*'", "unknown", "pass"},
		{`[ -e /dev/x ] && systemctl freeze agent.service`, "unknown", "pass"},
		{`systemctl stop "$(cat /opt/name)"`, "unknown", "pass"},
		{"systemctl isolate rescue.target", "unknown", "pass"},
		{"pkill -9 -f '^/usr/bin/corpd'", "unknown", "pass"},
		{"killall corpd", "unknown", "pass"},
		{"kill $(pidof corpd)", "unknown", "pass"},
		{"pid=$(systemctl show -P MainPID agent); kill -9 $pid", "unknown", "pass"},
		{"systemctl kill agent; systemctl restart agent", "pass", "pass"},
		{"systemctl kill rsyslog; pkill other; pkill -0 corpd; sleep 9 & kill $!", "pass", "pass"},
		{"rm " + wants + "/agent.service", "pass", "unknown"},
		{"rm -f /etc/systemd/system/*.wants/agent*", "pass", "unknown"},
		{"rm -rf " + wants, "pass", "unknown"},
		{"cd " + wants + " && unlink agent.service", "pass", "unknown"},
		{"mv " + wants + "/agent.service /tmp", "pass", "unknown"},
		{"find " + wants + " -name agent.service -delete", "pass", "unknown"},
		{"find /etc/systemd/system -name 'ag*' -type l -delete", "pass", "unknown"},
		{"find /etc/systemd/system -name '*.wants' -exec rm -r {} +", "pass", "unknown"},
		{"find /etc/systemd/system -name '*.bak' -o -type l -delete", "pass", "unknown"},
		{"find /etc/systemd/system ! -name '*.bak' -type l -delete", "pass", "unknown"},
		{"find /etc/systemd/system -type l -delete -name '*.bak'", "pass", "unknown"},
		{"find /etc/systemd/system -name '[!x]*' -type l -delete", "pass", "unknown"},
		{"find /etc/systemd/system -name '*.bak' -exec rm {} " + wants + "/agent.service \\;", "pass", "unknown"},
		{"find /etc/systemd/system -type f -name '*.bak' -delete", "pass", "pass"},
		{"find /etc/systemd -maxdepth 2 -name 'old*' -exec rm -f {} \\;", "pass", "pass"},
		{"systemctl preset agent", "pass", "unknown"},
		{"rm " + wants + "/agent.service; systemctl enable agent", "pass", "pass"},
		{"rm -f " + wants + "/other.service $(mktemp); find /etc/systemd; mv /opt/a /etc/systemd/system", "pass", "pass"},
		{"systemctl unmask --now agent", "pass", "pass"},
	} {
		t.Run(c.script, func(t *testing.T) {
			expect(t, "node.yaml", withHook(unit, "afterKubelet", c.script), map[string]string{
				`node.units["agent.service"].started`: c.started, `node.units["agent.service"].enabled`: c.enabled,
			})
		})
	}
}

func TestAnInstanceNeedsItsTemplate(t *testing.T) {
	const enable = `printf '[Service]\nExecStart=/bin/corpd\n[Install]\nWantedBy=multi-user.target\n' ` +
		"> /etc/systemd/system/agent@.service; systemctl enable agent@x; "
	for script, want := range map[string]string{
		"rm -f /etc/systemd/system/other@.service":                "pass",
		"rm /etc/systemd/system/agent@.service":                   "unknown",
		"find /etc/systemd/system -name 'agent@.service' -delete": "unknown",
	} {
		t.Run(script, func(t *testing.T) {
			expect(t, "node.yaml", withHook("", "afterKubelet", enable+script),
				map[string]string{`node.units["agent@x.service"].enabled`: want})
		})
	}
}

func TestWhatAHookDoesToAFirewallRule(t *testing.T) {
	const (
		rule = "FORWARD -i eni+ -d 169.254.169.254/32 -j DROP"
		add  = "iptables -I " + rule + "; "
		spec = "blockPodIMDS: true"
	)
	for _, c := range []struct{ fields, stage, script, want string }{
		{"", "beforeKubelet", add + "iptables -F", "fail 6"},
		{"", "beforeKubelet", add + "iptables -w 5 --flush FORWARD", "fail"},
		{"", "beforeKubelet", add + "[ -e /dev/x ] && iptables -F", "unknown"},
		{"", "beforeKubelet", add + "iptables -D " + rule, "unknown"},
		{"", "beforeKubelet", add + "iptables -D FORWARD 1", "unknown"},
		{"", "beforeKubelet", add + "iptables-restore < /etc/rules", "unknown"},
		{"", "beforeKubelet", add + "nft flush ruleset", "unknown"},
		{"", "beforeKubelet", add + "systemctl stop iptables", "unknown"},
		{"", "beforeKubelet", add + "iptables-save > /etc/sysconfig/iptables; systemctl enable --now iptables", "pass"},
		{"", "beforeKubelet", add + "iptables -F INPUT; iptables -t nat -F; iptables -D FORWARD -d 10.0.0.1 -j DROP", "pass"},
		{"", "beforeKubelet", "iptables -F; " + add, "pass"},
		{spec, "afterKubelet", "iptables -t mangle -F", "fail 6"},
		// The spec's rule is in the mangle table, and each start of kubelet puts it back.
		{spec, "afterKubelet", "iptables -F", "pass"},
		{spec, "beforeKubelet", "iptables -t mangle -F", "pass"},
	} {
		t.Run(c.script, func(t *testing.T) {
			expect(t, "node.yaml", withHook(c.fields, c.stage, c.script), map[string]string{"node.metadata.blockedByUserData": c.want})
		})
	}
}
