package shipped

import (
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/program/shell"
	"github.com/nodeboot/nodeboot/internal/specfile"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
	"github.com/nodeboot/nodeboot/spec"
)

// spec.json has the spec's files in three lists, since each is written at another time.
const (
	// plainFiles come first, since even the proxy's set-up may add to one.
	plainFiles = "files"
	// fetchedFiles need the proxy and the trust store, and may be packages to install.
	fetchedFiles = "fetchedFiles"
	// ownedFiles wait for the packages and the users.
	ownedFiles = "ownedFiles"
)

// fetchMarker opens the gate of fetch-gate.conf, for this boot and all later ones.
const fetchMarker = "done.fetch"

// filesOf gives the spec's files that belong in one of the three lists.
func filesOf(doc *specfile.Doc, list string) *value.Value {
	files := value.NewList(doc.At("files"))
	for _, file := range doc.Tree.Get("files").Items() {
		belongs := plainFiles
		if file.Get("owner") != nil {
			belongs = ownedFiles
		} else if file.Get("content") == nil {
			belongs = fetchedFiles
		}
		if belongs == list {
			files.Append(file)
		}
	}
	return files
}

// fetches reports whether the setup has a step that depends on the world, and without which the node must not join.
func (p *Plan) fetches() bool { return p.has(fetchedFiles) || p.has(ownedFiles) || p.logsIn() }

func (p *Plan) writeFetchGate(s *script) {
	if !p.fetches() {
		return
	}
	s.Add(WriteDropIn(p.sys.Kubelet, "nodeboot-fetch.conf", shipped("fetch-gate.conf")))
	s.command("systemctl", "daemon-reload")
	s.command("sync")
}

func (p *Plan) openFetchGate(s *script) {
	if p.fetches() {
		s.command("sync") // A crash must not leave the marker without the files.
		s.command("touch", fetchMarker)
	}
}

func (p *Plan) anyFile(is func(spec.File) bool) bool { return slices.ContainsFunc(p.doc.Files, is) }

// shipFetchers ships the programs that others call, each only if one of them does.
func (p *Plan) shipFetchers(s *script) {
	readsSecret := p.anyFile(func(f spec.File) bool { return f.Secret != spec.Secret{} }) ||
		p.anyLogin(func(l spec.Login) bool { return l.SSM+l.SecretsManager != "" }) || p.hasSecrets() && p.needsHookVariables()
	fromS3 := p.anyFile(func(f spec.File) bool { return strings.HasPrefix(f.Source, "s3://") })
	if p.has("labels") || p.has("cluster") || p.hasSecrets() || readsSecret || fromS3 {
		s.ship("imds")
	}
	if readsSecret {
		s.ship("read-secret")
	}
	if p.anyFile(func(f spec.File) bool { return f.Source != "" }) {
		s.ship("download")
	}
	if p.has(fetchedFiles) || p.has(ownedFiles) {
		s.ship("place")
	}
}

func (p *Plan) writePlaced(s *script, list string) {
	if !p.has(list) {
		return
	}
	for i, file := range filesOf(p.doc, list).Items() {
		if content := file.Get("content"); content != nil {
			s.write(list+"."+strconv.Itoa(i), content.Text())
		}
	}
	s.command("bash", "place", list)
}

// needsHookVariables reports whether a hook asks for more than secrets.sh can give.
func (p *Plan) needsHookVariables() bool {
	return p.anyHook(func(h spec.Hook) bool {
		for variable, secret := range h.Secrets {
			// secrets.sh has an array called found, and bash exports no array.
			if secret.SecretsManager != "" || variable == "found" {
				return true
			}
		}
		return len(h.Env) > 0
	})
}

// secretHole stands for the value of a secret.
func secretHole(secret *value.Value) text.Text {
	if id := secret.Get("secretsManager"); id != nil {
		return text.Hole(secret.Where(), "the secret "+id.Str())
	}
	return text.Hole(secret.Where(), "the SSM parameter "+secret.Get("ssm").Str())
}

// place mirrors place.sh.
func (p *Programs) place(c *shell.Call, settings *value.Value) {
	list := argument(c, 0).String()
	declared := value.NewList(settings.Get(list).Where(), p.m.Node.Declared.Get("files").Items()...)
	pathOf := func(file *value.Value) string { return file.Get("path").Str() }
	summary := "fetches the spec's secret files and downloads"
	if list == ownedFiles {
		summary = "writes the spec's files that have an owner"
	}
	p.m.Step(Author, summary, each(node.Writes, settings.Get(list), pathOf)...)
	for i, file := range settings.Get(list).Items() {
		if file.Kind() != value.Map {
			continue
		}
		file = file.Clone()
		content := p.read(list + "." + strconv.Itoa(i))
		switch secret, source := file.Get("secret"), file.Get("source"); {
		case secret != nil:
			content = secretHole(secret)
			p.m.Node.NeedSecret(secret, "the file "+pathOf(file))
		case source != nil:
			content = text.Hole(source.Where(), "the content of "+source.Str())
			p.m.Node.NeedSource(source.Str(), "the file "+pathOf(file))
		default:
			file.Put("content", value.NewString(content))
		}
		declared.Append(file)
		p.checkOwner(file)
		p.m.Place(pathOf(file), content, modeOf(file), file.Get("path").Where())
	}
	p.declare(declared, "files")
	p.m.Systemd.Reload()
}

func modeOf(file *value.Value) fs.FileMode {
	mode, err := strconv.ParseUint(node.ModeOf(file), 8, 12)
	if err != nil {
		return defaultMode
	}
	return fs.FileMode(mode).Perm()
}

// checkFetchGate doubts the join if the gate is shut and the script did not get to open it.
func (p *Programs) checkFetchGate() {
	if marker := path.Join(Dir, fetchMarker); p.waitsFor(marker) && p.m.FS.Stat(marker).Exists != shell.Yes && !p.m.Node.Fails() {
		p.m.Node.Doubt("kubelet waits for " + marker + ", and nodeboot sees nothing that creates it")
	}
}
