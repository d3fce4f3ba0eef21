package web

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/apps/conversation"
	"github.com/dsh-go/dsh/apps/conversation/markdown"
	"github.com/dsh-go/dsh/apps/manage"
	"github.com/dsh-go/dsh/ctxsvc/person/slots"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/loader"
)

// sandboxPolicy gives a plugin's page an origin of its own, and nothing to load or connect to.
// The app's own policy keeps the frame from being sent to another site.
const sandboxPolicy = "sandbox allow-scripts allow-forms; default-src 'none'; script-src 'unsafe-inline'; " +
	"style-src 'unsafe-inline'; img-src data: blob:; font-src data:; base-uri 'none'; form-action 'none'; " +
	"frame-ancestors 'self'"

// screen is what plugins show in one tab.
type screen struct {
	slots.Screen
	Tab     string `json:"tab"`
	Session string `json:"session"`
	Open    *panel `json:"open,omitzero"`
}

type panel struct {
	*slots.ShownPanel
	Blocks []block `json:"blocks"`
}

type card struct {
	Plugin  string  `json:"plugin"`
	Blocks  []block `json:"blocks"`
	Problem string  `json:"problem,omitzero"`
}

// block has a plugin's Markdown or table as elements.
type block struct {
	Markdown []markdown.Node `json:"markdown,omitzero"`
	Chart    *wire.Chart     `json:"chart,omitzero"`
	Form     *wire.Form      `json:"form,omitzero"`
	Buttons  []wire.Button   `json:"buttons,omitzero"`
}

func showBlocks(parser *markdown.Parser, blocks []wire.PanelBlock) (shown []block) {
	for _, b := range blocks {
		shown = append(shown, block{parser.Block(b), b.Chart, b.Form, b.Buttons})
	}
	return shown
}

func showCard(parser *markdown.Parser, meta any) *card {
	if c := slots.CardOf(meta); c != nil {
		return &card{c.Plugin, showBlocks(parser, c.Blocks), c.Problem}
	}
	return nil
}

func (s *server) screen(t *tab, wanted *watch) screen {
	var view *conversation.View
	if t.follower != nil {
		view = t.follower.view
	}
	shown := screen{Screen: s.conversations.Look(t.viewer, view, wanted.Panel), Tab: t.id, Session: wanted.Session}
	if open := shown.Screen.Open; open != nil {
		shown.Open = &panel{open, showBlocks(&t.markdown, open.Blocks)}
	}
	return shown
}

func (s *server) slotsChanged(struct{}) {
	for t := range s.eachTab {
		t.woken.Send()
	}
}

type pressing struct {
	slots.Press
	Tab string `json:"tab"`
}

func (s *server) press(ctx context.Context, in pressing) (document, error) {
	for t := range s.eachTab {
		if t.id == in.Tab {
			said, err := s.conversations.Press(ctx, t.viewer, in.Press)
			return document{said}, err
		}
	}
	return document{}, fault.Code("TAB_RECONNECTING").Errorf("the page is reconnecting: try again in a moment")
}

type slotRef struct {
	ID string `json:"id"`
}

func (s *server) chooseTheme(_ context.Context, in slotRef) (none, error) {
	service, err := apps.Need(s.c(), slots.Key)
	if err != nil {
		return none{}, err
	}
	return none{}, service.ChooseTheme(in.ID)
}

// serveSandbox gives every frame the same empty document. The app then hands it a page, so that
// reading one takes the app's key and the frame never holds that.
func serveSandbox(w http.ResponseWriter, _ *http.Request) {
	page, _ := static.ReadFile("static/sandbox.html")
	w.Header().Set("Content-Security-Policy", sandboxPolicy)
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_, _ = w.Write(page)
}

func (s *server) pageHTML(_ context.Context, in slotRef) (document, error) {
	service, err := apps.Need(s.c(), slots.Key)
	if err != nil {
		return document{}, err
	}
	html, err := service.HTML(in.ID)
	return document{html}, err
}

type pageCall struct {
	ID      string          `json:"id"`
	Message json.RawMessage `json:"message"`
}

func (s *server) callPage(ctx context.Context, in pageCall) (pageCall, error) {
	service, err := apps.Need(s.c(), slots.Key)
	if err != nil {
		return pageCall{}, err
	}
	reply, err := service.CallPage(ctx, in.ID, in.Message)
	return pageCall{in.ID, reply}, err
}

type configuring struct {
	ID    string            `json:"id"`
	Typed map[string]string `json:"typed"`
}

func (s *server) configure(_ context.Context, in configuring) (none, error) {
	return none{}, s.change(func(m manage.Manager) error {
		tree, err := apps.Need(s.c(), loader.Key)
		if err != nil {
			return err
		}
		return m.Save(tree.Rows(), in.ID, in.Typed)
	})
}
