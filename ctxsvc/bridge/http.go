package bridge

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/netguard"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/wasm"
)

const pieceBytes = 32 << 10

type fetcher struct {
	transport *http.Transport
	streams   *limiter
	uploads   outlets[*upload]
	sockets   outlets[*socket]
}

func httpAPI() family {
	f := &fetcher{transport: &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		DialContext:            dial,
		ForceAttemptHTTP2:      true,
		IdleConnTimeout:        30 * time.Second,
		MaxIdleConns:           32,
		MaxResponseHeaderBytes: 256 << 10,
	}}
	f.streams = &limiter{width: 256}
	return family{
		bindings: []wasm.Binding{
			bindLimited(&limiter{width: 16}, wire.Fetch, f.fetch),
			bindPaced(wire.FetchStream, f.stream),
			bindPaced(wire.Upload, f.upload),
			bind(wire.WriteBody, f.writeBody),
			bindPaced(wire.OpenSocket, f.openSocket),
			bind(wire.SendSocket, f.sendSocket),
			bind(wire.CloseSocket, f.closeSocket),
		},
		grants: []GrantKind{{
			Syntax: "http:HOST", Code: "MAY_SEND",
			May:   "send anything that it knows to %s, and read the answers",
			check: checkHost,
		}, {
			Syntax: "key:NAME@HOST", Code: "MAY_USE_KEY",
			May:   "make requests with your key %s to %s; dsh adds the key, and the plugin never sees it",
			check: checkKey,
		}},
	}
}

// dial keeps a name, whose owner can point it anywhere, away from this machine
// and its link. Those are granted by address or as localhost.
func dial(ctx context.Context, network, address string) (net.Conn, error) {
	host, _, _ := net.SplitHostPort(address)
	return netguard.Dial(ctx, network, address, func(to netip.Addr) error { return refuseLocal(host, to) })
}

func refuseLocal(host string, to netip.Addr) error {
	isName := !strings.EqualFold(host, "localhost") && net.ParseIP(host) == nil
	if isName && netguard.IsLocal(to) {
		const message = "%s leads to the local address %s, which must be granted and asked for as such"
		return wasm.Denied.Errorf(message, host, to)
	}
	return nil
}

// parseHost reads the argument of an http grant.
func parseHost(grant string) (host, port string, ok bool) {
	u, err := url.Parse("//" + grant)
	if err != nil || u.Host != grant {
		return "", "", false
	}
	host = strings.ToLower(u.Hostname())
	name, wild := strings.CutPrefix(host, "*.")
	// A wildcard may not cover a whole top-level domain.
	ok = name != "" && !strings.Contains(name, "*") && (!wild || strings.Contains(name, "."))
	return host, u.Port(), ok
}

func checkHost(host string) error {
	if _, _, ok := parseHost(host); !ok {
		const rule = "must name a host, as in http:example.com, http:*.example.com or http:localhost:8080"
		return fmt.Errorf("the grant %q %s", "http:"+host, rule)
	}
	return nil
}

func checkURL(guest wasm.Caller, u *url.URL) error {
	if err := netguard.CheckURL(u); err != nil {
		return wasm.BadMessage.Errorf("%w", err)
	}
	if anyCovers(grantsOf(guest, "http"), u) {
		return nil
	}
	return needsGrant("a request to "+u.Host, "http:"+u.Host)
}

// anyCovers reports whether a URL is on one of the granted hosts.
func anyCovers(hosts []string, u *url.URL) bool {
	usual := map[string]string{"http": "80", "https": "443"}[u.Scheme]
	name := strings.ToLower(u.Hostname())
	isAddress := strings.Contains(name, ":") || net.ParseIP(name) != nil
	covers := func(grant string) bool {
		host, port, ok := parseHost(grant)
		below := !isAddress && strings.HasPrefix(host, "*.") && strings.HasSuffix(name, host[1:])
		return ok && (host == name || below) && cmp.Or(port, usual) == cmp.Or(u.Port(), usual)
	}
	return slices.ContainsFunc(hosts, covers)
}

// prepare checks a request, and returns it with the client that checks its redirects and adds its key.
func (f *fetcher) prepare(
	ctx context.Context, guest wasm.Caller, spec wire.HTTPRequest,
) (*http.Client, *http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, spec.Method, spec.URL, bytes.NewReader(spec.Body))
	if err != nil {
		return nil, nil, wasm.BadMessage.Errorf("%w", err)
	}
	if err := checkURL(guest, request.URL); err != nil {
		return nil, nil, err
	}
	for name, value := range spec.Headers {
		request.Header.Set(name, value)
	}
	checkRedirect := func(next *http.Request, via []*http.Request) error {
		if spec.NoRedirects {
			return http.ErrUseLastResponse
		}
		err := netguard.CheckRedirect(via[len(via)-1].URL, next.URL, len(via))
		if errors.Is(err, netguard.ErrTooManyRedirects) {
			return wire.OverLimit.Errorf("%w", err)
		} else if err != nil {
			return err
		}
		return checkURL(guest, next.URL)
	}
	client := &http.Client{Transport: f.transport, CheckRedirect: checkRedirect}
	if spec.Key != (wire.HTTPKey{}) {
		client.Transport, err = withKey(f.transport, guest, spec.Key, request.URL)
	}
	return client, request, err
}

// send makes a request, which may take as long as it likes if the timeout is 0.
func (f *fetcher) send(
	ctx context.Context, guest wasm.Caller, spec wire.HTTPRequest, timeout time.Duration,
) (*http.Response, error) {
	client, request, err := f.prepare(ctx, guest, spec)
	if err != nil {
		return nil, err
	}
	client.Timeout = timeout
	return client.Do(request)
}

func headersOf(response *http.Response) map[string]string {
	headers := map[string]string{}
	for name, values := range response.Header {
		headers[strings.ToLower(name)] = strings.Join(values, ", ")
	}
	return headers
}

func (f *fetcher) fetch(ctx context.Context, guest wasm.Caller, spec wire.HTTPRequest) (wire.HTTPResponse, error) {
	response, err := f.send(ctx, guest, spec, timeoutOf(spec.TimeoutMs))
	if err != nil {
		return wire.HTTPResponse{}, err
	}
	defer response.Body.Close()
	body, err := readBody(response.Body, "the response")
	return wire.HTTPResponse{Status: response.StatusCode, Headers: headersOf(response), Body: body}, err
}

func (f *fetcher) stream(
	ctx context.Context, guest wasm.Caller, spec wire.HTTPRequest, send func(wire.HTTPPiece) error,
) (abi.None, error) {
	return f.relay(ctx, guest, spec, send, func(ctx context.Context, _ *watchdog) (*http.Response, error) {
		return f.send(ctx, guest, spec, 0)
	})
}

// relay passes on, in pieces, the response that request gets.
func (f *fetcher) relay(
	caller context.Context, guest wasm.Caller, spec wire.HTTPRequest, send func(wire.HTTPPiece) error,
	request func(context.Context, *watchdog) (*http.Response, error),
) (none abi.None, _ error) {
	leave, err := f.streams.enter(caller, guest)
	if err != nil {
		return none, err
	}
	defer leave()
	ctx, dog := startWatchdog(caller, timeoutOf(spec.TimeoutMs), "the server")
	defer dog.stop()
	response, err := request(ctx, dog)
	if err == nil {
		defer response.Body.Close()
		head := wire.HTTPPiece{Status: response.StatusCode, Headers: headersOf(response)}
		// A server could put a key in the address that it redirects to.
		if spec.Key == (wire.HTTPKey{}) && response.Request.Response != nil {
			head.URL = response.Request.URL.String()
		}
		err = sendPieces(head, dog.watch(response.Body), send)
	}
	return none, connectionError(ctx, err)
}

// connectionError gives a failure the code of a model's, so that a provider need only pass it on.
func connectionError(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case fault.CodeOf(err) == fault.Unknown:
		return llm.Transport.Errorf("the connection failed: %w", err)
	}
	return err
}

func sendPieces(head wire.HTTPPiece, body io.Reader, send func(wire.HTTPPiece) error) error {
	if err := send(head); err != nil {
		return err
	}
	buffer := make([]byte, pieceBytes)
	for {
		n, err := body.Read(buffer)
		if n > 0 {
			if err := send(wire.HTTPPiece{Data: buffer[:n]}); err != nil {
				return err
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}
