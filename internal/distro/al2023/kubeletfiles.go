package al2023

import (
	"path"
	"slices"

	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/program/kubelet"
	"github.com/nodeboot/nodeboot/internal/program/shell"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/target"
)

var ruleNoSuchFile = finding.DefineFatal("kubelet-file-missing", finding.Services, "kubelet",
	"A flag of kubelet names a file that is not on the node",
	"kubelet exits without the files that `--config`, `--kubeconfig` and `--image-credential-provider-config` name. "+
		"nodeboot reports one only where the image is surely EKS's own, and nothing in the user data can have put it there.")

// reportMissingFile reports a flag whose file is neither the image's nor the user data's.
func (b *boot) reportMissingFile(flags []text.Text, flag string) bool {
	// Karpenter also launches images of one's own, unless its alias pins a release.
	if stock := b.target.Launch == target.Managed || b.target.Launch == target.Karpenter && b.target.AMIRelease != ""; !stock {
		return false
	}
	name, given := kubelet.LastFlag(flags, flag)
	if !given || !name.Origin().IsUser() || !name.Known() || name.Len() == 0 || b.mayHaveMade(name.String()) {
		return false
	}
	b.kubelet.found.Add(ruleNoSuchFile, name.Origin(), "the image has no %s, and nothing writes it", name).So("kubelet exits").
		About(finding.File, name.String()).Fixf("remove --%s, which nodeadm sets, or write the file first", flag)
	return true
}

// mayHaveMade reports whether anything that has run so far may have put a file at a path.
func (b *boot) mayHaveMade(name string) bool {
	file := b.host.FS.Stat(name)
	if file.Written() || !b.node.FullyRead() || len(b.node.Packages) > 0 ||
		slices.Contains([]string{kubeletConfigFile, kubeconfigFile, providerFile}, file.Path) {
		return true
	}
	dir := path.Dir(file.Path)
	return slices.ContainsFunc(b.host.Calls(), func(c *shell.Call) bool {
		if !c.At.IsUser() {
			return false
		}
		names := hasArgumentWith(c, path.Base(name)) || dir != "/" && c.Name != "mkdir" && hasArgumentWith(c, dir)
		return names || text.OneOf(c.Name, "tar unzip git aws rsync mount rpm") || slices.ContainsFunc(c.Strings(), text.HasHole)
	})
}
