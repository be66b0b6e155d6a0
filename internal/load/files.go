package load

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/nodeboot/nodeboot/internal/carrier"
	"github.com/nodeboot/nodeboot/internal/carrier/cloudformation"
	"github.com/nodeboot/nodeboot/internal/carrier/ec2"
	"github.com/nodeboot/nodeboot/internal/carrier/eksctl"
	"github.com/nodeboot/nodeboot/internal/carrier/karpenter"
	"github.com/nodeboot/nodeboot/internal/carrier/terraform"
	"github.com/nodeboot/nodeboot/internal/specfile"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/userdata"
)

// Each calls do for each index below n, on all processors.
func Each(n int, do func(i int)) {
	var next atomic.Int64
	work := func() {
		for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
			do(i)
		}
	}
	var workers sync.WaitGroup
	for range min(n, runtime.GOMAXPROCS(0)) - 1 {
		workers.Go(work)
	}
	work()
	workers.Wait()
}

// readEach reads n sources of groups at once, and adds what they give in order.
func (l *loader) readEach(n int, read func(i int) result) {
	results := make([]result, n)
	Each(n, func(i int) { results[i] = read(i) })
	for _, r := range results {
		l.add(r)
	}
}

// readFile reads a file that stands by itself.
func (l *loader) readFile(f file) result {
	if l.ctx.Err() != nil {
		return result{}
	}
	worth := func(string, int64) bool { return true }
	isFound := !f.named && !f.isUserData
	if isFound {
		worth = isWorthReading
	}
	if isFound && !f.isRegular {
		// Opening a pipe would wait for its writer.
		if info, err := fs.Stat(l.FS, f.name); errors.Is(err, fs.ErrPermission) {
			g := &carrier.Group{Name: path.Base(f.name), At: text.File(f.name, "").Origin()}
			g.Hide(g.At, "put the file into the repository, or exclude it in .nodeboot.yaml", "%v", CannotRead(f.name, err))
			return result{groups: []*Group{{Name: g.Name, At: g.At, Carried: g, mentionOnly: true}}}
		} else if err != nil || !info.Mode().IsRegular() {
			return result{}
		}
	}
	content, err := l.readIf(f.name, MaxFile, worth)
	if err != nil {
		return result{err: err}
	}
	return l.readContent(f, text.File(f.name, content))
}

// Carrier finds the node groups of a plan, template or manifest. For any other file it gives nil.
func Carrier(file text.Text) *carrier.File {
	if content := text.DecodeBOM(file.String()); content != file.String() {
		file = text.File(file.OriginAt(0).File(), content)
	}
	// A plan may hold any of the others as a string, and a template holds the words that EC2's JSON is known by.
	for _, read := range []func(text.Text) *carrier.File{
		terraform.Read, cloudformation.Read, eksctl.Read, karpenter.Read, ec2.Read,
	} {
		if carried := read(file); carried != nil {
			return carried
		}
	}
	return nil
}

func (l *loader) readContent(f file, content text.Text) result {
	kind := kindOf(f.name)
	own := &Group{At: content.OriginAt(0), content: content}
	if l.terraform.Uses(f.name) && !f.named && !f.isUserData {
		return l.readFound(f, own)
	}
	if kind == dataFile || f.named && kind != sourceCode {
		own.isSpec = specfile.IsSpec(content.String())
		if own.isSpec {
			return result{groups: []*Group{own}}
		}
		if carried := Carrier(content); carried != nil {
			l.addDroppedInputs(carried, own.At)
			r := l.carried(carried, f.named)
			if f.named && len(r.groups) == 0 && !r.findings.Fatal() && l.Name == "" {
				r.findings.Add(noGroup, own.At, "this file is read, and defines no EKS node group by itself").
					Fixf("check the directory, or the file that holds the user data")
			}
			return r
		}
	}
	own.content = transport(content)
	if f.isUserData {
		return result{groups: []*Group{own}}
	}
	if !f.named {
		return l.readFound(f, own)
	}
	if err := l.refuse(f, own.content); err != nil {
		return result{err: err}
	}
	if kind == templateFile {
		own.content = withHoles(own.content)
	}
	return result{groups: []*Group{own}}
}

// transport takes off the base64 in which the EC2 API gives user data, also as PowerShell saves it.
func transport(content text.Text) text.Text {
	if userData, encoded := userdata.Transport(userdata.Readable(content)); encoded {
		return userData
	}
	return content
}

// refuse gives the error for a named file that is none of ours, or nil.
func (l *loader) refuse(f file, content text.Text) error {
	hasOS := l.stated([]string{f.name}).OS != ""
	switch what := seemsToBe(f.name, content); {
	case strings.TrimSpace(text.DecodeBOM(content.String())) == "":
		if hasOS && f.mayBeEmpty {
			return nil
		}
		return fmt.Errorf("%s is empty; if a command was to write it, that has failed", f.name)
	case what.is == "" || hasOS && what.instead == "":
		return nil
	case what.instead == "":
		return fmt.Errorf("%s seems to be %s, not user data or a file that holds some; give --os to have it read as user data",
			f.name, what.is)
	default:
		return fmt.Errorf("%s is %s; %s", f.name, what.is, what.instead)
	}
}

// readFound decides whether a file in a directory is user data, and lists it if it only may be, or may make some.
func (l *loader) readFound(f file, own *Group) result {
	v := examine(f, own.content)
	g := &carrier.Group{Name: path.Base(f.name), At: v.at.Or(own.At)}
	switch {
	case l.terraform.Uses(f.name) && !v.isUserData && !v.definesNodes:
		return result{}
	case l.terraform.Uses(f.name):
		v.why, v.remedy = "Terraform reads this file, but no node group is seen to get it",
			"name a .tfvars file in .nodeboot.yaml, or check the plan"
	case v.isUserData || v.mayBeUserData && l.stated([]string{f.name}).OS != "":
		return result{groups: []*Group{own}}
	case v.why == "":
		return result{}
	case l.chartBeside(f.name) != "":
		v.why, v.remedy = "no chart is read with this values file", nameChart
	case l.terraform.Mentions(f.name):
		g.Dormant = true
		v.why, v.remedy = "no node group uses this file under the values at hand",
			"name a .tfvars file in .nodeboot.yaml under which one does"
	}
	g.Hide(g.At, v.remedy, "%s", v.why)
	return result{groups: []*Group{{Name: g.Name, At: g.At, Carried: g, mentionOnly: true}}}
}
