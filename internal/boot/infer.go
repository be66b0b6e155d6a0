package boot

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/distro"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/userdata"
	"github.com/nodeboot/nodeboot/target"
)

// Assumed is the rule that says what was inferred.
var Assumed = finding.Define("assumed-target", diag.Note,
	"The OS, launch mode or version was not given, so the best case is assumed",
	"Whether user data is right depends on where it runs, and bare user data does not say. nodeboot takes the OS "+
		"that the text resembles, and the launch mode and version under which it has the fewest faults. A fault that "+
		"only your real target has stays hidden, so give `--os`, `--launch` and `--kubernetes`.")

// Hints are what the file around the user data says without being sure.
type Hints struct {
	// ClusterVersion is that of the node's cluster. LikelyVersion is that of a cluster which is probably the node's.
	ClusterVersion, LikelyVersion target.Version
	// InTemplate is set for the user data of a launch template. Karpenter makes its own, so it is not the launcher.
	InTemplate bool
	// UnderKarpenter is set for that of an EC2NodeClass, to which no other launcher adds.
	UnderKarpenter bool
	// Beside is handed to the distro with the user data.
	Beside userdata.Beside
	// Finish is given each Node before the rules are, to add what only that file says.
	Finish []func(*node.Node)
}

// maxSkew is how many minor versions a kubelet may be behind its cluster.
const maxSkew = 3

// infer boots under the best case of what the target leaves open.
func infer(stated target.Target, userData *userdata.Input, hints Hints) *node.Node {
	t, sure := stated, true
	if t.OS == "" {
		t.OS, sure = likeliest(userData)
	}
	best, version := inferOn(t, userData, hints)
	// Text that is for no OS in particular may as well be for AL2, as long as that has images.
	newest := cmp.Or(t.Kubernetes, hints.ClusterVersion, hints.LikelyVersion)
	if !sure && t.OS == target.AL2023 && hints.InTemplate && improvable(best) && newest <= distro.For(target.AL2).Latest {
		t.OS = target.AL2
		older, olderVersion := inferOn(t, userData, hints)
		if either(best, older) == older {
			best, version = older, olderVersion
		}
	}
	if !sure && hints.InTemplate && stated.Bootstrap == "" && startsKubeletAlone(best) {
		for _, f := range best.Findings.All {
			Suppose(f, "the image is EKS's own for "+string(best.Target.OS))
		}
		best.Doubt("the user data starts kubelet itself, on an image that nothing names")
	}
	best.Stated = stated
	noteAssumptions(stated, best, version)
	return best
}

// startsKubeletAlone reports user data that starts kubelet with no bootstrap, as only an image of its own can take.
func startsKubeletAlone(n *node.Node) bool {
	return !slices.ContainsFunc(n.Steps, func(s node.Step) bool { return s.Does(node.Bootstraps) }) &&
		slices.ContainsFunc(n.Steps, func(s node.Step) bool {
			return s.Source.Origin().IsUser() && slices.Contains(s.Subjects(node.Starts), "kubelet.service")
		})
}

// either gives the better of the boots on two operating systems, with only the alarms that both have.
func either(a, b *node.Node) *node.Node {
	best, other := a, b
	if faults(b) < faults(a) {
		best, other = b, a
	}
	for _, f := range best.Findings.All {
		// A missing bootstrap is a fault on both, though each has its own rule for it.
		onlyHere := f.At.IsUser() && len(best.Steps) > 0 && !other.Fails()
		if other.Findings.Like(f) == nil && (!f.Fatal() || onlyHere) {
			Suppose(f, "the image is "+string(best.Target.OS))
		}
	}
	return best
}

// inferOn infers the launch mode and the version for one OS. It says what the version is taken from, if from anything.
func inferOn(t target.Target, userData *userdata.Input, hints Hints) (best *node.Node, from string) {
	system := distro.For(t.OS)
	newest, oldest, weigh := system.Latest, target.Oldest, faults
	switch {
	case t.Kubernetes != 0:
		newest, oldest = t.Kubernetes, t.Kubernetes
	// The image may be older than its cluster, so an error that an older version avoids is not certain.
	case hints.ClusterVersion != 0:
		newest, oldest, weigh, from = hints.ClusterVersion, max(hints.ClusterVersion-maxSkew, oldest), failures,
			"the cluster's version"
	case hints.LikelyVersion != 0 && hints.LikelyVersion <= system.Latest:
		newest, oldest, weigh, from = hints.LikelyVersion, max(hints.LikelyVersion-maxSkew, oldest), failures,
			"the repository's version"
		if t.Launch.Merges() {
			oldest = newest
		}
	}
	// A pinned release has images for a few versions only.
	if first, last, known := system.Images.KubernetesIn(t.AMIRelease); known && t.AMIRelease != "" && t.Kubernetes == 0 {
		if newest < first || newest > last {
			from = ""
		}
		newest, oldest = min(max(newest, first), last), min(max(oldest, first), last)
	}
	best = boot(t.Or(target.Target{Launch: system.Launches[0], Kubernetes: newest}), userData, hints.Finish...)
	if t.Launch == "" {
		best = inferLaunch(best, userData, hints)
	}
	if t.Launch == "" && hints.InTemplate && best.Target.Launch == target.Karpenter {
		best = boot(target.Target{Launch: target.Managed}.Or(best.Target), userData, hints.Finish...)
	}
	t = best.Target
	best = searchVersions(best, oldest, weigh, func(version target.Version) *node.Node {
		return boot(target.Target{Kubernetes: version}.Or(t), userData, hints.Finish...)
	})
	if from != "" && best.Target.Kubernetes != newest {
		from = fmt.Sprintf("since %s, %s, finds errors in it", from, newest)
	}
	return best, from
}

// inferLaunch tries the launchers that add a bootstrap, given the boot in which nothing is added.
func inferLaunch(alone *node.Node, userData *userdata.Input, hints Hints) *node.Node {
	system := distro.For(alone.Target.OS)
	// User data that sets out to join by itself must not pass only because a launcher overrides its faulty part.
	plain := strings.ToLower(userData.Start())
	joinsItself := strings.Contains(plain, system.EndpointWord) ||
		slices.ContainsFunc(alone.Steps, func(s node.Step) bool { return s.Does(node.Bootstraps) && s.Source.Origin().IsUser() })
	best, usual := alone, target.Managed
	if hints.UnderKarpenter {
		usual = target.Karpenter
	}
	for _, launch := range system.Launches {
		if !launch.Merges() || !improvable(best) || (joinsItself || hints.UnderKarpenter) && launch != usual {
			continue
		}
		n := boot(target.Target{Launch: launch}.Or(alone.Target), userData, hints.Finish...)
		if n.Findings.Has(userdata.NeedsMIME) {
			continue // Its one finding hides the others, and is no sign of fewer faults.
		}
		// On a tie, a launcher's fault says more than a missing bootstrap, and a launcher that can split the MIME is
		// likelier than one that cannot.
		likelier := best == alone || best.Findings.Has(userdata.MalformedMIME) && !n.Findings.Has(userdata.MalformedMIME)
		if faults(n) == 0 || !joinsItself && (faults(n) < faults(best) || faults(n) == faults(best) && likelier) {
			best = n
		}
	}
	return best
}

func noteAssumptions(stated target.Target, n *node.Node, versionFrom string) {
	var assumed finding.Options
	if stated.OS == "" {
		assumed = append(assumed, diag.Option{Name: "os", Value: string(n.Target.OS)})
	}
	if stated.Launch == "" {
		assumed = append(assumed, diag.Option{Name: "launch", Value: string(n.Target.Launch)})
	}
	version, newer := diag.Option{Name: "kubernetes", Value: n.Target.Kubernetes.String()}, ""
	if versionFrom != "" {
		n.Findings.Add(Assumed, text.Origin{}, "the image is read as %s, %s", version, versionFrom).
			Fixf("state the image's real version with %s", diag.Option{Name: version.Name})
	} else if stated.Kubernetes == 0 {
		assumed = append(assumed, version)
		next, _ := distro.For(n.Target.OS).Images.Span(n.Target.Kubernetes + 1)
		if n.Target.Kubernetes < distro.For(n.Target.OS).Latest && (stated.AMIRelease == "" || stated.AMIRelease >= next) {
			newer = "; later versions find faults in it"
		}
	}
	if assumed != nil {
		n.Findings.Add(Assumed, text.Origin{}, "read as %s, which is the best case%s", assumed, newer).Fixf("state the real target")
	}
}
