package conversation

import (
	"errors"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/apps/conversation/family"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
)

// Delete stops all the work of a session, and removes it for good with its subagents and
// runs. Forks stay. It fails with [session.Locked] if another process has the session open.
func (ctl *Controller) Delete(id string) error {
	sessions, err := apps.Need(ctl.c(), session.Key)
	if err != nil {
		return err
	}
	if err := ctl.remove(sessions, id); err != nil {
		return err
	}
	ctl.changed(Change{Session: id, Listed: true})
	return sessions.Store().Scrub()
}

func (ctl *Controller) remove(sessions *session.Service, id string) error {
	ctl.Stop(id, KeepQueue)
	ctl.opening.Lock() // Nobody can resume it meanwhile.
	defer ctl.opening.Unlock()
	ctl.mu.Lock()
	conv := ctl.open[id]
	ctl.mu.Unlock()
	if conv != nil {
		conv.Close()
	}
	known, err := family.Read(sessions.Store())
	if err != nil {
		return err
	}
	err = known.Delete(sessions, id)
	if conv != nil && errors.Is(err, session.NotFound) { // It had nothing to store yet.
		return nil
	}
	return err
}
