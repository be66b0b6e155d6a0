package al2

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/linux"
	"github.com/nodeboot/nodeboot/internal/program/kubelet"
	"github.com/nodeboot/nodeboot/internal/program/shell"
	"github.com/nodeboot/nodeboot/internal/program/systemd"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
)

// start is one start of a configured kubelet.
type start struct {
	at     text.Origin
	branch shell.Branch
	time   int
	run    *run // the last call of bootstrap.sh before it, or nil
	unit   *systemd.Unit
	file   string
	state  kubelet.State
	found  finding.List
	losses value.Log
}

func (b *boot) onSystemctl(verb, unit string, c *shell.Call) {
	b.branch = c.Branch
	if !c.At.IsUser() || !c.Certain() || c.MayFail() {
		return
	}
	b.commanded[unit] = true
	startsKubelet := unit == kubeletUnitOf(b.target)+".service" && (verb == "start" || verb == "restart")
	if startsKubelet && len(b.runs) == 0 && !c.Tested() {
		b.early, b.withoutEarly = b.early.Or(c.At), append(b.withoutEarly, withoutKubelet(c))
	}
}

// lastRun is the latest call of bootstrap.sh that got to its end, and can have run in a branch.
func (b *boot) lastRun(branch shell.Branch) *run {
	for _, r := range slices.Backward(b.runs) {
		if r.ended && !r.call.Branch.Excludes(branch) {
			return r
		}
	}
	return nil
}

func (b *boot) startKubelet(s *systemd.Start) shell.Status {
	if !b.spend() {
		return shell.Assumed
	}
	started := &start{at: s.At, branch: b.branch, time: b.m.FS.Now(), run: b.lastRun(b.branch), unit: s.Unit}
	if started.run == nil {
		if !b.m.FS.Stat(kubeconfigPath).At.IsUser() {
			return shell.Assumed // It has no cluster to join yet, and exits. Whatever starts it next gets a fresh process.
		}
		b.node.Doubt("the user data sets kubelet up by itself, without bootstrap.sh")
	}
	b.starts = append(b.starts, started)
	b.evaluate(started)
	return shell.Assumed
}

// evaluate works out what kubelet runs with, from the files as they are now.
func (b *boot) evaluate(s *start) {
	args, direct := b.commandLine(s.unit)
	callKnown := s.run != nil && !s.run.open && !b.unfollowed && !b.ubuntu()
	in := kubelet.Input{Version: b.target.Kubernetes, Args: args, Partial: s.unit.Partial || !direct || !callKnown}
	file, dir := kubelet.ConfigPaths(args)
	s.file = file.String()
	if s.file != "" {
		in.Config = b.readConfig(s.file, file.Origin(), &s.found)
	}
	if dir.Len() > 0 {
		for _, dropIn := range append(b.m.FS.Files(dir.String()), b.m.FS.Unlisted(dir.String(), ".conf")...) {
			if path.Ext(dropIn.Path) == ".conf" {
				in.DropIns = append(in.DropIns, kubelet.ParseFile(dropIn.Path, dropIn.Content, &s.found))
			}
		}
	}
	b.applySnapOptions(s, in)
	s.state = kubelet.Start(in, &s.found, &s.losses)
}

// commandLine gives kubelet's arguments, and whether its unit starts it without a wrapper.
func (b *boot) commandLine(unit *systemd.Unit) (args []text.Text, direct bool) {
	switch {
	case b.ubuntu():
		return systemd.SplitWords(b.m.FS.Stat(snapArgsPath).Content), true
	case unit.Runs("kubelet"):
		return unit.Argv[1:], true
	}
	b.node.Doubt("kubelet's unit starts another program in its place")
	return []text.Text{text.At(byAMI, "--config="+configPath)}, false
}

func (b *boot) readConfig(name string, at text.Origin, found *finding.List) *value.Value {
	file := b.m.FS.Stat(name)
	if file.Exists == shell.No {
		found.Add(ruleFails, at.Or(file.At), "kubelet's configuration file %s does not exist", name).So("kubelet exits").
			About(finding.File, name).Stops(finding.Services, "kubelet").Fixf("write the file before kubelet starts")
		return value.NewUnknown(at, name)
	}
	var faults finding.List
	config := kubelet.ParseFile(name, file.Content, &faults)
	for _, f := range faults.All {
		f.At = f.At.Or(file.At)
	}
	found.Take(&faults)
	return config
}

// settleKubelet gives the Node what kubelet runs with in the end, and reports what did not get there.
func (b *boot) settleKubelet() {
	b.checkEarlyStart()
	var ends []*start
	for i, s := range b.starts {
		// A later start that always follows this one takes its place.
		if !slices.ContainsFunc(b.starts[i+1:], func(later *start) bool { return within(s.branch, later.branch) }) {
			ends = append(ends, s)
		}
	}
	for i, s := range ends {
		b.settleStart(s)
		if i == 0 {
			b.node.Kubelet = s.state
		} else {
			b.node.Kubelet = agreed(b.node.Kubelet, s.state, s.at)
		}
		b.record(s.run, i == 0)
	}
	if len(ends) == 0 && len(b.runs) > 0 {
		b.record(b.runs[len(b.runs)-1], true)
	}
}

// within reports whether what is in outer always runs if what is in inner does.
func within(inner, outer shell.Branch) bool {
	return len(outer) <= len(inner) && slices.Equal(inner[:len(outer)], outer)
}

func (b *boot) settleStart(s *start) {
	// systemd starts a kubelet that has exited again, and a reboot starts any: both with the files as they are then.
	rebooted := b.node.Reboots()
	if (s.found.Fatal() || rebooted) && s.branch.Certain() {
		fresh := &start{at: s.at, time: b.m.FS.Now(), run: s.run, unit: s.unit}
		if rebooted {
			fresh.unit = b.m.Systemd.Unit(kubeletUnitOf(b.target))
		}
		b.evaluate(fresh)
		*s = *fresh
	}
	if s.run != nil && b.checkExtraArgs(s) {
		// What kubelet makes of a damaged command line follows from that one cause.
		s.found = finding.List{}
	}
	b.found.All = append(b.found.All, s.found.All...)
	b.ruleOnLauncherLosses(s)
	b.node.Losses.Append(s.losses)
	// AL2's aws-iam-authenticator understands a range, though the AWS CLI does not.
	if !strings.Contains(strings.Join(linux.NoProxy(s.unit.Env), ","), "169.254.0.0/") {
		b.m.CheckKubeletProxy(s.unit.Env)
	}
	b.checkLauncherTaints(s)
	b.checkSecondConfig(s)
	b.checkBaseFlags(s)
	b.checkRegistration(s)
	if b.checkSecondCall(s) {
		b.ranTwice = true
	} else {
		b.checkLateEdit(s)
	}
	b.account(configPath, cmp.Or(s.file, configPath))
}

// record notes what a call of bootstrap.sh was given. Of several that may run, it keeps what they agree on.
func (b *boot) record(r *run, first bool) {
	if r == nil {
		return
	}
	given := value.NewMap(r.call.At)
	for _, o := range options {
		if v := r.after[o]; v.Len() > 0 && v.Origin().IsUser() {
			name := strings.TrimLeft(o.flag, "-")
			if o == pauseImage {
				name = "pause-container-image"
			}
			given.Put(name, value.NewString(v))
		}
	}
	var disks *value.Value
	if mode := r.after[localDisks]; mode.Len() > 0 && mode.String() != "none" {
		disks = value.NewString(mode)
	}
	details := r.cluster
	if !first {
		given, disks = common(b.node.Settings.Get("options"), given, r.call.At), common(b.node.LocalDisks, disks, r.call.At)
		details = common(b.node.Cluster, details, r.call.At)
	}
	b.node.Settings.Put("options", given)
	b.node.LocalDisks = disks
	if details.Kind() == value.Map {
		b.node.Cluster = details
	}
}

const byBranch = "a choice that the script makes at boot"

// agreed keeps what two alternative starts have in common. The rest is unknown.
func agreed(a, b kubelet.State, at text.Origin) kubelet.State {
	both := func(x, y []text.Text) []text.Text {
		return slices.DeleteFunc(slices.Clone(x), func(t text.Text) bool {
			return !slices.ContainsFunc(y, func(other text.Text) bool { return other.String() == t.String() })
		})
	}
	state := kubelet.State{
		Config: common(a.Config, b.Config, at), Labels: common(a.Labels, b.Labels, at), Flags: both(a.Flags, b.Flags),
		Taints: value.NewList(a.Taints.Origin), Partial: a.Partial || b.Partial,
	}
	for _, taint := range a.Taints.Items() {
		if slices.ContainsFunc(b.Taints.Items(), func(other *value.Value) bool { return value.Equal(taint, other) }) {
			state.Taints.Append(taint)
		}
	}
	if state.Taints.Len() < max(a.Taints.Len(), b.Taints.Len()) {
		state.Taints.Append(value.NewUnknown(at, byBranch))
	}
	if len(state.Flags) < max(len(a.Flags), len(b.Flags)) {
		state.Flags = append(state.Flags, text.Hole(at, byBranch))
	}
	return state
}

func common(a, b *value.Value, at text.Origin) *value.Value {
	if value.Equal(a, b) {
		return a
	}
	if a.Kind() != value.Map || b.Kind() != value.Map {
		return value.NewUnknown(a.Where().Or(b.Where()).Or(at), byBranch)
	}
	merged := value.NewMap(a.Origin)
	for _, key := range slices.Concat(a.Keys(), b.Keys()) {
		merged.Put(key, common(a.Get(key), b.Get(key), at))
	}
	return merged
}
