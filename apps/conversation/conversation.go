package conversation

import (
	"context"
	"time"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/title"
	"github.com/dsh-go/dsh/ctxsvc/longwork/goal"
)

// Conversation is an open session, and what its person can do to it. A reload may
// dispose its agent; [Controller.Open] then returns another for the same session.
type Conversation struct {
	ctl   *Controller
	agent *agent.Agent

	// The controller's locks guard these.
	users    int
	lastUsed time.Time
	commands []*context.CancelFunc // those that are running
}

// ID returns the id of the session.
func (conv *Conversation) ID() string { return conv.agent.ID() }

// Agent returns the agent of the session.
func (conv *Conversation) Agent() *agent.Agent { return conv.agent }

// Close stops the agent and closes its session, which stays in the store.
func (conv *Conversation) Close() {
	conv.agent.Dispose()
	conv.ctl.mu.Lock()
	defer conv.ctl.mu.Unlock()
	if conv.ctl.open[conv.ID()] == conv {
		delete(conv.ctl.open, conv.ID())
	}
}

// Rename gives the session a title.
func (conv *Conversation) Rename(name string) error {
	titles, err := apps.Need(conv.ctl.c(), title.Key)
	if err != nil {
		return err
	}
	return titles.Rename(conv.agent.Session(), name)
}

// EditGoal changes those fields of the goal that edit has.
func (conv *Conversation) EditGoal(edit goal.Change) error {
	goals, err := apps.Need(conv.ctl.c(), goal.Key)
	if err != nil {
		return err
	}
	view, err := goals.Get(conv.agent)
	if err != nil {
		return err
	}
	if view == nil {
		return goal.NotFound.Errorf("there is no goal")
	}
	edit.Verb, edit.Ref = goal.Edit, view.Ref()
	_, err = goals.Change(conv.agent, edit)
	return err
}
