package shipped

import (
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/linux"
	"github.com/nodeboot/nodeboot/internal/program/shell"
	"github.com/nodeboot/nodeboot/internal/value"
	"github.com/nodeboot/nodeboot/target"
)

var (
	ownerTooLate = finding.Define("file-owner-too-late", diag.Warning,
		"A file's owner is created by a hook, after the file is written",
		"Files with an `owner` are written after `packages` and `users`, and before any hook. An owner that does not exist by "+
			"then keeps the node out. The finding is a note where one of the spec's packages may create the user too.")
	ownerMissing = finding.Define("file-owner-missing", diag.Warning,
		"Nothing creates a file's owner",
		"A file whose user or group does not exist keeps the node out. Nothing is reported where a package, or code that "+
			"nodeboot cannot read, comes before the file. The finding is a note where the image may be a build of your own.")
)

// checkOwner reports the first of a file's user and group that does not exist when the file is written.
func (p *Programs) checkOwner(file *value.Value) {
	user, group, _ := strings.Cut(file.Get("owner").Str(), ":")
	for _, account := range [][2]string{{"user", user}, {"group", group}} {
		kind, name := account[0], account[1]
		if name == "" || p.declaresAccount(kind, name) {
			continue
		}
		if exists, before := p.m.HasAccount(name), len(p.m.Calls()); exists != shell.Yes {
			p.m.AtEnd(func() { p.reportOwner(file, kind, name, exists, linux.AccountCreator(p.m.Calls()[before:], name)) })
			return
		}
	}
}

// declaresAccount mirrors users.sh, which gives each user a group of the same name.
func (p *Programs) declaresAccount(kind, name string) bool {
	mayBe := func(v *value.Value) bool { return v.Str() == name || !v.Known() }
	return slices.ContainsFunc(p.m.Node.Declared.Get("users").Items(), func(user *value.Value) bool {
		return mayBe(user.Get("name")) || kind == "group" && slices.ContainsFunc(user.Get("groups").Items(), mayBe)
	})
}

// reportOwner takes the later command that creates the account, if there is one.
func (p *Programs) reportOwner(file *value.Value, kind, name string, exists shell.Answer, creator *shell.Call) {
	n, at, filePath := p.m.Node, file.Get("owner").Where(), file.Get("path").Str()
	add := "add the user to users"
	if kind == "group" {
		add = "list the group under the groups of an entry of users"
	}
	switch {
	case creator != nil:
		f := n.Findings.Add(ownerTooLate, at, "%s creates the %s %s, but runs after %s is written", p.scriptOf(creator), kind, name,
			filePath).So("the node stays out unless the %s exists before", kind).About(finding.File, filePath).
			Fixf("%s, or remove owner and run chown in the hook", add)
		if exists == shell.Maybe {
			f.As(diag.Note)
		}
	case exists == shell.No:
		f := n.Findings.Add(ownerMissing, at, "nothing has created the %s %s, the owner of %s", kind, name, filePath).
			So("the node stays out unless its image has that %s", kind).About(finding.File, filePath).Fixf("%s, or correct owner", add)
		// Karpenter also launches images of one's own, unless its alias pins a release.
		if n.Target.Launch != target.Managed && n.Target.AMIRelease == "" {
			f.As(diag.Note)
		} else {
			n.Doubt("whether the image has the " + kind + " " + name)
		}
	}
}

// scriptOf names what runs a command, for a message.
func (p *Programs) scriptOf(c *shell.Call) string {
	for _, hooks := range p.m.Node.Declared.Get("hooks").Fields() {
		for _, hook := range hooks.Items() {
			if hook.Get("run").Text().Find(c.At) >= 0 {
				return "the hook " + hook.Get("name").Str()
			}
		}
	}
	return c.Name + " (" + c.At.Mention().String() + ")"
}
