package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/nodeboot/nodeboot"
	"github.com/nodeboot/nodeboot/internal/awsapi"
	"github.com/nodeboot/nodeboot/internal/diagnose"
	"github.com/nodeboot/nodeboot/internal/diagnose/account"
	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/internal/load"
)

type diagnoseFlags struct {
	*reading
	format   *string
	userData string
	// subject is what AWS is asked about, if anything.
	subject awsapi.Subject
	aws     awsapi.Settings
}

func (a *app) diagnoseCommand() *cobra.Command {
	var flags diagnoseFlags
	cmd := &cobra.Command{
		Use:   "diagnose [LOG...]",
		Short: "Say why a node did not join its cluster",
		Long: `Diagnose reads what one node has left behind, and names the cause behind
"Instances failed to join the kubernetes cluster".

It reads console output, journals, cloud-init's logs, pasted lines, the output
of kubectl describe, directories, and the bundles of eks-log-collector and
logdog. Exit 0: the node is healthy. Exit 1: it failed, or the evidence does
not decide.

With --instance, or --cluster and --nodegroup, it asks AWS, read-only: for the
console and the user data, and about the launch, network and role.

With --user-data it also finds the line of your own files that is at fault.
With neither a log nor AWS, run "nodeboot check" on those files.`,
		Example: `  nodeboot diagnose --cluster demo --nodegroup workers --user-data .
  nodeboot diagnose --instance i-0123456789abcdef0
  nodeboot diagnose console.txt
  nodeboot diagnose eks_i-0123456789abcdef0.tar.gz --user-data . --name gpu
  journalctl -b | nodeboot diagnose -`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			if err := flags.validate(paths); err != nil {
				return usageError(cmd, err)
			}
			return a.diagnose(cmd.Context(), paths, flags)
		},
	}
	flags.format = choiceFlag(cmd, "format", "text", "text", "json")
	cmd.Flags().StringVar(&flags.subject.Instance, "instance", "", "ask AWS about the instance with this `ID`")
	cmd.Flags().StringVar(&flags.subject.Cluster, "cluster", "", "the cluster's `NAME`; an instance's is in its tags")
	cmd.Flags().StringVar(&flags.subject.Nodegroup, "nodegroup", "", "ask AWS about the node group with this `NAME`")
	awsFlags(cmd, &flags.aws)
	cmd.Flags().StringVar(&flags.userData, "user-data", "", "your repository, or any `PATH` that check takes")
	flags.reading = readingFlags(cmd)
	projectFlag(cmd, flags.reading)
	return cmd
}

var isInstanceID = lazyregexp.Whole(`i-[0-9a-f]{8,17}`)

func (f diagnoseFlags) isLive() bool { return f.subject != awsapi.Subject{} }

func (f diagnoseFlags) validate(paths []string) error {
	switch s := f.subject; {
	case !f.isLive() && len(paths) == 0:
		return errors.New("diagnose takes a node's log, or asks AWS with --instance, or --cluster and --nodegroup; " +
			"with only a repository, run nodeboot check on it")
	case f.userData == "-" && slices.Contains(paths, "-"):
		return errors.New("standard input cannot be both a log and the user data")
	case s.Instance != "" && s.Nodegroup != "":
		return errors.New("give --instance or --nodegroup, but not both")
	case s.Instance != "" && !isInstanceID(s.Instance):
		return fmt.Errorf("%q is no instance ID, such as i-0123456789abcdef0", s.Instance)
	case s.Nodegroup != "" && s.Cluster == "" && f.userData != "":
		return errors.New("--nodegroup asks AWS, and needs --cluster; --name picks a group of --user-data")
	case f.isLive() && s.Instance == "" && (s.Cluster == "" || s.Nodegroup == ""):
		return errors.New("--cluster and --nodegroup go together")
	case s.Nodegroup != "" && len(paths) > 0:
		return errors.New("a log is one node's, so it goes with that node's --instance, and not with --nodegroup")
	}
	return nil
}

func (a *app) diagnose(ctx context.Context, paths []string, flags diagnoseFlags) error {
	userData, err := a.readUserData(flags)
	if err != nil {
		return err
	}
	files, err := newDisk(flags.roots, paths...)
	if err != nil {
		return err
	}
	for i, name := range paths {
		if _, err := files.Stat(name); isInstanceID(name) && errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("there is no file %s; to ask AWS about that instance, give --instance %[1]s", name)
		}
		if paths[i] = filepath.ToSlash(name); name == "-" {
			paths[i] = stdinName
		}
	}
	if flags.isLive() {
		return a.diagnoseLive(ctx, withStdin{files}, paths, userData, flags)
	}
	result, err := nodeboot.Diagnose(ctx, withStdin{files}, paths, userData)
	if err != nil {
		return err
	}
	return a.answer(result, *flags.format)
}

// readUserData gives nil without --user-data.
func (a *app) readUserData(flags diagnoseFlags) (*nodeboot.Input, error) {
	if flags.userData == "" {
		return nil, nil
	}
	in, err := a.read(flags.userData, flags.reading)
	// A node may well have been launched with none. A directory has no Data at all.
	in.IsUserData = in.Data != nil && len(in.Data) == 0
	return &in, err
}

// diagnoseLive reads the files first, so that a fault in them does not show only after AWS has been asked.
func (a *app) diagnoseLive(ctx context.Context, logs fs.FS, paths []string, in *nodeboot.Input, flags diagnoseFlags) error {
	var userData *load.Input
	if in != nil {
		userData = &load.Input{Path: in.Name, Data: in.Data, IsUserData: in.IsUserData, Options: loadOptions(*in)}
	}
	c, err := diagnose.Open(ctx, logs, paths, userData)
	if err != nil {
		return err
	}
	flags.subject.Target = flags.target
	return a.withAWS(flags.aws, nothingChanged, func(ctx context.Context, client *awsapi.Client) error {
		facts, err := client.Survey(ctx, flags.subject, func(what string) { a.tell(a.stderr, "Reading %s", what) })
		if err != nil {
			return err
		}
		return a.answer(account.Diagnose(facts, c), *flags.format)
	})
}

// withStdin has standard input as a file, so that a log of any size can stream through it.
type withStdin struct{ *disk }

func (d withStdin) Open(name string) (fs.File, error) {
	if name == stdinName {
		return os.Stdin, nil
	}
	return d.disk.Open(name)
}

func (d withStdin) Stat(name string) (fs.FileInfo, error) {
	if name == stdinName {
		return os.Stdin.Stat()
	}
	return d.disk.Stat(name)
}

// answer prints a diagnosis, and gives the command's result.
func (a *app) answer(result *diagnose.Result, format string) error {
	if format != "json" {
		a.stdout.diagnosis(result)
	} else if err := a.stdout.json(result); err != nil {
		return err
	}
	if result.Verdict != diagnose.Healthy {
		return errFound
	}
	return nil
}
