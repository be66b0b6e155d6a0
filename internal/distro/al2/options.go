package al2

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/program/kubelet"
	"github.com/nodeboot/nodeboot/internal/program/shell"
	"github.com/nodeboot/nodeboot/internal/text"
)

// Ignored reports a word of the command line that bootstrap.sh drops.
var Ignored = finding.Define("bootstrap-ignores", diag.Warning,
	"bootstrap.sh ignores part of its command line",
	"`bootstrap.sh` knows each option only as a separate word, followed by one value. It drops `--option=value`, "+
		"unknown options and kubelet's flags outside the quotes of `--kubelet-extra-args` without a message, keeps only "+
		"the last of a repeated option, and takes the first other word as the cluster's name. The finding is an error "+
		"where the node then fails to join.")

const repeated finding.Cause = "repeated"

// option is an option of bootstrap.sh, and the variable that holds it. The variable may come from the environment.
type option struct{ flag, variable string }

var (
	endpoint       = &option{"--apiserver-endpoint", "APISERVER_ENDPOINT"}
	retries        = &option{"--aws-api-retry-attempts", "API_RETRY_ATTEMPTS"}
	clusterCA      = &option{"--b64-cluster-ca", "B64_CLUSTER_CA"}
	clusterID      = &option{"--cluster-id", "CLUSTER_ID"}
	runtime        = &option{"--container-runtime", "CONTAINER_RUNTIME"}
	containerdFile = &option{"--containerd-config-file", "CONTAINERD_CONFIG_FILE"}
	dnsServers     = &option{"--dns-cluster-ip", "DNS_CLUSTER_IP"}
	dockerJSON     = &option{"--docker-config-json", "DOCKER_CONFIG_JSON"}
	dockerBridge   = &option{"--enable-docker-bridge", "ENABLE_DOCKER_BRIDGE"}
	localOutpost   = &option{"--enable-local-outpost", "ENABLE_LOCAL_OUTPOST"}
	ipFamily       = &option{"--ip-family", "IP_FAMILY"}
	extraArgs      = &option{"--kubelet-extra-args", "KUBELET_EXTRA_ARGS"}
	localDisks     = &option{"--local-disks", "LOCAL_DISKS"}
	mountBPF       = &option{"--mount-bpf-fs", "MOUNT_BPF_FS"}
	pauseAccount   = &option{"--pause-container-account", "PAUSE_CONTAINER_ACCOUNT"}
	pauseVersion   = &option{"--pause-container-version", "PAUSE_CONTAINER_VERSION"}
	ipv4Range      = &option{"--service-ipv4-cidr", "SERVICE_IPV4_CIDR"}
	ipv6Range      = &option{"--service-ipv6-cidr", "SERVICE_IPV6_CIDR"}
	useMaxPods     = &option{"--use-max-pods", "USE_MAX_PODS"}
	// pauseImage has no flag.
	pauseImage = &option{variable: "PAUSE_CONTAINER_IMAGE"}

	options = []*option{
		endpoint, retries, clusterCA, clusterID, runtime, containerdFile, dnsServers, dockerJSON, dockerBridge, localOutpost,
		ipFamily, extraArgs, localDisks, mountBPF, pauseAccount, pauseVersion, ipv4Range, ipv6Range, useMaxPods, pauseImage,
	}
)

func optionFlags() (flags []string) {
	for _, o := range options {
		flags = append(flags, o.flag)
	}
	return flags
}

func optionNamed(flag string) *option {
	if i := slices.IndexFunc(options, func(o *option) bool { return o.flag == flag }); i >= 0 && flag != "" {
		return options[i]
	}
	return nil
}

// given is an option on a command line.
type given struct {
	option     *option
	word, with shell.Arg
}

// parse reads the command line as bootstrap.sh does, and reports what that loses. It returns false if the script exits.
func (r *run) parse() bool {
	args := r.call.Args
	var operands [][]shell.Arg // the runs of words that are not options
	for i, inRun := 0, false; i < len(args); i++ {
		word := args[i]
		o := optionNamed(word.String())
		switch {
		case word.String() == "-h" || word.String() == "--help":
			return !r.exit(word.Origin(), "remove it", "%s makes bootstrap.sh only print its usage", word)
		case o == nil && inRun:
			operands[len(operands)-1] = append(operands[len(operands)-1], word)
		case o == nil:
			operands = append(operands, []shell.Arg{word})
		case i+1 == len(args):
			if r.exit(word.Origin(), "give it a value, in quotes if it may be empty",
				"%s is the last word of the bootstrap.sh call and has no value%s", o.flag, unsetClause(word.Vanished)) {
				return false
			}
		default:
			i++
			r.take(given{o, word, args[i]})
		}
		inRun = o == nil
	}
	r.checkOperands(operands)
	if r.ubuntu() {
		r.noteAL2Options()
	}
	return true
}

// unsetClause names the first of some variables that nothing sets, to go on from "has no value".
func unsetClause(unset []string) string {
	if len(unset) == 0 {
		return ""
	}
	return " (nothing sets $" + unset[0] + ")"
}

// unsetFor lists the unset variables that leave an option empty, or that may have stood for all of it.
func (r *run) unsetFor(o *option) []string {
	if i := slices.IndexFunc(r.given, func(g given) bool { return g.option == o }); i >= 0 {
		return r.given[i].with.Unset
	}
	var unset []string
	for _, arg := range r.call.Args {
		if optionNamed(arg.String()) == nil {
			unset = append(unset, arg.Vanished...)
		}
	}
	return unset
}

// unsetForName lists the unset variables that may have cost the call its cluster name, the likeliest first.
func (r *run) unsetForName() []string {
	unset := slices.Concat(r.name.Unset, r.call.Vanished(), r.unsetFor(nil))
	for _, g := range r.given { // An option whose value has vanished takes the name in its place.
		unset = append(unset, g.word.Vanished...)
	}
	return unset
}

func (r *run) take(g given) {
	// What a launcher fills in, such as the endpoint, is one word even without quotes.
	r.open = r.open || g.with.Loose && g.with.Origin().By() == ""
	next, _, joined := strings.Cut(g.with.String(), "=")
	if optionNamed(next) != nil && (!joined || g.option != extraArgs) {
		r.misread = r.found.Add(Ignored, g.word.Origin(), "%s has no value%s", g.option.flag, unsetClause(g.word.Vanished)).
			So("it takes %s as one, and that option is lost", next).About(finding.Flag, g.option.flag).
			Fixf("give %s a value, in quotes if it may be empty", g.option.flag)
		if g.option == extraArgs {
			r.exit(g.word.Origin(), "", "kubelet exits on a flag that it does not know")
			g.with.Text = text.Text{}
		}
	}
	i := slices.IndexFunc(r.given, func(earlier given) bool { return earlier.option == g.option })
	if i < 0 {
		r.given = append(r.given, g)
		return
	}
	if earlier := r.given[i]; !strings.Contains(g.with.String(), earlier.with.String()) {
		r.found.Add(Ignored, earlier.word.Origin(), "%s is given twice, and bootstrap.sh keeps only the last value (%s)",
			g.option.flag, g.word.Origin().Mention()).About(finding.Flag, g.option.flag).Because(repeated).
			Fixf("give %s once, with all that it should hold", g.option.flag)
	}
	r.given[i] = g
}

// checkOperands takes the cluster's name from the first word that is not an option, and reports the others.
func (r *run) checkOperands(runs [][]shell.Arg) {
	if len(runs) == 0 {
		return
	}
	name := runs[0][0]
	r.name, r.open = name, r.open || name.Loose
	if name.Split || strings.HasPrefix(name.String(), "-") {
		if r.misread == nil {
			r.misread = r.reportWord(name, "takes it as the cluster's name")
		}
		return
	}
	afterHole := text.IsHole(name.String())
	for i, words := range runs {
		if i == 0 {
			words = words[1:]
		}
		for _, word := range words {
			// An unknown word may be any options, and the word after it a value or the name.
			before, _, _, hole := text.CutHole(word.String())
			hole = hole && (before == "" || strings.HasPrefix(before, "-") && !strings.Contains(before, "="))
			r.open = r.open || hole
			if hole || strings.TrimSpace(word.String()) == "" || afterHole && !strings.HasPrefix(word.String(), "-") {
				afterHole = hole
				continue
			}
			r.reportExtra(word)
			break
		}
	}
}

func (r *run) reportExtra(word shell.Arg) {
	if r.misread != nil { // an option that was taken as a value leaves its own value over
		return
	}
	flag, _, _ := strings.Cut(word.String(), "=")
	unknown := strings.HasPrefix(flag, "--") && optionNamed(flag) == nil && !isKubeletFlag(word.Text)
	f := r.reportWord(word, "drops it without a message")
	if r.ubuntu() && unknown {
		f.Supposing("Ubuntu's script has the same options as AL2's")
		return
	}
	r.dropped = append(r.dropped, droppedWord{word.String(), f})
}

// reportWord reports a word that is not an option, and what bootstrap.sh does with it.
func (r *run) reportWord(word shell.Arg, fate string) *finding.Finding {
	cause, fix := whyNoOption(word)
	return r.found.Add(Ignored, word.Word.Origin().Or(word.Origin()), "%s, and %s", cause, fate).Over(word.Word).
		Fixf("%s", fix).Editing(r.wordEdits(word)...)
}

// droppedSpelling gives the finding about a dropped word that was meant as the option, or nil.
func (r *run) droppedSpelling(o *option) *finding.Finding {
	for _, d := range r.dropped {
		if strings.HasPrefix(d.word, o.flag) {
			return d.finding
		}
	}
	return nil
}

// droppedWord is a word that bootstrap.sh skipped, with the finding that says so.
type droppedWord struct {
	word    string
	finding *finding.Finding
}

func isKubeletFlag(word text.Text) bool {
	flags := kubelet.ParseFlags([]text.Text{word, text.Plain("")})
	return len(flags) > 0 && (flags[0].Value != nil || flags[0].Field != nil)
}

// whyNoOption says why a word is not an option. It names no value, since that may be a secret.
func whyNoOption(word shell.Arg) (cause, fix string) {
	flag, _, hasValue := strings.Cut(word.String(), "=")
	flag, _, joined := strings.Cut(flag, " ")
	switch near := finding.Closest(strings.TrimLeft(flag, "–—"), optionFlags()); {
	case word.Split:
		return fmt.Sprintf("%s is split at its spaces, so bootstrap.sh gets %s as a separate word", word.Word, flag),
			"put double quotes around the variable; quotes inside its value do not count"
	case optionNamed(flag) != nil && joined:
		return "quotes make one word of " + flag + " and its value, so bootstrap.sh does not know it", "quote only the value"
	case optionNamed(flag) != nil && hasValue:
		return "bootstrap.sh does not know " + flag + " with an equals sign", "write a space in place of the ="
	case isKubeletFlag(word.Text):
		return flag + " is kubelet's flag, but is outside the quotes of --kubelet-extra-args, so bootstrap.sh does not pass it on",
			"put all of kubelet's flags in one pair of quotes after --kubelet-extra-args"
	case near != "":
		return "bootstrap.sh has no option " + flag, "write " + near
	case strings.HasPrefix(flag, "--cni-"):
		return flag + " is an option of max-pods-calculator.sh, so bootstrap.sh does not know it",
			"run the calculator, and pass its answer as --use-max-pods false --kubelet-extra-args --max-pods=N"
	case strings.HasPrefix(flag, "-"):
		return "bootstrap.sh has no option " + flag, "remove it; the cluster's name is a separate word, and " +
			"kubelet's flags go in --kubelet-extra-args"
	}
	return fmt.Sprintf("bootstrap.sh gets %s as an extra argument", flag),
		"if it starts another command, put it on a line of its own; if it belongs to an option's value, quote that"
}
