package headless

import (
	"errors"
	"sync/atomic"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/longwork/budget"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
)

// outOfSteps is the code of a request that --max-steps refused.
const outOfSteps fault.Code = "MAX_STEPS"

// limit refuses requests once the task has used what the flags allow, until c is undone.
// Every agent in the process works for the task, so the budget counts them all.
func limit(c *cordis.Context, top *agent.Agent, f flags) error {
	if f.budget == 0 && f.maxSteps == 0 {
		return nil
	}
	var tokens, steps atomic.Int64
	countStep := func(appended session.Appending) error {
		if appended.Session == top.Session() && session.AssistantMessage.Is(appended.Event) {
			steps.Add(1)
		}
		return nil
	}
	account := func(a *agent.Agent) (charge func(int), _ error) {
		if a == top && f.maxSteps > 0 && steps.Load() >= int64(f.maxSteps) {
			return nil, outOfSteps.Errorf("the task is unfinished at its limit (--max-steps %d)", f.maxSteps)
		}
		return func(spent int) { tokens.Add(int64(spent)) }, budget.Check(int(tokens.Load()), f.budget)
	}
	return errors.Join(session.Appended.On(c, countStep), budget.Meter(c, account))
}
