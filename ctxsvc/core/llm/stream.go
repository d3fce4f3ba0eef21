package llm

import (
	"iter"
)

// Stream is one attempt at a request. Its last chunk is the only [Finish], and
// carries any failure of the adapter. Stopping early closes the connection.
type Stream = iter.Seq[Chunk]

// ChunkType says which fields of a [Chunk] are in use.
type ChunkType string

// The types of chunk.
const (
	BlockStart     ChunkType = "block-start"     // Index, BlockType
	TextDelta      ChunkType = "text-delta"      // Index, Text
	ReasoningDelta ChunkType = "reasoning-delta" // Index, Text
	ToolCallDelta  ChunkType = "tool-call-delta" // Index, ID, Name, ArgumentsDelta
	BlockEnd       ChunkType = "block-end"       // Index, Block
	UsageReport    ChunkType = "usage"           // Usage
	Finish         ChunkType = "finish"          // Reason
)

// Chunk is one piece of a streamed reply.
type Chunk struct {
	Type           ChunkType `json:"type"`
	Index          int       `json:"index"`
	BlockType      BlockType `json:"blockType,omitzero"`
	Text           string    `json:"text,omitzero"`
	ID             string    `json:"id,omitzero"`
	Name           string    `json:"name,omitzero"`
	ArgumentsDelta string    `json:"argumentsDelta,omitzero"`
	Block          *Block    `json:"block,omitzero"`
	Usage          *Usage    `json:"usage,omitzero"`
	Reason         *Reason   `json:"reason,omitzero"`
}

// Usage is what a request cost.
type Usage struct {
	InputTokens      int `json:"inputTokens"` // Cached tokens are not among these.
	OutputTokens     int `json:"outputTokens"`
	CacheReadTokens  int `json:"cacheReadTokens,omitzero"`
	CacheWriteTokens int `json:"cacheWriteTokens,omitzero"`
	ReasoningTokens  int `json:"reasoningTokens,omitzero"` // These are part of OutputTokens.
	// Cost is in US dollars. It is nil if the price of any of the tokens is unknown.
	Cost *float64 `json:"cost,omitzero"`
}

// Total counts every token that was read or written.
func (u Usage) Total() int {
	return u.InputTokens + u.CacheReadTokens + u.CacheWriteTokens + u.OutputTokens
}

// Add counts in another request.
func (u *Usage) Add(other Usage) {
	switch {
	case u.Cost != nil && other.Cost != nil:
		u.Cost = new(*u.Cost + *other.Cost)
	case u.Total() == 0:
		u.Cost = other.Cost
	case other.Total() > 0:
		u.Cost = nil
	}
	u.InputTokens += other.InputTokens
	u.OutputTokens += other.OutputTokens
	u.CacheReadTokens += other.CacheReadTokens
	u.CacheWriteTokens += other.CacheWriteTokens
	u.ReasoningTokens += other.ReasoningTokens
}

// The kinds of [Reason].
const (
	Stop      = "stop"
	ToolCalls = "tool-calls"
	MaxTokens = "max-tokens"
	Errored   = "error"
	Aborted   = "aborted"
)

// Reason is why a stream ended.
type Reason struct {
	Kind    string   `json:"kind"`
	Failure *Failure `json:"failure,omitzero"` // It is set for Errored and Aborted.
}
