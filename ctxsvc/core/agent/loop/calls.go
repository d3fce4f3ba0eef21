package loop

import (
	"context"
	"errors"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/fault"
)

// runTools runs the calls of a message. Each gets a logged result, whatever happens.
func (l *loop) runTools(ctx context.Context, step agent.Step, message *llm.Message, limit int) (outcome, error) {
	log := &callLog{step: step, calls: map[string]loggedCall{}, outcome: continuing}
	calls := make(chan *tools.Call, len(message.Content))
	for _, block := range message.Content {
		if block.Type == llm.ToolCall {
			log.calls[block.ID] = loggedCall{arguments: block.Arguments}
			calls <- tools.NewCall(step.Agent, block.ID, block.Name, block.Arguments)
		}
	}
	close(calls)
	if len(calls) == 0 {
		return answered, nil
	}
	l.tools.RunBatch(ctx, tools.Batch{Calls: calls, Limit: limit, Begin: log.begin, End: log.end})
	return log.outcome, errors.Join(log.err, context.Cause(ctx))
}

// displaysOf returns how the tools that a message calls show. Logging that keeps a
// session looking the same after their plugins are gone.
func displaysOf(known *tools.Service, a *agent.Agent, message *llm.Message) map[string]wire.ToolDisplay {
	var displays map[string]wire.ToolDisplay
	for _, block := range message.Content {
		if block.Type != llm.ToolCall {
			continue
		}
		if displays == nil {
			displays = map[string]wire.ToolDisplay{}
		}
		displays[block.Name] = known.Display(a, block.Name)
	}
	return displays
}

// callLog writes the calls of one step, and their results, to the session.
type callLog struct {
	step    agent.Step
	calls   map[string]loggedCall // by id
	outcome outcome
	err     error
}

type loggedCall struct {
	arguments string // exactly as the model wrote them
	seq       int    // of its tool/call event
}

func (l *callLog) update(fn func(*session.Tx) error) {
	l.err = errors.Join(l.err, l.step.Agent.Session().Update(fn))
}

func (l *callLog) begin(call *tools.Call) {
	logged := l.calls[call.ID]
	event := session.Call{Step: l.step.Step, CallID: call.ID, Name: call.Name, Arguments: logged.arguments}
	l.update(func(tx *session.Tx) (err error) {
		logged.seq, err = session.ToolCall.Add(tx, event)
		return err
	})
	l.calls[call.ID] = logged
}

func (l *callLog) end(call *tools.Call, result tools.Result) {
	if result.Concludes {
		l.outcome = answered
	}
	images, err := storeImages(l.step.Agent.Session(), result.Images)
	if err != nil {
		result.Err = err
		result.Text += "\nError: the call's images cannot be shown: " + err.Error()
	}
	message := llm.NewToolResult(call.ID, result.Text, result.Err != nil, images...)
	logged := session.Result{Step: l.step.Step, Message: message, Meta: result.Meta}
	if code := fault.CodeOf(result.Err); code != fault.Unknown {
		logged.Error = &session.ResultError{Name: "ToolError", Code: code}
	}
	a, callSeq := l.step.Agent, l.calls[call.ID].seq
	l.update(func(tx *session.Tx) error {
		_, err := session.ToolResult.Add(tx, logged, callSeq)
		if err != nil && logged.Meta != nil { // Metadata that cannot be logged must not cost a call its result.
			logged.Meta = nil
			_, err = session.ToolResult.Add(tx, logged, callSeq)
		}
		return errors.Join(err, a.Splice(tx, agent.NextStep, len(a.Inbox(tx).NextStep), 0, result.Contexts...))
	})
}

// storeImages puts images on disk before the event that names them is logged.
func storeImages(s *session.Session, images []wire.ImageData) ([]llm.Block, error) {
	var blocks []llm.Block
	for _, image := range images {
		block, err := s.AddImage(image)
		if err != nil {
			return nil, err
		}
		blocks = append(blocks, block)
	}
	return blocks, nil
}
