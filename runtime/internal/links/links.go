// Package links follows the symbolic links on the way to a file.
package links

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// maxLinks ends a loop of links. It is the number that Linux follows.
const maxLinks = 40

// Trace returns where a path leads, whether or not anything is there, and each
// link on the way. None of the results has a link among its directories.
func Trace(path string) (target string, links []string) {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	target = "/"
	for path != "" {
		name, rest, _ := strings.Cut(path, "/")
		next := filepath.Join(target, name)
		to, err := os.Readlink(next)
		if err != nil || len(links) == maxLinks {
			target, path = next, rest
			continue
		}
		links = append(links, next)
		path = to + "/" + rest
		if filepath.IsAbs(to) {
			target = "/"
		}
	}
	return target, links
}

// Check returns an error if a file is missing because a link on its path leads
// nowhere. Somebody meant such a file to exist, so the error is not [os.ErrNotExist].
func Check(path string) error {
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if _, err := os.Stat(path); err == nil {
			return nil
		}
		if to, err := os.Readlink(path); err == nil {
			return fmt.Errorf("%s is a link to %s, which does not exist: restore that, or remove the link", path, to)
		}
	}
	return nil
}
