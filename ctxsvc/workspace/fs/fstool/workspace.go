package fstool

import (
	"context"
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"

	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// workspace is how every tool here reaches a file: under the caller's policy, and
// asking and telling whoever follows what the caller has seen.
type workspace struct {
	c        *cordis.Context
	files    fs.FS
	policies sandbox.Policies
}

func newWorkspace(c *cordis.Context) workspace {
	return workspace{c, fs.Key.Use(c), sandbox.PolicyKey.Use(c)}
}

// scope is where the events of a call go.
func (ws workspace) scope(call *tools.Call) *cordis.Context {
	if call.Agent == nil {
		return ws.c
	}
	return call.Agent.Context()
}

// look returns the lines of a file from an offset.
func (ws workspace) look(ctx context.Context, call *tools.Call, path string, offset int, most bounds) (window, error) {
	policy := ws.policies.Resolve(call.Agent)
	target, err := fs.Locate(ws.files, call.Agent, policy, path)
	if err != nil {
		return window{}, err
	}
	w := window{Path: target.Path, Offset: offset}
	file, info, err := ws.files.Open(policy, target)
	if err == nil {
		defer file.Close()
		err = w.fill(&textReader{ctx: ctx, file: file, path: target.Path}, info.Size, most)
	}
	if err == nil && offset > max(w.TotalLines, 1) {
		return w, fs.NotFound.Errorf("offset %d is past the end of %s, which has %d lines", offset, w.Path, w.TotalLines)
	}
	if err == nil || errors.Is(err, fs.NotFound) {
		fs.Observed.Notify(ws.scope(call), fs.Observation{Access: fs.Access{Agent: call.Agent, Target: target}, Version: info.Version})
	}
	return w, ws.explain(ctx, call, policy, target, err)
}

// explain adds look-alikes to the error of a call whose file may be missing.
func (ws workspace) explain(ctx context.Context, call *tools.Call, policy sandbox.Policy,
	target fs.Target, err error) error {
	if !errors.Is(err, fs.NotFound) && !errors.Is(err, fs.NotObserved) {
		return err
	}
	return fs.SuggestLookAlikes(ctx, ws.files, policy, fs.Cwd(call.Agent, policy), target, err)
}

// update changes or creates a file, and returns the path to show.
func (ws workspace) update(ctx context.Context, call *tools.Call, path string, escalation sandbox.Escalation,
	intent cordis.Waterfall[fs.Access, fs.Guard], change fs.Change) (string, error) {
	policy, err := escalation.Resolve(ctx, ws.c, call, ws.policies)
	if err != nil {
		return "", err
	}
	target, err := fs.Locate(ws.files, call.Agent, policy, path)
	if err != nil {
		return "", err
	}
	access := fs.Access{Agent: call.Agent, Target: target}
	guard, err := intent.Run(ctx, ws.scope(call), access, func(context.Context) (fs.Guard, error) { return fs.Guard{}, nil })
	if err != nil {
		return "", ws.explain(ctx, call, policy, target, err)
	}
	version, err := ws.files.Update(ctx, policy, target, guard, change)
	if err == nil {
		fs.Observed.Notify(ws.scope(call), fs.Observation{Access: access, Version: version, Wrote: true})
	}
	return target.Path, ws.explain(ctx, call, policy, target, err)
}

type edited struct {
	Path   string `json:"path"`
	Before string `json:"before"`
	After  string `json:"after"`
}

// rewrite is update for a text file that exists.
func (ws workspace) rewrite(ctx context.Context, call *tools.Call, path string, escalation sandbox.Escalation,
	change func(content string) (string, error)) (e edited, err error) {
	e.Path, err = ws.update(ctx, call, path, escalation, fs.EditIntent, func(old io.Reader, size int64) (_ string, err error) {
		if old == nil {
			return "", fs.NotFound.Errorf("not found")
		}
		if e.Before, err = readText(old, size); err == nil {
			e.After, err = change(e.Before)
		}
		return e.After, err
	})
	if err == nil {
		call.Meta = diffOf(e.Path, e.Before, e.After)
	}
	return e, err
}

func readText(file io.Reader, size int64) (string, error) {
	if size >= maxEditBytes {
		return "", errTooLarge()
	}
	var content strings.Builder
	content.Grow(int(size))
	if _, err := io.Copy(&content, io.LimitReader(file, maxEditBytes)); err != nil {
		return "", err
	}
	if !isText(content.String()) {
		return "", fs.NotText.Errorf(notText)
	}
	return content.String(), nil
}

func isText(content string) bool {
	return utf8.ValidString(content) && !strings.Contains(content, "\x00")
}

// diff is logged with the result of a write or an edit, for front ends to show.
type diff struct {
	Path string `json:"path"`
	Diff string `json:"diff"` // unified, and ending with … if it was cut
}

func diffOf(path, before, after string) any {
	const maxBasis, maxShown = 4 << 20, 16 << 10
	if len(before)+len(after) > maxBasis {
		return nil
	}
	return diff{path, text.Clip(udiff.Unified(path, path, before, after), maxShown)}
}
