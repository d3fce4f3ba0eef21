package editor

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/google/renameio/v2"
)

// What the file keeps is bounded by these.
const (
	keptEntries = 1000
	entryBytes  = 16 << 10
)

// History is what the user has sent, oldest first. The zero value is empty, and stores nothing.
type History struct {
	Entries []string

	path  string
	back  int    // how many entries back the editor is
	draft string // what it held before it went back
}

// Load puts the entries of a file before those so far, and stores later ones there.
// The file has a JSON string on each line.
func (h *History) Load(path string) error {
	h.path = path
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	lines := bytes.SplitAfter(content, []byte("\n"))
	kept := lines[max(0, len(lines)-keptEntries):]
	var stored []string
	for _, line := range kept {
		var entry string
		if json.Unmarshal(line, &entry) == nil { // A line that a crash cut short is passed over.
			stored = append(stored, entry)
		}
	}
	h.Entries = append(stored, h.Entries...)
	if len(lines) > 2*keptEntries {
		return renameio.WriteFile(path, bytes.Join(kept, nil), 0o600)
	}
	return nil
}

// Keep remembers an entry until the program ends, and reports whether it differs from the last.
func (h *History) Keep(entry string) (isNew bool) {
	h.back = 0
	if len(h.Entries) > 0 && h.Entries[len(h.Entries)-1] == entry {
		return false
	}
	h.Entries = append(h.Entries, entry)
	return true
}

// Add remembers an entry. As in a shell, one that starts with a space is not stored.
func (h *History) Add(entry string) error {
	if !h.Keep(entry) || h.path == "" || len(entry) > entryBytes || strings.HasPrefix(entry, " ") {
		return nil
	}
	file, err := os.OpenFile(h.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	err = json.NewEncoder(file).Encode(entry)
	return errors.Join(err, file.Close())
}

// Step shows in e the entry that is older by some steps, or newer, and at last the draft again.
func (h *History) Step(e *Editor, older int) {
	back := h.back + older
	if back < 0 || back > len(h.Entries) {
		return
	}
	if h.back == 0 {
		h.draft = e.Text()
	}
	if h.back = back; back == 0 {
		e.Set(h.draft)
	} else {
		e.Set(h.Entries[len(h.Entries)-back])
	}
}
