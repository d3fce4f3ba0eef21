package engine

import (
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow/journal"
)

func (e *engine) List(cwd string, limit int) ([]workflow.Run, error) {
	return journal.List(e.store, cwd, limit)
}

func (e *engine) Get(id string) (workflow.Run, error) { return journal.Get(e.store, id) }

func (e *engine) Live(id string) (workflow.Live, bool) {
	found, ok := e.running.Load(id)
	if !ok {
		return workflow.Live{}, false
	}
	r := found.(*run)
	tokens, _ := r.meter.usage()
	return workflow.Live{Tokens: tokens, Queued: r.slots.queued()}, true
}

func (e *engine) SetBudget(id string, tokens int) error {
	if tokens < 1 && tokens != workflow.NoBudget {
		return workflow.InvalidArgument.Errorf("a budget must be at least 1 token")
	}
	overrides := workflow.Overrides{TokenBudget: tokens}
	if found, ok := e.running.Load(id); ok {
		r := found.(*run)
		r.meter.setBudget(tokens)
		journal.Add(r.journal, journal.Overridden, overrides)
		return r.journal.Flush()
	}
	log, _, err := journal.Open(e.store, id)
	if err != nil {
		return err
	}
	journal.Add(log, journal.Overridden, overrides)
	return log.Close()
}
