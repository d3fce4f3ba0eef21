// Package session keeps conversations as append-only logs. Whatever a model sees
// can be rebuilt from its session's log.
package session

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// Session is a live log. Its lock is also the lock of the state that is derived
// from the log, such as an agent's inbox or a goal, so a check of that state and
// the event that depends on it can be one step.
type Session struct {
	header Header
	c      *cordis.Context // where its events are announced

	mu        sync.Mutex
	events    []Event
	byType    map[string][]int
	surface   Surface
	closed    bool
	notices   []func()
	notifying bool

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

// View is [Session.Update] for a function that cannot fail.
func (s *Session) View(fn func(tx *Tx)) {
	s.mu.Lock()
	defer s.unlock()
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
func (tx *Tx) After(notify func()) { tx.notices = append(tx.notices, notify) }

// Events returns the log so far. The caller must not change it.
func (tx *Tx) Events() []Event { return slices.Clip(tx.events) }

// Seqs returns where the events of one type are, in order.
func (tx *Tx) Seqs(eventType string) []int { return slices.Clip(tx.byType[eventType]) }

// Surface returns what the model would see now.
func (tx *Tx) Surface() Surface {
	return Surface{slices.Clip(tx.surface.Nodes), slices.Clip(tx.surface.Messages), tx.surface.Generation}
}

// OpenTurn returns the seq at which the open turn started, if one is open.
func (tx *Tx) OpenTurn() (seq int, open bool) {
	starts := tx.byType[string(TurnStart)]
	if len(starts) == len(tx.byType[string(TurnEnd)]) {
		return 0, false
	}
	return starts[len(starts)-1], true
}

func (tx *Tx) add(eventType string, payload any, op *SurfaceOp, sources []int) (int, error) {
	s := (*Session)(tx)
	if s.closed {
		return 0, NotLive.Errorf("session %s is closed", s.ID())
	}
	data, err := jsonx.Marshal(payload)
	e := Event{Type: eventType, Seq: len(s.events), Time: time.Now().UnixMilli(), Data: data, SurfaceOp: op, Ignorable: !Required(eventType)}
	if len(sources) > 0 {
		e.Sources = slices.Clone(sources)
	}
	if err == nil {
		err = s.surface.apply(e, payload, false)
	}
	if err != nil {
		return 0, fmt.Errorf("cannot log %s: %w", eventType, err)
	}
	s.index(e)
	s.scheduleWrite()
	if Appended.Heard(s.c) {
		tx.After(func() { Appended.Notify(s.c, Appending{s, e}) })
	}
	return e.Seq, nil
}

func (s *Session) index(e Event) {
	s.events = append(s.events, e)
	s.byType[e.Type] = append(s.byType[e.Type], e.Seq)
}

// replay takes over events that were logged before, without announcing them.
func (s *Session) replay(events []Event) error {
	s.events = events[:0] // indexing writes each one back where it is
	for i, e := range events {
		if err := s.surface.admit(s.ID(), i, e); err != nil {
			return err
		}
		s.index(e)
	}
	return nil
}
