package fstool

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/internal/text"
)

const (
	maxDiffBasis = 4 << 20 // It bounds the two versions together.
	maxDiffChars = 16 << 10
)

// transcript keeps a small file as it is read.
type transcript struct {
	content  strings.Builder
	followed bool
}

func (t *transcript) follow(file io.Reader, size int64) io.Reader {
	if size > fs.MaxObservedBytes {
		return file
	}
	t.followed = true
	t.content.Grow(int(size))
	// The size may be wrong, as in /proc, so only that much is kept.
	return io.MultiReader(io.TeeReader(io.LimitReader(file, size), &t.content), file)
}

func (t *transcript) text() *string {
	if !t.followed {
		return nil
	}
	return new(t.content.String())
}

// wrote records that the caller knows a version of a file which its own call brought about.
func (ws workspace) wrote(call *tools.Call, at access, version fs.Version, content string) {
	observation := fs.Observation{Access: at.Access, Version: version, Wrote: true}
	if len(content) <= fs.MaxObservedBytes {
		observation.Text = &content
	}
	fs.Observed.Notify(ws.scope(call), observation)
}

// current returns what a file holds now, if it can be compared with an earlier text.
func (a access) current(ctx context.Context, earlier string) (content string, _ fs.Version, ok bool) {
	file, info, err := a.files.Open(ctx, a.policy, a.Target)
	if err != nil {
		return "", "", false
	}
	defer file.Close()
	if info.Size+int64(len(earlier)) > maxDiffBasis {
		return "", "", false
	}
	content, err = readText(file, info.Size)
	return content, info.Version, err == nil
}

// explainStale adds what changed. The agent must still read the file, since its next call may have
// been made before it saw this.
func (ws workspace) explainStale(ctx context.Context, call *tools.Call, at access, stale error) error {
	seen, err := fs.LastSeen.Run(ws.scope(call), at.Access)
	if err != nil || seen == nil {
		return stale
	}
	now, _, ok := at.current(ctx, *seen)
	if !ok {
		return stale
	}
	if changes := changesBetween(*seen, now); changes != "" {
		return fmt.Errorf("%w\nWhat changed since you saw it:\n%s", stale, changes)
	}
	return stale
}

// followUp shows what became of a file while the result of writing it was reviewed, which is
// when formatters run. The agent then knows the new version, and can go on editing.
func (ws workspace) followUp(ctx context.Context, call *tools.Call, at access, left fs.Version, content string) string {
	if info, err := at.files.Stat(ctx, at.Key); err == nil && info.Version == left {
		return ""
	}
	now, version, ok := at.current(ctx, content)
	if !ok {
		return at.Path + " was changed again just afterwards. Read it before you edit it."
	}
	ws.wrote(call, at, version, now)
	changes := changesBetween(content, now)
	if changes == "" {
		return ""
	}
	return at.Path + " was changed again just afterwards, as by a formatter. Edit it as it is now:\n" + changes
}

// changesBetween gives a unified diff of the lines as read shows them.
func changesBetween(before, after string) string {
	shown := func(content string) string { return withLF(strings.TrimPrefix(content, bom)) }
	changes := strings.TrimSuffix(udiff.Unified("before", "now", shown(before), shown(after)), "\n")
	if clipped := text.Clip(changes, maxDiffChars); clipped != changes {
		return clipped + "\n(More has changed: read the file to see it.)"
	}
	return changes
}
