package migrate

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/program/shell"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
)

const filesAdvice = "A file that cannot be fetched keeps the node out. A secret file holds the value alone, without the line " +
	"break that the aws CLI adds."

// fetchedFiles takes the files that hold one secret, or one download whose digest is checked.
func (w *work) fetchedFiles() *value.Value {
	if !w.runs("aws sha256sum") || w.setsUpClients() {
		return nil
	}
	var files []*value.Value
	for _, c := range w.commands {
		for _, name := range slices.Sorted(maps.Keys(w.files)) {
			if !isOutputOf(w.files[name].TrimSpace(), c, "%s") {
				continue
			}
			file := value.NewMap(c.At).Put("path", value.Of(c.At, name))
			if secret := w.secretOf(c); secret != nil {
				file.Put("secret", secret)
			} else if !w.takeDownload(c, file) {
				continue
			}
			w.takenBy[c.Line().String()] = w.field
			w.takeFile(name)
			if !w.takePermissions(file) {
				return nil
			}
			files = append(files, file)
		}
	}
	return listOf(files)
}

// setsUpClients reports whether a script sets a variable that curl or the aws CLI goes by, and that a field would lack.
func (w *work) setsUpClients() bool {
	return slices.ContainsFunc(w.from.Steps, func(step node.Step) bool {
		return slices.ContainsFunc(step.VariablesSet, func(name string) bool {
			return strings.HasSuffix(strings.ToLower(name), "_proxy") || strings.HasPrefix(name, "AWS_")
		})
	})
}

// isOutputOf reports whether the model describes a text as made from a command's output, in a form with one %s.
func isOutputOf(t text.Text, c node.Command, form string) bool {
	return text.IsHole(t.String()) && text.Show(t.String()) == fmt.Sprintf(form, "$("+text.Show(c.Line().String())+")")
}

// secretOf gives the secret that a command prints, if it prints just that, and reads it in the node's own region.
func (w *work) secretOf(c node.Command) *value.Value {
	o := shell.ParseOptions(c.Args, "", "name secret-id query output region")
	if c.Name != "aws" || !o.Only("name secret-id query output region with-decryption no-cli-pager") ||
		o.ValueOr("", "output") != "text" {
		return nil
	}
	var store, name string
	switch call := strings.Join(o.Words(), " ") + " " + o.ValueOr("", "query"); {
	case call == "ssm get-parameter Parameter.Value" && o.Has("with-decryption"):
		store, name = "ssm", o.ValueOr("", "name")
	case call == "secretsmanager get-secret-value SecretString":
		store, name = "secretsManager", o.ValueOr("", "secret-id")
	}
	region := o.ValueOr("", "region")
	asked, _ := text.MetadataPath(region)
	isOwn := region == "" || asked == "placement/region" || strings.Contains(name, ":"+region+":") ||
		strings.Contains(w.from.Cluster.Get("endpoint").Str(), "."+region+".")
	if name == "" || text.HasHole(name) || !isOwn {
		return nil
	}
	return value.NewMap(c.At).Put(store, value.Of(c.At, name))
}

// urlOf gives what a command downloads, if it needs nothing but the URL for that.
func urlOf(c node.Command) string {
	var o shell.Options
	var plain string
	switch c.Name {
	case "curl":
		o, plain = shell.ParseOptions(c.Args, "o", "output retry"), "f s S L o fail silent show-error location output retry"
	case "wget":
		o, plain = shell.ParseOptions(c.Args, "O", "output-document"), "q O quiet output-document"
	case "aws":
		o, plain = shell.ParseOptions(c.Args, "", "region"), "region quiet only-show-errors no-progress"
		if words := o.Words(); len(words) == 4 && words[0]+" "+words[1] == "s3 cp" {
			o.Operands = o.Operands[2:3]
		}
	}
	if len(o.Operands) != 1 || !o.Operands[0].Known() || !o.Only(plain) {
		return ""
	}
	return o.Words()[0]
}

var digestLine = lazyregexp.New(`^([0-9a-fA-F]{64}) [ *]?(/.*)\n?$`)

func (w *work) takeDownload(c node.Command, file *value.Value) bool {
	url := urlOf(c)
	for _, check := range w.commands {
		line := digestLine().FindStringSubmatch(w.from.Digests[check.At].String())
		if url != "" && check.Name == "sha256sum" && line != nil && line[2] == file.Get("path").Str() {
			w.takenBy[check.Line().String()] = w.field
			file.Put("source", value.Of(c.At, url)).Put("sha256", value.Of(check.At, strings.ToLower(line[1])))
			return true
		}
	}
	return false
}

// takePermissions reports whether a field can give the file the mode that it has.
func (w *work) takePermissions(file *value.Value) bool {
	name := file.Get("path").Str()
	quoted := regexp.QuoteMeta(name)
	w.take(`chmod ([0-7]{3}|0[0-7]{3}|[ugoa]*[-+=][rwx]+) ` + quoted)
	for _, m := range w.take(`chown (\w[\w-]*(?::\w[\w-]*)?) ` + quoted) {
		if file.Put("owner", m.word(1)); text.OneOf(m.groups[1], "root root:root") {
			file.Delete("owner")
		}
	}
	written := w.from.Written[slices.IndexFunc(w.from.Written, func(f shell.File) bool { return f.Path == name })]
	mode, usual := fmt.Sprintf("%04o", written.Mode.Perm()), "0644"
	if file.Get("secret") != nil {
		usual = "0600"
	}
	if mode != usual {
		file.Put("mode", value.Of(file.Origin, mode))
	}
	// Some other user may depend on reading it.
	return file.Get("secret") == nil || written.Mode&0o007 == 0
}
