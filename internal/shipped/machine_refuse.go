package shipped

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/internal/specfile"
	"github.com/nodeboot/nodeboot/internal/text"
)

// The directories that the boot is already using when the volumes are mounted: with all below them, and by themselves.
const (
	busyTrees = "/bin /boot /dev /etc /lib /lib64 /proc /run /sbin /sys /usr /var/run /var/lib/cloud /var/lib/nodeboot"
	busyDirs  = "/tmp /var /var/lib /var/log /var/log/journal"
)

var (
	isRootDisk  = lazyregexp.Whole(`/dev/((xvd|sd)a\d*|nvme0n1)`)
	isPartition = lazyregexp.Whole(`/dev/nvme\d+n\d+p\d+`)
)

func inAny(name, dirs string) bool {
	return slices.ContainsFunc(strings.Fields(dirs), func(dir string) bool { return strings.HasPrefix(name+"/", dir+"/") })
}

// refuseMachine reports what the programs of machine.go could not carry out as written.
func refuseMachine(doc *specfile.Doc, sys System, found *finding.List) {
	refuseVolumes(doc, found)
	refuseDropIns(doc, sys, found)
	if inAny(doc.Swap.Path, "/dev /proc /run /sys /tmp "+Dir) {
		found.Add(specfile.Unsupported, doc.At("swap", "path"), "a swap file cannot last at %s", doc.Swap.Path).
			About(finding.Setting, "swap.path").Fixf("remove path, or choose one on the root volume or on one of volumes")
	}
	for i, file := range doc.Files {
		owner := map[string]string{
			"/etc/chrony.conf": "ntp", "/etc/chrony/chrony.conf": "ntp", modulesFile: "kernelModules",
		}[file.Path]
		if owner != "" && doc.Tree.Get(owner).Len() > 0 {
			found.Add(specfile.Unsupported, doc.At("files", strconv.Itoa(i), "path"), "%s and files both write %s", owner, file.Path).
				About(finding.File, file.Path).Fixf("keep one of the two")
		}
	}
}

func refuseVolumes(doc *specfile.Doc, found *finding.List) {
	mounts := map[string]string{}
	for i, volume := range doc.Volumes {
		report := func(key, format string, args ...any) *finding.Finding {
			return found.Add(specfile.Unsupported, doc.At("volumes", strconv.Itoa(i), key), format, args...).
				About(finding.File, volume.Mount)
		}
		device := strings.Replace(volume.Device, "/dev/xvd", "/dev/sd", 1)
		switch {
		case isRootDisk(device):
			report("device", "%s is the root volume", volume.Device).
				Fixf("add a second volume to the launch template, and name that, such as /dev/xvdb")
		case isPartition(device):
			report("device", "%s is a partition, and a volume takes a whole device", volume.Device).
				Fixf("give the device's name in the launch template, such as /dev/xvdb")
		case mounts[device] != "":
			report("device", "%s is already mounted at %s", volume.Device, mounts[device]).Fixf("give each directory its own device")
		case inAny(volume.Mount, busyTrees) || text.OneOf(volume.Mount, busyDirs):
			report("mount", "the boot is already using %s when user data runs", volume.Mount).
				Fixf("mount a directory such as /var/lib/containerd or /var/log/pods, or build this volume into the AMI")
		case volume.Reuse && volume.Mount == "/var/lib/kubelet":
			report("reuse", "a file system that is mounted as it is would hide kubelet's kubeconfig").
				Fixf("remove reuse, and attach an empty volume")
		}
		mounts[device] = volume.Mount
	}
}

func refuseDropIns(doc *specfile.Doc, sys System, found *finding.List) {
	for _, unit := range doc.Tree.Get("units").Items() {
		if name := unit.Get("name"); name.Str() == "kubelet.service" && sys.Kubelet != "kubelet" && unit.Get("content") == nil {
			found.Add(specfile.Unsupported, name.Where(), "this image has no kubelet.service for these drop-ins to change").
				About(finding.Unit, name.Str()).Fixf("name the unit %s.service", sys.Kubelet)
		}
		for _, dropIn := range unit.Get("dropIns").Items() {
			name, at := dropInPath(unit, dropIn), dropIn.Get("name").Where()
			if strings.HasPrefix(path.Base(name), Author) {
				found.Add(specfile.Unsupported, at, "%s could replace one of nodeboot's own drop-ins", path.Base(name)).
					About(finding.File, name).Fixf("choose a name that does not start with nodeboot")
			}
			for _, file := range doc.Files {
				if file.Path == name {
					found.Add(specfile.Unsupported, at, "this drop-in would overwrite the file %s", name).About(finding.File, name).
						Fixf("keep one of the two")
				}
			}
		}
	}
}
