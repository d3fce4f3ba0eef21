// Package world defines where an agent works: the files, processes and sandbox that
// belong together. Tools resolve the world at each call, so one agent can work in
// another place, or on another machine, than the agent beside it.
package world

import (
	"fmt"
	"runtime"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/snapshot"
	"github.com/dsh-go/dsh/ctxsvc/workspace/spill"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess"
	"github.com/dsh-go/dsh/ctxsvc/workspace/worktree"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
)

// Incomplete is the code of a call that needs a service which the agent's world lacks.
const Incomplete fault.Code = "WORLD_INCOMPLETE"

// World is a place to work. Any of its services may be nil. Every path that is
// passed to them, or held here, is a path on the world's own machine.
type World struct {
	Files     fs.FS
	Processes subprocess.Service
	Sandbox   sandbox.Service
	Policies  sandbox.Policies
	Caches    sandbox.Caches
	Spill     spill.Store
	Snapshots snapshot.Store
	Worktrees worktree.Store

	// Host names the machine. It is empty for the one that dsh runs on.
	Host string
	// Platform is the system and the processor, as in linux/amd64. It is empty if they are unknown.
	Platform string
	// UserHome is the user's home directory. It is empty if there is none.
	UserHome string
	// Home is the directory in which dsh keeps its own files.
	Home string
	// Cwd is the directory that dsh was started in.
	Cwd string
	// Origin is set in a worktree: it is the user's own directory, whose project's set-up holds there.
	Origin string
	// Copy is that worktree. See [World.In].
	Copy *sandbox.Copy

	unreachable error // It says why the world of another machine has no services.
}

// assigned is answered in the scope of an agent that was given a world.
const assigned cordis.Bail[*agent.Agent, World] = "world/assigned"

// Assign gives an agent, and the children that have none of their own, another world.
// It is an effect of c, and also ends with the agent. The newest assignment holds.
// Call it from [agent.Spec.Setup], so that nothing sees the agent in the old world.
func Assign(c *cordis.Context, a *agent.Agent, w World) error {
	scope, err := a.Context().NewScope("world")
	if err != nil {
		return err
	}
	answer := func(*agent.Agent) (*World, error) { return &w, nil }
	err = assigned.On(scope.Context().In(a.Context().Scope()), answer, cordis.Prepend)
	if err == nil {
		err = c.Tie(scope)
	}
	if err != nil {
		scope.Dispose()
	}
	return err
}

// Of returns the world that an agent works in now. For a nil agent, and for one that
// was given no other, that is the profile's own, as c sees it, unless its session is on
// another machine. Call it at each use instead of keeping the result.
func Of(c *cordis.Context, a *agent.Agent) World {
	for ; a != nil; a = a.Owner() {
		// The only listener is that of Assign, which cannot fail.
		if w, _ := assigned.Run(a.Context(), a); w != nil {
			return *w
		}
		if a.Owner() == nil && a.Host() != "" {
			return At(c, a.Place())
		}
	}
	w := World{Platform: runtime.GOOS + "/" + runtime.GOARCH}
	w.Files, _ = fs.Key.Get(c)
	w.Processes, _ = subprocess.Key.Get(c)
	w.Sandbox, _ = sandbox.Key.Get(c)
	w.Policies, _ = sandbox.PolicyKey.Get(c)
	w.Caches, _ = sandbox.CachesKey.Get(c)
	w.Spill, _ = spill.Key.Get(c)
	w.Snapshots, _ = snapshot.Key.Get(c)
	w.Worktrees, _ = worktree.Key.Get(c)
	if info, ok := launch.Key.Get(c); ok {
		w.UserHome, w.Home, w.Cwd = info.Env.Get("HOME"), info.Home, info.Cwd
	}
	return w
}

// Require is [Of] for a caller that cannot do without some services, which it names
// by their keys. It fails with [Incomplete] and never borrows from another world.
func Require(c *cordis.Context, a *agent.Agent, keys ...fmt.Stringer) (World, error) {
	return Of(c, a).With(keys...)
}

// With returns w if it has the services, and otherwise fails as [Require] does.
func (w World) With(keys ...fmt.Stringer) (World, error) {
	if w.unreachable != nil {
		return World{}, w.unreachable
	}
	for _, key := range keys {
		if !w.has(key) {
			return World{}, Incomplete.Errorf("this agent's workspace has no %q service", key)
		}
	}
	return w, nil
}

func (w World) has(key fmt.Stringer) bool {
	switch key {
	case fs.Key:
		return w.Files != nil
	case subprocess.Key:
		return w.Processes != nil
	case sandbox.Key:
		return w.Sandbox != nil
	case sandbox.PolicyKey:
		return w.Policies != nil
	case spill.Key:
		return w.Spill != nil
	case snapshot.Key:
		return w.Snapshots != nil
	case worktree.Key:
		return w.Worktrees != nil
	default:
		return false
	}
}
