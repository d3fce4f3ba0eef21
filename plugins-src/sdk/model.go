package sdk

import (
	"context"
	"sync"

	"github.com/dsh-go/dsh/ctxsvc/wire"
)

// joinBytes is how much text may gather before it is sent, though the handler has not paused.
const joinBytes = 4 << 10

// ProvideModels makes the plugin a provider of models. Text that is sent without a pause
// crosses as one item, since encoding/json is slow in WebAssembly. It needs the service llm.
func ProvideModels(
	r *Registry,
	provider wire.ModelProvider,
	answer func(context.Context, wire.ModelRequest, func(wire.ModelChunk) error) (wire.ModelReply, error),
) {
	serve := func(
		ctx context.Context, request wire.ModelRequest, send func(wire.ModelChunk) error,
	) (wire.ModelReply, error) {
		j := &joiner{ctx: ctx, send: send}
		defer j.flush()
		return answer(ctx, request, j.add)
	}
	RegisterStream(r, wire.ProvideModels, provider, serve)
}

// joiner gathers a reply's text. Sending fails only once ctx has ended.
type joiner struct {
	ctx  context.Context
	send func(wire.ModelChunk) error

	mu   sync.Mutex
	text []byte
}

func (j *joiner) add(chunk wire.ModelChunk) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if chunk != (wire.ModelChunk{Text: chunk.Text}) {
		j.sendText()
		return j.send(chunk)
	}
	if len(j.text) == 0 && chunk.Text != "" {
		go j.flush() // A guest has one thread, so this runs when the handler next waits.
	}
	if j.text = append(j.text, chunk.Text...); len(j.text) >= joinBytes {
		j.sendText()
	}
	return j.ctx.Err()
}

func (j *joiner) flush() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.sendText()
}

func (j *joiner) sendText() {
	if len(j.text) > 0 {
		_ = j.send(wire.ModelChunk{Text: string(j.text)}) // The next add reports the failure.
		j.text = j.text[:0]
	}
}
