package web

import (
	"context"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/ctxsvc/agent"
	"github.com/dsh-go/dsh/ctxsvc/jobs"
	"github.com/dsh-go/dsh/ctxsvc/workflow"
)

// workRef names a run or a job of a session.
type workRef struct {
	ref
	ID     string `json:"id"`
	Budget int    `json:"budget"` // of a run, in tokens; on a resume, 0 keeps the one that it has
}

func (s *server) resumeRun(ctx context.Context, in workRef) (none, error) {
	return none{}, s.with(resume(in.Session), func(a *agent.Agent) error {
		_, err := workflow.Resume(ctx, a, in.ID, workflow.Terms{TokenBudget: in.Budget})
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

func (s *server) killJob(_ context.Context, in workRef) (none, error) {
	service, err := apps.Need(s.c(), jobs.Key)
	if err != nil {
		return none{}, err
	}
	return none{}, s.with(resume(in.Session), func(a *agent.Agent) error {
		_, err := service.Kill(a, in.ID, "stopped by the user")
		return err
	})
}
