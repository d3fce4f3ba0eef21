package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
)

const (
	maxIdleConnections = 64
	maxRedirects       = 5
	writeBytes         = 256 << 10
	// keepAliveFactor makes the default 15 minutes. Under load, DeepSeek takes up to ten to begin.
	keepAliveFactor = 3
	// drainWait is how long a finished reply's connection is given to become reusable.
	drainWait = 25 * time.Millisecond
)

func newTransport(env *launch.Env) *http.Transport {
	dialer, buffers := &net.Dialer{Timeout: 30 * time.Second}, new(sync.Pool)
	return &http.Transport{
		Proxy:               env.Proxy(),
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: maxIdleConnections,
		IdleConnTimeout:     90 * time.Second,
		TLSHandshakeTimeout: 30 * time.Second,
		ReadBufferSize:      readBytes,
		// Without pings, every retry would go down the same dead connection.
		HTTP2: &http.HTTP2Config{SendPingTimeout: time.Minute},
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dialer.DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return bulkConn{conn, buffers}, nil
		},
	}
}

// bulkConn sends a request's body in large writes, from a buffer that is used
// again. net/http would make one of 32 KiB for each request.
type bulkConn struct {
	net.Conn
	buffers *sync.Pool
}

// ReadFrom implements [io.ReaderFrom].
func (c bulkConn) ReadFrom(body io.Reader) (int64, error) {
	buffer, ok := c.buffers.Get().(*[writeBytes]byte)
	if !ok {
		buffer = new([writeBytes]byte)
	}
	defer c.buffers.Put(buffer)
	return io.CopyBuffer(struct{ io.Writer }{c.Conn}, body, buffer[:])
}

// sameOrigin keeps the key and the conversation with the server they were meant for.
func sameOrigin(next *http.Request, via []*http.Request) error {
	first := via[0]
	sameServer := next.URL.Scheme == first.URL.Scheme && next.URL.Host == first.URL.Host
	if !sameServer || next.Method != first.Method || len(via) > maxRedirects {
		return http.ErrUseLastResponse
	}
	return nil
}

// isUnreachable reports whether err says that nothing at an address can be talked to,
// as against a connection that was made and then lost.
func isUnreachable(err error) bool {
	if op, ok := errors.AsType[*net.OpError](err); ok && (op.Op == "dial" || op.Op == "proxyconnect") {
		return true
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	return untrusted || notTLS || errors.Is(err, http.ErrSchemeMismatch)
}

// watchedBody runs the watchdog only while it waits for the server, so a slow
// consumer is never taken for a silent model. Keep-alives satisfy the watchdog, so
// it also limits the time in which the reply does not grow.
type watchedBody struct {
	io.Reader
	limit    time.Duration
	watchdog *time.Timer
	size     func() int // It returns the size of the reply so far.

	lastSize int
	stalled  time.Duration // This was spent waiting since the size last changed.
}

func (b *watchedBody) Read(p []byte) (int, error) {
	if size := b.size(); size != b.lastSize {
		b.lastSize, b.stalled = size, 0
	}
	if limit := keepAliveFactor * b.limit; b.stalled > limit {
		return 0, llm.Timeout.Errorf("the model's server sent only keep-alives for %v (%d times streamIdleTimeoutMs)",
			limit, keepAliveFactor)
	}
	began := time.Now()
	b.watchdog.Reset(b.limit)
	n, err := b.Reader.Read(p)
	b.watchdog.Stop()
	b.stalled += time.Since(began)
	return n, err
}

// drain reads to the end of the response, without which its connection is closed.
func (b *watchedBody) drain() {
	b.watchdog.Reset(drainWait)
	_, _ = io.Copy(io.Discard, b.Reader) // The reply is whole, whatever happens here.
}
