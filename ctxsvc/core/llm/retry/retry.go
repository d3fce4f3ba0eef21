// Package retry repeats failed model requests, as the policy of their adapter asks,
// and holds back all other requests to a provider that is failing.
package retry

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

// Plugin listens to [agent.RequestFailed], [llm.Retrying] and [llm.Streaming].
func Plugin() plugin.Definition {
	return plugin.Simple("llm-retry", func(c *cordis.Context) error {
		life, unload := context.WithCancel(context.Background())
		r := &retrier{c: c, life: life, outages: map[string]*outage{}}
		return errors.Join(
			c.Defer("retry waits", func() error { unload(); return nil }),
			agent.RequestFailed.On(c, r.retryStep),
			llm.Retrying.On(c, r.retryOther),
			// It goes first, so that budgets are checked after the wait.
			llm.Streaming.On(c, r.holdBack, cordis.Prepend),
		)
	})
}

type retrier struct {
	c    *cordis.Context
	life context.Context // It ends when the plugin is unloaded.

	mu      sync.Mutex
	outages map[string]*outage // The key is the provider.
}

// wait is the time before one retry.
type wait struct {
	outage *outage
	delay  time.Duration
	until  time.Time
}

func (r *retrier) retryStep(ctx context.Context, failed agent.RequestFailure, next cordis.Next[bool]) (bool, error) {
	policy := failed.Route.Retry
	if policy.Mode == llm.RetryAlways {
		// A later listener may have a cure, such as compaction.
		if cured, err := next(ctx); err != nil {
			r.c.Logger().Warn("recovery from a failed model request failed", "error", err)
		} else if cured {
			return true, nil
		}
	}
	plan := planFor(failed)
	since := time.UnixMilli(plan.Since)
	retry := llm.Retry{Route: failed.Route, Failure: failed.Failure, Number: plan.Retry, Since: since}
	w, refusal := r.schedule(policy, retry)
	if refusal != nil {
		return passOn(ctx, next, refusal)
	}
	if ctx.Err() != nil {
		return false, nil
	}
	log := failed.Agent.Session()
	plan.DelayMs = float64(w.delay) / float64(time.Millisecond)
	plan.Display = showWait(plan.Failure, plan.DelayMs)
	if err := Scheduled.Append(log, plan); err != nil {
		return false, err
	}
	if failed.Agent.Owner() == nil {
		w.outage.isNews(log.ID(), w.until) // The event above shows it.
	} else {
		r.show(failed.Agent, w.outage, w.until, failed.Failure)
	}
	if again, err := r.sitOut(ctx, w); !again {
		return false, err
	}
	return true, Started.Append(log, plan.Attempt)
}

// retryOther never retries for ever, since a step is waiting for the result.
func (r *retrier) retryOther(ctx context.Context, retry llm.Retry, next cordis.Next[bool]) (bool, error) {
	policy := retry.Route.Retry
	policy.Mode = ""
	w, refusal := r.schedule(policy, retry)
	if refusal != nil {
		return passOn(ctx, next, refusal)
	}
	r.show(agent.From(ctx), w.outage, w.until, retry.Failure)
	return r.sitOut(ctx, w)
}

// passOn lets later listeners try, and fails with refusal if none has a cure.
func passOn(ctx context.Context, next cordis.Next[bool], refusal error) (bool, error) {
	if cured, err := next(ctx); cured || err != nil {
		return cured, err
	}
	return false, refusal
}

// schedule returns the wait before a retry, or the failure that the request ends with.
func (r *retrier) schedule(policy llm.RetryPolicy, retry llm.Retry) (wait, error) {
	failure, provider := retry.Failure, retry.Route.Config.Provider
	if !policy.Allows(failure, retry.Number) {
		return wait{}, failure
	}
	now := time.Now()
	w := wait{outage: newOutage(provider), delay: policy.Delay(failure, retry.Number)} // Nobody shares this one.
	if llm.IsOutage(failure.Code) {
		w.outage = r.join(provider)
		until, err := w.outage.fail(retry.Route.Retry, failure)
		if err != nil {
			return wait{}, err
		}
		w.delay = max(w.delay, until.Sub(now).Truncate(time.Millisecond))
	}
	w.until = time.Now().Add(w.delay)
	if !policy.Outlasts(w.until.Sub(retry.Since)) {
		return wait{}, gaveUp(failure, retry.Since, w.until)
	}
	return w, nil
}

// sitOut reports whether the wait ran to its end.
func (r *retrier) sitOut(ctx context.Context, w wait) (again bool, err error) {
	ctx, cancel := r.whileLoaded(ctx)
	defer cancel()
	err = w.outage.sitOut(ctx, w.until)
	if ctx.Err() != nil {
		return false, nil
	}
	return err == nil, err
}

// holdBack makes a request wait for its turn, if its provider is failing.
func (r *retrier) holdBack(
	ctx context.Context, request *llm.Request, next cordis.Next[llm.Stream],
) (llm.Stream, error) {
	o := r.find(request.Config.Provider)
	if o == nil {
		return next(ctx)
	}
	waiting, cancel := r.whileLoaded(ctx)
	defer cancel()
	show := func(until time.Time, failure *llm.Failure) { r.show(agent.From(ctx), o, until, failure) }
	err := o.admit(waiting, show)
	if err != nil && r.life.Err() == nil {
		return nil, err
	}
	stream, err := next(ctx)
	if err != nil {
		return nil, err
	}
	return func(yield func(llm.Chunk) bool) {
		answered := sync.OnceFunc(o.answered)
		for chunk := range stream {
			if chunk.Type != llm.Finish {
				answered()
			}
			if !yield(chunk) {
				return
			}
		}
	}, nil
}

// find returns the provider's outage, or nil if it has none.
func (r *retrier) find(provider string) *outage {
	r.mu.Lock()
	defer r.mu.Unlock()
	if o := r.outages[provider]; o != nil && o.isOver() {
		delete(r.outages, provider)
	}
	return r.outages[provider]
}

// join returns the provider's outage, which it begins if need be.
func (r *retrier) join(provider string) *outage {
	r.mu.Lock()
	defer r.mu.Unlock()
	if o := r.outages[provider]; o == nil || o.isOver() {
		r.outages[provider] = newOutage(provider)
	}
	return r.outages[provider]
}

// show logs a wait in the top-level session of a, once for all who share it.
func (r *retrier) show(a *agent.Agent, o *outage, until time.Time, failure *llm.Failure) {
	if a == nil {
		return
	}
	for a.Owner() != nil {
		a = a.Owner()
	}
	if !o.isNews(a.ID(), until) {
		return
	}
	pause := Pause{Provider: o.provider, DelayMs: float64(max(time.Until(until).Milliseconds(), 0)), Failure: failure}
	pause.Display = showWait(failure, pause.DelayMs)
	if err := Paused.Append(a.Session(), pause); err != nil {
		r.c.Logger().Debug("a wait was not logged", "error", err)
	}
}

// whileLoaded returns a context that also ends when the plugin is unloaded.
func (r *retrier) whileLoaded(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(r.life, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}
