// Package retry repeats an agent's failed model requests, as the policy of their
// adapter asks.
package retry

import (
	"context"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/dsh-go/dsh/ctxsvc/agent"
	"github.com/dsh-go/dsh/ctxsvc/llm"
	"github.com/dsh-go/dsh/ctxsvc/session"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

// A retry is logged before its wait and, unless that is cut short, after it.
const (
	Scheduled session.Type[Plan]    = "llm/retry"
	Started   session.Type[Attempt] = "llm/retry-started"
)

// Attempt is one of the retries of a step under one provider and policy, all of
// which share an id.
type Attempt struct {
	ID string `json:"retryId"`
	session.Step
	Retry int `json:"retry"` // from 1
}

// Plan is the decision to retry.
type Plan struct {
	Attempt
	Provider   string       `json:"provider"`
	Mode       string       `json:"mode"`
	PolicyKey  string       `json:"policyKey"`
	MaxRetries int          `json:"maxRetries,omitzero"`
	DelayMs    float64      `json:"delayMs"`
	Failure    *llm.Failure `json:"failure"`
}

// Plugin listens to [agent.RequestFailed].
func Plugin() plugin.Definition {
	return plugin.Simple("llm-retry", func(c *cordis.Context) error {
		unloaded := make(chan struct{})
		if err := c.Defer("retry waits", func() error { close(unloaded); return nil }); err != nil {
			return err
		}
		return agent.RequestFailed.On(c, func(ctx context.Context, failed agent.RequestFailure, next cordis.Next[bool]) (bool, error) {
			if failed.Route.Retry.Mode == llm.RetryAlways {
				// A later listener may have a cure, such as compaction.
				if cured, err := next(ctx); err != nil {
					c.Logger().Warn("recovery from a failed model request failed", "error", err)
				} else if cured {
					return true, nil
				}
			}
			plan, log := planFor(failed), failed.Agent.Session()
			delay, ok := failed.Route.Retry.Delay(failed.Failure, plan.Retry)
			if !ok {
				return next(ctx)
			} else if ctx.Err() != nil {
				return false, nil
			}
			plan.DelayMs = float64(delay) / float64(time.Millisecond)
			if err := Scheduled.Append(log, plan); err != nil {
				return false, err
			}
			select {
			case <-time.After(delay):
				return true, Started.Append(log, plan.Attempt)
			case <-ctx.Done():
			case <-unloaded:
			}
			return false, nil
		})
	})
}

// planFor counts from the log, so reloading the plugin does not renew the budget.
func planFor(failed agent.RequestFailure) Plan {
	policy := failed.Route.Retry
	policy.RetryableCodes = slices.Compact(slices.Sorted(slices.Values(policy.RetryableCodes)))
	if policy.Mode == llm.RetryAlways {
		policy.MaxRetries, policy.RetryableCodes = 0, nil
	}
	plan := Plan{
		Attempt:    Attempt{ID: uuid.NewString(), Step: failed.Step.Step, Retry: 1},
		Provider:   failed.Route.Config.Provider,
		Mode:       policy.Mode,
		PolicyKey:  string(jsonx.Must(policy)),
		MaxRetries: policy.MaxRetries,
		Failure:    failed.Failure,
	}
	failed.Agent.Session().View(func(tx *session.Tx) {
		for _, seq := range slices.Backward(tx.Seqs(string(Scheduled))) {
			earlier, err := Scheduled.Read(tx.Events()[seq])
			if err != nil || earlier.Step != plan.Step {
				return
			}
			if earlier.Provider == plan.Provider && earlier.PolicyKey == plan.PolicyKey {
				plan.ID, plan.Retry = earlier.ID, earlier.Retry+1
				return
			}
		}
	})
	return plan
}
