package screen

import (
	"cmp"
	"encoding/csv"
	"encoding/json"
	"io"
	"iter"
	"reflect"
	"regexp"
	"strings"
	"sync"

	"notifyctl/internal/printable"
	"notifyctl/internal/textio"
)

// formulaStart is where a spreadsheet would begin to calculate. In much of Europe it also splits cells at a semicolon.
var formulaStart = regexp.MustCompile(`(^|;)([\s"]*[=+\-@])`)

// CSV writes structs with the columns of their JSON. It writes nothing if the first row is an error.
func CSV[T any](w io.Writer, rows iter.Seq2[T, error]) error {
	var names []string
	for _, field := range reflect.VisibleFields(reflect.TypeFor[T]()) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name != "" && name != "-" {
			names = append(names, name)
		}
	}
	out := csv.NewWriter(w)
	defer out.Flush()
	writeHeader := sync.OnceValue(func() error { return out.Write(names) })
	for row, err := range rows {
		if err != nil {
			return err
		}
		cells, err := csvCells(row, names)
		if err != nil {
			return err
		}
		if err := cmp.Or(writeHeader(), out.Write(cells)); err != nil {
			return err
		}
	}
	err := writeHeader()
	out.Flush()
	return cmp.Or(err, out.Error())
}

func csvCells[T any](row T, names []string) ([]string, error) {
	encoded, err := textio.JSON(row)
	if err != nil {
		return nil, err
	}
	var values map[string]json.RawMessage
	if err := json.Unmarshal(encoded, &values); err != nil {
		return nil, err
	}
	cells := make([]string, len(names))
	for i, name := range names {
		if json.Unmarshal(values[name], &cells[i]) != nil {
			cells[i] = string(values[name]) // a number, a truth value or a structure
		}
		cells[i] = formulaStart.ReplaceAllString(printable.SpelledLines(cells[i]), "$1'$2")
	}
	return cells, nil
}
