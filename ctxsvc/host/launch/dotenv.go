package launch

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"

	"github.com/dsh-go/dsh/internal/text"
)

// assignment is the grammar of Node's .env files. The Go libraries follow Ruby's,
// which would take the $ in a password for a variable.
const assignment = `^[ \t]*(?:export[ \t]+)?([\w.-]+)[ \t]*=[ \t]*` +
	`(?:"([^"]*)"[ \t]*|'([^']*)'[ \t]*|\x60([^\x60]*)\x60[ \t]*|([^\s"'\x60#][^\n#]*)?)(?:#.*)?(?:\n|$)`

// readDotEnv returns what it could read even beside an error, which never quotes
// the file, since that holds secrets.
func readDotEnv(path string) (map[string]string, error) {
	// A directory is a Python environment, and a pipe is a secret manager's, which may never write.
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) || err == nil && !info.Mode().IsRegular() {
		return nil, nil
	}
	data, err := text.ReadFile(path)
	if err != nil {
		return nil, err
	}
	values, pattern := map[string]string{}, regexp.MustCompile(assignment)
	lines := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))
	for rest, number := lines, 1; rest != ""; {
		if match := pattern.FindStringSubmatch(rest); match != nil {
			unescaped := strings.ReplaceAll(match[2], `\n`, "\n")
			values[match[1]] = unescaped + match[3] + match[4] + strings.TrimSpace(match[5])
			rest, number = rest[len(match[0]):], number+strings.Count(match[0], "\n")
			continue
		}
		line, after, _ := strings.Cut(rest, "\n")
		if line = strings.TrimSpace(line); err == nil && line != "" && line[0] != '#' {
			err = fmt.Errorf("%s:%d: lines such as this one are ignored: write NAME=value, with any quotes closed",
				path, number)
		}
		rest, number = after, number+1
	}
	return values, err
}
