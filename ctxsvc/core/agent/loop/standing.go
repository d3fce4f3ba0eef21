package loop

import (
	"cmp"
	"errors"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// standing is an agent that exists for as long as the loop runs, for plugins to talk to.
type standing struct {
	ID string `json:"id" doc:"names it in messages"`
	agent.Options
	Cwd             string `json:"cwd,omitzero" doc:"the launch directory by default"`
	SessionID       string `json:"sessionId,omitzero" doc:"a session to carry on, or else to start"`
	ResumeSessionID string `json:"resumeSessionId,omitzero" doc:"a session that must exist already"`
}

// startStanding starts the agents once the loop is visible, which is only after its own apply.
func startStanding(c *cordis.Context, agents []standing) error {
	if len(agents) == 0 {
		return nil
	}
	startAll := func(c *cordis.Context) error {
		for _, s := range agents {
			if err := s.start(c); err != nil {
				c.Logger().Error("a configured agent did not start", "agent", s.ID, "error", err)
			}
		}
		return nil
	}
	_, err := c.Mount(cordis.Plugin{Inject: cordis.Names(agent.LoopKey, launch.Key), Apply: startAll})
	return err
}

func (s standing) start(c *cordis.Context) error {
	header := session.Header{ID: cmp.Or(s.ResumeSessionID, s.SessionID), Cwd: cmp.Or(s.Cwd, launch.Key.Use(c).Place())}
	spec := agent.Spec{Header: header, Resume: header.ID != "", Options: s.Options}
	_, err := agent.Key.Use(c).Start(c, spec)
	if errors.Is(err, session.NotFound) && s.ResumeSessionID == "" {
		spec.Resume = false
		_, err = agent.Key.Use(c).Start(c, spec)
	}
	return err
}
