package jobslocal

import (
	"context"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/workspace/jobs"
)

// each visits an owner's jobs, oldest first, under their lock.
func (s *service) each(owner *agent.Agent, visit func(*session.Tx, *job)) {
	if found, ok := s.tables.Load(owner); ok {
		owner.Session().Mutate(func(tx *session.Tx) {
			for _, j := range found.(*table).jobs {
				visit(tx, j)
			}
		})
	}
}

// with calls use on a job, and returns the snapshot afterwards.
func (s *service) with(owner *agent.Agent, id string, use func(*session.Tx, *job)) (snapshot jobs.Job, err error) {
	s.each(owner, func(tx *session.Tx, j *job) {
		if j.ID == id {
			use(tx, j)
			snapshot = j.Job
		}
	})
	if snapshot.ID == "" {
		err = jobs.NotFound.Errorf("unknown job %.80q: job_list shows yours, and none survives a restart", id)
	}
	return snapshot, err
}

func (s *service) List(owner *agent.Agent) (list []jobs.Job) {
	s.each(owner, func(_ *session.Tx, j *job) { list = append(list, j.Job) })
	return list
}

func (s *service) Read(owner *agent.Agent, id string) (output string, snapshot jobs.Job, err error) {
	var stream func() string
	snapshot, err = s.with(owner, id, func(_ *session.Tx, j *job) { output, stream = j.output, j.spec.Stream })
	// This comes after the snapshot, so that a final status comes with all of the output.
	if stream != nil {
		output = stream()
	}
	return output, snapshot, err
}

func (s *service) Peek(owner *agent.Agent, id string) (output string, err error) {
	var peek func() string
	_, err = s.with(owner, id, func(_ *session.Tx, j *job) { output, peek = j.output, j.spec.Peek })
	if peek != nil {
		output = peek()
	}
	return output, err
}

func (s *service) Wait(ctx context.Context, owner *agent.Agent, id string) (jobs.Job, error) {
	var awaited *job
	if snapshot, err := s.with(owner, id, func(_ *session.Tx, j *job) { awaited = j; j.waiters++ }); err != nil {
		return snapshot, err
	}
	select {
	case <-awaited.done:
	case <-ctx.Done():
	}
	return s.with(owner, id, func(_ *session.Tx, j *job) { j.waiters-- })
}

func (s *service) Kill(owner *agent.Agent, id, reason string) (jobs.Job, error) {
	return s.with(owner, id, func(tx *session.Tx, j *job) {
		if j.Status == jobs.Running {
			j.Status, j.Detail = jobs.Stopping, reason
			j.cancel()
			j.announce(tx)
		}
	})
}
