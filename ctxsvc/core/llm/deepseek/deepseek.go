// Package deepseek is the adapter for DeepSeek's API.
package deepseek

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/catalogue"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/codec/chat"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/transport"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/host/settings"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
	"github.com/dsh-go/dsh/runtime/schema"
)

// Provider is the route that the adapter serves.
const Provider = "deepseek-official"

const (
	name = "llm-deepseek" // It names the plugin and its settings.
	off  = "off"
)

// thinkingCap is the server's own output cap while it thinks. Otherwise that is 8K, which would
// cut off the writing of a long file.
const thinkingCap = 64 << 10

// Config is the row's config and the llm-deepseek section of the settings.
type Config struct {
	transport.Server
	transport.Timeouts
	Thinking        string `json:"thinking,omitzero" enum:"enabled,disabled" doc:"disabled allows only the effort off"`
	ReasoningEffort string `json:"reasoningEffort,omitzero" enum:"off,low,high,max" doc:"the effort of a request that names none: high, unless thinking is disabled"`
}

// Validate implements [plugin.Validator].
func (c Config) Validate() error {
	found := append(c.Server.Check(), c.Timeouts.Check()...)
	if c.APIKeyEnv == "" {
		found = append(found, schema.Violation{Path: schema.Path{"apiKeyEnv"}, Problem: "must not be empty"})
	}
	if c.Thinking == "disabled" && cmp.Or(c.ReasoningEffort, off) != off {
		const problem = "must be off while thinking is disabled"
		found = append(found, schema.Violation{Path: schema.Path{"reasoningEffort"}, Problem: problem})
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
	defaults := Config{Thinking: "enabled", Timeouts: transport.DefaultTimeouts(), Server: transport.Server{
		APIKeyEnv:            "DEEPSEEK_API_KEY",
		DefaultContextWindow: 1_000_000,
		Models: []transport.Model{
			{ID: "deepseek-flash", ContextWindow: 1_000_000},
			{ID: "deepseek-v4-pro", ContextWindow: 1_000_000},
		},
	}}
	return plugin.Define(name, defaults, func(c *cordis.Context, row Config) error {
		client, err := transport.NewClient(c)
		if err != nil {
			return err
		}
		a := adapter{c, launch.Key.Use(c).Env, client, new(chat.Bodies), settings.Bind(c, name, row)}
		return llm.Key.Use(c).Register(c, llm.Adapter{
			Provider: Provider,
			Models:   a.models,
			Disowns:  disowns,
			Resolve:  a.resolve,
		})
	}, llm.Key, launch.Key)
}

type adapter struct {
	c      *cordis.Context
	env    *launch.Env
	client *transport.Client
	bodies *chat.Bodies
	config func() (Config, error)
}

func (a adapter) models() []llm.Model {
	config, err := a.config()
	if err != nil {
		return nil // Resolving a route reports the error.
	}
	efforts, _ := config.efforts()
	return config.Catalogue(Provider, efforts)
}

// disowns keeps a task for another vendor from DeepSeek, which is the default and so may
// not have been chosen at all.
func disowns(model string) bool {
	if strings.HasPrefix(strings.ToLower(model), "deepseek-") {
		return false
	}
	return strings.Contains(model, "/") || catalogue.Has(model)
}

func (a adapter) resolve(call llm.Config) (*llm.Route, error) {
	config, err := a.config()
	if err != nil {
		return nil, err
	}
	efforts, preferred := config.efforts()
	if err := transport.CheckEffort(call, efforts); err != nil {
		return nil, err
	}
	call.ReasoningEffort = cmp.Or(call.ReasoningEffort, preferred)
	baseURL := cmp.Or(config.BaseURL, a.env.Get("DEEPSEEK_BASE_URL"), "https://api.deepseek.com")
	if !transport.IsURL(baseURL) {
		return nil, llm.InvalidRequest.Errorf("DEEPSEEK_BASE_URL %s", transport.URLRule)
	}
	route := config.Route(call, config.RetryPolicy)
	if call.ReasoningEffort == off {
		route.Config.MaxTokens = cmp.Or(route.Config.MaxTokens, thinkingCap)
	}
	if route.Price != nil && !config.HasOwnPrice(call.Model) {
		route.Price = priceAt(*route.Price, time.Now())
	}
	return a.client.Connect(route, transport.Endpoint{
		BaseURL:     baseURL,
		Key:         config.Key(a.c),
		IdleTimeout: config.IdleTimeout(),
		Headers:     headers,
		Codec: func(request *llm.Request) transport.Codec {
			if call.ReasoningEffort == off || request.Purpose == llm.ForTitle {
				return chat.Codec{Bodies: a.bodies, Thinking: "disabled", Replay: chat.Verbatim}
			}
			return chat.Codec{
				Bodies:   a.bodies,
				Thinking: "enabled",
				Effort:   call.ReasoningEffort,
				Replay:   chat.VerbatimThinking,
			}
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
