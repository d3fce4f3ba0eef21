// Package engine runs workflow scripts in worker processes.
package engine

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/dsh-go/dsh/ctxsvc/core/script"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/longwork/subagent"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
	"github.com/dsh-go/dsh/runtime/schema"
)

type config struct {
	Provider            string `json:"provider,omitzero" doc:"The subagent provider that starts children."`
	MaxConcurrentAgents int    `json:"maxConcurrentAgents,omitzero" min:"0" doc:"Children of one run at a time; 0 is 4 for each CPU, within 8 to 16."`
	MaxTotalAgents      int64  `json:"maxTotalAgents,omitzero" min:"1" doc:"agent() calls in one run."`
	MaxItemsPerCall     int64  `json:"maxItemsPerCall,omitzero" min:"1" doc:"Entries in one parallel() or pipeline() call."`
	SyncTimeoutMs       int64  `json:"syncTimeoutMs,omitzero" min:"1" doc:"How long a script may compute without waiting for a child, in ms of processor time."`
	DisposeGraceMs      int64  `json:"disposeGraceMs,omitzero" min:"0" doc:"How long a run that is over waits for its script and children to stop, in ms."`
	MaxMemoryMb         int    `json:"maxMemoryMb,omitzero" min:"1" doc:"The memory of one script, in MiB."`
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
	defaults := config{
		Provider:        "spawn",
		MaxTotalAgents:  1000,
		MaxItemsPerCall: 4096,
		SyncTimeoutMs:   5000,
		DisposeGraceMs:  5000,
		MaxMemoryMb:     512,
		MaxDepth:        3,
	}
	return plugin.Define("workflow-worker-thread", defaults, func(c *cordis.Context, config config) error {
		e := &engine{
			config:     config,
			c:          c,
			subagents:  subagent.Key.Use(c),
			store:      session.StoreKey.Use(c),
			pool:       script.NewPool(config.MaxMemoryMb),
			metaSchema: sync.OnceValue(schema.For[wire.WorkflowMeta]),
		}
		if err := c.Defer("script workers", e.unload); err != nil {
			return err
		}
		return errors.Join(tools.Execute.On(c, e.warmUp), workflow.Key.Provide(c, e), workflow.RunsKey.Provide(c, e))
	}, subagent.Key, session.StoreKey)
}

func (e *engine) unload() error {
	e.unloaded.Store(true)
	e.pool.Close()
	return nil
}

// warmUp has a worker start while the plugin of a workflow's tool loads.
func (e *engine) warmUp(ctx context.Context, call *tools.Call, next cordis.Next[tools.Output]) (tools.Output, error) {
	if call.Tool != nil && call.Tool.Display.Kind == wire.WorkflowTool {
		e.pool.Warm()
	}
	return next(ctx)
}

func (e *engine) Run(ctx context.Context, request workflow.Request) (none wire.WorkflowResult, _ error) {
	if e.unloaded.Load() {
		return none, errors.New("the workflow engine has been unloaded")
	}
	if request.Parent == nil {
		return none, workflow.InvalidArgument.Errorf("a workflow needs an agent to own its children")
	}
	log, past, err := e.openJournal(ctx, &request)
	if err != nil {
		return none, err
	}
	defer log.Close()
	if err := e.loadSaved(ctx, &request); err != nil {
		return none, err
	}
	meta, err := e.readMeta(request.Meta)
	if err != nil {
		return none, workflow.MetaInvalid.Errorf("invalid workflow meta: %w", err)
	}

	r := newRun(ctx, e, request, meta, log, past)
	defer r.interrupt(nil)
	compiled, err := e.pool.Compile(r.job())
	if err != nil {
		return none, compileError(request.Script, err)
	}
	defer compiled.Close()
	if r.provider, r.maxAgents, err = e.policy(request.WorkflowRequest); err != nil {
		return none, err
	}
	if err := r.place(ctx); err != nil {
		return none, err
	}
	if err := r.begin(ctx); err != nil {
		return none, err
	}
	e.running.Store(log.ID(), r)
	defer e.running.CompareAndDelete(log.ID(), r)
	return r.execute(compiled), nil
}
