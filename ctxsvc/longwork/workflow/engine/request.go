package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/google/uuid"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/script"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow/journal"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow/saved"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/schema"
)

// openJournal returns the journal for a request and what it holds already. The request
// of a resume is completed from it.
func (e *engine) openJournal(
	ctx context.Context, request *workflow.Request,
) (*journal.Journal, *journal.History, error) {
	if request.Name != "" && request.Script != "" {
		return nil, nil, workflow.InvalidArgument.Errorf("give a script or the name of a saved workflow, not both")
	}
	if request.Resume == "" {
		return journal.New(e.store, uuid.NewString(), request.Parent.Place()), new(journal.History), nil
	}
	log, past, err := journal.Open(e.store, request.Resume)
	if err != nil {
		return nil, nil, err
	}
	if err := mayResume(ctx, request, past); err != nil {
		return nil, nil, errors.Join(err, log.Close())
	}
	inherit(request, past.Origin)
	return log, past, nil
}

func mayResume(ctx context.Context, request *workflow.Request, past *journal.History) error {
	switch _, byPerson := workflow.Person(ctx); {
	case !byPerson && past.Session != request.Parent.ID():
		return workflow.ResumeDenied.Errorf("run %s belongs to another session: "+
			"the user can resume it with dsh workflow resume", past.ID)
	case past.Cwd != request.Parent.Place():
		return workflow.ResumeDenied.Errorf("run %s works in %s, and can be resumed only there", past.ID, past.Cwd)
	case past.Request.Tool != request.Tool:
		return workflow.ResumeDenied.Errorf("run %s can be resumed only with the tool %q", past.ID, past.Request.Tool)
	}
	return nil
}

// inherit fills in what a resume leaves out.
func inherit(request *workflow.Request, origin workflow.Origin) {
	before := origin.Request
	if request.Script == "" && request.Name == "" {
		request.Script, request.Name, request.File = before.Script, before.Name, origin.File
	}
	if request.Meta == nil {
		request.Meta = before.Meta
	}
	if request.Args == nil {
		request.Args = before.Args
	}
	request.SubagentProvider = cmp.Or(request.SubagentProvider, before.SubagentProvider)
	request.MaxTotalAgents = cmp.Or(request.MaxTotalAgents, before.MaxTotalAgents)
	if request.Loop == nil || request.Loop.Verify == "" {
		request.Loop = before.Loop
	}
}

// loadSaved gives a request that names a saved workflow its meta and script.
func (e *engine) loadSaved(ctx context.Context, request *workflow.Request) error {
	if request.Name == "" {
		return nil
	}
	found, err := e.library(request.Parent).Find(ctx, request.Name)
	if errors.Is(err, workflow.NotSaved) && request.Script != "" {
		return nil // A resume has the journal's copy.
	}
	request.Meta, request.Script = found.Meta, found.Script
	return err
}

func (e *engine) library(a *agent.Agent) saved.Library {
	return saved.Library{World: world.Of(e.c, a), Cwd: a.Cwd()}
}

// readMeta lists everything that is wrong with raw.
func (e *engine) readMeta(raw json.RawMessage) (meta wire.WorkflowMeta, err error) {
	violations, _ := errors.AsType[schema.Violations](e.metaSchema().Validate(raw, "meta"))
	refuseEmpty := func(value any, path ...any) {
		if value == "" {
			violations = append(violations, schema.Violation{Path: path, Problem: "must not be empty"})
		}
	}
	fields, _ := jsonx.Decode[map[string]any](raw)
	refuseEmpty(fields["name"], "meta", "name")
	refuseEmpty(fields["description"], "meta", "description")
	phases, _ := fields["phases"].([]any)
	for i, phase := range phases {
		phase, _ := phase.(map[string]any)
		refuseEmpty(phase["title"], "meta", "phases", i, "title")
	}
	if len(violations) > 0 {
		return meta, violations
	}
	return jsonx.Decode[wire.WorkflowMeta](raw)
}

func compileError(source string, err error) error {
	switch {
	case errors.Is(err, script.NoWorker), errors.Is(err, script.Crashed):
		return err
	case errors.Is(err, script.NotJSON):
		return workflow.InvalidArgument.Errorf("args must be JSON: %w", err)
	case saved.MetaStart(source) > 0:
		return workflow.ScriptParse.Errorf("the script begins with `export const meta`: " +
			"remove that statement and pass its data in the meta field")
	}
	return workflow.ScriptParse.Errorf("the workflow script does not parse: %w", err)
}

// policy returns the subagent provider and the cap on children for a request.
func (e *engine) policy(request wire.WorkflowRequest) (provider string, maxAgents int64, err error) {
	provider, maxAgents = e.Provider, e.MaxTotalAgents
	if request.SubagentProvider != nil {
		provider = *request.SubagentProvider
	}
	if request.MaxTotalAgents != nil {
		maxAgents = *request.MaxTotalAgents
	}
	if provider == "" || provider != strings.TrimSpace(provider) {
		return "", 0, workflow.InvalidArgument.Errorf("subagentProvider must be a name "+
			"with no space around it, not %q", provider)
	}
	if _, err := e.subagents.Provider(provider); err != nil {
		return "", 0, workflow.AgentStart.Errorf("%w", err)
	}
	if maxAgents < 1 || maxAgents > e.MaxTotalAgents {
		return "", 0, workflow.InvalidArgument.Errorf("maxTotalAgents must be from 1 to the engine's cap of %d, not %d",
			e.MaxTotalAgents, maxAgents)
	}
	return provider, maxAgents, nil
}
