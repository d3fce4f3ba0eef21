package llm

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
)

// Retrying is for a failed request that is not a step of a turn, such as a summary.
// It returns true, after any wait, to repeat the request. It is scoped to the caller.
const Retrying cordis.Waterfall[Retry, bool] = "llm/retrying"

// Retry is a repetition of a request that is yet to be decided on.
type Retry struct {
	Route   *Route
	Failure *Failure  // The last attempt ended with it.
	Number  int       // It counts from 1.
	Since   time.Time // The first attempt failed then.
}

// RetryPolicy is how an adapter wants its failed requests repeated.
type RetryPolicy struct {
	Mode           string       `json:"mode,omitzero" enum:"normal,always" doc:"always retries every failure without limit"`
	MaxWaitMs      float64      `json:"maxWaitMs,omitempty" min:"0" doc:"how long to keep trying after the first failure"`
	MaxRetries     *int         `json:"maxRetries,omitzero" min:"0" doc:"for each step; by default only maxWaitMs ends them"`
	RetryableCodes []fault.Code `json:"retryableCodes,omitzero" doc:"the failures that are retried"`
	Backoff        Backoff      `json:"backoff,omitzero" doc:"the wait before a retry, unless the server names one"`
}

// Backoff is the wait between attempts, which doubles up to a cap.
type Backoff struct {
	InitialDelayMs float64 `json:"initialDelayMs,omitempty" min:"0" doc:"the first wait, which then doubles"`
	MaxDelayMs     float64 `json:"maxDelayMs,omitempty" min:"0" doc:"where the doubling stops"`
	JitterRatio    float64 `json:"jitterRatio,omitempty" min:"0" doc:"how far a wait varies at random, from 0 to 1"`
}

// RetryAlways is the mode that never gives up.
const RetryAlways = "always"

// FewRetries is the default limit for a failure that waiting is unlikely to cure.
const FewRetries = 5

// DefaultRetryPolicy waits out passing failures for half an hour.
func DefaultRetryPolicy() RetryPolicy {
	return RetryPolicy{
		Mode:           "normal",
		MaxWaitMs:      30 * 60 * 1000,
		RetryableCodes: []fault.Code{EmptyResponse, RateLimit, Server, Overloaded, Timeout, Transport, StreamClosed},
		Backoff:        Backoff{InitialDelayMs: 500, MaxDelayMs: 10000, JitterRatio: 0.1},
	}
}

// Allows reports whether there may be an nth retry (from 1) after failure.
func (p RetryPolicy) Allows(failure *Failure, n int) bool {
	switch {
	case p.Mode == RetryAlways:
		return true
	case !slices.Contains(p.RetryableCodes, failure.Code):
		return false
	case p.MaxRetries != nil:
		return n <= *p.MaxRetries
	case failure.MaxRetries != nil:
		return n <= *failure.MaxRetries
	}
	return IsOutage(failure.Code) || n <= FewRetries
}

// Outlasts reports whether the policy still retries this long after the first failure.
func (p RetryPolicy) Outlasts(waited time.Duration) bool {
	return p.Mode == RetryAlways || waited <= Milliseconds(p.MaxWaitMs)
}

// Delay returns the wait before the nth retry (from 1).
func (p RetryPolicy) Delay(failure *Failure, n int) time.Duration {
	if failure.RetryAfterMs > 0 { // The floor keeps a server from making dsh spin.
		return Milliseconds(max(float64(failure.RetryAfterMs), p.Backoff.InitialDelayMs))
	}
	ms := min(math.Ldexp(p.Backoff.InitialDelayMs, n-1), p.Backoff.MaxDelayMs)
	ms *= 1 + p.Backoff.JitterRatio*(2*rand.Float64()-1)
	return Milliseconds(min(ms, p.Backoff.MaxDelayMs))
}

// Milliseconds converts a duration in a config, capped where it would overflow.
func Milliseconds(ms float64) time.Duration {
	return time.Duration(min(ms, 1e12) * float64(time.Millisecond))
}
