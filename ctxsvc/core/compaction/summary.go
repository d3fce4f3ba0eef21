package compaction

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/meter"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
)

const instruction = `Stop here and write a checkpoint of the conversation so far. ` +
	`Whoever carries on the work will have only
this, so keep all that they need. Write terse English notes under exactly these headings, in this order. Put "(none)"
under a heading that has nothing; leave none out.

## What the user wants
## Technical background
## Files
## Errors and their fixes
## Work still to do
## Work in progress
## Next action
## Other decisions and constraints

Give paths, commands, identifiers, error messages and numbers exactly. Keep the user's corrections and conditions, in
their own words where the wording matters. If the conversation holds an earlier <compacted-summary>, merge what still
holds into yours instead of copying it. Call no tool, write nothing but the checkpoint, and do not mention that anything
is being summarised or compacted.`

func frame(summary string) string {
	return "This checkpoint stands for the earlier conversation. " +
		"Treat it as known, and carry on without remarking on it.\n\n" +
		"<compacted-summary>\n" + summary + "\n</compacted-summary>"
}

// askModel covers the first end messages, or fewer if the model cannot take them all.
// The request starts as the last step's did, so the provider has it cached.
func (s *Service) askModel(ctx context.Context, a *agent.Agent, m meter.Measurement, end int) (*Summary, error) {
	request := llm.Request{Config: a.Selection(), SessionID: a.ID(), Purpose: llm.ForCompaction}
	request.Images = a.Session().Images()
	if preamble := preambleOf(a); preamble != nil {
		request.Config, request.System, request.Tools = preamble.Chosen(), preamble.System, preamble.Tools
	}
	policy := s.config.policyFor(request.Config)
	if policy.SummaryModel != "" {
		request.Config = llm.Config{Provider: policy.SummaryProvider, Model: policy.SummaryModel}
	}
	request.Config.MaxTokens, request.Config.Stop = policy.MaxTokens, nil
	route, err := s.llm.Resolve(request.Config)
	if err != nil {
		return nil, err
	}
	request.Config = route.Config
	for {
		nodes := m.Surface.Nodes[:end]
		reply, err := ask(ctx, a, route, withMessages(request, nodes))
		if err == nil {
			return accept(reply, route.Config, shadowOf(nodes, sum(m.Nodes[:end])))
		}
		end = beforeCall(nodes, end/2)
		if end == 0 || !errors.Is(err, llm.ContextWindowExceeded) {
			return nil, err
		}
	}
}

func withMessages(request llm.Request, nodes []session.Node) *llm.Request {
	for _, node := range nodes {
		if node.Visible() {
			request.Messages = append(request.Messages, node.Message)
		}
	}
	source := llm.Source{Kind: llm.FromPlugin, Plugin: sender}
	request.Messages = append(request.Messages, llm.NewText(source, instruction))
	return &request
}

func accept(reply *llm.Reply, config llm.Config, shadow Shadow) (*Summary, error) {
	text := strings.TrimSpace(llm.Join(reply.Blocks(), llm.Text))
	switch {
	case reply.Reason.Kind == llm.MaxTokens && config.MaxTokens == 0:
		return nil, errors.New("the model reached its server's limit before it had finished the summary")
	case reply.Reason.Kind == llm.MaxTokens:
		return nil, fmt.Errorf("the model ran out of its %d tokens: raise maxTokens of compaction-basic",
			config.MaxTokens)
	case text == "" || reply.Reason.Kind == llm.ToolCalls && !strings.Contains(text, "## "):
		// A tool call without a heading means that the model went on with the task.
		return nil, errors.New("the model wrote no summary")
	}
	summary, err := newSummary(text, shadow)
	if err != nil {
		return nil, err
	}
	summary.Provider, summary.Model, summary.MaxTokens = config.Provider, config.Model, config.MaxTokens
	summary.Usage = reply.Usage
	return summary, nil
}

func newSummary(text string, shadow Shadow) (*Summary, error) {
	if tokens := meter.EstimateMessage(llm.NewText(llm.Source{}, frame(text))); tokens >= shadow.Tokens {
		return nil, fmt.Errorf("the summary, of about %d tokens, is no smaller than the %d that it would replace",
			tokens, shadow.Tokens)
	}
	return &Summary{Summary: []llm.Block{{Type: llm.Text, Text: text}}, Shadow: shadow}, nil
}

// ask repeats a failed request for as long as the listeners of [llm.Retrying] say.
func ask(ctx context.Context, a *agent.Agent, route *llm.Route, request *llm.Request) (*llm.Reply, error) {
	ctx = agent.With(ctx, a)
	giveUp := func(context.Context) (bool, error) { return false, nil }
	retry := llm.Retry{Route: route}
	for {
		chunks, err := route.Call(ctx, a.Context(), request)
		if err != nil {
			return nil, err
		}
		reply := llm.Collect(chunks)
		if retry.Failure = reply.Failure(); retry.Failure == nil {
			return reply, nil
		}
		retry.Number++
		if retry.Number == 1 {
			retry.Since = time.Now()
		}
		again, err := llm.Retrying.Run(ctx, a.Context(), retry, giveUp)
		switch {
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case err != nil:
			return nil, err
		case !again:
			return nil, retry.Failure
		}
	}
}

func sum(numbers []int) (total int) {
	for _, n := range numbers {
		total += n
	}
	return total
}
