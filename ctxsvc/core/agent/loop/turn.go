package loop

import (
	"context"
	"errors"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/prompt"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
)

// outcome is how a step ended.
type outcome int

const (
	answered   outcome = iota // the model called no tool, or one that concludes the turn
	continuing                // it has results to read
	truncated                 // it ran out of tokens
)

// turn takes steps until the model has answered and no input waits.
func (l *loop) turn(ctx context.Context, turn *agent.Turn) error {
	if err := agent.TurnStarting.Run(ctx, turn.Agent.Context(), turn); err != nil {
		return err
	}
	input := turn.Input
	for number := 1; ; number++ {
		step := agent.Step{Agent: turn.Agent, Step: session.Step{Turn: turn.Number, Step: number}, Input: input}
		assembled, entry, err := l.plan(ctx, step)
		if err != nil {
			return err
		}
		if entered, err := enter(ctx, turn, step.Step, entry); err != nil || !entered {
			return err
		}
		outcome, err := l.step(ctx, step, assembled)
		if err != nil {
			return err
		}
		if outcome == truncated {
			turn.Truncated = true
		}
		if outcome != continuing {
			if finished, err := finish(ctx, turn); err != nil || finished {
				return err
			}
		}
		if input, err = turn.Claim(); err != nil {
			return err
		}
	}
}

// plan works out a step's prompt, and lets plugins add to its input or refuse it.
func (l *loop) plan(ctx context.Context, step agent.Step) (prompt.Prompt, agent.Entry, error) {
	a := step.Agent
	compacted := watchHistory(a)
	assembled, err := l.assemble(ctx, a)
	if err != nil {
		return assembled, agent.Entry{}, err
	}
	entry, err := agent.PreStep.Run(ctx, a.Context(), step, func(ctx context.Context) (_ agent.Entry, err error) {
		if compacted() { // by a listener, which can change what the sections say
			assembled, err = l.assemble(ctx, a)
		}
		return agent.Entry{Messages: l.withRuntimeContext(a, step.Input, assembled.Context)}, err
	})
	return assembled, entry, err
}

// watchHistory returns a function that reports whether any of what the model has
// seen has been replaced since.
func watchHistory(a *agent.Agent) func() bool {
	generation := a.Session().Surface().Generation
	return func() bool { return a.Session().Surface().Generation != generation }
}

func (l *loop) assemble(ctx context.Context, a *agent.Agent) (prompt.Prompt, error) {
	offered, err := l.tools.Offered(a)
	if err != nil {
		return prompt.Prompt{}, err
	}
	schemas := make([]llm.Tool, len(offered))
	for i, tool := range offered {
		schemas[i] = llm.Tool{Name: tool.Name, Description: tool.Description, Parameters: tool.Parameters}
	}
	return l.prompt.Assemble(ctx, a, schemas)
}

// enter logs the start of a step and its input, or else ends the turn. It is one
// critical section, so no cancellation or pause can come between check and log.
func enter(ctx context.Context, turn *agent.Turn, step session.Step, entry agent.Entry) (entered bool, err error) {
	err = turn.Agent.Session().Update(func(tx *session.Tx) error {
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case entry.Reject || entry.Admit != nil && !entry.Admit(tx, entry.Messages):
			return turn.End(tx, session.Ending{Kind: session.Blocked})
		case step.Step == 1 && len(entry.Messages) == 0:
			return turn.End(tx, session.Ending{Kind: session.Completed})
		case slices.Contains(entry.Messages, nil):
			return errors.New("a pre-step listener gave a nil message")
		}
		if _, err := session.StepStart.Add(tx, step); err != nil {
			return err
		}
		if err := logInput(tx, entry.Messages); err != nil {
			_, unlogged := session.StepEnd.Add(tx, step)
			return errors.Join(err, unlogged)
		}
		entered = true
		return nil
	})
	return entered, err
}

func logInput(tx *session.Tx, messages []*llm.Message) error {
	for _, m := range messages {
		if _, err := session.UserMessage.Add(tx, m); err != nil {
			return err
		}
	}
	return nil
}

// step asks the model and runs the tools that it calls.
func (l *loop) step(ctx context.Context, step agent.Step, assembled prompt.Prompt) (_ outcome, err error) {
	defer func() { err = errors.Join(err, session.StepEnd.Append(step.Agent.Session(), step.Step)) }()
	config, err := l.config()
	if err != nil {
		return 0, err
	}
	message, reason, err := l.ask(ctx, step, assembled)
	if err != nil {
		return 0, err
	}
	if reason == llm.MaxTokens {
		return truncated, nil
	}
	return l.runTools(ctx, step, message, config.MaxParallelToolCalls)
}

// finish ends the turn unless there is input for another step, which plugins get
// a last chance to give.
func finish(ctx context.Context, turn *agent.Turn) (finished bool, err error) {
	a := turn.Agent
	var steered bool
	a.Session().View(func(tx *session.Tx) { steered = len(a.Inbox(tx).NextStep) > 0 })
	if !steered {
		if _, err := agent.TurnStopping.Run(ctx, a.Context(), turn); err != nil {
			return false, err
		}
	}
	if turn.Truncated {
		return turn.Finish(session.MaxTokens)
	}
	return turn.Finish(session.Completed)
}
