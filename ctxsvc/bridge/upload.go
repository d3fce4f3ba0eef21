package bridge

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/wasm"
)

// upload is the body of a request that is under way.
type upload struct {
	body  *io.PipeWriter
	dog   *watchdog
	ended chan struct{}
	end   func() // It closes ended, once.
}

func (f *fetcher) upload(
	ctx context.Context, guest wasm.Caller, spec wire.HTTPRequest, send func(wire.HTTPPiece) error,
) (abi.None, error) {
	return f.relay(ctx, guest, spec, send, func(ctx context.Context, dog *watchdog) (*http.Response, error) {
		client, request, err := f.prepare(ctx, guest, spec)
		if err != nil {
			return nil, err
		}
		rest, writer := io.Pipe()
		request.GetBody, request.Body = nil, struct {
			io.Reader
			io.Closer
		}{io.MultiReader(bytes.NewReader(spec.Body), rest), rest}
		if request.ContentLength, err = strconv.ParseInt(request.Header.Get("Content-Length"), 10, 64); err != nil {
			request.ContentLength = -1
		}
		u := &upload{body: writer, dog: dog, ended: make(chan struct{})}
		u.end = sync.OnceFunc(func() { close(u.ended) })
		id, remove := f.uploads.add(guest, u)
		context.AfterFunc(ctx, func() {
			remove()
			writer.CloseWithError(context.Cause(ctx)) // The server must not take half a body for the whole.
		})
		dog.timer.Stop() // The server is not to blame while it waits for the guest.
		if err := send(wire.HTTPPiece{Upload: id}); err != nil {
			return nil, err
		}
		answered := make(chan struct{})
		defer close(answered)
		go u.timeAnswer(answered)
		return client.Do(request)
	})
}

// timeAnswer gives the server its time to answer from when the body has ended.
func (u *upload) timeAnswer(answered <-chan struct{}) {
	select {
	case <-u.ended:
		defer time.AfterFunc(u.dog.limit, u.dog.expire).Stop()
		<-answered
	case <-answered:
	}
}

func (f *fetcher) writeBody(ctx context.Context, guest wasm.Caller, piece wire.BodyPiece) (none abi.None, _ error) {
	u, err := f.uploads.find(guest, piece.Upload)
	if err != nil {
		return none, err
	}
	if len(piece.Data) > 0 {
		defer time.AfterFunc(u.dog.limit, u.dog.expire).Stop()
		defer context.AfterFunc(ctx, u.dog.stop)() // A body with a part of a piece is of no use.
		if _, err := u.body.Write(piece.Data); err != nil {
			u.end()
			return none, llm.StreamClosed.Errorf("the request takes no more of its body: %w", err)
		}
	}
	if piece.End {
		u.end()
		return none, u.body.Close()
	}
	return none, nil
}
