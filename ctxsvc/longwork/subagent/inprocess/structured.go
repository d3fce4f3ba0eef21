package inprocess

import (
	"context"
	"encoding/json"
	"errors"
	"sync"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/prompt"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/longwork/subagent"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
)

const (
	toolName    = "structured_output"
	description = "Deliver your final answer. Call this once, when the work is done; it ends your task."
	guidance    = "Your answer is read by a program. " +
		"It counts only if you deliver it by calling the structured_output tool once, " +
		"with arguments that fit its schema. An answer written as text is discarded."
	reminder = "You have not delivered an answer. Call the structured_output tool now with your result; " +
		"text is discarded."
)

// structuredOutput collects the one value that a child is asked for.
type structuredOutput struct {
	schema json.RawMessage

	mu       sync.Mutex
	staged   json.RawMessage
	pending  *tools.Call // pending is the call whose success the staged value waits for.
	value    json.RawMessage
	reminded bool
}

func (s *structuredOutput) install(c *cordis.Context, child *agent.Agent) error {
	type recorded struct {
		Recorded bool `json:"recorded"`
	}
	tool := tools.Define(tools.Tool{Name: toolName, Display: wire.Shows(wire.DelegateTool),
		Description: description, Parameters: s.schema, ReadOnly: true},
		func(_ context.Context, call *tools.Call, _ struct{}) (recorded, error) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.staged, s.pending = call.Args, call
			call.Conclude()
			return recorded{true}, nil
		}, nil)
	scope := child.Context()
	return errors.Join(
		tools.Key.Use(c).Register(scope, tool),
		tools.Key.Use(c).Guard(scope, s.guard),
		tools.Finished.On(scope, s.commit),
		agent.TurnStopping.On(scope, s.remind),
		prompt.Key.Use(c).Section(scope, prompt.Section{Name: "tool:" + toolName, Order: 190, Text: guidance}),
	)
}

// commit keeps the value once its call, and every call around it, has succeeded.
func (s *structuredOutput) commit(outcome tools.Outcome) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case outcome.Call != s.pending:
	case outcome.Result.Err != nil:
		s.pending = nil
	case outcome.Call.Parent != nil:
		s.pending = outcome.Call.Parent
	default:
		s.pending, s.value = nil, s.staged
	}
	return nil
}

func (s *structuredOutput) guard(context.Context, *tools.Call) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.value != nil {
		return errors.New("your answer has been delivered, so no more tools can be called")
	}
	return nil
}

func (s *structuredOutput) remind(_ context.Context, turn *agent.Turn) (*struct{}, error) {
	// It may be waiting for children of its own, whose answers will start another turn.
	var waiting bool
	turn.Agent.Session().View(func(tx *session.Tx) { waiting = turn.Agent.Outstanding(tx)[agent.ChildWork] > 0 })
	s.mu.Lock()
	due := s.value == nil && !s.reminded && !waiting && !turn.Truncated
	s.reminded = s.reminded || due
	s.mu.Unlock()
	if !due {
		return nil, nil
	}
	source := llm.Source{Kind: llm.FromPlugin, Plugin: "structured-output", Form: "notice"}
	return nil, turn.Agent.Inject(llm.NewText(source, reminder))
}

func (s *structuredOutput) complete(result *subagent.Result) {
	s.mu.Lock()
	defer s.mu.Unlock()
	result.Structured = s.value
	if s.value == nil && result.StopReason == subagent.Completed {
		result.StopReason = subagent.Errored
		result.Cause = &fault.Error{
			Code:    subagent.NoStructuredOutput,
			Message: "the child answered in text, even after a reminder to call " + toolName,
		}
	}
}
