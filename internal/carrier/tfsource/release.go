package tfsource

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/hashicorp/go-version"

	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/internal/tflang"
)

// release is a version of a module: major, minor and patch.
type release [3]int

// newest lists the last release that is known of each major version that is modelled, the newest first.
func newest(m moduleKind) []release {
	if m == cloudposseGroup {
		return []release{{3, 4, 0}, {2, 12, 0}}
	}
	return []release{{21, 19, 0}, {20, 37, 2}, {19, 21, 0}, {18, 31, 2}, {17, 24, 0}}
}

func (r release) major() int     { return r[0] }
func (r release) String() string { return fmt.Sprintf("%d.%d.%d", r[0], r[1], r[2]) }

// from reports whether r is the given release or a later one.
func (r release) from(major, minor, patch int) bool {
	return slices.Compare(r[:], []int{major, minor, patch}) >= 0
}

func (r release) isModelled(m moduleKind) bool {
	return slices.ContainsFunc(newest(m), func(known release) bool { return known.major() == r.major() })
}

var (
	versionNumber = lazyregexp.New(`(\d+)(?:\.(\d+))?(?:\.(\d+))?`)
	// pinned finds the version in a source, or in the comment beside one that names a commit.
	pinned        = lazyregexp.New(`[?&](?:ref|version)=(?:tags/)?v?(\d+(?:\.\d+){0,2})(?:&|$)`)
	pinnedComment = lazyregexp.New(`ref=[0-9a-f]{7,}"[ \t]*(?:#|//)[^\n]*?v?(\d+\.\d+\.\d+)`)
	commit        = lazyregexp.New(`[?&]ref=`)
)

func parseRelease(s string) (r release) {
	for i, digits := range versionNumber().FindStringSubmatch(s + " 0")[1:] {
		r[i], _ = strconv.Atoi(digits) // One that is left out is 0.
	}
	return r
}

// versions gives the release that init takes. Where a commit is named in place of one, it gives all that the arguments fit.
func (s *siteReader) versions(in *tflang.Instance, m moduleKind) []release {
	constraint := cmp.Or(in.Installed, in.Version)
	for _, match := range [][]string{pinnedComment().FindStringSubmatch(in.Text), pinned().FindStringSubmatch(in.Source)} {
		if match != nil && constraint == "" {
			constraint = "~> " + match[1] + ".0"
			if len(match[1]) > len("00.00") || versionNumber().FindStringSubmatch(match[1])[3] != "" {
				constraint = match[1]
			}
		}
	}
	allowed, err := version.NewConstraint(constraint)
	candidates := newestAllowed(m, constraint, allowed)
	if len(candidates) == 0 {
		return []release{parseRelease(constraint)}
	}
	if fitting := slices.DeleteFunc(slices.Clone(candidates), func(r release) bool { return !fits(in, m, r) }); len(fitting) > 0 {
		candidates = fitting
	}
	if err != nil && (constraint != "" || commit().MatchString(in.Source)) {
		return candidates
	}
	return candidates[:1]
}

// newestAllowed gives the newest release that is allowed of each major version, the newest first. Which patch releases
// exist does not matter, only which changes they have.
func newestAllowed(m moduleKind, constraint string, allowed version.Constraints) []release {
	const lastPatch = 9
	candidates := newest(m)
	for _, last := range newest(m) {
		for minor := range last[1] {
			candidates = append(candidates, release{last[0], minor, lastPatch})
		}
	}
	for _, named := range versionNumber().FindAllString(constraint, -1) {
		candidates = append(candidates, parseRelease(named))
	}
	slices.SortFunc(candidates, func(a, b release) int { return slices.Compare(b[:], a[:]) })
	var found []release
	for _, r := range candidates {
		if len(found) > 0 && found[len(found)-1].major() == r.major() || !r.isModelled(m) {
			continue
		}
		if v, err := version.NewVersion(r.String()); err == nil && allowed.Check(v) {
			found = append(found, r)
		}
	}
	return found
}

// fits reports whether a release has the arguments that are given, as far as those tell releases apart.
func fits(in *tflang.Instance, m moduleKind, r release) bool {
	given := func(names ...string) bool {
		return slices.ContainsFunc(in.Config().Keys(), func(key string) bool { return slices.Contains(names, key) })
	}
	switch {
	case m == cloudposseGroup:
		return true
	case given("worker_groups", "worker_groups_launch_template", "node_groups", "subnets"):
		return r.major() == 17
	case given("kubernetes_version") || m == eksCluster && given("name"):
		return r.major() == 21
	case given("manage_aws_auth_configmap", "aws_auth_roles", "aws_auth_users"):
		return r.major() == 18 || r.major() == 19
	case given("access_entries", "enable_cluster_creator_admin_permissions", "authentication_mode", "cluster_service_cidr"):
		return r.major() == 20 || r.major() == 21 && !given("cluster_version") && m != eksCluster
	case given("cluster_version") || m == eksCluster && given("cluster_name"):
		return r.major() > 17 && r.major() < 21
	default:
		return r.major() > 17
	}
}
