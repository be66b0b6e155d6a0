package containerd

import (
	"cmp"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
)

// runtimeSpecKeys are the top-level fields of the OCI runtime spec.
var runtimeSpecKeys = []string{
	"ociVersion", "process", "root", "hostname", "domainname", "mounts", "hooks", "annotations", "linux",
	"solaris", "windows", "vm", "zos", "freebsd",
}

// limitNames are the resource limits that runc knows.
var limitNames = strings.Fields("RLIMIT_AS RLIMIT_CORE RLIMIT_CPU RLIMIT_DATA RLIMIT_FSIZE RLIMIT_LOCKS RLIMIT_MEMLOCK " +
	"RLIMIT_MSGQUEUE RLIMIT_NICE RLIMIT_NOFILE RLIMIT_NPROC RLIMIT_RSS RLIMIT_RTPRIO RLIMIT_RTTIME RLIMIT_SIGPENDING RLIMIT_STACK")

// CheckRuntimeSpec checks the top level and the resource limits of a base runtime spec, which containerd decodes
// with encoding/json when it starts.
func CheckRuntimeSpec(spec *value.Value, found *finding.List) {
	for key, field := range spec.Fields() {
		isKey := func(name string) bool { return strings.EqualFold(name, key) }
		if !text.HasHole(key) && !slices.ContainsFunc(runtimeSpecKeys, isKey) {
			found.Add(ruleIgnored, field.Where(), "an OCI runtime spec has no field %s at its top, so containerd ignores it", key).
				About(finding.Setting, key).Fixf("move it under process (rlimits, env, capabilities) or linux (sysctl, resources)")
		}
	}
	d, limits := daemon{found: found}, spec.Get("process", "rlimits")
	if limits.IsSet() && !limits.Opaque() && limits.Kind() != value.List {
		d.refuse("process.rlimits", limits, "is %s, not a list", limits.Kind()).Fixf("start each limit with '- '")
	}
	for _, limit := range limits.Items() {
		for _, key := range []string{"soft", "hard"} {
			v := limit.Get(key)
			if n, isNumber := v.Float(); v.IsSet() && v.Known() && (!isNumber || n < 0) {
				d.refuse(key, v, "limit %q is not a number from 0 up", v.Str()).Fixf("write a whole number, without quotes")
			}
		}
		checkLimit(limit, found)
	}
}

// checkLimit reports a limit that containerd passes on, and with which runc starts no container.
func checkLimit(limit *value.Value, found *finding.List) {
	name := limit.Get("type")
	soft, _ := limit.Get("soft").Float()
	hard, _ := limit.Get("hard").Float()
	hasCapitals := func(key string) bool { return key != strings.ToLower(key) } // encoding/json takes keys in any case
	switch {
	case !limit.Known() || limit.Kind() != value.Map || slices.ContainsFunc(limit.Keys(), hasCapitals):
	case !slices.Contains(limitNames, name.Str()):
		near := finding.Closest("RLIMIT_"+strings.TrimPrefix(strings.ToUpper(name.Str()), "RLIMIT_"), limitNames)
		found.Add(ruleInvalid, name.Where().Or(limit.Where()), "%q is not a type of resource limit", name.Str()).
			So("runc starts no container").Stops(finding.Pods, "runc").About(finding.Setting, "process.rlimits").
			Fixf("give the kernel's name for it, as in type: %s", cmp.Or(near, "RLIMIT_NOFILE"))
	case soft > hard && limit.Get("hard").Kind() != value.String && hard >= 0:
		found.Add(ruleInvalid, limit.Get("soft").Where(), "the soft limit of %s is above its hard limit", name.Str()).
			So("runc starts no container").Stops(finding.Pods, "runc").About(finding.Setting, "process.rlimits").
			Fixf("set hard to at least %s", limit.Get("soft").Str())
	}
}
