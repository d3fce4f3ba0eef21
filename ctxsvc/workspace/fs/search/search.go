// Package search gives models glob and grep.
package search

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/prompt"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/spill"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

type config struct {
	SampleOverCapGlobResults bool `json:"sampleOverCapGlobResults" doc:"over the cap, show paths from each top-level entry in turn"`
	GlobMaxResults           int  `json:"globMaxResults,omitzero" min:"1" doc:"paths shown"`
	GrepMaxMatches           int  `json:"grepMaxMatches,omitzero" min:"1" doc:"lines shown"`
	GrepMaxLineBytes         int  `json:"grepMaxLineBytes,omitzero" min:"1" doc:"bytes shown of one line"`
	RawOutputMaxBytes        int  `json:"rawOutputMaxBytes,omitzero" min:"1" doc:"a search that finds more bytes than this fails"`
	TimeoutMs                int  `json:"timeoutMs,omitzero" min:"1" doc:"milliseconds after which a search is stopped"`
}

type toolset struct {
	config
	c *cordis.Context
}

const advice = "Search with the grep and glob tools, not with grep, rg or find in a shell."

// Plugin registers the tools and their prompt sections.
func Plugin() plugin.Definition {
	defaults := config{
		GlobMaxResults:    100,
		GrepMaxMatches:    250,
		GrepMaxLineBytes:  2000,
		RawOutputMaxBytes: 20_000_000,
		TimeoutMs:         30_000,
	}
	return plugin.Define("tool-fs-search", defaults, func(c *cordis.Context, config config) error {
		t := &toolset{config, c}
		registry, prompts := tools.Key.Use(c), prompt.Key.Use(c)
		return errors.Join(
			registry.Register(c, world.Portable(c, t.globTool()), world.Portable(c, t.grepTool())),
			prompts.Section(c, prompt.Section{Name: "tool:grep", Order: 104, Tool: "grep", Text: advice}),
		)
	}, fs.Key, sandbox.PolicyKey, tools.Key, prompt.Key)
}

// finder calls [fs.FS.Glob] or [fs.FS.Grep].
type finder[T any] func(context.Context, fs.FS, sandbox.Policy, fs.Query) (fs.Found[T], error)

// search runs find under the caller's policy and the time limit. Paths inside the
// working directory come out relative to it, and others as the caller spelt them.
func search[T any](ctx context.Context, t *toolset, call *tools.Call, path string, query fs.Query,
	find finder[T]) (_ fs.Query, found fs.Found[T], err error) {
	here, err := world.Require(t.c, call.Agent, fs.Key, sandbox.PolicyKey)
	if err != nil {
		return query, found, err
	}
	files, policy := here.Files, here.Policies.Resolve(call.Agent)
	query.MaxBytes = t.RawOutputMaxBytes
	if query.Root, err = fs.Locate(ctx, files, call.Agent, policy, cmp.Or(path, ".")); err != nil {
		return query, found, fs.SearchFailed.Errorf("%w", err)
	}
	query.Label = query.Root.Path
	if inside, err := filepath.Rel(fs.Cwd(call.Agent, policy), query.Label); err == nil && filepath.IsLocal(inside) {
		query.Label = inside
	} else if plain, _ := fs.Locate(ctx, files, call.Agent, policy, filepath.Clean(path)); plain.Key == query.Root.Key {
		query.Label = filepath.Clean(path)
	}
	limited, cancel := context.WithTimeout(ctx, time.Duration(t.TimeoutMs)*time.Millisecond)
	defer cancel()
	switch found, err = find(limited, files, policy, query); {
	case err == nil:
	case errors.Is(err, fs.InvalidPattern), errors.Is(err, fs.SearchOverflow), errors.Is(err, fs.SandboxDenied):
	case ctx.Err() != nil:
		err = fs.SearchAborted.Errorf("the search was cancelled")
	case limited.Err() != nil:
		err = fs.SearchAborted.Errorf("the search was stopped after %d ms: narrow the path or the pattern", t.TimeoutMs)
	default:
		err = fs.SuggestLookAlikes(ctx, files, policy, fs.Cwd(call.Agent, policy), query.Root, err)
		err = fs.SearchFailed.Errorf("cannot search %w", err)
	}
	return query, found, err
}

// save keeps the whole of a capped result and says where. A program that called
// the tool has the whole value already.
func (t *toolset) save(ctx context.Context, call *tools.Call, whole func() string) string {
	if call.Parent != nil {
		return ""
	}
	if store := world.Of(t.c, call.Agent).Spill; store != nil && call.Agent != nil {
		directions, err := spill.Save(ctx, store, call.Agent, call.Name+"-results.txt", whole()+"\n")
		if err == nil {
			return " " + directions
		}
	}
	return " The full result could not be saved: narrow the search to see the rest."
}

// Ignored is the argument that asks for what git ignores.
type Ignored struct {
	IncludeIgnored bool `json:"include_ignored,omitzero"`
}

// ignoredNote follows an empty result.
func ignoredNote(ignored bool) string {
	if !ignored {
		return ""
	}
	return "\n\n(Files that git ignores were left out. Set include_ignored to look at them too.)"
}

func skippedNote(skipped []string) string {
	const shown = 5
	if len(skipped) == 0 {
		return ""
	}
	reasons := strings.Join(skipped[:min(shown, len(skipped))], "; ")
	return fmt.Sprintf("\n\n(%d could not be searched in full. %s)", len(skipped), reasons)
}
