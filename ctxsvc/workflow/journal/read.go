package journal

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/session"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workflow"
)

// History is all that a journal holds.
type History struct {
	workflow.Run
	Results map[string]Result // the latest for each key
	Clock   []json.RawMessage

	header session.Header
	length int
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
			_ = writer.Close() // nothing was written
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
			run = workflow.Run{ID: summary.Header.ID, Cwd: summary.Header.Cwd, UpdatedAt: summary.UpdatedAt, State: workflow.Damaged, Error: err.Error()}
		}
		run.Request.Script, run.Request.Args, run.Value, run.Children = "", nil, nil, nil
		runs[i] = run
	}
	return runs, err
}

func resolve(store session.Store, id string) (string, error) {
	if summary, err := store.Stat(id); err == nil && summary.Header.ParentSession == folder {
		return id, nil
	}
	stored, err := store.List(session.Query{Parent: folder})
	stored = slices.DeleteFunc(stored, func(s session.Summary) bool { return id == "" || !strings.HasPrefix(s.Header.ID, id) })
	switch {
	case err != nil:
		return "", err
	case len(stored) == 0:
		return "", workflow.RunNotFound.Errorf("there is no stored run %.140q", id)
	case len(stored) > 1:
		return "", workflow.RunNotFound.Errorf("the ids of %d runs start with %q: give more of it", len(stored), id)
	}
	return stored[0].Header.ID, nil
}

func read(store session.Store, id string) (*History, error) {
	header, events, err := store.Read(id)
	h := &History{Run: workflow.Run{ID: id, Cwd: header.Cwd, CreatedAt: header.CreatedAt}, Results: map[string]Result{}, header: header, length: len(events)}
	for i := 0; i < len(events) && err == nil; i++ {
		err = h.fold(events[i])
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the journal of run %s: %w", id, err)
	}
	return h, nil
}

func (h *History) fold(e session.Event) (err error) {
	switch h.UpdatedAt = e.Time; {
	case Began.Is(e):
		began, err := Began.Read(e)
		h.Name, h.Origin, h.State, h.Halt, h.Error, h.Value = began.Name, began.Origin, workflow.Interrupted, "", "", nil
		return cmp.Or(session.CheckVersion("it", began.Version, Version), err)
	case Agreed.Is(e):
		var terms workflow.Terms
		terms, err = Agreed.Read(e)
		h.TokenBudget, h.Verify = cmp.Or(terms.TokenBudget, h.TokenBudget), cmp.Or(terms.Verify, h.Verify)
	case Finished.Is(e):
		var result Result
		result, err = Finished.Read(e)
		result.Place = cmp.Or(h.Results[result.Key].Place, e.Seq)
		if h.Results[result.Key] = result; result.ID != "" {
			if h.Children = append(h.Children, result.Child); result.Cause == nil {
				h.Stored++
			}
		}
	case Clocked.Is(e):
		var readings []json.RawMessage
		readings, err = Clocked.Read(e)
		h.Clock = append(h.Clock, readings...)
	case Spent.Is(e):
		var tokens int
		tokens, err = Spent.Read(e)
		h.Tokens += tokens
	case Rounded.Is(e):
		var round wire.Round
		round, err = Rounded.Read(e)
		h.LastRound = &round
	case Ended.Is(e):
		var end wire.WorkflowResult
		end, err = Ended.Read(e)
		h.Failed = len(end.Failures) > 0
		if h.State, h.Halt, h.Error = end.StopReason, end.Halt, end.Error; end.StopReason == wire.Completed {
			h.Value = end.Value
		}
	}
	return err
}
