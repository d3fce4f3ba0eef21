// Package session keeps conversations as append-only logs. Whatever a model sees
// can be rebuilt from its session's log.
//
// A [Session] is a live log of [Event] values, which are added under its lock
// through a [Tx] and written behind to a [Store]. Its [Surface] is the part that
// the model sees. The [Service] creates, resumes, forks and imports sessions.
package session

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
)

// ReadOnly is the code of a write inside [Session.View].
const ReadOnly fault.Code = "SESSION_READ_ONLY"

// Session is a live log. Its lock is also the lock of the state that is derived
// from the log, such as an agent's inbox or a goal, so a check of that state and
// the event that depends on it can be one step.
type Session struct {
	service  *Service
	c        *cordis.Context // where its events are announced
	header   Header
	openedAt int // how many events it had when it was opened

	mu          sync.Mutex
	events      []Event
	byType      map[string][]int // the seqs of each type of event
	surface     Surface
	preamble    *Preamble // decoded from the event at preambleSeq
	preambleSeq int
	closed      bool
	readOnly    bool     // View holds the lock
	notices     []func() // what is due to run once the lock is free
	notifying   bool     // some goroutine is running them

	writeBehind
}

// ID returns the session's id, which is also its agent's.
func (s *Session) ID() string { return s.header.ID }

// Header returns what was fixed at creation.
func (s *Session) Header() Header { return s.header }

// Events returns the log so far. The caller must not change it.
func (s *Session) Events() (events []Event) {
	s.View(func(tx *Tx) { events = tx.Events() })
	return events
}

// Surface returns what the model would see now.
func (s *Session) Surface() (surface Surface) {
	s.View(func(tx *Tx) { surface = tx.Surface() })
	return surface
}

// Tx is access to a session while its lock is held. Each event commits as it is
// added; nothing rolls back.
type Tx Session

// Update runs fn with the session locked, then delivers the notices that it
// caused. fn must be brief and must not use s other than through tx.
func (s *Session) Update(fn func(tx *Tx) error) error {
	s.mu.Lock()
	defer s.unlock()
	return fn((*Tx)(s))
}

// Mutate is [Session.Update] for a change that has no error to return.
func (s *Session) Mutate(fn func(tx *Tx)) {
	s.mu.Lock()
	defer s.unlock()
	fn((*Tx)(s))
}

// View runs fn with the session locked for reading. Adding an event through its tx
// fails with [ReadOnly], and [Tx.After] panics. fn must be brief and must not
// use s other than through tx.
func (s *Session) View(fn func(tx *Tx)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.readOnly = true
	defer func() { s.readOnly = false }()
	fn((*Tx)(s))
}

// unlock delivers notices in order, without the lock. One goroutine at a time
// does so, which lets a listener append in its turn.
func (s *Session) unlock() {
	if !s.notifying {
		s.notifying = true
		for len(s.notices) > 0 {
			batch := s.notices
			s.notices = nil
			s.mu.Unlock()
			for _, notify := range batch {
				notify()
			}
			s.mu.Lock()
		}
		s.notifying = false
	}
	s.mu.Unlock()
}

// After queues a notice behind those of the events committed so far. It runs
// without the lock and holds up later notices, so it must not wait for the session.
func (tx *Tx) After(notify func()) {
	if tx.readOnly {
		panic(ReadOnly.Errorf("cannot queue a notice inside View: use Update"))
	}
	tx.notices = append(tx.notices, notify)
}

// Events returns the log so far. The caller must not change it.
func (tx *Tx) Events() []Event { return slices.Clip(tx.events) }

// Seqs returns where the events of one type are, in order.
func (tx *Tx) Seqs(eventType string) []int { return slices.Clip(tx.byType[eventType]) }

// LastSeq returns where the latest event of a type is, or -1.
func (tx *Tx) LastSeq(eventType string) int {
	seqs := tx.byType[eventType]
	if len(seqs) == 0 {
		return -1
	}
	return seqs[len(seqs)-1]
}

// Surface returns what the model would see now.
func (tx *Tx) Surface() Surface {
	return Surface{
		Nodes:      slices.Clip(tx.surface.Nodes),
		Messages:   slices.Clip(tx.surface.Messages),
		Generation: tx.surface.Generation,
	}
}

// OpenTurn returns the seq at which the open turn started, if one is open.
func (tx *Tx) OpenTurn() (seq int, open bool) {
	if start := tx.LastSeq(string(TurnStart)); start > tx.LastSeq(string(TurnEnd)) {
		return start, true
	}
	return 0, false
}

// These are the bodies of the methods of [Type], which would otherwise be
// compiled again for each type of payload.

func (s *Session) append(eventType string, payload any, sources []int) error {
	return s.Update(func(tx *Tx) error {
		_, err := tx.add(eventType, payload, nil, sources)
		return err
	})
}

func (s *Session) decodeLast(eventType string, payload any) (ok bool) {
	s.View(func(tx *Tx) { ok = tx.decodeLast(eventType, payload) })
	return ok
}

func (tx *Tx) decodeLast(eventType string, payload any) bool {
	seq := tx.LastSeq(eventType)
	return seq >= 0 && tx.events[seq].decode(payload) == nil
}

func (tx *Tx) add(eventType string, payload any, op *SurfaceOp, sources []int) (seq int, err error) {
	data, err := jsonx.Marshal(payload)
	if err != nil {
		return 0, fmt.Errorf("cannot log %s: %w", eventType, err)
	}
	if op == nil && onSurface(eventType) {
		op = new(SurfaceOp)
	}
	e := Event{Type: eventType, Data: data, SurfaceOp: op, Ignorable: !Required(eventType)}
	if len(sources) > 0 {
		e.Sources = slices.Clone(sources)
	}
	return tx.commit(e, messageOf(payload))
}

// commit is the one way that a new event enters a log. If it refuses the event,
// nothing has changed.
func (tx *Tx) commit(e Event, message *llm.Message) (seq int, err error) {
	s := (*Session)(tx)
	if s.readOnly {
		return 0, ReadOnly.Errorf("cannot log %s inside View: use Update", e.Type)
	}
	if s.closed {
		return 0, NotLive.Errorf("session %s is closed", s.ID())
	}
	e.Seq, e.Time = len(s.events), time.Now().UnixMilli()
	if err := s.surface.apply(e, message); err != nil {
		return 0, fmt.Errorf("cannot log %s: %w", e.Type, err)
	}
	s.events = append(s.events, e)
	s.byType[e.Type] = append(s.byType[e.Type], e.Seq)
	s.scheduleWrite()
	if Appended.Heard(s.c) {
		announced := Appending{s, e}
		tx.After(func() { Appended.Notify(s.c, announced) })
	}
	return e.Seq, nil
}

// replay takes over events that were logged before, without announcing them.
func (s *Session) replay(events []Event) error {
	s.surface.private = true
	defer func() { s.surface.private = false }()
	for i, e := range events {
		if err := s.surface.admit(s.ID(), i, e); err != nil {
			return err
		}
		s.byType[e.Type] = append(s.byType[e.Type], i)
	}
	s.events, s.openedAt = events, len(events)
	return nil
}
