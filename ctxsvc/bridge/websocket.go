package bridge

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/wasm"
)

// socket is an open WebSocket.
type socket struct {
	conn    *websocket.Conn
	timeout time.Duration
	secret  string                           // It is hidden from the guest.
	closing atomic.Pointer[wire.SocketClose] // It is set once the guest has closed the socket.
}

func (f *fetcher) openSocket(
	ctx context.Context, guest wasm.Caller, spec wire.SocketRequest, send func(wire.SocketMessage) error,
) (none wire.SocketClose, _ error) {
	leave, err := f.streams.enter(ctx, guest)
	if err != nil {
		return none, err
	}
	defer leave()
	s, err := f.connect(ctx, guest, spec)
	if err != nil {
		return none, err
	}
	defer func() { _ = s.conn.CloseNow() }() // It may be closed already.
	id, remove := f.sockets.add(guest, s)
	defer remove()
	for message := (wire.SocketMessage{Socket: id, Protocol: s.conn.Subprotocol()}); ; {
		if err := send(message); err != nil {
			return none, err
		}
		if message, err = s.receive(ctx); err != nil {
			return s.ending(ctx, err)
		}
	}
}

// connect makes the handshake as the HTTP request that it is, under the same checks.
func (f *fetcher) connect(ctx context.Context, guest wasm.Caller, spec wire.SocketRequest) (*socket, error) {
	scheme, rest, _ := strings.Cut(spec.URL, "://")
	scheme, ok := map[string]string{"ws": "http", "wss": "https"}[strings.ToLower(scheme)]
	if !ok {
		return nil, wasm.BadMessage.Errorf("a WebSocket's URL starts with ws:// or wss://, and %.80q does not", spec.URL)
	}
	s := &socket{timeout: timeoutOf(spec.TimeoutMs)}
	ctx, dog := startWatchdog(ctx, s.timeout, "the server")
	defer dog.stop()
	handshake := wire.HTTPRequest{URL: scheme + "://" + rest, Headers: spec.Headers, Key: spec.Key}
	client, request, err := f.prepare(ctx, guest, handshake)
	if err != nil {
		return nil, err
	}
	if key, ok := client.Transport.(keyed); ok {
		key.upgrades = true
		client.Transport, s.secret = key, key.secret
	}
	options := websocket.DialOptions{HTTPClient: client, HTTPHeader: request.Header, Subprotocols: spec.Protocols}
	s.conn, _, err = websocket.Dial(ctx, handshake.URL, &options) //nolint:bodyclose // The library closes it.
	if err != nil {
		return nil, connectionError(ctx, err)
	}
	s.conn.SetReadLimit(maxBodyBytes)
	return s, nil
}

func (s *socket) receive(ctx context.Context) (wire.SocketMessage, error) {
	kind, data, err := s.conn.Read(ctx)
	if data = s.redact(data); kind == websocket.MessageBinary {
		return wire.SocketMessage{Data: append([]byte{}, data...)}, err // Even an empty one has data.
	}
	return wire.SocketMessage{Text: string(data)}, err
}

func (s *socket) redact(data []byte) []byte {
	if len(s.secret) < minSecretBytes {
		return data
	}
	return bytes.ReplaceAll(data, []byte(s.secret), []byte(redacted))
}

// ending explains the error that ended the messages.
func (s *socket) ending(ctx context.Context, err error) (none wire.SocketClose, _ error) {
	if own := s.closing.Load(); own != nil {
		return *own, nil
	}
	if closed, ok := errors.AsType[websocket.CloseError](err); ok {
		return wire.SocketClose{Code: int(closed.Code), Reason: string(s.redact([]byte(closed.Reason)))}, nil
	}
	if errors.Is(err, websocket.ErrMessageTooBig) {
		return none, wire.OverLimit.Errorf("a message is larger than the limit of %d MiB for plugins", maxBodyBytes>>20)
	}
	return none, connectionError(ctx, errors.New(string(s.redact([]byte(err.Error())))))
}

func (f *fetcher) sendSocket(ctx context.Context, guest wasm.Caller, m wire.SocketMessage) (none abi.None, _ error) {
	s, err := f.sockets.find(guest, m.Socket)
	if err != nil {
		return none, err
	}
	kind, data := websocket.MessageText, []byte(m.Text)
	if m.Data != nil && m.Text != "" {
		return none, wasm.BadMessage.Errorf("a message has text or data, not both")
	} else if m.Data != nil {
		kind, data = websocket.MessageBinary, m.Data
	}
	ctx, cancel := context.WithTimeoutCause(ctx, s.timeout, llm.Timeout.Errorf("the server took nothing for %v", s.timeout))
	defer cancel()
	if err := s.conn.Write(ctx, kind, data); err != nil {
		return none, connectionError(ctx, err)
	}
	return none, nil
}

func (f *fetcher) closeSocket(_ context.Context, guest wasm.Caller, why wire.SocketClose) (none abi.None, _ error) {
	s, err := f.sockets.find(guest, why.Socket)
	if err != nil {
		return none, err
	}
	const maxReasonBytes = 123
	code := cmp.Or(why.Code, int(websocket.StatusNormalClosure))
	if code != 1000 && code != 1001 && (code < 3000 || code > 4999) || len(why.Reason) > maxReasonBytes {
		const rule = "a socket is closed with the code 1000, 1001 or 3000 to 4999, and a reason of at most %d bytes"
		return none, wasm.BadMessage.Errorf(rule, maxReasonBytes)
	}
	s.closing.Store(&wire.SocketClose{Code: code, Reason: why.Reason})
	_ = s.conn.Close(websocket.StatusCode(code), why.Reason) // It is closed even if the server does not answer.
	return none, nil
}
