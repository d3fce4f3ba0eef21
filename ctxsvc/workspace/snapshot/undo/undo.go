// Package undo records what each turn does to the workspace, and adds /diff, /undo and /redo.
package undo

import (
	"errors"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/agent/peragent"
	"github.com/dsh-go/dsh/ctxsvc/core/commands"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/person/approval"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/snapshot"
	"github.com/dsh-go/dsh/ctxsvc/workspace/snapshot/snapshotlocal"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

type service struct {
	c         *cordis.Context
	recorders peragent.State[recorder] // Only top-level agents have one.
}

// Plugin provides [snapshot.HistoryKey] and, while the profile's files are this machine's, [snapshot.Key].
func Plugin() plugin.Definition {
	return plugin.Define("undo", snapshotlocal.Defaults(), func(c *cordis.Context, limits snapshotlocal.Limits) error {
		// These are mounted apart, so that a profile without files or commands still starts.
		provide := func(c *cordis.Context) error { return provideStore(c, limits) }
		if _, err := c.Mount(cordis.Plugin{Inject: cordis.Names(fs.Key, launch.Key), Apply: provide}); err != nil {
			return err
		}
		s := &service{c: c}
		if _, err := c.Mount(cordis.Plugin{Inject: cordis.Names(commands.Key), Apply: s.addCommands}); err != nil {
			return err
		}
		return errors.Join(
			s.recorders.Attach(c),
			tools.Execute.On(c, s.beforeTool, cordis.Prepend),
			fs.WriteIntent.On(c, s.beforeWrite, cordis.Prepend),
			fs.EditIntent.On(c, s.beforeWrite, cordis.Prepend),
			approval.Requested.On(c, s.aroundApproval, cordis.Prepend),
			agent.TurnEnded.On(c, s.afterTurn),
			snapshot.HistoryKey.Provide(c, s),
		)
	})
}

func provideStore(c *cordis.Context, limits snapshotlocal.Limits) error {
	files, ok := fs.Key.Use(c).(fs.Trees)
	if !ok {
		return nil
	}
	info := launch.Key.Use(c)
	store := &snapshotlocal.Store{
		Limits: limits, Files: files, Home: info.Home, UserHome: info.Env.Get("HOME"),
		Root: info.HomePath("session-store", "snapshots"), // The sandbox hides all of the session store.
	}
	return errors.Join(session.Deleted.On(c, store.Forget), snapshot.Key.Provide(c, store))
}

// worldOf returns the world of an agent, which may be nil, if it keeps snapshots.
func (s *service) worldOf(a *agent.Agent) (world.World, error) {
	return world.Require(s.c, a, snapshot.Key, sandbox.PolicyKey)
}

// worldOfSession is worldOf for a session whose agent is nil unless it is live.
func (s *service) worldOfSession(a *agent.Agent, header session.Header) (world.World, error) {
	if a == nil {
		return world.At(s.c, header.Cwd).With(snapshot.Key, sandbox.PolicyKey)
	}
	return s.worldOf(a)
}
