// Package engine runs workflow scripts in worker processes.
package engine

import (
	"context"
	"encoding/json"
	"errors"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/dsh-go/dsh/ctxsvc/script"
	"github.com/dsh-go/dsh/ctxsvc/session"
	"github.com/dsh-go/dsh/ctxsvc/subagent"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workflow"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
	"github.com/dsh-go/dsh/runtime/schema"
)

type config struct {
	Provider            string `json:"provider,omitzero" doc:"The subagent provider that starts children."`
	MaxConcurrentAgents int    `json:"maxConcurrentAgents,omitzero" min:"0" doc:"Children of one run at a time; 0 is 4 for each CPU, within 8 to 16."`
	MaxTotalAgents      int64  `json:"maxTotalAgents,omitzero" min:"1" doc:"agent() calls in one run."`
	MaxItemsPerCall     int64  `json:"maxItemsPerCall,omitzero" min:"1" doc:"Entries in one parallel() or pipeline() call."`
	SyncTimeoutMs       int64  `json:"syncTimeoutMs,omitzero" min:"1" doc:"How long a script may compute without waiting for a child."`
	DisposeGraceMs      int64  `json:"disposeGraceMs,omitzero" min:"0" doc:"How long a run that is over waits for its script and children to stop."`
	MaxMemoryMb         int    `json:"maxMemoryMb,omitzero" min:"1" doc:"The memory of one script."`
	MaxDepth            int    `json:"maxDepth,omitzero" min:"0" doc:"How deeply workflow() may nest."`
	TokenBudget         int    `json:"tokenBudget,omitzero" min:"0" doc:"The tokens that one run may spend, unless a person gives it a budget; 0 is no limit."`
}

type engine struct {
	config
	c          *cordis.Context
	subagents  *subagent.Service
	pool       *script.Pool
	metaSchema func() *schema.Schema
	unloaded   atomic.Bool
	store      session.Store
	running    sync.Map // id to *run
}

// Plugin provides [workflow.Key] and [workflow.RunsKey]. The program must call
// [script.ServeIfWorker].
func Plugin() plugin.Definition {
	defaults := config{Provider: "spawn", MaxTotalAgents: 1000, MaxItemsPerCall: 4096, SyncTimeoutMs: 5000, DisposeGraceMs: 5000, MaxMemoryMb: 512, MaxDepth: 3}
	return plugin.Define("workflow-worker-thread", defaults, func(c *cordis.Context, config config) error {
		if config.MaxConcurrentAgents == 0 {
			config.MaxConcurrentAgents = min(max(4*runtime.GOMAXPROCS(0), 8), 16)
		}
		e := &engine{
			config: config, c: c, subagents: subagent.Key.Use(c), store: session.StoreKey.Use(c),
			pool: script.NewPool(config.MaxMemoryMb), metaSchema: sync.OnceValue(schema.For[wire.WorkflowMeta]),
		}
		if err := c.Defer("script workers", e.unload); err != nil {
			return err
		}
		return errors.Join(workflow.Key.Provide(c, e), workflow.RunsKey.Provide(c, e))
	}, subagent.Key, session.StoreKey)
}

func (e *engine) unload() error {
	e.unloaded.Store(true)
	e.pool.Close()
	return nil
}

func (e *engine) Run(ctx context.Context, request workflow.Request) (none wire.WorkflowResult, err error) {
	if e.unloaded.Load() {
		return none, errors.New("the workflow engine has been unloaded")
	}
	if request.Parent == nil {
		return none, workflow.InvalidArgument.Errorf("a workflow needs an agent to own its children")
	}
	log, past, err := e.open(ctx, &request)
	if err != nil {
		return none, err
	}
	defer log.Close()
	if request.Name != "" {
		switch found, err := e.library(request.Parent).Find(request.Name); {
		case err == nil:
			request.Meta, request.Script = found.Meta, found.Script
		case request.Script == "" || !errors.Is(err, workflow.NotSaved): // a resume has the journal's copy
			return none, err
		}
	}
	meta, err := e.readMeta(request.Meta)
	if err != nil {
		return none, workflow.MetaInvalid.Errorf("invalid workflow meta: %w", err)
	}
	r := newRun(ctx, e, request, meta, log, past)
	defer r.interrupt(nil)
	compiled, err := e.pool.Compile(r.job(request.WorkflowRequest, past))
	if err != nil {
		return none, compileError(request.Script, err)
	}
	defer compiled.Close()
	if r.provider, r.maxAgents, err = e.policy(request.WorkflowRequest); err != nil {
		return none, err
	}
	if err := r.begin(ctx, request, past); err != nil {
		return none, err
	}
	e.running.Store(log.ID(), r)
	defer e.running.CompareAndDelete(log.ID(), r)
	return r.execute(compiled), nil
}

// readMeta lists everything that is wrong with raw.
func (e *engine) readMeta(raw json.RawMessage) (meta wire.WorkflowMeta, err error) {
	violations, _ := errors.AsType[schema.Violations](e.metaSchema().Validate(raw, "meta"))
	refuseEmpty := func(value any, path ...any) {
		if value == "" {
			violations = append(violations, schema.Violation{Path: path, Problem: "must not be empty"})
		}
	}
	fields, _ := jsonx.Decode[map[string]any](raw)
	refuseEmpty(fields["name"], "meta", "name")
	refuseEmpty(fields["description"], "meta", "description")
	phases, _ := fields["phases"].([]any)
	for i, phase := range phases {
		phase, _ := phase.(map[string]any)
		refuseEmpty(phase["title"], "meta", "phases", i, "title")
	}
	if len(violations) > 0 {
		return meta, violations
	}
	return jsonx.Decode[wire.WorkflowMeta](raw)
}

func compileError(source string, err error) error {
	switch {
	case errors.Is(err, script.NoWorker), errors.Is(err, script.Crashed):
		return err
	case errors.Is(err, script.NotJSON):
		return workflow.InvalidArgument.Errorf("args must be JSON: %w", err)
	case regexp.MustCompile(`^(?:[\s\x{FEFF}]|//.*|/\*(?s:.*?)\*/)*export\s+const\s+meta\b`).MatchString(source):
		return workflow.ScriptParse.Errorf("the script begins with `export const meta`: remove that statement and pass its data in the meta field")
	}
	return workflow.ScriptParse.Errorf("the workflow script does not parse: %w", err)
}

// policy returns the subagent provider and the cap on children for a request.
func (e *engine) policy(request wire.WorkflowRequest) (provider string, maxAgents int64, err error) {
	provider, maxAgents = e.Provider, e.MaxTotalAgents
	if request.SubagentProvider != nil {
		provider = *request.SubagentProvider
	}
	if request.MaxTotalAgents != nil {
		maxAgents = *request.MaxTotalAgents
	}
	if provider == "" || provider != strings.TrimSpace(provider) {
		return "", 0, workflow.InvalidArgument.Errorf("subagentProvider must be a name with no space around it, not %q", provider)
	}
	if _, err := e.subagents.Provider(provider); err != nil {
		return "", 0, workflow.AgentStart.Errorf("%w", err)
	}
	if maxAgents < 1 || maxAgents > e.MaxTotalAgents {
		return "", 0, workflow.InvalidArgument.Errorf("maxTotalAgents must be from 1 to the engine's cap of %d, not %d", e.MaxTotalAgents, maxAgents)
	}
	return provider, maxAgents, nil
}
