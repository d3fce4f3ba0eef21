package world

import (
	"cmp"
	"context"
	"path/filepath"

	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
)

// MachinesKey is the service that reaches other machines.
const MachinesKey cordis.Key[Machines] = "machines"

// NotADirectory is the code of a place in which nobody can work.
const NotADirectory fault.Code = "NOT_A_DIRECTORY"

// Machines gives the worlds of other machines.
type Machines interface {
	// World connects only the first time. Its Cwd is where a login starts.
	World(ctx context.Context, host string) (World, error)
}

// At returns the world of a place, as [launch.SplitPlace] reads one. On another machine its
// Cwd is the place's directory. The world has no services if that cannot be reached.
func At(c *cordis.Context, place string) World {
	host, dir := launch.SplitPlace(place)
	if host == "" {
		return Of(c, nil)
	}
	w, err := reach(context.Background(), c, host)
	w.Host, w.Cwd, w.unreachable = host, dir, err
	return w
}

// Launched returns the world in which a new session works unless it names another place.
func Launched(c *cordis.Context) World {
	if info, ok := launch.Key.Get(c); ok {
		return At(c, info.Place())
	}
	return Of(c, nil)
}

func reach(ctx context.Context, c *cordis.Context, host string) (World, error) {
	if host == "" {
		return Of(c, nil), nil
	}
	machines, ok := MachinesKey.Get(c)
	if !ok {
		return World{}, Incomplete.Errorf("working on %.80q needs the remote row, which this profile does not run", host)
	}
	return machines.World(ctx, host)
}

// Find checks a place that a person typed, and spells it as a session keeps it.
func Find(ctx context.Context, c *cordis.Context, place string) (string, error) {
	host, dir := launch.SplitPlace(place)
	w, err := reach(ctx, c, host)
	if err != nil {
		return "", err
	}
	if dir, err = fs.ExpandHome(w.UserHome, dir); err != nil {
		return "", err
	}
	dir = fs.Abs(w.Cwd, dir)
	if host != "" && w.Files != nil {
		// Paths that have no links in them can be guessed, which saves a round trip.
		target, err := w.Files.Resolve(ctx, "", dir)
		if err != nil {
			return "", err
		}
		dir = target.Key
	}
	if !w.CanWorkIn(ctx, dir) {
		return "", cmp.Or(ctx.Err(), NotADirectory.Errorf("the workspace %s is not a directory", launch.JoinPlace(host, dir)))
	}
	return launch.JoinPlace(host, filepath.Clean(dir)), nil
}

// ToolRunner is the Policies of another machine that can run the body of a tool there, under
// the policy that it gives the caller. A wrapper that narrows the policies rightly hides it.
type ToolRunner interface {
	RunTool(ctx context.Context, call *tools.Call) (tools.Output, error)
}

// Portable makes a tool's body run on its caller's machine, in one round trip. The body may use
// only the world and [fs.Observed], and its plugin must be among those that the far end runs.
func Portable(c *cordis.Context, tool tools.Tool) tools.Tool {
	here := tool.Execute
	tool.Execute = func(ctx context.Context, call *tools.Call) (tools.Output, error) {
		if call.Agent != nil && call.Agent.Host() != "" {
			if far, ok := unmoved(Of(c, call.Agent).Policies).(ToolRunner); ok {
				return far.RunTool(ctx, call)
			}
		}
		return here(ctx, call)
	}
	return tool
}
