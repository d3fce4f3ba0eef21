package loop

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/dsh-go/dsh/ctxsvc/agent"
	"github.com/dsh-go/dsh/ctxsvc/llm"
	"github.com/dsh-go/dsh/ctxsvc/prompt"
	"github.com/dsh-go/dsh/ctxsvc/session"
)

// ask gets and logs the model's message for a step, in as many attempts as the
// listeners allow.
func (l *loop) ask(ctx context.Context, step agent.Step, assembled prompt.Prompt) (_ *llm.Message, reason string, _ error) {
	a := step.Agent
	for {
		route, request, err := l.prepare(ctx, step, assembled)
		if err != nil {
			return nil, "", err
		}
		reply, chunks, err := stream(ctx, step, route, request)
		cancelled := ctx.Err() != nil
		source := llm.Source{Kind: llm.FromModel, Provider: route.Config.Provider, Model: route.Config.Model}
		logged := session.Reply{Step: step.Step, Message: llm.NewMessage(llm.Assistant, source, content(reply, cancelled)...), Usage: reply.Usage}
		switch {
		case cancelled:
			if logged.Interrupted = true; len(logged.Message.Content) > 0 {
				err = session.AssistantMessage.Append(a.Session(), logged, chunks...)
			}
			return nil, "", errors.Join(context.Cause(ctx), err)
		case err != nil:
			return nil, "", err
		case reply.Failure() == nil:
			return logged.Message, reply.Reason.Kind, session.AssistantMessage.Append(a.Session(), logged, chunks...)
		}
		failure := agent.RequestFailure{Step: step, Route: route, Failure: reply.Failure()}
		generation := a.Session().Surface().Generation
		retry, err := agent.RequestFailed.Run(ctx, a.Context(), failure, func(context.Context) (bool, error) { return false, nil })
		if err == nil && retry && a.Session().Surface().Generation != generation {
			err = l.remind(ctx, step)
		}
		if err != nil || !retry || ctx.Err() != nil {
			return nil, "", errors.Join(err, failure.Failure)
		}
	}
}

// prepare builds a request from the log, first logging what the log lacks.
func (l *loop) prepare(ctx context.Context, step agent.Step, assembled prompt.Prompt) (*llm.Route, *llm.Request, error) {
	a := step.Agent
	config, err := agent.Request.Run(ctx, a.Context(), step, func(context.Context) (llm.Config, error) { return a.Selection(), nil })
	if err != nil {
		return nil, nil, err
	}
	route, err := l.llm.Resolve(config)
	if err != nil {
		return nil, nil, err
	}
	preamble := &session.Preamble{Config: route.Config, System: assembled.System, Tools: assembled.Tools, Defaults: session.AdapterDefaults{
		ReasoningEffort: config.ReasoningEffort == "" && route.Config.ReasoningEffort != "",
		MaxTokens:       config.MaxTokens == 0 && route.Config.MaxTokens != 0,
	}}
	request := &llm.Request{Config: route.Config, System: assembled.System, Tools: assembled.Tools, SessionID: a.ID()}
	err = a.Session().Update(func(tx *session.Tx) error {
		request.Messages = tx.Surface().Messages
		if err := a.LogPreamble(tx, preamble); err != nil {
			return err
		}
		current := session.Route{Provider: route.Config.Provider, Model: route.Config.Model, ContextWindow: route.ContextWindow}
		if last, _ := session.RequestContext.LastIn(tx); last != current {
			_, err = session.RequestContext.Add(tx, current)
		}
		return err
	})
	return route, request, err
}

func stream(ctx context.Context, step agent.Step, route *llm.Route, request *llm.Request) (reply *llm.Reply, seqs []int, err error) {
	reply = new(llm.Reply)
	chunks, err := route.Call(ctx, step.Agent.Context(), request)
	if err != nil {
		return reply, nil, err
	}
	for chunk := range chunks {
		err = step.Agent.Session().Update(func(tx *session.Tx) error {
			seq, err := session.AssistantChunk.Add(tx, session.Chunk{Step: step.Step, Chunk: chunk})
			seqs = append(seqs, seq)
			return err
		})
		if reply.Add(chunk); err != nil {
			break
		}
	}
	return reply, seqs, err
}

// content is what is kept of a reply. Calls that were cut short are dropped, and
// every other has an id of its own, since results are matched to calls by id.
func content(reply *llm.Reply, cancelled bool) []llm.Block {
	blocks := slices.DeleteFunc(reply.Blocks(), func(block llm.Block) bool {
		if block.Type == llm.ToolCall {
			return cancelled || reply.Reason.Kind == llm.MaxTokens
		}
		return cancelled && strings.TrimSpace(block.Text) == ""
	})
	taken := map[string]bool{"": true}
	for i := range blocks {
		if block := &blocks[i]; block.Type == llm.ToolCall {
			if taken[block.ID] {
				block.ID = "call_" + uuid.NewString()
			}
			taken[block.ID] = true
		}
	}
	return blocks
}
