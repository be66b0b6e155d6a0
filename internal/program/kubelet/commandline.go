package kubelet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
)

var (
	// UnknownFlag reports a flag that the version does not have.
	UnknownFlag = finding.DefineFatal("kubelet-unknown-flag", finding.Services, program,
		"This version of kubelet does not have the flag",
		"kubelet exits on a flag that it does not know: a misspelt one, one that was removed or is not added yet, or an "+
			"option of `bootstrap.sh`. User data that worked before an upgrade can fail this way.")
	strayArgument = finding.DefineFatal("kubelet-stray-argument", finding.Services, program,
		"kubelet's command line has a word that is not a flag",
		"kubelet takes only flags. The usual causes are a space inside a value, missing dashes, and a boolean flag "+
			"whose value follows a space instead of `=`.")
)

// bootstrapOptions belong to bootstrap.sh, and are often put among kubelet's by mistake.
var bootstrapOptions = map[string]string{
	"use-max-pods": "--max-pods", "dns-cluster-ip": "--cluster-dns", "kubelet-extra-args": "", "b64-cluster-ca": "",
	"apiserver-endpoint": "", "enable-docker-bridge": "", "docker-config-json": "", "containerd-config-file": "",
	"ip-family": "", "service-ipv6-cidr": "", "local-disks": "", "aws-api-retry-attempts": "", "cluster-id": "",
	"pause-container-account": "", "pause-container-version": "", "enable-local-outpost": "", "mount-bpf-fs": "",
}

// applyFlags checks each flag, and folds the valid ones into the configuration.
func (s *startup) applyFlags(flags []*Flag) {
	// After a fault or an unknown word, a stray word says nothing new.
	skipStray := false
	for i := 0; i < len(flags); i++ {
		f, before := flags[i], len(s.found.All)
		if n := s.splitSubstitution(flags[i:]); n > 0 {
			i += n
			s.broken[f.Field.String()], skipStray = true, true
			continue
		}
		switch {
		case f.Opaque():
			s.partial, skipStray = true, true
			s.found.Add(unchecked, f.origin(), "%s is not known yet, and may add or override any kubelet flag", f.Words[0]).
				Fixf("to have it checked, write the flags out")
			continue
		case f.Name == "":
			if !skipStray {
				s.reportStray(f, flags[:i])
			}
			skipStray = true
			continue
		case f.spec == nil || !f.spec.existsIn(s.version) || f.spec.windows && !s.windows:
			s.reportUnknownFlag(f)
		case f.Value == nil:
			s.found.Take(&f.faults)
			s.broken[f.Field.String()] = true
		default:
			s.fold(f)
		}
		skipStray = s.failedSince(before)
	}
}

// maxSubstitutionFlags bounds the search for the end of a command substitution.
const maxSubstitutionFlags = 64

// splitSubstitution reports a $(command with spaces) that was split into words, and says how many more flags it spans.
func (s *startup) splitSubstitution(flags []*Flag) int {
	open := func(line string) bool {
		return strings.Contains(line, "$(") && strings.Count(line, "(") > strings.Count(line, ")") ||
			strings.Count(line, "`")%2 == 1 || strings.Count(line, "{{") > strings.Count(line, "}}")
	}
	first := text.Join(flags[0].Words, " ")
	if !open(first.String()) {
		return 0
	}
	words := slices.Clone(flags[0].Words)
	for n := 1; n < min(len(flags), maxSubstitutionFlags); n++ {
		words = append(words, flags[n].Words...)
		line := text.Join(words, " ").String()
		if open(line) {
			continue
		}
		at := first.OriginAt(strings.IndexAny(first.String(), "$`{")).Or(first.Origin())
		what := "the command substitution is not expanded, because no shell reads it here"
		if strings.Contains(first.String(), "{{") {
			what = "the template is not expanded"
		}
		s.found.Add(unexpanded, at, "in %q, %s: the text is split at its spaces into stray arguments", line, what).
			So(exits).About(finding.Flag, flags[0].Name).Over(words[len(words)-1]).Fixf(expandFix)
		return n
	}
	return 0
}

func (s *startup) reportStray(f *Flag, earlier []*Flag) {
	word := f.Words[0].String()
	name, _, _ := strings.Cut(strings.TrimLeft(word, "–—−"), "=")
	previous := &Flag{}
	if n := len(earlier); n > 0 && earlier[n-1].origin().IsUser() {
		previous = earlier[n-1]
	}
	fix := "remove it; if it is part of the value before it, remove the space or put that value in quotes"
	var edits []finding.Edit
	switch {
	case flagNamed(strings.TrimLeft(name, "-")) != nil:
		fix = "start it with two plain dashes: --" + strings.TrimLeft(name, "-")
		if written, _, hasValue := strings.Cut(word, "="); hasValue || written != name {
			edits = finding.Respell(f.origin(), written, "--"+strings.TrimLeft(name, "-"))
		}
	case previous.spec != nil && !previous.hasValue:
		fix = fmt.Sprintf("a boolean flag takes its value only after '=': write --%s=%s", previous.Name, word)
		if flag := previous.Words[0].String(); word == "true" || word == "false" {
			edits = finding.Respell(previous.origin(), flag+" "+word, flag+"="+word)
		}
	case previous.spec != nil && previous.Text.Len() == 0:
		fix = "remove the space after --" + previous.Name + "="
	case previous.Value.Kind() >= value.List:
		fix = "separate the items of --" + previous.Name + " with commas and no spaces"
	}
	problem := fmt.Sprintf("the stray argument %q is not a flag", word)
	if previous.spec != nil {
		problem = fmt.Sprintf("the stray argument %q after --%s is not a flag", word, previous.Name)
	}
	refuse(s.found, strayArgument, f.origin(), word, problem, fix).Editing(edits...)
}

func (s *startup) reportUnknownFlag(f *Flag) {
	written, _, _ := strings.Cut(f.Words[0].String(), "=")
	var problem string
	fix := "remove it"
	switch spec := f.spec; {
	case spec == nil:
		problem, fix = "kubelet has no flag "+written, s.suggestFlag(strings.TrimLeft(f.Name, "-"))
		if s.future && fix == "remove it" {
			s.reportFuture(f.origin(), "flag "+written).About(finding.Flag, f.Name)
			return
		}
	case spec.windows:
		problem = "the flag " + written + " exists only on Windows"
	case s.version < spec.from:
		problem = fmt.Sprintf("the flag %s was added in Kubernetes %s, and this node runs %s", written, spec.from, s.version)
	default:
		problem = fmt.Sprintf("the flag %s was removed in Kubernetes %s", written, spec.gone)
		fix = cmp.Or(spec.advice, fix)
	}
	refuse(s.found, UnknownFlag, f.origin(), written, problem, fix).About(finding.Flag, f.Name).Editing(s.flagEdits(f)...)
}

func (s *startup) suggestFlag(name string) string {
	if instead, ok := bootstrapOptions[name]; ok {
		if instead != "" {
			return "it is an option of bootstrap.sh: take it out of kubelet's flags, or use kubelet's " + instead
		}
		return "it is an option of bootstrap.sh: take it out of kubelet's flags"
	}
	field := finding.Closest(name, schema().names(s.version))
	if spec := flagsByField()[field]; spec != nil && spec.existsIn(s.version) {
		return "did you mean --" + spec.name + "?"
	}
	if closest := finding.Closest(name, s.flagNames()); closest != "" {
		return "did you mean --" + closest + "?"
	}
	if field != "" {
		return "there is no flag for it: set " + field + " in kubelet's configuration"
	}
	return "remove it"
}

func (s *startup) flagNames() []string {
	var names []string
	for _, spec := range flagSpecs() {
		if spec.existsIn(s.version) {
			names = append(names, spec.name)
		}
	}
	return names
}

func (s *startup) reportFuture(at text.Origin, what string) *finding.Finding {
	return s.found.Add(unchecked, at, "kubelet %s, the newest that nodeboot knows, has no %s", s.version, what).
		Fixf("make sure that your version has it")
}
