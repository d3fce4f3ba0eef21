package loop

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/prompt"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
)

// ask gets and logs the model's message for a step, in as many attempts as the
// listeners allow.
func (l *loop) ask(
	ctx context.Context, step agent.Step, assembled prompt.Prompt,
) (message *llm.Message, reason string, err error) {
	for {
		route, request, err := l.prepare(ctx, step, assembled)
		if err != nil {
			return nil, "", err
		}
		reply, err := stream(ctx, step, route, request)
		switch {
		case ctx.Err() != nil:
			_, err := reply.log(step, route, l.tools, true)
			return nil, "", errors.Join(context.Cause(ctx), err)
		case err != nil:
			return nil, "", err
		case reply.Failure() == nil:
			message, err := reply.log(step, route, l.tools, false)
			return message, reply.Reason.Kind, err
		}
		retry, err := l.shouldRetry(ctx, agent.RequestFailure{Step: step, Route: route, Failure: reply.Failure()})
		if err != nil || !retry || ctx.Err() != nil {
			return nil, "", errors.Join(err, reply.Failure())
		}
	}
}

// shouldRetry asks plugins whether a failed request is to be made again.
func (l *loop) shouldRetry(ctx context.Context, failed agent.RequestFailure) (retry bool, err error) {
	compacted := watchHistory(failed.Agent)
	giveUp := func(context.Context) (bool, error) { return false, nil }
	retry, err = agent.RequestFailed.Run(ctx, failed.Agent.Context(), failed, giveUp)
	if err == nil && retry && compacted() {
		err = l.remind(ctx, failed.Step)
	}
	return retry, err
}

// prepare builds a request from the log, first logging what the log lacks.
func (l *loop) prepare(
	ctx context.Context, step agent.Step, assembled prompt.Prompt,
) (*llm.Route, *llm.Request, error) {
	a := step.Agent
	selected := func(context.Context) (llm.Config, error) { return a.Selection(), nil }
	chosen, err := agent.Request.Run(ctx, a.Context(), step, selected)
	if err != nil {
		return nil, nil, err
	}
	route, err := l.llm.Resolve(chosen)
	if err != nil {
		return nil, nil, err
	}
	config := route.Config
	defaults := session.AdapterDefaults{
		ReasoningEffort: chosen.ReasoningEffort == "" && config.ReasoningEffort != "",
		MaxTokens:       chosen.MaxTokens == 0 && config.MaxTokens != 0,
	}
	preamble := &session.Preamble{Config: config, Defaults: defaults, System: assembled.System, Tools: assembled.Tools}
	request := &llm.Request{
		Config:    config,
		System:    assembled.System,
		Tools:     assembled.Tools,
		SessionID: a.ID(),
		Cache:     a.RequestCache(),
		Images:    a.Session().Images(),
	}
	err = a.Session().Update(func(tx *session.Tx) error {
		request.Messages = tx.Surface().Messages
		return tx.LogRequest(preamble, route.ContextWindow)
	})
	return route, request, err
}

// streamed is as much of a reply as has arrived.
type streamed struct {
	llm.Reply
	chunkSeqs []int
}

// stream makes one attempt and logs each chunk as it comes.
func stream(ctx context.Context, step agent.Step, route *llm.Route, request *llm.Request) (*streamed, error) {
	reply := new(streamed)
	chunks, err := route.Call(ctx, step.Agent.Context(), request)
	if err != nil {
		return reply, err
	}
	for chunk := range chunks {
		err := step.Agent.Session().Update(func(tx *session.Tx) error {
			seq, err := session.AssistantChunk.Add(tx, session.Chunk{Step: step.Step, Chunk: chunk})
			if err == nil {
				reply.chunkSeqs = append(reply.chunkSeqs, seq)
			}
			return err
		})
		if err != nil {
			return reply, err
		}
		reply.Add(chunk)
	}
	return reply, nil
}

// log makes the reply a message of the history, unless it was cancelled before it
// said anything.
func (r *streamed) log(step agent.Step, route *llm.Route, known *tools.Service, cancelled bool) (*llm.Message, error) {
	source := llm.Source{Kind: llm.FromModel, Provider: route.Config.Provider, Model: route.Config.Model}
	message := llm.NewMessage(llm.Assistant, source, r.content(cancelled)...)
	if cancelled && len(message.Content) == 0 {
		return message, nil
	}
	logged := session.Reply{Step: step.Step, Message: message, Usage: r.Usage, Interrupted: cancelled}
	logged.Tools = displaysOf(known, step.Agent, message)
	return message, session.AssistantMessage.Append(step.Agent.Session(), logged, r.chunkSeqs...)
}

// content is what is kept of a reply. Calls that were cut short are dropped, and
// every other has an id of its own, since results are matched to calls by id.
func (r *streamed) content(cancelled bool) []llm.Block {
	blocks := slices.DeleteFunc(r.Blocks(), func(block llm.Block) bool {
		if block.Type == llm.ToolCall {
			return cancelled || r.Reason.Kind == llm.MaxTokens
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
