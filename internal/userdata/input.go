package userdata

import (
	"strings"
	"sync"

	"github.com/nodeboot/nodeboot/internal/secret"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
)

// Input is user data with each form that its readers need, worked out on first use. The boots of one inference share
// it, one after the other, so they must not change what it returns.
type Input struct {
	text.Text
	// Gunzip and Unwrap give what the functions of those names do.
	Gunzip, Unwrap func() (text.Text, error)
	// Start is the first MiB, unwrapped, as its author sees it.
	Start func() string
	// Nodeadm is what nodeadm makes of it.
	Nodeadm func() Document
	// Parts lists what any image could find in it, for those who search its text.
	Parts func() []Part
	// Secrets lists those of the text and of its parts.
	Secrets func() []secret.Match
	// Beside is what the file around the user data says.
	Beside Beside

	cloudInit map[Traits]Document
	launches  map[launchKey]*launcher
}

// Beside is what a boot needs to know of the file around the user data before it starts.
type Beside struct {
	// Image is the AMI's type, name, SSM path or alias, with any release after a space.
	Image string
	// Kubelet is the configuration that the launcher merges into the user data.
	Kubelet *value.Value
	// LocalDisks is set where the launcher adds its own setup of the instance store.
	LocalDisks bool
}

// NewInput takes user data without transport base64.
func NewInput(t text.Text) *Input {
	in := &Input{Text: t, cloudInit: map[Traits]Document{}, launches: map[launchKey]*launcher{}}
	in.Gunzip = sync.OnceValues(func() (text.Text, error) { return Gunzip(t) })
	in.Unwrap = sync.OnceValues(func() (text.Text, error) {
		if IsGzip(t.String()) {
			return in.Gunzip()
		}
		return Unwrap(t)
	})
	in.Start = sync.OnceValue(func() string {
		plain, _ := in.Unwrap() // damaged gzip comes back as it is
		return unpackAll(Readable(plain.Slice(0, min(plain.Len(), 1<<20))).String())
	})
	in.Parts = sync.OnceValue(func() []Part {
		plain, _ := in.Unwrap()
		return NewInput(plain).CloudInit(Traits{BareScripts: true, Patched: true}).Parts
	})
	in.Secrets = sync.OnceValue(in.findSecrets)
	in.Nodeadm = sync.OnceValue(func() Document {
		plain, err := in.Unwrap()
		if err != nil {
			return nodeadmRefuses(gzipFault(t.Origin(), err), t)
		}
		return Nodeadm(plain)
	})
	return in
}

// Traits are the ways in which images differ in reading user data. The zero value is a recent upstream cloud-init.
type Traits struct {
	// TrustsScriptType is set where cloud-init is too old to look into a part that says it is a script.
	TrustsScriptType bool
	// BareScripts is set where cloud-init starts scripts through a shell, so that they need no #! line.
	BareScripts bool
	// Patched is set where the vendor changes cloud-init, so that its version does not tell how much base64 it decodes.
	Patched bool
	// Nodeadm is set where nodeadm reads the user data too.
	Nodeadm bool
}

func (in *Input) findSecrets() []secret.Match {
	plain, err := in.Unwrap()
	if err != nil {
		return nil
	}
	found := secret.In(plain)
	for _, part := range in.Parts() {
		// A part that was not encoded is searched with the whole.
		if !strings.Contains(plain.String(), part.Content.String()) {
			found = append(found, secret.In(part.Content)...)
		}
	}
	return found
}
