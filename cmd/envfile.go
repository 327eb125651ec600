package cmd

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/go-envparse"

	"notifyctl/internal/printable"
	"notifyctl/internal/problem"
	"notifyctl/internal/textio"
)

const maxEnvFileBytes = 1 << 20

var (
	// envLine parts a line into "NAME=", and a value that is wholly in quotes or else bare, without its comment.
	envLine        = regexp.MustCompile(`^([^#=]+=)(?:\s*("(?:[^"\\]|\\.)*"|'[^']*'|"[^"]*$|'[^']*$)|(.*?))(?:\s+#.*)?$`)
	inDoubleQuotes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\t", `\t`)
)

func readEnvFile(path string) (map[string]string, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, problem.Failure.Errorf("the env file %s does not exist", path).Then("check the path, or make it with `notifyctl init`")
	} else if err != nil {
		return nil, problem.Failure.Errorf("cannot read the env file: %w", err)
	}
	defer file.Close()
	text, err := textio.Read(file, maxEnvFileBytes)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	values := map[string]string{}
	for i, line := range strings.Split(printable.UnixLineEnds(string(text)), "\n") {
		if !utf8.ValidString(line) && !strings.HasPrefix(line, "#") {
			return nil, problem.Failure.Errorf("%s: line %d is not UTF-8", path, i+1).Then("save the file as UTF-8")
		}
		setting, err := envparse.Parse(strings.NewReader(quoteBareValue(strings.TrimSpace(line))))
		if err != nil {
			// The parser's message may quote part of a secret.
			return nil, problem.Failure.Errorf("%s: line %d is not NAME=value", path, i+1).Then("check its quotes")
		}
		maps.Copy(values, setting)
	}
	return values, nil
}

// quoteBareValue keeps the # of a password and the apostrophe of a name, which the parser would take for syntax.
func quoteBareValue(line string) string {
	switch parts := envLine.FindStringSubmatch(line); {
	case parts == nil:
		return line
	case parts[2] != "":
		return parts[1] + parts[2]
	default:
		return parts[1] + `"` + inDoubleQuotes.Replace(strings.TrimSpace(parts[3])) + `"`
	}
}

// envValue writes a value so that systemd reads it as we do. It has no quotes unless it needs them,
// because docker and kubectl would keep them.
func envValue(value string) string {
	if strings.ContainsAny(value[:1], `"'`) || strings.Contains(value, `\`) || strings.Contains(value, " #") {
		return `"` + inDoubleQuotes.Replace(value) + `"`
	}
	return value
}
