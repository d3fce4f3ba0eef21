package wire

import (
	"encoding/json"

	"github.com/dsh-go/dsh/runtime/abi"
)

// ProvideModels makes the plugin a provider of models. Each call is one attempt at a request.
//
// Service: llm. Grant: models:NAME.
const ProvideModels abi.StreamHook[ModelProvider, ModelRequest, ModelChunk, ModelReply] = "llm.provide"

// ReadImage answers with the bytes of the image that has a SHA-256 hash, in the request of the
// [ProvideModels] call that is being served.
//
// Service: none. Grant: none.
const ReadImage abi.Method[string, []byte] = "llm.image"

// ModelProvider describes a provider.
type ModelProvider struct {
	Name      string      `json:"name" doc:"what comes before the slash in provider/model"`
	Models    []ModelInfo `json:"models,omitzero" doc:"those on offer; others may be asked for too"`
	Key       string      `json:"key,omitzero" doc:"the credential that its requests need, which dsh asks the user for"`
	TimeoutMs int64       `json:"timeoutMs,omitzero" min:"1" doc:"how long it may send nothing; 5 minutes if left out"`
}

// ModelInfo is what a provider knows of a model.
type ModelInfo struct {
	ID            string   `json:"id" minLength:"1"`
	ContextWindow int      `json:"contextWindow,omitzero" min:"1" doc:"in tokens"`
	Efforts       []string `json:"efforts,omitzero" doc:"the reasoning efforts that it takes"`
	SeesImages    bool     `json:"seesImages,omitzero" doc:"if not, each image is replaced by a note"`
}

// ModelRequest is a conversation for a model to continue.
type ModelRequest struct {
	Config   Model       `json:"config"`
	System   string      `json:"system,omitzero"`
	Tools    []ModelTool `json:"tools,omitzero"`
	Messages []*Message  `json:"messages"`
	Session  string      `json:"session,omitzero"`
	Purpose  string      `json:"purpose,omitzero" doc:"such as compaction or session-title; left out for a step of a turn"`
}

// ModelTool is what a model is told about a tool.
type ModelTool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters"`
}

// ModelChunk is the next part of a reply. Its fields count in this order.
type ModelChunk struct {
	Reasoning string       `json:"reasoning,omitzero"`
	Text      string       `json:"text,omitzero"`
	Call      *ModelCall   `json:"call,omitzero"`
	Opaque    *ModelOpaque `json:"opaque,omitzero" doc:"ends the last block; if that has ended, it makes an empty block of reasoning"`
}

// ModelOpaque is data, such as a signature, that comes back as a block's [Opaque] in later requests to the same provider.
type ModelOpaque struct {
	Format string          `json:"format" doc:"names the shape of data"`
	Data   json.RawMessage `json:"data"`
}

// ModelCall is a whole tool call that a model makes.
type ModelCall struct {
	ID        string `json:"id,omitzero" doc:"dsh makes one up if it is left out"`
	Name      string `json:"name"`
	Arguments string `json:"arguments" doc:"JSON, as the model wrote it"`
}

// ModelReply is how an attempt ended.
type ModelReply struct {
	Usage     *ModelUsage   `json:"usage,omitzero"`
	Truncated bool          `json:"truncated,omitzero" doc:"the model reached its output cap"`
	Refusal   *HTTPResponse `json:"refusal,omitzero" doc:"a server's error, from which dsh tells whether to retry, compact or stop"`
}

// ModelUsage is what a request cost.
type ModelUsage struct {
	InputTokens      int      `json:"inputTokens" doc:"not counting cached ones"`
	OutputTokens     int      `json:"outputTokens"`
	CacheReadTokens  int      `json:"cacheReadTokens,omitzero"`
	CacheWriteTokens int      `json:"cacheWriteTokens,omitzero"`
	ReasoningTokens  int      `json:"reasoningTokens,omitzero" doc:"part of outputTokens"`
	Cost             *float64 `json:"cost,omitzero" doc:"in US dollars"`
}
