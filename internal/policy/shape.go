package policy

import (
	"maps"
	"slices"
	"sync"

	"cel.dev/cel-go/common/types"

	"github.com/nodeboot/nodeboot/internal/program/kubelet"
	"github.com/nodeboot/nodeboot/internal/value"
)

// variable is the name by which an expression reaches the node.
const variable = "node"

// shapes holds the fields of each structure below node, by the name of its type, which is its path. With them CEL's
// checker finds a misspelt field or a comparison of a number with a string before any node is booted.
type shapes map[string]map[string]*types.Type

// prefix keeps the name of a type from being read as an expression's own identifier.
const prefix = "@"

func (s shapes) structure(name string, fields map[string]*types.Type) *types.Type {
	s[prefix+name] = fields
	return types.NewObjectType(prefix + name)
}

var nodeShapes = sync.OnceValue(func() shapes {
	s := shapes{}
	type fields = map[string]*types.Type
	str, boolean, number, list := types.StringType, types.BoolType, types.IntType, types.NewListType
	mapOf := func(t *types.Type) *types.Type { return types.NewMapType(str, t) }
	ofStrings := func(name string, keys ...string) *types.Type {
		all := fields{}
		for _, key := range keys {
			all[key] = str
		}
		return s.structure(name, all)
	}
	s.structure(variable, fields{
		"target": ofStrings("node.target",
			"os", "launch", "kubernetes", "instanceType", "minAMIRelease", "bootstrap", "amiRelease", "amiVariant"),
		"joins": str, "doubts": list(str), "labels": mapOf(str), "taints": list(str), "localDisks": str,
		"cluster":     ofStrings("node.cluster", "name", "endpoint", "certificateAuthority", "serviceCIDR", "outpostID"),
		"kubelet":     s.structure("node.kubelet", fields{"config": s.kubeletConfig(), "flags": list(str)}),
		"containerd":  s.structure("node.containerd", fields{"config": mapOf(types.DynType)}),
		"allocatable": s.structure("node.allocatable", fields{"cpu": str, "pods": number, "approximateMemory": str}),
		"environment": mapOf(mapOf(str)), "sysctls": mapOf(str), "packages": list(str), "permissions": list(str),
		"access":   list(ofStrings("node.access[]", "action", "resource", "for", "if")),
		"files":    list(ofStrings("node.files[]", "path", "mode")),
		"settings": list(ofStrings("node.settings[]", "path", "name", "value", "fate", "why")),
		"steps":    list(s.structure("node.steps[]", fields{"stage": str, "source": str, "summary": str, "effects": list(str)})),
		"hooks": list(s.structure("node.hooks[]", fields{
			"name": str, "stage": str, "blocksJoin": boolean, "everyBoot": boolean, "image": str,
		})),
		"units": mapOf(s.structure("node.units[]", fields{"enabled": boolean, "started": boolean, "command": str})),
		"commands": list(s.structure("node.commands[]", fields{
			"name": str, "args": list(str), "line": str, "hook": str, "runs": boolean,
		})),
		"proxy":    s.structure("node.proxy", fields{"url": str, "noProxy": list(str), "services": list(str)}),
		"metadata": s.structure("node.metadata", fields{"podsReach": boolean, "blockedByUserData": boolean, "hopLimit": number}),
		"mirrors":  mapOf(list(str)), "unread": list(str), "osSettings": mapOf(types.DynType),
	})
	return s
})

// kubeletConfig gives the type of a KubeletConfiguration with the fields of every version.
func (s shapes) kubeletConfig() *types.Type {
	kinds, members := map[string]string{"": "struct"}, map[string][]string{}
	kubelet.EachField(func(path value.Path, kind string) {
		parent := path[:len(path)-1].String()
		kinds[path.String()], members[parent] = kind, append(members[parent], path[len(path)-1])
	})
	var typeOf func(path value.Path) *types.Type
	typeOf = func(path value.Path) *types.Type {
		switch kinds[path.String()] {
		case "struct":
			fields := map[string]*types.Type{}
			for _, key := range members[path.String()] {
				fields[key] = typeOf(path.To(key))
			}
			return s.structure(value.Path{variable, "kubelet", "config"}.To(path...).String(), fields)
		case "list":
			return types.NewListType(typeOf(path.To("*")))
		case "map":
			return types.NewMapType(types.StringType, typeOf(path.To("*")))
		case "bool":
			return types.BoolType
		case "int32", "int64", "uint32":
			return types.IntType
		case "string", "duration":
			return types.StringType
		}
		return types.DynType
	}
	return typeOf(nil)
}

// provider shows the shapes to CEL's checker.
type provider struct {
	types.Provider
	shapes
}

func (p provider) FindStructType(name string) (*types.Type, bool) {
	if p.shapes[name] == nil {
		return p.Provider.FindStructType(name)
	}
	return types.NewTypeTypeWithParam(types.NewObjectType(name)), true
}

func (p provider) FindStructFieldNames(name string) ([]string, bool) {
	return slices.Sorted(maps.Keys(p.shapes[name])), p.shapes[name] != nil
}

// FindStructFieldType takes any field of a shape. checkFields refuses those that it lacks, with a suggestion.
func (p provider) FindStructFieldType(name, field string) (*types.FieldType, bool) {
	if t := p.shapes[name][field]; t != nil {
		return &types.FieldType{Type: t}, true
	}
	return &types.FieldType{Type: types.DynType}, p.shapes[name] != nil
}
