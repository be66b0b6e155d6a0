package text

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
)

// A hole is spelt in lower-case letters and digits, so it passes as an ordinary word through any parser that
// user data meets: YAML, JSON, MIME, shell, kubelet's flags. Two holes are equal if they are spelt alike:
//
//	zq0hole KIND IDENTITY DISPLAY [r RUN] zq0
//
// KIND is one letter, and the other fields are hex. IDENTITY is a digest of the whole expression, and DISPLAY is as
// much of it as a message can show. RUN tells apart the results of one expression that may change during a boot.
const (
	holeOpen  = "zq0hole"
	holeClose = "zq0"
	runMark   = "r"

	digestDigits = 16
	maxDisplay   = 200
)

// holeKind says what a hole can stand for.
type holeKind string

const (
	anyText  holeKind = "t"
	metadata holeKind = "m" // its display is the path
)

// marker is a hole in its fields, each as it is spelt.
type marker struct {
	kind                   holeKind
	identity, display, run string
}

func (m marker) String() string {
	if m.run != "" {
		m.run = runMark + m.run
	}
	return holeOpen + string(m.kind) + m.identity + m.display + m.run + holeClose
}

func (m marker) shown() string {
	display, _ := hex.DecodeString(m.display) // readMarker saw that it is hex.
	return string(display)
}

func (m marker) description() string {
	if m.kind == metadata {
		return "instance metadata " + m.shown()
	}
	return m.shown()
}

func appendDigest(to []byte, s string) []byte {
	sum := sha256.Sum256([]byte(s))
	return hex.AppendEncode(to, sum[:digestDigits/2])
}

// spell gives the marker of a new hole. A boot makes hundreds, so it is built in one buffer.
func spell(kind holeKind, identity, display string) string {
	if display = Show(display); len(display) > maxDisplay {
		display = strings.ToValidUTF8(display[:maxDisplay], "") + "…"
	}
	lasting := WithoutRuns(identity)
	b := append(append(make([]byte, 0, 3*maxDisplay), holeOpen...), kind...)
	b = hex.AppendEncode(appendDigest(b, lasting), []byte(display))
	if lasting != identity { // What is computed from one run belongs to that run.
		b = appendDigest(append(b, runMark...), identity)
	}
	return string(append(b, holeClose...))
}

// Hole stands for text that is not known until boot or deploy. What says where it will come from, as the user
// wrote it: "$(hostname)", "${Token}". Holes are equal only if all of what is.
func Hole(origin Origin, what string) Text { return HoleOf(origin, what, what) }

// HoleOf is Hole for an expression whose spelling does not identify it, such as a variable of one module among several.
// Holes are equal if both identity and display are. The identity may be of any length, and is never shown.
func HoleOf(origin Origin, identity, display string) Text {
	return At(origin, spell(anyText, identity, display))
}

// MetadataHole stands for the answer of the instance metadata service to a path under meta-data/.
func MetadataHole(origin Origin, path string) Text {
	return At(origin, spell(metadata, path, path))
}

// MetadataPath returns the path if all of s is one MetadataHole.
func MetadataPath(s string) (path string, ok bool) {
	if m, length := readMarker(s); length == len(s) && m.kind == metadata {
		return m.shown(), true
	}
	return "", false
}

// OnlyMetadata reports whether each hole of s is a MetadataHole.
func OnlyMetadata(s string) bool {
	for {
		m, start, end := findHole(s)
		if start < 0 || m.kind != metadata {
			return start < 0
		}
		s = s[end:]
	}
}

// InRun makes a hole the result of one run of its expression, equal to that of no other serial number.
// Other text comes back as it is.
func (t Text) InRun(serial int) Text {
	m, length := readMarker(t.s)
	if length == 0 || length < len(t.s) {
		return t
	}
	m.run = fmt.Sprintf("%0*x", digestDigits, serial)
	return At(t.Origin(), m.String())
}

// WithoutRuns spells the holes of s without their runs, which mean nothing outside one boot.
func WithoutRuns(s string) string {
	return replaceHoles(s, func(m marker) string {
		m.run = ""
		return m.String()
	})
}

// CutHole splits s around its first hole, and gives that hole's description.
func CutHole(s string) (before, what, after string, found bool) {
	m, start, end := findHole(s)
	if start < 0 {
		return s, "", "", false
	}
	return s[:start], m.description(), s[end:], true
}

// findHole gives the first hole and its bounds, or -1.
func findHole(s string) (m marker, start, end int) {
	for from := 0; ; from = start + len(holeOpen) {
		i := strings.Index(s[from:], holeOpen)
		if i < 0 {
			return marker{}, -1, -1
		}
		start = from + i
		if m, length := readMarker(s[start:]); length > 0 {
			return m, start, start + length
		}
	}
}

// readMarker reads the hole that s starts with. The length is 0 if there is none.
func readMarker(s string) (m marker, length int) {
	rest, opened := strings.CutPrefix(s, holeOpen)
	if !opened || rest == "" {
		return marker{}, 0
	}
	m.kind = holeKind(rest[:1])
	digits, rest := cutHex(rest[1:])
	if run, ok := strings.CutPrefix(rest, runMark); ok {
		m.run, rest = cutHex(run)
	}
	rest, closed := strings.CutPrefix(rest, holeClose)
	if !closed || !m.kind.valid() || len(digits) < digestDigits || len(digits)%2 != 0 {
		return marker{}, 0
	}
	m.identity, m.display = digits[:digestDigits], digits[digestDigits:]
	return m, len(s) - len(rest)
}

func (k holeKind) valid() bool { return k == anyText || k == metadata }

func cutHex(s string) (digits, rest string) {
	n := 0
	for n < len(s) && (s[n] >= '0' && s[n] <= '9' || s[n] >= 'a' && s[n] <= 'f') {
		n++
	}
	return s[:n], s[n:]
}

// HasHole reports whether any part of s is unknown.
//
//go:noinline
func HasHole(s string) bool {
	_, start, _ := findHole(s)
	return start >= 0
}

// IsHole reports whether s is one hole and nothing else. Such text could be of any type, or empty.
//
//go:noinline
func IsHole(s string) bool {
	_, length := readMarker(s)
	return length > 0 && length == len(s)
}

// Known reports whether t has no hole.
func (t Text) Known() bool { return !HasHole(t.s) }

// FillHoles replaces each hole of s with what fill makes of its description.
func FillHoles(s string, fill func(what string) string) string {
	return replaceHoles(s, func(m marker) string { return fill(m.description()) })
}

func replaceHoles(s string, replace func(marker) string) string {
	if !HasHole(s) {
		return s
	}
	var b strings.Builder
	for {
		m, start, end := findHole(s)
		if start < 0 {
			return b.String() + s
		}
		b.WriteString(s[:start])
		b.WriteString(replace(m))
		s = s[end:]
	}
}

// Show spells the holes of s for people.
func Show(s string) string {
	return FillHoles(s, func(what string) string {
		if strings.HasPrefix(what, "$") {
			return what
		}
		return "<" + what + ">"
	})
}

// KnownLen counts the bytes of t outside its holes: the least that it can come to.
func (t Text) KnownLen() int { return len(replaceHoles(t.s, func(marker) string { return "" })) }

// StartsWithHole reports whether only white space comes before a hole in s.
func StartsWithHole(s string) bool {
	before, _, _, found := CutHole(s)
	return found && strings.TrimSpace(before) == ""
}
