package bridge

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/transport"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/wasm"
)

const maxFormatBytes = 200

// errAnswered ends the lines of a call that succeeded.
var errAnswered = errors.New("the plugin has answered")

// modelDecoder builds a model's reply from a guest's items.
type modelDecoder struct {
	module string
	ending wire.ModelReply // It is set before the lines end.

	reply    *transport.Reply
	last     *transport.Block
	lastKind llm.BlockType
	hasCalls bool
}

// Decode implements [transport.Decoder].
func (d *modelDecoder) Decode(reply *transport.Reply) error {
	d.reply = reply
	if err := reply.Lines(d.add); !errors.Is(err, errAnswered) {
		return err
	}
	if d.ending.Refusal != nil {
		return refusalOf(d.ending.Refusal)
	}
	if usage := d.ending.Usage; usage != nil {
		least := min(usage.InputTokens, usage.OutputTokens, usage.CacheReadTokens, usage.CacheWriteTokens)
		if least < 0 || usage.ReasoningTokens < 0 || usage.Cost != nil && *usage.Cost < 0 {
			return wasm.BadMessage.Errorf("plugin %s reported a negative usage", d.module)
		}
		reply.Usage = new(llm.Usage(*usage))
	}
	if d.ending.Truncated {
		reply.FinishReason = "length"
	} else if d.hasCalls {
		reply.FinishReason = "tool_calls"
	}
	return nil
}

func (d *modelDecoder) add(line []byte) (last bool, _ error) {
	var chunk wire.ModelChunk
	if err := jsonx.Strict(line, &chunk); err != nil {
		return false, wasm.BadMessage.Errorf("plugin %s sent a bad item of %s: %w", d.module, wire.ProvideModels, err)
	}
	d.grow(llm.Reasoning, chunk.Reasoning)
	d.grow(llm.Text, chunk.Text)
	if call := chunk.Call; call != nil {
		d.last, d.lastKind, d.hasCalls = d.reply.Open(llm.ToolCall), llm.ToolCall, true
		d.reply.Name(d.last, call.ID, call.Name)
		d.reply.Grow(d.last, call.Arguments)
	}
	if chunk.Opaque != nil {
		return false, d.seal(chunk.Opaque)
	}
	return false, nil
}

// seal ends a block, so that its signature never covers more than the provider signed.
func (d *modelDecoder) seal(opaque *wire.ModelOpaque) error {
	if len(opaque.Data) == 0 || opaque.Format == "" || len(opaque.Format) > maxFormatBytes {
		const format = "plugin %s sent opaque data that lacks its data, or a format of 1 to %d bytes"
		return wasm.BadMessage.Errorf(format, d.module, maxFormatBytes)
	}
	d.reply.SetOpaque(d.reply.Continue(d.last, llm.Reasoning), opaque.Format, opaque.Data)
	d.last, d.lastKind = nil, ""
	return nil
}

func (d *modelDecoder) grow(kind llm.BlockType, more string) {
	if more == "" {
		return
	}
	if d.lastKind != kind {
		d.last, d.lastKind = d.reply.Open(kind), kind
	}
	d.reply.Grow(d.last, more)
}

// refusalOf reads a server's error as it would be read for a built-in provider.
func refusalOf(refusal *wire.HTTPResponse) error {
	response := &http.Response{
		StatusCode: refusal.Status,
		Status:     strings.TrimSpace(fmt.Sprint(refusal.Status, " ", http.StatusText(refusal.Status))),
		Header:     http.Header{},
		Request:    &http.Request{URL: &url.URL{Opaque: "the model's server"}},
	}
	for name, value := range refusal.Headers {
		response.Header.Set(name, value)
	}
	return transport.Refusal(response, bytes.NewReader(refusal.Body))
}
