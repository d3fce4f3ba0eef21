package conversation

import (
	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/workspace/jobs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/terminal"
	"github.com/dsh-go/dsh/internal/text"
)

// terminalsOf lists an agent's terminals as background work.
func terminalsOf(a *agent.Agent) (list []Work) {
	service, ok := terminal.Key.Get(a.Context())
	if !ok {
		return nil
	}
	for _, t := range service.List(a) {
		work := Work{
			ID: t.ID, Kind: TerminalWork, Label: text.Line(t.Label(), maxLabelChars),
			State: jobs.Running, Start: t.Opened.UnixMilli(),
		}
		if status := t.Status(); status.Kind == terminal.Exited {
			work.State, work.Detail, work.End = jobs.Completed, status.String(), status.At.UnixMilli()
			if status.Reason != "" {
				work.State = jobs.Killed
			} else if status.ExitCode == nil || *status.ExitCode != 0 {
				work.State = jobs.Failed
			}
		}
		list = append(list, work)
	}
	return list
}

// terminalOf returns nil if the agent has no terminal with this id.
func terminalOf(a *agent.Agent, id string) *terminal.Session {
	service, ok := terminal.Key.Get(a.Context())
	if !ok {
		return nil
	}
	t, _ := service.Get(a, id) // The id may be that of other work.
	return t
}
