package kubelet

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/value"
)

// maxCPUs is more than any instance has.
const maxCPUs = 8192

func (s *startup) checkReserved() {
	for _, name := range []string{"kubeReserved", "systemReserved"} {
		f := s.get(name)
		for key, v := range f.Fields() {
			f := f.entry(key)
			if !s.oneOf(f, v, key, "resource in "+f.name, []string{"cpu", "memory", "ephemeral-storage", "pid"}) {
				continue
			}
			amount, ok := parseQuantity(v.Str())
			switch {
			case !ok || amount.Sign() < 0:
				s.refuse(f, v, fmt.Sprintf("%s in %s must be a quantity of zero or more, not %q", key, f.name, v.Str()), quantityFix)
			case key == "cpu" && amount.CmpInt64(maxCPUs) > 0 && !s.windows:
				s.refuse(f, v, fmt.Sprintf("cpu %s in %s is more CPUs than any instance has", v.Str(), f.name),
					"write thousandths of a CPU with a small m, as in 250m")
			}
		}
	}
	qos := s.get("qosReserved")
	for key, v := range qos.Fields() {
		n, err := strconv.Atoi(strings.TrimRight(v.Str(), "%"))
		isPercentage := err == nil && n >= 0 && n <= 100 && strings.HasSuffix(v.Str(), "%")
		if s.oneOf(qos.entry(key), v, key, "resource in "+qos.name, []string{"memory"}) && !isPercentage {
			s.refuse(qos.entry(key), v, fmt.Sprintf("%s in %s must be a percentage, not %q", key, qos.name, v.Str()),
				"write 0% to 100%")
		}
	}
	if cpus := s.get("reservedSystemCPUs"); cpus.Str() != "" {
		if _, ok := parseCPUs(cpus.Str()); !ok {
			s.refuse(cpus, cpus.Value, fmt.Sprintf("%s is not a list of CPUs", cpus), "write their numbers, as in 0-1,4")
		}
	}
}

// parseCPUs reads a Linux CPU list, and returns the distinct numbers in order.
func parseCPUs(list string) ([]int, bool) {
	// How many ranges open, less how many close, at each number: linear, however much they overlap.
	opened := map[int]int{}
	for part := range strings.SplitSeq(list, ",") {
		first, last, isRange := strings.Cut(part, "-")
		if !isRange {
			last = first
		}
		from, errFrom := strconv.Atoi(first)
		to, errTo := strconv.Atoi(last)
		if errFrom != nil || errTo != nil || from > to || to >= maxCPUs {
			return nil, false
		}
		opened[from]++
		opened[to+1]--
	}
	var cpus []int
	depth := 0
	for cpu := range maxCPUs {
		depth += opened[cpu]
		if depth > 0 {
			cpus = append(cpus, cpu)
		}
	}
	return cpus, true
}

// sum adds quantities, of which an absent one is zero. It fails on one that is unknown or invalid.
func sum(values ...*value.Value) (total resource.Quantity, ok bool) {
	for _, v := range values {
		amount, ok := parseQuantity(v.Str())
		if v != nil && !ok {
			return total, false
		}
		total.Add(amount)
	}
	return total, true
}

func (s *startup) checkEnforcement() {
	enforce := s.get("enforceNodeAllocatable")
	choices := []string{"pods", "system-reserved", "kube-reserved", "none"}
	if s.version >= 32 {
		choices = append(choices, "system-reserved-compressible", "kube-reserved-compressible")
	}
	var seen []string // without "-compressible"
	for _, item := range enforce.Items() {
		if !item.Known() || !s.oneOf(enforce, item, item.Str(), "item of "+enforce.name, choices) {
			return
		}
		what := strings.TrimSuffix(item.Str(), "-compressible")
		switch {
		case what == "none" && enforce.Len() > 1:
			s.refuse(enforce, item, enforce.name+" has none beside other items", "remove none, or the others")
			return
		case !slices.Contains(seen, what):
			seen = append(seen, what)
		case s.version >= 31:
			s.refuse(enforce, item, fmt.Sprintf("%s enforces %s twice", enforce.name, what), "keep one of the two")
			return
		}
	}
	for _, owner := range []string{"system", "kube"} {
		if cgroup := s.get(owner + "ReservedCgroup"); slices.Contains(seen, owner+"-reserved") && cgroup.Str() == "" {
			s.conflict(fmt.Sprintf("%s-reserved in %s needs a %s", owner, enforce.name, cgroup.path),
				"name the cgroup, or enforce only pods", s.get(enforce.path), cgroup)
		}
	}
	if perQOS := s.get("cgroupsPerQOS"); !perQOS.IsTrue() && len(seen) > 0 && (seen[0] != "none" || s.version < 31) {
		s.conflict(fmt.Sprintf("%s needs cgroups, which %s turns off", enforce, perQOS),
			"set enforceNodeAllocatable to an empty list, or leave cgroupsPerQOS on", perQOS, s.get(enforce.path))
	}
}

// applyReservedCPUs mirrors run in cmd/kubelet/app/server.go, where the list displaces both cpu reservations.
func (s *startup) applyReservedCPUs() {
	list := s.get("reservedSystemCPUs")
	cpus, ok := parseCPUs(list.Str())
	if !ok {
		return
	}
	kube, system := s.get("kubeReserved").Value, s.get("systemReserved").Value
	cause := value.Cause{Why: list.name + " takes the place of the cpu reservations"}
	if total, ok := sum(kube.Get("cpu"), system.Get("cpu")); ok && total.CmpInt64(int64(len(cpus))) > 0 {
		cause.Rule, cause.Fix = value.Overridden, "list as many CPUs as you mean to reserve, and remove the cpu reservations"
	}
	s.losses.Replace(configPath.To("kubeReserved", "cpu"), kube.Delete("cpu"), nil, list.Where(), cause)
	if system != nil {
		count := value.Of(list.Where(), strconv.Itoa(len(cpus)))
		s.losses.Set(system, configPath.To("systemReserved"), value.Path{"cpu"}, count, cause)
	}
}

// CheckUnsized reports, where the instance type is not known, reservations so large that the unit must be wrong.
func CheckUnsized(config *value.Value, found *finding.List) {
	for _, name := range []string{"kubeReserved", "systemReserved"} {
		for _, limit := range []struct {
			key, fix string
			from     int64
		}{{"cpu", "write thousandths of a CPU with m, as in 250m", 100}, {"memory", "check the unit: Mi, not Gi", 200 << 30}} {
			v := config.Get(name, limit.key)
			if amount, ok := parseQuantity(v.Str()); ok && v.Where().IsUser() && amount.CmpInt64(limit.from) >= 0 {
				found.Add(harmful, v.Where(), "%s %s in %s is more than most instances have, and on those kubelet exits",
					limit.key, v.Str(), name).About(finding.Setting, name+"."+limit.key).Fixf("%s", limit.fix)
			}
		}
	}
}

const quantityFix = "write a number and a suffix such as Mi, Gi, M or G; MB, GB and spaces are not allowed"

// checkEviction mirrors ParseThresholdConfig in pkg/kubelet/eviction.
func (s *startup) checkEviction() {
	signals := []string{
		"memory.available", "allocatableMemory.available", "nodefs.available", "nodefs.inodesFree",
		"imagefs.available", "imagefs.inodesFree", "pid.available",
	}
	if s.version >= 29 {
		signals = append(signals, "containerfs.available", "containerfs.inodesFree")
	}
	for _, name := range []string{"evictionHard", "evictionSoft", "evictionMinimumReclaim", "evictionSoftGracePeriod"} {
		f := s.get(name)
		for signal, v := range f.Fields() {
			if !s.oneOf(f.entry(signal), v, signal, "eviction signal in "+f.name, signals) {
				continue
			}
			if want, fix := evictionMismatch(name, v.Str()); want != "" {
				s.refuse(f.entry(signal), v, fmt.Sprintf("%s in %s must be %s, not %q", signal, f.name, want, v.Str()), fix)
			}
		}
	}
	soft, grace := s.get("evictionSoft"), s.get("evictionSoftGracePeriod")
	var lacking []string
	var first *value.Value
	for signal, v := range soft.Fields() {
		if grace.Get(signal) != nil || isDisabled(v.Str()) {
			continue
		}
		lacking = append(lacking, signal)
		if !first.Where().IsUser() {
			first = v
			if !strings.HasSuffix(v.Str(), "%") { // an unknown percentage may be 0% or 100%
				first = present(v)
			}
		}
	}
	if lacking != nil && !s.partial {
		soft.Value = first
		s.conflict(fmt.Sprintf("%s has no grace period in evictionSoftGracePeriod for %s", soft.name, strings.Join(lacking, ", ")),
			"give each soft threshold one, such as 1m30s, in evictionSoftGracePeriod or --eviction-soft-grace-period", soft, grace)
	}
}

// isDisabled reports the two spellings that turn a threshold off.
func isDisabled(threshold string) bool { return threshold == "0%" || threshold == "100%" }

func parsePercentage(s string) (float64, bool) {
	n, err := strconv.ParseFloat(strings.TrimRight(s, "%"), 32)
	return n, err == nil && strings.HasSuffix(s, "%")
}

func evictionMismatch(field, s string) (want, fix string) {
	percent, isPercent := parsePercentage(s)
	amount, isAmount := parseQuantity(s)
	switch {
	case field == "evictionSoftGracePeriod":
		d, err := time.ParseDuration(s)
		return unless(err == nil && d >= 0, "a duration"), durationFix
	case !isPercent && !isAmount:
		return "a quantity or a percentage", quantityFix
	case field == "evictionMinimumReclaim":
		return unless(percent > 0 || isAmount && amount.Sign() >= 0, "more than zero"), "raise it, or remove it"
	case isPercent:
		return unless(percent >= 0 && percent <= 100, "from 0% to 100%"), "write a percentage in that range"
	}
	return unless(amount.Sign() > 0, "more than zero"), "to turn the threshold off, write 0%"
}
