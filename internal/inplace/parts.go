package inplace

import (
	"fmt"
	"path"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/nodeboot/nodeboot/internal/edit"
	"github.com/nodeboot/nodeboot/internal/userdata"
)

// cloudInitPart gives the part of a cloudinit_config whose content is the template, or nil.
func (p *planner) cloudInitPart(t *template) *object {
	name := t.file.Origin().File()
	for _, f := range moduleFiles(p.fsys, path.Dir(p.group.At.File()), "content") {
		for _, n := range f.nodes {
			block, ok := n.(*hclsyntax.Block)
			if !ok || block.Type != "part" || block.Body.Attributes["content"] == nil {
				continue
			}
			content := block.Body.Attributes["content"].Expr
			if own := f.templateOf(content); own != nil && f.Origin().File() == name && own.from == t.from ||
				!isHCL(name) && namesFile(f.source(content), path.Base(name)) {
				return f.objectOf(block)
			}
		}
	}
	return nil
}

// addPart puts a NodeConfig into a cloudinit_config, before the part that it was taken from.
func (p *planner) addPart(t *template, before *object, config string) error {
	if config == "" {
		return nil
	}
	config, err := p.inModuleScope(config, t)
	if err != nil {
		return err
	}
	block := "part " + strings.TrimSuffix(part(userdata.NodeConfig, heredoc(config)), ",\n") + "\n\n"
	at, _ := edit.LineAt(before.String(), before.open)
	if strings.TrimSpace(before.String()[at:before.open]) != "part" {
		return fmt.Errorf("%s: the part does not start a line", before.OriginAt(before.open))
	}
	p.edits = append(p.edits, edit.Edit{File: before.Text, From: at, To: at, Text: indented(before.lineIndent(at), block)})
	return nil
}

// inModuleScope spells a NodeConfig for Terraform source. A template file's variable becomes what fills it in.
func (p *planner) inModuleScope(config string, templates ...*template) (string, error) {
	scope := references{}
	for _, hole := range holesIn(config) {
		scope[hole] = p.refs[hole]
		for _, t := range templates {
			if t.call == nil || !strings.Contains(t.text.String(), hole) {
				continue
			}
			expression := t.call.variable(inner(p.refs[hole]))
			if expression == "" {
				return "", fmt.Errorf("%s: %s has a meaning only in its template file", t.file.Origin().File(), p.refs[hole])
			}
			scope[hole] = "${" + inner(expression) + "}"
		}
	}
	return scope.spell(config, terraform), nil
}

// part spells a part of a MIME document as an item of a list.
func part(kind, content string) string {
	return "{\n" + indented("  ", fmt.Sprintf("content_type = %q\ncontent      = %s", kind, content)) + "},\n"
}
