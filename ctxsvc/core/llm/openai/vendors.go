package openai

import (
	"cmp"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/codec/anthropic"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/codec/gemini"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/codec/responses"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/transport"
)

// The protocols that a vendor has of its own.
const (
	anthropicProtocol = "anthropic"
	responsesProtocol = "responses"
	geminiProtocol    = "gemini"
)

const (
	// thinkingRoom is added to the cap of a title, since some models cannot stop thinking.
	thinkingRoom = 4096
	// usualMaxOutput is a cap that every current Claude model takes.
	usualMaxOutput = 32_000
)

// vendor returns the preset of a provider that speaks its own protocol.
func vendor(protocol, baseURL, baseURLEnv, key string, window int) Provider {
	server := transport.Server{APIKeyEnv: key, DefaultContextWindow: window, InputModalities: []string{"text", "image"}}
	return Provider{Server: server, Protocol: protocol, baseURLEnv: baseURLEnv, defaultURL: baseURL}
}

// isNamesake reports whether a provider has only a vendor's name. With an address of its own
// and without that vendor's protocol, it is some other server and must not get the vendor's key.
func isNamesake(preset Provider, given any) bool {
	keys, _ := given.(map[string]any)
	return vendorEfforts(preset.Protocol) != nil && keys["baseURL"] != nil && keys["protocol"] != preset.Protocol
}

// vendorEfforts lists the efforts of a vendor's protocol. It returns nil for any other.
func vendorEfforts(protocol string) []string {
	switch protocol {
	case anthropicProtocol:
		return anthropic.Efforts()
	case responsesProtocol:
		return responses.Efforts()
	case geminiProtocol:
		return gemini.Efforts()
	}
	return nil
}

// vendorCodec sets up a vendor's protocol for a request. It returns nil for any other.
func vendorCodec(protocol string, route llm.Route, request *llm.Request) transport.Codec {
	model, effort, limit := route.Config.Model, route.Config.ReasoningEffort, request.Config.MaxTokens
	safeLimit := cmp.Or(route.MaxOutput, min(usualMaxOutput, route.ContextWindow/4))
	if request.Purpose == llm.ForTitle {
		if limit > 0 {
			limit = max(limit, min(limit+thinkingRoom, safeLimit))
		}
		effort = "off"
		if protocol == responsesProtocol {
			effort = "low" // Some of these models cannot go lower.
		}
	}
	switch protocol {
	case anthropicProtocol:
		return anthropic.Codec{Model: model, Effort: effort, MaxTokens: cmp.Or(limit, safeLimit)}
	case responsesProtocol:
		return responses.Codec{Model: model, Effort: effort, MaxTokens: limit}
	case geminiProtocol:
		return gemini.Codec{Model: model, Effort: effort, MaxTokens: limit}
	}
	return nil
}
