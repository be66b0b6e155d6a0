package explain

import (
	"cmp"
	"path"
	"strconv"
	"strings"

	"github.com/nodeboot/nodeboot/internal/linux"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/program/containerd"
	"github.com/nodeboot/nodeboot/internal/program/shell"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
	"github.com/nodeboot/nodeboot/spec"
	"github.com/nodeboot/nodeboot/target"
)

// The stages of a hook.
const (
	beforeKubelet = "beforeKubelet"
	afterKubelet  = "afterKubelet"
)

// implied is the origin of a value that holds only because nothing says otherwise.
var implied = text.Program("default")

// Inventory gives hooks, units, commands, proxy, mirrors, metadata and unread, as nodeboot.Explanation documents
// them, with their origins. A value that may also be absent has a Doubt.
func Inventory(n *node.Node) *value.Value {
	var stock node.Inventory
	if n.Inventory != nil {
		stock = n.Inventory()
	}
	commands, unread := value.NewList(implied), value.NewList(implied)
	for _, c := range stock.Commands {
		commands.Append(value.Of(c.At, map[string]any{
			"name": c.Name, "args": shell.Texts(c.Args), "line": c.Line(), "hook": c.Hook, "runs": sure(c.At, c.Certain),
		}))
	}
	for _, code := range stock.Unread {
		unread.Append(value.Of(code.At, code.What))
	}
	return value.NewMap(implied).Put("hooks", hooks(n, stock)).Put("units", units(n, stock)).Put("commands", commands).
		Put("proxy", proxy(n)).Put("mirrors", mirrors(n, stock)).Put("metadata", metadata(n)).Put("unread", unread)
}

func answer(at text.Origin, a shell.Answer) *value.Value {
	if a == shell.Maybe {
		return value.NewUnknown(at, "what only the node can decide")
	}
	return value.NewBool(at, a == shell.Yes)
}

// sure is true, or else unknown.
func sure(at text.Origin, certain bool) *value.Value {
	if certain {
		return answer(at, shell.Yes)
	}
	return answer(at, shell.Maybe)
}

func hooks(n *node.Node, stock node.Inventory) *value.Value {
	list := value.NewList(implied)
	for _, stage := range []string{beforeKubelet, afterKubelet} {
		for _, hook := range n.Declared.Get("hooks", stage).Items() {
			at, onFailure := hook.Get("name").Origin, hook.Get("onFailure")
			blocks := stage == beforeKubelet && onFailure.Str() != string(spec.Continue)
			blocksJoin := value.NewBool(onFailure.Text().Origin().Or(at), blocks)
			if blocks && n.Ungated {
				blocksJoin = value.NewUnknown(at, "what else holds kubelet back, since a drop-in has removed its gate")
			}
			list.Append(value.Of(at, map[string]any{
				"name": hook.Get("name").Text(), "stage": stage, "blocksJoin": blocksJoin,
				"everyBoot": hook.Get("when").Str() == string(spec.EveryBoot), "image": "",
			}))
		}
		for _, hook := range stock.Hooks {
			if hook.AfterKubelet == (stage == afterKubelet) {
				list.Append(value.Of(hook.At, map[string]any{
					"name": hook.Name, "stage": stage, "blocksJoin": answer(hook.At, hook.BlocksJoin), "everyBoot": hook.EveryBoot,
					"image": hook.Image.String(),
				}))
			}
		}
	}
	return list
}

func units(n *node.Node, stock node.Inventory) *value.Value {
	all := value.NewMap(implied)
	for _, unit := range stock.Units {
		decided := implied
		for _, declared := range n.Declared.Get("units").Items() {
			if declared.Get("name").Str() == unit.Name && !unit.Stated {
				decided = declared.Get("enable").Text().Origin().Or(unit.At)
			}
		}
		if unit.Stated {
			decided = unit.At
		}
		fields := map[string]any{"enabled": answer(decided, unit.Enabled), "started": answer(decided, unit.Started)}
		if unit.Command.Origin().IsUser() {
			fields["command"] = unit.Command
		}
		all.Put(unit.Name, value.Of(unit.At, fields))
	}
	return all
}

// proxy gives the one that containerd, or else kubelet, sends HTTPS through, or nil.
func proxy(n *node.Node) *value.Value {
	variable := func(service, name string) *value.Value {
		for _, name := range []string{strings.ToUpper(name), name} {
			v := cmp.Or(n.Environment.Get(service, name), n.Environment.Get("default", name))
			if running, ok := n.Services[service]; ok && n.Environment.Get(service, name) == nil {
				v = value.NewString(running.Env[name])
			}
			if v.Str() != "" {
				return v
			}
		}
		return nil
	}
	var found *value.Value
	for _, service := range []string{"containerd", "kubelet"} {
		url := variable(service, "https_proxy")
		if url == nil {
			continue
		}
		if found == nil {
			var direct []text.Text
			for _, entry := range variable(service, "no_proxy").Text().Split(",") {
				if entry = entry.TrimSpace(); entry.Len() > 0 {
					direct = append(direct, entry)
				}
			}
			found = value.Of(url.Origin, map[string]any{"url": url, "noProxy": direct, "services": []string{}})
			if url.Opaque() {
				found.Doubt = text.Show(url.Str()) + " may be empty"
			}
		}
		if value.Equal(url.WithoutRuns(), found.Get("url").WithoutRuns()) {
			found.Get("services").Append(value.Of(url.Origin, service))
		}
	}
	return found
}

func mirrors(n *node.Node, stock node.Inventory) *value.Value {
	all := cmp.Or(stock.Mirrors, value.NewMap(implied))
	config := containerd.Effective(n.Containerd, containerd.V2)
	for registry, entry := range config.Get("plugins", containerd.Images, "registry", "mirrors").Fields() {
		all.Put(registry, entry.Get("endpoint").AsList())
	}
	files := stock.HostsFiles
	if n.Target.OS == target.Windows { // There, only a spec's files are known.
		for _, file := range n.Declared.Get("files").Items() {
			name := strings.ReplaceAll(file.Get("path").Str(), `\`, "/")
			files = append(files, shell.File{Path: name, Content: file.Get("content").Text(), At: file.Origin, Exists: shell.Yes})
		}
	}
	for _, file := range files {
		if unread, _ := containerd.HostsFault(n.Containerd, containerd.Release(max(n.Image.Containerd, 1)), file.Path); unread != "" {
			continue
		}
		if dir := path.Dir(file.Path); path.Base(file.Path) == "hosts.toml" && path.Base(path.Dir(dir)) == "certs.d" {
			all.Put(path.Base(dir), hosts(file))
		}
	}
	return all
}

// hosts lists the mirrors of a hosts.toml, or gives nil. The registry's own address is none.
func hosts(file shell.File) *value.Value {
	doc, err := value.ParseTOML(file.Content)
	list := value.NewList(file.At)
	for address, host := range doc.Get("host").Fields() {
		if !containerd.IsItself(path.Base(path.Dir(file.Path)), address) {
			list.Append(value.Of(host.Where().Or(file.At), address))
		}
	}
	switch {
	case !file.Content.Known() && (err != nil || doc.HasUnknownKey()):
		list.Append(value.NewUnknown(file.At, "the rest of "+file.Path))
		list.Doubt = file.Path + " is not known in full"
	case list.Len() == 0:
		return nil
	case file.Exists != shell.Yes:
		list.Doubt = "only some branches of the script write " + file.Path
	}
	return list
}

// metadata says what keeps pods that are not on the host's network from the instance metadata.
func metadata(n *node.Node) *value.Value {
	blocks, at := linux.BlocksPodMetadata(n.Calls)
	if declared := n.Declared.Get("blockPodIMDS"); declared != nil && !at.IsUser() {
		at = declared.Origin
	}
	blocked := answer(at.Or(implied), blocks)
	o := n.Metadata
	hops, err := strconv.Atoi(o.HopLimit.String())
	limit := value.NewInt(o.HopLimit.Origin(), int64(hops))
	reach := value.NewUnknown(implied, "what the launch template's metadata options allow")
	if err != nil {
		limit = value.NewUnknown(o.HopLimit.Origin(), "the launch template's hop limit")
	}
	switch tokens := o.Tokens.String(); {
	case blocked.IsTrue():
		reach = value.NewBool(blocked.Origin, false)
	case o.Endpoint.String() == "disabled":
		reach = value.NewBool(o.Endpoint.Origin(), false)
	case hops == 1 && tokens == "required":
		reach = value.NewBool(limit.Origin, false)
	case !blocked.Known():
	case hops > 1:
		reach = value.NewBool(limit.Origin, true)
	case tokens == "optional": // The limit holds back only the token.
		reach = value.NewBool(o.Tokens.Origin(), true)
	}
	return value.NewMap(implied).Put("podsReach", reach).Put("blockedByUserData", blocked).Put("hopLimit", limit)
}

// Known gives what is surely known of a value as plain data. It gives nil for one that is unknown as a whole.
func Known(v *value.Value) any {
	switch {
	case v == nil || !v.Text().Known():
		return nil
	case v.Kind() == value.List:
		items := []any{}
		for _, item := range v.Items() {
			if known := Known(item); known != nil {
				items = append(items, known)
			}
		}
		return items
	case v.Kind() == value.Map:
		fields := map[string]any{}
		for key, field := range v.Fields() {
			if known := Known(field); known != nil && !text.HasHole(key) {
				fields[key] = known
			}
		}
		return fields
	}
	return finite(v.Native())
}
