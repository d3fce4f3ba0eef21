package web

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"html"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/google/renameio/v2"

	"github.com/dsh-go/dsh/apps/terminal"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
)

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; " +
	"connect-src 'self'; frame-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " +
	"require-trusted-types-for 'script'; trusted-types 'none'"

const linkPage = `<!doctype html>
<meta http-equiv=refresh content="0;url=%s">
<a href="%[1]s">Open dsh</a>
`

// pipedLinkLife is short because a pipe may end in a file, as that of tee does.
const pipedLinkLife = 2 * time.Minute

// gate decides who may use the server. A link's token works once, since links end
// up in logs and histories, and it buys two secrets. The cookie opens the app's own
// files. Browsers send it to every port of the host, an agent's servers included,
// so all that tells or does anything also needs the key, which only our origin holds.
type gate struct {
	info        *launch.Info
	port        int
	origin      string
	hosts       []string
	cookie, key string

	mu    sync.Mutex
	token string
}

// newGate puts the address in the link, and not a name such as localhost, which may
// also stand for an address where something else listens.
func newGate(info *launch.Info, f flags, address *net.TCPAddr) (*gate, error) {
	g := &gate{
		info:   info,
		port:   address.Port,
		origin: "http://" + address.String(),
		cookie: rand.Text(),
		key:    rand.Text(),
		hosts:  append([]string{f.host, address.IP.String(), "localhost", "127.0.0.1", "::1"}, f.trusted...),
	}
	link, err := g.newLink()
	if err != nil {
		return nil, err
	}
	if isFile(info.Stdout) {
		const format = "%s (confined commands can read this file, so the link that signs in is in %s)"
		link = fmt.Sprintf(format, g.origin, g.linkFile())
	} else if !terminal.Is(info.Stdout) {
		printed := g.token
		time.AfterFunc(pipedLinkLife, func() { g.spend(printed) })
	}
	fmt.Fprintln(info.Stdout, "dsh web:", link)
	return g, nil
}

// isFile reports whether what is written stays where others can read it, as it
// does not in a pipe or a terminal.
func isFile(output io.Writer) bool {
	file, ok := output.(*os.File)
	if !ok {
		return false
	}
	stat, err := file.Stat()
	return err == nil && stat.Mode().IsRegular()
}

// linkFile is where confined commands cannot look.
func (g *gate) linkFile() string {
	return g.info.HomePath("secrets", fmt.Sprintf("web-%d.html", g.port))
}

func (g *gate) newLink() (string, error) {
	g.token = rand.Text()
	link := g.origin + "/?token=" + g.token
	page := fmt.Sprintf(linkPage, html.EscapeString(link))
	dir := filepath.Dir(g.linkFile())
	// The temporary file must be hidden too.
	return link, errors.Join(os.MkdirAll(dir, 0o700),
		renameio.WriteFile(g.linkFile(), []byte(page), 0o600, renameio.WithTempDir(dir), renameio.IgnoreUmask()))
}

func (g *gate) close() { _ = os.Remove(g.linkFile()) } // What is left behind opens nothing.

// openBrowser names the file and not the link, because anyone can read a command line.
func (g *gate) openBrowser() {
	opener := "xdg-open"
	if runtime.GOOS == "darwin" {
		opener = "open"
	}
	if err := exec.Command(opener, g.linkFile()).Run(); err != nil {
		fmt.Fprintf(g.info.Stderr, "dsh: cannot open a browser (%v): use the link\n", err)
	}
}

// spend replaces a token, if it is the current one, and returns the next link.
func (g *gate) spend(token string) (next string, ok bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !same(token, g.token) {
		return "", false
	}
	next, err := g.newLink()
	if err != nil {
		fmt.Fprintln(g.info.Stderr, "dsh: cannot save the next link:", err)
	}
	return next, true
}

// redeem spends a browser's token, and says where the next link is.
func (g *gate) redeem(token string) bool {
	next, ok := g.spend(token)
	if ok && terminal.Is(g.info.Stdout) {
		fmt.Fprintln(g.info.Stdout, "Signed in. For another browser:", next)
	} else if ok { // An agent may be able to read where the output goes.
		fmt.Fprintln(g.info.Stdout, "Signed in. The link for another browser is in", g.linkFile())
	}
	return ok
}

func same(given, secret string) bool {
	return subtle.ConstantTimeCompare([]byte(given), []byte(secret)) == 1
}

// grantedKey is the context key under which a request that has just signed in carries the key.
type grantedKey struct{}

func (g *gate) guard(next http.Handler) http.Handler {
	cookieName := "dsh-" + strconv.Itoa(g.port)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range map[string]string{
			"Content-Security-Policy":      contentPolicy,
			"X-Content-Type-Options":       "nosniff",
			"Referrer-Policy":              "no-referrer",
			"Cross-Origin-Opener-Policy":   "same-origin",
			"Cross-Origin-Resource-Policy": "same-origin",
			"X-DNS-Prefetch-Control":       "off",
			"Cache-Control":                "no-store",
		} {
			w.Header().Set(name, value)
		}
		isOurs := func(c *http.Cookie) bool { return same(c.Value, g.cookie) }
		hasCookie := slices.ContainsFunc(r.CookiesNamed(cookieName), isOurs)
		// A browser's guess at what will be opened must not spend the token.
		opensApp := r.URL.Path == "/" && r.Method == http.MethodGet && r.Header.Get("Sec-Purpose") == ""
		isAPI := strings.HasPrefix(r.URL.Path, "/api/")
		switch {
		case !g.knowsHost(r.Host):
			http.Error(w, "dsh does not answer to this host name: see --trusted-host", http.StatusForbidden)
		case !sameOrigin(r):
			http.Error(w, "dsh takes no requests from other pages", http.StatusForbidden)
		case opensApp && g.redeem(r.URL.Query().Get("token")):
			http.SetCookie(w, &http.Cookie{
				Name: cookieName, Value: g.cookie, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode,
			})
			next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), grantedKey{}, g.key)))
		case !hasCookie || isAPI && !same(keyOf(r), g.key):
			serveSignedOut(w, g.linkFile())
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// knowsHost stops a page whose own name has been pointed at this machine.
func (g *gate) knowsHost(authority string) bool {
	host := (&url.URL{Host: authority}).Hostname()
	return slices.ContainsFunc(g.hosts, func(known string) bool {
		return strings.EqualFold(known, host) || strings.EqualFold(known, authority)
	})
}

func sameOrigin(r *http.Request) bool {
	origin := r.Header.Get("Origin")
	return origin == "" || origin == "http://"+r.Host || origin == "https://"+r.Host
}

// keyOf also looks in the one header that a page can set on a WebSocket.
func keyOf(r *http.Request) string {
	if key, ok := strings.CutPrefix(r.Header.Get("Sec-WebSocket-Protocol"), socketProtocol+", "); ok {
		return key
	}
	return r.Header.Get("X-Dsh-Key")
}
