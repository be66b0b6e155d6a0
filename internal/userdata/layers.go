// Package userdata reads and writes the envelope of user data: base64, gzip and MIME.
//
// The programs that read MIME disagree, so there is one reader for each: Nodeadm is Go's standard library, and
// Input.CloudInit is Python's. Input.Launch does what EKS or Karpenter does before either sees it. The readers
// give Faults, not findings, since only the caller knows whether the node can join without what was lost.
package userdata

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/nodeboot/nodeboot/internal/text"
)

const (
	// maxInflated bounds what gzip may yield. Real user data, at most 16 KB, inflates to some 100 KB.
	maxInflated = 4 << 20
	// minTransport is the shortest text that is taken for base64. Many a short word happens to decode.
	minTransport = 12

	gzipMagic = "\x1f\x8b"
	bom       = "\ufeff"
)

var errInflated = fmt.Errorf("it holds more than %d MiB, the most that nodeboot reads", maxInflated>>20)

// Transport takes off one layer of base64, wrapped or not, as the EC2 API does. Text that is not base64 of text
// or of gzip comes back as it is, with false.
func Transport(t text.Text) (text.Text, bool) {
	s := strings.TrimPrefix(t.String(), bom)
	if strings.ContainsAny(strings.TrimSpace(s), "#:<[{") || text.HasHole(s) {
		return t, false
	}
	s = strings.Join(strings.Fields(s), "")
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(s, "="))
	if err != nil || len(s) < minTransport || !plausible(string(data)) {
		return t, false
	}
	return t.Decoded("base64", string(data)), true
}

// plausible tells user data from the noise that plain words decode to.
func plausible(s string) bool {
	if IsGzip(s) || isUTF16(s) {
		return true
	}
	odd := 0
	for _, r := range s {
		if r == utf8.RuneError || unicode.IsControl(r) && !unicode.IsSpace(r) {
			odd++
		}
	}
	return odd <= len(s)/32
}

// IsGzip reports whether s starts as gzip does.
func IsGzip(s string) bool { return strings.HasPrefix(s, gzipMagic) }

// Gunzip takes off one layer of gzip. Other text comes back as it is.
func Gunzip(t text.Text) (text.Text, error) { return gunzip(t, maxInflated) }

func gunzip(t text.Text, limit int) (text.Text, error) {
	if !IsGzip(t.String()) {
		return t, nil
	}
	var content strings.Builder
	r, err := gzip.NewReader(strings.NewReader(t.String()))
	if err == nil {
		_, err = io.Copy(&content, io.LimitReader(r, int64(limit)+1))
	}
	switch {
	case content.Len() > limit:
		return t, errInflated
	case errors.Is(err, io.ErrUnexpectedEOF):
		return t, errors.New("it is cut short")
	case err != nil:
		return t, fmt.Errorf("it is damaged (%w)", err)
	}
	return t.Decoded("gzip", content.String()), nil
}

// Unwrap does what nodeadm does to user data and to each NodeConfig part, whatever the headers say: it takes off
// base64 if the text is that, and then gzip.
func Unwrap(t text.Text) (text.Text, error) { return unwrap(t, maxInflated) }

func unwrap(t text.Text, limit int) (text.Text, error) {
	// Plain user data has spaces and base64 has none, so most text needs no buffer for the decoder.
	if !strings.Contains(t.String(), " ") && t.Known() {
		if data, err := base64.StdEncoding.DecodeString(t.String()); err == nil && len(data) > 0 {
			t = t.Decoded("base64", string(data))
		}
	}
	return gunzip(t, limit)
}

// Gzip compresses t, with no name or time in the header.
func Gzip(t text.Text) text.Text {
	var b bytes.Buffer
	// None of these can fail: the level is valid, and the writer is memory.
	w, _ := gzip.NewWriterLevel(&b, gzip.BestCompression)
	_, _ = io.WriteString(w, t.String())
	_ = w.Close()
	return t.Encoded(b.String())
}

// KnownSize is the size of user data if each hole is empty, under whatever encodings it stands.
func (in *Input) KnownSize() int {
	plain, _ := in.Gunzip() // damaged gzip comes back as it is
	known := plain.WithEmptyHoles(encodeLike)
	switch {
	case known == plain.String():
		return in.Len()
	case IsGzip(in.String()):
		return min(in.Len(), Gzip(text.Plain(known)).Len())
	}
	return len(known)
}

func encodeLike(old, content string) string {
	if IsGzip(old) {
		return Gzip(text.Plain(content)).String()
	}
	return text.Plain(content).Base64(max(0, strings.IndexByte(old, '\n'))).String()
}

func isUTF16(s string) bool {
	return strings.HasPrefix(s, "\xff\xfe") || strings.HasPrefix(s, "\xfe\xff") ||
		len(s) >= 4 && s[0] != 0 && s[1] == 0 && s[2] != 0 && s[3] == 0
}

// Readable is what the author of t sees in an editor: UTF-8 without a byte order mark.
func Readable(t text.Text) text.Text {
	s := t.String()
	if !isUTF16(s) {
		return t.From(len(s) - len(strings.TrimPrefix(s, bom)))
	}
	return t.Decoded("UTF-16", text.DecodeBOM(s))
}
