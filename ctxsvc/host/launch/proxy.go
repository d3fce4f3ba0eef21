package launch

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpproxy"
)

// Proxy returns the [http.Transport.Proxy] that the usual variables describe.
func (e *Env) Proxy() func(*http.Request) (*url.URL, error) {
	get := func(name string) string { return cmp.Or(e.Get(strings.ToLower(name)), e.Get(name)) }
	all := get("ALL_PROXY")
	config := httpproxy.Config{
		HTTPProxy:  cmp.Or(get("HTTP_PROXY"), all),
		HTTPSProxy: cmp.Or(get("HTTPS_PROXY"), all),
		NoProxy:    get("NO_PROXY"),
	}
	proxy := config.ProxyFunc()
	return func(request *http.Request) (*url.URL, error) { return proxy(request.URL) }
}
