package windows

import (
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/program/kubelet"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/userdata"
	"github.com/nodeboot/nodeboot/internal/value"
	"github.com/nodeboot/nodeboot/target"
)

var (
	badSyntax = finding.DefineFatal("powershell-syntax", finding.UserData, "PowerShell",
		"A PowerShell script does not parse",
		"PowerShell parses the whole script before it runs any of it, and EKS and Karpenter put their bootstrap call in "+
			"the same script. One open quote or bracket keeps the node from joining.")
	badCall = finding.DefineFatal("windows-bootstrap-call", finding.Bootstrap, bootstrapScript,
		"`Start-EKSBootstrap.ps1` is not called, not reached, or called twice",
		"A Windows node joins through one call of `Start-EKSBootstrap.ps1`, made with `&` since its path has a space. "+
			"EKS and Karpenter add theirs to the end of the user's script, so an `exit` or a restart before it keeps the "+
			"node out. With an AMI ID in the launch template, nothing is added.")
)

const (
	bootstrapScript = "Start-EKSBootstrap.ps1"
	// bootstrapFile is its name in lower case, for comparisons.
	bootstrapFile = "start-eksbootstrap.ps1"
)

// boot is one boot of a node.
type boot struct {
	*node.Node
	found   *finding.List
	program program
	// after are the steps of nodeboot's own scripts that follow the bootstrap call.
	after []node.Step
	// opaque is set where code runs that the model cannot see, which may set variables or bootstrap the node.
	opaque bool
	// lostCall is the finding for text that does not run and holds the bootstrap call.
	lostCall *finding.Finding
}

// Boot fills n from the user data of a Windows node.
func Boot(n *node.Node, userData *userdata.Input) {
	b := &boot{Node: n, found: &n.Findings}
	// The kubelet defaults that the bootstrap script writes are not published.
	n.Kubelet.Partial = true
	code, ok := b.code(userData)
	if ok && b.parse(b.takeShipped(code)) {
		b.run(userData.Origin())
	}
	if n.Target.Launch.Merges() {
		b.addLauncher()
	}
	n.Steps, n.Inventory = append(n.Steps, b.after...), b.inventory
}

func (b *boot) parse(code text.Text) bool {
	b.program = readPowerShell(code)
	switch err := b.program.err; {
	case err == nil:
		return true
	case err.overLimit:
		b.Exhausted = true
		fallthrough
	case !code.Known():
		b.found.Add(badSyntax, err.at, "the script is not checked: %s", err.message).
			Fixf("check it with PowerShell, once its values are filled in").As(diag.Note)
		b.Doubt("the script could not be read")
	default:
		fix := "balance the quotes and brackets; inside double quotes the escape is a backtick, not a backslash"
		if err.badOperator {
			fix = "put each command on a line of its own, test $? in place of && and ||, and fill in or quote what starts with <"
		}
		b.found.Add(badSyntax, err.at, "%s", err.message).So("PowerShell runs none of the script").Fixf("%s", fix)
	}
	return false
}

// runsUnseen reports a command that may run PowerShell which is not in the script.
func runsUnseen(c command) bool {
	switch name := c.name(); name {
	case "invoke-expression", "iex", "invoke-command", "import-module", "set-variable", "new-variable", "param":
		return true
	case "start-process", "powershell", "powershell.exe", "pwsh", "cmd", "cmd.exe",
		"new-scheduledtaskaction", "schtasks", "schtasks.exe":
		return slices.ContainsFunc(c.tokens, func(t token) bool {
			return !t.value.Known() || strings.Contains(strings.ToLower(t.raw.String()+t.value.Str()), ".ps1")
		})
	default:
		return text.HasHole(name) || strings.HasSuffix(name, ".ps1")
	}
}

func endsScript(c command) bool {
	switch c.name() {
	case "exit", "return", "throw", "restart-computer", "stop-computer":
		return true
	case "rename-computer", "add-computer":
		return slices.ContainsFunc(c.tokens, func(t token) bool { return t.is("-Restart") })
	case "shutdown", "shutdown.exe":
		delay := slices.IndexFunc(c.tokens, func(t token) bool { return t.is("/t") || t.is("-t") })
		return delay > 0 && delay+1 < len(c.tokens) && c.tokens[delay+1].is("0")
	}
	return false
}

func (b *boot) run(start text.Origin) {
	var calls []int
	stopped := false
	// Ending the script matters only while a bootstrap call is still to come.
	awaited := b.Target.Launch.Merges() || slices.ContainsFunc(b.program.commands, isBootstrap)
	for i, c := range b.program.commands {
		if calls != nil && c.certain && c.name() == "exit" {
			break // A later call is never reached.
		}
		switch callPending := awaited && calls == nil && !stopped; {
		case isBootstrap(c):
			calls = append(calls, i)
		case callPending && c.certain && endsScript(c):
			stopped = true
			b.found.Add(badCall, c.at(), "%s ends the script before the bootstrap call in it", c.tokens[0].raw).
				About(finding.Command, c.name()).Fixf("remove it, or make it depend on a failure")
		case runsUnseen(c):
			b.opaque = true
		}
	}
	b.listSteps(calls)
	b.applyEnvironment()
	switch {
	case calls != nil:
		b.checkCommands(calls[0])
	case b.Target.Launch.Merges():
		b.checkCommands(len(b.program.commands))
	}
	switch {
	case b.Target.Launch.Merges() && calls != nil:
		b.reportOwnCall(b.program.commands[calls[0]])
	case calls != nil:
		b.bootstrap(calls)
	case stopped, b.Target.Launch.Merges():
	case !b.Target.NeedsBootstrap():
		b.Doubt("the image joins by itself")
	case b.lostCall != nil:
		b.lostCall.Stops(finding.UserData, launchAgent)
	case b.opaque:
		b.Doubt("code that is not in the user data may call Start-EKSBootstrap.ps1")
	default:
		b.found.Add(badCall, start, "nothing calls Start-EKSBootstrap.ps1, and no launcher adds a bootstrap call").
			Fixf("add %s -EKSClusterName NAME", callStart)
	}
}

// reportOwnCall reports a call ahead of the launcher's. The script stops at a service that exists already, so the first
// call's kubelet stays. A managed group knows its nodes by the labels in EKS's call, and fails without them.
func (b *boot) reportOwnCall(c command) {
	launcher, _ := userdata.Launcher(b.Target.Launch)
	f := b.found.Add(badCall, c.at(), "%s adds its own call of Start-EKSBootstrap.ps1 after this one", launcher).
		So("running twice leaves kubelet without the launcher's labels").
		Fixf("remove the call, or name an AMI so that nothing is added")
	if b.Target.Launch != target.Managed || !c.certain {
		f.As(diag.Warning)
	}
}

// isBootstrap knows the call by the script's name, or where that is unknown or wrong, by its required parameter.
func isBootstrap(c command) bool {
	name := c.name()
	if strings.HasSuffix(name, bootstrapFile) {
		return true
	}
	direct := name == "" || text.HasHole(name) || strings.HasSuffix(name, `\program`) ||
		strings.Contains(name, "eksbootstrap") && strings.Contains(name, `\`)
	return direct && slices.ContainsFunc(c.tokens[1:], func(t token) bool { return t.is("-" + clusterName) })
}

func (b *boot) listSteps(calls []int) {
	origins := map[text.Origin]bool{}
	for _, i := range calls {
		origins[b.program.commands[i].at()] = true
	}
	joined := false
	for _, statement := range b.program.statements {
		step := node.Step{Stage: "powershell", Source: statement, AfterKubelet: joined}
		for i := 0; i < statement.Len() && !joined && calls != nil; i++ {
			if origins[statement.OriginAt(i)] {
				joined = true
				step.Effects = []node.Effect{{Kind: node.Bootstraps, Subject: bootstrapScript}}
			}
		}
		b.Steps = append(b.Steps, step)
	}
}

// applyEnvironment keeps what is set for the machine. Services and the bootstrap script see nothing else.
func (b *boot) applyEnvironment() {
	for _, s := range b.program.settings {
		if s.machine && !text.HasHole(s.name) && s.value.IsScalar() {
			b.Environment.Ensure(s.at, "default").Put(s.name, s.value)
		}
	}
	// A variable that is passed to a command is not unused.
	passed := map[*value.Value]bool{}
	for _, c := range b.program.commands {
		for _, t := range c.tokens[1:] {
			passed[t.value] = true
		}
	}
	for _, s := range b.program.settings {
		read := s.name == serviceVariable || s.name == "EXCLUDED_SNAT_CIDRS"
		if read && b.Environment.Get("default", s.name) == nil && !passed[s.value] {
			b.found.Add(badArgument, s.at, "%s is set only for this process, but the bootstrap script reads it at machine scope",
				s.name).About(finding.Variable, s.name).
				Fixf("use [Environment]::SetEnvironmentVariable('%s', VALUE, 'Machine')", s.name).As(diag.Warning)
			return
		}
	}
}

func (b *boot) addLauncher() {
	name, _ := userdata.Launcher(b.Target.Launch)
	by := text.Program(name)
	for _, field := range []string{"name", "endpoint", "certificateAuthority", "serviceCIDR"} {
		b.Cluster.Put(field, value.NewUnknown(by, name+"'s "+field))
	}
	if services := b.Environment.Get("default", serviceVariable); services != nil {
		b.Cluster.Put("serviceCIDR", services)
	}
	var args []text.Text
	if b.Target.Launch == target.Karpenter {
		args = []text.Text{text.At(by, "--register-with-taints=karpenter.sh/unregistered:NoExecute")}
	}
	b.startKubelet(value.NewMap(by).Put("maxPods", value.NewUnknown(by, name+"'s pod limit")), args)
	b.Steps = append(b.Steps, node.Step{Stage: "powershell", Summary: name + " calls Start-EKSBootstrap.ps1, which starts kubelet"})
}

func (b *boot) startKubelet(config *value.Value, args []text.Text) {
	b.Kubelet = kubelet.Start(kubelet.Input{Version: b.Target.Kubernetes, Windows: true, Partial: true, Config: config, Args: args},
		b.found, &b.Losses)
}
