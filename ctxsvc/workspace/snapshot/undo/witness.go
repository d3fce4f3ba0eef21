package undo

import (
	"context"
	"sync/atomic"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/snapshot"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess/writelog"
)

// witness sees what the confined commands of a session write. It outlasts recordings, as jobs and terminals do.
type witness struct {
	log     *writelog.Log // It is nil before the first command, and where there can be none.
	session *starts
}

// starts says which kinds of program have been started.
type starts struct{ logged, unlogged atomic.Bool }

func (s *starts) add(logged bool) {
	if logged {
		s.logged.Store(true)
	} else {
		s.unlogged.Store(true)
	}
}

// programs are those that one call has started, and those of its whole session.
type programs struct {
	own     starts
	session *starts
}

// areSeen reports whether all that the call wrote is in the log. One that started nothing may have
// typed into any of the session's terminals.
func (p *programs) areSeen() bool {
	if p == nil || p.own.unlogged.Load() {
		return false
	}
	return p.own.logged.Load() || p.session.logged.Load() && !p.session.unlogged.Load()
}

// watch returns the context in which a call is to start its programs.
func (w *witness) watch(ctx context.Context) (context.Context, *programs) {
	if w.log == nil {
		log, err := writelog.New()
		if err != nil {
			return ctx, nil
		}
		w.log, w.session = log, new(starts)
	}
	p := &programs{session: w.session}
	started := func(logged bool) {
		p.own.add(logged)
		p.session.add(logged)
	}
	return subprocess.WithWitness(ctx, subprocess.Witness{Log: w.log, Started: started}), p
}

// addWrites adds to an activity what has been logged since the last time.
func (w *witness) addWrites(a snapshot.Activity, workspace string) {
	if w.log == nil {
		return
	}
	var carriesOthers bool // The file that has just left holds what somebody else may have written.
	for _, entry := range w.log.Take() {
		arrivesCrossed := carriesOthers && entry.Kind == writelog.Arrives
		carriesOthers = false
		if entry.Time < a.From || !sandbox.Within(entry.Path, workspace) {
			continue
		}
		write := a.Writes[entry.Path]
		write.Crossed = arrivesCrossed || a.AuthorOf(entry.Path, entry.Prior) == snapshot.Either
		if write.Last = max(write.Last, entry.Time); entry.Kind != writelog.Changes {
			write.Moved = entry.Time
		}
		a.Writes[entry.Path], carriesOthers = write, write.Crossed && entry.Kind == writelog.Leaves
	}
}

func (s *service) closeLog(a *agent.Agent) error {
	r, unlock := s.recorders.Lock(a)
	defer unlock()
	if r.log == nil {
		return nil
	}
	return r.log.Close()
}
