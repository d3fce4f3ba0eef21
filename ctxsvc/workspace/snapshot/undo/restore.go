package undo

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/snapshot"
)

// part is some of the changes of one recording.
type part struct {
	id        snapshot.ID
	changes   []snapshot.Change
	positions []int // of each change in the recording
}

// only returns the changes that keep accepts, which gets each with its position.
func (p part) only(keep func(snapshot.Change, int) bool) part {
	kept := part{id: p.id}
	for i, change := range p.changes {
		if keep(change, p.positions[i]) {
			kept.changes, kept.positions = append(kept.changes, change), append(kept.positions, p.positions[i])
		}
	}
	return kept
}

// partsOf returns the changes of some turns, oldest first, less those that except has. It reports
// whether any are no longer kept.
func partsOf(store snapshot.Store, turns []turn, except selection) (parts []part, gone bool) {
	for _, t := range turns {
		for _, id := range t.recordings {
			changes, err := store.Changes(id)
			gone = gone || errors.Is(err, snapshot.Gone)
			p, isExcepted := part{id: id}, except.has(id)
			for i, change := range changes {
				if !isExcepted(i) {
					p.changes, p.positions = append(p.changes, change), append(p.positions, i)
				}
			}
			if len(p.changes) > 0 {
				parts = append(parts, p)
			}
		}
	}
	return parts, gone
}

// reverse returns the parts that take others back.
func reverse(parts []part) []part {
	slices.Reverse(parts)
	for _, p := range parts {
		for i, change := range p.changes {
			p.changes[i] = change.Reverse()
		}
	}
	return parts
}

// restoration is a change to the files of an idle agent, and how it went.
type restoration struct {
	*timeline
	agent  *agent.Agent
	store  snapshot.Store
	policy sandbox.Policy
	// isRepeated says that a file which needs no change was restored by an undo that was cut short.
	isRepeated bool
	// sparesUnsure says to leave the changes that may be the person's own.
	sparesUnsure bool

	restored  map[string]bool
	left      map[string]snapshot.Outcome
	untouched selection
}

// whileIdle runs work unless something may be changing files, and holds back new turns meanwhile.
func (s *service) whileIdle(ctx context.Context, a *agent.Agent, work func(*restoration) error) error {
	here, err := s.worldOf(a)
	if err != nil {
		return err
	}
	errBusy := busy.Errorf("work is still running: wait for it or stop it, then try again")
	err = a.Maintain(ctx, func(ctx context.Context) error {
		var outstanding map[agent.WorkKind]int
		a.Session().View(func(tx *session.Tx) { outstanding = a.Outstanding(tx) })
		for _, count := range outstanding {
			if count > 0 {
				return errBusy
			}
		}
		if err := s.catchUp(ctx, a, here); err != nil {
			return err
		}
		err := work(&restoration{
			timeline: timelineOf(a.Session().Events()), agent: a,
			store: here.Snapshots, policy: here.Policies.Resolve(a),
			restored: map[string]bool{}, left: map[string]snapshot.Outcome{},
		})
		return errors.Join(err, a.Session().Sync())
	})
	if errors.Is(err, agent.Busy) {
		return errBusy
	}
	return err
}

func (r *restoration) apply(parts []part) error {
	if len(parts) > 0 && r.policy.Mode == sandbox.ReadOnly {
		return readOnly.Errorf("this session is read-only, so no file can be restored: change that with /permission")
	}
	for _, p := range parts {
		if r.sparesUnsure {
			p = r.withoutUnsure(p)
		}
		for i, outcome := range r.store.Apply(r.policy, p.id, p.changes) {
			if outcome == snapshot.Needless && r.isRepeated {
				outcome = snapshot.Applied
			}
			if outcome != snapshot.Applied {
				r.untouched.add(p.id, p.positions[i])
			}
			switch change := p.changes[i]; {
			case isDirectory(change), outcome == snapshot.Needless: // A directory stays for the sake of what is in it.
			case outcome == snapshot.Applied:
				r.restored[change.Path] = true
				if change.Partial && r.sparesUnsure {
					r.left[change.Path] = snapshot.Partial
				}
			case r.left[change.Path] != snapshot.Unsure: // Otherwise that is why this one failed.
				r.left[change.Path] = outcome
			}
		}
	}
	return nil
}

func (r *restoration) withoutUnsure(p part) part {
	for i, change := range p.changes {
		if isUnsure(change) {
			r.untouched.add(p.id, p.positions[i])
			r.left[change.Path] = snapshot.Unsure
		}
	}
	return p.only(func(change snapshot.Change, _ int) bool { return !isUnsure(change) })
}

func isUnsure(change snapshot.Change) bool { return change.Unsure && !change.Doubtful }

// isDirectory reports whether a change is of no file or link.
func isDirectory(change snapshot.Change) bool {
	isOther := func(state snapshot.State) bool { return state.Kind != fs.Absent && state.Kind != fs.Directory }
	return !isOther(change.Before) && !isOther(change.After)
}

// Revert implements [snapshot.History].
func (s *service) Revert(ctx context.Context, a *agent.Agent, number int, name string) error {
	return s.whileIdle(ctx, a, func(r *restoration) error {
		turns, err := r.pick(number)
		if err != nil {
			return err
		}
		all, _ := partsOf(r.store, turns, r.reverted) // What is gone was not offered.
		var parts []part
		for _, p := range reverse(all) {
			isNamed := func(change snapshot.Change) bool { return nameOf(r.policy.Workspace, change.Path) == name }
			if i := slices.IndexFunc(p.changes, isNamed); i >= 0 {
				parts = append(parts, part{p.id, p.changes[i : i+1], p.positions[i : i+1]})
			}
		}
		if len(parts) == 0 {
			return notChanged.Errorf("there is no change to %s to revert", name)
		}
		return r.revert(parts, name)
	})
}

// revert takes back the changes to one file, newest first, as far as the first that cannot be.
func (r *restoration) revert(parts []part, name string) (refusal error) {
	var done selection
	for _, p := range parts {
		if err := r.apply([]part{p}); err != nil {
			return err
		}
		if outcome, left := r.left[p.changes[0].Path]; left {
			refusal = notReverted.Errorf("%s was left (%s)", name, outcome)
			if outcome == snapshot.Edited {
				refusal = editedSince.Errorf("%s has other changes since, which were left", name)
			}
			break
		}
		done.add(p.id, p.positions...)
	}
	if done.Changes == nil {
		return refusal
	}
	source := llm.Source{Kind: llm.FromPlugin, Plugin: "undo", Form: "notice"}
	notice := llm.NewText(source, fmt.Sprintf("The user reverted changes that you made to %s.", name))
	return errors.Join(refusal, r.agent.Session().Update(func(tx *session.Tx) error {
		if _, err := reverted.Add(tx, done); err != nil {
			return err
		}
		return r.agent.Send(tx, agent.NextStep, notice, false)
	}))
}
