package loop

import (
	"context"
	"errors"

	"github.com/dsh-go/dsh/ctxsvc/agent"
	"github.com/dsh-go/dsh/ctxsvc/llm"
	"github.com/dsh-go/dsh/ctxsvc/session"
	"github.com/dsh-go/dsh/ctxsvc/tools"
	"github.com/dsh-go/dsh/runtime/fault"
)

// runTools runs the calls of a message. Each gets a logged result, whatever happens.
func (l *loop) runTools(ctx context.Context, step agent.Step, message *llm.Message, limit int) (outcome, error) {
	a := step.Agent
	calls := make(chan *tools.Call, len(message.Content))
	arguments := map[*tools.Call]string{}
	for _, block := range message.Content {
		if block.Type == llm.ToolCall {
			call := tools.NewCall(a, block.ID, block.Name, block.Arguments)
			arguments[call] = block.Arguments
			calls <- call
		}
	}
	if close(calls); len(calls) == 0 {
		return answered, nil
	}
	result := continuing
	seqs := map[*tools.Call]int{}
	var failed error
	log := func(fn func(*session.Tx) error) { failed = errors.Join(failed, a.Session().Update(fn)) }
	l.tools.RunBatch(ctx, tools.Batch{
		Calls: calls,
		Limit: limit,
		Begin: func(call *tools.Call) {
			log(func(tx *session.Tx) (err error) {
				seqs[call], err = session.ToolCall.Add(tx, session.Call{Step: step.Step, CallID: call.ID, Name: call.Name, Arguments: arguments[call]})
				return err
			})
		},
		End: func(call *tools.Call, r tools.Result) {
			if r.Concludes {
				result = answered
			}
			log(func(tx *session.Tx) error { return logResult(tx, step, call, r, seqs[call]) })
		},
	})
	return result, errors.Join(failed, context.Cause(ctx))
}

func logResult(tx *session.Tx, step agent.Step, call *tools.Call, r tools.Result, callSeq int) error {
	logged := session.Result{Step: step.Step, Message: llm.NewToolResult(call.ID, r.Text, r.Err != nil), Meta: r.Meta}
	if code := fault.CodeOf(r.Err); code != fault.Unknown {
		logged.Error = &session.ResultError{Name: "ToolError", Code: code}
	}
	_, err := session.ToolResult.Add(tx, logged, callSeq)
	if err != nil && logged.Meta != nil { // a call must not go unanswered for want of its decoration
		logged.Meta = nil
		_, err = session.ToolResult.Add(tx, logged, callSeq)
	}
	a := step.Agent
	return errors.Join(err, a.Splice(tx, agent.NextStep, len(a.Inbox(tx).NextStep), 0, r.Contexts...))
}
