package rules

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/internal/linux"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/text"
)

var templateEscape = finding.Define("template-escape", diag.Warning,
	"A script holds a template's syntax that nothing has filled in",
	"Terraform turns `$${` into `${`, and no other pair of dollar signs into one. Anywhere else, bash reads `$$` as "+
		"its process ID. A directive such as `%{ if }` is a command that does not exist, and all between it and its end runs. "+
		"A backslash that was meant for an outer here-document or string, or one too few of them, changes a command as well.")

func init() {
	register(templateEscapes)
	register(strayBackslashes)
}

// templateEscapes reports the first of each kind in a script, since they share their cause.
func templateEscapes(n *node.Node) {
	reported := map[*node.Script]bool{}
	for _, step := range n.Steps {
		for _, statement := range step.Syntax {
			offset := doubledDollar(statement)
			if offset < 0 || reported[step.Script] {
				continue
			}
			// Outside quotes the shell's reader has said so.
			at := step.Script.Source.OriginAt(offset)
			isSaid := func(f *finding.Finding) bool { return f.Rule == linux.ShellSyntax && f.At.String() == at.String() }
			if at.IsUser() && n.Findings.Find(isSaid) == nil {
				reported[step.Script] = true
				n.Findings.Add(templateEscape, at, "bash reads $$ as its process ID").
					So("what follows is text, and is not expanded").
					Fixf("write one dollar sign; only in a Terraform template is $${ the way to write ${")
			}
		}
	}
	for _, c := range n.Calls {
		if strings.HasPrefix(c.Name, "%{") && c.At.IsUser() {
			n.Findings.Add(templateEscape, c.At, "this is a directive of a Terraform template, and nothing has applied it").
				So("bash takes it for a command").Fixf("read the file with templatefile, not file")
			return
		}
	}
}

var meantForExpansion = lazyregexp.Whole(`(?s)(?:\(|\{[#!]?[A-Za-z_]|[A-Za-z]\w).*`)

// doubledDollar gives the offset of the first $$ that stands before what one dollar sign would expand, or -1.
func doubledDollar(statement *syntax.Stmt) int {
	at := -1
	syntax.Walk(statement, func(visited syntax.Node) bool {
		var parts []syntax.WordPart
		switch word := visited.(type) {
		case *syntax.Word:
			parts = word.Parts
		case *syntax.DblQuoted:
			parts = word.Parts
		}
		for i := 1; i < len(parts) && at < 0; i++ {
			id, _ := parts[i-1].(*syntax.ParamExp)
			next, _ := parts[i].(*syntax.Lit)
			if id != nil && next != nil && id.Short && id.Param != nil && id.Param.Value == "$" && meantForExpansion(next.Value) {
				at = int(id.Pos().Offset())
			}
		}
		return at < 0
	})
	return at
}

// takeCode are the commands whose arguments are text or programs, in which a dollar sign is often meant to stay.
const takeCode = "echo printf sed awk gawk grep egrep jq yq perl python python3 envsubst logger bash sh su ssh tee cat tr " +
	"xargs find watch crontab systemd-run docker nerdctl ctr aws kubectl"

var (
	isExpansion = lazyregexp.Whole(`\$(?:\(.+\)|\{\w+\}|[A-Za-z_]\w*)`)
	// addsLetterN matches a sed command whose text starts with \n: the backslash only ends the command's name.
	addsLetterN = lazyregexp.Whole(`(?s)(?:\d+|\$|/.*/) *[aic]\\n(?:source|export|\.|set|[A-Z_]+=).*`)
)

func strayBackslashes(n *node.Node) {
	for _, c := range n.Calls {
		for _, arg := range c.Args {
			switch at := arg.Word.Origin(); {
			case !at.IsUser():
			case c.Name == "sed" && addsLetterN(arg.String()):
				n.Findings.Add(templateEscape, at, "sed drops this backslash").So("the line that it adds starts with the letter n").
					Fixf("double the backslash, or leave \\n out")
				return
			case isExpansion(arg.String()) && strings.HasPrefix(strings.TrimPrefix(arg.Word.String(), `"`), `\$`) &&
				!text.OneOf(c.Name, takeCode) && !n.Fails():
				n.Findings.Add(templateEscape, at, "the backslash keeps bash from expanding this").So("%s gets the text %s", c.Name, arg).
					Fixf("remove the backslash")
				return
			}
		}
	}
}
