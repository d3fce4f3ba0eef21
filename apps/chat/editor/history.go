package editor

// History is what the user has sent, oldest first. The zero value is empty.
type History struct {
	Entries []string

	back  int    // how many entries back the editor is
	draft string // what it held before it went back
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
