package linux

import (
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/program/shell"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
	"github.com/nodeboot/nodeboot/target"
)

// The names of the users and groups that an image may have. A name too many only costs a finding.
const (
	commonAccounts = "root adm audio bin cdrom daemon dialout disk ec2-instance-connect floppy games input kmem kvm lp mail man " +
		"nobody operator polkitd render sgx sshd sync sys tape tcpdump tss tty users utmp video"
	amazonAccounts = "ec2-user chrony containerd dbus docker ftp halt libstoragemgmt lock nfsnobody nginx postdrop postfix rngd " +
		"rpc rpcuser screen shutdown slocate ssh_keys stapdev stapsys stapunpriv stapusr utempter wheel nvidia-persistenced"
	ubuntuAccounts = "ubuntu _apt _chrony _ssh admin backup crontab dhcpcd dip fax fwupd-refresh gnats irc landscape list lxd " +
		"messagebus netdev news nogroup plugdev pollinate proxy sasl shadow snap_daemon src ssh staff sudo syslog uucp uuidd " +
		"voice www-data"
)

// HasAccount says whether a user or a group exists by now. It is No where neither the stock image nor anything that has run
// can have made it.
func (m *Machine) HasAccount(name string) shell.Answer {
	own := amazonAccounts
	if m.Node.Target.OS == target.Ubuntu {
		own = ubuntuAccounts
	}
	isNumber := strings.Trim(name, "0123456789") == ""
	inImage := text.OneOf(name, commonAccounts) || text.OneOf(name, own) || strings.HasPrefix(name, "systemd-")
	if isNumber || inImage || m.configNames(name) || AccountCreator(m.record.calls, name) != nil {
		return shell.Yes
	}
	mayCreate := func(c *shell.Call) bool {
		return text.OneOf(c.Name, "newusers systemd-sysusers realm authconfig authselect") ||
			text.OneOf(c.Name, accountCommands) && slices.ContainsFunc(c.Strings(), text.HasHole)
	}
	isEdited := m.FS.Stat("/etc/passwd").Written() || m.FS.Stat("/etc/group").Written()
	installs := len(m.provided) > 0 || !m.Node.FullyRead()
	if text.HasHole(name) || isEdited || installs || slices.ContainsFunc(m.record.calls, mayCreate) {
		return shell.Maybe
	}
	return shell.No
}

// configNames reports whether cloud-config, whose accounts are made before any script runs, may have one of this name.
func (m *Machine) configNames(name string) bool {
	return slices.ContainsFunc([]string{"users", "groups", "user", "system_info"}, func(key string) bool {
		entry := m.cloudInit.Config.Get(key)
		return entry != nil && (!entry.Known() || strings.Contains(value.EncodeJSON(entry, "").String(), name))
	})
}

const accountCommands = "useradd adduser usermod groupadd addgroup groupmod"

// AccountCreator gives the first call that makes a user or a group of this name, or nil.
func AccountCreator(calls []*shell.Call, name string) *shell.Call {
	for _, c := range calls {
		if !text.OneOf(c.Name, accountCommands) {
			continue
		}
		// An option that is taken for a switch only makes its value one more name.
		o := c.Options("cdgGsu", "comment gid groups home home-dir ingroup login new-name shell uid")
		names := o.Words()
		if strings.HasSuffix(c.Name, "mod") {
			names = c.Options("ln", "login new-name").Values("l", "login", "n", "new-name")
		}
		if slices.Contains(names, name) {
			return c
		}
	}
	return nil
}

// chpasswd records the passwords that it is given. With -e they are hashes, or the mark of a locked account.
func (m *Machine) chpasswd(c *shell.Call) shell.Status {
	for line := range m.spendText(c.Stdin()).Lines() {
		if _, password, ok := line.TrimSpace().Cut(":"); ok && !c.Options("cs", "").Has("e", "encrypted") {
			m.Node.Passwords = append(m.Node.Passwords, password)
		}
	}
	return shell.Assumed
}
