package boot

import (
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/distro"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/userdata"
	"github.com/nodeboot/nodeboot/target"
)

// Likeliest returns the OS that user data resembles most, and whether it surely is an EKS node's.
func Likeliest(userData text.Text) (os target.OS, sure bool) {
	return likeliest(userdata.NewInput(userData))
}

func likeliest(userData *userdata.Input) (os target.OS, sure bool) {
	os, score := distro.Likeliest(userData.Start())
	return os, score >= distro.Sure
}

// openings are how the forms of user data start, in lower case. Any other file may well name nodeadm or
// bootstrap.sh, as a unit, a lock file or a schema does.
var openings = []string{
	"#!", "#cloud-", "mime-version:", "content-type:", "<powershell>", "[settings", "settings.",
	"apiversion: node.eks.aws", `apiversion: "node.eks.aws`, "kind: nodeconfig", "/etc/eks/bootstrap.sh ",
}

// IsUserData reports whether a file that nobody has called user data surely is that of an EKS node.
func IsUserData(file text.Text) bool {
	content := Readable(file)
	return Opens(content) && distro.IsSure(content)
}

// Opens reports whether a text starts as one of the forms of user data does.
func Opens(content string) bool {
	for line := range strings.Lines(content) {
		line = strings.ToLower(strings.TrimSpace(line))
		switch {
		case slices.ContainsFunc(openings, func(opening string) bool { return strings.HasPrefix(line, opening) }):
			return true
		case strings.HasPrefix(line, "{"):
			// Only a NodeConfig's own JSON has its version unescaped and as a whole string.
			return strings.Contains(content, `"node.eks.aws/v1alpha1"`) && strings.Contains(content, `"NodeConfig"`)
		case line != "" && line != "---" && line[0] != '#':
			return false
		}
	}
	return false
}

// Readable is the start of user data as its author sees it.
func Readable(userData text.Text) string { return userdata.NewInput(userData).Start() }
