package al2

import (
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/program/shell"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
	"github.com/nodeboot/nodeboot/target"
)

var (
	ruleTwice = finding.Define("bootstrap-twice", diag.Warning,
		"bootstrap.sh runs twice, and kubelet keeps the first call's settings",
		"The script ends with `systemctl start kubelet`, which does nothing to a running kubelet. EKS and Karpenter put "+
			"their own call after the user's parts, so a call of your own registers the node without their labels and "+
			"taints, and they do not count it as theirs.")
	ruleTooLate = finding.Define("edit-too-late", diag.Warning,
		"A change comes after the program has read its settings",
		"`bootstrap.sh` starts containerd and kubelet, and each reads its configuration once. A later change needs a "+
			"restart. Labels and taints count only when the node first registers, so for those a restart is too late as well.")
	ruleTooEarly = finding.Define("kubelet-too-early", diag.Warning,
		"User data starts kubelet before bootstrap.sh has configured it",
		"Until the script has run, kubelet has no cluster to join, and on AMIs without Docker its unit does not start at "+
			"all, which ends a script under `set -e`. AWS asks that a managed node group's user data never start it.")
)

func (b *boot) checkEarlyStart() {
	if !b.early.IsZero() && len(b.runs) > 0 && b.runs[0].call.At.By() != byAMI.By() && !b.ubuntu() {
		b.found.Add(ruleTooEarly, b.early, "this starts kubelet before bootstrap.sh has configured it").So("the start fails").
			About(finding.Command, "systemctl").Fixf("remove it: bootstrap.sh starts kubelet, with the changes made so far").
			Editing(b.withoutEarly...)
	}
}

// checkSecondCall reports a call of bootstrap.sh that found kubelet running, unless a restart follows.
func (b *boot) checkSecondCall(s *start) bool {
	for _, r := range b.runs {
		foundItRunning := r.late && r.ended && r.time > s.time && within(s.branch, r.call.Branch)
		if !foundItRunning || s.run == nil || r == s.run {
			continue
		}
		switch {
		case !r.call.At.IsUser() && b.target.Launch.Merges():
			lost := "the eks.amazonaws.com labels, by which the node group knows its nodes"
			if b.target.Launch == target.Karpenter {
				lost = "Karpenter's labels, kubelet flags and " + unregisteredTaint + " taint"
			}
			b.found.Add(ruleTwice, s.run.call.At, "%s adds its own bootstrap call", launcherOf(b.target)).
				So("bootstrap.sh runs twice and this call starts kubelet without %s", lost).About(finding.Command, "bootstrap.sh").
				Fixf("remove this call; to keep it, launch by AMI ID or with Karpenter's Custom family")
		case !slices.Equal(r.call.Strings(), s.run.call.Strings()):
			b.found.Add(ruleTwice, r.call.At, "bootstrap.sh runs a second time here, when kubelet is already running "+
				"from the call at %s", s.run.call.At.Mention()).So("this call's options do not take effect").
				About(finding.Command, "bootstrap.sh").Fixf("make one call with all the options")
		default:
			continue
		}
		return true
	}
	return false
}

// changedAfter returns the user's first certain change to a file after a time, if the file is still changed and
// nothing may have restarted its reader out of the model's sight.
func (b *boot) changedAfter(name string, time int, reader string) (shell.Change, bool) {
	history := b.m.FS.HistorySince(name, time)
	i := slices.IndexFunc(history, func(c shell.Change) bool { return c.At.IsUser() && c.Branch.Certain() })
	if i < 0 || history[i].Before.String() == b.m.FS.Stat(name).Content.String() || b.node.Reboots() {
		return shell.Change{}, false
	}
	killed := reader != "" && slices.ContainsFunc(b.m.Calls(), func(c *shell.Call) bool {
		args := c.Strings()
		restarts := strings.Contains(c.Name, "kill") || c.Name == "systemd-run" || c.Name == "at" || slices.Contains(args, "kill")
		return restarts && strings.Contains(text.Show(strings.Join(args, " ")), reader)
	})
	return history[i], !killed && !b.node.UnreadSince(history[i].Time)
}

func (b *boot) checkLateEdit(s *start) {
	change, ok := b.changedAfter(s.file, s.time, "kubelet")
	running := b.starts[len(b.starts)-1] == s && b.m.Systemd.Active(kubeletUnitOf(b.target)) == shell.Yes
	if !ok || s.file == "" || !running {
		return
	}
	before, after := parseJSON(change.Before), parseJSON(b.m.FS.Stat(s.file).Content)
	if before != nil && value.Equal(before, after) {
		return
	}

	for path, leaf := range after.Leaves(nil) {
		if !value.Equal(leaf, before.Get(path...)) {
			b.node.Losses.Replace(kubeletConfig.To(path...), leaf, nil, change.At, value.Cause{Why: "kubelet is already running"})
		}
	}
	restart := "systemctl restart kubelet"
	if b.ubuntu() {
		restart = "snap restart " + snapName
		// A restart of the wrong unit has a finding of its own.
		if b.commanded["kubelet.service"] {
			return
		}
	}
	b.found.Add(ruleTooLate, change.At, "kubelet is already running when this changes %s after bootstrap.sh, and "+
		"nothing restarts it", s.file).About(finding.File, s.file).
		Fixf("follow it with %s, or make the change before the call if bootstrap.sh leaves the field alone", restart)
}

// checkRegistration puts back the labels and taints of the first kubelet that ran: it is the one that registers.
func (b *boot) checkRegistration(s *start) {
	i := slices.IndexFunc(b.starts, func(first *start) bool { return !first.found.Fatal() && within(s.branch, first.branch) })
	if i < 0 || b.starts[i] == s {
		return
	}
	first := b.starts[i].state
	cause := value.Cause{
		Why: "kubelet sets labels and taints only when the node first registers, which the kubelet of " +
			"bootstrap.sh has had time to do",
		Rule: ruleTooLate, Fix: "pass them to the first call, in " + extraArgs.flag,
	}
	b.node.Losses.Replace(value.Path{"labels"}, s.state.Labels, first.Labels, text.Origin{}, cause)
	if s.state.Taints.Len() > 0 {
		b.node.Losses.Replace(value.Path{"taints"}, s.state.Taints, first.Taints, text.Origin{}, cause)
	}
	s.state.Labels, s.state.Taints = first.Labels, first.Taints
}
