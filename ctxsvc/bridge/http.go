package bridge

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/netguard"
	"github.com/dsh-go/dsh/runtime/wasm"
)

type fetcher struct{ transport *http.Transport }

func httpBindings() []wasm.Binding {
	f := fetcher{&http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		DialContext:            dial,
		ForceAttemptHTTP2:      true,
		IdleConnTimeout:        30 * time.Second,
		MaxIdleConns:           32,
		MaxResponseHeaderBytes: 256 << 10,
	}}
	return []wasm.Binding{bindLimited(&limiter{width: 16}, wire.Fetch, f.fetch)}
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

func checkURL(guest wasm.Caller, u *url.URL) error {
	usual := map[string]string{"http": "80", "https": "443"}[u.Scheme]
	if err := netguard.CheckURL(u); err != nil {
		return wasm.BadMessage.Errorf("%w", err)
	}
	name := strings.ToLower(u.Hostname())
	isAddress := strings.Contains(name, ":") || net.ParseIP(name) != nil
	covers := func(grant string) bool {
		host, port, ok := parseHost(grant)
		below := !isAddress && strings.HasPrefix(host, "*.") && strings.HasSuffix(name, host[1:])
		return ok && (host == name || below) && cmp.Or(port, usual) == cmp.Or(u.Port(), usual)
	}
	if slices.ContainsFunc(grantsOf(guest, "http"), covers) {
		return nil
	}
	return needsGrant("a request to "+u.Host, "http:"+u.Host)
}

func (f fetcher) fetch(
	ctx context.Context, guest wasm.Caller, spec wire.HTTPRequest,
) (reply wire.HTTPResponse, _ error) {
	request, err := http.NewRequestWithContext(ctx, spec.Method, spec.URL, bytes.NewReader(spec.Body))
	if err != nil {
		return reply, wasm.BadMessage.Errorf("%w", err)
	}
	if err := checkURL(guest, request.URL); err != nil {
		return reply, err
	}
	for name, value := range spec.Headers {
		request.Header.Set(name, value)
	}
	checkRedirect := func(next *http.Request, via []*http.Request) error {
		err := netguard.CheckRedirect(via[len(via)-1].URL, next.URL, len(via))
		if errors.Is(err, netguard.ErrTooManyRedirects) {
			return wire.OverLimit.Errorf("%w", err)
		} else if err != nil {
			return err
		}
		return checkURL(guest, next.URL)
	}
	client := http.Client{Transport: f.transport, Timeout: timeoutOf(spec.TimeoutMs), CheckRedirect: checkRedirect}
	response, err := client.Do(request)
	if err != nil {
		return reply, err
	}
	defer response.Body.Close()
	reply = wire.HTTPResponse{Status: response.StatusCode, Headers: map[string]string{}}
	for name, values := range response.Header {
		reply.Headers[strings.ToLower(name)] = strings.Join(values, ", ")
	}
	reply.Body, err = readBody(response.Body, "the response")
	return reply, err
}
