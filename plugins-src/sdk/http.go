package sdk

import (
	"bytes"
	"context"
	"encoding/base64"
	"io"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/abi"
)

// readAhead is how many pieces of a body may wait for its reader.
const readAhead = 4

// Response is an HTTP response whose body is read as it arrives. It lasts until it is
// closed or its handler returns.
type Response struct {
	Status  int
	Headers map[string]string // by lower-case name

	call   *hostCall
	cancel context.CancelFunc
	pieces []abi.Frame
	unread []byte
	err    error // It follows the pieces.
}

// Open makes a request, and returns once the headers of a response of any status have come.
// The server is read no faster than the response is.
func Open(ctx context.Context, request wire.HTTPRequest) (*Response, error) {
	ctx, cancel := context.WithCancel(ctx)
	call, err := startCall(ctx, string(wire.FetchStream), request)
	if err != nil {
		cancel()
		return nil, err
	}
	r := &Response{call: call, cancel: cancel}
	head, err := r.next()
	if err != nil {
		cancel()
		return nil, err
	}
	r.Status, r.Headers = head.Status, head.Headers
	call.guest.send(abi.AskFor(call.id, readAhead-1))
	return r, nil
}

// Read implements [io.Reader].
func (r *Response) Read(p []byte) (int, error) {
	for len(r.unread) == 0 {
		piece, err := r.next()
		if err != nil {
			return 0, err
		}
		r.unread = piece.Data
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// Close drops the connection, unless the body has ended.
func (r *Response) Close() error {
	r.cancel()
	return nil
}

// Whole reads the rest of the body, up to a limit in bytes.
func (r *Response) Whole(limit int64) (*wire.HTTPResponse, error) {
	body, err := io.ReadAll(io.LimitReader(r, limit))
	return &wire.HTTPResponse{Status: r.Status, Headers: r.Headers, Body: body}, err
}

func (r *Response) next() (wire.HTTPPiece, error) {
	for len(r.pieces) == 0 {
		if r.err != nil {
			return wire.HTTPPiece{}, r.err
		}
		var answer abi.Frame
		if r.pieces, answer = r.call.take(); answer.Kind == abi.OK {
			r.err = io.EOF
		} else if answer.Kind == abi.Error {
			r.err = readAnswer(answer, nil)
		}
	}
	body := r.pieces[0].Body
	r.pieces = r.pieces[1:]
	r.call.guest.send(abi.AskFor(r.call.id, 1))
	return decodePiece(body)
}

// decodePiece spares a piece that has only data the cost of encoding/json.
func decodePiece(body []byte) (wire.HTTPPiece, error) {
	encoded := bytes.TrimSuffix(bytes.TrimPrefix(body, []byte(`{"data":"`)), []byte(`"}`))
	if data, err := base64.StdEncoding.AppendDecode(nil, encoded); err == nil {
		return wire.HTTPPiece{Data: data}, nil
	}
	return Decode[wire.HTTPPiece](body)
}
