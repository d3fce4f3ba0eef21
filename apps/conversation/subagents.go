package conversation

import (
	"slices"
	"sync"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/longwork/subagent"
	"github.com/dsh-go/dsh/ctxsvc/workspace/jobs"
	"github.com/dsh-go/dsh/internal/text"
)

func (ctl *Controller) subagentStarted(activity subagent.Activity) error {
	child := ctl.agent(activity.ChildID)
	if child == nil {
		return nil
	}
	// A child for one task is a job, or a part of a call or of a run.
	if described, _ := subagent.Described.Last(child.Session()); described.Mode == subagent.Continuable {
		ctl.subagents.start(activity.Parent, Work{
			ID: child.ID(), Kind: SubagentWork, Label: text.Line(described.Label, maxLabelChars),
			State: jobs.Running, Start: time.Now().UnixMilli(), Session: child.ID(),
		})
		ctl.changed(Change{Session: activity.Parent.ID()})
	}
	return nil
}

// subagentList keeps the background subagents that are not jobs, by their parent.
type subagentList struct {
	mu   sync.Mutex
	work map[*agent.Agent][]Work
}

func (l *subagentList) of(parent *agent.Agent) []Work {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.work[parent])
}

// start replaces the entry of a child that has worked before.
func (l *subagentList) start(parent *agent.Agent, work Work) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.work == nil {
		l.work = map[*agent.Agent][]Work{}
	}
	others := slices.DeleteFunc(l.work[parent], func(other Work) bool { return other.ID == work.ID })
	l.work[parent] = append(others, work)
}

func (l *subagentList) end(activity subagent.Activity) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	list := l.work[activity.Parent]
	at := slices.IndexFunc(list, func(work Work) bool { return work.ID == activity.ChildID })
	if at < 0 {
		return nil
	}
	work := &list[at]
	work.End = time.Now().UnixMilli()
	switch result := activity.Result; result.StopReason {
	case subagent.Completed:
		work.State = jobs.Completed
	case subagent.Aborted:
		work.State = jobs.Killed
	default:
		work.State = jobs.Failed
		if result.Cause != nil {
			work.Detail = text.Line(result.Cause.Message, maxLabelChars)
		}
	}
	return nil
}

func (l *subagentList) forget(parent *agent.Agent) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.work, parent)
	return nil
}
