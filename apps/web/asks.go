package web

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/google/uuid"

	"github.com/dsh-go/dsh/apps/web/markdown"
	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/person/approval"
	"github.com/dsh-go/dsh/ctxsvc/person/questions"
)

// ask is an approval or a set of questions. It waits until somebody answers, in any
// tab, whether or not one is open now.
type ask struct {
	ID        string             `json:"id"`
	Approval  *approval.Question `json:"approval,omitzero"`
	Arguments string             `json:"arguments,omitzero"` // of the call to approve, as the model wrote them
	Questions []question         `json:"questions,omitzero"`

	session  string
	answered chan answer
}

type question struct {
	questions.Question
	Markdown []markdown.Node `json:"markdown,omitzero"` // its detail
}

type answer struct {
	ID      string             `json:"id"`
	Allow   bool               `json:"allow"`
	Answers []questions.Answer `json:"answers"` // none dismisses the questions
}

type asks struct {
	mu   sync.Mutex
	open []*ask
}

func (a *asks) add(open *ask) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.open = append(a.open, open)
}

// of includes the questions that no agent asked, which every session shows.
func (a *asks) of(sessionID string) []*ask {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(a.open), func(open *ask) bool { return open.session != sessionID && open.session != "" })
}

func (a *asks) take(id string) *ask {
	a.mu.Lock()
	defer a.mu.Unlock()
	at := slices.IndexFunc(a.open, func(open *ask) bool { return open.ID == id })
	if at < 0 {
		return nil
	}
	taken := a.open[at]
	a.open = slices.Delete(a.open, at, at+1)
	return taken
}

func (s *server) put(ctx context.Context, asker *agent.Agent, a *ask) (answer, error) {
	a.ID, a.answered = uuid.NewString(), make(chan answer, 1)
	if asker != nil {
		a.session = asker.ID()
	}
	s.asks.add(a)
	s.overviewChanged()
	defer s.overviewChanged()
	defer s.asks.take(a.ID)
	select {
	case given := <-a.answered:
		return given, nil
	case <-ctx.Done():
		return answer{}, context.Cause(ctx)
	}
}

func (s *server) answer(_ context.Context, in answer) (none, error) {
	open := s.asks.take(in.ID)
	if open == nil {
		return none{}, errors.New("that was already answered or withdrawn")
	}
	open.answered <- in
	return none{}, nil
}

func (s *server) approve(ctx context.Context, request approval.Request) (approval.Outcome, error) {
	switch given, err := s.put(ctx, request.Agent, &ask{Approval: &request.Question, Arguments: string(request.Arguments)}); {
	case err != nil:
		return approval.Cancelled, nil
	case given.Allow:
		return approval.AllowedOnce, nil
	}
	return approval.Rejected, nil
}

func (s *server) question(ctx context.Context, asker *agent.Agent, asked []questions.Question) ([]questions.Answer, error) {
	if ctx.Value(trialKey{}) != nil {
		return nil, questions.NoProvider.Errorf("a tool that is being tried cannot ask questions")
	}
	a, parser := new(ask), new(markdown.Parser)
	for _, q := range asked {
		a.Questions = append(a.Questions, question{q, parser.Parse(q.Detail)})
	}
	given, err := s.put(ctx, asker, a)
	return given.Answers, err
}
