package transport

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/wire"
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

// Reply is a response that a [Codec] is decoding. The codec reads it with [Reply.Events] or
// [Reply.Lines] and adds blocks to it, which go out as chunks. Deltas of one block that
// arrived together become one chunk.
type Reply struct {
	// Usage is what the request cost, if the server says.
	Usage *llm.Usage
	// FinishReason is why the model stopped, in the words of chat completions: stop, tool_calls
	// or length. Any other word is a failure, and becomes its code.
	FinishReason string

	body   io.Reader
	yield  func(llm.Chunk) bool
	blocks []*Block
	unsent *Block // This block has grown since its last delta.

	contentBytes, streamBytes int
	tooManyBlocks             bool
	ended                     bool // The body has no more to give.
	abandoned                 bool // The consumer wants no more.
}

// Block is a block of a [Reply] that may still grow.
type Block struct {
	index    int
	kind     llm.BlockType
	id, name string
	content  strings.Builder
	sent     int // This much of the content has gone out in deltas.
	opaque   *wire.Opaque
}

// ID returns the id of a tool call, or "" while it has none.
func (b *Block) ID() string { return b.id }

// Content returns the text of a block so far, or the arguments of a call.
func (b *Block) Content() string { return b.content.String() }

// Decode has a codec read a body. It yields every chunk but the last, and returns
// the kind of [llm.Reason] for which the reply ended.
func Decode(codec Decoder, body io.Reader, yield func(llm.Chunk) bool) (kind string, err error) {
	reply := &Reply{body: body, yield: yield}
	return reply.decode(codec)
}

func (r *Reply) decode(codec Decoder) (kind string, err error) {
	err = codec.Decode(r)
	r.flush()
	if err != nil {
		return "", err
	}
	for _, b := range r.blocks {
		whole := &llm.Block{Type: b.kind, ID: b.id, Name: b.name, Opaque: b.opaque}
		if b.kind == llm.ToolCall {
			whole.Arguments = b.content.String()
		} else {
			whole.Text = b.content.String()
		}
		r.emit(llm.Chunk{Type: llm.BlockEnd, Index: b.index, Block: whole})
	}
	if r.Usage != nil {
		r.emit(llm.Chunk{Type: llm.UsageReport, Usage: r.Usage})
	}
	return r.ending()
}

// ending interprets the server's finish reason.
func (r *Reply) ending() (kind string, err error) {
	reason := text.Line(r.FinishReason, 64)
	code := fault.Code(strings.ToUpper(reason))
	switch reason {
	case "", "stop", "tool_calls":
		if !slices.ContainsFunc(r.blocks, (*Block).isAnswer) {
			return "", llm.EmptyResponse.Errorf("the model finished without an answer or a tool call")
		}
		if reason == "tool_calls" {
			return llm.ToolCalls, nil
		}
		return llm.Stop, nil
	case "length":
		return llm.MaxTokens, nil
	case "aborted", "abort", "error": // The server gave up. The code ABORTED would say that dsh did.
		code = llm.Server
	}
	return "", code.Errorf("the model stopped early: %s", reason)
}

// isAnswer is false for reasoning, and for the blank lines that often follow it.
func (b *Block) isAnswer() bool {
	content := strings.TrimSpace(b.content.String())
	if strings.HasPrefix(content, "<think>") { // A server that has no parser for reasoning leaves it in the text.
		if _, after, closed := strings.Cut(content, "</think>"); closed {
			content = after
		}
	}
	return b.kind == llm.ToolCall || b.kind == llm.Text && content != ""
}

// Open starts a block of text or reasoning, or a tool call.
func (r *Reply) Open(kind llm.BlockType) *Block {
	b := &Block{index: len(r.blocks), kind: kind}
	if len(r.blocks) == maxBlocks {
		r.tooManyBlocks = true // The reply fails once the codec is done with this event.
		return b
	}
	r.blocks = append(r.blocks, b)
	r.flush()
	r.emit(llm.Chunk{Type: llm.BlockStart, Index: b.index, BlockType: kind})
	return b
}

// Continue returns b, or opens a block if b is nil.
func (r *Reply) Continue(b *Block, kind llm.BlockType) *Block {
	if b == nil {
		return r.Open(kind)
	}
	return b
}

// Grow adds to the text of a block, or to the arguments of a call.
func (r *Reply) Grow(b *Block, more string) {
	if r.tooManyBlocks {
		return
	}
	if r.unsent != b {
		r.flush()
	}
	r.unsent = b
	r.contentBytes += len(more)
	b.content.WriteString(more)
}

// Name keeps a call's first id and name, since later deltas may repeat them as null or empty.
func (r *Reply) Name(b *Block, id, name string) {
	r.contentBytes -= len(b.id) + len(b.name)
	b.id, b.name = cmp.Or(b.id, id), cmp.Or(b.name, name)
	r.contentBytes += len(b.id) + len(b.name)
}

// SetOpaque gives a block the JSON that its provider wants back with it. The codec finds
// that again in [llm.Block.Opaque], and should use it only if the format is its own.
func (r *Reply) SetOpaque(b *Block, format string, data []byte) {
	r.contentBytes += len(data)
	b.opaque = &wire.Opaque{Format: format, Data: slices.Clone(data)}
}

func (r *Reply) checkSize() error {
	if r.contentBytes > maxContentBytes || r.tooManyBlocks {
		return llm.MalformedResponse.Errorf("the model's reply is over the limit of %d MiB or %d tool calls",
			maxContentBytes>>20, maxBlocks)
	}
	return nil
}

// flushingReader is a reply's body. It hands over what has been decoded before it waits for more.
type flushingReader struct{ *Reply }

func (r flushingReader) Read(p []byte) (int, error) {
	r.flush()
	if r.abandoned {
		return 0, errAbandoned
	}
	if r.streamBytes > maxStreamBytes {
		return 0, llm.MalformedResponse.Errorf("the model's stream is over the limit of %d MiB", maxStreamBytes>>20)
	}
	n, err := r.body.Read(p[:min(len(p), readBytes)])
	r.streamBytes += n
	r.ended = err != nil
	return n, err
}

func (r *Reply) flush() {
	b := r.unsent
	if b == nil {
		return
	}
	more := b.content.String()[b.sent:]
	r.unsent, b.sent = nil, b.content.Len()
	switch b.kind {
	case llm.ToolCall:
		r.emit(llm.Chunk{Type: llm.ToolCallDelta, Index: b.index, ID: b.id, Name: b.name, ArgumentsDelta: more})
	case llm.Reasoning:
		r.emit(llm.Chunk{Type: llm.ReasoningDelta, Index: b.index, Text: more})
	default:
		r.emit(llm.Chunk{Type: llm.TextDelta, Index: b.index, Text: more})
	}
}

func (r *Reply) emit(chunk llm.Chunk) {
	r.abandoned = r.abandoned || !r.yield(chunk)
}
