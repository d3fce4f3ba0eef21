package compaction

import (
	"context"
	"errors"
	"fmt"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/meter"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// overflows counts how often one step has overflowed the window.
type overflows struct {
	step  session.Step
	count int
}

// automate compacts before a step that would fill the window, and after one that has.
func (s *Service) automate() error {
	return errors.Join(
		s.overflows.Attach(s.c),
		agent.PreStep.On(s.c, s.beforeStep),
		llm.Streaming.On(s.c, s.noticeCutOff),
		agent.RequestFailed.On(s.c, s.afterFailure),
	)
}

func (s *Service) beforeStep(ctx context.Context, step agent.Step, next cordis.Next[agent.Entry]) (agent.Entry, error) {
	if err := s.relieve(ctx, step); err != nil && ctx.Err() == nil {
		s.warn(step.Agent, err)
	}
	return next(ctx)
}

func (s *Service) afterFailure(
	ctx context.Context, failed agent.RequestFailure, next cordis.Next[bool],
) (retry bool, err error) {
	if failed.Failure.Code != llm.ContextWindowExceeded {
		return next(ctx)
	}
	allowed := *s.config.policyFor(failed.Route.Config).MaxOverflowRetries
	if s.countOverflow(failed.Step) > allowed {
		return next(ctx)
	}
	shrunk, err := s.shrink(ctx, failed.Step, failed.Route)
	if shrunk {
		return true, nil
	}
	// Long work must halt for the provider's trouble, and not take it for this agent's fault.
	if cause := providersTrouble(err); cause != nil {
		return false, cause
	}
	return next(ctx)
}

func providersTrouble(err error) *llm.Failure {
	if cause, ok := errors.AsType[*llm.Failure](err); ok && (llm.IsOutage(cause.Code) || cause.Code == llm.Quota) {
		return cause
	}
	return nil
}

func (s *Service) countOverflow(step agent.Step) int {
	seen, unlock := s.overflows.Lock(step.Agent)
	defer unlock()
	if seen.step != step.Step {
		*seen = overflows{step: step.Step}
	}
	seen.count++
	return seen.count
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
		return nil //nolint:nilerr // If the step still wants that model, it fails with the same error.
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
		return fmt.Errorf("retainTokens is %d, but must be below the threshold, which is %d for %s",
			retain, threshold, route.Config.Model)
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
func (s *Service) shrink(ctx context.Context, step agent.Step, route *llm.Route) (shrunk bool, err error) {
	a := step.Agent
	before := a.Session().Surface().Generation
	err = s.prune(a)
	if err == nil {
		_, err = s.compact(ctx, a, Run{Turn: &step.Turn}, 0)
	}
	if err != nil && ctx.Err() == nil {
		s.warn(a, err)
	}
	madeRoom := func() bool { return a.Session().Surface().Generation > before }
	if ctx.Err() == nil && providersTrouble(err) == nil {
		threshold, _ := s.config.policyFor(route.Config).budget(route)
		// The estimates alone decide, since only they fall with each cut.
		s.squeeze(a, func() bool {
			return madeRoom() && (route.ContextWindow == 0 || sum(s.meter.Measure(a.Session()).Nodes) < threshold/2)
		})
	}
	return madeRoom(), err
}

// squeeze prunes ever harder until there is enough room. The results of one reply's calls
// cannot be summarised apart, and together they may fill the window.
func (s *Service) squeeze(a *agent.Agent, enough func() bool) {
	pruner, ok := PrunerKey.Get(s.c)
	for ok && !enough() {
		if pruner, ok = pruner.halved(); ok {
			ok = pruner.Prune(a.Session()) == nil // The step fails for itself if the log takes nothing.
		}
	}
}

func (s *Service) prune(a *agent.Agent) error {
	if pruner, ok := PrunerKey.Get(s.c); ok {
		return pruner.Prune(a.Session())
	}
	return nil
}
