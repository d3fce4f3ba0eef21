package chat

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

// Habits are the ways in which a server departs from the usual protocol. They are declared in
// its config, and never guessed from a refusal.
type Habits struct {
	MaxTokensField    string `json:"maxTokensField,omitzero" enum:"max_tokens,max_completion_tokens" doc:"the name of the output cap"`
	ThinkingSwitch    string `json:"thinkingSwitch,omitzero" enum:"reasoning_effort,thinking,enable_thinking" doc:"the field that turns reasoning off"`
	ToolCallIDs       string `json:"toolCallIds,omitzero" enum:"any,nine-characters,short" doc:"the ids that it takes: any, nine letters and digits, or up to 40 characters"`
	NoUserAfterTool   bool   `json:"noUserAfterTool,omitzero" doc:"only the assistant may follow a tool's result"`
	NoStreamOptions   bool   `json:"noStreamOptions,omitzero" doc:"it reports usage unasked, and may refuse stream_options"`
	ReasoningRequired bool   `json:"reasoningRequired,omitzero" doc:"every message with tool calls needs reasoning_content"`
	CacheControlFor   string `json:"cacheControlFor,omitzero" doc:"models whose ids start so are cached only on request"`
	ReportsCost       bool   `json:"reportsCost,omitzero" doc:"usage.cost is the charge in US dollars"`
}

// callID returns an id that the server takes. One from another provider is replaced by
// its hash, so that a call and its result still match.
func (h Habits) callID(id string) string {
	const alphanumerics = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	switch h.ToolCallIDs {
	case "nine-characters":
		if len(id) != 9 || strings.Trim(id, alphanumerics) != "" {
			return hashID(id, 9)
		}
	case "short":
		if len(id) > 40 {
			return hashID(id, 40)
		}
	}
	return id
}

func hashID(id string, length int) string {
	sum := sha256.Sum256([]byte(id))
	return hex.EncodeToString(sum[:])[:length]
}
