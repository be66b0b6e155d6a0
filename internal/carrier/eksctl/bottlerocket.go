package eksctl

import (
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
)

// bottlerocket gives the group's settings with eksctl's own laid over them.
func (g *group) bottlerocket() text.Text {
	by := text.Program(name)
	given := g.fields.Get("bottlerocket", "settings", "kubernetes")
	refuse := func(key, fix string) {
		if setting := given.Delete(key); setting != nil {
			g.refuseAt(setting.Where(), "%s in this group's bottlerocket.settings", key).Fixf("%s", fix)
		}
	}
	refuse("node-labels", "set labels on the node group")
	refuse("node-taints", "set taints on the node group")
	if !g.managed {
		refuse("max-pods", "set "+maxPods+" on the node group")
	}
	if g.managed || g.fields.Get("clusterDNS").IsSet() {
		refuse("cluster-dns-ip", "set clusterDNS on a group of nodeGroups")
	}
	for _, key := range []string{"cluster-name", "api-server", "cluster-certificate"} {
		if g.managed {
			refuse(key, "remove it: eksctl sets it")
		} else if setting := given.Delete(key); setting.Str() != g.clusterName().String() {
			g.lose(setting, "kubernetes."+key, "eksctl overwrites it with the live cluster's", "remove it")
		}
	}
	enabled := g.fields.Get("bottlerocket", "settings", "host-containers", "admin", "enabled")
	if enabled != nil && g.managed && g.adminContainer().IsSet() {
		g.refuseAt(enabled.Where(), "this setting beside enableAdminContainer, which ssh.allow implies").
			Fixf("remove it, and set bottlerocket.enableAdminContainer")
	}
	settings := g.settings()
	kubernetes := settings.Ensure(by, "kubernetes")
	kubernetes.Put("cluster-name", value.NewString(g.clusterName())).
		Put("api-server", value.NewString(lookedUp("endpoint"))).Put("cluster-certificate", value.NewString(lookedUp("CA")))
	if limit := g.podLimit(); limit != nil {
		if earlier := given.Delete("max-pods"); !value.Equal(earlier, limit) {
			g.lose(earlier, "kubernetes.max-pods", maxPods+" wins", "keep one of the two")
		}
		kubernetes.Put("max-pods", limit)
	}
	if !g.managed {
		kubernetes.Put("node-labels", g.labels).Put("cluster-dns-ip", g.fields.Get("clusterDNS"))
		for _, taint := range g.taints {
			taints := kubernetes.Ensure(by, "node-taints")
			g.lose(taints.Get(taint.Key.String()), "kubernetes.node-taints",
				"eksctl keeps only the last effect of a key on Bottlerocket", "give each taint its own key")
			spelt := value.NewString(text.Concat(taint.Value, own(":"), taint.Effect))
			spelt.Key = taint.Key.Origin()
			taints.Put(taint.Key.String(), spelt)
		}
	}
	return value.EncodeTOML(value.NewMap(by).Put("settings", settings))
}

// settings gives bottlerocket.settings, with the admin container that the group asks for.
func (g *group) settings() *value.Value {
	settings := g.fields.Get("bottlerocket", "settings").Clone()
	if settings.Kind() != value.Map {
		settings = value.NewMap(g.At)
	}
	if admin := g.adminContainer(); admin.IsSet() && settings.Get("host-containers", "admin", "enabled") == nil {
		settings.Ensure(admin.Where(), "host-containers", "admin").Put("enabled", admin)
	}
	return settings
}

func (g *group) adminContainer() *value.Value {
	admin := g.fields.Get("bottlerocket", "enableAdminContainer")
	if allow := g.fields.Get("ssh", "allow"); !admin.IsSet() && allow.IsTrue() {
		return allow
	}
	return admin
}
