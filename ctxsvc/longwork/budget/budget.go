// Package budget counts the tokens of model requests as they are spent, and says
// which failures must stop long work instead of being passed over.
package budget

import (
	"context"
	"errors"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/cost"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
)

// Spent is the code of a request that a budget refused.
const Spent fault.Code = "TOKEN_BUDGET"

// Check fails with [Spent] once tokens have reached a budget. 0 is no budget.
func Check(tokens, budget int) error {
	if budget == 0 || tokens < budget {
		return nil
	}
	return Spent.Errorf("the budget of %d tokens is spent (%d used), and only the user can raise it", budget, tokens)
}

// Halt returns the reason to halt for, if every later request would fail with
// this code too, and otherwise "".
func Halt(code fault.Code) string {
	switch code {
	case Spent:
		return wire.HaltBudget
	case llm.Quota:
		return wire.HaltQuota
	case llm.Auth, llm.MissingCredential, llm.InvalidCredential:
		return wire.HaltAuth
	}
	if llm.IsOutage(code) { // The request has used up its retries by now.
		return wire.HaltUnavailable
	}
	return ""
}

// Account is asked before each request of an agent. It refuses the request with an
// error, or returns where its cost goes, which is nil if that is not its concern.
type Account func(*agent.Agent) (charge func(tokens int), err error)

// Meter puts every request of every agent, summaries and failed attempts included,
// through account, as an effect of c.
func Meter(c *cordis.Context, account Account) error {
	meter := func(ctx context.Context, request *llm.Request, next cordis.Next[llm.Stream]) (llm.Stream, error) {
		a := agent.From(ctx)
		if a == nil {
			return next(ctx)
		}
		charge, err := account(a)
		if err != nil {
			return nil, err
		}
		stream, err := next(ctx)
		if err != nil || charge == nil {
			return stream, err
		}
		return Metered(stream, request, charge), nil
	}
	pay := func(a *agent.Agent, tokens int) error {
		charge, err := account(a)
		if charge != nil && tokens > 0 {
			charge(tokens)
		}
		return err
	}
	settle := func(b *bill) error {
		if err := pay(b.parent, b.tokens); errors.Is(err, Spent) {
			b.refusal = err
		}
		return nil
	}
	aside := func(s cost.Spending) error {
		_ = pay(s.Agent, s.Usage.Total()) // The agent's next request meets the refusal.
		return nil
	}
	c = c.In(nil)
	return errors.Join(llm.Streaming.On(c, meter), billed.On(c, settle), cost.SpentAside.On(c, aside))
}

const billed cordis.Emit[*bill] = "budget/billed"

type bill struct {
	parent  *agent.Agent
	tokens  int
	refusal error
}

// Charge puts what a child has spent in another process on its parent's accounts. It fails with
// [Spent] if one of them had nothing left.
func Charge(parent *agent.Agent, tokens int) error {
	b := &bill{parent: parent, tokens: tokens}
	billed.Notify(parent.Context(), b)
	return b.refusal
}

// bytesPerToken is low, so that the estimate for prose errs towards more tokens.
const bytesPerToken = 3

// Metered charges what the provider reports or, if it answers without a report,
// an estimate.
func Metered(stream llm.Stream, request *llm.Request, charge func(int)) llm.Stream {
	return func(yield func(llm.Chunk) bool) {
		var tokens, written int
		defer func() {
			if tokens == 0 && written > 0 {
				tokens = (size(request) + written) / bytesPerToken
			}
			if tokens > 0 {
				charge(tokens)
			}
		}()
		for chunk := range stream {
			written += len(chunk.Text) + len(chunk.ArgumentsDelta)
			if chunk.Usage != nil {
				tokens = chunk.Usage.Total()
			}
			if !yield(chunk) {
				return
			}
		}
	}
}

// size is about how many bytes of a request the model reads.
func size(request *llm.Request) int {
	bytes := len(request.System) + len(jsonx.Must(request.Tools))
	for _, message := range request.Messages {
		bytes += len(jsonx.Must(message.Content))
	}
	return bytes
}
