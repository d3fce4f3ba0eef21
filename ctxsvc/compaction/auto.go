package compaction

import (
	"context"
	"errors"
	"fmt"

	"github.com/dsh-go/dsh/ctxsvc/agent"
	"github.com/dsh-go/dsh/ctxsvc/agent/peragent"
	"github.com/dsh-go/dsh/ctxsvc/compaction/meter"
	"github.com/dsh-go/dsh/ctxsvc/llm"
	"github.com/dsh-go/dsh/ctxsvc/session"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// overflows counts the recoveries of one step.
type overflows struct {
	step  session.Step
	count int
}

func (s *Service) automate() error {
	var recoveries peragent.State[overflows]
	beforeStep := func(ctx context.Context, step agent.Step, next cordis.Next[agent.Entry]) (agent.Entry, error) {
		if err := s.relieve(ctx, step); err != nil && ctx.Err() == nil {
			s.warn(step.Agent, err)
		}
		return next(ctx)
	}
	afterFailure := func(ctx context.Context, failed agent.RequestFailure, next cordis.Next[bool]) (bool, error) {
		if failed.Failure.Code != llm.ContextWindowExceeded {
			return next(ctx)
		}
		tried, unlock := recoveries.Lock(failed.Agent)
		if tried.step != failed.Step.Step {
			*tried = overflows{step: failed.Step.Step}
		}
		tried.count++
		allowed := tried.count <= *s.config.policyFor(failed.Route.Config).MaxOverflowRetries
		if unlock(); allowed && s.shrink(ctx, failed.Step) {
			return true, nil
		}
		return next(ctx)
	}
	return errors.Join(recoveries.Attach(s.c), agent.PreStep.On(s.c, beforeStep), agent.RequestFailed.On(s.c, afterFailure))
}

// relieve makes room before a step, if the window is nearly full.
func (s *Service) relieve(ctx context.Context, step agent.Step) error {
	a := step.Agent
	preamble := preambleOf(a)
	if preamble == nil {
		return nil
	}
	route, err := s.llm.Resolve(preamble.Chosen())
	if err != nil || route.ContextWindow == 0 {
		return nil //nolint:nilerr // if the step still wants that model, it fails with the same error
	}
	policy := s.config.policyFor(route.Config)
	threshold, retain := policy.budget(route)
	input := 0
	for _, m := range step.Input {
		input += meter.EstimateMessage(m)
	}
	full := func() bool { return s.meter.Measure(a.Session()).TotalTokens+input >= threshold }
	if !full() {
		return nil
	}
	if retain >= threshold {
		return fmt.Errorf("retainTokens is %d, but must be below the threshold, which is %d for %s", retain, threshold, route.Config.Model)
	}
	if err := s.prune(a); err != nil {
		return err
	}
	for round := 0; round <= *policy.CompactionRetries && full(); round++ {
		if summary, err := s.compact(ctx, a, Run{Turn: &step.Turn}, retain); summary == nil || err != nil {
			return err
		}
	}
	return nil
}

// shrink makes all the room that it can, and reports whether it made any.
func (s *Service) shrink(ctx context.Context, step agent.Step) bool {
	a := step.Agent
	before := a.Session().Surface().Generation
	err := s.prune(a)
	if err == nil {
		_, err = s.compact(ctx, a, Run{Turn: &step.Turn}, 0)
	}
	if err != nil && ctx.Err() == nil {
		s.warn(a, err)
	}
	return a.Session().Surface().Generation > before
}

func (s *Service) prune(a *agent.Agent) error {
	if pruner, ok := PrunerKey.Get(s.c); ok {
		return pruner.Prune(a.Session())
	}
	return nil
}
