// Package hooks runs the commands that a user or a trusted project has attached to an
// agent's events, in Claude Code's format.
package hooks

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/agent/peragent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workspace/project"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

const (
	name = "hooks"
	// maxContinuations is how often hooks can keep one turn from ending.
	maxContinuations = 8
)

type runner struct {
	c        *cordis.Context
	projects *project.Service
	agents   peragent.State[progress]
}

// progress is what hooks have done for one agent.
type progress struct {
	started             bool
	turn, continuations int
}

// Plugin reads the files of hooks, and runs them.
func Plugin() plugin.Definition {
	return plugin.Simple(name, func(c *cordis.Context) error {
		r := &runner{c: c, projects: project.Key.Use(c)}
		return errors.Join(
			r.projects.Register(c, project.Kind{Path: "hooks.json", UsersOwn: true, Parse: parse}),
			r.projects.Register(c, project.Kind{Path: ".claude/settings.json", Parse: parse}),
			r.projects.Register(c, project.Kind{Path: ".claude/settings.local.json", Parse: parse}),
			r.agents.Attach(c),
			agent.PreStep.On(c, r.beforeStep),
			tools.PreExecute.On(c, r.beforeTool),
			tools.PostExecute.On(c, r.afterTool),
			agent.TurnStopping.On(c, r.beforeStop),
		)
	}, project.Key)
}

func joined(said []string) string { return text.Clip(strings.Join(said, "\n"), maxMessageChars) }

// messages words what hooks said for the model, as one message or none.
func messages(event string, said []string) []*llm.Message {
	if len(said) == 0 {
		return nil
	}
	display := wire.Display{Kind: wire.ShowNote, Subject: text.Line(event+": "+joined(said), 200)}
	source := llm.Source{Kind: llm.FromPlugin, Plugin: name, Form: "notice", Display: &display}
	return []*llm.Message{llm.NewText(source, "A "+event+" hook says:\n"+joined(said))}
}

func (r *runner) beforeStep(ctx context.Context, step agent.Step, next cordis.Next[agent.Entry]) (agent.Entry, error) {
	a := step.Agent
	if a.Owner() != nil || len(step.Input) == 0 || len(r.inForce(a, sessionStart, userPromptSubmit)) == 0 {
		return next(ctx)
	}
	var prompted []*llm.Message
	for _, m := range step.Input {
		if m.Source.Kind != llm.FromUser {
			continue
		}
		v := r.fire(ctx, occasion{agent: a, event: userPromptSubmit, input: map[string]any{"prompt": m.Text()}})
		if len(v.blocks) > 0 {
			r.projects.Tell(a, "a hook blocked this message: "+joined(v.blocks))
			return agent.Entry{Reject: true}, nil
		}
		prompted = append(prompted, messages(userPromptSubmit, v.contexts)...)
	}
	opening := r.start(ctx, a) // It comes last, so that a blocked message does not lose its context.
	entry, err := next(ctx)
	entry.Messages = slices.Concat(entry.Messages, opening, prompted)
	return entry, err
}

// start runs the hooks of a session's start, unless it has done so.
func (r *runner) start(ctx context.Context, a *agent.Agent) []*llm.Message {
	own, unlock := r.agents.Lock(a)
	defer unlock()
	if own.started || len(r.inForce(a, sessionStart)) == 0 {
		return nil
	}
	source := "startup"
	if _, hasRun := session.StepStart.Last(a.Session()); hasRun {
		source = "resume"
	}
	input := map[string]any{"source": source}
	v := r.fire(ctx, occasion{agent: a, event: sessionStart, names: []string{source}, input: input})
	own.started = ctx.Err() == nil
	if len(v.blocks) > 0 {
		r.projects.Tell(a, "a SessionStart hook failed: "+joined(v.blocks))
	}
	return messages(sessionStart, v.contexts)
}

func (r *runner) beforeStop(ctx context.Context, turn *agent.Turn) (*struct{}, error) {
	return nil, r.holdBack(ctx, turn)
}

// holdBack gives a turn another step if a hook objects to its end.
func (r *runner) holdBack(ctx context.Context, turn *agent.Turn) error {
	a, event := turn.Agent, stop
	if a.Owner() != nil {
		event = subagentStop
	}
	if len(r.inForce(a, event)) == 0 {
		return nil
	}
	own, unlock := r.agents.Lock(a)
	defer unlock()
	if own.turn != turn.Number {
		own.turn, own.continuations = turn.Number, 0
	}
	input := map[string]any{"stop_hook_active": own.continuations > 0, "last_assistant_message": lastReply(a)}
	v := r.fire(ctx, occasion{agent: a, event: event, input: input})
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case len(v.blocks) == 0:
		return nil
	case own.continuations == maxContinuations:
		const format = "the turn ends, though a %s hook still objects after %d more tries: %s"
		r.projects.Tell(a, fmt.Sprintf(format, event, maxContinuations, joined(v.blocks)))
		return nil
	}
	own.continuations++
	return a.Inject(messages(event, slices.Concat(v.blocks, v.contexts))[0])
}

func lastReply(a *agent.Agent) string {
	for _, m := range slices.Backward(a.Session().Surface().Messages) {
		if m.Role == llm.Assistant {
			return m.Text()
		}
	}
	return ""
}
