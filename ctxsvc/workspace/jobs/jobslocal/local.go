// Package jobslocal keeps background jobs in memory.
package jobslocal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/workspace/jobs"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

type config struct {
	MaxConcurrentJobsPerOwner int `json:"maxConcurrentJobsPerOwner,omitzero" min:"1" doc:"how many jobs of one agent may be running or stopping"`
}

type service struct {
	config
	c         *cordis.Context
	notifiers cordis.Registry[jobs.Notifier]
	tables    sync.Map // *agent.Agent to *table

	mu     sync.Mutex
	counts map[string]int // counts is kept by kind.
}

// table is one owner's jobs. It and they are guarded by the owner's session lock.
type table struct {
	tie    sync.Once
	ctx    context.Context // ctx ends with the owner or the service.
	slots  int             // slots counts those in use.
	active sync.WaitGroup
	jobs   []*job // The oldest comes first.
}

type job struct {
	jobs.Job
	spec    jobs.Spec
	cancel  context.CancelFunc
	done    chan struct{}
	output  string
	waiters int
}

// Plugin provides [jobs.Key].
func Plugin() plugin.Definition {
	defaults := config{MaxConcurrentJobsPerOwner: 10}
	return plugin.Define("jobs-local", defaults, func(c *cordis.Context, config config) error {
		return jobs.Key.Provide(c, &service{config: config, c: c, counts: map[string]int{}})
	})
}

func (s *service) Attach(c *cordis.Context, notify jobs.Notifier) error {
	return s.notifiers.Add(c, "job controller", "", notify)
}

// notifier returns that of the nearest controller, or nil.
func (s *service) notifier(owner *agent.Agent) jobs.Notifier {
	notify, _, _ := s.notifiers.Lookup(owner.Context().Scope(), "")
	return notify
}

func (s *service) table(owner *agent.Agent) *table {
	found, _ := s.tables.LoadOrStore(owner, new(table))
	t := found.(*table)
	t.tie.Do(func() {
		ctx, cancel := context.WithCancel(agent.With(context.Background(), owner))
		t.ctx = ctx
		end := func() error {
			cancel()
			// A start that saw ctx alive has now been counted.
			owner.Session().Mutate(func(*session.Tx) {})
			t.active.Wait()
			s.tables.Delete(owner)
			return nil
		}
		if scope, err := s.c.NewScope("jobs"); err != nil {
			_ = end()
		} else if errors.Join(scope.Context().Defer("jobs", end), owner.Context().Tie(scope)) != nil {
			scope.Dispose()
		}
	})
	return t
}

func (s *service) Start(spec jobs.Spec) (jobs.Job, error) {
	if spec.Kind == "" || spec.Run == nil {
		return jobs.Job{}, errors.New("a job needs a kind and work to do")
	}
	if spec.Owner == nil || s.notifier(spec.Owner) == nil {
		return jobs.Job{}, jobs.NoController.Errorf("background jobs are not available, " +
			"since this agent has no job tools: do the work in the foreground")
	}
	spec.WorkKind = cmp.Or(spec.WorkKind, agent.JobWork)
	owner, t := spec.Owner, s.table(spec.Owner)
	if err := owner.Session().Update(func(tx *session.Tx) error { return s.reserve(tx, t, spec) }); err != nil {
		return jobs.Job{}, err
	}
	ctx, cancel := context.WithCancel(t.ctx)
	if spec.Begin != nil {
		if err := recovering(func() error { return spec.Begin(ctx) }); err != nil {
			cancel()
			owner.Session().Mutate(func(tx *session.Tx) { t.release(tx, spec) })
			return jobs.Job{}, err
		}
	}
	first := jobs.Job{
		ID:        s.nextID(spec.Kind),
		Kind:      spec.Kind,
		Label:     spec.Label,
		Status:    jobs.Running,
		StartedAt: time.Now().UnixMilli(),
	}
	if spec.Worker != nil {
		first.Worker = spec.Worker()
	}
	j := &job{Job: first, spec: spec, cancel: cancel, done: make(chan struct{})}
	owner.Session().Mutate(func(tx *session.Tx) {
		t.jobs = append(t.jobs, j)
		j.announce(tx)
		go s.run(ctx, t, j)
	})
	return first, nil
}

func (s *service) reserve(tx *session.Tx, t *table, spec jobs.Spec) error {
	if t.ctx.Err() != nil || spec.Owner.Closing(tx) {
		return agent.NotLive.Errorf("a job cannot start, since its owner is shutting down")
	}
	if t.slots >= s.MaxConcurrentJobsPerOwner {
		const full = "the limit of %d background jobs is reached: wait for one to finish, or stop one with job_kill"
		return jobs.LimitReached.Errorf(full, s.MaxConcurrentJobsPerOwner)
	}
	t.slots++
	t.active.Add(1)
	spec.Owner.AddOutstanding(tx, spec.WorkKind, 1)
	return nil
}

func (t *table) release(tx *session.Tx, spec jobs.Spec) {
	t.slots--
	spec.Owner.AddOutstanding(tx, spec.WorkKind, -1)
	t.active.Done()
}

func (s *service) nextID(kind string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counts[kind]++
	return fmt.Sprint(kind, "-", s.counts[kind])
}

// recovering turns a panic in another plugin's code into an error.
func recovering(call func() error) (err error) {
	defer cordis.Recover(&err)
	return call()
}

func (s *service) run(ctx context.Context, t *table, j *job) {
	defer j.cancel()
	var output string
	err := recovering(func() (err error) {
		output, err = j.spec.Run(ctx)
		return err
	})
	owner := j.spec.Owner
	owner.Session().Mutate(func(tx *session.Tx) {
		defer t.release(tx, j.spec)
		observed := j.Status == jobs.Stopping || j.waiters > 0
		j.settle(output, err, ctx.Err() != nil)
		j.announce(tx)
		if notify := s.notifier(owner); notify != nil && !observed && !owner.Closing(tx) {
			if err := recovering(func() error { return notify(tx, owner, j.Job) }); err != nil {
				s.c.Logger().Error("cannot report the end of a job", "job", j.ID, "error", err)
			}
		}
	})
}

func (j *job) settle(output string, err error, cancelled bool) {
	reason := j.Detail // After a kill, the detail is its reason.
	j.Status, j.Detail, j.output, j.FinishedAt = jobs.Completed, "", output, time.Now().UnixMilli()
	if j.spec.Stream != nil {
		j.Detail = output
	}
	switch {
	case err != nil && cancelled:
		j.Status, j.Detail = jobs.Killed, cmp.Or(j.Detail, reason)
	case err != nil:
		j.Status, j.Detail = jobs.Failed, err.Error()
	case j.spec.FellShort != nil:
		j.FellShort = j.spec.FellShort()
	}
	close(j.done)
}

func (j *job) announce(tx *session.Tx) {
	change := jobs.Change{Owner: j.spec.Owner, Job: j.Job}
	tx.After(func() { jobs.Changed.Notify(change.Owner.Context(), change) })
}
