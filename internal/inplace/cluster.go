package inplace

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
)

// detail is one of the things that a node which joins by itself has to be told of its cluster.
type detail struct {
	// key is the Node's name for it, field the NodeConfig's, option bootstrap.sh's, and what people's.
	key, field, option, what string
	// attribute is that of aws_eks_cluster, and output that of terraform-aws-modules/eks.
	attribute, output string
}

var details = []detail{
	{"name", "name", "", "name", "name", "cluster_name"},
	{"endpoint", "apiServerEndpoint", "apiserver-endpoint", "endpoint", "endpoint", "cluster_endpoint"},
	{
		"certificateAuthority", "certificateAuthority", "b64-cluster-ca", "CA",
		"certificate_authority[0].data", "cluster_certificate_authority_data",
	},
	{
		"serviceCIDR", "cidr", "service-ipv4-cidr", "service CIDR",
		"kubernetes_network_config[0].service_ipv4_cidr", "cluster_service_cidr",
	},
}

// cluster gives a NodeConfig's cluster: the details that the bootstrap call has, and references for the others.
// InFile says that it goes into a template file, where a reference has to be a variable.
func (p *planner) cluster(n *node.Node, t *template, inFile bool) (*value.Value, error) {
	if n.Cluster.Get("outpostID") != nil {
		return nil, errors.New("it joins a cluster on an Outpost")
	}
	cluster, added := value.NewMap(text.Origin{}), ""
	for _, d := range details {
		given := cmp.Or(n.Settings.Get("options", d.option), n.Cluster.Get(d.key))
		if given.Str() != "" && given.Text().Origin().IsUser() && p.refs.isFixed(given.Str()) {
			cluster.Put(d.field, value.Of(given.Origin, p.refs.restored(given.Str())))
			continue
		}
		expression := p.reference(cluster, t, d, n.Settings.Get("options", "ip-family").Str())
		if expression == "" {
			return nil, fmt.Errorf("on AL2023 the user data has to give the cluster's %s, and nothing in its files leads to that; "+
				"%s", d.what, remedy(d, t))
		}
		if inFile {
			if t.call.variable(d.output) != expression {
				added += d.output + " = " + expression + "\n"
			}
			expression = d.output
		}
		cluster.Put(d.field, value.NewString(p.refs.hole(text.Origin{}, "${"+expression+"}")))
	}
	return cluster, p.addVariables(t, added)
}

func remedy(d detail, t *template) string {
	switch {
	case d.option == "":
		return "write it into the call of bootstrap.sh first"
	case t.dialect == terraform:
		return "pass it to bootstrap.sh as --" + d.option + " first, or add a data source aws_eks_cluster with the same name"
	}
	return "pass it to bootstrap.sh as --" + d.option + " first"
}

// addVariables gives a template file more variables, wherever it is filled in.
func (p *planner) addVariables(t *template, attributes string) error {
	if attributes == "" {
		return nil
	}
	widest := 0
	for line := range strings.Lines(attributes) {
		widest = max(widest, strings.Index(line, " = "))
	}
	for _, variables := range t.call.variables {
		var aligned strings.Builder
		for line := range strings.Lines(attributes) {
			name, expression, _ := strings.Cut(line, " = ")
			if variables == nil || variables.get(name) != nil {
				return fmt.Errorf("%s: the template needs the variable %s, which cannot be added there", t.call.Origin().File(), name)
			}
			fmt.Fprintf(&aligned, "%-*s = %s", widest, name, expression)
		}
		p.edits = append(p.edits, variables.add(aligned.String()))
	}
	return nil
}

var clusterReference = lazyregexp.New(`^((?:data\.)?aws_eks_cluster\.[\w-]+|module\.[\w-]+)(\[[^\]]+\])?\.`)

// reference gives an expression for a detail in the scope of the template's module, or "". Known has the details
// that are settled.
func (p *planner) reference(known *value.Value, t *template, d detail, family string) string {
	dir := dirOf(t)
	if dir == "" || known.Len() == 0 || text.HasHole(family) {
		return ""
	}
	files := moduleFiles(p.fsys, dir, "")
	var expressions []string
	for _, given := range known.Fields() {
		expression := `"` + p.refs.spell(given.Str(), quotedHCL) + `"`
		if t.call != nil && !given.Known() {
			expression = t.call.variable(inner(expression))
		}
		expressions = append(expressions, resolve(files, expression))
	}
	for _, f := range files {
		for _, block := range f.body.Blocks {
			address, isModule := clusterAddress(f, block)
			if address = instanceOf(files, f.objectOf(block), address, expressions); address == "" {
				continue
			}
			switch {
			case !isModule && (family == "ipv6" || p.group.Carried.Network.IPv6):
				return address + "." + strings.Replace(d.attribute, "ipv4", "ipv6", 1)
			case !isModule:
				return address + "." + d.attribute
			case d.key != "serviceCIDR" || hasServiceOutput(f.objectOf(block)):
				return address + "." + d.output
			}
		}
	}
	return cmp.Or(declared(files, d), p.statedRange(d))
}

// statedRange gives the service range that the group's cluster is created with, or "".
func (p *planner) statedRange(d detail) string {
	if network := p.group.Carried.Network; d.key == "serviceCIDR" && network.ServiceRange != "" && !network.IPv6 &&
		!text.HasHole(network.ServiceRange) {
		return fmt.Sprintf("%q", network.ServiceRange)
	}
	return ""
}

// dirOf gives the directory of the module whose references a template can use, or "".
func dirOf(t *template) string {
	if t.call != nil {
		return t.call.dir()
	}
	if f, err := parseHCL(t.file); err == nil && !strings.HasSuffix(f.Origin().File(), ".tfvars") {
		return f.dir()
	}
	return ""
}

// resolve follows local values that only name something else.
func resolve(files []*hclFile, expression string) string {
	const most = 8
	for range most {
		expression = inner(expression)
		definition := local(files, expression)
		if definition == nil {
			break
		}
		expression = definition.in.source(definition.value)
	}
	return expression
}

// clusterAddress gives the address of a block that makes a cluster or looks one up, or "".
func clusterAddress(f *hclFile, block *hclsyntax.Block) (address string, isModule bool) {
	switch source := f.objectOf(block).get("source"); {
	case len(block.Labels) == 2 && block.Labels[0] == "aws_eks_cluster":
		return strings.TrimPrefix(block.Type+"."+strings.Join(block.Labels, "."), "resource."), false
	case block.Type == "module" && len(block.Labels) == 1 && source != nil &&
		strings.HasSuffix(f.source(source.value), `terraform-aws-modules/eks/aws"`):
		return "module." + block.Labels[0], true
	}
	return "", false
}

// instanceOf gives the address of a cluster if one of the expressions comes from it, or the first is its name.
func instanceOf(files []*hclFile, cluster *object, address string, expressions []string) string {
	for _, expression := range expressions {
		if match := clusterReference().FindStringSubmatch(expression); match != nil && match[1] == address {
			return address + match[2]
		}
	}
	name := cmp.Or(cluster.get("cluster_name"), cluster.get("name"))
	if name == nil || cluster.get("count") != nil || cluster.get("for_each") != nil ||
		resolve(files, cluster.source(name.value)) != expressions[0] {
		return ""
	}
	return address
}

// hasServiceOutput reports whether a call of terraform-aws-modules/eks takes a release with cluster_service_cidr.
func hasServiceOutput(call *object) bool {
	given := call.get("version")
	if given == nil {
		return true
	}
	written := strings.Trim(call.source(given.value), `"`)
	allowed, err := version.NewConstraint(written)
	named, _ := version.NewVersion(strings.TrimLeft(written, "~>= v"))
	return err == nil && (allowed.Check(version.Must(version.NewVersion("20.37.0"))) ||
		allowed.Check(version.Must(version.NewVersion("21.19.0"))) ||
		named != nil && named.GreaterThanOrEqual(version.Must(version.NewVersion("20.9.0"))))
}

// declared gives the module's one variable or local value whose name says that it is the detail, or "".
func declared(files []*hclFile, d detail) string {
	names := map[string][]string{
		"endpoint":             {d.output},
		"certificateAuthority": {d.output, "cluster_auth_base64", "cluster_ca_certificate"},
		"serviceCIDR":          {d.output, "cluster_service_ipv4_cidr", "service_ipv4_cidr", "service_cidr"},
	}[d.key]
	var found []string
	for _, f := range files {
		for _, block := range f.body.Blocks {
			if block.Type == "variable" && len(block.Labels) == 1 && slices.Contains(names, block.Labels[0]) {
				found = append(found, "var."+block.Labels[0])
			}
		}
	}
	for _, name := range names {
		if local(files, "local."+name) != nil {
			return "local." + name
		}
	}
	if len(found) != 1 {
		return ""
	}
	return found[0]
}
