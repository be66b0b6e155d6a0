package specfile

import (
	"encoding/base64"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/internal/value"
)

// The forms of the fields that set the machine up. They are narrow, since each becomes a word of a system file.
var (
	isDevice   = lazyregexp.Whole(`/dev/[\w][\w.:/-]*`)
	isPlain    = lazyregexp.Whole(`(/[\w.-]+)+`)
	isModule   = lazyregexp.AtMost(56, `[A-Za-z0-9][\w-]*`)
	isAccount  = lazyregexp.AtMost(32, `[A-Za-z_][\w.-]*`)
	isHostName = lazyregexp.AtMost(253, `[A-Za-z0-9]([A-Za-z0-9.-]*[A-Za-z0-9])?`)
	isSwapSize = lazyregexp.Whole(`[1-9]\d{0,6}Mi|[1-9]\d{0,3}Gi`)
	isDropIn   = lazyregexp.AtMost(206, `\w[\w.-]*\.conf`)
)

// PageSizes maps the sizes of huge pages on x86-64 and arm64, as kubelet spells them, to KiB.
var PageSizes = map[string]int64{"64Ki": 64, "2Mi": 2 << 10, "32Mi": 32 << 10, "1Gi": 1 << 20}

const plainPath = "an absolute path of letters, digits, dots, - and _"

func isPlainPath(s string) bool { return isPlain(s) && path.Clean(s) == s }

// onlyDropIns reports whether an item is a unit that changes one of the image's, and so needs no text of its own.
func onlyDropIns(item *value.Value) bool {
	return item.Get("dropIns").Len() > 0 || item.Get("dropIns").Opaque()
}

func (l *loader) validateMachine(tree *value.Value) {
	for _, volume := range tree.Get("volumes").Items() {
		l.require(volume, "an item of volumes", "", "device")
		l.check(volume, "device", func(s string) bool { return isDevice(s) && path.Clean(s) == s },
			"the device's name in the launch template, such as /dev/xvdb")
		l.check(volume, "mount", isPlainPath, plainPath)
	}
	if swap := tree.Get("swap"); swap.Kind() == value.Map {
		l.require(swap, "swap", "", "size")
		l.check(swap, "size", isSwapSize, "a whole number of Mi or Gi, such as 8Gi")
		l.check(swap, "path", isPlainPath, plainPath)
	}
	l.checkKeys(tree.Get("hugepages"), func(s string) bool { return PageSizes[s] > 0 }, "2Mi or 1Gi; arm64 also has 64Ki and 32Mi")
	for name, setting := range tree.Get("sysctls").Fields() {
		if strings.ReplaceAll(name, "/", ".") == "vm.nr_hugepages" && tree.Get("hugepages", "2Mi") != nil {
			tree.Get("sysctls").Put(name, l.refuse(value.Path{"sysctls", name}, setting, "keep hugepages",
				"the sysctl %s and hugepages.2Mi set the same thing", name))
		}
	}
	l.checkItems(tree.Get("kernelModules"), isModule, "one module's name, such as ip_vs; options go in /etc/modprobe.d")
	l.checkItems(tree.Get("ntp"), IsTimeServer, "one host name or address, without options")
	for _, user := range tree.Get("users").Items() {
		const account = "a name of up to 32 letters, digits, dots, - and _ that starts with a letter"
		l.check(user, "name", isAccount, account)
		l.checkItems(user.Get("groups"), isAccount, account)
		l.validateKeys(user.Get("sshKeys"))
		if keys := user.Get("sshKeys"); user.Get("system").IsTrue() && keys.Len() > 0 {
			user.Put("sshKeys", l.refuse(value.Path{"sshKeys"}, keys, "remove system, or the keys",
				"a system user has no home directory or shell to log in to"))
		}
	}
	for _, unit := range tree.Get("units").Items() {
		for _, dropIn := range unit.Get("dropIns").Items() {
			l.check(dropIn, "name", isDropIn, "a name that ends in .conf, such as 10-limits.conf: systemd reads no other")
		}
	}
}

// IsTimeServer reports whether s can be an item of ntp.
func IsTimeServer(s string) bool { return isHostName(s) || isAddress(s) }

// validateKeys does not quote a faulty key, which may be a private one.
func (l *loader) validateKeys(keys *value.Value) {
	for i, key := range keys.Items() {
		if !key.Known() {
			continue
		}
		// A block scalar, or a file that was pasted whole, ends with a line break.
		line := strings.TrimSpace(key.Str())
		if !isPublicKey(line) {
			keys.Items()[i] = l.refuse(value.Path{"sshKeys", strconv.Itoa(i)}, key,
				"paste the one line of the key's .pub file, which starts with a type such as ssh-ed25519",
				"an item of sshKeys is not an SSH public key")
		} else if line != key.Str() {
			keys.Items()[i] = respelt(key, line)
		}
	}
}

// isPublicKey reports whether s is one line of authorized_keys: a type, then base64 that starts with the same type.
func isPublicKey(s string) bool {
	words := strings.Fields(s)
	if strings.ContainsFunc(s, func(r rune) bool { return r < ' ' && r != '\t' }) || strings.HasPrefix(s, "#") {
		return false
	}
	for i := 1; i < len(words); i++ {
		blob, err := base64.StdEncoding.DecodeString(words[i])
		kind := slices.Concat([]byte{0, 0, 0, byte(len(words[i-1]))}, []byte(words[i-1]))
		if err == nil && len(blob) > len(kind) && slices.Equal(blob[:len(kind)], kind) {
			return true
		}
	}
	return false
}
