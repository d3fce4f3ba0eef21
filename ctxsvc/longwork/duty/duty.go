// Package duty runs what plugins do with nobody there: schedules, long-lived tasks and HTTP routes.
//
// Plugins add these in every process, where they lie idle. Only a front end that stays up provides
// [Key] and calls [Roster.Run], and it holds the home's lease meanwhile, so nothing runs twice.
package duty

import (
	"context"
	"slices"
	"sync"

	"github.com/dsh-go/dsh/internal/wake"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// Key is the service.
const Key cordis.Key[*Roster] = "duty"

// Job is a schedule, a task or a route of one plugin.
type Job struct {
	Plugin string
	Name   string // It starts with the kind, as in "task poll".

	detail func() string
	run    func(ctx context.Context) // It is nil for a route.
	route  *route
}

// Detail says what else a person should know, such as the time of the next run.
func (j *Job) Detail() string {
	if j.detail == nil {
		return ""
	}
	return j.detail()
}

// IsRoute reports whether the job needs [Roster.ServeHTTP] to be reachable.
func (j *Job) IsRoute() bool { return j.route != nil }

// Roster holds the jobs of one tree.
type Roster struct {
	// Changed is signalled when a job comes or goes.
	Changed wake.Signal

	begun   chan struct{}
	ctx     context.Context // It is set before begun is closed.
	working sync.WaitGroup
	turns   sync.Map // It maps a job's plugin and name to a channel with room for one.

	mu    sync.Mutex
	jobs  []*Job
	ended bool
}

// NewRoster returns a roster whose jobs wait for [Roster.Run].
func NewRoster() *Roster { return &Roster{Changed: wake.New(), begun: make(chan struct{})} }

// Jobs lists the jobs in the order in which they came.
func (r *Roster) Jobs() []*Job {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.jobs)
}

// Run does the jobs until ctx ends, and returns when all have stopped. Call it once.
func (r *Roster) Run(ctx context.Context) {
	r.ctx = ctx
	close(r.begun)
	<-ctx.Done()
	r.change(func() { r.ended = true })
	r.working.Wait()
}

// add makes a job an effect of c. It does nothing while there is no roster.
func add(c *cordis.Context, job *Job) error {
	enlist := func(c *cordis.Context) error { return Key.Use(c).enlist(c, job) }
	_, err := c.Mount(cordis.Plugin{Name: job.Plugin, Inject: cordis.Names(Key), Apply: enlist})
	return err
}

// WhenServing calls run once the roster has begun, as an effect of c. No person is shown it as a job.
func WhenServing(c *cordis.Context, plugin, name string, run func(context.Context)) error {
	job := &Job{Plugin: plugin, Name: name, run: run}
	start := func(c *cordis.Context) error {
		roster := Key.Use(c)
		return c.Go(name, func(ctx context.Context) { roster.work(ctx, job) })
	}
	_, err := c.Mount(cordis.Plugin{Name: plugin, Inject: cordis.Names(Key), Apply: start})
	return err
}

func (r *Roster) enlist(c *cordis.Context, job *Job) error {
	r.change(func() { r.jobs = append(r.jobs, job) })
	err := c.Defer(job.Name, func() error {
		r.change(func() { r.jobs = slices.DeleteFunc(r.jobs, func(other *Job) bool { return other == job }) })
		return nil
	})
	if err != nil || job.run == nil {
		return err
	}
	return c.Go(job.Name, func(ctx context.Context) { r.work(ctx, job) })
}

func (r *Roster) change(edit func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	edit()
	r.Changed.Send()
}

// work runs a job once the roster has begun, and once the job that it replaces has stopped.
func (r *Roster) work(ctx context.Context, job *Job) {
	select {
	case <-r.begun:
	case <-ctx.Done():
		return
	}
	if !r.countIn() {
		return
	}
	defer r.working.Done()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.ctx, cancel)()
	found, _ := r.turns.LoadOrStore([2]string{job.Plugin, job.Name}, make(chan struct{}, 1))
	turn := found.(chan struct{})
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
		job.run(ctx)
	case <-ctx.Done():
	}
}

func (r *Roster) countIn() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ended {
		return false
	}
	r.working.Add(1)
	return true
}
