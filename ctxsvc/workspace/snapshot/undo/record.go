package undo

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/snapshot"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
	"github.com/dsh-go/dsh/runtime/cordis"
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

// mayWrite reports whether a call can change files.
func (s *service) mayWrite(call *tools.Call) bool {
	if call.Tool == nil || call.Tool.ReadOnly || call.Agent == nil || call.ByPerson {
		return false
	}
	switch call.Name {
	case "subagent", "subagent_fork", "run_code": // These act only through other calls.
		return false
	}
	switch call.Tool.Display.Kind {
	case wire.ReadTool, wire.SearchTool, wire.FetchTool:
		return false
	case wire.CommandTool:
		policies := world.Of(s.c, call.Agent).Policies
		escalates := bytes.Contains(call.Args, []byte(`"sandbox_permissions"`))
		return escalates || policies == nil || policies.Mode(call.Agent) != sandbox.ReadOnly
	}
	return true
}

func (s *service) beforeTool(
	ctx context.Context, call *tools.Call, next cordis.Next[tools.Output],
) (tools.Output, error) {
	if !s.mayWrite(call) {
		return next(ctx)
	}
	if announcesFile := slices.Contains([]string{"write", "edit", "str_replace_editor"}, call.Name); !announcesFile {
		s.record(ctx, call.Agent, func(r *recorder) error {
			defer r.beginCall(call.Agent, inputOf(call.Args))
			return r.prepareWorkspace(ctx)
		})
	}
	output, err := next(ctx)
	r, unlock := s.recorderOf(rootOf(call.Agent))
	defer unlock()
	r.endCall(call.Agent)
	r.crowded = r.crowded || hasBackgroundWork(r.root)
	return output, err
}

func (s *service) beforeWrite(ctx context.Context, access fs.Access, next cordis.Next[fs.Guard]) (fs.Guard, error) {
	s.record(ctx, access.Agent, func(r *recorder) error {
		defer r.beginCall(access.Agent, access.Key)
		store, policy := r.world.Snapshots, r.policy()
		return errors.Join(
			store.CoverFile(policy, r.open, access.Key),
			store.KeepOthers(ctx, policy, r.open, access.Key, r.activity(r.root.Session().Events())),
		)
	})
	return next(ctx)
}

// record calls cover with a recording open. A failure never holds up the work, but the person is told.
func (s *service) record(ctx context.Context, a *agent.Agent, cover func(*recorder) error) {
	if a == nil {
		return
	}
	root := rootOf(a)
	here, err := s.worldOf(root)
	if err != nil || a != root && world.Of(s.c, a).Snapshots != here.Snapshots {
		return
	}
	if _, inTurn := lastTurn(root); a == root && !inTurn { // The call is a person's own.
		return
	}
	r, unlock := s.recorderOf(root)
	defer unlock()
	r.writers[a] = true
	r.extend(ctx, here, cover)
}

// Record implements [snapshot.History].
func (s *service) Record(ctx context.Context, a *agent.Agent, change func()) {
	root := rootOf(a)
	here, err := s.worldOf(root)
	if err != nil || world.Of(s.c, a).Snapshots != here.Snapshots {
		change()
		return
	}
	r, unlock := s.recorderOf(root)
	defer unlock()
	r.extend(ctx, here, func(r *recorder) error { return r.prepareWorkspace(ctx) })
	r.during(change)
	// No turn's end will close the recording, and what a person does next must stay out of it.
	if _, inTurn := lastTurn(root); r.open != "" && !inTurn && len(r.writers) == 0 {
		r.report(ctx, r.cut(ctx))
	}
}

func (s *service) recorderOf(root *agent.Agent) (*recorder, func()) {
	r, unlock := s.recorders.Lock(root)
	if r.root == nil {
		*r = recorder{root: root, writers: map[*agent.Agent]bool{}}
	}
	return r, unlock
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

func (s *service) afterTurn(ctx context.Context, turn *agent.Turn) error {
	root := rootOf(turn.Agent)
	r, unlock := s.recorders.Lock(root)
	defer unlock()
	delete(r.writers, turn.Agent)
	if r.open == "" {
		return nil
	}
	if _, inTurn := lastTurn(root); turn.Agent == root || !inTurn && len(r.writers) == 0 {
		r.report(ctx, r.cut(ctx))
	}
	return nil
}

// catchUp brings the recordings of a session up to the present, for a person to look at or take back.
func (s *service) catchUp(ctx context.Context, a *agent.Agent, here world.World) error {
	r, unlock := s.recorders.Lock(a)
	defer unlock()
	if r.open != "" {
		r.report(ctx, r.cut(ctx))
	}
	log := a.Session().Events()
	for _, e := range log[a.Session().Header().SeedLength:] {
		if !began.Is(e) {
			continue
		}
		recording, err := began.Read(e)
		if err != nil || recording.ID == r.open {
			continue
		}
		// A recording is left open when dsh is killed.
		if _, err := here.Snapshots.Changes(recording.ID); errors.Is(err, snapshot.Unfinished) {
			err := here.Snapshots.End(ctx, here.Policies.Resolve(a), recording.ID, activityIn(log[e.Seq:]))
			if err != nil {
				return err
			}
		}
	}
	return nil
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
	return errors.Join(err, r.review(func() error {
		return r.world.Snapshots.KeepOthers(ctx, r.policy(), r.open, "", r.activity(r.root.Session().Events()))
	}))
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

func rootOf(a *agent.Agent) *agent.Agent {
	for a.Owner() != nil {
		a = a.Owner()
	}
	return a
}

func lastTurn(a *agent.Agent) (start int, open bool) {
	a.Session().View(func(tx *session.Tx) {
		start = tx.LastSeq(string(session.TurnStart))
		_, open = tx.OpenTurn()
	})
	return start, open
}
