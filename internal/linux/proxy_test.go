package linux_test

import (
	"testing"

	"github.com/nodeboot/nodeboot/internal/linux"
	"github.com/nodeboot/nodeboot/internal/text"
)

func TestMayBypassProxy(t *testing.T) {
	unknown, vpc := text.Hole(text.Origin{}, "a").String(), text.MetadataHole(text.Origin{}, "vpc-ipv4-cidr-block").String()
	afterSpace, region := " .amazonaws.com", text.MetadataHole(text.Origin{}, "placement/region").String()
	for entry, want := range map[string][2]bool{
		"*": {true, true}, afterSpace: {true, true}, "*.cn-north-1.amazonaws.com.cn:443": {true, true},
		"." + unknown + ".amazonaws.com": {true, true}, unknown: {true, true},
		"ec2.us-west-2.amazonaws.com": {true, false}, "api.ecr.us-west-2.amazonaws.com": {false, true},
		".us-iso-east-1.c2s.ic.gov": {true, true}, "ec2.eusc-de-east-1.amazonaws.eu": {true, false},
		"ec2.us-west-2." + unknown: {true, false}, "." + region + ".amazonaws.com": {true, true},
		".eks.amazonaws.com": {}, ".ec2.internal": {}, "s3.us-west-2.amazonaws.com": {}, "": {}, vpc: {},
	} {
		if got := [2]bool{linux.MayBypassProxy([]string{entry}, "ec2"), linux.MayBypassProxy([]string{entry}, "ecr")}; got != want {
			t.Errorf("%q exempts EC2 and ECR: %v, want %v", entry, got, want)
		}
	}
}
