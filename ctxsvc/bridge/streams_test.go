package bridge_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/internal/jsonx"
)

const streamKey = "sk-of-the-streams"

// bootBeside starts a server, and a probe that may send it the key ACME.
func bootBeside(t *testing.T, serve http.HandlerFunc) (_ *probed, address string) {
	server := httptest.NewServer(serve)
	t.Cleanup(server.Close)
	address = server.Listener.Addr().String()
	row := fmt.Sprintf(`- {id: probe, grants: ["http:%[1]s", "key:ACME@%[1]s"]}`, address)
	return bootProbes(t, dshtest.Options{Patch: row, Env: []string{"ACME=" + streamKey}}), address
}

// begin starts a host call, and returns the function that cancels it and waits for its end.
func (p *probed) begin(method string, request any) (cancel func()) {
	ctx, stop := context.WithCancel(p.t.Context())
	call := tools.NewCall(p.agent, "call", "host", string(jsonx.Must(object{"method": method, "request": request})))
	result := make(chan tools.Result, 1)
	go func() { result <- dshtest.Service(p.Tree, tools.Key).Run(ctx, call) }()
	return func() {
		stop()
		assert.Error(p.t, (<-result).Err)
	}
}

func sockets(serve func(*http.Request, *websocket.Conn)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if to := r.FormValue("to"); to != "" {
			http.Redirect(w, r, to, http.StatusFound)
		} else if conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{"chat"}}); err == nil {
			serve(r, conn)
			_ = conn.CloseNow()
		}
	}
}

func TestAWebSocketCarriesMessagesBothWays(t *testing.T) {
	closed := make(chan error, 10)
	p, address := bootBeside(t, sockets(func(r *http.Request, conn *websocket.Conn) {
		for {
			kind, data, err := conn.Read(r.Context())
			switch {
			case err != nil:
				closed <- err
				return
			case string(data) == "leave":
				_ = conn.Close(4001, "bye "+r.Header.Get("Authorization"))
				return
			case string(data) == "drop":
				return
			case string(data) == "key":
				data = []byte(r.Header.Get("Authorization"))
			case string(data) == "huge":
				data = make([]byte, 8<<20+1)
			}
			_ = conn.Write(r.Context(), kind, data)
		}
	}))
	open := wire.SocketRequest{URL: "ws://" + address, Protocols: []string{"other", "chat"}, Key: wire.HTTPKey{Name: "ACME"}}
	say := []wire.SocketMessage{{Text: "你好\n"}, {Data: []byte{0xff, 0}}, {Data: []byte{}}, {}, {Text: "key"}}
	assert.JSONEq(t, `{"protocol": "chat", "closed": {"code": 4000, "reason": "done"},
		"heard": [{"text": "你好\n"}, {"data": "/wA="}, {"data": ""}, {}, {"text": "Bearer [redacted]"}]}`,
		p.ok("probe.converse", object{"open": open, "say": say, "close": wire.SocketClose{Code: 4000, Reason: "done"}}))
	assert.ErrorIs(t, <-closed, websocket.CloseError{Code: 4000, Reason: "done"})

	saying := func(text string) object { return object{"open": open, "say": []wire.SocketMessage{{Text: text}}} }
	assert.Contains(t, p.ok("probe.converse", saying("leave")), `{"code":4001,"reason":"bye Bearer [redacted]"}`)
	p.refused("probe.converse", saying("drop"), "the connection failed")
	p.refused("probe.converse", saying("huge"), "limit of 8 MiB")
	p.refused("probe.converse", object{"open": open, "close": object{"code": 1006}}, "3000 to 4999")
	p.refused("websocket.open", object{"url": "http://" + address}, "starts with ws://")
	p.refused("websocket.send", object{"socket": "made-up"}, "no open connection")
}

func TestStreamsNeedTheGrantsOfTheirHostAndKey(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a host with no grant was reached") }))
	defer other.Close()
	p, address := bootBeside(t, sockets(func(*http.Request, *websocket.Conn) { t.Error("a refused socket was opened") }))
	needed := "http:" + other.Listener.Addr().String()
	p.refused("websocket.open", object{"url": strings.Replace(other.URL, "http", "ws", 1)}, needed)
	p.refused("websocket.open", object{"url": "ws://" + address + "?to=" + other.URL}, needed)
	p.refused("http.upload", object{"url": other.URL}, needed)
	foreign := wire.HTTPKey{Name: "DEEPSEEK_API_KEY"}
	p.refused("websocket.open", object{"url": "ws://" + address, "key": foreign}, "key:DEEPSEEK_API_KEY@"+address)
	p.refused("http.upload", object{"url": "http://" + address, "key": foreign}, "key:DEEPSEEK_API_KEY@"+address)
}

func TestASocketIsReadNoFasterThanItsGuestReadsAndEndsWithItsCall(t *testing.T) {
	stalled, hungUp := make(chan int, 1), make(chan struct{})
	p, address := bootBeside(t, sockets(func(r *http.Request, conn *websocket.Conn) {
		defer close(hungUp)
		message := make([]byte, 1<<20)
		for sent, err := 0, error(nil); err == nil; sent++ {
			watch := time.AfterFunc(200*time.Millisecond, func() {
				select {
				case stalled <- sent:
				default:
				}
			})
			err = conn.Write(r.Context(), websocket.MessageBinary, message)
			watch.Stop()
		}
	}))
	defer p.holdCallbacks()()
	cancel := p.begin("probe.converse", object{"open": object{"url": "ws://" + address}})
	p.await(1, "connected")
	assert.Less(t, <-stalled, 64, "megabytes, which the system's buffers may hold")
	cancel()
	<-hungUp
}

func TestAnUploadSendsItsBodyInPieces(t *testing.T) {
	begun, broken, over := make(chan struct{}), make(chan error, 1), make(chan struct{})
	defer close(over)
	p, address := bootBeside(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/deaf":
			<-over
			return
		case "/moved":
			_, _ = io.Copy(io.Discard, r.Body)
			http.Redirect(w, r, "/", http.StatusTemporaryRedirect)
			return
		case "/watched":
			_, _ = io.CopyN(io.Discard, r.Body, 100_000)
			close(begun)
		}
		size, err := io.Copy(io.Discard, r.Body)
		if r.URL.Path == "/watched" {
			broken <- err
		}
		w.Header().Set("X-Got", fmt.Sprint(size, " of ", r.ContentLength, ", ", r.Header.Get("Authorization")))
	})
	to := func(path string) wire.HTTPRequest {
		return wire.HTTPRequest{URL: "http://" + address + path, Method: "PUT", Body: []byte("start"), Key: wire.HTTPKey{Name: "ACME"}}
	}
	assert.Contains(t, p.ok("probe.upload", object{"request": to("/"), "bytes": 300_000}), "300005 of -1, Bearer [redacted]")
	sized := to("/")
	sized.Headers = map[string]string{"content-length": "15"}
	assert.Contains(t, p.ok("probe.upload", object{"request": sized, "bytes": 10}), "15 of 15")
	assert.Contains(t, p.ok("probe.upload", object{"request": to("/moved"), "bytes": 10}), `"status":307`)
	p.refused("probe.upload", object{"request": to("/"), "bytes": 10, "then": "fail"}, "the source has dried up")

	// A body without end could be taken for ever if the server did not set the pace.
	deaf := to("/deaf")
	deaf.TimeoutMs = 100
	p.refused("probe.upload", object{"request": deaf, "bytes": 1 << 50}, "nothing for 100ms")
	p.refused("probe.upload", object{"request": deaf, "bytes": 10}, "nothing for 100ms")

	cancel := p.begin("probe.upload", object{"request": to("/watched"), "bytes": 200_000, "then": "hang"})
	<-begun
	cancel()
	require.Error(t, <-broken, "half a body must not pass for the whole")
}
