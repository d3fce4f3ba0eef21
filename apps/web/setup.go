package web

import (
	"context"
	"slices"

	"github.com/dsh-go/dsh/apps/conversation"
	"github.com/dsh-go/dsh/apps/manage"
	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/host/settings"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/fault"
)

// setting returns a string of a section of the settings, or "".
func (s *server) setting(namespace, key string) string {
	service, ok := settings.Key.Get(s.c())
	if !ok {
		return ""
	}
	view, _ := service.Read(namespace)
	section, _ := jsonx.Decode[map[string]any](view.Value)
	value, _ := section[key].(string)
	return value
}

type setup struct {
	manage.Connection
	Session string `json:"session"` // the one that the person came from
}

// setup connects a model, and moves to it the conversations that have failed for want of one.
func (s *server) setup(ctx context.Context, in setup) (none, error) {
	defer s.overviewChanged()
	m, err := s.manager()
	if err != nil {
		return none{}, err
	}
	chosen, err := m.Connect(ctx, in.Connection)
	if err != nil {
		return none{}, err
	}
	if in.Session != "" {
		// A session that is gone or in use elsewhere is no reason to say that nothing was saved.
		_, _ = s.with(ref{in.Session}, func(*conversation.Conversation) error {
			return s.rescue(conversation.Live(s.c(), in.Session), chosen,
				llm.MissingCredential, llm.InvalidCredential, llm.Auth, llm.NoAdapter, llm.Transport)
		})
	}
	if agents, ok := agent.Key.Get(s.c()); ok {
		for _, a := range agents.All() {
			// One whose server was only away stays with it, since the person may not want it sent elsewhere.
			_ = s.rescue(a, chosen, llm.MissingCredential, llm.InvalidCredential, llm.Auth)
		}
	}
	return none{}, nil
}

// rescue moves a top-level agent to a model, if its last turn failed in one of these ways.
func (s *server) rescue(a *agent.Agent, to agent.Options, failures ...fault.Code) error {
	if a == nil || a.Session().Header().Origin == session.OriginSubagent {
		return nil
	}
	last, _ := session.TurnEnd.Last(a.Session())
	if last.Reason.Error == nil || !slices.Contains(failures, last.Reason.Error.Code) {
		return nil
	}
	_, err := s.choose(context.Background(), choosing{
		ref{a.Session().Header().ID}, conversation.Choice{Provider: to.Provider, Model: to.Model},
	})
	return err
}

// prefer makes a model that of new sessions.
func (s *server) prefer(_ context.Context, in conversation.Choice) (none, error) {
	chosen := agent.Options{Provider: in.Provider, Model: in.Model, ReasoningEffort: in.Effort}
	return none{}, manage.Prefer(s.c(), chosen)
}
