package inplace

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/nodeboot/nodeboot/internal/edit"
	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/userdata"
)

// filling is what gives a template file its variables. Variables is nil where they are not written out in one place.
type filling struct {
	*hclFile
	variables []*object
}

// templateAt finds the text that an origin is written in: a here-document, a string, a block of YAML or a whole file.
func (p *planner) templateAt(at text.Origin) (*template, error) {
	file, offset, err := edit.Locate(at)
	if err != nil {
		return nil, err
	}
	var t *template
	if isHCL(at.File()) {
		t, err = stringAround(file, offset)
	} else {
		t, err = p.wholeFile(file)
	}
	if err != nil {
		return nil, err
	}
	if body := file.String()[t.from:t.to]; t.dialect != quotedHCL && isManifest().MatchString(body) {
		if !t.narrow(offset) {
			return nil, fmt.Errorf("the user data at %s is not a block of YAML that starts with |", at)
		}
	}
	return t.read(p.refs), nil
}

var isManifest = lazyregexp.New(`(?m)^\s*(kind: *["']?(EC2NodeClass|ClusterConfig)|userData: *[|>])`)

func stringAround(file text.Text, offset int) (*template, error) {
	f, err := parseHCL(file)
	if err != nil {
		return nil, err
	}
	for _, n := range f.nodes {
		if t := f.templateOf(n); t != nil && holds(n, offset) {
			return t, nil
		}
	}
	return nil, fmt.Errorf("the user data at %s is computed", file.OriginAt(offset))
}

// wholeFile gives a file as a template, in the dialect of what reads it.
func (p *planner) wholeFile(file text.Text) (*template, error) {
	t, name := &template{file: file, to: file.Len()}, file.Origin().File()
	if strings.HasPrefix(file.String(), "\ufeff") {
		t.from = len("\ufeff")
	}
	var dirs []string
	for _, other := range p.group.Group.Files() {
		if isHCL(other) && !slices.Contains(dirs, path.Dir(other)) {
			dirs = append(dirs, path.Dir(other))
		}
	}
	for _, dir := range dirs {
		for _, f := range moduleFiles(p.fsys, dir, path.Base(name)) {
			if err := t.findFilling(f, path.Base(name)); err != nil {
				return nil, err
			}
		}
	}
	switch {
	case t.call != nil:
		t.dialect = terraform
	case slices.Contains(strings.Split(name, "/"), "templates") && isManifest().MatchString(file.String()):
		t.dialect = helm
	case len(dirs) > 0 && !isManifest().MatchString(file.String()) && p.isFilledIn(file.String()):
		return nil, fmt.Errorf("the path of the template %s is computed, so other templates may be used in its place", name)
	}
	return t, nil
}

// isFilledIn reports a file with a line that looks like a template's, and that the user data does not have as it is.
func (p *planner) isFilledIn(content string) bool {
	userData, _ := userdata.Gunzip(p.group.UserData) // Other text comes back as it is.
	return slices.ContainsFunc(strings.Split(content, "\n"), func(line string) bool {
		return strings.Contains(line, "${") && !strings.Contains(userData.String(), line)
	})
}

// findFilling notes each place in a file that fills in a template file of some name.
func (t *template) findFilling(f *hclFile, name string) error {
	for _, n := range f.nodes {
		call, ok := n.(*hclsyntax.FunctionCallExpr)
		if !ok || len(call.Args) == 0 || !namesFile(f.source(call.Args[0]), name) {
			continue
		}
		var variables *object
		switch block := f.blockAt(start(n)); {
		case call.Name == "templatefile" && len(call.Args) == 2:
			variables = f.objectOf(call.Args[1])
		case call.Name == "file" && block != nil && block.Type == "data" && slices.Index(block.Labels, "template_file") == 0:
			if vars := f.objectOf(block).get("vars"); vars != nil {
				variables = f.objectOf(vars.value)
			}
		default:
			continue
		}
		if t.call == nil {
			t.call = &filling{hclFile: f}
		} else if t.call.dir() != f.dir() {
			return errors.New("several modules fill in its template")
		}
		t.call.variables = append(t.call.variables, variables)
	}
	return nil
}

func namesFile(expression, name string) bool {
	return strings.Contains(expression, "/"+name+`"`) || strings.Contains(expression, `"`+name+`"`)
}

var blockStart = lazyregexp.New(`^\s*(-|(- +)?"?(userData|overrideBootstrapCommand)"?:) +\|[-+]?\s*(#.*)?$`)

// narrow makes the template the literal block of YAML around an offset, and reports whether there is one.
func (t *template) narrow(offset int) bool {
	content := t.file.String()
	isOutside := func(line string) bool { return strings.TrimSpace(line) == "" || isDirective(strings.TrimSpace(line)) }
	least := len(content)
	for at := offset; at >= t.from; {
		from, to := edit.LineAt(content, at)
		line := strings.TrimRight(content[from:to], "\r\n")
		if depth := len(indentOf(line)); !isOutside(line) && depth < least {
			if least = depth; blockStart().MatchString(line) && to <= offset {
				t.takeBlock(to, isOutside)
				return offset < t.to
			}
		}
		at = from - 1
	}
	return false
}

func (t *template) takeBlock(from int, isOutside func(string) bool) {
	rest, at := t.file.String()[from:t.to], from
	t.from, t.to, t.indent = from, from, ""
	for line := range strings.Lines(rest) {
		at += len(line)
		switch {
		case strings.TrimSpace(line) == "", isOutside(line) && (t.indent == "" || !strings.HasPrefix(line, t.indent)):
		case t.indent == "":
			t.indent, t.to = indentOf(line), at
		case strings.HasPrefix(line, t.indent):
			t.to = at
		default:
			return
		}
	}
}

// variable gives the expression that a template file's variable is filled in with, if all its users agree.
func (c *filling) variable(name string) (expression string) {
	for _, variables := range c.variables {
		if variables == nil || variables.get(name) == nil {
			return ""
		}
		own := variables.source(variables.get(name).value)
		if expression != "" && own != expression {
			return ""
		}
		expression = own
	}
	return expression
}

// local gives the definition of a module's local value, or nil.
func local(files []*hclFile, expression string) *item {
	name, isLocal := strings.CutPrefix(expression, "local.")
	for _, f := range files {
		for _, block := range f.body.Blocks {
			if it := f.objectOf(block).get(name); isLocal && block.Type == "locals" && it != nil {
				return it
			}
		}
	}
	return nil
}

// inner gives the expression of a reference, or of a string that is one reference and nothing else.
func inner(written string) string {
	s := strings.TrimSpace(written)
	if unquoted := strings.Trim(s, `"`); strings.HasPrefix(unquoted, "${") && len(referenceSpans(unquoted, terraform)) == 1 &&
		referenceSpans(unquoted, terraform)[0][1] == len(unquoted) {
		return strings.Trim(unquoted[2:len(unquoted)-1], " ~")
	}
	return s
}
