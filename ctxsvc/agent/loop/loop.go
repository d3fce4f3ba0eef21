// Package loop is the default agent loop: it asks the model, runs the tools that
// it calls, and repeats until nothing is owed.
package loop

import (
	"context"
	"errors"

	"github.com/dsh-go/dsh/ctxsvc/agent"
	"github.com/dsh-go/dsh/ctxsvc/llm"
	"github.com/dsh-go/dsh/ctxsvc/prompt"
	"github.com/dsh-go/dsh/ctxsvc/session"
	"github.com/dsh-go/dsh/ctxsvc/settings"
	"github.com/dsh-go/dsh/ctxsvc/tools"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

type config struct {
	MaxParallelToolCalls int `json:"maxParallelToolCalls,omitzero" min:"1"`
}

// rowConfig adds what the settings cannot change.
type rowConfig struct {
	config
	Agents []standing `json:"agents,omitzero" doc:"agents to start with the loop, each idle until a plugin gives it input"`
}

type loop struct {
	config func() (config, error)
	llm    *llm.Service
	tools  *tools.Service
	prompt *prompt.Service
}

// Plugin provides [agent.LoopKey].
func Plugin() plugin.Definition {
	return plugin.Define("agent-loop", rowConfig{config: config{MaxParallelToolCalls: 10}}, func(c *cordis.Context, row rowConfig) error {
		l := &loop{settings.Bind(c, "agent-loop", row.config), llm.Key.Use(c), tools.Key.Use(c), prompt.Key.Use(c)}
		return errors.Join(
			l.prompt.Variable(c, "provider", func(a *agent.Agent) string { return a.Selection().Provider }),
			l.prompt.Variable(c, "model", func(a *agent.Agent) string { return a.Selection().Model }),
			l.prompt.Variable(c, "cwd", (*agent.Agent).Cwd),
			agent.LoopKey.Provide(c, &agent.Loop{Context: c, Run: l.turn}),
			keep(c, row.Agents),
		)
	}, agent.Key, llm.Key, tools.Key, prompt.Key)
}

func (l *loop) turn(ctx context.Context, turn *agent.Turn) error {
	step := agent.Step{Agent: turn.Agent, Step: session.Step{Turn: turn.Number, Step: 1}, Input: turn.Input}
	for ; ; step.Step.Step++ {
		assembled, entered, err := l.enter(ctx, turn, step)
		if err != nil || !entered {
			return err
		}
		outcome, err := l.step(ctx, step, assembled)
		if err != nil {
			return err
		}
		turn.Truncated = turn.Truncated || outcome == truncated
		if outcome != continuing {
			if finished, err := finish(ctx, turn); finished || err != nil {
				return err
			}
		}
		if step.Input, err = turn.Claim(); err != nil {
			return err
		}
	}
}

func (l *loop) assemble(ctx context.Context, a *agent.Agent) (prompt.Prompt, error) {
	offered, err := l.tools.Offered(a)
	if err != nil {
		return prompt.Prompt{}, err
	}
	var schemas []llm.Tool
	for _, tool := range offered {
		schemas = append(schemas, llm.Tool{Name: tool.Name, Description: tool.Description, Parameters: tool.Parameters})
	}
	return l.prompt.Assemble(ctx, a, schemas)
}

// enter logs the start of a step and its input, or else ends the turn.
func (l *loop) enter(ctx context.Context, turn *agent.Turn, step agent.Step) (assembled prompt.Prompt, entered bool, err error) {
	a := step.Agent
	generation := a.Session().Surface().Generation
	if assembled, err = l.assemble(ctx, a); err != nil {
		return assembled, false, err
	}
	entry, err := agent.PreStep.Run(ctx, a.Context(), step, func(ctx context.Context) (_ agent.Entry, err error) {
		if a.Session().Surface().Generation != generation { // a listener has compacted the history
			assembled, err = l.assemble(ctx, a)
		}
		return agent.Entry{Messages: withRuntimeContext(a, step.Input, assembled.Context)}, err
	})
	if err != nil {
		return assembled, false, err
	}
	err = a.Session().Update(func(tx *session.Tx) error {
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case entry.Reject || entry.Admit != nil && !entry.Admit(tx, entry.Messages):
			return turn.End(tx, session.Ending{Kind: session.Blocked})
		case step.Step.Step == 1 && len(entry.Messages) == 0:
			return turn.End(tx, session.Ending{Kind: session.Completed})
		}
		for _, m := range entry.Messages {
			if m == nil {
				return errors.New("a pre-step listener gave a nil message")
			}
		}
		_, err := session.StepStart.Add(tx, step.Step)
		for _, m := range entry.Messages {
			if err == nil {
				_, err = session.UserMessage.Add(tx, m)
			}
		}
		entered = err == nil
		return err
	})
	return assembled, entered, err
}

type outcome int

const (
	answered   outcome = iota // the model called no tool, or one that concludes the turn
	continuing                // it has results to read
	truncated                 // it ran out of tokens
)

func (l *loop) step(ctx context.Context, step agent.Step, assembled prompt.Prompt) (_ outcome, err error) {
	defer func() { err = errors.Join(err, session.StepEnd.Append(step.Agent.Session(), step.Step)) }()
	config, err := l.config()
	if err != nil {
		return 0, err
	}
	message, reason, err := l.ask(ctx, step, assembled)
	switch {
	case err != nil:
		return 0, err
	case reason == llm.MaxTokens:
		return truncated, nil
	}
	return l.runTools(ctx, step, message, config.MaxParallelToolCalls)
}

// finish ends the turn unless there is input for another step.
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
