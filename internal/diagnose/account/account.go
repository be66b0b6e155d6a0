// Package account judges what AWS says of a node's surroundings: its launch, its network, its role and its cluster.
// It calls nothing; package awsapi gathers the facts.
package account

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/diagnose"
	"github.com/nodeboot/nodeboot/internal/secret"
	"github.com/nodeboot/nodeboot/target"
)

// check is a question with its outcome.
type check struct {
	name string
	outcome
	// causes are those that a pass rules out.
	causes []diagnose.Cause
	// explains is set where the check is about one destination: it is what a log says when that cannot be reached.
	explains diagnose.Cause
}

// checks asks every question, in the order of a boot.
func (f *Facts) checks() []check {
	var checks []check
	var explains diagnose.Cause
	add := func(name string, o outcome, causes ...diagnose.Cause) {
		if explains != "" {
			causes = append(causes, explains)
		}
		checks = append(checks, check{name, o, causes, explains})
	}
	add("launch", f.launch(), diagnose.Capacity, diagnose.KMSKey)
	add("cluster", f.clusterState())
	add("AMI", f.image(), diagnose.WrongAMI)
	add("metadata service", f.metadata(), diagnose.IMDSUnavailable)
	add("cluster's name, endpoint and CA", f.details(), diagnose.ClusterDetailsWrong)
	add("IP family and service range", f.serviceRange())
	add("instance profile", f.credentials(), diagnose.NoInstanceCredentials)
	add("DNS", f.dns(), diagnose.DNSFailure)
	add("proxy", f.proxy(), diagnose.Proxy)

	aws, server := f.network(f.places())
	explains = diagnose.AWSAPIUnreachable
	add("route to AWS's APIs", aws.route, diagnose.NoRoute)
	add("VPC endpoints", aws.gate, diagnose.VPCEndpoint)
	add("security groups to AWS's APIs", aws.groups, diagnose.SecurityGroup)
	add("network ACLs to AWS's APIs", aws.acls, diagnose.NetworkACL)
	explains = diagnose.APIServerUnreachable
	add("route to the API server", server.route, diagnose.NoRoute)
	add("endpoint access", server.gate, diagnose.PublicCIDR)
	add("security groups to the API server", server.groups, diagnose.SecurityGroup)
	add("network ACLs to the API server", server.acls, diagnose.NetworkACL)
	explains = ""

	add("role's permissions", f.permissions(), diagnose.NodeRoleDenied)
	add("role's mapping", f.mapping(), diagnose.RoleNotMapped)
	if f.Entry != nil {
		add("access entry's type", f.entry(), diagnose.AccessEntryWrongType)
	}
	add("image pulls", f.pulls(), diagnose.ECRPullDenied)
	// Windows nodes run no aws-node.
	if f.os() != target.Windows {
		add("CNI", f.cni(), diagnose.CNIMissing)
		if f.CNI != nil {
			add("CNI's permissions", f.cniPermissions(), diagnose.CNIPermissions)
		}
	}
	return checks
}

// Diagnose weighs the facts, the console and the user data together with what the case has already.
func Diagnose(f *Facts, c *diagnose.Case) *diagnose.Result {
	c.Live = true
	if i := f.Instance; i != nil {
		c.Instance = i.ID
		if err := c.Read("console", strings.NewReader(f.Console)); err != nil {
			c.Note(err.Error())
		}
		if i.ranCNI() {
			c.Reached(diagnose.Registered, diagnose.Evidence{
				File: string(DescribeInstances), Text: "the VPC CNI has run on the node, and attached the interface aws-K8S-" + i.ID,
			})
		}
	}
	logged, checks := c.Result(), f.checks()
	launch, metadata := f.launch(), f.metadata()
	switch {
	case f.UserData == nil:
	case logged.Cause == "" && (launch.level == fails && f.live() == nil || metadata.level == fails):
		// The user data has never run, so no fault of it is the cause.
	case logged.Cause == "" && f.mayJoinByItself():
		o := fail(diagnose.BootstrapNotRun, "the user data does not join the node").atMost(likely, "the AMI may do that by itself")
		checks = append(checks, check{name: "bootstrap", outcome: o, causes: []diagnose.Cause{o.cause}})
	default:
		c.Launched(f.UserData)
	}
	f.narrow(checks, logged)
	promote(checks, logged)
	for _, check := range checks {
		c.Add(check.public())
	}
	for _, note := range f.notes(checks) {
		c.Note(note)
	}
	r := c.Result()
	if r.Verdict == diagnose.Undecided {
		f.sharpen(r, checks, launch)
	}
	var known secret.Set
	if f.UserData != nil {
		known = f.UserData.Findings.Secrets
	}
	secret.Hide(r, known)
	return r
}

// sharpen adds to an undecided result what the checks suspect, or why there is no node to look at.
func (f *Facts) sharpen(r *diagnose.Result, checks []check, launch outcome) {
	var suspects []diagnose.Cause
	for _, c := range checks {
		isSuspect := c.cause != "" && (c.level == likely || c.level == unsupported)
		if isSuspect && !slices.Contains(suspects, c.cause) && !slices.Contains(r.Candidates, c.cause) {
			suspects = append(suspects, c.cause)
		}
	}
	r.Candidates = slices.Insert(r.Candidates, 0, suspects...)
	switch {
	case f.Instance == nil || launch.level == fails && f.live() == nil:
		r.Message, r.Evidence = launch.detail, append([]diagnose.Evidence{}, launch.evidence...)
	case len(suspects) == 0:
		r.Message = "no check of AWS shows a cause; " + r.Message
	}
	if len(r.Next) == 0 && f.live() != nil {
		r.Next = append(r.Next, diagnose.FetchLog(f.os()))
	}
}

// narrow holds the checks of the network against what the console shows of it.
func (f *Facts) narrow(checks []check, logged *diagnose.Result) {
	timedOut := logged.Cause == diagnose.AWSAPIUnreachable || logged.Cause == diagnose.APIServerUnreachable
	hasUnseenWay := f.hasUnseenWay(logged)
	for i := range checks {
		c := &checks[i]
		if c.explains != "" && timedOut && c.explains != logged.Cause {
			c.cause, c.causes = "", nil // It is about another connection.
		}
		if c.explains != "" && hasUnseenWay {
			c.outcome = c.atMost(unknown, "the node has reached EC2, so it has or had a way that cannot be seen")
		}
	}
}

// promote makes a fault sure that is the only one to explain the console, or that is all there is.
func promote(checks []check, logged *diagnose.Result) {
	explains := func(c check) bool {
		return c.level > unknown && c.cause != "" && (c.cause == logged.Cause || slices.Contains(logged.Candidates, c.cause))
	}
	isOpen := func(c check) bool { return c.level != passes && c.level != unsupported && len(c.causes) > 0 }
	nothingElse := logged.Cause == "" && !slices.ContainsFunc(checks, isOpen)
	for i, c := range checks {
		isRival := func(other check) bool { return explains(other) && (other.level == fails || other.cause != c.cause) }
		isOnly := logged.Cause != "" && explains(c) && !slices.ContainsFunc(checks, isRival)
		if isOnly || c.level == unsupported && nothingElse {
			checks[i].level = fails
			checks[i].detail, _, _ = strings.Cut(c.detail, but)
		}
	}
}

// hasUnseenWay reports a node that has looked its name up in EC2, where the facts say that it cannot.
func (f *Facts) hasUnseenWay(logged *diagnose.Result) bool {
	got := []diagnose.Milestone{diagnose.Bootstrapped, diagnose.KubeletStarted, diagnose.Registered, diagnose.Ready}
	i := f.live()
	if i == nil || !slices.Contains(got, logged.Reached) || f.naming() != byPrivateName || f.os() == target.Windows {
		return false
	}
	p := f.placeOf(i)
	return f.endpoint(p, "ec2") == nil && f.leave(p.subnet, p.withoutAddress, false).level == fails
}

func (c check) public() diagnose.Check {
	out := diagnose.Check{Name: c.name, Status: diagnose.Unknown, Causes: append([]diagnose.Cause{}, c.causes...), Detail: c.detail}
	switch c.level {
	case passes:
		out.Status = diagnose.Pass
	case fails, unsupported:
		out.Status, out.Causes, out.Fix, out.Evidence = diagnose.Fail, []diagnose.Cause{}, c.fix, c.evidence
		if c.cause != "" && c.level == fails {
			out.Causes = append(out.Causes, c.cause)
		}
	default:
		out.Next, out.Evidence = c.next, c.evidence
	}
	return out
}

func (f *Facts) notes(checks []check) (notes []string) {
	if g := f.Group; g != nil {
		if len(g.Instances) > 1 && f.Instance != nil {
			notes = append(notes, fmt.Sprintf("of the group's %d instances, this is %s; --instance takes another",
				len(g.Instances), f.Instance.ID))
		}
		for _, issue := range g.Issues {
			if issue.Code == "NodeCreationFailure" {
				notes = append(notes, fmt.Sprintf("EKS reports %q for %s", issue.Message, list(issue.Resources)))
			}
		}
	}
	if f.Instance != nil && f.Console == "" && f.Unread[GetConsoleOutput] == "" {
		notes = append(notes, "the console is empty; without Nitro, EC2 saves it only some minutes after a start")
	}
	// What was not read is said even where no check depends on it.
	for _, why := range slices.Compact(slices.Sorted(maps.Values(f.Unread))) {
		if !slices.ContainsFunc(checks, func(c check) bool { return strings.Contains(c.detail, why) }) {
			notes = append(notes, why)
		}
	}
	return notes
}
