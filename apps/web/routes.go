package web

import (
	"context"
	"crypto/rand"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path"
	"strings"

	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/fault"
)

//go:embed static/*.html static/*.css static/*.svg static/*.js static/vendor/*.js
var static embed.FS

const maxRequestBytes = 8 << 20

// routes gives work that a person starts the context of the server, so that it
// goes on when their tab closes.
func (s *server) routes(ctx context.Context) http.Handler {
	mux := http.NewServeMux()
	servePage := pageServer()
	pages := []string{
		"/{$}", "/s/{id}", "/s/{id}/changes", "/s/{id}/trajectory", "/plugins", "/plugins/{id}", "/settings",
		"/pages/{id}",
	}
	for _, pattern := range pages {
		mux.HandleFunc("GET "+pattern, servePage)
	}
	mux.HandleFunc("GET /static/{launch}/{file...}", serveStatic)
	mux.HandleFunc("GET /sandbox", serveSandbox)
	mux.HandleFunc("GET /api/socket", s.serveSocket)
	mux.HandleFunc("POST /api/install", s.serveInstall)
	mux.HandleFunc("POST /api/upload", s.serveUpload)
	mux.Handle("POST /api/image", method(ctx, s.image))
	mux.Handle("POST /api/ping", method(ctx, func(context.Context, none) (none, error) { return none{}, nil }))
	mux.Handle("POST /api/create", method(ctx, s.create))
	mux.Handle("POST /api/send", method(ctx, s.send))
	mux.Handle("POST /api/stop", method(ctx, s.stop))
	mux.Handle("POST /api/unqueue", method(ctx, s.unqueue))
	mux.Handle("POST /api/queued", method(ctx, s.queued))
	mux.Handle("POST /api/requeue", method(ctx, s.requeue))
	mux.Handle("POST /api/delete", method(ctx, s.delete))
	mux.Handle("POST /api/output", method(ctx, s.output))
	mux.Handle("POST /api/folders", method(ctx, s.folders))
	mux.Handle("POST /api/choose", method(ctx, s.choose))
	mux.Handle("POST /api/rename", method(ctx, s.rename))
	mux.Handle("POST /api/fork", method(ctx, s.fork))
	mux.Handle("POST /api/answer", method(ctx, s.answer))
	mux.Handle("POST /api/resume", method(ctx, s.resumeRun))
	mux.Handle("POST /api/budget", method(ctx, s.setBudget))
	mux.Handle("POST /api/goal", method(ctx, s.editGoal))
	mux.Handle("POST /api/kill", method(ctx, s.killJob))
	mux.Handle("POST /api/search", method(ctx, s.search))
	mux.Handle("POST /api/export", method(ctx, s.export))
	mux.Handle("POST /api/changes", method(ctx, s.changes))
	mux.Handle("POST /api/revert", method(ctx, s.revert))
	mux.Handle("POST /api/item", method(ctx, s.item))
	mux.Handle("POST /api/events", method(ctx, s.events))
	mux.Handle("POST /api/event", method(ctx, s.event))
	mux.Handle("POST /api/request", method(ctx, s.request))
	mux.Handle("POST /api/setup", method(ctx, s.setup))
	mux.Handle("POST /api/patch", method(ctx, s.patch))
	mux.Handle("POST /api/prefer", method(ctx, s.prefer))
	mux.Handle("POST /api/uninstall", method(ctx, s.uninstall))
	mux.Handle("POST /api/tools", method(ctx, s.tools))
	mux.Handle("POST /api/try", method(ctx, s.try))
	mux.Handle("POST /api/configure", method(ctx, s.configure))
	mux.Handle("POST /api/press", method(ctx, s.press))
	mux.Handle("POST /api/theme", method(ctx, s.chooseTheme))
	mux.Handle("POST /api/page", method(ctx, s.pageHTML))
	mux.Handle("POST /api/pageCall", method(ctx, s.callPage))
	return mux
}

type none struct{}

// method serves a function from JSON to JSON.
func method[In, Out any](ctx context.Context, call func(context.Context, In) (Out, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var in In
		var out Out
		body, err := readBody(w, r, maxRequestBytes)
		if err == nil {
			err = jsonx.Strict(body, &in)
		}
		if err == nil {
			out, err = call(ctx, in)
		}
		reply(w, out, err)
	}
}

func readBody(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, fault.Code("REQUEST_TOO_LARGE").Errorf("the request is larger than the limit of %d MiB", limit>>20)
	}
	return body, err
}

func reply(w http.ResponseWriter, out any, err error) {
	w.Header().Set("Content-Type", "application/json")
	if err != nil {
		w.WriteHeader(http.StatusBadRequest)
		out = fault.MessageOf(err)
	}
	_, _ = w.Write(jsonx.Must(out))
}

// pageServer gives the app's files an address that is new at each launch, so that
// a browser may keep them, and names every module, so that it asks for all at once.
func pageServer() http.HandlerFunc {
	var preloads strings.Builder
	modules, _ := fs.Glob(static, "static/*.js")
	for _, module := range append(modules, "static/vendor/preact.js") {
		fmt.Fprintf(&preloads, "<link rel=\"modulepreload\" href=\"/%s\">\n", module)
	}
	index, _ := static.ReadFile("static/index.html")
	page := strings.Replace(string(index), "</head>", preloads.String()+"</head>", 1)
	page = strings.ReplaceAll(page, "/static/", "/static/"+rand.Text()+"/")
	return func(w http.ResponseWriter, r *http.Request) {
		key, _ := r.Context().Value(grantedKey{}).(string)
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_, _ = io.WriteString(w, strings.Replace(page, "{{key}}", key, 1))
	}
}

// contentTypes stands in for the system's table, which may be wrong or missing.
var contentTypes = map[string]string{".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}

func serveStatic(w http.ResponseWriter, r *http.Request) {
	file, err := static.ReadFile("static/" + r.PathValue("file"))
	kind, ok := contentTypes[path.Ext(r.URL.Path)]
	if err != nil || !ok {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Cache-Control", "private, max-age=86400, immutable")
	w.Header().Set("Content-Type", kind+"; charset=utf-8")
	_, _ = w.Write(file)
}
