package eksctl

import (
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/carrier"
	"github.com/nodeboot/nodeboot/internal/cluster"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/value"
)

// standIn matches a name that a script replaces before eksctl reads the file.
var standIn = lazyregexp.New(`^[A-Z0-9_-]+$|(?i)cluster[-_]?name|xxx|replace|change|placeholder|^your`)

// checkClusterName reports an override that joins the node under another name than the file's.
func (g *group) checkClusterName(n *node.Node) {
	want, got := g.cluster.Get("metadata", "name"), n.Cluster.Get("name")
	isName := func(v *value.Value) bool {
		return v.Known() && v.Str() != "" && cluster.CheckName(v.Str()) == nil && !standIn().MatchString(v.Str())
	}
	differs := got.Where().IsUser() && want.Str() != got.Str() && isName(want) && isName(got)
	if !differs || g.cluster.Get("outpost").IsSet() { // A local cluster on Outposts goes by its ID.
		return
	}
	n.Findings.Add(carrier.OtherCluster, got.Origin, "the node joins as a member of %s, and this file's cluster is %s", got, want).
		About(finding.Setting, "cluster.name").Fixf("write %s", want.Str())
}

// oldFiles are those from which eksctl once started kubelet itself.
var oldFiles = []string{"/etc/eksctl/kubelet.yaml", "/etc/eksctl/kubelet.local.env", "/etc/eksctl/metadata.env"}

func checkOldFiles(n *node.Node) {
	if !n.FullyRead() {
		return
	}
	for _, file := range n.Written {
		if !slices.Contains(oldFiles, file.Path) {
			continue
		}
		// The user's own unit, flag or script may read it.
		isRead := slices.ContainsFunc(n.Steps, func(step node.Step) bool {
			return strings.Contains(step.Source.String(), file.Path) && !slices.Contains(step.Subjects(node.Writes), file.Path)
		})
		if !isRead {
			n.Losses.Drop(value.Path{"file"}, value.Of(file.At, file.Path), value.Cause{
				Why:  "eksctl leaves kubelet to the image's own bootstrap, which does not read it",
				Rule: value.Overridden, Fix: "use " + extraConfig + ", labels and taints",
			})
		}
	}
}
