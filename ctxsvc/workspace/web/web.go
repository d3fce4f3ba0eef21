// Package web defines how agents reach the web: who may, and which provider searches for them.
package web

import (
	"cmp"
	"context"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/plugin"
)

// Key is the service.
const Key cordis.Key[*Service] = "web"

// The codes of the web.
const (
	NoNetwork         fault.Code = "WEB_NO_NETWORK"
	PrivateAddress    fault.Code = "WEB_PRIVATE_ADDRESS"
	FetchFailed       fault.Code = "WEB_FETCH_FAILED"
	SearchUnavailable fault.Code = "WEB_SEARCH_UNAVAILABLE"
	SearchFailed      fault.Code = "WEB_SEARCH_FAILED"
)

// Result is a page that a search found.
type Result struct {
	URL     string `json:"url"`
	Title   string `json:"title,omitzero"`
	Snippet string `json:"snippet,omitzero"`
	Age     string `json:"age,omitzero" doc:"when the page was last changed"`
}

// SearchProvider searches the web. The agent that its functions get may be nil.
type SearchProvider struct {
	Name string
	// Fallback ranks it after the providers that a user has added.
	Fallback bool
	// Serves says, without I/O, whether it can search for an agent now. Nil means always.
	Serves func(*agent.Agent) bool
	Search func(ctx context.Context, a *agent.Agent, query string) ([]Result, error)
}

type config struct {
	SearchProvider string `json:"searchProvider,omitzero" doc:"the only search provider to use; by default, the first by name that can serve the agent, with anthropic-messages last"`
}

// Service holds the search providers.
type Service struct {
	c         *cordis.Context
	config    config
	providers cordis.Registry[SearchProvider]
}

// Plugin provides [Key].
func Plugin() plugin.Definition {
	return plugin.Define("web", config{}, func(c *cordis.Context, config config) error {
		return Key.Provide(c, &Service{c: c, config: config})
	})
}

// RegisterSearch adds a provider to c's scope, as an effect of c.
func (s *Service) RegisterSearch(c *cordis.Context, provider SearchProvider) error {
	return s.providers.Add(c, "search provider", provider.Name, provider)
}

// Policy returns an agent's policy, or fails with [NoNetwork] if that keeps it off the network.
func (s *Service) Policy(a *agent.Agent) (sandbox.Policy, error) {
	here, err := world.Require(s.c, a, sandbox.PolicyKey)
	if err != nil {
		return sandbox.Policy{}, err
	}
	policy := here.Policies.Resolve(a)
	if policy.Confined() && policy.Invalid != nil {
		return policy, NoNetwork.Errorf("the sandbox's settings may forbid the network: %w", policy.Invalid)
	}
	if !policy.CanUseNetwork() {
		return policy, NoNetwork.Errorf("the user has turned the sandbox's network off")
	}
	return policy, nil
}

// Online reports whether [Service.Policy] would succeed. It is cheap enough for every step.
func (s *Service) Online(a *agent.Agent) bool {
	if policies, ok := world.Of(s.c, a).Policies.(sandbox.NetworkSwitch); ok {
		return policies.CanUseNetwork(a)
	}
	_, err := s.Policy(a)
	return err == nil
}

// Searcher returns the provider that searches for an agent, or fails with [SearchUnavailable].
// It does not look at the agent's policy.
func (s *Service) Searcher(a *agent.Agent) (SearchProvider, error) {
	scope := s.c.Scope()
	if a != nil {
		scope = a.Context().Scope()
	}
	usable := slices.DeleteFunc(s.providers.View(scope), func(p SearchProvider) bool {
		return cmp.Or(s.config.SearchProvider, p.Name) != p.Name || p.Serves != nil && !p.Serves(a)
	})
	// Plugins load concurrently, so only names give the same choice in every run.
	slices.SortFunc(usable, func(a, b SearchProvider) int { return cmp.Compare(a.Name, b.Name) })
	if len(usable) == 0 {
		return SearchProvider{}, SearchUnavailable.Errorf("no search provider serves this agent's model")
	}
	added := slices.IndexFunc(usable, func(p SearchProvider) bool { return !p.Fallback })
	return usable[max(added, 0)], nil
}
