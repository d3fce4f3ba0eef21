package retry

import (
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/jsonx"
)

// A step's retry is logged before its wait and, unless that is cut short, after it.
const (
	// Scheduled logs that a failed request will be repeated.
	Scheduled session.Type[Plan] = "llm/retry"
	// Started logs that the wait for a retry is over.
	Started session.Type[Attempt] = "llm/retry-started"
)

// Paused is logged in a top-level session, where a person is looking, for any other
// wait: that of a descendant, of a summary, or of a request that has yet to be sent.
const Paused session.Type[Pause] = "llm/paused"

// Attempt is one of the retries of a step under one provider and policy, all of
// which share an id.
type Attempt struct {
	ID string `json:"retryId"`
	session.Step
	Retry int `json:"retry"` // It counts from 1.
}

// Plan is the decision to retry.
type Plan struct {
	Attempt
	Provider   string       `json:"provider"`
	Mode       string       `json:"mode"`
	PolicyKey  string       `json:"policyKey"`
	MaxRetries *int         `json:"maxRetries,omitzero"`
	Since      int64        `json:"since,omitzero"` // The first failure came then, in Unix milliseconds.
	DelayMs    float64      `json:"delayMs"`
	Failure    *llm.Failure `json:"failure"`
	Display    wire.Display `json:"display,omitzero"`
}

// Pause is a wait for a provider that is failing.
type Pause struct {
	Provider string       `json:"provider"`
	DelayMs  float64      `json:"delayMs"`
	Failure  *llm.Failure `json:"failure"`
	Display  wire.Display `json:"display,omitzero"`
}

func showWait(failure *llm.Failure, delayMs float64) wire.Display {
	return wire.Display{Kind: wire.ShowWait, Subject: failure.Message, Code: string(failure.Code), DelayMs: delayMs}
}

// planFor counts from the log, so reloading the plugin does not renew the budget.
func planFor(failed agent.RequestFailure) Plan {
	policy := failed.Route.Retry
	policy.RetryableCodes = slices.Compact(slices.Sorted(slices.Values(policy.RetryableCodes)))
	if policy.Mode == llm.RetryAlways {
		policy.MaxWaitMs, policy.MaxRetries, policy.RetryableCodes = 0, nil, nil
	}
	plan := Plan{
		Attempt:    Attempt{ID: uuid.NewString(), Step: failed.Step.Step, Retry: 1},
		Provider:   failed.Route.Config.Provider,
		Mode:       policy.Mode,
		PolicyKey:  string(jsonx.Must(policy)),
		MaxRetries: policy.MaxRetries,
		Since:      time.Now().UnixMilli(),
		Failure:    failed.Failure,
	}
	failed.Agent.Session().View(func(tx *session.Tx) {
		for _, seq := range slices.Backward(tx.Seqs(string(Scheduled))) {
			earlier, err := Scheduled.Read(tx.Events()[seq])
			if err != nil || earlier.Step != plan.Step {
				return
			}
			if earlier.Provider == plan.Provider && earlier.PolicyKey == plan.PolicyKey {
				plan.ID, plan.Retry, plan.Since = earlier.ID, earlier.Retry+1, earlier.Since
				return
			}
		}
	})
	return plan
}
