package session

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/internal/memo"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/plugin"
)

// Key is the service.
const Key cordis.Key[*Service] = "sessions"

// The notices of a session, scoped to whoever opened it. A failing Created
// listener aborts the creation, and every Created is followed by a Disposed.
const (
	Created  cordis.Emit[*Session]  = "session/created"
	Disposed cordis.Emit[*Session]  = "session/disposed"
	Appended cordis.Emit[Appending] = "session/event"
)

// Deleted names sessions that have left the store, so that plugins can remove what
// they keep for them. It has no scope.
const Deleted cordis.Emit[[]string] = "session/deleted"

// Appending is an event that was just committed.
type Appending struct {
	Session *Session
	Event   Event
}

// The codes of sessions and their stores.
const (
	NotFound      fault.Code = "SESSION_NOT_FOUND"
	NotLive       fault.Code = "SESSION_NOT_LIVE"
	AlreadyExists fault.Code = "SESSION_ALREADY_EXISTS"
	InvalidID     fault.Code = "SESSION_INVALID_ID"
	Locked        fault.Code = "SESSION_LOCKED"
	Busy          fault.Code = "SESSION_STORE_BUSY"
	Corrupt       fault.Code = "SESSION_CORRUPT"
	Unsupported   fault.Code = "SESSION_FORMAT_UNSUPPORTED"

	InvalidBoundary fault.Code = "INVALID_BOUNDARY"
	OpenTurn        fault.Code = "OPEN_TURN"
)

// Service opens sessions and knows the live ones.
type Service struct {
	c       *cordis.Context
	store   Store
	live    sync.Map // id to *Session
	headers memo.Recent[HeaderChange, encodedHeader]
}

// Plugin provides [Key].
func Plugin() plugin.Definition {
	return plugin.Simple("session", func(c *cordis.Context) error {
		return Key.Provide(c, &Service{c: c, store: StoreKey.Use(c)})
	}, StoreKey)
}

// Store returns where the sessions are kept.
func (s *Service) Store() Store { return s.store }

// Get returns a published session, or nil.
func (s *Service) Get(id string) *Session {
	found, _ := s.live.Load(id)
	session, _ := found.(*Session)
	return session
}

// Create opens a new session as an effect of c, starting from a copy of seed.
// It fills in the header's version, time and seed length, and its id if that is
// empty. Images in the seed are those of the header's ParentSession. No log is stored
// until there is an event.
func (s *Service) Create(c *cordis.Context, header Header, seed []Event) (*Session, error) {
	chosen := header.ID != ""
	if !chosen && header.Origin == OriginSubagent {
		header.ID = uuid.NewString() // This id is shorter, since a model has to repeat it.
	} else if !chosen {
		header.ID = NewID()
	}
	header.Version = FormatVersion
	header.CreatedAt = time.Now().UnixMilli()
	header.SeedLength = len(seed)
	return s.open(c, header.ID, func(session *Session) error {
		if chosen {
			if err := s.checkUnused(header.ID); err != nil {
				return err
			}
		}
		if err := s.copyImages(header.ID, seed, ImagesOf(s.store, header.ParentSession)); err != nil {
			return err
		}
		session.header = header
		return session.replay(slices.Clone(seed))
	})
}

func (s *Service) checkUnused(id string) error {
	_, err := s.store.Stat(id)
	if err == nil {
		return AlreadyExists.Errorf("session %s already exists", id)
	} else if errors.Is(err, NotFound) {
		return nil
	}
	return err
}

// Resume opens a stored session as an effect of c, closing any turn that a
// crash left open.
func (s *Service) Resume(c *cordis.Context, id string) (*Session, error) {
	session, err := s.open(c, id, func(session *Session) error {
		header, events, err := s.store.Read(id)
		if err != nil {
			return err
		}
		closing, err := Repair(events)
		if err != nil {
			return fmt.Errorf("session %s is damaged: %w", id, err)
		}
		session.header, session.stored = header, len(events)
		return session.replay(append(events, closing...))
	})
	if errors.Is(err, Corrupt) {
		err = fmt.Errorf("%w (dsh session fork copies the turns that are whole)", err)
	}
	return session, err
}

// Inspect returns a session's log without opening it: as it is if the session is
// live here, and otherwise as it would be after repair. If it fails with
// [Corrupt], the events before the damage are returned too.
func (s *Service) Inspect(id string) (Header, []Event, error) {
	if session := s.Get(id); session != nil {
		return session.header, session.Events(), nil
	}
	header, events, err := s.Read(id)
	if err != nil {
		return header, events, err
	}
	closing, err := Repair(events)
	return header, append(events, closing...), err
}

// Read is [Store.Read] that also refuses a log with events of a newer version.
func (s *Service) Read(id string) (Header, []Event, error) {
	header, events, err := s.store.Read(id)
	for _, e := range events {
		if err := checkKnown(id, e); err != nil {
			return header, nil, err
		}
	}
	return header, events, err
}

// open takes the lease before load reads anything, so that what it reads stays true.
func (s *Service) open(c *cordis.Context, id string, load func(*Session) error) (*Session, error) {
	if err := CheckID(id); err != nil {
		return nil, err
	}
	if s.Get(id) != nil {
		return nil, AlreadyExists.Errorf("session %s is already open", id)
	}
	writer, err := s.store.Acquire(id)
	if err != nil {
		return nil, err
	}
	session := &Session{service: s, c: c, byType: map[string][]int{}, preambleSeq: -1}
	if err := load(session); err != nil {
		return nil, errors.Join(err, writer.Close())
	}
	session.writer = writer
	if err := c.Defer("session "+id, session.close); err != nil {
		return nil, err
	}
	if n := len(session.events); n > 0 && !EndSeed.Is(session.events[n-1]) {
		err = session.Update(func(tx *Tx) error {
			_, err := EndSeed.Add(tx, struct{}{})
			tx.notices = nil // It is part of the seed, which is not announced.
			return err
		})
	}
	return session, err
}

// Publish makes an open session known, for as long as c lives.
func (s *Service) Publish(c *cordis.Context, session *Session) error {
	s.live.Store(session.ID(), session)
	err := c.Defer("live session", func() error {
		err := session.Save(false) // It must be stored before it stops being live.
		s.live.Delete(session.ID())
		session.Mutate(func(tx *Tx) { tx.After(func() { Disposed.Notify(session.c, session) }) })
		return err
	})
	if err != nil {
		return err
	}
	return Created.Emit(session.c, session)
}

// put stores a whole new session.
func (s *Service) put(header Header, events []Event, images llm.ImageReader) error {
	if err := CheckID(header.ID); err != nil {
		return err
	}
	writer, err := s.store.Acquire(header.ID)
	if errors.Is(err, Locked) {
		return AlreadyExists.Errorf("session %s already exists", header.ID)
	} else if err != nil {
		return err
	}
	defer writer.Close()
	if err := s.checkUnused(header.ID); err != nil {
		return err
	}
	if err := s.copyImages(header.ID, events, images); err != nil {
		return err
	}
	return writer.Append(header, events, true)
}

// Delete removes a stored session. It fails with [Locked] while that is open
// anywhere. Follow the last deletion with [Store.Scrub].
func (s *Service) Delete(id string) error {
	writer, err := s.store.Acquire(id)
	if err != nil {
		return err
	}
	defer writer.Close()
	if err := writer.Delete(); err != nil {
		return err
	}
	return Deleted.Emit(s.c, []string{id})
}
