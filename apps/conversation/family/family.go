// Package family finds what goes with a stored session when that is deleted.
package family

import (
	"errors"
	"slices"

	"github.com/google/uuid"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow/journal"
)

// Index says what belongs to what in a store: the subagents and workflow runs of a
// session, and the children of a run. They repeat its text, and no listing shows them
// unless asked.
//
// A run from the command line has a caller, a session that takes no turn and may never
// have been stored, and gets another each time it is resumed.
type Index struct {
	list    []session.Summary
	stored  map[string]session.Summary
	parts   map[string][]string
	runs    map[string]bool
	beganBy map[string]string // the session that began each run
	unsure  bool              // a journal cannot be read, so what look like orphans may be its children
}

// Read lists a store and reads the journals of its runs.
func Read(store session.Store) (*Index, error) {
	list, err := store.List(session.Query{})
	if err != nil {
		return nil, err
	}
	f := &Index{
		list: list, stored: map[string]session.Summary{}, parts: map[string][]string{},
		runs: map[string]bool{}, beganBy: map[string]string{},
	}
	for _, s := range list {
		f.stored[s.Header.ID] = s
	}
	runsOf := map[string][]string{}
	for _, s := range list {
		switch h := s.Header; {
		case journal.Is(h):
			callers, err := f.addRun(store, h.ID)
			if err != nil {
				return nil, err
			}
			for _, caller := range callers {
				runsOf[caller] = append(runsOf[caller], h.ID)
			}
		case f.isChild(h):
			f.parts[h.ParentSession] = append(f.parts[h.ParentSession], h.ID)
		}
	}
	for caller, runs := range runsOf {
		if len(runs) == 1 && !f.isConversation(caller) { // The caller existed only for this run.
			f.parts[runs[0]] = append(f.parts[runs[0]], caller)
		}
	}
	return f, nil
}

// addRun returns the sessions that began and resumed a run.
func (f *Index) addRun(store session.Store, id string) (callers []string, _ error) {
	f.runs[id] = true
	run, err := journal.Get(store, id)
	if errors.Is(err, session.Corrupt) || errors.Is(err, session.Unsupported) || errors.Is(err, workflow.RunNotFound) {
		f.unsure = true
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	f.parts[run.Session] = append(f.parts[run.Session], id)
	f.beganBy[id] = run.Session
	callers = run.Callers
	for _, child := range run.Children {
		if h := f.stored[child.ID].Header; f.isChild(h) {
			f.parts[id] = append(f.parts[id], child.ID)
			callers = append(callers, h.ParentSession) // Older journals name only the first.
		}
	}
	slices.Sort(callers)
	return slices.Compact(callers), nil
}

// isChild tells a subagent from a person's fork of one, which is as deep as its source.
// If the source is gone, only the id does: that of a subagent is a bare UUID.
func (f *Index) isChild(h session.Header) bool {
	if h.Origin != session.OriginSubagent {
		return false
	}
	if parent, ok := f.stored[h.ParentSession]; ok {
		return h.DelegationDepth > parent.Header.DelegationDepth
	}
	return h.DelegationDepth > 0 && uuid.Validate(h.ID) == nil
}

// isConversation reports whether a session takes turns of its own, as a caller does not.
func (f *Index) isConversation(id string) bool {
	s, ok := f.stored[id]
	return ok && (s.Header.Origin != session.OriginToolCall || s.Title != "") // A person may have carried it on.
}

// of returns id and all that belongs to it, in that order. Some may not be stored.
func (f *Index) of(id string) []string {
	members, seen := []string{id}, map[string]bool{id: true}
	for i := 0; i < len(members); i++ {
		for _, part := range f.parts[members[i]] {
			if !seen[part] {
				seen[part] = true
				members = append(members, part)
			}
		}
	}
	return members
}

// Claim adds a family to a removal, unless any of it is in use or has been since it was
// listed. Only its parent opens a subagent, so those below the first member need no lease.
func (f *Index) Claim(removal *session.Removal, members []string) error {
	var heads []session.Summary
	var subagents []string
	for i, id := range members {
		if i > 0 && f.isChild(f.stored[id].Header) {
			subagents = append(subagents, id)
		} else {
			heads = append(heads, session.Summary{Header: session.Header{ID: id}, UpdatedAt: f.stored[id].UpdatedAt})
		}
	}
	return removal.Add(heads, subagents)
}

// Delete removes a session or a run with all that belongs to it. Forks stay. Follow the
// last deletion with [session.Store.Scrub].
func (f *Index) Delete(sessions *session.Service, id string) error {
	if _, ok := f.stored[id]; !ok {
		return session.Missing(id)
	}
	removal := sessions.NewRemoval()
	defer removal.Close()
	if err := f.Claim(removal, f.of(id)); err != nil {
		return err
	}
	return removal.Commit()
}
