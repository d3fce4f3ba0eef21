package web

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/agent"
	"github.com/dsh-go/dsh/ctxsvc/approval"
	"github.com/dsh-go/dsh/ctxsvc/launch"
	"github.com/dsh-go/dsh/ctxsvc/questions"
	"github.com/dsh-go/dsh/ctxsvc/session"
	"github.com/dsh-go/dsh/ctxsvc/settings"
	"github.com/dsh-go/dsh/ctxsvc/title"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/loader"
)

// server is the state that the tabs share. It keeps no service, but looks each up
// when it needs it.
type server struct {
	row    atomic.Pointer[row]
	tabs   sync.Map // *tab to nothing
	agents keeper
	asks   asks

	editing   sync.Mutex // one change to the user's files at a time
	reloadsMu sync.Mutex
	reloads   []reload // the latest, oldest first
}

// row is the latest mounting of the plugin.
type row struct {
	config
	c    *cordis.Context
	info *launch.Info
	gone atomic.Pointer[time.Time]
}

func (s *server) c() *cordis.Context { return s.row.Load().c }
func (s *server) info() *launch.Info { return s.row.Load().info }

// attach listens for as long as c lives. Listeners only nudge the tabs, which do
// their work on goroutines of their own, so that no tab can hold an agent up.
func (s *server) attach(c *cordis.Context, config config) error {
	mounted := &row{config: config, c: c, info: launch.Key.Use(c)}
	s.row.Store(mounted)
	_, err := c.Mount(cordis.Plugin{Inject: cordis.Names(questions.Key), Apply: func(c *cordis.Context) error {
		return questions.Key.Use(c).Register(c, s.question)
	}})
	agentChanged := func(a *agent.Agent) error { return s.nudge(a.ID(), a.Owner() == nil) }
	return errors.Join(err,
		c.Defer("browser app", func() error { mounted.gone.Store(new(time.Now())); return nil }),
		approval.Answer(c, s.approve),
		session.Appended.On(c, func(e session.Appending) error {
			return s.nudge(e.Session.ID(), title.Logged.Is(e.Event) && e.Session.Header().Origin == "")
		}),
		agent.StatusChanged.On(c, func(change agent.StatusChange) error { return agentChanged(change.Agent) }),
		agent.OwedChanged.On(c, func(a *agent.Agent) error { return s.nudge(a.ID(), false) }),
		agent.Created.On(c, agentChanged),
		agent.Disposed.On(c, agentChanged),
		settings.Updated.On(c, func(string) error { return s.nudge("", true) }),
		cordis.Transitioned.On(c, func(cordis.Transition) error { return s.nudge("", true) }),
		loader.Reloaded.On(c, s.noteReload),
	)
}

// nudge wakes the tabs that show a session or, if all is set, every tab. It never waits.
func (s *server) nudge(sessionID string, all bool) error {
	for t := range s.tabs.Range {
		if t := t.(*tab); all {
			t.overviewStale.Store(true)
			t.wake()
		} else if t.wanted.Load().Session == sessionID {
			t.wake()
		}
	}
	return nil
}

func (s *server) watched(sessionID string) bool {
	for t := range s.tabs.Range {
		if t.(*tab).wanted.Load().Session == sessionID {
			return true
		}
	}
	return false
}
