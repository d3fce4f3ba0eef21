package cluster

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"golang.org/x/time/rate"
	"mvdan.cc/sh/v3/syntax"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/longwork/budget"
	"github.com/dsh-go/dsh/ctxsvc/longwork/subagent"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
)

// maxLooksPerSecond bounds the load that following children puts on the server.
const maxLooksPerSecond = 100

// coordinator is the subagent provider.
type coordinator struct {
	config
	c        *cordis.Context
	info     *launch.Info
	sessions *session.Service
	looks    *rate.Limiter
	warnings rate.Sometimes
	pollers  pollers

	mu       sync.Mutex
	server   client.Client
	sources  map[string]*source // by git directory
	children int
	unloaded bool
}

func coordinate(c *cordis.Context, config config) error {
	o := &coordinator{
		config: config, c: c, info: launch.Key.Use(c), sessions: session.Key.Use(c), sources: map[string]*source{},
		looks: rate.NewLimiter(maxLooksPerSecond, 1), warnings: rate.Sometimes{Interval: time.Minute},
	}
	described := wire.SubagentProvider{
		Name: config.ProviderName, OutputSchema: true, DepthLimit: true, ToolFilter: true, Persona: true,
	}
	provider := subagent.Provider{SubagentProvider: described, Start: o.start, Isolation: subagent.OwnIsolation}
	return errors.Join(
		c.Defer("cluster", o.unload),
		subagent.Key.Use(c).Register(c, provider),
		workflow.Placing.On(c, o.place),
	)
}

// place takes over a run's children. It connects, so that a wrong address fails before the run begins.
func (o *coordinator) place(ctx context.Context, provider string) (*workflow.Placement, error) {
	if provider != o.ProviderName && (provider != localProvider || !o.Workflows) {
		return nil, nil
	}
	if _, err := o.connect(ctx); err != nil {
		return nil, err
	}
	placement := &workflow.Placement{
		Provider: o.ProviderName, MaxConcurrent: o.MaxChildren, Command: o.command(), SendsFiles: o.Exchange != "",
	}
	if !placement.SendsFiles {
		placement.Notice = noExchangeNotice()
	}
	return placement, nil
}

func noExchangeNotice() fault.Message {
	return noExchange.Messagef("there is no --exchange, so each child works in an empty directory and no files come back")
}

// command is the start of a command line that reaches the same workers.
func (c config) command() string {
	words := []string{"dsh-cluster"}
	add := func(flag, value, usual string) {
		if quoted, err := syntax.Quote(value, syntax.LangBash); err == nil && value != "" && value != usual {
			words = append(words, flag, quoted)
		}
	}
	add("--temporal", c.Address, "")
	add("--namespace", c.Namespace, "")
	add("--task-queue", c.TaskQueue, defaultTaskQueue)
	add("--exchange", withoutLogin(c.Exchange), "")
	return strings.Join(words, " ")
}

func (o *coordinator) connect(ctx context.Context) (_ client.Client, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.server == nil {
		o.server, err = dial(ctx, o.c, o.config)
	}
	return o.server, err
}

// start sends a child, or attaches to the one with its id.
func (o *coordinator) start(ctx context.Context, parent *agent.Agent, request subagent.Request) (*subagent.Run, error) {
	if err := errors.Join(context.Cause(ctx), budget.Charge(parent, 0)); err != nil {
		return nil, err
	}
	o.count(1)
	c := &child{coordinator: o, parent: parent, taskID: request.ID}
	if err := c.send(ctx, request); err != nil {
		c.source.abandon(c.files)
		o.count(-1)
		return nil, err
	}
	aborting, abort := context.WithCancelCause(ctx)
	wait := sync.OnceValues(func() (subagent.Result, error) {
		defer o.count(-1)
		return c.wait(aborting, abort)
	})
	dispose := func() error {
		abort(nil)
		_, _ = wait() // Whoever waited has the error.
		return nil
	}
	return &subagent.Run{ID: sessionID(c.run.GetRunID()), Wait: wait, Dispose: dispose, Follow: c.follow}, nil
}

func (c *child) send(ctx context.Context, request subagent.Request) error {
	w, err := world.Require(c.c, c.parent, sandbox.PolicyKey)
	if err != nil {
		return err
	}
	if c.server, err = c.connect(ctx); err != nil {
		return err
	}
	policy, model, secrets := w.Policies.Resolve(c.parent), c.parent.Selection(), redactor(c.c, c.config)
	if secrets.Replace(request.Prompt) != request.Prompt { // A label that is cut from it could hold half a secret.
		request.Label = ""
	}
	t := task{
		Label: text.Line(secrets.Replace(request.Label), 100),
		Model: agent.Options{
			Provider: model.Provider, Model: model.Model, ReasoningEffort: model.ReasoningEffort, MaxTokens: model.MaxTokens,
		},
		Depth: c.parent.Session().Header().DelegationDepth,
		Mode:  policy.Mode, Offline: !policy.CanUseNetwork(),
		HeartbeatTimeoutMs: c.HeartbeatTimeoutMs,
	}
	c.isReadOnly = policy.Mode == sandbox.ReadOnly
	if c.Exchange == "" {
		t.Request, err = inline("the child's task", encode(request, secrets))
	} else {
		t.Request, err = c.sendFiles(ctx, w, policy, request, encode(request, secrets))
		t.Files = c.files
	}
	if err != nil {
		return err
	}
	return c.execute(ctx, t)
}

// execute starts the child's workflow unless it is running or has completed. It waits for a server that is down.
func (c *child) execute(ctx context.Context, t task) (err error) {
	options := client.StartWorkflowOptions{
		ID: workflowID(c.taskID), TaskQueue: c.TaskQueue, StaticSummary: t.Label,
		WorkflowIDConflictPolicy: enums.WORKFLOW_ID_CONFLICT_POLICY_USE_EXISTING,
		WorkflowIDReusePolicy:    enums.WORKFLOW_ID_REUSE_POLICY_ALLOW_DUPLICATE_FAILED_ONLY,
	}
	for ctx.Err() == nil {
		// The call is not cut short, or there could be a workflow that nobody stops.
		call, cancel := context.WithTimeout(context.WithoutCancel(ctx), callLimit)
		c.run, err = c.server.ExecuteWorkflow(call, options, childWorkflow, t)
		cancel()
		if !isTransient(err) {
			return err
		}
		c.warn(c.serverIsDown())
		sleep(ctx, time.Second)
	}
	return context.Cause(ctx)
}

func (o *coordinator) serverIsDown() fault.Message {
	return serverAway.Messagef("Temporal at %s does not answer: waiting for it", o.Address)
}

// warn is for a notice that no run will show.
func (o *coordinator) warn(notice fault.Message) {
	if notice.Text != "" {
		o.warnings.Do(func() { o.c.Logger().Warn(notice.Text) })
	}
}

// count keeps the connections for as long as a child needs them, even after the plugin has gone.
func (o *coordinator) count(children int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.children += children; o.children > 0 || !o.unloaded {
		return
	}
	for _, s := range o.sources {
		s.close()
	}
	if o.server != nil {
		o.server.Close()
	}
	o.server, o.sources = nil, map[string]*source{}
}

func (o *coordinator) unload() error {
	o.mu.Lock()
	o.unloaded = true
	o.mu.Unlock()
	o.count(0)
	return nil
}
