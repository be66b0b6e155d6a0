package userdata

import (
	"cmp"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"mime/quotedprintable"
	"net/mail"
	"net/textproto"
	"strings"

	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/text"
)

// Nodeadm reads text as nodeadm does once Unwrap is done with it: strictly, and only the outermost parts. Text that
// is not MIME is one part of type NodeConfig, since nodeadm tries it as that. NodeConfig parts are unwrapped. Parts of
// other types, which nodeadm skips, are listed too; their type is empty where they declare none.
func Nodeadm(t text.Text) Document {
	t = frame(t)
	doc := readStrict(t)
	switch {
	case !doc.multipart && !MeantAsMIME(t):
		return Document{Parts: []Part{{Type: NodeConfig, Content: t, At: t.Origin()}}}
	case doc.fault != nil:
		return nodeadmRefuses(doc.fault, t)
	}
	d := Document{Multipart: true}
	for _, f := range doc.outside() {
		d.add(f)
	}
	room := maxInflated
	for _, p := range doc.parts {
		declared := p.header.Get("Content-Type")
		media, _, err := mime.ParseMediaType(declared)
		if err != nil && declared != "" {
			return nodeadmRefuses(typeFault(p.entity, err), t)
		}
		if text.HasHole(media) {
			media = cmp.Or(TypeByContent(p.content), media)
		}
		content, f := p.inspect(doc.top.boundary())
		if media == NodeConfig && f == nil {
			content, err = unwrap(content, room)
			if err != nil {
				return nodeadmRefuses(gzipFault(p.at(), err), t)
			}
			room -= content.Len()
		}
		switch {
		case f != nil && media == NodeConfig:
			return nodeadmRefuses(f, t)
		case f != nil && strings.Contains(strings.ToLower(f.Lost.String()), NodeConfig):
			d.add(f)
		default:
			d.Parts = append(d.Parts, Part{Type: media, Content: content, At: p.at(), Declared: p.declaredType()})
		}
	}
	return d
}

func nodeadmRefuses(f *Fault, t text.Text) Document {
	f.finding.Stops(finding.UserData, "nodeadm")
	return failed(f.fatal("nodeadm refuses all of the user data", t))
}

// strictDocument is what net/mail and mime/multipart make of a text. Both nodeadm and Karpenter use them.
type strictDocument struct {
	multipart bool
	top       entity
	parts     []strictPart
	// fault is why the reader gave up.
	fault *Fault
	// ranOut is set where it gave up because the text ended while it looked for a boundary.
	ranOut bool
}

type strictPart struct {
	entity
	header textproto.MIMEHeader
	// content has quoted-printable taken off, as mime/multipart does.
	content text.Text
}

func (d strictDocument) outside() []*Fault {
	return outsideFaults(splitBody(d.top.body, d.top.boundary()), d.top.boundary())
}

// inspect finds what keeps the part, or one inside it, from being seen for what it is.
func (p strictPart) inspect(boundary string) (text.Text, *Fault) {
	if f := headerFault(p.entity); f != nil {
		return p.content, f
	}
	if p.isMultipart() {
		return p.content, fault(nestedMIME, p.at(), "move the inner parts into the outer document",
			"this part is a nested multipart").so("nodeadm, which reads only top-level parts, misses the NodeConfig in it", p.content)
	}
	if f := embeddedFault(p.entity, p.content); f != nil {
		return p.content, f
	}
	return strayBoundary(p.content, boundary)
}

// readStrict takes its verdict from the standard library, and finds the places again with the lenient splitter.
func readStrict(t text.Text) strictDocument {
	// net/mail takes any name for a header, so a mark or a comment with a colon in it may come first.
	marked := t.From(t.Len() - len(strings.TrimPrefix(t.String(), bom)))
	doc := strictDocument{top: splitEntity(marked.From(max(0, mimeStart(marked.String()))))}
	var media string
	var params map[string]string
	message, err := mail.ReadMessage(strings.NewReader(t.String()))
	if err == nil {
		media, params, err = mime.ParseMediaType(message.Header.Get("Content-Type"))
	}
	if err != nil || !strings.HasPrefix(media, "multipart/") || params["boundary"] == "" {
		doc.fault = topFault(t, doc.top, err)
		return doc
	}
	doc.multipart = true
	raws := splitBody(doc.top.body, params["boundary"]).parts
	if len(raws) > maxParts {
		doc.fault = limitFault(raws[maxParts].Origin(), t)
		return doc
	}
	reader := multipart.NewReader(message.Body, params["boundary"])
	for i := 0; i <= maxParts; i++ {
		place := entity{raw: doc.top.body, body: doc.top.body}
		if i < len(raws) {
			place = splitEntity(raws[i])
		}
		part, err := nextPart(reader, place)
		switch {
		case err == io.EOF && i > 0: //nolint:errorlint // nodeadm compares with ==, and a wrapped EOF is a failure
			return doc
		case err != nil:
			doc.fault, doc.ranOut = bodyFault(doc.top, raws, i, err), errors.Is(err, io.EOF)
			return doc
		}
		doc.parts = append(doc.parts, part)
	}
	return doc
}

func nextPart(reader *multipart.Reader, place entity) (strictPart, error) {
	raw, err := reader.NextRawPart()
	if err != nil {
		return strictPart{}, err
	}
	var body io.Reader = raw
	if strings.EqualFold(raw.Header.Get("Content-Transfer-Encoding"), "quoted-printable") {
		raw.Header.Del("Content-Transfer-Encoding")
		body = quotedprintable.NewReader(raw)
	}
	data, err := io.ReadAll(body)
	content := string(data)
	if !strings.HasPrefix(place.body.String(), content) {
		if from := strings.LastIndex(place.raw.String(), content); from > 0 {
			return strictPart{place, raw.Header, place.raw.Align(from, content)}, err
		}
	}
	return strictPart{place, raw.Header, place.body.Align(0, content)}, err
}

func topFault(t text.Text, top entity, err error) *Fault {
	if top.touching {
		return cmp.Or(headFault(t), touchFault(top.body, "the MIME document"))
	}
	return cmp.Or(headFault(t), typeFault(top, err))
}

func typeFault(e entity, err error) *Fault {
	if b := e.boundary(); b != "" && !strings.Contains(e.get("content-type"), `"`) {
		written := e.raw.From(max(0, strings.Index(e.raw.String(), "="+b)))
		return fault(MalformedMIME, e.at(), `quote it: boundary="`+b+`"`, "the boundary %s is not in quotes", b).
			editing(finding.Respell(written.OriginAt(0), "="+b, `="`+b+`"`)...)
	}
	return fault(MalformedMIME, e.at(), `write the header as Content-Type: type/subtype; name="value"`,
		"the header Content-Type: %s is malformed (%v)", firstLine(e.get("content-type")), err)
}

// bodyFault says why part i could not be read.
func bodyFault(top entity, raws []text.Text, i int, err error) *Fault {
	if len(raws) == 0 {
		return noPartsFault(top)
	}
	if i < len(raws) {
		part := splitEntity(raws[i])
		if f := headerFault(part); f != nil {
			return f
		}
		if part.touching {
			return touchFault(part.body, "this part")
		}
	}
	if f := lineEndFault(top); f != nil {
		return f
	}
	if splitBody(top.body, top.boundary()).closer.Len() == 0 {
		return unclosedFault(top)
	}
	return fault(MalformedMIME, raws[min(i, len(raws)-1)].Origin(),
		"give each part its headers, a blank line and its content, and put each boundary alone on its line",
		"this MIME part cannot be read (%s)", firstLine(err.Error()))
}

// lineEndFault finds a boundary whose line ends differ from the first one's, which mime/multipart goes by.
func lineEndFault(top entity) *Fault {
	boundary := top.boundary()
	seen, crlf, previous := false, false, ""
	for line := range top.body.Lines() {
		s := line.String()
		if opens, closes := delimiter(s, boundary); opens || closes {
			cr := strings.HasSuffix(s, "\r\n")
			if seen && (strings.HasSuffix(s, "\n") && cr != crlf || crlf && !strings.HasSuffix(previous, "\r\n")) {
				return fault(MalformedMIME, line.Origin(), "use LF line endings throughout",
					"the line endings at this boundary differ from those at the first (CRLF and LF are mixed)")
			}
			if !seen {
				seen, crlf = true, cr
			}
		}
		previous = s
	}
	return nil
}
