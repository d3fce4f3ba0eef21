package bridge

import (
	"context"
	"strings"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/longwork/budget"
	"github.com/dsh-go/dsh/ctxsvc/longwork/owned"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/wasm"
)

// forPlugin is the purpose of a request that a guest makes.
const forPlugin = "plugin"

func (all *owners) askModel(
	ctx context.Context, guest wasm.Caller, question wire.ModelQuestion,
) (none wire.ModelAnswer, _ error) {
	if strings.TrimSpace(question.Prompt) == "" {
		return none, wasm.BadMessage.Errorf("the prompt is blank")
	}
	o, err := all.of(guest)
	if err != nil {
		return none, err
	}
	// The plugin pays, and not also the agent that it may be serving.
	if ctx, err = deeper(agent.With(ctx, nil)); err != nil {
		return none, err
	}
	route, _, err := owned.ChooseModel(guest.Context, question.Model)
	if err != nil {
		return none, err
	}
	request := requestOf(guest, route, question)
	for attempt := 1; ; attempt++ {
		if err := o.ledger.Check(); err != nil {
			return none, err
		}
		chunks, err := route.Call(ctx, guest.Context, request)
		if err != nil {
			return none, err
		}
		reply := llm.Collect(budget.Metered(chunks, request, o.ledger.Charge))
		failure := reply.Failure()
		if failure == nil {
			text, truncated := llm.Join(reply.Blocks(), llm.Text), reply.Reason.Kind == llm.MaxTokens
			return wire.ModelAnswer{Text: text, Truncated: truncated, Usage: (*wire.ModelUsage)(reply.Usage)}, nil
		}
		if attempt > llm.FewRetries || !route.Retry.Allows(failure, attempt) {
			return none, failure
		}
		select {
		case <-time.After(route.Retry.Delay(failure, attempt)):
		case <-ctx.Done():
			return none, context.Cause(ctx)
		}
	}
}

func requestOf(guest wasm.Caller, route *llm.Route, question wire.ModelQuestion) *llm.Request {
	request := &llm.Request{Config: route.Config, System: question.System, Purpose: forPlugin}
	if question.MaxTokens > 0 {
		request.Config.MaxTokens = question.MaxTokens
	}
	asker := llm.Source{Kind: llm.FromPlugin, Plugin: serviceOf(guest)}
	model := llm.Source{Kind: llm.FromModel, Provider: route.Config.Provider, Model: route.Config.Model}
	for _, turn := range question.Earlier {
		answer := llm.NewMessage(llm.Assistant, model, llm.Block{Type: llm.Text, Text: turn.Answer})
		request.Messages = append(request.Messages, llm.NewText(asker, turn.Prompt), answer)
	}
	request.Messages = append(request.Messages, llm.NewText(asker, question.Prompt))
	return request
}
