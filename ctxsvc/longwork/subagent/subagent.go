// Package subagent lets an agent delegate to a child through a named provider.
// A child's intermediate work never enters its parent's log.
package subagent

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"sync"

	"github.com/google/uuid"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/prompt"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workspace/worktree"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/plugin"
	"github.com/dsh-go/dsh/runtime/schema"
)

// Key is the service.
const Key cordis.Key[*Service] = "subagents"

// Started and Ended come in pairs, in the parent's scope.
const (
	Started cordis.Emit[Activity] = "subagent/start"
	Ended   cordis.Emit[Activity] = "subagent/end"
)

// Activity is a child starting or stopping.
type Activity struct {
	RunID, Provider, ChildID string
	Parent                   *agent.Agent
	Local                    bool
	Result                   Result // Result is set for Ended.
}

// The codes of the seam.
const (
	DuplicateProvider     fault.Code = "DUPLICATE_PROVIDER"
	NoProvider            fault.Code = "NO_PROVIDER"
	UnsupportedCapability fault.Code = "UNSUPPORTED_CAPABILITY"
	DepthExceeded         fault.Code = "DEPTH_EXCEEDED"
	Unauthorized          fault.Code = "UNAUTHORIZED"
	NotResumable          fault.Code = "NOT_RESUMABLE"
	ParentUnavailable     fault.Code = "PARENT_UNAVAILABLE"
	NoStructuredOutput    fault.Code = "NO_STRUCTURED_OUTPUT"
)

// Request is a task for a child. It is plain data, so a provider can send it to another machine.
type Request struct {
	Prompt string `json:"prompt"`
	Label  string `json:"label,omitzero"`
	// Options overrides the parent's where it is set.
	Options agent.Options `json:"options,omitzero"`
	// OutputSchema asks for a value of this shape instead of text.
	OutputSchema json.RawMessage `json:"outputSchema,omitzero"`
	// MaxDepth is the deepest that the child may be. A top-level agent has depth 0.
	MaxDepth   *int          `json:"maxDepth,omitzero"`
	ToolFilter *tools.Filter `json:"toolFilter,omitzero"`
	Persona    string        `json:"persona,omitzero"`
	// ID names the task. A resumed workflow gives the same one again, so a provider can attach to a
	// child that is still at work. [Service.Start] makes one up if there is none.
	ID string `json:"id,omitzero"`
	// Isolation is empty or [wire.Worktree]. Only a one-shot child can have one.
	Isolation string `json:"isolation,omitzero"`
	// TokenLimit, unless it is 0, is what remains of the caller's budget. It is for a child whose
	// requests this process cannot refuse.
	TokenLimit int `json:"tokenLimit,omitzero"`
	// Tree is where an isolated child is to work. The service sets it.
	Tree *worktree.Tree `json:"tree,omitzero"`
}

// Run is a one-shot child. Whoever started it disposes it, however it ends.
type Run struct {
	ID    string
	Agent *agent.Agent // Agent is nil for a child in another process.
	// Wait fails only for a fault of the infrastructure.
	Wait func() (Result, error)
	// Dispose cancels what remains and waits until the child has stopped.
	Dispose func() error
	// Follow is set for a child on another machine. If it is called before Wait, observe gets
	// the child's progress every moment and at its end, and stops the child by returning an error.
	Follow func(observe func(Progress) error)
}

// Progress is how far a child on another machine has got.
type Progress struct {
	Worker string        // Worker is empty until one has taken the child.
	Tokens int           // Tokens is all that it has cost, even before this process attached to it.
	Notice fault.Message // Notice says why it is held up, if it is.
}

// Provider starts children of one kind.
type Provider struct {
	wire.SubagentProvider
	// Start returns once the child exists, or cleans up and fails. Ending ctx
	// aborts the child.
	Start func(ctx context.Context, parent *agent.Agent, request Request) (*Run, error)
	// Seed, if set, lets the provider host continuable children, and returns the
	// events that a new one starts from.
	Seed      func(parent *agent.Agent) []session.Event
	Isolation Isolation
}

// Service holds the providers and the continuable children that are in memory.
type Service struct {
	c             *cordis.Context
	agents        *agent.Service
	sessions      *session.Service
	providers     cordis.Registry[*Provider]
	contributions cordis.Registry[func(*agent.Agent) error]

	mu     sync.Mutex
	active map[string]*activation
}

// Plugin provides [Key].
func Plugin() plugin.Definition {
	return plugin.Simple("subagent", func(c *cordis.Context) error {
		return Key.Provide(c, &Service{
			c:        c,
			agents:   agent.Key.Use(c),
			sessions: session.Key.Use(c),
			active:   map[string]*activation{},
		})
	}, agent.Key, session.Key, tools.Key, prompt.Key)
}

// ProviderKey is a service that exists while the named provider does, for
// plugins that should come and go with it.
func ProviderKey(name string) cordis.Key[*Provider] {
	return cordis.Key[*Provider]("subagents/" + name)
}

// Register adds a provider as an effect of c. Removing it leaves its runs alive.
func (s *Service) Register(c *cordis.Context, provider Provider) error {
	if err := s.providers.Add(c.In(nil), "subagent provider", provider.Name, &provider); err != nil {
		return DuplicateProvider.Errorf("%w", err)
	}
	return ProviderKey(provider.Name).Provide(c, &provider)
}

// Provider returns the provider with this name.
func (s *Service) Provider(name string) (*Provider, error) {
	if provider, _, ok := s.providers.Lookup(nil, name); ok {
		return provider, nil
	}
	var known []string
	for _, provider := range s.providers.View(nil) {
		known = append(known, provider.Name)
	}
	return nil, NoProvider.Errorf("there is no subagent provider %q (available: %s)", name, strings.Join(known, ", "))
}

// Check refuses a request that needs something which the provider lacks.
func (p *Provider) Check(request Request) error {
	for _, capability := range []struct {
		name        string
		needed, has bool
	}{
		{"outputSchema", request.OutputSchema != nil, p.OutputSchema},
		{"depthLimit", request.MaxDepth != nil, p.DepthLimit},
		{"toolFilter", request.ToolFilter != nil, p.ToolFilter},
		{"persona", request.Persona != "", p.Persona},
		{"isolation", request.Isolation != "", request.Isolation == wire.Worktree && p.Isolation != NoIsolation},
	} {
		if capability.needed && !capability.has {
			return UnsupportedCapability.Errorf("subagent provider %q does not support %s", p.Name, capability.name)
		}
	}
	if request.OutputSchema != nil {
		_, err := schema.CompileObject(request.OutputSchema)
		return err
	}
	return nil
}

// Start starts a one-shot child. Ending ctx aborts it.
func (s *Service) Start(ctx context.Context, providerName string, parent *agent.Agent, request Request) (*Run, error) {
	provider, err := s.Provider(providerName)
	if err != nil {
		return nil, err
	}
	if err := provider.Check(request); err != nil {
		return nil, err
	}
	request.ID, request.Tree = cmp.Or(request.ID, uuid.NewString()), nil
	inner, err := s.start(ctx, provider, parent, request)
	if err != nil {
		return nil, err
	}
	activity := Activity{
		RunID:    uuid.NewString(),
		Provider: providerName,
		ChildID:  inner.ID,
		Parent:   parent,
		Local:    inner.Agent != nil,
	}
	Started.Notify(parent.Context(), activity)
	run := &Run{ID: inner.ID, Agent: inner.Agent, Follow: inner.Follow}
	run.Wait = sync.OnceValues(func() (Result, error) {
		result, err := inner.Wait()
		activity.Result = result
		if err != nil {
			activity.Result = Failed(err)
		}
		Ended.Notify(parent.Context(), activity)
		return result, err
	})
	run.Dispose = sync.OnceValue(func() error {
		err := inner.Dispose()
		_, _ = run.Wait() // This announces the end of a child that nobody waited for.
		return err
	})
	return run, nil
}
