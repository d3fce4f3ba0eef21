package web

import (
	"errors"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
)

// source reads a session's log wherever it is. It never opens the session, so looking
// starts nothing.
type source struct {
	*server
	id string

	started   bool // it has been read
	header    session.Header
	log       []session.Event
	live      *session.Session // whose log that is; nil if it came from the store
	updatedAt int64            // of the stored log when it was read
	problem   error
	elsewhere bool // another process is in a turn of it
}

// read takes the log from memory if it is live, and otherwise from the store if that
// has changed. It reports whether the log carries on the one that was read before.
func (s *source) read() (continues bool) {
	started := s.started
	s.started = true
	sessions, err := apps.Need(s.c(), session.Key)
	if err != nil {
		s.problem, s.updatedAt = err, 0
		return started
	}
	if live := sessions.Get(s.id); live != nil {
		continues = live == s.live
		*s = source{server: s.server, id: s.id, started: true, header: live.Header(), log: live.Events(), live: live}
		return continues
	}
	summary, _ := sessions.Store().Stat(s.id) // reading gives the same error
	if started && s.live == nil && s.updatedAt == summary.UpdatedAt && (!s.elsewhere || s.leased(sessions)) {
		return true
	}
	s.header, s.log, s.problem = sessions.Read(s.id)
	s.live, s.updatedAt = nil, summary.UpdatedAt
	// A turn that is open in the store was cut short, unless another process is in it.
	closing, _ := session.Repair(s.log)
	s.elsewhere = len(closing) > 0 && s.leased(sessions)
	if !s.elsewhere {
		s.log = append(s.log, closing...)
	}
	return false
}

func (s *source) leased(sessions *session.Service) bool {
	s.agents.opening.Lock() // so that the trial cannot make our own resume fail
	defer s.agents.opening.Unlock()
	lease, err := sessions.Store().Acquire(s.id)
	if err == nil {
		err = lease.Close()
	}
	return errors.Is(err, session.Locked)
}
