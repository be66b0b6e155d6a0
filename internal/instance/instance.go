// Package instance knows EC2 instance types, and the arithmetic that turns one into a pod limit and reservations.
package instance

import (
	_ "embed"
	"strconv"
	"strings"
)

//go:embed types.csv
var table string

// Type is an EC2 instance type. A zero figure is unknown.
type Type struct {
	Name      string
	VCPUs     int
	MemoryMiB int    // nominal: a node reports somewhat less
	Arch      string // amd64, arm64, or empty if unknown
	ENIs      int    // network interfaces on the default card
	IPsPerENI int    // IPv4 addresses on each
	Nitro     bool   // runs on the Nitro hypervisor, which bare metal does not
	BareMetal bool
	// Disks counts the NVMe disks of the instance store. Zero means none only if DisksKnown is set.
	Disks      int
	DisksKnown bool
}

// FailsRAID10 reports whether the AMIs' setup-local-disks refuses RAID10. With no disk at all it does nothing.
func (t Type) FailsRAID10() bool { return t.Disks > 0 && t.Disks < 4 }

// Lookup finds an instance type by its EC2 name.
func Lookup(name string) (Type, bool) {
	if name == "" {
		return Type{}, false
	}
	// Searching the text takes microseconds, so there is no index to build.
	_, rest, ok := strings.Cut(table, "\n"+name+",")
	if !ok || strings.ContainsAny(name, ",\n#") {
		return Type{}, false
	}
	row, _, _ := strings.Cut(rest, "\n")
	cells := strings.Split(row, ",")
	figure := func(i int) int {
		n, _ := strconv.Atoi(cells[i]) // an empty cell is zero: unknown
		return n
	}
	has := func(trait string) bool { return strings.Contains(cells[4], trait) }
	t := Type{
		Name: name, VCPUs: figure(0), MemoryMiB: figure(1), ENIs: figure(2), IPsPerENI: figure(3),
		Nitro: has("n"), BareMetal: has("m"), Disks: figure(5), DisksKnown: cells[5] != "",
	}
	switch {
	case has("a"):
		t.Arch = "arm64"
	case has("x"):
		t.Arch = "amd64"
	}
	return t, true
}

// Names lists every known instance type, sorted.
func Names() []string {
	var names []string
	for row := range strings.Lines(table) {
		if name, _, _ := strings.Cut(row, ","); !strings.HasPrefix(name, "#") {
			names = append(names, name)
		}
	}
	return names
}
