package bridge

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/commands"
	"github.com/dsh-go/dsh/ctxsvc/core/prompt"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/wasm"
)

// promptAPI is for what models are told and what people type.
func promptAPI() family {
	return family{
		bindings: []wasm.Binding{
			bindHook(wire.AddSection, addSection),
			bindHook(wire.AddContext, addContext),
			bindHook(wire.RegisterCommand, registerCommand),
		},
	}
}

func addSection(guest wasm.Caller, spec wire.Section, _ func(context.Context, abi.None) (abi.None, error)) error {
	section := prompt.Section{Name: spec.Name, Order: spec.Order, Text: spec.Text}
	return prompt.Key.Use(guest.Context).Section(guest.Context, section)
}

// timeLeftKey holds how much longer one assembly will wait for a guest's parts.
type timeLeftKey struct{ guest *cordis.Instance }

// addContext registers an empty part and fills it in during the assembly, which,
// unlike Section.Compute, ends when the turn is cancelled. A part that fails is left out.
func addContext(guest wasm.Caller, spec wire.Context, call func(context.Context, string) (string, error)) error {
	part := prompt.Section{Name: serviceOf(guest) + "/" + spec.Name, Order: spec.Order}
	compute := func(ctx context.Context, a *agent.Agent, timeLeft *time.Duration) (string, error) {
		timeout := min(*timeLeft, timeoutOf(spec.TimeoutMs))
		options := wire.Listener{TimeoutMs: max(1, timeout.Milliseconds())}
		l := listener[string, string]{subscription{guest, options, string(wire.AddContext)}, call}
		asked := time.Now()
		text, err := l.ask(agent.With(ctx, a), a.ID())
		*timeLeft -= min(time.Since(asked), timeout) // Stopping a guest can take longer than its part was given.
		if len(text) > maxNoteBytes {
			return "", wire.OverLimit.Errorf("it is over %d KiB", maxNoteBytes>>10)
		}
		return text, err
	}
	fill := func(ctx context.Context, a *agent.Agent, next cordis.Next[prompt.Assembly]) (prompt.Assembly, error) {
		key := timeLeftKey{guest.Context.Instance()}
		timeLeft, found := ctx.Value(key).(*time.Duration)
		if !found {
			timeLeft = new(defaultTimeout)
		}
		assembly, err := next(context.WithValue(ctx, key, timeLeft))
		at := slices.IndexFunc(assembly.Contexts, func(s prompt.Section) bool { return s.Name == part.Name })
		if err != nil || at < 0 || *timeLeft <= 0 {
			return assembly, err
		}
		if text, err := compute(ctx, a, timeLeft); err != nil {
			report(ctx, guest, "runtime context "+spec.Name, err)
		} else {
			assembly.Contexts[at].Text = text
		}
		return assembly, nil
	}
	return errors.Join(
		prompt.Key.Use(guest.Context).Context(guest.Context, part),
		prompt.Assembling.On(guest.Context, fill),
	)
}

func registerCommand(
	guest wasm.Caller, spec wire.Command, call func(context.Context, wire.CommandCall) (string, error),
) error {
	run := func(ctx context.Context, a *agent.Agent, input string) (string, error) {
		return call(ctx, wire.CommandCall{Input: input, Session: a.ID()})
	}
	command := commands.Command{Name: spec.Name, Description: spec.Description, Usage: spec.Usage, Run: run}
	return commands.Key.Use(guest.Context).Register(guest.Context, command)
}
