// Package journal stores what a workflow run has finished, so that it can be
// resumed. A journal is a log in the session store, which gives it a lease,
// checksums and shared commits; it is no conversation.
package journal

import (
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workspace/worktree"
	"github.com/dsh-go/dsh/internal/jsonx"
)

// Version is the format of journals.
const Version = 1

// folder stands as the parent of every journal. That lists them together, and
// keeps them out of the lists of conversations and of any agent's children.
const folder = "workflow-runs"

// Is reports whether a stored log is a journal.
func Is(header session.Header) bool { return header.ParentSession == folder }

const syncEvery = time.Second

// The records of a journal.
const (
	Began      session.Type[Beginning]           = "run/began" // the first record, and again at each resume
	Overridden session.Type[workflow.Overrides]  = "run/terms"
	Finished   session.Type[Result]              = "run/result"
	Worked     session.Type[Result]              = "run/work"  // a result whose work is about to be merged
	Clocked    session.Type[[]json.RawMessage]   = "run/clock" // what the script has read from the clock
	Spent      session.Type[int]                 = "run/tokens"
	Metered    session.Type[Reading]             = "run/metered" // a part of run/tokens that a resume will hear of again
	Rounded    session.Type[wire.Round]          = "run/round"
	Ended      session.Type[wire.WorkflowResult] = "run/ended"
)

// Beginning is a run starting or resuming.
type Beginning struct {
	Version int    `json:"version"`
	Name    string `json:"name"`
	Caller  string `json:"caller,omitzero"` // the session that is the parent of the children from here on
	workflow.Origin
}

// Reading is all that a child on another machine has cost so far.
type Reading struct {
	Child  string `json:"childId"`
	Tokens int    `json:"tokens"`
}

// Result is what one call of a script gave.
type Result struct {
	Key string `json:"key"`
	workflow.Child
	Value json.RawMessage `json:"value,omitzero"`
	// Work and Changes are those of an isolated child, or of a decision on its branch.
	Work    worktree.Work `json:"work,omitzero"`
	Changes *wire.Changes `json:"changes,omitzero"`
	// Place is where the first result for this key is in the journal.
	Place int `json:"-"`
	// Position is where this result is.
	Position int `json:"-"`
}

// Journal is a run's log, open for writing. A new one touches the store only when
// it is first flushed.
type Journal struct {
	store  session.Store
	header session.Header

	mu      sync.Mutex
	length  int
	pending []session.Event

	writing sync.Mutex
	writer  session.Writer
	synced  time.Time
	closed  bool
}

// New returns the journal of a run that begins.
func New(store session.Store, id, cwd string) *Journal {
	now := time.Now()
	header := session.Header{
		Version:       session.FormatVersion,
		ID:            id,
		CreatedAt:     now.UnixMilli(),
		Cwd:           cwd,
		ParentSession: folder,
		Origin:        session.OriginSubagent,
	}
	return &Journal{store: store, header: header, synced: now}
}

// Open takes the lease on a stored run, and reads it.
func Open(store session.Store, id string) (*Journal, *History, error) {
	id, err := resolve(store, id)
	if err != nil {
		return nil, nil, err
	}
	writer, err := store.Acquire(id)
	for try := 0; errors.Is(err, session.Locked) && try < 3; try++ {
		time.Sleep(20 * time.Millisecond) // A listing holds the lease for a moment.
		writer, err = store.Acquire(id)
	}
	if errors.Is(err, session.Locked) {
		return nil, nil, workflow.RunLocked.Errorf("run %s is already running", id)
	} else if err != nil {
		return nil, nil, err
	}
	history, err := read(store, id)
	if err != nil {
		return nil, nil, errors.Join(err, writer.Close())
	}
	j := &Journal{store: store, header: history.header, length: history.length, writer: writer, synced: time.Now()}
	return j, history, nil
}

// ID returns the id of the run.
func (j *Journal) ID() string { return j.header.ID }

// Add queues a record for the next flush, and returns its place.
func Add[T any](j *Journal, kind session.Type[T], record T) (place int) {
	data := jsonx.Must(record)
	j.mu.Lock()
	defer j.mu.Unlock()
	e := session.Event{Type: string(kind), Seq: j.length, Time: time.Now().UnixMilli(), Data: data, Ignorable: true}
	j.pending = append(j.pending, e)
	j.length++
	return j.length - 1
}

// Flush returns once all that was added would survive the death of the process.
// Callers that wait together share one commit.
func (j *Journal) Flush() error {
	j.writing.Lock()
	defer j.writing.Unlock()
	return j.write(time.Since(j.synced) > syncEvery)
}

func (j *Journal) write(sync bool) (err error) {
	j.mu.Lock()
	batch := j.pending
	j.mu.Unlock()
	if j.closed || len(batch) == 0 {
		return nil
	}
	if j.writer == nil {
		j.writer, err = j.store.Acquire(j.ID())
	}
	if err == nil {
		err = j.writer.Append(j.header, batch, sync)
	}
	if err != nil {
		return fmt.Errorf("cannot store the journal of run %s: %w", j.ID(), err)
	}
	if sync {
		j.synced = time.Now()
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.pending = append([]session.Event(nil), j.pending[len(batch):]...)
	return nil
}

// Stored reports whether the journal is in the store.
func (j *Journal) Stored() bool {
	j.writing.Lock()
	defer j.writing.Unlock()
	return j.writer != nil
}

// Close syncs a journal that is in the store and gives up its lease. Later
// flushes do nothing.
func (j *Journal) Close() (err error) {
	j.writing.Lock()
	defer j.writing.Unlock()
	if j.writer != nil && !j.closed {
		err = errors.Join(j.write(true), j.writer.Close())
	}
	j.closed = true
	return err
}
