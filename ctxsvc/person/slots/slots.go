// Package slots holds what plugins add to the front ends: status items, panels, pages and themes.
// All of it is data, which each front end draws in its own way. No plugin is asked for any
// until a front end looks, through a [Viewer].
package slots

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/host/settings"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/loader"
	"github.com/dsh-go/dsh/runtime/plugin"
)

// Key is the service.
const Key cordis.Key[*Service] = "slots"

// Changed tells front ends to look again.
const Changed cordis.Emit[struct{}] = "slots/changed"

// The codes of a slot's failures.
const (
	Gone    fault.Code = "SLOT_GONE"
	Invalid fault.Code = "SLOT_INVALID"
	TooSlow fault.Code = "SLOT_TOO_SLOW"
)

const (
	namespace    = "slots" // of the settings
	maxOfOneKind = 32      // for each plugin
	maxNameBytes = 64
	minInterval  = time.Second
	maxInterval  = 24 * time.Hour
)

type config struct {
	Theme     string `json:"theme,omitzero" doc:"a plugin's theme, as ROW/NAME"`
	TimeoutMs int    `json:"timeoutMs,omitzero" min:"1" doc:"how long a plugin may take to draw a slot; an action gets three times as long"`
}

// Slot names something that a plugin has added.
type Slot struct {
	ID     string `json:"id"`     // the plugin and the name, as in cost-meter/cost
	Plugin string `json:"plugin"` // the id of its row, which a plugin cannot choose
	Title  string `json:"title,omitzero"`
}

// entry is a registration. It has the fields that its kind needs.
type entry struct {
	Slot
	revision atomic.Int64 // It changes when what was drawn is out of date.

	draw  func(context.Context, wire.Scene) (content, error)
	every time.Duration
	usage bool
	panel string // that a status item opens

	act          func(context.Context, wire.ActionCall) (string, error)
	html, digest string
	serve        func(context.Context, json.RawMessage) (json.RawMessage, error)
	theme        wire.Theme
}

// Service is the registrations.
type Service struct {
	c      *cordis.Context
	row    config
	config func() (config, error)

	status, panels, actions, pages, themes cordis.Registry[*entry]
}

// Plugin provides [Key].
func Plugin() plugin.Definition {
	return plugin.Define("slots", config{TimeoutMs: 10_000}, func(c *cordis.Context, row config) error {
		s := &Service{c: c, row: row, config: settings.Bind(c, namespace, row)}
		return errors.Join(
			// A swap keeps the registrations that the new version repeats, and so tells them nothing.
			loader.Reloaded.On(c, func(loader.Report) error {
				s.refresh(func(*entry) bool { return true })
				return nil
			}),
			settings.Updated.On(c, func(string) error { return s.announce() }),
			Key.Provide(c, s),
		)
	})
}

func (s *Service) settings() config {
	if current, err := s.config(); err == nil {
		return current
	}
	return s.row
}

func (s *Service) timeout() time.Duration {
	return time.Duration(s.settings().TimeoutMs) * time.Millisecond
}

func (s *Service) announce() error {
	Changed.Notify(s.c, struct{}{})
	return nil
}

// AddStatus adds a status item as an effect of c.
func (s *Service) AddStatus(
	c *cordis.Context, spec wire.StatusItem, draw func(context.Context, wire.Scene) (wire.StatusText, error),
) error {
	e := &entry{every: interval(spec.EveryMs), usage: spec.Usage}
	if spec.Panel != "" {
		e.panel = c.Instance().Name() + "/" + spec.Panel
	}
	e.draw = func(ctx context.Context, scene wire.Scene) (content, error) {
		status, err := draw(ctx, scene)
		return content{status: cleanStatus(status)}, err
	}
	return s.add(c, &s.status, "status item", spec.Name, e)
}

// AddPanel adds a panel as an effect of c.
func (s *Service) AddPanel(
	c *cordis.Context, spec wire.Panel, draw func(context.Context, wire.Scene) ([]wire.PanelBlock, error),
) error {
	e := &entry{Slot: Slot{Title: spec.Title}, every: interval(spec.EveryMs), usage: spec.Usage}
	e.draw = func(ctx context.Context, scene wire.Scene) (content, error) {
		blocks, err := draw(ctx, scene)
		if err == nil {
			blocks, err = cleanBlocks(blocks, maxPanelBytes)
		}
		return content{blocks: blocks}, err
	}
	return s.add(c, &s.panels, "panel", spec.Name, e)
}

// AddAction serves, as an effect of c, the buttons of its plugin that name the action. What
// act returns is shown to the user, and the plugin's slots are drawn again.
func (s *Service) AddAction(
	c *cordis.Context, name string, act func(context.Context, wire.ActionCall) (string, error),
) error {
	return s.add(c, &s.actions, "action", name, &entry{act: act})
}

func interval(ms int64) time.Duration {
	if ms <= 0 {
		return 0
	}
	return max(time.Duration(min(ms, maxInterval.Milliseconds()))*time.Millisecond, minInterval)
}

func (s *Service) add(c *cordis.Context, to *cordis.Registry[*entry], kind, name string, e *entry) error {
	if name == "" || len(name) > maxNameBytes || strings.ContainsFunc(name, isNotInName) {
		return fmt.Errorf("the %s %.80q needs a name of up to %d letters, digits, - and _", kind, name, maxNameBytes)
	}
	e.Plugin = c.Instance().Name()
	e.ID, e.Title = e.Plugin+"/"+name, cmp.Or(label(e.Title), name)
	isSibling := func(other *entry) bool { return other.Plugin == e.Plugin && other.ID != e.ID }
	if len(where(to, isSibling)) >= maxOfOneKind {
		return wire.OverLimit.Errorf("a plugin may add at most %d %ss", maxOfOneKind, kind)
	}
	// Effects are undone last first, so front ends hear of it once the entry is gone.
	if err := c.Defer("redraw", s.announce); err != nil {
		return err
	}
	return errors.Join(to.Add(c, kind, e.ID, e), s.announce())
}

func isNotInName(r rune) bool {
	return r != '-' && r != '_' && (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
}

// Refresh has the status items and panels of c's plugin drawn again, and tells its pages.
func (s *Service) Refresh(c *cordis.Context) { s.refreshPlugin(c.Instance().Name()) }

func (s *Service) refreshPlugin(row string) {
	s.refresh(func(e *entry) bool { return e.Plugin == row })
}

func (s *Service) refresh(wanted func(*entry) bool) {
	for _, e := range slices.Concat(where(&s.status, wanted), where(&s.panels, wanted), where(&s.pages, wanted)) {
		e.revision.Add(1)
	}
	_ = s.announce()
}

func where(registry *cordis.Registry[*entry], wanted func(*entry) bool) []*entry {
	return slices.DeleteFunc(registry.View(nil), func(e *entry) bool { return !wanted(e) })
}

// sorted orders entries by plugin, since plugins start in no fixed order.
func sorted(registry *cordis.Registry[*entry]) []*entry {
	entries := registry.View(nil)
	slices.SortStableFunc(entries, func(a, b *entry) int { return cmp.Compare(a.Plugin, b.Plugin) })
	return entries
}

func find(registry *cordis.Registry[*entry], id string) (*entry, error) {
	if e, _, ok := registry.Lookup(nil, id); ok {
		return e, nil
	}
	return nil, Gone.Errorf("no plugin provides %s now", label(id))
}

// within gives up on a plugin after a time, whether or not it heeds its context.
func within[T any](ctx context.Context, limit time.Duration, call func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, TooSlow.Errorf("the plugin did not answer within %v", limit))
	defer cancel()
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		defer func() { done <- err }()
		defer cordis.Recover(&err)
		value, err = call(ctx)
	}()
	select {
	case err := <-done:
		if err == nil || ctx.Err() == nil {
			return value, cleanError(err)
		}
	case <-ctx.Done():
	}
	var none T
	return none, context.Cause(ctx)
}
