package awsapi

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/nodeboot/nodeboot/internal/carrier"
	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/userdata"
	"github.com/nodeboot/nodeboot/target"
)

// aliasPrefix starts an image that EC2 reads from an SSM parameter at each launch.
const aliasPrefix = "resolve:ssm:"

// Version is one version of a launch template.
type Version struct {
	TemplateID, TemplateName string
	Number                   int64
	// UserData is without the API's base64.
	UserData []byte
	// rest is all that the version holds but its user data.
	rest types.ResponseLaunchTemplateData
}

func (v *Version) String() string { return fmt.Sprintf("version %d of %s", v.Number, v.TemplateName) }

// file is what findings call the version's user data. A launch configuration has no number.
func (v *Version) file() string {
	return strings.TrimSuffix(fmt.Sprintf("%s@%d", v.TemplateName, v.Number), "@0")
}

func (v *Version) number() string { return strconv.FormatInt(v.Number, 10) }

func (v *Version) image() string { return aws.ToString(v.rest.ImageId) }

// holds compares compressed user data by its content, since another compressor's bytes are no reason to replace nodes.
func (v *Version) holds(userData []byte) bool {
	a, b := string(v.UserData), string(userData)
	if a == b || !userdata.IsGzip(a) || !userdata.IsGzip(b) {
		return a == b
	}
	plainA, errA := userdata.Unwrap(text.Plain(a))
	plainB, errB := userdata.Unwrap(text.Plain(b))
	return errA == nil && errB == nil && plainA.String() == plainB.String()
}

// differences names the settings besides the user data in which two versions differ.
func (v *Version) differences(other *Version) (names []string) {
	a, b := reflect.ValueOf(v.rest), reflect.ValueOf(other.rest)
	for field, setting := range a.Fields() {
		if field.IsExported() && !sameSetting(setting, b.FieldByIndex(field.Index)) {
			names = append(names, field.Name)
		}
	}
	return names
}

func sameSetting(a, b reflect.Value) bool {
	return a.Kind() == reflect.Slice && a.Len()+b.Len() == 0 || reflect.DeepEqual(a.Interface(), b.Interface())
}

func newVersion(got types.LaunchTemplateVersion) (*Version, error) {
	v := &Version{
		TemplateID: aws.ToString(got.LaunchTemplateId), TemplateName: either(got.LaunchTemplateName, got.LaunchTemplateId),
		Number: aws.ToInt64(got.VersionNumber),
	}
	if got.LaunchTemplateData != nil {
		v.rest = *got.LaunchTemplateData
	}
	decoded, err := decodeBase64(aws.ToString(v.rest.UserData))
	v.UserData, v.rest.UserData = decoded, nil
	if err != nil {
		return nil, fmt.Errorf("EC2 gives the user data of %s as something other than base64", v)
	}
	return v, nil
}

var isTemplateID = lazyregexp.Whole(`lt-[0-9a-f]{8,}`)

type versionQuery = ec2.DescribeLaunchTemplateVersionsInput

// versions lists the versions of a template, by ID or name, that the query picks.
func (c *Client) versions(ctx context.Context, template string, query versionQuery) ([]*Version, error) {
	if isTemplateID(template) {
		query.LaunchTemplateId = &template
	} else {
		query.LaunchTemplateName = &template
	}
	// Resolved, an SSM alias would look like the AMI that it stands for today.
	query.ResolveAlias = new(false)
	var all []*Version
	for {
		page, err := c.ec2.DescribeLaunchTemplateVersions(ctx, &query)
		if strings.Contains(code(err), ".NotFound") {
			return nil, Refuse("there is no launch template %s in %s; check the name, --region and --profile", template, c.region)
		} else if err != nil {
			return nil, failed("ec2:DescribeLaunchTemplateVersions", "launch template "+template, err)
		}
		for _, got := range page.LaunchTemplateVersions {
			v, err := newVersion(got)
			if err != nil {
				return nil, err
			}
			all = append(all, v)
		}
		if !nextPage(&query.NextToken, page.NextToken) {
			return all, nil
		}
	}
}

// nextPage moves a query on to the next page, if there is one. The SDK's paginators would hold the client in an interface.
func nextPage(current **string, next *string) bool {
	more := aws.ToString(next) != "" && aws.ToString(next) != aws.ToString(*current)
	*current = next
	return more
}

// version reads one version, given as a number, $Latest or $Default.
func (c *Client) version(ctx context.Context, template, which string) (*Version, error) {
	found, err := c.versions(ctx, template, versionQuery{Versions: []string{which}})
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, Refuse("launch template %s has no version %s", template, which)
	}
	return found[0], nil
}

// imageTarget gives what a version's AMI says of the target. An AMI that is gone, or that the caller may not
// describe, says as little as one with a name of its owner's own.
func (c *Client) imageTarget(ctx context.Context, v *Version) (target.Target, error) {
	name := v.image()
	if strings.HasPrefix(name, "ami-") {
		answer, err := c.ec2.DescribeImages(ctx, &ec2.DescribeImagesInput{ImageIds: []string{name}})
		if err != nil {
			err = failed("ec2:DescribeImages", name, err)
			if errors.Is(err, ErrOutage) {
				return target.Target{}, err
			}
		} else if len(answer.Images) == 1 {
			name = aws.ToString(answer.Images[0].Name)
		}
	}
	return carrier.Image(name), nil
}

// restatedDisks gives the block device mappings if any has a snapshot, which SourceVersion alone would drop.
func (v *Version) restatedDisks() (disks []types.LaunchTemplateBlockDeviceMappingRequest) {
	if !slices.ContainsFunc(v.rest.BlockDeviceMappings, func(m types.LaunchTemplateBlockDeviceMapping) bool {
		return m.Ebs != nil && aws.ToString(m.Ebs.SnapshotId) != ""
	}) {
		return nil
	}
	for _, m := range v.rest.BlockDeviceMappings {
		// The conversion stops compiling if the SDK's two types ever diverge, so no field can go missing.
		disks = append(disks, types.LaunchTemplateBlockDeviceMappingRequest{
			DeviceName: m.DeviceName, NoDevice: m.NoDevice, VirtualName: m.VirtualName,
			Ebs: (*types.LaunchTemplateEbsBlockDeviceRequest)(m.Ebs),
		})
	}
	return disks
}
