package al2

import (
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/program/shell"
	"github.com/nodeboot/nodeboot/internal/text"
)

// wordEdits makes an option, or a part of kubelet's flags, of a word that bootstrap.sh does not know.
func (r *run) wordEdits(word shell.Arg) []finding.Edit {
	if edits := r.quoteExtraArgs(word); edits != nil || word.Split || isKubeletFlag(word.Text) {
		return edits
	}
	flag, _, hasValue := word.Cut("=")
	if hasValue && optionNamed(flag.String()) != nil {
		return finding.Respell(flag.OriginAt(0), flag.String()+"=", flag.String()+" ")
	}
	if strings.TrimLeft(flag.String(), "-–—") == flag.String() {
		return nil
	}
	return finding.Respell(flag.OriginAt(0), flag.String(), finding.Meant(strings.TrimLeft(flag.String(), "–—"), optionFlags()))
}

// quoteExtraArgs makes one word of the value of --kubelet-extra-args and those of kubelet's flags that follow it.
func (r *run) quoteExtraArgs(word shell.Arg) []finding.Edit {
	args := r.call.Args
	at := slices.IndexFunc(args, func(a shell.Arg) bool { return a.Origin() == word.Origin() && a.String() == word.String() })
	if at < 2 || args[at-2].String() != extraArgs.flag || args[at-1].Split {
		return nil
	}
	first, last := args[at-1].Word, args[at-1].Word
	var plain strings.Builder
	for i := at; i < len(args) && optionNamed(args[i].String()) == nil; i++ {
		isValue := isKubeletFlag(args[i-1].Text) && !strings.Contains(args[i-1].String(), "=")
		if !args[i].Split && !isKubeletFlag(args[i].Text) && !isValue {
			break
		}
		last = args[i].Word
		plain.WriteString(last.String())
	}
	quote := `'`
	// What a template fills in may hold an expansion too.
	mayExpand := func(s string) bool { return strings.ContainsAny(s, "$`") || text.HasHole(s) }
	if mayExpand(first.String()+plain.String()) && first.String()[0] != '\'' || first.String()[0] == '"' {
		quote = `"`
	}
	inner := strings.TrimSuffix(strings.TrimPrefix(first.String(), quote), quote)
	// Quotes within the words, or an expansion within single quotes, would change their meaning.
	if plain.Len() == 0 || strings.ContainsAny(inner+plain.String(), `"'\`) || quote == `'` && mayExpand(plain.String()) {
		return nil
	}
	edit := finding.Enclose.From(first, quote)
	edit.Other = last.OriginAt(0)
	return []finding.Edit{edit}
}

// withoutKubelet takes kubelet out of a call of systemctl, or the whole call if it has no other unit.
func withoutKubelet(c *shell.Call) finding.Edit {
	units := slices.DeleteFunc(slices.Clone(c.Args), func(a shell.Arg) bool {
		return strings.HasPrefix(a.String(), "-") || text.OneOf(a.String(), "start restart")
	})
	i := slices.IndexFunc(units, func(a shell.Arg) bool { return strings.HasPrefix(a.String(), "kubelet") })
	if i >= 0 && len(units) > 1 {
		return finding.RemoveWords.On(units[i].Word, "")
	}
	return finding.RemoveLine.On(text.At(c.At, c.Name+" "+text.Join(shell.Texts(c.Args), " ").String()), "")
}
