package session

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/dsh-go/dsh/runtime/cordis"
)

// StoreKey is the service that keeps logs between runs.
const StoreKey cordis.Key[Store] = "sessionPersistence"

// Store keeps logs. Many processes may share one.
type Store interface {
	// Acquire takes the lease on a session, which need not exist yet. It fails
	// with [Locked] while anyone else holds it; a dead process holds none.
	Acquire(id string) (Writer, error)
	// Stat describes a stored session without reading its log.
	Stat(id string) (Summary, error)
	// Read returns a log as stored, less any torn tail, and never repairs it. If
	// it fails with [Corrupt], the events that can be read, from the first on, are
	// returned too.
	Read(id string) (Header, []Event, error)
	// List returns the matching sessions, the most recently active first.
	List(Query) ([]Summary, error)
	// Search is List for the sessions that hold all the words of text. Package
	// search says what that means.
	Search(text string, within Query) ([]Hit, error)
	// DeleteAll removes those of the sessions that are stored. It takes no lease: see [Removal].
	DeleteAll(ids []string) error
	// Scrub clears what deleted sessions have left in the store's files. It is slow.
	Scrub() error
	// Images returns where the images of the sessions are. Deleting a session lets go of its own.
	Images() ImageStore
	// WriteDelay is how long an event may stay in memory when nobody flushes.
	WriteDelay() time.Duration
}

// Writer is the one holder of a session's lease. Its calls never overlap.
type Writer interface {
	// Append adds events, all or none, to a log whose stored part they must
	// continue. The first call creates the session. On return they survive the
	// death of the process; with sync, they and all before survive a power cut.
	Append(header Header, events []Event, sync bool) error
	// Delete removes the stored session.
	Delete() error
	// Close gives up the lease.
	Close() error
}

// Batching is the config that every store's row has.
type Batching struct {
	WriteBatchMaxDelayMs int32 `json:"writeBatchMaxDelayMs,omitzero" min:"1" doc:"How long an event may wait to be stored when no checkpoint comes."`
}

// DefaultBatching waits a fifth of a second.
func DefaultBatching() Batching { return Batching{WriteBatchMaxDelayMs: 200} }

// WriteDelay implements that method of [Store].
func (b Batching) WriteDelay() time.Duration {
	return time.Duration(b.WriteBatchMaxDelayMs) * time.Millisecond
}

// Query narrows a listing. Zero fields match everything.
type Query struct {
	Cwd      string
	Parent   string // only sessions whose ParentSession is this
	TopLevel bool   // leave out the sessions that have an Origin
	Limit    int
}

// Apply filters, orders and cuts a listing, for a store that cannot do so itself.
func (q Query) Apply(list []Summary) []Summary {
	list = slices.DeleteFunc(list, func(s Summary) bool {
		h := s.Header
		elsewhere := q.Cwd != "" && h.Cwd != q.Cwd
		otherParent := q.Parent != "" && h.ParentSession != q.Parent
		nested := q.TopLevel && h.Origin != ""
		return elsewhere || otherParent || nested
	})
	SortByActivity(list)
	if q.Limit > 0 {
		return list[:min(len(list), q.Limit)]
	}
	return list
}

// SortByActivity puts the most recently active sessions first.
func SortByActivity(list []Summary) {
	slices.SortStableFunc(list, func(a, b Summary) int { return cmp.Compare(b.UpdatedAt, a.UpdatedAt) })
}

// Summary is what is known of a stored session without reading its log.
type Summary struct {
	Header    Header `json:"header"`
	UpdatedAt int64  `json:"updatedAt"` // the time of the last event
	Title     string `json:"title,omitzero"`
	Problem   string `json:"problem,omitzero"` // why it cannot be opened, if that is plain already
}

// Hit is a session that a search found, with the first event that holds the first term.
type Hit struct {
	Summary
	Seq     int    `json:"seq"`
	Snippet string `json:"snippet"`
}

// Missing is a store's error for an id that it does not hold.
func Missing(id string) error { return NotFound.Errorf("there is no session %.140q", id) }

// CheckBatch is a store's check that events are consecutive and belong to the
// session whose lease is held.
func CheckBatch(leased string, header Header, events []Event) error {
	if header.ID != leased {
		return fmt.Errorf("the lease is on session %s, not %s", leased, header.ID)
	}
	for i := range events {
		if events[i].Seq != events[0].Seq+i {
			return fmt.Errorf("event %d does not follow event %d of session %s", events[i].Seq, events[i-1].Seq, leased)
		}
	}
	return nil
}
