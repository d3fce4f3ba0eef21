package daemon

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/longwork/duty"
)

type flags struct {
	host    string
	port    uint16
	eager   bool // The port is opened even if there is no route.
	trusted []string
}

// site serves the routes of plugins, and nothing else. The browser app is never on its port.
type site struct {
	flags
	server *http.Server
}

func (s *site) open(routes http.Handler) (net.Addr, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(s.host, strconv.Itoa(int(s.port))))
	if err != nil {
		return nil, fmt.Errorf("%w: choose another with --host and --port", err)
	}
	s.server = &http.Server{
		Handler:           s.guard(routes),
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		WriteTimeout:      2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
	}
	go s.server.Serve(listener) //nolint:errcheck // It ends only when it is closed.
	return listener.Addr(), nil
}

// close lets the requests under way finish, for as long as tasks may.
func (s *site) close() {
	if s.server == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), duty.StopGrace)
	defer cancel()
	if s.server.Shutdown(ctx) != nil {
		_ = s.server.Close() // The process is about to end.
	}
}

// guard keeps the pages that the user visits from reaching a plugin through the browser.
func (s *site) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		from := r.Header.Get("Sec-Fetch-Site")
		switch {
		case !s.knowsHost(r.Host):
			http.Error(w, "dsh does not answer to this host name: see --trusted-host", http.StatusForbidden)
		case r.Header.Get("Origin") != "" || from != "" && from != "none" && !isVisit(r):
			http.Error(w, "dsh takes no requests from other pages", http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// isVisit reports whether a browser is opening a page in plain sight, as a link or a sign-in's redirect does.
func isVisit(r *http.Request) bool {
	return r.Method == http.MethodGet && r.Header.Get("Sec-Fetch-Dest") == "document"
}

// knowsHost stops a page whose own name has been pointed at this machine. That cannot be done with an address.
func (s *site) knowsHost(authority string) bool {
	host := (&url.URL{Host: authority}).Hostname()
	matches := func(known string) bool { return strings.EqualFold(known, host) || strings.EqualFold(known, authority) }
	return net.ParseIP(host) != nil || slices.ContainsFunc(append([]string{"localhost", s.host}, s.trusted...), matches)
}
