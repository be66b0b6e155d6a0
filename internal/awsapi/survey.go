package awsapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/nodeboot/nodeboot/internal/carrier"
	"github.com/nodeboot/nodeboot/internal/diagnose/account"
	"github.com/nodeboot/nodeboot/internal/load"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/target"
)

// Subject is an instance, with its cluster if the caller knows that, or a node group of a cluster.
type Subject struct {
	Instance, Cluster, Nodegroup string
	// Target outranks what the AMI's name says.
	Target target.Target
}

// survey gathers the facts of one node. A call that fails leaves its facts unread, and ends nothing.
type survey struct {
	client  *Client
	subject Subject
	facts   *account.Facts
	// launcher is what the group gives a new instance, if that was read.
	launcher *carrier.Group
	// image and profile are the group's, and role that of a managed one.
	image, profile, role string
	// down holds the services that have not answered, so that each costs one wait and not one for each call.
	down map[string]string
	// trouble is why the last call has failed, if that was no denial.
	trouble error
}

// Survey reads what AWS knows of a node, and tells progress what it turns to. It changes nothing.
func (c *Client) Survey(ctx context.Context, subject Subject, progress func(string)) (*account.Facts, error) {
	f := &account.Facts{Region: c.region, ClusterName: subject.Cluster, Unread: map[account.Call]string{}}
	s := &survey{client: c, subject: subject, facts: f, down: map[string]string{}}
	if subject.Instance != "" {
		progress("instance " + subject.Instance)
		if err := s.instance(ctx); err != nil {
			return nil, err
		}
		s.userData(ctx)
		f.ClusterName = cmp.Or(f.ClusterName, f.TaggedCluster())
		if name := f.Instance.Tag(nodegroupTag); f.Instance.Gone() && name != "" && s.managedGroup(ctx, name) != nil {
			f.Group.Issues = nil // They may be about other instances.
		}
	} else {
		progress("node group " + subject.Nodegroup)
		if err := s.group(ctx); err != nil {
			return nil, err
		}
	}
	if f.ClusterName != "" {
		progress("cluster " + f.ClusterName)
		s.cluster(ctx)
	}
	progress("the network")
	s.network(ctx)
	if subject.Instance == "" {
		f.Instance = f.Choose()
		s.userData(ctx)
	}
	if f.Instance != nil {
		progress("the console of " + f.Instance.ID)
		s.console(ctx)
	}
	progress("the node's role")
	s.identity(ctx)
	return f, ctx.Err()
}

// ask makes one call, and reports whether it has found what it asked for. All its attempts together get the time of one.
func (s *survey) ask(ctx context.Context, call account.Call, do func(context.Context) error) bool {
	service, _, _ := strings.Cut(string(call), ":")
	if why := s.down[service]; why != "" {
		s.facts.Unread[call] = fmt.Sprintf("%s was not tried, as %s", call, why)
		return false
	}
	limited, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	err := do(limited)
	s.trouble = nil
	switch name := code(err); {
	case err == nil:
		return true
	case strings.Contains(name, "NotFound") || name == "NoSuchEntity":
	case isDenial(err):
		s.facts.Unread[call] = "the caller is denied " + string(call)
	case limited.Err() != nil:
		s.down[service] = fmt.Sprintf("AWS has not answered %s in %s", call, attemptTimeout)
		s.facts.Unread[call], s.trouble = s.down[service], fmt.Errorf("%s; check the endpoint and any proxy", s.down[service])
	default:
		s.trouble = failed(string(call), s.client.region, err)
		s.facts.Unread[call] = strings.ReplaceAll(s.trouble.Error(), "; ", ", ")
		if _, cut := errors.AsType[*url.Error](err); cut {
			s.down[service] = "AWS could not be reached for " + string(call)
		}
	}
	return false
}

// get makes a call that has one answer.
func (s *survey) get(ctx context.Context, call account.Call, parameters url.Values, answer any) bool {
	return s.ask(ctx, call, func(ctx context.Context) error { return s.client.query(ctx, call, parameters, answer) })
}

// ec2Lists takes the answer of each of EC2's lists. A later page adds to it.
type ec2Lists struct {
	Next         string `xml:"nextToken"`
	Reservations []struct {
		Account   string             `xml:"ownerId"`
		Instances []account.Instance `xml:"instancesSet>item"`
	} `xml:"reservationSet>item"`
	networkLists
	// whole is set once the last page is in.
	whole bool
}

// list reads every page of a list. Half of one would make things look absent, so then it gives none.
func (s *survey) list(ctx context.Context, call account.Call, parameters url.Values) (all ec2Lists) {
	for s.get(ctx, call, parameters, &all) {
		if all.whole = !turnPage(parameters, "NextToken", &all.Next); all.whole {
			return all
		}
	}
	return ec2Lists{}
}

func (s *survey) instances(ctx context.Context, parameters url.Values) (all []account.Instance) {
	for _, reservation := range s.list(ctx, account.DescribeInstances, parameters).Reservations {
		for _, i := range reservation.Instances {
			i.Account = reservation.Account
			all = append(all, i)
		}
	}
	return all
}

// instance reads the one that was asked about. If only that is denied, its console may still be had.
func (s *survey) instance(ctx context.Context) error {
	id := s.subject.Instance
	switch found := s.instances(ctx, url.Values{"InstanceId.1": {id}}); {
	case len(found) > 0:
		s.facts.Instance = &found[0]
	case s.trouble != nil:
		return s.trouble
	case s.facts.Unread[account.DescribeInstances] != "":
		s.facts.Instance = &account.Instance{ID: id}
	default:
		return Refuse("there is no instance %s in %s; check --region and --profile. EC2 forgets one about an hour after its end; "+
			"then give --cluster and --nodegroup", id, s.client.region)
	}
	return nil
}

// userData boots the instance's, which has all that its launcher has added, or without that the group's.
func (s *survey) userData(ctx context.Context) {
	f, g := s.facts, s.launcher
	id := s.image
	if f.Instance != nil {
		id = f.Instance.Image
	}
	f.Image = s.imageName(ctx, id)
	var answer struct {
		Value string `xml:"userData>value"`
	}
	if i := f.Instance; i != nil {
		found := s.get(ctx, account.DescribeInstanceAttribute, url.Values{"InstanceId": {i.ID}, "Attribute": {"userData"}}, &answer)
		// One that is gone may have lost its user data.
		if data, err := decodeBase64(answer.Value); found && err == nil && (len(data) > 0 || !i.Gone()) {
			t := target.Target{Launch: target.SelfManaged, InstanceType: i.Type}
			if i.Platform == "windows" {
				t.OS = target.Windows
			} else if g != nil {
				t.OS = g.Target.OS
			}
			g = &carrier.Group{Name: i.ID, UserData: text.File("user-data", string(data)), Target: carrier.Image(f.Image).Or(t)}
		}
	}
	if g != nil {
		f.UserData = load.Group{Name: g.Name, At: g.UserData.OriginAt(0), Stated: s.subject.Target, Carried: g}.Boot()
	}
}

// imageName gives the name of an AMI, or the path of the parameter that stands for it.
func (s *survey) imageName(ctx context.Context, id string) (name string) {
	if !strings.HasPrefix(id, "ami-") {
		return id
	}
	s.ask(ctx, account.DescribeImages, func(ctx context.Context) error {
		answer, err := s.client.ec2.DescribeImages(ctx, &ec2.DescribeImagesInput{ImageIds: []string{id}})
		if err == nil && len(answer.Images) == 1 {
			name = aws.ToString(answer.Images[0].Name)
		}
		return err
	})
	return name
}

func (s *survey) console(ctx context.Context) {
	var answer struct {
		Output string `xml:"output"`
	}
	// Only a running instance on Nitro has the latest output. Any other has the copy that EC2 keeps.
	for _, latest := range []string{"true", "false"} {
		delete(s.facts.Unread, account.GetConsoleOutput)
		found := s.get(ctx, account.GetConsoleOutput, url.Values{"InstanceId": {s.facts.Instance.ID}, "Latest": {latest}}, &answer)
		if output, err := decodeBase64(answer.Output); found && err == nil && len(output) > 0 {
			s.facts.Console = string(output)
			return
		}
		if !found && !IsRefusal(s.trouble) {
			return
		}
	}
}
