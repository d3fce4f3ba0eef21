package chat

import (
	"strings"

	"github.com/dsh-go/dsh/apps/chat/history"
)

// recall puts the stored entries before those typed so far.
func (m *model) recall() {
	stored, err := history.In(m.host.info.Load()).Load()
	m.fail(err)
	m.history.Entries = append(stored, m.history.Entries...)
}

// remember adds a line to the history. As in a shell, one that starts with a space is not stored.
func (m *model) remember(line string) {
	if !m.history.Keep(line) || m.session == nil || strings.HasPrefix(line, " ") {
		return
	}
	if _, lacks := m.lacksKey(); lacks { // A command may hold the key, given in the wrong place.
		return
	}
	m.fail(history.In(m.host.info.Load()).Add(m.session.view.ID(), line))
}
