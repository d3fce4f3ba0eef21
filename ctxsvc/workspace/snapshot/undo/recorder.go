package undo

import (
	"context"
	"errors"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/snapshot"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
)

// recorder follows the work of a top-level agent and all its descendants.
type recorder struct {
	root    *agent.Agent
	world   world.World
	writers map[*agent.Agent]bool // These may have changed something in the turn that they are in.

	open      snapshot.ID // It is empty between recordings.
	turnStart int         // This is the seq of the latest turn when the recording began.
	whole     bool        // The recording has tried to cover the workspace.
	diary
}

// resume begins a call in a recording that covers all that it is going to.
func (r *recorder) resume(ctx context.Context, a *agent.Agent, call snapshot.Call) {
	r.noteGap()
	r.report(ctx, r.keepOthers(ctx))
	r.beginCall(a, call)
}

// extend calls cover with a recording of the latest turn open.
func (r *recorder) extend(ctx context.Context, here world.World, cover func(*recorder) error) {
	if turnStart, _ := lastTurn(r.root); r.open != "" && r.turnStart != turnStart {
		r.report(ctx, r.cut(ctx))
	}
	var err error
	if r.open == "" {
		r.world = here
		err = r.begin()
	}
	r.crowded = r.crowded || hasBackgroundWork(r.root)
	r.noteGap()
	if err == nil {
		err = cover(r)
	}
	r.report(ctx, err)
}

func (r *recorder) policy() sandbox.Policy { return sandbox.Deferred(r.world.Policies).Resolve(r.root) }

func (r *recorder) begin() error {
	id := snapshot.NewID(r.root.ID())
	if err := r.world.Snapshots.Begin(id); err != nil {
		return err
	}
	r.turnStart, _ = lastTurn(r.root)
	r.restart(r.turnStart)
	r.open, r.whole, r.crowded = id, false, hasBackgroundWork(r.root)
	return began.Append(r.root.Session(), recording{id})
}

// prepareWorkspace comes before something that may write anywhere in it.
func (r *recorder) prepareWorkspace(ctx context.Context) error {
	var err error
	if !r.whole {
		err = r.coverWorkspace(ctx)
	}
	return errors.Join(err, r.keepOthers(ctx))
}

func (r *recorder) keepOthers(ctx context.Context) error {
	return r.review(func() error {
		return r.world.Snapshots.KeepOthers(ctx, r.policy(), r.open, "", r.activity(r.root.Session().Events()))
	})
}

func (r *recorder) coverWorkspace(ctx context.Context) error {
	err := r.world.Snapshots.CoverWorkspace(ctx, r.policy(), r.open)
	r.whole = ctx.Err() == nil
	return err
}

// cut ends the recording. If somebody may be in the middle of a command, the next begins at once.
func (r *recorder) cut(ctx context.Context) error {
	ctx = context.WithoutCancel(ctx)
	ended := r.world.Snapshots.End(ctx, r.policy(), r.open, r.activity(r.root.Session().Events()))
	r.open = ""
	if len(r.writers) == 0 || !r.whole {
		return ended
	}
	if err := r.begin(); err != nil {
		return errors.Join(ended, err)
	}
	return errors.Join(ended, r.coverWorkspace(ctx))
}

// report logs a gap in the record. It shows unless the last gap had the same reason.
func (r *recorder) report(ctx context.Context, err error) {
	if err == nil || ctx.Err() != nil {
		return
	}
	missed := gap{Reason: err.Error()}
	if last, _ := gapped.Last(r.root.Session()); last.Reason != missed.Reason {
		lead := "/undo will miss some changes: "
		if errors.Is(err, snapshot.TooLarge) {
			lead = "/undo will miss what commands change: "
		}
		missed.Display = wire.Display{Kind: wire.ShowNote, Subject: lead + missed.Reason}
	}
	_ = gapped.Append(r.root.Session(), missed) // It fails only once the session is closed.
}

func lastTurn(a *agent.Agent) (start int, open bool) {
	a.Session().View(func(tx *session.Tx) {
		start = tx.LastSeq(string(session.TurnStart))
		_, open = tx.OpenTurn()
	})
	return start, open
}
