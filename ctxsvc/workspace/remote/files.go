package remote

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path/filepath"

	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
)

const (
	listDir    method[under[fs.Target], []fs.Entry]        = "fs.list"
	openFile   method[under[fs.Target], fs.Info]           = "fs.open"
	removeFile method[under[fs.Target], none]              = "fs.remove"
	globFiles  method[under[fs.Query], fs.Found[string]]   = "fs.glob"
	grepFiles  method[under[grepping], fs.Found[fs.Match]] = "fs.grep"
	digestTree method[digesting, string]                   = "fs.digest"
)

type grepping struct {
	Query      fs.Query
	Expression string
}

type digesting struct{ Root, Except string }

type files struct {
	machine *machine
	seen    seenFiles
}

func carryFiles() carried {
	return carried{
		name:  "files",
		has:   func(w world.World) bool { return w.Files != nil },
		proxy: func(m *machine, w *world.World) { w.Files = m.files },
		serve: serveFiles,
	}
}

func (f *files) Resolve(ctx context.Context, cwd, path string) (fs.Target, error) {
	if !filepath.IsAbs(path) && !fs.StartsAtHome(path) {
		path = cwd + "/" + path
	}
	found, err := f.machine.probe(ctx, path)
	if err != nil {
		return fs.Target{}, err
	}
	return found.Target, found.ResolveFailure.err()
}

func (f *files) Stat(ctx context.Context, path string) (fs.Info, error) {
	found, err := f.machine.probe(ctx, path)
	if err != nil {
		return fs.Info{}, err
	}
	return found.Info, found.StatFailure.err()
}

func (f *files) List(ctx context.Context, policy sandbox.Policy, dir fs.Target) ([]fs.Entry, error) {
	return callUnder(ctx, f.machine, listDir, policy, dir)
}

func (f *files) Open(ctx context.Context, policy sandbox.Policy, file fs.Target) (io.ReadCloser, fs.Info, error) {
	a, in := pack(policy, file)
	x, info, err := openFile.open(ctx, f.machine, a, in)
	if err != nil {
		return nil, info, err
	}
	content, feed := io.Pipe()
	x.stdout = feed
	go func() {
		defer x.close()
		feed.CloseWithError(x.receive(new(fs.Info)))
	}()
	return download{content, x}, info, nil
}

// download is a file's content as it arrives.
type download struct {
	*io.PipeReader
	exchange *exchange
}

func (d download) Close() error {
	d.exchange.close()
	return d.PipeReader.Close()
}

func (f *files) Remove(ctx context.Context, policy sandbox.Policy, target fs.Target) error {
	if ctx.Err() != nil {
		return fs.Aborted.Errorf("cancelled before anything was removed")
	}
	_, err := callUnder(ctx, f.machine, removeFile, policy, target)
	return err
}

func (f *files) Glob(ctx context.Context, policy sandbox.Policy, query fs.Query) (fs.Found[string], error) {
	return callUnder(ctx, f.machine, globFiles, policy, query)
}

func (f *files) Grep(
	ctx context.Context, policy sandbox.Policy, query fs.Query, expression string,
) (fs.Found[fs.Match], error) {
	return callUnder(ctx, f.machine, grepFiles, policy, grepping{query, expression})
}

// Digest implements [fs.Digester].
func (f *files) Digest(ctx context.Context, root, except string) (string, error) {
	return digestTree.call(ctx, f.machine, nil, digesting{root, except})
}

func serveFiles(s *server) {
	serveMover(s)
	probePaths.serve(s, func(r *request, paths []string) (survey, error) { return r.survey(paths), nil })
	serveUnder(s, listDir, func(r *request, policy sandbox.Policy, dir fs.Target) ([]fs.Entry, error) {
		return r.Files.List(r, policy, dir)
	})
	serveUnder(s, openFile, sendFile)
	serveUnder(s, replaceFile, receiveFile)
	serveUnder(s, removeFile, func(r *request, policy sandbox.Policy, target fs.Target) (none, error) {
		return false, r.Files.Remove(r, policy, target)
	})
	serveUnder(s, globFiles, func(r *request, policy sandbox.Policy, query fs.Query) (fs.Found[string], error) {
		return r.Files.Glob(r, policy, query)
	})
	serveUnder(s, grepFiles, func(r *request, policy sandbox.Policy, in grepping) (fs.Found[fs.Match], error) {
		return r.Files.Grep(r, policy, in.Query, in.Expression)
	})
	digestTree.serve(s, func(r *request, in digesting) (string, error) { return fs.Digest(r, r.Files, in.Root, in.Except) })
}

// sendFile replies twice: once the file is open, and after its content.
func sendFile(r *request, policy sandbox.Policy, target fs.Target) (fs.Info, error) {
	if err := r.checkGuess(target); err != nil {
		return fs.Info{}, err
	}
	file, info, err := r.Files.Open(r, policy, target)
	if err != nil {
		return info, err
	}
	defer file.Close()
	r.reply(info)
	for err == nil && r.Err() == nil {
		_, err = io.CopyN(output{request: r}, file, 64<<10)
	}
	if errors.Is(err, io.EOF) {
		return info, nil
	}
	return info, cmp.Or(err, r.Err())
}
