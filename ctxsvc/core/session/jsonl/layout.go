package jsonl

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
)

// The files of <root>/<project>/<id>/.
const (
	plainFile      = "session.jsonl"
	compressedFile = "session.jsonl.zstd"
	titleFile      = "title" // a copy of the log's latest, so that listing reads no events
)

func compressed(path string) bool { return filepath.Base(path) == compressedFile }

// escape makes one safe file name of any text.
func escape(name string) string {
	if name == "." || name == ".." {
		return strings.Repeat("~002E", len(name))
	}
	var escaped []byte
	for _, u := range utf16.Encode([]rune(name)) {
		if 'a' <= u && u <= 'z' || 'A' <= u && u <= 'Z' || '0' <= u && u <= '9' || u == '.' || u == '_' || u == '-' {
			escaped = append(escaped, byte(u))
		} else {
			escaped = fmt.Appendf(escaped, "~%04X", u)
		}
	}
	return string(escaped)
}

func unescape(name string) string {
	var units []uint16
	for i := 0; i < len(name); i++ {
		unit := uint64(name[i])
		if name[i] == '~' && i+5 <= len(name) {
			unit, _ = strconv.ParseUint(name[i+1:i+5], 16, 16)
			i += 4
		}
		units = append(units, uint16(unit))
	}
	return string(utf16.Decode(units))
}

func projectName(cwd string) string {
	if cwd == "" {
		return "_no-cwd"
	}
	const separators = `/\:`
	name := strings.Join(strings.FieldsFunc(cwd, func(r rune) bool { return strings.ContainsRune(separators, r) }), "-")
	if strings.ContainsAny(cwd[len(cwd)-1:], separators) {
		name += "-"
	}
	name = cmp.Or(strings.TrimLeft(escape(name), "-"), "root")
	return "--" + name[:min(len(name), 251)] + "--"
}

func (s *Store) projects() (paths []string, err error) {
	entries, err := os.ReadDir(s.config.Root)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			paths = append(paths, filepath.Join(s.config.Root, entry.Name()))
		}
	}
	return paths, err
}

func logsIn(dir string) (paths []string) {
	for _, name := range []string{compressedFile, plainFile} {
		if _, err := os.Stat(filepath.Join(dir, name)); err == nil || errors.Is(err, fs.ErrPermission) {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths
}

// Path returns the file that holds a session's log, or that will.
func (s *Store) Path(header session.Header) string {
	dir := filepath.Join(s.config.Root, projectName(header.Cwd), escape(header.ID))
	if found := logsIn(dir); len(found) > 0 {
		return found[0]
	} else if s.config.Compression == "none" {
		return filepath.Join(dir, plainFile)
	}
	return filepath.Join(dir, compressedFile)
}

// locate returns the path of a session's log.
func (s *Store) locate(id string) (string, error) {
	projects, err := s.projects()
	var found []string
	for _, project := range projects {
		found = append(found, logsIn(filepath.Join(project, escape(id)))...)
	}
	switch {
	case err != nil:
		return "", err
	case len(found) == 0 || id == "":
		return "", session.Missing(id)
	case len(found) > 1:
		return "", session.Corrupt.Errorf("session %s has more than one log: remove all but one of %s",
			id, strings.Join(found, ", "))
	}
	return found[0], nil
}
