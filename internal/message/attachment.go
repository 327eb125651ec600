package message

import (
	"io"
	"os"
	"path/filepath"

	"notifyctl/internal/problem"
)

// The limits on one mail's attachments. The database has the same for calls in SQL. It cannot check
// the size of ours, which reach it sealed.
const MaxAttachedBytes, MaxAttachments = 10 << 20, 100

// Attachment is a file in a mail. Without a Type, its name's extension decides.
type Attachment struct {
	Name    string `json:"name"`
	Type    string `json:"type,omitempty"`
	Content []byte `json:"content"`
}

// ReadAttachments reads files from disk, and stops as soon as they pass the limits.
func ReadAttachments(paths []string) (files []Attachment, err error) {
	for _, path := range paths {
		content, err := readFileStart(path, MaxAttachedBytes+1)
		if err != nil {
			return nil, problem.Input.Errorf("attachment: %w", err)
		}
		files = append(files, Attachment{Name: filepath.Base(path), Content: content})
		if err := CheckAttachments(files); err != nil {
			return nil, err
		}
	}
	return files, nil
}

func readFileStart(path string, maxBytes int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxBytes))
}

// CheckAttachments refuses files that one mail cannot carry.
func CheckAttachments(files []Attachment) error {
	if len(files) > MaxAttachments {
		return problem.Input.Errorf("a mail may have %d attachments at most", MaxAttachments)
	}
	total := 0
	for _, file := range files {
		if file.Content == nil {
			return problem.Input.Errorf("attachment %q has no content", file.Name)
		}
		total += len(file.Content)
		if total > MaxAttachedBytes {
			return problem.Input.Errorf("attachment %q takes the mail's attachments past the limit of %d MiB",
				file.Name, MaxAttachedBytes>>20)
		}
	}
	return nil
}
