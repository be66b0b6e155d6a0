package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nodeboot/nodeboot"
	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/awsapi"
	"github.com/nodeboot/nodeboot/internal/load"
)

// audit checks the node groups of a live cluster, one at a time so as not to be throttled.
func (a *app) audit(flags checkFlags) error {
	policies, err := livePolicies(flags)
	if err != nil {
		return err
	}
	return a.withAWS(flags.aws, nothingChanged, func(ctx context.Context, client *awsapi.Client) (err error) {
		names := []string{flags.group}
		if flags.group == "" {
			names, err = client.Nodegroups(ctx, flags.cluster)
			if err != nil {
				return err
			}
		}
		report := &nodeboot.Report{Findings: []diag.Finding{}, NodeGroups: []nodeboot.NodeGroup{}}
		var troubles []error
		for _, name := range names {
			group, err := client.Nodegroup(ctx, flags.cluster, name)
			if err != nil {
				// Whatever the cause, the audit is incomplete, which is trouble and not a refusal.
				troubles = append(troubles, fmt.Errorf("node group %s is not checked: %s", name, err.Error()))
				if ctx.Err() != nil {
					break
				}
				continue
			}
			entry, findings := group.Audit(flags.target, policies)
			report.Findings, report.NodeGroups = append(report.Findings, findings...), append(report.NodeGroups, entry)
		}
		managed := len(report.NodeGroups)
		scope := plural(managed, "managed node group")
		if ctx.Err() == nil && (flags.group == "" || managed == 0) {
			a.auditSelfManaged(ctx, client, flags, policies, report)
		}
		if own := len(report.NodeGroups) - managed; own > 0 {
			scope += " and " + plural(own, "self-managed group")
			if flags.group != "" {
				troubles = nil // The name is that of a self-managed group.
			}
		}
		ignored := func(f diag.Finding) bool { return slices.Contains(flags.ignore, f.Rule) }
		report.Findings = slices.DeleteFunc(report.Findings, ignored)
		report.Groups, report.Unmet = len(report.NodeGroups), report.Lacks(flags.require...)
		return a.report(report, errors.Join(append(troubles, ctx.Err())...), flags, scope)
	})
}

// auditSelfManaged adds the cluster's Auto Scaling groups. What cannot be read is only a note, so that a policy that was
// written for the managed groups keeps working.
func (a *app) auditSelfManaged(ctx context.Context, client *awsapi.Client, flags checkFlags, policies load.Policies,
	report *nodeboot.Report,
) {
	note := func(format string, args ...any) {
		a.stderr.remark(cyan, "note", fmt.Sprintf(format, args...))
	}
	groups, err := client.ScalingGroups(ctx, flags.cluster)
	if err != nil {
		note("self-managed groups are not checked: %v", err)
	}
	groups = slices.DeleteFunc(groups, func(g *awsapi.ScalingGroup) bool { return flags.group != "" && !g.IsNamed(flags.group) })
	if len(groups) == 0 {
		return
	}
	version := client.ClusterVersion(ctx, flags.cluster)
	for _, group := range groups {
		entry, findings := client.CheckScalingGroup(ctx, group, flags.target, version, policies)
		report.Findings, report.NodeGroups = append(report.Findings, findings...), append(report.NodeGroups, entry)
		if entry.Coverage != nodeboot.FullCoverage {
			note("self-managed group %s is not fully checked: %s", entry.Name, entry.Reason)
		}
	}
}

// livePolicies reads the project file of the working directory. Of all that it holds, only its policies concern a cluster.
func livePolicies(flags checkFlags) (load.Policies, error) {
	files, err := newDisk(flags.roots, ".", flags.config)
	if err != nil {
		return load.Policies{}, err
	}
	return load.ReadPolicies(loadOptions(nodeboot.Input{FS: files, Repository: flags.repository(files)}))
}
