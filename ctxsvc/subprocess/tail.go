package subprocess

import (
	"os"
	"strings"
	"sync"
	"unicode/utf8"
)

// Output is some of what a program wrote to one stream.
type Output struct {
	Text      string `json:"text"`
	Truncated bool   `json:"truncated"`          // something before Text is missing
	SpillPath string `json:"spillPath,omitzero"` // if so, the file that holds the whole stream
}

// Tail is a writer that keeps the last Limit bytes. It is safe for concurrent use.
type Tail struct {
	Limit int
	// Spill, if set, creates the file that gets the whole stream once that exceeds
	// Limit. The file is removed if it would exceed SpillLimit or a write fails.
	Spill      func() (*os.File, error)
	SpillLimit int64

	mu           sync.Mutex
	kept         []byte // at most twice Limit between writes
	total, taken int64
	file         *os.File
	closed       bool
}

func (t *Tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	unspilled := p
	t.kept = append(t.kept, p...)
	if limit := int64(t.Limit); t.Spill != nil && t.total <= limit && t.total+int64(len(p)) > limit {
		t.file, _ = t.Spill() // without a file the output is only cut
		unspilled = t.kept
	}
	t.total += int64(len(p))
	if t.file != nil {
		t.spill(unspilled)
	}
	if len(t.kept) > 2*t.Limit {
		t.kept = append(t.kept[:0], t.kept[len(t.kept)-t.Limit:]...)
	}
	return len(p), nil
}

func (t *Tail) spill(p []byte) {
	if t.total <= t.SpillLimit {
		if _, err := t.file.Write(p); err == nil {
			return
		}
	}
	t.file.Close()
	os.Remove(t.file.Name())
	t.file = nil
}

// Close marks the end of the stream. The spill file stays.
func (t *Tail) Close() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed = true
	if t.file == nil {
		return nil
	}
	return t.file.Close()
}

// String returns the end of the stream, whether or not it has been taken.
func (t *Tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.kept)
}

// Take returns what was written since it was last called, in whole characters.
func (t *Tail) Take() Output {
	t.mu.Lock()
	defer t.mu.Unlock()
	unread := t.total - t.taken
	output := Output{Truncated: unread > int64(t.Limit)}
	data := t.kept[len(t.kept)-int(min(unread, int64(t.Limit))):]
	if output.Truncated {
		for range utf8.UTFMax - 1 {
			if len(data) > 0 && !utf8.RuneStart(data[0]) {
				data = data[1:]
			}
		}
		if t.file != nil {
			output.SpillPath = t.file.Name()
		}
	}
	unfinished := 0
	for n := 1; !t.closed && n < utf8.UTFMax && n <= len(data); n++ {
		if !utf8.FullRune(data[len(data)-n:]) {
			unfinished = n
		}
	}
	t.taken = t.total - int64(unfinished)
	output.Text = strings.ToValidUTF8(string(data[:len(data)-unfinished]), "\uFFFD")
	return output
}
