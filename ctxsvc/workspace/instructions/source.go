package instructions

import (
	"context"
	"crypto/sha1"
	"errors"
	"fmt"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
)

// source is one version of a file. The zero value stands for none.
type source struct {
	version         fs.Version
	content, digest string
	mentions        []string // These are the paths that it may import.
	failed          bool     // What the file holds is unknown.
}

// location is a path among the files of one world.
type location struct {
	files fs.FS
	path  string
}

func digestOf(content string) string { return fmt.Sprintf("%x", sha1.Sum([]byte(content))) }

// read costs one stat unless the file has changed.
func (l *loader) read(ctx context.Context, here world.World, a *agent.Agent, path string) *source {
	info, err := here.Files.Stat(ctx, path)
	if err != nil || info.IsDir {
		return &source{failed: err != nil && !errors.Is(err, fs.NotFound) && !errors.Is(err, fs.NotDirectory)}
	}
	cached, _ := l.cache.Load(location{here.Files, path})
	last, known := cached.(*source)
	known = known && last.version == info.Version
	if known && !last.failed {
		return last
	}
	content, err := fs.ReadUnasked(ctx, here.Files, here.Policies.Resolve(a), path, l.MaxSourceBytes)
	if err != nil && !known {
		l.c.Logger().Warn("a file of instructions is left out", "error", err)
	}
	now := &source{version: info.Version, content: strings.TrimSpace(content)}
	now.failed = err != nil && !errors.Is(err, fs.TooLarge)
	if now.content != "" && err == nil {
		now.digest, now.mentions = digestOf(now.content), mentions(now.content)
	}
	l.cache.Store(location{here.Files, path}, now)
	return now
}
