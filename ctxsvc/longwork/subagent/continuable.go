package subagent

import (
	"context"
	"errors"

	"github.com/google/uuid"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// activation is a period in which a continuable child is in memory. It ends when
// the child has settled, and a later message starts another from its log.
type activation struct {
	id      string
	ready   chan struct{} // ready is closed once child is set, or the activation has failed.
	child   *agent.Agent
	closing bool          // closing says that it has settled. The lock of the child's session guards it.
	done    chan struct{} // done is closed once the child is gone and its parent has been told.
}

func (act *activation) wait() error {
	if act.child != nil {
		<-act.done
	}
	return nil
}

// Contribute has setup add to each continuable child from its next activation
// on. What setup registers through the context that it is given lasts until the
// child goes or c is undone.
func (s *Service) Contribute(c *cordis.Context, setup func(*cordis.Context) error) error {
	return s.contributions.Add(c.In(nil), "child setup", "", func(child *agent.Agent) error {
		own, err := c.NewScope("child " + child.ID())
		if err != nil {
			return err
		}
		if err := child.Context().Tie(own); err != nil {
			own.Dispose()
			return err
		}
		return setup(own.Context().In(child.Context().Scope()))
	})
}

// StartContinuable creates a child that can be messaged again, and returns once
// its inbox has the prompt. The parent is told whenever the child settles.
func (s *Service) StartContinuable(providerName string, parent *agent.Agent, request Request) (string, error) {
	provider, err := s.Provider(providerName)
	if err != nil {
		return "", err
	}
	if provider.Seed == nil || request.OutputSchema != nil || request.Isolation != "" || request.Label == "" {
		const needs = "a continuable child needs a label, no schema or isolation, and a provider that can host it, unlike %q"
		return "", UnsupportedCapability.Errorf(needs, providerName)
	}
	if err := provider.Check(request); err != nil {
		return "", err
	}
	spec, err := ChildSpec(s.c, provider, Continuable, parent, request)
	if err != nil {
		return "", err
	}
	spec.Header.ID = uuid.NewString()
	act, _ := s.claim(spec.Header.ID)
	return act.id, s.activate(act, providerName, spec, Task(parent, request.Prompt))
}

// revive activates a child from its log.
func (s *Service) revive(act *activation, parent *agent.Agent, m *llm.Message) error {
	header, descriptor, err := s.describe(act.id)
	switch {
	case header.ID != "" && (header.ParentSession != parent.ID() || header.Origin != session.OriginSubagent):
		err = errNotYours(act.id)
	case err != nil:
		err = NotResumable.Errorf("subagent %s cannot be continued: %s", act.id, err)
	case descriptor.Mode != Continuable:
		err = NotResumable.Errorf("subagent %s was started for one task, and cannot be continued", act.id)
	}
	if err != nil {
		close(act.ready)
		s.release(act)
		return err
	}
	setup := func(child *agent.Agent) error {
		if child.Selection().Model == "" { // It never got as far as a request.
			child.Select(agent.Options{Provider: descriptor.AgentProvider, Model: descriptor.AgentModel})
		}
		return descriptor.apply(s.c, child)
	}
	spec := agent.Spec{Header: header, Resume: true, Owner: parent, Setup: setup}
	return s.activate(act, descriptor.Provider, spec, m)
}

// claim returns the child's activation, or a new one that the caller must activate.
func (s *Service) claim(id string) (act *activation, fresh bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if act = s.active[id]; act != nil {
		return act, false
	}
	s.active[id] = &activation{id: id, ready: make(chan struct{}), done: make(chan struct{})}
	return s.active[id], true
}

func (s *Service) release(act *activation) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.active, act.id)
	close(act.done)
}

// activate starts the child on its first message, and leaves a goroutine to settle it.
func (s *Service) activate(act *activation, providerName string, spec agent.Spec, first *llm.Message) error {
	defer close(act.ready)
	parent, from := spec.Owner, 0
	// The parent's teardown disposes the child, and then waits for the notice.
	owner, err := parent.Context().Effect("continuable child", func(c *cordis.Context) error {
		if err := c.Defer("notice", act.wait); err != nil {
			return err
		}
		child, err := s.agents.Start(c, s.equip(act, spec))
		if err != nil {
			return err
		}
		from = len(child.Session().Events())
		if err := child.Followup(first); err != nil {
			return err
		}
		act.child = child
		return nil
	})
	if err != nil {
		s.release(act)
		return err
	}
	parent.Session().Mutate(func(tx *session.Tx) { parent.AddOutstanding(tx, agent.ChildWork, 1) })
	activity := Activity{RunID: uuid.NewString(), Provider: providerName, ChildID: act.id, Parent: parent, Local: true}
	Started.Notify(parent.Context(), activity)
	go func() {
		defer owner.Dispose()
		s.settle(act, activity, from)
	}()
	return nil
}

// equip adds to a child's setup what only continuable ones have.
func (s *Service) equip(act *activation, spec agent.Spec) agent.Spec {
	describe := spec.Setup
	spec.Setup = func(child *agent.Agent) error {
		// Settling keeps parked messages for the next activation. A teardown does not.
		err := errors.Join(describe(child), child.Context().Defer("pending input", func() error {
			cause := session.Cause{Kind: agent.ByDisposal}
			child.Session().Mutate(func(tx *session.Tx) { child.CancelIn(tx, cause, act.closing) })
			return nil
		}))
		for _, contribute := range s.contributions.View(nil) {
			err = errors.Join(err, contribute(child))
		}
		return err
	}
	return spec
}

// settle ends the activation once the child has nothing more to do. The notice is
// queued in the same step that clears the outstanding work, so the parent never looks settled
// in between.
func (s *Service) settle(act *activation, activity Activity, from int) {
	child, parent := act.child, activity.Parent
	for settled := false; !settled; {
		_ = child.WhenSettled(context.Background())
		child.Session().Mutate(func(tx *session.Tx) {
			settled = child.Settled(tx)
			act.closing = settled && !child.Closing(tx)
		})
	}
	child.Dispose()
	activity.Result = Outcome(child.Session().Events()[from:])
	Ended.Notify(parent.Context(), activity)
	notice := settlement(child, activity.Result)
	err := parent.Session().Update(func(tx *session.Tx) error {
		defer parent.AddOutstanding(tx, agent.ChildWork, -1)
		defer s.release(act)
		if parent.Closing(tx) || !act.closing { // What tore the child down comes to the parent next.
			return parent.Splice(tx, agent.NextStep, len(parent.Inbox(tx).NextStep), 0, notice)
		}
		return parent.Send(tx, agent.NextStep, notice, true)
	})
	if err != nil {
		s.c.Logger().Warn("a parent could not be told that its subagent has settled", "error", err)
	}
}
