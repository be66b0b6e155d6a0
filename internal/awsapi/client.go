// Package awsapi is the only package that talks to AWS. It looks clusters up, saves their details, reads node
// groups, adds launch template versions and rolls groups to them, and gathers the facts for a diagnosis.
package awsapi

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

const (
	// attempts is how often a call is tried. The SDK's three do not outlast an account that is being throttled.
	attempts = 8
	// attemptTimeout ends an attempt that gets no answer. The SDK would wait forever.
	attemptTimeout = 30 * time.Second
	// maxOutages is how many polls in a row may fail, each after all its attempts, before a wait is given up.
	maxOutages = 5
)

// pace is the first pause between two polls, and the unit of every other pause. Tests shorten it.
var pace = time.Second

// Settings override the SDK's environment variables and shared files, where they are not empty.
type Settings struct {
	Profile, Region string
	// Slow, if set, is told of a call that gets no answer for a while. The caller waits until it has returned.
	Slow func(notice string)
}

// Client calls one region of AWS. Keep it out of interfaces, fmt's arguments included: through one, the linker
// can no longer drop the hundreds of operations that are never called.
type Client struct {
	region  string
	ec2     *ec2.Client
	eks     *eks.Client
	ssm     *ssm.Client
	iam     *iam.Client
	logs    *cloudwatchlogs.Client
	scaling *autoscaling.Client
}

// Connect finds the region and the credentials as the SDK always does.
func Connect(ctx context.Context, s Settings) (*Client, error) {
	var options []func(*middleware.Stack) error
	if s.Slow != nil {
		options = append(options, reportSilence(s.Slow))
	}
	cfg, err := config.LoadDefaultConfig(ctx, config.WithAPIOptions(options),
		config.WithSharedConfigProfile(s.Profile), config.WithRegion(s.Region), config.WithLogger(logging.Nop{}),
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTimeout(attemptTimeout)))
	if missing, ok := errors.AsType[config.SharedConfigProfileNotExistError](err); ok {
		return nil, fmt.Errorf("there is no AWS profile %q; aws configure list-profiles shows those there are", missing.Profile)
	} else if err != nil {
		return nil, fmt.Errorf("cannot read the AWS settings: %w", err)
	}
	if cfg.Region == "" {
		return nil, errors.New("no AWS region is set: give --region, set AWS_REGION, or use a profile that has one")
	}
	if _, err := cfg.Credentials.Retrieve(ctx); err != nil {
		return nil, noCredentials(err)
	}
	// A retry mode of the user's own is kept, and so is a number of attempts, which each client lays over this.
	if cfg.RetryMode == "" {
		cfg.Retryer = newRetryer
	}
	return &Client{
		cfg.Region, ec2.NewFromConfig(cfg), eks.NewFromConfig(cfg), ssm.NewFromConfig(cfg),
		iam.NewFromConfig(cfg), cloudwatchlogs.NewFromConfig(cfg), autoscaling.NewFromConfig(cfg),
	}, nil
}

func noCredentials(err error) error {
	const message = "found no AWS credentials: give --profile, set AWS_PROFILE or AWS_ACCESS_KEY_ID, or sign in again"
	// The SDK turns to the instance metadata where nothing is configured, so that error would only mislead.
	if call, ok := errors.AsType[*smithy.OperationError](err); ok && call.ServiceID == "ec2imds" {
		return errors.New(message)
	}
	return fmt.Errorf(message+"\nThe last place that was tried says: %w", err)
}

func newRetryer() aws.Retryer {
	return retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxAttempts, o.RateLimiter = attempts, ratelimit.None
		o.Backoff = retry.BackoffDelayerFunc(func(attempt int, _ error) (time.Duration, error) {
			return rand.N(min(pace/8<<min(attempt, attempts), 10*pace)), nil
		})
	})
}

// poll calls look at growing intervals until it is done. Once AWS has answered, a short outage does not end the wait.
func poll(ctx context.Context, look func() (done bool, err error)) error {
	outages := maxOutages
	for pause := pace; ; pause = min(2*pause, 15*pace) {
		switch done, err := look(); {
		case errors.Is(err, ErrOutage) && outages < maxOutages:
			outages++
		case done || err != nil:
			return err
		default:
			outages = 0
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}

// token makes a client token of all that sets a request apart, so that AWS knows a repeat from any run.
func token(parts ...string) *string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return new(fmt.Sprintf("nodeboot-%x", sum[:24]))
}

// either gives the first of the strings that is there.
func either(first, second *string) string { return cmp.Or(aws.ToString(first), aws.ToString(second)) }

type refusal struct{ error }

// Refuse makes the error for a request that cannot be met as things stand, though nothing was out of reach or denied.
func Refuse(format string, args ...any) error { return refusal{fmt.Errorf(format, args...)} }

// IsRefusal reports whether Refuse made the error.
func IsRefusal(err error) bool { return errors.As(err, &refusal{}) }

// ErrOutage marks a failure that may be temporary.
var ErrOutage = errors.New("cannot reach AWS")

var credentialCodes = []string{
	"AuthFailure", "ExpiredToken", "ExpiredTokenException", "InvalidClientTokenId", "InvalidSignatureException",
	"RequestExpired", "SignatureDoesNotMatch", "UnrecognizedClientException",
}

// code gives AWS's name for an error, if it is one of AWS's.
func code(err error) string {
	if answer, ok := errors.AsType[smithy.APIError](err); ok {
		return answer.ErrorCode()
	}
	return ""
}

func httpStatus(err error) int {
	if response, ok := errors.AsType[*smithyhttp.ResponseError](err); ok {
		return response.HTTPStatusCode()
	}
	return 0
}

// isDenial reports an answer that says that the caller, whose credentials are good, may not make the call.
func isDenial(err error) bool {
	name := code(err)
	return name != "" && !slices.Contains(credentialCodes, name) &&
		(strings.HasPrefix(name, "AccessDenied") || name == "UnauthorizedOperation" || httpStatus(err) == http.StatusForbidden)
}

// failed puts an error of the SDK into plain words. Action is the call's IAM action, and subject what it was about.
func failed(action, subject string, err error) error {
	status := httpStatus(err)
	answer, ok := errors.AsType[smithy.APIError](err)
	if !ok {
		if request, ok := errors.AsType[*url.Error](err); ok {
			err = request
		} else if status != 0 {
			err = fmt.Errorf("an answer with HTTP status %d cannot be read; check the endpoint and any proxy", status)
		}
		return fmt.Errorf("%w for %s on %s: %w", ErrOutage, action, subject, err)
	}
	name := answer.ErrorCode()
	said := strings.TrimSuffix(name+": "+answer.ErrorMessage(), ": ")
	_, throttled := retry.DefaultThrottleErrorCodes[name]
	switch {
	case slices.Contains(credentialCodes, name):
		return fmt.Errorf("AWS does not accept the credentials; renew them, or give --profile (%s)", said)
	case isDenial(err):
		return fmt.Errorf("access is denied: the caller needs %s on %s (%s)", action, subject, said)
	case strings.Contains(said, "not authorized"):
		// EKS tries the template with the caller's rights, and reports their lack as a bad request.
		return fmt.Errorf("access is denied: for %s on %s the caller also needs ec2:RunInstances and ec2:CreateTags (%s)",
			action, subject, said)
	case throttled:
		return fmt.Errorf("%w for %s on %s: it is still throttled after all retries (%s)", ErrOutage, action, subject, said)
	case status >= http.StatusInternalServerError || cmp.Or(name, "UnknownError") == "UnknownError":
		return fmt.Errorf("%w for %s on %s: HTTP %d (%s)", ErrOutage, action, subject, status, said)
	default:
		return Refuse("AWS refuses %s on %s (%s)", action, subject, said)
	}
}
