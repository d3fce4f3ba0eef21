package web

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/dsh-go/dsh/apps/conversation/markdown"
	"github.com/dsh-go/dsh/ctxsvc/person/slots"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/wake"
)

const (
	socketProtocol = "dsh"
	frameGap       = 30 * time.Millisecond // Changes within it go out together.
	heartbeat      = 2 * time.Second       // also how soon a tab learns of what has no event
	stallLimit     = time.Minute           // A tab that reads nothing for so long is dropped.
)

// watch is what a tab is showing.
type watch struct {
	Session    string `json:"session"`
	Visit      int    `json:"visit"` // changes when the tab drops its copy of the session
	From       int    `json:"from"`  // the first item that it wants; -1 for the last page
	Seq        int    `json:"seq"`   // an event whose items the first page must reach back to, unless it is 0
	Trajectory bool   `json:"trajectory"`
	Plugins    bool   `json:"plugins"`
	Row        string `json:"row"`   // whose settings it shows
	Panel      string `json:"panel"` // a plugin's
}

// frame is what has changed since the last one. An empty frame is a heartbeat.
type frame struct {
	Overview json.RawMessage `json:"overview,omitzero"`
	Plugins  json.RawMessage `json:"plugins,omitzero"`
	Slots    json.RawMessage `json:"slots,omitzero"`
	Session  *update         `json:"session,omitzero"`
}

// tab is one connection. Nothing is queued for it: each frame is worked out from
// the logs when the last has been sent, so a slow tab just gets fewer.
type tab struct {
	wanted        atomic.Pointer[watch]
	overviewStale atomic.Bool
	woken         wake.Signal

	id     string
	viewer *slots.Viewer

	overview, plugins, slots lastSent
	follower                 *follower
	markdown                 markdown.Parser
}

func newTab(ctx context.Context) *tab {
	t := &tab{woken: wake.New(), id: rand.Text()}
	t.viewer = slots.NewViewer(ctx, t.woken.Send)
	t.wanted.Store(new(watch))
	t.overviewStale.Store(true)
	return t
}

// lastSent remembers the last value of something that is sent whole.
type lastSent []byte

// changed returns v as JSON, or nil if it was the same last time.
func (l *lastSent) changed(v any) json.RawMessage {
	data := jsonx.Must(v)
	if bytes.Equal(data, *l) {
		return nil
	}
	*l = data
	return data
}

func (s *server) serveSocket(w http.ResponseWriter, r *http.Request) {
	conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{socketProtocol}})
	if err != nil {
		return // It has answered.
	}
	defer conn.CloseNow() //nolint:errcheck // there is nobody to tell
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	t := newTab(ctx)
	s.tabs.Store(t, none{})
	defer s.tabs.Delete(t)
	go func() { t.listen(ctx, conn); cancel() }()
	for beat := time.Tick(heartbeat); ; {
		select {
		case <-t.woken:
		case <-beat:
			t.overviewStale.Store(true)
		case <-ctx.Done():
			return
		}
		began := time.Now()
		data := jsonx.Must(s.nextFrame(t))
		gap := frameGap + min(4*time.Since(began), 200*time.Millisecond) // Costly frames come less often.
		if send(ctx, conn, data) != nil {
			return
		}
		time.Sleep(gap)
	}
}

func send(ctx context.Context, conn *websocket.Conn, data []byte) error {
	ctx, cancel := context.WithTimeout(ctx, stallLimit)
	defer cancel()
	return conn.Write(ctx, websocket.MessageText, data)
}

// listen returns when the connection ends, or the tab says something that makes no sense.
func (t *tab) listen(ctx context.Context, conn *websocket.Conn) {
	for {
		if _, message, err := conn.Read(ctx); err != nil || t.receive(message) != nil {
			return
		}
	}
}

func (t *tab) receive(message []byte) error {
	var wanted watch
	if err := jsonx.Strict(message, &wanted); err != nil {
		return err
	}
	t.wanted.Store(&wanted)
	t.woken.Send()
	return nil
}

func (s *server) nextFrame(t *tab) (f frame) {
	wanted := t.wanted.Load()
	if t.overviewStale.Swap(false) {
		f.Overview = t.overview.changed(s.overview())
	}
	if wanted.Plugins {
		f.Plugins = t.plugins.changed(s.plugins(wanted.Row))
	}
	f.Session = s.nextUpdate(t, wanted)
	f.Slots = t.slots.changed(s.screen(t, wanted))
	return f
}

func (s *server) nextUpdate(t *tab, wanted *watch) *update {
	if wanted.Session == "" {
		t.follower = nil
		return nil
	}
	if t.follower == nil || t.follower.view.ID() != wanted.Session || t.follower.visit != wanted.Visit {
		t.follower = newFollower(s.conversations.View(wanted.Session), wanted.Visit)
		t.woken.Send() // for what the first frame leaves out
	}
	return t.follower.next(*wanted)
}
