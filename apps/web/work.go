package web

import (
	"context"

	"github.com/dsh-go/dsh/apps/conversation"
	"github.com/dsh-go/dsh/ctxsvc/longwork/goal"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow"
)

// workRef names a run or a job of a session.
type workRef struct {
	ref
	ID     string `json:"id"`
	Budget int    `json:"budget"` // of a run, in tokens; 0 removes it, but on a resume keeps it
}

func (s *server) resumeRun(ctx context.Context, in workRef) (none, error) {
	return s.with(in.ref, func(conv *conversation.Conversation) error {
		_, err := workflow.Resume(ctx, conv.Agent(), in.ID, workflow.Overrides{TokenBudget: in.Budget})
		return err
	})
}

func (s *server) setBudget(_ context.Context, in workRef) (none, error) {
	return s.with(in.ref, func(conv *conversation.Conversation) error { return conv.SetRunBudget(in.ID, in.Budget) })
}

// goalEdit changes the fields that it has.
type goalEdit struct {
	ref
	Objective *string `json:"objective"`
	Rounds    *int    `json:"rounds"`
	Budget    *int    `json:"budget"`
	Verify    *string `json:"verify"`
}

func (s *server) editGoal(_ context.Context, in goalEdit) (none, error) {
	edit := goal.Change{Objective: in.Objective, MaxGoalRounds: in.Rounds, TokenBudget: in.Budget, Verify: in.Verify}
	return s.with(in.ref, func(conv *conversation.Conversation) error { return conv.EditGoal(edit) })
}

func (s *server) killJob(_ context.Context, in workRef) (none, error) {
	return none{}, s.conversations.StopWork(in.Session, in.ID)
}

func (s *server) output(_ context.Context, in workRef) (document, error) {
	output, err := s.conversations.WorkOutput(in.Session, in.ID)
	return document{output}, err
}
