package web

import (
	"cmp"
	"context"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/longwork/goal"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow"
	"github.com/dsh-go/dsh/ctxsvc/workspace/jobs"
)

// workRef names a run or a job of a session.
type workRef struct {
	ref
	ID     string `json:"id"`
	Budget int    `json:"budget"` // of a run, in tokens; on a resume, 0 keeps the one that it has
}

func (s *server) resumeRun(ctx context.Context, in workRef) (none, error) {
	return none{}, s.with(in.Session, func(a *agent.Agent) error {
		_, err := workflow.Resume(ctx, a, in.ID, workflow.Overrides{TokenBudget: in.Budget})
		return err
	})
}

func (s *server) setBudget(_ context.Context, in workRef) (none, error) {
	runs, err := apps.Need(s.c(), workflow.RunsKey)
	if err != nil {
		return none{}, err
	}
	return none{}, runs.SetBudget(in.ID, in.Budget)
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
	goals, err := apps.Need(s.c(), goal.Key)
	if err != nil {
		return none{}, err
	}
	return none{}, s.with(in.Session, func(a *agent.Agent) error {
		view, err := goals.Get(a)
		if view == nil {
			return cmp.Or(err, goal.NotFound.Errorf("there is no goal"))
		}
		_, err = goals.Change(a, goal.Change{Verb: goal.Edit, Ref: view.Ref(), Objective: in.Objective, MaxGoalRounds: in.Rounds, TokenBudget: in.Budget, Verify: in.Verify})
		return cmp.Or(err, a.Session().Flush())
	})
}

func (s *server) killJob(_ context.Context, in workRef) (none, error) {
	service, err := apps.Need(s.c(), jobs.Key)
	if err != nil {
		return none{}, err
	}
	return none{}, s.with(in.Session, func(a *agent.Agent) error {
		_, err := service.Kill(a, in.ID, "stopped by the user")
		return err
	})
}
