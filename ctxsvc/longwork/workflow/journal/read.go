package journal

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow"
	"github.com/dsh-go/dsh/ctxsvc/wire"
)

// History is all that a journal holds.
type History struct {
	workflow.Run
	Results map[string]Result // the latest for each key
	// Merging has, by the id of their work, the results that were stored before a merge.
	Merging   map[string]Result
	Discarded map[string]bool // by the id of the work
	Metered   map[string]int  // the tokens already counted, by the id of a child on another machine
	Clock     []json.RawMessage

	header  session.Header
	length  int
	version int
}

// Get describes the run with this id, or the only one whose id starts so.
func Get(store session.Store, id string) (workflow.Run, error) {
	id, err := resolve(store, id)
	if err != nil {
		return workflow.Run{}, err
	}
	history, err := read(store, id)
	if err != nil {
		return workflow.Run{}, err
	}
	if history.State == workflow.Interrupted {
		if writer, err := store.Acquire(id); err == nil {
			_ = writer.Close() // Nothing was written.
		} else if errors.Is(err, session.Locked) {
			history.State = workflow.Running
		}
	}
	return history.Run, nil
}

// List implements [workflow.Runs.List]. A damaged journal spoils only its own entry.
func List(store session.Store, cwd string, limit int) ([]workflow.Run, error) {
	stored, err := store.List(session.Query{Parent: folder, Cwd: cwd, Limit: limit})
	runs := make([]workflow.Run, len(stored))
	for i, summary := range stored {
		run, err := Get(store, summary.Header.ID)
		if err != nil {
			run = workflow.Run{
				ID:        summary.Header.ID,
				Cwd:       summary.Header.Cwd,
				UpdatedAt: summary.UpdatedAt,
				State:     workflow.Damaged,
				Error:     err.Error(),
			}
		}
		run.Request.Script, run.Request.Args = "", nil
		run.Value, run.Children = nil, nil
		runs[i] = run
	}
	return runs, err
}

func resolve(store session.Store, id string) (string, error) {
	if summary, err := store.Stat(id); err == nil && summary.Header.ParentSession == folder {
		return id, nil
	}
	stored, err := store.List(session.Query{Parent: folder})
	if err != nil {
		return "", err
	}
	stored = slices.DeleteFunc(stored, func(s session.Summary) bool {
		return id == "" || !strings.HasPrefix(s.Header.ID, id)
	})
	switch {
	case len(stored) == 0:
		return "", workflow.RunNotFound.Errorf("there is no stored run %.140q", id)
	case len(stored) > 1:
		return "", workflow.RunNotFound.Errorf("the ids of %d runs start with %q: give more of it", len(stored), id)
	}
	return stored[0].Header.ID, nil
}

func read(store session.Store, id string) (history *History, _ error) {
	header, events, err := store.Read(id)
	if err == nil {
		history, err = replay(header, events)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the journal of run %s: %w", id, err)
	}
	return history, nil
}

func replay(header session.Header, events []session.Event) (*History, error) {
	if len(events) == 0 || !Began.Is(events[0]) {
		return nil, session.Corrupt.Errorf("it does not start with %s", Began)
	}
	h := &History{
		Run:       workflow.Run{ID: header.ID, Cwd: header.Cwd, CreatedAt: header.CreatedAt},
		Results:   map[string]Result{},
		Discarded: map[string]bool{},
		Metered:   map[string]int{},
		Merging:   map[string]Result{},
		header:    header,
		length:    len(events),
	}
	for _, e := range events {
		foldErr := h.fold(e)
		// The version is reported first, since a newer one explains a record that cannot be read.
		if err := session.CheckVersion("it", h.version, Version); err != nil {
			return nil, err
		}
		if foldErr != nil {
			return nil, foldErr
		}
	}
	return h, nil
}

func (h *History) fold(e session.Event) error {
	h.UpdatedAt = e.Time
	return errors.Join(
		when(e, Began, h.began),
		when(e, Overridden, func(overrides workflow.Overrides) {
			h.TokenBudget = cmp.Or(overrides.TokenBudget, h.TokenBudget)
			h.Verify = cmp.Or(overrides.Verify, h.Verify)
		}),
		when(e, Finished, func(result Result) { h.finished(result, e.Seq) }),
		when(e, Worked, func(result Result) { h.Merging[result.Work.ID] = result }),
		when(e, Clocked, func(readings []json.RawMessage) { h.Clock = append(h.Clock, readings...) }),
		when(e, Spent, func(tokens int) { h.Tokens += tokens }),
		when(e, Metered, func(reading Reading) { h.Metered[reading.Child] = reading.Tokens }),
		when(e, Rounded, func(round wire.Round) { h.LastRound = &round }),
		when(e, Ended, h.ended),
	)
}

// when applies a record if it is of this kind.
func when[T any](e session.Event, kind session.Type[T], apply func(T)) error {
	if !kind.Is(e) {
		return nil
	}
	record, err := kind.Read(e)
	apply(record)
	return err
}

func (h *History) began(b Beginning) {
	h.Callers = append(h.Callers, cmp.Or(b.Caller, b.Session))
	h.version, h.Name, h.Origin = b.Version, b.Name, b.Origin
	h.State = workflow.Interrupted // The run counts as interrupted until its end is read.
	h.Halt, h.Error, h.Value = "", "", nil
	if loop := b.Request.Loop; loop != nil {
		h.Verify = cmp.Or(h.Verify, loop.Verify) // Only a person replaces the check that a loop began with.
	}
}

func (h *History) finished(result Result, seq int) {
	earlier := h.Results[result.Key]
	result.Place, result.Position = cmp.Or(earlier.Place, seq), seq
	h.Results[result.Key] = result
	if result.Changes != nil && result.Changes.Status == wire.ChangesDiscarded {
		h.Discarded[result.Work.ID] = true
	}
	if earlier.ID != "" && earlier.Cause == nil {
		h.Stored--
	}
	if result.ID == "" { // A check, or a start that failed, has no child.
		return
	}
	h.Children = append(h.Children, result.Child)
	if result.Cause == nil {
		h.Stored++
	}
}

func (h *History) ended(end wire.WorkflowResult) {
	h.State, h.Halt, h.Error = end.StopReason, end.Halt, end.Error
	h.Failed = len(end.Failures) > 0
	if end.StopReason == wire.Completed || end.Returned {
		h.Value = end.Value
	}
}
