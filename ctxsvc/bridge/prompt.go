package bridge

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/agent"
	"github.com/dsh-go/dsh/ctxsvc/commands"
	"github.com/dsh-go/dsh/ctxsvc/prompt"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/wasm"
)

// promptBindings are for what models are told and what people type.
func promptBindings() []wasm.Binding {
	return []wasm.Binding{
		wasm.BindHook(wire.AddSection, open(prompt.Key), addSection),
		wasm.BindHook(wire.AddContext, open(prompt.Key), addContext),
		wasm.BindHook(wire.RegisterCommand, open(commands.Key), registerCommand),
	}
}

func addSection(guest wasm.Caller, spec wire.Section, _ func(context.Context, abi.None) (abi.None, error)) error {
	return prompt.Key.Use(guest.Context).Section(guest.Context, prompt.Section{Name: spec.Name, Order: spec.Order, Text: spec.Text})
}

// patienceKey holds how much longer one assembly will wait for a guest's parts.
type patienceKey struct{ guest *cordis.Instance }

// addContext registers an empty part and fills it in during the assembly, which,
// unlike Section.Compute, ends when the turn is cancelled. A part that fails is left out.
func addContext(guest wasm.Caller, spec wire.Context, call func(context.Context, string) (string, error)) error {
	part := prompt.Section{Name: serviceOf(guest) + "/" + spec.Name, Order: spec.Order}
	l := listener[string, string]{guest, wire.Listener{TimeoutMs: spec.TimeoutMs}, string(wire.AddContext), call}
	fill := func(ctx context.Context, a *agent.Agent, next cordis.Next[prompt.Assembly]) (prompt.Assembly, error) {
		key := patienceKey{guest.Context.Instance()}
		patience, shared := ctx.Value(key).(*time.Duration)
		if !shared {
			patience = new(defaultTimeout)
		}
		assembly, err := next(context.WithValue(ctx, key, patience))
		if at := slices.IndexFunc(assembly.Contexts, func(s prompt.Section) bool { return s.Name == part.Name }); err == nil && at >= 0 && *patience > 0 {
			l, asked := l, time.Now()
			l.TimeoutMs = max(1, min(*patience, timeoutOf(l.TimeoutMs)).Milliseconds())
			text, err := l.ask(agent.With(ctx, a), a.ID())
			*patience -= time.Since(asked)
			if err == nil && len(text) > maxNoteBytes {
				err = wire.OverLimit.Errorf("it is over %d KiB", maxNoteBytes>>10)
			}
			if report(ctx, guest, "runtime context "+spec.Name, err); err == nil {
				assembly.Contexts[at].Text = text
			}
		}
		return assembly, err
	}
	return errors.Join(prompt.Key.Use(guest.Context).Context(guest.Context, part), prompt.Assembling.On(guest.Context, fill))
}

func registerCommand(guest wasm.Caller, spec wire.Command, call func(context.Context, wire.CommandCall) (string, error)) error {
	run := func(ctx context.Context, a *agent.Agent, input string) (string, error) {
		return call(ctx, wire.CommandCall{Input: input, Session: a.ID()})
	}
	return commands.Key.Use(guest.Context).Register(guest.Context, commands.Command{Name: spec.Name, Description: spec.Description, Usage: spec.Usage, Run: run})
}
