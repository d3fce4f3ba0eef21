package fs

import (
	"context"
	"fmt"
	"hash"
	"hash/fnv"
	"path"

	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
)

// Digester is an [FS] that has a quicker way to a [Digest] than a call for each file.
type Digester interface {
	Digest(ctx context.Context, root, except string) (string, error)
}

// Digest returns a text that changes when anything below a canonical directory, other than
// the one excepted, is written, made, removed or committed. It opens no file.
func Digest(ctx context.Context, files FS, root, except string) (string, error) {
	if own, ok := files.(Digester); ok {
		return own.Digest(ctx, root, except)
	}
	d := digester{files: files, except: except, digest: fnv.New64a()}
	d.addDir(ctx, root)
	return fmt.Sprintf("%x", d.digest.Sum64()), context.Cause(ctx)
}

type digester struct {
	files  FS
	except string
	digest hash.Hash64
}

func (d digester) addDir(ctx context.Context, dir string) {
	if dir == d.except || ctx.Err() != nil {
		return
	}
	fmt.Fprintln(d.digest, dir)
	// No name reaches the agent, so no policy applies. What cannot be read counts as absent.
	entries, _ := d.files.List(ctx, sandbox.Policy{Mode: sandbox.FullAccess}, Target{Key: dir, Path: dir})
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
		info = Info{}
	}
	fmt.Fprintln(d.digest, name, info.Version)
}
