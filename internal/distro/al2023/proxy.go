package al2023

import (
	"cmp"
	"strings"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/linux"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
)

func skipsEC2(spec *value.Value) bool { return spec.Get("featureGates", noEC2Gate).IsTrue() }

// sparesProxy reports whether nodeadm can do without the proxy, since it does not call EC2 or is told to do so directly.
func sparesProxy(spec *value.Value, noProxy []string) bool {
	return skipsEC2(spec) || linux.MayBypassProxy(noProxy, "ec2")
}

// checkEarlyProxy reports a proxy that nodeadm lacks when it calls EC2.
func (b *boot) checkEarlyProxy(kubeletEnv map[string]text.Text) {
	spec := b.configured.config.spec
	if len(b.configured.sources) != 1 || b.configured.sources[0].String() != userDataSource || skipsEC2(spec) {
		return
	}
	variables := spec.Get("instance", "environment", "default")
	early := cmp.Or(variables.Get("HTTPS_PROXY"), variables.Get("https_proxy"))
	direct := cmp.Or(variables.Get("NO_PROXY"), variables.Get("no_proxy"))
	switch late := text.Concat(kubeletEnv["HTTPS_PROXY"], kubeletEnv["https_proxy"]); {
	case early.Str() != "" && !b.image.Has(proxiesEC2Call) && !sparesProxy(spec, strings.Split(direct.Str(), ",")):
		since := Images.Since(proxiesEC2Call)
		b.found.Add(ruleTooNew, early.Where(), "nodeadm on AMIs before %s calls the EC2 API without this proxy, and the oldest "+
			"in use is %s", since, b.image.Release).So("the node needs another route to it").About(finding.Variable, "HTTPS_PROXY").
			Fixf("raise the oldest AMI release to %s; if the VPC has an EC2 endpoint, add its name to NO_PROXY", since)
	case early == nil && late.Len() > 0 && late.Origin().IsUser():
		f := b.found.Add(ruleEnvironment, late.Origin(), "nodeadm calls the EC2 API without this proxy").
			So("the node needs another route to it").About(finding.Variable, "HTTPS_PROXY").
			Fixf("set the variables in spec.instance.environment.default too; or list the VPC's EC2 endpoint in NO_PROXY")
		// Where kubelet reaches EC2 directly, so does nodeadm.
		if sparesProxy(spec, linux.NoProxy(kubeletEnv)) {
			f.As(diag.Note)
		}
		if !b.image.Has(proxiesEC2Call) {
			f.Advise("that works from AMI %s on", Images.Since(proxiesEC2Call))
		}
	}
}
