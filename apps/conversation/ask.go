package conversation

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/google/uuid"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/person/approval"
	"github.com/dsh-go/dsh/ctxsvc/person/questions"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
)

// Approver puts a call to a person.
type Approver func(context.Context, approval.Request) (approval.Outcome, error)

// HandleAsks has a front end put approvals and questions to its person, until c is undone.
// If answer gives no answers, the person has dismissed the questions.
func HandleAsks(c *cordis.Context, approve Approver, answer questions.Provider) error {
	provider := func(ctx context.Context, a *agent.Agent, asked []questions.Question) ([]questions.Answer, error) {
		answers, err := answer(ctx, a, asked)
		if err == nil && len(answers) == 0 {
			err = questions.Cancelled.Errorf("the user dismissed the question")
		}
		return answers, err
	}
	// A plugin of its own follows the service through reloads, and does without it.
	_, err := c.Mount(cordis.Plugin{Inject: cordis.Names(questions.Key), Apply: func(c *cordis.Context) error {
		return questions.Key.Use(c).Register(c, provider)
	}})
	if err != nil {
		return err
	}
	return approval.Answer(c, approve)
}

// Ask is an approval or a set of questions. It is in the [Status] of its session until
// somebody answers it or the asker gives up.
type Ask struct {
	ID        string               `json:"id"`
	Approval  *approval.Question   `json:"approval,omitzero"`
	Arguments string               `json:"arguments,omitzero"` // of the call to approve, as the model wrote them
	Offer     *approval.Rule       `json:"offer,omitzero"`
	Change    *approval.Change     `json:"change,omitzero"`
	Questions []questions.Question `json:"questions,omitzero"`

	session  string
	answered chan Answer
}

// Answer is a person's reply to the [Ask] with the same ID.
type Answer struct {
	ID      string             `json:"id"`
	Allow   bool               `json:"allow"`
	Answers []questions.Answer `json:"answers"` // Giving none dismisses the questions.
	// Remember accepts the offered rule, along with the call.
	Remember approval.Scope `json:"remember"`
	// Note is what the person wrote beside their choice. The asker gets it as a message, at its next step.
	Note string `json:"note"`
}

// AwaitApproval is an [Approver] that waits for [Controller.Answer].
func (ctl *Controller) AwaitApproval(ctx context.Context, request approval.Request) (approval.Outcome, error) {
	given, err := ctl.await(ctx, request.Agent, &Ask{
		Approval: &request.Question, Arguments: string(request.Arguments), Offer: request.Offer, Change: request.Change,
	})
	switch {
	case err != nil:
		return approval.Cancelled, nil
	case given.Allow && given.Remember == approval.Session:
		return approval.AllowedForSession, nil
	case given.Allow && given.Remember == approval.Project:
		return approval.AllowedInProject, nil
	case given.Allow:
		return approval.AllowedOnce, nil
	}
	return approval.Rejected, nil
}

// AwaitAnswers is a [questions.Provider] that waits for [Controller.Answer].
func (ctl *Controller) AwaitAnswers(
	ctx context.Context, asker *agent.Agent, asked []questions.Question,
) ([]questions.Answer, error) {
	given, err := ctl.await(ctx, asker, &Ask{Questions: asked})
	return given.Answers, err
}

// Answer replies to an ask. Only the first reply counts.
func (ctl *Controller) Answer(answer Answer) error {
	ask := ctl.asks.take(answer.ID)
	if ask == nil {
		return fault.Code("ALREADY_ANSWERED").Errorf("that was already answered or withdrawn")
	}
	ask.answered <- answer
	return nil
}

func (ctl *Controller) await(ctx context.Context, asker *agent.Agent, ask *Ask) (Answer, error) {
	ask.ID, ask.answered = uuid.NewString(), make(chan Answer, 1)
	if asker != nil {
		ask.session = asker.ID()
	}
	change := Change{Session: ask.session, Listed: true}
	ctl.asks.add(ask)
	ctl.changed(change)
	defer ctl.changed(change)
	defer ctl.asks.take(ask.ID)
	select {
	case given := <-ask.answered:
		if strings.TrimSpace(given.Note) == "" || asker == nil {
			return given, nil
		}
		return given, asker.Steer(llm.NewText(llm.Source{Kind: llm.FromUser}, given.Note))
	case <-ctx.Done():
		return Answer{}, context.Cause(ctx)
	}
}

type askQueue struct {
	mu   sync.Mutex
	open []*Ask
}

func (q *askQueue) add(ask *Ask) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.open = append(q.open, ask)
}

// of includes the questions that no agent asked, which every session shows.
func (q *askQueue) of(sessionID string) []*Ask {
	q.mu.Lock()
	defer q.mu.Unlock()
	isAnothers := func(ask *Ask) bool { return ask.session != sessionID && ask.session != "" }
	return slices.DeleteFunc(slices.Clone(q.open), isAnothers)
}

func (q *askQueue) take(id string) *Ask {
	q.mu.Lock()
	defer q.mu.Unlock()
	at := slices.IndexFunc(q.open, func(ask *Ask) bool { return ask.ID == id })
	if at < 0 {
		return nil
	}
	taken := q.open[at]
	q.open = slices.Delete(q.open, at, at+1)
	return taken
}
