// Package cost adds up what a conversation has spent, its subagents included.
package cost

import (
	"fmt"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/compaction"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// Delegated logs a request of a descendant, or a search, so that a session's own log has its whole cost.
const Delegated session.Type[Charge] = "usage/delegated"

// SpentAside reports the tokens of a request that did not pass through [llm.Streaming], such as a search.
const SpentAside cordis.Emit[Spending] = "cost/spent-aside"

// Spending is what something that was done for an agent has cost.
type Spending struct {
	Agent *agent.Agent
	Usage llm.Usage
}

// Charge is what one request cost. A reply and a summary have the same field.
type Charge struct {
	Usage *llm.Usage `json:"usage"`
}

// Tally is what a session has spent. The zero value is ready.
type Tally struct {
	Total     llm.Usage // This includes Delegated.
	Delegated llm.Usage
}

// Add counts an event, if it records a request.
func (t *Tally) Add(e session.Event) {
	if !session.AssistantMessage.Is(e) && !Delegated.Is(e) && !compaction.Summarized.Is(e) {
		return
	}
	charge, err := session.Type[Charge](e.Type).Read(e)
	if err != nil || charge.Usage == nil {
		return
	}
	t.Total.Add(*charge.Usage)
	if Delegated.Is(e) {
		t.Delegated.Add(*charge.Usage)
	}
}

// Of returns the tally of events.
func Of(events []session.Event) (tally Tally) {
	for _, e := range events {
		tally.Add(e)
	}
	return tally
}

// Dollars formats an amount, with more digits if it is small.
func Dollars(amount float64) string {
	switch {
	case amount > 0 && amount < 0.0001:
		return "<$0.0001"
	case amount > 0 && amount < 1:
		return fmt.Sprintf("$%.4f", amount)
	}
	return fmt.Sprintf("$%.2f", amount)
}

// Line gives tokens, and their cost if that is known.
func Line(usage llm.Usage) string {
	input := usage.Total() - usage.OutputTokens
	line := fmt.Sprintf("%d tokens in (%d cached) · %d out", input, usage.CacheReadTokens, usage.OutputTokens)
	if usage.Cost != nil {
		line += " · " + Dollars(*usage.Cost)
	}
	return line
}
