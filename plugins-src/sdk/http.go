package sdk

import (
	"context"
	"errors"
	"io"

	"github.com/dsh-go/dsh/ctxsvc/wire"
)

const uploadPieceBytes = 64 << 10

// Response is an HTTP response whose body is read as it arrives. It lasts until it is
// closed or its handler returns.
type Response struct {
	Status  int
	Headers map[string]string // by lower-case name

	pieces *itemReader
	unread []byte
}

// Open makes a request, and returns once the headers of a response of any status have come.
// The server is read no faster than the response is.
func Open(ctx context.Context, request wire.HTTPRequest) (*Response, error) {
	pieces, err := readItems(ctx, string(wire.FetchStream), request)
	if err != nil {
		return nil, err
	}
	return awaitResponse(pieces)
}

// Upload is [Open] for a request whose body is read from a reader, no faster than the server
// takes it. If the reader fails, the request is broken off and fails with that error.
func Upload(ctx context.Context, request wire.HTTPRequest, body io.Reader) (*Response, error) {
	pieces, err := readItems(ctx, string(wire.Upload), request)
	if err != nil {
		return nil, err
	}
	first, err := nextItem[wire.HTTPPiece](pieces)
	if err != nil {
		pieces.cancel(nil)
		return nil, err
	}
	go writeBody(pieces, first.Upload, body)
	return awaitResponse(pieces)
}

func writeBody(pieces *itemReader, upload string, body io.Reader) {
	buffer := make([]byte, uploadPieceBytes)
	for {
		n, err := body.Read(buffer)
		piece := wire.BodyPiece{Upload: upload, Data: buffer[:n], End: errors.Is(err, io.EOF)}
		if err != nil && !piece.End {
			pieces.cancel(err)
			return
		}
		// If the server takes no more, the response says why.
		if _, err := Call(pieces.ctx, wire.WriteBody, piece); err != nil || piece.End {
			return
		}
	}
}

func awaitResponse(pieces *itemReader) (*Response, error) {
	head, err := nextItem[wire.HTTPPiece](pieces)
	if err != nil {
		pieces.cancel(nil)
		return nil, err
	}
	return &Response{Status: head.Status, Headers: head.Headers, pieces: pieces}, nil
}

// Read implements [io.Reader].
func (r *Response) Read(p []byte) (int, error) {
	for len(r.unread) == 0 {
		piece, err := nextItem[wire.HTTPPiece](r.pieces)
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
	r.pieces.cancel(nil)
	return nil
}

// Whole reads the rest of the body, up to a limit in bytes.
func (r *Response) Whole(limit int64) (*wire.HTTPResponse, error) {
	body, err := io.ReadAll(io.LimitReader(r, limit))
	return &wire.HTTPResponse{Status: r.Status, Headers: r.Headers, Body: body}, err
}
