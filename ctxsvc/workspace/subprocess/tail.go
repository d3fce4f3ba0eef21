package subprocess

import (
	"slices"
	"strings"
	"sync"
)

// Tail is a writer that keeps the last Limit bytes. It is safe for concurrent use.
type Tail struct {
	Limit int

	mu   sync.Mutex
	kept []byte // kept holds at most twice Limit between writes.
}

func (t *Tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept = append(t.kept, p...)
	if len(t.kept) > 2*t.Limit {
		t.kept = slices.Delete(t.kept, 0, len(t.kept)-t.Limit)
	}
	return len(p), nil
}

// String returns the end of the stream, in whole characters.
func (t *Tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	end := t.kept[max(len(t.kept)-t.Limit, 0):]
	return strings.ToValidUTF8(string(fromCharacter(end)), "\uFFFD")
}
