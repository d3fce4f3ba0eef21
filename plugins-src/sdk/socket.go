package sdk

import (
	"context"
	"io"

	"github.com/dsh-go/dsh/ctxsvc/wire"
)

// Socket is a WebSocket. It lasts until it is closed or the handler that dialled it returns.
// One goroutine may receive while others send, also from other handlers.
type Socket struct {
	Protocol string           // the subprotocol that the server chose
	Closed   wire.SocketClose // It is set once Receive has returned io.EOF.

	id       string
	messages *itemReader
}

// Dial opens a WebSocket. The server is read no faster than its messages are received.
func Dial(ctx context.Context, request wire.SocketRequest) (*Socket, error) {
	messages, err := readItems(ctx, string(wire.OpenSocket), request)
	if err != nil {
		return nil, err
	}
	first, err := nextItem[wire.SocketMessage](messages)
	if err != nil {
		messages.cancel(nil)
		return nil, err
	}
	return &Socket{Protocol: first.Protocol, id: first.Socket, messages: messages}, nil
}

// Receive waits for the next message. It returns io.EOF once either side has closed the socket.
func (s *Socket) Receive() (wire.SocketMessage, error) {
	message, err := nextItem[wire.SocketMessage](s.messages)
	if err == io.EOF { //nolint:errorlint // It is never wrapped.
		s.Closed, _ = Decode[wire.SocketClose](s.messages.reply)
	}
	return message, err
}

// Send sends a message, and waits until the connection has taken it. If ctx ends first, the socket is dropped.
func (s *Socket) Send(ctx context.Context, message wire.SocketMessage) error {
	message.Socket = s.id
	_, err := Call(ctx, wire.SendSocket, message)
	return err
}

// Close closes the socket, and tells the server why. The zero value is a normal closure.
func (s *Socket) Close(ctx context.Context, why wire.SocketClose) error {
	why.Socket = s.id
	_, err := Call(ctx, wire.CloseSocket, why)
	return err
}
