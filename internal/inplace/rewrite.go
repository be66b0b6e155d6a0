package inplace

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/boot"
	"github.com/nodeboot/nodeboot/internal/edit"
	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/internal/migrate"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/userdata"
	"github.com/nodeboot/nodeboot/internal/value"
	"github.com/nodeboot/nodeboot/target"
)

// lastAL2 is the last version of Kubernetes that AL2 has an image for.
const lastAL2 target.Version = 32

// bootAsWritten boots user data that has its references as holes, on AL2.
func (p *planner) bootAsWritten(userData text.Text, launch target.Launch) *node.Node {
	t := p.group.Target
	return boot.WithHints(target.Target{
		OS: target.AL2, Launch: launch, Kubernetes: min(t.Kubernetes, lastAL2), InstanceType: t.InstanceType,
	}, userData, boot.Hints{})
}

// separation is one of the ways to take user data apart.
type separation func(n *node.Node, isFixed func(string) bool) migrate.Separation

// separate takes a node's user data apart, and fails where something in it needs a person.
func (p *planner) separate(n *node.Node, with separation) (migrate.Separation, error) {
	if n.Fails() && n.Kubelet.Config.Len() == 0 {
		return migrate.Separation{}, fmt.Errorf("its user data cannot be followed as it is written: %s", n.Failures()[0].Cause)
	}
	s := with(n, p.refs.isFixed)
	p.entries = s.Entries
	if p.repairs && s.DropsSettings {
		return s, errors.New("the edit would delete a setting that has another fault")
	}
	for _, e := range s.Entries {
		if e.Outcome == migrate.NeedsPerson {
			return s, fmt.Errorf("%s: %s", e.Source.Origin(), e.Obstacle())
		}
	}
	return s, nil
}

// without gives a template's text after the cuts that lie in it. It takes those off the list.
func (t *template) without(cuts *[]migrate.Cut) (string, error) {
	content := t.text.String()
	offsetOf := func(c migrate.Cut) int { return t.text.Find(c.Statement.TrimSpace().OriginAt(0)) }
	own := slices.DeleteFunc(slices.Clone(*cuts), func(c migrate.Cut) bool { return offsetOf(c) < 0 })
	*cuts = slices.DeleteFunc(*cuts, func(c migrate.Cut) bool { return offsetOf(c) >= 0 })
	slices.SortFunc(own, func(a, b migrate.Cut) int { return offsetOf(b) - offsetOf(a) })
	for _, c := range own {
		statement := c.Statement.TrimSpace()
		from, to := offsetOf(c), offsetOf(c)+statement.Len()
		switch {
		case !strings.HasPrefix(content[min(from, len(content)):], statement.String()):
			return "", fmt.Errorf("%s: the statement is not written out in one piece", statement.Origin())
		case t.isGuarded(from, to):
			return "", fmt.Errorf("%s: a directive of the template decides whether it runs, and a NodeConfig would not follow that",
				statement.Origin())
		case c.With == "":
			content = cutOut(content, from, to)
		default:
			content = content[:from] + c.With + content[to:]
		}
	}
	return content, nil
}

// cutOut removes a statement, with its lines if it has them to itself.
func cutOut(content string, from, to int) string {
	first, _ := edit.LineAt(content, from)
	_, last := edit.LineAt(content, to)
	to = len(content) - len(strings.TrimLeft(strings.TrimPrefix(strings.TrimLeft(content[to:], " \t"), ";"), " \t"))
	before := strings.TrimSpace(content[first:from])
	if before != "" && before != "-" || strings.TrimSpace(content[to:last]) != "" {
		return content[:from] + content[to:]
	}
	if strings.HasSuffix(content[:first], "\n\n") && strings.HasPrefix(content[last:], "\n") {
		last++
	}
	return content[:first] + content[last:]
}

// onlyComments gives the comments of a script that has nothing else left, and reports whether it is such a one.
func onlyComments(script string) (comments string, idle bool) {
	for line := range strings.Lines(script) {
		switch line = strings.TrimSpace(line); {
		case line == "" || strings.HasPrefix(line, "#!"):
		case line[0] != '#' || strings.HasPrefix(line, directiveComment):
			return "", false
		default:
			comments += line + "\n"
		}
	}
	return comments, true
}

// nodeConfig spells a NodeConfig, or nothing for no settings. Flags and the cluster's details are always quoted,
// since a reference in them may turn out to be empty or a number.
func (r references) nodeConfig(cluster, settings *value.Value, comments string) string {
	if cluster.Len()+settings.Len() == 0 {
		return ""
	}
	var b strings.Builder
	b.WriteString(comments + "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec:\n")
	if cluster.Len() > 0 {
		b.WriteString("  cluster:\n")
	}
	for key, detail := range cluster.Fields() {
		fmt.Fprintf(&b, "    %s: %s\n", key, strconv.Quote(detail.Str()))
	}
	for key, section := range settings.Fields() {
		section = section.Clone()
		flags := section.Delete("flags")
		b.WriteString("  " + key + ":\n")
		if section.Len() > 0 {
			b.WriteString(indented("    ", value.EncodeReadableYAML(section).String()))
		}
		if flags.Len() > 0 {
			b.WriteString("    flags:\n")
		}
		for _, flag := range flags.Items() {
			b.WriteString("      - " + strconv.Quote(flag.Str()) + "\n")
		}
	}
	return r.restored(b.String())
}

var (
	mimeBoundary = lazyregexp.New(`(?im)\A\s*(?:[\w-]+:.*\n)*?content-type: *multipart/mixed;\s*boundary="?([^"\n;]+)`)
	partHeaders  = lazyregexp.New(`\A(?:[\w-]+: .*\n)*`)
)

func isWhole(userData string) bool {
	return strings.HasPrefix(userData, "#!") || strings.HasPrefix(userData, "#cloud-config") || mimeBoundary().MatchString(userData)
}

// withNodeConfig gives whole user data with a NodeConfig as its first part, and without the scripts that have nothing
// left to do. Their comments go above the NodeConfig. It mends what only AL2 put up with: a script without #!, and a
// closing boundary that is missing or ends in a backslash.
func (r references) withNodeConfig(userData string, cluster, settings *value.Value) (string, error) {
	match, hasConfig := mimeBoundary().FindStringSubmatch(userData), cluster.Len()+settings.Len() > 0
	switch {
	case match == nil && hasConfig:
		return r.withNodeConfig(asMultipart(userData), cluster, settings)
	case match == nil:
		return userData, nil
	}
	delimiter := "\n--" + match[1]
	body, epilogue, closed := strings.Cut(userData, delimiter+"--")
	if !closed {
		epilogue = "\n"
	}
	pieces := strings.Split(body, delimiter+"\n")
	if len(pieces) < 2 {
		return "", errors.New("its MIME document has no part")
	}
	var parts []string
	var comments strings.Builder
	for _, part := range pieces[1:] {
		headers := partHeaders().FindString(part)
		content := part[len(headers):]
		switch own, idle := onlyComments(content); {
		case !strings.Contains(headers, userdata.ShellScript) || strings.Contains(headers, "base64"):
		case idle && hasConfig:
			comments.WriteString(own)
			continue
		case !strings.HasPrefix(strings.TrimSpace(content), "#!") && !text.StartsWithHole(content):
			part = headers + "\n" + shebang + strings.TrimPrefix(content, "\n")
		}
		parts = append(parts, part)
	}
	if hasConfig {
		parts = slices.Insert(parts, 0,
			"Content-Type: "+userdata.NodeConfig+"\n\n"+r.nodeConfig(cluster, settings, comments.String()))
	}
	return strings.Join(append(pieces[:1], parts...), delimiter+"\n") + delimiter + "--" + strings.TrimPrefix(epilogue, `\`), nil
}

const shebang = "#!/bin/bash\n"

// asMultipart makes a MIME document of a script or a cloud-config.
func asMultipart(content string) string {
	boundary, kind := "BOUNDARY", userdata.ShellScript
	for strings.Contains(content, "--"+boundary) {
		boundary += "_"
	}
	if strings.HasPrefix(content, "#cloud-config") {
		kind = userdata.CloudConfig
	}
	return fmt.Sprintf("MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"%s\"\n\n"+
		"--%[1]s\nContent-Type: %s\n\n%s\n\n--%[1]s--\n", boundary, kind, strings.TrimRight(content, "\n"))
}

// keepsReferences fails if a reference of the old text is in none of the new, unless it has no meaning on AL2023.
func (p *planner) keepsReferences(n *node.Node, old text.Text, now string) error {
	var spent strings.Builder
	for _, name := range []string{
		"container-runtime", "aws-api-retry-attempts", "pause-container-account", "pause-container-version",
		"ip-family", "mount-bpf-fs",
	} {
		spent.WriteString(text.Show(n.Settings.Get("options", name).Str()))
	}
	for _, hole := range holesIn(old.String()) {
		if written := p.refs[hole]; written != "" && !strings.Contains(now, hole) && !strings.Contains(spent.String(), written) {
			return p.lostReference(old.OriginAt(strings.Index(old.String(), hole)), written)
		}
	}
	return nil
}

func (p *planner) lostReference(at text.Origin, written string) error {
	for _, f := range p.group.Findings.All {
		if f.Severity != diag.Note && f.At.String() == at.String() {
			return fmt.Errorf("%s: %s would be lost, since %s; fix or remove that first", at, written, f)
		}
	}
	return fmt.Errorf("%s: %s would be lost, since a NodeConfig has no place for all that it may hold; "+
		"write out the options that it stands for first", at, written)
}
