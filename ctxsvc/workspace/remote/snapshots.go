package remote

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/snapshot"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
)

// The first four are posted, and so go out with the tool call that they precede.
const (
	beginRecording method[snapshot.ID, none]                    = "snapshot.begin"
	coverWorkspace method[under[recording], none]               = "snapshot.coverWorkspace"
	coverFile      method[under[recording], none]               = "snapshot.coverFile"
	keepOthers     method[under[recording], none]               = "snapshot.keepOthers"
	endRecording   method[under[recording], none]               = "snapshot.end"
	listChanges    method[snapshot.ID, []snapshot.Change]       = "snapshot.changes"
	keptContent    method[recording, []byte]                    = "snapshot.content"
	applyChanges   method[under[recording], []snapshot.Outcome] = "snapshot.apply"
)

// recording names one, with whichever other argument the method has.
type recording struct {
	ID       snapshot.ID
	Path     string
	Activity snapshot.Activity
	File     snapshot.State
	Changes  []snapshot.Change
}

type snapshots struct{ machine *machine }

func carrySnapshots() carried {
	return carried{
		name:  "snapshots",
		has:   func(w world.World) bool { return w.Snapshots != nil },
		proxy: func(m *machine, w *world.World) { w.Snapshots = snapshots{m} },
		serve: serveSnapshots,
	}
}

func (s snapshots) Begin(id snapshot.ID) error { return beginRecording.post(s.machine, nil, id) }

func (s snapshots) CoverWorkspace(_ context.Context, policy sandbox.Policy, id snapshot.ID) error {
	a, in := pack(policy, recording{ID: id})
	return coverWorkspace.post(s.machine, a, in)
}

func (s snapshots) CoverFile(policy sandbox.Policy, id snapshot.ID, path string) error {
	a, in := pack(policy, recording{ID: id, Path: path})
	return coverFile.post(s.machine, a, in)
}

func (s snapshots) KeepOthers(
	_ context.Context, policy sandbox.Policy, id snapshot.ID, path string, activity snapshot.Activity,
) error {
	a, in := pack(policy, recording{ID: id, Path: path, Activity: activity})
	return keepOthers.post(s.machine, a, in)
}

func (s snapshots) End(ctx context.Context, policy sandbox.Policy, id snapshot.ID, activity snapshot.Activity) error {
	_, err := callUnder(ctx, s.machine, endRecording, policy, recording{ID: id, Activity: activity})
	return err
}

func (s snapshots) Changes(id snapshot.ID) ([]snapshot.Change, error) {
	return listChanges.call(context.Background(), s.machine, nil, id)
}

func (s snapshots) Content(id snapshot.ID, file snapshot.State) ([]byte, error) {
	return keptContent.call(context.Background(), s.machine, nil, recording{ID: id, File: file})
}

func (s snapshots) Apply(policy sandbox.Policy, id snapshot.ID, changes []snapshot.Change) []snapshot.Outcome {
	outcomes, err := callUnder(context.Background(), s.machine, applyChanges, policy, recording{ID: id, Changes: changes})
	if err != nil || len(outcomes) != len(changes) {
		return slices.Repeat([]snapshot.Outcome{snapshot.Failed}, len(changes))
	}
	return outcomes
}

// clock is how far this machine's is ahead of the caller's, going by the message that came fastest.
type clock struct {
	mu    sync.Mutex
	known bool
	ahead int64
}

func (c *clock) adjust(activity snapshot.Activity) snapshot.Activity {
	c.mu.Lock()
	defer c.mu.Unlock()
	if ahead := time.Now().UnixMilli() - activity.To; !c.known || ahead < c.ahead {
		c.known, c.ahead = true, ahead
	}
	return activity.Shifted(c.ahead)
}

func serveSnapshots(s *server) {
	note := func(id snapshot.ID, err error) (none, error) {
		if err != nil {
			s.gaps.LoadOrStore(id, err)
		}
		return false, err
	}
	beginRecording.serve(s, func(r *request, id snapshot.ID) (none, error) { return note(id, r.Snapshots.Begin(id)) })
	serveUnder(s, coverWorkspace, func(r *request, policy sandbox.Policy, in recording) (none, error) {
		return note(in.ID, r.Snapshots.CoverWorkspace(r, policy, in.ID))
	})
	serveUnder(s, coverFile, func(r *request, policy sandbox.Policy, in recording) (none, error) {
		return note(in.ID, r.Snapshots.CoverFile(policy, in.ID, in.Path))
	})
	serveUnder(s, keepOthers, func(r *request, policy sandbox.Policy, in recording) (none, error) {
		return note(in.ID, r.Snapshots.KeepOthers(r, policy, in.ID, in.Path, s.clock.adjust(in.Activity)))
	})
	serveUnder(s, endRecording, func(r *request, policy sandbox.Policy, in recording) (none, error) {
		found, _ := s.gaps.LoadAndDelete(in.ID)
		gap, _ := found.(error)
		return false, errors.Join(gap, r.Snapshots.End(r, policy, in.ID, s.clock.adjust(in.Activity)))
	})
	listChanges.serve(s, func(r *request, id snapshot.ID) ([]snapshot.Change, error) { return r.Snapshots.Changes(id) })
	keptContent.serve(s, func(r *request, in recording) ([]byte, error) { return r.Snapshots.Content(in.ID, in.File) })
	serveUnder(s, applyChanges, func(r *request, policy sandbox.Policy, in recording) ([]snapshot.Outcome, error) {
		return r.Snapshots.Apply(policy, in.ID, in.Changes), nil
	})
}
