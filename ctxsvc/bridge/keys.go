package bridge

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/llm/transport"
	"github.com/dsh-go/dsh/ctxsvc/host/credentials"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/wasm"
)

const (
	redacted = "[redacted]"
	// minSecretBytes leaves alone a placeholder such as "none", which would garble ordinary words.
	minSecretBytes = 8
)

func checkKey(argument string) error {
	name, host, _ := strings.Cut(argument, "@")
	if _, _, ok := parseHost(host); !ok || strings.Contains(host, "*") || !credentials.IsName(name) {
		const rule = "must name a credential and one host, as in key:ACME_API_KEY@api.example.com"
		return fmt.Errorf("the grant %q %s", "key:"+argument, rule)
	}
	return nil
}

// keyHosts returns the hosts to which the guest may have a credential sent.
func keyHosts(guest wasm.Caller, name string) (hosts []string) {
	for _, grant := range grantsOf(guest, "key") {
		if host, ok := strings.CutPrefix(grant, name+"@"); ok && !strings.Contains(host, "*") {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

func lookupKey(guest wasm.Caller, name string) (string, error) {
	return transport.Server{APIKeyEnv: name}.Key(guest.Context).Secret()
}

// keyed adds a key to each request that may have it, and hides it in each response. It
// lies below the client, which would copy the key to wherever a redirect leads.
type keyed struct {
	next           http.RoundTripper
	hosts          []string
	header, secret string
	scheme         string // It precedes the secret in the header authorization.
	upgrades       bool   // The caller speaks WebSocket, and hides the key in each message itself.
}

func withKey(next http.RoundTripper, guest wasm.Caller, key wire.HTTPKey, first *url.URL) (_ keyed, err error) {
	k := keyed{next: next, hosts: keyHosts(guest, key.Name), header: cmp.Or(key.Header, "authorization")}
	// Servers send some other headers back, or store them where the guest could read them.
	allowed := []string{"authorization", "x-api-key", "api-key", "x-goog-api-key"}
	// A server may decode what follows another scheme, such as Basic, and send that back.
	schemes := []string{"Bearer", "Bot", "Key", "Token", "token"}
	k.scheme = cmp.Or(key.Scheme, schemes[0])
	switch {
	case !slices.Contains(schemes, k.scheme):
		return k, wasm.BadMessage.Errorf("a key's scheme must be one of %s", strings.Join(schemes, ", "))
	case !slices.Contains(allowed, k.header):
		return k, wasm.BadMessage.Errorf("a key's header must be one of %s", strings.Join(allowed, ", "))
	case !anyCovers(k.hosts, first):
		return k, needsGrant("sending a key", "key:"+key.Name+"@"+first.Host)
	case !isPrivate(first):
		return k, wasm.Denied.Errorf("a key is sent only over https, or to this machine")
	}
	k.secret, err = lookupKey(guest, key.Name)
	return k, err
}

// isPrivate reports whether nobody on the way can read a request.
func isPrivate(u *url.URL) bool {
	return u.Scheme == "https" || u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback()
}

// RoundTrip implements [http.RoundTripper].
func (k keyed) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	// The key could not be found in a body that is compressed or comes in parts.
	request.Header.Del("Accept-Encoding")
	request.Header.Del("Range")
	if k.secret != "" && anyCovers(k.hosts, request.URL) && isPrivate(request.URL) {
		value := k.secret
		if k.header == "authorization" {
			value = k.scheme + " " + k.secret
		}
		request.Header.Set(k.header, value)
	}
	response, err := k.next.RoundTrip(request)
	if err != nil || len(k.secret) < minSecretBytes {
		return response, err
	}
	for _, values := range response.Header {
		for i, value := range values {
			values[i] = strings.ReplaceAll(value, k.secret, redacted)
		}
	}
	if !k.upgrades || response.StatusCode != http.StatusSwitchingProtocols {
		response.Body = &redactor{ReadCloser: response.Body, secret: []byte(k.secret)}
	}
	return response, nil
}

// redactor hides a secret in a body, however the reads divide it.
type redactor struct {
	io.ReadCloser
	secret      []byte
	ready, held []byte // What is held may be the start of the secret.
	err         error
}

func (r *redactor) Read(p []byte) (int, error) {
	for len(r.ready) == 0 && r.err == nil && len(p) > 0 {
		var n int
		n, r.err = r.ReadCloser.Read(p)
		data := bytes.ReplaceAll(append(r.held, p[:n]...), r.secret, []byte(redacted))
		end := len(data)
		if r.err == nil {
			end = max(end-len(r.secret), 0)
			for !bytes.HasPrefix(r.secret, data[end:]) {
				end++
			}
		}
		r.ready, r.held = data[:end], data[end:]
	}
	if len(r.ready) == 0 {
		return 0, r.err
	}
	n := copy(p, r.ready)
	r.ready = r.ready[n:]
	return n, nil
}
