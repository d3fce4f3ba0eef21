// Package questions lets an agent ask a person, through whichever front end is running.
package questions

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/plugin"
)

// Key is the service.
const Key cordis.Key[*Service] = "userQuestions"

// The codes of questions.
const (
	Empty             fault.Code = "EMPTY_QUESTIONS"
	NoProvider        fault.Code = "NO_PROVIDER"
	DuplicateProvider fault.Code = "DUPLICATE_PROVIDER"
	BadIntent         fault.Code = "BAD_INTENT"
	Aborted           fault.Code = "ASK_ABORTED"
	Cancelled         fault.Code = "ASK_CANCELLED" // the person dismissed it
	CallerNotLive     fault.Code = "CALLER_NOT_LIVE"
	DelegatedCaller   fault.Code = "DELEGATED_CALLER"
)

// PlanReview is the intent of a question whose detail is a plan and whose first
// option approves it.
const PlanReview = "plan-review"

// Trust is the intent of a question whose detail is what a project would run, whose header is
// its directory, and whose first option trusts it.
const Trust = "trust"

// Question is one thing to ask. Its text comes from a model.
type Question struct {
	ID          string   `json:"id"`
	Question    string   `json:"question"`
	Header      string   `json:"header,omitzero"`
	Detail      string   `json:"detail,omitzero"` // Markdown to show with it
	Options     []Option `json:"options,omitzero"`
	MultiSelect bool     `json:"multiSelect,omitzero"`
	Intent      string   `json:"intent,omitzero"` // lets a front end present it specially
}

// Option is a ready-made answer.
type Option struct {
	Label       string `json:"label"`
	Description string `json:"description,omitzero" doc:"What choosing it would mean."`
}

// Answer is what the person said to one question.
type Answer struct {
	ID       string   `json:"id"`
	Selected []string `json:"selected"` // labels
	Custom   string   `json:"custom,omitzero"`
}

// Provider puts questions to a person and waits. It returns when ctx ends, and
// fails with [Cancelled] if the person dismisses them. The agent may be nil.
type Provider func(ctx context.Context, a *agent.Agent, questions []Question) ([]Answer, error)

// Service passes questions to the one provider.
type Service struct {
	agents    *agent.Service
	providers cordis.Registry[Provider]
}

// Plugin provides [Key].
func Plugin() plugin.Definition {
	return plugin.Simple("user-questions", func(c *cordis.Context) error {
		return Key.Provide(c, &Service{agents: agent.Key.Use(c)})
	}, agent.Key)
}

const only = "user"

// Register makes provider the one that asks, as an effect of c.
func (s *Service) Register(c *cordis.Context, provider Provider) error {
	err := s.providers.Add(c.In(nil), "question provider", only, provider)
	if err != nil && !errors.Is(err, cordis.ErrInactive) {
		return DuplicateProvider.Errorf("%w", err)
	}
	return err
}

// CanAsk reports whether an agent has a person to put questions to.
func (s *Service) CanAsk(a *agent.Agent) bool {
	_, _, ok := s.providers.Lookup(nil, only)
	return ok && a.Owner() == nil
}

// Ask waits, for as long as it takes, for one answer to each question. The agent may be nil.
func (s *Service) Ask(ctx context.Context, a *agent.Agent, questions ...Question) ([]Answer, error) {
	provider, _, ok := s.providers.Lookup(nil, only)
	switch {
	case len(questions) == 0:
		return nil, Empty.Errorf("ask at least one question")
	case slices.ContainsFunc(questions, hasBadIntent):
		return nil, BadIntent.Errorf("an intent is %s or %s, and needs a detail and options", PlanReview, Trust)
	case a != nil && s.agents.Get(a.ID()) != a:
		return nil, CallerNotLive.Errorf("agent %s is not live", a.ID())
	case a != nil && a.Owner() != nil:
		return nil, DelegatedCaller.Errorf("a subagent cannot ask the user: put the open question in your final report")
	case !ok:
		return nil, NoProvider.Errorf("nobody is available to answer: " +
			"go on with your best judgement, and say what you assumed")
	}
	var answers []Answer
	err := ctx.Err()
	if err == nil {
		answers, err = provider(ctx, a, questions)
	}
	if ctx.Err() != nil {
		return nil, Aborted.Errorf("the question was withdrawn before it was answered")
	} else if err != nil {
		return nil, err
	}
	return align(questions, answers), nil
}

func hasBadIntent(q Question) bool {
	isKnown := q.Intent == PlanReview || q.Intent == Trust
	return q.Intent != "" && (!isKnown || q.Detail == "" || len(q.Options) == 0)
}

// align puts answers in the order of the questions, and lets free text replace a single choice.
func align(questions []Question, answers []Answer) []Answer {
	aligned := make([]Answer, len(questions))
	for i, q := range questions {
		answer := Answer{ID: q.ID}
		if at := slices.IndexFunc(answers, func(a Answer) bool { return a.ID == q.ID }); at >= 0 {
			answer = answers[at]
		}
		if answer.Custom = strings.TrimSpace(answer.Custom); answer.Custom != "" && !q.MultiSelect {
			answer.Selected = nil
		}
		aligned[i] = answer
	}
	return aligned
}
