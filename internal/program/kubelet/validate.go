package kubelet

import (
	"crypto/tls"
	"fmt"
	"math"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
)

// validate mirrors ValidateKubeletConfiguration, and the later steps of start-up that refuse a configuration.
// Single values come first, so that a bad one is not also reported as part of a conflict.
func (s *startup) validate() {
	for key, v := range s.labels.Fields() {
		CheckLabel(text.At(v.Key, key), v.Text(), s.found)
	}
	if s.flagFor["registerWithTaints"] == "" {
		checkTaints(s.get("registerWithTaints").Value, s.found)
	}
	s.checkRanges()
	s.checkDurations()
	s.checkChoices()
	s.checkOtherValues()
	s.checkTLS()
	s.checkSysctls()
	s.checkEviction()
	s.checkReserved()
	s.checkGates()

	s.checkImages()
	s.checkShutdown()
	s.checkDependentFields()
	if !s.windows {
		s.checkEnforcement()
		s.checkCPUManager()
		s.checkMemoryManager()
	}
	s.checkFlagValues()
	s.checkHarm()
	s.reportZeros()
	s.reportDropped()
	s.applyReservedCPUs()
}

const unbounded = math.MaxInt64

func rangeFix[N ~int64](from, to N) string {
	if to == unbounded {
		return fmt.Sprintf("make it %v or more", from)
	}
	return fmt.Sprintf("make it from %v to %v", from, to)
}

func (s *startup) checkRanges() {
	const maxPort = 65535
	for _, r := range []struct {
		field    string
		from, to int64
	}{
		{"containerLogMaxFiles", 2, unbounded},
		{"containerLogMaxWorkers", 1, unbounded},
		{"eventBurst", 0, unbounded},
		{"eventRecordQPS", 0, unbounded},
		{"healthzPort", 0, maxPort},
		{"imageGCHighThresholdPercent", 0, 100},
		{"imageGCLowThresholdPercent", 0, 100},
		{"iptablesDropBit", 0, 31},
		{"iptablesMasqueradeBit", 0, 31},
		{"kubeAPIBurst", 0, unbounded},
		{"kubeAPIQPS", 0, unbounded},
		{"maxOpenFiles", 0, unbounded},
		{"maxParallelImagePulls", 1, unbounded},
		{"maxPods", 0, unbounded},
		{"nodeLeaseDurationSeconds", 1, unbounded},
		{"nodeStatusMaxImages", -1, unbounded},
		{"oomScoreAdj", -1000, 1000},
		{"podsPerCore", 0, unbounded},
		{"port", 1, maxPort},
		{"readOnlyPort", 0, maxPort},
		{"registryBurst", 0, unbounded},
		{"registryPullQPS", 0, unbounded},
		{"tracing.samplingRatePerMillion", 0, 1_000_000},
	} {
		f := s.get(r.field)
		if n, ok := f.Int(); ok && (n < r.from || n > r.to) {
			s.refuse(f, f.Value, fmt.Sprintf("%s is out of range", f), rangeFix(r.from, r.to))
		}
	}
}

func (s *startup) checkDurations() {
	for _, r := range []struct {
		field    string
		from, to time.Duration
		orZero   bool
	}{
		{"containerLogMonitorInterval", 3 * time.Second, unbounded, false},
		{"cpuCFSQuotaPeriod", time.Millisecond, time.Second, false},
		{"crashLoopBackOff.maxContainerRestartPeriod", time.Second, 5 * time.Minute, false},
		{"imageMaximumGCAge", 0, unbounded, false},
		{"shutdownGracePeriod", time.Second, unbounded, true},
		{"shutdownGracePeriodCriticalPods", time.Second, unbounded, true},
		{"syncFrequency", time.Nanosecond, unbounded, false},
	} {
		f := s.get(r.field)
		d := f.duration()
		if inRange := d >= r.from && d <= r.to || d == 0 && r.orZero; f.IsSet() && !inRange {
			s.refuse(f, f.Value, fmt.Sprintf("%s is out of range", f), rangeFix(r.from, r.to))
		}
	}
}

func (s *startup) checkChoices() {
	swap := []string{"", "LimitedSwap", "NoSwap"}
	if s.version < 30 {
		swap[2] = "UnlimitedSwap"
	}
	for _, c := range []struct {
		field   string
		choices []string
	}{
		{"authorization.mode", []string{"Webhook", "AlwaysAllow"}},
		{"configMapAndSecretChangeDetectionStrategy", []string{"Watch", "Cache", "Get"}},
		{"cpuManagerPolicy", []string{"none", "static"}},
		{"hairpinMode", []string{"hairpin-veth", "promiscuous-bridge", "none"}},
		{"imagePullCredentialsVerificationPolicy", []string{
			"", "NeverVerify", "NeverVerifyPreloadedImages", "NeverVerifyAllowlistedImages", "AlwaysVerify",
		}},
		{"logging.format", []string{"text", "json"}},
		{"memoryManagerPolicy", []string{"None", "Static"}},
		{"memoryReservationPolicy", []string{"None", "TieredReservation"}},
		{"memorySwap.swapBehavior", swap},
		{"showHiddenMetricsForVersion", []string{"", (s.real - 1).String()}},
		{"tlsMinVersion", []string{"", "VersionTLS10", "VersionTLS11", "VersionTLS12", "VersionTLS13"}},
		{"topologyManagerPolicy", []string{"none", "best-effort", "restricted", "single-numa-node"}},
		{"topologyManagerScope", []string{"container", "pod"}},
	} {
		// Windows has no CPU or memory manager unless a gate turns them on.
		if f := s.get(c.field); f.IsSet() && (!s.windows || !strings.HasSuffix(c.field, "ManagerPolicy")) {
			s.oneOf(f, f.Value, f.Str(), "value of "+f.name, c.choices)
		}
	}
}

// oneOf refuses v, which is f's value or lies within it, unless word is one of the choices.
func (s *startup) oneOf(f setting, v *value.Value, word, what string, choices []string) bool {
	if slices.Contains(choices, word) || text.HasHole(word) {
		return true
	}
	const mostListed = 12
	named := slices.DeleteFunc(slices.Clone(choices), func(choice string) bool { return choice == "" })
	fix := "use one of " + strings.Join(named, ", ")
	if len(named) > mostListed {
		fix = "spell it as kubelet does, as in " + named[0]
	}
	if closest := finding.Closest(word, named); closest != "" {
		fix = "did you mean " + closest + "?"
	} else if s.future {
		s.reportFuture(v.Where(), what+" "+word).About(finding.Setting, f.subject())
		return false
	}
	s.broken[f.path] = true
	refuse(s.found, badValue, v.Where().Or(f.Where()), word, fmt.Sprintf("%q is not a valid %s", word, what), fix).
		About(finding.Setting, f.subject()).Editing(finding.Respell(v.Text().OriginAt(0), word, finding.Meant(word, named))...)
	return false
}

func (s *startup) checkOtherValues() {
	size := s.get("containerLogMaxSize")
	if _, ok := parseQuantity(size.Str()); size.IsSet() && !ok {
		s.refuse(size, size.Value, fmt.Sprintf("%s is not a quantity", size), quantityFix)
	}
	factor := s.get("memoryThrottlingFactor")
	if n, _ := factor.Float(); factor.IsSet() && (n <= 0 || n > 1) {
		s.refuse(factor, factor.Value, fmt.Sprintf("%s is out of range", factor), "make it more than 0, and at most 1")
	}
	if f := s.get("podLogsDir"); f.IsSet() && !s.windows && (!path.IsAbs(f.Str()) || path.Clean(f.Str()) != f.Str()) {
		s.refuse(f, f.Value, fmt.Sprintf("%s is not an absolute, normalised path", f), "write "+path.Clean("/"+f.Str()))
	}
	const idUnit = 65536
	ids := s.get("userNamespaces.idsPerPod")
	if n := ids.number(); ids.IsSet() && (n < idUnit || n%idUnit != 0 || n > math.MaxUint32) {
		s.refuse(ids, ids.Value, fmt.Sprintf("%s is out of range", ids), "make it a multiple of 65536 that fits 32 bits")
	}
	if f := s.get("runOnce"); f.IsTrue() {
		s.refuse(f, f.Value, f.name+" asks for a mode that does not keep running", "remove it")
	}
	if f := s.get("containerRuntimeEndpoint"); f.IsSet() && !s.windows {
		if scheme, _, ok := strings.Cut(f.Str(), "://"); ok && scheme != "unix" || f.Str() == "" && s.version >= 24 {
			s.refuse(f, f.Value, fmt.Sprintf("%s is not a Unix socket", f), "use unix:///run/containerd/containerd.sock")
		}
	}
	for _, name := range []string{"singleProcessOOMKill", "userNamespaces", "defaultPodSysctls"} {
		if f := s.get(name); f.IsSet() && s.windows {
			s.refuse(f, f.Value, name+" is not supported on Windows", "remove it")
		}
	}
}

func (s *startup) checkImages() {
	high, low := s.get("imageGCHighThresholdPercent"), s.get("imageGCLowThresholdPercent")
	if low.number() >= high.number() {
		s.conflict(fmt.Sprintf("%s must be less than %s", low, high),
			"set both, with the low threshold below the high one", low, high)
	}
	oldest, youngest := s.get("imageMaximumGCAge"), s.get("imageMinimumGCAge")
	if oldest.duration() > 0 && oldest.duration() <= youngest.duration() {
		s.conflict(fmt.Sprintf("%s must be more than %s", oldest, youngest), "raise the first or lower the second", oldest, youngest)
	}
	if youngest.duration() < 0 && s.version >= 36 {
		s.refuse(youngest, youngest.Value, fmt.Sprintf("%s is out of range", youngest), rangeFix(time.Duration(0), unbounded))
	}
	if pulls, serial := s.get("maxParallelImagePulls"), s.get("serializeImagePulls"); pulls.number() > 1 && serial.IsTrue() {
		s.conflict(fmt.Sprintf("%s contradicts %s", pulls, serial), "set serializeImagePulls to false", pulls, serial)
	}
	allowed, policy := s.get("preloadedImagesVerificationAllowlist"), s.get("imagePullCredentialsVerificationPolicy")
	if allowed.Len() > 0 && policy.Str() != "NeverVerifyAllowlistedImages" {
		s.conflict(allowed.name+" needs another "+policy.name, "set that to NeverVerifyAllowlistedImages", allowed, policy)
	}
	for _, item := range allowed.Items() {
		if !allowlistPattern().MatchString(item.Str()) {
			s.refuse(allowed, item, fmt.Sprintf("%q in %s is not an image's name or pattern", item.Str(), allowed.name),
				"write a name without a tag or digest, or end it in /*")
		}
	}
}

// allowlistPattern is a prefix before /*, or a name whose last part has neither tag nor digest.
var allowlistPattern = lazyregexp.New(`^(?:[^\s*][^*]*/\*|(?:[^\s*@]+/)?[a-z0-9._-]+)$`)

func (s *startup) checkShutdown() {
	total, critical := s.get("shutdownGracePeriod"), s.get("shutdownGracePeriodCriticalPods")
	byPriority := s.get("shutdownGracePeriodByPodPriority")
	const bothZero = "set shutdownGracePeriod and shutdownGracePeriodCriticalPods to 0s"
	switch {
	case byPriority.Len() > 0 && total.duration() > 0:
		s.conflict(fmt.Sprintf("%s cannot be used with %s", byPriority, total), bothZero, byPriority, total)
	case byPriority.Len() > 0 && critical.duration() > 0:
		s.conflict(fmt.Sprintf("%s cannot be used with %s", byPriority, critical), bothZero, byPriority, critical)
	case critical.duration() > total.duration():
		s.conflict(fmt.Sprintf("%s is more than %s, of which it is a part", critical, total),
			"set both, with shutdownGracePeriodCriticalPods no longer than shutdownGracePeriod", critical, total)
	}
}

func (s *startup) checkDependentFields() {
	if system, root := s.get("systemCgroups"), s.get("cgroupRoot"); system.Str() != "" && root.Str() == "" {
		s.conflict(system.name+" needs a cgroupRoot", `set cgroupRoot to "/"`, system, root)
	}
	if query, handler := s.get("enableSystemLogQuery"), s.get("enableSystemLogHandler"); query.IsTrue() && !handler.IsTrue() {
		s.conflict(fmt.Sprintf("%s contradicts %s", query, handler), "set enableSystemLogHandler to true", query, handler)
	}
	if modules, format := s.get("logging.vmodule"), s.get("logging.format"); modules.Len() > 0 && format.Str() == "json" {
		s.conflict(fmt.Sprintf("%s does not work with %s", modules, format), "remove one of them", modules, format)
	}
}

var cipherSuites = sync.OnceValue(func() []string {
	// k8s.io/component-base takes all that Go has, and two older spellings.
	names := []string{"TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305", "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305"}
	for _, suite := range slices.Concat(tls.CipherSuites(), tls.InsecureCipherSuites()) {
		names = append(names, suite.Name)
	}
	return names
})

func (s *startup) checkTLS() {
	suites := s.get("tlsCipherSuites")
	if suites.Len() == 0 {
		return
	}
	for _, suite := range suites.Items() {
		s.oneOf(suites, suite, suite.Str(), "cipher suite", cipherSuites())
	}
	// Go's server refuses to offer HTTP/2 without one of the two suites that the protocol requires.
	required := []string{"TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256", "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256"}
	floor := s.get("tlsMinVersion")
	if floor.Str() != "VersionTLS13" && s.get("enableServer").IsTrue() &&
		!slices.ContainsFunc(suites.Items(), func(v *value.Value) bool { return slices.Contains(required, v.Str()) }) {
		s.conflict(suites.name+" lacks the suite that kubelet's server needs for HTTP/2",
			"add "+required[0]+", or set tlsMinVersion to VersionTLS13", s.get(suites.path), floor)
	}
}

const sysctlSegment = `[a-z0-9]([-_a-z0-9]*[a-z0-9])?`

var sysctlPattern = lazyregexp.New(`^(` + sysctlSegment + `[./])*(([a-z0-9][-_a-z0-9]*)?\*|` + sysctlSegment + `)$`)

// namespacedSysctls are the prefixes of the sysctls that any version of kubelet lets a pod set.
var namespacedSysctls = []string{"net.", "fs.mqueue.", "kernel.shm", "kernel.msg", "kernel.sem", "kernel.domainname", "user."}

func (s *startup) checkSysctls() {
	if s.windows {
		return
	}
	check := func(f setting, v *value.Value, name string) {
		dotted := strings.ReplaceAll(name, "/", ".")
		switch {
		case !sysctlPattern().MatchString(name):
			s.refuse(f, v, fmt.Sprintf("%q in %s is not a sysctl's name or pattern", name, f.name),
				"put one name in each item, without a value; '*' may only end it")
		case !slices.ContainsFunc(namespacedSysctls, func(prefix string) bool { return strings.HasPrefix(dotted, prefix) }):
			s.refuse(f, v, fmt.Sprintf("%q in %s is not a namespaced sysctl", name, f.name),
				"set it on the node itself; pods can have only net.*, fs.mqueue.*, kernel.shm*, kernel.msg* and kernel.sem")
		}
	}
	allowed := s.get("allowedUnsafeSysctls")
	for _, item := range allowed.Items() {
		check(allowed, item, item.Str())
	}
	if preset := s.get("defaultPodSysctls"); preset.complete() {
		for name, v := range preset.Fields() {
			check(preset.entry(name), v, name)
		}
	}
}
