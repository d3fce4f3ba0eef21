// Package instructions shows agents the AGENTS.md and CLAUDE.md files of the
// directories that they work in.
package instructions

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/agent/peragent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

// name is also the kind of its messages' source.
const name = "agent-instructions"

type config struct {
	MaxBytes        int      `json:"maxBytes" doc:"the bytes of one message; 0 or less turns instructions off"`
	MaxSourceBytes  int64    `json:"maxSourceBytes,omitzero" min:"1" doc:"larger files are ignored"`
	RootMarkers     []string `json:"projectRootMarkers,omitzero" doc:"what marks the top of a project"`
	Candidates      []string `json:"instructionFileCandidates,omitzero" doc:"the files that are read in each directory"`
	LocalCandidates []string `json:"localInstructionFileCandidates,omitzero" doc:"those that are read after them, and usually not committed"`
	Home            string   `json:"dshHome,omitzero" doc:"where the user's own AGENTS.md is"`
}

type loader struct {
	config
	c      *cordis.Context
	agents peragent.State[view]
	cache  sync.Map // It maps a location to its *source, for all agents.
}

// view is what one agent knows.
type view struct {
	cursor   peragent.Cursor
	shown    map[string]change // It holds what the surface has, by absolute path.
	baseline []string          // These are the directories from the project's root to the cwd.
	loaded   map[string]bool   // These directories have had instructions.
	reached  map[string]bool   // Tools went into these directories since the last check.
	due      bool
	awaited  string // It is the id of our last message, until that is on the surface.
}

// Plugin adds instructions to the steps that need them.
func Plugin() plugin.Definition {
	defaults := config{
		MaxBytes: 64 << 10, MaxSourceBytes: 1 << 20, RootMarkers: []string{".git"},
		Candidates: []string{"AGENTS.md", "CLAUDE.md"}, LocalCandidates: []string{"AGENTS.local.md", "CLAUDE.local.md"},
	}
	return plugin.Define(name, defaults, func(c *cordis.Context, config config) error {
		if config.MaxBytes <= 0 {
			return nil
		}
		l := &loader{config: config, c: c}
		return errors.Join(l.agents.Attach(c), fs.Observed.On(c, l.touch), peragent.KeepInView(c, l.enter))
	}, launch.Key, fs.Key, sandbox.PolicyKey)
}

func (l *loader) lock(a *agent.Agent) (*view, func()) {
	v, unlock := l.agents.Lock(a)
	if v.shown == nil {
		v.shown, v.loaded, v.reached = map[string]change{}, map[string]bool{}, map[string]bool{}
	}
	return v, unlock
}

// between lists dir and its ancestors, as far as they lie below top.
func between(top, dir string) (dirs []string) {
	for ; len(dir) > len(top) && sandbox.Within(dir, top); dir = filepath.Dir(dir) {
		dirs = append(dirs, dir)
	}
	return dirs
}

func (l *loader) touch(o fs.Observation) error {
	if o.Agent == nil || o.Agent.Cwd() == "" || o.Version == "" {
		return nil
	}
	v, unlock := l.lock(o.Agent)
	defer unlock()
	v.due = true
	for _, dir := range between(o.Agent.Cwd(), filepath.Dir(o.Path)) {
		v.reached[dir] = true
	}
	return nil
}

func (l *loader) enter(ctx context.Context, step agent.Step, entry *agent.Entry) {
	v, unlock := l.lock(step.Agent)
	defer unlock()
	v.catchUp(step.Agent)
	if !v.due && v.awaited == "" {
		return
	}
	here, err := world.Require(l.c, step.Agent, fs.Key, sandbox.PolicyKey)
	if err != nil {
		return // An agent without files has no instructions.
	}
	if cwd := step.Agent.Cwd(); cwd != "" && v.baseline == nil {
		root := fs.ProjectRoot(ctx, here.Files, cwd, l.RootMarkers...)
		v.baseline = append(between(root, cwd), root)
	}
	changes := l.differences(ctx, here, step.Agent, v)
	if ctx.Err() != nil {
		v.baseline = nil // What was found may be incomplete, so the next step looks again.
		return
	}
	v.due, v.awaited = false, ""
	clear(v.reached)
	message := compose(changes, l.MaxBytes)
	if message == nil {
		return
	}
	v.awaited = message.ID
	at := len(entry.Messages) // The message goes just after the step's input.
	for at > 0 && !slices.Contains(step.Input, entry.Messages[at-1]) {
		at--
	}
	entry.Messages = slices.Concat(entry.Messages[:at], []*llm.Message{message}, entry.Messages[at:])
}

// catchUp learns from the surface what the model has been shown, so that nothing
// special is needed for a resume, a fork, a compaction or a rejected step.
func (v *view) catchUp(a *agent.Agent) {
	fresh, restarted := v.cursor.Advance(a)
	if restarted {
		v.due = true
		clear(v.shown)
	}
	for _, m := range fresh {
		if m.ID == v.awaited {
			v.awaited = ""
		}
		for _, c := range changesOf(m) {
			path := fs.Abs(a.Cwd(), c.Path)
			if c.Action == remove {
				delete(v.shown, path)
				continue
			}
			v.shown[path] = c
			if c.Scope != userScope {
				v.loaded[filepath.Dir(path)] = true
			}
		}
	}
}

// differences compares the files with what was shown, broadest first.
func (l *loader) differences(ctx context.Context, here world.World, a *agent.Agent, v *view) (changes []change) {
	dirs := slices.Concat(v.baseline, slices.Collect(maps.Keys(v.loaded)), slices.Collect(maps.Keys(v.reached)))
	slices.Sort(dirs)
	usersOwn := filepath.Join(fs.Abs(here.Cwd, cmp.Or(l.Home, here.Home)), "AGENTS.md")
	compare := func(path string, now *source) {
		before, shown := v.shown[path]
		if now.failed || now.digest == before.Digest {
			return
		}
		c := change{Action: set, Scope: userScope, Path: path, Digest: now.digest, content: now.content}
		if now.digest == "" {
			c.Action = remove
		} else if shown {
			c.Action = replace
		}
		if relative, err := filepath.Rel(a.Cwd(), path); err == nil && path != usersOwn {
			c.Path, c.Scope = relative, filepath.Dir(relative)
			v.loaded[filepath.Dir(path)] = true
		}
		changes = append(changes, c)
	}
	dirs = slices.Compact(dirs)
	names := slices.Concat(l.Candidates, l.LocalCandidates)
	direct := []string{usersOwn}
	for _, dir := range dirs {
		for _, name := range names {
			direct = append(direct, filepath.Join(dir, name))
		}
	}
	withImports := func(top, path string, file *source) *source {
		im := importer{loader: l, here: here, agent: a, top: top, seen: slices.Clip(direct)}
		return im.expand(ctx, path, file)
	}
	compare(usersOwn, withImports(filepath.Dir(usersOwn), usersOwn, l.read(ctx, here, a, usersOwn)))
	for _, dir := range dirs {
		var digests []string
		for _, name := range names {
			path := filepath.Join(dir, name)
			now := l.read(ctx, here, a, path)
			if now.digest != "" && slices.Contains(digests, now.digest) {
				now = new(source)
			}
			digests = append(digests, now.digest)
			if path != usersOwn {
				compare(path, withImports(dirs[0], path, now)) // The project's root sorts first.
			}
		}
	}
	return changes
}
