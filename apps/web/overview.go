package web

import (
	"cmp"
	"slices"

	"github.com/dsh-go/dsh/apps/conversation"
	"github.com/dsh-go/dsh/apps/manage"
	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
)

// maxListed bounds the sidebar. Older sessions are found by searching.
const maxListed = 300

// overview is what every page shows.
type overview struct {
	Version   string                    `json:"version"`
	Cwd       string                    `json:"cwd"`
	Sessions  []conversation.Listed     `json:"sessions"`
	Problem   string                    `json:"problem,omitzero"`
	Models    []conversation.Model      `json:"models"`
	Presets   []string                  `json:"presets"`
	Defaults  conversation.Choice       `json:"defaults"`
	Commands  []conversation.Completion `json:"commands"`
	NeedsKey  bool                      `json:"needsKey"`
	Providers []manage.Provider         `json:"providers"`
	Reloads   []reload                  `json:"reloads"`
}

func (s *server) overview() overview {
	c := s.c()
	o := overview{
		Version:  s.info().Version,
		Cwd:      s.info().Place(),
		Models:   s.conversations.Models(),
		Presets:  s.conversations.Presets(),
		Commands: conversation.Completions(c, nil),
		Reloads:  s.reloads.list(),
	}
	var err error
	if o.Sessions, err = s.conversations.List("", maxListed); err != nil {
		o.Problem = err.Error()
	}
	if defaults, ok := agent.DefaultsKey.Get(c); ok {
		options, _ := defaults() // Starting a session reports a bad section.
		o.Defaults.Provider, o.Defaults.Model = options.Provider, options.Model
		o.Defaults.Effort = options.ReasoningEffort
	}
	if len(o.Presets) > 0 {
		o.Defaults.Preset = cmp.Or(s.info().Permission, s.setting("permission", "defaultPreset"))
		if policies, ok := sandbox.PolicyKey.Get(c); ok && o.Defaults.Preset == "" {
			o.Defaults.Preset = string(policies.Mode(nil))
		}
	}
	o.Providers = manage.Providers(c)
	o.NeedsKey = slices.ContainsFunc(o.Providers, func(p manage.Provider) bool {
		return p.Name == o.Defaults.Provider && p.KeyName != "" && p.KeySource == ""
	})
	return o
}
