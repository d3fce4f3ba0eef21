package subagent

import (
	"cmp"
	"errors"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/prompt"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// Described logs what a child in this process is. The last one in a log counts,
// so a fork's own replaces any that it inherited.
const Described session.Type[Descriptor] = "subagent/descriptor"

// The modes of a child.
const (
	OneShot     = "one-shot"
	Continuable = "continuable"
)

// descriptorVersion is the only version of [Descriptor] that is understood.
const descriptorVersion = 2

// Descriptor is all that is needed to set a child up again.
type Descriptor struct {
	Version       int           `json:"version"`
	Mode          string        `json:"mode"`
	Provider      string        `json:"provider"`
	Label         string        `json:"label,omitzero"`
	AgentProvider string        `json:"agentProvider,omitzero"`
	AgentModel    string        `json:"agentModel,omitzero"`
	Persona       string        `json:"persona,omitzero"`
	ToolFilter    *tools.Filter `json:"toolFilter,omitzero"`
}

// Depth returns how deep the child would be, and refuses one that would be too deep.
func (r Request) Depth(parent *agent.Agent) (int, error) {
	depth := parent.Session().Header().DelegationDepth + 1
	if r.MaxDepth != nil && depth > *r.MaxDepth {
		const tooDeep = "a child here would be at depth %d, and the limit is %d: do the task yourself"
		return 0, DepthExceeded.Errorf(tooDeep, depth, *r.MaxDepth)
	}
	return depth, nil
}

// ChildSpec describes the agent for a request, with the seed that its provider
// gives. The child has its parent's directory and model, and a scope of its own.
func ChildSpec(
	c *cordis.Context, provider *Provider, mode string, parent *agent.Agent, request Request,
) (agent.Spec, error) {
	depth, err := request.Depth(parent)
	if err != nil {
		return agent.Spec{}, err
	}
	inherited, options := parent.Selection(), request.Options
	options.Provider = cmp.Or(options.Provider, inherited.Provider)
	options.Model = cmp.Or(options.Model, inherited.Model)
	options.MaxTokens = cmp.Or(options.MaxTokens, inherited.MaxTokens)
	if options.Provider == inherited.Provider {
		options.ReasoningEffort = cmp.Or(options.ReasoningEffort, inherited.ReasoningEffort)
	}
	own, _ := Described.Last(parent.Session()) // A child regains no tool that its parent is denied.
	request.ToolFilter = tools.Intersect(own.ToolFilter, request.ToolFilter)
	descriptor := Descriptor{
		Version: descriptorVersion, Mode: mode, Provider: provider.Name, Label: request.Label,
		AgentProvider: options.Provider, AgentModel: options.Model,
		Persona: request.Persona, ToolFilter: request.ToolFilter,
	}
	cwd := parent.Cwd()
	if request.Tree != nil {
		cwd = request.Tree.Dir
	}
	return agent.Spec{
		Header: session.Header{
			Cwd:             cwd,
			ParentSession:   parent.ID(),
			Origin:          session.OriginSubagent,
			DelegationDepth: depth,
		},
		Seed:    provider.Seed(parent),
		Options: options,
		Owner:   parent,
		Setup: func(child *agent.Agent) error {
			if request.Tree != nil {
				if err := enter(c, child, parent, *request.Tree); err != nil {
					return err
				}
			}
			if err := descriptor.apply(c, child); err != nil {
				return err
			}
			return Described.Append(child.Session(), descriptor)
		},
	}, nil
}

// apply gives a child its persona and tool filter. c must inject systemPrompt and tools.
func (d Descriptor) apply(c *cordis.Context, child *agent.Agent) (err error) {
	if d.Persona != "" {
		persona := prompt.Section{Name: prompt.Persona, Text: d.Persona, Template: true}
		err = prompt.Key.Use(c).Section(child.Context(), persona)
	}
	if d.ToolFilter != nil {
		err = errors.Join(err, tools.Key.Use(c).Restrict(child.Context(), *d.ToolFilter))
	}
	return err
}
