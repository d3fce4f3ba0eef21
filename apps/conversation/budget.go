package conversation

import (
	"cmp"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/apps/conversation/transcript"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow"
	"github.com/dsh-go/dsh/ctxsvc/wire"
)

// SetRunBudget replaces the token budget of a run, going or stopped. 0 removes it.
func (conv *Conversation) SetRunBudget(id string, tokens int) error {
	runs, err := apps.Need(conv.ctl.c(), workflow.RunsKey)
	if err != nil {
		return err
	}
	if tokens < 0 {
		return workflow.InvalidArgument.Errorf("a budget cannot be negative")
	}
	if err := runs.SetBudget(id, cmp.Or(tokens, workflow.NoBudget)); err != nil {
		return err
	}
	log := conv.agent.Session()
	if err := transcript.BudgetSet.Append(log, wire.WorkflowProgress{RunID: id, TokenBudget: tokens}); err != nil {
		return err
	}
	return log.Flush()
}
