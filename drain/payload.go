package drain

import (
	"bytes"
	"compress/flate"
	"encoding/gob"
	"sync"

	"notifyctl/channels"
)

// A compressor's tables take over a megabyte.
var compressors = sync.Pool{New: func() any {
	compressor, _ := flate.NewWriter(nil, flate.DefaultCompression)
	return compressor
}}

// packMessages is an attempt's stored format: gob, then DEFLATE. A batch's mails are nearly alike,
// so this turns most of a megabyte into a few pages of write-ahead log.
func packMessages(messages []channels.Message) []byte {
	var packed bytes.Buffer
	compressor := compressors.Get().(*flate.Writer)
	defer compressors.Put(compressor)
	compressor.Reset(&packed)
	if err := gob.NewEncoder(compressor).Encode(messages); err != nil {
		panic(err)
	}
	compressor.Close()
	return packed.Bytes()
}

// unpackMessages returns nil for a payload that it cannot read.
func unpackMessages(packed []byte) (messages []channels.Message) {
	if gob.NewDecoder(flate.NewReader(bytes.NewReader(packed))).Decode(&messages) != nil {
		return nil
	}
	return messages
}
