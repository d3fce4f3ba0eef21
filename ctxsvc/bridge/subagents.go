package bridge

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/google/uuid"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/longwork/subagent"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/schema"
	"github.com/dsh-go/dsh/runtime/wasm"
)

const maxSubagentOutputBytes = 1 << 20

func subagentAPI(all *guests) family {
	return family{
		bindings: []wasm.Binding{bindHook(wire.ProvideSubagents, all.provideSubagents)},
		grants: []GrantKind{{
			Syntax: "subagents:NAME", Code: "MAY_PROVIDE_SUBAGENTS",
			May:   "provide the subagents %s: read each task that is delegated to one, and answer it",
			check: checkProviderName, wanted: namesOf(wire.ProvideSubagents),
		}},
	}
}

// subagentProvider runs each child as one call to a guest.
type subagentProvider struct {
	module string
	call   func(context.Context, wire.SubagentTask) (wire.SubagentResult, error)
}

func (all *guests) provideSubagents(
	guest wasm.Caller, spec wire.Named, call func(context.Context, wire.SubagentTask) (wire.SubagentResult, error),
) error {
	if err := checkProviderName(spec.Name); err != nil {
		return err
	}
	if !slices.Contains(grantsOf(guest, "subagents"), spec.Name) {
		return needsGrant("providing subagents", "subagents:"+spec.Name)
	}
	own, err := all.hold(guest.Context)
	if err != nil {
		return err
	}
	provider := subagent.Provider{
		SubagentProvider: wire.SubagentProvider{Name: spec.Name, OutputSchema: true, DepthLimit: true, Persona: true},
		Start:            subagentProvider{guest.Module, call}.start,
	}
	if old := own.subagents[spec.Name]; old != nil { // The row's grants changed, and a name has room for one provider.
		old.Dispose()
	}
	own.subagents[spec.Name], err = guest.Context.Effect("subagent provider", func(c *cordis.Context) error {
		return subagent.Key.Use(c).Register(c, provider)
	})
	return err
}

func (p subagentProvider) start(
	ctx context.Context, parent *agent.Agent, request subagent.Request,
) (*subagent.Run, error) {
	if _, err := request.Depth(parent); err != nil {
		return nil, err
	}
	ctx, err := deeper(agent.With(ctx, parent))
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	var result subagent.Result
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer cancel()
		result = p.run(ctx, parent, request)
	}()
	wait := func() (subagent.Result, error) {
		<-done
		return result, nil
	}
	dispose := func() error {
		cancel()
		<-done
		return nil
	}
	return &subagent.Run{ID: uuid.NewString(), Wait: wait, Dispose: dispose}, nil
}

func (p subagentProvider) run(ctx context.Context, parent *agent.Agent, request subagent.Request) subagent.Result {
	reply, err := p.call(ctx, wire.SubagentTask{
		Parent:       describeAgent(parent),
		Prompt:       request.Prompt,
		Label:        request.Label,
		Provider:     request.Options.Provider,
		Model:        request.Options.Model,
		Persona:      request.Persona,
		OutputSchema: request.OutputSchema,
	})
	if ctx.Err() != nil {
		return subagent.Stopped(subagent.Aborted)
	}
	if err == nil {
		err = p.check(reply)
	}
	if err != nil {
		failure := failureOf(err)
		return subagent.Failed(failure.Code.Errorf("%s", failure.Message))
	}
	result := subagent.Stopped(subagent.Completed)
	if reason := subagent.StopReason(reply.StopReason); reason != "" && reason != subagent.Completed {
		result = subagent.Stopped(reason)
	} else if request.OutputSchema != nil {
		result = p.structured(request.OutputSchema, reply.Value)
	}
	result.Output, result.Tokens = reply.Output, reply.Tokens
	return result
}

func (p subagentProvider) check(reply wire.SubagentResult) error {
	reasons := []subagent.StopReason{"", subagent.Completed, subagent.MaxTokens, subagent.Refusal}
	switch {
	case !slices.Contains(reasons, subagent.StopReason(reply.StopReason)):
		return wasm.BadMessage.Errorf("plugin %s gave the unknown stopReason %.40q", p.module, reply.StopReason)
	case reply.Tokens < 0:
		return wasm.BadMessage.Errorf("plugin %s reported a negative usage", p.module)
	case len(reply.Output)+len(reply.Value) > maxSubagentOutputBytes:
		return wire.OverLimit.Errorf("plugin %s gave a result of over %d MiB", p.module, maxSubagentOutputBytes>>20)
	}
	return nil
}

func (p subagentProvider) structured(outputSchema, value json.RawMessage) subagent.Result {
	if isNull(value) {
		return subagent.Failed(subagent.NoStructuredOutput.Errorf("plugin %s gave no value", p.module))
	}
	compiled, err := schema.CompileObject(outputSchema)
	if err == nil {
		err = compiled.Decode(value, new(json.RawMessage))
	}
	if err != nil {
		const format = "plugin %s gave a value that does not fit the schema: %s"
		return subagent.Failed(subagent.NoStructuredOutput.Errorf(format, p.module, err))
	}
	return subagent.Result{StopReason: subagent.Completed, Structured: value}
}
