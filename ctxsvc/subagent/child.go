package subagent

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/agent"
	"github.com/dsh-go/dsh/ctxsvc/llm"
	"github.com/dsh-go/dsh/ctxsvc/prompt"
	"github.com/dsh-go/dsh/ctxsvc/session"
	"github.com/dsh-go/dsh/ctxsvc/tools"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
)

// Described logs what a child in this process is. The last one in a log counts,
// so a fork's own replaces any that it inherited.
const Described session.Type[Descriptor] = "subagent/descriptor"

// The modes of a child.
const (
	OneShot     = "one-shot"
	Continuable = "continuable"
)

// DescriptorVersion is the only version of [Descriptor] that is understood.
const DescriptorVersion = 2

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

// ChildSpec describes the agent for a request, with the seed that its provider
// gives. The child has its parent's directory and model, and a scope of its own.
func ChildSpec(c *cordis.Context, provider *Provider, mode string, request Request) (agent.Spec, error) {
	parent := request.Parent
	depth := parent.Session().Header().DelegationDepth + 1
	if request.MaxDepth != nil && depth > *request.MaxDepth {
		return agent.Spec{}, DepthExceeded.Errorf("a child here would be at depth %d, and the limit is %d: do the task yourself", depth, *request.MaxDepth)
	}
	inherited, options := parent.Selection(), request.Options
	options.Provider, options.Model = cmp.Or(options.Provider, inherited.Provider), cmp.Or(options.Model, inherited.Model)
	options.MaxTokens = cmp.Or(options.MaxTokens, inherited.MaxTokens)
	if options.Provider == inherited.Provider {
		options.ReasoningEffort = cmp.Or(options.ReasoningEffort, inherited.ReasoningEffort)
	}
	descriptor := Descriptor{DescriptorVersion, mode, provider.Name, request.Label, options.Provider, options.Model, request.Persona, request.ToolFilter}
	return agent.Spec{
		Header:  session.Header{Cwd: parent.Cwd(), ParentSession: parent.ID(), Origin: session.OriginSubagent, DelegationDepth: depth},
		Seed:    provider.Seed(parent),
		Options: options,
		Owner:   parent,
		Setup: func(child *agent.Agent) error {
			if err := descriptor.Apply(c, child); err != nil {
				return err
			}
			return Described.Append(child.Session(), descriptor)
		},
	}, nil
}

// Apply gives a child its persona and tool filter. c must inject systemPrompt and tools.
func (d Descriptor) Apply(c *cordis.Context, child *agent.Agent) (err error) {
	if d.Persona != "" {
		err = prompt.Key.Use(c).Section(child.Context(), prompt.Section{Name: prompt.Persona, Text: d.Persona, Template: true})
	}
	if d.ToolFilter != nil {
		err = errors.Join(err, tools.Key.Use(c).Restrict(child.Context(), *d.ToolFilter))
	}
	return err
}

// Task returns the message that gives a child its work. It is not a person's, so
// it carries none of a person's authority.
func Task(parent *agent.Agent, task string) *llm.Message {
	return Relay("coordinator", "relay", parent.ID(), task)
}

// Relay returns a message from one agent to another.
func Relay(kind, form, senderID, content string) *llm.Message {
	return llm.NewText(llm.Source{Kind: kind, Form: form, Extra: map[string]json.RawMessage{"senderSessionId": jsonx.Must(senderID)}}, content)
}

// Outcome reads what came of a child's own events.
func Outcome(events []session.Event) Result {
	result := Result{StopReason: Errored, Cause: &fault.Error{Code: fault.Unknown, Message: "the child never finished a turn"}}
	var streamed []session.Event // since the last message
	for _, e := range events {
		switch {
		case session.AssistantChunk.Is(e):
			streamed = append(streamed, e)
		case session.AssistantMessage.Is(e):
			if reply, err := session.AssistantMessage.Read(e); err == nil {
				result.Output, streamed = cmp.Or(reply.Message.Text(), result.Output), streamed[:0]
				result.Tokens += cmp.Or(reply.Usage, new(llm.Usage)).Total()
			}
		case session.TurnEnd.Is(e):
			ended, _ := session.TurnEnd.Read(e)
			result.StopReason, result.Cause = stopOf(ended.Reason)
		}
	}
	if result.Output == "" {
		result.Output = lastAttempt(streamed)
	}
	return result
}

// lastAttempt recovers what a request that failed had said so far.
func lastAttempt(chunks []session.Event) string {
	var parts []string
	for i, e := range slices.Backward(chunks) {
		logged, _ := session.AssistantChunk.Read(e)
		if logged.Chunk.Type == llm.Finish && i < len(chunks)-1 {
			break
		}
		if logged.Chunk.Type == llm.TextDelta {
			parts = append(parts, logged.Chunk.Text)
		}
	}
	slices.Reverse(parts)
	return strings.Join(parts, "")
}

const maxCauseChars = 1000 // at most 4 KiB

func stopOf(ending session.Ending) (StopReason, *fault.Error) {
	switch {
	case ending.Kind == session.Completed:
		return Completed, nil
	case ending.Kind == session.MaxTokens:
		return MaxTokens, &fault.Error{Code: "MAX_TOKENS", Message: "the child ran out of output tokens"}
	case ending.Kind == session.Aborted:
		return Aborted, &fault.Error{Code: llm.Cancelled, Message: "the child was stopped"}
	case ending.Kind == session.Blocked:
		return Refusal, &fault.Error{Code: "REFUSED", Message: "a policy refused the child's step"}
	case ending.Error != nil:
		return Errored, &fault.Error{Code: ending.Error.Code, Message: text.Clip(ending.Error.Message, maxCauseChars)}
	}
	return Errored, &fault.Error{Code: fault.Unknown, Message: "the child's turn ended as " + ending.Kind}
}
