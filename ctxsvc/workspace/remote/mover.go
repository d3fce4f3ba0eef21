package remote

import (
	"context"

	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
)

const (
	describeItem method[under[string], fs.Item] = "fs.describe"
	renameItem   method[under[renaming], none]  = "fs.rename"
	createFile   method[under[changing], none]  = "fs.create"
	makeDir      method[under[changing], int]   = "fs.makeDir"
	patchFile    method[under[changing], none]  = "fs.patch"
	changeMode   method[under[changing], none]  = "fs.chmod"
)

type renaming struct{ From, To fs.Target }

// changing is a target, with as much of a patch as the method takes.
type changing struct {
	Target fs.Target
	fs.Patch
}

var _ fs.Mover = (*files)(nil)

func (f *files) Describe(policy sandbox.Policy, path string) (fs.Item, error) {
	return callUnder(context.Background(), f.machine, describeItem, policy, path)
}

func (f *files) Rename(ctx context.Context, policy sandbox.Policy, from, to fs.Target) error {
	_, err := callUnder(ctx, f.machine, renameItem, policy, renaming{from, to})
	return err
}

func (f *files) Create(ctx context.Context, policy sandbox.Policy, file fs.Target, content []byte, mode uint32) error {
	_, err := callUnder(ctx, f.machine, createFile, policy, changing{file, fs.Patch{Data: content, Mode: mode}})
	return err
}

func (f *files) MakeDir(ctx context.Context, policy sandbox.Policy, dir fs.Target, mode uint32) (int, error) {
	return callUnder(ctx, f.machine, makeDir, policy, changing{dir, fs.Patch{Mode: mode}})
}

func (f *files) Patch(ctx context.Context, policy sandbox.Policy, file fs.Target, patch fs.Patch) error {
	_, err := callUnder(ctx, f.machine, patchFile, policy, changing{file, patch})
	return err
}

func (f *files) Chmod(ctx context.Context, policy sandbox.Policy, target fs.Target, mode uint32) error {
	_, err := callUnder(ctx, f.machine, changeMode, policy, changing{target, fs.Patch{Mode: mode}})
	return err
}

func serveMover(s *server) {
	serveMoving(s, describeItem, func(_ *request, m fs.Mover, policy sandbox.Policy, path string) (fs.Item, error) {
		return m.Describe(policy, path)
	})
	serveMoving(s, renameItem, func(r *request, m fs.Mover, policy sandbox.Policy, in renaming) (none, error) {
		return false, m.Rename(r, policy, in.From, in.To)
	})
	serveMoving(s, createFile, func(r *request, m fs.Mover, policy sandbox.Policy, in changing) (none, error) {
		return false, m.Create(r, policy, in.Target, in.Data, in.Mode)
	})
	serveMoving(s, makeDir, func(r *request, m fs.Mover, policy sandbox.Policy, in changing) (int, error) {
		return m.MakeDir(r, policy, in.Target, in.Mode)
	})
	serveMoving(s, patchFile, func(r *request, m fs.Mover, policy sandbox.Policy, in changing) (none, error) {
		return false, m.Patch(r, policy, in.Target, in.Patch)
	})
	serveMoving(s, changeMode, func(r *request, m fs.Mover, policy sandbox.Policy, in changing) (none, error) {
		return false, m.Chmod(r, policy, in.Target, in.Mode)
	})
}

func serveMoving[In, Out any](
	s *server, call method[under[In], Out], do func(*request, fs.Mover, sandbox.Policy, In) (Out, error),
) {
	serveUnder(s, call, func(r *request, policy sandbox.Policy, in In) (nothing Out, _ error) {
		mover, ok := r.Files.(fs.Mover)
		if !ok {
			return nothing, world.Incomplete.Errorf("the files of this workspace have no %s", call)
		}
		return do(r, mover, policy, in)
	})
}
