// Package anthropic is the codec of Anthropic's Messages API.
package anthropic

import (
	"net/http"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
)

// format names the opaque data of a reasoning block, which is a [seal].
const format = "anthropic-messages"

// seal is what proves a thinking block: its signature, or the whole of a redacted one.
type seal struct {
	Signature string `json:"signature,omitzero"`
	Redacted  string `json:"redacted,omitzero"`
}

// Codec is a transport.Codec.
type Codec struct {
	Model     string
	Effort    string // It is one of [Efforts], or "" for the model's default.
	MaxTokens int    // The API requires it.
}

// Efforts lists the reasoning efforts.
func Efforts() []string { return []string{off, "low", "medium", "high", "xhigh", "max"} }

// Address implements transport.Codec. The base URL has no /v1 by custom, but people add it.
func (c Codec) Address(post *http.Request, _ *llm.Request, key string) {
	post.URL.Path = strings.TrimSuffix(strings.TrimRight(post.URL.Path, "/"), "/v1") + "/v1/messages"
	post.Header.Set("Anthropic-Version", "2023-06-01")
	if generationOf(c.Model) == bound {
		post.Header.Set("Anthropic-Beta", "thinking-binding-controls-2026-08-01")
	}
	if key != "" {
		post.Header.Set("X-Api-Key", key)
	}
}
