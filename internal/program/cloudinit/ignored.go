package cloudinit

import (
	"encoding/base64"
	"strings"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/program/shell"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/userdata"
)

var ignoredPart = finding.Define("ignored-part", diag.Warning,
	"Nothing on the node reads a part of the user data",
	"cloud-init picks a handler by a MIME part's `Content-Type`, or by the first line of bare user data, and skips "+
		"what it does not know with one line in its log. It also saves scripts by file name, so of two with one "+
		"name only the last runs. The finding is an error where the part is what joins the node.")

// usualTypes are those that a misspelt Content-Type is compared with.
var usualTypes = []string{userdata.ShellScript, userdata.CloudConfig, userdata.Boothook}

// ignore reports a part for which cloud-init has no handler.
func (c *CloudInit) ignore(part userdata.Part) {
	content, at := part.Content, part.At.Or(part.Content.Origin())
	body := strings.TrimSpace(content.String())
	typed := !text.OneOf(part.Type, "text/plain "+userdata.NotMultipart)
	if !shell.Mentions(body, "") || mayBeNodeConfig(part, typed) {
		return
	}
	var f *finding.Finding
	switch decoded, _ := decodeBase64(content); {
	case typed:
		f = c.Report(ignoredPart, at, "nothing reads a part of type %s", part.Type).
			Fixf("use Content-Type: text/x-shellscript for a script, and text/cloud-config for cloud-config")
		if near := finding.Closest(part.Type, usualTypes); near != "" {
			f.Fixf("write Content-Type: %s", near)
		}
		f.Editing(part.Retype(meantType(part))...)
	case strings.HasPrefix(decoded.String(), "#"):
		content, f = decoded, c.Report(ignoredPart, at, "the text is base64 that nothing decodes").Fixf(declareBase64)
	case looksLikeConfig(body):
		f = c.Report(ignoredPart, content.Origin(), "the first line is not exactly #cloud-config").
			Fixf("make #cloud-config the first line")
		first, _, _ := content.Cut("\n")
		first = first.TrimSpace()
		f.Editing(finding.Respell(first.OriginAt(0), first.String(), finding.Meant(first.String(), []string{"#cloud-config"}))...)
	case strings.Contains(body, "apiVersion:") && strings.Contains(body, "NodeConfig"):
		f = c.Report(ignoredPart, at, "%s has no nodeadm to read a NodeConfig", c.Image).
			Fixf("call /etc/eks/bootstrap.sh from a script, or launch AL2023")
	case strings.HasPrefix(body, "[settings") || strings.HasPrefix(body, "settings.") || strings.HasPrefix(body, "<powershell>"):
		f = c.Report(ignoredPart, at, "this is user data for another operating system").
			Fixf("write it for %s, or launch the image that it is for", c.Image)
	default:
		f = c.NoShebang(content)
	}
	c.Skip(Script{Name: part.Filename, Text: content}, f.So("cloud-init logs it as unhandled and none of it takes effect"))
}

// meantType gives the type that a part's own misspells, or names in other words while its content agrees.
func meantType(part userdata.Part) string {
	switch content := part.Content.String(); {
	case strings.HasPrefix(content, "#!") && (strings.Contains(part.Type, "sh") || strings.Contains(part.Type, "script")):
		return userdata.ShellScript
	case strings.HasPrefix(content, "#cloud-config") &&
		(strings.Contains(part.Type, "yaml") || strings.Contains(part.Type, "config")):
		return userdata.CloudConfig
	}
	return finding.Meant(part.Type, usualTypes)
}

// mayBeNodeConfig reports a part that nodeadm may read, and that is therefore the distro's to judge.
func mayBeNodeConfig(part userdata.Part, typed bool) bool {
	body := strings.TrimSpace(part.Content.String())
	_, encoded := decodeBase64(part.Content)
	switch named := strings.Contains(body, "NodeConfig"); {
	case strings.Contains(body, "node.eks.aws/") && !strings.HasPrefix(body, "#!"):
		return true
	case part.Type == userdata.NotMultipart && (encoded || named):
		return true
	default: // It may have that shape, and a kind that is not known yet.
		return !typed && !named && !part.Content.Known() && userdata.TypeByContent(part.Content) == userdata.NodeConfig
	}
}

func looksLikeConfig(body string) bool {
	for line := range strings.Lines(body) {
		if key, _, found := strings.Cut(line, ":"); found && text.OneOf(key, userdata.CloudConfigKeys) {
			return true
		}
	}
	return false
}

const declareBase64 = "write it as plain text, or add Content-Transfer-Encoding: base64"

func decodeBase64(t text.Text) (decoded text.Text, ok bool) {
	data, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(t.String()), ""))
	if err != nil {
		return text.Text{}, false
	}
	return t.Decoded("base64", string(data)), true
}
