package undo

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/person/approval"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/snapshot"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
	"github.com/dsh-go/dsh/runtime/cordis"
)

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
		if call.Name == "bash" && onlyReads(argumentsOf(call.Args).Command) {
			return false
		}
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
			defer r.beginCall(call.Agent, snapshot.Call{Input: inputOf(call.Args)})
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
		defer r.beginCall(access.Agent, snapshot.Call{Input: access.Key, File: access.Key})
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

// Attribute implements [snapshot.History]. It begins no recording, so a turn that only reads has none.
func (s *service) Attribute(ctx context.Context, a *agent.Agent, input string, run func()) {
	s.ifRecording(a, func(r *recorder) {
		if !r.whole { // So far only file tools have written, and a formatter may change any file.
			r.report(ctx, r.coverWorkspace(ctx))
		}
		r.resume(ctx, a, snapshot.Call{Input: input})
	})
	run()
	s.ifRecording(a, func(r *recorder) { r.endCall(a) })
}

// aroundApproval leaves out of a call the time in which it waits for the person, who may save files then.
func (s *service) aroundApproval(
	ctx context.Context, request approval.Request, next cordis.Next[approval.Outcome],
) (approval.Outcome, error) {
	a := request.Agent
	var call snapshot.Call
	var interrupted bool
	s.ifRecording(a, func(r *recorder) {
		call, interrupted = r.running[a]
		r.endCall(a)
	})
	asked := time.Now().UnixMilli()
	outcome, err := next(ctx)
	s.ifRecording(a, func(r *recorder) {
		if r.waits.until(asked, time.Now().UnixMilli()); interrupted {
			r.resume(ctx, a, call)
		}
	})
	return outcome, err
}

func (s *service) ifRecording(a *agent.Agent, use func(*recorder)) {
	if a == nil {
		return
	}
	r, unlock := s.recorders.Lock(rootOf(a))
	defer unlock()
	if r.open != "" {
		use(r)
	}
}

func (s *service) recorderOf(root *agent.Agent) (*recorder, func()) {
	r, unlock := s.recorders.Lock(root)
	if r.root == nil {
		*r = recorder{root: root, writers: map[*agent.Agent]bool{}}
	}
	return r, unlock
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

func rootOf(a *agent.Agent) *agent.Agent {
	for a.Owner() != nil {
		a = a.Owner()
	}
	return a
}
