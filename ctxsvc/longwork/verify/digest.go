package verify

import (
	"context"
	"fmt"
	"hash"
	"hash/fnv"
	"path"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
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
	home, err := w.Files.Resolve(ctx, w.Cwd, w.Home)
	if err != nil {
		return "", err
	}
	d := digester{files: w.Files, home: home.Key, digest: fnv.New64a()}
	d.addDir(ctx, root.Key)
	return fmt.Sprintf("%x", d.digest.Sum64()), context.Cause(ctx)
}

type digester struct {
	files  fs.FS
	home   string // It is left out, since the logs in it change with every round.
	digest hash.Hash64
}

func (d digester) addDir(ctx context.Context, dir string) {
	if dir == d.home || ctx.Err() != nil {
		return
	}
	fmt.Fprintln(d.digest, dir)
	// No name reaches the agent, so no policy applies. What cannot be read counts as absent.
	entries, _ := d.files.List(ctx, sandbox.Policy{Mode: sandbox.FullAccess}, fs.Target{Key: dir, Path: dir})
	for _, entry := range entries {
		name := path.Join(dir, entry.Name)
		switch {
		// Of a repository's own files only the reflog counts: git status rewrites others.
		case path.Base(dir) == ".git" && entry.Name != "logs":
		case entry.IsDir:
			d.addDir(ctx, name)
		default:
			d.addFile(ctx, name)
		}
	}
}

// addFile takes only the name of a link that leads nowhere or to a directory.
func (d digester) addFile(ctx context.Context, name string) {
	info, err := d.files.Stat(ctx, name)
	if err != nil || info.IsDir {
		info = fs.Info{}
	}
	fmt.Fprintln(d.digest, name, info.Version)
}
