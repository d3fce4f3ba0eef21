package lsp

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"

	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/wake"
)

const maxMessageBytes = 64 << 20

// The error codes of the protocol that matter here.
const (
	methodNotFound  = -32601
	contentModified = -32801
	serverCancelled = -32802
)

// errGone is the cause of every failure that starting the server again may mend.
var errGone = errors.New("the server has stopped")

type message struct {
	Version string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id,omitzero"`
	Method  string          `json:"method,omitzero"`
	Params  json.RawMessage `json:"params,omitzero"`
	Result  json.RawMessage `json:"result,omitzero"`
	Error   *rpcError       `json:"error,omitzero"`
}

type rpcError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (e *rpcError) Error() string { return e.Message }

// rpc is JSON-RPC with the protocol's framing. Sending never waits, since a hung server reads nothing.
type rpc struct {
	// handle takes the server's requests and notifications, in order.
	handle func(method string, params json.RawMessage) (any, *rpcError)
	queued wake.Signal
	broken chan struct{}
	cause  error // cause is set before broken is closed.

	mu      sync.Mutex
	outbox  []byte
	lastID  int
	pending map[string]chan message
}

func newRPC(stream io.ReadWriter, handle func(string, json.RawMessage) (any, *rpcError)) *rpc {
	r := &rpc{handle: handle, queued: wake.New(), broken: make(chan struct{}), pending: map[string]chan message{}}
	go r.write(stream)
	go func() {
		r.cause = r.read(bufio.NewReader(stream))
		close(r.broken)
	}()
	return r
}

func (r *rpc) write(stream io.Writer) {
	for {
		select {
		case <-r.broken:
			return
		case <-r.queued:
		}
		r.mu.Lock()
		data := r.outbox
		r.outbox = nil
		r.mu.Unlock()
		if _, err := stream.Write(data); err != nil {
			return // The reader finds the same.
		}
	}
}

func (r *rpc) read(stream *bufio.Reader) error {
	for {
		m, err := readMessage(stream)
		if err != nil {
			return err
		}
		if m.Method == "" {
			r.mu.Lock()
			if reply := r.pending[string(m.ID)]; reply != nil {
				reply <- m
				delete(r.pending, string(m.ID))
			}
			r.mu.Unlock()
			continue
		}
		result, refusal := r.handle(m.Method, m.Params)
		if m.ID != nil && refusal != nil {
			r.send(message{ID: m.ID, Error: refusal})
		} else if m.ID != nil {
			r.send(message{ID: m.ID, Result: jsonx.Must(result)})
		}
	}
}

func readMessage(stream *bufio.Reader) (m message, _ error) {
	var length string
	for {
		line, err := stream.ReadSlice('\n')
		if errors.Is(err, bufio.ErrBufferFull) {
			return m, MalformedResponse.Errorf("it sent a header that is too long")
		} else if err != nil {
			return m, errGone
		}
		header := strings.TrimSpace(string(line))
		if header == "" {
			break
		}
		name, value, isHeader := strings.Cut(header, ":")
		if !isHeader {
			return m, MalformedResponse.Errorf("it printed %.200q in the place of a message", header)
		} else if strings.EqualFold(name, "Content-Length") {
			length = strings.TrimSpace(value)
		}
	}
	size, err := strconv.Atoi(length)
	if err != nil || size < 0 || size > maxMessageBytes {
		return m, MalformedResponse.Errorf("it sent a message whose length is %.40q", length)
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(stream, body); err != nil {
		return m, errGone
	}
	if err := decode(body, &m); err != nil {
		return m, err
	}
	return m, nil
}

// decode uses the standard library, which takes the half surrogate pairs that servers written in JavaScript send.
func decode(data []byte, into any) error {
	if err := json.Unmarshal(data, into); err != nil {
		return MalformedResponse.Errorf("its answer cannot be read: %w", err)
	}
	return nil
}

func (r *rpc) send(m message) {
	m.Version = "2.0"
	body, _ := json.Marshal(m) // Its parts are JSON already.
	r.mu.Lock()
	r.outbox = append(fmt.Appendf(r.outbox, "Content-Length: %d\r\n\r\n", len(body)), body...)
	r.mu.Unlock()
	r.queued.Send()
}

func (r *rpc) notify(method string, params any) {
	r.send(message{Method: method, Params: jsonx.Must(params)})
}

func (r *rpc) call(ctx context.Context, method string, params, result any) error {
	replies := make(chan message, 1)
	r.mu.Lock()
	r.lastID++
	id := r.lastID
	r.pending[strconv.Itoa(id)] = replies
	r.mu.Unlock()
	r.send(message{ID: jsonx.Must(id), Method: method, Params: jsonx.Must(params)})
	var reply message
	select {
	case reply = <-replies:
	case <-r.broken:
		if len(replies) == 0 {
			return r.cause
		}
		reply = <-replies
	case <-ctx.Done():
		r.notify("$/cancelRequest", object{"id": id})
		return context.Cause(ctx)
	}
	if reply.Error != nil {
		return reply.Error
	} else if reply.Result == nil {
		return nil
	}
	return decode(reply.Result, result)
}
