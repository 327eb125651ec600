package cmd

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"notifyctl/internal/message"
	"notifyctl/internal/problem"
	"notifyctl/internal/render"
	"notifyctl/internal/textio"
)

// The database's limit is lower, but counts no indentation.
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
	return data, nil
}

func readAttachments(paths []string) (files []message.Attachment, err error) {
	for _, path := range paths {
		content, err := readFileStart(path, message.MaxAttachedBytes+1)
		if err != nil {
			return nil, problem.Input.Errorf("attachment: %w", err)
		}
		files = append(files, message.Attachment{Name: filepath.Base(path), Content: content})
		if err := checkAttachments(files); err != nil {
			return nil, problem.Input.Errorf("%w", err)
		}
	}
	return files, nil
}

func readFileStart(path string, most int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, most))
}

func checkAttachments(files []message.Attachment) error {
	if len(files) > message.MaxAttachments {
		return fmt.Errorf("a mail may have %d attachments at most", message.MaxAttachments)
	}
	total := 0
	for _, file := range files {
		if file.Content == nil {
			return fmt.Errorf("attachment %q has no content", file.Name)
		}
		total += len(file.Content)
		if total > message.MaxAttachedBytes {
			return fmt.Errorf("attachment %q takes the mail's attachments past the limit of %d MiB", file.Name, message.MaxAttachedBytes>>20)
		}
	}
	return nil
}

// trialFrame is for finding out whether a mail can be rendered, which must not depend on settings.
var trialFrame = render.Frame{AppURL: "https://app.example", UnsubscribeURL: "https://app.example/unsubscribe"}

// checkRenderedSize refuses a text that would grow past the limit of a mail, as half a megabyte of links does.
func checkRenderedSize(content message.Content) error {
	const cannotGrowThatFar, largestBody = 64 << 10, 512 << 10
	// The database refuses a larger one, with the limit that it passed.
	if len(content.Body) < cannotGrowThatFar || len(content.Body) > largestBody || content.HTML != "" {
		return nil
	}
	_, err := render.Plain(content.Text()).Mail(render.Values{}, trialFrame)
	return err
}
