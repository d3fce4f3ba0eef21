package sdk

import (
	"context"
	"io"

	"github.com/dsh-go/dsh/runtime/abi"
)

// readAhead is how many items may wait for their reader.
const readAhead = 4

// itemReader takes the items of a paced call one at a time, and asks for another as it takes each.
type itemReader struct {
	ctx    context.Context // It ends when the call is cancelled.
	cancel context.CancelCauseFunc

	call    *hostCall
	started bool
	items   []abi.Frame
	err     error  // It follows the items, and is io.EOF if the call succeeded.
	reply   []byte // It is set then.
}

func readItems(ctx context.Context, method string, request any) (*itemReader, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	call, err := startCall(ctx, method, request)
	if err != nil {
		cancel(nil)
		return nil, err
	}
	return &itemReader{ctx: ctx, cancel: cancel, call: call}, nil
}

func nextItem[Item any](r *itemReader) (none Item, _ error) {
	for len(r.items) == 0 {
		if r.err != nil {
			return none, r.err
		}
		var answer abi.Frame
		switch r.items, answer = r.call.take(); {
		case answer.Kind == abi.OK:
			r.reply, r.err = answer.Body, io.EOF
		case answer.Kind == abi.Error && r.ctx.Err() != nil:
			r.err = context.Cause(r.ctx)
		case answer.Kind == abi.Error:
			r.err = readAnswer(answer, nil)
		}
	}
	body, more := r.items[0].Body, 1
	r.items = r.items[1:]
	if !r.started {
		r.started, more = true, readAhead
	}
	r.call.guest.send(abi.AskFor(r.call.id, more))
	return Decode[Item](body)
}
