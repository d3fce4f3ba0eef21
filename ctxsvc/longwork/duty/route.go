package duty

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// The limits of each route.
const (
	maxRequestBytes   = 1 << 20
	requestsPerSecond = 20
	requestBurst      = 100
	requestsAtOnce    = 32
	answerLimit       = 30 * time.Second
)

// pagePolicy gives a response an origin of its own, in which no script runs.
const pagePolicy = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'"

// Handler answers the requests of a route.
type Handler func(context.Context, wire.RouteRequest) (wire.HTTPResponse, error)

type route struct {
	base, path string
	handle     Handler
	logger     *slog.Logger
	rate       *rate.Limiter
	slots      chan struct{}
}

// AddRoute serves /plugins/PLUGIN followed by a path, and all below that, as an effect of c.
func AddRoute(c *cordis.Context, plugin, below string, handle Handler) error {
	base := "/plugins/" + plugin
	r := &route{
		base: base, path: base + below, handle: handle, logger: c.Logger(),
		rate: rate.NewLimiter(requestsPerSecond, requestBurst), slots: make(chan struct{}, requestsAtOnce),
	}
	return add(c, &Job{Plugin: plugin, Name: "route " + r.path, route: r})
}

// ServeHTTP gives a request to the route with the longest path that covers it.
func (r *Roster) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	wanted := path.Clean("/" + request.URL.Path)
	var best *route
	for _, job := range r.Jobs() {
		covers := job.route != nil && strings.HasPrefix(wanted+"/", job.route.path+"/")
		if covers && (best == nil || len(job.route.path) >= len(best.path)) {
			best = job.route
		}
	}
	if best == nil {
		http.Error(w, "no plugin has this route", http.StatusNotFound)
		return
	}
	best.serve(w, request, cmp.Or(strings.TrimPrefix(wanted, best.base), "/"))
}

func (r *route) admit() bool {
	if !r.rate.Allow() {
		return false
	}
	select {
	case r.slots <- struct{}{}:
		return true
	default:
		return false
	}
}

func (r *route) serve(w http.ResponseWriter, request *http.Request, below string) {
	if !r.admit() {
		w.Header().Set("Retry-After", "1")
		http.Error(w, "the plugin is getting too many requests", http.StatusTooManyRequests)
		return
	}
	defer func() { <-r.slots }()
	body, err := io.ReadAll(http.MaxBytesReader(w, request.Body, maxRequestBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		http.Error(w, fmt.Sprintf("a body may have at most %d MiB", maxRequestBytes>>20),
			http.StatusRequestEntityTooLarge)
		return
	} else if err != nil {
		http.Error(w, "the body could not be read", http.StatusBadRequest)
		return
	}
	ctx, cancel := context.WithTimeout(request.Context(), answerLimit)
	defer cancel()
	response, err := r.handle(ctx, wire.RouteRequest{
		Method: request.Method, Path: below, Query: request.URL.RawQuery, Headers: inbound(request.Header), Body: body,
	})
	if response.Status = cmp.Or(response.Status, http.StatusOK); response.Status < 200 || response.Status > 599 {
		err = fmt.Errorf("%d is not a status of a response", response.Status)
	}
	switch {
	case err == nil:
		respond(w, response)
	case ctx.Err() != nil:
		http.Error(w, "the plugin did not answer in time", http.StatusGatewayTimeout)
	default: // The error may tell of things that the caller should not know.
		r.logger.Error(fmt.Sprintf("its route %s failed: %v", r.path, err))
		http.Error(w, "the plugin failed: see the output of dsh serve", http.StatusBadGateway)
	}
}

// inbound leaves out whatever may hold a secret of the browser app, whose cookie goes to every port of the host.
func inbound(header http.Header) map[string]string {
	withheld := []string{"cookie", "x-dsh-key", "sec-websocket-protocol", "referer", "proxy-authorization"}
	headers := map[string]string{}
	for name, values := range header {
		if name = strings.ToLower(name); !slices.Contains(withheld, name) {
			headers[name] = strings.Join(values, ", ")
		}
	}
	return headers
}

// respond lets through only headers that cannot act on other ports of the host, as Set-Cookie would.
func respond(w http.ResponseWriter, response wire.HTTPResponse) {
	allowed := []string{
		"allow", "cache-control", "content-disposition", "content-language", "content-type",
		"etag", "last-modified", "location", "retry-after", "www-authenticate",
	}
	header := w.Header()
	header.Set("Content-Type", "text/plain; charset=utf-8")
	for name, value := range response.Headers {
		name = strings.ToLower(name)
		forProxies := strings.HasPrefix(name, "x-accel-") || strings.Contains(name, "sendfile")
		if slices.Contains(allowed, name) || strings.HasPrefix(name, "x-") && !forProxies {
			header.Set(name, value)
		}
	}
	header.Set("Content-Security-Policy", pagePolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	w.WriteHeader(response.Status)
	_, _ = w.Write(response.Body) // The caller may have gone.
}
