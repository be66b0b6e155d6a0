package cloudinit

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/program/shell"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/userdata"
	"github.com/nodeboot/nodeboot/internal/value"
)

// skipEntry records a key of the cloud-config, or some of its entries, as lost.
func (c *CloudInit) skipEntry(key string, lost *value.Value, why *finding.Finding) {
	c.Lose(why, value.EncodeYAML(lost))
	c.Entry(key, lost, why.String())
}

// list returns the items of a key that has to be a list.
func (c *CloudInit) list(key string) []*value.Value {
	list := c.Config.Get(key)
	switch {
	case list.Opaque():
		c.CannotRead(list.Origin, key)
		c.Entry(key, c.Config.Delete(key), "")
	case list.IsSet() && list.Kind() != value.List:
		c.skipEntry(key, c.Config.Delete(key), c.Report(badCloudConfig, list.Where(),
			"%s is %s and not a list, so its module fails and none of it takes effect", key, list.Kind()).
			About(finding.Setting, key).Fixf("start each entry with a hyphen and a space"))
	}
	return list.Items()
}

// commands makes bootcmd or runcmd into one script, as cloud-init's shellify does.
func (c *CloudInit) commands(key string) (Script, bool) {
	items := c.list(key)
	var b text.Builder
	b.AddString("#!/bin/sh\n")
	for _, item := range items {
		switch item.Kind() {
		case value.Null:
		case value.String:
			b.Add(item.Text())
		case value.List:
			var words []text.Text
			for _, word := range item.Items() {
				words = append(words, pythonString(word))
			}
			b.Add(shell.QuoteAll(words))
		default:
			c.skipEntry(key, c.Config.Get(key), c.Report(badCloudConfig, item.Origin,
				"YAML reads this %s entry as %s, so cloud-init runs none of the commands of %[1]s", key, item.Kind()).
				Fixf("quote the whole command, or write it as a block after `- |`"))
			return Script{}, false
		}
		b.AddString("\n")
	}
	return Script{Name: key, Text: b.Text()}, len(items) > 0
}

// pythonString is Python's str: an unquoted false reaches the command as False, and 0644 as 420.
func pythonString(v *value.Value) text.Text {
	switch n, _ := v.Int(); {
	case v.IsTrue():
		return text.At(v.Origin, "True")
	case v.Kind() == value.Bool:
		return text.At(v.Origin, "False")
	case v.Kind() == value.Int:
		return text.At(v.Origin, strconv.FormatInt(n, 10))
	case !v.IsScalar():
		return text.Hole(v.Origin, v.Kind().String()+" as Python prints it")
	}
	return v.Text()
}

// IsTrue mirrors cloud-init's translate_bool.
func IsTrue(v *value.Value) bool {
	return v.IsTrue() || text.OneOf(strings.ToLower(v.Str()), "true 1 on yes")
}

func (c *CloudInit) writeFiles(deferred bool) {
	const key = "write_files"
	if empty := c.Config.Get(key); empty.Kind() == value.Null && c.Version >= 22 && !deferred {
		c.Report(badCloudConfig, empty.Where(), "write_files has no value, so the module fails").
			Fixf("remove the key, or write [] for it")
	}
	items := c.list(key)
	for i, item := range items {
		if item.Opaque() {
			c.CannotRead(item.Origin, "an entry of "+key)
			continue
		}
		if item.Kind() != value.Map {
			c.skipEntry(key, c.Config.Delete(key), c.Report(badCloudConfig, item.Origin,
				"this entry of write_files is %s, so the module fails", item.Kind()).Fixf("give it the keys path and content"))
			return
		}
		// Before 21.4 there is no defer, and the key is skipped.
		if (IsTrue(item.Get("defer")) && c.Version >= 22) != deferred {
			continue
		}
		content, err := fileContent(item)
		if err != nil {
			c.skipEntry(key, value.NewList(item.Origin, items[i:]...), c.Report(badCloudConfig, item.Get("content").Where(),
				"%v, so cloud-init writes neither this file nor those after it", err).
				Fixf("write the content as a block after `content: |`, in the encoding that the entry names"))
			return
		}
		c.writeFile(item, content)
		if owner, _, _ := strings.Cut(item.Get("owner").Str(), ":"); !deferred && i+1 < len(items) && c.createsUser(owner) {
			c.skipEntry(key, value.NewList(item.Origin, items[i+1:]...), c.Report(badCloudConfig, item.Get("owner").Where(),
				"the user %s is created after write_files, so cloud-init fails here and writes no later file", owner).
				Fixf("set the owner in runcmd, or add defer: true"))
			return
		}
	}
}

// awaitScripts declares the scripts of write_files absent, for the boothooks and bootcmd that come before it.
func (c *CloudInit) awaitScripts() {
	for _, entry := range c.Config.Get("write_files").Items() {
		name := path.Join("/", entry.Get("path").Str())
		notInImage := slices.ContainsFunc([]string{"/opt/", "/usr/local/", "/root/", "/tmp/"},
			func(dir string) bool { return strings.HasPrefix(name, dir) })
		if notInImage && strings.HasPrefix(entry.Get("content").Str(), "#!") && !c.FS.Stat(name).Written() {
			c.FS.Remove(name, text.Program(c.Image))
			c.awaited[name] = true
		}
	}
}

// WritesLater reports whether a script is absent only because write_files has not run yet.
func (c *CloudInit) WritesLater(name string) bool { return c.awaited[name] && !c.InFinal }

// createsUser reports whether the cloud-config adds a user that no image has.
func (c *CloudInit) createsUser(name string) bool {
	users := c.Config.Get("users").Items()
	return name != "" && !text.OneOf(name, "root ec2-user ubuntu ssm-user") && c.Spend(len(users)) &&
		slices.ContainsFunc(users, func(user *value.Value) bool { return user.Get("name").Str() == name })
}

func (c *CloudInit) writeFile(entry *value.Value, content text.Text) {
	misspelled, known := false, strings.Fields("path content source owner permissions encoding append defer")
	for key, field := range entry.Fields() {
		if near := finding.Closest(key, known); near != key && !text.HasHole(key) {
			if key == "mode" {
				near = "permissions"
			}
			f := c.Report(badCloudConfig, field.Where(), "write_files has no key %s, and skips it", key).
				About(finding.Setting, "write_files."+key).Fixf("remove it")
			misspelled = true
			if near != "" {
				f.Fixf("write %s", near).Editing(entry.Rename(key, finding.Meant(key, known))...)
			}
		}
	}
	if entry.Get("path").Str() == "" {
		c.Entry("write_files", entry, "it has no path")
		if !misspelled {
			c.Report(badCloudConfig, entry.Origin, "this entry of write_files has no path, so nothing is written").
				Fixf("give path and content to one entry, with a hyphen before the first only")
		}
		return
	}
	c.Entry("write_files", entry, "")
	name, at := path.Join("/", entry.Get("path").Str()), entry.Get("path").Where()
	if IsTrue(entry.Get("append")) {
		c.FS.Append(name, content, at)
	} else {
		c.FS.Write(name, content, at)
	}
	c.FS.Chmod(name, c.fileMode(entry.Get("permissions")))
	c.Wrote(name)
}

// fileMode mirrors decode_perms: a string is octal, and a number is whatever YAML made of it.
func (c *CloudInit) fileMode(v *value.Value) fs.FileMode {
	const fallback, most = 0o644, 0o777
	if !v.Known() {
		return 0o755
	}
	if n, ok := v.Int(); ok {
		if _, err := strconv.ParseUint(v.Str(), 8, 12); err == nil && n > most && !strings.HasPrefix(v.Str(), "0") {
			c.Report(badCloudConfig, v.Origin, "YAML reads %s as a decimal number, so the file gets mode %04o", v.Str(), n).
				Fixf(`write "0%s", in quotes`, v.Str())
			return 0o755 // reported once, here
		}
		return fs.FileMode(n & most)
	}
	if n, err := strconv.ParseUint(strings.TrimPrefix(v.Str(), "0o"), 8, 12); err == nil {
		return fs.FileMode(n & most)
	}
	return fallback
}

func fileContent(entry *value.Value) (text.Text, error) {
	v, encoding := entry.Get("content"), strings.ToLower(strings.TrimSpace(entry.Get("encoding").Str()))
	content, isBinary := v.Text(), v.IsSet() && v.Tag == "!!binary"
	switch {
	case entry.Get("source") != nil:
		return text.Hole(entry.Origin, "a download"), nil
	case v.IsSet() && v.Kind() != value.String:
		return content, errors.New("the content is " + v.Kind().String() + " and not text")
	case isBinary && (!content.Known() || strings.HasSuffix(encoding, "64")),
		!content.Known() && encoding != "" && encoding != "text/plain":
		return text.Hole(v.Origin, "decoded "+content.String()), nil
	}
	if strings.HasSuffix(encoding, "b64") || strings.HasSuffix(encoding, "base64") || isBinary {
		data, letters, err := userdata.PythonBase64(content.String())
		if err != nil || letters%4 != 0 && !strings.Contains(content.String(), "=") {
			return content, errors.New("the content is not base64")
		}
		content = content.Decoded("base64", data)
	}
	if !strings.HasPrefix(encoding, "gz") {
		return content, nil
	}
	if !userdata.IsGzip(content.String()) {
		if encoding == "gz" || encoding == "gzip" {
			return text.Hole(entry.Origin, "compressed content"), nil // as YAML escapes
		}
		return content, errors.New("the content is not gzip")
	}
	return userdata.Gunzip(content)
}

func (c *CloudInit) installPackages() {
	items := c.Config.Get("packages").Items()
	if one := c.Config.Get("packages"); one.IsScalar() {
		items = []*value.Value{one}
	}
	relisted := c.Config.Get("cloud_config_modules") != nil || c.Config.Get("cloud_final_modules") != nil
	if c.PackagesOff && len(items) > 0 && !relisted {
		c.Report(packagesOff, items[0].Where(), "the EKS %s AMI has cloud-init's package module turned off, so on it nothing "+
			"installs these", c.Image).Fixf("run yum install -y from runcmd or a script")
	}
	for _, item := range items {
		c.Entry("packages", item, "")
		switch {
		case item.IsScalar():
			c.Install(item.Text())
		case item.Kind() == value.List && item.Len() > 0:
			c.Install(item.Get("0").Text())
		default:
			for _, byManager := range item.Fields() {
				for _, name := range byManager.Items() {
					c.Install(name.Text())
				}
			}
		}
	}
}
