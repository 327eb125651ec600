// Package textfile reads the text files that people write.
package textfile

import (
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode drops a byte-order mark, and turns text that has one into UTF-8.
func Decode(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// Read decodes all of a text, and refuses one that is larger than mostBytes.
func Read(r io.Reader, mostBytes int64) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(Decode(r), mostBytes+1))
	if err == nil && int64(len(text)) > mostBytes {
		return nil, fmt.Errorf("the file is larger than %d KiB", mostBytes>>10)
	}
	return text, err
}
