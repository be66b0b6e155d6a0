package inplace

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/nodeboot/nodeboot/internal/carrier"
	"github.com/nodeboot/nodeboot/internal/edit"
	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/internal/migrate"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/userdata"
	"github.com/nodeboot/nodeboot/internal/value"
	"github.com/nodeboot/nodeboot/target"
)

// The inputs of terraform-aws-modules/eks.
const (
	preInput      = "pre_bootstrap_user_data"
	postInput     = "post_bootstrap_user_data"
	argsInput     = "bootstrap_extra_args"
	templateInput = "user_data_template_path"
	preParts      = "cloudinit_pre_nodeadm"
	postParts     = "cloudinit_post_nodeadm"
	typeInput     = "ami_type"
)

// input is a module's input that goes into AL2's user data.
type input struct {
	carrier.Input
	item *item
	*template
	// elsewhere is set where the text is not written at the input, but in a local value or a file.
	elsewhere bool
	// rest is the text without what has gone into the NodeConfig.
	rest string
}

func (in *input) text() text.Text {
	if in == nil {
		return text.Text{}
	}
	return in.template.text
}

// readInput gives nil for an input that is not given, or is written as empty.
func (p *planner) readInput(m *carrier.Module, name string) (*input, error) {
	given, ok := m.Inputs[name]
	if !ok {
		return nil, nil
	}
	f, offset, err := hclAt(given.Key)
	if err != nil {
		return nil, err
	}
	in := &input{Input: given, item: f.itemAround(offset)}
	if in.item == nil || in.item.name != name {
		return nil, fmt.Errorf("%s: %s is computed", given.Key, name)
	}
	written := f.source(in.item.value)
	if written == `""` || written == "null" {
		return nil, nil
	}
	if in.template = f.templateOf(in.item.value); in.template == nil {
		in.template, in.elsewhere = p.follow(f, in.item.value, given.Text), true
	}
	if in.template == nil {
		if p.mayBeNull(f, in.item.value) {
			return nil, fmt.Errorf(`%s: %s may be null, which a here-document does not take; write "" for that first`, given.Key, name)
		}
		in.template = &template{text: p.refs.hole(f.OriginAt(start(in.item.value)), "${"+written+"}")}
		if name != argsInput {
			in.template.text = text.Concat(in.template.text, text.Plain("\n"))
		}
		return in, nil
	}
	in.read(p.refs)
	return in, nil
}

// defined gives the definition of an expression that is a local value, and else the expression.
func (p *planner) defined(f *hclFile, expression hclsyntax.Expression) (*hclFile, hclsyntax.Expression) {
	if definition := local(moduleFiles(p.fsys, f.dir(), "locals"), f.source(expression)); definition != nil {
		return definition.in.hclFile, definition.value
	}
	return f, expression
}

func (p *planner) mayBeNull(f *hclFile, expression hclsyntax.Expression) bool {
	f, expression = p.defined(f, expression)
	return slices.ContainsFunc(results(expression), func(e hclsyntax.Expression) bool { return f.source(e) == "null" })
}

// follow gives the template that an expression stands for whatever the variables are, or nil.
func (p *planner) follow(f *hclFile, expression hclsyntax.Expression, result text.Text) *template {
	f, expression = p.defined(f, expression)
	call, ok := expression.(*hclsyntax.FunctionCallExpr)
	if !ok {
		return f.templateOf(expression)
	}
	file, _, err := edit.Locate(result.OriginAt(0))
	if err != nil || len(call.Args) == 0 || !namesFile(f.source(call.Args[0]), path.Base(file.Origin().File())) {
		return nil
	}
	switch t := (&template{file: file, to: file.Len()}); {
	case call.Name == "file":
		return t
	case call.Name == "templatefile" && len(call.Args) == 2:
		t.dialect, t.call = terraform, &filling{f, []*object{f.objectOf(call.Args[1])}}
		return t
	}
	return nil
}

// moduleScript is AL2's user data as the module writes it, around the inputs.
func moduleScript(pre, args, post *input, bootstraps bool) text.Text {
	own := func(s string) text.Text { return text.By("the module", s) }
	if !bootstraps {
		script := pre.text()
		if !strings.HasPrefix(script.String(), "#!") {
			script = text.Concat(own(shebang), script)
		}
		return userdata.Multipart([]userdata.Part{{Type: userdata.ShellScript, Content: script}})
	}
	detail := func(what string) text.Text { return text.Hole(text.Program("the module"), "the cluster's "+what) }
	return text.Concat(own("#!/bin/bash\nset -e\n"), pre.text(), own("\n/etc/eks/bootstrap.sh "), detail("name"), own(" "),
		args.text().TrimSpace(), own(" --b64-cluster-ca "), detail("CA"), own(" --apiserver-endpoint "), detail("endpoint"),
		own("\n"), post.text())
}

var moduleVariable = lazyregexp.New(`\$\{?(B64_CLUSTER_CA|API_SERVER_URL)\b`)

// moduleInputs turns the named inputs for AL2 into parts for nodeadm. It reports whether any part is needed.
func (p *planner) moduleInputs(m *carrier.Module, bootstraps bool, names ...string) (bool, error) {
	inputs := map[string]*input{}
	var templates []*template
	for _, name := range names {
		in, err := p.readInput(m, name)
		if err != nil {
			return false, err
		}
		if in != nil {
			inputs[name], templates = in, append(templates, in.template)
		}
	}
	pre, args, post := inputs[preInput], inputs[argsInput], inputs[postInput]
	if pre == nil && args == nil && post == nil {
		return false, nil
	}
	if pre == nil {
		pre = &input{template: &template{}} // Flags that are worked out at boot need a script.
	}
	settings, err := p.separateInputs(pre, args, post, bootstraps)
	if err != nil {
		return false, err
	}
	if !isFrom(m, withAL2023) && !bootstraps && settings.Len() == 0 {
		// Such a release hands the script on as it is, whatever the image.
		if pre.file.Len() > 0 {
			p.edits = append(p.edits, pre.rewrite(p.refs, pre.head(false)+pre.rest)...)
		}
		return false, nil
	}
	var first, last []string
	var comments strings.Builder
	for _, in := range []*input{pre, post} {
		if in == nil {
			continue
		}
		own, idle := onlyComments(in.rest)
		if idle && !in.elsewhere && (settings.Len() > 0 || own == "") {
			comments.WriteString(own)
			continue
		}
		if part := p.scriptPart(in, bootstraps && m.Bootstraps, idle); in == pre {
			first = append(first, part...)
		} else {
			last = append(last, part...)
		}
	}
	if config := p.refs.nodeConfig(nil, settings, comments.String()); config != "" {
		if config, err = p.inModuleScope(config, templates...); err != nil {
			return false, err
		}
		first = slices.Insert(first, 0, part(userdata.NodeConfig, heredoc(config)))
	}
	return true, cmp.Or(p.putParts(m, preParts, first, pre, args), p.putParts(m, postParts, last, post))
}

// separateInputs gives the settings that the inputs hold, and leaves each script with its rest.
func (p *planner) separateInputs(pre, args, post *input, bootstraps bool) (*value.Value, error) {
	launch := target.Managed
	if bootstraps {
		launch = target.SelfManaged
	}
	script := moduleScript(pre, args, post, bootstraps)
	n := p.bootAsWritten(script, launch)
	s, err := p.separate(n, migrate.Separate)
	if err != nil {
		return nil, err
	}
	if !bootstraps {
		s.AccountEmpty()
	}
	now := p.refs.nodeConfig(nil, s.Settings, "")
	for _, in := range []*input{pre, post} {
		if in == nil {
			continue
		}
		if in.rest, err = in.without(&s.Cuts); err != nil {
			return nil, err
		}
		if name := moduleVariable().FindString(in.rest); name != "" {
			return nil, fmt.Errorf("%s: the module sets %s only for AL2", in.Key, strings.Trim(name, "${"))
		}
		now += in.rest
	}
	// What is left is the module's own call. Where it works flags out at boot, the script before it takes that over.
	for _, c := range s.Cuts {
		if c.With != "" {
			pre.rest, now = strings.TrimLeft(strings.TrimRight(pre.rest, "\n")+"\n"+c.With+"\n", "\n"), now+c.With
		}
	}
	if post != nil {
		for _, match := range assignment().FindAllStringSubmatch(pre.rest, -1) {
			if name := match[1] + match[2]; slices.Contains(word().FindAllString(post.rest, -1), name) {
				return nil, fmt.Errorf("%s: it uses %s of %s, and the two become separate scripts", post.Key, name, preInput)
			}
		}
	}
	return s.Settings, p.keepsReferences(n, script, now)
}

var (
	assignment = lazyregexp.New(`(?m)^\s*(?:(?:export +)?(\w+)=|(?:function +)?(\w+) *\(\))`)
	word       = lazyregexp.New(`\w+`)
)

// head gives the lines that a script needs above it to run as it did in the module's user data for AL2.
func (in *input) head(stopsOnError bool) string {
	switch {
	case stopsOnError:
		return shebang + "set -e\n"
	case strings.HasPrefix(in.rest, "#!"), text.StartsWithHole(in.rest) && strings.HasPrefix(in.Text.String(), "#!"):
		return ""
	}
	return shebang
}

// scriptPart gives the part for what is left of a script, if anything is.
func (p *planner) scriptPart(in *input, stopsOnError, idle bool) []string {
	head := in.head(stopsOnError)
	if !in.elsewhere {
		script := in.rest
		if first, rest, _ := strings.Cut(script, "\n"); stopsOnError && first+"\n" == shebang {
			script = rest // It was a comment in the module's script.
		}
		return []string{part(userdata.ShellScript, heredoc(head+p.refs.spell(strings.TrimRight(script, "\n"), terraform)))}
	}
	if in.file.Len() > 0 {
		p.edits = append(p.edits, in.rewrite(p.refs, in.rest)...)
	} else if in.rest != in.text().String() {
		return []string{part(userdata.ShellScript, heredoc(head+p.refs.spell(in.rest, terraform)))}
	}
	written := in.item.in.source(in.item.value)
	switch {
	case idle:
		return nil
	case head == "":
		return []string{part(userdata.ShellScript, written+"\n")}
	}
	return []string{part(userdata.ShellScript, heredoc(head+"${"+written+"}"))}
}
