// Package subagenttool gives models the tools that start subagents and talk to them.
package subagenttool

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/longwork/subagent"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workspace/jobs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/worktree"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
	"github.com/dsh-go/dsh/runtime/schema"
)

const (
	freshChild = "Delegate a sizeable, separate task to a subagent, which sees only the prompt " +
		"and gives back only its answer."
	forkedChild = "Delegate a task to a subagent that has seen this conversation, " +
		"except the current turn. It gives back only its answer."
	backgroundByDefault = " It runs in the background: you get its id now and a message when it settles. " +
		"Start independent ones together and keep working. run_in_background: false waits for it."
	backgroundOnRequest = " The call waits, unless run_in_background makes it a job."
	providerManaged     = `"provider-managed"`
	maxLabelChars       = 48 // This bounds a label taken from the prompt.
)

type config struct {
	Provider              string          `json:"provider" doc:"the subagent provider that starts each child"`
	ToolName              string          `json:"toolName,omitzero" doc:"what the model calls this tool"`
	EnableRunInBackground bool            `json:"enableRunInBackground,omitzero" doc:"offer the argument run_in_background"`
	BackgroundMode        string          `json:"backgroundMode,omitzero" enum:"one-shot,continuable" doc:"continuable runs in the background by default, and keeps the child for more messages"`
	MaxDepth              json.RawMessage `json:"maxDepth,omitzero" doc:"how deep a child may be, or provider-managed"`
	AgentOptions          agent.Options   `json:"agentOptions,omitzero" doc:"the child's model, where it is not to be the parent's"`
	Persona               string          `json:"persona,omitzero" doc:"replaces the persona for the child"`
	ToolFilter            *tools.Filter   `json:"toolFilter,omitzero" doc:"which of the inherited tools the child keeps"`
}

func (c config) Validate() error {
	if c.Provider == "" {
		return schema.Violations{{Path: schema.Path{"provider"}, Problem: "is required"}}
	}
	if depth, err := jsonx.Decode[int](c.MaxDepth); (err != nil || depth < 0) && string(c.MaxDepth) != providerManaged {
		return schema.Violations{{Path: schema.Path{"maxDepth"}, Problem: "must be 0 or more, or " + providerManaged}}
	}
	return nil
}

// request returns what every call asks for.
func (c config) request() subagent.Request {
	request := subagent.Request{Options: c.AgentOptions, Persona: c.Persona, ToolFilter: c.ToolFilter}
	if depth, err := jsonx.Decode[int](c.MaxDepth); err == nil {
		request.MaxDepth = &depth
	}
	return request
}

type delegator struct {
	config
	c         *cordis.Context
	subagents *subagent.Service
	maxDepth  *int
}

// DelegatePlugin registers one delegation tool, for as long as its provider exists.
func DelegatePlugin() plugin.Definition {
	defaults := config{
		ToolName:              "subagent",
		EnableRunInBackground: true,
		BackgroundMode:        subagent.OneShot,
		MaxDepth:              json.RawMessage("3"),
	}
	return plugin.Define("tool-subagent", defaults, func(c *cordis.Context, config config) error {
		d := delegator{config, c, subagent.Key.Use(c), config.request().MaxDepth}
		needs := cordis.Names(subagent.ProviderKey(config.Provider))
		_, err := c.Mount(cordis.Plugin{Inject: needs, Apply: func(inner *cordis.Context) error {
			err := d.register(inner)
			if err != nil {
				c.Fail(err) // Only the row's own state reaches the user.
			}
			return err
		}})
		return err
	}, subagent.Key, tools.Key)
}

type task struct {
	Description string `json:"description" doc:"A short label."`
	Prompt      string `json:"prompt" doc:"The task, and what to give back."`
	Isolation   string `json:"isolation,omitzero" enum:"worktree" doc:"Work in a copy, merged on success."`
}

type delegation struct {
	task
	RunInBackground *bool `json:"run_in_background,omitzero"`
}

type delegated struct {
	Kind       string `json:"kind" enum:"foreground,background,continuable"`
	RunID      string `json:"runId,omitzero"`
	Output     string `json:"output,omitzero"`
	JobID      string `json:"jobId,omitzero"`
	SubagentID string `json:"subagentId,omitzero"`
}

func (d delegator) register(c *cordis.Context) error {
	provider := subagent.ProviderKey(d.Provider).Use(c)
	err := provider.Check(d.request())
	tool := tools.Tool{Name: d.ToolName, Description: freshChild, Concurrent: tools.Always, Usable: d.withinDepth}
	tool.Display = wire.Shows(wire.DelegateTool, "description")
	if provider.InheritsParentContext {
		tool.Description = forkedChild
	}
	switch {
	case !d.EnableRunInBackground:
		tool.Parameters = abi.ArgumentsOf[task]()
	case d.BackgroundMode == subagent.OneShot:
		tool.Description += backgroundOnRequest
	case provider.Seed == nil:
		err = fmt.Errorf("provider %q cannot host continuable children: set backgroundMode to one-shot", d.Provider)
	default:
		tool.Description += backgroundByDefault
		err = errors.Join(err, continuing.On(c, d.offeredTo))
	}
	return errors.Join(err, tools.Key.Use(c).Register(c, tools.Define(tool, d.run, render)))
}

func (d delegator) withinDepth(a *agent.Agent) bool {
	return d.maxDepth == nil || a.Session().Header().DelegationDepth < *d.maxDepth
}

// offeredTo answers [continuing].
func (d delegator) offeredTo(a *agent.Agent) (*struct{}, error) {
	if !tools.Key.Use(d.c).CanUse(a, d.ToolName) {
		return nil, nil
	}
	return &struct{}{}, nil
}

func render(_ delegation, result delegated) string {
	switch {
	case result.JobID != "":
		return "started background subagent job " + result.JobID
	case result.SubagentID != "":
		return "started subagent " + result.SubagentID
	}
	return result.Output
}

func (d delegator) run(ctx context.Context, call *tools.Call, args delegation) (delegated, error) {
	request := d.request()
	request.Prompt, request.Isolation = args.Prompt, args.Isolation
	request.Label = cmp.Or(strings.TrimSpace(args.Description), text.Line(args.Prompt, maxLabelChars))
	background := d.EnableRunInBackground && d.BackgroundMode == subagent.Continuable
	if args.RunInBackground != nil {
		background = *args.RunInBackground
	}
	switch {
	case call.Agent == nil:
		return delegated{}, errNoAgent(call)
	case strings.TrimSpace(args.Prompt) == "":
		return delegated{}, tools.InvalidArgs.Errorf("prompt must not be blank")
	case !background:
		run, err := d.subagents.Start(ctx, d.Provider, call.Agent, request)
		if err != nil {
			return delegated{}, err
		}
		output, err := d.collect(ctx, call.Agent, request, run)
		return delegated{Kind: "foreground", RunID: run.ID, Output: output}, err
	case !d.EnableRunInBackground:
		return delegated{}, tools.InvalidArgs.Errorf("%s cannot run in the background", d.ToolName)
	case d.BackgroundMode == subagent.Continuable && args.Isolation == "": // A worktree lasts for one task.
		id, err := d.subagents.StartContinuable(d.Provider, call.Agent, request)
		return delegated{Kind: "continuable", SubagentID: id}, err
	}
	id, err := d.startJob(call.Agent, request)
	return delegated{Kind: "background", JobID: id}, err
}

func errNoAgent(call *tools.Call) error { return fmt.Errorf("%s needs a calling agent", call.Name) }

func (d delegator) startJob(parent *agent.Agent, request subagent.Request) (string, error) {
	service, ok := jobs.Key.Get(d.c)
	if !ok {
		return "", errors.New("there are no background jobs here: run the subagent in the foreground")
	}
	var run *subagent.Run
	job, err := service.Start(jobs.Spec{
		Kind: "subagent", Label: request.Label, Owner: parent, WorkKind: agent.ChildWork,
		Begin: func(ctx context.Context) (err error) {
			run, err = d.subagents.Start(ctx, d.Provider, parent, request)
			return err
		},
		Run: func(ctx context.Context) (string, error) { return d.collect(ctx, parent, request, run) },
		Worker: func() string {
			if run.Agent == nil { // Its session is another program's.
				return ""
			}
			return run.ID
		},
	})
	return job.ID, err
}

// collect waits for a one-shot child, disposes it, and returns its answer.
func (d delegator) collect(
	ctx context.Context, parent *agent.Agent, request subagent.Request, run *subagent.Run,
) (string, error) {
	result, err := run.Wait()
	if err == nil && result.StopReason != subagent.Completed {
		err = fmt.Errorf("the subagent ended as %s", result.StopReason)
		if cause := result.Cause; cause != nil {
			err = cause.Code.Errorf("%w (%s: %s)", err, cause.Code, cause.Message)
		}
		if result.Output != "" {
			err = fmt.Errorf("%w\nIts partial output:\n%s", err, result.Output)
		}
	}
	if request.Isolation != "" || result.Work.Commit != "" { // A child on another machine always works in a copy.
		result.Output, err = d.takeWork(ctx, parent, result, err)
	}
	return result.Output, errors.Join(err, run.Dispose())
}

// takeWork merges the work of an isolated child unless it failed, and says what has become of it.
func (d delegator) takeWork(
	ctx context.Context, parent *agent.Agent, result subagent.Result, failure error,
) (string, error) {
	if failure != nil {
		if result.Work.Branch != "" {
			kept := subagent.ChangesOf(result.Work, wire.ChangesKept)
			failure = fmt.Errorf("%w\n[worktree: %s]", failure, subagent.Summary(kept))
		}
		return result.Output, failure
	}
	changes := d.subagents.Merge(ctx, parent, result.Work)
	if changes.Status == wire.ChangesConflict {
		const conflict = "the subagent's work was %s. None of your files changed. " +
			"`git show %s` shows what to apply. Its answer:\n%s"
		return "", worktree.Conflict.Errorf(conflict, subagent.Summary(changes), changes.Branch, result.Output)
	}
	return fmt.Sprintf("%s\n[worktree: %s]", result.Output, subagent.Summary(changes)), nil
}
