package sdk

import (
	"errors"
	"sync"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/longwork/subagent"
)

// listen tells the client of every session in the process.
func (s *server) listen() error {
	// Clients pass over the events of a child that they have not been told of, and
	// a child logs its first before it is announced.
	var children sync.Map
	introduce := func(log *session.Session) {
		if parent := log.Header().ParentSession; parent != "" {
			if _, known := children.LoadOrStore(log, nil); !known {
				s.out.notify("subagent.started", object{"parentSessionId": parent, "childSessionId": log.ID()})
			}
		}
	}
	return errors.Join(
		session.Created.On(s.Context, func(log *session.Session) error {
			introduce(log)
			return nil
		}),
		session.Disposed.On(s.Context, func(log *session.Session) error {
			children.Delete(log)
			return nil
		}),
		session.Appended.On(s.Context, func(appended session.Appending) error {
			introduce(appended.Session)
			s.out.notify("session.event", object{"sessionId": appended.Session.ID(), "event": appended.Event})
			return nil
		}),
		agent.StatusChanged.On(s.Context, func(change agent.StatusChange) error {
			s.out.notify("session.status", object{"sessionId": change.Agent.ID(), "status": change.Status})
			return nil
		}),
		subagent.Ended.On(s.Context, s.finished),
	)
}

func (s *server) finished(child subagent.Activity) error {
	if !child.Local {
		return nil
	}
	reason := child.Result.StopReason
	params := object{"provider": child.Provider, "agentId": child.ChildID, "parentSessionId": child.Parent.ID(),
		"childSessionId": child.ChildID, "status": "error", "stopReason": reason}
	if reason == subagent.Completed || reason == subagent.MaxTokens && s.config.MaxTokensAsSuccess {
		params["status"] = "ok"
	}
	if child.Result.Output != "" {
		params["lastAssistantMessage"] = []llm.Block{{Type: llm.Text, Text: child.Result.Output}}
	}
	s.out.notify("subagent.finished", params)
	return nil
}
