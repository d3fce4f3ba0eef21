package llm

import (
	"cmp"
	"strings"
)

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

// Collect reads a stream to its end.
func Collect(chunks Stream) *Reply {
	reply := new(Reply)
	for chunk := range chunks {
		reply.Add(chunk)
	}
	return reply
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
		block.ID, block.Name = cmp.Or(block.ID, chunk.ID), cmp.Or(block.Name, chunk.Name)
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
