package session

import (
	"errors"
	"fmt"
	"sync"
	"time"
)

// writeBehind keeps the store up with a session. Adding an event never waits for
// it: whoever is about to act on the log calls [Session.Flush] or [Session.Sync].
type writeBehind struct {
	timer *time.Timer // guarded by the session's lock; nil when no write is due

	writing sync.Mutex // taken before the session's lock, and guards the rest
	writer  Writer     // nil once the session is closed
	stored  int        // how many events would survive the death of the process
	synced  int        // how many would survive a power cut
	failing bool       // the last write failed
}

// Flush returns when the log so far would survive the death of the process.
func (s *Session) Flush() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.write(false)
}

// Sync returns when the log so far would survive a power cut.
func (s *Session) Sync() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.write(true)
}

// Save is [Session.Sync], or without sync [Session.Flush], for a caller that can only log a
// failure. Of several failures in a row it returns only the first, so that one is logged.
func (s *Session) Save(sync bool) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.save(sync)
}

func (s *Session) save(sync bool) error {
	reported := s.failing
	if err := s.write(sync); !reported {
		return err
	}
	return nil
}

// scheduleWrite starts the wait of the first pending event. Later ones do not extend it.
func (s *Session) scheduleWrite() {
	if s.timer == nil {
		s.timer = time.AfterFunc(s.service.store.WriteDelay(), s.writeInBackground)
	}
}

func (s *Session) writeInBackground() {
	if err := s.Save(false); err != nil {
		s.c.Logger().Error("cannot store a session", "error", err)
	}
}

// write stores what is pending. After a failure it stays pending.
func (s *Session) write(sync bool) error {
	s.mu.Lock()
	events := s.events
	if s.timer != nil {
		s.timer.Stop()
		s.timer = nil
	}
	s.mu.Unlock()

	done := s.stored
	if sync {
		done = s.synced
	}
	if s.writer == nil || done == len(events) {
		return nil
	}
	err := s.writer.Append(s.header, events[s.stored:], sync)
	s.failing = err != nil
	if err != nil {
		return fmt.Errorf("cannot store session %s: %w", s.ID(), err)
	}
	s.stored = len(events)
	if sync {
		s.synced = len(events)
	}
	return nil
}

// close refuses further events, stores the pending ones and gives up the lease.
func (s *Session) close() error {
	s.Mutate(func(tx *Tx) { tx.closed = true })
	s.writing.Lock()
	defer s.writing.Unlock()
	err := errors.Join(s.save(false), s.writer.Close())
	s.writer = nil
	return err
}
