// Package textio reads text files as editors save them, and writes JSON that people can read.
package textio

import (
	"bytes"
	"encoding/json"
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

// JSON is json.Marshal without its escapes for <, > and &, which only a web page needs.
func JSON[T any](value T) ([]byte, error) {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSuffix(line.Bytes(), []byte("\n")), err
}
