package main

import (
	"context"
	"errors"
	"io"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/plugins-src/sdk"
)

// play runs a scene that takes several host calls.
func play[Scene, Outcome any](ctx context.Context, request raw, run func(context.Context, Scene) (Outcome, error)) (raw, error) {
	scene, err := sdk.Decode[Scene](request)
	if err != nil {
		return nil, err
	}
	outcome, err := run(ctx, scene)
	return sdk.JSON(outcome), err
}

type conversation struct {
	Open  wire.SocketRequest   `json:"open"`
	Say   []wire.SocketMessage `json:"say"`
	Close *wire.SocketClose    `json:"close"`
}

type transcript struct {
	Protocol string               `json:"protocol"`
	Heard    []wire.SocketMessage `json:"heard"`
	Closed   wire.SocketClose     `json:"closed"`
}

// converse waits for an answer to each thing that it says, and then for the socket to be closed.
func converse(ctx context.Context, c conversation) (t transcript, _ error) {
	socket, err := sdk.Dial(ctx, c.Open)
	if err != nil {
		return t, err
	}
	_, err = sdk.Call(ctx, heard, hostCall{Method: "connected"})
	for turn := 0; err == nil; turn++ {
		if turn < len(c.Say) {
			err = socket.Send(ctx, c.Say[turn])
		} else if c.Close != nil {
			err = socket.Close(ctx, *c.Close)
		}
		if err != nil {
			return t, err
		}
		var message wire.SocketMessage
		if message, err = socket.Receive(); err == nil {
			t.Heard = append(t.Heard, message)
		}
	}
	if t.Protocol, t.Closed = socket.Protocol, socket.Closed; errors.Is(err, io.EOF) {
		return t, nil
	}
	return t, err
}

type parcel struct {
	Request wire.HTTPRequest `json:"request"`
	Bytes   int64            `json:"bytes"`
	Then    string           `json:"then"` // what its reader does after those: fail, hang or else end
}

func upload(ctx context.Context, p parcel) (*wire.HTTPResponse, error) {
	zeros := reader(func(buffer []byte) (int, error) { return len(buffer), nil })
	rest := reader(func([]byte) (int, error) {
		switch p.Then {
		case "fail":
			return 0, errors.New("the source has dried up")
		case "hang":
			<-ctx.Done()
			return 0, ctx.Err()
		}
		return 0, io.EOF
	})
	response, err := sdk.Upload(ctx, p.Request, io.MultiReader(io.LimitReader(zeros, p.Bytes), rest))
	if err != nil {
		return nil, err
	}
	return response.Whole(1 << 20)
}

type reader func([]byte) (int, error)

func (r reader) Read(buffer []byte) (int, error) { return r(buffer) }
