package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/nodeboot/nodeboot/internal/awsapi"
)

const (
	// defaultWait is twice what a cluster takes to be made.
	defaultWait = "30m"
	// reminder is how often a wait says that nothing has changed.
	reminder = 30 * time.Second
)

// awsFlags adds the flags of every command that calls AWS.
func awsFlags(cmd *cobra.Command, s *awsapi.Settings) {
	cmd.Flags().StringVar(&s.Profile, "profile", "", "the AWS profile's `NAME`")
	cmd.Flags().StringVar(&s.Region, "region", "", "the AWS region's `NAME`")
}

func waitFlag(cmd *cobra.Command, wait *time.Duration) {
	parse := func(s []byte) (err error) {
		*wait, err = time.ParseDuration(string(s))
		if err != nil || *wait <= 0 {
			return errors.New("give a time such as 90s or 45m")
		}
		return nil
	}
	cmd.Flags().Var(&textFlag{parse: parse, kind: "TIME"}, "wait", "wait for a cluster that is yet to be made")
	complete[string](cmd, "wait", nil)
	cmd.Flags().Lookup("wait").NoOptDefVal = defaultWait
}

// withAWS runs work until it ends or is interrupted. UnderWay says what an interruption leaves behind.
func (a *app) withAWS(s awsapi.Settings, underWay func() string, work func(context.Context, *awsapi.Client) error) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	s.Slow = func(notice string) { a.tell(a.stderr, "nodeboot: %s", notice) }
	client, err := awsapi.Connect(ctx, s)
	if err == nil {
		err = work(ctx, client)
	}
	if err != nil && ctx.Err() != nil {
		return errors.New("interrupted; " + underWay())
	}
	return err
}

func nothingChanged() string { return "nothing was changed" }

// tell prints a line at once, after all that went before it on either stream.
func (a *app) tell(to *printer, format string, args ...any) {
	_, _ = a.stderr.Flush(), a.stdout.Flush() // A printer keeps its error for the end.
	to.paragraph("", "  ", fmt.Sprintf(format, args...))
	_ = to.Flush()
}

func (a *app) warn(warnings ...string) {
	for _, warning := range warnings {
		a.stderr.remark(yellow, "warning", warning)
	}
}

// progress gives a function that prints each new state of a wait, and an old one now and then.
func (a *app) progress() func(state string) {
	start := time.Now()
	var last string
	var told time.Time
	return func(state string) {
		if state != last || time.Since(told) >= reminder {
			last, told = state, time.Now()
			a.tell(a.stderr, "Waiting (%s): %s", time.Since(start).Round(time.Second), state)
		}
	}
}
