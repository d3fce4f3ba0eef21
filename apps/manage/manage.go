// Package manage changes what dsh runs: it installs and removes plugins, and edits rows.
// Each change is first rehearsed, by booting the result in a tree of its own, so one that
// is refused has touched neither a file nor anything that runs.
package manage

import (
	"encoding/json"
	"errors"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/bridge"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/runtime/compose"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/loader"
	"github.com/dsh-go/dsh/runtime/plugin"
)

// Manager changes the home of one launch.
type Manager struct {
	Info    *launch.Info
	Options loader.Options
	// Live is the tree that this process runs, if it runs one.
	Live *cordis.Context
	// OneProfile confines installations and edits to the launch's profile. Otherwise they hold for all.
	OneProfile bool
}

// Rehearse boots a draft beside whatever runs, calls use with its context and rows, and disposes it.
func (m Manager) Rehearse(draft loader.Draft, use func(*cordis.Context, []loader.RowStatus) error) error {
	options := m.Options
	options.Host = options.Host.Beside(bridge.Bindings()...)
	defer options.Host.Close()
	root := cordis.New(slog.New(slog.DiscardHandler))
	defer root.Instance().Dispose()
	if err := launch.Key.Provide(root, m.Info); err != nil {
		return err
	}
	options.Native = slices.Clone(options.Native)
	for i, definition := range options.Native {
		if m.mustNotRunTwice(definition.Name) {
			options.Native[i] = standIn(definition)
		}
	}
	rows, err := loader.Rehearse(root, options, draft)
	if err != nil {
		return err
	}
	return use(root, rows)
}

// mustNotRunTwice is true of the plugins that start other programs, or may keep state between mountings.
// A program's own plugin is taken for one, unless the rest of the tree cannot be judged without it.
func (m Manager) mustNotRunTwice(name string) bool {
	switch {
	case name == "mcp-client":
		return true
	case m.Live == nil:
		return false
	case slices.Contains(m.Options.DefaultRows, name):
		return m.runsAsLeaf(name)
	}
	return name == "web-app" || name == "chat-app"
}

// runsAsLeaf reports whether a plugin is running, and offers other rows neither a service nor a model.
func (m Manager) runsAsLeaf(name string) bool {
	tree, ok := loader.Key.Get(m.Live)
	if !ok {
		return false
	}
	var running bool
	for _, row := range tree.Rows() {
		if row.Name != name {
			continue
		}
		if slices.ContainsFunc(row.Effects, offers) {
			return false
		}
		running = running || row.State == cordis.Active
	}
	return running
}

func offers(effect cordis.EffectInfo) bool {
	return strings.HasPrefix(effect.Label, "service ") || strings.HasPrefix(effect.Label, "model provider ") ||
		slices.ContainsFunc(effect.Children, offers)
}

// standIn checks its config and waits for its services as the plugin does, and then does nothing.
func standIn(definition plugin.Definition) plugin.Definition {
	configure := definition.Configure
	definition.Configure = func(config json.RawMessage) (func(*cordis.Context) error, error) {
		_, err := configure(config)
		return func(*cordis.Context) error { return nil }, err
	}
	return definition
}

// outcome returns how each row of a draft would fare.
func (m Manager) outcome(draft loader.Draft) (rows []loader.RowStatus, err error) {
	err = m.Rehearse(draft, func(_ *cordis.Context, rehearsed []loader.RowStatus) error {
		rows = rehearsed
		return nil
	})
	return rows, err
}

// harm says what a change would break. Rows that were broken already do not count, so that
// they can be mended one by one.
func harm(before, after []loader.RowStatus) error {
	var waiting error
	for _, row := range after {
		was, existed := FindRow(before, row.ID)
		switch {
		case existed && (row.State == was.State || was.State == cordis.Failed):
		case row.State == cordis.Failed:
			return fault.Code("ROW_WOULD_FAIL").Errorf("row %s could not start: %s", row.ID, row.Error)
		case row.State == cordis.Pending && row.Required && waiting == nil:
			waiting = leftWaiting(row)
		}
	}
	return waiting
}

func leftWaiting(row loader.RowStatus) error {
	return fault.Code("ROW_LEFT_WAITING").Errorf(
		"row %s would be left waiting for %s: disable it first, or enable what it needs",
		row.ID, strings.Join(row.Waiting, ", "))
}

// FindRow returns the row with an id.
func FindRow(rows []loader.RowStatus, id string) (loader.RowStatus, bool) {
	if at := slices.IndexFunc(rows, func(row loader.RowStatus) bool { return row.ID == id }); at >= 0 {
		return rows[at], true
	}
	return loader.RowStatus{}, false
}

// rowsOf returns the rows that would mount a file with this name in the home.
func (m Manager) rowsOf(name string) ([]*compose.Row, error) {
	layers, err := m.Options.Profile.Read()
	tree, composeErr := m.Options.ComposeWith(layers, map[string]string{name: filepath.Join(m.Dir(), name)})
	return tree.Find(func(row *compose.Row) bool { return row.Plugin() == name }), errors.Join(err, composeErr)
}

// Union returns the strings of all the lists, sorted and once each.
func Union(lists ...[]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}

// Without returns a copy of list that lacks the unwanted strings.
func Without(list, unwanted []string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(s string) bool { return slices.Contains(unwanted, s) })
}

// Within returns a copy of list that has only the allowed strings.
func Within(list, allowed []string) []string { return Without(list, Without(list, allowed)) }
