// Package inprocess provides subagents that are agents of this runtime.
package inprocess

import (
	"context"
	"errors"
	"sync"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/prompt"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/longwork/subagent"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

// SpawnPlugin provides children that start with an empty conversation.
func SpawnPlugin() plugin.Definition {
	return define("spawn", false, func(*agent.Agent) []session.Event { return nil })
}

// ForkPlugin provides children that start with their parent's finished turns.
func ForkPlugin() plugin.Definition {
	return define("fork", true, func(parent *agent.Agent) (seed []session.Event) {
		parent.Session().View(func(tx *session.Tx) {
			if ends := tx.Seqs(string(session.TurnEnd)); len(ends) > 0 {
				seed = tx.Events()[:ends[len(ends)-1]+1]
			}
		})
		return seed
	})
}

type config struct {
	ProviderName string `json:"providerName,omitzero" doc:"the name by which other rows ask for this provider"`
}

func define(kind string, inherits bool, seed func(*agent.Agent) []session.Event) plugin.Definition {
	return plugin.Define("subagent-"+kind+"-in-process", config{kind}, func(c *cordis.Context, config config) error {
		provider := subagent.Provider{Seed: seed, Isolation: subagent.GivenTree, SubagentProvider: wire.SubagentProvider{
			Name:                  config.ProviderName,
			InheritsParentContext: inherits,
			OutputSchema:          true,
			DepthLimit:            true,
			ToolFilter:            true,
			Persona:               true,
		}}
		provider.Start = func(
			ctx context.Context, parent *agent.Agent, request subagent.Request,
		) (*subagent.Run, error) {
			return start(ctx, c, &provider, parent, request)
		}
		return subagent.Key.Use(c).Register(c, provider)
	}, subagent.Key, agent.Key, tools.Key, prompt.Key)
}

func start(
	ctx context.Context, c *cordis.Context, provider *subagent.Provider, parent *agent.Agent, request subagent.Request,
) (*subagent.Run, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	spec, err := subagent.ChildSpec(c, provider, subagent.OneShot, parent, request)
	if err != nil {
		return nil, err
	}
	var report *structuredOutput
	if request.OutputSchema != nil {
		report = &structuredOutput{schema: request.OutputSchema}
		describe := spec.Setup
		spec.Setup = func(child *agent.Agent) error { return errors.Join(describe(child), report.install(c, child)) }
	}
	// The parent owns the child, so that removing this provider leaves the run alive.
	child, err := agent.Key.Use(c).Start(parent.Context(), spec)
	if err != nil {
		return nil, err
	}
	if err := child.Followup(subagent.Task(parent, request.Prompt)); err != nil {
		child.Dispose()
		return nil, err
	}
	aborting, abort := context.WithCancel(ctx)
	context.AfterFunc(aborting, func() { child.Cancel(session.Cause{Kind: agent.ByParent}, false) })
	wait := sync.OnceValues(func() (subagent.Result, error) {
		return await(aborting, child, len(spec.Seed), report), nil
	})
	dispose := func() error {
		abort()
		child.Dispose()
		return nil
	}
	return &subagent.Run{ID: child.ID(), Agent: child, Wait: wait, Dispose: dispose}, nil
}

// await returns what came of the child's events after its seed. report may be nil.
func await(aborting context.Context, child *agent.Agent, seedLength int, report *structuredOutput) subagent.Result {
	// Waiting for its own children too keeps their answers from being lost.
	if child.WhenSettled(aborting) != nil {
		child.Cancel(session.Cause{Kind: agent.ByParent}, false)
		_ = child.WhenIdle(context.Background())
	}
	result := subagent.Outcome(child.Session().Events()[seedLength:])
	if report != nil {
		report.complete(&result)
	}
	if aborting.Err() != nil && result.StopReason != subagent.Completed {
		result.StopReason, result.Cause = subagent.Aborted, subagent.Stopped(subagent.Aborted).Cause
	}
	return result
}
