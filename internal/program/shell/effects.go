package shell

import (
	"path"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/text"
)

// This file says which files a command may change when it is not followed: by default, each that it names.

// readers change no file that they are given.
const readers = `[ base32 base64 basename blkid blockdev cat chattr chcon chgrp chown cksum cmp column comm containerd crictl
	crontab cut date df diff dig dirname dnf dpkg du e2label echo egrep envsubst expand expr fgrep file findmnt fmt fold fuser
	getent getfacl grep head helm hexdump host id ip6tables-restore iptables-restore join journalctl jq keytool kubectl kubelet
	less logger logrotate ls lsattr lsblk lsof md5sum modprobe more mount mountpoint nc nft nl nodeadm nslookup od paste pgrep
	pidof ping printenv printf readlink realpath restorecon rev rpm semanage semodule seq service setfacl sha1sum sha256sum
	sha512sum snap stat strings swapoff swapon sysctl systemctl systemd-analyze systemd-cat tac tail test tr tree trust udevadm
	umount update-ca-certificates update-ca-trust useradd usermod visudo wc which xxd yum yum-config-manager zcat apt apt-get
	apt-key amazon-cloudwatch-agent-ctl apparmor_parser auditctl`

// editors rewrite the files that their arguments, their input or their program name, but leave them in place.
const editors = "augtool awk crudini dasel dos2unix ed ex fallocate gawk mawk patch sed tee toml tomlq truncate vi vim yq"

// interpreters are editors that may also remove files.
const interpreters = "ansible-playbook node perl php python python2 python3 ruby xargs"

// obscureEffects makes unknown the files that a command may change.
func (s *Shell) obscureEffects(c *Call) {
	if c.Name == "" || text.OneOf(c.Name, readers) || s.obscureOutputs(c) || !mayWrite(c) {
		return
	}
	how := anyHarm
	if text.OneOf(c.Name, editors) {
		how = rewrites | edits
	} else if text.OneOf(strings.TrimRight(c.Name, "0123456789."), interpreters) {
		how |= edits
	}
	words := c.Strings()
	if how&edits != 0 {
		words = s.editorWords(c)
	}
	s.obscureNamed(c, words, how)
	for _, arg := range c.Args {
		for _, name := range s.candidates(arg) {
			if how&edits != 0 || text.OneOf(c.Name, "cp mv rm") {
				s.mayHarm(c, name, how&^edits)
			}
		}
	}
	if c.Name == "patch" && len(c.leadingOptions("pidDoFrB", "").Operands) == 0 {
		s.obscureTree(c, c.Options("pid", "directory").ValueOr(".", "d", "directory"))
	}
	if s.m.FS.closed(s.cwd) {
		s.m.FS.open(s.cwd)
	}
}

// mayWrite is false for an editor that surely only prints.
func mayWrite(c *Call) bool {
	has := func(is func(string) bool) bool { return slices.ContainsFunc(c.Strings(), is) }
	switch c.Name {
	case "yq", "tomlq":
		return has(func(word string) bool { return strings.HasPrefix(word, "-") && strings.ContainsAny(word, "is") })
	case "awk", "gawk", "mawk":
		return has(func(word string) bool {
			return strings.ContainsAny(word, ">|") || strings.Contains(word, "system") || strings.Contains(word, "inplace") ||
				strings.HasPrefix(word, "-f") || strings.HasPrefix(word, "--file") || text.IsHole(word)
		})
	}
	return true
}

// editorWords gives the arguments, the input and the program of an editor. The program's own file is only read.
func (s *Shell) editorWords(c *Call) []string {
	words := []string{s.readAll().String()}
	programNext := !text.OneOf(c.Name, editors) && c.Name != "xargs"
	for _, word := range c.Strings() {
		if name := s.abs(word); programNext && s.written(name) {
			content, _ := s.m.FS.Read(name)
			word = content.String()
		}
		words = append(words, word)
		programNext = word == "-f" && c.Name != "crudini" || word == "-i" && c.Name == "patch" ||
			programNext && text.OneOf(word, "-u -w -B -E -I -s")
	}
	return words
}

// obscureMentioned makes unknown each file that a program in another language names.
func (s *Shell) obscureMentioned(c *Call, program string) {
	s.obscureNamed(c, []string{program}, anyHarm|edits)
}

func (s *Shell) obscureNamed(c *Call, texts []string, how harm) {
	named, env := map[string]bool{c.Path: true}, map[string]text.Text(nil)
	if how&edits != 0 { // A program may take a path from its environment.
		env = s.env()
	}
	for _, whole := range texts {
		if !s.m.spend(16 * len(whole)) {
			return
		}
		words := append(pathWords(whole), whole)
		for _, word := range words {
			if value, ok := env[strings.TrimPrefix(word, "$")]; ok && word != whole {
				word = value.String()
			} else if start, rest, _ := strings.Cut(word, "/"); len(start) == 2 && start[0] == '-' || c.Name == "patch" &&
				text.OneOf(start, "a b") { // -o/path, and a/path in a diff
				word = "/" + rest
			}
			if name := s.abs(word); !named[name] && s.isPathWord(word, word == whole) {
				named[name] = true
				s.mayHarm(c, name, how)
				if s.m.FS.closed(parent(name)) { // for a backup, or a result under a like name
					s.m.FS.open(parent(name))
				}
			}
		}
	}
}

// isPathWord tells paths from other words: in the root directory, "run" is hardly meant as /run.
func (s *Shell) isPathWord(word string, wholeArgument bool) bool {
	name := s.abs(word)
	switch {
	case word == "" || word[0] == '-' || name == "/" || len(name) >= maxPath || strings.Contains(word, "\n"):
		return false
	case strings.HasPrefix(name+"/", "/proc/") || strings.HasPrefix(name, "/dev/"):
		return false
	case path.IsAbs(word) || s.m.FS.Stat(name).Written():
		return true
	case strings.Trim(word, "./") == "":
		return wholeArgument
	}
	return s.cwd != "/" && s.m.FS.Knows(name) || strings.Contains(word, "/") && s.m.FS.isDir(parent(name))
}

// obscureFile is for a file that a command writes.
func (s *Shell) obscureFile(c *Call, name string) {
	if name != "-" && name != "" && !strings.HasPrefix(name, "/dev/") && len(s.abs(name)) < maxPath {
		s.makeDir(parent(s.abs(name)), c.At)
		s.m.FS.obscure(s.abs(name), c.Hole())
	}
}

// obscureTree is for a directory that a command fills. User data runs in the root directory, and an archive that is
// unpacked there without saying so is taken to bring its own directory.
func (s *Shell) obscureTree(c *Call, name string) {
	if s.makeDir(s.abs(name), c.At); s.abs(name) == "/" && name != "/" {
		s.m.FS.Obscure("/", "", c.At)
		return
	}
	s.mayHarm(c, s.abs(name), rewrites|fills)
}

// obscureOutputs knows where the usual downloaders, unpackers and converters write, and reports whether that is all.
func (s *Shell) obscureOutputs(c *Call) bool {
	words := c.Strings()
	var outputs []string
	switch c.Name {
	case "curl", "wget":
		outputs = s.downloads(c)
	case "aws":
		return s.obscureAWS(c)
	case "tar", "unzip":
		return s.obscureArchive(c)
	case "rsync", "scp":
		return s.obscureCopy(c)
	case "git":
		if last := len(words) - 1; last > 0 && words[0] == "clone" && path.IsAbs(words[last]) {
			s.obscureTree(c, words[last])
			return true
		} else if s.cwd != "/" {
			s.mayHarm(c, s.cwd, anyHarm)
		}
		return false
	case "sort", "shuf", "iconv", "gpg":
		outputs = c.Options("oktST", "output").Values("o", "output")
		if len(outputs) == 0 && c.Name == "gpg" {
			return slices.Contains(words, "--import") || slices.Contains(words, "--verify")
		}
	case "uniq":
		operands := c.Options("fsw", "").Words()
		outputs = operands[min(1, len(operands)):]
	case "dd", "openssl":
		for i, word := range words {
			if name, ok := strings.CutPrefix(word, "of="); ok {
				outputs = append(outputs, name)
			} else if i > 0 && text.OneOf(words[i-1], "-out -keyout -CAserial") {
				outputs = append(outputs, word)
			}
		}
	default:
		for i, word := range words {
			if i > 0 && path.IsAbs(word) && text.OneOf(words[i-1], "-o -out --output") {
				s.obscureFile(c, word)
			}
		}
		return false
	}
	for _, name := range outputs {
		absent := s.m.FS.absent(s.abs(name))
		if absent && !text.OneOf(c.Name, "curl wget") {
			s.mayHarm(c, s.abs(name), rewrites)
		} else {
			s.obscureFile(c, name)
		}
	}
	return true
}

func (s *Shell) downloads(c *Call) (outputs []string) {
	o := c.Options("oHXdumwxAeFTbcKrED", "output output-dir header request data dump-header cookie-jar")
	dir, named := o.ValueOr("", "output-dir"), o.Values("o", "output")
	byURL, others := o.Has("O", "remote-name", "remote-name-all"), o.Values("D", "dump-header", "c", "cookie-jar")
	if c.Name == "wget" {
		o = c.Options("OPoaTt", "output-document directory-prefix header output-file")
		named, others = nil, o.Values("O", "output-document", "o", "a", "output-file")
		dir, byURL = o.ValueOr("", "P", "directory-prefix"), !o.Has("O", "output-document")
	}
	for _, url := range o.Words() {
		if byURL && strings.Contains(url, "://") {
			named = append(named, path.Base(url))
		}
	}
	for _, name := range named {
		outputs = append(outputs, path.Join(dir, name))
	}
	return append(outputs, others...)
}

func (s *Shell) obscureArchive(c *Call) bool {
	args := c.Args
	if c.Name == "tar" && len(args) > 0 && !strings.HasPrefix(args[0].String(), "-") { // In tar xfC a b, values follow in order.
		var spread []Arg
		rest := args[1:]
		for _, letter := range args[0].String() {
			spread = append(spread, Arg{Text: text.Plain("-" + string(letter))})
			if strings.ContainsRune("fCT", letter) && len(rest) > 0 {
				spread, rest = append(spread, rest[0]), rest[1:]
			}
		}
		args = slices.Concat(spread, rest)
	}
	o := ParseOptions(args, "CdfT", "directory file")
	switch {
	case c.Name == "unzip":
		if o = c.Options("dP", ""); !o.Has("l", "p", "t") {
			s.obscureTree(c, o.ValueOr(".", "d"))
		}
	case o.Has("remove-files", "to-command", "P", "absolute-names"):
		s.obscureTree(c, o.ValueOr(".", "C", "directory"))
		return false
	case o.Has("x", "extract", "get"):
		if !o.Has("O", "to-stdout") {
			s.obscureTree(c, o.ValueOr(".", "C", "directory"))
			s.obscureMembers(c, o)
		}
	case !o.Has("t", "list"):
		s.obscureFile(c, o.ValueOr("", "f", "file"))
	}
	return true
}

// obscureMembers is for tar -x in the root directory, where only the members that it names count.
func (s *Shell) obscureMembers(c *Call, o Options) {
	for _, member := range o.Words() {
		if name := s.abs(path.Join(o.ValueOr(".", "C", "directory"), member)); name != "/" {
			s.mayHarm(c, name, rewrites)
		}
	}
}

func (s *Shell) obscureCopy(c *Call) bool {
	o := c.Options("eiP", "exclude include chmod chown")
	words := o.Words()
	if len(words) < 2 || o.Has("remove-source-files") {
		return false
	}
	target := words[len(words)-1]
	if strings.Contains(target, ":") {
		return true
	}
	if strings.HasSuffix(target, "/") {
		s.makeDir(s.abs(target), c.At)
	}
	if slices.ContainsFunc(o.Given, func(given Option) bool { return strings.HasPrefix(given.Name, "del") }) {
		s.mayHarm(c, s.abs(target), anyHarm|fills)
	} else if name := s.abs(target); s.m.FS.Knows(name) || s.m.FS.absent(name) {
		s.mayHarm(c, name, rewrites|fills|edits)
	} else {
		s.obscureTree(c, target)
	}
	return true
}

func (s *Shell) obscureAWS(c *Call) bool {
	o := c.Options("", "region profile endpoint-url exclude include bucket key output query sse version-id kubeconfig")
	words := o.Words()
	switch last := len(words) - 1; {
	case slices.Contains(words, "update-kubeconfig"):
		s.obscureFile(c, o.ValueOr("", "kubeconfig"))
	case last == 2 && words[1] == "get-object":
		s.obscureFile(c, words[last])
	case last < 3 || words[0] != "s3":
	case last > 3 || strings.HasPrefix(words[last], "s3://"): // an option's value may have passed for an operand
		return words[1] != "mv" && strings.HasPrefix(words[3], "s3://")
	case words[1] == "sync" || o.Has("recursive"):
		s.obscureTree(c, words[last])
	case strings.HasSuffix(words[last], "/") || words[last] == "." || s.m.FS.isDir(s.abs(words[last])):
		s.obscureFile(c, path.Join(words[last], path.Base(words[2])))
	default:
		s.obscureFile(c, words[last])
	}
	return true
}
