package eksctl

import (
	"maps"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/carrier"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/value"
)

// eksctl decodes its file twice. The first pass refuses unknown keys but takes any letter case, and its result is thrown
// away. The second is case-sensitive, and converts no number or boolean to a string.
const wrongCase = "eksctl lets a key pass in any letter case, and then reads only its own spelling"

// kinds are the fields that go into user data, with their types. Only these are judged: eksctl gains other fields
// with every release.
var kinds = map[string]value.Kind{
	"ami": value.String, "amiFamily": value.String, "bottlerocket": value.Map, "clusterDNS": value.String,
	"containerRuntime": value.String, extraConfig: value.Map, "labels": value.Map, maxPods: value.Int,
	override: value.String, preCommands: value.List, "taints": value.List,
}

// otherNames maps what other tools call a thing to eksctl's field for it.
var otherNames = map[string]string{
	"maxpods": maxPods, "kubeletconfig": extraConfig, "kubeletextraargs": extraConfig, "kubelet": extraConfig,
	"userdata": preCommands, "nodelabels": "labels", "postbootstrapcommands": preCommands, "bootstrapcommand": override,
}

// miscased takes the keys out of a map that differ from one of names only in letter case, and gives them as losses.
func miscased(fields *value.Value, names ...string) (dropped []value.Loss) {
	for key, field := range fields.Fields() {
		i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, key) })
		if i < 0 || names[i] == key {
			continue
		}
		if edits := fields.Rename(key, names[i]); fields.Delete(key).IsSet() {
			loss := carrier.Drop(name, key, field, wrongCase, "write "+names[i])
			loss.NameOnly, loss.Edits = true, edits
			dropped = append(dropped, loss)
		}
	}
	return dropped
}

// requireString reports a number or a boolean where eksctl takes a string.
func requireString(v *value.Value, what string, found *finding.List) {
	if v.IsScalar() && v.Kind() != value.String {
		carrier.Refuse(found, name, v.Origin, "%s, which YAML reads as %s", what, v.Kind()).Fixf("write %q, in quotes", v.Str()).
			Editing(v.Retype(value.String)...)
	}
}

// checkCluster judges what is above the node groups. A loss goes with the first of them, where explain can show it.
func checkCluster(cluster *value.Value, groups []*carrier.Group, found *finding.List) {
	if dropped := miscased(cluster, "nodeGroups", "managedNodeGroups"); len(groups) > 0 {
		groups[0].Dropped = append(groups[0].Dropped, dropped...)
	} else {
		found.Take(carrier.Losses(dropped))
	}
	requireString(cluster.Get("metadata", "version"), "the version", found)
}

func (g *group) checkKeys() {
	names := slices.Sorted(maps.Keys(kinds))
	g.Dropped = slices.Concat(g.Dropped, miscased(g.fields, names...),
		miscased(g.fields.Get("bottlerocket"), "settings", "enableAdminContainer"))
	for key, field := range g.fields.Fields() {
		meant := otherNames[finding.Fold(key)]
		if len(key) > len("ami") && meant == "" {
			meant = finding.Closest(key, names)
		}
		switch want, known := kinds[key]; {
		case !known && meant != "":
			g.refuse(key, "as an unknown field", "did you mean "+meant+"?", g.fields.Rename(key, finding.Meant(key, names))...)
		case !known || field.Kind() == want || field.Opaque() || key == "taints" && field.Kind() == value.Map && !g.managed:
		default:
			g.refuse(key, "as "+field.Kind().String(), "give it "+want.String())
		}
	}
}

// checkItems judges the commands, labels and taints one by one.
func (g *group) checkItems() {
	for _, command := range g.fields.Get(preCommands).Items() {
		if command.IsSet() && command.Kind() != value.String {
			g.refuseAt(command.Origin, "this command, which YAML reads as %s", command.Kind()).
				Fixf("quote it, or write it as a block below - |")
		}
	}
	for key, label := range g.fields.Get("labels").Fields() {
		requireString(label, "the value of the label "+key, &g.Findings)
	}
	for key, taint := range g.fields.Get("taints").Fields() {
		requireString(taint, "the value of the taint "+key, &g.Findings)
	}
	for _, taint := range g.fields.Get("taints").Items() {
		if taint.IsScalar() && taint.Known() {
			g.refuseAt(taint.Origin, "a taint that is %s", taint.Kind()).
				Fixf("give each taint as a map of key, value and effect")
		}
		for key, field := range taint.Fields() {
			if !slices.Contains([]string{"key", "value", "effect"}, strings.ToLower(key)) {
				g.refuseAt(field.Where(), "%s in a taint", key).Fixf("a taint has key, value and effect")
				continue
			}
			requireString(field, "the taint's "+key, &g.Findings)
			// The taints of nodeGroups have a decoder of their own, which takes any letter case.
			if lower := strings.ToLower(key); lower != key && !g.managed {
				taint.Put(lower, taint.Delete(key))
			}
		}
	}
}

// nodeConfigKeys are the keys of a NodeConfig, each with whether the keys below it are fields too.
var nodeConfigKeys = map[string]bool{
	"apiVersion": false, "kind": false, "spec": true, "cluster": true, "name": false, "apiServerEndpoint": false,
	"certificateAuthority": false, "cidr": false, "enableOutpost": false, "id": false, "containerd": true, "config": false,
	"baseRuntimeSpec": false, "instance": true, "localStorage": true, "strategy": false, "mountPath": false,
	"disabledMounts": false, "environment": false, "kubelet": true, "flags": false, "maxPodsExpression": false,
	"featureGates": false,
}

// respell gives the keys of a NodeConfig nodeadm's letter case, as eksctl does by decoding it and writing it again.
// It reports whether any has changed.
func respell(config *value.Value) (changed bool) {
	for key, field := range config.Fields() {
		for proper, hasFields := range nodeConfigKeys {
			if !strings.EqualFold(key, proper) {
				continue
			}
			if key != proper && config.Get(proper) == nil {
				config.Put(proper, config.Delete(key))
				changed = true
			}
			changed = hasFields && respell(field) || changed
		}
	}
	return changed
}
