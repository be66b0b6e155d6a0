package text

import (
	"strings"

	"golang.org/x/text/encoding/unicode"
)

// DecodeBOM undoes what editors do to a text file: it decodes UTF-16 and drops a byte-order mark. It is for files
// that nodeboot reads itself. User data reaches the node as it is, so it is never passed through here.
func DecodeBOM(data string) string {
	// Every release has also read UTF-16 that has no mark, or has a stray last byte. The decoder never fails.
	switch even := data[:len(data)&^1]; {
	case strings.HasPrefix(data, "\xff\xfe"), len(data) > 3 && data[0] != 0 && data[1] == 0 && data[3] == 0:
		data, _ = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder().String(even)
	case strings.HasPrefix(data, "\xfe\xff"), len(data) > 3 && data[0] == 0 && data[1] != 0 && data[2] == 0:
		data, _ = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder().String(even)
	}
	return strings.TrimPrefix(data, "\ufeff")
}
