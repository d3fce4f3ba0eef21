package openai

import (
	"cmp"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/codec/chat"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/transport"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/plugin"
	"github.com/dsh-go/dsh/runtime/schema"
)

// Config is the row's config and the llm-openai section of the settings.
type Config struct {
	transport.Timeouts
	// Providers holds each [Provider] as it was given, so that it can be checked
	// strictly and laid over the defaults for its name.
	Providers map[string]any `json:"providers,omitzero" doc:"routes by name, each with baseURL, apiKeyEnv, models and the other keys in models.md; they are laid over the presets"`
}

// Provider is the config of one route.
type Provider struct {
	transport.Server
	chat.Habits
	ReasoningField chat.Replay `json:"reasoningField,omitzero" enum:"auto,reasoning_content,reasoning,none" doc:"the field in which earlier reasoning is sent back"`
	Protocol       string      `json:"protocol,omitzero" enum:"openai,ollama,anthropic,responses,gemini" doc:"by default the preset's own; else ollama for any server on port 11434, else openai"`

	baseURLEnv  string // This variable has the address if the config has none. A project cannot set it.
	defaultURL  string // This is the address if the variable has none either.
	defaultPath string // It is added to an address that has no path.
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

// address returns the base URL, from the config or else from the environment.
func (p Provider) address(env *launch.Env) (string, error) {
	address := p.BaseURL
	if address == "" {
		address = cmp.Or(env.GetOwn(p.baseURLEnv), p.defaultURL)
	}
	parsed, err := url.Parse(address)
	if err != nil || !transport.IsURL(address) {
		return "", llm.InvalidRequest.Errorf("the variable %s %s", p.baseURLEnv, transport.URLRule)
	}
	if p.defaultPath != "" && strings.Trim(parsed.Path, "/") == "" {
		return parsed.JoinPath(p.defaultPath).String(), nil
	}
	return address, nil
}

func (c Config) names() []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(presets())), maps.Keys(c.Providers))
	slices.Sort(names)
	return slices.Compact(names)
}

func (c Config) provider(name string) (Provider, error) {
	var given []byte
	if c.Providers[name] != nil {
		given = jsonx.Must(c.Providers[name])
	}
	preset, ok := presets()[name]
	if !ok || isNamesake(preset, c.Providers[name]) {
		preset = Provider{Server: local("")}
	}
	preset.ReasoningField = cmp.Or(preset.ReasoningField, chat.AsItCame)
	if ok && given == nil {
		return preset, nil
	}
	provider, err := plugin.Overlay(preset, given)
	provider.baseURLEnv, provider.defaultURL = preset.baseURLEnv, preset.defaultURL
	provider.defaultPath = preset.defaultPath
	if err == nil && provider.BaseURL == "" && provider.baseURLEnv == "" {
		err = schema.Violations{{Path: schema.Path{"baseURL"}, Problem: "is required"}}
	}
	return provider, err
}

// Validate implements [plugin.Validator].
func (p Provider) Validate() error {
	found := p.Check()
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
