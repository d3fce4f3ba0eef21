package bridge

import (
	"context"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/wasm"
)

const (
	maxNoteBytes = 64 << 10 // of one message or part of the runtime context
	maxNotes     = 256      // in one reply, or waiting in an inbox
)

func agentAPI(all *guests) family {
	return family{
		bindings: []wasm.Binding{
			bind(wire.SendMessage, sendMessage),
			bindNotice(all, wire.SessionStart, agent.SessionStart, startNotice),
			bindNotice(all, wire.AgentStatus, agent.StatusChanged, statusNotice),
			bindNotice(all, wire.AgentFailed, agent.Failed, failureNotice),
			bindNotice(all, wire.AgentDisposed, agent.Disposed, disposalNotice),
			bindListener(wire.PreStep, hearsAll, onPreStep),
			bindListener(wire.ChooseModel, hearsAll, onRequest),
			bindListener(wire.RequestFailed, hearsAll, onRequestFailed),
			bindListener(wire.TurnStopping, hearsAll, onTurnStopping),
			bindListener(wire.TurnEnded, hearsAll, onTurnEnded),
		},
		grants: []GrantKind{{
			Syntax: "events:agent", Code: "MAY_STEER_AGENTS",
			May: "see what agents are told, add to it, reject their steps and choose their models",
		}, {
			Syntax: "messages", Code: "MAY_MESSAGE",
			May: "send messages to the agent that it is serving, and wake it",
		}},
	}
}

func startNotice(e agent.Start) (*agent.Agent, wire.AgentNotice) {
	return e.Agent, wire.AgentNotice{Agent: describeAgent(e.Agent), Resumed: e.Resumed}
}

func statusNotice(e agent.StatusChange) (*agent.Agent, wire.AgentNotice) {
	return e.Agent, wire.AgentNotice{Agent: describeAgent(e.Agent), Status: string(e.Status)}
}

func failureNotice(e agent.Failure) (*agent.Agent, wire.AgentNotice) {
	return e.Agent, wire.AgentNotice{Agent: describeAgent(e.Agent), Error: fault.From(e.Err)}
}

// disposalNotice has no calling agent, since that agent has gone.
func disposalNotice(a *agent.Agent) (*agent.Agent, wire.AgentNotice) {
	return nil, wire.AgentNotice{Agent: describeAgent(a)}
}

func describeAgent(a *agent.Agent) (described wire.Agent) {
	if a != nil {
		described.ID, described.Cwd = a.ID(), a.Cwd()
		if a.Owner() != nil {
			described.Parent = a.Owner().ID()
		}
	}
	return described
}

func describeStep(step agent.Step) wire.Step {
	described := wire.Step{Agent: describeAgent(step.Agent), Turn: step.Turn, Step: step.Step.Step}
	for _, m := range step.Input {
		input := wire.Input{From: m.Source.Kind, Text: m.Text(), Images: wire.ImagesIn(m.Content)}
		described.Input = append(described.Input, input)
	}
	return described
}

func describeTurn(turn *agent.Turn) wire.Step {
	return describeStep(agent.Step{Agent: turn.Agent, Step: session.Step{Turn: turn.Number}, Input: turn.Input})
}

// notes is the one way in which a guest's words become messages, so none can pass
// for a person's or for a native plugin's.
func notes(guest wasm.Caller, texts ...string) (made []*llm.Message, _ error) {
	for i, text := range texts {
		if strings.TrimSpace(text) == "" {
			return nil, wasm.BadMessage.Errorf("plugin %s gave a blank message", guest.Module)
		} else if len(text) > maxNoteBytes || i == maxNotes {
			return nil, wire.OverLimit.Errorf("plugin %s gave a message of over %d KiB, or over %d at once",
				guest.Module, maxNoteBytes>>10, maxNotes)
		}
		source := llm.Source{Kind: llm.FromPlugin, Plugin: serviceOf(guest), Form: "notice"}
		made = append(made, llm.NewText(source, text))
	}
	return made, nil
}

func sendMessage(ctx context.Context, guest wasm.Caller, note wire.Note) (none abi.None, _ error) {
	a, err := callingAgent(ctx)
	if err != nil {
		return none, err
	}
	queue, ok := map[string]agent.Queue{"": agent.NextStep, "step": agent.NextStep, "turn": agent.NextTurn}[note.Wake]
	if !ok {
		return none, wasm.BadMessage.Errorf("wake must be step or turn, not %.40q", note.Wake)
	}
	made, err := notes(guest, note.Text)
	if err != nil {
		return none, err
	}
	if note.Subject != "" {
		made[0].Source.Display = &wire.Display{Kind: wire.ShowNote, Subject: note.Subject}
	}
	return none, a.Session().Update(func(tx *session.Tx) error {
		if inbox := a.Inbox(tx); len(inbox.NextStep)+len(inbox.NextTurn) >= maxNotes {
			return wire.OverLimit.Errorf("the agent already has %d messages waiting", maxNotes)
		}
		return a.Send(tx, queue, made[0], note.Wake != "")
	})
}

func onPreStep(l listener[wire.Step, wire.Entry]) error {
	listen := func(ctx context.Context, step agent.Step, next cordis.Next[agent.Entry]) (agent.Entry, error) {
		var entry agent.Entry
		var innerErr error
		asked := false
		reply, err := l.around(ctx, describeStep(step), func(ctx context.Context) (wire.Entry, error) {
			asked = true
			entry, innerErr = next(ctx)
			return wire.Entry{Reject: entry.Reject}, innerErr
		})
		switch {
		case err != nil || reply.Reject:
			return agent.Entry{Reject: true}, err
		case !asked: // The input comes from the rest of the waterfall, and must not be lost.
			entry, innerErr = next(ctx)
		}
		if innerErr != nil {
			return entry, innerErr
		}
		added, err := notes(l.Caller, reply.Notes...)
		entry.Messages = slices.Concat(entry.Messages, added)
		return entry, err
	}
	return agent.PreStep.On(l.Context, listen, l.options()...)
}

func onRequest(l listener[wire.Step, wire.Model]) error {
	listen := func(ctx context.Context, step agent.Step, next cordis.Next[llm.Config]) (llm.Config, error) {
		model, err := l.around(ctx, describeStep(step), func(ctx context.Context) (wire.Model, error) {
			c, err := next(ctx)
			return wire.Model(c), err
		})
		return llm.Config(model), err
	}
	return agent.Request.On(l.Context, listen, l.options()...)
}

func onRequestFailed(l listener[wire.Step, bool]) error {
	listen := func(ctx context.Context, failure agent.RequestFailure, next cordis.Next[bool]) (bool, error) {
		step := describeStep(failure.Step)
		step.Error = fault.From(failure.Failure)
		return l.around(ctx, step, next)
	}
	return agent.RequestFailed.On(l.Context, listen, l.options()...)
}

func onTurnStopping(l listener[wire.Step, bool]) error {
	return agent.TurnStopping.On(l.Context, func(ctx context.Context, turn *agent.Turn) (*struct{}, error) {
		if handled, err := l.ask(ctx, describeTurn(turn)); !handled {
			return nil, err
		}
		return new(struct{}), nil
	}, l.options()...)
}

func onTurnEnded(l listener[wire.Step, abi.None]) error {
	return agent.TurnEnded.On(l.Context, func(ctx context.Context, turn *agent.Turn) error {
		_, err := l.ask(ctx, describeTurn(turn))
		return err
	}, l.options()...)
}
