package openai

import (
	"errors"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/llm/codec/chat"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/transport"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/plugin"
	"github.com/dsh-go/dsh/runtime/schema"
)

// Config is the row's config and the llm-openai section of the settings.
type Config struct {
	transport.Timeouts
	// Providers holds each [Provider] as it was given, so that it can be checked
	// strictly and laid over the defaults for its name.
	Providers map[string]any `json:"providers,omitzero" doc:"routes by name, each with baseURL, apiKeyEnv, models, defaultContextWindow, maxTokens, reasoningField and protocol"`
}

// Provider is the config of one route.
type Provider struct {
	transport.Server
	ReasoningField chat.Replay `json:"reasoningField,omitzero" enum:"reasoning_content,reasoning,none" doc:"the field in which earlier reasoning is sent back"`
	Protocol       string      `json:"protocol,omitzero" enum:"openai,ollama" doc:"ollama for the provider of that name and for any server on port 11434, else openai"`
}

const ollamaProtocol = "ollama"

// protocol returns the protocol that is set. The default on Ollama's port is Ollama's own,
// because in the other one that server silently drops what does not fit its context.
func (p Provider) protocol() string {
	address, err := url.Parse(p.BaseURL)
	if p.Protocol == "" && err == nil && address.Port() == "11434" {
		return ollamaProtocol
	}
	return p.Protocol
}

func defaultsFor(name string) Provider {
	p := Provider{Server: transport.Server{DefaultContextWindow: 32_768}, ReasoningField: chat.AsReasoningContent}
	switch name {
	case "ollama":
		p.BaseURL, p.ReasoningField = "http://127.0.0.1:11434/v1", chat.AsReasoning
		p.Protocol = ollamaProtocol
	case "llama.cpp":
		p.BaseURL = "http://127.0.0.1:8080/v1"
	case "vllm":
		p.BaseURL, p.ReasoningField = "http://127.0.0.1:8000/v1", chat.AsReasoning
	}
	return p
}

func (c Config) names() []string {
	names := slices.AppendSeq([]string{"llama.cpp", "ollama", "vllm"}, maps.Keys(c.Providers))
	slices.Sort(names)
	return slices.Compact(names)
}

func (c Config) provider(name string) (Provider, error) {
	var given []byte
	if c.Providers[name] != nil {
		given = jsonx.Must(c.Providers[name])
	}
	return plugin.Overlay(defaultsFor(name), given)
}

// Validate implements [plugin.Validator].
func (p Provider) Validate() error {
	found := p.Check()
	if p.BaseURL == "" {
		found = append(found, schema.Violation{Path: schema.Path{"baseURL"}, Problem: "is required"})
	}
	if p.APIKeyEnv == "DEEPSEEK_API_KEY" {
		const problem = "must name a key for this server: the DeepSeek key goes only to the deepseek-official route"
		found = append(found, schema.Violation{Path: schema.Path{"apiKeyEnv"}, Problem: problem})
	}
	return found.Err()
}

// Validate implements [plugin.Validator].
func (c Config) Validate() error {
	found := c.Check()
	for _, name := range slices.Sorted(maps.Keys(c.Providers)) {
		at := schema.Path{"providers", name}
		if name == "" || strings.ContainsAny(name, "/ \t\n") {
			found = append(found, schema.Violation{Path: at, Problem: "must have a name without slashes or spaces"})
		}
		_, err := c.provider(name)
		violations, ok := errors.AsType[schema.Violations](err)
		if err != nil && !ok {
			return err
		}
		for _, violation := range violations {
			found = append(found, schema.Violation{Path: slices.Concat(at, violation.Path), Problem: violation.Problem})
		}
	}
	return found.Err()
}
