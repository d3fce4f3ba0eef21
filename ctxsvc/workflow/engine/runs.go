package engine

import (
	"cmp"
	"context"
	"errors"

	"github.com/google/uuid"

	"github.com/dsh-go/dsh/ctxsvc/agent"
	"github.com/dsh-go/dsh/ctxsvc/launch"
	"github.com/dsh-go/dsh/ctxsvc/workflow"
	"github.com/dsh-go/dsh/ctxsvc/workflow/journal"
	"github.com/dsh-go/dsh/ctxsvc/workflow/saved"
)

// open returns the journal for a request and what it holds already. The request of
// a resume is completed from it.
func (e *engine) open(ctx context.Context, request *workflow.Request) (*journal.Journal, *journal.History, error) {
	if request.Name != "" && request.Script != "" {
		return nil, nil, workflow.InvalidArgument.Errorf("give a script or the name of a saved workflow, not both")
	}
	if request.Resume == "" {
		return journal.New(e.store, uuid.NewString(), request.Parent.Cwd()), new(journal.History), nil
	}
	log, past, err := journal.Open(e.store, request.Resume)
	if err != nil {
		return nil, nil, err
	}
	if err := mayResume(ctx, request, past); err != nil {
		return nil, nil, errors.Join(err, log.Close())
	}
	before := past.Request
	if request.Script == "" && request.Name == "" {
		request.Script, request.Name, request.File = before.Script, before.Name, past.File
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
	return log, past, nil
}

func mayResume(ctx context.Context, request *workflow.Request, past *journal.History) error {
	switch _, byPerson := workflow.Person(ctx); {
	case !byPerson && past.Session != request.Parent.ID():
		return workflow.ResumeDenied.Errorf("run %s belongs to another session: the user can resume it with dsh workflow resume", past.ID)
	case past.Cwd != request.Parent.Cwd():
		return workflow.ResumeDenied.Errorf("run %s works in %s, and can be resumed only there", past.ID, past.Cwd)
	case past.Request.Tool != request.Tool:
		return workflow.ResumeDenied.Errorf("run %s can be resumed only with the tool %q", past.ID, past.Request.Tool)
	}
	return nil
}

// begin settles the run's terms and opens its journal. That of a run which a model
// starts is not stored until there is a child.
func (r *run) begin(ctx context.Context, request workflow.Request, past *journal.History) error {
	terms, byPerson := workflow.Person(ctx)
	if terms.TokenBudget < 0 || terms.Verify != "" && request.Loop == nil {
		return workflow.InvalidArgument.Errorf("a budget must be positive, and only a loop such as Ralph takes a check command")
	}
	r.meter.setBudget(cmp.Or(terms.TokenBudget, past.TokenBudget, r.TokenBudget))
	if request.Loop != nil {
		r.verify = cmp.Or(terms.Verify, past.Verify, request.Loop.Verify)
	}
	if past.LastRound != nil {
		r.lastRound = past.LastRound.Number
	}
	model := r.parent.Selection()
	origin := workflow.Origin{
		Session: cmp.Or(past.Session, r.parent.ID()), File: request.File, Request: request.WorkflowRequest,
		Model: agent.Options{Provider: model.Provider, Model: model.Model, ReasoningEffort: model.ReasoningEffort, MaxTokens: model.MaxTokens},
	}
	journal.Add(r.journal, journal.Began, journal.Beginning{Version: journal.Version, Name: r.events.meta.Name, Origin: origin})
	if terms != (workflow.Terms{}) {
		journal.Add(r.journal, journal.Agreed, terms)
	}
	if byPerson || r.replay.resumed {
		return r.journal.Flush()
	}
	return nil
}

func (e *engine) library(a *agent.Agent) saved.Library {
	library := saved.Library{Cwd: a.Cwd()}
	if info, ok := launch.Key.Get(e.c); ok {
		library.Home = info.Home
	}
	return library
}

func (e *engine) List(cwd string, limit int) ([]workflow.Run, error) {
	return journal.List(e.store, cwd, limit)
}

func (e *engine) Get(id string) (workflow.Run, error) { return journal.Get(e.store, id) }

func (e *engine) SetBudget(id string, tokens int) error {
	if tokens < 1 {
		return workflow.InvalidArgument.Errorf("a budget must be at least 1 token")
	}
	terms := workflow.Terms{TokenBudget: tokens}
	if found, ok := e.running.Load(id); ok {
		r := found.(*run)
		r.meter.setBudget(tokens)
		journal.Add(r.journal, journal.Agreed, terms)
		return r.journal.Flush()
	}
	log, _, err := journal.Open(e.store, id)
	if err != nil {
		return err
	}
	journal.Add(log, journal.Agreed, terms)
	return log.Close()
}
