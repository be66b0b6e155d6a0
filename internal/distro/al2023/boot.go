package al2023

import (
	"cmp"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/ami"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/instance"
	"github.com/nodeboot/nodeboot/internal/linux"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/program/containerd"
	"github.com/nodeboot/nodeboot/internal/program/shell"
	"github.com/nodeboot/nodeboot/internal/program/systemd"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/userdata"
	"github.com/nodeboot/nodeboot/target"
)

// nodeadm's units. The first runs before cloud-init, and the second after it, if the first succeeded.
const (
	configUnit = "nodeadm-config"
	runUnit    = "nodeadm-run"
)

// packagedUnits holds the units that the table of images gives no other directory for.
const packagedUnits = "/usr/lib/systemd/system"

// outlined starts the paths of the image's files that the model has only in substance.
var outlined = []string{
	packagedUnits, systemd.AdminDir + "/kubelet.service", systemd.AdminDir + "/nodeadm-", systemd.AdminDir + "/containerd.service",
	containerd.ConfigPath,
}

var byImage = text.Program("AL2023")

var traits = userdata.Traits{Patched: true, Nodeadm: true}

// boot is one first boot in the model.
type boot struct {
	node    *node.Node
	target  target.Target
	image   ami.Image
	machine instance.Type // zero where the type is not known
	host    *linux.Machine
	found   *finding.List

	envelope envelope
	// unit is the one of nodeadm's that is starting, if any.
	unit string
	// configured is the latest run of the first unit, and runs are all the others.
	configured                    *run
	runs                          []*run
	attempts                      int
	cache                         map[string]*run // by the path given to --config-cache
	parsed                        map[partKey]parsed
	files                         generated
	stockContainerd, stockKubelet stockFile
	// read holds the files that nodeadm, kubelet or containerd were pointed at, and those that a command failed to open.
	read map[string]bool

	kubelet, containerd *start
	// kubeletWaits is set where kubelet's unit holds it back until nodeadm's second unit has written its files.
	kubeletWaits bool
	// bootstrapCall is the first call of bootstrap.sh, even one in a branch that only the node can decide.
	bootstrapCall *shell.Call
	// switched holds a script's last certain use of systemctl that turned each unit on or off.
	switched map[string]unitSwitch
}

type unitSwitch struct {
	verb string
	at   text.Origin
}

// Boot fills n from user data as its launcher receives it.
func Boot(n *node.Node, userData *userdata.Input) {
	image := Images.Image(n.Target)
	host := linux.New(n, linux.Image{
		Name: "AL2023", Facts: image, Traits: traits, Outlined: outlined,
		LateRuntime: true, PackagesOff: true,
	})
	b := &boot{
		node: n, target: n.Target, image: image, found: &n.Findings, host: host,
		cache: map[string]*run{}, parsed: map[partKey]parsed{}, read: map[string]bool{}, switched: map[string]unitSwitch{},
		files: generated{latest: map[string]shell.Change{}},
	}
	b.machine, _ = instance.Lookup(n.Target.InstanceType)
	delivered, doubt := userData.Launch(n.Target.Launch, traits, b.found, launcherParts(n.Target.Launch)...)
	n.Doubt(doubt)
	b.install()
	b.open(delivered)

	b.host.Systemd.Start(configUnit, byImage)
	// If the whole text is for another OS, what cloud-init makes of it would only distract from that one fault.
	if !b.envelope.isBare() || !b.envelope.isForAnotherOS() || !b.target.NeedsBootstrap() {
		b.host.RunUserData(delivered)
	}
	b.files.scriptsEnded = b.host.FS.Now()
	b.join()
	b.host.Finish()

	b.checkGeneratedFiles()
	b.checkUnreadFiles()
	b.checkMirrors()
	b.checkHiddenByDisks()
	b.checkUnreadVariables()
	b.dropFollowOns()
}

// install puts on the machine what the model needs of the AMI.
func (b *boot) install() {
	m := b.host
	m.FS.Mkdir(containerdRoot, byImage)
	if b.target.Launch == target.Managed {
		// Only here is the image certain to be the stock one, which has no drop-ins for kubelet.
		m.FS.Remove("/etc/systemd/system/kubelet.service.d", byImage)
	}
	var configFlags, runFlags string
	if b.image.Has(readsDropIns) {
		configFlags = " --config-source " + userDataSource + " --config-cache /run/eks/nodeadm/config.json"
		runFlags = configFlags + " --config-source file://" + dropInDir + "/"
		m.FS.Mkdir(dropInDir, byImage)
	}
	const oneshot = "[Service]\nType=oneshot\nExecStart=/usr/bin/nodeadm init --skip "
	for _, unit := range [][2]string{
		{configUnit, oneshot + "run" + configFlags},
		{runUnit, "[Unit]\nAfter=nodeadm-config.service cloud-final.service\nRequires=nodeadm-config.service\n" +
			oneshot + "config" + runFlags},
		{"kubelet", "[Unit]\nWants=containerd.service\n[Service]\nEnvironmentFile=" + environmentFile +
			"\nExecStart=/usr/bin/kubelet $" + argumentsVariable},
		{"containerd", "[Service]\nExecStart=/usr/bin/containerd"},
	} {
		name := unit[0] + ".service"
		m.Seed(cmp.Or(b.image.Text(ami.Units, name), packagedUnits)+"/"+name, text.At(byImage, unit[1]+"\n"))
	}
	for _, unit := range []string{configUnit, runUnit} {
		m.Systemd.Service(unit, func(s *systemd.Start) shell.Status {
			defer func(outer string) { b.unit = outer }(b.unit)
			b.unit = unit
			return s.Default()
		})
	}
	m.Systemd.Service("kubelet", b.startKubelet)
	m.Systemd.Service("containerd", b.startContainerd)
	m.Handle("nodeadm", b.nodeadm)
	m.Handle(bootstrapScript, b.bootstrapStub)
	m.OnSystemctl = func(verb, unit string, call *shell.Call) {
		if call.Certain() && slices.Contains([]string{"mask", "unmask", "disable", "enable"}, verb) {
			b.switched[strings.TrimSuffix(unit, ".service")] = unitSwitch{verb, call.At}
		}
	}
	m.Claim = func(e shell.Event) bool {
		if e.Kind == shell.MissingFile && al2Files[e.Path] != "" && e.Branch.Certain() && !e.MayFail() {
			b.read[e.Path] = true
		}
		return false
	}
	b.modelSetup()
}
