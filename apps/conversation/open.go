package conversation

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// StartAgent starts a top-level agent in the launch directory, on the default model
// unless spec names another.
func StartAgent(c *cordis.Context, spec agent.Spec) (*agent.Agent, error) {
	agents, agentsErr := apps.Need(c, agent.Key)
	defaults, defaultsErr := apps.Need(c, agent.DefaultsKey)
	info, infoErr := apps.Need(c, launch.Key)
	if err := errors.Join(agentsErr, defaultsErr, infoErr); err != nil {
		return nil, err
	}
	options, err := defaults()
	if err != nil {
		return nil, err
	}
	spec.Header.Cwd = cmp.Or(spec.Header.Cwd, info.Cwd)
	a, err := agents.Start(c, spec)
	if err == nil && a.Selection().Model == "" { // a resumed session keeps its own
		a.Select(options)
	}
	return a, err
}

// Open returns the agent of the session that spec names. Unless that is live, it
// carries the stored session on or, if spec.Resume does not demand one, begins it.
// If spec gives a directory, a stored session must have the same.
func Open(c *cordis.Context, spec agent.Spec) (*agent.Agent, error) {
	if a := Live(c, spec.Header.ID); a != nil {
		if err := checkTopLevel(a.Session().Header()); err != nil {
			return nil, err
		}
		return a, nil
	}
	c.Settle() // a reload may be under way
	store, err := apps.Need(c, session.StoreKey)
	if err = errors.Join(err, session.CheckID(spec.Header.ID)); err != nil {
		return nil, err
	}
	stored, err := store.Stat(spec.Header.ID)
	if err == nil {
		spec.Resume = true
		err = cmp.Or(checkTopLevel(stored.Header), checkDirectory(c, stored.Header, spec.Header.Cwd))
	} else if errors.Is(err, session.NotFound) && !spec.Resume {
		err = nil
	}
	if err != nil {
		return nil, err
	}
	return StartAgent(c, spec)
}

// checkTopLevel keeps a subagent from running without the limits that its parent set.
func checkTopLevel(header session.Header) error {
	if header.Origin == session.OriginSubagent {
		return fmt.Errorf("session %s is a subagent's, and only its parent can carry it on", header.ID)
	}
	return nil
}

func checkDirectory(c *cordis.Context, stored session.Header, cwd string) error {
	if cwd == "" {
		return nil
	}
	if !world.Of(c, nil).SameDir(context.Background(), stored.Cwd, cwd) {
		return fmt.Errorf("session %s works in %s, not in %s", stored.ID, stored.Cwd, cwd)
	}
	return nil
}

// Live returns a session's agent if it can take input, or else nil. One that is being
// disposed is waited for, so that its session can be opened again.
func Live(c *cordis.Context, id string) *agent.Agent {
	agents, ok := agent.Key.Get(c)
	if !ok {
		return nil
	}
	a := agents.Get(id)
	if a != nil && isClosing(a) {
		a.Dispose()
		return nil
	}
	return a
}

func isClosing(a *agent.Agent) (closing bool) {
	a.Session().View(func(tx *session.Tx) { closing = a.Closing(tx) })
	return closing
}
