// Package llm is the seam between agents and language models. Adapters register
// provider routes; one call is one attempt.
package llm

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"

	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

// Key is the service.
const Key cordis.Key[*Service] = "llm"

// Streaming wraps or replaces each attempt. It is scoped to the caller.
const Streaming cordis.Waterfall[*Request, Stream] = "llm/stream"

// Config chooses a model and how it answers.
type Config struct {
	Provider        string   `json:"provider"`
	Model           string   `json:"model"`
	ReasoningEffort string   `json:"reasoningEffort,omitzero"`
	Temperature     *float64 `json:"temperature,omitzero"`
	MaxTokens       int      `json:"maxTokens,omitzero"`
	Stop            []string `json:"stop,omitempty"`
}

// Tool is what a model is told about a tool.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters"`
}

// Equal reports whether the two would be sent alike.
func (t Tool) Equal(other Tool) bool {
	return t.Name == other.Name && t.Description == other.Description && bytes.Equal(t.Parameters, other.Parameters)
}

// The purposes of requests that are not steps of a turn.
const (
	ForCompaction = "compaction"
	ForTitle      = "session-title"
)

// Request is one call to a model. It never changes once it is sent.
type Request struct {
	Config    Config
	System    string
	Tools     []Tool
	Messages  []*Message
	SessionID string
	Purpose   string
	Images    ImageReader // It is nil if the request belongs to no session.
	Cache     *Cache      // It is nil unless the request is one of a series.
}

// ImageReader returns the bytes of the image that has a hash.
type ImageReader func(sha256 string) ([]byte, error)

// Cache is where an adapter keeps work from one request of a conversation to the
// next. It is only a hint: the adapter checks that what it finds there still holds.
type Cache struct {
	sync.Mutex
	Value any

	filtered filteredHistory
	images   imageHistory
}

// Adapter serves one provider route.
type Adapter struct {
	Provider string
	Models   func() []Model // Unlisted models may work too.
	// Discover asks the server what it has. It may be nil.
	Discover func(context.Context) ([]Model, error)
	// Disowns reports whether a name is plainly that of another vendor's model. It may be nil.
	Disowns func(model string) bool
	// Claims reports whether an unlisted name that starts with another provider's is more
	// likely a model of this one. It may be nil.
	Claims func(name string) bool
	// Resolve takes one snapshot of the adapter's settings and does no I/O.
	Resolve func(Config) (*Route, error)
}

// Route is an adapter, set up for one config.
type Route struct {
	Config   Config // The adapter's defaults are filled in.
	Model           // This is what is known of the model that Config names.
	Retry    RetryPolicy
	KeyName  string // It names the credential that is sent, if any is.
	KeyError error  // Every request will fail with it, unless it is nil.
	// Account gives the address and key for the provider's other APIs. It is nil if there is no key.
	Account func() (baseURL, key string)
	// Encode returns the body that Stream would send.
	Encode func(*Request) []byte
	Stream func(context.Context, *Request) Stream
}

// Service holds the adapters.
type Service struct{ adapters cordis.Registry[Adapter] }

// Plugin provides [Key].
func Plugin() plugin.Definition {
	return plugin.Simple("llm", func(c *cordis.Context) error { return Key.Provide(c, new(Service)) })
}

// Register adds an adapter as an effect of c.
func (s *Service) Register(c *cordis.Context, adapter Adapter) error {
	if err := s.adapters.Add(c.In(nil), "model provider", adapter.Provider, adapter); err != nil {
		return DuplicateAdapter.Errorf("%w", err)
	}
	return nil
}

// Adapters lists the adapters in registration order.
func (s *Service) Adapters() []Adapter { return s.adapters.View(nil) }

// Resolve finds the adapter for config and fills in its defaults.
func (s *Service) Resolve(config Config) (*Route, error) {
	if config.Provider == "" || config.Model == "" {
		return nil, fmt.Errorf("no model is selected (provider %q, model %q): set both in the agent-default-model row",
			config.Provider, config.Model)
	}
	if adapter, _, ok := s.adapters.Lookup(nil, config.Provider); ok {
		route, err := adapter.Resolve(config)
		if err != nil {
			return nil, err
		}
		return limitImages(*keepOpaqueApart(priced(*route), config.Provider)), nil
	}
	return nil, NoAdapter.Errorf("no adapter serves provider %q (available: %s)", config.Provider, s.providers())
}

func (s *Service) providers() string {
	var known []string
	for _, adapter := range s.Adapters() {
		known = append(known, adapter.Provider)
	}
	return strings.Join(known, ", ")
}

// Call makes one attempt, passing through [Streaming] in c's scope. The error is
// a listener's; the adapter's failures end the stream.
func (r *Route) Call(ctx context.Context, c *cordis.Context, request *Request) (Stream, error) {
	send := func(ctx context.Context) (Stream, error) { return r.Stream(ctx, request), nil }
	return Streaming.Run(ctx, c, request, send)
}

// Complete is [Route.Call] for a caller that wants only the whole reply. The error
// is a listener's, or the [Failure] that ended the stream.
func (r *Route) Complete(ctx context.Context, c *cordis.Context, request *Request) (*Reply, error) {
	chunks, err := r.Call(ctx, c, request)
	if err != nil {
		return nil, err
	}
	reply := Collect(chunks)
	if failure := reply.Failure(); failure != nil {
		return nil, failure
	}
	return reply, nil
}
