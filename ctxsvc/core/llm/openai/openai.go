// Package openai is the adapter for servers that speak OpenAI's chat-completions
// protocol, such as OpenRouter, Mistral and llama.cpp, and for Ollama.
package openai

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/codec/chat"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/codec/ollama"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/transport"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/host/settings"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

const name = "llm-openai" // It names the plugin and its settings.

// Plugin registers a route for each preset, and those that its row or the settings add.
func Plugin() plugin.Definition {
	defaults := Config{Timeouts: transport.DefaultTimeouts()}
	return plugin.Define(name, defaults, func(c *cordis.Context, row Config) error {
		client, err := transport.NewClient(c)
		if err != nil {
			return err
		}
		a := &adapter{c, llm.Key.Use(c), launch.Key.Use(c).Env, client, new(chat.Bodies), settings.Bind(c, name, row)}
		fixed := row.names()
		for _, provider := range fixed {
			if err := a.register(c, provider); err != nil {
				return err
			}
		}
		_, err = c.Mount(cordis.Plugin{Inject: cordis.Names(settings.Key), Apply: func(c *cordis.Context) error {
			return a.followSettings(c, fixed)
		}})
		return err
	}, llm.Key, launch.Key)
}

type adapter struct {
	c      *cordis.Context
	llm    *llm.Service
	env    *launch.Env
	client *transport.Client
	bodies *chat.Bodies
	config func() (Config, error)
}

// followSettings keeps a route for each provider that only the settings name.
func (a *adapter) followSettings(c *cordis.Context, fixed []string) error {
	var mu sync.Mutex
	routes := map[string]*cordis.Effect{}
	reconcile := func(namespace string) error {
		if namespace != name {
			return nil
		}
		mu.Lock()
		defer mu.Unlock()
		config, err := a.config()
		if err != nil {
			return err
		}
		for provider, route := range routes {
			if _, kept := config.Providers[provider]; !kept {
				route.Dispose()
				delete(routes, provider)
			}
		}
		for _, provider := range slices.Sorted(maps.Keys(config.Providers)) {
			if routes[provider] != nil || slices.Contains(fixed, provider) {
				continue
			}
			register := func(c *cordis.Context) error { return a.register(c, provider) }
			route, failed := c.Effect("route "+provider, register)
			if err = errors.Join(err, failed); failed == nil {
				routes[provider] = route
			}
		}
		return err
	}
	if err := settings.Updated.On(c, reconcile); err != nil {
		return err
	}
	if err := reconcile(name); err != nil {
		c.Logger().Warn("providers in the settings are left out until this is fixed", "error", err)
	}
	return nil
}

func (a *adapter) register(c *cordis.Context, provider string) error {
	return a.llm.Register(c, llm.Adapter{
		Provider: provider,
		Resolve:  a.resolve,
		Claims:   func(name string) bool { return a.claims(provider, name) },
		Models:   func() []llm.Model { return a.models(provider) },
		Discover: func(ctx context.Context) ([]llm.Model, error) { return a.discover(ctx, provider) },
	})
}

// claims keeps the names of OpenAI's open models, which other servers have and its own API does not.
func (a *adapter) claims(provider, name string) bool {
	_, server, err := a.lookup(provider)
	return err == nil && vendorEfforts(server.Protocol) == nil && strings.HasPrefix(name, "openai/gpt-oss")
}

func (a *adapter) models(provider string) []llm.Model {
	_, server, err := a.lookup(provider)
	if err != nil {
		return nil // Resolving a route reports the error.
	}
	return server.Offer(a.c, provider, server.efforts())
}

func (a *adapter) discover(ctx context.Context, provider string) (models []llm.Model, _ error) {
	_, server, err := a.lookup(provider)
	if err != nil {
		return nil, err
	}
	if vendorEfforts(server.Protocol) != nil { // These list models that cannot chat, or list them in another way.
		return a.models(provider), nil
	}
	ids, err := a.client.ListModels(ctx, server.BaseURL, server.Key(a.c))
	for _, id := range ids {
		models = append(models, server.Describe(provider, id))
	}
	return models, err
}

func (a *adapter) lookup(provider string) (Config, Provider, error) {
	config, err := a.config()
	if err != nil {
		return config, Provider{}, err
	}
	server, err := config.provider(provider)
	if err != nil {
		return config, server, err
	}
	server.BaseURL, err = server.address(a.env)
	return config, server, err
}

func (p Provider) efforts() []string {
	if own := vendorEfforts(p.Protocol); own != nil {
		return own
	}
	return []string{"off", "minimal", "low", "medium", "high", "xhigh", "max"}
}

func (a *adapter) resolve(call llm.Config) (*llm.Route, error) {
	config, server, err := a.lookup(call.Provider)
	if err == nil {
		err = transport.CheckEffort(call, server.efforts())
	}
	if err != nil {
		return nil, err
	}
	route := server.Route(call, config.RetryPolicy)
	codec := a.codec(server, route)
	return a.client.Connect(route, transport.Endpoint{
		BaseURL:     server.BaseURL,
		Key:         server.Key(a.c),
		IdleTimeout: config.IdleTimeout(),
		Codec: func(request *llm.Request) transport.Codec {
			return cmp.Or(vendorCodec(server.Protocol, route, request), codec)
		},
	}), nil
}

// codec sets up the provider's protocol for a route.
func (a *adapter) codec(server Provider, route llm.Route) transport.Codec {
	effort := route.Config.ReasoningEffort
	if effort == "off" {
		effort = chat.NoEffort
	}
	if server.protocol() == ollamaProtocol {
		return ollama.Codec{
			Bodies:        a.bodies,
			Effort:        effort,
			OmitReasoning: server.ReasoningField == chat.WithoutReasoning,
			ContextWindow: route.ContextWindow,
		}
	}
	return chat.Codec{
		Bodies:        a.bodies,
		Effort:        effort,
		Replay:        server.ReasoningField,
		SharedIndexes: true,
		Habits:        server.Habits,
	}
}
