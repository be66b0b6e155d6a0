package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/nodeboot/nodeboot"
	"github.com/nodeboot/nodeboot/internal/awsapi"
)

// publisher is one run of publish.
type publisher struct {
	*app
	reading             *reading
	resolving           *resolving
	template, nodegroup string
	gzip, yes, dryRun   bool
	// underWay says what an interruption leaves behind.
	underWay string
}

func (a *app) publishCommand() *cobra.Command {
	p := &publisher{app: a, underWay: nothingChanged()}
	cmd := &cobra.Command{
		Use:   "publish SPEC --launch-template NAME",
		Short: "Add a launch template version, and roll a node group to it",
		Long: `Publish adds a version to a launch template that changes only the user data,
and none if that is already the same. It shows how the nodes would differ, and
asks first. It never alters or deletes a version, and never moves the default.

With --nodegroup it starts from the version that the group uses, and then rolls
the group, which keeps its AMI release and Kubernetes version. After an
interruption, run the same command again.`,
		Example: `  nodeboot publish node.yaml --launch-template workers --dry-run
  nodeboot publish node.yaml --launch-template workers \
    --cluster demo --nodegroup workers --yes`,
		Args: operands(1, 1, "one spec"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := p.validate(args[0]); err != nil {
				return usageError(cmd, err)
			}
			return p.run(args[0])
		},
	}
	cmd.Flags().StringVar(&p.template, "launch-template", "", "the template's ID or `NAME`")
	cmd.Flags().StringVar(&p.nodegroup, "nodegroup", "", "also roll this managed node `GROUP`")
	cmd.Flags().BoolVarP(&p.yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&p.dryRun, "dry-run", false, "show the difference, and change nothing")
	cmd.Flags().BoolVar(&p.gzip, "gzip", false, "compress it, where the target takes that")
	p.resolving = resolvingFlags(cmd)
	cmd.Flags().StringVar(&p.resolving.cluster, "cluster", "", "the cluster's `NAME`, if the spec has none")
	p.reading = readingFlags(cmd)
	return cmd
}

func (p *publisher) validate(name string) error {
	switch {
	case p.template == "":
		return errors.New("publish needs --launch-template")
	case p.resolving.cluster != "" && p.nodegroup == "" && !p.resolving.now && p.resolving.file == "":
		return errors.New("--cluster goes with --nodegroup or --resolve")
	case !p.yes && !p.dryRun && (name == "-" || p.resolving.file == "-" || !term.IsTerminal(int(os.Stdin.Fd()))):
		return errors.New("there is no terminal to ask on: give --yes, or --dry-run")
	}
	return nil
}

func (p *publisher) run(name string) error {
	in, err := p.read(name, p.reading)
	if err != nil {
		return err
	}
	rendered, err := p.resolved(in, nodeboot.RenderOptions{Gzip: p.gzip}, p.resolving)
	if err != nil {
		return err
	}
	p.stderr.findings(rendered.Findings)
	request := awsapi.Request{
		Template: p.template, Cluster: cmp.Or(p.resolving.cluster, rendered.Cluster), Nodegroup: p.nodegroup,
		UserData: rendered.UserData, Target: rendered.Target,
	}
	switch {
	case request.Nodegroup != "" && request.Cluster == "":
		return errors.New("--nodegroup needs --cluster, since the spec names no cluster")
	case rendered.Cluster != "" && rendered.Cluster != request.Cluster:
		return awsapi.Refuse("the spec is for cluster %s, not %s", rendered.Cluster, request.Cluster)
	}
	return p.withAWS(p.resolving.aws, func() string { return p.underWay }, func(ctx context.Context, client *awsapi.Client) error {
		plan, err := client.Plan(ctx, request)
		if err != nil {
			return err
		}
		if err := p.show(plan, in.Name); err != nil || plan.Idle() {
			return err
		}
		if p.dryRun {
			p.tell(p.stdout, "This is a dry run, so nothing was changed.")
			return nil
		}
		if !p.yes && plan.Update == "" {
			if err := p.confirm(ctx, client, plan); err != nil {
				return err
			}
		}
		return p.apply(ctx, client, plan)
	})
}

// show prints how the nodes would differ, and the steps that are left.
func (p *publisher) show(plan *awsapi.Plan, spec string) error {
	if plan.Idle() {
		user := "the latest"
		if plan.Group != nil {
			user = "which node group " + plan.Group.Name + " uses"
		}
		p.tell(p.stdout, "Nothing to do: %s, %s, already has this user data.", plan.Base, user)
		return nil
	}
	if plan.Wanted != plan.Base {
		difference, err := plan.Difference()
		if err != nil {
			return err
		}
		p.stdout.difference(difference, plan.Base.String(), spec)
		p.tell(p.stdout, "")
	}
	p.warn(plan.Warnings...)
	if plan.Wanted == nil {
		p.tell(p.stdout, "To do: add a copy of %s with this user data.", plan.Base)
	} else {
		p.tell(p.stdout, "Already there: %s has this user data.", plan.Wanted)
	}
	if plan.Update != "" {
		p.tell(p.stdout, "Already under way: update %s rolls node group %s to it.", plan.Update, plan.Group.Name)
	} else if plan.Group != nil {
		p.tell(p.stdout, "To do: replace every node of group %s in cluster %s, keeping %s.",
			plan.Group.Name, plan.Cluster, plan.Group.Kept())
	}
	return nil
}

// confirm asks, and then makes sure that the answer was about things as they still are.
func (p *publisher) confirm(ctx context.Context, client *awsapi.Client, plan *awsapi.Plan) error {
	p.stderr.printf("Go on? [y/N] ")
	if err := cmp.Or(p.stdout.flush(), p.stderr.flush()); err != nil {
		return err
	}
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n') // The end of the input is a no.
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-ctx.Done():
		p.stderr.printf("\n")
		return ctx.Err()
	case answer := <-answers:
		if answer != "y" && answer != "yes" {
			return awsapi.Refuse("declined; %s", nothingChanged())
		}
	}
	now, err := client.Plan(ctx, plan.Request)
	if err == nil && !plan.Same(now) {
		return awsapi.Refuse("the template or the group changed while you were asked, so nothing was done; run this again")
	}
	return err
}

func (p *publisher) apply(ctx context.Context, client *awsapi.Client, plan *awsapi.Plan) error {
	if plan.Wanted == nil {
		p.underWay = "the new version may have been added"
		warnings, err := client.AddVersion(ctx, plan)
		if plan.Wanted != nil {
			p.tell(p.stdout, "Added %s (%s). The default version is as it was.", plan.Wanted, plan.Base.TemplateID)
		}
		p.warn(warnings...)
		if err != nil {
			return p.stopped(err, errors.Is(err, awsapi.ErrOutage))
		}
	}
	if plan.Group == nil {
		return nil
	}
	if plan.Update == "" {
		p.underWay = fmt.Sprintf("%s is there, and the update of node group %s may have started", plan.Wanted, plan.Group.Name)
		if err := client.Roll(ctx, plan); err != nil {
			return p.stopped(err, errors.Is(err, awsapi.ErrOutage))
		}
	}
	p.underWay = fmt.Sprintf("EKS goes on with update %s, which rolls node group %s to %s",
		plan.Update, plan.Group.Name, plan.Wanted)
	if err := client.Follow(ctx, plan, p.progress()); err != nil {
		return p.stopped(err, !awsapi.IsRefusal(err))
	}
	p.tell(p.stdout, "Node group %s now runs %s.", plan.Group.Name, plan.Wanted)
	return nil
}

// stopped adds what is under way to an error, if that leaves the outcome open.
func (p *publisher) stopped(err error, open bool) error {
	p.underWay += ".\nRun the same command again to go on from there."
	if open {
		return fmt.Errorf("%w\nAs things stand, %s", err, p.underWay)
	}
	return err
}
