package web

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/apps/conversation"
	"github.com/dsh-go/dsh/apps/manage"
	"github.com/dsh-go/dsh/apps/terminal"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/loader"
)

const (
	maxEffects  = 200 // of one row; the loop's grow with the agents
	keptReloads = 20
)

type pluginRow struct {
	loader.RowStatus
	Config    string   `json:"config"`
	Effects   []effect `json:"effects"`
	Rights    []grant  `json:"rights"`    // the grants that it has or asks for
	Installed bool     `json:"installed"` // Its module is in the home, and so can be removed.

	Settings []wire.FormField `json:"settings,omitzero"` // only of the row that the tab shows
}

type effect struct {
	Label string `json:"label"`
	Depth int    `json:"depth"`
}

func (s *server) plugins(chosen string) (rows []pluginRow) {
	tree, ok := loader.Key.Get(s.c())
	if !ok {
		return nil
	}
	m := manage.Manager{Info: s.info(), Options: tree.Options()}
	for _, status := range tree.Rows() {
		if console, ok := s.info().Stderr.(*terminal.Console); ok && status.Kind != "wasm" { // A guest keeps its own.
			status.Logs = console.Logged(status.ID)
		}
		row := pluginRow{RowStatus: status, Config: m.ShownConfig(status).YAML(), Effects: flatten(nil, status.Effects, 0)}
		if status.ID == chosen {
			row.Settings = m.Settings(status)
		}
		if status.Kind == "wasm" {
			names := manage.Union(status.Grants)
			if status.Manifest != nil {
				names = manage.Union(names, manage.Wanted(status.Name, status.Manifest))
			}
			row.Rights = explain(names, status.Grants, m.Options.FindShipped(status.Name).Grants)
			row.Installed = m.Holding(status.Name).Installed(status.Name)
		}
		rows = append(rows, row)
	}
	return rows
}

func flatten(list []effect, effects []cordis.EffectInfo, depth int) []effect {
	for _, e := range effects {
		if len(list) < maxEffects {
			list = flatten(append(list, effect{e.Label, depth}), e.Children, depth+1)
		}
	}
	return list
}

type reload struct {
	Time    int64    `json:"time"`
	Changes []string `json:"changes"`
	Error   string   `json:"error,omitzero"`
}

// reloads are the latest, oldest first.
type reloads struct {
	mu     sync.Mutex
	latest []reload
}

func (r *reloads) add(report loader.Report) {
	note := reload{Time: time.Now().UnixMilli(), Changes: report.Changes}
	if report.Err != nil {
		note.Error = report.Err.Error()
	} else if len(note.Changes) == 0 {
		return // only some row's error has changed
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.latest = append(r.latest[max(0, len(r.latest)+1-keptReloads):], note)
}

func (r *reloads) list() []reload {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.latest)
}

type tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters"`
	Row         string          `json:"row"`
}

func (s *server) tools(context.Context, none) (list []tool, err error) {
	registry, err := apps.Need(s.c(), tools.Key)
	if err != nil {
		return nil, err
	}
	for _, t := range registry.List(nil) {
		list = append(list, tool{t.Name, t.Description, t.Parameters, t.Owner})
	}
	return list, nil
}

type trial struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

// trialKey marks the context of a call that no conversation shows.
type trialKey struct{}

// try calls a tool as a model would, in the same sandbox.
func (s *server) try(ctx context.Context, in trial) (document, error) {
	caller, err := conversation.StartCaller(s.conversations.Owner())
	if err != nil {
		return document{}, err
	} else if caller != nil {
		defer caller.Dispose()
	}
	result := conversation.CallTool(context.WithValue(ctx, trialKey{}, none{}), s.c(), caller, in.Name, in.Arguments)
	return document{result.Text}, apps.Explain(result.Err)
}
