//go:build linux

// Command bench measures whole runs of nodeboot beside "nodeadm config check" and grep, on the same files, and prints
// a table of Markdown. Run it from the repository's root, with "make bench".
package main

import (
	"bytes"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/nodeboot/nodeboot/internal/testing/hostile"
	"github.com/nodeboot/nodeboot/internal/testing/plantest"
)

const (
	// sample renders to about 2 KB of user data.
	sample    = "tools/bench/sample.yaml"
	manyFiles = 1000
)

var target = []string{"--os", "al2023", "--launch", "self-managed", "--kubernetes", "1.34"}

type bench struct{ nodeboot, nodeadm, dir string }

func main() {
	log.SetFlags(0)
	if len(os.Args) == 5 && os.Args[1] == measureMode {
		measureChild(must(strconv.Atoi(os.Args[2])), must(strconv.Atoi(os.Args[3])), os.Args[4])
		return
	}
	if len(os.Args) < 4 {
		log.Fatal("usage: bench NODEBOOT NODEADM SCRATCH-DIRECTORY [REPOSITORY...]")
	}
	b := bench{must(filepath.Abs(os.Args[1])), os.Args[2], os.Args[3]}
	evict(b.nodeboot)
	evict(b.nodeadm)
	fmt.Println("| Work | CPU time | Against its peer | Wall time | Peak memory |\n|---|---:|---:|---:|---:|")
	b.smallFiles()
	b.repositories(os.Args[4:])
	b.roots()
	b.plans()
	b.growth()
	b.bundles()
	for _, in := range hostile.Inputs() {
		b.row("`check` of "+in.Name, 3, "check", b.write("hostile", in.Data))
	}
	fmt.Printf("\nStripped binaries: nodeboot %.1f MB, nodeadm %.1f MB.\n", megabytes(b.nodeboot), megabytes(b.nodeadm))
}

func (b bench) smallFiles() {
	userData := must(exec.Command(b.nodeboot, "render", sample).Output())
	file := b.write("user-data.txt", userData)
	table(300, 0,
		job{
			Work: fmt.Sprintf("`nodeadm config check` of one file of %d bytes", len(userData)),
			Args: []string{b.nodeadm, "config", "check", "--config-source", "file://" + file},
		},
		job{Work: "`check` of the same", Args: append([]string{b.nodeboot, "check", file}, target...)},
		job{Work: "`check` of the same, inferring the target", Args: []string{b.nodeboot, "check", file}},
		job{Work: "`explain` of the same", Args: append([]string{b.nodeboot, "explain", file}, target...)},
		job{Work: "`render` of its spec", Args: []string{b.nodeboot, "render", sample}},
		job{Work: "`version`, which only starts", Args: []string{b.nodeboot, "version"}},
	)
	for i := range manyFiles {
		b.write(fmt.Sprintf("many/%04d.txt", i), bytes.ReplaceAll(userData, []byte("payments"), fmt.Appendf(nil, "team%04d", i)))
	}
	const loop = `for f in "$1"/*; do "$0" config check --config-source "file://$f" || exit 2; done`
	directory := filepath.Join(b.dir, "many")
	table(5, 0,
		job{Work: "1,000 runs of nodeadm, on as many such files", Args: []string{"/bin/sh", "-c", loop, b.nodeadm, directory}},
		job{Work: "`check` of them in one call", Args: append([]string{b.nodeboot, "check", directory}, target...)},
	)
}

func (b bench) plans() {
	for _, size := range []int{5, 50} {
		groups := 8 * size
		file := b.write("plan.json", plantest.Plan(groups, size*1e6))
		b.row(fmt.Sprintf("`check` of a plan of %d MB with %d node groups", size, groups), 3, "check", file)
	}
}

func (b bench) growth() {
	for _, statements := range []int{300, 3000} {
		var script strings.Builder
		script.WriteString("#!/bin/bash\n")
		for i := range statements {
			fmt.Fprintf(&script, "echo \"key%d=$(hostname)\" > /etc/agent/%[1]d.conf\n", i)
		}
		file := b.write("script", []byte(script.String()+"/etc/eks/bootstrap.sh demo\n"))
		b.row(fmt.Sprintf("`check` of a script of %d statements", statements), 5,
			"check", file, "--os", "al2", "--launch", "self-managed", "--kubernetes", "1.32")
	}
}

func (b bench) row(work string, runs int, args ...string) {
	table(runs, 1, job{Work: work, Args: append([]string{b.nodeboot}, args...)})
}

func (b bench) write(name string, data []byte) string {
	name = filepath.Join(b.dir, name)
	check(os.MkdirAll(filepath.Dir(name), 0o755))
	check(os.WriteFile(name, data, 0o644))
	return name
}

func megabytes(name string) float64 { return float64(must(os.Stat(name)).Size()) / 1e6 }

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}
