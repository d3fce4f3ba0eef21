package chat

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/fault"
)

// The limits of one reply, all far above what a model can write.
const (
	maxContentBytes = 32 << 20
	maxStreamBytes  = 1 << 30
	maxBlocks       = 4096
)

var errAbandoned = errors.New("the consumer has stopped")

// decoder turns a response body into chunks. Deltas of one block that arrived
// together become one chunk.
type decoder struct {
	body    io.Reader
	yield   func(llm.Chunk) bool
	dialect Dialect

	blocks          []*block
	reasoning, text *block
	calls           map[int]*block // by the server's index
	unsent          *block         // the block that has grown since its last delta
	template        template
	usage           *wireUsage
	finishReason    string

	contentBytes, streamBytes int
	ended                     bool // the body has no more to give
	abandoned                 bool // the consumer wants no more
}

type block struct {
	index    int
	kind     llm.BlockType
	id, name string
	content  strings.Builder
	sent     int // how much of content has gone out in deltas
}

// run yields every chunk but the last, and returns why the reply ended.
func (d *decoder) run() (kind string, err error) {
	if d.dialect.Ollama {
		err = d.readOllama()
	} else {
		err = readEvents(d, d.handle)
	}
	d.flush()
	if err != nil {
		return "", err
	}
	for _, b := range d.blocks {
		whole := &llm.Block{Type: b.kind, Text: b.content.String()}
		if b.kind == llm.ToolCall {
			whole = &llm.Block{Type: b.kind, ID: b.id, Name: b.name, Arguments: b.content.String()}
		}
		d.emit(llm.Chunk{Type: llm.BlockEnd, Index: b.index, Block: whole})
	}
	if d.usage != nil {
		d.emit(llm.Chunk{Type: llm.UsageReport, Usage: d.usage.usage()})
	}
	return d.ending()
}

// ending interprets the server's finish reason.
func (d *decoder) ending() (kind string, err error) {
	reason := text.Line(d.finishReason, 64)
	code := fault.Code(strings.ToUpper(reason))
	switch reason {
	case "", "stop", "tool_calls":
		if !slices.ContainsFunc(d.blocks, (*block).isAnswer) {
			return "", llm.EmptyResponse.Errorf("the model finished without an answer or a tool call")
		}
		if reason == "tool_calls" {
			return llm.ToolCalls, nil
		}
		return llm.Stop, nil
	case "length":
		return llm.MaxTokens, nil
	case "aborted", "abort", "error": // by the server; the code ABORTED says that dsh cancelled
		code = llm.Server
	}
	return "", code.Errorf("the model stopped early: %s", reason)
}

// isAnswer is false for reasoning, and for the blank lines that often follow it.
func (b *block) isAnswer() bool {
	return b.kind == llm.ToolCall || b.kind == llm.Text && strings.TrimSpace(b.content.String()) != ""
}

// Read hands over what has been decoded before it waits for more.
func (d *decoder) Read(p []byte) (int, error) {
	d.flush()
	if d.abandoned {
		return 0, errAbandoned
	}
	if d.streamBytes > maxStreamBytes {
		return 0, llm.MalformedResponse.Errorf("the model's stream is over the limit of %d MiB", maxStreamBytes>>20)
	}
	n, err := d.body.Read(p[:min(len(p), readBytes)])
	d.streamBytes += n
	d.ended = err != nil
	return n, err
}

func (d *decoder) checkSize() error {
	if d.contentBytes > maxContentBytes || len(d.blocks) > maxBlocks {
		return llm.MalformedResponse.Errorf("the model's reply is over the limit of %d MiB or %d tool calls", maxContentBytes>>20, maxBlocks)
	}
	return nil
}

// name keeps a call's first id and name, since later deltas may repeat them as null or empty.
func (d *decoder) name(b *block, id, name string) {
	d.contentBytes -= len(b.id) + len(b.name)
	b.id, b.name = cmp.Or(b.id, id), cmp.Or(b.name, name)
	d.contentBytes += len(b.id) + len(b.name)
}

// open starts a block, unless b is one already.
func (d *decoder) open(b *block, kind llm.BlockType) *block {
	if b == nil {
		b = &block{index: len(d.blocks), kind: kind}
		d.blocks = append(d.blocks, b)
		d.flush()
		d.emit(llm.Chunk{Type: llm.BlockStart, Index: b.index, BlockType: kind})
	}
	return b
}

func (d *decoder) grow(b *block, more []byte) {
	if d.unsent != b {
		d.flush()
	}
	d.unsent = b
	d.contentBytes += len(more)
	b.content.Write(more)
}

func (d *decoder) flush() {
	b := d.unsent
	if b == nil {
		return
	}
	more := b.content.String()[b.sent:]
	d.unsent, b.sent = nil, b.content.Len()
	switch b.kind {
	case llm.ToolCall:
		d.emit(llm.Chunk{Type: llm.ToolCallDelta, Index: b.index, ID: b.id, Name: b.name, ArgumentsDelta: more})
	case llm.Reasoning:
		d.emit(llm.Chunk{Type: llm.ReasoningDelta, Index: b.index, Text: more})
	default:
		d.emit(llm.Chunk{Type: llm.TextDelta, Index: b.index, Text: more})
	}
}

func (d *decoder) emit(chunk llm.Chunk) {
	d.abandoned = d.abandoned || !d.yield(chunk)
}
