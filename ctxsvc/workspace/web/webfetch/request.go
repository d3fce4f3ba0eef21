package webfetch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"

	"golang.org/x/net/idna"

	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/workspace/web"
	"github.com/dsh-go/dsh/internal/netguard"
)

// visit is the requests of one call.
type visit struct {
	fetcher
	call   *tools.Call
	opened map[string]*privateError // What the user has approved, by scheme, host and port.
}

// privateError stops a request before it connects. The address is invalid if only a proxy knows it.
type privateError struct{ address netip.Addr }

func (e *privateError) Error() string {
	if !e.address.IsValid() {
		return "it may be on a private network"
	}
	return fmt.Sprintf("it is at the private address %s", e.address)
}

// response is a body, or the address that a redirect names.
type response struct {
	next        *url.URL
	status      int
	contentType string
	body        []byte
	truncated   bool
}

// get makes one request. If that needs a private address, it asks the user and tries again.
func (v visit) get(ctx context.Context, target *url.URL) (response, error) {
	origin := target.Scheme + "://" + target.Host
	for {
		policy, err := v.web.Policy(v.call.Agent)
		if err != nil {
			return response{}, err
		}
		approved := v.opened[origin]
		got, err := v.send(ctx, target, func(address netip.Addr) error {
			if !policy.Confined() || netguard.IsPublic(address) || approved.covers(address) {
				return nil
			}
			return &privateError{address}
		})
		if err == nil {
			return got, nil
		}
		private, isPrivate := errors.AsType[*privateError](err)
		switch {
		case ctx.Err() != nil:
			return got, context.Cause(ctx)
		case errors.Is(err, context.DeadlineExceeded):
			return got, web.FetchFailed.Errorf("%s did not answer in full within %d ms", target.Host, v.TimeoutMs)
		case !isPrivate || approved != nil:
			return got, web.FetchFailed.Errorf("cannot fetch %.300s: %w", target.Redacted(), err)
		}
		if err := v.ask(ctx, target, private); err != nil {
			return got, web.PrivateAddress.Errorf("%s was not fetched: %w", target.Host, err)
		}
		v.opened[origin] = private
	}
}

// covers reports whether approving e opens an address. A nil e opens none.
func (e *privateError) covers(address netip.Addr) bool {
	return e != nil && (e.address == address || e.address.IsLoopback() && address.IsLoopback())
}

func (v visit) ask(ctx context.Context, target *url.URL, private *privateError) error {
	approver, ok := tools.ApproverKey.Get(v.c)
	if !ok {
		return fmt.Errorf("%w, and there is nobody to approve that", private)
	}
	return approver.Approve(ctx, v.call, fmt.Sprintf("fetch %.300s: %s", target.Redacted(), private))
}

// send uses a connection of its own, because one that an approval opened must serve no other call.
func (v visit) send(ctx context.Context, target *url.URL, check func(netip.Addr) error) (response, error) {
	ctx, cancel := context.WithTimeout(ctx, v.timeout())
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return response{}, err
	}
	request.Header.Set("User-Agent", "dsh/"+v.info.Version)
	request.Header.Set("Accept", "text/markdown, text/html;q=0.9, */*;q=0.8")
	transport, err := v.route(request, check)
	if err != nil {
		return response{}, err
	}
	defer transport.CloseIdleConnections()
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	answer, err := (&http.Client{Transport: transport, CheckRedirect: stay}).Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return response{}, failed.Err
	} else if err != nil {
		return response{}, err
	}
	defer answer.Body.Close()
	got := response{status: answer.StatusCode, contentType: answer.Header.Get("Content-Type")}
	if answer.StatusCode/100 == 3 {
		got.next, err = answer.Location()
		return got, err
	}
	got.body, err = io.ReadAll(io.LimitReader(answer.Body, int64(v.MaxBytes)+1))
	if len(got.body) > v.MaxBytes {
		got.body, got.truncated = got.body[:v.MaxBytes], true
	}
	return got, err
}

// route returns a transport that reaches only what check accepts. The user's proxy may be
// anywhere, so with one it is the target that is checked, as well as can be from here.
func (v visit) route(request *http.Request, check func(netip.Addr) error) (*http.Transport, error) {
	transport := &http.Transport{ForceAttemptHTTP2: true, DisableKeepAlives: true, MaxResponseHeaderBytes: 256 << 10}
	proxy, err := v.info.Env.Proxy()(request)
	if err != nil {
		return nil, err
	}
	if proxy != nil {
		transport.Proxy = http.ProxyURL(proxy)
		return transport, checkHost(request.Context(), request.URL.Hostname(), check)
	}
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		return netguard.Dial(ctx, network, address, check)
	}
	return transport, nil
}

func checkHost(ctx context.Context, host string, check func(netip.Addr) error) error {
	if address, err := netip.ParseAddr(host); err == nil {
		return check(address.Unmap())
	}
	host, err := idna.Lookup.ToASCII(host) // The proxy is sent this form.
	if err != nil || !netguard.IsPublicName(host) {
		return check(netip.Addr{})
	}
	addresses, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", host) // Often only the proxy can resolve names.
	for _, address := range addresses {
		if err := check(address.Unmap()); err != nil {
			return err
		}
	}
	return nil
}
