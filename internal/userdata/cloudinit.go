package userdata

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"io"
	"mime/quotedprintable"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
)

const (
	// versionWindow is how far cloud-init looks for MIME-Version.
	versionWindow = 4096
	archive       = "text/cloud-config-archive"
)

// starts are the first lines that cloud-init knows, each before those that are its prefixes.
var starts = []struct{ prefix, media string }{
	{"#cloud-config-archive", archive},
	{"#cloud-config-jsonp", "text/cloud-config-jsonp"},
	{"## template: jinja", "text/jinja2"},
	{"#cloud-boothook", Boothook},
	{"#cloud-config", CloudConfig},
	{"#include-once", "text/x-include-once-url"},
	{"#part-handler", "text/part-handler"},
	{"#include", "text/x-include-url"},
	{"#!", ShellScript},
}

var gzipTypes = []string{
	"application/gzip", "application/gzip-compressed", "application/gzipped", "application/x-compress",
	"application/x-compressed", "application/x-gunzip", "application/x-gzip", "application/x-gzip-compressed",
}

// sniff gives the type that cloud-init takes from the start of content, in any case and after any white space.
func sniff(content string) string {
	content = strings.TrimLeftFunc(content, unicode.IsSpace)
	for _, start := range starts {
		if hasPrefixFold(content, start.prefix) {
			return start.media
		}
	}
	return ""
}

// CloudInit reads user data as the cloud-init of an image does: it takes off gzip, descends into nested multiparts and
// archives, decodes each part, and takes the type of a plain or untyped one from its first line. Parts of types that
// cloud-init has no handler for are listed too. A fault that hides only NodeConfigs is left to nodeadm.
func (in *Input) CloudInit(traits Traits) Document {
	if _, done := in.cloudInit[traits]; !done {
		in.cloudInit[traits] = readCloudInit(in, traits)
	}
	return in.cloudInit[traits]
}

func readCloudInit(in *Input, traits Traits) Document {
	r := cloudReader{Traits: traits, room: maxInflated}
	inner, twice := Transport(in.Text)
	t, err := in.Gunzip()
	if twice {
		t, err = Gunzip(inner)
	}
	if err != nil {
		return failed(gzipFault(t.Origin(), err).fatal("cloud-init runs none of it", t))
	}
	if twice {
		f := fault(BadEncoding, in.Origin(), "encode the user data once", "the user data is base64 encoded twice")
		// From 23.3 the EC2 source takes a second layer off, if that holds no line break.
		effect := "it runs only with cloud-init 23.3 or later, and only if no line break follows the inner base64"
		if traits.Patched {
			effect = "it runs only where cloud-init's EC2 source takes the second layer off, which not every release does"
		} else if strings.ContainsAny(strings.TrimSpace(in.String()), "\r\n") {
			return failed(f.fatal("cloud-init, which takes a second layer off only if it is one line, runs none of it", t))
		}
		f.Unsure = true
		r.report(f.so(effect, t))
	}
	if f := r.read(frame(t)); f != nil {
		r.Document = Document{}
		r.report(f)
	}
	return r.Document
}

type cloudReader struct {
	Document
	Traits
	// room is what gzip parts may still inflate to, and seen counts parts.
	room, seen int
}

func (r *cloudReader) report(f *Fault) {
	if f == nil {
		return
	}
	lost := strings.ToLower(f.Lost.String())
	forCloudInit := strings.Contains(lost, "text/") || strings.Contains(lost, "#!") || strings.Contains(lost, "#cloud-")
	if forCloudInit || !r.Nodeadm || !strings.Contains(lost, "node.eks.aws") {
		r.add(f)
	}
}

// read gives the fault that ends the reading, if any.
func (r *cloudReader) read(t text.Text) *Fault {
	const nothing = "cloud-init finds no part and runs nothing"
	s := t.String()
	if f := markFault(t); f != nil {
		return f.fatal("cloud-init does not recognise it and runs nothing", t)
	}
	if strings.TrimSpace(s) == "" {
		return nil
	}
	window := s[:min(len(s), versionWindow)]
	versioned := strings.Contains(window, "MIME-Version:") || strings.Contains(strings.ToLower(window), "mime-version:")
	top := splitEntity(t)
	single := versioned && top.mediaType() != plainText && !top.isMultipart() && !looksLikeBoundary(firstLine(top.body.String()))
	headless := mimeStart(s) >= 0 && !single && top.boundary() == ""
	switch {
	case headless && sniff(s) == ShellScript:
		r.add(headFault(t).so(asOneScript, text.Text{}))
		r.attach(Part{Type: ShellScript, Content: withoutMIME(t), At: t.Origin()})
		return nil
	case headless && (top.isMultipart() || len(top.headers) == 0 || sniff(top.body.String()) == ""):
		return headFault(t).fatal(nothing, t)
	case !versioned && top.isMultipart():
		return fault(MalformedMIME, top.at(), "add the line MIME-Version: 1.0 at the top",
			"the MIME document has no MIME-Version header").fatal(nothing, t).editing(addVersion(top)...)
	case !versioned:
		r.attach(Part{Type: cmp.Or(sniff(s), NotMultipart), Content: t, At: t.Origin()})
		return nil
	case !utf8.ValidString(s):
		at := strings.IndexRune(s, utf8.RuneError)
		return fault(BadEncoding, t.OriginAt(at), "save the file as UTF-8, and encode binary parts as base64",
			"the MIME document holds a byte that is not UTF-8").fatal("cloud-init fails to decode it and runs nothing", t)
	}
	r.Multipart = top.isMultipart()
	if r.Multipart && len(splitBody(top.body, top.boundary()).parts) == 0 {
		return noPartsFault(top).fatal(nothing, t)
	}
	if !r.walk(top, "", 0) {
		f := limitFault(top.at(), t)
		f.Lost = text.Text{}
		return f
	}
	return nil
}

// walk reads an entity that lies between outer boundaries. It gives false at a limit.
func (r *cloudReader) walk(e entity, outer string, depth int) bool {
	r.seen++
	if r.seen > maxParts || depth > maxNesting {
		return false
	}
	if !e.isMultipart() {
		r.leaf(e, outer)
		return true
	}
	s := splitBody(e.body, e.boundary())
	if len(s.parts) == 0 {
		r.report(noPartsFault(e).so("cloud-init finds nothing in this part", e.body))
		return true
	}
	for _, f := range outsideFaults(s, e.boundary()) {
		r.report(f)
	}
	for _, raw := range s.parts {
		if !r.walk(splitEntity(raw), e.boundary(), depth+1) {
			return false
		}
	}
	return true
}

func (r *cloudReader) leaf(e entity, outer string) {
	if f := headerFault(e); f != nil {
		r.report(f)
		return
	}
	media := e.mediaType()
	content, encoded := transferDecode(e)
	if !encoded && outer != "" {
		var f *Fault
		content, f = strayBoundary(content, outer)
		r.report(f)
	}
	if slices.Contains(gzipTypes, media) {
		inflated, err := gunzip(content, r.room)
		if err == nil && !IsGzip(content.String()) && content.Known() {
			err = fmt.Errorf("the part is typed %s, but is not gzip or lacks Content-Transfer-Encoding: base64", media)
		}
		if err != nil {
			r.room /= 2 // so that a thousand bombs cost no more than two
			r.report(gzipFault(e.at(), err).so("cloud-init does not run the part", content))
			return
		}
		content, media, encoded = inflated, plainText, true
		r.room -= content.Len()
	}
	if _, headless := content.AfterStretches(); text.HasHole(media) || headless && media == plainText {
		media = cmp.Or(TypeByContent(content), media)
	}
	if media == plainText || media == NotMultipart || media == ShellScript && !r.TrustsScriptType {
		media = cmp.Or(sniff(content.String()), media)
	}
	if f := embeddedFault(e, content); f != nil {
		if media != ShellScript || !r.BareScripts && sniff(content.String()) != ShellScript {
			r.report(f)
			return
		}
		r.add(f.so(asOneScript, text.Text{}))
		content = withoutMIME(content)
	}
	if !encoded && strings.HasPrefix(media, "text/") && !r.survives(content) {
		return
	}
	r.attach(Part{
		Type: media, Content: content, At: e.at(), Declared: e.declaredType(),
		Filename:  cmp.Or(e.param("content-disposition", "filename"), e.param("content-type", "name")),
		MergeType: cmp.Or(e.get("merge-type"), e.get("x-merge-type")),
	})
}

const asOneScript = "all of it is run as one shell script, in which headers, boundaries and other kinds of " +
	"part are failing commands"

// withoutMIME leaves out the headers and boundaries of a document that is run as a script: they have their finding.
func withoutMIME(t text.Text) text.Text {
	var b text.Builder
	continued := false
	for line := range t.Lines() {
		s := line.String()
		if continued || !isMIMEHeader(s) && !hasPrefixFold(s, "content-") && !looksLikeBoundary(s) {
			b.Add(line)
		}
		continued = strings.HasSuffix(s, "\\\n")
	}
	return b.Text()
}

// survives judges text that is not ASCII. Python encodes such a payload as raw-unicode-escape: characters up to
// U+00FF become bytes that are not UTF-8, on which cloud-init fails, and later ones become escapes.
func (r *cloudReader) survives(content text.Text) bool {
	const fix = "keep to ASCII, or give the part Content-Transfer-Encoding: base64"
	s := content.String()
	if i := strings.IndexFunc(s, func(c rune) bool { return c > unicode.MaxASCII && c <= unicode.MaxLatin1 }); i >= 0 {
		c, _ := utf8.DecodeRuneInString(s[i:])
		r.add(fault(nonASCII, content.OriginAt(i), fix, "the part holds the non-ASCII character %#U", c).
			so("cloud-init drops the whole part with only a line in its log", content))
		return false
	}
	at := 0
	for line := range strings.Lines(s) {
		code, _, _ := strings.Cut(" "+strings.TrimLeft(line, "\t"), " #")
		if strings.ContainsFunc(code, func(c rune) bool { return c > unicode.MaxASCII }) {
			i := strings.IndexFunc(line, func(c rune) bool { return c > unicode.MaxASCII })
			c, _ := utf8.DecodeRuneInString(line[i:])
			r.add(fault(nonASCII, content.OriginAt(at+i), fix,
				"cloud-init writes the non-ASCII character %#U as the plain text %s", c, strings.Trim(fmt.Sprintf("%+q", c), "'")))
			break
		}
		at += len(line)
	}
	return true
}

func transferDecode(e entity) (content text.Text, encoded bool) {
	if !e.body.Known() {
		return e.body, false
	}
	switch e.encoding() {
	case "base64":
		if data, _, err := PythonBase64(e.body.String()); err == nil {
			return e.body.Decoded("base64", data), true
		}
	case "quoted-printable":
		if data, err := io.ReadAll(quotedprintable.NewReader(strings.NewReader(e.body.String()))); err == nil {
			return e.body.Align(0, string(data)), true
		}
	}
	return e.body, false
}

// PythonBase64 decodes as Python does, which skips whatever is not of the alphabet. It counts the letters that are.
func PythonBase64(s string) (data string, letters int, err error) {
	s = strings.Map(func(c rune) rune {
		if c < utf8.RuneSelf && (unicode.IsLetter(c) || unicode.IsDigit(c) || c == '+' || c == '/') {
			return c
		}
		return -1
	}, s)
	decoded, err := base64.RawStdEncoding.DecodeString(s)
	return string(decoded), len(s), err
}

// attach adds a part under the name that cloud-init saves it by. An archive adds its entries.
func (r *cloudReader) attach(p Part) {
	entries := []Part{p}
	if p.Type == archive {
		entries = explode(p)
	}
	for _, p := range entries {
		if p.Type == ShellScript {
			inner := unpack(p.Content, min(r.room, MaxPack))
			p.Content, r.room = inner, r.room-max(0, inner.Len()-p.Content.Len())
		}
		p.Filename = strings.Map(func(c rune) rune {
			switch {
			case c == '/':
				return '_'
			case c < utf8.RuneSelf && (unicode.IsLetter(c) || unicode.IsDigit(c) || strings.ContainsRune("_-.()", c)):
				return c
			}
			return -1
		}, cmp.Or(p.Filename, fmt.Sprintf("part-%03d", len(r.Parts)+1)))
		r.Parts = append(r.Parts, p)
	}
}

// explode lists the entries of a cloud-config archive. One that is no list stays as it is.
func explode(p Part) []Part {
	stream, err := value.ParseYAML(p.Content, value.PyYAML)
	if err != nil || len(stream.Docs) != 1 || stream.Docs[0].Kind() != value.List || stream.Docs[0].Len() > maxParts {
		return []Part{p}
	}
	var parts []Part
	for _, entry := range stream.Docs[0].Items() {
		content := cmp.Or(entry.Get("content"), entry).Text()
		parts = append(parts, Part{
			Type:     cmp.Or(strings.ToLower(entry.Get("type").Str()), sniff(content.String()), CloudConfig),
			Filename: entry.Get("filename").Str(), Content: content, At: entry.Origin,
		})
	}
	return parts
}
