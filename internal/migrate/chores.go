package migrate

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/nodeboot/nodeboot/internal/linux"
	"github.com/nodeboot/nodeboot/internal/program/shell"
	"github.com/nodeboot/nodeboot/internal/specfile"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
	"github.com/nodeboot/nodeboot/spec"
)

// Each method here recognises the commands and files that a field stands for, and gives that field or nil.

const (
	fstab        = "/etc/fstab"
	mountOptions = `(?:defaults|nofail|noatime)(?:,(?:defaults|nofail|noatime))*`
	// fstabLine has the device, the directory and the type of an ordinary mount, or the file of a swap area.
	fstabLine = `(\S+) (/\S+) (xfs|ext4|auto) ` + mountOptions + `(?: \d \d)?|(\S+) (?:swap|none) swap (?:defaults|sw)(?: 0 0)?`
	// amazonTime is the time server that the images have.
	amazonTime = "169.254.169.123"
)

func listOf(items []*value.Value) *value.Value {
	if len(items) == 0 {
		return nil
	}
	return value.NewList(items[0].Where(), items...)
}

// volume takes the formatting of one device and its mount, with any copy of the directory by way of a second mount.
func (w *work) volume() *value.Value {
	if !w.runs("mount") {
		return nil
	}
	made := w.take(`mkfs(?:\.| -t )(xfs|ext4)(?: -[fFq])* (/dev/\S+)`)
	if len(made) != 1 {
		return nil
	}
	device := made[0].groups[2]
	var dirs []string
	for _, mount := range w.take(`mount (?:-t \w+ )?(?:-o ` + mountOptions + ` )?` + regexp.QuoteMeta(device) + ` (/\S+)`) {
		dirs = append(dirs, path.Clean(mount.groups[1]))
	}
	for _, line := range w.takeLines(fstab, fstabLine) {
		if line.groups[4] != "" && w.runs("mkswap") {
			continue
		}
		if line.groups[1] != device {
			return nil
		}
		dirs = append(dirs, path.Clean(line.groups[2]))
		w.take(`mount (-a|` + regexp.QuoteMeta(line.groups[2]) + `)`)
	}
	if dirs = slices.Compact(dirs); len(dirs) == 0 || len(dirs) > 2 {
		return nil
	}
	dir, staging := regexp.QuoteMeta(dirs[len(dirs)-1]), regexp.QuoteMeta(dirs[0])
	if len(dirs) == 2 {
		copied := w.take(`(cp -a ` + dir + `/\.|rsync -a[AHXv]* ` + dir + `/) ` + staging + `/?`)
		if copied == nil || w.take(`umount `+staging) == nil {
			return nil
		}
		w.take(`rmdir ` + staging)
		w.takenBy[dirs[0]] = w.field
	}
	w.take(`mkdir (-p )?(` + dir + `|` + staging + `)/?|systemctl (stop|start|restart)( (containerd|kubelet)(\.service)?)+`)
	return listOf([]*value.Value{volumeOf(made[0].word(2), dirs[len(dirs)-1], made[0].groups[1])})
}

func volumeOf(device *value.Value, dir, filesystem string) *value.Value {
	volume := value.NewMap(device.Origin).Put("device", device).Put("mount", value.Of(device.Origin, dir))
	if filesystem != string(spec.XFS) {
		volume.Put("filesystem", value.Of(device.Origin, filesystem))
	}
	return volume
}

func (w *work) swap() *value.Value {
	if !w.runs("mkswap") {
		return nil
	}
	made := w.take(`mkswap (/\S+)`)
	if len(made) != 1 {
		return nil
	}
	file, bytes := regexp.QuoteMeta(made[0].groups[1]), int64(0)
	for _, m := range w.take(`fallocate (?:-l|--length) (\w+) ` + file) {
		bytes = bytesOf(m.groups[1])
	}
	for _, m := range w.take(`dd if=/dev/zero of=` + file + ` bs=(\w+) count=(\d{1,7})`) {
		bytes = bytesOf(m.groups[1]) * bytesOf(m.groups[2])
	}
	mountsAreTaken := w.takenBy[fstab] != ""
	for _, line := range w.takeLines(fstab, fstabLine) {
		if area := line.groups[4]; area != made[0].groups[1] && (area != "" || !mountsAreTaken) {
			return nil
		}
	}
	w.take(`chmod 0?600 ` + file)
	if w.take(`swapon (-a|`+file+`)`) == nil {
		return nil
	}
	w.takenBy[made[0].groups[1]] = w.field
	return swapOf(made[0].word(1), bytes)
}

// bytesOf reads a size with a binary suffix, as fallocate, dd and cloud-init do. It gives 0 for any other.
func bytesOf(size string) int64 {
	digits := strings.TrimRight(size, "KMGiB")
	shift, known := map[string]int{"": 0, "K": 10, "M": 20, "G": 30}[strings.TrimSuffix(size[len(digits):], "iB")]
	n, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || !known || n > 1<<40>>shift {
		return 0
	}
	return n << shift
}

func swapOf(file *value.Value, bytes int64) *value.Value {
	size := fmt.Sprintf("%dMi", bytes>>20)
	if bytes%(1<<30) == 0 {
		size = fmt.Sprintf("%dGi", bytes>>30)
	}
	if bytes <= 0 || bytes%(1<<20) != 0 {
		return nil
	}
	swap := value.NewMap(file.Origin).Put("size", value.Of(file.Origin, size))
	if file.Str() != "/swapfile" {
		swap.Put("path", file)
	}
	return swap
}

func (w *work) hugepages() *value.Value {
	pages := value.NewMap(text.Origin{})
	put := func(size string, matches []match) {
		for _, m := range matches {
			count, _ := strconv.ParseInt(m.groups[1], 10, 64) // It fits the pattern.
			pages.Put(size, value.NewInt(m.at, count)).Origin = m.at
		}
	}
	const count, sysctl = `([1-9]\d{0,8})`, "/proc/sys/vm/nr_hugepages"
	// Without hooks every sysctl becomes an entry of sysctls.
	if w.hasHooks && len(w.paths(sysctl)) > 0 {
		put("2Mi", w.takeLines(sysctl, count))
		w.take(`sysctl (-w )?vm\.nr_hugepages=` + count + `|sysctl (--system|-p( /etc/sysctl\S+)?)`)
		for _, name := range append(w.paths("/etc/sysctl.d/*.conf"), "/etc/sysctl.conf") {
			w.takeLines(name, `vm\.nr_hugepages ?= ?`+count)
		}
	}
	for size, kib := range specfile.PageSizes {
		put(size, w.takeLines(linux.HugePagePool(kib), count))
	}
	return value.SortKeys(pages)
}

func (w *work) modules() *value.Value {
	const name = `\w[\w-]*`
	var found []match
	for _, file := range w.paths("/etc/modules-load.d/*.conf") {
		found = append(found, w.takeLines(file, `(`+name+`)`)...)
	}
	if found == nil && !w.runs("modprobe") {
		return nil
	}
	found = slices.Concat(found, w.take(`modprobe (?:-- )?(`+name+`)`), w.take(`modprobe -a((?: `+name+`)+)`))
	w.take(`systemctl (re)?start systemd-modules-load(\.service)?`)
	var modules []*value.Value
	for _, m := range found {
		for module := range strings.FieldsSeq(m.groups[1]) {
			if !slices.ContainsFunc(modules, func(v *value.Value) bool { return v.Str() == module }) {
				modules = append(modules, value.Of(m.at, module))
			}
		}
	}
	return listOf(modules)
}

// timeServers names the image's own server too, where the script has only added to it.
func (w *work) timeServers() *value.Value {
	var servers []*value.Value
	keepsOwn := true
	for _, name := range slices.Concat(w.paths("/etc/chrony.conf"), w.paths("/etc/chrony.d/*.sources")) {
		for _, line := range w.takeLines(name, `(?:server|pool) (\S+)(?: iburst| prefer)*`) {
			servers = append(servers, line.word(1))
		}
		keepsOwn = keepsOwn && (name != "/etc/chrony.conf" || w.appendsTo(name))
	}
	if servers == nil {
		return nil
	}
	w.take(`systemctl (restart|enable( --now)?) chronyd(\.service)?|service chronyd restart|chronyc reload sources`)
	if keepsOwn && !slices.ContainsFunc(servers, func(v *value.Value) bool { return v.Str() == amazonTime }) {
		servers = append(servers, value.Of(servers[0].Origin, amazonTime))
	}
	return listOf(servers)
}

const mayDoAll = `ALL ?= ?\(ALL(?::ALL)?\) NOPASSWD: ?ALL`

func (w *work) users() *value.Value {
	if !w.runs("useradd") {
		return nil
	}
	var users []*value.Value
	const options = `((?: (?:-m|--create-home|(?:-s|--shell) /bin/bash|(?:-G|--groups) [\w,.-]+|(?:-u|--uid) [1-9]\d{0,8}))*)`
	for _, m := range w.take(`useradd` + options + ` (\w[\w.-]*)` + options) {
		user := value.NewMap(m.at).Put("name", m.word(2))
		o := shell.ParseOptions(shell.PlainArgs(strings.Fields(m.groups[1]+m.groups[3])), "sGu", "shell groups uid")
		if uid, err := strconv.ParseInt(o.ValueOr("", "u", "uid"), 10, 64); err == nil {
			user.Put("uid", value.NewInt(m.at, uid))
		}
		users = append(users, w.access(user, o.Values("G", "groups")))
	}
	return listOf(users)
}

// access gives a user the groups, keys and rights that the work does.
func (w *work) access(user *value.Value, groups []string) *value.Value {
	name := regexp.QuoteMeta(user.Get("name").Str())
	for _, m := range w.take(`usermod (?:-aG|-a -G) ([\w,.-]+) ` + name) {
		groups = append(groups, m.groups[1])
	}
	for group := range strings.FieldsFuncSeq(strings.Join(groups, ","), func(r rune) bool { return r == ',' }) {
		appendTo(user, value.Of(user.Origin, group), "groups")
	}
	keys := path.Join("/home", user.Get("name").Str(), ".ssh/authorized_keys")
	for _, key := range w.takeLines(keys, `[^"]*`) {
		appendTo(user, key.word(0), "sshKeys")
	}
	ssh := `/home/` + name + `/\.ssh`
	if user.Get("sshKeys") != nil {
		w.take(`chmod 0?700 ` + ssh + `/?|chmod 0?600 ` + ssh + `/authorized_keys|` +
			`chown (-R )?` + name + `(:` + name + `|:)? ` + ssh + `(/|/authorized_keys)?`)
		w.takenBy[path.Dir(keys)] = w.field
	}
	for _, file := range w.paths("/etc/sudoers.d/*") {
		// sudo skips a file that has a dot in its name.
		if !strings.Contains(path.Base(file), ".") && w.takeLines(file, name+` `+mayDoAll) != nil {
			user.Put("sudo", value.NewBool(user.Origin, true))
			w.take(`chmod 0?440 ` + regexp.QuoteMeta(file))
		}
	}
	w.take(`id (-u )?` + name)
	return user
}

// dropIns leaves alone those that set a proxy, for which there is a field and advice.
func (w *work) dropIns() *value.Value {
	units := value.NewMap(text.Origin{})
	var list []*value.Value
	for _, name := range w.paths("/etc/systemd/system/*.*.d/*.conf") {
		content, unit := w.files[name], strings.TrimSuffix(path.Base(path.Dir(name)), ".d")
		if !content.Known() || strings.Contains(strings.ToLower(content.String()), "_proxy") {
			continue
		}
		at := content.Origin()
		if units.Get(unit) == nil {
			list = append(list, units.Ensure(at, unit).Put("name", value.Of(at, unit)))
		}
		dropIn := value.NewMap(at).Put("name", value.Of(at, path.Base(name))).Put("content", value.NewString(content))
		appendTo(units.Get(unit), dropIn, "dropIns")
		w.takeFile(name)
		// A restart also starts a unit, which changes nothing only for those that run anyway.
		verbs := "try-restart"
		if text.OneOf(unit, "containerd.service kubelet.service chronyd.service sshd.service") {
			verbs += "|restart"
		}
		w.take(`systemctl (` + verbs + `) ` + regexp.QuoteMeta(strings.TrimSuffix(unit, ".service")) + `(\.service)?`)
	}
	return listOf(list)
}
