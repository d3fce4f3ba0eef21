package web

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/apps/conversation"
	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/title"
	"github.com/dsh-go/dsh/ctxsvc/host/credentials"
	"github.com/dsh-go/dsh/ctxsvc/workspace/presets"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
)

// maxListed bounds the sidebar. Older sessions are found by searching.
const maxListed = 300

// overview is what every page shows.
type overview struct {
	Version  string                    `json:"version"`
	Cwd      string                    `json:"cwd"`
	Sessions []listed                  `json:"sessions"`
	Problem  string                    `json:"problem,omitzero"`
	Models   []model                   `json:"models"`
	Presets  []string                  `json:"presets"`
	Defaults choice                    `json:"defaults"`
	Commands []conversation.Completion `json:"commands"`
	NeedsKey bool                      `json:"needsKey"`
	Reloads  []reload                  `json:"reloads"`
}

type listed struct {
	session.Summary
	Running bool `json:"running,omitzero"`
	Waiting bool `json:"waiting,omitzero"` // for a person
}

type model struct {
	llm.Model
	Provider string `json:"provider"`
	Effort   string `json:"effort,omitzero"` // its default
}

func (s *server) overview() overview {
	c := s.c()
	o := overview{Version: s.info().Version, Cwd: s.info().Cwd, Models: s.models(), Commands: conversation.Completions(c, nil), Reloads: s.reloads.list()}
	var err error
	if o.Sessions, err = s.list(); err != nil {
		o.Problem = err.Error()
	}
	if defaults, ok := agent.DefaultsKey.Get(c); ok {
		options, _ := defaults() // starting a session reports a bad section
		o.Defaults = choice{Provider: options.Provider, Model: options.Model, Effort: options.ReasoningEffort}
	}
	if service, ok := presets.Key.Get(c); ok {
		table := service.List()
		o.Presets = slices.SortedFunc(maps.Keys(table), func(a, b string) int {
			return cmp.Or(reach(table[a].Sandbox)-reach(table[b].Sandbox), strings.Compare(a, b))
		})
		o.Defaults.Preset = s.setting("permission", "defaultPreset")
		if policies, ok := sandbox.PolicyKey.Get(c); ok && o.Defaults.Preset == "" {
			o.Defaults.Preset = string(policies.Mode(nil))
		}
	}
	if secrets, ok := credentials.Key.Get(c); ok && o.Defaults.Provider == deepSeek {
		key, _ := secrets.Lookup(s.keyName())
		o.NeedsKey = key == ""
	}
	return o
}

// reach orders the modes by how much they allow.
func reach(mode sandbox.Mode) int {
	return slices.Index([]sandbox.Mode{sandbox.ReadOnly, sandbox.WorkspaceWrite, sandbox.FullAccess}, mode)
}

// list reads summaries only, never a log.
func (s *server) list() (sessions []listed, err error) {
	store, err := apps.Need(s.c(), session.StoreKey)
	if err != nil {
		return nil, err
	}
	summaries, err := store.List(session.Query{TopLevel: true, Limit: maxListed})
	for _, summary := range summaries {
		entry := listed{Summary: summary}
		if a := s.agent(summary.Header.ID); a != nil {
			entry.Running, entry.Waiting = a.Status() == agent.Running, len(s.asks.of(a.ID())) > 0
			if named, ok := title.Logged.Last(a.Session()); ok { // the store may not have it yet
				entry.Title = named.Title
			}
		}
		sessions = append(sessions, entry)
	}
	return sessions, err
}

func (s *server) models() (models []model) {
	service, ok := llm.Key.Get(s.c())
	if !ok {
		return nil
	}
	for _, adapter := range service.Adapters() {
		if adapter.Models == nil {
			continue
		}
		for _, offered := range adapter.Models() {
			entry := model{Model: offered, Provider: adapter.Provider}
			if route, err := service.Resolve(llm.Config{Provider: adapter.Provider, Model: offered.ID}); err == nil {
				entry.Effort = route.Config.ReasoningEffort
			}
			models = append(models, entry)
		}
	}
	return models
}
