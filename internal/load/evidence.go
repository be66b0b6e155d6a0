package load

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/nodeboot/nodeboot/internal/boot"
	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/internal/text"
)

// evidence says what a file in a directory is, where it is neither a spec nor a carrier. The zero value is none of ours.
type evidence struct {
	isUserData bool
	// mayBeUserData is set where it could as well be another script.
	mayBeUserData bool
	// definesNodes is set for a template that has the marks of a node group or its user data.
	definesNodes bool
	// why says what keeps a file that has to do with nodes from being read, and remedy how to have it read.
	why, remedy string
	at          text.Origin
}

// Marks of text that defines node groups, or their user data. All the words of a mark must be there.
var (
	definitions = []string{
		"EC2NodeClass karpenter.k8s.aws/v1 amiSelectorTerms", "EC2NodeClass karpenter.k8s.aws/v1 amiFamily",
		"eksctl.io/v1alpha5 odeGroups", "AWSNodeTemplate karpenter.k8s.aws/v1",
		"node.eks.aws/v1alpha1", "/etc/eks/bootstrap.sh", "Start-EKSBootstrap.ps1", "[settings.kubernetes", "AWS::EKS::Nodegroup",
	}
	// constructs are those of the CDK, Pulumi and the CDK's blueprints.
	constructs = []string{
		"odegroupCapacity(", "add_nodegroup_capacity(", "utoScalingGroupCapacity(", "_auto_scaling_group_capacity(",
		"eks.Nodegroup(", "CfnNodegroup(",
		"eks.NodeGroup(", "eks.NodeGroupV2(", "eks.ManagedNodeGroup(", "eks.NewNodeGroup(", "eks.NewManagedNodeGroup(",
		"MngClusterProvider(", "GenericClusterProvider(",
	}
)

// mark gives where a text has one of the marks outside a comment, if it has any.
func mark(content text.Text, marks []string) (text.Origin, bool) {
	s := content.String()
	for _, words := range marks {
		parts := strings.Fields(words)
		if slices.ContainsFunc(parts, func(part string) bool { return !text.Mentions(s, part) }) {
			continue
		}
		for line := range content.Lines() {
			code := strings.TrimSpace(line.String())
			if i := strings.Index(line.String(), parts[0]); i >= 0 && !strings.HasPrefix(code, "#") && !strings.HasPrefix(code, "//") {
				return line.OriginAt(i), true
			}
		}
	}
	return text.Origin{}, false
}

const (
	checkOutput = "check what it writes, or exclude it in .nodeboot.yaml"
	nameChart   = "name the file with its chart under helm in .nodeboot.yaml, or check what the two give"
	nameIt      = "name it under userData in .nodeboot.yaml if it is, and exclude it otherwise"
)

func examine(f file, content text.Text) evidence {
	kind, s := kindOf(f.name), content.String()
	if isYAML(f.name) && text.Mentions(s, "/spec/userData", "EC2NodeClass") {
		if at, ok := classPatch(content); ok {
			return evidence{at: at, why: "this patch of a node class is not applied", remedy: "check the output of kustomize build"}
		}
	}
	// Nearly every file ends here, so one that is not encoded skips the decoders.
	if !text.Mentions(s, "eks", "EKS", "arpenter", "settings", "nodeadm", "kubelet", "KUBELET", "odegroup", "ClusterProvider",
		"apacity(", "\x1f\x8b", "\x00") {
		return evidence{}
	}
	if strings.HasSuffix(f.name, "_test.yaml") && strings.Contains(s, "asserts:") {
		return evidence{} // a suite of helm-unittest
	}
	if kind == sourceCode {
		if at, ok := mark(content, constructs); ok {
			const remedy = "check the template or the user data that it makes"
			return evidence{at: at, why: "this program defines a node group", remedy: remedy}
		}
	}
	if strings.HasSuffix(f.name, ".tf.json") && text.Mentions(s, "aws_eks_node_group", "aws_launch_", "terraform-aws-modules/eks") {
		return evidence{why: "Terraform's JSON syntax is not read", remedy: "check the plan instead"}
	}
	at, defines := mark(content, definitions)
	isUserData := kind == dataFile && boot.IsUserData(content)
	isScript := strings.HasPrefix(s, "#!")
	if !isUserData && !defines || f.besidePacker && isScript && !readScript(s).bootstraps {
		return chartValues(f, content)
	}
	switch template, filled := placeholderIn(content); {
	case kind == sourceCode:
		return evidence{at: at, why: "this program writes a node group or its user data", remedy: checkOutput}
	case isScript && readScript(s).operates:
		if !defines {
			return evidence{}
		}
		return evidence{at: at, why: "this script writes a node group or its user data", remedy: checkOutput}
	case kind == templateFile || filled && isUserData:
		return evidence{
			definesNodes: defines, at: template.Or(at), why: "this is a template, and nothing here is seen to fill it in",
			remedy: "check the directory of what uses it, or what it gives; or exclude it in .nodeboot.yaml",
		}
	case !isUserData:
		return embeddedIn(f, content, at)
	case isScript && !readScript(s).bootstraps:
		return evidence{mayBeUserData: true, at: at, why: "this script may or may not be user data", remedy: nameIt}
	}
	return evidence{isUserData: true}
}

var (
	userDataPath = lazyregexp.New(`(?m)^[^#\n]*\bpath"?: *["']?/spec/userData\b`)
	patchList    = lazyregexp.New(`(?m)^\s*patches\w*:`)
	classField   = lazyregexp.New(`(?m)^[^#\n]*(?:/spec/kubelet\b|\s(?:kubelet|userData):)`)
)

// classPatch finds where a patch of Kustomize's or Flux's changes what the nodes of an EC2NodeClass get.
func classPatch(content text.Text) (text.Origin, bool) {
	s := content.String()
	match := userDataPath().FindStringIndex(s)
	if match == nil && strings.Contains(s, "EC2NodeClass") && patchList().MatchString(s) {
		match = classField().FindStringIndex(s)
	}
	if match == nil {
		return text.Origin{}, false
	}
	return content.Slice(match[0], match[1]).TrimSpace().Origin(), true
}

// embeddedIn lists a document of an unknown kind that holds user data or a node group.
func embeddedIn(f file, content text.Text, at text.Origin) evidence {
	s := content.String()
	if !slices.Contains([]string{".yaml", ".yml", ".json", ".sh"}, path.Ext(f.name)) ||
		text.Mentions(s, "CustomResourceDefinition", "\"$schema\"", "openapi", "PolicyDocument", "\"Statement\"") {
		return evidence{}
	}
	if values := chartValues(f, content); values.why != "" {
		return values
	}
	return evidence{at: at, why: "this file holds a node group or its user data, in a form that is not read", remedy: checkOutput}
}

var userDataKey = lazyregexp.New(`(?m)^\s*userData: *[|>]`)

// chartValues lists a file that gives some chart the user data of Karpenter's nodes.
func chartValues(f file, content text.Text) evidence {
	s := content.String()
	if !isYAML(f.name) || !strings.Contains(s, "userData:") || strings.Contains(s, "CustomResourceDefinition") ||
		!text.Mentions(s, "odeClass", "odeclass", "odeTemplate", "amiFamily", "amiSelectorTerms") {
		return evidence{}
	}
	match := userDataKey().FindStringIndex(s)
	if match == nil {
		return evidence{}
	}
	return evidence{
		at:     content.OriginAt(match[0] + strings.Index(s[match[0]:], "userData")),
		why:    "this user data is for a chart or a resource that is not read with it",
		remedy: nameChart,
	}
}

var (
	reference = lazyregexp.New(`\$\$\{|%\{[ ~]*(?:if|for)\b|\{%|(?:^|[^'"])\{\{ *[-.\w]|` +
		`\$\{ *([A-Za-z_]\w*)(?:[.(\[][^}]*| *~?)\}`)
	predefined = []string{
		"HOME", "HOSTNAME", "PATH", "PWD", "RANDOM", "SECONDS", "LINENO", "BASH_SOURCE", "BASH_REMATCH", "PIPESTATUS",
	}
)

// placeholderIn finds a directive, or a ${name} that the text never sets and that so is meant for something else.
func placeholderIn(content text.Text) (text.Origin, bool) {
	s := content.String()
	if !text.Mentions(s, "${", "%{", "{{", "{%") || len(s) > boot.MaxBoot/16 {
		return text.Origin{}, false
	}
	for _, match := range reference().FindAllStringSubmatchIndex(s, -1) {
		if match[2] < 0 {
			return content.OriginAt(match[0]), true
		}
		name := s[match[2]:match[3]]
		if !slices.Contains(predefined, name) &&
			!text.Mentions(s, name+"=", name+"+=", "for "+name+" ", " "+name+";", " "+name+"\n", " "+name+" <") {
			return content.OriginAt(match[0]), true
		}
	}
	return text.Origin{}, false
}

// script is what the commands of a shell script show of where it runs.
type script struct {
	// bootstraps is set where it joins the machine that it runs on, as only user data does.
	bootstraps bool
	// operates is set where it takes arguments or makes cloud resources, as user data never does.
	operates bool
}

var operation = lazyregexp.New(`^(eksctl|terraform|tofu|helm|packer|kubectl (apply|create|replace)|` +
	`aws (ec2 (create-launch|run-instances)|eks (create|update-node)|cloudformation (create|deploy|update)|` +
	`autoscaling create|ssm send))`)

func readScript(source string) (s script) {
	parsed, err := syntax.NewParser().Parse(strings.NewReader(source[:min(len(source), boot.MaxBoot/16)]), "")
	if err != nil {
		// A broken script is still told by a line that is nothing but the call.
		return script{bootstraps: strings.Contains(source, "\n/etc/eks/bootstrap.sh ")}
	}
	var visit func(n syntax.Node, inFunction bool) bool
	visit = func(n syntax.Node, inFunction bool) bool {
		switch n := n.(type) {
		case *syntax.FuncDecl:
			syntax.Walk(n.Body, func(inner syntax.Node) bool { return visit(inner, true) })
			return false
		case *syntax.ParamExp:
			s.operates = s.operates || !inFunction && n.Param != nil && slices.Contains([]string{"1", "@", "#"}, n.Param.Value)
		case *syntax.CallExpr:
			var words []string
			for _, word := range n.Args {
				if literal := word.Lit(); len(words) > 0 || !slices.Contains([]string{"sudo", "bash", "sh", "exec"}, literal) {
					words = append(words, literal)
				}
			}
			command := strings.Join(words, " ") + " "
			s.bootstraps = s.bootstraps || strings.HasPrefix(command, "/etc/eks/bootstrap.sh ") ||
				strings.HasPrefix(strings.TrimPrefix(command, "/usr/bin/"), "nodeadm init ")
			s.operates = s.operates || operation().MatchString(command)
		}
		return true
	}
	syntax.Walk(parsed, func(n syntax.Node) bool { return visit(n, false) })
	return s
}
