package conversation

import (
	"context"
	"slices"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/workspace/jobs/halt"
	"github.com/dsh-go/dsh/internal/wake"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// haltLimit outlasts the grace periods of a child in another process.
const haltLimit = 15 * time.Second

// QueuePolicy says what [Controller.Stop] does with the messages that are waiting.
type QueuePolicy bool

// The policies.
const (
	KeepQueue QueuePolicy = true
	DropQueue QueuePolicy = false
)

// Stop ends a session's slash commands, turn, goal rounds, background subagents and
// runs, and returns when its agents have stopped. The subagents' notices wait for the
// next prompt instead of waking the agent. Background shell commands go on.
func (ctl *Controller) Stop(id string, queue QueuePolicy) {
	for _, cancel := range ctl.runningCommands(id) {
		(*cancel)()
	}
	if a := ctl.agent(id); a != nil {
		haltAgent(a, queue == KeepQueue)
	}
}

func haltAgent(a *agent.Agent, keepInbox bool) {
	ctx, cancel := context.WithTimeout(context.Background(), haltLimit)
	defer cancel()
	byUser := session.Cause{Kind: agent.ByUser}
	for ; ctx.Err() == nil; keepInbox = true {
		a.Cancel(byUser, keepInbox)
		if a.WhenIdle(ctx) != nil || isClosing(a) {
			return
		}
		err := a.Maintain(ctx, func(context.Context) error {
			halt.Children(a, time.Now(), "the user cancelled")
			awaitChildren(ctx, a)
			a.Cancel(byUser, true)
			return nil
		})
		if err == nil { // Otherwise a notice woke it first.
			return
		}
	}
}

// Children returns the live agents that a has delegated to.
func Children(a *agent.Agent) []*agent.Agent {
	agents, ok := agent.Key.Get(a.Context())
	if !ok {
		return nil
	}
	return slices.DeleteFunc(agents.All(), func(other *agent.Agent) bool { return other.Owner() != a })
}

func awaitChildren(ctx context.Context, a *agent.Agent) {
	changed := wake.New()
	watching, err := a.Context().Effect("halting", func(c *cordis.Context) error {
		return agent.OutstandingChanged.On(c, func(*agent.Agent) error { changed.Send(); return nil })
	})
	if err != nil {
		return // It is being disposed, and its children with it.
	}
	defer watching.Dispose()
	for Outstanding(a)[agent.ChildWork] > 0 {
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// Outstanding counts the work that an agent has left in the background.
func Outstanding(a *agent.Agent) (counts map[agent.WorkKind]int) {
	a.Session().View(func(tx *session.Tx) { counts = a.Outstanding(tx) })
	return counts
}
