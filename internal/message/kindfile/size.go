package kindfile

import (
	"bytes"
	"fmt"

	"go.yaml.in/yaml/v3"
)

// An alias repeats what it names, so a few kilobytes can stand for gigabytes. The library's time grows with the square of a mapping's keys.
const (
	maxEntries       = 100_000
	maxKeys          = 1000
	maxExpandedBytes = 4 * maxBytes
	bytesPerEntry    = 16
)

var errExpandsTooFar = fmt.Errorf("with its aliases written out, the file is larger than %d MiB", maxExpandedBytes>>20)

// checkExpansion refuses a file that would take too much to decode. Faults of syntax are left to the decoder.
func checkExpansion(text []byte) error {
	if bytes.Count(text, []byte(","))+bytes.Count(text, []byte("\n")) > maxEntries {
		return fmt.Errorf("the file has over %d lines and list entries", maxEntries)
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	room := maxExpandedBytes
	// The decoder reads a second document, to refuse it.
	for range 2 {
		var root yaml.Node
		if err := decoder.Decode(&root); err != nil {
			return nil
		}
		if err := expand(&root, &room); err != nil {
			return err
		}
	}
	return nil
}

// expand subtracts the node's size, with its aliases written out, from room. An alias that names itself runs out of room.
func expand(node *yaml.Node, room *int) error {
	*room -= bytesPerEntry + len(node.Value)
	if *room < 0 {
		return errExpandsTooFar
	}
	if node.Kind == yaml.MappingNode && len(node.Content) > 2*maxKeys {
		return fmt.Errorf("line %d: over %d keys in one place", node.Line, maxKeys)
	}
	if node.Alias != nil {
		return expand(node.Alias, room)
	}
	for _, child := range node.Content {
		if err := expand(child, room); err != nil {
			return err
		}
	}
	return nil
}
