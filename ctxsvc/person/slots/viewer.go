package slots

import (
	"context"
	"reflect"
	"sync"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/fault"
)

const (
	drawGap    = 250 * time.Millisecond // from the end of one drawing of a slot to the start of the next
	firstRetry = 5 * time.Second        // It doubles, since a crash also costs the plugin its other calls.
	maxRetry   = 5 * time.Minute
)

// Screen is all that plugins show on one screen.
type Screen struct {
	Status []ShownStatus `json:"status"`
	Panels []Slot        `json:"panels"`
	Pages  []ShownPage   `json:"pages"`
	Themes []Slot        `json:"themes"`
	Theme  *ShownTheme   `json:"theme,omitzero"` // the chosen one, while its plugin runs
	Open   *ShownPanel   `json:"-"`              // the panel that was asked for, while its plugin runs
}

// ShownStatus is a status item that has something to say.
type ShownStatus struct {
	Slot
	wire.StatusText
	Panel   string        `json:"panel,omitzero"`
	Problem fault.Message `json:"problem,omitzero"`
}

// ShownPanel is an open panel.
type ShownPanel struct {
	Slot
	Blocks  []wire.PanelBlock `json:"-"`
	Loading bool              `json:"loading,omitzero"`
	Problem fault.Message     `json:"problem,omitzero"`
}

// ShownPage is a page.
type ShownPage struct {
	Slot
	Digest   string `json:"digest"`   // of its document
	Revision int64  `json:"revision"` // It changes when its data may have.
}

// ShownTheme is a theme with its colours.
type ShownTheme struct {
	Slot
	Light *wire.Palette `json:"light,omitzero"`
	Dark  *wire.Palette `json:"dark,omitzero"`
}

// Focus is what a screen shows now.
type Focus struct {
	Session string
	Usage   func() *wire.SceneUsage // nil without a session
	Panel   string                  // the id of the open panel
}

// content is what a status item or a panel has drawn.
type content struct {
	status wire.StatusText
	blocks []wire.PanelBlock
}

// question is all that a drawing depends on.
type question struct {
	entry    *entry
	revision int64
	scene    wire.Scene
}

func (q question) equal(other question) bool {
	return q.entry == other.entry && q.revision == other.revision && reflect.DeepEqual(q.scene, other.scene)
}

// drawing is one slot on one screen.
type drawing struct {
	content
	asked    question
	busy     bool
	finished time.Time // zero until the first answer
	problem  fault.Message
	retry    time.Duration
	stop     context.CancelFunc
}

// Viewer keeps the slots of one screen up to date. It asks plugins in the background,
// so that none can hold a screen up.
type Viewer struct {
	ctx  context.Context
	wake func()

	mu       sync.Mutex
	service  *Service
	session  string
	drawings map[string]*drawing // by kind and id
	timer    *time.Timer
	presses  presses
}

// NewViewer returns a viewer that works until ctx ends. It calls wake, which must not
// block, when it is time to look again; so must the front end at [Changed].
func NewViewer(ctx context.Context, wake func()) *Viewer {
	v := &Viewer{ctx: ctx, wake: wake, timer: time.AfterFunc(maxInterval, wake), presses: presses{}}
	v.timer.Stop()
	context.AfterFunc(ctx, func() { v.timer.Stop() })
	return v
}

// Look returns at once with what is known, and starts to draw what is out of date.
// The service is nil while there is none.
func (v *Viewer) Look(s *Service, focus Focus) (screen Screen) {
	v.mu.Lock()
	defer v.mu.Unlock()
	pass := &pass{Viewer: v, focus: focus, kept: map[string]*drawing{}}
	if focus.Usage != nil {
		pass.focus.Usage = sync.OnceValue(focus.Usage)
	}
	v.service, v.session = s, focus.Session
	if s != nil {
		screen = Screen{Status: pass.statusItems()}
		screen.Panels, screen.Open = pass.panels()
		screen.Themes, screen.Theme = s.shownThemes()
		for _, e := range sorted(&s.pages) {
			screen.Pages = append(screen.Pages, ShownPage{e.Slot, e.digest, e.revision.Load()})
		}
	}
	for key, d := range v.drawings {
		if pass.kept[key] != d {
			d.stop()
		}
	}
	v.drawings = pass.kept
	if !pass.next.IsZero() && v.ctx.Err() == nil {
		v.timer.Reset(time.Until(pass.next))
	}
	return screen
}

func (s *Service) shownThemes() (all []Slot, chosen *ShownTheme) {
	for _, e := range sorted(&s.themes) {
		all = append(all, e.Slot)
		if e.ID == s.settings().Theme {
			chosen = &ShownTheme{e.Slot, e.theme.Light, e.theme.Dark}
		}
	}
	return all, chosen
}

// pass is one look.
type pass struct {
	*Viewer
	focus Focus
	kept  map[string]*drawing
	next  time.Time // when the first drawing falls due
}

func (p *pass) statusItems() (items []ShownStatus) {
	for _, e := range sorted(&p.service.status) {
		if d := p.update("status "+e.ID, e); d.status.Text != "" || d.problem.Text != "" {
			item := ShownStatus{Slot: e.Slot, StatusText: d.status, Problem: d.problem}
			if _, err := find(&p.service.panels, e.panel); err == nil {
				item.Panel = e.panel
			}
			items = append(items, item)
		}
	}
	return items
}

func (p *pass) panels() (all []Slot, open *ShownPanel) {
	for _, e := range sorted(&p.service.panels) {
		all = append(all, e.Slot)
		if e.ID == p.focus.Panel {
			d := p.update(panelKey(e.ID), e)
			open = &ShownPanel{Slot: e.Slot, Blocks: d.blocks, Loading: d.finished.IsZero(), Problem: d.problem}
		}
	}
	return all, open
}

func panelKey(id string) string { return "panel " + id }

// update returns a slot as it was last drawn for this session, and has it drawn again if that is due.
func (p *pass) update(key string, e *entry) *drawing {
	d := p.drawings[key]
	if d == nil || d.asked.scene.Session != p.focus.Session {
		d = new(drawing)
	}
	p.kept[key] = d
	if d.busy {
		return d
	}
	q := question{e, e.revision.Load(), wire.Scene{Session: p.focus.Session}}
	if e.usage && p.focus.Usage != nil {
		q.scene.Usage = p.focus.Usage()
	}
	wait := e.every
	refreshed := q.entry != d.asked.entry || q.revision != d.asked.revision
	switch {
	case d.retry > 0 && !refreshed:
		wait = max(d.retry, e.every)
	case !q.equal(d.asked):
		wait = drawGap
	case wait == 0:
		return d
	}
	if due := d.finished.Add(wait); !time.Now().Before(due) {
		p.draw(d, q)
	} else if p.next.IsZero() || due.Before(p.next) {
		p.next = due
	}
	return d
}

func (v *Viewer) draw(d *drawing, q question) {
	ctx, stop := context.WithCancel(v.ctx)
	d.asked, d.busy, d.stop = q, true, stop
	limit := v.service.timeout()
	go func() {
		defer v.wake()
		defer stop()
		drawn, err := within(ctx, limit, func(ctx context.Context) (content, error) { return q.entry.draw(ctx, q.scene) })
		v.mu.Lock()
		defer v.mu.Unlock()
		d.busy, d.finished = false, time.Now()
		if err != nil {
			d.content, d.problem = content{}, fault.MessageOf(err)
			d.retry = min(max(2*d.retry, firstRetry), maxRetry)
			return
		}
		d.content, d.problem, d.retry = drawn, fault.Message{}, 0
	}()
}
