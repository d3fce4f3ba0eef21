package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/longwork/budget"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// handBackLimit is how long a worker that is stopped has to give its children back to the queue.
const handBackLimit = 3 * time.Second

// machine is what the workers of one process share.
type machine struct {
	config
	c        *cordis.Context
	info     *launch.Info
	agents   *agent.Service
	server   client.Client
	life     context.Context
	attempts sync.Map // from the agent that stands for a child's parent to its *attempt
	pauses   pauses

	mu      sync.Mutex
	mirrors map[string]*mirror // by the name of their repository
}

// serve runs a worker of each name until ctx ends.
func serve(ctx context.Context, c *cordis.Context, config config, slots int, names ...string) error {
	agents, err := apps.Need(c, agent.Key)
	if err != nil {
		return err
	}
	if config.Exchange != "" {
		if err := checkExchange(ctx, launch.Key.Use(c), config.Exchange); err != nil {
			return err
		}
	}
	server, err := dial(ctx, c, config)
	if err != nil {
		return err
	}
	defer server.Close()
	life, end := context.WithCancel(ctx)
	defer end()
	m := &machine{
		config: config, c: c, info: launch.Key.Use(c), agents: agents, server: server, life: life,
		pauses: pauses{server: server, queue: config.TaskQueue}, mirrors: map[string]*mirror{},
	}
	defer m.closeMirrors()
	err = errors.Join(
		budget.Meter(c, m.account),
		llm.Streaming.On(c, m.holdBack, cordis.Prepend),
		session.Appended.On(c, m.logged),
	)
	if err != nil {
		return err
	}
	var running sync.WaitGroup
	failures := make([]error, len(names))
	for i, name := range names {
		running.Go(func() {
			defer end()
			failures[i] = m.poll(name, slots)
		})
	}
	running.Wait()
	return errors.Join(failures...)
}

// poll is one worker.
func (m *machine) poll(name string, slots int) error {
	w := worker.New(m.server, m.TaskQueue, worker.Options{
		Identity:                           name,
		MaxConcurrentActivityExecutionSize: slots,
		WorkerStopTimeout:                  handBackLimit,
		DeadlockDetectionTimeout:           time.Minute, // A machine that is busy building is slow, not stuck.
	})
	w.RegisterWorkflowWithOptions(runChild, workflow.RegisterOptions{Name: childWorkflow})
	w.RegisterWorkflowWithOptions(runPause, workflow.RegisterOptions{Name: pauseWorkflow})
	run := func(ctx context.Context, t task) (outcome, error) { return m.attempt(ctx, name, t) }
	w.RegisterActivityWithOptions(run, activity.RegisterOptions{Name: childActivity})
	stopped := make(chan any)
	context.AfterFunc(m.life, func() { close(stopped) })
	m.say("worker %s takes up to %d children from the task queue %s at %s", name, slots, m.TaskQueue, m.Address)
	return w.Run(stopped)
}

func (m *machine) say(format string, args ...any) { m.c.Logger().Info(fmt.Sprintf(format, args...)) }

// attemptOf returns the attempt that an agent works for, or nil.
func (m *machine) attemptOf(a *agent.Agent) *attempt {
	for a != nil && a.Owner() != nil {
		a = a.Owner()
	}
	found, _ := m.attempts.Load(a)
	at, _ := found.(*attempt)
	return at
}

// account is a [budget.Account] for the children.
func (m *machine) account(a *agent.Agent) (func(int), error) {
	at := m.attemptOf(a)
	if at == nil {
		return nil, nil
	}
	if at.limit > 0 && at.progress().Tokens >= at.limit {
		return nil, budget.Spent.Errorf("the run's budget is spent, and only the user can raise it")
	}
	return func(tokens int) { at.update(func(beat *heartbeat) { beat.Tokens += tokens }) }, nil
}

// logged notes a child's progress, and shares a rate limit that it has met.
func (m *machine) logged(appended session.Appending) error {
	update := func(change func(*heartbeat)) {
		if at := m.attemptOf(m.agents.Get(appended.Session.ID())); at != nil {
			at.update(change)
		}
	}
	if provider, delay, ok := rateLimitIn(appended.Event); ok {
		go m.pauses.begin(m.life, provider, delay)
		update(func(beat *heartbeat) { beat.Paused = provider })
	}
	if !session.ToolCall.Is(appended.Event) {
		return nil
	}
	call, err := session.ToolCall.Read(appended.Event)
	update(func(beat *heartbeat) { beat.Calls, beat.Tool = beat.Calls+1, fmt.Sprintf("%.64s", call.Name) })
	return err
}

// holdBack keeps a request waiting while any worker has met its provider's rate limit.
func (m *machine) holdBack(ctx context.Context, request *llm.Request, next cordis.Next[llm.Stream]) (llm.Stream, error) {
	at, provider := m.attemptOf(agent.From(ctx)), request.Config.Provider
	if at == nil {
		return next(ctx)
	}
	for m.pauses.isInForce(ctx, provider) {
		at.update(func(beat *heartbeat) { beat.Paused = provider })
		if !sleep(ctx, pauseHoldsFor) {
			return nil, context.Cause(ctx)
		}
	}
	at.update(func(beat *heartbeat) { beat.Paused = "" })
	return next(ctx)
}
