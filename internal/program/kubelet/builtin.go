package kubelet

import (
	"strings"

	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
	"github.com/nodeboot/nodeboot/target"
)

// The versions that changed a default.
const (
	higherRatesSince = 27
	failsOnV1Since   = 35
)

// Defaults gives the values that kubelet takes for the fields that its state does not set. It has none for a limit
// that is off, nor for an empty string, list or map.
func Defaults(state State, version target.Version) *value.Value {
	byPath := map[string]any{
		"serializeImagePulls": true, "failCgroupV1": version >= failsOnV1Since,
		"mergeDefaultEvictionSettings": false, "enableSystemLogQuery": false,
		"evictionHard": map[string]any{
			"memory.available": "100Mi", "nodefs.available": "10%", "nodefs.inodesFree": "5%",
			"imagefs.available": "15%", "imagefs.inodesFree": "5%",
		},
	}
	if n, _ := state.Config.Get("maxParallelImagePulls").Int(); n > 1 {
		byPath["serializeImagePulls"] = false
	}
	zeros := map[string]any{"bool": false, "int32": 0, "duration": "0s"}
	for name, f := range schema().members {
		if zero, ok := zeros[f.kind]; ok && !f.pointer {
			byPath[name] = zero
		}
	}
	for dotted, v := range defaults() {
		byPath[dotted] = v
	}
	// Zero and -1 mean no limit here, and would pass for the lowest.
	delete(byPath, "podPidsLimit")
	delete(byPath, "podsPerCore")
	if version < higherRatesSince {
		byPath["eventRecordQPS"], byPath["eventBurst"], byPath["kubeAPIQPS"], byPath["kubeAPIBurst"] = 5, 10, 5, 10
	}
	// With a kubeconfig and no file, the defaults are those of the flags, as in applyLegacyDefaults.
	if file, _ := ConfigPaths(state.Flags); file.Len() == 0 && FindFlag(state.Flags, "kubeconfig") != nil {
		byPath["authentication.anonymous.enabled"], byPath["authentication.webhook.enabled"] = true, false
		byPath["authorization.mode"], byPath["readOnlyPort"] = "AlwaysAllow", 10255
	}
	all := value.NewMap(builtIn)
	for dotted, data := range byPath {
		if path := pathOf(dotted); schema().at(path...).since <= version && !state.Config.Get(path...).IsSet() {
			all.PutAt(builtIn, path, value.Of(builtIn, data))
		}
	}
	return value.SortKeys(all)
}

// EachField goes through the fields of every version's configuration, parents first. In a path, * is any item or key.
// The kinds are those of data/fields.txt.
func EachField(visit func(path value.Path, kind string)) {
	for row := range text.Rows(fieldsFile) {
		visit(pathOf(row[0]), strings.TrimSuffix(row[1], "?"))
	}
}
