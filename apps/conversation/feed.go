package conversation

import (
	"github.com/dsh-go/dsh/apps/conversation/transcript"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
)

// Feed reads a live session's log in order, for a front end that cannot take back
// what it has shown. The zero value starts at the first event. It is for one goroutine
// at a time, and carries on where it was when the session is opened again.
type Feed struct {
	next       int // the seq of the first event that has not been read
	transcript transcript.Transcript
}

// Skip passes over everything that has been logged.
func (f *Feed) Skip(log *session.Session) { f.Events(log) }

// Events returns the events since the last read, and builds no items of them.
func (f *Feed) Events(log *session.Session) []session.Event {
	events := log.Events()
	unread := events[min(f.next, len(events)):]
	f.next = len(events)
	return unread
}

// Read calls show with each event since the last read, and the items that it added or
// completed. A chunk has none: the items come with the whole reply.
func (f *Feed) Read(log *session.Session, show func(session.Event, []transcript.Item)) {
	for _, e := range f.Events(log) {
		var items []transcript.Item
		if !session.AssistantChunk.Is(e) {
			for _, index := range f.transcript.Add(e) {
				items = append(items, f.transcript.Items[index])
			}
		}
		show(e, items)
	}
}
