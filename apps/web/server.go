package web

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dsh-go/dsh/apps/conversation"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/host/settings"
	"github.com/dsh-go/dsh/ctxsvc/person/slots"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/loader"
)

// server is the state that the tabs share. It keeps no service, but looks each up
// when it needs it.
type server struct {
	row           atomic.Pointer[row]
	tabs          sync.Map // *tab to nothing
	conversations *conversation.Controller
	reloads       reloads
	uploads       uploads
	editing       sync.Mutex // one change to the user's files at a time
}

func newServer() *server {
	s := new(server)
	s.conversations = conversation.NewInteractive(s.conversationChanged)
	return s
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

// attach listens for as long as c lives. Listeners only wake the tabs, which do
// their work on goroutines of their own, so that no tab can hold an agent up.
func (s *server) attach(c *cordis.Context, config config) error {
	mounted := &row{config: config, c: c, info: launch.Key.Use(c)}
	s.row.Store(mounted)
	return errors.Join(
		c.Defer("browser app", func() error { mounted.gone.Store(new(time.Now())); return nil }),
		s.conversations.Attach(c),
		conversation.HandleAsks(c, s.conversations.AwaitApproval, s.question),
		notice(c, settings.Updated, func(string) { s.overviewChanged() }),
		notice(c, slots.Changed, s.slotsChanged),
		notice(c, cordis.Transitioned, func(cordis.Transition) { s.overviewChanged() }),
		notice(c, loader.Reloaded, func(report loader.Report) { s.reloads.add(report); s.overviewChanged() }),
	)
}

func notice[T any](c *cordis.Context, event cordis.Emit[T], react func(T)) error {
	return event.On(c, func(payload T) error { react(payload); return nil })
}

func (s *server) conversationChanged(change conversation.Change) {
	if change.Listed {
		s.overviewChanged()
	} else {
		s.sessionChanged(change.Session)
	}
}

// overviewChanged wakes every tab.
func (s *server) overviewChanged() {
	for t := range s.eachTab {
		t.overviewStale.Store(true)
		t.woken.Send()
	}
}

// sessionChanged wakes the tabs that show a session.
func (s *server) sessionChanged(id string) {
	for t := range s.eachTab {
		if t.wanted.Load().Session == id {
			t.woken.Send()
		}
	}
}

func (s *server) watched(sessionID string) bool {
	for t := range s.eachTab {
		if t.wanted.Load().Session == sessionID {
			return true
		}
	}
	return false
}

func (s *server) eachTab(yield func(*tab) bool) {
	s.tabs.Range(func(t, _ any) bool { return yield(t.(*tab)) })
}
