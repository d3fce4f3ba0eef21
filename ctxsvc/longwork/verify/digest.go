package verify

import (
	"context"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
)

// Workspace returns a digest that changes when anything in the agent's directory
// is written, made, removed or committed. It opens no file.
func Workspace(ctx context.Context, a *agent.Agent) (string, error) {
	w, err := world.Require(a.Context(), a, fs.Key)
	if err != nil {
		return "", err
	}
	root, err := w.Files.Resolve(ctx, w.Cwd, a.Cwd())
	if err != nil {
		return "", err
	}
	// The home is left out, since the logs in it change with every round.
	home, err := w.Files.Resolve(ctx, w.Cwd, w.Home)
	if err != nil {
		return "", err
	}
	return fs.Digest(ctx, w.Files, root.Key, home.Key)
}
