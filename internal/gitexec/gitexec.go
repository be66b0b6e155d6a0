// Package gitexec reads a revision of a repository through the user's own git. It runs only commands that read, and
// lets none of them start a hook, a filter or a fetch.
package gitexec

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// repository is one commit of a repository or a submodule. Its paths are slash-separated, and start from its top.
type repository struct {
	ctx context.Context
	// top is absolute and free of links.
	top     string
	entries map[string]*entry
	// ignored holds what the working tree has and git ignores, and children the names in each directory.
	ignored  map[string]bool
	children map[string][]string

	lock           sync.Mutex
	sizes, content *batch
	submodules     map[string]*repository
}

// entry is a file, a link or a directory of a commit.
type entry struct {
	mode fs.FileMode
	// id names the object. That of a directory is set only for a submodule.
	id string
}

func (r *repository) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(r.ctx, "git", append([]string{"-c", "core.fsmonitor=false", "-C", r.top}, args...)...)
	// A hook is started with these, and they would lead away from the repository that holds the path.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains([]string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"}, name)
	})
	// Older releases do not know GIT_NO_LAZY_FETCH, and are left no protocol to fetch with.
	cmd.Env = append(cmd.Env, "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=none", "GIT_OPTIONAL_LOCKS=0", "GIT_TERMINAL_PROMPT=0")
	return cmd
}

// run gives a command's output, or the first line of its complaint.
func (r *repository) run(args ...string) (string, error) {
	out, err := r.command(args...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && len(exit.Stderr) > 0 {
		line, _, _ := strings.Cut(string(exit.Stderr), "\n")
		err = errors.New("git: " + strings.TrimPrefix(line, "fatal: "))
	}
	return strings.TrimSuffix(string(out), "\n"), err
}

func records(output string) []string {
	return strings.FieldsFunc(output, func(r rune) bool { return r == 0 })
}

// commit gives the ID of the commit that a revision names.
func (r *repository) commit(revision string) (string, error) {
	if revision == "" || revision[0] == '-' {
		return "", fmt.Errorf("%q is no revision", revision)
	}
	id, err := r.run("rev-parse", "--verify", "--quiet", revision+"^{commit}")
	if err == nil && strings.Trim(id, "0123456789abcdef") == "" {
		return id, nil
	}
	if shallow, _ := r.run("rev-parse", "--is-shallow-repository"); shallow == "true" {
		return "", fmt.Errorf("this shallow clone has no commit %s; fetch it first, as with git fetch --depth=1 origin BRANCH, "+
			"and give FETCH_HEAD", revision)
	}
	return "", fmt.Errorf("the repository has no commit %s; check the name, or fetch it first", revision)
}

// list reads the names in a commit.
func (r *repository) list(commit string) error {
	tree, err := r.run("ls-tree", "-r", "-t", "-z", "--full-tree", commit)
	if err != nil {
		return err
	}
	ignored, err := r.run("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	if err != nil {
		return err
	}
	r.entries, r.children = map[string]*entry{".": {mode: fs.ModeDir}}, map[string][]string{}
	r.ignored = map[string]bool{".git": true}
	absent := r.leftOut()
	for _, record := range records(tree) {
		head, name, _ := strings.Cut(record, "\t")
		fields := strings.Fields(head)
		if len(fields) != 3 || !fs.ValidPath(strings.ToValidUTF8(name, "_")) || absent[name] {
			continue
		}
		e := &entry{id: fields[2], mode: map[string]fs.FileMode{"120000": fs.ModeSymlink, "160000": fs.ModeDir}[fields[0]]}
		if fields[1] == "tree" {
			e = &entry{mode: fs.ModeDir}
		}
		r.entries[name], r.children[path.Dir(name)] = e, append(r.children[path.Dir(name)], path.Base(name))
	}
	for _, name := range records(ignored) {
		name = strings.TrimSuffix(name, "/")
		if r.ignored[name] = true; r.entries[name] == nil {
			r.children[path.Dir(name)] = append(r.children[path.Dir(name)], path.Base(name))
		}
	}
	return nil
}

// leftOut gives the files that a sparse checkout leaves out of the working tree, and which would else seem removed.
func (r *repository) leftOut() map[string]bool {
	absent := map[string]bool{}
	if sparse, _ := r.run("config", "--type=bool", "core.sparseCheckout"); sparse == "true" {
		files, _ := r.run("ls-files", "-z", "-t") // The listing of ignored files has read the same index.
		for _, record := range records(files) {
			if name, skipped := strings.CutPrefix(record, "S "); skipped {
				absent[name] = true
			}
		}
	}
	return absent
}

// checksOutCRLF reports whether git would give a file's lines CRLF in the working tree.
func (r *repository) checksOutCRLF(name string) bool {
	answer, _ := r.run("check-attr", "-z", "text", "eol", "--", name) // Without an answer the file stays as it is stored.
	fields := records(answer)
	if len(fields) != 6 || fields[2] == "unset" || fields[5] != "unspecified" {
		return len(fields) == 6 && fields[2] != "unset" && fields[5] == "crlf"
	}
	automatic, _ := r.run("config", "--type=bool", "core.autocrlf")
	eol, _ := r.run("config", "core.eol")
	return automatic == "true" || fields[2] != "unspecified" && (eol == "crlf" || eol != "lf" && os.PathSeparator == '\\')
}

// batch is a running git cat-file.
type batch struct {
	cmd *exec.Cmd
	in  io.WriteCloser
	out *bufio.Reader
}

// errMissing is the error for an object that is in a commit, and not at hand.
var errMissing = errors.New("git has not fetched it, as in a partial clone")

// ask gives the size of an object. With --batch its content follows on the batch's output. The caller holds the lock.
func (r *repository) ask(b **batch, option, id string) (int64, error) {
	if *b == nil {
		cmd := r.command("cat-file", option)
		in, inErr := cmd.StdinPipe()
		out, outErr := cmd.StdoutPipe()
		if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
			return 0, err
		}
		*b = &batch{cmd, in, bufio.NewReader(out)}
	}
	_, _ = io.WriteString((*b).in, id+"\n") // A git that has ended shows in the answer.
	answer, _ := (*b).out.ReadString('\n')
	if fields := strings.Fields(answer); len(fields) == 3 && fields[0] == id {
		return strconv.ParseInt(fields[2], 10, 64)
	}
	return 0, errMissing
}

func (r *repository) size(id string) (int64, error) {
	r.lock.Lock()
	defer r.lock.Unlock()
	return r.ask(&r.sizes, "--batch-check", id)
}

// read gives the start of an object, up to a number of bytes.
func (r *repository) read(id string, most int64) ([]byte, error) {
	r.lock.Lock()
	defer r.lock.Unlock()
	size, err := r.ask(&r.content, "--batch", id)
	if err != nil {
		return nil, err
	}
	var data bytes.Buffer
	kept, err := io.CopyN(&data, r.content.out, min(size, most))
	if err == nil {
		_, err = io.CopyN(io.Discard, r.content.out, size-kept+1) // A line break follows each object.
	}
	return data.Bytes(), err
}

func (r *repository) close() {
	for _, b := range []*batch{r.sizes, r.content} {
		if b != nil {
			b.in.Close()
			_ = b.cmd.Wait() // What it has answered stands.
		}
	}
	for _, submodule := range r.submodules {
		if submodule != nil {
			submodule.close()
		}
	}
}
