// Package anthropicsearch searches with the server tool of the Anthropic Messages
// protocol, which Anthropic and DeepSeek both serve.
package anthropicsearch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/cost"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/workspace/web"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
	"github.com/dsh-go/dsh/runtime/schema"
)

const (
	deepSeek      = "deepseek-official"
	anthropic     = "anthropic"
	maxReplyBytes = 8 << 20
)

type config struct {
	Provider string `json:"provider,omitzero" enum:"deepseek-official,anthropic" doc:"who searches for every agent; by default, only an agent's own provider does"`
	Model    string `json:"model,omitzero" doc:"that provider's model"`
}

// Validate implements [plugin.Validator].
func (c config) Validate() error {
	if (c.Provider == "") != (c.Model == "") {
		return schema.Violations{{Path: schema.Path{"model"}, Problem: "must be given together with provider"}}
	}
	return nil
}

type provider struct {
	config config
	models *llm.Service
	env    *launch.Env
}

// Plugin registers the search provider anthropic-messages.
func Plugin() plugin.Definition {
	return plugin.Define("web-search-anthropic", config{}, func(c *cordis.Context, config config) error {
		p := provider{config, llm.Key.Use(c), launch.Key.Use(c).Env}
		return web.Key.Use(c).RegisterSearch(c, web.SearchProvider{
			Name: "anthropic-messages", Fallback: true, Serves: p.serves, Search: p.search,
		})
	}, web.Key, llm.Key, launch.Key)
}

type endpoint struct {
	url, key, model string
	price           *llm.Price
}

// endpoint is on the server that the model's own requests go to, so that neither a query
// nor a key reaches anybody new.
func (p provider) endpoint(a *agent.Agent) (endpoint, error) {
	chosen := llm.Config{Provider: p.config.Provider, Model: p.config.Model}
	if chosen.Provider == "" && a != nil {
		chosen = a.Selection()
	}
	if chosen.Provider != deepSeek && chosen.Provider != anthropic {
		return endpoint{}, fmt.Errorf("provider %q has no search", chosen.Provider)
	}
	route, err := p.models.Resolve(chosen)
	if err != nil {
		return endpoint{}, err
	}
	if route.Account == nil {
		return endpoint{}, fmt.Errorf("provider %q has no API key", chosen.Provider)
	}
	baseURL, key := route.Account()
	base, err := url.Parse(strings.TrimSuffix(strings.TrimRight(baseURL, "/"), "/v1"))
	if err != nil {
		return endpoint{}, err
	}
	if chosen.Provider == anthropic {
		return endpoint{base.JoinPath("v1/messages").String(), key, chosen.Model, route.Price}, nil
	}
	if own := p.env.Get("DEEPSEEK_SEARCH_BASE_URL"); own != "" {
		return endpoint{strings.TrimRight(own, "/") + "/messages", key, chosen.Model, route.Price}, nil
	}
	base.Path, base.RawPath = "/anthropic/v1/messages", ""
	return endpoint{base.String(), key, chosen.Model, route.Price}, nil
}

func (p provider) serves(a *agent.Agent) bool {
	_, err := p.endpoint(a)
	return err == nil
}

func (p provider) search(ctx context.Context, a *agent.Agent, query string) ([]web.Result, error) {
	to, err := p.endpoint(a)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.url, bytes.NewReader(encode(to.model, query)))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("X-Api-Key", to.key)
	request.Header.Set("Anthropic-Version", "2023-06-01")
	transport := &http.Transport{Proxy: p.env.Proxy(), DisableKeepAlives: true, TLSHandshakeTimeout: 30 * time.Second}
	response, err := transport.RoundTrip(request) // It follows no redirect, which would take the key along.
	if err != nil {
		return nil, fmt.Errorf("cannot reach %s: %w", request.URL.Host, err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		cause := text.Line(strings.ReplaceAll(string(body), to.key, "[redacted]"), 500)
		return nil, fmt.Errorf("%s answered %s: %s", request.URL.Host, response.Status, cause)
	}
	answer, err := jsonx.Decode[reply](body)
	if err != nil {
		return nil, errors.New(request.URL.Host + " did not answer with a message")
	}
	if usage := answer.usage(to.price); a != nil && usage.Total() > 0 {
		cost.SpentAside.Notify(a.Context(), cost.Spending{Agent: a, Usage: usage})
	}
	return answer.results()
}
