package fstool

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"

	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/person/approval"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// workspace is how every tool here reaches a file: under the caller's policy, and
// asking and telling whoever follows what the caller has seen.
type workspace struct{ c *cordis.Context }

// world returns the caller's.
func (ws workspace) world(call *tools.Call) (world.World, error) {
	return world.Require(ws.c, call.Agent, fs.Key, sandbox.PolicyKey)
}

// scope is where the events of a call go.
func (ws workspace) scope(call *tools.Call) *cordis.Context {
	if call.Agent == nil {
		return ws.c
	}
	return call.Agent.Context()
}

// access is one call's use of one file.
type access struct {
	fs.Access
	files  fs.FS
	policy sandbox.Policy
}

func locate(ctx context.Context, call *tools.Call, files fs.FS, policy sandbox.Policy, path string) (access, error) {
	target, err := fs.Locate(ctx, files, call.Agent, policy, path)
	return access{fs.Access{Agent: call.Agent, Target: target}, files, policy}, err
}

// explain adds look-alikes to the error of a call whose file may be missing.
func (a access) explain(ctx context.Context, err error) error {
	if !errors.Is(err, fs.NotFound) && !errors.Is(err, fs.NotObserved) {
		return err
	}
	return fs.SuggestLookAlikes(ctx, a.files, a.policy, fs.Cwd(a.Agent, a.policy), a.Target, err)
}

// look returns the lines of a file from an offset.
func (ws workspace) look(ctx context.Context, call *tools.Call, path string, offset int, most bounds) (window, error) {
	here, err := ws.world(call)
	if err != nil {
		return window{}, err
	}
	at, err := locate(ctx, call, here.Files, here.Policies.Resolve(call.Agent), path)
	if err != nil {
		return window{}, err
	}
	w := window{Path: at.Path, Offset: offset}
	file, info, err := at.files.Open(ctx, at.policy, at.Target)
	var whole transcript
	if err == nil {
		defer file.Close()
		err = w.fill(&textReader{ctx: ctx, file: whole.follow(file, info.Size), path: at.Path}, info.Size, most)
	}
	if err == nil && offset > max(w.TotalLines, 1) {
		const pastEnd = "offset %d is past the end of %s, which has %d lines"
		return w, fs.NotFound.Errorf(pastEnd, offset, w.Path, w.TotalLines)
	}
	if err == nil || errors.Is(err, fs.NotFound) {
		fs.Observed.Notify(ws.scope(call), fs.Observation{Access: at.Access, Version: info.Version, Text: whole.text()})
	}
	return w, at.explain(ctx, err)
}

// update changes or creates a file, and returns the path to show.
func (ws workspace) update(ctx context.Context, call *tools.Call, path string, escalation sandbox.Escalation,
	intent cordis.Waterfall[fs.Access, fs.Guard], change fs.Change) (string, error) {
	here, err := ws.world(call)
	if err != nil {
		return "", err
	}
	// The links are followed first, so that the file which is approved is the one that is written.
	start := sandbox.Policy{}
	if call.Agent == nil || call.Agent.Cwd() == "" {
		start = here.Policies.Resolve(call.Agent)
	}
	var guessed access
	var failed error
	if guesser, ok := here.Files.(fs.Guesser); ok && escalation == (sandbox.Escalation{}) {
		if target, ok := guesser.Guess(fs.Cwd(call.Agent, start), path); ok {
			policy := sandbox.Deferred(here.Policies).Resolve(call.Agent)
			guessed = access{fs.Access{Agent: call.Agent, Target: target}, here.Files, policy}
			if failed = ws.apply(ctx, call, guessed, intent, change); failed == nil {
				return guessed.Path, nil
			}
		}
	}
	at, err := locate(ctx, call, here.Files, start, path)
	if err != nil {
		return "", cmp.Or(failed, err)
	}
	action := approval.Action{Path: at.Key, Preview: func() *approval.Change { return at.preview(ctx, change) }}
	if at.policy, err = escalation.Resolve(ctx, ws.c, call, here.Policies, action); err != nil {
		return "", err
	}
	if failed == nil || guessed.Target != at.Target {
		failed = ws.apply(ctx, call, at, intent, change)
	}
	if errors.Is(failed, fs.StaleVersion) {
		failed = ws.explainStale(ctx, call, at, failed)
	}
	return at.Path, at.explain(ctx, failed)
}

// apply makes a change, under the guard that the caller's observations call for.
func (ws workspace) apply(ctx context.Context, call *tools.Call, at access,
	intent cordis.Waterfall[fs.Access, fs.Guard], change fs.Change) error {
	unguarded := func(context.Context) (fs.Guard, error) { return fs.Guard{}, nil }
	guard, err := intent.Run(ctx, ws.scope(call), at.Access, unguarded)
	if err != nil {
		return err
	}
	var content string
	keepContent := func(old io.Reader, size int64) (_ string, err error) {
		content, err = change(old, size)
		return content, err
	}
	version, err := at.files.Update(ctx, at.policy, at.Target, guard, keepContent)
	if err != nil {
		return err
	}
	ws.wrote(call, at, version, content)
	call.Postscript(func(ctx context.Context) string { return ws.followUp(ctx, call, at, version, content) })
	return nil
}

// preview works out a change for the person who is asked about it. It returns nil if it cannot,
// and no error, since the model may not be allowed to learn anything of the file.
func (a access) preview(ctx context.Context, change fs.Change) *approval.Change {
	a.policy.Mode = sandbox.FullAccess
	var old io.Reader
	before, _, ok := a.current(ctx, "")
	if ok {
		old = strings.NewReader(before)
	} else if _, err := a.files.Stat(ctx, a.Key); !errors.Is(err, fs.NotFound) {
		return nil
	}
	after, err := change(old, int64(len(before)))
	if err != nil || after == before || len(before)+len(after) > maxDiffBasis {
		return nil
	}
	unified := udiff.Unified(a.Key, a.Key, withLF(before), withLF(after))
	return &approval.Change{Path: a.Key, Diff: unified, Before: before, After: after}
}

type edited struct {
	Path   string `json:"path"`
	Before string `json:"before"`
	After  string `json:"after"`
}

// rewrite is update for a text file that exists.
func (ws workspace) rewrite(ctx context.Context, call *tools.Call, path string, escalation sandbox.Escalation,
	change func(content string) (string, error)) (e edited, err error) {
	changeText := func(old io.Reader, size int64) (_ string, err error) {
		if old == nil {
			return "", fs.NotFound.Errorf("not found")
		}
		if e.Before, err = readText(old, size); err == nil {
			e.After, err = change(e.Before)
		}
		return e.After, err
	}
	e.Path, err = ws.update(ctx, call, path, escalation, fs.EditIntent, changeText)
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
	Diff string `json:"diff"` // Diff is unified, and ends with … if it was cut.
	// These count the lines of the whole change, however much of it Diff has.
	Added   int `json:"added"`
	Removed int `json:"removed"`
}

func diffOf(path, before, after string) any {
	if len(before)+len(after) > maxDiffBasis {
		return nil
	}
	unified := udiff.Unified(path, path, before, after)
	added, removed := text.CountChanges(unified)
	return diff{path, text.Clip(unified, maxDiffChars), added, removed}
}
