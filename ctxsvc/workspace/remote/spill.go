package remote

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/spill"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
)

const (
	// saveResult replies with the file's name, and again once its input has been saved.
	saveResult method[string, string]   = "spill.save"
	resultDirs method[none, resultsDir] = "spill.dirs"
)

type resultsDir struct {
	Root string
	Own  []string
}

type results struct{ machine *machine }

func carrySpill() carried {
	return carried{
		name:  "spill",
		has:   func(w world.World) bool { return w.Spill != nil },
		proxy: func(m *machine, w *world.World) { w.Spill = results{m} },
		serve: serveSpill,
	}
}

func (s results) Create(ctx context.Context, a *agent.Agent, name string) (spill.File, error) {
	x, path, err := saveResult.open(context.WithoutCancel(ctx), s.machine, a, name)
	if err != nil {
		return nil, err
	}
	return &upload{x.stream, path, s.machine, sync.OnceValue(func() error { return x.finish(new(string)) })}, nil
}

func (s results) Dirs(a *agent.Agent) (root string, own []string) {
	dirs, _ := resultDirs.call(context.Background(), s.machine, a, false) // A machine that is lost has none.
	return dirs.Root, dirs.Own
}

type upload struct {
	io.Writer
	path    string
	machine *machine
	close   func() error
}

func (u *upload) Name() string { return u.path }

func (u *upload) Close() error { return u.close() }

func (u *upload) Remove() error {
	_ = u.close() // What it failed to write is not wanted.
	target := fs.Target{Key: u.path, Path: u.path}
	return u.machine.files.Remove(context.Background(), sandbox.Policy{Mode: sandbox.FullAccess}, target)
}

func serveSpill(s *server) {
	saveResult.serve(s, func(r *request, name string) (string, error) {
		file, err := r.Spill.Create(r, r.agent, name)
		if err != nil {
			return "", err
		}
		r.reply(file.Name())
		_, err = io.Copy(file, r.input)
		return "", errors.Join(err, file.Close())
	})
	resultDirs.serve(s, func(r *request, _ none) (dirs resultsDir, _ error) {
		dirs.Root, dirs.Own = r.Spill.Dirs(r.agent)
		return dirs, nil
	})
}
