package conversation

import (
	"cmp"
	"errors"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/apps/conversation/transcript"
	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow"
)

// View follows a session wherever its log is: in memory, in the store, or in another
// process. It never opens the session, so looking starts nothing. It is for one goroutine.
type View struct {
	ctl *Controller
	id  string

	source
	state
}

// source is the log as it was last read.
type source struct {
	started   bool // It has been read at least once.
	header    session.Header
	log       []session.Event
	live      *session.Session // It is nil if the log came from the store.
	updatedAt int64            // of the stored log
	problem   error
	elsewhere bool // Another process is in a turn of it.
}

// View returns a view of a session, which is empty until it is refreshed.
func (ctl *Controller) View(id string) *View { return &View{ctl: ctl, id: id} }

// ID returns the id of the session.
func (v *View) ID() string { return v.id }

// Revision returns the length of the log, which the transcript marks its changes with.
func (v *View) Revision() int { return len(v.log) }

// Transcript returns the history as of the last refresh. The caller must not change it.
func (v *View) Transcript() *transcript.Activity { return &v.activity }

// Refresh takes in what has happened since the last call. It reports whether the
// transcript was built anew, in which case what was drawn from it is out of date.
func (v *View) Refresh() (reset bool) {
	reset = !v.read()
	if reset {
		v.state = state{}
	}
	for _, e := range v.log[v.activity.Folded:] {
		v.add(e, v.header)
	}
	v.activity.CatchUp(v.log)
	if runs, ok := workflow.RunsKey.Get(v.ctl.c()); ok {
		v.activity.AddLive(runs, v.Revision())
	}
	if reset && v.header.Origin == session.OriginSubagent {
		v.activity.Title = cmp.Or(v.labelInRun(), v.activity.Title)
	}
	if reset && v.live == nil {
		v.choice.setModel(agent.LoggedModel(v.log))
		if !v.elsewhere {
			v.activity.Interrupt(0)
		}
	}
	return reset
}

// labelInRun names a workflow's child, whose label is only in its parent's log.
func (v *View) labelInRun() string {
	sessions, ok := session.Key.Get(v.ctl.c())
	if !ok {
		return ""
	}
	_, log, _ := sessions.Inspect(v.header.ParentSession) // Without it, the child has no name.
	return transcript.ChildLabel(log, v.id)
}

// read takes the log from memory if it is live, and otherwise from the store if that
// has changed. It reports whether the log carries on the one that was read before.
func (v *View) read() (continues bool) {
	started := v.started
	v.started = true
	sessions, err := apps.Need(v.ctl.c(), session.Key)
	if err != nil {
		v.problem, v.updatedAt = err, 0
		return started
	}
	if live := sessions.Get(v.id); live != nil {
		continues = live == v.live
		v.source = source{started: true, header: live.Header(), log: live.Events(), live: live}
		return continues
	}
	summary, _ := sessions.Store().Stat(v.id) // Reading gives the same error.
	unchanged := started && v.live == nil && v.updatedAt == summary.UpdatedAt
	if unchanged && (!v.elsewhere || v.leased(sessions)) {
		return true
	}
	v.header, v.log, v.problem = sessions.Read(v.id)
	v.live, v.updatedAt = nil, summary.UpdatedAt
	// A turn that is open in the store was cut short, unless another process is in it.
	closing, _ := session.Repair(v.log)
	v.elsewhere = len(closing) > 0 && v.leased(sessions)
	if !v.elsewhere {
		v.log = append(v.log, closing...)
	}
	return false
}

func (v *View) leased(sessions *session.Service) bool {
	v.ctl.opening.Lock() // Taking the lease for a moment must not make our own resume fail.
	defer v.ctl.opening.Unlock()
	lease, err := sessions.Store().Acquire(v.id)
	if err == nil {
		err = lease.Close()
	}
	return errors.Is(err, session.Locked)
}
