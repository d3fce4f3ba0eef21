package llm

import (
	"errors"
	"iter"
	"strings"

	"github.com/dsh-go/dsh/runtime/fault"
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
	InputTokens      int `json:"inputTokens"` // uncached only
	OutputTokens     int `json:"outputTokens"`
	CacheReadTokens  int `json:"cacheReadTokens,omitzero"`
	CacheWriteTokens int `json:"cacheWriteTokens,omitzero"`
	ReasoningTokens  int `json:"reasoningTokens,omitzero"` // part of OutputTokens
}

// Total counts every token that was read or written.
func (u Usage) Total() int {
	return u.InputTokens + u.CacheReadTokens + u.CacheWriteTokens + u.OutputTokens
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
	Failure *Failure `json:"failure,omitzero"` // set for Errored and Aborted
}

// Failure is a failed request, in the form that is logged.
type Failure struct {
	Message      string     `json:"message"`
	Code         fault.Code `json:"code"`
	Status       int        `json:"status,omitzero"`
	RetryAfterMs int64      `json:"providerRetryAfterMs,omitzero"`
	RequestID    string     `json:"requestId,omitzero"`
}

func (f *Failure) Error() string { return f.Message }

// Unwrap exposes the code.
func (f *Failure) Unwrap() error { return f.Code }

// FailureOf returns the failure in err, or makes one from its code and message.
func FailureOf(err error) *Failure {
	if failure, ok := errors.AsType[*Failure](err); ok {
		return failure
	}
	return &Failure{Message: err.Error(), Code: fault.CodeOf(err)}
}

// Reply assembles a stream's chunks. The zero value is ready.
type Reply struct {
	Usage  *Usage
	Reason Reason

	order  []*partialBlock
	blocks map[int]*partialBlock
}

type partialBlock struct {
	Block
	growing strings.Builder
	ended   bool
}

// Add folds in the next chunk.
func (r *Reply) Add(chunk Chunk) {
	switch chunk.Type {
	case BlockStart:
		r.block(chunk.Index, chunk.BlockType)
	case TextDelta:
		r.block(chunk.Index, Text).growing.WriteString(chunk.Text)
	case ReasoningDelta:
		r.block(chunk.Index, Reasoning).growing.WriteString(chunk.Text)
	case ToolCallDelta:
		block := r.block(chunk.Index, ToolCall)
		block.growing.WriteString(chunk.ArgumentsDelta)
		if block.ID == "" {
			block.ID = chunk.ID
		}
		if block.Name == "" {
			block.Name = chunk.Name
		}
	case BlockEnd:
		block := r.block(chunk.Index, chunk.Block.Type)
		block.Block, block.ended = *chunk.Block, true
	case UsageReport:
		r.Usage = chunk.Usage
	case Finish:
		r.Reason = *chunk.Reason
	}
}

func (r *Reply) block(index int, kind BlockType) *partialBlock {
	block := r.blocks[index]
	if block == nil {
		if r.blocks == nil {
			r.blocks = map[int]*partialBlock{}
		}
		block = &partialBlock{Block: Block{Type: kind}}
		r.blocks[index], r.order = block, append(r.order, block)
	}
	return block
}

// Blocks returns the content so far, in order of first appearance.
func (r *Reply) Blocks() []Block {
	blocks := make([]Block, len(r.order))
	for i, partial := range r.order {
		blocks[i] = partial.Block
		switch {
		case partial.ended:
		case partial.Type == ToolCall:
			blocks[i].Arguments = partial.growing.String()
		default:
			blocks[i].Text = partial.growing.String()
		}
	}
	return blocks
}

// Failure returns why the reply failed, or nil if it finished.
func (r *Reply) Failure() *Failure {
	if r.Reason.Kind == "" {
		return &Failure{Code: StreamClosed, Message: "the model's reply ended before it finished"}
	}
	return r.Reason.Failure
}
