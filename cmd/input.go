package cmd

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"unicode/utf8"

	"notifyctl/internal/message"
	"notifyctl/internal/problem"
	"notifyctl/internal/textio"
)

// input opens a file that the user named, or standard input for "-".
func (a *app) input(path string) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(a.stdin), nil
	}
	file, err := os.Open(path)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, problem.Input.Errorf("cannot read %s: %w", path, pathErr.Err)
	}
	return file, err
}

// readInput parses the whole of a file that the user named. Whatever is wrong with it is bad input.
func readInput[T any](a *app, path string, parse func(io.Reader) (T, error)) (result T, err error) {
	file, err := a.input(path)
	if err != nil {
		return result, err
	}
	defer file.Close()
	if result, err = parse(file); err != nil {
		err = problem.Input.Errorf("%s: %w", inputName(path), err)
	}
	return result, err
}

func inputName(path string) string {
	if path == "-" {
		return "standard input"
	}
	return path
}

// maxDataFileBytes is far above the database's limit on data, which does not count a file's indentation.
const maxDataFileBytes = 4 << 20

// readData takes a JSON object, or the name of a file that holds one.
func (a *app) readData(given string) (json.RawMessage, error) {
	if given == "" {
		return nil, nil
	}
	if strings.HasPrefix(strings.TrimSpace(given), "{") {
		data, err := parseData(strings.NewReader(given))
		if err != nil {
			return nil, problem.Input.Errorf("--data: %w", err)
		}
		return data, nil
	}
	return readInput(a, strings.TrimPrefix(given, "@"), parseData)
}

func parseData(r io.Reader) (data json.RawMessage, err error) {
	text, err := textio.Read(r, maxDataFileBytes)
	if err != nil {
		return nil, err
	}
	if !utf8.Valid(text) {
		return nil, errors.New("the data is not UTF-8")
	}
	if err := json.Unmarshal(text, &data); err != nil {
		return nil, fmt.Errorf("the data is not JSON: %w", err)
	}
	return data, message.CheckData(data)
}
