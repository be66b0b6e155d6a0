package diagnose

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/nodeboot/nodeboot/internal/load"
)

// The limits of one case.
const (
	// MaxBytes bounds all that is read, counted once it is decompressed.
	MaxBytes = 2 << 30
	// MaxFiles bounds the files and the members of archives.
	MaxFiles = 20_000
	// MaxLine is how much of a line is read.
	MaxLine = 64 << 10
	// MaxNesting bounds the layers of compression, archives and encodings around a log.
	MaxNesting = 6
	// maxHeld bounds a zip file that comes from a pipe or an archive, since its index is at its end.
	maxHeld = 64 << 20
	// maxEncoded is many times the 64 KB of a console.
	maxEncoded = 4 << 20
)

var (
	errTooLarge = fmt.Errorf("the logs hold more than %d GiB", MaxBytes>>30)
	errTooDeep  = fmt.Errorf("it is packed more than %d times over", MaxNesting)
	errFiles    = fmt.Errorf("there are more than %d files", MaxFiles)
	errNoLog    = errors.New("it is neither text nor a tar, gzip or zip file")
	errJournal  = errors.New("it is a binary journal; give the output of journalctl --file instead")
	errEventLog = errors.New("it is a Windows event log; give the output of wevtutil qe FILE /lf /f:text instead")
)

// ReadFS adds a file, or all files under a directory.
func (c *Case) ReadFS(ctx context.Context, fsys fs.FS, root string) error {
	return fs.WalkDir(fsys, root, func(name string, d fs.DirEntry, err error) error {
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err == nil && d.IsDir() && d.Name() == ".git" && name != root:
			return fs.SkipDir
		case err == nil && (d.IsDir() || name != root && !isLog(name)):
			return nil
		case err == nil && name != root && !d.Type().IsRegular():
			c.skipped = append(c.skipped, name)
			return nil
		}
		var file fs.File
		if err == nil {
			file, err = fsys.Open(name)
		}
		switch {
		case err != nil && name == root:
			return load.CannotRead(name, err)
		case err != nil:
			c.skipped = append(c.skipped, name)
			return nil
		}
		defer file.Close()
		if name == root {
			return c.Read(name, file)
		}
		return readError(name, c.member(name, file, 0))
	})
}

// Read adds a log or a bundle, under the name that the evidence is to carry. What it is, is told from its content.
func (c *Case) Read(name string, from io.Reader) error {
	c.timeline.noteInstance(path.Base(name))
	return readError(name, c.read(name, from, 0))
}

func readError(name string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, io.ErrUnexpectedEOF):
		err = errors.New("it is cut short; copy it again")
	}
	return load.CannotRead(name, err)
}

// isLog leaves out the scripts and settings of a bundle, which may quote errors, and the logs of its workloads.
func isLog(name string) bool {
	name = "/" + strings.ToLower(name)
	isPod := strings.Contains(name, "/pods/") || strings.Contains(name, "/containers/")
	isWorkload := isPod && !strings.Contains(name, "aws-node")
	others := []string{".sh", ".ps1", ".py", ".tf", ".tftpl", ".toml", ".conf", ".svg", ".html", ".md"}
	return !isWorkload && !slices.Contains(others, path.Ext(name))
}

// member reads one of many files, among which some are bound to be no logs.
func (c *Case) member(name string, from io.Reader, depth int) error {
	if c.files++; c.files > MaxFiles {
		return errFiles
	}
	if !isLog(name) {
		return nil
	}
	err := c.read(name, from, depth)
	if errors.Is(err, errNoLog) || errors.Is(err, errJournal) || errors.Is(err, errEventLog) {
		c.skipped, err = append(c.skipped, name), nil
	}
	return err
}

// tarMagic is where a tar file says "ustar".
const tarMagic = 257

func (c *Case) read(name string, from io.Reader, depth int) error {
	if depth > MaxNesting {
		return errTooDeep
	}
	if c.buffers[depth] == nil {
		c.buffers[depth] = bufio.NewReaderSize(nil, MaxLine)
	}
	buffered := c.buffers[depth]
	buffered.Reset(from)
	head, err := buffered.Peek(4096)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	switch {
	case hasShape(head, "\x1f\x8b"):
		unzipped, err := gzip.NewReader(buffered)
		if err != nil {
			return err
		}
		return c.read(name, counted{unzipped, &c.bytes}, depth+1)
	case len(head) > tarMagic && hasShape(head[tarMagic:], "ustar"):
		return c.readTar(name, buffered, depth+1)
	case hasShape(head, "PK\x03\x04"), hasShape(head, "PK\x05\x06"):
		return c.readZip(name, from, buffered, depth+1)
	case hasShape(head, "LPKSHHRH"):
		return errJournal
	case hasShape(head, "ElfFile\x00"):
		return errEventLog
	case hasShape(head, "\xff\xfe"), hasShape(head, "\xfe\xff"), hasShape(head, "\xef\xbb\xbf"):
		return c.read(name, transform.NewReader(buffered, unicode.BOMOverride(transform.Nop)), depth+1)
	case hasShape(head, "_\x00_\x00_\x00") && head[0] != 0:
		return c.read(name, unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder().Reader(buffered), depth+1)
	case isBinary(head):
		return errNoLog
	case mayBeEncoded(head):
		return c.readEncoded(name, buffered, depth+1)
	}
	return c.readText(name, buffered, depth)
}

// isBinary allows for the noise of a serial line, and for the zeros that a crash leaves in a log.
func isBinary(head []byte) bool {
	head = bytes.TrimLeft(head, "\x00")
	odd := 0
	for _, r := range string(head) {
		if r == utf8.RuneError || r < ' ' && !strings.ContainsRune("\t\n\r\b\x1b", r) {
			odd++
		}
	}
	return odd > len(head)/5
}

// counted fails once too much has been read.
type counted struct {
	io.Reader
	total *int64
}

func (r counted) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if *r.total += int64(n); *r.total > MaxBytes {
		return n, errTooLarge
	}
	return n, err
}

func (c *Case) readText(name string, from *bufio.Reader, depth int) error {
	end := byte('\n')
	head, err := from.Peek(MaxLine)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	} else if bytes.IndexByte(head, '\n') < 0 && bytes.IndexByte(head, '\r') >= 0 {
		end = '\r'
	}
	if c.buffers[depth+1] == nil {
		c.buffers[depth+1] = bufio.NewReaderSize(nil, MaxLine)
	}
	before := c.text
	c.buffers[depth+1].Reset(counted{from, &c.text})
	s := scanner{table: theTable(), timeline: &c.timeline, file: name}
	cut, err := s.scan(c.buffers[depth+1], end)
	c.cut += cut
	c.hasText = c.hasText || c.text > before+int64(len("None\r\n"))
	return err
}

// memberName is a member's path behind its archive's. Windows writes it with backslashes.
func memberName(archive, member string) string {
	return archive + ":" + strings.TrimPrefix(path.Clean("/"+strings.ReplaceAll(member, `\`, "/")), "/")
}

func (c *Case) readTar(name string, from io.Reader, depth int) error {
	archive := tar.NewReader(from)
	for {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil && !errors.Is(err, tar.ErrInsecurePath): // Nothing is unpacked.
			return err
		case header.Size > MaxBytes:
			return errTooLarge
		}
		// A directory or a link reads as empty.
		if err := c.member(memberName(name, header.Name), archive, depth); err != nil {
			return err
		}
	}
}

func (c *Case) readZip(name string, file, stream io.Reader, depth int) error {
	var size int64
	whole, isFile := file.(interface {
		io.ReaderAt
		io.Seeker
	})
	var err error
	if isFile {
		size, err = whole.Seek(0, io.SeekEnd)
	}
	if !isFile || err != nil {
		held, err := io.ReadAll(io.LimitReader(stream, maxHeld+1))
		if err != nil {
			return err
		} else if len(held) > maxHeld {
			return fmt.Errorf("a zip file over %d MiB must be named as a file of its own", maxHeld>>20)
		}
		whole, size = bytes.NewReader(held), int64(len(held))
	}
	archive, err := zip.NewReader(whole, size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return err
	}
	for _, f := range archive.File {
		if f.UncompressedSize64 > MaxBytes {
			return errTooLarge
		}
		content, err := f.Open()
		if err != nil {
			return err
		}
		err = c.member(memberName(name, f.Name), counted{content, &c.bytes}, depth)
		if err = errors.Join(err, content.Close()); err != nil {
			return err
		}
	}
	return nil
}

const base64Letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=\r\n"

// mayBeEncoded reports the start of GetConsoleOutput's answer, of its Output alone as JSON, or of base64.
func mayBeEncoded(head []byte) bool {
	head = bytes.TrimSpace(head)
	isAnswer := hasShape(head, "{") && (bytes.Contains(head, []byte(`"Output"`)) || bytes.Contains(head, []byte(`"InstanceId"`)))
	return isAnswer || hasShape(head, `"`) || len(head) >= 40 && len(bytes.Trim(head, base64Letters)) == 0
}

// readEncoded reads what only seemed encoded as it is. Lines are numbered as they are in the decoded text.
func (c *Case) readEncoded(name string, from io.Reader, depth int) error {
	held, err := io.ReadAll(io.LimitReader(from, maxEncoded))
	if err != nil {
		return err
	}
	if gjson.ValidBytes(held) {
		answer := gjson.ParseBytes(held)
		output, id := answer.Get("Output"), answer.Get("InstanceId")
		if c.timeline.noteInstance(id.Str); answer.Type == gjson.String {
			return c.read(name, strings.NewReader(answer.Str), depth)
		} else if output.Exists() || id.Exists() && answer.Get("Timestamp").Exists() {
			return c.read(name, strings.NewReader(output.Str), depth)
		}
	} else if decoded, err := base64.StdEncoding.DecodeString(strings.TrimSpace(string(held))); err == nil {
		if hasShape(decoded, "\x1f\x8b") || !isBinary(decoded) {
			return c.read(name, bytes.NewReader(decoded), depth)
		}
	}
	return c.readText(name, bufio.NewReaderSize(io.MultiReader(bytes.NewReader(held), from), MaxLine), depth)
}
