package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/dsh-go/dsh/internal/netguard"
)

const (
	maxDownloadBytes = 128 << 20
	maxSilence       = time.Minute
	attempts         = 3
)

// statusError is a server's refusal.
type statusError struct {
	code      int
	challenge string // its WWW-Authenticate header
}

func (e statusError) Error() string {
	return fmt.Sprintf("the server answered %d %s", e.code, http.StatusText(e.code))
}

func statusOf(err error) int {
	refusal, _ := errors.AsType[statusError](err)
	return refusal.code
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}

func (f *Fetcher) proxies() httpproxy.Config {
	env := func(name string) string { return cmp.Or(f.Env[name], f.Env[strings.ToLower(name)]) }
	return httpproxy.Config{HTTPProxy: env("HTTP_PROXY"), HTTPSProxy: env("HTTPS_PROXY"), NoProxy: env("NO_PROXY")}
}

func (f *Fetcher) transport() *http.Transport { return newTransport(f.proxies()) }

func newTransport(proxies httpproxy.Config) *http.Transport {
	proxyFor := proxies.ProxyFunc()
	return &http.Transport{
		Proxy:               func(r *http.Request) (*url.URL, error) { return proxyFor(r.URL) },
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: parallelDownloads,
		IdleConnTimeout:     10 * time.Second,
	}
}

func newClient(transport *http.Transport) *http.Client {
	return &http.Client{Transport: transport, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		// Go would pass credentials on to another port, or to a subdomain.
		if next.URL.Host != via[0].URL.Host {
			next.Header.Del("Authorization")
		}
		return netguard.CheckRedirect(via[len(via)-1].URL, next.URL, len(via))
	}}
}

// get tries again after a failure that may pass.
func get(ctx context.Context, client *http.Client, address string, header http.Header) ([]byte, error) {
	for attempt := 1; ; attempt++ {
		data, err := getOnce(ctx, client, address, header)
		status := statusOf(err)
		passing := status == http.StatusTooManyRequests || status >= http.StatusInternalServerError ||
			errors.Is(err, io.ErrUnexpectedEOF)
		if !passing || attempt == attempts {
			return data, err
		}
		select {
		case <-time.After(time.Duration(attempt) * 300 * time.Millisecond):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func getOnce(ctx context.Context, client *http.Client, address string, header http.Header) ([]byte, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(maxSilence, func() { cancel(fmt.Errorf("the server was silent for %s", maxSilence)) })
	defer silence.Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, fmt.Errorf("%.200q is not a URL", withoutPassword(address))
	}
	maps.Copy(request.Header, header)
	request.Header.Set("User-Agent", "dsh")
	if request.Header.Get("Accept") == "" {
		request.Header.Set("Accept-Encoding", "identity") // A hash is that of the archive, not of its content.
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, fmt.Errorf("cannot reach %s: %w", request.URL.Host, cmp.Or(context.Cause(ctx), errors.Unwrap(err)))
	}
	defer response.Body.Close()
	switch {
	case response.StatusCode != http.StatusOK:
		return nil, statusError{response.StatusCode, response.Header.Get("Www-Authenticate")}
	case response.ContentLength > maxDownloadBytes:
		return nil, tooLarge(maxDownloadBytes)
	}
	data, err := readAtMost(livelyReader{response.Body, silence}, maxDownloadBytes)
	return data, cmp.Or(context.Cause(ctx), err)
}

// livelyReader puts a timer off for as long as bytes arrive.
type livelyReader struct {
	io.Reader
	silence *time.Timer
}

func (r livelyReader) Read(p []byte) (int, error) {
	r.silence.Reset(maxSilence)
	return r.Reader.Read(p)
}

func readAtMost(r io.Reader, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	if int64(len(data)) > limit {
		return nil, tooLarge(limit)
	}
	return data, err
}

func tooLarge(limit int64) error {
	return fmt.Errorf("it is larger than the limit of %d MiB", limit>>20)
}
