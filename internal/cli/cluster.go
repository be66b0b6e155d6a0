package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/nodeboot/nodeboot/internal/awsapi"
)

func (a *app) clusterCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cluster",
		Short: "Store a cluster's details for nodes to discover",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(a.saveCommand())
	return cmd
}

func (a *app) saveCommand() *cobra.Command {
	var settings awsapi.Settings
	var wait time.Duration
	cmd := &cobra.Command{
		Use:   "save CLUSTER --parameter NAME",
		Short: "Store a cluster's details in an SSM parameter",
		Long: `Save stores a cluster's endpoint, CA and service range in one SSM parameter,
which nodes read if their spec has cluster.discover with from: ssm. It writes
nothing if the parameter is up to date.`,
		Example: "  nodeboot cluster save demo --parameter /demo/cluster --wait",
		Args:    operands(1, 1, "one cluster's name"),
	}
	cmd.Flags().SortFlags = false
	parameter := cmd.Flags().String("parameter", "", "the SSM parameter's `NAME`")
	waitFlag(cmd, &wait)
	force := cmd.Flags().Bool("force", false, "replace a parameter that holds something else")
	awsFlags(cmd, &settings)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		name := args[0]
		if name == "" || *parameter == "" {
			return usageError(cmd, errors.New("save needs a cluster's name and --parameter"))
		}
		underWay := nothingChanged()
		return a.withAWS(settings, func() string { return underWay }, func(ctx context.Context, client *awsapi.Client) error {
			cluster, err := client.Cluster(ctx, name, wait, a.progress())
			if err != nil {
				return err
			}
			underWay = "the parameter may have been written; run the same command again"
			switch changed, err := client.Save(ctx, cluster, *parameter, *force); {
			case err != nil:
				return err
			case changed:
				a.tell(a.stdout, "Saved the details of cluster %s in %s.", name, *parameter)
			default:
				a.tell(a.stdout, "%s already holds the details of cluster %s.", *parameter, name)
			}
			return nil
		})
	}
	return cmd
}
