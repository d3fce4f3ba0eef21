// Package deepseek is the adapter for DeepSeek's API.
package deepseek

import (
	"cmp"
	"net/http"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/chat"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/host/settings"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
	"github.com/dsh-go/dsh/runtime/schema"
)

// Provider is the route that the adapter serves.
const Provider = "deepseek-official"

const (
	name = "llm-deepseek" // of the plugin and of its settings
	off  = "off"
)

// Config is the row's config and the llm-deepseek section of the settings.
type Config struct {
	chat.Server
	chat.Patience
	Thinking        string `json:"thinking,omitzero" enum:"enabled,disabled" doc:"disabled allows only the effort off"`
	ReasoningEffort string `json:"reasoningEffort,omitzero" enum:"off,low,high,max" doc:"the effort of a request that names none: high, unless thinking is disabled"`
}

// Validate implements [plugin.Validator].
func (c Config) Validate() error {
	found := append(c.Server.Check(), c.Patience.Check()...)
	if c.APIKeyEnv == "" {
		found = append(found, schema.Violation{Path: schema.Path{"apiKeyEnv"}, Problem: "must not be empty"})
	}
	if c.Thinking == "disabled" && cmp.Or(c.ReasoningEffort, off) != off {
		found = append(found, schema.Violation{Path: schema.Path{"reasoningEffort"}, Problem: "must be off while thinking is disabled"})
	}
	return found.Err()
}

func (c Config) efforts() (all []string, preferred string) {
	if c.Thinking == "disabled" {
		return []string{off}, off
	}
	return []string{off, "low", "high", "max"}, cmp.Or(c.ReasoningEffort, "high")
}

// Plugin registers [Provider].
func Plugin() plugin.Definition {
	defaults := Config{Thinking: "enabled", Patience: chat.DefaultPatience(), Server: chat.Server{
		APIKeyEnv:            "DEEPSEEK_API_KEY",
		MaxTokens:            256_000,
		DefaultContextWindow: 1_000_000,
		Models: []chat.Model{
			{ID: "deepseek-flash", ContextWindow: 1_000_000},
			{ID: "deepseek-v4-pro", ContextWindow: 1_000_000},
		},
	}}
	return plugin.Define(name, defaults, func(c *cordis.Context, row Config) error {
		client, err := chat.NewClient(c)
		if err != nil {
			return err
		}
		a := adapter{c, launch.Key.Use(c).Env, client, settings.Bind(c, name, row)}
		return llm.Key.Use(c).Register(c, llm.Adapter{Provider: Provider, Models: a.models, Resolve: a.resolve})
	}, llm.Key, launch.Key)
}

type adapter struct {
	c      *cordis.Context
	env    *launch.Env
	client *chat.Client
	config func() (Config, error)
}

func (a adapter) models() []llm.Model {
	config, err := a.config()
	if err != nil {
		return nil // resolve reports it
	}
	efforts, _ := config.efforts()
	return config.Catalogue(efforts)
}

func (a adapter) resolve(call llm.Config) (*llm.Route, error) {
	config, err := a.config()
	if err != nil {
		return nil, err
	}
	efforts, preferred := config.efforts()
	if err := chat.CheckEffort(call, efforts); err != nil {
		return nil, err
	}
	call.ReasoningEffort = cmp.Or(call.ReasoningEffort, preferred)
	baseURL := cmp.Or(config.BaseURL, a.env.Get("DEEPSEEK_BASE_URL"), "https://api.deepseek.com")
	if !chat.IsURL(baseURL) {
		return nil, llm.InvalidRequest.Errorf("DEEPSEEK_BASE_URL %s", chat.URLRule)
	}
	return a.client.Connect(config.Route(call, config.RetryPolicy), chat.Endpoint{
		BaseURL:     baseURL,
		Key:         config.Key(a.c),
		IdleTimeout: config.IdleTimeout(),
		Headers:     headers,
		Dialect: func(request *llm.Request) chat.Dialect {
			if call.ReasoningEffort == off || request.Purpose == llm.ForTitle {
				return chat.Dialect{Thinking: "disabled", Replay: chat.Verbatim}
			}
			return chat.Dialect{Thinking: "enabled", Effort: call.ReasoningEffort, Replay: chat.VerbatimThinking}
		},
	}), nil
}

func headers(request *llm.Request, header http.Header) {
	if request.SessionID != "" {
		header.Set("X-Deepseek-Harness-Session-Id", request.SessionID)
	}
	if request.Purpose == llm.ForCompaction {
		header.Set("X-Deepseek-Harness-Compact", "1")
	}
}
