// Package halt stops the work that an agent has delegated.
package halt

import (
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/workspace/jobs"
)

// Children stops the subagents and runs that an agent started up to a time, and does
// not wait for them. What they leave in its inbox does not wake it. Background
// commands go on.
func Children(a *agent.Agent, until time.Time, reason string) {
	if service, ok := jobs.Key.Get(a.Context()); ok {
		for _, job := range service.List(a) {
			if !job.IsCommand() && job.StartedAt <= until.UnixMilli() {
				_, _ = service.Kill(a, job.ID, reason) // It may have ended.
			}
		}
	}
	agents, ok := agent.Key.Get(a.Context())
	if !ok {
		return
	}
	for _, child := range agents.All() {
		if child.Owner() == a && child.Session().Header().CreatedAt <= until.UnixMilli() {
			go child.Dispose()
		}
	}
}
