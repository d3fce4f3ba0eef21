package llm

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/dsh-go/dsh/runtime/fault"
)

// RetryPolicy is how an adapter wants its failed requests repeated.
type RetryPolicy struct {
	Mode           string       `json:"mode,omitzero" enum:"normal,always" doc:"always retries every failure without limit"`
	MaxRetries     int          `json:"maxRetries,omitempty" min:"0" doc:"for each step"`
	RetryableCodes []fault.Code `json:"retryableCodes,omitzero" doc:"the failures that are retried"`
	Backoff        Backoff      `json:"backoff,omitzero" doc:"the wait before a retry"`
}

// Backoff is the wait between attempts, which doubles up to a cap.
type Backoff struct {
	InitialDelayMs float64 `json:"initialDelayMs,omitempty" min:"0" doc:"the first wait, which then doubles"`
	MaxDelayMs     float64 `json:"maxDelayMs,omitempty" min:"0" doc:"the longest wait, and the longest Retry-After that is obeyed"`
	JitterRatio    float64 `json:"jitterRatio,omitempty" min:"0" doc:"how far a wait varies at random, from 0 to 1"`
}

// RetryAlways is the mode that never gives up.
const RetryAlways = "always"

// DefaultRetryPolicy repeats passing failures five times.
func DefaultRetryPolicy() RetryPolicy {
	return RetryPolicy{
		Mode:           "normal",
		MaxRetries:     5,
		RetryableCodes: []fault.Code{EmptyResponse, RateLimit, Server, Timeout, Transport, StreamClosed},
		Backoff:        Backoff{InitialDelayMs: 500, MaxDelayMs: 10000, JitterRatio: 0.1},
	}
}

// Delay returns the wait before the nth retry (from 1), or false to give up.
func (p RetryPolicy) Delay(failure *Failure, n int) (time.Duration, bool) {
	asked := float64(failure.RetryAfterMs)
	tooLong := asked > p.Backoff.MaxDelayMs
	if p.Mode != RetryAlways && (n > p.MaxRetries || tooLong || !slices.Contains(p.RetryableCodes, failure.Code)) {
		return 0, false
	}
	ms := asked
	if asked <= 0 || tooLong {
		ms = min(math.Ldexp(p.Backoff.InitialDelayMs, n-1), p.Backoff.MaxDelayMs)
		ms = min(ms*(1+p.Backoff.JitterRatio*(2*rand.Float64()-1)), p.Backoff.MaxDelayMs)
	}
	return time.Duration(max(ms, 0) * float64(time.Millisecond)), true
}
