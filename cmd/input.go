package cmd

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"notifyctl/internal/problem"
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
